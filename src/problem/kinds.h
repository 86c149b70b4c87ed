// The kinds of problem by name alone, so that an engine is compiled with its own kind only.
#pragma once

#include <string_view>

namespace glassdnn {

// The variant, the CPU device, the tools and the tests all follow these lists. The tools handle the
// classic kinds together. Each of the others, and any new one, has its own Guide and test Rules.
// clang-format off
#define GLASSDNN_CLASSIC_KINDS(X) \
  X(Convolution) \
  X(BatchNorm) \
  X(Activation) \
  X(Pooling) \
  X(Softmax) \
  X(TensorAdd) \
  X(BiasGradient) \
  X(Arithmetic) \
  X(Reduction) \
  X(Transform) \
  X(Im2Col) \
  X(Lrn) \
  X(Lcn) \
  X(Dropout) \
  X(AffineGrid) \
  X(Sampler) \
  X(Ctc)
#define GLASSDNN_GUIDED_KINDS(X) \
  X(GroupedReduction) \
  X(Pointwise) \
  X(Norm) \
  X(Matmul) \
  X(Attention) \
  X(Rnn) \
  X(IndexedCopy) \
  X(Resample) \
  X(CausalConvolution)
// clang-format on
#define GLASSDNN_PROBLEM_KINDS(X) GLASSDNN_CLASSIC_KINDS(X) GLASSDNN_GUIDED_KINDS(X)

#define GLASSDNN_DECLARE(Kind) struct Kind;
GLASSDNN_PROBLEM_KINDS(GLASSDNN_DECLARE)
#undef GLASSDNN_DECLARE

// Any one of them.
struct Problem;

// Null unless the problem's kind has this kName.
const void* kind_named(const Problem& problem, std::string_view name);

template <class Kind>
const Kind* kind_if(const Problem& problem) {
  return static_cast<const Kind*>(kind_named(problem, Kind::kName));
}

}  // namespace glassdnn
