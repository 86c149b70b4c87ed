// Short filters on channels-last tensors. A thread keeps a vector of channels, and walks along one
// part of the line with the last TAPS positions in registers. No thread needs another.
//
// A part starts kReach steps early, to fill its window of x. Backward, dx lags x by kReach more.
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/causal/prefetcher.cuh"
#include "cuda/ops/causal/repair.cuh"

constexpr int kReach = TAPS - 1;
constexpr int kHalo = BACKWARD ? 2 * kReach : kReach;

class Cursor {
 public:
  // `place` counts the line's positions, gaps included.
  __device__ Cursor(const Operands& p, i64 channel, u64 place) : p_(p) {
    const u32 pitch = u32(p.length) + kReach;
    position_ = i64(place % pitch) - kReach;
    offset_ = (place / pitch * p.length + max(position_, 0)) * p.channels + channel;
  }

  __device__ void advance() {
    if (position_ >= 0) offset_ += p_.channels;
    if (++position_ == p_.length) position_ = -kReach;
  }

  // A channel's positions that come before this one.
  __device__ i64 positions_before() const { return offset_ / p_.channels; }

  __device__ void fetch(int input, Packed* slot) const {
    copy_or_clear(exists(), slot, static_cast<const T*>(p_.inputs[input]) + offset_);
  }

  __device__ void store(const Values& values) const {
    if (exists()) *Packed::at(p_.outputs[0], offset_) = values.packed();
  }

 private:
  __device__ bool exists() const { return position_ >= 0 && offset_ < p_.elements; }

  const Operands& p_;
  i64 offset_;
  int position_;  // Negative in the gap.
};

// The last TAPS values, the oldest first. The main loop is unrolled TAPS times, so that push() only
// renames registers.
struct Window {
  Values values[TAPS] = {};

  __device__ void push(const Values& newest) {
#pragma unroll
    for (int k = 0; k < kReach; ++k) values[k] = values[k + 1];
    values[kReach] = newest;
  }

  template <bool kReversed>
  __device__ Values dot(const Values (&w)[TAPS], Values sum) const {
#pragma unroll
    for (int k = 0; k < TAPS; ++k) sum = sum + w[kReversed ? kReach - k : k] * values[k];
    return sum;
  }
};

__device__ inline Values load_parameter(const void* tensor, i64 offset) {
  return unpack(gather(static_cast<const T*>(tensor) + offset, {}));
}

__device__ inline void save(const Values& sums, Real* to) {
  *StagedVector<Real, kVector>::at(to, 0) = StagedVector<Real, kVector>::of(sums.at);
}

extern "C" __global__ void __launch_bounds__(kStreamThreads, BLOCKS)
    channels_last_causal(const __grid_constant__ Operands p,
                         const __grid_constant__ ChannelWalk walk) {
  const u32 thread = blockIdx.x * kStreamThreads + threadIdx.x;
  const u32 part = thread / walk.columns, channel = thread % walk.columns * kVector;
  const u64 start = u64(part) * (walk.steps - kHalo);
  const Cursor source(p, channel, start);
  Cursor result(p, channel, start + kReach);
  wait_for_prior_kernels();
  if (part >= walk.parts) return;

  Prefetcher prefetcher(source, walk.steps);
  const ParameterOffsets at(p, channel);
  Values w[TAPS];
#pragma unroll
  for (int k = 0; k < TAPS; ++k) w[k] = load_parameter(p.w, at.w + k * at.tap_stride);
  const Values bias = load_parameter(p.bias, at.bias);

  Window xs, dzs;
  Values dw[TAPS] = {}, dbias{};
#pragma unroll 1
  for (int first = 0; first < walk.steps; first += TAPS) {
#pragma unroll
    for (int unrolled = 0; unrolled < TAPS; ++unrolled) {
      Values inputs[kInputs];
      prefetcher.next(inputs);
      xs.push(inputs[0]);
      if constexpr (BACKWARD) {
        const Values& dy = inputs[kInputs - 1];
        dzs.push(SILU ? dy * silu_slope(xs.dot<false>(w, bias)) : dy);
      }
      if (first + unrolled < kHalo) continue;

      if constexpr (BACKWARD) {
        // The windows now hold every dz that their oldest position contributed to.
        result.store(dzs.dot<true>(w, {}));
#pragma unroll
        for (int k = 0; k < TAPS; ++k) dw[k] = dw[k] + xs.values[0] * dzs.values[kReach - k];
        dbias = dbias + dzs.values[0];
      } else {
        const Values z = xs.dot<false>(w, bias);
        result.store(SILU ? silu(z) : z);
      }
      result.advance();
    }
  }

  if constexpr (BACKWARD) {
    Real* partials = partial_row(p, part);
#pragma unroll
    for (int k = 0; k < TAPS; ++k) save(dw[k], partials + at.w + k * at.tap_stride);
    save(dbias, partials + at.dbias);
  }

  // Anything that makes a dx non-finite also reaches w or dw, so the steps need no check.
  FiniteCheck check;
#pragma unroll
  for (int k = 0; k < TAPS; ++k) {
    check.add(w[k]);
    check.add(dw[k]);
  }
  if (!check.failed()) return;
  const Span span{Cursor(p, channel, start + kReach).positions_before(), result.positions_before()};
#pragma unroll 1
  for (int i = 0; i < kVector; ++i) repair(p, channel + i, part, span, 0, 1);
}
