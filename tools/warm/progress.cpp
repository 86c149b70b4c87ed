#include "warm/progress.h"

#include <unistd.h>

#include <cstdio>
#include <string>

#include "base/format.h"

namespace glassdnn::warm {

Progress::Progress(size_t total) : total_(total), is_terminal_(isatty(STDERR_FILENO) != 0) {
  if (is_terminal_) draw();
}

void Progress::advance() {
  ++done_;
  if (is_terminal_ || 4 * done_ / total_ > 4 * (done_ - 1) / total_) draw();
}

void Progress::draw() const {
  constexpr size_t kWidth = 40;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  const std::string line =
      format("{}[{:{}}] {}/{}, {:.0f} s{}",
             is_terminal_ ? "\r" : "glassdnn: ", std::string(kWidth * done_ / total_, '#'), kWidth,
             done_, total_, elapsed.count(), is_terminal_ && done_ < total_ ? "" : "\n");
  dprintf(STDERR_FILENO, "%s", line.c_str());
}

}  // namespace glassdnn::warm
