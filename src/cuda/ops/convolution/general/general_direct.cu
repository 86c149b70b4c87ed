// The forward pass and the data gradient with one thread for each element of the result. It suits
// groups with too few columns to fill a tile.
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/convolution/general/general_index.cuh"

// In the result, whose order the threads follow.
constexpr bool kChannelsAreInner = CHANNELS_ARE_INNER;

__device__ Sum sum_window(const GeneralParameters& p, const Index& pixel) {
  Index source = pixel, filter = pixel;
  int taps[3];
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const auto& window = p.axes[axis];
    int position = pixel.at[axis];
    const StridePhase phase =
        kPass == kDataGradient ? window.phase(window.spacing.divmod(position)) : window.base;
    source.at[axis] = phase.origin + position * window.step;
    filter.at[axis] = phase.first_tap;
    taps[axis] = phase.taps.value;
  }

  // Calls visit(source offset, filter offset) for each of an axis's taps that meets the source.
  const auto for_each_tap = [&](int axis, i64 in_source, i64 in_filter, auto visit) {
    const auto& window = p.axes[axis];
#pragma unroll 1
    for (int tap = 0; tap < taps[axis]; ++tap) {
      if (source_contains(p, axis, source.at[axis] + tap * window.tap_step)) {
        visit(in_source, in_filter);
      }
      in_source += window.tap_step * p.source_strides.axes[axis];
      in_filter += window.filter_step * p.filter_strides.axes[axis];
    }
  };
  Sum sum = 0;
  const auto add_channels = [&](i64 in_source, i64 in_filter) {
    Sum channels = 0;
#pragma unroll 4
    for (int channel = 0; channel < (HAS_ONE_CHANNEL ? 1 : int(p.channels.value)); ++channel) {
      channels += load(p.source, in_source + channel * p.source_strides.channel) *
                  load<SecondElement>(p.filter, in_filter + channel * p.filter_strides.channel);
    }
    sum += channels;
  };
  for_each_tap(0, source.offset(p.source_strides), filter.offset(p.filter_strides),
               [&](i64 source_plane, i64 filter_plane) {
                 for_each_tap(1, source_plane, filter_plane, [&](i64 source_row, i64 filter_row) {
                   for_each_tap(2, source_row, filter_row, add_channels);
                 });
               });
  return sum;
}

extern "C" __global__ void __launch_bounds__(kThreads)
    general_direct(const __grid_constant__ GeneralParameters p) {
  wait_for_prior_kernels();
  for (i64 block = blockIdx.x; block < p.blocks; block += gridDim.x) {
    i64 element = block * kThreads + threadIdx.x;
    Index pixel{};
    const auto take_channel = [&] {
      pixel.column = divmod(element, p.columns);
      pixel.group = divmod(element, p.groups);
    };
    if constexpr (kChannelsAreInner) take_channel();
#pragma unroll
    for (int axis = 2; axis >= 0; --axis)
      pixel.at[axis] = divmod(element, p.axes[axis].pixel_extent);
    if constexpr (!kChannelsAreInner) take_channel();
    if (element >= p.images) return;
    pixel.image = element;
    store_result(p, sum_window(p, pixel), pixel.offset(p.pixel_strides),
                 pixel.offset(p.number_strides), 0);
  }
}
