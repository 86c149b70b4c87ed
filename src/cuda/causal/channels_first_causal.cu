// Short filters on channels-first tensors. A warp streams through one part of one channel. It keeps
// the taps and their gradients in registers, and a lane gets its neighbours' values by shuffles.
#include "cuda/causal/register_filters.cuh"
#include "cuda/causal/time_stream.cuh"
#include "cuda/device/reduce.cuh"

struct Warp {
  static constexpr int kSlots = kWarpLanes, kBlockThreads = kStreamThreads;
  template <int kTaps, int kCount>
  using Filters = RegisterFilters<Warp, kTaps, kCount>;

  __device__ static int slot() { return threadIdx.x % kWarpLanes; }

  __device__ static bool any(bool condition) {
    __syncwarp();
    return __any_sync(~0u, condition);
  }

  __device__ static void save_sum(Real value, Real* to) {
    Sum<Real> sum[1] = {{is_owned(slot()) ? value : 0}};
    reduce_warp(sum, 1);
    if (slot() == 0) *to = sum[0].value;
  }

  template <int kBehind, int kAhead>
  __device__ static Window<kBehind, kAhead> window(int /*which*/, const Values& own) {
    return {own, [&](int lanes, int i) {
              return lanes < 0 ? __shfl_up_sync(~0u, own.at[i], -lanes)
                               : __shfl_down_sync(~0u, own.at[i], lanes);
            }};
  }
};

extern "C" __global__ void __launch_bounds__(kStreamThreads)
    channels_first_causal(const __grid_constant__ Operands p,
                          const __grid_constant__ TimeWalk walk) {
  stream_part<Warp>(p, walk);
}
