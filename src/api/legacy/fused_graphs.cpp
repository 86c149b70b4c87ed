// Each of the fused-ops calls' fusions as an operation graph.

#include "api/legacy/fused_ops.h"

namespace glassdnn::api {
namespace {

using graph::Value;

// The three labels of a tensor, and the names of two of them.
struct Slot {
  cudnnFusedOpsConstParamLabel_t descriptor, placeholder;
  cudnnFusedOpsVariantParamLabel_t pointer;
  std::string_view descriptor_name, pointer_name;
};

#define SLOT(descriptor, data)                                                    \
  Slot {                                                                          \
    CUDNN_PARAM_##descriptor, CUDNN_PARAM_##data##_PLACEHOLDER, CUDNN_PTR_##data, \
        "CUDNN_PARAM_" #descriptor, "CUDNN_PTR_" #data                            \
  }
#define NORM_SLOT(data) SLOT(BN_SCALEBIAS_MEANVAR_DESC, BN_##data)
#define SCALAR(label) CUDNN_SCALAR_##label, "CUDNN_SCALAR_" #label

constexpr int64_t kFirstVirtualUid = 1000;
constexpr int kBitsPerByte = 8;

// Builds one fusion's graph. An operation on a tensor that is left out is left out too.
class Builder {
 public:
  explicit Builder(const cudnnFusedOpsConstParamStruct& pack) : pack_(pack) {}

  FusedGraph finish() {
    GLASSDNN_REQUIRE(!fusion_.graph.empty(), "the placeholder of every result is CUDNN_PTR_NULL");
    return std::move(fusion_);
  }

  // y = convolution(activation(scale * x + bias), w), and the sums of y and of its squares.
  void convolution_with_statistics() {
    const Value y = required(SLOT(YDESC, YDATA));
    convolve(Convolution::Pass::kForward, prologue(), required(SLOT(WDESC, WDATA)), y);
    const Value sum = optional(SLOT(YSTATS_DESC, YSUM));
    const Value square_sum = optional(SLOT(YSTATS_DESC, YSQSUM));
    if (!sum.present() && !square_sum.present()) return;
    const Dims& dims = (sum.present() ? sum : square_sum).dims();
    add(graph::StatisticsNode{y, or_virtual(sum, dims), or_virtual(square_sum, dims), precision_});
  }

  void filter_gradient() {
    convolve(Convolution::Pass::kFilterGradient, prologue(), required(SLOT(DWDESC, DWDATA)),
             required(SLOT(DYDESC, DYDATA)));
  }

  void finalize_statistics(bool is_training) {
    graph::NormFinalizeNode node{.is_training = is_training};
    if (is_training) {
      node.sum = required(SLOT(YSTATS_DESC, YSUM));
      node.square_sum = required(SLOT(YSTATS_DESC, YSQSUM));
      node.count = host(SCALAR(INT64_T_BN_ACCUMULATION_COUNT), DataType::kInt64);
      node.mean = optional(NORM_SLOT(SAVED_MEAN));
      node.inverse_deviation = optional(NORM_SLOT(SAVED_INVSTD));
      node.running_mean = node.new_running_mean = optional(NORM_SLOT(RUNNING_MEAN));
      node.running_variance = node.new_running_variance = optional(NORM_SLOT(RUNNING_VAR));
      if (node.running_mean.present() || node.running_variance.present()) {
        node.momentum = host(SCALAR(DOUBLE_BN_EXP_AVG_FACTOR), DataType::kFloat64);
      }
    } else {
      node.running_mean = required(NORM_SLOT(RUNNING_MEAN));
      node.running_variance = required(NORM_SLOT(RUNNING_VAR));
    }
    const Dims dims = (is_training ? node.sum : node.running_mean).dims();
    node.scale = or_constant(optional(NORM_SLOT(SCALE)), 1);
    node.bias = or_constant(optional(NORM_SLOT(BIAS)), 0);
    node.epsilon = host(SCALAR(DOUBLE_BN_EPSILON), DataType::kFloat64);
    node.equivalent_scale = or_virtual(optional(SLOT(BN_EQSCALEBIAS_DESC, BN_EQSCALE)), dims);
    node.equivalent_bias = or_virtual(optional(SLOT(BN_EQSCALEBIAS_DESC, BN_EQBIAS)), dims);
    node.precision = precision_;
    add(node);
  }

  void convolution_with_epilogue() {
    const Value x = required(SLOT(XDESC, XDATA));
    const Value y = required(SLOT(YDESC, YDATA));
    const Value sum = virtual_tensor(y.tensor.dense_like(y.dims()), precision_);
    convolve(Convolution::Pass::kForward, x, required(SLOT(WDESC, WDATA)), sum);
    store(activated(with_shortcut(scaled(sum))), y);
  }

  void activation_with_mask() {
    const Value x = required(SLOT(XDESC, XDATA));
    const Value sum = with_shortcut(scaled(x));
    store(activated(sum), required(SLOT(YDESC, YDATA)));
    const Value mask = mask_of(x);
    if (!mask.present()) return;
    // As in cuDNN, the gradient passes at 0.
    const Value passes = apply(Operator::kGreaterEqual, {sum, graph::constant(0)});
    const Value bits = reshaped(passes, rows_of_bits(mask));
    const Value bytes = virtual_tensor(mask.tensor, precision_);
    add(graph::ReductionNode{Reduction::Operation::kAdd,
                             apply(Operator::kMul, {bits, place_values(bits)}), bytes, precision_});
    store(bytes, mask);
  }

  // dz is dy where the mask is set, and batch norm's gradients follow from it.
  void masked_batch_norm_gradient() {
    graph::NormNode node{.mode = graph::NormNode::Mode::kBatch,
                         .pass = graph::NormNode::Pass::kBackward};
    node.x = required(SLOT(XDESC, XDATA));
    node.dy = required(SLOT(DYDESC, DYDATA));
    if (const Value mask = mask_of(node.x); mask.present()) {
      const Value bytes = virtual_tensor(rows_of_bits(mask), precision_);
      store(mask, bytes);
      const Value shifted = apply(Operator::kDiv, {bytes, place_values(bytes)});
      const Value bits =
          apply(Operator::kMod, {apply(Operator::kFloor, {shifted}), graph::constant(2)});
      const Tensor layout = Tensor::channels_last(node.x.type(), node.x.dims());
      const Value kept =
          apply(Operator::kSelect, {node.dy, graph::constant(0), reshaped(bits, layout)});
      node.dy = virtual_tensor(layout, node.x.type());
      store(kept, node.dy);
    } else {
      GLASSDNN_REQUIRE(function().is_identity(),
                       "the activation's gradient needs CUDNN_PTR_ACTIVATION_BITMASK");
    }
    if (const Value dz = optional(SLOT(DZDESC, DZDATA)); dz.present()) store(node.dy, dz);
    node.scale = required(NORM_SLOT(SCALE));
    node.mean = required(NORM_SLOT(SAVED_MEAN));
    node.inverse_deviation = required(NORM_SLOT(SAVED_INVSTD));
    node.dx = required(SLOT(DXDESC, DXDATA));
    node.scale_gradient = or_virtual(optional(NORM_SLOT(DSCALE)), node.scale.dims());
    node.bias_gradient = or_virtual(optional(NORM_SLOT(DBIAS)), node.scale.dims());
    add(node);
  }

 private:
  // Tensors

  Value optional(const Slot& slot) {
    const int* placeholder = pack_.find<int>(slot.placeholder);
    if (placeholder == nullptr || *placeholder == CUDNN_PTR_NULL) return {};
    const bool is_filter = slot.pointer == CUDNN_PTR_WDATA || slot.pointer == CUDNN_PTR_DWDATA;
    const Layout* layout = nullptr;
    if (is_filter) layout = pack_.find<cudnnFilterStruct>(slot.descriptor);
    if (!is_filter) layout = pack_.find<cudnnTensorStruct>(slot.descriptor);
    const Tensor& tensor = any_tensor_of(slot.descriptor_name, layout);
    if (tensor.type() == DataType::kFloat64) precision_ = DataType::kFloat64;
    fusion_.needs[slot.pointer] = slot.pointer_name;
    const int alignment =
        *placeholder == CUDNN_PTR_16B_ALIGNED ? kFullAlignment : size_of(tensor.type());
    return {.uid = slot.pointer, .tensor = tensor.with_alignment(alignment)};
  }

  Value required(const Slot& slot) {
    Value value = optional(slot);
    GLASSDNN_REQUIRE(value.present(), "this fusion needs {}, whose placeholder is CUDNN_PTR_NULL",
                     slot.pointer_name);
    return value;
  }

  Value host(int64_t label, std::string_view name, DataType type) {
    fusion_.needs[label] = name;
    return {label, Value::Storage::kHost, Tensor::channels_first(type, {1})};
  }

  Value virtual_tensor(const Tensor& layout, DataType type) {
    return {next_uid_++, Value::Storage::kVirtual, Tensor(type, layout.dims(), layout.strides())};
  }

  Value or_virtual(const Value& value, const Dims& dims) {
    return value.present() ? value
                           : virtual_tensor(Tensor::channels_last(precision_, dims), precision_);
  }

  Value or_constant(const Value& value, double number) const {
    return value.present() ? value : graph::constant(number, precision_);
  }

  // The mask as a column of bytes. Its bits follow x's elements in channels-last order.
  Value mask_of(const Value& x) {
    Value mask = optional(SLOT(ACTIVATION_BITMASK_DESC, ACTIVATION_BITMASK));
    if (!mask.present()) return mask;
    const ActivationFunction plain{.kind = ActivationFunction::Kind::kRelu,
                                   .propagates_nan = function().propagates_nan};
    if (function().is_identity()) {
      fusion_.needs.erase(mask.uid);
      return {};
    }
    const int64_t elements = x.tensor.elements();
    if (function() != plain || elements % kBitsPerByte != 0) {
      fail(Status::kNotSupported,
           "a bit mask needs plain ReLU and a multiple of 8 elements, but x is {}",
           to_string(x.tensor));
    }
    GLASSDNN_REQUIRE(mask.tensor.span_bytes() * kBitsPerByte >= elements,
                     "the bit mask has {} bytes, which is too few for x's {} elements",
                     mask.tensor.span_bytes(), elements);
    mask.tensor = Tensor::channels_first(DataType::kUint8, {elements / kBitsPerByte, 1})
                      .with_alignment(mask.tensor.alignment());
    return mask;
  }

  Tensor rows_of_bits(const Value& mask) const {
    return Tensor::channels_first(precision_, {mask.dims()[0], kBitsPerByte});
  }

  // Operations

  void add(graph::Node node) { fusion_.graph.push_back(std::move(node)); }

  // The result has the extents of the first input.
  Value apply(Operator operation, std::vector<Value> inputs, int axis = 0) {
    Value y = virtual_tensor(Tensor::channels_last(precision_, inputs[0].dims()), precision_);
    add(graph::PointwiseNode{operation, std::move(inputs), y, precision_, {1, 1}, axis});
    return y;
  }

  void store(const Value& x, const Value& y) {
    add(graph::PointwiseNode{Operator::kConvert, {x}, y, precision_});
  }

  Value reshaped(const Value& x, const Tensor& layout) {
    Value y = virtual_tensor(layout, x.type());
    add(graph::ReshapeNode{x, y});
    return y;
  }

  // 1, 2, 4 and so on along each row. Rounding makes the powers exact.
  Value place_values(const Value& rows) {
    const Value place = apply(Operator::kIndex, {rows}, 1);
    const Value power = virtual_tensor(place.tensor, precision_);
    add(graph::PointwiseNode{Operator::kPow, {graph::constant(2), place}, power, precision_});
    return apply(Operator::kFloor, {apply(Operator::kAdd, {power, graph::constant(0.5)})});
  }

  Value affine(Value x, const Slot& scale, const Slot& bias) {
    if (const Value factor = optional(scale); factor.present()) {
      x = apply(Operator::kMul, {x, factor});
    }
    const Value term = optional(bias);
    return term.present() ? apply(Operator::kAdd, {x, term}) : x;
  }

  Value scaled(const Value& x) {
    return affine(x, SLOT(BN_EQSCALEBIAS_DESC, BN_EQSCALE), SLOT(BN_EQSCALEBIAS_DESC, BN_EQBIAS));
  }

  Value with_shortcut(const Value& x) {
    const Value z = optional(SLOT(ZDESC, ZDATA));
    if (!z.present()) return x;
    return apply(Operator::kAdd, {x, affine(z, SLOT(BN_Z_EQSCALEBIAS_DESC, BN_Z_EQSCALE),
                                            SLOT(BN_Z_EQSCALEBIAS_DESC, BN_Z_EQBIAS))});
  }

  ActivationFunction function() const {
    const auto* descriptor = pack_.find<cudnnActivationStruct>(CUDNN_PARAM_ACTIVATION_DESC);
    return descriptor == nullptr ? ActivationFunction() : descriptor->function();
  }

  Value activated(const Value& x) {
    using enum ActivationFunction::Kind;
    const auto [kind, lower, upper, coefficient, propagates_nan] = function();
    const auto number = [this](double value) { return graph::constant(value, precision_); };
    if (kind == kIdentity) return x;
    if (kind == kRelu) {
      return apply(propagates_nan ? Operator::kReluNan : Operator::kRelu,
                   {x, number(lower), number(upper), number(coefficient)});
    }
    if (kind == kSigmoid) return apply(Operator::kSigmoid, {x});
    if (kind == kTanh) return apply(Operator::kTanh, {x});
    return apply(kind == kElu ? Operator::kElu : Operator::kSwish, {x, number(coefficient)});
  }

  // activation(scale * x + bias), in x's type.
  Value prologue() {
    Value x = required(SLOT(XDESC, XDATA));
    const Value result = activated(scaled(x));
    if (result == x) return x;
    Value rounded = virtual_tensor(x.tensor.dense_like(x.dims()), x.type());
    store(result, rounded);
    return rounded;
  }

  void convolve(Convolution::Pass pass, const Value& x, const Value& w, const Value& y) {
    const auto* descriptor = pack_.find<cudnnConvolutionStruct>(CUDNN_PARAM_CONV_DESC);
    const Convolution window =
        window_over(non_null("CUDNN_PARAM_CONV_DESC", descriptor), x.tensor, w.tensor);
    fusion_.allows_tensor_cores = x.type() != DataType::kFloat32 || window.allows_tf32;
    add(graph::ConvolutionNode{pass, x, w, y, window.stride, window.pad, window.pad_end,
                               window.dilation, window.flips, 1, 0, precision_});
  }

  const cudnnFusedOpsConstParamStruct& pack_;
  FusedGraph fusion_;
  DataType precision_ = DataType::kFloat32;
  int64_t next_uid_ = kFirstVirtualUid;
};

}  // namespace

FusedGraph fusion_of(const cudnnFusedOpsConstParamStruct& pack) {
  Builder builder(pack);
  switch (pack.fusion) {
    case CUDNN_FUSED_SCALE_BIAS_ACTIVATION_CONV_BNSTATS:
      builder.convolution_with_statistics();
      break;
    case CUDNN_FUSED_SCALE_BIAS_ACTIVATION_WGRAD:
      builder.filter_gradient();
      break;
    case CUDNN_FUSED_BN_FINALIZE_STATISTICS_TRAINING:
    case CUDNN_FUSED_BN_FINALIZE_STATISTICS_INFERENCE:
      builder.finalize_statistics(pack.fusion == CUDNN_FUSED_BN_FINALIZE_STATISTICS_TRAINING);
      break;
    case CUDNN_FUSED_CONV_SCALE_BIAS_ADD_ACTIVATION:
      builder.convolution_with_epilogue();
      break;
    case CUDNN_FUSED_SCALE_BIAS_ADD_ACTIVATION_GEN_BITMASK:
      builder.activation_with_mask();
      break;
    case CUDNN_FUSED_DACTIVATION_FORK_DBATCHNORM:
      builder.masked_batch_norm_gradient();
      break;
  }
  return builder.finish();
}

}  // namespace glassdnn::api
