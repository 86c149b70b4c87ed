// Which vectors of a slice a thread takes, and where it keeps them between the two sweeps.
// Macros: those of channel.cuh, and CHANNELS_LAST, VECTOR, SLICE_CHANNELS, THREADS, WHOLE_ROWS and
// BATCH.
#pragma once

#include "cuda/device/packed_vector.cuh"
#include "cuda/ops/batch_norm/channel.cuh"
#include "cuda/ops/batch_norm/team_parameters.h"

using Data = PackedVector<Element, VECTOR>;

// All of a thread's vectors have the same channels. Threads this far apart have the same ones too.
constexpr int kThreadChannels = CHANNELS_LAST ? VECTOR : 1;
constexpr int kLanes = SLICE_CHANNELS / kThreadChannels;

// What both sweeps need of one step: x, and in the backward pass the masked dy.
constexpr int kInputs = PASS == kBackward ? 2 : 1;
using Batch = Data[BATCH][kInputs];

class Share {
 public:
  // `cache` is the block's; a thread only ever reads the entries that it wrote.
  __device__ Share(const Op& op, const TeamParameters& team, int slice, Data* cache)
      : op_(op), team_(team), cache_(cache + threadIdx.x), origin_(slice * team.width.value) {
    const bool inside = !CHANNELS_LAST || origin_ + threadIdx.x % kLanes < team.row_vectors;
    const bool works = inside && threadIdx.x < team.block_vectors;
    steps_ = works ? team.whole_steps + (team_thread() < team.extra_vectors) : 0;
    if constexpr (WHOLE_ROWS) origin_ += distance(team_thread());
  }

  __device__ int steps() const { return steps_; }

  // Calls visit(i, index in the tensor) for those steps `batch` + i that the thread has.
  template <class Visit>
  __device__ void for_each_step(int batch, Visit visit) const {
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      if (has(batch + i)) visit(i, index(batch + i));
    }
  }

  __device__ Data first_x() const {
    Data x{};
    x.load_if(steps_ > 0, op_.x, index(0), CachePolicy(team_.evicts_inputs));
    return x;
  }

  // For a tensor that only the second sweep needs.
  __device__ void load_once(Data (&data)[BATCH], void* tensor, int batch) const {
    const CachePolicy policy(team_.evicts_inputs);
#pragma unroll
    for (int i = 0; i < BATCH; ++i)
      data[i].load_if(has(batch + i), tensor, index(batch + i), policy);
  }

  // Only what fits neither in shared memory nor in registers should stay in the L2 cache.
  __device__ void load(Batch& data, int batch) const {
    const bool read_again = batch + BATCH > team_.cached_steps && batch != team_.last_batch;
    load_global(data, batch, 0, CachePolicy(team_.evicts_inputs && !read_again));
  }

  __device__ void keep(const Batch& data, int batch) const {
    for_each_cached(batch, [&](int i, int input, Data& entry) { entry = data[i][input]; });
  }

  __device__ void reload(Batch& data, int batch) const {
    if (batch + BATCH > team_.cached_steps) {
      load_global(data, batch, team_.cached_steps, CachePolicy(team_.evicts_inputs));
    }
    for_each_cached(batch, [&](int i, int input, Data& entry) { data[i][input] = entry; });
  }

  __device__ void prefetch() const {
    for (int step = 0; step < min(steps_, team_.prefetched_steps); ++step) {
      prefetch_to_l2(Data::address(op_.x, index(step)));
      if constexpr (PASS == kBackward) prefetch_to_l2(Data::address(op_.dy, index(step)));
    }
  }

 private:
  __device__ bool has(int step) const { return u32(step) < u32(steps_); }
  __device__ int team_thread() const { return blockIdx.x * team_.block_vectors + threadIdx.x; }

  // The distance in the tensor from the slice's first vector to its vector number `vector`.
  __device__ u32 distance(u32 vector) const {
    return vector + team_.width.quotient(vector) * (team_.row_vectors - team_.width.value);
  }

  // In each step the team's threads take consecutive vectors of the slice, row by row.
  __device__ u32 index(int step) const {
    if constexpr (WHOLE_ROWS) return origin_ + step * team_.step_stride;
    return origin_ + distance(team_thread() + step * (gridDim.x * THREADS));
  }

  // Entries of steps before `first_step`, or that the thread lacks, are left undefined.
  __device__ void load_global(Batch& data, int batch, int first_step, CachePolicy policy) const {
    constexpr bool kMasks = PASS == kBackward && RELU;
    const auto wanted = [&](int i) { return batch + i >= first_step && batch + i < steps_; };
    Data y[BATCH] = {};
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      const u32 at = index(batch + i);
      data[i][0].load_if(wanted(i), op_.x, at, policy);
      if constexpr (PASS == kBackward) data[i][kInputs - 1].load_if(wanted(i), op_.dy, at, policy);
      if constexpr (kMasks) y[i].load_if(wanted(i), op_.y, at, policy);
    }
    if constexpr (kMasks) {
#pragma unroll
      for (int i = 0; i < BATCH; ++i) {
        Data& dy = data[i][kInputs - 1];
        dy = Data::of([&](int e) { return y[i][e] > 0 ? dy[e] : 0; });
      }
    }
  }

  template <class Visit>
  __device__ void for_each_cached(int batch, Visit visit) const {
    if (batch >= team_.cached_steps) return;
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      if (u32(batch + i) >= u32(team_.cached_steps)) continue;
#pragma unroll
      for (int input = 0; input < kInputs; ++input) {
        visit(i, input, cache_[((batch + i) * kInputs + input) * THREADS]);
      }
    }
  }

  const Op& op_;
  const TeamParameters& team_;
  Data* cache_;
  u32 origin_;  // The first vector of the slice, or with WHOLE_ROWS of the thread.
  int steps_;
};
