#include "kernels/pack_compression.h"

#include <zdict.h>

#include <vector>

#include "cuda/runtime/pack_expansion.h"
#include "runner/program.h"

namespace glassdnn::kernels {
namespace {

// Empty if the images are too few to learn from.
std::string train_dictionary(std::span<const KeyedImage> images) {
  std::string samples;
  std::vector<size_t> sizes;
  for (const KeyedImage& each : images) {
    samples += each.image;
    sizes.push_back(each.image.size());
  }
  std::string dictionary(samples.size() / 100, '\0');  // As zstd's manual advises.
  const size_t size = ZDICT_trainFromBuffer(dictionary.data(), dictionary.size(), samples.data(),
                                            sizes.data(), sizes.size());
  dictionary.resize(ZDICT_isError(size) != 0 ? 0 : size);
  return dictionary;
}

std::string compress(std::string_view image, std::string_view dictionary) {
  constexpr int kLevel = 19;
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx);
  if (context == nullptr) throw std::bad_alloc();
  std::string frame(ZSTD_compressBound(image.size()), '\0');
  const size_t size =
      ZSTD_compress_usingDict(context.get(), frame.data(), frame.size(), image.data(), image.size(),
                              dictionary.data(), dictionary.size(), kLevel);
  if (ZSTD_isError(size) != 0) fail(Status::kInternalError, "zstd: {}", ZSTD_getErrorName(size));
  return frame.substr(0, size);
}

}  // namespace

std::string compressed_entries(std::span<const KeyedImage> images) {
  const std::string dictionary = train_dictionary(images);
  std::vector<std::string> frames(images.size());
  runner::for_each_in_parallel(images.size(), [&](size_t index, int /*worker*/) {
    frames[index] = compress(images[index].image, dictionary);
  });
  std::string entries;
  if (!dictionary.empty()) {
    const unsigned number = ZDICT_getDictID(dictionary.data(), dictionary.size());
    cuda::append_to_pack(entries, cuda::dictionary_key(number), dictionary);
  }
  for (size_t index = 0; index < images.size(); ++index) {
    cuda::append_to_pack(entries, images[index].key, frames[index]);
  }
  return entries;
}

}  // namespace glassdnn::kernels
