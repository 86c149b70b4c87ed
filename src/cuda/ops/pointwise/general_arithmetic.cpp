#include "cuda/engines.h"
#include "cuda/walk/map.h"
#include "problem/arithmetic.h"

namespace glassdnn::cuda::pointwise {
namespace {

Launcher prepare(const Arithmetic& problem, int /*variant*/, Gpu& gpu) {
  Map::Operands operands{problem.y, {}, problem.accumulates};
  if (problem.uses_a()) operands.inputs.push_back(problem.a);
  if (problem.uses_b()) operands.inputs.push_back(problem.b);
  const Map map(KernelSpec("cuda/ops/pointwise/general_arithmetic.cu", "arithmetic")
                    .with("OPERATION", static_cast<int>(problem.operation)),
                operands, gpu);
  return [map, propagates_nan = problem.propagates_nan](const Arguments& arguments) {
    const auto& data = arguments.operands;
    const auto& scalars = arguments.scalars;
    map.launch({data[Arithmetic::kY], data[Arithmetic::kA], data[Arithmetic::kB]},
               {1, scalars[Arithmetic::kBeta]}, arguments.stream, scalars[Arithmetic::kAlpha],
               scalars[Arithmetic::kSecondAlpha], propagates_nan);
  };
}

}  // namespace

const Engine& general_arithmetic() {
  static const GpuEngine<Arithmetic> kEngine({0, "general_arithmetic", Tier::kGeneral},
                                             offer_always<Arithmetic>, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::pointwise
