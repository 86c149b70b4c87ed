#pragma once

#include "base/dims.h"

namespace glassdnn::cuda::gathering {

// The strides that give the coordinate on `axis`, or 0 if that is negative.
inline Dims coordinate_strides(int rank, int axis) {
  Dims strides = Dims::filled(rank, 0);
  if (axis >= 0) strides[axis] = 1;
  return strides;
}

}  // namespace glassdnn::cuda::gathering
