#include "cuda/gemm/epilogue/epilogue.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/format.h"

namespace glassdnn::cuda {
namespace {

static_assert(int{Matmul::kAlpha} == Convolution::kAlpha &&
              int{Matmul::kBeta} == Convolution::kBeta);
static_assert(EpilogueParameters::kTensors ==
              Expression::kMaxResults + Expression::kMaxInputs + 2 + kMaxRank + 1);

// The scalars of the whole expression.
enum Scalar : uint8_t { kAlpha, kBeta, kBiasScale, kLower, kUpper, kCoefficient, kFirstFused };
static_assert(kFirstFused + Expression::kMaxScalars == ExpressionScalars::kCount);

constexpr Expression::Limits kLimits{Expression::kMaxInputs + 2, ExpressionScalars::kCount,
                                     INT_MAX};

int activated(int x, const ActivationFunction& function, ExpressionBuilder& builder) {
  using enum ActivationFunction::Kind;
  const DataType type = builder.type_of(x);
  // The usual values, such as ReLU6's, are compiled in. Others would multiply the kernels.
  const auto number = [&](Scalar scalar, double value) {
    return value == 0 || value == 6 || std::isinf(value) ? builder.constant(value, type)
                                                         : builder.scalar(scalar, type);
  };
  const int coefficient = number(kCoefficient, function.coefficient);
  switch (function.kind) {
    case kRelu:
      return builder.apply(
          function.propagates_nan ? Operator::kReluNan : Operator::kRelu, type,
          {x, number(kLower, function.lower), number(kUpper, function.upper), coefficient});
    case kSigmoid:
      return builder.apply(Operator::kSigmoid, type, {x});
    case kTanh:
      return builder.apply(Operator::kTanh, type, {x});
    case kElu:
      return builder.apply(Operator::kElu, type, {x, coefficient});
    case kSwish:
      return builder.apply(Operator::kSwish, type, {x, coefficient});
    default:
      return x;
  }
}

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
    : element_(problem.type()), activation_(problem.activation) {
  describe(problem, {problem.result_operand(), problem.result()},
           {Convolution::kAddend, problem.addend}, {Convolution::kBias, problem.bias});
  lay_out(order);
}

Epilogue::Epilogue(const Matmul& problem, const Dims& order) : element_(problem.type()) {
  const Port result{Matmul::kC, problem.c};
  describe(problem, result, problem.accumulates ? result : Port{}, {});
  lay_out(order);
}

Epilogue Epilogue::of_partials(DataType element, int64_t pixels, int64_t channels) {
  Epilogue partial(element);
  ExpressionBuilder builder;
  partial.expression_ = builder.finish({builder.sum(sum_type_of(element))});
  partial.ports_ = {{kWorkspace, Tensor::channels_first(sum_type_of(element), {pixels, channels})}};
  partial.lay_out(natural_order(2));
  return partial;
}

void Epilogue::describe(const Fusion& fusion, const Port& result, const Port& addend,
                        const Port& bias) {
  ports_ = {result};
  int operand = Fusion::kFirstSideOutput;
  for (const Tensor& output : fusion.side_outputs)
    ports_.push_back({operand++, elements_of(output)});
  outputs_ = ports_.size();
  operand = Fusion::kFirstInput;
  for (const Tensor& input : fusion.inputs) ports_.push_back({operand++, elements_of(input)});

  const DataType sums = sum_type_of(element_);
  const DataType real = is_integer(sums) ? DataType::kFloat64 : sums;  // It holds any sum exactly.
  ExpressionBuilder builder;
  const auto scaled = [&](int term, Scalar scale) {
    return builder.apply(Operator::kMul, real, {term, builder.scalar(scale, real)});
  };
  int value = scaled(builder.sum(sums), kAlpha);
  for (const auto& [port, scale] : {std::pair(addend, kBeta), std::pair(bias, kBiasScale)}) {
    if (!port.tensor.present()) continue;
    const int term = builder.input(static_cast<int>(ports_.size() - outputs_), port.tensor.type());
    value = builder.apply(Operator::kAdd, real, {scaled(term, scale), value});
    ports_.push_back(port);
  }
  value = activated(value, activation_, builder);
  const std::vector<int> results = builder.splice(fusion.expression, [&](const Step& leaf) {
    if (leaf.operation == Operator::kSum) return builder.convert(value, leaf.type);
    return leaf.operation == Operator::kScalar
               ? builder.scalar(kFirstFused + leaf.which(), leaf.type)
               : -1;
  });
  expression_ = builder.finish(results.empty() ? std::vector{value} : results, kLimits);
  pack_scalars_ = ScalarPacker(expression_);
}

PortRole Epilogue::role_of(const Tensor& output) const {
  if (is_bits(output) || !is_total(output, ports_[0].tensor)) return kStored;
  return output.dim(channel_axis_) == channels() ? kChannelTotal : kPixelTotal;
}

bool Epilogue::has_simple_totals() const {
  return std::ranges::all_of(std::span(ports_).first(outputs_), [&](const Port& port) {
    return port.role == kStored ||
           (!runs_along_pixels_ && port.tensor.type() != DataType::kFloat64 &&
            port.tensor.elements() == (port.role == kChannelTotal ? channels() : pixels()));
  });
}

bool Epilogue::is_channelwise() const {
  const auto outputs = std::span(ports_).first(outputs_);
  return std::ranges::count(outputs.subspan(1), kChannelTotal, &Port::role) + 1 ==
             std::ssize(outputs) &&
         registers_of_inputs(true) == 0 && coordinates_ == 0 &&
         ports_[0].lanes * size_of(ports_[0].tensor.type()) == kFullAlignment;
}

double Epilogue::registers_of_inputs(bool varying) const {
  double bytes = 0;
  for (const Port& port : std::span(ports_).subspan(outputs_)) {
    if ((port.spacing != kSameForAll) == varying) bytes += size_of(port.tensor.type());
  }
  return bytes / 4;
}

void Epilogue::lay_out(const Dims& order) {
  const Dims dims = ports_[0].tensor.dims();
  channel_axis_ = static_cast<int>(order[order.size() - 1]);
  fixed_.pixels = dims.product() / dims[channel_axis_];
  fixed_.channels = static_cast<int>(dims[channel_axis_]);
  fixed_.channel_count = Divisor::of(dims[channel_axis_]);

  for (Port& port : std::span(ports_).first(outputs_)) port.role = role_of(port.tensor);
  std::vector<Dims> strides;
  strides.reserve(ports_.size());
  for (const Port& port : ports_) {
    strides.push_back(port.role == kStored ? port.tensor.strides() : Dims::filled(dims.size(), 0));
  }
  if (expression_.uses_coordinates()) {
    for (const Dims& each : coordinate_strides(dims)) strides.push_back(each);
    coordinates_ = dims.size() + 1;
  }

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
    fixed_.tensors[i].channel_stride = strides[i][channel_axis_];
    if (i >= ports_.size()) continue;
    Port& port = ports_[i];
    // Bits that repeat are read one by one, with a stride of 0.
    const bool repeats =
        i >= outputs_ && !is_bits(port.tensor) && port.tensor.stride(channel_axis_) == 0;
    port.lanes = repeats ? 0 : lanes_of(port.tensor, channel_axis_);
    port.spacing = spacing_of(fixed_.tensors[i], std::span(fixed_.pixel_axes).first(pixel_axes_));
  }
  runs_along_pixels_ =
      pixel_axes_ > 0 && fixed_.tensors[0].pixel_strides[0] < fixed_.tensors[0].channel_stride;
}

std::string Epilogue::list_ports(size_t begin, size_t end) const {
  std::string list;
  for (size_t i = begin; i < end; ++i) {
    const Port& port = ports_[i];
    if (i > begin) list += ',';
    list += port.role == kStored
                ? format("Port<{},{},{},{}>", i, device_type_of(port.tensor.type()), port.lanes,
                         int{port.spacing})
                : format("Port<{},float,1,0,{}>", i, int{port.role});
  }
  return list;
}

KernelSpec Epilogue::kernel(std::string_view folder, std::string_view name) const {
  const auto count = static_cast<int64_t>(ports_.size());
  return KernelSpec(format("cuda/{}/{}.cu", folder, name), std::string(name))
      .with("ELEMENT", element_)
      .with("SUM", sum_type_of(element_))
      .with("OUTPUTS", list_ports(0, outputs_))
      .with("INPUTS", list_ports(outputs_, ports_.size()))
      .with("COORDINATE_COUNT", coordinates_)
      .with("EPILOGUE_TENSORS", count + coordinates_)
      .with("PIXEL_AXES", std::max(pixel_axes_, 1))
      .with("RUNS_ALONG_PIXELS", runs_along_pixels_)
      .with("EXPRESSION", expression_source(expression_, ports_[0].tensor.rank()));
}

EpilogueParameters Epilogue::bind(const Arguments& arguments) const {
  EpilogueParameters parameters = fixed_;
  if (ports_[0].operand == kWorkspace) {
    parameters.tensors[0].data = arguments.workspace;
    return parameters;
  }
  for (size_t i = 0; i < ports_.size(); ++i) {
    parameters.tensors[i].data = arguments.operands[ports_[i].operand];
  }
  const auto& given = arguments.scalars;
  std::array<double, ExpressionScalars::kCount> scalars{
      given[Convolution::kAlpha], given[Convolution::kBeta], given[Convolution::kBiasScale],
      activation_.lower,          activation_.upper,         activation_.coefficient};
  std::copy_n(&given[Fusion::kFirstScalar], Expression::kMaxScalars, &scalars[kFirstFused]);
  parameters.scalars = pack_scalars_(scalars);
  return parameters;
}

bool has_only_channel_totals(const Convolution& problem) {
  if (!problem.has_totals(problem.result())) return true;
  const Epilogue epilogue(problem);
  const auto is_of_pixels = [&](const Tensor& each) {
    return epilogue.role_of(each) == kPixelTotal;
  };
  return problem.pass != Convolution::Pass::kFilterGradient && epilogue.has_simple_totals() &&
         std::ranges::none_of(problem.side_outputs, is_of_pixels);
}

}  // namespace glassdnn::cuda
