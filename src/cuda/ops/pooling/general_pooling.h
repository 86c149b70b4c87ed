// Shared by host and device code.
#pragma once

namespace glassdnn::cuda::pooling {

// Pooling over fewer axes has leading ones of extent 1.
constexpr int kPoolingAxes = 3;

// What a pooling kernel's index gives for each element of its result: where that image's channel
// starts in each tensor (in the order of MappingOperands), then the channel, and the spatial
// coordinates.
constexpr int kPoolingTensors = 4, kPoolingChannel = kPoolingTensors;
constexpr int kPoolingCoordinates = kPoolingChannel + 1;
constexpr int kPoolingOffsets = kPoolingCoordinates + kPoolingAxes;

struct PoolingAxis {
  long long input, output;  // Extents.
  long long window, stride, pad;
  long long strides[kPoolingTensors];
};

struct PoolingGeometry {
  PoolingAxis axes[kPoolingAxes];
  bool propagates_nan, is_affine;
};

}  // namespace glassdnn::cuda::pooling
