// Runs problems through the C API on the simulated driver, where only statuses can be checked.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>

#include "support/device_memory.h"
#include "tests/simulated_cuda/simulated_cuda.h"
#include "tests/support/case.h"

namespace glassdnn::tests {

const runner::Library& library();
// Makes the card's context current, too.
runner::Handle handle_on(int card);

// This test's own. It exists, and goes when the process that made it ends.
const std::filesystem::path& scratch_folder();

// A case's buffers, with the alignment that it declares and no more.
class Client {
 public:
  Client(const Case& test, const runner::Handle& handle);

  const std::vector<runner::Choice>& choices() const { return runner_.choices(); }
  // The call keeps its workspace, and throws if it fails. `captured` covers planning too.
  std::function<void()> prepare(const runner::Choice& choice, bool captured = false,
                                void* stream = nullptr) const;

 private:
  runner::Runner runner_;
  bool allocates_to_prepare_;  // The runner itself does.
  std::vector<support::DeviceMemory> buffers_;
  Arguments arguments_;
};

// On the first choice.
void run_line(std::string_view line, const runner::Handle& handle);

void expect_all_launch(const Case& test, const runner::Handle& handle, bool captured);

// For tests of what a process does once. EXPECT_EXIT starts the program afresh.
class FreshProcess : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  // Exits with 0, or prints the failure and exits with 1.
  [[noreturn]] static void exit_after(const std::function<void()>& work);
};

}  // namespace glassdnn::tests
