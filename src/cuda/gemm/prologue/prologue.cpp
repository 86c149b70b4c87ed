#include "cuda/gemm/prologue/prologue.h"

#include <algorithm>

namespace glassdnn::cuda {

static_assert(std::ssize(PrologueParameters{}.inputs) == Fusion::kPrologueLimits.inputs - 1 &&
              std::ssize(PrologueParameters{}.bits) == Fusion::kPrologueLimits.scalars);

Prologue::Prologue(const Fusion& fusion, const Tensor& factor, int axis)
    : expression_(fusion.prologue), channels_(static_cast<int>(factor.dim(axis))) {
  if (expression_.empty()) return;
  fits_kernel_ = is_half(factor.type()) && channels_ % 8 == 0 && !expression_.uses_coordinates();
  for (const Tensor& input : fusion.prologue_inputs) {
    fits_kernel_ &= input.elements() == channels_ && input.stride(axis) == 1 &&
                    input.alignment() >= kFullAlignment &&
                    (is_half(input.type()) || input.type() == DataType::kFloat32);
    if (!input_types_.empty()) input_types_ += ',';
    input_types_ += device_type_of(input.type());
  }
}

KernelSpec Prologue::configure(KernelSpec spec) const {
  if (expression_.empty()) return spec;
  return spec.with("PROLOGUE", expression_source(expression_, /*rank=*/0))
      .with("PROLOGUE_INPUTS", input_types_);
}

PrologueParameters Prologue::bind(const Arguments& arguments) const {
  PrologueParameters parameters{.channels = channels_};
  if (expression_.empty()) return parameters;
  std::copy_n(&arguments.operands[Fusion::kFirstPrologueInput], std::size(parameters.inputs),
              parameters.inputs);
  const ExpressionScalars scalars =
      pack_scalars_(std::span(arguments.scalars).subspan(Fusion::kFirstPrologueScalar));
  std::copy_n(scalars.bits, std::size(parameters.bits), parameters.bits);
  return parameters;
}

}  // namespace glassdnn::cuda
