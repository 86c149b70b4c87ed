// Nearest and bilinear resizing of dense images. Both are separable: a thread keeps the weights of
// its columns in registers, and walks down its rows. Backward it gathers, so nothing is atomic.
// Macros: ELEMENT, IS_FORWARD, IS_BILINEAR, and
//   LANES, COLUMNS  A thread's neighbours in depth, and its columns. One of the two is 1.
//   TAPS            The most columns that one of the result's reads
#include "cuda/device/element_vector.cuh"
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/gathering/interpolation_parameters.h"

using namespace glassdnn::cuda::gathering;
using Element = ELEMENT;
using Parameters = InterpolationParameters;

constexpr int kValues = LANES * COLUMNS;
// Backward, a batch of rows takes most of the registers.
constexpr bool kIsLight = IS_FORWARD ? TAPS * COLUMNS <= 8 : TAPS * kValues <= 4 && LANES == 1;
constexpr int kResidentBlocks = kIsLight ? 4 : IS_FORWARD && __CUDA_ARCH__ < 1000 ? 3 : 2;

// The two positions of x that one of y lies between, and the second's share.
struct Between {
  int low, high;
  float share = 0;

  __device__ Between(const InterpolationAxis& axis, int target) {
    int whole = target * axis.step + axis.origin;
    const int rest = axis.unit.divmod(whole);
    whole -= axis.margin;
    low = min(max(whole, 0), axis.sources - 1);
    high = IS_BILINEAR && rest > 0 ? min(max(whole + 1, 0), axis.sources - 1) : low;
    if (high != low) share = float(rest) * axis.inverse_unit;
  }

  __device__ float weight_of(int source) const {
    return source == low ? 1 - share : source == high ? share : 0;
  }
};

// How many positions of y lie before `source`.
__device__ int targets_below(const InterpolationAxis& axis, int source) {
  const int distance = (source + axis.margin) * int(axis.unit.value) - axis.origin;
  return min((max(distance, 0) + axis.step - 1) / axis.step, axis.targets);
}

// The first position of y that may read `source`. The edge has all that lie outside.
__device__ int first_reader(const InterpolationAxis& axis, int source) {
  return source == 0 ? 0 : targets_below(axis, source - IS_BILINEAR);
}

// A thread's part of one row.
struct Line {
  float at[kValues] = {};

  // A weight of 0 leaves an infinity out.
  __device__ void add(float weight, const Line& other) {
#pragma unroll
    for (int i = 0; i < kValues; ++i) at[i] = weight == 0 ? at[i] : at[i] + weight * other.at[i];
  }
};

// A thread's place, and the columns that it reads.
template <bool kIsForward>
class Band {
 public:
  int first_row, end_row;

  __device__ Band(const Parameters& p, int thread, const Element* from, Element* to) {
    const auto read = [](const InterpolationAxis& axis) {
      return kIsForward ? axis.sources : axis.targets;
    };
    const auto written = [](const InterpolationAxis& axis) {
      return kIsForward ? axis.targets : axis.sources;
    };
    const int lane = p.depth_vectors.divmod(thread) * LANES;
    const int column = p.column_groups.divmod(thread) * COLUMNS;
    first_row = p.bands.divmod(thread) * p.band_rows;
    end_row = min(first_row + p.band_rows, written(p.down));
    from_pitch_ = read(p.across) * p.depth;
    to_pitch_ = written(p.across) * p.depth;
    from_ = from + i64(thread) * read(p.down) * from_pitch_ + lane;
    to_ = to + i64(thread) * written(p.down) * to_pitch_ + (column * p.depth + lane);
    depth_ = COLUMNS > 1 ? 1 : p.depth;
#pragma unroll
    for (int own = 0; own < COLUMNS; ++own) weigh(p.across, column + own, own);
  }

  // Of a row that is read.
  __device__ Line gather(int row) const {
    Line line;
#pragma unroll
    for (int i = 0; i < COLUMNS * TAPS; ++i) {
      const int own = i / TAPS, tap = i % TAPS;
      ElementVector<Element, LANES> values;
      if (weights_[own][tap] != 0)
        values.load_through_l1(from_, row * from_pitch_ + (firsts_[own] + tap) * depth_);
#pragma unroll
      for (int lane = 0; lane < LANES; ++lane) {
        // Not added to 0, which would lose the sign of a zero that is only copied.
        const float term = weights_[own][tap] * values[lane];
        line.at[own + lane] = tap == 0 ? term : line.at[own + lane] + term;
      }
    }
    return line;
  }

  __device__ void store(int row, const Line& line) const {
    ElementVector<Element, kValues>::of([&](int i) {
      return line.at[i];
    }).store(to_, row * to_pitch_);
  }

 private:
  __device__ void weigh(const InterpolationAxis& axis, int column, int own) {
    firsts_[own] = kIsForward ? Between(axis, column).low : first_reader(axis, column);
#pragma unroll
    for (int tap = 0; tap < TAPS; ++tap) {
      const int other = firsts_[own] + tap;
      weights_[own][tap] = kIsForward && !IS_BILINEAR ? 1
                           : kIsForward               ? Between(axis, column).weight_of(other)
                           : other < axis.targets     ? Between(axis, other).weight_of(column)
                                                      : 0;
    }
  }

  const Element* from_;
  Element* to_;
  int from_pitch_, to_pitch_, depth_;
  int firsts_[COLUMNS];
  float weights_[COLUMNS][TAPS];
};

#if IS_FORWARD

// Neighbouring rows of y mostly lie between the same two of x.
__device__ void walk(const Parameters& p, const Band<true>& band) {
  Line upper, lower;
  int upper_row = -1, lower_row = -1;
  for (int row = band.first_row; row < band.end_row; ++row) {
    const Between rows(p.down, row);
    if (rows.low != upper_row) upper = rows.low == lower_row ? lower : band.gather(rows.low);
    upper_row = rows.low;
    Line line = upper;
    if (rows.high != rows.low) {
      if (rows.high != lower_row) lower = band.gather(rows.high);
      lower_row = rows.high;
      line = {};
      line.add(1 - rows.share, upper);
      line.add(rows.share, lower);
    }
    band.store(row, line);
  }
}

#else

// Each row of dy is read once, and goes to the open row of dx and the next.
__device__ void walk(const Parameters& p, const Band<false>& band) {
  // The rows in flight.
  constexpr int kBatch = TAPS > 16 ? 1 : TAPS * kValues >= 16 ? 2 : TAPS * kValues > 4 ? 4 : 8;
  const int end =
      band.end_row == p.down.sources ? p.down.targets : targets_below(p.down, band.end_row);
  Line open, next;
  int row = band.first_row;
  const auto close_row = [&] {
    band.store(row++, open);
    open = next;
    next = {};
  };
  for (int first = first_reader(p.down, row); first < end; first += kBatch) {
    Line lines[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) lines[i] = band.gather(min(first + i, end - 1));
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i >= end) break;
      const Between rows(p.down, first + i);
      while (row < rows.low) close_row();
      open.add(rows.weight_of(row), lines[i]);
      if constexpr (IS_BILINEAR) next.add(rows.weight_of(row + 1), lines[i]);
    }
  }
  while (row < band.end_row) close_row();
}

#endif

extern "C" __global__ void __launch_bounds__(kInterpolationThreads, kResidentBlocks)
    interpolation(const __grid_constant__ Parameters p, const Element* from, Element* to) {
  const int thread = blockIdx.x * kInterpolationThreads + threadIdx.x;
  const Band<IS_FORWARD> band(p, thread, from, to);
  wait_for_prior_kernels();
  if (thread < p.threads) walk(p, band);
}
