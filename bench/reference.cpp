// Every problem but convolution falls into independent slices: channels or images, mostly. The CPU
// device solves a few of them in float64.

#include "reference.h"

#include <algorithm>

#include "measures.h"

namespace glassdnn::bench {
namespace {

constexpr int64_t kElementBudget = 1 << 20;
constexpr int64_t kLeastSlices = 3;
constexpr int64_t kMostSlices = 32;
constexpr int64_t kSamplesPerSlice = 512;

// In the place of an axis: the problem is one slice.
constexpr int kWhole = -1;

int slicing_axis(const Problem& problem) {
  if (const auto* reduction = std::get_if<Reduction>(&problem)) {
    const Dims& kept = reduction->y.dims();
    if (kept.all_equal(1)) return kWhole;
    return static_cast<int>(std::ranges::max_element(kept) - kept.begin());
  }
  if (const auto* transform = std::get_if<Transform>(&problem)) {
    if (transform->x.dim(0) != transform->y.dim(0)) return kWhole;
  }
  const bool is_second =
      std::holds_alternative<BatchNorm>(problem) || std::holds_alternative<BiasGradient>(problem) ||
      std::holds_alternative<CausalConvolution>(problem) || std::holds_alternative<Ctc>(problem);
  return is_second ? 1 : 0;
}

Dims slice_dims(const Tensor& tensor, int axis) {
  Dims dims = tensor.dims();
  if (axis != kWhole) dims[axis] = 1;
  return dims;
}

// Where a slice's elements lie in the whole tensor, in channels-first order.
std::vector<int64_t> slice_offsets(const Tensor& tensor, int axis, int64_t slice) {
  std::vector<int64_t> offsets{axis == kWhole ? 0 : slice * tensor.stride(axis)};
  offsets.reserve(slice_dims(tensor, axis).product());
  for (int other = tensor.rank() - 1; other >= 0; --other) {
    if (other == axis) continue;
    const size_t inner = offsets.size();
    for (size_t index = 0; index < inner * (tensor.dim(other) - 1); ++index) {
      offsets.push_back(offsets[index] + tensor.stride(other));
    }
  }
  return offsets;
}

double rounded(DataType type, double value) {
  double place = 0;
  store_element(type, &place, 0, value);
  return load_element(type, &place, 0);
}

void add_slice(const Inputs& inputs, int axis, int64_t slice, std::vector<Samples>& outputs) {
  const Problem narrow = runner::with_tensors(inputs.problem, [axis](const Tensor& tensor) {
    return Tensor::channels_first(tensor.type(), slice_dims(tensor, axis));
  });
  Arguments arguments{.scalars = inputs.scalars};
  std::vector<std::vector<int64_t>> offsets(arguments.operands.size());
  std::vector<std::vector<double>> values(arguments.operands.size());
  for (const Operand& operand : inputs.operands) {
    offsets[operand.index] = slice_offsets(operand.tensor, axis, slice);
    for (const int64_t offset : offsets[operand.index]) {
      values[operand.index].push_back(operand.is_read() ? (*operand.pattern)[offset] : 0);
    }
    arguments.operands[operand.index] = values[operand.index].data();
  }
  if (const auto forward = forward_of(narrow)) {
    const runner::Scalars scalars = runner::usual_scalars(*forward);
    runner::run_in_float64(*forward, {arguments.operands, scalars});
    for (const Use& operand : runner::operands_of(*forward, scalars)) {
      for (double& value : values[operand.index]) value = rounded(operand.tensor.type(), value);
    }
  }
  runner::run_in_float64(narrow, arguments);

  for (Samples& samples : outputs) {
    const DataType type = inputs.operand(samples.operand).tensor.type();
    const int64_t size = std::ssize(offsets[samples.operand]);
    const int64_t count = std::min(size, kSamplesPerSlice);
    for (int64_t sample = 0; sample < count; ++sample) {
      const int64_t index = sample * (size - 1) / std::max<int64_t>(count - 1, 1);
      samples.offsets.push_back(offsets[samples.operand][index]);
      const double value = values[samples.operand][index];
      samples.values.push_back(is_integer(type) ? rounded(type, value) : value);
    }
  }
}

// Libraries draw different masks, so these are the values of elements that are kept.
Samples dropout_samples(const Dropout& problem, const Inputs& inputs) {
  constexpr int64_t kSamples = 4096;
  const int64_t elements = problem.x.elements();
  const int64_t count = std::min(elements, kSamples);
  Samples samples{Dropout::kY, {}, {}};
  for (int64_t sample = 0; sample < count; ++sample) {
    // An odd step meets every bit of a mask's bytes.
    int64_t number = sample * ((elements / count - 1) | 1);
    Dims at = problem.x.dims();
    for (int axis = at.size() - 1; axis >= 0; --axis) {
      at[axis] = number % problem.x.dim(axis);
      number /= problem.x.dim(axis);
    }
    samples.offsets.push_back(offset_of(problem.y, at));
    const double value = (*inputs.operand(Dropout::kX).pattern)[offset_of(problem.x, at)];
    samples.values.push_back(value * problem.scale());
  }
  return samples;
}

}  // namespace

std::vector<Samples> expected_samples(const Inputs& inputs) {
  if (const auto* convolution = std::get_if<Convolution>(&inputs.problem)) {
    return convolution_samples(*convolution, inputs);
  }
  if (const auto* dropout = std::get_if<Dropout>(&inputs.problem)) {
    return {dropout_samples(*dropout, inputs)};
  }
  const auto samples = [](const auto& measures) { return measures.samples; };
  if (auto own = own_measure<std::vector<Samples>>(inputs.problem, samples, inputs)) return *own;
  const int axis = slicing_axis(inputs.problem);
  std::vector<Samples> outputs;
  int64_t extent = 1;
  int64_t elements = 1;
  for (const Operand& operand : inputs.operands) {
    if (operand.is_written()) outputs.push_back({operand.index, {}, {}});
    if (axis != kWhole) extent = std::max(extent, operand.tensor.dim(axis));
    elements = std::max(elements, operand.tensor.elements());
  }
  const int64_t slices =
      std::min(extent, std::clamp(kElementBudget * extent / elements, kLeastSlices, kMostSlices));
  for (int64_t slice = 0; slice < slices; ++slice) {
    add_slice(inputs, axis, slice * (extent - 1) / std::max<int64_t>(slices - 1, 1), outputs);
  }
  return outputs;
}

int64_t offset_of(const Tensor& tensor, const Dims& coordinates) {
  int64_t offset = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis)
    offset += coordinates[axis] * tensor.stride(axis);
  return offset;
}

}  // namespace glassdnn::bench
