// The calls behind eager PyTorch's hooks. PyTorch's checks cover the operations themselves.

#include "tests/api/fixture.h"

namespace glassdnn::tests {
namespace {

class ProblemLines : public testing::Test {
 protected:
  void SetUp() override {
    OURS_ONLY("these calls are glassdnn's own");
    EXPECT_OK(glassdnnCreateProblem(&problem, "bias_gradient x=fp32:2x2"));
  }
  void TearDown() override { EXPECT_TRUE(!problem || succeeds(glassdnnDestroyProblem(problem))); }

  cudnnStatus_t run(int scalar_count = 1) {
    int is_last_resort = 0;
    size_t bytes = 0;
    EXPECT_OK(glassdnnGetProblemChoice(handle, problem, &is_last_resort, &bytes));
    workspace = Buffer::of_bytes(bytes);
    const double alpha = 2;
    return glassdnnRunProblem(handle, problem, data.data(), &alpha, scalar_count, workspace, bytes);
  }

  Handle handle;
  glassdnnProblem_t problem = nullptr;
  Buffer x{{1, 2, 10, 20, 0}}, y{{9, 9}}, workspace{{0}};
  std::array<void*, 2> data{x, y};
};

TEST_F(ProblemLines, Run) {
  const char* names = nullptr;
  EXPECT_OK(glassdnnGetProblemOperands(problem, &names));
  EXPECT_STREQ(names, "x,y");
  EXPECT_OK(run());
  expect_exact(y.read(), {22, 44});
}

TEST_F(ProblemLines, BadArgumentsLeaveTheOutputs) {
  EXPECT_FAILS(glassdnnCreateProblem(&problem, nullptr), BAD_PARAM_NULL_POINTER, "line");
  EXPECT_FAILS(glassdnnCreateProblem(&problem, "bias_gradient x=fp33:2"), BAD_PARAM, "fp33");
  EXPECT_FAILS(run(25), BAD_PARAM, "scalarCount is 25");
  data[0] = static_cast<float*>(data[0]) + 1;
  EXPECT_FAILS(run(), BAD_PARAM_MISALIGNED_POINTER, "x is aligned to 4 bytes", "16");
  data[0] = nullptr;
  EXPECT_FAILS(run(), BAD_PARAM_NULL_POINTER, "x is null");
  expect_exact(y.read(), {9, 9});
}

}  // namespace
}  // namespace glassdnn::tests
