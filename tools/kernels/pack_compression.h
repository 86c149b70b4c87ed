#pragma once

#include <span>
#include <string>

namespace glassdnn::kernels {

struct KeyedImage {
  std::string key, image;
};

// Entries of a pack, which cuda::expand_entry() reads. Each image is compressed alone, so that
// loading one reads no other, but with a dictionary that is trained on all: give it like kernels.
std::string compressed_entries(std::span<const KeyedImage> images);

}  // namespace glassdnn::kernels
