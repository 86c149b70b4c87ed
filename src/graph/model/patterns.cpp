// Each pattern replaces only its last node. Those before it go once nothing else reads them.

#include <cmath>

#include "graph/links.h"
#include "graph/model/compile.h"
#include "graph/rewriter.h"

namespace glassdnn::graph::model {
namespace {

using enum Operator;

class Recognizer {
 public:
  Recognizer(const Graph& graph, bool will_narrow)
      : links_(graph), graph_(graph), will_narrow_(will_narrow) {}

  void add(const Node& node) {
    const auto* product = std::get_if<MatmulNode>(&node);
    const auto* pointwise = std::get_if<PointwiseNode>(&node);
    if (product != nullptr && add_attention(*product)) return;
    if (pointwise != nullptr && add_layer_norm(*pointwise)) return;
    const auto* concat = std::get_if<ConcatNode>(&node);
    graph_.add(concat == nullptr ? node : rejoined(*concat));
  }

  Graph finish() { return graph_.finish(); }

 private:
  template <class Kind>
  const Kind* writer(const Value& value) const {
    return std::get_if<Kind>(links_.writer(value));
  }

  const PointwiseNode* writer(const Value& value, Operator operation) const {
    const auto* node = writer<PointwiseNode>(value);
    return node != nullptr && node->operation == operation ? node : nullptr;
  }

  // How many parts, from the first on, are all the slices of one value in order. 0 if they are not.
  size_t slices_of_a_whole(std::span<const Value> parts, int axis) const {
    const auto* first = writer<SliceNode>(parts.front());
    int64_t end = 0;
    for (size_t count = 0; count < parts.size();) {
      const auto* slice = writer<SliceNode>(parts[count]);
      if (slice == nullptr || slice->x != first->x || slice->start[axis] != end ||
          !slice->step.all_equal(1)) {
        break;
      }
      end += parts[count++].dims()[axis];
      Dims covered = slice->y.dims();
      covered[axis] = end;
      if (covered == first->x.dims()) return count;
    }
    return 0;
  }

  // YOLO concatenates both halves of a split tensor. Only the whole can be computed in place.
  ConcatNode rejoined(const ConcatNode& given) const {
    ConcatNode node = given;
    node.inputs.clear();
    for (std::span rest(given.inputs); !rest.empty();) {
      const size_t count = slices_of_a_whole(rest, node.axis);
      node.inputs.push_back(count == 0 ? rest.front() : writer<SliceNode>(rest.front())->x);
      rest = rest.subspan(std::max<size_t>(count, 1));
    }
    return node;
  }

  // No flash kernel takes other attention, and two matmuls may use TF32. They stay unless their
  // scores would take gigabytes.
  bool is_better_fused(const Value& q, const Value& v, const Value& scores) const {
    constexpr int64_t kMostScores = 1 << 29;
    const auto has_tuned_size = [](const Value& x) {
      return x.dims()[3] % 8 == 0 && x.dims()[3] <= 256;
    };
    const bool has_16_bits = is_half(q.type()) || (will_narrow_ && q.type() == DataType::kFloat32);
    return (has_16_bits && has_tuned_size(q) && has_tuned_size(v)) ||
           scores.tensor.elements() > kMostScores;
  }

  // The value before any positive constant factors, which go into `scale`.
  Value unscaled(const Value& value, double& scale) const {
    const auto* node = writer<PointwiseNode>(value);
    if (node == nullptr || (node->operation != kMul && node->operation != kDiv)) return value;
    const bool is_first = node->operation == kMul && node->inputs[0].is_constant();
    const Value &by = node->inputs[is_first ? 0 : 1], &rest = node->inputs[is_first ? 1 : 0];
    if (!by.is_constant() || rest.is_constant() || rest.dims() != value.dims() ||
        rest.type() != value.type() || !std::isnormal(by.number) || by.number < 0) {
      return value;
    }
    scale *= node->operation == kMul ? by.number : 1 / by.number;
    return rest;
  }

  // PyTorch puts zeros in place of the NaN of a wholly masked row, as fused attention does.
  Value without_nan_guard(const Value& value) const {
    const PointwiseNode* guard = writer(value, kSelect);
    const PointwiseNode* test = guard == nullptr ? nullptr : writer(guard->inputs[2], kNotEqual);
    if (test == nullptr) return value;
    const Value &fill = guard->inputs[0], &x = guard->inputs[1];
    const bool guards = fill.is_constant() && fill.number == 0 && test->inputs == std::vector{x, x};
    return guards ? x : value;
  }

  // k, from k'. PyTorch transposes it with its first two axes merged, which would take a copy.
  Value untransposed(const Value& keys) {
    const Dims dims{keys.dims()[0], keys.dims()[1], keys.dims()[3], keys.dims()[2]};
    const auto* split = writer<ReshapeNode>(keys);
    const auto* turn = split == nullptr ? nullptr : writer<TransposeNode>(split->x);
    const auto* merge = turn == nullptr ? nullptr : writer<ReshapeNode>(turn->x);
    if (merge != nullptr && turn->permutation == Dims{0, 2, 1} && merge->x.dims() == dims &&
        merge->y.dims().from(1) == dims.from(2)) {
      return merge->x;
    }
    Value k = graph_.temporary(Tensor::channels_first(keys.type(), dims));
    graph_.add(TransposeNode{keys, k, {0, 1, 3, 2}});
    return k;
  }

  // softmax(scale * q k' + bias) v
  bool add_attention(const MatmulNode& last) {
    const auto* softmax = writer<SoftmaxNode>(without_nan_guard(last.a));
    if (softmax == nullptr || last.c.tensor.rank() != 4) return false;
    const PointwiseNode* sum = writer(softmax->x, kAdd);
    if (sum == nullptr) return add_attention(last, softmax->x, nullptr);
    const Value &a = sum->inputs[0], &b = sum->inputs[1];
    return add_attention(last, a, &b) || add_attention(last, b, &a);
  }

  bool add_attention(const MatmulNode& last, const Value& scores, const Value* bias) {
    double scale = 1;
    const auto* first = writer<MatmulNode>(unscaled(scores, scale));
    if (first == nullptr || scores.dims() != last.a.dims() ||
        (bias != nullptr && bias->is_constant()))
      return false;
    const Value q = unscaled(first->a, scale), keys = unscaled(first->b, scale), v = last.b;
    const Dims& o = last.c.dims();
    for (const Value* operand : {&q, &keys, &v}) {
      if (part_of(operand->dims(), 0, 2) != part_of(o, 0, 2)) return false;
    }
    if (!std::isnormal(round_to(compute_type_of(q.type()), scale)) ||
        !is_better_fused(q, v, scores))
      return false;

    const auto dense = [&](DataType type, const Dims& dims) {
      return graph_.temporary(Tensor::channels_first(type, dims));
    };
    // Heads lie side by side, so that merging them afterwards takes no copy.
    SdpaNode node{.q = q,
                  .k = untransposed(keys),
                  .v = v,
                  .o = graph_.temporary(dense_in_order(q.type(), o, {0, 2, 1, 3})),
                  .scale = constant(scale, compute_type_of(q.type()))};
    if (bias != nullptr) {
      const Value term = dense(bias->type(), bias->dims().padded_to(4, 1));
      graph_.add(ReshapeNode{*bias, term, true});
      node.scores = dense(node.scale.type(), scores.dims());
      node.modified = dense(node.scale.type(), scores.dims());
      node.modifiers = {PointwiseNode{kAdd, {node.scores, term}, node.modified, node.scale.type()}};
    }
    graph_.add(node);
    graph_.add(ReshapeNode{node.o, last.c, true});
    return true;
  }

  // What a value is the mean of, or null.
  const Value* averaged(const Value& value) const {
    const auto* node = writer<ReductionNode>(value);
    return node != nullptr && node->operation == Reduction::Operation::kAverage ? &node->x
                                                                                : nullptr;
  }

  // Fills in the node if y = d / sqrt(mean(d * d) + epsilon), where d = x - mean(x).
  bool is_normalized(const Value& y, NormNode& node) {
    const PointwiseNode* quotient = writer(y, kDiv);
    if (quotient == nullptr) return false;
    const Value& d = quotient->inputs[0];
    const PointwiseNode *centring = writer(d, kSub), *root = writer(quotient->inputs[1], kSqrt);
    const PointwiseNode* sum = root == nullptr ? nullptr : writer(root->inputs[0], kAdd);
    if (centring == nullptr || sum == nullptr || !sum->inputs[1].is_constant()) return false;
    const Value &x = centring->inputs[0], &mean = centring->inputs[1], &variance = sum->inputs[0];
    const Value *terms = averaged(mean), *squares = averaged(variance);
    const PointwiseNode* squaring = squares == nullptr ? nullptr : writer(*squares, kMul);
    if (terms == nullptr || *terms != x || squaring == nullptr ||
        squaring->inputs != std::vector{d, d} || variance.dims() != mean.dims() ||
        x.dims() != node.y.dims() || x.tensor.rank() < 2) {
      return false;
    }
    node.x = x;
    node.epsilon = sum->inputs[1];
    node.inverse_deviation = graph_.temporary_like(mean, compute_type_of(x.type()));
    return true;
  }

  // Splits `operation` into its parameter, which is a stored tensor, and its other input.
  const Value* beside_parameter(const Value& y, Operator operation, Value& parameter) const {
    const PointwiseNode* node = writer(y, operation);
    if (node == nullptr || node->inputs[0].is_device() == node->inputs[1].is_device())
      return nullptr;
    const bool is_first = node->inputs[0].is_device();
    parameter = node->inputs[is_first ? 0 : 1];
    return &node->inputs[is_first ? 1 : 0];
  }

  // With a scale and a bias, with a scale alone, or with neither.
  bool add_layer_norm(const PointwiseNode& last) {
    NormNode node{.pass = NormNode::Pass::kTraining, .y = last.y};
    const Value* inner = &last.y;
    if (const Value* rest = beside_parameter(*inner, kAdd, node.bias)) inner = rest;
    if (const Value* rest = beside_parameter(*inner, kMul, node.scale)) inner = rest;
    if (!is_normalized(*inner, node)) return false;
    for (Value* parameter : {&node.scale, &node.bias}) {
      if (!parameter->present()) continue;
      const Dims dims = parameter->dims().padded_to(node.x.tensor.rank(), 1);
      const Value given = std::exchange(
          *parameter, graph_.temporary(Tensor::channels_first(parameter->type(), dims)));
      graph_.add(ReshapeNode{given, *parameter, true});
    }
    graph_.add(node);
    return true;
  }

  Links links_;
  Rewriter graph_;
  bool will_narrow_;
};

}  // namespace

Graph recognize_patterns(const Graph& graph, bool will_narrow) {
  Recognizer recognizer(graph, will_narrow);
  for (const Node& node : graph) recognizer.add(node);
  return recognizer.finish();
}

}  // namespace glassdnn::graph::model
