// Engines, their knobs and configurations, and the heuristics that rank those.

#include <algorithm>

#include "api/backend/selection.h"
#include "cuda/absent_gpu.h"
#include "cuda/runtime/cuda_graph.h"
#include "graph/program_plan.h"

namespace glassdnn::api::backend {
namespace {

constexpr int kBestVariant = -1;

// A release comes with the usual kernels of these, and clients count on finding an engine for them
// among those that do not compile at run time.
bool is_classic_convolution(const graph::Program& program) {
  const auto* convolution = kind_if<Convolution>(program.main_problem());
  return program.steps.size() == 1 && convolution != nullptr && convolution->expression.empty() &&
         convolution->prologue.empty();
}

// The most dynamic shared memory that a block of any step has.
int shared_bytes_of(const graph::Program& program, const Candidate& main, const Device& device) {
  if (device.description().kind != DeviceKind::kCuda) return 0;
  const std::vector<Candidate> candidates = graph::choose_candidates(program, main, device);
  int most = 0;
  for (auto candidate = candidates.begin(); const graph::Step& step : program.steps) {
    for (const cuda::LaunchShape& launch :
         cuda::launches_of(step.problem, *candidate++, device.description())) {
      most = std::max(most, launch.shared_bytes);
    }
  }
  return most;
}

// For deterministic attention gradients on Blackwell, cudnn-frontend asks no heuristics. It names
// one of these engines of NVIDIA's, with that engine's knobs.
bool is_nvidias_engine(int64_t number, const Problem& problem, const Device& device) {
  const auto* attention = kind_if<Attention>(problem);
  return (number == 5 || number == 17) && attention != nullptr && attention->is_backward() &&
         device.description().architecture >= 100;
}

// Descriptors that only we can fill.
struct Description : State {
  void finalize() final {
    fail(Status::kBadParam, "a descriptor of type {} is filled by cudnnBackendGetAttribute",
         kind->name);
  }
};

struct KnobInfo final : Description {
  cudnnBackendKnobType_t type = kVariantKnob;
  int64_t minimum = 0, maximum = 0, stride = 1;
};

constexpr std::array kKnobInfoAttributes{
    result<&KnobInfo::type>(GLASSDNN_ATTR(KNOB_INFO_TYPE)),
    result<&KnobInfo::minimum>(GLASSDNN_ATTR(KNOB_INFO_MINIMUM_VALUE)),
    result<&KnobInfo::maximum>(GLASSDNN_ATTR(KNOB_INFO_MAXIMUM_VALUE)),
    result<&KnobInfo::stride>(GLASSDNN_ATTR(KNOB_INFO_STRIDE)),
};

constexpr std::array kKnobChoiceAttributes{
    required<&KnobChoice::type>(GLASSDNN_ATTR(KNOB_CHOICE_KNOB_TYPE)),
    required<&KnobChoice::value>(GLASSDNN_ATTR(KNOB_CHOICE_KNOB_VALUE)),
};

constexpr std::array kEngineAttributes{
    required<&EngineState::graph>(GLASSDNN_ATTR(ENGINE_OPERATION_GRAPH)),
    required<&EngineState::number>(GLASSDNN_ATTR(ENGINE_GLOBAL_INDEX)),
    result<&EngineState::knobs>(GLASSDNN_ATTR(ENGINE_KNOB_INFO)),
    result<&EngineState::numerical_notes>(GLASSDNN_ATTR(ENGINE_NUMERICAL_NOTE)),
    result<&EngineState::behavior_notes>(GLASSDNN_ATTR(ENGINE_BEHAVIOR_NOTE)),
    empty_list<Ref<State>>(GLASSDNN_ATTR(ENGINE_LAYOUT_INFO)),
    optional<&Query::multiprocessors>(GLASSDNN_ATTR(ENGINE_SM_COUNT_TARGET)),
    optional<&Query::shared_memory_limit>(GLASSDNN_ATTR(ENGINE_SHARED_MEMORY_LIMIT)),
    optional<&Query::properties>(GLASSDNN_ATTR(ENGINE_DEVICEPROP)),
    not_supported(GLASSDNN_ATTR(ENGINE_DISABLE_CLUSTER_COOPERATIVE)),
};

constexpr std::array kConfigAttributes{
    required<&EngineConfig::engine>(GLASSDNN_ATTR(ENGINECFG_ENGINE)),
    optional<&EngineConfig::knobs>(GLASSDNN_ATTR(ENGINECFG_KNOB_CHOICES)),
    result<&EngineConfig::workspace_bytes>(GLASSDNN_ATTR(ENGINECFG_WORKSPACE_SIZE)),
    empty_list<Ref<State>>(GLASSDNN_ATTR(ENGINECFG_INTERMEDIATE_INFO)),
    result<&EngineConfig::shared_bytes>(GLASSDNN_ATTR(ENGINECFG_SHARED_MEMORY_USED)),
};

struct Heuristics final : Query {
  cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_INSTANT;
  std::vector<Ref<State>> configs;

  void finalize() override {
    find_device();
    // With dynamic shapes, clients use the fallback mode to ask for what suits any shape.
    const bool only_general =
        mode == CUDNN_HEUR_MODE_FALLBACK && !graph->has_dynamic_shapes && !graph->overrides_shapes;
    std::vector<Ref<State>> ranked;
    for (const Candidate& candidate : within_limit(rank_candidates(problem(), *device))) {
      if (only_general && candidate.engine->tier() != Tier::kGeneral) continue;
      const auto config = make_state<EngineConfig>(kEngineConfigKind);
      config->choose(graph, *device, candidate, multiprocessors, shared_memory_limit);
      ranked.push_back(config);
    }
    configs = std::move(ranked);
  }
};

constexpr std::array kHeuristicsAttributes{
    required<&Heuristics::graph>(GLASSDNN_ATTR(ENGINEHEUR_OPERATION_GRAPH)),
    required<&Heuristics::mode>(GLASSDNN_ATTR(ENGINEHEUR_MODE)),
    result<&Heuristics::configs>(GLASSDNN_ATTR(ENGINEHEUR_RESULTS)),
    optional<&Query::multiprocessors>(GLASSDNN_ATTR(ENGINEHEUR_SM_COUNT_TARGET)),
    optional<&Query::shared_memory_limit>(GLASSDNN_ATTR(ENGINEHEUR_SHARED_MEMORY_LIMIT)),
    optional<&Query::properties>(GLASSDNN_ATTR(ENGINEHEUR_DEVICEPROP)),
};

}  // namespace

constexpr Kind kHeuristicsKind =
    kind_of<Heuristics>(GLASSDNN_KIND(ENGINEHEUR), kHeuristicsAttributes);
constexpr Kind kEngineKind = kind_of<EngineState>(GLASSDNN_KIND(ENGINE), kEngineAttributes);
constexpr Kind kEngineConfigKind =
    kind_of<EngineConfig>(GLASSDNN_KIND(ENGINECFG), kConfigAttributes);
constexpr Kind kKnobChoiceKind =
    kind_of<KnobChoice>(GLASSDNN_KIND(KNOB_CHOICE), kKnobChoiceAttributes);
constexpr Kind kKnobInfoKind = kind_of<KnobInfo>(GLASSDNN_KIND(KNOB_INFO), kKnobInfoAttributes);
// Clients create these two to receive lists, which are always empty.
constexpr Kind kLayoutInfoKind = kind_of<Description>(GLASSDNN_KIND(LAYOUT_INFO), {});
constexpr Kind kIntermediateInfoKind = kind_of<Description>(GLASSDNN_KIND(INTERMEDIATE_INFO), {});

void Query::find_device() {
  GLASSDNN_REQUIRE(multiprocessors >= 0, "the target count of multiprocessors is {}",
                   multiprocessors);
  GLASSDNN_REQUIRE(shared_memory_limit >= 0, "the limit on shared memory is {} bytes",
                   shared_memory_limit);
  device = &(properties ? properties->device : graph->device)->limited_to(multiprocessors);
}

std::vector<Candidate> Query::within_limit(std::vector<Candidate> candidates) const {
  if (shared_memory_limit == 0) return candidates;
  std::vector<Candidate> within = candidates;
  std::erase_if(within, [&](const Candidate& candidate) {
    return shared_bytes_of(*graph->program(), candidate, *device) > shared_memory_limit;
  });
  return within.empty() ? candidates : within;
}

void EngineState::finalize() {
  find_device();
  const Problem& main = problem();
  is_alias = is_nvidias_engine(number, main, *device);
  // Another device's engines may go further than those that the graph counts.
  const int64_t count = device == &graph->device->limited_to(multiprocessors) && !is_alias
                            ? graph->engine_count()
                            : INT_MAX;
  if (number < 0 || number >= count) {
    fail(Status::kOutOfBound, "the engine's index is {}, but the graph has {} engines", number,
         count);
  }
  engine = is_alias ? rank_candidates(main, *device).front().engine
                    : find_candidate(main, *device, static_cast<int>(number), kBestVariant).engine;
  uses_tensor_cores = std::ranges::any_of(variants(), &Variant::uses_tensor_cores);
}

std::vector<Variant> EngineState::variants() const {
  std::vector<Variant> all;
  for (const Candidate& each : leading_candidates({engine}, problem(), device->description()))
    all.push_back(each.variant);
  return all;
}

// Clients try every value of the knob's range, and some take a refusal there for a fault.
int EngineState::variant_for(int knob) const {
  if (knob == kBestVariant) return knob;
  std::vector<Variant> all = variants();
  std::ranges::sort(all, {}, &Variant::number);
  const auto next = std::ranges::lower_bound(all, knob, {}, &Variant::number);
  return next == all.begin() || next == all.end() ? knob : next->number;
}

std::vector<Ref<State>> EngineState::knobs() const {
  const auto [lowest, highest] = std::ranges::minmax(variants(), {}, &Variant::number);
  const auto knob = make_state<KnobInfo>(kKnobInfoKind);
  knob->minimum = lowest.number;
  knob->maximum = highest.number;
  return {knob};
}

std::vector<cudnnBackendNumericalNote_t> EngineState::numerical_notes() const {
  if (engine->name().starts_with("winograd")) return {CUDNN_NUMERICAL_NOTE_WINOGRAD};
  if (!uses_tensor_cores) return {};
  return {CUDNN_NUMERICAL_NOTE_TENSOR_CORE};
}

std::vector<cudnnBackendBehaviorNote_t> EngineState::behavior_notes() const {
  std::vector<cudnnBackendBehaviorNote_t> notes;
  if (device->description().kind != DeviceKind::kCuda) return notes;
  if (!is_classic_convolution(*graph->program())) {
    notes.push_back(CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
  }
  if (!cuda::driver_lacks_graph_calls()) {
    notes.push_back(CUDNN_BEHAVIOR_NOTE_SUPPORTS_CUDA_GRAPH_NATIVE_API);
  }
  return notes;
}

void EngineConfig::finalize() {
  if (engine->is_alias) knobs.clear();
  if (knobs.size() > 1 || (knobs.size() == 1 && knobs[0]->type != kVariantKnob)) {
    fail(Status::kNotSupported,
         "{} knobs are set, the last of type {}, but the only knob is CUDNN_KNOB_TYPE_KERNEL_CFG",
         knobs.size(), static_cast<int>(knobs.back()->type));
  }
  // NVIDIA's front end sends -1 for a knob that its caller left alone.
  const int64_t variant = knobs.empty() ? kBestVariant : knobs[0]->value;
  if (variant < kBestVariant || variant > INT_MAX) {
    fail(Status::kOutOfBound, "CUDNN_KNOB_TYPE_KERNEL_CFG is {}", variant);
  }
  const Ref<EngineState> given = engine;
  Candidate chosen = find_candidate(given->problem(), *given->device, given->engine->number(),
                                    given->variant_for(static_cast<int>(variant)));
  if (variant == kBestVariant && given->shared_memory_limit > 0) {
    std::vector<Candidate> all;
    for (const Variant& each : given->variants()) all.push_back({chosen.engine, each});
    chosen = given->within_limit(std::move(all)).front();
  }
  choose(given->graph, *given->device, chosen, given->multiprocessors, given->shared_memory_limit);
}

void EngineConfig::choose(const Ref<GraphState>& graph, Device& device, const Candidate& chosen,
                          int32_t multiprocessors, int32_t shared_memory_limit) {
  const auto own_engine = make_state<EngineState>(kEngineKind);
  own_engine->graph = graph;
  own_engine->device = &device;
  own_engine->multiprocessors = multiprocessors;
  own_engine->shared_memory_limit = shared_memory_limit;
  own_engine->number = chosen.engine->number();
  own_engine->engine = chosen.engine;
  own_engine->uses_tensor_cores = chosen.variant.uses_tensor_cores;
  const auto knob = make_state<KnobChoice>(kKnobChoiceKind);
  knob->value = chosen.variant.number;
  knobs = {knob};
  engine = own_engine;
  candidate = chosen;
}

int32_t EngineConfig::shared_bytes() const {
  return shared_bytes_of(*engine->graph->program(), candidate, *engine->device);
}

int64_t EngineConfig::workspace_bytes() const {
  const graph::Program& program = *engine->graph->program();
  return static_cast<int64_t>(graph::workspace_bytes(
      program, graph::choose_candidates(program, candidate, *engine->device)));
}

}  // namespace glassdnn::api::backend
