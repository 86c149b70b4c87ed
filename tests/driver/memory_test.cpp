// The device memory that calls take for themselves, and the host memory that they leave to copies.

#include <gmock/gmock.h>

#include <cstring>

#include "base/error.h"
#include "runner/descriptors.h"
#include "tests/driver/client.h"
#include "tests/random/cases.h"

namespace glassdnn::tests {
namespace {

using simulated::machine;

constexpr const char* kNeedsScratch = "bias_gradient x=fp64:64x3x256x256@8";

void expect_to_run_out_once(const std::function<void()>& call) {
  machine().is_out_of_memory = true;
  EXPECT_THAT(call, testing::ThrowsMessage<Error>(
                        testing::ContainsRegex("DEVICE_ALLOCATION_FAILED.*out of memory")));
  machine().is_out_of_memory = false;
  EXPECT_NO_THROW(call());
}

using MemoryDeathTest = FreshProcess;

// The first call runs out while it loads a kernel, and the second while it takes scratch memory.
TEST_F(MemoryDeathTest, RunningOutFailsOneCallOnly) {
  const auto work = [] {
    const Client client({parse_problem(kNeedsScratch)}, handle_on(0));
    const auto call = client.prepare(client.choices()[0]);
    for (int round = 0; round < 2; ++round) expect_to_run_out_once(call);
    GLASSDNN_REQUIRE(!HasFailure(), "a status was wrong");
  };
  EXPECT_EXIT(exit_after(work), testing::ExitedWithCode(0), "");
}

TEST_F(MemoryDeathTest, ScratchMemoryNeedsNoPool) {
  const auto work = [](bool has_pools) {
    machine().has_pools = has_pools;
    machine().pools_are_full = true;
    void* other_stream = simulated::enter_green(0, {132, 16});
    const Client client({parse_problem(kNeedsScratch)}, handle_on(0));
    const runner::Choice& choice = client.choices()[0];
    const auto usual = client.prepare(choice), captured = client.prepare(choice, true),
               other = client.prepare(choice, false, other_stream);
    const auto expect_blocks = [](const std::function<void()>& call, int64_t count,
                                  const char* why) {
      const int64_t before = machine().allocations_ever;
      call();
      GLASSDNN_REQUIRE(machine().allocations_ever == before + count, "{}", why);
    };
    simulated::hold_streams();
    expect_blocks(usual, 1, "the first call needs a block");
    expect_blocks(usual, 0, "a stream can use its own block again at once");
    expect_blocks(other, 1, "a block that is in use must not go to another stream");
    simulated::release_streams();
    for (int graph = 0; graph < 2; ++graph) expect_blocks(captured, 0, "idle blocks serve graphs");
    expect_to_run_out_once(usual);  // The graphs keep both.
    machine().has_lost_events = true;
    expect_blocks(usual, 1, "a block goes with its context");
    GLASSDNN_REQUIRE(!HasFailure(), "a status was wrong");
  };
  EXPECT_EXIT(exit_after([&] { work(false); }), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(exit_after([&] { work(true); }), testing::ExitedWithCode(0), "");
}

// The queries assume aligned pointers, and these cases have others too.
TEST(Memory, ACallThatTakesAWorkspaceUsesNoOther) {
  const runner::Handle handle = handle_on(0);
  int checked = 0;
  for (int64_t seed = 0; seed < 600; ++seed) {
    const Case test = random_case(seed, Size::kMedium);
    // The runner's workspace for LCN is that call's two fixed buffers.
    if (std::holds_alternative<Lcn>(test.problem)) continue;
    const Client client(test, handle);
    if (client.choices()[0].prepare().workspace_bytes == 0) continue;
    const auto call = client.prepare(client.choices()[0]);
    const int64_t before = machine().allocations_ever;
    call();
    EXPECT_EQ(machine().allocations_ever, before) << describe(test);
    ++checked;
  }
  EXPECT_GT(checked, 100);
}

TEST(Memory, AResultThatOverwritesItsInputNeedsNoOther) {
  const runner::Handle handle = handle_on(0);
  const std::array cases{
      Case{.problem = parse_problem("ctc x=fp32:20x9x7 dx=fp32:20x9x7 labels=6 softmax=1"),
           .in_place = {{Ctc::kDx, Ctc::kX}}},
      Case{.problem = parse_problem("reduction add x=fp32:2x3x64x4096 y=fp32:2x3x1x1"),
           .in_place = {{Reduction::kY, Reduction::kX}}}};
  for (const Case& test : cases) {
    const Client client(test, handle);
    const auto call = client.prepare(client.choices()[0]);
    const int64_t before = machine().allocations_ever;
    call();
    EXPECT_EQ(machine().allocations_ever, before) << describe(test);
  }
}

TEST(Memory, AMisalignedRnnFitsTheWorkspaceOfAnAlignedOne) {
  const runner::Handle handle = handle_on(0);
  for (const char* pass : {"infer", "train", "dgrad", "wgrad"}) {
    for (const char* type : {"type=fp16", "tf32=1"}) {
      const std::string line =
          format("rnn {} {} steps=64 batch=64 hidden=512 layers=2 alignment=4", pass, type);
      const Client client({parse_problem(line)}, handle);
      const auto call = client.prepare(client.choices()[0]);
      const int64_t before = machine().allocations_ever;
      call();
      EXPECT_EQ(machine().allocations_ever, before) << line;
    }
  }
}

TEST(Memory, CopiesOfVectorizedTensorsGoIntoTheWorkspace) {
  const runner::Library& api = library();
  const runner::Handle handle = handle_on(0);
  cudnnTensorDescriptor_t x = nullptr;
  cudnnFilterDescriptor_t w = nullptr;
  cudnnConvolutionDescriptor_t window = nullptr;
  const auto call = [&]<class Function>(const char* name, auto... arguments) {
    ASSERT_EQ(api.find<Function>(name)(arguments...), CUDNN_STATUS_SUCCESS) << name;
  };
#define CALL(name, ...) call.operator()<decltype(name)>(#name, __VA_ARGS__)
  CALL(cudnnCreateTensorDescriptor, &x);
  CALL(cudnnCreateFilterDescriptor, &w);
  CALL(cudnnCreateConvolutionDescriptor, &window);
  CALL(cudnnSetTensor4dDescriptor, x, CUDNN_TENSOR_NCHW_VECT_C, CUDNN_DATA_INT8x4, 2, 32, 8, 8);
  CALL(cudnnSetFilter4dDescriptor, w, CUDNN_DATA_INT8x4, CUDNN_TENSOR_NCHW_VECT_C, 32, 32, 3, 3);
  CALL(cudnnSetConvolution2dDescriptor, window, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
       CUDNN_DATA_INT32);
  constexpr float kOne = 1;
  for (int number = 0; number < CUDNN_CONVOLUTION_FWD_ALGO_COUNT; ++number) {
    const auto algorithm = static_cast<cudnnConvolutionFwdAlgo_t>(number);
    size_t bytes = 0;
    CALL(cudnnGetConvolutionForwardWorkspaceSize, handle.get(), x, w, window, x, algorithm, &bytes);
    const support::DeviceMemory source(true, 4096), filter(true, 9216), result(true, 4096),
        workspace(true, bytes);
    const int64_t before = machine().allocations_ever;
    CALL(cudnnConvolutionForward, handle.get(), &kOne, x, source.data(), w, filter.data(), window,
         algorithm, workspace.data(), bytes, &kOne, x, result.data());
    EXPECT_EQ(machine().allocations_ever, before) << "algorithm " << number;
  }
  CALL(cudnnDestroyTensorDescriptor, x);
  CALL(cudnnDestroyFilterDescriptor, w);
  CALL(cudnnDestroyConvolutionDescriptor, window);
#undef CALL
}

// A loss of two samples, whose targets are on the host.
class HostTargets : public testing::Test {
 protected:
  void SetUp() override {
    GLASSDNN_CALL(api, cudnnCreateCTCLossDescriptor, &loss);
    api.find<decltype(cudnnGetCTCLossWorkspaceSize)>("cudnnGetCTCLossWorkspaceSize")(
        handle.get(), x, x, labels.data(), lengths.data(), frames.data(), kAlgorithm, loss, &bytes);
  }
  void TearDown() override { api.cudnnDestroyCTCLossDescriptor(loss); }

  cudnnStatus_t run(const support::DeviceMemory& workspace) const {
    return api.find<decltype(cudnnCTCLoss)>("cudnnCTCLoss")(
        handle.get(), x, probs.data(), labels.data(), lengths.data(), frames.data(), costs.data(),
        x, gradients.data(), kAlgorithm, loss, workspace.data(), bytes);
  }

  static constexpr auto kAlgorithm = CUDNN_CTC_LOSS_ALGO_DETERMINISTIC;
  const runner::Library& api = library();
  runner::Handle handle = handle_on(0);
  Tensor layout = Tensor::channels_first(DataType::kFloat32, {10, 2, 5});
  runner::Legacy<cudnnTensorStruct> x = runner::describe(api, layout, false, 3);
  support::DeviceMemory probs{true, 400}, gradients{true, 400}, costs{true, 8};
  std::vector<int> labels{1, 2, 3}, lengths{2, 1}, frames{10, 9};
  cudnnCTCLossDescriptor_t loss = nullptr;
  size_t bytes = 0;
};

TEST_F(HostTargets, GoIntoTheWorkspace) {
  const support::DeviceMemory workspace(true, bytes);
  ASSERT_EQ(run(workspace), CUDNN_STATUS_SUCCESS);
  machine().is_out_of_memory = true;
  EXPECT_EQ(run(workspace), CUDNN_STATUS_SUCCESS);
  machine().is_out_of_memory = false;
}

TEST_F(HostTargets, MayBeReadAfterTheCallHasReturned) {
  const support::DeviceMemory workspace(true, bytes);
  simulated::hold_streams();
  EXPECT_EQ(run(workspace), CUDNN_STATUS_SUCCESS);
  labels = {4, 4, 4};
  EXPECT_EQ(run(workspace), CUDNN_STATUS_SUCCESS);
  const std::string read = simulated::release_streams();
  std::vector<int> words(read.size() / sizeof(int));
  std::memcpy(words.data(), read.data(), read.size());
  EXPECT_THAT(words, testing::ElementsAre(2, 1, 10, 9, 1, 2, 3, 2, 1, 10, 9, 4, 4, 4));
}

}  // namespace
}  // namespace glassdnn::tests
