// Shared by host and device code. gemm.h explains the M and N operands.
#pragma once

#include "cuda/device/divisor.h"

#ifdef __CUDACC__
#include "cuda/gemm/epilogue/wide_index.cuh"
#endif

namespace glassdnn::cuda {

enum BatchTensor { kMOperand, kNOperand, kMLimits, kNLimits, kKLimits };

// Maps a batch index to its matrix's offset, in each of the first kTensors of BatchTensor.
template <int kTensors>
struct BatchAxes {
  struct Axis {
    Divisor extent;
    Divisor sharers[2];  // How many consecutive GEMMs share one matrix of each operand.
    long long strides[kTensors];
  };

  int count;
  Axis axes[6];  // Innermost first.

#ifdef __CUDACC__
  template <class Index>
  __device__ long long offset(int tensor, Index batch) const {
    long long offset = 0;
#pragma unroll 1
    for (int axis = 0; axis < count; ++axis) {
      const int at = divmod(batch, axes[axis].extent);
      offset +=
          (tensor < 2 ? axes[axis].sharers[tensor].quotient(at) : at) * axes[axis].strides[tensor];
    }
    return offset;
  }
#endif
};

// Tile rasterization, over all batches and splits. A GEMM's tiles are numbered band by band, across
// each band first, so that the tiles in flight form a compact patch and share their operands in L2.
struct TileOrder {
  struct Place {
    int across, along, batch, split;
  };

  int across;  // Tiles, over all bands.
  int band_width;
  Divisor band_tiles;
  Divisor gemm_tiles;
  Divisor batches;

  static constexpr TileOrder of(long long across, long long along, long long batches,
                                long long band_width) {
    band_width = band_width < across ? band_width : across;
    return {static_cast<int>(across), static_cast<int>(band_width), Divisor::of(band_width * along),
            Divisor::of(across * along), Divisor::of(batches)};
  }

  GLASSDNN_SHARED Place place_of(int index) const {
    int band = gemm_tiles.divmod(index);
    const auto in_band = static_cast<unsigned>(band_tiles.divmod(band));
    const int first = band * band_width;
    const auto width =
        static_cast<unsigned>(across - first < band_width ? across - first : band_width);
    const int batch = batches.divmod(index);
    return {first + static_cast<int>(in_band % width), static_cast<int>(in_band / width), batch,
            index};
  }
};

// One operand's matrix. Strides are in elements.
struct OperandMatrix {
  const void* data;
  long long stride;
  long long k_stride;
  int extent;
};

struct GeneralMatmulParameters {
  OperandMatrix operands[2];
  const int* limits[3];  // From kMLimits on. Each may be null.
  BatchAxes<5> batch;
  long long batches;
  long long blocks;  // It may be more than a grid can hold.
  int size_k;
  int split_length;
  double padding;
};

struct MmaMatmulParameters {
  OperandMatrix operands[2];
  BatchAxes<2> batch;
  TileOrder order;  // Bands run across N.
  int size_k;
  int splits;
};

// The N operand is wgmma's A and gives the tile's rows. The M operand is B and gives the columns.
struct HopperMatmulParameters {
  BatchAxes<2> batch;  // Offsets are the third coordinates of the tensor maps.
  TileOrder order;     // Bands run across the rows.
  int tiles;
  int size_m;
  int splits;
  int steps;
  // K may consist of segments, each in a later matrix along the tensor maps' third coordinate.
  Divisor segment_steps;
  int segment_strides[2];
  bool streams_result;
};

}  // namespace glassdnn::cuda
