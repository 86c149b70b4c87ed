// Green contexts, MPS limits and MIG slices: a part of the SMs, and smaller clusters.

#include "base/error.h"
#include "runner/backend_graph.h"
#include "tests/driver/client.h"
#include "tests/random/cases.h"

namespace glassdnn::tests {
namespace {

using simulated::machine;
using simulated::Share;

// These want large clusters or cooperative launches on a whole H100.
constexpr std::array kLines{
    "rnn train cell=lstm type=fp16 steps=64 batch=32 inputs=256 hidden=256 layers=2",
    "rnn train cell=lstm type=fp16 steps=64 batch=32 inputs=1024 hidden=1024",
    "batch_norm train x=fp16:128x64x56x56:nhwc",
    "batch_norm bwd x=fp32:64x32x56x56",
    "softmax fwd x=fp32:64x131072",
    "norm fwd x=bf16:512x131072 scale=bf16:1x131072",
    "conv wgrad x=bf16:32x64x56x56:nhwc w=bf16:64x64x3x3:nhwc pad=1x1",
    "matmul a=bf16:1x4096x4096 b=bf16:1x4096x4096",
};

void expect_all_to_launch(const runner::Handle& handle, int64_t first_seed) {
  for (const char* line : kLines) expect_all_launch({parse_problem(line)}, handle, false);
  for (int64_t seed = first_seed; seed < first_seed + 100; ++seed) {
    expect_all_launch(random_case(seed, Size::kMedium), handle, seed % 7 == 0);
  }
}

// PyTorch makes its handle first.
TEST(Shares, EveryCandidateLaunchesInAGreenContext) {
  const runner::Handle handle = handle_on(0);
  int64_t seed = 0;
  for (const Share share : {Share{120, 8}, {64, 8}, {16, 16}, {12, 4}, {110, 2}, {2, 1}}) {
    SCOPED_TRACE(format("{} multiprocessors", share.multiprocessors));
    simulated::enter_green(0, share);
    expect_all_to_launch(handle, seed += 100);
  }
}

// Its teams need more workspace there than on the whole GPU.
TEST(Shares, BatchNormKeepsItsTunedEngine) {
  const runner::Handle handle = handle_on(0);
  simulated::enter_green(0, {120, 8});
  const int64_t before = machine().cooperative_launches;
  const Client client({parse_problem("batch_norm train x=fp16:64x64x56x56:nhwc")}, handle);
  const auto call = client.prepare(client.choices()[0]);
  const int64_t allocations = machine().allocations_ever;
  call();
  EXPECT_EQ(machine().cooperative_launches, before + 1);
  EXPECT_EQ(machine().allocations_ever, allocations);
}

TEST(Shares, ACooperativeLaunchThatDoesNotFitGivesWay) {
  const runner::Handle handle = handle_on(0);
  const int64_t before = machine().cooperative_launches;
  machine().has_no_room = true;
  EXPECT_NO_THROW(run_line("batch_norm train x=fp16:64x64x56x56:nhwc", handle));
  machine().has_no_room = false;
  EXPECT_EQ(machine().cooperative_launches, before);
}

TEST(Shares, ACooperativeLaunchInAGraphGivesWayToo) {
  const runner::Handle handle = handle_on(0);
  const Tensor x = Tensor::channels_last(DataType::kFloat16, {64, 64, 56, 56});
  const Tensor parameter = Tensor::channels_last(DataType::kFloat32, {1, 64, 1, 1});
  runner::BackendGraph graph(handle, {.channels_last = true});
  runner::BackendDescriptor norm = graph.make(CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR);
  norm.set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE, CUDNN_BATCH_NORM);
  norm.set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE, CUDNN_NORM_FWD_TRAINING);
  norm.link(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC,
            {graph.by_value(1e-5, DataType::kFloat32, 4).descriptor});
  std::vector<support::DeviceMemory> buffers;
  Arguments arguments;
  for (const auto attribute :
       {CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, CUDNN_ATTR_OPERATION_NORM_FWD_YDESC,
        CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC,
        CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC}) {
    const auto index = static_cast<int>(buffers.size());
    const Tensor& tensor = index < 2 ? x : parameter;
    norm.link(attribute, {graph.operand(index, tensor).descriptor});
    arguments.operands.at(index) = buffers.emplace_back(true, tensor.span_bytes()).data();
  }
  graph.add(norm);

  for (const bool has_room : {true, false}) {
    machine().has_no_room = !has_room;
    const runner::Prepared prepared = graph.choices().at(0).prepare();
    const support::DeviceMemory workspace(true, prepared.workspace_bytes);
    arguments.workspace = workspace.data();
    const int64_t before = machine().cooperative_launches;
    prepared.run(arguments);
    EXPECT_EQ(machine().cooperative_launches - before, has_room ? 1 : 0);
  }
  machine().has_no_room = false;
}

// Frameworks keep a plan for each shape, whatever the stream.
void expect_plans_of_the_whole_to_run_on_a_green_stream() {
  void* stream = simulated::enter_green(0, {12, 2});
  const runner::Handle handle = handle_on(0);
  for (const char* line : kLines) {
    const Client client({parse_problem(line)}, handle);
    const auto on_whole = client.prepare(client.choices()[0]);
    const auto on_share = client.prepare(client.choices()[0], false, stream);
    for (const auto* call : {&on_whole, &on_share, &on_whole}) EXPECT_NO_THROW((*call)()) << line;
  }
}

using SharesDeathTest = FreshProcess;

TEST_F(SharesDeathTest, PlansOfTheWholeGpuRunOnTheStreamOfAGreenContext) {
  const auto launch = [](int version) {
    machine().version = version;
    expect_plans_of_the_whole_to_run_on_a_green_stream();
    GLASSDNN_REQUIRE(!HasFailure(), "a launch was refused");
  };
  EXPECT_EXIT(exit_after([&] { launch(13000); }), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(exit_after([&] { launch(12080); }), testing::ExitedWithCode(0), "");
}

// MIG looks the same, and a driver before 12.3 does not say which it is.
TEST_F(SharesDeathTest, EveryCandidateLaunchesUnderAnMpsLimit) {
  const auto launch = [](int version, Share limit, bool launches_cooperatively) {
    machine().version = version;
    machine().mps_limit = limit;
    machine().launches_cooperatively = launches_cooperatively;
    expect_all_to_launch(handle_on(0), version);
    GLASSDNN_REQUIRE(!HasFailure(), "a launch was refused");
  };
  EXPECT_EXIT(exit_after([&] { launch(13000, {118, 4}, true); }), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(exit_after([&] { launch(12020, {16, 2}, false); }), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace glassdnn::tests
