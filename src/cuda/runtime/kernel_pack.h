// The pack holds compiled kernels for a release, so that common problems need no compiler. It is
// read only by the library that it is built into, and so has no version.
//
// Each entry is a compilation key, the size of its contents as 16 hexadecimal digits, and those.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace glassdnn::cuda {

struct Pack {
  std::string_view entries;
  // Makes an image of an entry's contents. Without it, they are the image.
  std::string (*expand)(std::string_view entries, std::string_view contents) = nullptr;
};

void append_to_pack(std::string& entries, std::string_view key, std::string_view contents);

std::optional<std::string_view> find_in_pack(std::string_view entries, std::string_view key);

}  // namespace glassdnn::cuda
