#include "cuda/ops/convolution/common/planes.h"

#include <vector>

namespace glassdnn::cuda::convolution {

std::optional<Tensor> flattened(const Tensor& tensor) {
  int64_t pixels = 1;
  int64_t stride = 0;
  for (int axis = tensor.rank() - 1; axis >= 2; --axis) {
    if (pixels == 1) stride = tensor.stride(axis);
    if (tensor.dim(axis) > 1 && tensor.stride(axis) != stride * pixels) return std::nullopt;
    pixels *= tensor.dim(axis);
  }
  return Tensor(tensor.type(), {tensor.dim(0), tensor.dim(1), pixels},
                {tensor.stride(0), tensor.stride(1), stride}, tensor.alignment());
}

std::optional<Convolution> as_pointwise(Convolution problem) {
  if (!problem.is_pointwise() || problem.expression.uses_coordinates()) {
    return std::nullopt;
  }
  const int64_t pixels = problem.result().spatial_dims().product();
  std::vector<Tensor*> tensors{&problem.x, &problem.w, &problem.y, &problem.addend, &problem.bias};
  for (Tensor& tensor : problem.inputs) tensors.push_back(&tensor);
  for (Tensor& tensor : problem.side_outputs) tensors.push_back(&tensor);
  for (Tensor* tensor : tensors) {
    if (!tensor->present()) continue;
    const std::optional<Tensor> flat = flattened(*tensor);
    const bool is_operand =
        tensor == problem.gemm_inputs()[0] || tensor == problem.gemm_inputs()[1];
    if (!flat || (!is_operand && flat->dim(2) != 1 && flat->dim(2) != pixels)) return std::nullopt;
    *tensor = *flat;
  }
  return problem;
}

}  // namespace glassdnn::cuda::convolution
