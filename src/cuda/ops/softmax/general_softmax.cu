// Softmax over each group of a tensor of any strides. Macros: those of formula.cuh.
//
// A thread writes only the members that it has read itself, so the result may replace an input.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/strided_walk.cuh"
#include "cuda/ops/softmax/formula.cuh"
#include "cuda/ops/softmax/parameters.h"

using namespace glassdnn::cuda::softmax;

// The index lists the result, then the inputs.
extern "C" __global__ void __launch_bounds__(kWalkThreads)
    softmax_strided(const SoftmaxOperands op, const __grid_constant__ GroupedIndex<3> index) {
  wait_for_prior_kernels();
  const auto a = [&](auto at) { return read<Element>(op.inputs[0], at.of[1]); };
  const auto b = [&](auto at) { return kBackward ? read<Element>(op.inputs[1], at.of[2]) : 0; };
  for_each_group(index, [&](const auto& group) {
    Tally tally;
    if (!kBackward) group.for_each_member([&](auto at) { tally.see(a(at)); });
    group.for_each_member([&](auto at) { tally.add(a(at), b(at)); });
    const Formula formula(group.reduce(tally.partial()), 1);
    group.for_each_member(
        [&](auto at) { write<Element>(op.result, at.of[0], formula(a(at), b(at)), op.blend); });
  });
}
