#ifndef _WIN32

#include "kernels/pack_compression.h"

#include <gmock/gmock.h>

#include <random>

#include "cuda/runtime/kernel_store.h"
#include "cuda/runtime/pack_expansion.h"

namespace glassdnn::kernels {
namespace {

constexpr size_t kImageBytes = 2000;

cuda::KernelSpec spec_of(int number) {
  return cuda::KernelSpec("cuda/ops/pointwise/copy.cu", "copy").with("NUMBER", number);
}

// They differ in a few bytes, and are otherwise noise: only a dictionary can make them small.
std::vector<KeyedImage> like_images(int count, cuda::Target target) {
  std::mt19937 generator(target.architecture);
  std::string noise(kImageBytes, '\0');
  for (char& byte : noise) byte = static_cast<char>(generator());
  std::vector<KeyedImage> images;
  for (int number = 0; number < count; ++number) {
    images.push_back({cuda::compilation_key(spec_of(number), target), noise});
    images.back().image.insert(generator() % kImageBytes, std::to_string(number));
  }
  return images;
}

std::string image_in(std::string_view entries, int number, cuda::Target target) {
  return find_image(spec_of(number), target, {entries, cuda::expand_entry}, cuda::DiskCache(""))
      .bytes;
}

TEST(PackCompression, EachArchitectureHasADictionaryOfItsOwn) {
  constexpr int kCount = 300;
  const auto ampere = like_images(kCount, {80});
  const auto hopper = like_images(kCount, {90});
  const std::string entries = compressed_entries(ampere) + compressed_entries(hopper);
  EXPECT_LT(entries.size(), kImageBytes * 2 * kCount / 5);
  for (int number = 0; number < kCount; number += 13) {
    EXPECT_EQ(image_in(entries, number, {80}), ampere[number].image);
    EXPECT_EQ(image_in(entries, number, {90}), hopper[number].image);
  }
}

TEST(PackCompression, OneImageNeedsNoDictionary) {
  const auto images = like_images(1, {80});
  EXPECT_EQ(image_in(compressed_entries(images), 0, {80}), images[0].image);
}

TEST(PackCompression, ADamagedEntryIsAnError) {
  const auto images = like_images(1, {80});
  const std::string entries = compressed_entries(images);
  const std::string_view frame = *cuda::find_in_pack(entries, images[0].key);
  for (const std::string_view part : {frame.substr(1), frame.substr(0, frame.size() - 1)}) {
    EXPECT_THAT([&] { cuda::expand_entry(entries, part); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("damaged")));
  }
}

}  // namespace
}  // namespace glassdnn::kernels

#endif
