#pragma once

#include "cuda/device/mma.cuh"
#include "cuda/device/pipeline.cuh"
#include "cuda/device/wgmma.cuh"
#include "cuda/gemm/epilogue/epilogue.cuh"
#include "cuda/gemm/sm90/hopper_config.h"
#include "cuda/gemm/sm90/hopper_totals.cuh"

// Applies the epilogue to accumulators whose rows are channels and whose columns are pixels.
// Subtiles of 64 channels are transposed through shared memory, and leave in whole 128-byte lines.
// A warpgroup alternates between two buffers, so one barrier per subtile both publishes it and
// frees the other.
//
// In every function, `pixel_of(column)` is that column's pixel, or negative if it has none, and
// `part` is the tile's place among the partial sums of a channel's total.
class PixelWriter {
 public:
  __device__ PixelWriter(u32 shared, int warpgroup, const Epilogue& epilogue)
      : buffer_(shared + warpgroup * 2 * kSubtileBytes),
        warpgroup_(warpgroup),
        epilogue_(epilogue) {}

  // Call before a tile's main loop. Its terms then come from memory while the tensor cores work.
  template <int kBlocks, int kColumns, class PixelOf>
  __device__ void prepare(Accumulator<kColumns> (&acc)[kBlocks], int first_channel,
                          PixelOf pixel_of) const {
    if constexpr (Epilogue::kVaryingBytes > 0) {
      for (int column = thread(); column < kColumns; column += kWarpgroupThreads) {
        epilogue_.prefetch<64 * kBlocks>(pixel_of(column), first_channel);
      }
    }
    // The first MMA ignores its accumulators, but ptxas does not know. Without this, it would keep
    // the last tile's to the end.
    if constexpr (kReusesAccumulators) {
#pragma unroll
      for (Accumulator<kColumns>& block : acc) block = {};
    }
  }

  template <int kBlocks, int kColumns, class PixelOf>
  __device__ void write(const Accumulator<kColumns> (&acc)[kBlocks], int first_channel,
                        PixelOf pixel_of, int part) {
    if constexpr (kRoundsFirst) {
      write_rounded(acc, first_channel, pixel_of, part);
    } else {
      write_spans(acc, first_channel, pixel_of, part);
    }
  }

 private:
  static constexpr int kSubtileBytes = glassdnn::cuda::BlockLayout::kSubtileBytes;
  static constexpr bool kAlongPixels = Epilogue::kRunsAlongPixels;
  static constexpr bool kRoundsFirst = Epilogue::kIsChannelwise && sizeof(Epilogue::Result) == 2;
  // Running totals leave few registers for terms, until staging has freed some accumulators.
  static constexpr bool kReusesAccumulators = Epilogue::kHasChannelTotals && !kRoundsFirst;

  __device__ static u32 thread() { return threadIdx.x % kWarpgroupThreads; }
  // The first of this thread's two accumulator rows in a block.
  __device__ static u32 own_row() { return thread() / 32 * 16 + thread() % 32 / 4; }

  __device__ void switch_buffers() {
    buffer_ += other_buffer_;
    other_buffer_ = -other_buffer_;
  }

  // A subtile is 32 pixels of 16-bit results. In global memory, a thread owns channels 8 * (thread
  // % 8) and on, of pixels `thread / 8` and 16 further on.
  template <int kBlocks, int kColumns, class PixelOf>
  __device__ void write_rounded(const Accumulator<kColumns> (&acc)[kBlocks], int first_channel,
                                PixelOf pixel_of, int part) {
    const auto channel = [&](int i) { return first_channel + i / 2 * 64 + own_row() + i % 2 * 8; };
    Epilogue::Terms<1> terms[kBlocks][2];
    ChannelTotals<1> totals[kBlocks][2];
#pragma unroll
    for (int i = 0; i < 2 * kBlocks; ++i) {
      terms[i / 2][i % 2] = epilogue_.channel_terms<1>(channel(i));
    }
#pragma unroll
    for (int column = 0; column < kColumns; column += 32) {
      const int halves = column + 16 < kColumns ? 2 : 1;
      const int pixels[2] = {pixel_of(column + thread() / 8), pixel_of(column + 16 + thread() / 8)};
      u32 real = 0;  // A bit for each column, from this thread's first on.
      if constexpr (Epilogue::kHasChannelTotals) {
        real = __ballot_sync(~0u, pixel_of(column + thread() % 32) >= 0) >> thread() % 4 * 2;
      }
#pragma unroll
      for (int block = 0; block < kBlocks; ++block) {
#pragma unroll
        for (int half = 0; half < halves; ++half) {
          stage_rounded(&acc[block].at[column / 2 + 8 * half], terms[block], 16 * half,
                        totals[block], real >> 16 * half);
        }
        sync_warpgroup(warpgroup_);
        uint4 octets[2];
#pragma unroll
        for (int half = 0; half < halves; ++half) {
          octets[half] = load_shared_vector(octet_at(thread() / 8 + 16 * half, thread() % 8));
        }
#pragma unroll
        for (int half = 0; half < halves; ++half) {
          epilogue_.store_vector(pixels[half], first_channel + 64 * block + thread() % 8 * 8,
                                 octets[half]);
        }
        switch_buffers();
      }
    }
#pragma unroll
    for (int i = 0; i < 2 * kBlocks; ++i)
      store_from_quad(totals[i / 2][i % 2], epilogue_.parameters(), part, channel(i));
  }

  // The address of 8 rounded channels of a pixel, swizzled against bank conflicts.
  __device__ u32 octet_at(u32 pixel, u32 octet) const {
    return buffer_ + pixel * kLineBytes + (octet ^ pixel % 8) * 16;
  }

  // Applies the epilogue to 16 pixels, and puts them into the buffer.
  __device__ void stage_rounded(const float* acc, const Epilogue::Terms<1> (&terms)[2],
                                int first_pixel, ChannelTotals<1> (&totals)[2], u32 real) const {
    const int warp = thread() / 32, lane = thread() % 32;
    u32 pairs[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto value = [&](int side) {
        const Epilogue::Results<1> results = epilogue_.results_at(acc[2 * i + side], terms[i % 2]);
        totals[i % 2].add(real >> (i / 2 * 8 + side) & 1, results);
        return Epilogue::result_in(results);
      };
      const float left = value(0);
      pairs[i] = narrow_pair<Epilogue::Result>(left, value(1));
    }
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     octet_at(first_pixel + lane / 16 * 8 + lane % 8, 2 * warp + lane / 8 % 2)),
                 "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
                 : "memory");
  }

  // How many subtiles' terms have been requested, once `finished` of them are done. With too few on
  // their way, each subtile would wait for L2.
  template <int kColumns>
  __device__ static constexpr int subtiles_with_terms(int finished) {
    constexpr bool kHasRoom = kColumns <= (kReusesAccumulators ? 128 : 256) && !kAlongPixels;
    constexpr int kSpareRegisters = !kHasRoom                                 ? 8
                                    : Epilogue::kStoresBits && kColumns > 192 ? 16
                                                                              : 32;
    constexpr int kRegisters = Epilogue::kVaryingBytes == 0 ? 1 : 2 * Epilogue::kVaryingBytes;
    constexpr int kAtFirst = kSpareRegisters < kRegisters ? 1 : kSpareRegisters / kRegisters;
    constexpr int kMost = kRegisters > 10 ? 3 : 32 / kRegisters;
    // Of a subtile's 8 registers, the terms' addresses take some.
    const int ahead = kAtFirst + (kReusesAccumulators ? finished * 5 / kRegisters : 0);
    return finished + (ahead < kMost ? ahead : kMost);
  }

  // A subtile is 16 pixels of raw accumulators. A thread finishes one span of 8 channels, or two of
  // 4, so that a span is at most 16 bytes of the result.
  template <int kBlocks, int kColumns, class PixelOf>
  __device__ void write_spans(const Accumulator<kColumns> (&acc)[kBlocks], int first_channel,
                              PixelOf pixel_of, int part) {
    constexpr int kWidth = kAlongPixels || sizeof(Epilogue::Result) <= 2 ? 8 : 4;
    constexpr int kSpans = 8 / kWidth;
    constexpr int kSubtiles = kBlocks * kColumns / 16;
    const int own_channel = (kAlongPixels ? thread() / 16 : thread() % (64 / kWidth)) * kWidth;
    const auto channel = [&](int subtile) {
      return first_channel + subtile % kBlocks * 64 + own_channel;
    };
    const auto own_pixel = [&](int span) {
      return kAlongPixels ? thread() % 16 : thread() / (64 / kWidth) + 8 * span;
    };
    const auto pixel = [&](int subtile, int span) {
      return pixel_of(subtile / kBlocks * 16 + own_pixel(span));
    };

    Epilogue::Terms<kWidth> of_channel[kBlocks], of_pixel[kSubtiles][kSpans];
    ChannelTotals<kWidth> totals[kBlocks];
    const auto load_terms = [&](int finished) {
      const int first = finished == 0 ? 0 : subtiles_with_terms<kBlocks * kColumns>(finished - 1);
      const int end = subtiles_with_terms<kBlocks * kColumns>(finished);
#pragma unroll
      for (int i = 0; i < kSubtiles * kSpans; ++i) {
        const int subtile = i / kSpans, span = i % kSpans;
        if (subtile < first || subtile >= end) continue;
        of_pixel[subtile][span] =
            epilogue_.pixel_terms<kWidth>(pixel(subtile, span), channel(subtile));
      }
    };
    load_terms(0);
#pragma unroll
    for (int block = 0; block < kBlocks; ++block) {
      of_channel[block] = epilogue_.channel_terms<kWidth>(channel(block));
    }

#pragma unroll
    for (int subtile = 0; subtile < kSubtiles; ++subtile) {
      stage_accumulators(&acc[subtile % kBlocks].at[subtile / kBlocks * 8]);
      sync_warpgroup(warpgroup_);
      float values[kSpans][kWidth];
#pragma unroll
      for (int quad = 0; quad < 2; ++quad) {
        const int span = quad % kSpans, first = quad / kSpans * 4;
        const uint4 bits = load_shared_vector(accumulator_at(own_pixel(span), own_channel + first));
        memcpy(&values[span][first], &bits, sizeof bits);
      }
#pragma unroll
      for (int span = 0; span < kSpans; ++span) {
        const int own = pixel(subtile, span);
        // Without a branch, ptxas puts off the totals' additions, and spills their terms.
        if (Epilogue::kHasChannelTotals && !Epilogue::kHasPixelTotals && own < 0) continue;
        const Epilogue::Results<kWidth> results =
            epilogue_.finish(own, channel(subtile), values[span], of_channel[subtile % kBlocks],
                             of_pixel[subtile][span]);
        totals[subtile % kBlocks].add(own >= 0, results);
        store_pixel_totals(epilogue_.parameters(), own, channel(subtile), results);
      }
      load_terms(subtile + 1);
      switch_buffers();
    }
    if constexpr (Epilogue::kHasChannelTotals) {
#pragma unroll
      for (int block = 0; block < kBlocks; ++block, switch_buffers()) {
        store_from_warpgroup(totals[block], epilogue_.parameters(), part,
                             first_channel + 64 * block, buffer_, warpgroup_);
      }
    }
  }

  // The address of a raw accumulator. The four pixels of a warp's store lie in different banks, and
  // so do the spans of eight neighbouring threads.
  __device__ u32 accumulator_at(u32 pixel, u32 channel) const {
    const u32 swizzle = pixel / 2 % 4 * 8 + (kAlongPixels ? pixel % 2 : channel / 32) * 4;
    return buffer_ + (pixel * 64 + (channel ^ swizzle)) * sizeof(float);
  }

  __device__ void stage_accumulators(const float* acc) const {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const u32 address = accumulator_at(thread() % 4 * 2 + i % 2, own_row() + i / 2 % 2 * 8) +
                          i / 4 * 8 * 64 * sizeof(float);
      asm volatile("st.shared.f32 [%0], %1;" ::"r"(address), "f"(acc[i]) : "memory");
    }
  }

  u32 buffer_;
  int other_buffer_ = kSubtileBytes;
  int warpgroup_;
  Epilogue epilogue_;
};
