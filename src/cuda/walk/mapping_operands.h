// Shared by host and device code.
#pragma once

#include "cuda/device/strided_index.h"

namespace glassdnn::cuda {

// The data of a Mapping. Its indices list the tensors in this order.
struct MappingOperands {
  enum { kX, kY, kDy, kDx, kCount };

  void* x;
  void* y;
  void* dy;
  void* dx;
  Blend blend;
};

}  // namespace glassdnn::cuda
