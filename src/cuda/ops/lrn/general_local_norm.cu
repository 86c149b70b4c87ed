// LRN and LCN of tensors of any strides, one thread per element. They differ in the window's axes
// and in the means. Macros: ELEMENT, FORWARD, AXES, MEANS, STAGED.
//
// Backward needs g of every window that holds an element. With one axis it is computed again;
// otherwise (STAGED) local_norm_shares leaves it in the workspace.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/strided_walk.cuh"
#include "cuda/ops/lrn/local_norm.h"

using namespace glassdnn::cuda::lrn;

using Element = ELEMENT;
using Real = Wide<Element>;
using Op = NormOperands;
using Place = Offsets<kNormOffsets>;

// Calls visit(place) from `before` places in front of `centre` to `after` past it, along each axis.
template <int kAxis = 0, class Visit>
__device__ __forceinline__ void for_each_near(const NormWindow& window, Place centre, int before,
                                              int after, Visit visit) {
  if constexpr (kAxis == AXES) {
    visit(centre);
  } else {
    const NormAxis& axis = window.axes[kAxis];
    const i64 coordinate = centre.of[Op::kCount + kAxis];
    const int last = min(i64(after), axis.extent - 1 - coordinate);
    constexpr int kUnroll = kAxis + 1 == AXES && (FORWARD || STAGED) ? 4 : 1;
#pragma unroll kUnroll
    for (int step = -min(i64(before), coordinate); step <= last; ++step) {
      Place place = centre;
#pragma unroll
      for (int i = 0; i < Op::kCount; ++i) place.of[i] += step * axis.strides[i];
      place.of[Op::kCount + kAxis] += step;
      for_each_near<kAxis + 1>(window, place, before, after, visit);
    }
  }
}

__device__ inline Real value_of(const Op& op, int operand, const Place& place) {
  if (operand == Op::kMeans && !MEANS) return 0;
  return read<Element>(op.data[operand], place.of[operand]);
}

// One element's window. The names are those of problem/local_norm.h.
struct Normalizer {
  Real deviation = 0;  // The sum of x - m.
  Real d, factor;

  __device__ Normalizer(const Op& op, const NormWindow& window, const Place& centre) {
    const Real mean = value_of(op, Op::kMeans, centre);
    Real energy = 0;
    for_each_near(window, centre, window.behind, window.ahead, [&](const Place& place) {
      const Real centred = value_of(op, Op::kX, place) - mean;
      deviation += centred;
      energy += centred * centred;
    });
    d = Real(window.constants.bias) + Real(window.constants.scale) * energy;
    factor = pow(d, -Real(window.constants.power));
  }

  __device__ Real g(const Op& op, const NormWindow& window, const Place& centre) const {
    const Real slope = 2 * window.constants.scale * window.constants.power;
    return slope * value_of(op, Op::kDy, centre) * factor * (value_of(op, Op::kX, centre) / d);
  }
};

__device__ inline Real gradient(const Op& op, const NormWindow& window, const Place& own) {
  const Real x = value_of(op, Op::kX, own);
  Real sum = 0;
  for_each_near(window, own, window.ahead, window.behind, [&](const Place& centre) {
    const Real g = STAGED ? read<Real>(op.data[Op::kShares], centre.of[Op::kShares])
                          : Normalizer(op, window, centre).g(op, window, centre);
    sum += g * (x - value_of(op, Op::kMeans, centre));
  });
  return value_of(op, Op::kDy, own) * Normalizer(op, window, own).factor - sum;
}

extern "C" __global__ void __launch_bounds__(kWalkThreads)
    local_norm(const Op op, const __grid_constant__ StridedIndex<kNormOffsets> index,
               const __grid_constant__ NormWindow window) {
  wait_for_prior_kernels();
  for_each_point(index, [&](Place own) {
    const Real result = FORWARD ? value_of(op, Op::kX, own) * Normalizer(op, window, own).factor
                                : gradient(op, window, own);
    write<Element>(op.data[Op::kResult], own.of[Op::kResult], result, op.blend);
  });
}

#if STAGED
extern "C" __global__ void __launch_bounds__(kWalkThreads)
    local_norm_shares(const Op op, const __grid_constant__ StridedIndex<kNormOffsets> index,
                      const __grid_constant__ NormWindow window) {
  wait_for_prior_kernels();
  for_each_point(index, [&](Place own) {
    const Normalizer normalizer(op, window, own);
    const Real g = normalizer.g(op, window, own);
    write<Real>(op.data[Op::kShares], own.of[Op::kShares], g);
    if (op.data[Op::kDmeans] != nullptr) {
      write<Element>(op.data[Op::kDmeans], own.of[Op::kDmeans], g * normalizer.deviation, op.blend);
    }
  });
}
#endif
