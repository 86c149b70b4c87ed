// Evaluates the expression that the macro EXPRESSION holds: see cuda/expression/source.h.
#pragma once

#include "cuda/expression/operators.cuh"
#include "cuda/expression/scalars.h"

// A number that is known at compile time.
template <int kNumber>
struct Slot {
  static constexpr int kValue = kNumber;
};

template <class T>
__device__ T scalar(const auto& scalars, int which) {
  if constexpr (kSame<T, float>) {
    return __uint_as_float(u32(scalars.bits[which]));
  } else if constexpr (kSame<T, double>) {
    return __longlong_as_double(scalars.bits[which]);
  } else {
    return T(scalars.bits[which]);
  }
}

// Values are floats, doubles, ints or i64s. `element` needs only those members that are used:
//   sum(), input(Slot<k>)   give a value
//   result(Slot<k>, value)  takes one, which is not yet converted to the output's type
//   coordinate(Slot<axis>)  gives an integer
//   plane()                 gives the row-major number over all but the last two axes
template <class Element>
__device__ __forceinline__ void evaluate(
    Element&& element, [[maybe_unused]] const glassdnn::cuda::ExpressionScalars& scalars) {
  EXPRESSION
}
