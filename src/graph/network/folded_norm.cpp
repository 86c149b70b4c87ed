#include "graph/network/folded_norm.h"

#include <cmath>

#include "problem/broadcast.h"

// A matrix is laid out as a 1x1 filter, so convolutions multiply it. A row is 1 x C x 1..., and a
// column is C x 1 x 1...

namespace glassdnn::graph::network {
namespace {

using enum Operator;
using Combine = Reduction::Operation;
using Pass = Convolution::Pass;

Dims matrix_dims(int64_t rows, int64_t columns, const Value& model) {
  Dims dims = Dims::filled(model.tensor.rank(), 1);
  dims[0] = rows;
  dims[1] = columns;
  return dims;
}

// Arithmetic on the small matrices, in the type in which the layer sums.
class Algebra {
 public:
  Algebra(PassBuilder& builder, const Fold& fold)
      : builder_(&builder),
        model_(builder.stored(fold.centred)),
        type_(compute_type_of(model_.type())) {
    builder.graph().compute_in(type_);
  }

  Value count() const { return constant(static_cast<double>(pixels()), type_); }

  Value matrix(int64_t rows, int64_t columns) const {
    return builder_->graph().temporary(
        Tensor::channels_last(type_, matrix_dims(rows, columns, model_)));
  }

  // A row and a column give a matrix.
  Value apply(Operator operation, const Value& a, const Value& b) const {
    const auto extent = [&](int axis) {
      const auto of = [&](const Value& each) { return each.is_constant() ? 1 : each.dims()[axis]; };
      return std::max(of(a), of(b));
    };
    return builder_->compute(matrix(extent(0), extent(1)), operation, {a, b});
  }

  // Of a row or a column. It copies nothing.
  Value transposed(const Value& vector) const {
    const Value turned = builder_->graph().temporary(Tensor::channels_last(
        vector.type(), matrix_dims(vector.dims()[1], vector.dims()[0], model_)));
    builder_->graph().add(ReshapeNode{vector, turned, true});
    return turned;
  }

  Value row_sums(const Value& terms) const {
    return builder_->graph().reduce(Combine::kAdd, terms, matrix_dims(terms.dims()[0], 1, model_));
  }

  // a b', into `result`.
  Value times_transposed(const Value& a, const Value& b, const Value& result) const {
    multiply(Pass::kForward, a, b, result);
    return result;
  }

  // a b for a single row a, which would leave a GEMM kernel's tile empty.
  Value row_times(const Value& a, const Value& b) const {
    return builder_->graph().reduce(Combine::kAdd, apply(kMul, transposed(a), b),
                                    matrix_dims(1, b.dims()[1], model_));
  }

  // a' b. The rows may be the pixels of images.
  Value transposed_times(const Value& a, const Value& b) const {
    Value result = matrix(a.dims()[1], b.dims()[1]);
    multiply(Pass::kFilterGradient, b, result, a);
    return result;
  }

  // a b into `result`, likewise.
  Value times(const Value& a, const Value& b, const Value& result) const {
    multiply(Pass::kDataGradient, result, b, a);
    return result;
  }

  Value widened(Value value) const {
    builder_->graph().convert_input(value, type_);
    return value;
  }

 private:
  int64_t pixels() const { return model_.tensor.elements() / model_.dims()[1]; }

  // TF32 is too coarse for the matrices, whose terms cancel. Images take the layer's own rounding.
  void multiply(Pass pass, const Value& x, const Value& w, const Value& y) const {
    const Dims zeros = Dims::filled(x.tensor.rank() - 2, 0), ones = Dims::filled(zeros.size(), 1);
    const bool has_images = x.dims().from(2).product() > 1;
    builder_->graph().add(ConvolutionNode{.pass = pass,
                                          .x = x,
                                          .w = w,
                                          .y = y,
                                          .stride = ones,
                                          .pad = zeros,
                                          .pad_end = zeros,
                                          .dilation = ones,
                                          .precision = type_,
                                          .allows_tf32 = builder_->allows_tf32() && has_images});
  }

  PassBuilder* builder_;
  Value model_;
  DataType type_;
};

// A row near x's mean, without which the covariance would cancel. Where a norm gives x, its bias
// tells that before x exists, so the pass that applies the norm can centre x too. The row is
// rounded, which keeps a ReLU's zeros exact.
Value pivot_of(PassBuilder& builder, const Value& x, TensorId id) {
  const Network& network = builder.network();
  Rewriter& graph = builder.graph();
  const auto* activation = network.writer<ActivationLayer>(id);
  const BatchNormLayer* norm = network.training_norm_of(activation != nullptr ? activation->x : id);
  Value pivot = norm != nullptr ? builder.stored(norm->bias)
                                : graph.reduce(Combine::kAverage, x, per_channel_dims(x.tensor));
  if (norm != nullptr && activation != nullptr)
    pivot = builder.activate(builder.wide_temporary(norm->mean), *activation, pivot);
  return builder.compute(graph.temporary_like(pivot, x.type()), kConvert, {pivot});
}

}  // namespace

FoldedForward fold_forward(PassBuilder& builder, const Fold& fold,
                           const std::function<Value(TensorId)>& value) {
  const ConvolutionLayer& convolution = *fold.convolution;
  const BatchNormLayer& norm = *fold.norm;
  const Algebra algebra(builder, fold);
  const Value x = value(convolution.x), pivot = pivot_of(builder, x, convolution.x);
  const Value centred = builder.compute(value(fold.centred), kSub, {x, pivot});
  const Value mean = value(fold.centred_mean),
              w = algebra.widened(value(builder.network().filter_of(convolution)));
  builder.graph().reduce_into(mean, Combine::kAverage, centred);

  const Value square = algebra.apply(kMul, algebra.transposed(mean), mean);
  const Value moments = algebra.transposed_times(centred, centred);
  const Value covariance =
      algebra.apply(kSub, algebra.apply(kDiv, moments, algebra.count()), square);
  const Value spread = algebra.times_transposed(w, covariance, value(fold.spread));
  const Value variances = algebra.transposed(algebra.row_sums(algebra.apply(kMul, spread, w)));

  NormFinalizeNode node = builder.finalizer_of(norm);
  node.is_training = false;
  node.running_variance = algebra.apply(kMaxNan, variances, constant(0));
  const auto through_filter = [&](const Value& row) {
    return algebra.transposed(algebra.row_sums(algebra.apply(kMul, w, row)));
  };
  node.running_mean = through_filter(mean);
  node.inverse_deviation = value(norm.inverse_deviation);
  builder.graph().add(node);
  if (norm.batch_mean != kAbsent) {
    Value whole = through_filter(algebra.apply(kAdd, mean, pivot));
    if (convolution.bias != kAbsent) whole = algebra.apply(kAdd, whole, value(convolution.bias));
    builder.graph().assign(value(norm.batch_mean), whole);
    const double count = algebra.count().number;
    builder.compute(value(norm.batch_variance), kMul,
                    {node.running_variance, number(count / std::max(count - 1, 1.0), mean)});
  }
  return {centred, node.equivalent_scale, node.equivalent_bias};
}

// Over N pixels, with u = x - its mean, and diagonal matrices of each channel's
//   gain = scale * inverse deviation,   slope = gain * inverse deviation * dscale / N,
// the norm's usual gradient becomes
//   dscale = inverse deviation * (the row sums of dy'u times W, element by element)
//   dW = gain dy'u - N slope W covariance
//   dx = (dy - its mean) gain W - u W' slope W.
FoldedBackward::FoldedBackward(PassBuilder& builder, const Fold& fold, const Value& dy,
                               const Value& dy_sum)
    : builder_(&builder), fold_(&fold), dy_(dy) {
  const Algebra algebra(builder, fold);
  const auto product = [&](const Value& a, const Value& b) { return algebra.apply(kMul, a, b); };
  const Value mean = builder.stored(fold.centred_mean), count = algebra.count();
  const Value inverse = algebra.transposed(builder.stored(fold.norm->inverse_deviation));
  const Value scale = algebra.transposed(builder.stored(fold.norm->scale));
  const Value w = builder.stored(builder.network().filter_of(*fold.convolution));
  const Value sums = algebra.transposed(dy_sum);

  const Value uncentred = algebra.transposed_times(dy, builder.stored(fold.centred));
  const Value moments = algebra.apply(kSub, uncentred, product(sums, mean));
  const Value dscale = product(algebra.row_sums(product(moments, w)), inverse);
  const Value gain = product(scale, inverse), pull = product(product(gain, inverse), dscale);
  builder.compute(builder.place_for_gradient(fold.convolution->w), kSub,
                  {product(moments, gain), product(builder.stored(fold.spread), pull)});
  const Value left = product(w, gain), sloped = product(w, algebra.apply(kDiv, pull, count));
  builder.graph().assign(builder.place_for_gradient(fold.norm->scale), algebra.transposed(dscale));
  left_ = as_factor(left);
  right_ = as_factor(algebra.transposed_times(algebra.widened(w), sloped));

  // From the rounded factors, so that the means cancel as the kernels will see them.
  const auto through = [&](const Value& row, const Factor& factor) {
    return product(algebra.row_times(row, factor.matrix), factor.unit);
  };
  const Value of_dy = algebra.apply(kDiv, through(dy_sum, left_), count);
  bias_ = algebra.apply(kSub, through(mean, right_), of_dy);
}

// fp16 has too few exponents for a small scale, or for what follows a gradient's size.
FoldedBackward::Factor FoldedBackward::as_factor(const Value& matrix) const {
  const DataType type = builder_->stored(fold_->centred).type();
  const Algebra algebra(*builder_, *fold_);
  Value unit = number(1, matrix);
  if (type == DataType::kFloat16) {
    const Value largest =
        builder_->graph().reduce(Combine::kAmax, matrix, matrix_dims(1, 1, matrix));
    unit = algebra.apply(kMaxNan, largest, constant(1e-30));
  }
  const Value scaled = algebra.apply(kDiv, matrix, unit);
  return {builder_->compute(builder_->graph().temporary_like(matrix, type), kConvert, {scaled}),
          unit};
}

Value FoldedBackward::source_gradient() const {
  PassBuilder& builder = *builder_;
  const Algebra algebra(builder, *fold_);
  const TensorId x = fold_->centred;
  const auto through = [&](const Value& images, const Factor& factor) {
    const Value sums = algebra.times(images, factor.matrix, builder.temporary(x));
    return builder.compute(builder.wide_temporary(x), kMul, {sums, factor.unit});
  };
  const Value rest = builder.finished(
      builder.compute(builder.temporary(x), kSub, {bias_, through(builder.stored(x), right_)}));
  return builder.compute(builder.temporary(x), kAdd, {through(dy_, left_), rest});
}

}  // namespace glassdnn::graph::network
