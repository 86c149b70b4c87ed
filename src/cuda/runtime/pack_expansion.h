// Reads a pack whose entries zstd has compressed. It is a header, so that only a build that embeds
// such a pack needs zstd.
#pragma once

#include <zstd.h>

#include <memory>

#include "base/error.h"
#include "cuda/runtime/kernel_pack.h"

namespace glassdnn::cuda {

// A dictionary is an entry of its own, under the number by which frames name it.
inline std::string dictionary_key(unsigned number) { return format("{:032x}", number); }

inline std::string expand_entry(std::string_view entries, std::string_view frame) {
  constexpr size_t kLargestImage = size_t{1} << 30;
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  // That covers the values that stand for errors.
  if (size > kLargestImage) fail(Status::kInternalError, "a kernel in the pack is damaged");
  const unsigned number = ZSTD_getDictID_fromFrame(frame.data(), frame.size());
  const std::string_view dictionary = find_in_pack(entries, dictionary_key(number)).value_or("");

  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx);
  if (context == nullptr) throw std::bad_alloc();
  std::string image(size, '\0');
  const size_t result =
      ZSTD_decompress_usingDict(context.get(), image.data(), image.size(), frame.data(),
                                frame.size(), dictionary.data(), dictionary.size());
  if (ZSTD_isError(result) != 0) {
    fail(Status::kInternalError, "a kernel in the pack is damaged: {}", ZSTD_getErrorName(result));
  }
  return image;
}

}  // namespace glassdnn::cuda
