// The filter gradient of a convolution with few input channels.
//
// The window's elements are the rows of the GEMM, filters are its columns, and K runs over pixels.
// Each block sums all its tiles in registers, and writes one partial gradient.
#include "cuda/ops/convolution/stem/few_channels_input.cuh"

constexpr int kRunWords = kLayout.run_words();
constexpr int kWindowWords = kLayout.window_words();
// Rows g and g + 8 of a fragment are the two elements of word g of an octet of the window's words.
constexpr int kOctets = kLayout.warp_octets();
constexpr int kPixelVectors = BLOCK_FILTERS / 8;

using Accumulators = float[kOctets][kPixelVectors][4];

// Tiles of dy in shared memory: strip after strip, and in each, pixel after pixel.
class OutputGradient {
 public:
  __device__ static u32 strip_address(int stage, u32 strip) {
    return shared_address(shared_memory) + kStart + (stage * kStrips + strip) * kStripBytes;
  }

  // In bytes, within a strip. The swizzle spreads a vector of eight pixels over all banks.
  __device__ static u32 vector_offset(u32 pixel, u32 vector) {
    return 16 * (pixel * kPixelVectors + (vector ^ (pixel / (8 / kSwizzle) % kSwizzle)));
  }

  // Starts the copies of a tile. Pixels and filters that do not exist become zeros.
  __device__ static void request(const FewChannelsParameters& problem, const Element* dy,
                                 const Tile& tile, int stage, int warp) {
    const int first_filter = blockIdx.y * BLOCK_FILTERS;
    dy += u64(tile.pixel(problem)) * u32(problem.filters) + first_filter;
#pragma unroll
    for (int first = 0; first < kStrips; first += kWarps) {
      const u32 index = first + warp;
      if (kStrips % kWarps != 0 && index >= kStrips) break;
      const Strip strip(index);
      const int pixels = strip.pixels(problem, tile);
      const Element* source = dy + strip.pixel(problem) * problem.filters;
      for_each_cell<kStripPixels, kPixelVectors>([&](int pixel, int vector) {
        copy_async(strip_address(stage, index) + vector_offset(pixel, vector),
                   source + u32(pixel * problem.filters + 8 * vector),
                   pixel < pixels && first_filter + 8 * vector < problem.filters);
      });
    }
  }

 private:
  static constexpr int kStart = kLayout.input_bytes();
  static constexpr int kStripBytes = kStripPixels * kPixelVectors * 16;
  static constexpr int kSwizzle = kPixelVectors % 8 == 0 ? 8 : kPixelVectors % 4 == 0 ? 4 : 2;
};

// A warp's share of the GEMM. In each half of a strip, indices 2 * t and 2 * t + 1 of K are pixels
// t and t + 4, which keeps one load's words close together.
class Multiplier {
 public:
  __device__ explicit Multiplier(int first_octet) {
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      // Rows beyond the window repeat its last word, and are dropped.
      const int word = min(8 * (first_octet + octet) + lane_index() / 4, kWindowWords - 1);
      words_[octet] = word / kRunWords * kRowPitch + word % kRunWords + run_start(lane_index() % 4);
    }
  }

  // Adds a strip, of which only `pixels` exist if kRagged. The others' dy is zero, but their
  // windows may hold infinities.
  template <bool kRagged>
  __device__ void add(Accumulators& acc, const u32* windows, u32 dy, int pixels) const {
    u32 a[kOctets][4];
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      u32 words[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const bool exists = !kRagged || lane_index() % 4 + 4 * i < pixels;
        words[i] = exists ? windows[words_[octet] + 2 * kStep * i] : 0;
      }
#pragma unroll
      for (int i = 0; i < 4; i += 2) {
        a[octet][i] = __byte_perm(words[i], words[i + 1], 0x5410);
        a[octet][i + 1] = __byte_perm(words[i], words[i + 1], 0x7632);
      }
    }
    const u32 lane = lane_index();
    const u32 pixel = (lane & 8) + lane % 8 / 2 + lane % 2 * 4;
#pragma unroll
    for (int vector = 0; vector < kPixelVectors; vector += 2) {
      u32 b[4];
      load_matrices<true>(b, dy + OutputGradient::vector_offset(pixel, vector + lane / 16));
#pragma unroll
      for (int octet = 0; octet < kOctets; ++octet) {
        multiply_add<Element>(acc[octet][vector], a[octet], b[0], b[1]);
        multiply_add<Element>(acc[octet][vector + 1], a[octet], b[2], b[3]);
      }
    }
  }

 private:
  int words_[kOctets];  // This lane's first word of each octet, from the strip's first.
};

// Adds the teams' sums in order, and writes them in the filter's layout.
__device__ inline void write_partial(const Accumulators& acc, int warp, float* partial,
                                     int filters) {
  constexpr int kSliceFilters = FewChannelsLayout::kSliceFilters;
  constexpr int kSliceQuads = kSliceFilters * kWindowElements / 4;
  auto& slices = reinterpret_cast<float4(&)[TEAMS][kSliceQuads]>(shared_memory);
  float* const mine =
      reinterpret_cast<float*>(slices[warp / TEAM_WARPS]) + lane_index() % 4 * 2 * kWindowElements;

#pragma unroll
  for (int first = 0; first < BLOCK_FILTERS; first += kSliceFilters) {
    __syncthreads();  // All warps are done with the last tile, or the previous slice.
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      const u32 word = 8 * (warp % TEAM_WARPS * kOctets + octet) + lane_index() / 4;
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int element = word % kRunWords * 2 + half;
        if (word >= kWindowWords || element >= kRun) continue;
        float* const weights = mine + weight_index(word / kRunWords, element);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          weights[(i / 2 * 8 + i % 2) * kWindowElements] =
              acc[octet][first / 8 + i / 2][2 * half + i % 2];
        }
      }
    }
    __syncthreads();

    const int first_filter = blockIdx.y * BLOCK_FILTERS + first;
    const int quads = min(filters - first_filter, kSliceFilters) / 4 * kWindowElements;
    auto* const destination = reinterpret_cast<float4*>(partial + first_filter * kWindowElements);
#pragma unroll 1
    for (int i = threadIdx.x; i < quads; i += kThreads) {
      float4 sum = slices[0][i];
#pragma unroll
      for (int team = 1; team < TEAMS; ++team) {
        const float4 term = slices[team][i];
        sum = {sum.x + term.x, sum.y + term.y, sum.z + term.z, sum.w + term.w};
      }
      destination[i] = sum;
    }
  }
}

// `partials` has gridDim.x gradients, each in the filter's layout.
extern "C" __global__ void __launch_bounds__(kThreads, RESIDENT_BLOCKS)
    few_channels_filter_gradient(const FewChannelsParameters problem, const Element* dy,
                                 float* partials) {
  const int warp = warp_index();
  const TileLoop loop(problem, warp);
  const Multiplier multiplier(warp % TEAM_WARPS * kOctets);
  const auto request_dy = [&](const Tile& tile, int stage) {
    OutputGradient::request(problem, dy, tile, stage, warp);
  };

  wait_for_prior_kernels();
  loop.fill(request_dy);
  Accumulators acc = {};
  loop.run(request_dy, [&](const Tile& tile, int stage, const u32* patch) {
    const auto add_strip = [&]<bool kRagged>(u32 index) {
      const Strip strip(index);
      const int pixels = strip.pixels(problem, tile);
      if (kRagged && pixels <= 0) return;
      multiplier.add<kRagged>(acc, patch + strip.patch_offset(),
                              OutputGradient::strip_address(stage, index), pixels);
    };
    const u32 team = warp / TEAM_WARPS;
    if (tile.row + TILE_HEIGHT <= problem.output_height &&
        tile.column + TILE_WIDTH <= problem.output_width) {
#pragma unroll
      for (u32 first = 0; first < kStrips; first += TEAMS) {
        add_strip.template operator()<false>(first + team);
      }
    } else {
#pragma unroll 1
      for (u32 index = team; index < kStrips; index += TEAMS) {
        add_strip.template operator()<true>(index);
      }
    }
  });
  write_partial(acc, warp, partials + i64(blockIdx.x) * problem.filters * kWindowElements,
                problem.filters);
}
