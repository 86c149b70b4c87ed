#pragma once

#include <map>
#include <mutex>

#include "api/backend/graph_record.h"
#include "graph/new_shapes.h"
#include "graph/program_plan.h"

namespace glassdnn::api::backend {

class ExecutionPlan final : public State {
 public:
  static constexpr const Kind* kKind = &kExecutionPlanKind;

  HandleRef handle;
  Ref<DeviceProperties> properties;
  Ref<KernelCache> kernel_cache;
  // Either mode is met: kernels live as long as the process, and a plan owns no device memory.
  cudnnCudaGraphRetention_t retention = CUDNN_CUDA_GRAPH_RETENTION_PER_GRAPH;
  // The client gives one of these two. Finalizing drops both, which keeps a plan small.
  Ref<EngineConfig> given_config;
  std::vector<char> given_json;

  void finalize() override;

  int64_t workspace_bytes() const { return workspace_bytes_; }
  Ref<EngineConfig> config() const;
  std::vector<char> json() const;
  Device& device() const { return plan_->device(); }
  bool runs_on(Device& whole) const { return &whole.limited_to(multiprocessors_) == &device(); }

  // The workspace for these shapes. From then on, a run with them counts on getting that much.
  size_t reserve_workspace(std::span<const graph::NewShape> shapes) const;

  // Enqueues the plan. With new shapes, pointers that are less aligned than declared, another share
  // of the GPU, or tensors that break the program's assumptions, the first such call plans
  // the graph again, and may compile.
  void run(const char* caller, const graph::Pointers& pointers,
           std::span<const graph::NewShape> shapes, void* workspace, void* stream) const;

 private:
  using Revision = std::shared_ptr<const graph::ProgramPlan>;
  using Key = std::vector<int64_t>;
  struct Changes {
    Device* share;
    std::span<const graph::NewShape> shapes;
    size_t workspace_bytes;  // What the caller gives.
    graph::Matching matching = graph::Matching::kAll;
    graph::Fusing fusing = graph::Fusing::kAll;
    std::vector<graph::NewAlignment> alignments{};
  };

  void build(const EngineConfig& config, Device* chosen);
  void load(const std::vector<char>& json, Device& whole);
  size_t given_workspace(std::span<const graph::NewShape> shapes) const;
  Revision revised(const Changes& changes) const;
  graph::Program program_with(const Changes& changes) const;
  static Candidate counterpart(const Candidate& own, const graph::Program& program,
                               const Changes& changes);

  GraphRecord record_;
  std::optional<graph::ProgramPlan> plan_;
  graph::Fusing fusing_ = graph::Fusing::kAll;  // That of plan_.
  int64_t workspace_bytes_ = 0;
  int32_t multiprocessors_ = 0;  // The client's target, or 0.

  mutable std::mutex mutex_;
  mutable std::map<Key, Revision> revisions_;
  mutable std::map<Key, size_t> reserved_bytes_;  // By the shapes that were queried.
};

}  // namespace glassdnn::api::backend
