// The operation graph, and the operations that it declines.

#include <algorithm>

#include "api/backend/operation.h"
#include "api/backend/selection.h"
#include "api/handle.h"
#include "graph/attention_idioms.h"
#include "graph/attention_matcher.h"

namespace glassdnn::api::backend {
namespace {

constexpr std::array kAttributes{
    required<&GraphState::operations>(GLASSDNN_ATTR(OPERATIONGRAPH_OPS)),
    optional<&GraphState::handle>(GLASSDNN_ATTR(OPERATIONGRAPH_HANDLE)),
    optional<&GraphState::has_dynamic_shapes>(
        GLASSDNN_ATTR(OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED)),
    optional<&GraphState::has_same_topology>(GLASSDNN_ATTR(OPERATIONGRAPH_IS_SAME_TOPOLOGY)),
    optional<&GraphState::overrides_shapes>(
        GLASSDNN_ATTR(OPERATIONGRAPH_IS_OVERRIDE_SHAPE_ENABLED)),
    optional<&GraphState::mode>(GLASSDNN_ATTR(OPERATIONGRAPH_MODE)),
    result<&GraphState::engine_count>(GLASSDNN_ATTR(OPERATIONGRAPH_ENGINE_GLOBAL_COUNT)),
};

struct Declined final : Operation {
  graph::Node node() const override {
    fail(Status::kNotSupported,
         "the graph has an {}, but block scaling and the signal, band-matrix and "
         "mixture-of-experts operations are not supported",
         kind->name);
  }
};

// Rows that take the attributes from kFirst to kLast, and keep nothing.
template <int kFirst, int kLast>
constexpr auto kIgnored = [] {
  std::array<Attribute, kLast - kFirst + 1> rows{};
  int id = kFirst;
  for (Attribute& row : rows) {
    row = {.id = static_cast<cudnnBackendAttributeName_t>(id++),
           .name = "an attribute of a declined operation",
           .set = [](State& /*state*/, const Input& /*input*/) {},
           .get = [](const State& state,
                     const Output& /*output*/) { static_cast<const Declined&>(state).node(); }};
  }
  return rows;
}();

// Nothing marks a subgraph as one. The front end gives it no handle, and others no stored result.
bool is_subgraph(const graph::Graph& nodes, bool has_handle) {
  const auto stores = [](const graph::Node& node) {
    return !std::ranges::all_of(outputs_of(node), &graph::Value::is_virtual);
  };
  return (!has_handle || std::ranges::none_of(nodes, stores)) &&
         graph::reads_unwritten_virtual_tensor(nodes);
}

}  // namespace

constexpr Kind kSignalKind = kind_of<Declined>(
    GLASSDNN_KIND(OPERATION_SIGNAL),
    kIgnored<CUDNN_ATTR_OPERATION_SIGNAL_MODE, CUDNN_ATTR_OPERATION_SIGNAL_YDESC>);
constexpr Kind kQuantizeKind =
    kind_of<Declined>(GLASSDNN_KIND(OPERATION_BLOCK_SCALE_QUANTIZE),
                      kIgnored<CUDNN_ATTR_OPERATION_BLOCK_SCALE_QUANTIZE_XDESC,
                               CUDNN_ATTR_OPERATION_BLOCK_SCALE_QUANTIZE_BLOCK_SIZE>);
constexpr Kind kDequantizeKind =
    kind_of<Declined>(GLASSDNN_KIND(OPERATION_BLOCK_SCALE_DEQUANTIZE),
                      kIgnored<CUDNN_ATTR_OPERATION_BLOCK_SCALE_DEQUANTIZE_XDESC,
                               CUDNN_ATTR_OPERATION_BLOCK_SCALE_DEQUANTIZE_NEG_SCALE>);
constexpr Kind kExpandBandKind =
    kind_of<Declined>(GLASSDNN_KIND(OPERATION_EXPAND_BAND_MATRIX),
                      kIgnored<CUDNN_ATTR_OPERATION_EXPAND_BAND_MATRIX_XDESC,
                               CUDNN_ATTR_OPERATION_EXPAND_BAND_MATRIX_SPECULATIVE_MASK_DESC>);
constexpr Kind kContractBandKind =
    kind_of<Declined>(GLASSDNN_KIND(OPERATION_CONTRACT_BAND_MATRIX),
                      kIgnored<CUDNN_ATTR_OPERATION_CONTRACT_BAND_MATRIX_XDESC,
                               CUDNN_ATTR_OPERATION_CONTRACT_BAND_MAX_TOKEN_VALUE>);
constexpr Kind kExpertsKind =
    kind_of<Declined>(GLASSDNN_KIND(OPERATION_MOE_GROUPED_MATMUL),
                      kIgnored<CUDNN_ATTR_OPERATION_MOE_GROUPED_MATMUL_MODE,
                               CUDNN_ATTR_OPERATION_MOE_GROUPED_MATMUL_TOP_K>);
constexpr Kind kExpertsBackwardKind =
    kind_of<Declined>(GLASSDNN_KIND(OPERATION_MOE_GROUPED_MATMUL_BWD),
                      kIgnored<CUDNN_ATTR_OPERATION_MOE_GROUPED_MATMUL_BWD_MATH_PREC,
                               CUDNN_ATTR_OPERATION_MOE_GROUPED_MATMUL_BWD_DOUTPUT_DESC>);
constexpr Kind kOperationGraphKind =
    kind_of<GraphState>(GLASSDNN_KIND(OPERATIONGRAPH), kAttributes);

bool is_refusal(const Error& error) {
  return error.status() >= Status::kNotSupported && error.status() < Status::kInternalError;
}

void Operation::finalize() {
  try {
    const graph::Node own = node();
    if (!graph::attention::takes_misdescribed_maxima(own)) graph::validate(own);
  } catch (const Error& error) {
    if (!is_refusal(error)) throw;
  }
}

void Operation::refuse_declined_attribute(std::string_view feature) const {
  if (declined_attribute.empty()) return;
  fail(Status::kNotSupported, "{} is set, but {} are not supported", declined_attribute, feature);
}

graph::Graph GraphState::nodes() const {
  graph::Graph nodes;
  nodes.reserve(operations.size());
  int64_t count = std::ssize(operations);
  for (const Ref<State>& state : operations) {
    const auto* operation = dynamic_cast<const Operation*>(state.get());
    if (operation == nullptr) {
      fail(Status::kDescriptorType, "operation {} is a descriptor of type {}", nodes.size(),
           state->kind->name);
    }
    nodes.push_back(operation->node());
    const auto* attention = std::get_if<graph::SdpaNode>(&nodes.back());
    if (attention != nullptr) count += std::ssize(attention->modifiers);
    if (count > kMaxDescriptors) {
      fail(Status::kOutOfBound, "with its subgraphs, the graph has more than {} operations",
           kMaxDescriptors);
    }
  }
  return nodes;
}

void GraphState::finalize() {
  try {
    graph::Graph all = nodes();
    if (is_subgraph(all, handle.handle != nullptr)) {
      graph::subgraph_in_data_flow_order(std::move(all));
      fail(Status::kUnsupportedGraph,
           "the graph reads a virtual tensor that no operation writes, so it can only be a "
           "subgraph");
    }
    graph::Program program = graph::lower(std::move(all));
    if (has_dynamic_shapes) graph::allow_overlong_queries(nodes(), program);
    lowered = std::make_shared<const graph::Program>(std::move(program));
  } catch (const Error& error) {
    if (!is_refusal(error)) throw;
    refusal = error;
  }
  device = handle.device != nullptr ? handle.device : &default_device();
}

const std::shared_ptr<const graph::Program>& GraphState::program() const {
  if (refusal) throw Error(*refusal);
  return lowered;
}

int64_t GraphState::engine_count() const {
  if (refusal) return 0;
  int count = 0;
  for (const Engine* engine : device->engines()) {
    if (engine->handles(lowered->main_problem())) count = std::max(count, engine->number() + 1);
  }
  return count;
}

}  // namespace glassdnn::api::backend
