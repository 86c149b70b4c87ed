// Pooling of dense tensors with small windows, on the skeleton of patch.cuh. Backward, a thread
// owns inputs and gathers from every window that holds one, so it needs no atomics.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/pair_compare.cuh"
#include "cuda/device/patch.cuh"
#include "cuda/ops/pooling/affine_operands.h"
#include "cuda/ops/pooling/pooling_mode.cuh"
#include "cuda/walk/mapping_operands.h"

using glassdnn::cuda::pooling::AffineOperands;

// The reciprocal of the average's divisor for window (r, c).
__device__ __forceinline__ float share_of(const Corner& input, int r, int c) {
  if (MODE == kAverageWithPadding) return 1.0F / (WINDOW_H * WINDOW_W);
  const auto inside = [](Span span, int origin, int extent) {
    return max(min(origin + span.end, extent) - max(origin + span.begin, 0), 1);
  };
  return __fdividef(1, inside(kDown.inputs_of(r), input.row, input.shape.rows) *
                           inside(kAcross.inputs_of(c), input.column, input.shape.columns));
}

__device__ __forceinline__ void pool(const Corner& input, const Corner& output, Blend blend) {
  const Inputs x(input, neutral());
  store_patch<kRows, kColumns, OUTPUT_VECTOR>(output, blend, [&](int r, int c, int lane) {
    const float total = fold_window<combine>(r, c, [&](int i, int j) { return x(i, j, lane); });
    return MODE == kMaximum ? finish_maximum(total) : total * share_of(input, r, c);
  });
}

// The gradient of the inputs that a thread owns.
struct Sums {
  float of[LANES][kDown.own_inputs().size()][kAcross.own_inputs().size()] = {};

  __device__ __forceinline__ void add(int i, int j, int lane, bool wanted, float share) {
    if (!kDown.own_inputs().holds(i) || !kAcross.own_inputs().holds(j)) return;
    if (wanted) of[lane][i][j] += share;
  }
};

// Where NaN propagates, padding ties with a maximum of minus infinity. Only padding in front of the
// plane could come first.
__device__ __forceinline__ bool may_win(const Corner& input, int i, int j) {
  return (i >= 0 || input.row + i >= 0) & (j >= 0 || input.column + j >= 0);
}

// Gives `gradient` to the first input of window (r, c) that equals its maximum.
__device__ __forceinline__ void route(const Inputs& x, const Corner& input, int r, int c, int lane,
                                      float gradient, Sums& dx) {
  const auto value = [&](int i, int j) {
    return PROPAGATES_NAN ? canonical(x(i, j, lane)) : x(i, j, lane);
  };
  const float maximum = fold_window<combine>(r, c, value);
  bool taken = false;
  for_each_cell(kDown.inputs_of(r), kAcross.inputs_of(c), [&](int i, int j) {
    bool equal = value(i, j) == maximum;
    if constexpr (PROPAGATES_NAN) {
      equal = (__float_as_uint(value(i, j)) == __float_as_uint(maximum)) & may_win(input, i, j);
    }
    dx.add(i, j, lane, equal & !taken, gradient);
    taken |= equal;
  });
}

// Hopper compares two 16-bit values of either type at once.
#if __CUDA_ARCH__ >= 900
constexpr bool kPairs = sizeof(Element) == 2 && LANES > 1;
#else
constexpr bool kPairs = false;
#endif

// As route(), for two lanes. The gradient's bits are cleared when an input takes them.
template <class T = Element>
__device__ __forceinline__ void route_pair(const Inputs& x, const Corner& input, int r, int c,
                                           int lane, u32 gradient, Sums& dx) {
  const u32 maximum = fold_window<pair_maximum<T, PROPAGATES_NAN>>(
      r, c, [&](int i, int j) { return x.pair(i, j, lane); });
  for_each_cell(kDown.inputs_of(r), kAcross.inputs_of(c), [&](int i, int j) {
    const u32 value = x.pair(i, j, lane);
    u32 equal = pair_equal<T>(value, maximum);
    if constexpr (PROPAGATES_NAN) {
      equal = may_win(input, i, j) ? equal | ~pair_equal<T>(value, value) : 0;
    }
    const float2 share = widen_pair<T>(gradient & equal);
    dx.add(i, j, lane, true, share.x);
    dx.add(i, j, lane + 1, true, share.y);
    gradient &= ~equal;
  });
}

__device__ __forceinline__ Sums gather(const Corner& input, const Corner& output,
                                       const AffineOperands& affine, int channel) {
  const Gradients dy(output, 0);
  Sums dx;
  if constexpr (MODE == kMaximum) {
    const Inputs x(input, neutral());
#pragma unroll
    for (int lane = 0; lane < LANES; lane += kPairs ? 2 : 1) {
      for_each_cell(kRows, kColumns, [&](int r, int c) {
        if constexpr (kPairs) {
          route_pair(x, input, r, c, lane, dy.pair(r, c, lane), dx);
        } else {
          route(x, input, r, c, lane, dy(r, c, lane), dx);
        }
      });
      // Now, since these lanes of x then free their registers.
#pragma unroll
      for (int done = lane; IS_AFFINE && done < lane + (kPairs ? 2 : 1); ++done) {
        for_each_cell(kDown.own_inputs(), kAcross.own_inputs(), [&](int i, int j) {
          dx.of[done][i][j] = affine.apply(channel + done, dx.of[done][i][j], x(i, j, done));
        });
      }
    }
  } else {
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) {
      for_each_cell(kRows, kColumns, [&](int r, int c) {
        const float share = dy(r, c, lane) * share_of(input, r, c);
        for_each_cell(kDown.inputs_of(r), kAcross.inputs_of(c),
                      [&](int i, int j) { dx.add(i, j, lane, true, share); });
      });
    }
  }
  return dx;
}

extern "C" __global__ void __launch_bounds__(kPatchThreads, BLOCKS)
    patch_pooling(const MappingOperands op, const PatchGrid grid, const PlaneShapes shapes,
                  const AffineOperands affine) {
  const int thread = blockIdx.x * kPatchThreads + threadIdx.x;
  const Spot spot(grid, thread);
  const auto input = [&](void* tensor, PlaneShape shape) {
    return Corner(tensor, shape, spot, kDown.own_inputs(), kAcross.own_inputs());
  };
  const Corner output(FORWARD ? op.y : op.dy, shapes.output, spot, kDown.own_outputs(),
                      kAcross.own_outputs());
  wait_for_prior_kernels();
  if (thread >= grid.threads) return;
#if FORWARD
  pool(input(op.x, shapes.x), output, op.blend);
#else
  const Sums dx = gather(input(op.x, shapes.x), output, affine, spot.lane);
  store_patch<kDown.own_inputs(), kAcross.own_inputs(), INPUT_VECTOR>(
      input(op.dx, shapes.dx), op.blend, [&](int i, int j, int lane) { return dx.of[lane][i][j]; });
#endif
}
