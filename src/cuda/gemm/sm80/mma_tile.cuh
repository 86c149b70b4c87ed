// The block's tile, and how its pieces lie in shared memory. Macro: CONFIG, an MmaConfig.
#pragma once

#include "cuda/device/mma.cuh"
#include "cuda/device/pinned.cuh"
#include "cuda/gemm/epilogue/epilogue.cuh"
#include "cuda/gemm/sm80/mma_config.h"

constexpr glassdnn::cuda::MmaConfig kConfig CONFIG;
constexpr int kRows = kConfig.rows, kColumns = kConfig.columns, kStages = kConfig.stages;
constexpr int kTileK = kConfig.k_bytes / sizeof(Element);
constexpr int kRowWarps = kConfig.row_warps, kColumnWarps = kConfig.column_warps;
constexpr int kWarpRows = kRows / kRowWarps, kWarpColumns = kColumns / kColumnWarps;
constexpr int kThreads = kConfig.threads();
constexpr int kSharedBytes = kConfig.shared_bytes(sizeof(Element));

// Everything moves in 16-byte vectors.
using Vector128 = uint4;
constexpr int kVectorElements = sizeof(Vector128) / sizeof(Element);

constexpr bool kIsTf32 = kSame<Element, float>;

// A warp's accumulators, as 16 x 8 fragments.
using Accumulators = Sum[kWarpRows / 16][kWarpColumns / 8][4];

__device__ inline int lane() { return threadIdx.x % 32; }

// Warps interleave in blocks of 16 rows or columns. A warp's offset then occupies only low bits,
// and the constant distance to its next fragment only the others.
__device__ inline int warp_row() { return threadIdx.x / 32 / kColumnWarps * 16; }
__device__ inline int warp_column() { return threadIdx.x / 32 % kColumnWarps * 16; }
// From a warp's place to its `octet`-th 8 rows or columns.
__device__ constexpr int rows_to(int octet) { return octet / 2 * 16 * kRowWarps + octet % 2 * 8; }
__device__ constexpr int columns_to(int octet) {
  return octet / 2 * 16 * kColumnWarps + octet % 2 * 8;
}

extern __shared__ __align__(128) u8 shared_memory[];

// kLines lines of kWidth contiguous elements, cut into panels that are 128 (or 64) bytes wide.
// Within a panel, vectors are permuted so that the same vector of 8 adjacent lines covers all
// banks. If kIsReadByElement, the same 32 bytes of 4 adjacent lines do so.
//
// The block moves a panel in passes. In each, adjacent threads take the vectors of one line.
template <int kLines, int kWidth, bool kIsReadByElement = false>
struct SwizzledTile {
  static constexpr int kVectors = kWidth / kVectorElements;
  static constexpr int kPanelVectors = kVectors % 8 == 0 ? 8 : 4;
  static constexpr int kPanels = kVectors / kPanelVectors;
  static constexpr int kPitch = kPanelVectors * sizeof(Vector128);
  static constexpr int kPanelBytes = kLines * kPitch;
  static constexpr int kBytes = kPanels * kPanelBytes;
  static constexpr int kPassLines = kThreads / kPanelVectors;
  static constexpr int kPasses = kLines / kPassLines;
  static_assert(kVectors % kPanelVectors == 0 && kLines % kPassLines == 0);
  static_assert(kPanelVectors == 8 || !kIsReadByElement);

  // In bytes.
  __device__ static u32 offset(u32 line, u32 element) {
    const u32 swizzle = kIsReadByElement ? line % 4 * 2 : line % 8 * kPanelVectors / 8;
    const u32 byte = element * sizeof(Element);
    return byte / kPitch * kPanelBytes + line * kPitch +
           (byte % kPitch ^ swizzle * sizeof(Vector128));
  }

  // An offset or address, moved by whole periods of the swizzle and by a count of elements that
  // shares no bit with its own. For constants, that takes at most one instruction.
  __device__ static u32 moved(u32 offset, int lines, int elements) {
    const u32 bytes = elements * sizeof(Element);
    return (offset ^ bytes % kPitch) + bytes / kPitch * kPanelBytes + lines * kPitch;
  }

  // What this thread moves.
  __device__ static int line(int pass) { return threadIdx.x / kPanelVectors + pass * kPassLines; }
  __device__ static int vector(int panel) {
    return threadIdx.x % kPanelVectors + panel * kPanelVectors;
  }
  __device__ static u32 own_offset(int pass, int panel) {
    return offset(line(0), vector(0) * kVectorElements) + pass * kPassLines * kPitch +
           panel * kPanelBytes;
  }

  // values[pass] = of_line(line(pass)). The threads that share those lines share the work.
  template <class Function>
  __device__ static void tabulate(u32 (&values)[kPasses], Function of_line) {
#pragma unroll
    for (int first = 0; first < kPasses; first += kPanelVectors) {
      const u32 value = of_line(line(first + vector(0)));
#pragma unroll
      for (int pass = first; pass < min(first + kPanelVectors, kPasses); ++pass) {
        values[pass] = __shfl_sync(~0U, value, pass - first, kPanelVectors);
      }
    }
  }
};
