#include "tests/api/backend_client.h"
#include "tests/driver/client.h"

namespace glassdnn::tests {
namespace {

Descriptor matmul_plan(cudnnHandle_t handle, int32_t target) {
  const auto matrix = [](char uid) {
    return tensor(uid, {1, 4096, 4096}, CUDNN_DATA_HALF).finalized();
  };
  const Descriptor product =
      Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
          .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .finalized();
  const Descriptor operation = Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
                                   .refer(CUDNN_ATTR_OPERATION_MATMUL_ADESC, {matrix('a')})
                                   .refer(CUDNN_ATTR_OPERATION_MATMUL_BDESC, {matrix('b')})
                                   .refer(CUDNN_ATTR_OPERATION_MATMUL_CDESC, {matrix('c')})
                                   .refer(CUDNN_ATTR_OPERATION_MATMUL_DESC, {product});
  return plan_of(Descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                     .refer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH,
                            {graph_of({operation}, handle).finalized()})
                     .set(CUDNN_ATTR_ENGINEHEUR_SM_COUNT_TARGET, CUDNN_TYPE_INT32, target)
                     .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A)
                     .finalized()
                     .get_all(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 1)
                     .at(0))
      .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .finalized();
}

Descriptor stored_and_loaded(const Descriptor& plan) {
  constexpr auto kJson = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
  std::string json(plan.count(kJson, CUDNN_TYPE_CHAR), ' ');
  EXPECT_OK(cudnnBackendGetAttribute(plan.raw(), kJson, CUDNN_TYPE_CHAR, std::ssize(json), nullptr,
                                     json.data()));
  return Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
      .set_array(kJson, CUDNN_TYPE_CHAR, json.size(), json.data())
      .finalized();
}

int64_t blocks_of(cudnnHandle_t handle, const Descriptor& plan) {
  constexpr size_t kBytes = 32 << 20;
  const support::DeviceMemory a(true, kBytes), b(true, kBytes), c(true, kBytes);
  const support::DeviceMemory workspace(true, plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
  const Descriptor pack =
      pack_of({'a', 'b', 'c'}, {a.data(), b.data(), c.data()}, workspace.data());
  EXPECT_OK(cudnnBackendExecute(handle, plan.raw(), pack.finalized().raw()));
  return simulated::machine().last_blocks;
}

TEST(SmCountTarget, BoundsAPersistentKernelInAStoredPlanAndOnAShareToo) {
  simulated::enter(0);
  const Handle handle;
  const Descriptor plan = matmul_plan(handle, 100);
  EXPECT_GT(blocks_of(handle, matmul_plan(handle, 0)), 120);
  EXPECT_GT(blocks_of(handle, matmul_plan(handle, 999)), 120);
  for (const Descriptor& each : {plan, stored_and_loaded(plan)}) {
    EXPECT_LE(blocks_of(handle, each), 100);
    EXPECT_GT(blocks_of(handle, each), 80);
  }
  EXPECT_EQ(blocks_of(handle, matmul_plan(handle, 1)), 2);
  simulated::enter_green(0, {120, 8});
  EXPECT_LE(blocks_of(handle, plan), 100);
  simulated::enter_green(0, {16, 8});
  EXPECT_LE(blocks_of(handle, plan), 16);
}

}  // namespace
}  // namespace glassdnn::tests
