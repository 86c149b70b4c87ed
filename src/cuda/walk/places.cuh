// Assigns a VectorWalk's vectors to threads. VectorPlan of cuda/walk/map.h defines the macros:
//   LANES, STEPS  The elements of one access, and a thread's accesses to each operand
//   INDEXING
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/device/types.cuh"
#include "cuda/walk/map_parameters.h"

using namespace glassdnn::cuda;

// Where a thread's vectors lie. Only the first `steps` of them exist.
template <int kOperands, int kLanes, int kSteps>
struct Places {
  Offsets<kOperands> at[kSteps];
  int steps;
  i64 first_element;

  // The number of a vector's first element, in the order of the walk.
  __device__ i64 element(int step) const { return first_element + step * kMapThreads * kLanes; }
};

// Waits for prior kernels, then calls visit(places). A block takes STEPS * kMapThreads consecutive
// vectors. The first threads of the grid also take a leftover each, in a second call.
template <int kOperands, class Visit>
__device__ void visit_places(const VectorWalk<kOperands>& walk, Visit visit) {
  constexpr auto kIndexing = Indexing(INDEXING);
  const i64 count = walk.vectors.box.count;
  const i64 first = i64(blockIdx.x) * (STEPS * kMapThreads) + threadIdx.x;
  const u32 remaining = min(count - first, i64(STEPS * kMapThreads)) + kMapThreads - 1;
  Places<kOperands, LANES, STEPS> places{.steps = int(remaining / kMapThreads),
                                         .first_element = first * LANES};
  walk.vectors.template locate<kIndexing>(first, kMapThreads, places.at);
  wait_for_prior_kernels();
  visit(places);

  if constexpr (kIndexing == Indexing::kLinear && LANES > 1) {
    if (first >= walk.leftovers) return;
    Places<kOperands, 1, 1> leftover{.steps = 1, .first_element = count * LANES + first};
    for (int k = 0; k < kOperands; ++k) {
      leftover.at[0].of[k] = walk.vectors.box.strides[0][k] == 0 ? 0 : leftover.first_element;
    }
    visit(leftover);
  }
}
