// The forward pass of a convolution with few input channels.
//
// Filters are the rows of the GEMM and stay in registers. Pixels are its columns, read straight
// from the patch. K runs over the window's runs, each padded to whole vectors.
#include "cuda/gemm/epilogue/totals.cuh"
#include "cuda/ops/convolution/stem/few_channels_input.cuh"

constexpr int kRunVectors = kLayout.run_vectors();
constexpr int kVectors = FILTER_HEIGHT * kRunVectors;
constexpr int kWarpFilters = BLOCK_FILTERS / TEAM_WARPS;
// Rows g and g + 8 of fragment f are filters g * kLaneFilters + 2 * f and the next. A lane's
// accumulators for a pixel are then consecutive in y.
constexpr int kFragments = kWarpFilters / 16;
constexpr int kLaneFilters = 2 * kFragments;
// A warp takes kBatch consecutive strips in straight-line code. One half's stores then overlap the
// next one's MMAs, and strips that lie above each other load the rows they share only once.
// Unpacking two copies of the patch leaves fewer registers for that.
constexpr int kMostBatch = kLayout.copies() == 2 && kVectors * kLaneFilters > 128 ? 2 : 4;
constexpr int kBatch = kStrips / TEAMS < kMostBatch ? kStrips / TEAMS : kMostBatch;

// A step is too short to hide a load from memory.
constexpr int kAhead = Epilogue::kVaryingBytes == 0 ? 0 : FewChannelsLayout::kStepsAhead;

using Accumulators = float[kFragments][4];

// A strip is multiplied in halves of eight pixels: the first and the last eight, or the even and
// the odd ones if that avoids bank conflicts. Columns 2 * t and 2 * t + 1 of a half are its pixels
// t and t + 4, so that each store of the warp covers four neighbours.
constexpr bool kInterleaved = kStep > 8 && kStep % 8 == 4;
__device__ constexpr int pixel_of(int half, int place) {
  return kInterleaved ? 2 * place + half : 8 * half + place;
}

// acc (16 x 8) += a (16 x 8) * b (8 x 8), for the vector that is left over.
__device__ inline void multiply_add_k8(float (&acc)[4], const u32 (&a)[2], u32 b) {
#define GLASSDNN_MMA(TYPE)                                                \
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32." TYPE "." TYPE      \
               ".f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};" \
               : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])   \
               : "r"(a[0]), "r"(a[1]), "r"(b))
  if constexpr (kSame<Element, Half>) {
    GLASSDNN_MMA("f16");
  } else {
    GLASSDNN_MMA("bf16");
  }
#undef GLASSDNN_MMA
}

// Starts to copy the block's filters to shared memory. Those that do not exist are zeros.
__device__ inline void request_filters(const u16* w, int filters) {
  const int first_filter = blockIdx.y * BLOCK_FILTERS;
  const int existing = min(filters - first_filter, BLOCK_FILTERS) * kWindowElements;
  if constexpr (TRANSPOSES_FILTER) {
#pragma unroll 8
    for (u32 i = threadIdx.x; i < BLOCK_FILTERS * CHANNELS; i += kThreads) {
      const int filter = i % BLOCK_FILTERS, channel = i / BLOCK_FILTERS;
      Input::spare()[filter * CHANNELS + channel] =
          first_filter + filter < filters ? w[channel * filters + first_filter + filter] : 0;
    }
  } else {
    w += i64(first_filter) * kWindowElements;
    for (int i = 8 * threadIdx.x; i < BLOCK_FILTERS * kWindowElements; i += 8 * kThreads) {
      copy_async(shared_address(Input::spare()) + 2 * i, w + i, i < existing);
    }
  }
  commit_copies();
}

// A warp's filters.
class Weights {
 public:
  // `filters` is the first of this lane's.
  __device__ explicit Weights(const u16* filters) {
    const int first = 2 * (lane_index() % 4);
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) {
      const auto weight = [&](int filter, int offset) -> u32 {
        const int element = vector % kRunVectors * 8 + first + offset;
        if (element >= kRun) return 0;
        return filters[filter * kWindowElements + weight_index(vector / kRunVectors, element)];
      };
#pragma unroll
      for (int filter = 0; filter < kLaneFilters; ++filter) {
        words_[vector][filter / 2][filter % 2] = weight(filter, 0) | weight(filter, 1) << 16;
      }
    }
    const int remaining = kRun - 8 * (kRunVectors - 1) - first;
    tail_mask_ = remaining >= 2 ? ~0U : remaining == 1 ? 0xFFFF : 0;
  }

  // `window` is this lane's first word.
  __device__ void multiply(Accumulators& acc, const u32* window) const {
#pragma unroll
    for (int vector = 0; vector + 1 < kVectors; vector += 2) {
      const u32 b0 = load(window, vector);
      const u32 b1 = load(window, vector + 1);
#pragma unroll
      for (int f = 0; f < kFragments; ++f) {
        const u32 a[4] = {words_[vector][f][0], words_[vector][f][1], words_[vector + 1][f][0],
                          words_[vector + 1][f][1]};
        multiply_add<Element>(acc[f], a, b0, b1);
      }
    }
    if constexpr (kVectors % 2 != 0) {
      const u32 b = load(window, kVectors - 1);
#pragma unroll
      for (int f = 0; f < kFragments; ++f) multiply_add_k8(acc[f], words_[kVectors - 1][f], b);
    }
  }

 private:
  // What follows a run is masked: it may be infinite, and a zero weight would make a NaN of that.
  __device__ u32 load(const u32* window, int vector) const {
    const u32 word = window[vector / kRunVectors * kRowPitch + vector % kRunVectors * 4];
    return kRun % 8 != 0 && vector % kRunVectors == kRunVectors - 1 ? word & tail_mask_ : word;
  }

  u32 words_[kVectors][kFragments][2];
  u32 tail_mask_;
};

// Applies the epilogue to a lane's accumulators, and writes them.
class Output {
 public:
  // `filter` is the first of this lane's. It reads global memory.
  __device__ Output(const EpilogueParameters& epilogue, int filter)
      : epilogue_(epilogue),
        filter_(filter),
        of_filters_(epilogue_.channel_terms<kLaneFilters>(filter)) {}

  // This lane's two pixels in half of a strip, and their terms.
  struct Pair {
    int pixels[2];
    Epilogue::Terms<kLaneFilters> terms[2];
  };

  // The strip starts at pixel `first` of y, and `pixels` of it exist.
  __device__ Pair request(int first, int pixels, int half) const {
    Pair pair;
#pragma unroll
    for (int column = 0; column < 2; ++column) {
      const int place = pixel_of(half, lane_index() % 4 + 4 * column);
      pair.pixels[column] = place < pixels ? first + place : -1;
      pair.terms[column] = epilogue_.pixel_terms<kLaneFilters>(pair.pixels[column], filter_);
    }
    return pair;
  }

  __device__ void write(const Pair& pair, const Accumulators& acc) {
#pragma unroll
    for (int column = 0; column < 2; ++column) {
      float span[kLaneFilters];
#pragma unroll
      for (int i = 0; i < kLaneFilters; ++i) span[i] = acc[i / 2][column + i % 2 * 2];
      const int pixel = pair.pixels[column];
      totals_.add(pixel >= 0,
                  epilogue_.finish(pixel, filter_, span, of_filters_, pair.terms[column]));
    }
  }

  // The whole block calls this, when it is done with shared memory.
  __device__ void write_totals(int team) {
    const int first = blockIdx.y * BLOCK_FILTERS;
    totals_.store_from_block<4 * TEAMS, BLOCK_FILTERS>(
        epilogue_.parameters(), blockIdx.x, first, reinterpret_cast<float*>(shared_memory),
        4 * team + lane_index() % 4, filter_ - first);
  }

 private:
  Epilogue epilogue_;
  int filter_;
  Epilogue::Terms<kLaneFilters> of_filters_;
  ChannelTotals<kLaneFilters> totals_;
};

extern "C" __global__ void __launch_bounds__(kThreads, RESIDENT_BLOCKS)
    few_channels_forward(const FewChannelsParameters problem, const u16* w,
                         const __grid_constant__ EpilogueParameters epilogue) {
  const int warp = warp_index();
  const int g = lane_index() / 4;
  const int filter = warp % TEAM_WARPS * kWarpFilters + g * kLaneFilters;
  const TileLoop loop(problem, warp);
  const auto request_nothing = [](const Tile&, int) {};

  wait_for_prior_kernels();
  request_filters(w, problem.filters);
  loop.fill(request_nothing);
  Output output(epilogue, blockIdx.y * BLOCK_FILTERS + filter);
  wait_for_copies<STAGES - 1>();
  __syncthreads();
  const Weights weights(Input::spare() + filter * kWindowElements);
  __syncthreads();  // The filters' place is free for patches.

  const int lane_word = run_start(pixel_of(0, g / 2 + g % 2 * 4)) + lane_index() % 4;
  loop.run(request_nothing, [&](const Tile& tile, int, const u32* patch) {
#pragma unroll 1
    for (int index = warp / TEAM_WARPS * kBatch; index < kStrips; index += TEAMS * kBatch) {
      const Strip first(index);
      if (first.pixels(problem, tile) <= 0) continue;
      const int origin = tile.pixel(problem) + first.pixel(problem);
      const u32* windows = patch + first.patch_offset() + lane_word;
      // Step s is half s / kBatch of strip s % kBatch. Its terms are requested kAhead steps early.
      Output::Pair pairs[2 * kBatch];
#pragma unroll
      for (int step = -kAhead; step < 2 * kBatch; ++step) {
        if (const int later = step + kAhead; later < 2 * kBatch) {
          const Strip next(later % kBatch);
          pairs[later] = output.request(origin + next.pixel(problem),
                                        (first + next).pixels(problem, tile), later / kBatch);
        }
        if (step < 0) continue;
        Accumulators acc = {};
        weights.multiply(acc, windows + Strip(step % kBatch).patch_offset() +
                                  run_start(pixel_of(step / kBatch, 0)));
        output.write(pairs[step], acc);
      }
    }
  });
  output.write_totals(warp / TEAM_WARPS);
}
