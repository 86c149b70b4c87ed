#pragma once

#include <string>
#include <string_view>

namespace glassdnn::warm {

// Tells processes that fill one cache which kernels the others are compiling. A claim is a lock on
// one byte of a file, so it ends with its process, and reaches other hosts over NFS. Where there
// are no locks, every claim succeeds, and work is merely repeated.
class Claims {
 public:
  explicit Claims(const std::string& directory);
  ~Claims();
  Claims(const Claims&) = delete;
  Claims& operator=(const Claims&) = delete;

  // False if another process has it. `name` is that of the cache's entry.
  bool take(std::string_view name) const;
  void release(std::string_view name) const;

 private:
  int file_;
};

}  // namespace glassdnn::warm
