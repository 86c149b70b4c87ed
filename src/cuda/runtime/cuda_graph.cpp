#include "cuda/runtime/cuda_graph.h"

#include <memory>
#include <vector>

#include "base/error.h"
#include "base/platform.h"
#include "base/shared_library.h"
#include "cuda/runtime/driver.h"

namespace glassdnn::cuda {
namespace {

// It is also the first with cuStreamBeginCaptureToGraph.
constexpr int kOldestDriver = kFirstWithGraphEdges;

enum NodeType : uint8_t { kKernelNode = 0, kMemsetNode = 2 };

// Room for CUDA_KERNEL_NODE_PARAMS, which begins with the function, or CUDA_MEMSET_NODE_PARAMS.
using NodeParameters = std::array<Handle, 16>;

// X(symbol, parameters...)
#define GLASSDNN_GRAPH_FUNCTIONS(X)                                                       \
  X(cuStreamCreate, Handle*, unsigned)                                                    \
  X(cuStreamDestroy_v2, Handle)                                                           \
  X(cuStreamBeginCaptureToGraph, Handle, Handle, const Handle*, const void*, size_t, int) \
  X(cuStreamEndCapture, Handle, Handle*)                                                  \
  X(cuGraphCreate, Handle*, unsigned)                                                     \
  X(cuGraphDestroy, Handle)                                                               \
  X(cuGraphGetNodes, Handle, Handle*, size_t*)                                            \
  X(cuGraphGetRootNodes, Handle, Handle*, size_t*)                                        \
  X(cuGraphNodeGetDependentNodes_v2, Handle, Handle*, uint64_t*, size_t*)                 \
  X(cuGraphNodeGetType, Handle, int*)                                                     \
  X(cuGraphKernelNodeGetParams_v2, Handle, NodeParameters*)                               \
  X(cuGraphKernelNodeSetParams_v2, Handle, const NodeParameters*)                         \
  X(cuGraphMemsetNodeGetParams, Handle, NodeParameters*)                                  \
  X(cuGraphMemsetNodeSetParams, Handle, const NodeParameters*)

// Apart from Driver, whose functions every driver must have.
struct GraphCalls {
#define GLASSDNN_DECLARE(symbol, ...) Result (*symbol)(__VA_ARGS__) = nullptr;
  GLASSDNN_GRAPH_FUNCTIONS(GLASSDNN_DECLARE)
#undef GLASSDNN_DECLARE
};

GraphCalls bind_calls() {
  if (driver().version < kOldestDriver) {
    fail(Status::kUnsupportedCudaGraph,
         "the CUDA driver has version {}, and this call needs {}; capture the stream instead",
         driver().version, kOldestDriver);
  }
  const SharedLibrary library(platform::cuda_driver_name());
  GraphCalls bound;
#define GLASSDNN_BIND(symbol, ...) library.bind(#symbol, bound.symbol);
  GLASSDNN_GRAPH_FUNCTIONS(GLASSDNN_BIND)
#undef GLASSDNN_BIND
  return bound;
}

const GraphCalls& calls() {
  static const GraphCalls kCalls = bind_calls();
  return kCalls;
}

#define GLASSDNN_GRAPH(symbol, ...) check(calls().symbol(__VA_ARGS__), #symbol)

using Owned = std::unique_ptr<void, Result (*)(Handle)>;

void capture(Handle graph, const Enqueue& enqueue) {
  constexpr unsigned kNonBlocking = 1;
  constexpr int kRelaxed = 2;
  const RelaxedCapture relaxed;
  Handle created = nullptr;
  GLASSDNN_GRAPH(cuStreamCreate, &created, kNonBlocking);
  const Owned stream(created, calls().cuStreamDestroy_v2);
  GLASSDNN_GRAPH(cuStreamBeginCaptureToGraph, stream.get(), graph, nullptr, nullptr, 0, kRelaxed);
  try {
    enqueue(stream.get());
  } catch (...) {
    calls().cuStreamEndCapture(stream.get(), &graph);
    throw;
  }
  GLASSDNN_GRAPH(cuStreamEndCapture, stream.get(), &graph);
}

size_t node_count(Handle graph) {
  size_t count = 0;
  GLASSDNN_GRAPH(cuGraphGetNodes, graph, nullptr, &count);
  return count;
}

struct Node {
  Handle handle;
  int type = 0;
  NodeParameters parameters{};

  explicit Node(Handle node) : handle(node) {
    GLASSDNN_GRAPH(cuGraphNodeGetType, node, &type);
    if (type == kKernelNode) GLASSDNN_GRAPH(cuGraphKernelNodeGetParams_v2, node, &parameters);
    if (type == kMemsetNode) GLASSDNN_GRAPH(cuGraphMemsetNodeGetParams, node, &parameters);
  }

  bool can_become(const Node& other) const {
    if (type != other.type) return false;
    return type == kMemsetNode || (type == kKernelNode && parameters[0] == other.parameters[0]);
  }
};

// From the first root on, through the first dependent of each node.
std::vector<Node> chain_of(Handle graph) {
  std::vector<Node> chain;
  Handle next = nullptr;
  size_t count = 1;
  GLASSDNN_GRAPH(cuGraphGetRootNodes, graph, &next, &count);
  while (count > 0) {
    chain.emplace_back(next);
    uint64_t edge = 0;
    count = 1;
    GLASSDNN_GRAPH(cuGraphNodeGetDependentNodes_v2, chain.back().handle, &next, &edge, &count);
  }
  return chain;
}

}  // namespace

bool driver_lacks_graph_calls() {
  const Driver* found = find_driver();
  return found != nullptr && found->version < kOldestDriver;
}

void populate_graph(void* graph, const Enqueue& enqueue) {
  const size_t count = node_count(graph);
  GLASSDNN_REQUIRE(count == 0, "the CUDA graph must be empty, but has {} nodes", count);
  capture(graph, enqueue);
}

void update_graph(void* graph, const Enqueue& enqueue) {
  Handle created = nullptr;
  GLASSDNN_GRAPH(cuGraphCreate, &created, 0);
  const Owned fresh(created, calls().cuGraphDestroy);
  capture(fresh.get(), enqueue);

  const std::vector<Node> wanted = chain_of(fresh.get()), present = chain_of(graph);
  if (node_count(graph) != wanted.size() || present.size() != wanted.size()) {
    fail(Status::kCudaGraphMismatch,
         "the CUDA graph has {} nodes, but the plan makes a chain of {}", node_count(graph),
         wanted.size());
  }
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (present[index].can_become(wanted[index])) continue;
    fail(Status::kCudaGraphMismatch, "node {} of the CUDA graph is not the one that the plan makes",
         index);
  }
  for (size_t index = 0; index < wanted.size(); ++index) {
    const NodeParameters* parameters = &wanted[index].parameters;
    if (wanted[index].type == kKernelNode) {
      GLASSDNN_GRAPH(cuGraphKernelNodeSetParams_v2, present[index].handle, parameters);
    } else {
      GLASSDNN_GRAPH(cuGraphMemsetNodeSetParams, present[index].handle, parameters);
    }
  }
}

}  // namespace glassdnn::cuda
