#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace glassdnn::cuda {

// Compiled kernels in a folder that many processes may share, with no locks. An entry is one file:
// a digest of its name and contents, then the contents. Nothing here fails: a damaged entry is a
// miss, and a folder that cannot be written keeps nothing. An entry's modification time is that of
// its last use, and the least recently used go when the folder is over its limit.
class DiskCache {
 public:
  // An empty `directory` turns the cache off.
  explicit DiskCache(std::string directory, int64_t limit_bytes = INT64_MAX)
      : directory_(std::move(directory)), limit_bytes_(limit_bytes) {}

  std::optional<std::string> read(std::string_view name) const;
  // Returns whether the entry was stored.
  bool write(std::string_view name, std::string_view contents) const;

 private:
  // Kernels are code, so a folder that another user can write is neither read nor written.
  // An entry that they can write is a miss.
  bool is_usable() const;
  void trim() const;

  std::string directory_;
  int64_t limit_bytes_;
};

}  // namespace glassdnn::cuda
