// Batch norm of dense tensors that reads them from memory once, where a slice fits on the chip.
// A team of blocks sweeps over a slice to reduce it, and sweeps back to write the result.
// docs/kernels/batch-norm.md has the design. Macros: those of team_share.cuh, and ACCUMULATES.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/message.cuh"
#include "cuda/ops/batch_norm/team_share.cuh"

#define BACKWARD (PASS == 2)
static_assert(BACKWARD == (PASS == kBackward));

#if BACKWARD
using Partial = GradientSums<float>;
using Transform = BackwardTransform;
#else
using Partial = Moments<float>;
using Transform = ForwardTransform;
#endif

constexpr int kWarps = THREADS / kWarpLanes;

struct Tables {
  // Written before the first barrier of a reduction, and read before the next one.
  Partial partials[kWarps * SLICE_CHANNELS];
  // Written before a slice's last barrier, and read before the next slice's first.
  Transform transforms[SLICE_CHANNELS];
};
static_assert(sizeof(Tables) <= team_table_bytes(THREADS, SLICE_CHANNELS));
static_assert(sizeof(Message) == kTeamMessageBytes);

// Within the slice.
__device__ int first_thread_channel() { return threadIdx.x % kLanes * kThreadChannels; }

// How many elements of each channel there are in that many vectors of a slice.
__device__ float elements_in(int vectors) {
  return CHANNELS_LAST ? float(vectors / kLanes) : float(vectors) * VECTOR;
}

// A message has no room for the count, which its receiver can compute.
__device__ float2 pack(Moments<float> moments) { return {moments.mean, moments.squares}; }
__device__ float2 pack(GradientSums<float> sums) { return {sums.plain, sums.weighted}; }
__device__ void unpack(Moments<float>& moments, float2 data, float count) {
  moments = {count, data.x, data.y};
}
__device__ void unpack(GradientSums<float>& sums, float2 data, float) { sums = {data.x, data.y}; }

__device__ Transform transform_of(const Op& op, Channel channel, Partial total, float count) {
#if BACKWARD
  if (blockIdx.x == 0) channel.save(op, total);
  return channel.backward(total, count);
#else
  if constexpr (PASS == kTraining) {
    channel.adopt(op, total);
    if (blockIdx.x == 0) channel.save(op, total);
  }
  return channel.forward();
#endif
}

// A thread's sums for one channel. Forward they are of d = x - shift and of d * d, backward of dy
// and dy * d.
struct ThreadSums {
  float shift, plain, weighted;

  // Moves the shift to the mean of the values so far, from which their squares do not cancel.
  __device__ void recenter(float count, float reciprocal) {
    const float moved = fmaf(plain, reciprocal, shift) - shift;
    const float rest = fmaf(-count, moved, plain);
    weighted = fmaf(-moved, plain + rest, weighted);
    plain = rest;
    shift += moved;
  }
};

__device__ void add_batch(const Share& share, const Batch& data, int batch,
                          ThreadSums (&sums)[kThreadChannels]) {
  share.for_each_step(batch, [&](int i, u32) {
#pragma unroll
    for (int e = 0; e < VECTOR; ++e) {
      ThreadSums& own = sums[e % kThreadChannels];
      const float distance = data[i][0][e] - own.shift;
      const float factor = PASS == kBackward ? data[i][kInputs - 1][e] : distance;
      own.plain += factor;
      own.weighted += factor * distance;
    }
  });
}

__device__ void recenter(const Share& share, int end_step, ThreadSums (&sums)[kThreadChannels]) {
  const float count = elements_in(min(end_step, share.steps()) * kLanes);
  const float reciprocal = count > 0 ? __fdividef(1, count) : 0;
#pragma unroll
  for (ThreadSums& own : sums) own.recenter(count, reciprocal);
}

// The first sweep. It leaves the last batch in `data`.
__device__ void reduce_share(const Op& op, const TeamParameters& team, const Share& share,
                             int slice, Batch& data, Partial (&partials)[kThreadChannels]) {
  ThreadSums sums[kThreadChannels] = {};
  Data first{};
  if constexpr (PASS == kBackward) {
#pragma unroll
    for (int c = 0; c < kThreadChannels; ++c) {
      const int channel = slice * SLICE_CHANNELS + first_thread_channel() + c;
      sums[c].shift = read<float>(op.saved_mean, min(channel, team.channels - 1));
    }
  } else {
    first = share.first_x();
  }

  share.load(data, team.first_batch);
  if constexpr (PASS != kBackward) {
    // The first value may be an outlier, so it serves only to find the first batch's mean.
#pragma unroll
    for (int c = 0; c < kThreadChannels; ++c) sums[c].shift = first[c];
    add_batch(share, data, team.first_batch, sums);
    recenter(share, team.first_batch + BATCH, sums);
#pragma unroll
    for (ThreadSums& own : sums) own = {own.shift};
  }
  for (int batch = team.first_batch, batches = 1;; batch += BATCH, ++batches) {
    add_batch(share, data, batch, sums);
    if (batch == team.last_batch) break;
    share.keep(data, batch);
    share.load(data, batch + BATCH);
    // The shift is thus always the mean of about half of the values or more.
    if (PASS != kBackward && batches > 1 && (batches & (batches - 1)) == 0) {
      recenter(share, batch + BATCH, sums);
    }
  }

#pragma unroll
  for (int c = 0; c < kThreadChannels; ++c) {
    const auto [shift, plain, weighted] = sums[c];
#if BACKWARD
    partials[c] = {plain, weighted};
#else
    partials[c] = Partial::of(elements_in(share.steps() * kLanes), shift, plain, weighted);
#endif
  }
}

// Gives thread c the block's result for the slice's channel c.
__device__ Partial reduce_block(Partial (&partials)[kThreadChannels], Tables& tables) {
  reduce_warp(partials, kLanes);
  if (threadIdx.x % kWarpLanes < kLanes) {
    Partial* row = tables.partials + threadIdx.x / kWarpLanes * SLICE_CHANNELS;
#pragma unroll
    for (int c = 0; c < kThreadChannels; ++c) row[first_thread_channel() + c] = partials[c];
  }
  __syncthreads();
  if (threadIdx.x >= SLICE_CHANNELS) return {};
  return reduce_column(tables.partials, kWarps, SLICE_CHANNELS, threadIdx.x);
}

// Reduces the blocks' results across the team. Each channel has an owner block, which receives a
// partial result (a question) from every member and sends the total (an answer) back. All rounds
// can reuse the same slots: an owner answers only after reading the question, and a member sends
// its next question only after reading the answer.
class Exchange {
 public:
  __device__ explicit Exchange(const TeamParameters& team)
      : team_(team),
        questions_(static_cast<Message*>(team.messages) + 2 * blockIdx.y * slots()),
        answers_(questions_ + slots()) {}

  __device__ void operator()(Partial& partial, float count, int round, bool last,
                             Tables& tables) const {
    const int owned = team_.owned_channels;
    if (threadIdx.x < SLICE_CHANNELS) questions_[own_slot()].send(pack(partial), round);
    if (blockIdx.x * owned < SLICE_CHANNELS) {
      const int member = threadIdx.x >> (__ffs(owned) - 1);
      const int channel = blockIdx.x * owned + (threadIdx.x & (owned - 1));
      const int slot = member * SLICE_CHANNELS + channel;
      const bool serves = member < gridDim.x && channel < SLICE_CHANNELS;
      Partial merged{};
      if (serves) unpack(merged, questions_[slot].receive(round, last), count_of(member));
      __syncthreads();  // The block's own reduction has read the table.

      merged = reduce_lanes(merged, owned, owned * gridDim.x, tables.partials);
      if (serves) answers_[slot].send(pack(merged), round);
    }
    if (threadIdx.x < SLICE_CHANNELS)
      unpack(partial, answers_[own_slot()].receive(round, last), count);
  }

  // Brings the slots into L2, so that the messages do not wait for DRAM.
  __device__ void prefetch() const {
    if (threadIdx.x >= SLICE_CHANNELS) return;
    prefetch_to_l2(questions_ + own_slot());
    prefetch_to_l2(answers_ + own_slot());
  }

 private:
  __device__ static int slots() { return gridDim.x * SLICE_CHANNELS; }
  __device__ static int own_slot() { return blockIdx.x * SLICE_CHANNELS + threadIdx.x; }

  __device__ float count_of(int member) const {
    const int extra =
        min(max(team_.extra_vectors - member * team_.block_vectors, 0), team_.block_vectors);
    return elements_in(team_.whole_steps * team_.block_vectors + extra);
  }

  const TeamParameters& team_;
  Message* questions_;
  Message* answers_;
};

// The second sweep, from the batch in `data` backward: what was read last is still in the L2 cache.
__device__ void write_share(const Op& op, const TeamParameters& team, const Share& share,
                            Batch& data, const Tables& tables) {
  Transform transforms[kThreadChannels];
#pragma unroll
  for (int c = 0; c < kThreadChannels; ++c) {
    transforms[c] = tables.transforms[first_thread_channel() + c];
  }
  void* const result = PASS == kBackward ? op.dx : op.y;
  const float alpha = op.blend.alpha;
  const float beta = op.blend.beta;

  const CachePolicy written(team.evicts_results);

  for (int batch = team.last_batch;; batch -= BATCH) {
    Data z[BATCH] = {}, old[BATCH] = {};
    if constexpr (HAS_Z && PASS != kBackward) share.load_once(z, op.z, batch);
    if constexpr (ACCUMULATES) {
      if (op.blend.beta != 0) share.load_once(old, result, batch);
    }
    share.for_each_step(batch, [&](int i, u32 at) {
      const Data& other = PASS == kBackward ? data[i][kInputs - 1] : z[i];
      Data::of([&](int e) {
        const float value = alpha * transforms[e % kThreadChannels](data[i][0][e], other[e]);
        return ACCUMULATES ? value + beta * old[i][e] : value;
      }).store(result, at, written);
      if constexpr (HAS_Z && PASS == kBackward) other.store(op.dz, at, written);
    });
    if (batch == team.first_batch) break;
    share.reload(data, batch - BATCH);
  }
}

__device__ void sleep_for(int cycles) {
  for (const i64 start = clock64(); clock64() - start < cycles;) __nanosleep(100);
}

extern "C" __global__ void __launch_bounds__(THREADS, kTeamThreadsPerMultiprocessor / THREADS)
    team_batch_norm(const __grid_constant__ Op op, const __grid_constant__ TeamParameters team) {
  extern __shared__ uint4 shared[];
  Tables& tables = *reinterpret_cast<Tables*>(shared);
  Data* const cache =
      reinterpret_cast<Data*>(shared + team_table_bytes(THREADS, SLICE_CHANNELS) / 16);
  const Exchange exchange(team);
  const float count =
      elements_in(team.whole_steps * gridDim.x * team.block_vectors + team.extra_vectors);
  wait_for_prior_kernels();
  if (team.stagger_cycles > 0 && blockIdx.y >= gridDim.y / 2) sleep_for(team.stagger_cycles);

  for (int slice = blockIdx.y, round = 0; slice < team.slices; slice += gridDim.y, ++round) {
    const Share share(op, team, slice, cache);
    const int own_channel = slice * SLICE_CHANNELS + threadIdx.x;
    const bool has_channel = threadIdx.x < SLICE_CHANNELS && own_channel < team.channels;
    Channel channel{};
    Batch data = {};
    Partial total{};
    if constexpr (PASS == kInference) {
      share.load(data, team.last_batch);
      if (has_channel) channel = Channel::load(op, own_channel, false);
      __syncthreads();  // The previous slice's transforms have been read.
    } else {
      if (has_channel) channel = Channel::load(op, own_channel, true);
      if (gridDim.x > 1) exchange.prefetch();
      Partial partials[kThreadChannels];
      reduce_share(op, team, share, slice, data, partials);
      const bool last = slice + gridDim.y >= team.slices;
      if (!last) Share(op, team, slice + gridDim.y, cache).prefetch();
      total = reduce_block(partials, tables);
      if (gridDim.x > 1) exchange(total, count, round, last, tables);
    }
    if (has_channel) tables.transforms[threadIdx.x] = transform_of(op, channel, total, count);
    __syncthreads();
    write_share(op, team, share, data, tables);
  }
}
