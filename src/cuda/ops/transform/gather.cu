// y = alpha * (an element of x, or 0 outside x) + beta * y. A thread collects each of its vectors
// element by element, through the L1 cache, and writes it in one access.
// Macros: SOURCE, RESULT and REAL, which are types; LANES, STEPS, INDEXING and ACCUMULATES, as in
// map.cuh; COORDINATES, the number of axes with bounds to check; PLACE, an unsigned type in which
// places in x may wrap around without harm.
#include "cuda/device/element_vector.cuh"
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/transform/gather_parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::transform;
using P = GatherParameters;
using Real = REAL;

extern "C" __global__ void __launch_bounds__(kGatherThreads) gather(const __grid_constant__ P p) {
  const i64 first = i64(blockIdx.x) * (STEPS * kGatherThreads) + threadIdx.x;
  const auto exists = [&](int step) { return first + step * kGatherThreads < p.vectors.box.count; };
  Offsets<P::kPlaces> at[STEPS];
  p.vectors.locate<Indexing(INDEXING)>(first, kGatherThreads, at);
  wait_for_prior_kernels();

  SOURCE elements[STEPS][LANES];
  bool inside[STEPS][LANES];
  ElementVector<RESULT, LANES> priors[STEPS];
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) {
      const auto place = [&](int k) {
        return PLACE(p.origin.of[k] + at[step].of[k] + lane * p.lane_strides.of[k]);
      };
      bool wanted = exists(step);
#pragma unroll
      for (int i = 0; i < COORDINATES; ++i) {
        wanted &= place(P::kFirstCoordinate + i) < PLACE(p.extents[i]);
      }
      // Reading x's first element instead needs no branch.
      elements[step][lane] = static_cast<const SOURCE*>(p.x)[wanted ? place(P::kX) : 0];
      inside[step][lane] = wanted;
    }
    if (ACCUMULATES) priors[step].load_if(exists(step), p.y, at[step].of[P::kY]);
  }

  const Real alpha = p.blend.alpha;
  const Real beta = p.blend.beta;
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    const auto result = ElementVector<RESULT, LANES>::of([&](int lane) {
      const Real value = inside[step][lane] ? alpha * widen(elements[step][lane]) : 0;
      return ACCUMULATES ? value + beta * priors[step][lane] : value;
    });
    if (exists(step)) result.store(p.y, at[step].of[P::kY]);
  }
}
