// A built network must launch on each card and at any size, from one copy of its weights.

#include <thread>

#include "tests/api/model_client.h"
#include "tests/driver/client.h"

namespace glassdnn::tests {
namespace {

TEST(Launches, OfABuiltNetworkAreValid) {
  const auto model = sample_model();
  auto& machine = simulated::machine();
  for (int card = 0; card < std::ssize(simulated::kCards); ++card) {
    const runner::Handle handle = handle_on(card);
    for (const auto [batch, side, length] :
         {std::array<int64_t, 3>{1, 4, 1}, {3, 30, 77}, {64, 224, 512}}) {
      SCOPED_TRACE(testing::Message() << "card " << card << ", batch " << batch);
      const auto plan = sample_plan(handle.get(), model.get(), batch, side, length);
      size_t bytes = 0;
      ASSERT_EQ(glassdnnGetModelPlanWorkspaceSize(plan.get(), &bytes), CUDNN_STATUS_SUCCESS);
      const support::DeviceMemory image(true, batch * 3 * side * side * sizeof(float));
      const support::DeviceMemory tokens(true, batch * length * sizeof(int64_t));
      const support::DeviceMemory y(true, batch * 5 * sizeof(float)), workspace(true, bytes);
      const std::array<const void*, 2> inputs{image.data(), tokens.data()};
      void* output = y.data();
      const int64_t before = machine.launches;
      machine.is_capturing = true;
      EXPECT_EQ(glassdnnRunModelPlan(handle.get(), plan.get(), inputs.data(), &output,
                                     workspace.data(), bytes),
                CUDNN_STATUS_SUCCESS);
      machine.is_capturing = false;
      EXPECT_GT(machine.launches, before + 8);
    }
  }
}

TEST(ModelPlans, ShareTheWeightsAndFreeThem) {
  const runner::Handle handle = handle_on(0);
  const auto model = sample_model();
  sample_plan(handle.get(), model.get(), 2, 8, 3);  // The first kernels may allocate for good.
  const auto& allocations = simulated::machine().allocations;
  const int64_t before = allocations;
  auto first = sample_plan(handle.get(), model.get(), 2, 8, 3);
  const int64_t with_one = allocations;
  EXPECT_GE(with_one - before, 8);
  auto second = sample_plan(handle.get(), model.get(), 4, 16, 3);
  EXPECT_EQ(allocations, with_one + 1);  // The number of tokens, which a gather reads.
  std::thread([&] { first = second = nullptr; }).join();  // It has no context.
  EXPECT_EQ(allocations, before);
}

}  // namespace
}  // namespace glassdnn::tests
