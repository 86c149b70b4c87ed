// CTC loss and gradient in four launches, in the order of this file. Macros: SOFTMAX, and those of
// formula.cuh for a forward log-softmax.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/team.cuh"
#include "cuda/ops/ctc/parameters.h"
#include "cuda/ops/ctc/probability.cuh"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::ctc;

constexpr Real kLn2 = 0.6931471805599453;

template <class Number>
__device__ Number block_sum(Number term) {
  return Team{{1, kCtcThreads}}.merge<kCtcThreads>(Sum<Number>{term}).value;
}

__device__ void write_cost(const CtcParameters& p, i64 sample, Real cost) {
  static_cast<Element*>(p.costs)[sample] = narrow<Element>(cost);
}

// A rank sort: each label finds its place by counting those that come before it.
__device__ void sort_labels(const int* labels, int count, SortedLabel* sorted) {
  for (int position = threadIdx.x; position < count; position += kCtcThreads) {
    const int label = labels[position];
    int smaller = 0, equal = 0, earlier = 0;
#pragma unroll 8
    for (int i = 0; i < count; ++i) {
      smaller += labels[i] < label;
      equal += labels[i] == label;
      earlier += (labels[i] == label) & (i < position);
    }
    sorted[smaller + earlier] = {position, label, earlier == 0 ? equal : 0};
  }
}

// Finds each sample's labels, and settles the cost of special samples. A block takes `each`
// consecutive samples.
extern "C" __global__ void __launch_bounds__(kCtcThreads)
    ctc_samples(const CtcParameters p, const i64 each) {
  wait_for_prior_kernels();
  const i64 begin = blockIdx.x * each;
  i64 first_label = 0;
  for (i64 n = threadIdx.x; n < begin; n += kCtcThreads) first_label += max(p.label_lengths[n], 0);
  first_label = block_sum(first_label);

  for (i64 n = begin; n < min(begin + each, p.batch); ++n) {
    const int frames = p.input_lengths[n], count = p.label_lengths[n];
    const int* labels = p.labels + first_label;
    const bool has_lengths = frames >= 0 && frames <= p.frames && count >= 0;
    const int examined = has_lengths && count <= frames ? count : 0;
    int repeats = 0, strays = 0;
    for (i64 i = threadIdx.x; i < examined; i += kCtcThreads) {
      repeats += i > 0 && labels[i] == labels[i - 1];
      strays += labels[i] < 1 || labels[i] >= p.classes;
    }
    repeats = block_sum(repeats);
    strays = block_sum(strays);

    const bool too_short = has_lengths && repeats > frames - count;
    const bool valid = has_lengths && !too_short && count <= p.max_labels && strays == 0;
    if (valid && p.dx != nullptr) sort_labels(labels, count, p.sorted + n * p.width);
    if (threadIdx.x == 0 && valid) {
      p.samples[n] = {first_label, frames, count, CtcSample::kValid};
    } else if (threadIdx.x == 0) {
      const bool skipped = too_short && p.skips_infeasible;
      p.samples[n] = {0, 0, 0, skipped ? CtcSample::kUntouchedGradient : CtcSample::kZeroGradient};
      write_cost(p, n, too_short ? 0 : __uint_as_float(0x7FFFFFFF));
    }
    first_label += max(count, 0);
  }
}

// One frame of one sample, and the team that works on it.
struct Frame {
  const CtcParameters& p;
  Team team;
  i64 t, n;
  CtcSample sample{0, 0, 0, CtcSample::kUntouchedGradient};

  __device__ explicit Frame(const CtcParameters& p) : p(p), team{{1, p.frame_team}} {
    const i64 number = team.number(blockIdx.x);
    t = number / p.batch;
    n = number - t * p.batch;
    if (t < p.frames) sample = p.samples[n];
  }

  __device__ bool is_used() const { return t < sample.frames; }
  __device__ i64 row() const { return n * p.frames + t; }
  __device__ Real* emissions() const { return static_cast<Real*>(p.emissions) + row() * p.width; }
  __device__ Partial& normalizer() const { return static_cast<Partial*>(p.normalizers)[row()]; }
  __device__ i64 offset(const CtcStrides& strides, i64 label) const {
    return t * strides.frame + n * strides.sample + label * strides.label;
  }
  __device__ Real x(i64 label) const {
    return widen(static_cast<const Element*>(p.x)[offset(p.x_strides, label)]);
  }
  __device__ void set_dx(i64 label, Real value) const {
    static_cast<Element*>(p.dx)[offset(p.dx_strides, label)] = narrow<Element>(value);
  }

  // Calls visit(label, x) for this thread's classes, with several loads in flight.
  template <class Visit>
  __device__ void for_each_class(Visit visit) const {
    constexpr int kBatch = 4;
    for (i64 first = team.rank(); first < p.classes; first += kBatch * team.size) {
      Real values[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) values[i] = x(min(first + i * team.size, p.classes - 1));
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (first + i * team.size < p.classes) visit(first + i * team.size, values[i]);
      }
    }
  }
};

// Gathers the logarithms that the paths need, so that their loads are few and contiguous.
extern "C" __global__ void __launch_bounds__(kCtcThreads)
    ctc_emissions(const __grid_constant__ CtcParameters p) {
  wait_for_prior_kernels();
  const Frame frame(p);
  Partial partial = Partial::empty();
  if constexpr (SOFTMAX) {
    Tally tally;
    if (frame.is_used()) {
      frame.for_each_class([&](i64, Real x) { tally.see(x); });
      frame.for_each_class([&](i64, Real x) { tally.add(x, 0); });
    }
    partial = frame.team.merge<kCtcThreads>(tally.partial());
  }
  if (!frame.is_used()) return;
  if (SOFTMAX && frame.team.rank() == 0) frame.normalizer() = partial;

  const Formula log2_softmax(partial, 1 / kLn2);
  for (int i = frame.team.rank(); i <= frame.sample.labels; i += frame.team.size) {
    const Real x = frame.x(i == 0 ? 0 : p.labels[frame.sample.first_label + i - 1]);
    frame.emissions()[i] = SOFTMAX ? log2_softmax(x, 0) : log2(x);
  }
}

// One sample's paths from one end. From the far end, frames and labels are both reversed, and the
// recurrence is the same. A pair is a label and the blank before it; the last pair has no label.
struct Walk {
  // Frames whose emissions are loaded together, while those before them are worked on.
  static constexpr int kAhead = sizeof(Real) == 8 ? 2 : 6;

  const CtcParameters& p;
  i64 n;
  bool reversed;
  CtcSample sample;

  __device__ int position(int pair) const { return reversed ? sample.labels - 1 - pair : pair; }
  __device__ int label_of(int pair) const { return p.labels[sample.first_label + position(pair)]; }
  __device__ i64 row(int step) const {
    return (n * p.frames + (reversed ? sample.frames - 1 - step : step)) * p.width;
  }
  __device__ Probability* path(int step, int pair) const {
    return static_cast<Probability*>(p.paths) + reversed * p.batch * p.frames * p.width +
           row(step) + position(pair);
  }
  // The probability of the paths that are at the label before `pair` when `step` begins.
  __device__ Probability entering(int step, int pair) const {
    return pair > 0 && step > 0 && step <= sample.frames ? *path(step - 1, pair - 1)
                                                         : Probability::zero();
  }

  // Takes one pair for each thread through all frames. Returns the paths that end at its blank.
  __device__ Probability run(int first_pair) const {
    // Each step's labels, shifted right by one. Double buffering needs only one barrier per step.
    __shared__ Probability neighbours[2][kMostPathThreads + 1];
    const int pair = first_pair + threadIdx.x;
    const bool has_label = pair < sample.labels;
    const bool skips_blank = has_label && pair > 0 && label_of(pair) != label_of(pair - 1);
    const int column = has_label ? 1 + position(pair) : 0;
    const i64 pitch = reversed ? -p.width : p.width;
    Probability* result = path(0, pair);
    const bool keeps_blank = !SOFTMAX && p.dx != nullptr && pair <= sample.labels;
    const i64 to_blank = 2 * p.batch * p.frames * p.width + reversed;

    struct Emissions {
      Real blank[kAhead], label[kAhead];
      Probability entering;  // Thread i has that of step i, for the block's first pair.
    };
    const auto load = [&](int first) {
      Emissions loaded;
#pragma unroll
      for (int i = 0; i < kAhead; ++i) {
        const Real* emissions =
            static_cast<Real*>(p.emissions) + row(0) + min(first + i, sample.frames - 1) * pitch;
        loaded.blank[i] = emissions[0];
        loaded.label[i] = emissions[column];
      }
      loaded.entering = entering(threadIdx.x < kAhead ? first + threadIdx.x : 0, first_pair);
      return loaded;
    };

    Probability blank = pair == 0 ? Probability{1, 0} : Probability::zero();
    Probability label = Probability::zero();
    if (sample.frames == 0) return blank;
    Emissions next = load(0);
    for (int first = 0; first < sample.frames; first += kAhead) {
      const Emissions now = next;
      next = load(first + kAhead);
#pragma unroll
      for (int i = 0; i < kAhead; ++i, result += pitch) {
        if (first + i >= sample.frames) break;
        neighbours[i % 2][threadIdx.x + 1] = label;
        if (threadIdx.x == i) neighbours[i % 2][0] = now.entering;
        const Probability within = label + blank;
        __syncthreads();
        const Probability before = neighbours[i % 2][threadIdx.x];
        label = (within + (skips_blank ? before : Probability::zero())) *
                Probability::of_log2(now.label[i]);
        blank = (blank + before) * Probability::of_log2(now.blank[i]);
        if (has_label) *result = label;
        if (keeps_blank) result[to_blank] = blank;
      }
    }
    return blank;
  }
};

// A block for each sample and end. Pairs depend only on those before them, so a target longer than
// the block is done in strips, each of which reads the last label of the one before from memory.
extern "C" __global__ void __launch_bounds__(kMostPathThreads)
    ctc_paths(const __grid_constant__ CtcParameters p) {
  wait_for_prior_kernels();
  const Walk walk{p, blockIdx.x, blockIdx.y == 1, p.samples[blockIdx.x]};
  const int last_pair = walk.sample.labels;
  if (walk.sample.state != CtcSample::kValid || (int(threadIdx.x) & -kWarpLanes) > last_pair)
    return;
  for (int first_pair = 0; first_pair <= last_pair; first_pair += blockDim.x) {
    const Probability blank = walk.run(first_pair);
    __syncthreads();
    if (walk.reversed || first_pair + threadIdx.x != last_pair) continue;
    const Probability total = blank + walk.entering(walk.sample.frames, last_pair);
    static_cast<Probability*>(p.totals)[walk.n] = total;
    write_cost(p, walk.n,
               total.is_zero() ? -negative_infinity<Real>()
                               : 0 - (total.exponent + log2(total.factor)) * kLn2);
  }
}

// The share of all paths that are at entry `i` of a row of `paths` in this frame.
__device__ Real share_of(const Frame& frame, i64 i, Real emission, Probability total) {
  const CtcParameters& p = frame.p;
  const Probability* from_start = static_cast<Probability*>(p.paths) + frame.row() * p.width;
  const Probability a = from_start[i], b = from_start[i + p.batch * p.frames * p.width];
  const Probability twice = Probability::of_log2(emission);  // Both halves include it.
  const Real exponent = (a.exponent - total.exponent) + (b.exponent - twice.exponent);
  const Real share = a.factor * b.factor / (twice.factor * total.factor) * power_of_two(exponent);
  // Only exponents too large to be whole numbers can make it exceed 1 by much.
  return share > 1 ? 1 : share;
}

// Replaces each label's emission by its share, and returns this thread's part of the blank's share.
// Shares sum to 1, so the blank has the rest. But that difference is too imprecise to divide by a
// small p, so without the softmax the blanks' own paths are summed.
__device__ Real find_shares(const Frame& frame, Probability total) {
  const CtcParameters& p = frame.p;
  Real* emissions = frame.emissions();
  Real blank = SOFTMAX && frame.team.rank() == 0 ? 1 : 0;
  for (int i = frame.team.rank(); i <= frame.sample.labels; i += frame.team.size) {
    if (!SOFTMAX)
      blank += share_of(frame, 2 * p.batch * p.frames * p.width + i, emissions[0], total);
    if (i == frame.sample.labels) break;
    emissions[1 + i] = share_of(frame, i, emissions[1 + i], total);
    if (SOFTMAX) blank -= emissions[1 + i];
  }
  return blank;
}

// Writes every class as if it had no share, and then overwrites those that have one. The latter are
// computed first, so that dx may be x.
extern "C" __global__ void __launch_bounds__(kCtcThreads)
    ctc_gradient(const __grid_constant__ CtcParameters p) {
  wait_for_prior_kernels();
  const Frame frame(p);
  const Probability total =
      frame.is_used() ? static_cast<Probability*>(p.totals)[frame.n] : Probability::zero();
  const Formula log_softmax(SOFTMAX && frame.is_used() ? frame.normalizer() : Partial{0, 0}, 1);
  const auto gradient = [&](Real x, Real share) {
    return SOFTMAX ? exponential(log_softmax(x, 0)) - share : share == 0 ? 0 : -share / x;
  };

  const Real blank_x = total.is_zero() ? 0 : frame.x(0);
  Sum<Real> blank{total.is_zero() ? 0 : find_shares(frame, total)};
  blank = frame.team.merge<kCtcThreads>(blank);
  __syncthreads();

  // A class's gradient takes the place of the share of its first label.
  const SortedLabel* sorted = p.sorted + frame.n * p.width;
  const int labels = total.is_zero() ? 0 : frame.sample.labels;
  for (int i = frame.team.rank(); i < labels; i += frame.team.size) {
    const SortedLabel first = sorted[i];
    if (first.repeats == 0) continue;
    Real share = 0;
#pragma unroll 4
    for (int j = 0; j < first.repeats; ++j) share += frame.emissions()[1 + sorted[i + j].position];
    frame.emissions()[1 + first.position] = gradient(frame.x(first.label), share);
  }
  __syncthreads();

  if (!total.is_zero()) {
    frame.for_each_class([&](i64 label, Real x) { frame.set_dx(label, gradient(x, 0)); });
  } else if (frame.sample.state != CtcSample::kUntouchedGradient) {
    for (i64 label = frame.team.rank(); label < p.classes; label += frame.team.size)
      frame.set_dx(label, 0);
  }
  __syncthreads();

  if (!total.is_zero() && frame.team.rank() == 0) frame.set_dx(0, gradient(blank_x, blank.value));
  for (int i = frame.team.rank(); i < labels; i += frame.team.size) {
    const SortedLabel first = sorted[i];
    if (first.repeats > 0) frame.set_dx(first.label, frame.emissions()[1 + first.position]);
  }
}
