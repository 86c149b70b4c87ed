// Norms whose groups are contiguous rows. Each row is read once, and held in registers.

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/norm/general_norm.h"
#include "cuda/ops/norm/row_schedule.h"

namespace glassdnn::cuda::norm {
namespace {

using enum Norm::Operand;
using RowTensors = decltype(RowLayout::tensors);

bool leaves_gradients(const Norm& problem, const RowLayout& layout) {
  return problem.parameter_gradient().present() && layout.fused_gradients == 0;
}

Offer offer(const Norm& given, const DeviceDescription& device) {
  const Norm problem = given.with_whole_axes();
  const RowLayout layout(problem);
  if (!layout.why_unsupported.empty()) return Offer::decline("{}", layout.why_unsupported);
  Offer offer;
  for (const RowSchedule& schedule : row_schedules(problem, layout, device)) {
    if (layout.samples * schedule.parts * schedule.cluster_blocks > INT32_MAX) continue;
    const size_t partials =
        layout.samples * schedule.parts * layout.fused_gradients * layout.length;
    offer.variants.push_back(
        {schedule.variant(), leaves_gradients(problem, layout)
                                 ? parameter_gradients_workspace(problem, device)
                                 : partials * sizeof(float)});
  }
  if (!offer.variants.empty()) return offer;
  return Offer::decline("a row of {} elements does not fit on the chip", layout.length);
}

KernelSpec kernel_of(const Norm& problem, const RowLayout& layout, const RowSchedule& schedule) {
  const std::string name = problem.is_forward() ? "row_forward" : "row_backward";
  KernelSpec spec(format("cuda/ops/norm/{}.cu", name), name);
  const auto with_type = [&](std::string_view macro, const Tensor& tensor) {
    spec.with(macro, tensor.present() ? device_type_of(tensor.type()) : "void");
  };
  with_type("X_TYPE", problem.x);
  with_type("RESULT_TYPE", problem.is_forward() ? problem.y : problem.dx);
  with_type("SCALE_TYPE", problem.scale);
  if (problem.is_forward()) {
    with_type("BIAS_TYPE", problem.bias);
  } else {
    const bool fuses = layout.fused_gradients > 0;
    spec.with("STAGED", schedule.is_staged);
    with_type("DY_TYPE", problem.dy);
    with_type("SCALE_GRADIENT_TYPE", fuses ? problem.scale_gradient : Tensor());
    with_type("BIAS_GRADIENT_TYPE", fuses ? problem.bias_gradient : Tensor());
  }
  return spec.with("RMS", problem.rms)
      .with("SPANS", layout.span > 0)
      .with("LANES", layout.lanes)
      .with("SCOPE", static_cast<int>(schedule.scope()))
      .with("WIDTH", schedule.width)
      .with("STEPS", schedule.steps)
      .with("MOST_THREADS", schedule.most_threads);
}

RowTensor placed(const RowTensors& tensors, int operand, const Arguments& arguments) {
  RowTensor tensor = tensors[operand];
  tensor.data = arguments.operands[operand];
  return tensor;
}

Launcher prepare_rows(const Norm& problem, const RowLayout& layout, const RowSchedule& schedule,
                      Gpu& gpu) {
  const LaunchShape shape{.grid = {layout.samples * schedule.parts * schedule.cluster_blocks, 1, 1},
                          .threads = schedule.teams * schedule.team_threads,
                          .shared_bytes = schedule.shared_bytes,
                          .cluster = schedule.cluster_blocks};
  const int resident = gpu.description().multiprocessors * std::max(1024 / shape.threads, 1);
  const RowNormParameters fixed{
      .rows = static_cast<unsigned>(layout.rows),
      .parts = Divisor::of(schedule.parts),
      .team_threads = Divisor::of(schedule.team_threads),
      .span_vectors = Divisor::of(std::max<int64_t>(layout.span / layout.lanes, 1)),
      .teams = schedule.teams,
      .cluster_blocks = schedule.cluster_blocks,
      .vectors = static_cast<int>(layout.vectors()),
      .early_blocks = resident,
      .inverse_length = 1 / static_cast<float>(layout.length)};

  return [=, kernel = gpu.load(kernel_of(problem, layout, schedule)), tensors = layout.tensors,
          result = problem.is_forward() ? kY : kDx, has_mean = problem.mean.present(),
          has_inverse = problem.inverse_deviation.present()](const Arguments& arguments) {
    RowNormParameters parameters = fixed;
    parameters.x = placed(tensors, kX, arguments);
    parameters.dy = placed(tensors, kDy, arguments);
    parameters.result = placed(tensors, result, arguments);
    parameters.scale = placed(tensors, kScale, arguments);
    parameters.bias = placed(tensors, kBias, arguments);
    if (has_mean) parameters.mean = placed(tensors, kMean, arguments);
    if (has_inverse) parameters.inverse_deviation = placed(tensors, kInverseDeviation, arguments);
    parameters.partials = static_cast<float*>(arguments.workspace);
    parameters.epsilon = static_cast<float>(arguments.scalars[Norm::kEpsilon]);
    kernel.launch(shape, arguments.stream, parameters);
  };
}

Launcher prepare_gradient_sums(const Norm& problem, const RowLayout& layout,
                               const RowSchedule& schedule, Gpu& gpu) {
  // Unless each sample has its own gradients, the parts of all samples are summed.
  const int model = problem.scale_gradient.present() ? kScaleGradient : kBiasGradient;
  const int64_t samples = layout.tensors[model].sample_stride == 0 ? 1 : layout.samples;
  const int64_t column_blocks = ceil_div(layout.length, kGradientSumColumns);
  const GradientSumParameters fixed{
      .parts = static_cast<int>(layout.samples / samples * schedule.parts),
      .length = static_cast<int>(layout.length),
      .column_blocks = Divisor::of(column_blocks)};
  const LaunchShape shape{.grid = {samples * column_blocks, layout.fused_gradients, 1},
                          .threads = kGradientSumThreads};
  const Kernel kernel = gpu.load(kernel_of(problem, layout, schedule).sibling("row_gradient_sums"));

  return [=, tensors = layout.tensors](const Arguments& arguments) {
    GradientSumParameters parameters = fixed;
    parameters.partials = static_cast<const float*>(arguments.workspace);
    parameters.scale_gradient = placed(tensors, kScaleGradient, arguments);
    parameters.bias_gradient = placed(tensors, kBiasGradient, arguments);
    kernel.launch(shape, arguments.stream, parameters);
  };
}

Launcher in_sequence(Launcher first, Launcher second) {
  return [first = std::move(first), second = std::move(second)](const Arguments& arguments) {
    first(arguments);
    second(arguments);
  };
}

Launcher prepare(const Norm& given, int variant, Gpu& gpu) {
  const Norm problem = given.with_whole_axes();
  const RowLayout layout(problem);
  const RowSchedule schedule(problem, layout, gpu.description(), variant);
  Launcher rows = prepare_rows(problem, layout, schedule, gpu);
  if (layout.fused_gradients > 0) {
    return in_sequence(std::move(rows), prepare_gradient_sums(problem, layout, schedule, gpu));
  }
  if (!leaves_gradients(problem, layout)) return rows;
  // These come first, because dx may be in the place of dy.
  return in_sequence(prepare_parameter_gradients(problem, gpu), std::move(rows));
}

}  // namespace

const Engine& row_norm() {
  static const GpuEngine<Norm> kEngine({2, "row_norm", Tier::kGeneral}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::norm
