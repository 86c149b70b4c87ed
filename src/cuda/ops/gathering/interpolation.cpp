#include <algorithm>
#include <bit>
#include <climits>
#include <numeric>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/gathering/interpolation_parameters.h"
#include "problem/resample.h"

namespace glassdnn::cuda::gathering {
namespace {

using Mode = ResampleWindow::Mode;

// Of a position, in the units of its axis.
constexpr int64_t kLargest = int64_t{1} << 30;
constexpr int64_t kMostTaps = 32;

// As InterpolationAxis.
struct Axis {
  Axis(const Resample& problem, int axis)
      : sources(problem.source().dim(2 + axis)),
        targets(problem.target().dim(2 + axis)),
        step(problem.window.start(axis, 1) - problem.window.start(axis, 0)),
        unit(2 * problem.window.denominator[axis]),
        margin(ceil_div(std::max<int64_t>(-problem.window.start(axis, 0), 0), unit)),
        origin(problem.window.start(axis, 0) + margin * unit) {}

  bool is_narrow() const {
    const auto times = [](int64_t a, int64_t b) {
      return static_cast<double>(a) * static_cast<double>(b);
    };
    return times(targets + kMostTaps, step) + times(origin, 1) < kLargest &&
           times(sources + margin, unit) < kLargest;
  }

  // The most positions of y that may take a share of one of x, which includes those outside x.
  int64_t most_readers(bool is_bilinear) const {
    const int64_t reach = is_bilinear ? 2 : 1;
    const auto targets_below = [&](int64_t source) {
      return std::min(ceil_div(std::max<int64_t>((source + margin) * unit - origin, 0), step),
                      targets);
    };
    if (sources == 1) return targets;
    return std::max({targets_below(1), std::min(ceil_div(reach * unit, step), targets),
                     targets - targets_below(sources - reach)});
  }

  InterpolationAxis narrowed() const {
    return {static_cast<int>(sources),   static_cast<int>(targets), static_cast<int>(step),
            static_cast<int>(origin),    static_cast<int>(margin),  Divisor::of(unit),
            1 / static_cast<float>(unit)};
  }

  int64_t sources, targets, step, unit, margin, origin;
};

const Tensor& read_by(const Resample& problem) {
  return problem.is_forward() ? problem.x : problem.dy;
}

bool is_channels_first(const Resample& problem) {
  return read_by(problem).is_channels_first() && problem.result().is_channels_first();
}

int64_t taps_of(const Resample& problem) {
  const bool is_bilinear = problem.window.mode == Mode::kBilinear;
  if (problem.is_forward()) return is_bilinear ? 2 : 1;
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(Axis(problem, 1).most_readers(is_bilinear)));
}

// Of a thread. A variant's number is its columns.
int most_columns(const Resample& problem) {
  constexpr int64_t kMostWeights = 16;
  const Tensor& result = problem.result();
  if (!is_channels_first(problem)) return 1;
  const int64_t in_vector = std::gcd(result.dim(3), result.alignment() / size_of(result.type()));
  return static_cast<int>(std::clamp<int64_t>(kMostWeights / taps_of(problem), 1, in_vector));
}

Offer offer(const Resample& problem, const DeviceDescription& /*device*/) {
  const Tensor &read = read_by(problem), &result = problem.result();
  if (problem.window.pools() || problem.window.padding != ResampleWindow::Padding::kEdge)
    return Offer::decline("it pools, or pads with something other than the edge");
  if (result.rank() != 4) return Offer::decline("the images are not 2-D");
  if (read.type() != result.type() || (!is_half(read.type()) && read.type() != DataType::kFloat32))
    return Offer::decline("the tensors are not both fp16, bf16 or fp32");
  if (!is_channels_first(problem) && !(read.is_channels_last() && result.is_channels_last()))
    return Offer::decline("the tensors are not dense in one layout");
  if (!Axis(problem, 0).is_narrow() || !Axis(problem, 1).is_narrow() ||
      read.elements() / read.dim(0) > INT_MAX ||
      result.elements() > INT_MAX - kInterpolationThreads)
    return Offer::decline("offsets would not fit 32 bits");
  if (taps_of(problem) > kMostTaps)
    return Offer::decline("a column's gradient has over {} terms", kMostTaps);
  // More columns share the cost of a row's weights. Backward they lie far apart in dy, which takes
  // L1 more cycles.
  const bool is_bilinear = problem.window.mode == Mode::kBilinear;
  const int best = std::min(most_columns(problem), problem.is_forward() ? 8 : is_bilinear ? 4 : 2);
  Offer offer{{{best}}};
  for (int columns = most_columns(problem); columns > 0; columns /= 2) {
    if (columns != best) offer.variants.push_back({columns});
  }
  return offer;
}

Launcher prepare(const Resample& problem, int columns, Gpu& gpu) {
  constexpr int64_t kMostBandRows = 16, kThreadsPerMultiprocessor = 4096, kMostLoadedValues = 64;
  const Tensor &read = read_by(problem), &result = problem.result();
  const int bytes = size_of(result.type());
  const int64_t depth = is_channels_first(problem) ? 1 : result.dim(1), taps = taps_of(problem);
  const int64_t lanes =
      std::min(std::gcd(depth, std::min(read.alignment(), result.alignment()) / bytes),
               kMostLoadedValues / taps);
  // Longer bands spread the cost of the weights and of the rows that two bands read.
  const int64_t lines = result.elements() / (lanes * columns);
  const int64_t wanted_rows = std::clamp<int64_t>(
      lines / (kThreadsPerMultiprocessor * gpu.description().multiprocessors), 1, kMostBandRows);
  const int64_t bands = ceil_div(result.dim(2), wanted_rows),
                threads = lines / result.dim(2) * bands;
  const InterpolationParameters parameters{
      .down = Axis(problem, 0).narrowed(),
      .across = Axis(problem, 1).narrowed(),
      .depth = static_cast<int>(depth),
      .band_rows = static_cast<int>(ceil_div(result.dim(2), bands)),
      .threads = static_cast<int>(threads),
      .depth_vectors = Divisor::of(depth / lanes),
      .column_groups = Divisor::of(result.dim(3) / columns),
      .bands = Divisor::of(bands)};
  const Kernel kernel = gpu.load(KernelSpec("cuda/ops/gathering/interpolation.cu", "interpolation")
                                     .with("ELEMENT", result.type())
                                     .with("IS_FORWARD", problem.is_forward())
                                     .with("IS_BILINEAR", problem.window.mode == Mode::kBilinear)
                                     .with("LANES", lanes)
                                     .with("COLUMNS", columns)
                                     .with("TAPS", taps));
  const LaunchShape shape{.grid = {ceil_div(threads, kInterpolationThreads), 1, 1},
                          .threads = kInterpolationThreads};
  return [=, is_forward = problem.is_forward()](const Arguments& arguments) {
    const auto& data = arguments.operands;
    kernel.launch(shape, arguments.stream, parameters,
                  data[is_forward ? Resample::kX : Resample::kDy],
                  data[is_forward ? Resample::kY : Resample::kDx]);
  };
}

}  // namespace

const Engine& interpolation() {
  static const GpuEngine<Resample> kEngine({1, "interpolation", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::gathering
