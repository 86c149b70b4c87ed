#include "cuda/engines.h"
#include "cuda/ops/pointwise/activation_parameters.h"
#include "cuda/walk/map.h"
#include "problem/activation.h"

namespace glassdnn::cuda::pointwise {
namespace {

// The result, then only those inputs that it depends on.
std::vector<Mapping::Operand> operands_of(const Activation& problem) {
  using enum Mapping::Operand;
  using enum ActivationFunction::Kind;
  if (problem.direction == Direction::kForward) return {kY, kX};
  switch (problem.function.kind) {
    case kRelu:
    case kSwish:
      return {kDx, kDy, kX};
    case kSigmoid:
    case kTanh:
      return {kDx, kDy, kY};
    case kElu:
      return {kDx, kDy, kX, kY};
    case kIdentity:
      break;
  }
  return {kDx, kDy};
}

Launcher prepare(const Activation& problem, int /*variant*/, Gpu& gpu) {
  const std::array tensors{problem.x, problem.y, problem.dy, problem.dx};
  const std::vector<Mapping::Operand> used = operands_of(problem);
  Map::Operands operands{tensors[used[0]], {}, problem.accumulates};
  for (size_t i = 1; i < used.size(); ++i) operands.inputs.push_back(tensors[used[i]]);
  const bool leaks =
      problem.function.kind == ActivationFunction::Kind::kRelu && problem.function.coefficient != 0;
  const Map map(KernelSpec("cuda/ops/pointwise/general_activation.cu", "activation")
                    .with("ACTIVATION", static_cast<int>(problem.function.kind))
                    .with("LEAKS", leaks)
                    .with("BACKWARD", problem.direction == Direction::kBackward),
                operands, gpu);
  return [map, used, function = ActivationParameters::of(problem.function),
          accumulates = problem.accumulates](const Arguments& arguments) {
    std::array<void*, kMapOperands> data{};
    for (size_t i = 0; i < used.size(); ++i) data[i] = arguments.operands[used[i]];
    map.launch(data, blend_of<Mapping>(arguments, accumulates), arguments.stream, function);
  };
}

}  // namespace

const Engine& general_activation() {
  static const GpuEngine<Activation> kEngine({0, "general_activation", Tier::kGeneral},
                                             offer_always<Activation>, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::pointwise
