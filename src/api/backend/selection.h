#pragma once

#include <mutex>
#include <optional>
#include <set>

#include "api/backend/attributes.h"
#include "api/backend/kinds.h"
#include "graph/lowering.h"
#include "plan/selection.h"

// The descriptors between a set of operations and a plan.

namespace glassdnn::api::backend {

struct GraphState final : State {
  static constexpr const Kind* kKind = &kOperationGraphKind;

  HandleRef handle;
  std::vector<Ref<State>> operations;
  bool has_dynamic_shapes = false;
  bool overrides_shapes = false;
  // Hints. Our kernels take their extents at run time, and lowering finds the pattern itself.
  bool has_same_topology = false;
  cudnnBackendOperationGraphMode_t mode = CUDNN_OPERATIONGRAPH_MODE_AUTO;

  // One of these two is set: a graph that is valid but not supported has no engines.
  std::shared_ptr<const graph::Program> lowered;
  std::optional<Error> refusal;
  Device* device = nullptr;

  void finalize() override;
  graph::Graph nodes() const;
  // Throws the refusal.
  const std::shared_ptr<const graph::Program>& program() const;
  // One more than the highest number among the engines for the main step's kind of problem.
  int64_t engine_count() const;
};

// A device to plan for, which need not be present.
struct DeviceProperties final : State {
  static constexpr const Kind* kKind = &kDevicePropertiesKind;

  HandleRef handle;
  int32_t ordinal = 0;
  std::vector<char> json;

  Device* device = nullptr;

  void finalize() override;
};

// Every engine has one knob, whose value is a Variant's number.
constexpr cudnnBackendKnobType_t kVariantKnob = CUDNN_KNOB_TYPE_KERNEL_CFG;

struct KnobChoice final : State {
  static constexpr const Kind* kKind = &kKnobChoiceKind;

  cudnnBackendKnobType_t type = kVariantKnob;
  int64_t value = 0;
};

// What engines and heuristics are asked about.
struct Query : State {
  Ref<GraphState> graph;
  Ref<DeviceProperties> properties;
  // The SMs to plan for, or 0 for all.
  int32_t multiprocessors = 0;
  // In bytes, or 0. It holds wherever some candidate can meet it.
  int32_t shared_memory_limit = 0;

  Device* device = nullptr;

  // That of the properties, or else the graph's, limited to `multiprocessors`.
  void find_device();
  // Those within the limit on shared memory, or all if there are none.
  std::vector<Candidate> within_limit(std::vector<Candidate> candidates) const;
  const Problem& problem() const { return graph->program()->main_problem(); }
};

struct EngineState final : Query {
  static constexpr const Kind* kKind = &kEngineKind;

  int64_t number = 0;

  const Engine* engine = nullptr;
  bool is_alias = false;  // The number is one of NVIDIA's, and stands for our best engine.
  // Of any variant; or, when the engine is read from a configuration, of that one's variant.
  bool uses_tensor_cores = false;

  void finalize() override;
  std::vector<Variant> variants() const;
  // A value between two variants stands for the higher one.
  int variant_for(int knob) const;
  std::vector<Ref<State>> knobs() const;
  std::vector<cudnnBackendNumericalNote_t> numerical_notes() const;
  std::vector<cudnnBackendBehaviorNote_t> behavior_notes() const;
};

struct EngineConfig final : State {
  static constexpr const Kind* kKind = &kEngineConfigKind;

  // Once finalized, these two describe the candidate, whatever knobs the client left out.
  Ref<EngineState> engine;
  std::vector<Ref<KnobChoice>> knobs;

  Candidate candidate;

  void finalize() override;
  void choose(const Ref<GraphState>& graph, Device& device, const Candidate& chosen,
              int32_t multiprocessors, int32_t shared_memory_limit = 0);
  int64_t workspace_bytes() const;
  int32_t shared_bytes() const;
};

// Kernels are kept for the whole process and on disk, so a client's cache holds none. It lists the
// configurations that were planned with it, by which clients tell when to save it again.
class KernelCache final : public State {
 public:
  static constexpr const Kind* kKind = &kKernelCacheKind;

  Ref<GraphState> graph;
  std::vector<char> given_json;

  void finalize() override;
  void add(const Candidate& candidate) const;
  std::vector<char> json() const;
  // Entries are only ever added, so this is the revision too.
  int64_t size() const;

 private:
  mutable std::mutex mutex_;
  mutable std::set<std::pair<int, int>> entries_;
};

}  // namespace glassdnn::api::backend
