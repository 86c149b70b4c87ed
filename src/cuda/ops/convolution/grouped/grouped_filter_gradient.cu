// The filter gradient for narrow groups. A block sums over its share of the tiles, for one slab of
// channels, one plane of the filter and TEAMS * PAIRS pairs of units. A warp has one chunk of the
// slab and its team's pairs. Macros: those of grouped_tile.cuh, and RESIDENT_BLOCKS.

#include "cuda/ops/convolution/grouped/grouped_tile.cuh"

using Source = SourcePatch<ROWS>;
using Target = TargetPatch<ROWS>;

constexpr int kParts = (kPairs + TEAMS * PAIRS - 1) / (TEAMS * PAIRS);

// `partials` is [split][target channel][plane][row][column][source channel of the group].
extern "C" __global__ void __launch_bounds__(kThreads, RESIDENT_BLOCKS)
    grouped_filter_gradient(const __grid_constant__ GroupedParameters p,
                            const __grid_constant__ PrologueParameters before, float* partials) {
  extern __shared__ __align__(128) u8 shared[];
  const Target target{shared_address(shared)};
  const Source source{target.base + Target::kBytes};

  const int lane = threadIdx.x % 32, chunk = threadIdx.x / 32 % CHUNKS;
  const int first_chunk = blockIdx.x * CHUNKS;
  const int first_pair = (blockIdx.z % kParts * TEAMS + threadIdx.x / 32 / CHUNKS) * PAIRS;
  const int plane_tap = blockIdx.z / kParts;
  wait_for_prior_kernels();

  // Each MMA is (2 units x 8 source channels) by 8 target channels, summed over 16 columns.
  float acc[PAIRS][ROW_TAPS][4] = {};
  for (u32 number = blockIdx.y; number < p.tiles; number += gridDim.y) {
    const Tile<ROWS> tile(p, number);
    const int plane = source_plane(p, tile.plane, plane_tap);
    if (plane < 0) continue;
    __syncthreads();  // All warps are done with the patches.
    target.start_loading(p.target, {tile.image, tile.plane, tile.top, tile.left, first_chunk});
    source.start_loading(p.source, tile.source_origin(p, plane));
    source.finish_loading(p.source, tile.source_origin(p, plane), before);

    // Zeros past the edge of dy must not multiply pixels of x that the tap never reads, which may
    // be infinite. Such rows are skipped, and such columns read the tile's first column instead.
    const int rows = p.target.rows - tile.top, place = lane / 16 * 8 + lane % 8;
    const int column = tile.pixel(p, 0, place) < 0 ? 0 : place;
    u32 gradients[(ROWS + 1) / 2][4];  // Of two rows each.
#pragma unroll
    for (int row = 0; row < ROWS; row += 2) {
      load_matrices<true>(gradients[row / 2],
                          target.address(min(row + lane / 16, ROWS - 1), lane % 16, chunk));
    }
#pragma unroll
    for (int pair = 0; pair < PAIRS; ++pair) {
      const int unit = 2 * (first_pair + pair) + lane / 8 % 2;
      slide_down<true, Source::kRowBytes>(unit_address(source, 0, column, unit, chunk),
                                          [&](const u32(&pixels)[4], int row, int tap) {
                                            const u32* dy = gradients[row / 2] + row % 2 * 2;
                                            if (row < rows)
                                              multiply_add<Element>(acc[pair][tap], pixels, dy[0],
                                                                    dy[1]);
                                          });
    }
  }

  const int taps = p.plane_taps * ROW_TAPS * COLUMN_TAPS;
#pragma unroll
  for (int i = 0; i < 4 * PAIRS; ++i) {
    const int unit = 2 * first_pair + i / 2;
    const int in_chunk = lane % 4 * 2 + i % 2;
    const int channel = (first_chunk + chunk) * kChunkChannels + in_chunk;
    if (unit >= kUnits || channel >= p.target.channels) continue;
    if (kSharesChunks && lane / 4 / SOURCE_WIDTH != in_chunk / SOURCE_WIDTH) continue;
    const int in_group = (unit % kGroupSourceChunks * kChunkChannels + lane / 4) % SOURCE_WIDTH;
    float* filter =
        partials + (i64(blockIdx.y) * p.target.channels + channel) * taps * SOURCE_WIDTH;
#pragma unroll
    for (int row = 0; row < ROW_TAPS; ++row) {
      const int tap = (plane_tap * ROW_TAPS + row) * COLUMN_TAPS + unit / kGroupSourceChunks;
      filter[(p.flips ? taps - 1 - tap : tap) * SOURCE_WIDTH + in_group] = acc[i / 4][row][i % 4];
    }
  }
}
