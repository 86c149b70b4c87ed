#include "graph/attention_expansion.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "graph/attention_idioms.h"
#include "graph/attention_matcher.h"
#include "graph/links.h"
#include "graph/rewriter.h"

namespace glassdnn::graph {
namespace {

using enum Operator;
using Combine = Reduction::Operation;

constexpr int kRows = 2, kColumns = 3;
constexpr DataType kInt = DataType::kInt32;

Value hidden_score() { return constant(-HUGE_VAL); }

// The modifiers' virtual results get UIDs of their own, since two nodes may share a subgraph.
void make_private(SdpaNode& node, Rewriter& graph) {
  std::map<int64_t, int64_t> uids{{node.scores.uid, graph.temporary(node.scores.tensor).uid}};
  for (const Node& modifier : node.modifiers) {
    for (const Value* output : outputs_of(modifier)) {
      if (output->is_virtual()) uids[output->uid] = graph.temporary(output->tensor).uid;
    }
  }
  const auto rename = [&](Value* value) {
    if (const auto found = uids.find(value->uid); found != uids.end()) value->uid = found->second;
  };
  for (Node& modifier : node.modifiers) {
    const Ports ports = ports_of(modifier);
    std::ranges::for_each(ports.inputs, rename);
    std::ranges::for_each(ports.outputs, rename);
  }
  rename(&node.scores);
  rename(&node.modified);
}

class Expander {
 public:
  Expander(const Graph& original, Matching matching)
      : links_(original), graph_(original), matching_(matching) {}

  // `may_be_attention` has even a plain softmax spelled out.
  void add(Node node, bool may_be_attention) {
    if (const auto* mask = std::get_if<BandMaskNode>(&node)) return spell_out(*mask);
    if (const auto* softmax = std::get_if<SoftmaxNode>(&node)) {
      const bool is_plain = !softmax->sink.present() && outputs_of(node).size() == 1;
      if (may_be_attention || !is_plain) return spell_out(*softmax);
    }
    if (auto* attention = std::get_if<SdpaNode>(&node)) {
      copy_overwritten_inputs(node, graph_);
      return add_operation(std::move(*attention));
    }
    graph_.add(std::move(node));
  }

  Graph finish() {
    for (const auto& [uid, node] : differences_) graph_.add(node);
    return graph_.finish();
  }

 private:
  Value dense(DataType type, const Dims& dims) {
    return graph_.temporary(Tensor::channels_first(type, dims));
  }

  // The same value for the same totals, by which the matcher knows that two masks agree.
  Value each_of(const Lengths& lengths) {
    const Value& totals = lengths.totals;
    if (!totals.present()) return lengths.each;
    if (!differences_.contains(totals.uid)) {
      differences_[totals.uid] = {totals, dense(kInt, {totals.dims()[0] - 1, 1, 1, 1})};
    }
    return differences_[totals.uid].y;
  }

  void spell_out(const BandMaskNode& node) {
    const bool is_left = node.left.present();
    Value own = graph_.index(node.x, is_left ? kColumns : kRows);
    const auto shift = [&](Operator operation, const Value& by) {
      if (!by.present()) return;
      graph_.compute_in(is_integer(own.type()) ? held_type_of(by.type()) : own.type());
      own = graph_.apply(operation, {own, by});
    };
    shift(is_left ? kSub : kAdd, each_of(node.keys));
    shift(is_left ? kAdd : kSub, each_of(node.queries));
    shift(kAdd, is_left ? node.left : node.right);
    graph_.compute_in(kInt);
    const Value other = graph_.index(node.x, is_left ? kRows : kColumns);
    const Value is_visible = graph_.apply(node.comparison, {own, other});
    graph_.add(PointwiseNode{kSelect,
                             {node.x, node.fill.present() ? node.fill : hidden_score(), is_visible},
                             node.y,
                             held_type_of(node.x.type())});
  }

  void spell_out(const SoftmaxNode& node) {
    const DataType real = compute_type_of(node.x.type());
    graph_.compute_in(real);
    const Dims rows = row_dims(node.x.dims());
    Value max = graph_.reduce(Combine::kMax, node.x, rows);
    if (node.sink.present()) max = graph_.apply(kMaxNan, {max, node.sink});
    const auto power = [&](const Value& x) {
      return graph_.apply(kExp, {graph_.apply(kSub, {x, max})});
    };
    const Value powers = power(node.x);
    Value sum = graph_.reduce(Combine::kAdd, powers, rows);
    if (node.sink.present()) sum = graph_.apply(kAdd, {sum, power(node.sink)});
    graph_.add(PointwiseNode{kDiv, {powers, sum}, node.y, real});
    Value stats = graph_.apply(kAdd, {max, graph_.apply(kLog, {sum})});
    if (node.log2_stats) stats = graph_.apply(kMul, {stats, constant(std::numbers::log2e, real)});
    graph_.assign(node.stats, stats);
    graph_.assign(node.max, max);
    graph_.assign(node.sum, sum);
  }

  // Gives each operand a type and a form that the problem takes.
  void convert_operands(SdpaNode& node) {
    DataType type = factor_type(node.q, node.k, DataType::kFloat32);
    if (is_integer(type)) type = DataType::kFloat32;
    const DataType real = compute_type_of(type);
    const auto convert = [&](std::initializer_list<Value*> values, DataType to, bool are_results,
                             bool is_list = false) {
      for (Value* value : values) {
        const Tensor& own = value->tensor;
        const bool is_stored = value->is_device() || value->is_virtual();
        const bool is_dense =
            !value->ragged_offsets && !own.repeats_elements() && own.span() == own.elements();
        if (!value->present() ||
            (own.type() == to && is_stored && value->lanes == 1 && (is_dense || !is_list))) {
          continue;
        }
        const Value given = std::exchange(*value, graph_.temporary_like(*value, to));
        are_results ? graph_.assign(given, *value) : graph_.assign(*value, given);
      }
    };
    const bool is_forward = node.direction == Direction::kForward;
    convert({&node.q, &node.k, &node.v, &node.d_o}, type, false);
    convert({&node.dq, &node.dk, &node.dv}, type, true);
    convert({&node.o}, type, is_forward);
    convert({&node.stats, &node.max, &node.sum}, real, is_forward);
    convert({&node.k_pages, &node.v_pages}, kInt, false);
    convert({&node.queries.each, &node.keys.each}, kInt, false, true);
    convert({&node.sink}, real, false, true);
    if (!node.scale.is_host() && !node.scale.is_constant()) convert({&node.scale}, real, false);
  }

  void add_operation(SdpaNode node) {
    for (Value* statistic : {&node.stats, &node.max, &node.sum}) {
      if (statistic->is_virtual() && links_.readers(*statistic).empty()) *statistic = {};
    }
    const std::array given{node.queries.each, node.keys.each};
    convert_operands(node);
    if (node.scores.present()) make_private(node, graph_);
    Graph modifiers = graph_.aside([&] {
      for (Node& modifier : node.modifiers) {
        // A mask must follow the node's lengths, if those were converted.
        for (Value* input : ports_of(modifier).inputs) {
          if (*input == given[0]) *input = node.queries.each;
          if (*input == given[1]) *input = node.keys.each;
        }
        add(std::move(modifier), true);
      }
    });
    node.queries = {each_of(node.queries)};
    node.keys = {each_of(node.keys)};
    node.modifiers.clear();
    for (const auto& [uid, lengths] : differences_) node.modifiers.emplace_back(lengths);
    node.modifiers.insert(node.modifiers.end(), modifiers.begin(), modifiers.end());

    if (node.mask_dump.present()) draw_mask(node, node.mask_dump);
    if (node.dsink.present()) add_sink_gradient(node);
    if (auto fused = match_attention(node, matching_)) return graph_.add(*std::move(fused));
    if (node.direction == Direction::kBackward) {
      fail(Status::kUnsupportedGraph,
           "no engine takes the backward pass for the queries {}: its subgraph may only add a bias "
           "and ALiBi, and mask a band with minus infinity",
           to_string(node.q));
    }
    for (Node& modifier : modifiers) graph_.add(std::move(modifier));
    spell_out(node);
  }

  void draw_mask(const SdpaNode& node, const Value& mask) {
    if (node.keep == 1) return graph_.assign(mask, constant(1));
    graph_.add(PointwiseNode{
        kBernoulli, {node.seed, node.offset, constant(node.keep, DataType::kFloat64)}, mask});
  }

  void add_sink_gradient(const SdpaNode& node) {
    graph_.compute_in(node.stats.type());
    const Value delta =
        graph_.reduce(Combine::kAdd, graph_.apply(kMul, {node.d_o, node.o}), node.stats.dims());
    const Value weight = graph_.apply(kExp, {graph_.apply(kSub, {node.sink, node.stats})});
    const Value terms = attention::sink_gradient_terms(graph_.apply(kMul, {weight, delta}),
                                                       node.stats, node.queries.each, graph_);
    graph_.reduce_into(node.dsink, Combine::kAdd, terms);
  }

  // Keys or values, as batch x heads x positions x size.
  Value load_pages(const SdpaNode& node, const Value& rows, const Value& table) {
    if (!table.present()) return rows;
    const Dims scores = node.score_dims();
    Value lengths = node.keys.each;
    if (!lengths.present()) {
      lengths = dense(kInt, {scores[0], 1, 1, 1});
      graph_.assign(lengths, constant(static_cast<double>(scores[kColumns]), kInt));
    }
    Value y = dense(rows.type(), {scores[0], rows.dims()[1], scores[kColumns], rows.dims()[3]});
    graph_.add(PagedLoadNode{rows, table, lengths, y});
    return y;
  }

  // Repeats each bit of the mask for its block of scores.
  Value block_mask(const SdpaNode& node) {
    constexpr int64_t kBlock = Attention::kMaskBlock, kBits = 8;
    const Dims scores = node.score_dims(), bytes = node.block_mask.dims();
    const int64_t rows = ceil_div(scores[kRows], kBlock);
    const int64_t columns = ceil_div(scores[kColumns], kBlock * kBits);
    const Value split = dense(kInt, {bytes[0], bytes[1], bytes[2], 1, bytes[3], 1, 1});
    const Value blocks = dense(kInt, {bytes[0], bytes[1], rows, kBlock, columns, kBits, kBlock});
    const Value merged = dense(kInt, {bytes[0], bytes[1], rows * kBlock, columns * kBits * kBlock});
    Value mask = dense(kInt, {bytes[0], bytes[1], scores[kRows], scores[kColumns]});
    graph_.add(ReshapeNode{node.block_mask, split, true});
    // Bit k is set if the remainder by 2^(k + 1) is at least 2^k. Rounding makes pow() exact.
    graph_.compute_in(kInt);
    const Value weight = graph_.apply(kPow, {constant(2), graph_.index(blocks, 5)});
    const Value rest = graph_.apply(kFloorMod, {split, graph_.apply(kAdd, {weight, weight})});
    graph_.add(PointwiseNode{kGreaterEqual, {rest, weight}, blocks, kInt});
    graph_.add(ReshapeNode{blocks, merged, true});
    graph_.add(SliceNode{merged, mask, Dims::filled(4, 0), mask.dims(), Dims::filled(4, 1)});
    return mask;
  }

  // The forward pass, around modifiers that are in the graph already.
  void spell_out(const SdpaNode& node) {
    const DataType real = compute_type_of(node.q.type());
    const Dims dims = node.score_dims();
    const Value &queries = node.queries.each, &keys = node.keys.each;
    const Value k = load_pages(node, node.k, node.k_pages);
    const Value transposed = dense(k.type(), {dims[0], k.dims()[1], k.dims()[3], dims[kColumns]});
    graph_.add(TransposeNode{k, transposed, {0, 1, 3, 2}});
    Value scores = dense(real, dims);
    graph_.add(MatmulNode{.a = node.q,
                          .b = transposed,
                          .c = scores,
                          .m_override = queries,
                          .n_override = keys,
                          .precision = real});
    graph_.compute_in(real);
    if (node.scale.present()) scores = graph_.apply(kMul, {scores, node.scale});
    if (node.scores.present()) {
      graph_.assign(node.scores, scores);
      scores = node.modified;
    }
    const auto hide_unless = [&](const Value& is_visible) {
      graph_.compute_in(real);
      scores = graph_.apply(kSelect, {scores, hidden_score(), is_visible});
    };
    if (node.block_mask.present()) hide_unless(block_mask(node));
    if (queries.present()) hide_unless(graph_.apply(kLess, {graph_.index(scores, kRows), queries}));
    if (keys.present()) hide_unless(graph_.apply(kLess, {graph_.index(scores, kColumns), keys}));

    // A query that is padding sees no sink either.
    Value sink = node.sink;
    if (sink.present() && queries.present()) {
      const Value query = graph_.index(dense(kInt, row_dims(dims)), kRows);
      sink = graph_.apply(kSelect, {sink, hidden_score(), graph_.apply(kLess, {query, queries})});
    }
    Value weights = dense(real, dims);
    spell_out(SoftmaxNode{scores, sink, weights, node.stats, node.max, node.sum, node.log2_stats});
    if (node.keep < 1) {
      const Value mask = dense(real, dims);
      draw_mask(node, mask);
      weights = graph_.apply(kMul, {graph_.apply(kMul, {weights, mask}), constant(1 / node.keep)});
    }
    graph_.add(MatmulNode{.a = weights,
                          .b = load_pages(node, node.v, node.v_pages),
                          .c = node.o,
                          .m_override = queries,
                          .k_override = keys,
                          .precision = real});
  }

  Links links_;
  Rewriter graph_;
  Matching matching_;
  std::map<int64_t, LengthsNode> differences_;  // By the UID of the totals.
};

}  // namespace

Graph expand_attention(Graph graph, Matching matching) {
  if (count_of<SdpaNode>(graph) + count_of<SoftmaxNode>(graph) + count_of<BandMaskNode>(graph) ==
      0) {
    return graph;
  }
  const bool may_be_attention = matching != Matching::kLiteral && count_of<MatmulNode>(graph) >= 2;
  Expander expander(graph, matching);
  for (const Node& node : graph) expander.add(node, may_be_attention);
  return expander.finish();
}

}  // namespace glassdnn::graph
