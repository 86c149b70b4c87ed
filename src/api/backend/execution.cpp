// Variant packs, and the three ways to run a plan on one.

#include <algorithm>
#include <memory_resource>

#include "api/backend/execution_plan.h"
#include "api/guard.h"
#include "api/handle.h"
#include "cuda/runtime/cuda_graph.h"

namespace glassdnn::api::backend {
namespace {

using ShapeList = std::vector<std::vector<int64_t>>;

struct VariantPack final : State {
  static constexpr const Kind* kKind = &kVariantPackKind;

  // Clients make a pack for every call, so lists of up to 24 tensors stay off the heap.
  std::array<int64_t, 48> storage;
  std::pmr::monotonic_buffer_resource memory{storage.data(), sizeof(storage),
                                             std::pmr::new_delete_resource()};
  std::pmr::vector<int64_t> uids{&memory};
  // Braces would make a list of one pointer.
  std::pmr::vector<void*> pointers = std::pmr::vector<void*>(&memory);
  void* workspace = nullptr;
  std::vector<int64_t> override_uids;
  ShapeList override_dims, override_strides;

  std::vector<graph::NewShape> shapes;

  void finalize() override {
    GLASSDNN_REQUIRE(uids.size() == pointers.size(), "the variant pack has {} UIDs and {} pointers",
                     uids.size(), pointers.size());
    for (auto uid = uids.begin(); uid != uids.end(); ++uid) {
      if (std::find(uids.begin(), uid, *uid) == uid) continue;
      fail(Status::kDuplicatedEntries, "the variant pack has UID {} twice", *uid);
    }
    const size_t count = override_uids.size();
    GLASSDNN_REQUIRE(override_dims.size() == count && override_strides.size() == count,
                     "the variant pack overrides {} UIDs with {} shapes and {} lists of strides",
                     count, override_dims.size(), override_strides.size());
    shapes.clear();
    for (size_t index = 0; index < count; ++index) shapes.push_back(new_shape(index));
  }

  graph::NewShape new_shape(size_t index) const {
    const auto &dims = override_dims[index], &strides = override_strides[index];
    GLASSDNN_REQUIRE(!dims.empty() && dims.size() <= kMaxRank && strides.size() <= dims.size(),
                     "the override of tensor {} has {} extents and {} strides",
                     override_uids[index], dims.size(), strides.size());
    return {override_uids[index], Dims(dims.data(), dims.data() + dims.size()),
            Dims(strides.data(), strides.data() + strides.size())};
  }
};

// In place of the one element, NVIDIA's front end passes a C++ vector of vectors.
template <ShapeList VariantPack::*kList>
constexpr Attribute shape_list(cudnnBackendAttributeName_t id, std::string_view name) {
  return {.id = id,
          .name = name,
          .set =
              [](State& state, const Input& input) {
                require_single(input, {CUDNN_TYPE_VOID_PTR});
                static_cast<VariantPack&>(state).*kList =
                    *static_cast<const ShapeList*>(input.elements);
              },
          .get =
              [](const State& /*state*/, const Output& output) {
                fail(Status::kNotSupported, "{} cannot be read back", output.name);
              }};
}

// A pack for a workspace query has new shapes alone.
constexpr std::array kPackAttributes{
    optional<&VariantPack::uids>(GLASSDNN_ATTR(VARIANT_PACK_UNIQUE_IDS)),
    optional<&VariantPack::pointers>(GLASSDNN_ATTR(VARIANT_PACK_DATA_POINTERS)),
    optional<&VariantPack::workspace>(GLASSDNN_ATTR(VARIANT_PACK_WORKSPACE)),
    optional<&VariantPack::override_uids>(GLASSDNN_ATTR(VARIANT_PACK_OVERRIDE_UNIQUE_IDS)),
    shape_list<&VariantPack::override_dims>(GLASSDNN_ATTR(VARIANT_PACK_OVERRIDE_SHAPES)),
    shape_list<&VariantPack::override_strides>(GLASSDNN_ATTR(VARIANT_PACK_OVERRIDE_STRIDES)),
    not_supported(GLASSDNN_ATTR(VARIANT_PACK_INTERMEDIATES)),
};

template <class Derived>
const Derived& state_of(std::string_view name, cudnnBackendDescriptor_t argument) {
  const Descriptor& descriptor = Descriptor::from(name, argument);
  descriptor.require_kind(name, *Derived::kKind);
  return static_cast<const Derived&>(*descriptor.finalized(name));
}

// The checked arguments of a call.
class Execution {
 public:
  Execution(const char* function, cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
            cudnnBackendDescriptor_t pack)
      : function_(function),
        device_(deref("handle", handle).device),
        plan_(&state_of<ExecutionPlan>("executionPlan", plan)),
        pack_(&state_of<VariantPack>("variantPack", pack)) {
    GLASSDNN_REQUIRE(plan_->runs_on(*device_),
                     "the plan is for one {} device, but the handle is on another, {} device",
                     name_of(plan_->device().description().kind),
                     name_of(device_->description().kind));
  }

  void operator()(void* stream) const {
    plan_->run(function_, {pack_->uids, pack_->pointers}, pack_->shapes, pack_->workspace, stream);
  }

  size_t workspace_bytes() const { return plan_->reserve_workspace(pack_->shapes); }

  // Readies the thread for the calls of cuda_graph.h.
  const Execution& on_gpu() const {
    if (device_->description().kind != DeviceKind::kCuda) {
      fail(Status::kUnsupportedCudaGraph, "a plan for the CPU device cannot go into a CUDA graph");
    }
    device_->enter();
    return *this;
  }

 private:
  const char* function_;
  Device* device_;
  const ExecutionPlan* plan_;
  const VariantPack* pack_;
};

}  // namespace

constexpr Kind kVariantPackKind =
    kind_of<VariantPack>(GLASSDNN_KIND(VARIANT_PACK), kPackAttributes);

extern "C" {

cudnnStatus_t cudnnGetExecutionPlanWorkspaceSize(cudnnHandle_t handle,
                                                 cudnnBackendDescriptor_t executionPlan,
                                                 cudnnBackendDescriptor_t variantPack,
                                                 size_t* workspaceSizeInBytes) {
  const char* function = __func__;
  return guard(function, [&] {
    size_t& bytes = deref("workspaceSizeInBytes", workspaceSizeInBytes);
    bytes = Execution(function, handle, executionPlan, variantPack).workspace_bytes();
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
  const char* function = __func__;
  return guard(function, [&] {
    const Execution execution(function, handle, executionPlan, variantPack);
    execution(handle->stream);
  });
}

cudnnStatus_t cudnnBackendPopulateCudaGraph(cudnnHandle_t handle,
                                            cudnnBackendDescriptor_t executionPlan,
                                            cudnnBackendDescriptor_t variantPack,
                                            cudaGraph_t graph) {
  const char* function = __func__;
  return guard(function, [&] {
    const Execution execution = Execution(function, handle, executionPlan, variantPack).on_gpu();
    cuda::populate_graph(non_null("graph", graph), execution);
  });
}

cudnnStatus_t cudnnBackendUpdateCudaGraph(cudnnHandle_t handle,
                                          cudnnBackendDescriptor_t executionPlan,
                                          cudnnBackendDescriptor_t variantPack, cudaGraph_t graph) {
  const char* function = __func__;
  return guard(function, [&] {
    const Execution execution = Execution(function, handle, executionPlan, variantPack).on_gpu();
    cuda::update_graph(non_null("graph", graph), execution);
  });
}

}  // extern "C"
}  // namespace glassdnn::api::backend
