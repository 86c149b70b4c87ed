// Tensor arithmetic with broadcasting. Macros: those of map.cuh, and OPERATION.
#include "cuda/walk/map.cuh"

// In the order of Arithmetic::Operation.
enum Operation { kAdd, kMul, kMin, kMax, kSqrt, kNot, kScale, kFill };

struct Formula {
  Real alpha, second_alpha;
  bool propagates_nan;

  __device__ Real operator()() const { return alpha; }

  __device__ Real operator()(Real a) const {
    a *= alpha;
    return OPERATION == kSqrt ? sqrt(a) : OPERATION == kNot ? 1 - a : a;
  }

  __device__ Real operator()(Real a, Real b) const {
    a *= alpha;
    b *= second_alpha;
    if constexpr (OPERATION == kAdd) {
      return a + b;
    } else if constexpr (OPERATION == kMul) {
      return a * b;
    } else {
      const Real extreme = OPERATION == kMin ? fmin(a, b) : fmax(a, b);
      return propagates_nan && (a != a || b != b) ? a + b : extreme;
    }
  }
};

extern "C" __global__ void __launch_bounds__(kMapThreads)
    arithmetic(const __grid_constant__ MapParameters p, const double alpha,
               const double second_alpha, const bool propagates_nan) {
  map(p, Formula{Real(alpha), Real(second_alpha), propagates_nan});
}
