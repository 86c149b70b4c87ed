// The file that `glassdnn build` writes. It holds the translated network and no code, so it is the
// same for every device. Numbers are little-endian.
//
//   bytes  0 to  7   89 "GDNN" 0D 0A 1A, which a transfer as text would change
//          8 to 39   the digest of all that follows it
//         40 to 63   three uint64: the version, and the sizes of the description and of the file
//   the description, which is JSON
//   the elements of each array in "arrays", row-major, in order and without gaps
//
// {"opset": 17,
//  "inputs":  [{"name": "x", "type": "fp32", "dims": [-1, 3]}],
//  "outputs": [{"name": "y", "type": "fp32"}],
//  "arrays":  [{"type": "fp32", "dims": [4, 3], "bytes": 48}, ...],
//  "weights": {"w": 0},
//  "layers":  [{"kind": "Gemm", "name": "", "inputs": ["x", "w"], "outputs": ["y"],
//               "attributes": {"transB": [1], "alpha": 1}}]}
//
// A weight is a place in "arrays". An attribute is text, a list of integers, or such a place. The
// name "" stands for an operand that is left out.
//
// A model that is to run in fp16 also has "fp16": {"misfits": ["x", ...]}. Those are the tensors of
// which the operator glassdnn.IsMisfit was true, on sample inputs.
#pragma once

#include "graph/model/model.h"

namespace glassdnn::api {

void seal_model_file(std::span<char> file, size_t description_bytes);

// Throws BAD_PARAM for a damaged or foreign file, and NOT_SUPPORTED for a model that cannot run.
graph::model::Model read_model_file(std::string_view file);

}  // namespace glassdnn::api
