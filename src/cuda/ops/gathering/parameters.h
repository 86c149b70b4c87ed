// Shared by host and device code. A thread makes one element of the result at a time, and one walk
// gives it all the offsets and coordinates that are affine in the element's index.
#pragma once

#include "cuda/device/strided_index.h"

namespace glassdnn::cuda::gathering {

struct IndexedCopyParameters {
  // The indexed tensor's offset leaves out axis 0, and for pages the position too.
  enum { kPlain, kIndexed, kSample, kPosition, kPlaces };

  StridedIndex<kPlaces> walk;
  long long position_stride;  // Of the indexed tensor.
  long long sample_stride;    // Of the offsets, or of the table.
  long long multiplier;       // Of the offsets.
  // Pages only.
  long long entry_stride, length_stride, page_stride;
  long long entries, pages, page_size;
};

// Problems with fewer spatial axes have leading ones of extent 1.
constexpr int kResampleAxes = 3;

struct ResampleAxis {
  int source_extent, target_extent, taps;
  // Position p of y starts to read at (p * step + origin) / unit.
  long long step, origin, unit;
  long long x_stride, dy_stride, index_stride;
};

struct ResampleParameters {
  // The offsets in x, dy and the indices are those of the element's plane.
  enum { kResult, kX, kDy, kIndices, kFirstCoordinate, kPlaces = kFirstCoordinate + kResampleAxes };

  StridedIndex<kPlaces> walk;
  ResampleAxis axes[kResampleAxes];
};

}  // namespace glassdnn::cuda::gathering
