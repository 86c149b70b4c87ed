#include "graph/graph.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "graph/links.h"
#include "problem/broadcast.h"

namespace glassdnn::graph {
namespace {

// Finds each node's sources, and lists the nodes so that their sources come first.
class DataFlow {
 public:
  DataFlow(const Graph& graph, bool is_subgraph)
      : is_subgraph_(is_subgraph), marks_(graph.size(), Mark::kNew) {
    for (const Node& node : graph) {
      inputs_.push_back(inputs_of(node));
      for (const Value* input : inputs_.back()) note(*input);
      for (const Value* output : outputs_of(node)) note_writer(*output, inputs_.size() - 1);
    }
    for (const auto& [uid, value] : values_) require_given_offsets(*value);
    for (size_t node = 0; node < graph.size(); ++node) visit(node);
  }

  const std::vector<size_t>& order() const { return order_; }

 private:
  enum class Mark : uint8_t { kNew, kOpen, kListed };

  void note(const Value& value) {
    const Value& first = *values_.emplace(value.uid, &value).first->second;
    if (first != value) {
      fail(Status::kDuplicatedEntries, "UID {} stands for both {} and {}", value.uid,
           to_string(first), to_string(value));
    }
    if (value.ragged_offsets) note(*value.ragged_offsets);
  }

  void note_writer(const Value& value, size_t node) {
    GLASSDNN_REQUIRE(value.is_device() || value.is_virtual(), "{} is the result of an operation",
                     to_string(value));
    note(value);
    const auto [writer, is_first] = writers_.emplace(value.uid, node);
    GLASSDNN_REQUIRE(is_first, "{} is written by operations {} and {}", to_string(value),
                     writer->second, node);
  }

  // Offsets are no operands of the nodes, so nothing would order their writer before them.
  void require_given_offsets(const Value& value) const {
    const Value* offsets = value.ragged_offsets.get();
    if (offsets == nullptr || !(offsets->is_virtual() || writers_.contains(offsets->uid))) return;
    fail(Status::kUnsupportedGraph, "the offsets of {} are {}, but must be an input of the graph",
         to_string(value), to_string(*offsets));
  }

  // Whether `node` is `target`, or reaches it through virtual tensors alone.
  bool feeds(size_t node, size_t target) const {
    std::vector<bool> seen(inputs_.size());
    for (std::vector<size_t> open{target}; !open.empty();) {
      const size_t next = open.back();
      open.pop_back();
      if (next == node) return true;
      if (seen[next]) continue;
      seen[next] = true;
      for (const Value* input : inputs_[next]) {
        const auto writer = writers_.find(input->uid);
        if (input->is_virtual() && writer != writers_.end()) open.push_back(writer->second);
      }
    }
    return false;
  }

  void visit_writer(const Value& input, size_t reader) {
    const auto writer = writers_.find(input.uid);
    if (writer == writers_.end()) {
      GLASSDNN_REQUIRE(is_subgraph_ || !input.is_virtual(),
                       "{} is read, but no operation writes it", to_string(input));
    } else if (input.is_virtual() || !feeds(reader, writer->second)) {
      GLASSDNN_REQUIRE(marks_[writer->second] != Mark::kOpen, "the graph has a cycle through {}",
                       to_string(input));
      visit(writer->second);
    }
  }

  void visit(size_t node) {
    if (marks_[node] == Mark::kListed) return;
    marks_[node] = Mark::kOpen;
    for (const Value* input : inputs_[node]) visit_writer(*input, node);
    marks_[node] = Mark::kListed;
    order_.push_back(node);
  }

  bool is_subgraph_;
  std::vector<std::vector<const Value*>> inputs_;
  std::map<int64_t, const Value*> values_;
  std::map<int64_t, size_t> writers_;
  std::vector<Mark> marks_;
  std::vector<size_t> order_;
};

Graph ordered(Graph graph, bool is_subgraph) {
  GLASSDNN_REQUIRE(!graph.empty(), "the graph has no operations");
  const std::vector<size_t> order = DataFlow(graph, is_subgraph).order();
  if (std::ranges::is_sorted(order)) return graph;
  Graph sorted;
  sorted.reserve(graph.size());
  for (const size_t node : order) sorted.push_back(std::move(graph[node]));
  return sorted;
}

Ports list_ports(std::vector<Value>& inputs, Value& output) {
  Ports ports{{}, {&output}};
  ports.inputs.reserve(inputs.size());
  for (Value& input : inputs) ports.inputs.push_back(&input);
  return ports;
}

// Nothing is changed through the ports.
Ports ports_to_read(const Node& node) { return ports_of(const_cast<Node&>(node)); }

}  // namespace

Convolution ConvolutionNode::problem() const {
  return {.pass = pass,
          .x = x.tensor,
          .w = w.tensor,
          .y = y.tensor,
          .stride = stride,
          .pad = pad,
          .pad_end = pad_end,
          .dilation = dilation,
          .flips = flips};
}

Ports ConvolutionNode::ports() {
  if (pass == Convolution::Pass::kForward) return {{&x, &w}, {&y}};
  if (pass == Convolution::Pass::kDataGradient) return {{&y, &w}, {&x}};
  return {{&x, &y}, {&w}};
}

Ports PointwiseNode::ports() { return list_ports(inputs, y); }

Ports ConcatNode::ports() { return list_ports(inputs, y); }

Resample ResampleNode::problem() const {
  return {direction, window, x.tensor, y.tensor, dy.tensor, dx.tensor, indices.tensor};
}

Ports ResampleNode::ports() {
  if (direction == Direction::kForward) return {{&x}, {&y, &indices}};
  return {{&dy, &x, &indices, &dy_factor, &x_factor, &term}, {&dx}};
}

Dims NormNode::groups() const {
  if (inverse_deviation.present()) return inverse_deviation.dims();
  if (mean.present()) return mean.dims();
  if (mode == Mode::kBatch) return per_channel_dims(x.tensor);
  GLASSDNN_REQUIRE(mode != Mode::kGroup, "group norm needs statistics, which give the groups");
  // Layer norm spans the axes along which its scale varies.
  Dims dims = x.dims();
  const int first = mode == Mode::kInstance ? 2 : mode == Mode::kAdaptiveLayer ? 1 : 0;
  for (int axis = first; axis < dims.size(); ++axis) {
    const bool spans = scale.present() ? scale.dims()[axis] > 1 : axis > 0;
    if (spans || mode == Mode::kInstance) dims[axis] = 1;
  }
  return dims;
}

Ports NormNode::ports() {
  Ports ports{{&x, &scale, &bias, &epsilon, &momentum, &running_mean, &running_variance, &dy,
               &addend, &relu_result},
              {&y, &new_running_mean, &new_running_variance, &dx, &scale_gradient, &bias_gradient,
               &addend_gradient}};
  std::vector<Value*>& side = reads_statistics() ? ports.inputs : ports.outputs;
  side.insert(side.end(), {&mean, &inverse_deviation});
  return ports;
}

Ports NormFinalizeNode::ports() {
  return {{&sum, &square_sum, &count, &scale, &bias, &epsilon, &momentum, &running_mean,
           &running_variance, &shift},
          {&equivalent_scale, &equivalent_bias, &mean, &inverse_deviation, &new_running_mean,
           &new_running_variance}};
}

Ports NormWeightGradientNode::ports() {
  return {{&x, &dy, &mean, &inverse_deviation, &scale},
          {&scale_gradient, &bias_gradient, &dy_factor, &x_factor, &term}};
}

Dims SliceNode::result_dims() const {
  Dims dims = start;
  for (int axis = 0; axis < dims.size(); ++axis) {
    dims[axis] = (limit[axis] - start[axis] - 1) / step[axis] + 1;
  }
  return dims;
}

Dims SdpaNode::score_dims() const {
  if (scores.present()) return scores.dims();
  const auto room = [](const Value& rows, const Value& table) {
    return rows.dims()[2] * (table.present() ? table.dims()[2] : 1);
  };
  return {q.dims()[0], q.dims()[1], q.dims()[2], std::min(room(k, k_pages), room(v, v_pages))};
}

Ports SdpaNode::ports() {
  Ports ports{{&q, &k, &v, &scale, &sink, &queries.each, &queries.totals, &keys.each, &keys.totals,
               &seed, &offset, &block_mask, &k_pages, &v_pages, &d_o},
              {&max, &sum, &mask_dump, &dq, &dk, &dv, &dbias, &dsink}};
  std::vector<Value*>& side = direction == Direction::kForward ? ports.outputs : ports.inputs;
  side.insert(side.end(), {&o, &stats});
  std::set<int64_t> own{scores.uid};
  for (Node& modifier : modifiers) {
    for (Value* output : ports_of(modifier).outputs) {
      own.insert(output->uid);
      if (!output->is_virtual()) ports.outputs.push_back(output);
    }
  }
  for (Node& modifier : modifiers) {
    for (Value* input : ports_of(modifier).inputs) {
      if (!own.contains(input->uid)) ports.inputs.push_back(input);
    }
  }
  return ports;
}

Ports AttentionNode::ports() {
  Ports ports;
  for (Operand& operand : operands) {
    (operand.is_result ? ports.outputs : ports.inputs).push_back(&operand.value);
  }
  return ports;
}

Ports ports_of(Node& node) {
  Ports ports = std::visit([](auto& typed) { return typed.ports(); }, node);
  std::erase_if(ports.inputs,
                [](Value* value) { return !value->present() || value->is_constant(); });
  std::erase_if(ports.outputs, [](Value* value) { return !value->present(); });
  return ports;
}

std::vector<const Value*> inputs_of(const Node& node) {
  const Ports ports = ports_to_read(node);
  return {ports.inputs.begin(), ports.inputs.end()};
}

std::vector<const Value*> outputs_of(const Node& node) {
  const Ports ports = ports_to_read(node);
  return {ports.outputs.begin(), ports.outputs.end()};
}

Graph in_data_flow_order(Graph graph) { return ordered(std::move(graph), false); }

Graph subgraph_in_data_flow_order(Graph graph) { return ordered(std::move(graph), true); }

bool reads_unwritten_virtual_tensor(const Graph& graph) {
  const Links links(graph);
  return std::ranges::any_of(graph, [&](const Node& node) {
    return std::ranges::any_of(inputs_of(node), [&](const Value* input) {
      return input->is_virtual() && links.writer(*input) == nullptr;
    });
  });
}

Links::Links(const Graph& graph) {
  for (const Node& node : graph) {
    note_results(node);
    for (const Value* input : inputs_of(node)) readers_[input->uid].push_back(&node);
  }
}

void Links::note_results(const Node& node) {
  for (const Value* output : outputs_of(node)) writers_[output->uid] = &node;
}

const Node* Links::writer(const Value& value) const {
  const auto found = writers_.find(value.uid);
  return value.is_constant() || found == writers_.end() ? nullptr : found->second;
}

std::span<const Node* const> Links::readers(const Value& value) const {
  const auto found = readers_.find(value.uid);
  if (found == readers_.end()) return {};
  return found->second;
}

bool Links::reads_old_contents(const Node& node) const {
  return std::ranges::any_of(inputs_of(node), [&](const Value* input) {
    return writer(*input) != nullptr && writer(*input) > &node;
  });
}

const PointwiseNode* Links::sole_pointwise_reader(const Value& value) const {
  const auto all = readers(value);
  return value.is_virtual() && all.size() == 1 ? std::get_if<PointwiseNode>(all[0]) : nullptr;
}

}  // namespace glassdnn::graph
