// A bad driver, and a kernel cache that is damaged, full or contended.

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "base/error.h"
#include "tests/driver/client.h"
#include "tests/support/environment.h"

namespace glassdnn::tests {
namespace {

namespace fs = std::filesystem;
using simulated::machine;
using testing::ExitedWithCode;

using DriverDeathTest = FreshProcess;

TEST_F(DriverDeathTest, OneThatIsTooOldIsNamed) {
  const auto create = [] {
    machine().version = 11080;
    handle_on(0);
  };
  EXPECT_EXIT(exit_after(create), ExitedWithCode(1), "INCOMPATIBLE_CUDA_DRIVER.*11080.*12000");
}

TEST_F(DriverDeathTest, OneThatIsBrokenIsNoReasonToUseTheCpu) {
  const auto create = [] {
    machine().initialization = simulated::kSystemDriverMismatch;
    handle_on(0);
  };
  EXPECT_EXIT(exit_after(create), ExitedWithCode(1), "NOT_INITIALIZED.*cuInit gave error 803");
}

TEST_F(DriverDeathTest, WithoutAGpuTheCpuServesUnlessCudaIsDemanded) {
  const auto create = [](const char* device) {
    machine().initialization = simulated::kNoDevice;
    set_variable("GLASSDNN_DEVICE", device);
    GLASSDNN_REQUIRE(!handle_on(0).on_gpu(), "the handle is on a GPU");
  };
  EXPECT_EXIT(exit_after([&] { create(""); }), ExitedWithCode(0), "");
  EXPECT_EXIT(exit_after([&] { create("cuda"); }), ExitedWithCode(1), "NOT_INITIALIZED.*no GPU");
}

// Each test runs in a fresh process that never calls the library itself, so that its children
// start with no kernel in memory. The simulated driver refuses any image that is not whole.
class CacheDeathTest : public FreshProcess {
 protected:
  // Its exit status is the number of kernels that it compiled.
  static pid_t start(const std::function<void()>& before = [] {}) {
    const pid_t child = fork();
    if (child != 0) return child;
    try {
      before();
      for (const char* line :
           {"conv wgrad x=bf16:8x64x28x28:nhwc w=bf16:64x64x3x3:nhwc",
            "batch_norm train x=fp32:8x64x28x28", "attention bwd q=fp16:2x4x300x64"}) {
        run_line(line, handle_on(0));
      }
    } catch (const Error& error) {
      static_cast<void>(std::fputs(error.what(), stderr));
      std::abort();
    }
    _exit(static_cast<int>(machine().compilations));
  }

  // Negative for a signal.
  static int compiled_by(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

  static std::vector<fs::path> entries() { return {fs::directory_iterator(scratch_folder()), {}}; }

  static void limit_files_to_100_bytes() {
    const rlimit size{100, 100}, core{0, 0};
    setrlimit(RLIMIT_FSIZE, &size);
    setrlimit(RLIMIT_CORE, &core);
  }

  static void expect_to_fill_and_then_serve() {
    const int kernels = compiled_by(start());
    GLASSDNN_REQUIRE(kernels >= 3, "the first process gave {}", kernels);
    GLASSDNN_REQUIRE(compiled_by(start()) == 0, "the second process did not use the cache");
  }
};

TEST_F(CacheDeathTest, DamagedEntriesAreCompiledAgain) {
  const auto work = [] {
    expect_to_fill_and_then_serve();
    const std::vector<fs::path> all = entries();
    fs::resize_file(all[0], fs::file_size(all[0]) / 2);
    fs::resize_file(all[1], 0);
    std::fstream(all[2], std::ios::in | std::ios::out).seekp(500).put('!');
    const int kernels = compiled_by(start());
    GLASSDNN_REQUIRE(kernels == 3, "{} kernels were compiled for 3 damaged entries", kernels);
    GLASSDNN_REQUIRE(compiled_by(start()) == 0, "the entries were not replaced");
  };
  EXPECT_EXIT(exit_after(work), ExitedWithCode(0), "");
}

TEST_F(CacheDeathTest, AFullDiskKeepsNothing) {
  const auto work = [] {
    const int kernels = compiled_by(start([] {
      static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
      limit_files_to_100_bytes();
    }));
    GLASSDNN_REQUIRE(kernels >= 3 && entries().empty(), "the process gave {}, and left {} files",
                     kernels, entries().size());
    expect_to_fill_and_then_serve();
  };
  EXPECT_EXIT(exit_after(work), ExitedWithCode(0), "");
}

TEST_F(CacheDeathTest, AReadOnlyFolderKeepsNothing) {
  const auto work = [] {
    fs::permissions(scratch_folder(), fs::perms(0555));
    const int kernels = compiled_by(start([] {
      constexpr uid_t kNobody = 65534;  // The administrator can write anywhere.
      library();
      GLASSDNN_REQUIRE(getuid() != 0 || setuid(kNobody) == 0, "cannot change the user");
    }));
    GLASSDNN_REQUIRE(kernels >= 3 && entries().empty(), "the process gave {}, and left {} files",
                     kernels, entries().size());
  };
  EXPECT_EXIT(exit_after(work), ExitedWithCode(0), "");
}

TEST_F(CacheDeathTest, AProcessKilledWhileWritingHarmsNoOther) {
  const auto work = [] {
    const int ending = compiled_by(start([] {
      static_cast<void>(std::signal(SIGXFSZ, SIG_DFL));
      limit_files_to_100_bytes();
    }));
    // Each thread that was writing leaves part of a file.
    GLASSDNN_REQUIRE(ending == -SIGXFSZ && !entries().empty(),
                     "the writer gave {}, and left {} files", ending, entries().size());
    expect_to_fill_and_then_serve();
  };
  EXPECT_EXIT(exit_after(work), ExitedWithCode(0), "");
}

TEST_F(CacheDeathTest, SixteenProcessesFillOneEmptyFolder) {
  const auto work = [] {
    fs::remove(scratch_folder());
    std::array<pid_t, 16> children{};
    for (pid_t& child : children) child = start();
    for (const pid_t child : children) {
      GLASSDNN_REQUIRE(compiled_by(child) >= 0, "process {} failed", child);
    }
    GLASSDNN_REQUIRE(compiled_by(start()) == 0, "a later process did not use the cache");
    for (const fs::path& entry : entries()) {
      GLASSDNN_REQUIRE(entry.extension() != ".part", "{} is left", entry.string());
    }
  };
  EXPECT_EXIT(exit_after(work), ExitedWithCode(0), "");
}

}  // namespace
}  // namespace glassdnn::tests
