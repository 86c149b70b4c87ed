// Evaluates an expression at every element. Macros: those of places.cuh and evaluate.cuh, and
//   LAYOUTS  The size of the walk
//   TERMS    A list of Input, Output and Coordinate types
#include "cuda/device/bit_vector.cuh"
#include "cuda/expression/evaluate.cuh"
#include "cuda/ops/pointwise/pointwise_parameters.h"
#include "cuda/walk/places.cuh"

using namespace glassdnn::cuda::pointwise;

using Parameters = PointwiseParameters<LAYOUTS>;

constexpr int kFirstCoordinate = kPointwiseOperands;

// `kRepeats` and `kRereads` are as in map.cuh. `kLaneStride` is the distance within a vector.
template <int kOperand, int kLayout, class T, bool kRepeats, bool kRereads>
struct Input {};
template <int kOperand, int kLayout, class T>
struct Output {};
template <int kAxis, int kLayout, i64 kLaneStride>
struct Coordinate {};

// A thread's part of one term. term(slot, step, lane) is that of one element.
template <class Term, int kLanes, int kSteps>
struct Share;

template <int kOperand, int kLayout, class T, bool kRepeats, bool kRereads, int kLanes, int kSteps>
struct Share<Input<kOperand, kLayout, T, kRepeats, kRereads>, kLanes, kSteps> {
  ElementVector<T, kRepeats ? 1 : kLanes> vectors[kSteps];

  __device__ Share(const Parameters& p, const Places<LAYOUTS, kLanes, kSteps>& places) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      vectors[step].template fetch<kRereads>(step < places.steps, p.data[kOperand],
                                             places.at[step].of[kLayout]);
    }
  }

  __device__ auto term(Slot<kOperand>, int step, int lane) const {
    if constexpr (kIsInteger<T>) {
      return vectors[step].integer(kRepeats ? 0 : lane);
    } else {
      return vectors[step][kRepeats ? 0 : lane];
    }
  }
  __device__ void store(int) const {}
};

template <int kOperand, int kLayout, class T, int kLanes, int kSteps>
struct Share<Output<kOperand, kLayout, T>, kLanes, kSteps> {
  struct Result {
    decltype(convert<T>(0)) value;

    __device__ void set(auto result) {
      if constexpr (sizeof(T) == 2) {
        value = result;  // The store rounds, two at a time.
      } else {
        value = convert<T>(result);
      }
    }
  };

  void* data;
  const Places<LAYOUTS, kLanes, kSteps>& places;
  Result results[kLanes];

  __device__ Share(const Parameters& p, const Places<LAYOUTS, kLanes, kSteps>& places)
      : data(p.data[kOperand]), places(places) {}

  __device__ Result& term(Slot<kOperand>, int, int lane) { return results[lane]; }

  __device__ void store(int step) const {
    const auto value = [&](int lane) { return results[lane].value; };
    ElementVector<T, kLanes> vector;
    if constexpr (kIsInteger<T>) {
      vector = vector.of_integers(value);
    } else {
      vector = vector.of(value);
    }
    if (step < places.steps) vector.store(data, places.at[step].of[kLayout]);
  }
};

template <int kAxis, int kLayout, i64 kLaneStride, int kLanes, int kSteps>
struct Share<Coordinate<kAxis, kLayout, kLaneStride>, kLanes, kSteps> {
  const Places<LAYOUTS, kLanes, kSteps>& places;

  __device__ Share(const Parameters&, const Places<LAYOUTS, kLanes, kSteps>& places)
      : places(places) {}

  __device__ i64 term(Slot<kFirstCoordinate + kAxis>, int step, int lane) const {
    return places.at[step].of[kLayout] + lane * kLaneStride;
  }
  __device__ void store(int) const {}
};

template <class... Each>
struct Shares : Each... {
  using Each::term...;

  __device__ void store(int step) const { (Each::store(step), ...); }
};

// What evaluate() sees.
template <class All>
struct Element {
  All& shares;
  int step, lane;

  template <int kInput>
  __device__ auto input(Slot<kInput> slot) const {
    return shares.term(slot, step, lane);
  }
  template <int kResult>
  __device__ void result(Slot<kResult>, auto value) const {
    shares.term(Slot<kFirstPointwiseOutput + kResult>(), step, lane).set(value);
  }
  template <int kAxis>
  __device__ i64 coordinate(Slot<kAxis>) const {
    return shares.term(Slot<kFirstCoordinate + kAxis>(), step, lane);
  }
  __device__ i64 plane() const { return coordinate(Slot<kMaxIndexRank>()); }
};

// All loads come before the first store, so that they are in flight together.
template <class... Terms, int kLanes, int kSteps>
__device__ void evaluate_places(const Parameters& p,
                                const Places<LAYOUTS, kLanes, kSteps>& places) {
  Shares<Share<Terms, kLanes, kSteps>...> shares{{Share<Terms, kLanes, kSteps>(p, places)}...};
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      evaluate(Element<decltype(shares)>{shares, step, lane}, p.scalars);
    }
    shares.store(step);
  }
}

extern "C" __global__ void __launch_bounds__(kMapThreads)
    general_pointwise(const __grid_constant__ Parameters p) {
  visit_places(p.walk, [&](const auto& places) { evaluate_places<TERMS>(p, places); });
}
