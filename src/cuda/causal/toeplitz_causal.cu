// Long filters on channels-first tensors, with tensor cores. A block of SLOTS threads streams
// through one part of one channel. Each warp filters 256 positions of a tile, and reads the others'
// from shared memory.
#include "cuda/causal/register_filters.cuh"
#include "cuda/causal/time_stream.cuh"
#include "cuda/causal/toeplitz.cuh"

__device__ inline int own_slot() { return swap_middle(threadIdx.x); }

__shared__ FoldedSignal<SLOTS, kMarginRows> x_tile[kXTerms], dz_tile[kDzTerms];
__shared__ TapPairs taps;

class ToeplitzFilter {
 public:
  __device__ ToeplitzFilter(const T* w, i64 tap_stride, Real skip) : skip_(skip) {
    taps.fill(w, tap_stride, threadIdx.x, SLOTS);
    if constexpr (kFiltersX) {
      for (auto& term : x_tile) term.clear_margins(threadIdx.x, SLOTS);
    }
    if constexpr (BACKWARD) {
      for (auto& term : dz_tile) term.clear_margins(threadIdx.x, SLOTS);
    }
    __syncthreads();
    if constexpr (kKeepsBands && kFiltersX) filter_.load(taps);
    if constexpr (kKeepsBands && BACKWARD) transpose_.load(taps);
  }

  __device__ Values forward(int /*which*/, const Values& x, Real bias) {
    wait_for_readers();
    store_terms(x_tile, own_slot(), x);
    __syncthreads();
    if constexpr (!kKeepsBands) filter_.load(taps);
    const Values y = filter_.apply(x_tile, first_row(), check_);
    return with_skip(y, x) + Values::all(bias);
  }

  __device__ Values backward(int /*which*/, const Values& x, const Values& dz) {
    wait_for_readers();
    store_terms(x_tile, own_slot(), is_owned(own_slot()) ? x : Values{});
    store_terms(dz_tile, own_slot(), dz);
    __syncthreads();
    gradients_.add(x_tile, dz_tile, first_row());
    if constexpr (!kKeepsBands) transpose_.load(taps);
    return with_skip(transpose_.apply(dz_tile, first_row(), check_), dz);
  }

  __device__ void save(Real* dw, i64 tap_stride) {
    __shared__ Sum<Real> sums[SLOTS / kWarpLanes][TAPS];
    gradients_.for_each_diagonal(check_, [&](int lag, Real sum) { sums[own_warp()][lag] = {sum}; });
    __syncthreads();
    for (int lag = threadIdx.x; lag < TAPS; lag += SLOTS) {
      dw[tap_offset<TAPS>(0, lag, tap_stride)] =
          reduce_column(sums[0], SLOTS / kWarpLanes, TAPS, lag).value;
    }
  }

  __device__ void inspect(FiniteCheck& check) const { check.add(check_); }

 private:
  static constexpr bool kKeepsBands = kFilterRegisters <= 160;  // Of 255.

  __device__ static int first_row() { return own_warp() * kWarpRows; }

  // In the gated form, the projections' barriers have done so.
  __device__ static void wait_for_readers() {
    if constexpr (!kGated) __syncthreads();
  }

  // The skip stays out of the band, where it would be rounded.
  __device__ Values with_skip(const Values& filtered, const Values& input) const {
    return kGated ? filtered + Values::all(skip_) * input : filtered;
  }

  Toeplitz<true> filter_;
  Toeplitz<false> transpose_;
  LagSums gradients_;
  Real skip_;
  FiniteCheck check_;
};

struct Block {
  static constexpr int kSlots = SLOTS, kBlockThreads = SLOTS;

  // The gated form's projections are too short for tensor cores.
  template <int kTaps, int kCount>
  struct Choice {
    using Type = RegisterFilters<Block, kTaps, kCount>;
  };
  template <int kTaps>
  struct Choice<kTaps, 1> {
    using Type = ToeplitzFilter;
  };
  template <int kTaps, int kCount>
  using Filters = typename Choice<kTaps, kCount>::Type;

  __device__ static int slot() { return own_slot(); }
  __device__ static bool any(bool condition) { return __syncthreads_or(condition); }

  __device__ static void save_sum(Real value, Real* to) {
    __shared__ Sum<Real> scratch[SLOTS / kWarpLanes];
    const Sum<Real> sum = reduce_lanes(Sum<Real>{is_owned(slot()) ? value : 0}, 1, SLOTS, scratch);
    if (slot() == 0) *to = sum.value;
    __syncthreads();
  }

  // Each projection and direction has a buffer, which the long filter's barriers free again.
  template <int kBehind, int kAhead>
  __device__ static Window<kBehind, kAhead> window(int which, const Values& own) {
    constexpr int kReach = kBehind + kAhead, kFirst = kBehind > 0 ? kVector - kBehind : 0;
    __shared__ Real edges[kRowsOfX][kReach > 0 ? kReach : 1][SLOTS];
#pragma unroll
    for (int i = 0; i < kReach; ++i) edges[which][i][slot()] = own.at[kFirst + i];
    __syncthreads();
    // Only the halo's slots wrap around, and their results are dropped.
    return {own, [&](int slots, int i) {
              return edges[which][i - kFirst][(slot() + slots) & (SLOTS - 1)];
            }};
  }
};

extern "C" __global__ void __launch_bounds__(SLOTS, BLOCKS)
    toeplitz_causal(const __grid_constant__ Operands p, const __grid_constant__ TimeWalk walk) {
  stream_part<Block>(p, walk);
}
