#include <algorithm>
#include <climits>
#include <optional>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/gemm/common/split_k_reduction.h"
#include "cuda/ops/convolution/common/operand_binder.h"
#include "cuda/ops/convolution/grouped/depthwise_parameters.h"

namespace glassdnn::cuda::convolution {
namespace {

using Pass = Convolution::Pass;

constexpr int kWarp = 32;
constexpr int kMostHeldTaps = 49;

// By a variant's number: a thread's patch, before it is fitted to the window.
constexpr std::array<std::array<int, 2>, 3> kPatches{{{4, 2}, {7, 2}, {4, 4}}};

// As Axis in depthwise_patch.cuh.
struct Axis {
  int64_t targets, taps, stride, dilation, patches;
};

struct Schedule {
  Schedule(const Convolution& original, int variant, const DeviceDescription& device)
      : problem(original.with_spatial_rank(3)), binder(problem) {
    const bool is_data_gradient = problem.pass == Pass::kDataGradient;
    const Tensor& target = is_data_gradient ? problem.x : problem.y;
    has_inner_channels = channels_are_inner(is_data_gradient ? problem.y : problem.x);
    source_width = binder.shapes().source.channels / problem.groups();
    const auto axis = [&](int i, int64_t targets, int64_t taps) -> Axis {
      const int64_t multiple = is_data_gradient ? problem.stride[i] : 1;
      const int64_t extent = target.dim(2 + i) + problem.pad[i] % multiple;
      targets = round_up(extent == 1 ? 1 : targets, multiple);
      return {targets, taps, problem.stride[i], problem.dilation[i], ceil_div(extent, targets)};
    };
    // A 1-D problem has a single row, and its patches are longer instead.
    const auto [rows, columns] = kPatches.at(variant);
    const bool holds_all = problem.w.dim(3) * problem.w.dim(4) <= kMostHeldTaps;
    down = axis(1, rows, problem.w.dim(3));
    across = axis(2, target.dim(3) == 1 ? 2 * columns : columns, holds_all ? problem.w.dim(4) : 1);
    patches = target.dim(0) * target.dim(2) * down.patches * across.patches;
    threads = patches * target.dim(1);
    if (problem.pass != Pass::kFilterGradient) return;

    constexpr int64_t kResidentThreads = 1024, kLeastPatches = 4;
    const int lanes = has_inner_channels ? 1 : kWarp;
    units = problem.w.elements() / (down.taps * across.taps);
    splits = std::min({kResidentThreads * device.multiprocessors / (units * lanes),
                       patches / (kLeastPatches * lanes),
                       SplitKReduction::most_splits(problem.type(), problem.w) / 4});
    splits = std::max<int64_t>(splits, 1);
    threads = splits * units * lanes;
  }

  Convolution problem;
  OperandBinder binder;
  bool has_inner_channels;
  Axis down{}, across{};
  int64_t source_width, patches, threads, units = 0, splits = 0;
};

std::optional<std::string> why_unsupported(const Convolution& problem,
                                           const DeviceDescription& device) {
  constexpr int kMostWidth = 8, kMostTaps = 32, kMostStride = 4, kMostReach = 40;
  const int64_t inputs = problem.w.dim(1), outputs = problem.w.dim(0) / problem.groups();
  if (sum_type_of(problem.type()) != DataType::kFloat32) {
    return format("the type is {}, and it accumulates in fp32", name_of(problem.type()));
  }
  if (problem.groups() == 1 || std::min(inputs, outputs) > kMostWidth) {
    return format("a group has {} and {} channels", inputs, outputs);
  }
  if (!OperandBinder::can_address(problem)) return "offsets would not fit 32 bits";
  for (int axis = std::max(problem.spatial_rank() - 2, 0); axis < problem.spatial_rank(); ++axis) {
    const int64_t taps = problem.w.dim(2 + axis);
    if (taps > kMostTaps || problem.stride[axis] > kMostStride ||
        (taps - 1) * problem.dilation[axis] > kMostReach) {
      return "the window is too large";
    }
  }
  const int64_t plane_taps = problem.spatial_rank() == 3 ? problem.w.dim(2) : 1;
  if (problem.taps() / plane_taps > kMostHeldTaps && problem.pass == Pass::kDataGradient &&
      problem.stride[problem.spatial_rank() - 1] > 1) {
    return "the window is both large and strided";
  }
  if (is_half(problem.type()) && device.has_async_copies() && inputs == outputs &&
      problem.x.dim(1) % 8 == 0 && inputs * problem.taps() > kMostHeldTaps) {
    return "tensor cores are faster, even on a channels-last copy";
  }
  return {};
}

Offer offer(const Convolution& problem, const DeviceDescription& device) {
  if (const auto reason = why_unsupported(problem, device)) return Offer::decline("{}", *reason);
  // Patches share the most loads when they are square, but a warp that runs along a row reads it
  // best when they are narrow. Tall ones suit large filters.
  constexpr int kSmallFilter = 9;
  const Tensor& source = problem.pass == Pass::kDataGradient ? problem.y : problem.x;
  std::array order{0, 2, 1};
  if (problem.spatial_rank() > 1 && problem.taps() > kSmallFilter) {
    order = {1, 2, 0};
  } else if (problem.spatial_rank() == 1 || channels_are_inner(source)) {
    order = {2, 0, 1};
  }
  Offer result;
  for (const int number : order) {
    const Schedule plan(problem, number, device);
    if (plan.threads > INT_MAX - kDepthwiseThreads) continue;
    result.variants.push_back(
        {number, SplitKReduction::workspace_bytes(problem.type(), problem.w, plan.splits)});
  }
  return result.variants.empty() ? Offer::decline("it would take too many threads") : result;
}

// Without the operands.
DepthwiseParameters parameters_of(const Schedule& plan) {
  const Convolution& problem = plan.problem;
  const Images& target = plan.binder.shapes().target;
  const auto narrowed = [](int64_t value) { return static_cast<int>(value); };
  return {.source_width = narrowed(plan.source_width),
          .target_width = Divisor::of(target.channels / problem.groups()),
          .plane_taps = narrowed(problem.w.dim(2)),
          .plane_step = narrowed(problem.stride[0]),
          .plane_dilation = narrowed(problem.dilation[0]),
          .column_taps = narrowed(problem.w.dim(4)),
          .patches_across = Divisor::of(plan.across.patches),
          .patches_down = Divisor::of(plan.down.patches),
          .target_planes = Divisor::of(target.planes),
          .target_channels = Divisor::of(target.channels),
          .patches = narrowed(plan.patches),
          .units = narrowed(plan.units),
          .splits = narrowed(plan.splits)};
}

KernelSpec kernel_of(const Schedule& plan, const Epilogue& epilogue) {
  const bool to_filter = plan.problem.pass == Pass::kFilterGradient;
  const ConvolutionOperands& shapes = plan.binder.shapes();
  return epilogue
      .kernel("ops/convolution/grouped",
              to_filter ? "depthwise_filter_gradient" : "depthwise_convolution")
      .with("ROWS", plan.down.targets)
      .with("COLUMNS", plan.across.targets)
      .with("ROW_TAPS", plan.down.taps)
      .with("COLUMN_TAPS", plan.across.taps)
      .with("ROW_STRIDE", plan.down.stride)
      .with("COLUMN_STRIDE", plan.across.stride)
      .with("ROW_DILATION", plan.down.dilation)
      .with("COLUMN_DILATION", plan.across.dilation)
      .with("DATA_GRADIENT", plan.problem.pass == Pass::kDataGradient)
      .with("CHANNELS_ARE_INNER", plan.has_inner_channels)
      .with("DENSE_ROWS",
            shapes.source.column_stride == 1 && (!to_filter || shapes.target.column_stride == 1));
}

Launcher prepare(const Convolution& problem, int variant, Gpu& gpu) {
  const Schedule plan(problem, variant, gpu.description());
  const Epilogue epilogue(problem);
  const Kernel kernel = gpu.load(kernel_of(plan, epilogue));
  const LaunchShape shape{.grid = {ceil_div(plan.threads, kDepthwiseThreads), 1, 1},
                          .threads = kDepthwiseThreads};
  const auto bind = [binder = plan.binder,
                     fixed = parameters_of(plan)](const Arguments& arguments) {
    DepthwiseParameters parameters = fixed;
    parameters.operands = binder.bind(arguments);
    return parameters;
  };
  if (problem.pass != Pass::kFilterGradient) {
    return [=](const Arguments& arguments) {
      kernel.launch(shape, arguments.stream, bind(arguments), epilogue.bind(arguments));
    };
  }
  return [=, reduction = SplitKReduction(epilogue, plan.splits, gpu)](const Arguments& arguments) {
    kernel.launch(shape, arguments.stream, bind(arguments), arguments.workspace);
    reduction.launch(arguments);
  };
}

}  // namespace

const Engine& depthwise_convolution() {
  static const GpuEngine<Convolution> kEngine({9, "depthwise_convolution", Tier::kMma}, offer,
                                              prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
