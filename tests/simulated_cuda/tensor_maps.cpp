// The limits of cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col, for our two swizzles.

#include <cstring>

#include "tests/simulated_cuda/simulated_cuda.h"

namespace glassdnn::simulated {
namespace {

constexpr int kSwizzle32 = 1, kSwizzle128 = 3;

uint64_t bytes_of(int type) { return type == 1 ? 2 : 4; }

int encode(void* map, unsigned rank, const void* data, const uint64_t* extents,
           const uint64_t* strides, const uint32_t* steps, int swizzle) {
  GLASSDNN_DEMAND(reinterpret_cast<uintptr_t>(map) % 64 == 0);
  GLASSDNN_DEMAND(data != nullptr && reinterpret_cast<uintptr_t>(data) % 16 == 0);
  GLASSDNN_DEMAND(rank >= 1 && rank <= 5 && (swizzle == kSwizzle32 || swizzle == kSwizzle128));
  for (unsigned axis = 0; axis < rank; ++axis) {
    GLASSDNN_DEMAND(extents[axis] >= 1 && extents[axis] <= uint64_t{1} << 32);
    GLASSDNN_DEMAND(steps[axis] >= 1 && steps[axis] <= 8);
    if (axis == 0) continue;
    GLASSDNN_DEMAND(strides[axis - 1] % 16 == 0 && strides[axis - 1] < uint64_t{1} << 40);
  }
  std::memset(map, 0, 128);
  return 0;
}

}  // namespace

extern "C" {

int cuTensorMapEncodeTiled(void* map, int type, unsigned rank, const void* data,
                           const uint64_t* extents, const uint64_t* strides, const uint32_t* box,
                           const uint32_t* steps, int /*interleave*/, int swizzle,
                           int /*promotion*/, int /*fill*/) {
  for (unsigned axis = 0; axis < rank; ++axis) GLASSDNN_DEMAND(box[axis] >= 1 && box[axis] <= 256);
  GLASSDNN_DEMAND(box[0] * bytes_of(type) % 16 == 0 && box[0] * bytes_of(type) <= 16U << swizzle);
  return encode(map, rank, data, extents, strides, steps, swizzle);
}

int cuTensorMapEncodeIm2col(void* map, int type, unsigned rank, const void* data,
                            const uint64_t* extents, const uint64_t* strides, const int* lower,
                            const int* upper, uint32_t channels, uint32_t pixels,
                            const uint32_t* steps, int /*interleave*/, int swizzle,
                            int /*promotion*/, int /*fill*/) {
  GLASSDNN_DEMAND(rank >= 3 && rank <= 5);
  const int reach = rank == 3 ? 32768 : rank == 4 ? 128 : 16;
  for (unsigned axis = 0; axis + 2 < rank; ++axis) {
    GLASSDNN_DEMAND(lower[axis] >= -reach && lower[axis] < reach);
    GLASSDNN_DEMAND(upper[axis] >= -reach && upper[axis] < reach);
    GLASSDNN_DEMAND(static_cast<int64_t>(extents[axis + 1]) + upper[axis] > lower[axis]);
  }
  GLASSDNN_DEMAND(channels * bytes_of(type) <= 128 && pixels >= 1 && pixels <= 1024);
  return encode(map, rank, data, extents, strides, steps, swizzle);
}

}  // extern "C"
}  // namespace glassdnn::simulated
