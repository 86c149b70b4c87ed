// Short filters on channels-first tensors. A warp streams through one part of one channel. It keeps
// the taps and their gradients in registers, and a lane gets its neighbours' values by shuffles.
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/causal/prefetcher.cuh"
#include "cuda/ops/causal/register_filters.cuh"
#include "cuda/ops/causal/time_cursor.cuh"
#include "cuda/ops/causal/time_pass.cuh"

struct Warp {
  template <int kTaps, int kCount>
  struct Filters : RegisterFilters<kTaps, kCount> {
    using Base = RegisterFilters<kTaps, kCount>;
    using Base::Base;

    __device__ Values forward(int which, const Values& x, Real bias) const {
      const auto past = [&](int lanes, int i) { return __shfl_up_sync(~0u, x.at[i], -lanes); };
      return Base::forward(which, {x, past}, bias);
    }
    __device__ Values backward(int which, const Values& x, const Values& dy) {
      const auto future = [&](int lanes, int i) { return __shfl_down_sync(~0u, dy.at[i], lanes); };
      return Base::backward(which, x, {dy, future});
    }
    __device__ void save(Real* dw, i64 tap_stride) const {
      Base::save(dw, tap_stride, is_owned(lane()));
    }
  };

  __device__ static void save_sum(Real value, Real* to) {
    save_warp_sum(is_owned(lane()) ? value : 0, to);
  }
};

struct WarpWork {
  u32 channel, part;

  __device__ WarpWork(const TimeWalk& walk, u32 block) {
    const u32 warp = block * (kStreamThreads / kWarpLanes) + threadIdx.x / kWarpLanes;
    channel = warp / walk.parts;
    part = warp % walk.parts;
  }
};

extern "C" __global__ void __launch_bounds__(kStreamThreads)
    channels_first_causal(const __grid_constant__ Operands p,
                          const __grid_constant__ TimeWalk walk) {
  const auto [channel, part] = WarpWork(walk, blockIdx.x);
  const int tiles = tiles_of_part(walk, part);
  TimeCursor cursor(p, walk, channel, part, lane());
  wait_for_prior_kernels();
  if (channel >= p.channels) return;

  Prefetcher prefetcher(cursor, tiles);
  const ParameterOffsets offsets(p, channel);
  Pass<Warp> pass(p, offsets);
#pragma unroll 1
  for (int tile = 0; tile < tiles; ++tile, cursor.advance()) {
    Values inputs[kInputs], outputs[kOutputs];
    prefetcher.next(inputs);
    pass.run(inputs, outputs);
    if (is_owned(lane())) cursor.store(outputs);
  }
  if constexpr (BACKWARD) pass.save(partial_row(p, part), offsets);
  __syncwarp();
  if (__any_sync(~0u, pass.needs_repair())) {
    const WarpWork own(walk, block_again());
    repair(p, own.channel, own.part, span_of(p, walk, own.channel, own.part), lane(), kWarpLanes);
  }
}
