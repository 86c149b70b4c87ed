// The forward pass and the data gradient for narrow groups. A block keeps the weights of one slab
// of channels, and loops over tiles. A warp has one chunk of the slab, in its team's ROWS rows.
// Macros: those of grouped_tile.cuh, RESIDENT_BLOCKS and EXIT.

#include "cuda/gemm/epilogue/totals.cuh"
#include "cuda/ops/convolution/grouped/grouped_tile.cuh"

constexpr int kTileRows = ROWS * TEAMS;
using Place = Tile<kTileRows>;
using Source = SourcePatch<kTileRows>;
using Target = TargetPatch<kTileRows>;

constexpr auto kExit = GroupedExit(EXIT);
static_assert(kExit != kAsResults || Epilogue::kIsChannelwise);
static_assert(kExit == kAsSums || !Epilogue::kHasChannelTotals);

// The target's patch takes the place of the source's. The weights follow.
extern __shared__ __align__(128) u8 shared[];
constexpr int kTargetBytes = (kExit == kAsSums ? 2 : 1) * Target::kBytes;
constexpr int kPatchBytes = Source::kBytes > kTargetBytes ? Source::kBytes : kTargetBytes;

// Staged sums take two patches, each with four channels of every chunk.
__device__ inline float* staged_sum(int row, int column, int chunk, int channel) {
  const u32 offset = Target{0}.address(row, column, chunk) + channel / 4 * Target::kBytes;
  return reinterpret_cast<float*>(shared + offset) + channel % 4;
}

// `source` counts from the first channel of the target's group.
__device__ inline u16 weight_at(const GroupedParameters& p, int target, int source, int plane,
                                int row, int column) {
  const FilterStrides& w = p.filter;
  return static_cast<const u16*>(
      w.data)[target / TARGET_WIDTH * w.group_stride + target % TARGET_WIDTH * w.target_stride +
              source * w.source_stride + plane * w.plane_stride + row * w.row_stride +
              column * w.column_stride];
}

// The slab's weights in shared memory, as the MMAs' B fragments, without the words that are always
// zero: [plane][phase][pair][row tap][target channel][word][unit].
class Weights {
 public:
  static constexpr int kWords = kSharesChunks ? (SOURCE_WIDTH + 1) / 2 : kChunkChannels / 2;
  static constexpr int kPerTap = CHUNKS * kChunkChannels * kWords;
  static constexpr int kPerPhase = kPairs * Down::kTaps * kPerTap;
  static constexpr int kPerPlane = Down::kPhases * Across::kPhases * kPerPhase;

  // A barrier must follow.
  __device__ static void fill(uint2* entries, const GroupedParameters& p, int first_channel) {
#pragma unroll 2
    for (u32 entry = threadIdx.x; entry < p.plane_taps * kPerPlane; entry += kThreads) {
      const int phase = entry % kPerPlane / kPerPhase;
      const int pair = entry % kPerPhase / kPerTap / Down::kTaps;
      const int row =
          Down::filter_tap(entry / kPerTap % Down::kTaps, phase / Across::kPhases, p.pad_rows);
      const int target = first_channel + entry % kPerTap / kWords;
      const auto word_of = [&](int unit) -> u32 {
        const int column =
            Across::filter_tap(unit / kGroupSourceChunks, phase % Across::kPhases, p.pad_columns);
        if (row < 0 || column < 0 || target >= p.target.channels) return 0;
        const auto weight = [&](int source) -> u32 {
          return weight_at(p, target, source, entry / kPerPlane, row, column);
        };
        if (SOURCE_WIDTH == 1) return weight(0) << target % 2 * 16;
        const int source = unit % kGroupSourceChunks * kChunkChannels + entry % kWords * 2;
        return weight(source) | weight(source + 1) << 16;
      };
      entries[entry] = {word_of(2 * pair), word_of(2 * pair + 1)};
    }
  }

  __device__ Weights(const uint2* entries, int chunk, int lane)
      : own_(entries + (chunk * kChunkChannels + lane / 4) * kWords + lane % kWords),
        is_in_group_(lane % 4 / kWords == lane / 4 / 2 / kWords) {}

  __device__ uint2 fragment(int plane, const Place& tile, int pair, int tap) const {
    const int phase = tile.row_phase * Across::kPhases + tile.column_phase;
    const int entry = plane * kPerPlane + phase * kPerPhase + (pair * Down::kTaps + tap) * kPerTap;
    return is_in_group_ ? own_[entry] : uint2{};
  }

 private:
  const uint2* own_;
  bool is_in_group_;
};

// One of a pixel's channels, behind the prologue.
__device__ inline float source_at(const Element* pixel, u32 channel,
                                  const PrologueParameters& before) {
  if constexpr (!kHasPrologue) return widen(pixel[channel]);
  const u32 lane = channel % kChunkChannels, first = channel - lane;
  const uint4 made = Prologue(before, first)(*reinterpret_cast<const uint4*>(pixel + first));
  const u32 word = lane < 4 ? (lane < 2 ? made.x : made.y) : (lane < 6 ? made.z : made.w);
  return widen(Element{u16(word >> lane % 2 * 16)});
}

// A zero weight turns an infinity or a NaN into a NaN where it does not belong. A tile that has any
// is therefore computed again, from the taps that exist.
__device__ __noinline__ void finish_directly(const GroupedParameters& p,
                                             const PrologueParameters& before,
                                             const EpilogueParameters& ending, u32 number) {
  const Place tile(p, number);
  const Epilogue epilogue(ending);
  constexpr int kChannels = CHUNKS * kChunkChannels;
  for (int item = threadIdx.x; item < kTileRows * kGroupedColumns * kChannels; item += kThreads) {
    const int target = blockIdx.x * kChannels + item % kChannels;
    const int row = item / kChannels / kGroupedColumns, column = item / kChannels % kGroupedColumns;
    const int pixel = tile.pixel(p, row, column);
    if (pixel < 0 || target >= p.target.channels) continue;
    float sum = 0;
#pragma unroll 1
    for (int tap = 0; tap < p.plane_taps * Down::kTaps * Across::kTaps; ++tap) {
      const int across = tap % Across::kTaps, down = tap / Across::kTaps % Down::kTaps;
      const int plane_tap = tap / (Across::kTaps * Down::kTaps);
      const int plane = source_plane(p, tile.plane, plane_tap);
      const u32 y = tile.source_top(p) + row * Down::kStep + down * Down::kDilation;
      const u32 x =
          tile.source_left(p) + column % kImageColumns * Across::kStep + across * Across::kDilation;
      const int filter_row = Down::filter_tap(down, tile.row_phase, p.pad_rows);
      const int filter_column = Across::filter_tap(across, tile.column_phase, p.pad_columns);
      if (min(plane, min(filter_row, filter_column)) < 0) continue;
      if (y >= p.source.rows || x >= p.source.columns) continue;
      const Element* channels = static_cast<const Element*>(p.source.data) +
                                (tile.image + column / kImageColumns) * p.source.image_stride +
                                plane * p.source.plane_stride +
                                (y * p.source.row_stride + x * p.source.column_stride);
#pragma unroll 1
      for (int source = 0; source < SOURCE_WIDTH; ++source) {
        const Element weight{weight_at(p, target, source, plane_tap, filter_row, filter_column)};
        sum += source_at(channels, target / TARGET_WIDTH * SOURCE_WIDTH + source, before) *
               widen(weight);
      }
    }
    if constexpr (kExit == kAsSums) {
      *staged_sum(row, column, item % kChannels / kChunkChannels, item % kChunkChannels) = sum;
    } else {
      epilogue.finish<1>(pixel, target, {sum});
    }
  }
}

// A thread finishes one chunk of one column, in every kStep-th row. It loads the terms of a batch
// of those together, and the first batch before the barrier that publishes the sums.
__device__ __forceinline__ void finish_staged_sums(const GroupedParameters& p, const Place& tile,
                                                   const Epilogue& epilogue,
                                                   ChannelTotals<kChunkChannels>& totals) {
  constexpr int kStep = kThreads / CHUNKS / kGroupedColumns;
  constexpr int kSpans = (kTileRows + kStep - 1) / kStep;
  constexpr int kBatch = Epilogue::kVaryingBytes <= 2 ? 7 : Epilogue::kVaryingBytes <= 6 ? 2 : 1;
  const int chunk = threadIdx.x % CHUNKS, column = threadIdx.x / CHUNKS % kGroupedColumns;
  const int channel = (blockIdx.x * CHUNKS + chunk) * kChunkChannels;
  const auto row = [](int span) { return threadIdx.x / CHUNKS / kGroupedColumns + span * kStep; };
  const auto pixel = [&](int span) {
    return row(span) < kTileRows ? tile.pixel(p, row(span), column) : -1;
  };
  const auto of_channel = epilogue.channel_terms<kChunkChannels>(channel);
#pragma unroll
  for (int first = 0; first < kSpans; first += kBatch) {
    Epilogue::Terms<kChunkChannels> of_pixel[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch && first + i < kSpans; ++i)
      of_pixel[i] = epilogue.pixel_terms<kChunkChannels>(pixel(first + i), channel);
    if (first == 0) __syncthreads();
#pragma unroll
    for (int i = 0; i < kBatch && first + i < kSpans; ++i) {
      const int own = pixel(first + i), own_row = own < 0 ? 0 : row(first + i);
      const float4 low = *reinterpret_cast<float4*>(staged_sum(own_row, column, chunk, 0));
      const float4 high = *reinterpret_cast<float4*>(staged_sum(own_row, column, chunk, 4));
      const float sums[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
      totals.add(own >= 0, epilogue.finish(own, channel, sums, of_channel, of_pixel[i]));
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, RESIDENT_BLOCKS)
    grouped_convolution(const __grid_constant__ GroupedParameters p,
                        const __grid_constant__ PrologueParameters before,
                        const __grid_constant__ EpilogueParameters ending) {
  const Source source{shared_address(shared)};
  const Target target{source.base};
  uint2* entries = reinterpret_cast<uint2*>(shared + kPatchBytes);

  const int lane = threadIdx.x % 32, chunk = threadIdx.x / 32 % CHUNKS;
  const int first_row = threadIdx.x / 32 / CHUNKS * ROWS;
  const int first_chunk = blockIdx.x * CHUNKS;
  const int channel = (first_chunk + chunk) * kChunkChannels + lane % 4 * 2;
  const Weights weights(entries, chunk, lane);
  const Epilogue epilogue(ending);
  wait_for_prior_kernels();
  Weights::fill(entries, p, first_chunk * kChunkChannels);
  const auto channel_terms = epilogue.channel_terms<2>(channel);
  ChannelTotals<kChunkChannels> totals;

  for (u32 number = blockIdx.y; number < p.tiles; number += gridDim.y) {
    const Place tile(p, number);
    float acc[ROWS][4] = {};
    for (int plane_tap = 0; plane_tap < p.plane_taps; ++plane_tap) {
      const int plane = source_plane(p, tile.plane, plane_tap);
      if (plane < 0) continue;
      __syncthreads();  // All warps are done with the patch.
      source.start_loading(p.source, tile.source_origin(p, plane));
      source.finish_loading(p.source, tile.source_origin(p, plane), before);
#pragma unroll 1
      for (int pair = 0; pair < kPairs; ++pair) {
        uint2 fragments[Down::kTaps];
#pragma unroll
        for (int tap = 0; tap < Down::kTaps; ++tap) {
          fragments[tap] = weights.fragment(plane_tap, tile, pair, tap);
        }
        slide_down<false, Source::kRowBytes>(
            unit_address(source, first_row * Down::kStep, lane % 16, 2 * pair + lane / 16, chunk),
            [&](const u32(&pixels)[4], int row, int tap) {
              multiply_add<Element>(acc[row], pixels, fragments[tap].x, fragments[tap].y);
            });
      }
    }

    float total = 0;
#pragma unroll
    for (const auto& row : acc) total += (row[0] + row[1]) + (row[2] + row[3]);
    if (__syncthreads_or(isnan(total))) {  // Also frees the source's patch.
      finish_directly(p, before, ending, number);
      if constexpr (kExit != kAsSums) continue;
    } else {
#pragma unroll
      for (int half = 0; half < 2 * ROWS; ++half) {
        const int row = first_row + half / 2, column = half % 2 * 8 + lane / 4;
        const float pair[2] = {acc[half / 2][half % 2 * 2], acc[half / 2][half % 2 * 2 + 1]};
        if constexpr (kExit == kAsResults) {
          const u32 offset = target.address(row, column, chunk) - target.base + lane % 4 * 4;
          *reinterpret_cast<u32*>(shared + offset) = narrow_pair<Element>(
              epilogue.value(pair[0], channel_terms, 0), epilogue.value(pair[1], channel_terms, 1));
        } else if constexpr (kExit == kAsSums) {
          *reinterpret_cast<float2*>(staged_sum(row, column, chunk, lane % 4 * 2)) = {pair[0],
                                                                                      pair[1]};
        } else {
          const int pixel = tile.pixel(p, row, column);
          epilogue.finish(pixel, channel, pair, channel_terms,
                          epilogue.pixel_terms<2>(pixel, channel));
        }
      }
    }
    if constexpr (kExit == kAsResults) {
      __syncthreads();
      Target::for_each_chunk([&](int row, int column, int own) {
        epilogue.store_vector(tile.pixel(p, row, column), (first_chunk + own) * kChunkChannels,
                              load_shared_vector(target.address(row, column, own)));
      });
    } else if constexpr (kExit == kAsSums) {
      finish_staged_sums(p, tile, epilogue, totals);
    }
  }
  totals.store_from_block<kThreads / CHUNKS, CHUNKS * kChunkChannels>(
      ending, blockIdx.y, first_chunk * kChunkChannels, reinterpret_cast<float*>(shared),
      threadIdx.x / CHUNKS, threadIdx.x % CHUNKS * kChunkChannels);
}
