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

graph::Graph GraphState::nodes() const {
  graph::Graph nodes;
  nodes.reserve(operations.size());
  for (const Ref<State>& state : operations) {
    const auto* operation = dynamic_cast<const Operation*>(state.get());
    if (operation == nullptr) {
      fail(Status::kDescriptorType, "operation {} is a descriptor of type {}", nodes.size(),
           state->kind->name);
    }
    nodes.push_back(operation->node());
  }
  return nodes;
}

void GraphState::finalize() {
  try {
    graph::Program program = graph::lower(nodes());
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
