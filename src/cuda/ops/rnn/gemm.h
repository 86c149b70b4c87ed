// GEMMs as parts of an RNN's plan.
#pragma once

#include "cuda/gpu.h"
#include "problem/matmul.h"
#include "problem/rnn.h"

namespace glassdnn::cuda::rnn {

// What an RNN's GEMMs are planned for.
struct GemmTarget : DeviceDescription {
  // Whether misaligned operands may be copied for the tensor cores, which takes more workspace.
  bool copies_operands = true;
};

// c = a b, or c += a b, by the best engine. Constructing one compiles nothing.
class RnnGemm {
 public:
  // A placeholder that is never launched.
  RnnGemm() = default;
  RnnGemm(const Rnn& owner, const GemmTarget& device, const Tensor& a, const Tensor& b,
          const Tensor& c, bool accumulates = false);

  size_t workspace_bytes() const { return candidate_.variant.workspace_bytes; }
  void load(Gpu& gpu);
  void launch(const void* a, const void* b, void* c, void* workspace, void* stream) const;

 private:
  Matmul problem_;
  Candidate candidate_;
  Launcher launcher_;
};

// Row-major, with rows `stride` elements apart.
Tensor matrix(DataType type, int64_t rows, int64_t columns, int64_t stride,
              int64_t alignment = kFullAlignment);
// With the last two axes swapped.
Tensor transposed(const Tensor& tensor);

// The alignment in bytes of every gate's part of every matrix and bias.
int64_t weight_alignment(const Rnn& problem);

}  // namespace glassdnn::cuda::rnn
