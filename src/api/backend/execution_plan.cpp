#include "api/backend/execution_plan.h"

#include "api/backend/stored.h"
#include "api/handle.h"
#include "base/log.h"
#include "graph/attention_matcher.h"

namespace glassdnn::api::backend {
namespace {

// Bounds the memory of a plan whose shapes never repeat.
constexpr size_t kMaxRevisions = 256;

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
  Device& device = chosen != nullptr ? *chosen : *engine.device;
  Candidate candidate = config.candidate;
  if (&device != engine.device) {
    candidate = find_candidate(engine.problem(), device, candidate.engine->number(),
                               candidate.variant.number);
  }
  plan_.emplace(*engine.graph->program(), candidate, device);
  workspace_bytes_ = static_cast<int64_t>(plan_->workspace_bytes());
  record_ = GraphRecord(*engine.graph);
}

void ExecutionPlan::load(const std::vector<char>& json, Device& device) {
  const StoredPlan stored = read_plan(json);
  if (model_of(stored.device) != model_of(device.description())) {
    fail(Status::kArchitectureMismatch, "the stored plan is for {}, and cannot be loaded on {}",
         model_of(stored.device), model_of(device.description()));
  }
  record_ = GraphRecord(stored.graph);
  const auto program = replay_stored(record_)->program();
  plan_.emplace(*program,
                find_candidate(program->main_problem(), device, stored.engine, stored.variant),
                device);
  // XLA stores the size too, and stops if it changes.
  workspace_bytes_ =
      std::max(stored.workspace_bytes, static_cast<int64_t>(plan_->workspace_bytes()));
}

Ref<EngineConfig> ExecutionPlan::config() const {
  const auto config = make_state<EngineConfig>(kEngineConfigKind);
  config->choose(record_.replay(), device(), plan_->main_candidate());
  return config;
}

std::vector<char> ExecutionPlan::json() const {
  const Candidate& main = plan_->main_candidate();
  return write_plan({.device = device().description(),
                     .engine = main.engine->number(),
                     .variant = main.variant.number,
                     .workspace_bytes = workspace_bytes_,
                     .graph = record_.rows()});
}

size_t ExecutionPlan::reserve_workspace(std::span<const graph::NewShape> shapes) const {
  if (shapes.empty()) return workspace_bytes_;
  const Revision revision = revised({&device(), shapes});
  revision->is_reserved = true;
  // A run that finds its revision forgotten goes by the plan's own size.
  return std::max<size_t>(revision->workspace_bytes(), workspace_bytes_);
}

void ExecutionPlan::run(const char* caller, const graph::Pointers& pointers,
                        std::span<const graph::NewShape> shapes, void* workspace,
                        void* stream) const {
  Changes changes{&device().share_for(stream), shapes};
  Revision revision = shapes.empty() && changes.share == &device() ? nullptr : revised(changes);
  const auto current = [&]() -> const graph::ProgramPlan& { return revision ? *revision : *plan_; };
  if (!current().holds(pointers)) {
    changes.matching = graph::Matching::kNoAssumptions;
    revision = revised(changes);
  }
  // Frameworks declare full alignment for views that lack it, and cannot recover from a refusal.
  changes.alignments = current().misaligned(pointers);
  if (!changes.alignments.empty()) revision = revised(changes);
  if (!revision) return plan_->run(caller, pointers, workspace, stream);
  if (revision->is_reserved || std::cmp_less_equal(revision->workspace_bytes(), workspace_bytes_)) {
    revision->run(caller, pointers, workspace, stream);
  } else {
    revision->run_with_scratch(caller, pointers, stream);
  }
}

ExecutionPlan::Revision ExecutionPlan::revised(const Changes& changes) const {
  const auto& [share, shapes, matching, alignments] = changes;
  std::vector<int64_t> key{reinterpret_cast<intptr_t>(share), static_cast<int64_t>(matching),
                           std::ssize(alignments)};
  for (const auto& [uid, bytes] : alignments) key.insert(key.end(), {uid, bytes});
  for (const graph::NewShape& shape : shapes) {
    key.insert(key.end(), {shape.uid, shape.dims.size(), shape.strides.size()});
    key.insert(key.end(), shape.dims.begin(), shape.dims.end());
    key.insert(key.end(), shape.strides.begin(), shape.strides.end());
  }
  const std::lock_guard lock(mutex_);
  if (const auto found = revisions_.find(key); found != revisions_.end()) return found->second;
  if (matching == graph::Matching::kNoAssumptions && logging(LogLevel::kCalls)) {
    log_line("  with these by-value tensors the graph is not attention, so it runs step by step");
  }
  const Ref<GraphState> state = record_.replay();
  graph::Graph nodes = graph::with_new_alignments(state->nodes(), alignments);
  if (!shapes.empty()) nodes = graph::with_new_shapes(std::move(nodes), shapes);
  graph::Program program = graph::lower(nodes, matching);
  if (state->has_dynamic_shapes && shapes.empty()) graph::allow_overlong_queries(nodes, program);
  const bool only_moves = shapes.empty() && matching == graph::Matching::kAll;
  const Revision revision =
      only_moves ? std::make_shared<Revised>(program, counterpart(program, *share), *share)
                 : std::make_shared<Revised>(program, *share,
                                             plan_->main_candidate().variant.uses_tensor_cores);
  if (revisions_.size() >= kMaxRevisions) revisions_.clear();
  return revisions_[key] = revision;
}

// What takes the main candidate's place on another share, or with other alignments. In order, it
// should keep to the client's choice on tensor cores, fit the workspace, and be of the same engine.
Candidate ExecutionPlan::counterpart(const graph::Program& program, const Device& share) const {
  const Candidate& own = plan_->main_candidate();
  const auto distance = [&](const Candidate& other) {
    const bool adds_tensor_cores =
        other.variant.uses_tensor_cores && !own.variant.uses_tensor_cores;
    const size_t bytes =
        graph::workspace_bytes(program, graph::choose_candidates(program, other, share));
    return std::tuple(adds_tensor_cores, std::cmp_greater(bytes, workspace_bytes_),
                      other.engine != own.engine);
  };
  return std::ranges::min(rank_candidates(program.main_problem(), share), {}, distance);
}

}  // namespace glassdnn::api::backend
