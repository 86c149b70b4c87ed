// The device memory that execution plans take for themselves.

#include "cuda/runtime/digest.h"
#include "support/device_memory.h"
#include "tests/api/backend_client.h"
#include "tests/simulated_cuda/simulated_cuda.h"

namespace glassdnn::tests {
namespace {

using simulated::machine;

// The best engine for a channels-first layer copies its tensors, so it needs more for more images.
Descriptor channels_first_plan(cudnnHandle_t handle) {
  const auto half = [](char uid, const Longs& dims) { return tensor(uid, dims, CUDNN_DATA_HALF); };
  const Descriptor layer = convolution(Pass::kForward, half('x', {2, 64, 32, 33}),
                                       half('w', {64, 64, 2, 2}), half('y', {2, 64, 31, 32}));
  return plan_of(configs_of(graph_of({layer}, handle)).at(0)).finalized();
}

TEST(Memory, NewShapesKeepWithinTheWorkspaceWhetherQueriedOrNot) {
  simulated::enter(0);
  const Handle handle;
  const Descriptor plan = channels_first_plan(handle);
  const std::vector<Longs> dims{{16, 64, 32, 33}, {16, 64, 31, 32}},
      strides{{67584, 1056, 33, 1}, {63488, 992, 32, 1}};
  const support::DeviceMemory x(true, 4 << 20), w(true, 1 << 20), y(true, 4 << 20);
  const auto pack_with = [&](void* workspace) {
    return pack_of({'x', 'w', 'y'}, {x.data(), w.data(), y.data()}, workspace)
        .set(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_UNIQUE_IDS, Longs{'x', 'y'})
        .set_array(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_SHAPES, CUDNN_TYPE_VOID_PTR, 1, &dims)
        .set_array(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_STRIDES, CUDNN_TYPE_VOID_PTR, 1, &strides)
        .finalized();
  };
  const auto expect_to_run_within = [&](size_t bytes) {
    const support::DeviceMemory workspace(true, bytes);
    const int64_t before = machine().allocations_ever;
    EXPECT_OK(cudnnBackendExecute(handle, plan.raw(), pack_with(workspace.data()).raw()));
    EXPECT_EQ(machine().allocations_ever, before) << bytes << " bytes";
  };
  const size_t own = plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  expect_to_run_within(own);
  size_t queried = 0;
  EXPECT_OK(
      cudnnGetExecutionPlanWorkspaceSize(handle, plan.raw(), pack_with(nullptr).raw(), &queried));
  EXPECT_GT(queried, own);
  expect_to_run_within(queried);
}

// As if an earlier release had needed none for this variant. XLA stops if the size changes.
TEST(Memory, AStoredPlanKeepsItsWorkspaceSize) {
  constexpr auto kJson = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
  simulated::enter(0);
  const Handle handle;
  const Descriptor plan = channels_first_plan(handle);
  const int64_t bytes = plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  ASSERT_GT(bytes, 0);
  std::string json(plan.count(kJson, CUDNN_TYPE_CHAR), '\0');
  EXPECT_OK(cudnnBackendGetAttribute(plan.raw(), kJson, CUDNN_TYPE_CHAR, std::ssize(json), nullptr,
                                     json.data()));
  json.erase(json.rfind(':') + 1).append("0}");  // The size is the last entry.
  json.erase(1, json.find(','));                 // The checksum is the first.
  json.insert(1, R"("checksum":")" + cuda::digest(json) + R"(",)");
  const Descriptor loaded = Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                                .set_array(kJson, CUDNN_TYPE_CHAR, json.size(), json.data())
                                .finalized();
  EXPECT_EQ(loaded.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE), 0);
}

}  // namespace
}  // namespace glassdnn::tests
