// Applies the epilogue to a block's accumulators, and writes them. They pass through the shared
// memory of the main loop, so that neighbouring threads write neighbouring spans.
#pragma once

#include "cuda/gemm/epilogue/totals.cuh"
#include "cuda/gemm/sm80/mma_tile.cuh"

// Where a vector of the tile's columns belongs. Its pixel is added to the row's.
struct VectorPlace {
  int pixel, channel;
};

// The pixel of a row or a vector that lies beyond the result.
constexpr int kNoPixel = -1;

__device__ inline int join_pixels(int of_row, int of_vector) {
  return (of_row | of_vector) < 0 ? kNoPixel : of_row + of_vector;
}

// The whole tile is staged, already rounded.
template <class PixelOf, class PlaceOf>
__device__ void store_rounded(const Accumulators& acc, const Epilogue& epilogue, PixelOf pixel_of,
                              PlaceOf place_of) {
  using Tile = SwizzledTile<kRows, kColumns, kIsTf32>;
  static_assert(Tile::kBytes <= kSharedBytes);
  u32 pixels[Tile::kPasses];
  Tile::tabulate(pixels, pixel_of);
  const int first_column = warp_column() + lane() % 4 * 2;
  const u32 first_pair = Tile::offset(warp_row() + lane() / 4, first_column);
  __syncthreads();  // Every warp has loaded its last fragments.

#pragma unroll
  for (int across = 0; across < kWarpColumns / 8; ++across) {
    const int column = first_column + columns_to(across);
    const auto terms = epilogue.channel_terms<2>(place_of(column / kVectorElements).channel +
                                                 column % kVectorElements);
#pragma unroll
    for (int down = 0; down < kWarpRows / 8; ++down) {
      const Sum* pair = &acc[down / 2][across][down % 2 * 2];
      using Pair = PackedVector<Epilogue::Result, 2>;
      *reinterpret_cast<Pair*>(shared_memory +
                               Tile::moved(first_pair, rows_to(down), columns_to(across))) =
          Pair::of([&](int i) { return epilogue.value(pair[i], terms, i); });
    }
  }
  __syncthreads();

#pragma unroll
  for (int panel = 0; panel < Tile::kPanels; ++panel) {
    const VectorPlace place = place_of(Tile::vector(panel));
#pragma unroll
    for (int pass = 0; pass < Tile::kPasses; ++pass) {
      epilogue.store_vector(
          join_pixels(pixels[pass], place.pixel), place.channel,
          *reinterpret_cast<const Vector128*>(shared_memory + Tile::own_offset(pass, panel)));
    }
  }
}

// Where a tile's totals go: its place among their partial sums, and its columns that exist.
struct TotalsPlace {
  int part, first_channel, channels;
};

// The accumulators are staged unrounded, one block of 16 rows from each warp at a time.
template <class PixelOf, class PlaceOf>
__device__ void store_spans(const Accumulators& acc, const Epilogue& epilogue, PixelOf pixel_of,
                            PlaceOf place_of, TotalsPlace of_totals) {
  constexpr int kWidth = sizeof(Epilogue::Result) <= 2 && !kIsTf32 ? 8 : 4;
  constexpr int kSheetRows = 16 * kRowWarps, kRowSpans = kColumns / kWidth;
  constexpr int kPasses = kSheetRows * kRowSpans / kThreads;
  constexpr int kPitch = kColumns + 8;  // Four rows of a half-warp then lie in different banks.
  static_assert(kSheetRows * kRowSpans % kThreads == 0);
  static_assert(kSheetRows * kPitch * sizeof(Sum) <= kSharedBytes);
  Sum* const sheet = reinterpret_cast<Sum*>(shared_memory);
  // A thread then has the same channels in every pass.
  static_assert(!Epilogue::kHasChannelTotals || kThreads % kRowSpans == 0);
  ChannelTotals<kWidth> totals;

#pragma unroll
  for (int block = 0; block < kWarpRows / 16; ++block) {
    __syncthreads();  // The main loop's fragments, or the sheet before, have been read.
#pragma unroll
    for (int i = 0; i < kWarpColumns / 4; ++i) {
      const Sum* pair = &acc[block][i / 2][i % 2 * 2];
      *reinterpret_cast<Vector<Sum, 2>*>(
          &sheet[(warp_row() + lane() / 4 + i % 2 * 8) * kPitch + warp_column() +
                 columns_to(i / 2) + lane() % 4 * 2]) = {pair[0], pair[1]};
    }
    __syncthreads();
#pragma unroll 2
    for (int pass = 0; pass < kPasses; ++pass) {
      const u32 span = pass * kThreads + threadIdx.x;
      const int row = Epilogue::kRunsAlongPixels ? span % kSheetRows : span / kRowSpans;
      const int column =
          (Epilogue::kRunsAlongPixels ? span / kSheetRows : span % kRowSpans) * kWidth;
      const VectorPlace place = place_of(column / kVectorElements);
      const auto values =
          *reinterpret_cast<const Vector<Sum, kWidth>*>(&sheet[row * kPitch + column]);
      const int pixel = join_pixels(pixel_of(block * kSheetRows + row), place.pixel);
      const int channel = place.channel + column % kVectorElements;
      totals.add(pixel >= 0,
                 epilogue.finish(pixel, channel, values.at, epilogue.channel_terms<kWidth>(channel),
                                 epilogue.pixel_terms<kWidth>(pixel, channel)));
    }
  }
  totals.store_from_block<kThreads / kRowSpans, kColumns>(
      epilogue.parameters(), of_totals.part, of_totals.first_channel,
      reinterpret_cast<float*>(shared_memory), threadIdx.x / kRowSpans,
      threadIdx.x % kRowSpans * kWidth, of_totals.channels);
}

// `pixel_of(row)` is a row's pixel, and `place_of(vector)` a VectorPlace.
template <class PixelOf, class PlaceOf>
__device__ void store_tile(const Accumulators& acc, const Epilogue& epilogue, PixelOf pixel_of,
                           PlaceOf place_of, TotalsPlace of_totals = {}) {
  if constexpr (Epilogue::kIsChannelwise && !Epilogue::kHasChannelTotals &&
                sizeof(Epilogue::Result) == sizeof(Element) && !kSame<Epilogue::Result, int> &&
                !kSame<Sum, int>) {
    store_rounded(acc, epilogue, pixel_of, place_of);
  } else {
    store_spans(acc, epilogue, pixel_of, place_of, of_totals);
  }
}
