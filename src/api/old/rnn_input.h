// The old RNN calls describe their input in each call, where the current ones have it in rnnDesc.
#pragma once

#include "api/legacy/rnn.h"

namespace glassdnn::api::old {

// `descriptor` for an input of that type and size, unless it has its own.
cudnnRNNStruct with_input(const cudnnRNNStruct* descriptor, cudnnDataType_t type, int inputs);

// A step is a dense matrix of sequences by values, with any further axes of extent 1.
const Layout& step_of(std::string_view name, const Layout* descriptor);

// The packed sequences that an array of `steps` descriptors describes.
cudnnRNNDataStruct sequences_in(std::string_view name, const cudnnTensorDescriptor_t* descriptors,
                                int steps);

// The size of the weights that `descriptor` describes, which must be of the network's type.
size_t weight_bytes_in(std::string_view name, const Layout* descriptor,
                       const cudnnRNNStruct& network);

}  // namespace glassdnn::api::old
