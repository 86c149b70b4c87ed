// Pooling whose one window is the whole plane, on dense tensors.
// Macros: those of window_kernel(), SPREADS, DEEP (channels-last), VECTOR (elements), BATCH
// (loads).
#include "cuda/device/launch_order.cuh"
#include "cuda/device/window_vector.cuh"
#include "cuda/ops/pooling/global_pooling.h"
#include "cuda/ops/pooling/pooling_mode.cuh"
#include "cuda/walk/mapping_operands.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::pooling;
using Element = ELEMENT;

// A vector holds this many channels of one pixel, or else pixels of one channel.
constexpr int kChannels = DEEP ? VECTOR : 1;

#if !SPREADS

// A thread's part of one group. Neighbouring threads take neighbouring vectors.
struct Share {
  GlobalShape shape;
  int spacing;  // Between the threads of a group.
  int group, part;
  i64 origin;

  __device__ explicit Share(const GlobalShape& whole) : shape(whole) {
    const int part_bits = __ffs(shape.parts) - 1;
    const int groups = kGlobalThreads >> part_bits;
    spacing = DEEP ? groups : 1;
    group = blockIdx.x * groups + (DEEP ? threadIdx.x & (groups - 1) : threadIdx.x >> part_bits);
    part = DEEP ? threadIdx.x >> (__ffs(groups) - 1) : threadIdx.x & (shape.parts - 1);
    int image = group;
    const int lane = DEEP ? shape.depth.divmod(image) : 0;
    origin = (i64(image) * shape.steps * depth() + lane) * VECTOR;
  }

  __device__ int depth() const { return DEEP ? shape.depth.value : 1; }
  __device__ bool exists() const { return group < shape.groups; }
  __device__ Element* input(void* tensor, int step) const {
    return static_cast<Element*>(tensor) + origin + i64(step) * (depth() * VECTOR);
  }
  __device__ Element* output(void* tensor) const {
    return static_cast<Element*>(tensor) + i64(group) * kChannels;
  }
  // The pixel and the channel of a vector's element i.
  __device__ static int pixel(int step, int i) { return DEEP ? step : step * VECTOR + i; }
  __device__ static int channel(int i) { return DEEP ? i : 0; }

  // Calls visit(pixel, channel, value), and pads the last batch with neutral values.
  template <class Visit>
  __device__ void for_each_value(void* x, Visit visit) const {
    const int steps = exists() ? shape.steps : 0;
#pragma unroll 1
    for (int first = part; first < steps; first += BATCH * shape.parts) {
      PackedVector<Element, VECTOR> vectors[BATCH];
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
        const int step = first + b * shape.parts;
        vectors[b] = load_or<VECTOR>(step < steps, input(x, step), neutral());
      }
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
#pragma unroll
        for (int i = 0; i < VECTOR; ++i) {
          visit(pixel(first + b * shape.parts, i), channel(i), vectors[b][i]);
        }
      }
    }
  }

  // Gives every thread of a group the result. The whole block calls it.
  template <class Value, class Combine>
  __device__ void reduce(Value (&values)[kChannels], Combine combine) const {
    __shared__ Value exchange[kChannels][kGlobalThreads];
    for (int distance = spacing; distance < spacing * shape.parts; distance *= 2) {
      if (distance < kWarpLanes) {
#pragma unroll
        for (Value& value : values) value = combine(value, __shfl_xor_sync(~0U, value, distance));
        continue;
      }
#pragma unroll
      for (int i = 0; i < kChannels; ++i) exchange[i][threadIdx.x] = values[i];
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kChannels; ++i) {
        values[i] = combine(values[i], exchange[i][threadIdx.x ^ distance]);
      }
      __syncthreads();
    }
  }
};

// Gives each channel's gradient to the first pixel that equals its maximum. x comes from the cache.
__device__ void route(const MappingOperands& op, const Share& share,
                      const float (&maxima)[kChannels]) {
  int firsts[kChannels];
#pragma unroll
  for (int& first : firsts) first = 0x7FFFFFFF;
  share.for_each_value(op.x, [&](int pixel, int channel, float value) {
    if (value == maxima[channel] || (PROPAGATES_NAN && isnan(value))) {
      firsts[channel] = min(firsts[channel], pixel);
    }
  });
  share.reduce(firsts, [](int a, int b) { return min(a, b); });
  if (!share.exists()) return;

  const auto dy = load_or<kChannels>(true, share.output(op.dy), 0);
#pragma unroll 2
  for (int step = share.part; step < share.shape.steps; step += share.shape.parts) {
    blend_if<VECTOR, ACCUMULATES>(true, share.input(op.dx, step), op.blend, [&](int i) {
      const int channel = Share::channel(i);
      return Share::pixel(step, i) == firsts[channel] ? dy[channel] : 0.0F;
    });
  }
}

extern "C" __global__ void __launch_bounds__(kGlobalThreads, FORWARD ? 4 : 2)
    global_pooling(const MappingOperands op, const GlobalShape shape) {
  const Share share(shape);
  float totals[kChannels];
#pragma unroll
  for (float& total : totals) total = neutral();
  wait_for_prior_kernels();
  share.for_each_value(op.x, [&](int /*pixel*/, int channel, float value) {
    totals[channel] = combine(totals[channel], value);
  });
  share.reduce(totals, [](float a, float b) { return combine(a, b); });
  if constexpr (FORWARD) {
    const float scale = 1.0F / shape.pixels.value;
    blend_if<kChannels, ACCUMULATES>(
        share.exists() && share.part == 0, share.output(op.y), op.blend,
        [&](int i) { return MODE == kMaximum ? finish_maximum(totals[i]) : totals[i] * scale; });
  } else {
    route(op, share, totals);
  }
}

#else

// The average's gradient only writes, so it treats dx as a flat array of vectors. Channels-first, a
// vector is no longer than a plane, and may end in the next one.
extern "C" __global__ void __launch_bounds__(kGlobalThreads)
    spread_average(const MappingOperands op, const GlobalShape shape, const int vectors) {
  const auto* dy = static_cast<const Element*>(op.dy);
  const int first = blockIdx.x * (kGlobalThreads * kSpreadVectors) + threadIdx.x;
  PackedVector<Element, kChannels> own[kSpreadVectors];
  PackedVector<Element, kChannels> next[kSpreadVectors];
  int left[kSpreadVectors];  // Elements before the next plane.
  wait_for_prior_kernels();
#pragma unroll
  for (int b = 0; b < kSpreadVectors; ++b) {
    const int vector = min(first + b * kGlobalThreads, vectors - 1);
    int image = DEEP ? vector : vector * VECTOR;
    const int lane = DEEP ? shape.depth.divmod(image) : 0;
    const int pixel = shape.pixels.divmod(image);
    const Element* from = DEEP ? dy + (i64(image) * shape.depth.value + lane) * VECTOR : dy + image;
    left[b] = DEEP ? VECTOR : shape.pixels.value - pixel;
    own[b] = load_or<kChannels>(true, from, 0);
    if (!DEEP) next[b] = load_or<kChannels>(left[b] < VECTOR, from + 1, 0);
  }
  const float scale = 1.0F / shape.pixels.value;
#pragma unroll
  for (int b = 0; b < kSpreadVectors; ++b) {
    const int vector = first + b * kGlobalThreads;
    blend_if<VECTOR, ACCUMULATES>(
        vector < vectors, static_cast<Element*>(op.dx) + i64(vector) * VECTOR, op.blend,
        [&](int i) {
          return scale * (DEEP ? own[b][i] : i < left[b] ? own[b][0] : next[b][0]);
        });
  }
}

#endif
