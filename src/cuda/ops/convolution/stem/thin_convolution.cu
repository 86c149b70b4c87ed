// A thread mixes the channels of kWidth neighbouring pixels. One load brings those pixels of a
// plane, or else kLoadChannels channels of a single pixel. To the epilogue, each plane of the
// result is a pixel, and its elements are the channels.
#include "cuda/device/element_vector.cuh"
#include "cuda/device/launch_order.cuh"
#include "cuda/gemm/epilogue/epilogue.cuh"
#include "cuda/ops/convolution/stem/thin_parameters.h"

using glassdnn::cuda::convolution::ThinParameters;

constexpr int kWidth = WIDTH, kLoadChannels = LOAD_CHANNELS, kChannels = CHANNELS,
              kColumns = COLUMNS;
static_assert(kWidth == 1 || kLoadChannels == 1);

// The columns of a batch have their accumulators in registers together. Later ones find the source
// in L1.
constexpr int kMostBatch = kWidth == 8 ? 4 : 8;
constexpr int kBatches = (kColumns + kMostBatch - 1) / kMostBatch;
constexpr int kBatch = (kColumns + kBatches - 1) / kBatches;

extern "C" __global__ void __launch_bounds__(ThinParameters::kThreads, 3)
    thin_convolution(const __grid_constant__ ThinParameters p) {
  int image = blockIdx.x * ThinParameters::kThreads + threadIdx.x;
  const int vector = p.plane_vectors.divmod(image);
  if (image >= p.images) return;
  const Epilogue epilogue(p.epilogue);
  const i64 origin = image * p.image_stride + vector * kWidth * p.pixel_stride;
  wait_for_prior_kernels();

#pragma unroll 1
  for (int first = 0; first < kColumns; first += kBatch) {
    float sums[kBatch][kWidth] = {};
#pragma unroll 8
    for (int channel = 0; channel < kChannels; channel += kLoadChannels) {
      ElementVector<Element, kWidth * kLoadChannels> values;
      values.load_through_l1(p.source, origin + channel * p.channel_stride);
#pragma unroll
      for (int k = 0; k < kLoadChannels; ++k) {
        const Element* const weights =
            static_cast<const Element*>(p.filter) + (channel + k) * p.filter_channel_stride;
#pragma unroll
        for (int column = 0; column < kBatch; ++column) {
          const float weight =
              widen(weights[min(first + column, kColumns - 1) * p.filter_column_stride]);
#pragma unroll
          for (int i = 0; i < kWidth; ++i) sums[column][i] += weight * values[k + i];
        }
      }
    }
#pragma unroll
    for (int column = 0; column < kBatch; ++column) {
      const int plane = first + column < kColumns ? image * kColumns + first + column : -1;
      epilogue.finish(plane, vector * kWidth, sums[column]);
    }
  }
}
