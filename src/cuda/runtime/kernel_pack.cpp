#include "cuda/runtime/kernel_pack.h"

#include <charconv>

#include "base/error.h"
#include "cuda/runtime/digest.h"

namespace glassdnn::cuda {

void append_to_pack(std::string& entries, std::string_view key, std::string_view contents) {
  entries += format("{}{:016x}", key, contents.size());
  entries += contents;
}

std::optional<std::string_view> find_in_pack(std::string_view entries, std::string_view key) {
  constexpr size_t kHeader = kDigestLength + 16;
  while (!entries.empty()) {
    size_t size = SIZE_MAX;
    if (entries.size() >= kHeader)
      std::from_chars(&entries[kDigestLength], entries.data() + kHeader, size, 16);
    if (size == SIZE_MAX || size > entries.size() - kHeader) {
      fail(Status::kInternalError, "the kernel pack is damaged, {} bytes from its end",
           entries.size());
    }
    if (entries.starts_with(key)) return entries.substr(kHeader, size);
    entries.remove_prefix(kHeader + size);
  }
  return std::nullopt;
}

}  // namespace glassdnn::cuda
