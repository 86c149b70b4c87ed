#include "graph/attention_matcher.h"

#include <algorithm>
#include <map>
#include <numbers>

#include "base/log.h"
#include "graph/attention_scores.h"
#include "graph/links.h"

namespace glassdnn::graph {
namespace attention {
namespace {

using enum Attention::Operand;
using enum Scores::Axis;
constexpr auto kSumOf = Reduction::Operation::kAdd;

void match_operation(const SdpaNode& node, Builder& builder) {
  using Operands = std::initializer_list<std::pair<Attention::Operand, const Value*>>;
  Attention& problem = builder.problem();
  const bool is_backward = node.direction == Direction::kBackward;
  if (is_backward) problem.pass = Attention::Pass::kBackward;
  const auto take = [&](Operands operands, bool are_results) {
    for (const auto& [operand, value] : operands) {
      if (!value->present()) continue;
      are_results ? builder.result(operand, *value) : builder.input(operand, *value);
    }
  };
  take({{kQ, &node.q}, {kK, &node.k}, {kV, &node.v}, {kDo, &node.d_o}}, false);
  take({{kKPages, &node.k_pages}, {kVPages, &node.v_pages}, {kBlockMask, &node.block_mask}}, false);
  take({{kO, &node.o}, {kStats, &node.stats}}, !is_backward);
  take({{kMax, &node.max}, {kSum, &node.sum}, {kDbias, &node.dbias}}, true);
  take({{kDq, &node.dq}, {kDk, &node.dk}, {kDv, &node.dv}}, true);
  problem.log2_stats = node.log2_stats && node.stats.present();
  if (node.queries.each.present()) builder.array(kQueryLengths, node.queries.each);
  if (node.keys.each.present()) builder.array(kKeyLengths, node.keys.each);
  if (node.sink.present() && !is_backward) builder.array(kSink, node.sink);
  builder.factor(Attention::kScale, node.scale.present() ? Values{&node.scale} : Values{});
  if (node.keep < 1) {
    const Value factor = constant(1 / node.keep);
    problem.keep = node.keep;
    builder.factor(Attention::kDropoutScale, {&factor});
    builder.integer(Attention::kSeed, node.seed);
    builder.integer(Attention::kOffset, node.offset);
  }
  if (!node.scores.present()) return;
  const Flow& flow = builder.flow();
  expect(flow.results().empty(), "a score modifier has a result of its own");
  Scores scores(builder, node.scores.dims());
  expect(flow.same(scores.match_modifiers(node.modified), node.scores),
         "a score modifier is neither a bias, ALiBi nor a mask");
  expect(builder.has(kBias) || !node.dbias.present(), "no modifier adds a bias");
}

// o = (exp(s - max) / sum * mask * dropout scale) v, and stats = max + log(sum).
class Forward {
 public:
  Forward(Builder& builder, const Value& o)
      : builder_(&builder),
        flow_(&builder.flow()),
        o_(&o),
        scores_(builder, flow_->node<MatmulNode>(o)->a.dims()) {}

  void match() {
    Factors weights = flow_->factors(flow_->node<MatmulNode>(*o_)->a);
    scores_.take_dropout_mask(weights);
    scores_.dropout_scale(weights.scalars);
    expect(weights.tensors.size() == 1, "the probabilities are multiplied by several tensors");
    scores_.match(match_softmax(*weights.tensors[0]));
    scores_.operand(kV, scores_.product(*o_, kRows, kNeither, kColumns).b, false);
    builder_->result(kO, *o_);
    for (const Value* result : flow_->results()) take_statistic(*result);
  }

 private:
  // The x of a value that is exp(x - max), or null.
  const Value* exponent_of(const Value& value) {
    const PointwiseNode* power = flow_->real(value, Operator::kExp);
    const PointwiseNode* difference =
        power == nullptr ? nullptr : flow_->real(power->inputs[0], Operator::kSub);
    if (difference == nullptr) return nullptr;
    if (max_ == nullptr) max_ = &difference->inputs[1];
    return flow_->same(*max_, difference->inputs[1]) ? difference->inputs.data() : nullptr;
  }

  bool reduces_rows(const Value& value, Reduction::Operation operation, const Value& of) const {
    const ReductionNode* node = flow_->reduction(value, operation);
    return node != nullptr && flow_->same(node->x, of) && of.dims() == scores_.dims() &&
           node->y.dims() == scores_.row_dims();
  }

  // Returns the scores.
  const Value& match_softmax(const Value& probabilities) {
    const PointwiseNode* quotient = flow_->real(probabilities, Operator::kDiv);
    const Value* scores = quotient == nullptr ? nullptr : exponent_of(quotient->inputs[0]);
    expect(scores != nullptr, "there is no softmax between the products");
    sum_ = &quotient->inputs[1];
    const auto is_max = [&](const Value& value) {
      return reduces_rows(value, Reduction::Operation::kMax, *scores);
    };
    const auto is_sum = [&](const Value& value) {
      return reduces_rows(value, kSumOf, quotient->inputs[0]);
    };
    if (is_max(*max_) && is_sum(*sum_)) return *scores;

    const PointwiseNode* larger = flow_->real(*max_, Operator::kMax);
    if (larger == nullptr) larger = flow_->real(*max_, Operator::kMaxNan);
    const Value* sink = Flow::beside(larger, is_max);
    const Value* sink_term = Flow::beside(flow_->real(*sum_, Operator::kAdd), is_sum);
    const Value* summed_sink = sink_term == nullptr ? nullptr : exponent_of(*sink_term);
    expect(sink != nullptr && summed_sink != nullptr && flow_->same(*sink, *summed_sink),
           "the softmax is not over each row of the scores");
    builder_->array(kSink, *sink);
    return *scores;
  }

  void take_statistic(const Value& result) {
    const Value* natural =
        Flow::beside(flow_->real(result, Operator::kMul), [](const Value& factor) {
          return factor.is_constant() && factor.number == std::numbers::log2e;
        });
    const PointwiseNode* total =
        flow_->real(natural != nullptr ? *natural : result, Operator::kAdd);
    const Value* other = Flow::beside(total, [&](const Value& term) {
      const PointwiseNode* logarithm = flow_->real(term, Operator::kLog);
      return logarithm != nullptr && flow_->same(logarithm->inputs[0], *sum_);
    });
    const auto take = [&](Attention::Operand operand, bool is_it) {
      if (!is_it || builder_->has(operand)) return false;
      builder_->result(operand, result);
      return true;
    };
    if (take(kStats, other != nullptr && flow_->same(*other, *max_))) {
      builder_->problem().log2_stats = natural != nullptr;
    }
    take(kMax, flow_->same(result, *max_));
    take(kSum, flow_->same(result, *sum_));
  }

  Builder* builder_;
  const Flow* flow_;
  const Value* o_;
  Scores scores_;
  const Value *max_ = nullptr, *sum_ = nullptr;
};

// With p = exp(s - stats), and each f a product of scalars:
//   dv = (p * mask * f)' d_o
//   ds = p * (d_o v' * mask * f - the sum over each row of d_o * o, times f) * f
//   dq = ds k,  dk = ds' q,  dbias = the sum of ds
// Clients spread the scale and the dropout scale over these factors in several ways.
class Backward {
 public:
  Backward(Builder& builder, const PointwiseNode& p)
      : builder_(&builder), flow_(&builder.flow()), p_(&p), scores_(builder, p.y.dims()) {}

  void match() {
    builder_->problem().pass = Attention::Pass::kBackward;
    scale_ = scores_.match(p_->inputs[0]);
    expect(builder_->has(kStats), "no statistics are subtracted from the scores");
    // The others depend on the dropout scale and d_o, which dv shows.
    for (const bool wants_dv : {true, false}) {
      for (const Value* result : flow_->results()) {
        if (!flow_->is_read(*result)) take_result(*result, wants_dv);
      }
      expect(builder_->has(kDv), "no result is the gradient of the values");
    }
    expect(builder_->has(kDq) && builder_->has(kDk), "a gradient is missing");
  }

 private:
  // Removes p from the factors, if it is there.
  bool take_p(Factors& factors) const {
    const auto found = std::ranges::find(factors.tensors, p_->y.uid, &Value::uid);
    if (found == factors.tensors.end()) return false;
    factors.tensors.erase(found);
    return true;
  }

  const Value* difference_in(const Factors& factors) const {
    const bool is_difference =
        factors.tensors.size() == 1 && flow_->real(*factors.tensors[0], Operator::kSub) != nullptr;
    return is_difference ? factors.tensors[0] : nullptr;
  }

  // A result that is no gradient of attention is left for later steps.
  void take_result(const Value& result, bool wants_dv) {
    const ReductionNode* sum = flow_->reduction(result, kSumOf);
    const Value& summed = sum == nullptr ? result : sum->x;
    const auto* product = flow_->node<MatmulNode>(summed);
    const auto [left, is_transposed] = flow_->oriented(product == nullptr ? summed : product->a);
    Factors factors = flow_->factors(*left);
    if (left->dims() != scores_.dims() || !take_p(factors)) return;
    const bool is_ds = difference_in(factors) != nullptr;
    if (is_ds == wants_dv) return;
    if (product == nullptr) {
      if (!is_ds || is_transposed || !builder_->has(kBias)) return;
      match_ds(factors, {});
      return builder_->result(kDbias, result);
    }

    const Dims& full = product->c.dims();
    expect(result.dims() == Dims{full[0], result.dims()[1], full[2], full[3]},
           "a gradient is summed over more than heads");
    scores_.product(summed, is_transposed ? kColumns : kRows, kNeither,
                    is_transposed ? kRows : kColumns);
    if (is_ds) {
      match_ds(factors, scale_);
    } else {
      expect(is_transposed && !builder_->has(kDv), "the probabilities go into another product");
      match_dropout(factors);
    }
    scores_.operand(!is_ds ? kDo : is_transposed ? kQ : kK, product->b, false);
    builder_->result(!is_ds ? kDv : is_transposed ? kDk : kDq, result);
    builder_->skip(product->c);
  }

  void match_dropout(Factors& factors) {
    scores_.take_dropout_mask(factors);
    expect(factors.tensors.empty(), "the probabilities are multiplied by several tensors");
    dropout_scale_ = factors.scalars;
    scores_.dropout_scale(dropout_scale_);
  }

  // Checks that p times `outer` is the problem's ds times `wanted`.
  void match_ds(const Factors& outer, const Values& wanted) {
    const PointwiseNode& difference = *flow_->real(*difference_in(outer), Operator::kSub);
    Factors dp = flow_->factors(difference.inputs[0]);
    scores_.take_dropout_mask(dp);
    expect(dp.tensors.size() == 1, "the probabilities' gradient is multiplied by a tensor");
    const MatmulNode& product = scores_.product(*dp.tensors[0], kRows, kColumns, kNeither);
    scores_.operand(kDo, product.a, false);
    scores_.operand(kV, product.b, true);

    const Factors delta = flow_->factors(difference.inputs[1]);
    match_delta(delta);
    builder_->skip(difference.inputs[1]);

    const auto joined = [](Values a, const Values& b) {
      a.insert(a.end(), b.begin(), b.end());
      return a;
    };
    builder_->assume_equal_products(joined(outer.scalars, dp.scalars),
                                    joined(wanted, dropout_scale_));
    builder_->assume_equal_products(joined(outer.scalars, delta.scalars), wanted);
  }

  void match_delta(const Factors& delta) {
    const ReductionNode* sum =
        delta.tensors.size() == 1 ? flow_->reduction(*delta.tensors[0], kSumOf) : nullptr;
    const Value* o = sum == nullptr
                         ? nullptr
                         : Flow::beside(flow_->real(sum->x, Operator::kMul),
                                        [&](const Value& each) { return builder_->is(kDo, each); });
    expect(o != nullptr && sum->y.dims() == scores_.row_dims() && sum->x.dims() == o->dims() &&
               builder_->problem().d_o.dims() == o->dims(),
           "what is subtracted from the probabilities' gradient is not each row's d_o . o");
    builder_->input(kO, *o);
  }

  Builder* builder_;
  const Flow* flow_;
  const PointwiseNode* p_;
  Scores scores_;
  Values scale_, dropout_scale_;
};

void match_composite(const Graph& graph, Builder& builder) {
  const Flow& flow = builder.flow();
  // Backward, a product takes p as a factor. Forward, it takes a quotient.
  for (const Node& node : graph) {
    const auto* product = std::get_if<MatmulNode>(&node);
    if (product == nullptr) continue;
    for (const Value* factor : flow.factors(*flow.oriented(product->a).value).tensors) {
      if (const auto* p = flow.real(*factor, Operator::kExp)) return Backward(builder, *p).match();
      if (flow.real(*factor, Operator::kDiv) == nullptr) continue;
      const auto o = std::ranges::find_if(
          flow.results(), [&](const Value* result) { return flow.same(*result, product->c); });
      expect(o != flow.results().end(), "the product with the values is not stored");
      return Forward(builder, **o).match();
    }
  }
  expect(false, "no product takes probabilities");
}

// Marks the nodes that `open` needs, up to what attention writes. Returns whether it got that far.
bool mark_sources(Values open, const Graph& graph, const Links& links, const Builder& builder,
                  std::vector<bool>& is_needed) {
  bool needs_attention = false;
  while (!open.empty()) {
    const bool is_fused = builder.writes(*open.back());
    needs_attention |= is_fused;
    const Node* node = is_fused ? nullptr : links.writer(*open.back());
    open.pop_back();
    if (node == nullptr || is_needed[node - graph.data()]) continue;
    is_needed[node - graph.data()] = true;
    for (const Value* input : inputs_of(*node)) open.push_back(input);
  }
  return needs_attention;
}

// The nodes for the operands, then attention, then those for the stored results that it lacks.
Graph around(const Node& attention, const Graph& graph, const Builder& builder) {
  const Links links(graph);
  std::vector<bool> is_before(graph.size());
  expect(!mark_sources(inputs_of(attention), graph, links, builder, is_before),
         "an operand is computed from a result");
  Values stored;
  for (const Node& node : graph) {
    for (const Value* output : outputs_of(node)) {
      if (!output->is_virtual() && !builder.is_skipped(*output)) stored.push_back(output);
    }
  }
  std::vector<bool> is_needed = is_before;
  mark_sources(stored, graph, links, builder, is_needed);
  Graph fused;
  for (size_t index = 0; index < graph.size(); ++index) {
    if (is_before[index]) fused.push_back(graph[index]);
  }
  fused.push_back(attention);
  for (size_t index = 0; index < graph.size(); ++index) {
    if (is_needed[index] && !is_before[index]) fused.push_back(graph[index]);
  }
  return fused;
}

AttentionNode finish(Builder& builder, Matching matching) {
  AttentionNode node = builder.finish();
  expect(matching == Matching::kAll || !node.holds, "its by-value tensors are not attention's");
  return node;
}

// Null if the match is given up.
template <class Match>
std::optional<std::invoke_result_t<Match>> attempt(const Match& match) {
  try {
    return match();
  } catch (const Error& error) {
    if (logging(LogLevel::kDeclines)) {
      log_line(format("  the graph is not fused as attention: {}", error.what()));
    }
    return std::nullopt;
  }
}

// A Tensor keeps no stride for an axis of extent 1, so this raises the extent of the queries to 2.
void restore_query_strides(const Graph& graph, std::span<const Binding> bindings,
                           Attention& problem) {
  std::map<int64_t, Dims> strides;
  for (const Node& node : graph) {
    for (const auto& values : {inputs_of(node), outputs_of(node)}) {
      for (const Value* value : values) strides[value->uid] = value->ragged_strides;
    }
  }
  for (const Binding& binding : bindings) {
    if (std::ranges::count(std::array{kQ, kO, kStats, kMax, kSum}, binding.operand) == 0) continue;
    Tensor& tensor = problem.tensor(static_cast<Attention::Operand>(binding.operand));
    Dims dims = tensor.dims(), own = tensor.strides();
    dims[2] = 2;
    own[2] = strides.at(binding.source)[2];
    tensor = {tensor.type(), dims, own, tensor.alignment()};
  }
}

}  // namespace
}  // namespace attention

Graph fuse_attention(Graph graph, Matching matching) {
  while (count_of<MatmulNode>(graph) >= 2) {
    std::optional<Graph> fused = attention::attempt([&] {
      const attention::Flow flow(graph);
      attention::Builder builder(flow);
      attention::match_composite(graph, builder);
      return attention::around(attention::finish(builder, matching), graph, builder);
    });
    if (!fused || count_of<MatmulNode>(*fused) == count_of<MatmulNode>(graph)) break;
    graph = *std::move(fused);
  }
  return graph;
}

std::optional<AttentionNode> match_attention(const SdpaNode& node, Matching matching) {
  return attention::attempt([&] {
    const attention::Flow flow(node.modifiers, &node.scores);
    attention::Builder builder(flow);
    attention::match_operation(node, builder);
    return attention::finish(builder, matching);
  });
}

void allow_overlong_queries(const Graph& graph, Program& program) {
  if (program.steps.size() != 1) return;
  Step again = program.steps[0];
  auto* attention = std::get_if<Attention>(&again.problem);
  if (attention == nullptr || !attention->may_pass_extent()) return;
  attention->only_above = attention->queries();
  const std::span<const Binding> bindings = program.sequence.bindings(0);
  if (attention->queries() == 1) attention::restore_query_strides(graph, bindings, *attention);
  program.sequence.add({bindings.begin(), bindings.end()});
  program.steps.push_back(std::move(again));
}

}  // namespace glassdnn::graph
