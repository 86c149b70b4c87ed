#include "api/backend/execution_plan.h"

#include "api/backend/stored.h"
#include "api/handle.h"
#include "base/log.h"
#include "graph/attention_matcher.h"

namespace glassdnn::api::backend {
namespace {

// Bounds the memory of a plan whose shapes never repeat.
constexpr size_t kMaxRevisions = 256;
constexpr size_t kMaxReservations = 4096;

std::vector<int64_t> key_of(std::span<const graph::NewShape> shapes) {
  std::vector<int64_t> key{std::ssize(shapes)};
  for (const graph::NewShape& shape : shapes) {
    key.insert(key.end(), {shape.uid, shape.dims.size(), shape.strides.size()});
    key.insert(key.end(), shape.dims.begin(), shape.dims.end());
    key.insert(key.end(), shape.strides.begin(), shape.strides.end());
  }
  return key;
}

constexpr std::array kAttributes{
    rebuilt<&ExecutionPlan::given_config, &ExecutionPlan::config>(
        GLASSDNN_ATTR(EXECUTION_PLAN_ENGINE_CONFIG)),
    rebuilt<&ExecutionPlan::given_json, &ExecutionPlan::json>(
        GLASSDNN_ATTR(EXECUTION_PLAN_JSON_REPRESENTATION)),
    optional<&ExecutionPlan::handle>(GLASSDNN_ATTR(EXECUTION_PLAN_HANDLE)),
    optional<&ExecutionPlan::kernel_cache>(GLASSDNN_ATTR(EXECUTION_PLAN_KERNEL_CACHE)),
    optional<&ExecutionPlan::properties>(GLASSDNN_ATTR(EXECUTION_PLAN_DEVICEPROP)),
    optional<&ExecutionPlan::retention>(GLASSDNN_ATTR(EXECUTION_PLAN_CUDA_GRAPH_RETENTION)),
    result<&ExecutionPlan::workspace_bytes>(GLASSDNN_ATTR(EXECUTION_PLAN_WORKSPACE_SIZE)),
    empty_list<int64_t>(GLASSDNN_ATTR(EXECUTION_PLAN_COMPUTED_INTERMEDIATE_UIDS)),
    empty_list<int64_t>(GLASSDNN_ATTR(EXECUTION_PLAN_RUN_ONLY_INTERMEDIATE_UIDS)),
};

size_t workspace_with(const graph::Program& program, const Candidate& main, const Device& device,
                      size_t limit) {
  return graph::workspace_bytes(program, graph::choose_candidates(program, main, device, limit));
}

std::string model_of(const DeviceDescription& device) {
  return device.kind == DeviceKind::kCpu ? "the CPU device" : format("sm_{}", device.architecture);
}

Ref<GraphState> replay_stored(const GraphRecord& record) {
  try {
    return record.replay();
  } catch (const Error& error) {
    fail(error.status(), "the stored plan's graph does not load: {}", error.what());
  }
}

// The stored engine and variant, if the program has those, and they fit the stored workspace.
std::optional<Candidate> stored_candidate(const StoredPlan& stored, const graph::Program& program,
                                          const Device& device) {
  const Problem& problem = program.main_problem();
  const auto limit = static_cast<size_t>(stored.workspace_bytes);
  for (const Engine* engine : device.engines()) {
    if (engine->number() != stored.engine || !engine->handles(problem)) continue;
    for (const Candidate& candidate : leading_candidates({engine}, problem, device.description())) {
      if (candidate.variant.number == stored.variant &&
          workspace_with(program, candidate, device, limit) <= limit)
        return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace

constexpr Kind kExecutionPlanKind =
    kind_of<ExecutionPlan>(GLASSDNN_KIND(EXECUTION_PLAN), kAttributes);

// The plan's handle has the last word on the device, and then its properties.
void ExecutionPlan::finalize() {
  Device* chosen = handle.device == nullptr && properties ? properties->device : handle.device;
  GLASSDNN_REQUIRE(static_cast<bool>(given_config) == given_json.empty(),
                   "a plan needs either CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG or "
                   "CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, but {}",
                   given_config ? "both are set" : "each is not set, or is empty");
  if (given_config) {
    build(*given_config, chosen);
  } else {
    load(given_json, chosen != nullptr ? *chosen : default_device());
  }
  if (kernel_cache) kernel_cache->add(plan_->main_candidate());
  given_config.reset();
  given_json = std::vector<char>();
}

void ExecutionPlan::build(const EngineConfig& config, Device* chosen) {
  const EngineState& engine = *config.engine;
  multiprocessors_ = engine.multiprocessors;
  Device& device = chosen != nullptr ? chosen->limited_to(multiprocessors_) : *engine.device;
  Candidate candidate = config.candidate;
  if (&device != engine.device) {
    candidate = find_candidate(engine.problem(), device, candidate.engine->number(),
                               candidate.variant.number);
  }
  plan_.emplace(*engine.graph->program(), candidate, device);
  workspace_bytes_ = static_cast<int64_t>(plan_->workspace_bytes());
  record_ = GraphRecord(*engine.graph);
}

void ExecutionPlan::load(const std::vector<char>& json, Device& whole) {
  const StoredPlan stored = read_plan(json);
  multiprocessors_ = stored.multiprocessors;
  Device& device = whole.limited_to(multiprocessors_);
  if (model_of(stored.device) != model_of(device.description())) {
    fail(Status::kArchitectureMismatch, "the stored plan is for {}, and cannot be loaded on {}",
         model_of(stored.device), model_of(device.description()));
  }
  record_ = GraphRecord(stored.graph);
  auto program = replay_stored(record_)->program();
  // XLA stores the size too, and stops if it changes.
  Changes changes{&device, {}, static_cast<size_t>(stored.workspace_bytes)};
  std::optional<Candidate> main = stored_candidate(stored, *program, device);
  // A plan may date from before prologues and totals, which change the workspace and the main step.
  if (!main) {
    changes.fusing = fusing_ = graph::Fusing::kEpilogues;
    program = std::make_shared<graph::Program>(program_with(changes));
    main = stored_candidate(stored, *program, device);
  }
  // The variant may be gone, or split its sums otherwise now.
  if (!main) {
    const Candidate best =
        find_candidate(program->main_problem(), device, stored.engine, /*variant=*/-1);
    main = counterpart(best, *program, changes);
  }
  plan_.emplace(*program, *main, device, changes.workspace_bytes);
  workspace_bytes_ =
      std::max(stored.workspace_bytes, static_cast<int64_t>(plan_->workspace_bytes()));
}

Ref<EngineConfig> ExecutionPlan::config() const {
  const auto config = make_state<EngineConfig>(kEngineConfigKind);
  const Ref<GraphState> state = record_.replay();
  Candidate main = plan_->main_candidate();
  if (fusing_ != graph::Fusing::kAll)
    main = counterpart(main, *state->program(), {&device(), {}, kAnyWorkspace});
  config->choose(state, device(), main, multiprocessors_);
  return config;
}

std::vector<char> ExecutionPlan::json() const {
  const Candidate& main = plan_->main_candidate();
  return write_plan({.device = device().description(),
                     .engine = main.engine->number(),
                     .variant = main.variant.number,
                     .workspace_bytes = workspace_bytes_,
                     .graph = record_.rows(),
                     .multiprocessors = multiprocessors_});
}

size_t ExecutionPlan::reserve_workspace(std::span<const graph::NewShape> shapes) const {
  if (shapes.empty()) return workspace_bytes_;
  const Key key = key_of(shapes);
  const std::lock_guard lock(mutex_);
  if (const auto found = reserved_bytes_.find(key); found != reserved_bytes_.end()) {
    return found->second;
  }
  const Changes changes{
      .share = &device(), .shapes = shapes, .workspace_bytes = kAnyWorkspace, .fusing = fusing_};
  const graph::Program program = program_with(changes);
  const size_t bytes = workspace_with(
      program, counterpart(plan_->main_candidate(), program, changes), device(), kAnyWorkspace);
  if (reserved_bytes_.size() >= kMaxReservations) reserved_bytes_.clear();
  // A run whose reservation is forgotten goes by the plan's own size.
  return reserved_bytes_[key] = std::max<size_t>(bytes, workspace_bytes_);
}

size_t ExecutionPlan::given_workspace(std::span<const graph::NewShape> shapes) const {
  if (shapes.empty()) return workspace_bytes_;
  const std::lock_guard lock(mutex_);
  const auto found = reserved_bytes_.find(key_of(shapes));
  return found == reserved_bytes_.end() ? workspace_bytes_ : found->second;
}

void ExecutionPlan::run(const char* caller, const graph::Pointers& pointers,
                        std::span<const graph::NewShape> shapes, void* workspace,
                        void* stream) const {
  Changes changes{.share = &device().share_for(stream).limited_to(multiprocessors_),
                  .shapes = shapes,
                  .workspace_bytes = given_workspace(shapes),
                  .fusing = fusing_};
  Revision revision = shapes.empty() && changes.share == &device() ? nullptr : revised(changes);
  const auto current = [&]() -> const graph::ProgramPlan& { return revision ? *revision : *plan_; };
  if (!current().holds(pointers)) {
    changes.matching = graph::Matching::kNoAssumptions;
    revision = revised(changes);
  }
  if (current().overlap(pointers) != nullptr) {
    changes.fusing = graph::Fusing::kEpilogues;
    revision = revised(changes);
  }
  // Frameworks declare full alignment for views that lack it, and cannot recover from a refusal.
  changes.alignments = current().misaligned(pointers);
  if (!changes.alignments.empty()) revision = revised(changes);
  if (current().workspace_bytes() <= changes.workspace_bytes) {
    current().run(caller, pointers, workspace, stream);
  } else {
    current().run_with_scratch(caller, pointers, stream);
  }
}

ExecutionPlan::Revision ExecutionPlan::revised(const Changes& changes) const {
  Key key = key_of(changes.shapes);
  key.insert(
      key.end(),
      {reinterpret_cast<intptr_t>(changes.share), static_cast<int64_t>(changes.workspace_bytes),
       static_cast<int64_t>(changes.matching), static_cast<int64_t>(changes.fusing)});
  for (const auto& [uid, bytes] : changes.alignments) key.insert(key.end(), {uid, bytes});
  std::unique_lock lock(mutex_);
  if (const auto found = revisions_.find(key); found != revisions_.end()) return found->second;
  lock.unlock();  // Other threads' runs need not wait for this one's kernels.
  if (changes.matching == graph::Matching::kNoAssumptions && logging(LogLevel::kCalls)) {
    log_line("  with these by-value tensors the graph is not attention, so it runs step by step");
  }
  const graph::Program program = program_with(changes);
  const Revision revision = std::make_shared<graph::ProgramPlan>(
      program, counterpart(plan_->main_candidate(), program, changes), *changes.share,
      changes.workspace_bytes);
  lock.lock();
  if (revisions_.size() >= kMaxRevisions) revisions_.clear();
  return revisions_[key] = revision;
}

graph::Program ExecutionPlan::program_with(const Changes& changes) const {
  const Ref<GraphState> state = record_.replay();
  graph::Graph nodes = graph::with_new_alignments(state->nodes(), changes.alignments);
  if (!changes.shapes.empty()) nodes = graph::with_new_shapes(std::move(nodes), changes.shapes);
  graph::Program program = graph::lower(nodes, changes.matching, changes.fusing);
  if (state->has_dynamic_shapes && changes.shapes.empty()) {
    graph::allow_overlong_queries(nodes, program);
  }
  return program;
}

// What takes the place of `own`. In order, it should keep to the client's choice on tensor
// cores, fit the workspace, and be of the engine that the client chose for this very problem.
Candidate ExecutionPlan::counterpart(const Candidate& own, const graph::Program& program,
                                     const Changes& changes) {
  const Device& share = *changes.share;
  const size_t limit = changes.workspace_bytes;
  const bool is_same_problem = changes.shapes.empty() && changes.matching == graph::Matching::kAll;
  const auto distance = [&](const Candidate& other) {
    const bool adds_tensor_cores =
        other.variant.uses_tensor_cores && !own.variant.uses_tensor_cores;
    return std::tuple(adds_tensor_cores, workspace_with(program, other, share, limit) > limit,
                      is_same_problem && other.engine != own.engine);
  };
  return std::ranges::min(rank_candidates(program.main_problem(), share), {}, distance);
}

}  // namespace glassdnn::api::backend
