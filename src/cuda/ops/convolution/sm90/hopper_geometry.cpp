#include "cuda/ops/convolution/sm90/hopper_geometry.h"

#include <algorithm>
#include <climits>

#include "base/math.h"
#include "cuda/ops/convolution/common/im2col_phases.h"
#include "cuda/ops/convolution/sm90/hopper_common.h"

namespace glassdnn::cuda::convolution::hopper {
namespace {

int narrow(int64_t value) { return static_cast<int>(value); }

// Positions are y's elements, and each reads x through every tap.
PositionAxis forward_axis(const Convolution& problem, int axis) {
  const int window = narrow(problem.w.dim(axis + 2));
  return {.positions = Divisor::of(problem.y.dim(axis + 2)),
          .window = Divisor::of(window),
          .lower = narrow(-problem.pad[axis]),
          .source_stride = narrow(problem.stride[axis]),
          .result_stride = 1,
          .result_extent = narrow(problem.y.dim(axis + 2)),
          .phases = Divisor::of(1),
          .runs = {{.count = window,
                    .first_offset = 0,
                    .offset_step = narrow(problem.dilation[axis]),
                    .first_tap = problem.flips ? window - 1 : 0,
                    .tap_step = problem.flips ? -1 : 1}}};
}

// The stride phases share one row of positions and one origin, so that one tensor map serves them
// all.
PositionAxis data_gradient_axis(const Convolution& problem, int axis) {
  const std::vector<Im2colPhase> phases = im2col_phases(problem, axis);
  int lower = INT_MAX;
  for (const Im2colPhase& each : phases) {
    if (each.taps > 0) lower = std::min(lower, each.first_source);
  }
  PositionAxis along{.positions = Divisor::of(phases[0].count),
                     .window = Divisor::of(problem.w.dim(axis + 2)),
                     .lower = lower == INT_MAX ? 0 : lower,
                     .source_stride = 1,
                     .result_stride = narrow(problem.stride[axis]),
                     .result_extent = narrow(problem.x.dim(axis + 2)),
                     .phases = Divisor::of(std::ssize(phases)),
                     .runs = {}};
  for (const Im2colPhase& each : phases) {
    if (each.taps == 0) continue;
    along.runs[each.first_pixel] = {each.taps, each.first_source - lower, each.source_step,
                                    each.first_tap, each.tap_step};
  }
  return along;
}

PositionAxis position_axis(const Convolution& problem, int axis) {
  return problem.pass == Convolution::Pass::kDataGradient ? data_gradient_axis(problem, axis)
                                                          : forward_axis(problem, axis);
}

// The last origin, counted from the source's last element.
int64_t upper_corner(const PositionAxis& along, int64_t source_extent) {
  return along.lower + (along.positions.value - int64_t{1}) * along.source_stride -
         (source_extent - 1);
}

}  // namespace

std::string Geometry::why_unsupported(const Convolution& problem) {
  constexpr int kMaxCopyStride = 8;
  const int max_stride =
      problem.pass == Convolution::Pass::kDataGradient ? PositionAxis::kMaxPhases : kMaxCopyStride;
  // Corners are signed and offsets unsigned, in 8 bits for two axes and 5 bits for three.
  const int64_t half_range = problem.spatial_rank() == 2 ? 128 : 16;
  const auto fits = [&](int64_t corner) { return corner >= -half_range && corner < half_range; };
  for (int axis = 0; axis < problem.spatial_rank(); ++axis) {
    if (problem.stride[axis] > max_stride) {
      return format("stride {} is above {}", problem.stride[axis], max_stride);
    }
    const PositionAxis along = position_axis(problem, axis);
    const bool offsets_fit = std::ranges::all_of(along.runs, [&](const TapRun& run) {
      return run.first_offset + (run.count - int64_t{1}) * run.offset_step < 2 * half_range;
    });
    if (!offsets_fit || !fits(along.lower) ||
        !fits(upper_corner(along, source_of(problem).dim(axis + 2)))) {
      return "the window or the padding is beyond TMA's range";
    }
  }
  return {};
}

Geometry::Geometry(const Convolution& problem) : source_(source_of(problem)) {
  const Tensor& source = source_;
  shape_.positions = narrow(source.dim(0));
  shape_.phases = 1;
  shape_.taps = 1;
  shape_.flips = problem.flips;
  shape_.rows = narrow(WindowRoles(problem).pixels.dim(1));
  shape_.groups = groups_of(problem);
  shape_.source_blocks =
      Divisor::of(ceil_div(shape_.groups.source_channels, line_elements(source.type())));
  for (int axis = problem.spatial_rank() - 1; axis >= 0; --axis) {
    PositionAxis& along = shape_.axes[lower_.size()] = position_axis(problem, axis);
    for (TapRun& run : along.runs) {
      run.first_tap *= shape_.taps;
      run.tap_step *= shape_.taps;
    }
    shape_.taps *= narrow(problem.w.dim(axis + 2));
    shape_.positions *= narrow(along.positions.value);
    shape_.phases *= narrow(along.phases.value);
    lower_.push_back(along.lower);
    upper_.push_back(upper_corner(along, source.dim(axis + 2)));
    strides_.push_back(along.source_stride);
  }
}

TensorMapping Geometry::source_mapping(int pixels_per_copy) const {
  return TensorMapping::im2col(innermost_first(source_), lower_, upper_, strides_, pixels_per_copy,
                               source_.type())
      .with_strides(outer_strides(source_));
}

}  // namespace glassdnn::cuda::convolution::hopper
