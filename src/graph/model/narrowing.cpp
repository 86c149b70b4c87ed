#include "graph/model/narrowing.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "graph/links.h"
#include "graph/rewriter.h"

namespace glassdnn::graph::model {
namespace {

using enum Operator;
constexpr DataType kWide = DataType::kFloat32, kNarrow = DataType::kFloat16;

enum class Range : uint8_t {
  kFits,
  kUnsure,  // It is stored in fp32, and rounded only as a product's factor.
  kMisfit,  // It is never rounded.
};

bool fits(double largest) {
  return largest == 0 || std::isinf(largest) ||
         (largest >= kLeastFitting && largest <= kMostFitting);
}

template <class... Kinds>
bool is_any(const Node& node) {
  return (std::holds_alternative<Kinds>(node) || ...);
}

bool applies(const Node& node, std::initializer_list<Operator> operations) {
  const auto* pointwise = std::get_if<PointwiseNode>(&node);
  return pointwise != nullptr && std::ranges::count(operations, pointwise->operation) > 0;
}

bool only_moves_elements(const Node& node) {
  return is_any<ReshapeNode, TransposeNode, SliceNode, ConcatNode>(node) ||
         applies(node, {kConvert});
}

bool divides_by_a_tensor(const Node& node) {
  return applies(node, {kReciprocal, kRsqrt}) ||
         (applies(node, {kDiv}) && !std::get<PointwiseNode>(node).inputs[1].is_constant());
}

// Other data or extents than the samples' could take its result far from theirs.
bool is_volatile(const Node& node) {
  using Combine = Reduction::Operation;
  if (const auto* reduction = std::get_if<ReductionNode>(&node)) {
    return reduction->operation != Combine::kAverage && reduction->operation != Combine::kMin &&
           reduction->operation != Combine::kMax;
  }
  const auto* pointwise = std::get_if<PointwiseNode>(&node);
  return is_any<SoftmaxNode>(node) || applies(node, {kExp, kPow}) || divides_by_a_tensor(node) ||
         (applies(node, {kMul}) && pointwise->inputs[0] == pointwise->inputs[1]);
}

// Whether it can make much of an input's rounding: of a large angle or position, of a small number
// that sinks to 0, or of one near a threshold. Leaky ReLUs and the like test only the sign.
bool needs_all_bits(const Node& node) {
  const auto* pointwise = std::get_if<PointwiseNode>(&node);
  if (pointwise != nullptr && is_comparison(pointwise->operation))
    return !pointwise->inputs[1].is_constant() || pointwise->inputs[1].number != 0;
  return divides_by_a_tensor(node) ||
         applies(node, {kSin, kCos, kFloor, kCeil, kMod, kFloorMod, kLog, kSqrt, kPow});
}

// Empty unless the node is a product or attention.
std::vector<Value*> factors_of(Node& node) {
  if (auto* attention = std::get_if<SdpaNode>(&node))
    return {&attention->q, &attention->k, &attention->v};
  if (auto* matmul = std::get_if<MatmulNode>(&node)) return {&matmul->a, &matmul->b};
  if (auto* convolution = std::get_if<ConvolutionNode>(&node)) return convolution->ports().inputs;
  return {};
}

// Such a product gains nothing from tensor cores, and is how models turn positions into angles.
bool is_shallow(const Node& node) {
  constexpr int64_t kLeastK = 8;
  const auto* matmul = std::get_if<MatmulNode>(&node);
  return matmul != nullptr && matmul->a.dims()[matmul->a.tensor.rank() - 1] < kLeastK;
}

class Narrower {
 public:
  Narrower(Graph& graph, std::vector<std::shared_ptr<const Bytes>>& constants)
      : nodes_(&graph), constants_(&constants), copies_(constants.size()), graph_(graph) {}

  Graph run(const Narrowing& narrowing, const std::set<int64_t>& misfits) {
    for (const int64_t uid : misfits) ranges_[uid] = Range::kMisfit;
    judge_constants(narrowing);
    for (Node& node : *nodes_) judge(node);
    for (Node& node : *nodes_ | std::views::reverse) keep_inputs_exact(node);
    for (Node& node : *nodes_) rewrite(node);
    return graph_.finish();
  }

 private:
  Range range_of(const Value& value) const {
    if (value.is_constant())
      return fits(std::abs(number_of(value))) ? Range::kFits : Range::kUnsure;
    if (value.type() != kWide) return size_of(value.type()) <= 2 ? Range::kFits : Range::kUnsure;
    const auto found = ranges_.find(value.uid);
    return found == ranges_.end() ? Range::kUnsure : found->second;
  }

  Range worst_of(const auto& values) const {
    Range worst = Range::kFits;
    for (const Value* value : values) {
      if (value->present()) worst = std::max(worst, range_of(*value));
    }
    return worst;
  }

  // Biases and the like are small, and their readers take fp32 at no cost.
  void judge_constants(const Narrowing& narrowing) {
    auto known = narrowing.weights;  // Each reader of a constant has a UID of its own.
    for (const Node& node : *nodes_) {
      for (const Value* input : inputs_of(node)) {
        if (!input->is_device() || input->type() != kWide) continue;
        const Bytes* elements = (*constants_)[input->uid].get();
        if (elements == nullptr) continue;
        if (is_any<PointwiseNode, NormNode>(node)) exact_.insert(input->uid);
        const auto [copy, is_new] = known.try_emplace(elements);
        if (is_new) copy->second = narrowed(*elements);
        copies_[input->uid] = copy->second;
        ranges_[input->uid] = copy->second ? Range::kFits : Range::kMisfit;
      }
    }
  }

  bool multiplies_in_fp16(Node& node) const {
    const std::vector<Value*> factors = factors_of(node);
    return !factors.empty() && factors[0]->type() == kWide && !is_shallow(node) &&
           worst_of(factors) != Range::kMisfit;
  }

  Range range_of_result(Node& node) const {
    if (!factors_of(node).empty()) return multiplies_in_fp16(node) ? Range::kFits : Range::kUnsure;
    if (const auto* load = std::get_if<PagedLoadNode>(&node)) return range_of(load->container);
    if (const auto* norm = std::get_if<NormNode>(&node))
      return std::min(Range::kUnsure, worst_of(std::array{&norm->scale, &norm->bias}));
    // Unlike ports_of(), this lists constants.
    const Range worst =
        worst_of(std::visit([](auto& typed) { return typed.ports(); }, node).inputs);
    if (only_moves_elements(node)) return worst;
    return is_volatile(node) ? Range::kUnsure : std::min(Range::kUnsure, worst);
  }

  // A node's other results are statistics, which stay in fp32.
  void judge(Node& node) {
    const Value& y = *outputs_of(node).front();
    if (y.is_virtual()) ranges_.try_emplace(y.uid, range_of_result(node));
    if (is_any<MatmulNode>(node)) sums_.insert(y.uid);
    // Gemm's sums before alpha are none of the model's tensors, so no sample has shown their range.
    if (applies(node, {kMul})) {
      const std::vector<Value>& inputs = std::get<PointwiseNode>(node).inputs;
      if (inputs[1].is_constant() && sums_.contains(inputs[0].uid)) exact_.insert(inputs[0].uid);
    }
  }

  // What needs fp32 has it from the last product or norm on.
  void keep_inputs_exact(Node& node) {
    const Value& y = *outputs_of(node).front();
    const bool passes_on = exact_.contains(y.uid) || range_of(y) == Range::kMisfit;
    const bool needs_them = factors_of(node).empty()
                                ? needs_all_bits(node) || (passes_on && !is_any<NormNode>(node))
                                : !multiplies_in_fp16(node);
    if (!needs_them) return;
    for (const Value* input : inputs_of(node)) exact_.insert(input->uid);
  }

  void retype(Value& value) {
    if (value.type() != kWide || range_of(value) != Range::kFits || exact_.contains(value.uid))
      return;
    value.tensor = Tensor(kNarrow, value.dims(), value.tensor.strides());
    if (value.is_device()) (*constants_)[value.uid] = copies_[value.uid];
  }

  // All products share one rounded copy.
  void round(Value& factor) {
    const auto [copy, is_new] = rounded_.try_emplace(factor.uid, factor);
    if (is_new) graph_.convert_input(copy->second, kNarrow);
    factor = copy->second;
  }

  void rewrite(Node& node) {
    const bool rounds = multiplies_in_fp16(node);
    const Ports ports = ports_of(node);
    for (Value* input : ports.inputs) retype(*input);
    for (Value* output : ports.outputs) retype(*output);
    if (rounds) {
      for (Value* factor : factors_of(node)) round(*factor);
      if (auto* attention = std::get_if<SdpaNode>(&node))
        graph_.convert_output(attention->o, kNarrow);
    }
    graph_.add(std::move(node));
  }

  Graph* nodes_;
  // These are all by UID.
  std::vector<std::shared_ptr<const Bytes>>* constants_;
  std::vector<std::shared_ptr<const Bytes>> copies_;
  std::map<int64_t, Range> ranges_;
  std::set<int64_t> exact_;  // They stay in fp32 although they may fit.
  std::set<int64_t> sums_;
  std::map<int64_t, Value> rounded_;
  Rewriter graph_;
};

}  // namespace

std::shared_ptr<const Bytes> narrowed(const Bytes& elements) {
  const int64_t count = std::ssize(elements) / size_of(kWide);
  const auto copy = std::make_shared<Bytes>(count * size_of(kNarrow));
  double largest = 0;
  for (int64_t index = 0; index < count; ++index) {
    const double element = load_element(kWide, elements.data(), index);
    if (std::isfinite(element)) largest = std::max(largest, std::abs(element));
    store_element(kNarrow, copy->data(), index, element);
  }
  return fits(largest) ? copy : nullptr;
}

Graph narrow(Graph graph, const Narrowing& narrowing, const std::set<int64_t>& misfits,
             std::vector<std::shared_ptr<const Bytes>>& constants) {
  return Narrower(graph, constants).run(narrowing, misfits);
}

}  // namespace glassdnn::graph::model
