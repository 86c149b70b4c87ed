// Copies by Hopper's TMA. One thread issues each. Coordinates are innermost first.
#pragma once

#include "cuda/device/eviction.cuh"
#include "cuda/device/pipeline.cuh"
#include "cuda/device/tensor_map.h"

using glassdnn::cuda::TensorMap;

template <int kAxes>
struct Pixel {
  int at[kAxes];
  int image;
};

__device__ inline void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

// Contiguous memory. Both addresses and `bytes` are multiples of 16.
__device__ inline void load_bytes(Destination<1> to, const void* source, int bytes) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(to.address),
      "l"(source), "r"(bytes), "r"(to.full.address)
      : "memory");
}

// Bulk stores from shared memory, aligned likewise. The issuing thread waits for them below.
__device__ inline void store_bytes(void* to, u32 from, int bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(from),
               "r"(bytes)
               : "memory");
}
__device__ inline void add_floats(void* to, u32 from, int bytes) {
  asm volatile(
      "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;" ::"l"(to),
      "r"(from), "r"(bytes)
      : "memory");
}
// Stores a box of a tensor. Its corner must not be negative.
__device__ inline void store_box(const TensorMap& map, u32 from, int x, int y, int z) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1];" ::"l"(&map),
      "r"(from), "r"(x), "r"(y), "r"(z)
      : "memory");
}
__device__ inline void wait_until_stores_have_read() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
}
__device__ inline void wait_until_stores_have_written() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

// clang-format off
// Every form has the operands (%0 map, %1 address, %2 barrier, %3 blocks, %4 policy, %5...).
#define TMA(text, ...)                                                                            \
  asm volatile(text :: "l"(&map), "r"(to.address), "r"(to.full.address),                          \
               "h"(u16((1 << kBlocks) - 1)), "l"(eviction_policy(to.streams)),                    \
               __VA_ARGS__ : "memory")
#define TMA_LOAD(rank, mode, multicast, coordinates, tail)                                        \
  "cp.async.bulk.tensor." rank ".shared::cluster.global" mode ".mbarrier::complete_tx::bytes"     \
  multicast ".L2::cache_hint [%1], [%0, " coordinates "], [%2]" tail ", %4;"
#define TMA_FORMS(rank, mode, coordinates, offsets, ...)                                          \
  if constexpr (kBlocks == 0) {                                                                   \
    TMA("cp.async.bulk.prefetch.tensor." rank ".L2.global" mode                                   \
        ".L2::cache_hint [%0, " coordinates "]" offsets ", %4;", __VA_ARGS__);                    \
  } else if constexpr (kBlocks == 1) {                                                            \
    TMA(TMA_LOAD(rank, mode, "", coordinates, offsets), __VA_ARGS__);                             \
  } else {                                                                                        \
    TMA(TMA_LOAD(rank, mode, ".multicast::cluster", coordinates, offsets ", %3"), __VA_ARGS__);   \
  }

template <int kBlocks>
__device__ void load_box(Destination<kBlocks> to, const TensorMap& map,
                         int x, int y, int z) {
  TMA_FORMS("3d", "", "{%5, %6, %7}", "", "r"(x), "r"(y), "r"(z))
}

template <int kBlocks>
__device__ void load_box(Destination<kBlocks> to, const TensorMap& map,
                         int x, int y, int z, int w) {
  TMA_FORMS("4d", "", "{%5, %6, %7, %8}", "", "r"(x), "r"(y), "r"(z), "r"(w))
}

template <int kBlocks>
__device__ void load_box(Destination<kBlocks> to, const TensorMap& map,
                         int x, int y, int z, int w, int v) {
  TMA_FORMS("5d", "", "{%5, %6, %7, %8, %9}", "", "r"(x), "r"(y), "r"(z), "r"(w), "r"(v))
}

template <int kBlocks>
__device__ void load_box(Destination<kBlocks> to, const TensorMap& map,
                         int channel, Pixel<2> first) {
  load_box(to, map, channel, first.at[0], first.at[1], first.image);
}

// TMA walks the pixels from `first` on, and displaces each by the filter tap's `offsets`.
template <int kBlocks>
__device__ void load_im2col(Destination<kBlocks> to, const TensorMap& map,
                            int channel, Pixel<2> first, const int (&offsets)[2]) {
  TMA_FORMS("4d", ".im2col", "{%5, %6, %7, %8}", ", {%9, %10}",
            "r"(channel), "r"(first.at[0]), "r"(first.at[1]), "r"(first.image),
            "h"(u16(offsets[0])), "h"(u16(offsets[1])))
}

template <int kBlocks>
__device__ void load_im2col(Destination<kBlocks> to, const TensorMap& map,
                            int channel, Pixel<3> first, const int (&offsets)[3]) {
  TMA_FORMS("5d", ".im2col", "{%5, %6, %7, %8, %9}", ", {%10, %11, %12}",
            "r"(channel), "r"(first.at[0]), "r"(first.at[1]), "r"(first.at[2]), "r"(first.image),
            "h"(u16(offsets[0])), "h"(u16(offsets[1])), "h"(u16(offsets[2])))
}

#undef TMA_FORMS
#undef TMA_LOAD
#undef TMA
// clang-format on
