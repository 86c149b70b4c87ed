// Handles among threads, and during exit. ThreadSanitizer runs these.

#include <fstream>
#include <future>
#include <thread>

#include "base/error.h"
#include "tests/driver/client.h"
#include "tests/random/cases.h"
#include "tests/support/environment.h"
#include "tests/support/verdict.h"

namespace glassdnn::tests {
namespace {

void on_threads(const std::function<void(int)>& work) {
  std::array<std::jthread, 6> threads;
  for (int index = 0; std::jthread & thread : threads) {
    thread = std::jthread([&work](int own) { EXPECT_NO_THROW(work(own)); }, index++);
  }
}

// They meet in the same problems, so that they plan and load the same kernels at once.
void run_random_problems(const runner::Handle& handle) {
  for (int64_t seed = 0; seed < 60; ++seed) {
    const Client client(random_case(seed, Size::kMedium), handle);
    client.prepare(client.choices()[0])();
  }
}

TEST(Threads, HaveHandlesOfTheirOwnOnTwoGpus) {
  on_threads([](int index) { run_random_problems(handle_on(index % 2 == 0 ? 0 : 3)); });
}

TEST(Threads, ShareAHandle) {
  const runner::Handle handle = handle_on(4);
  on_threads([&](int /*index*/) {
    simulated::enter(4);
    run_random_problems(handle);
  });
}

TEST(Threads, WithoutAContextShareAPlan) {
  const runner::Handle handle = handle_on(0);
  const Client client({parse_problem("attention bwd q=bf16:2x4x300x64")}, handle);
  const auto call = client.prepare(client.choices()[0]);
  on_threads([&](int /*index*/) { call(); });
}

TEST(Threads, GetRightResultsFromOneCpuHandle) {
  const runner::Handle handle = runner::Handle::on_cpu(library());
  on_threads([&](int index) {
    for (int64_t seed = 0; seed < 20; ++seed) {
      EXPECT_EQ(try_case(random_case(seed + 10 * index, Size::kSmall), handle).faults, "");
    }
    // It is large enough for the device's own threads.
    const Problem shared = parse_problem("conv wgrad x=fp32:4x16x20x20 w=fp32:24x16x3x3");
    EXPECT_EQ(try_case({shared}, handle).faults, "");
  });
}

using ThreadsDeathTest = FreshProcess;
constexpr std::chrono::seconds kPatience{20};

TEST_F(ThreadsDeathTest, APlansKernelsCompileInParallel) {
  const auto work = [] {
    set_variable("GLASSDNN_THREADS", "2");
    std::atomic<int> begun = 0;
    std::promise<void> second;
    simulated::machine().while_compiling = [&] {
      const int number = begun++;
      if (number == 1) second.set_value();
      if (number != 0) return;
      EXPECT_EQ(second.get_future().wait_for(kPatience), std::future_status::ready);
    };
    run_line("attention bwd q=bf16:2x4x300x64", handle_on(0));
    GLASSDNN_REQUIRE(begun > 1 && !HasFailure(), "the first kernel was compiled alone");
  };
  EXPECT_EXIT(exit_after(work), testing::ExitedWithCode(0), "");
}

TEST_F(ThreadsDeathTest, TheProfileCountsKernelsThatCompileTogetherOnce) {
  const auto work = [] {
    const std::filesystem::path folder = scratch_folder() / "profile";
    std::filesystem::create_directory(folder);
    set_variable("GLASSDNN_PROFILE_DIR", folder.c_str());
    set_variable("GLASSDNN_THREADS", "4");
    constexpr std::chrono::milliseconds kEach(300);
    simulated::machine().while_compiling = [&] { std::this_thread::sleep_for(kEach); };
    const auto start = std::chrono::steady_clock::now();
    run_line("attention bwd q=bf16:2x4x300x64", handle_on(0));
    const auto wall = std::chrono::steady_clock::now() - start;
    std::ifstream file(std::filesystem::directory_iterator(folder)->path());
    std::string word;
    while (file >> word && word != "compiling") continue;
    int64_t counted = 0;
    file >> counted;
    const std::chrono::nanoseconds compiling(counted);
    GLASSDNN_REQUIRE(
        simulated::machine().compilations > 1 && compiling >= kEach && compiling <= wall,
        "{} ns of compiling were counted", counted);
  };
  EXPECT_EXIT(exit_after(work), testing::ExitedWithCode(0), "");
}

TEST_F(ThreadsDeathTest, AHandleServesOtherThreadsWhileOneCompiles) {
  const auto work = [] {
    const runner::Handle handle = handle_on(0);
    const auto call_again = [&] {
      simulated::enter(0);
      run_line("add x=fp32:1x8x1x1 y=fp32:2x8x4x4", handle);
    };
    call_again();
    std::future<void> other;
    simulated::machine().while_compiling = [&] {
      other = std::async(std::launch::async, call_again);
      EXPECT_EQ(other.wait_for(kPatience), std::future_status::ready);
    };
    run_line("add x=fp16:1x8x1x1 y=fp16:2x8x4x4", handle);
    GLASSDNN_REQUIRE(other.valid() && !HasFailure(), "a planned call waited for the compiler");
  };
  EXPECT_EXIT(exit_after(work), testing::ExitedWithCode(0), "");
}

using ExitDeathTest = FreshProcess;

// The handler runs after the destructors of all that the first calls make. It plans for another
// card, so it compiles and loads too.
TEST_F(ExitDeathTest, CallsStillWork) {
  static constexpr auto kRun = [](int card) {
    for (const char* line :
         {"conv fwd x=bf16:8x64x28x28:nhwc w=bf16:64x64x3x3:nhwc",
          "batch_norm train x=fp32:8x64x28x28", "attention bwd q=fp16:2x4x300x64",
          "rnn infer steps=4 batch=2 hidden=64"}) {
      run_line(line, handle_on(card));
    }
  };
  const auto work = [] {
    static_cast<void>(std::atexit([] {
      kRun(3);
      static_cast<void>(std::fputs("ran at exit", stderr));
    }));
    kRun(0);
  };
  EXPECT_EXIT(exit_after(work), testing::ExitedWithCode(0), "ran at exit");
}

}  // namespace
}  // namespace glassdnn::tests
