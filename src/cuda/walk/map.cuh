// The skeleton of pointwise kernels. cuda/walk/map.h sets it up on the host, with the macros
//   RESULT, REAL  The types of the result and of the arithmetic
//   INPUTS        A list of Input types, which may be empty
//   ACCUMULATES, and those of places.cuh
#pragma once

#include "cuda/device/element_vector.cuh"
#include "cuda/walk/places.cuh"

using Real = REAL;

// If `kRepeats`, the operand is broadcast along the vectors. If `kRereads`, it goes through the L1
// cache: otherwise all warps would queue for the one line of L2 that holds a bias.
template <int kOperand, class T, bool kRepeats, bool kRereads>
struct Input {};

// A thread's vectors of one operand. The constructor loads them.
template <class Operand, int kLanes, int kSteps>
struct Share;

template <int kOperand, class T, bool kRepeats, bool kRereads, int kLanes, int kSteps>
struct Share<Input<kOperand, T, kRepeats, kRereads>, kLanes, kSteps> {
  ElementVector<T, kRepeats ? 1 : kLanes> vectors[kSteps];

  __device__ Share(const MapParameters& p, const Places<kMapOperands, kLanes, kSteps>& places) {
#pragma unroll
    for (int step = 0; step < kSteps && (kOperand > 0 || ACCUMULATES); ++step) {
      vectors[step].template fetch<kRereads>(step < places.steps, p.data[kOperand],
                                             places.at[step].of[kOperand]);
    }
  }

  __device__ Real operator()(int step, int lane) const {
    return vectors[step][kRepeats ? 0 : lane];
  }
};

// All loads come before the first store, so that they are in flight together.
template <class... Inputs, int kLanes, int kSteps, class Function>
__device__ void map_places(const MapParameters& p,
                           const Places<kMapOperands, kLanes, kSteps>& places, Function function) {
  const Share<Input<0, RESULT, false, false>, kLanes, kSteps> prior(p, places);
  const Real alpha = p.blend.alpha;
  const Real beta = p.blend.beta;
  const auto finish = [&](const auto&... inputs) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const auto result = ElementVector<RESULT, kLanes>::of([&](int lane) {
        const Real value = alpha * function(inputs(step, lane)...);
        return ACCUMULATES ? value + beta * prior(step, lane) : value;
      });
      if (step < places.steps) result.store(p.data[0], places.at[step].of[0]);
    }
  };
  finish(Share<Inputs, kLanes, kSteps>(p, places)...);
}

// result = alpha * function(inputs...) + beta * result, where `function` takes Reals.
template <class Function>
__device__ void map(const MapParameters& p, Function function) {
  visit_places(p.walk, [&](const auto& places) { map_places<INPUTS>(p, places, function); });
}
