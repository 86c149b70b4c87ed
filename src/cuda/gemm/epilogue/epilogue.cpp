#include "cuda/gemm/epilogue/epilogue.h"

#include <algorithm>
#include <climits>

#include "base/format.h"

namespace glassdnn::cuda {
namespace {

static_assert(int{Matmul::kAlpha} == Convolution::kAlpha &&
              int{Matmul::kBeta} == Convolution::kBeta);
static_assert(EpilogueParameters::kTensors ==
              Expression::kMaxResults + Expression::kMaxInputs + 2 + kMaxRank + 1);

// Strides for pseudo-tensors whose offset equals a coordinate: one for each axis, and one for the
// plane's index.
std::vector<Dims> coordinate_strides(const Dims& dims) {
  const int rank = dims.size();
  std::vector<Dims> all(rank + 1, Dims::filled(rank, 0));
  int64_t planes = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    all[axis][axis] = 1;
    if (axis >= rank - 2) continue;
    all[rank][axis] = planes;
    planes *= dims[axis];
  }
  return all;
}

// How many neighbouring channels can move in one access.
int lanes_of(const Tensor& tensor, int channel_axis) {
  constexpr int kMostLanes = 8;
  if (tensor.stride(channel_axis) != 1) return 1;
  int lanes = std::min(kMostLanes, tensor.alignment() / size_of(tensor.type()));
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t length = axis == channel_axis ? tensor.dim(axis) : tensor.stride(axis);
    while (length % lanes != 0) lanes /= 2;
  }
  return lanes;
}

PixelSpacing spacing_of(const EpilogueTensor& tensor, std::span<const Divisor> axes) {
  const std::span strides(tensor.pixel_strides, axes.size());
  if (std::ranges::count(strides, 0) == std::ssize(strides)) return kSameForAll;
  for (size_t axis = 1; axis < axes.size(); ++axis) {
    if (strides[axis] != strides[axis - 1] * axes[axis - 1].value) return kSpacedByAxes;
  }
  return kEvenlySpaced;
}

}  // namespace

Dims Epilogue::natural_order(int rank) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

Dims Epilogue::channels_last_order(int rank) {
  Dims order{0};
  for (int axis = 2; axis < rank; ++axis) order.push_back(axis);
  order.push_back(1);
  return order;
}

Epilogue::Epilogue(const Convolution& problem, const Dims& order)
    : element_(problem.type()),
      activation_(problem.activation),
      has_addend_(problem.addend.present()),
      has_bias_(problem.bias.present()) {
  add_fusion(problem, {problem.result_operand(), problem.result()});
  if (has_addend_) ports_.push_back({Convolution::kAddend, problem.addend});
  if (has_bias_) ports_.push_back({Convolution::kBias, problem.bias});
  lay_out(order);
}

Epilogue::Epilogue(const Matmul& problem, const Dims& order)
    : element_(problem.type()), has_addend_(problem.accumulates) {
  add_fusion(problem, {Matmul::kC, problem.c});
  if (has_addend_) ports_.push_back(ports_[0]);
  lay_out(order);
}

Epilogue Epilogue::of_partials(DataType element, int64_t pixels, int64_t channels) {
  Epilogue partial(element);
  partial.ports_ = {{kWorkspace, Tensor::channels_first(sum_type_of(element), {pixels, channels})}};
  partial.lay_out(natural_order(2));
  return partial;
}

void Epilogue::add_fusion(const Fusion& fusion, const Port& result) {
  expression_ = fusion.expression;
  pack_scalars_ = ScalarPacker(expression_);
  ports_ = {result};
  int operand = Fusion::kFirstSideOutput;
  for (const Tensor& output : fusion.side_outputs) ports_.push_back({operand++, output});
  outputs_ = ports_.size();
  operand = Fusion::kFirstInput;
  for (const Tensor& input : fusion.inputs) ports_.push_back({operand++, input});
}

void Epilogue::lay_out(const Dims& order) {
  const Dims dims = ports_[0].tensor.dims();
  std::vector<Dims> strides;
  strides.reserve(ports_.size());
  for (const Port& port : ports_) strides.push_back(port.tensor.strides());
  if (expression_.uses_coordinates()) {
    for (const Dims& each : coordinate_strides(dims)) strides.push_back(each);
    coordinates_ = dims.size() + 1;
  }
  const auto channel_axis = static_cast<int>(order[order.size() - 1]);
  pixels_ = dims.product() / dims[channel_axis];
  fixed_.channels = static_cast<int>(dims[channel_axis]);
  fixed_.channel_count = Divisor::of(dims[channel_axis]);
  fixed_.activation = ActivationParameters::of(activation_);

  // Merge an axis into the next inner one if the two are contiguous in every tensor.
  int inner = -1;
  int64_t joined = 1;
  for (int place = order.size() - 2; place >= 0; --place) {
    const auto axis = static_cast<int>(order[place]);
    if (dims[axis] == 1) continue;
    const auto continues = [&](const Dims& each) { return each[axis] == each[inner] * joined; };
    if (inner < 0 || joined * dims[axis] > INT_MAX || !std::ranges::all_of(strides, continues)) {
      for (size_t i = 0; i < strides.size(); ++i) {
        fixed_.tensors[i].pixel_strides[pixel_axes_] = strides[i][axis];
      }
      ++pixel_axes_;
      inner = axis;
      joined = 1;
    }
    joined *= dims[axis];
    fixed_.pixel_axes[pixel_axes_ - 1] = Divisor::of(joined);
  }

  for (size_t i = 0; i < strides.size(); ++i) {
    fixed_.tensors[i].channel_stride = strides[i][channel_axis];
    if (i >= ports_.size()) continue;
    Port& port = ports_[i];
    const bool repeats = i >= outputs_ && port.tensor.stride(channel_axis) == 0;
    port.lanes = repeats ? 0 : lanes_of(port.tensor, channel_axis);
    port.spacing = spacing_of(fixed_.tensors[i], std::span(fixed_.pixel_axes).first(pixel_axes_));
  }
  runs_along_pixels_ =
      pixel_axes_ > 0 && fixed_.tensors[0].pixel_strides[0] < fixed_.tensors[0].channel_stride;
}

std::string Epilogue::list_ports(size_t begin, size_t end) const {
  std::string list;
  for (size_t i = begin; i < end; ++i) {
    const Port& port = ports_[i];
    list += format("{}Port<{},{},{},{}>", i == begin ? "" : ",", i,
                   device_type_of(port.tensor.type()), port.lanes, int{port.spacing});
  }
  return list;
}

KernelSpec Epilogue::kernel(std::string_view folder, std::string_view name) const {
  const auto count = static_cast<int64_t>(ports_.size());
  const auto outputs = static_cast<int64_t>(outputs_);
  KernelSpec spec = KernelSpec(format("cuda/{}/{}.cu", folder, name), std::string(name))
                        .with("ELEMENT", element_)
                        .with("SUM", sum_type_of(element_))
                        .with("OUTPUTS", list_ports(0, outputs_))
                        .with("INPUTS", list_ports(outputs_, ports_.size()))
                        .with("OUTPUT_COUNT", outputs)
                        .with("INPUT_COUNT", count - outputs)
                        .with("COORDINATE_COUNT", coordinates_)
                        .with("EPILOGUE_TENSORS", count + coordinates_)
                        .with("PIXEL_AXES", std::max(pixel_axes_, 1))
                        .with("RUNS_ALONG_PIXELS", runs_along_pixels_)
                        .with("HAS_ADDEND", has_addend_)
                        .with("HAS_BIAS", has_bias_)
                        .with("ACTIVATION", static_cast<int>(activation_.kind))
                        .with("IS_PLAIN_RELU",
                              activation_ == ActivationFunction{ActivationFunction::Kind::kRelu});
  if (!expression_.empty()) {
    spec.with("EXPRESSION", expression_source(expression_, ports_[0].tensor.rank()));
  }
  return spec;
}

EpilogueParameters Epilogue::bind(const Arguments& arguments) const {
  EpilogueParameters parameters = fixed_;
  if (ports_[0].operand == kWorkspace) {
    parameters.tensors[0].data = arguments.workspace;
    parameters.alpha = 1;
    return parameters;
  }
  for (size_t i = 0; i < ports_.size(); ++i) {
    parameters.tensors[i].data = arguments.operands[ports_[i].operand];
  }
  parameters.alpha = arguments.scalars[Convolution::kAlpha];
  parameters.beta = arguments.scalars[Convolution::kBeta];
  parameters.bias_scale = arguments.scalars[Convolution::kBiasScale];
  parameters.scalars = pack_scalars_(std::span(arguments.scalars).subspan(Fusion::kFirstScalar));
  return parameters;
}

}  // namespace glassdnn::cuda
