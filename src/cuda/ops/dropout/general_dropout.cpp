#include "cuda/engines.h"
#include "cuda/walk/map.h"
#include "problem/dropout.h"

namespace glassdnn::cuda::dropout {
namespace {

static_assert(offsetof(DropoutState, seed) == 0 && offsetof(DropoutState, calls) == 8);

Launcher prepare(const Dropout& problem, int /*variant*/, Gpu& gpu) {
  const bool forward = problem.direction == Direction::kForward;
  const Map map(
      KernelSpec("cuda/ops/dropout/general_dropout.cu", "dropout").with("BACKWARD", !forward),
      {.result = problem.y, .inputs = {problem.x}, .walks_row_major = true, .least_steps = 2}, gpu);
  const Kernel count_call = forward ? gpu.load(map.spec().sibling("count_call")) : Kernel();
  return [=, scale = problem.scale(), threshold = problem.threshold()](const Arguments& arguments) {
    const auto& data = arguments.operands;
    map.launch({data[Dropout::kY], data[Dropout::kX]}, {scale, 0}, arguments.stream,
               data[Dropout::kMask], data[Dropout::kState], threshold);
    if (forward) count_call.launch({.threads = 1}, arguments.stream, data[Dropout::kState]);
  };
}

}  // namespace

const Engine& general_dropout() {
  static const GpuEngine<Dropout> kEngine({0, "general_dropout", Tier::kGeneral},
                                          offer_always<Dropout>, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::dropout
