// The kinds of problem by name alone, so that an engine is compiled with its own kind only.
#pragma once

#include <string_view>

namespace glassdnn {

struct Convolution;
struct BatchNorm;
struct Activation;
struct Pooling;
struct Softmax;
struct TensorAdd;
struct BiasGradient;
struct Arithmetic;
struct Reduction;
struct GroupedReduction;
struct Transform;
struct Im2Col;
struct Lrn;
struct Lcn;
struct Dropout;
struct AffineGrid;
struct Sampler;
struct Ctc;
struct Pointwise;
struct Norm;
struct Matmul;
struct Attention;
struct Rnn;
struct Resample;
struct IndexedCopy;
struct CausalConvolution;

// Any one of them.
struct Problem;

// Null unless the problem's kind has this kName.
const void* kind_named(const Problem& problem, std::string_view name);

template <class Kind>
const Kind* kind_if(const Problem& problem) {
  return static_cast<const Kind*>(kind_named(problem, Kind::kName));
}

}  // namespace glassdnn
