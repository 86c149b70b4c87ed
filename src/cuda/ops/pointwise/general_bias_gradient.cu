// Sums the members of each group. Macros: ELEMENT, SUM_ELEMENT.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/strided_walk.cuh"

// The index lists x, then y. The blocks of row r of the grid sum their share of the members into
// the r-th of several dense results.
extern "C" __global__ void __launch_bounds__(kWalkThreads)
    sum_groups(const void* x, void* y, const Blend blend,
               const __grid_constant__ GroupedIndex<2> index) {
  using Real = Wide<ELEMENT>;
  wait_for_prior_kernels();
  for_each_group(index, [&](const auto& group) {
    // Kahan's summation, because a thread may have millions of members.
    Real sum = 0;
    Real excess = 0;
    group.for_each_member([&](auto at) {
      const Real term = read<ELEMENT>(x, at.of[0]) - excess;
      const Real next = sum + term;
      excess = isfinite(next) ? (next - sum) - term : 0;
      sum = next;
    });
    sum = group.reduce(Sum<Real>{sum}).value;
    const i64 offset = group.origin.of[1] + blockIdx.y * index.groups.count;
    if (group.leads()) write<SUM_ELEMENT>(y, offset, sum, blend);
  });
}
