// What the build puts into the library. cmake/embed.cmake generates the definitions.
#pragma once

#include <span>

#include "cuda/runtime/kernel_pack.h"

namespace glassdnn::cuda {

struct SourceFile {
  const char* path;  // Relative to src/.
  const char* text;
};

std::span<const SourceFile> embedded_sources();

// Empty unless the build has GLASSDNN_PACK. glassdnn-warm gets only its keys.
Pack embedded_pack();

}  // namespace glassdnn::cuda
