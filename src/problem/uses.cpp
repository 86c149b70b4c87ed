#include "problem/uses.h"

#include "problem/problem.h"

namespace glassdnn {

Tensor array_beside(const Tensor& model, DataType type, const Dims& dims) {
  const Tensor array = Tensor::channels_first(type, dims);
  return model.alignment() == kFullAlignment ? array : array.with_alignment(size_of(type));
}

Uses uses_of(const Problem& problem, ScalarValues scalars) {
  Uses uses = std::visit([&](const auto& typed) { return typed.uses(scalars); }, problem);
  std::erase_if(uses, [](const Use& use) { return !use.tensor.present(); });
  return uses;
}

}  // namespace glassdnn
