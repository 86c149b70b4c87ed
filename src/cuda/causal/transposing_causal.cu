// Long filters on channels-last tensors, with tensor cores. A block streams through one part of 16
// channels, in tiles of 256 positions. All its warps transpose a tile into shared memory, each then
// filters one channel, and all transpose the results back.
//
// A channel keeps two tiles, the earlier and the later one. Forward, results are for the later one.
// Backward they are for the earlier one, which has then met all the dz that it fed.
#include "cuda/causal/prefetcher.cuh"
#include "cuda/causal/time_cursor.cuh"
#include "cuda/causal/toeplitz.cuh"
#include "cuda/device/launch_order.cuh"

constexpr int kThreads = kTransposedChannels * kWarpLanes;
constexpr int kLater = kWarpLanes;  // The later tile's first slot.

struct ChannelData {
  using Signal = FoldedSignal<2 * kWarpLanes>;
  Signal x[1], dz[kDzTerms];
  FoldedSignal<kWarpLanes> results;
  TapPairs taps;
};

// Channels c and c + 8 are neighbours, and with the padding they start 4 banks apart. That keeps
// both transpositions free of bank conflicts.
struct PaddedChannel : ChannelData {
  Packed padding[8 - (sizeof(ChannelData) / sizeof(Packed) - 1) % 8];
};
static_assert(kTransposedChannels * sizeof(PaddedChannel) <= SHARED_BYTES);

__device__ inline ChannelData& data_of_warp(int warp) {
  extern __shared__ PaddedChannel channels[];
  return channels[warp];
}
__device__ inline int warp_of_channel(int channel) { return channel % 8 * 2 + channel / 8; }
__device__ inline int channel_of_warp(int warp) { return warp / 2 + warp % 2 * 8; }

// A warp transposes four squares of 8 positions by 8 channels, with one ldmatrix.
struct Square {
  int slot, first_channel;

  __device__ explicit Square(int index)
      : slot(swap_middle(2 * own_warp() + index / 2)), first_channel(index % 2 * 8) {}
};

// One row of 16 bytes of a square, before the transposition or after it.
struct SquareRow : Square {
  int row;

  __device__ static SquareRow given() {
    return {Square(lane() % 8 / 2), lane() / 8 * 2 + lane() % 2};
  }
  __device__ static SquareRow received() { return {Square(fragment_pair()), fragment_row()}; }

  // Where the rows are channels.
  __device__ ChannelData& channel() const {
    return data_of_warp(warp_of_channel(first_channel + row));
  }
};

__device__ inline Packed transposed(const Packed* given) {
  Packed received;
  load_matrices<true>(received.words, shared_address(given));
  return received;
}

// A square's row where the rows are positions, tile after tile.
class RowCursor {
 public:
  // It starts `lead` tiles before the part.
  __device__ RowCursor(const Operands& p, const TimeWalk& walk, u32 first_channel, u32 part,
                       int lead, SquareRow row)
      : cursor_(p, walk, first_channel + row.first_channel, part, row.slot - lead * OWNED),
        row_(first_channel + row.first_channel < p.channels ? row.row : kVector) {}

  __device__ void advance() { cursor_.advance(); }

  // It also brings the neighbouring blocks' channels to L2, in one access to memory.
  __device__ void fetch(int input, Packed* slot) const {
    copy_async(shared_address(slot), cursor_.input(input) + offset(), exists());
  }

  __device__ void store(Packed row) const {
    if (exists()) *Packed::at(cursor_.output(0), offset()) = row;
  }

 private:
  __device__ bool exists() const { return cursor_.extent().has(row_); }
  __device__ i64 offset() const { return row_ * cursor_.extent().stride; }

  TimeCursor cursor_;
  int row_;
};

// A warp's work on its channel.
class ChannelPass {
 public:
  __device__ ChannelPass(const Operands& p, const ParameterOffsets& at)
      : bias_(widen(static_cast<const T*>(p.bias)[at.bias])) {
    data().taps.fill(static_cast<const T*>(p.w) + at.w, at.tap_stride, lane(), kWarpLanes);
    data().x[0][slot()] = {};
    __syncwarp();
    if constexpr (kKeepsBands && kFiltersX) filter_.load(data().taps);
    if constexpr (kKeepsBands && BACKWARD) transpose_.load(data().taps);
  }

  __device__ void forward() {
    const Values z = later_z();
    data().results[slot()] = (SILU ? silu(z) : z).packed();
  }

  __device__ void make_later_dz(bool is_owned) {
    Values dz = unpack(data().dz[0][kLater + slot()]);
    if constexpr (SILU) {
      dz = dz * silu_slope(later_z());
      store_terms(data().dz, kLater + slot(), dz);
      __syncwarp();
    }
    if (is_owned) dbias_ += dz.sum();
  }

  __device__ void backward() {
    gradients_.add(data().x, data().dz, 0);
    if constexpr (!kKeepsBands) transpose_.load(data().taps);
    data().results[slot()] = transpose_.apply(data().dz, 0, check_).packed();
  }

  // The later tile becomes the earlier one.
  __device__ void advance() {
    __syncwarp();
    data().x[0][slot()] = data().x[0][kLater + slot()];
    if constexpr (BACKWARD) {
#pragma unroll
      for (auto& term : data().dz) term[slot()] = term[kLater + slot()];
    }
  }

  __device__ void save(Real* partials, const ParameterOffsets& at) {
    gradients_.for_each_diagonal(check_, [&](int lag, Real sum) {
      partials[at.w + tap_offset<TAPS>(0, lag, at.tap_stride)] = sum;
    });
    Sum<Real> dbias[1] = {{dbias_}};
    reduce_warp(dbias, 1);
    if (lane() == 0) partials[at.dbias] = dbias[0].value;
  }

  __device__ bool needs_repair() const { return __any_sync(~0u, check_.failed()); }

 private:
  static constexpr bool kKeepsBands = kFilterRegisters <= 72;  // Of 128.

  __device__ static ChannelData& data() { return data_of_warp(own_warp()); }
  __device__ static int slot() { return swap_middle(lane()); }

  __device__ Values later_z() {
    if constexpr (!kKeepsBands) filter_.load(data().taps);
    return filter_.apply(data().x, kWarpRows, check_) + Values::all(bias_);
  }

  Toeplitz<true> filter_;
  Toeplitz<false> transpose_;
  LagSums gradients_;
  Real bias_, dbias_ = 0;
  FiniteCheck check_;
};

extern "C" __global__ void __launch_bounds__(kThreads, BLOCKS)
    transposing_causal(const __grid_constant__ Operands p, const __grid_constant__ TimeWalk walk) {
  const u32 groups = (p.channels - 1) / kTransposedChannels + 1;
  const u32 part = blockIdx.x / groups, first_channel = blockIdx.x % groups * kTransposedChannels;
  const u32 channel = first_channel + channel_of_warp(own_warp());
  const int lead = kFiltersX && part > 0;
  const int tiles = tiles_of_part(walk, part);
  const RowCursor source(p, walk, first_channel, part, lead, SquareRow::given());
  RowCursor destination(p, walk, first_channel, part, 0, SquareRow::received());
  wait_for_prior_kernels();

  Prefetcher<RowCursor, kThreads> prefetcher(source, lead + tiles + BACKWARD,
                                             swap_middle(threadIdx.x));
  // Warps past the last channel filter zeros, since the transpositions need them.
  const ParameterOffsets offsets(p, min(channel, u32(p.channels - 1)));
  ChannelPass pass(p, offsets);
#pragma unroll 1
  for (int tile = -lead; tile < tiles + BACKWARD; ++tile) {
    prefetcher.take_next([](int input, const Packed* given) {
      const SquareRow to = SquareRow::received();
      __syncwarp();
      (input == 0 ? to.channel().x : to.channel().dz)[0][kLater + to.slot] = transposed(given);
    });
    __syncthreads();
    const bool has_results = tile >= BACKWARD;
    if constexpr (BACKWARD) {
      if (tile >= 0) pass.make_later_dz(tile < tiles);
      if (has_results) pass.backward();
    } else if (has_results) {
      pass.forward();
    }
    pass.advance();
    __syncthreads();
    if (!has_results) continue;
    const SquareRow from = SquareRow::given();
    destination.store(transposed(&from.channel().results[from.slot]));
    destination.advance();
  }
  if (BACKWARD && channel < p.channels) pass.save(partial_row(p, part), offsets);
  __syncthreads();
  if (channel < p.channels && pass.needs_repair()) {
    repair(p, channel, part, span_of(p, walk, channel, part), lane(), kWarpLanes);
  }
}
