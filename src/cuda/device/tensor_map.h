// Shared by host and device code.
#pragma once

namespace glassdnn::cuda {

// The driver's opaque description of a tensor for TMA.
struct alignas(64) TensorMap {
  unsigned long long words[16];
};

}  // namespace glassdnn::cuda
