// What a process is told as it starts, and the kernels that it loads then.

#include <gmock/gmock.h>

#include <fstream>
#include <thread>

#include "base/error.h"
#include "tests/driver/client.h"
#include "tests/support/environment.h"

namespace glassdnn::tests {
namespace {

using simulated::machine;
using testing::ExitedWithCode;

using StartDeathTest = FreshProcess;

constexpr const char* kLine = "conv fwd x=bf16:8x64x28x28:nhwc w=bf16:64x64x3x3:nhwc";

// Standard error has one line, with this in it.
auto says_only(const std::string& pattern) {
  return testing::MatchesRegex("glassdnn: [^\n]*" + pattern + "[^\n]*\n");
}

auto silence() { return testing::Eq(""); }

void create_twice(int card, const char* device) {
  set_variable("GLASSDNN_DEVICE", device);
  for (int round = 0; round < 2; ++round) handle_on(card);
}

TEST_F(StartDeathTest, TheCpuIsAnnouncedUnlessItWasAskedFor) {
  const auto create = [](const char* device) {
    machine().initialization = simulated::kNoDevice;
    create_twice(0, device);
  };
  EXPECT_EXIT(exit_after([&] { create(""); }), ExitedWithCode(0), says_only("CPU.*sees no GPU"));
  EXPECT_EXIT(exit_after([&] { create("cpu"); }), ExitedWithCode(0), silence());
}

TEST_F(StartDeathTest, CardsOnWhichWeExpectToBeSlowerAreAnnounced) {
  EXPECT_EXIT(exit_after([] { create_twice(1, ""); }), ExitedWithCode(0),
              says_only("slower.*sm_61"));
  EXPECT_EXIT(exit_after([] { create_twice(6, ""); }), ExitedWithCode(0),
              says_only("slower.*sm_100"));
  EXPECT_EXIT(exit_after([] { create_twice(6, "cuda"); }), ExitedWithCode(0), silence());
  EXPECT_EXIT(exit_after([] { create_twice(5, ""); }), ExitedWithCode(0), silence());
}

TEST_F(StartDeathTest, AMissingNvrtcIsNamedOnce) {
  const auto run = [] {
    set_variable("GLASSDNN_NVRTC", "/no/such/nvrtc");
    const Client client({parse_problem(kLine)}, handle_on(0));
    for (const runner::Choice& choice : client.choices()) EXPECT_THROW(choice.prepare(), Error);
  };
  EXPECT_EXIT(exit_after(run), ExitedWithCode(0), says_only("NVRTC was not found.*/no/such/nvrtc"));
}

TEST_F(StartDeathTest, ALongWaitForTheCompilerIsExplainedOnceAndMeanwhile) {
  using namespace std::chrono_literals;
  const auto run = [](std::initializer_list<std::chrono::milliseconds> waits) {
    int card = 2;  // Each compiles the kernel anew.
    for (const auto wait : waits) {
      machine().while_compiling = [wait] {
        std::this_thread::sleep_for(wait);
        std::fputs("compiled\n", stderr);
      };
      run_line("add x=fp32:1x8x1x1 y=fp32:2x8x4x4", handle_on(card++));
    }
  };
  const auto explained = testing::MatchesRegex(
      "compiled\nglassdnn: [^\n]*`glassdnn warm`[^\n]*\ncompiled\ncompiled\n");
  EXPECT_EXIT(exit_after([&] { run({1000ms, 1900ms, 100ms}); }), ExitedWithCode(0), explained);
}

TEST_F(StartDeathTest, KernelsStartEarlyOnlyWhereGraphsCanSaySo) {
  const auto run = [](int version, bool starts_early) {
    machine().version = version;
    run_line(kLine, handle_on(0));
    GLASSDNN_REQUIRE((machine().early_launches > 0) == starts_early, "the attribute is wrong");
  };
  EXPECT_EXIT(exit_after([&] { run(12020, false); }), ExitedWithCode(0), "");
  EXPECT_EXIT(exit_after([&] { run(12030, true); }), ExitedWithCode(0), "");
}

TEST_F(StartDeathTest, PreloadedProblemsLoadNothingLater) {
  const auto run = [] {
    const std::string list = scratch_folder() / "problems.txt";
    std::ofstream(list) << "glassdnn: cudnnBackendExecute | " << kLine << " | engine=any\n";
    set_variable("GLASSDNN_PRELOAD", list.c_str());
    const runner::Handle handle = handle_on(0);
    const int64_t loads = machine().loads;
    expect_all_launch({parse_problem(kLine)}, handle, false);
    GLASSDNN_REQUIRE(loads > 0 && machine().loads == loads,
                     "{} kernels were loaded at first, and {} in all", loads,
                     machine().loads.load());
  };
  EXPECT_EXIT(exit_after(run), ExitedWithCode(0), "");
}

TEST_F(StartDeathTest, PreloadingPassesOverALaunchThatHasNoRoom) {
  const auto run = [] {
    constexpr std::string_view kCooperative = "batch_norm train x=fp16:64x64x56x56:nhwc";
    const std::string list = scratch_folder() / "problems.txt";
    std::ofstream(list) << kCooperative << "\n";
    set_variable("GLASSDNN_PRELOAD", list.c_str());
    machine().has_no_room = true;
    run_line(kCooperative, handle_on(0));
  };
  EXPECT_EXIT(exit_after(run), ExitedWithCode(0), "");
}

TEST_F(StartDeathTest, AMissingListOfProblemsIsNamed) {
  const auto create = [] {
    set_variable("GLASSDNN_PRELOAD", "/no/such/list");
    handle_on(0);
  };
  EXPECT_EXIT(exit_after(create), ExitedWithCode(1), "BAD_PARAM.*GLASSDNN_PRELOAD.*/no/such/list");
}

}  // namespace
}  // namespace glassdnn::tests
