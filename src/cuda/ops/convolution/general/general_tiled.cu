// Any convolution as a tiled implicit GEMM on the FMA units.
//
// The left operand is the source, indexed by positions and by (tap, channel) pairs. Positions are
// its rows and the pairs are K, except in the filter gradient, where they trade places. The right
// operand is the filter, or dy in the filter gradient, and its columns are the pixels' channels.
//
// Each row and each index of K is decoded once per block, into tables in shared memory. The main
// loop therefore only adds two entries to find an element, whatever the layout.
#include "cuda/device/launch_order.cuh"
#include "cuda/gemm/simt/general_tile.cuh"
#include "cuda/ops/convolution/general/general_index.cuh"

// These follow the tensors' layouts, so that adjacent threads touch adjacent memory.
constexpr bool kChannelsAreInner = CHANNELS_ARE_INNER;  // In the order of the pairs.
constexpr bool kLeftIsKMajor =
    kChannelsAreInner && kPass != kFilterGradient || !kChannelsAreInner && kPass == kFilterGradient;
constexpr bool kRightIsKMajor = RIGHT_IS_K_MAJOR;
constexpr bool kResultRunsAlongRows = RESULT_RUNS_ALONG_ROWS;

// A row, or an index of K.
struct alignas(16) Entry {
  int at[3];  // Its share of the source's coordinates.
  int exists;
  i64 source;  // Its share of the source's offset.
  i64 own;     // In the pixels or the filter, at column 0.
};

// What one block computes.
struct Share {
  StridePhase phases[3];
  int group, first_column;
  i64 first_row, split;
  i64 positions, pairs;

  __device__ Share(const GeneralParameters& p, i64 block) {
    first_column = divmod(block, ceil_div(p.columns.value, kColumns)) * kColumns;
    group = divmod(block, p.groups);
    positions = p.images;
    pairs = p.channels.value;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const auto& window = p.axes[axis];
      phases[axis] =
          kPass == kDataGradient ? window.phase(divmod(block, window.phases)) : window.base;
      positions *= window.positions.value;
      pairs *= phases[axis].taps.value;
    }
    first_row = (kPass == kFilterGradient ? divmod(block, ceil_div(pairs, kRows)) : block) * kRows;
    split = kPass == kFilterGradient ? block : 0;
  }

  // `number` becomes the element's in the result, which matters only for rows.
  __device__ Entry position(const GeneralParameters& p, i64 index, i64& number) const {
    if (index >= positions) return {};
    Index source{0, group}, pixel{0, group};
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const auto& window = p.axes[axis];
      const int at = divmod(index, window.positions);
      const u32 coordinate = phases[axis].first + at * window.spacing.value;
      if (coordinate >= window.pixel_extent.value) return {};
      source.at[axis] = at * window.step;
      pixel.at[axis] = coordinate;
    }
    source.image = pixel.image = index;
    number = pixel.offset(p.number_strides);
    return entry(source, p, pixel.offset(p.pixel_strides));
  }

  __device__ Entry pair(const GeneralParameters& p, i64 index, i64& number) const {
    if (index >= pairs) return {};
    Index source{}, filter{0, group};
    if constexpr (kChannelsAreInner) source.channel = divmod(index, p.channels);
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const int tap = divmod(index, phases[axis].taps);
      source.at[axis] = phases[axis].origin + tap * p.axes[axis].tap_step;
      filter.at[axis] = phases[axis].first_tap + tap * p.axes[axis].filter_step;
    }
    if constexpr (!kChannelsAreInner) source.channel = index;
    filter.channel = source.channel;
    number = filter.offset(p.number_strides);
    return entry(source, p, filter.offset(p.filter_strides));
  }

  __device__ static Entry entry(const Index& source, const GeneralParameters& p, i64 own) {
    return {{source.at[0], source.at[1], source.at[2]}, 1, source.offset(p.source_strides), own};
  }
};

// A stretch of K.
struct Stretch {
  Entry k_entries[kThreads];
  Operands operands;
};

struct Shared {
  Entry rows[kRows];
  i64 row_numbers[kRows];
  union {
    Stretch stretch;
    Sheet sheet;
  };
};

// Accumulates the first `length` entries of the stretch.
__device__ void add_stretch(const GeneralParameters& p, int first_column, int length,
                            Shared& shared, Accumulators& acc) {
  const void* right_tensor = kPass == kFilterGradient ? p.pixels : p.filter;
  const i64 column_stride = (kPass == kFilterGradient ? p.pixel_strides : p.filter_strides).column;
  const auto left_at = [&](int line, int k) {
    const Entry row = shared.rows[line], place = shared.stretch.k_entries[k];
    bool exists = row.exists & place.exists;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      exists &= source_contains(p, axis, row.at[axis] + place.at[axis]);
    }
    return exists ? load(p.source, row.source + place.source) : 0;
  };
  const auto right_at = [&](int line, int k) {
    const Entry place = shared.stretch.k_entries[k];
    const u32 column = first_column + line;
    const bool exists = place.exists && column < p.columns.value;
    return exists ? load<SecondElement>(right_tensor, place.own + column * column_stride) : 0;
  };
  multiply_stretch<kLeftIsKMajor, kRightIsKMajor>(length, left_at, right_at,
                                                  shared.stretch.operands, acc);
}

__device__ void store_accumulators(const GeneralParameters& p, const Share& share, Shared& shared,
                                   const Accumulators& acc) {
  const i64 column_stride = (kPass == kFilterGradient ? p.filter_strides : p.pixel_strides).column;
  store_sheets<kResultRunsAlongRows>(acc, shared.sheet, [&](int row, int in_tile, Sum sum) {
    const u32 column = share.first_column + in_tile;
    if (!shared.rows[row].exists || column >= p.columns.value) return;
    store_result(p, sum, shared.rows[row].own + column * column_stride,
                 shared.row_numbers[row] + column * p.number_strides.column, share.split);
  });
}

extern "C" __global__ void __launch_bounds__(kThreads, 2)
    general_tiled(const __grid_constant__ GeneralParameters p) {
  __shared__ Shared shared;
  // In shared memory, so that it takes no registers from the main loop.
  alignas(Share) __shared__ u8 share_bytes[sizeof(Share)];
  Share& share = reinterpret_cast<Share&>(share_bytes);
  wait_for_prior_kernels();

  for (i64 block = blockIdx.x; block < p.blocks; block += gridDim.x) {
    if (threadIdx.x == 0) share = Share(p, block);
    __syncthreads();
    if (threadIdx.x < kRows) {
      const i64 row = share.first_row + threadIdx.x;
      i64& number = shared.row_numbers[threadIdx.x];
      shared.rows[threadIdx.x] =
          kPass == kFilterGradient ? share.pair(p, row, number) : share.position(p, row, number);
    }

    const i64 begin = share.split * p.split_length;
    const i64 end =
        kPass == kFilterGradient ? min(begin + p.split_length, share.positions) : share.pairs;
    Accumulators acc = {};
    for (i64 first = begin; first < end; first += kThreads) {
      const i64 place = first + threadIdx.x;
      i64 unused;
      shared.stretch.k_entries[threadIdx.x] = kPass == kFilterGradient
                                                  ? share.position(p, place, unused)
                                                  : share.pair(p, place, unused);
      __syncthreads();
      add_stretch(p, share.first_column, min(end - first, i64(kThreads)), shared, acc);
    }
    store_accumulators(p, share, shared, acc);
  }
}
