#pragma once

#include <chrono>
#include <cstddef>

namespace glassdnn::warm {

// A bar on standard error. Where that is no terminal, it prints a line for each quarter instead.
class Progress {
 public:
  explicit Progress(size_t total);

  void advance();

 private:
  void draw() const;

  size_t total_, done_ = 0;
  bool is_terminal_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace glassdnn::warm
