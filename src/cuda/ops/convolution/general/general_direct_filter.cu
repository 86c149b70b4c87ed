// The filter gradient with a team of threads for each element of the result. It suits groups with
// too few columns to fill a tile.
//
// The sum runs over segments: up to SEGMENT adjacent pixels of one row. Only the start of a segment
// is decoded. Adjacent threads take adjacent channels if those are inner, else adjacent pixels.
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/convolution/general/general_index.cuh"

constexpr bool kChannelsAreInner = CHANNELS_ARE_INNER;
constexpr int kSegment = SEGMENT, kElements = ELEMENTS;
// A team has kSegments threads across segments for each of kLanes within one.
constexpr int kSegments = 8, kLanes = kThreads / kElements / kSegments;

// This thread's part of one segment.
__device__ Sum sum_segment(const GeneralParameters& p, const Index& filter, i64 segment) {
  const auto& row = p.axes[2];
  Index pixel = filter, source = filter;
  const int first = divmod(segment, ceil_div(row.positions.value, kSegment)) * kSegment;
  const int length = min(kSegment, int(row.positions.value) - first);
  pixel.at[2] = first;
  pixel.at[1] = divmod(segment, p.axes[1].positions);
  pixel.at[0] = divmod(segment, p.axes[0].positions);
  pixel.image = source.image = segment;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const auto& window = p.axes[axis];
    source.at[axis] =
        window.base.origin + pixel.at[axis] * window.step + filter.at[axis] * window.tap_step;
  }
  if (!source_contains(p, 0, source.at[0]) || !source_contains(p, 1, source.at[1])) return 0;

  const i64 in_source = source.offset(p.source_strides), in_pixels = pixel.offset(p.pixel_strides);
  const i64 source_step = row.step * p.source_strides.axes[2];
  Sum sum = 0;
#pragma unroll 4
  for (int at = threadIdx.x % kLanes; at < length; at += kLanes) {
    const bool inside = source_contains(p, 2, source.at[2] + at * row.step);
    sum += (inside ? load(p.source, in_source + at * source_step) : 0) *
           (inside ? load(p.pixels, in_pixels + at * p.pixel_strides.axes[2]) : 0);
  }
  return sum;
}

extern "C" __global__ void __launch_bounds__(kThreads)
    general_direct_filter(const __grid_constant__ GeneralParameters p) {
  __shared__ Sum parts[kSegments][kElements][kLanes];
  const int lane = threadIdx.x % kLanes;
  const int member = threadIdx.x / kLanes % kElements;
  const int turn = threadIdx.x / (kLanes * kElements);
  i64 elements = i64(p.groups.value) * p.columns.value * p.channels.value;
  i64 segments = p.images;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    elements *= p.axes[axis].base.taps.value;
    segments *= ceil_div(p.axes[axis].positions.value, axis == 2 ? kSegment : 1);
  }
  wait_for_prior_kernels();

  for (i64 block = blockIdx.x; block < p.blocks; block += gridDim.x) {
    i64 split = block;
    i64 element = divmod(split, ceil_div(elements, kElements)) * kElements + member;
    const bool exists = element < elements;
    Index filter{};
    const auto take_channels = [&] {
      filter.channel = divmod(element, p.channels);
      filter.column = divmod(element, p.columns);
      filter.group = divmod(element, p.groups);
    };
    if constexpr (kChannelsAreInner) take_channels();
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) filter.at[axis] = divmod(element, p.axes[axis].base.taps);
    if constexpr (!kChannelsAreInner) take_channels();

    Sum sum = 0;
    const i64 end = exists ? min((split + 1) * p.split_length, segments) : 0;
    for (i64 segment = split * p.split_length + turn; segment < end; segment += kSegments) {
      sum += sum_segment(p, filter, segment);
    }
    parts[turn][member][lane] = sum;
    __syncthreads();
    if (exists && turn == 0 && lane == 0) {
#pragma unroll
      for (int part = 1; part < kSegments * kLanes; ++part) {
        sum += parts[part / kLanes][member][part % kLanes];
      }
      store_result(p, sum, filter.offset(p.filter_strides), filter.offset(p.number_strides), split);
    }
    __syncthreads();
  }
}
