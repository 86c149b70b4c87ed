// Tiles in shared memory, and the two kinds of GEMM that all attention on mma.sync is made of.
//
// A block holds kRows rows of one side, queries or keys, and streams the other side past them kStep
// rows at a time. Each warp owns kSlabs slabs of 16 held rows, so no reduction crosses warps.
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/device/mma.cuh"
#include "cuda/ops/attention/common/sample.cuh"

// The head sizes, padded with zeros to multiples of 16.
constexpr int kQkWidth = QK_WIDTH;
constexpr int kVWidth = V_WIDTH;
constexpr int kThreads = WARPS * 32;
constexpr int kSlabs = SLABS;
constexpr int kWarpRows = kSlabs * 16;
constexpr int kRows = WARPS * kWarpRows;
constexpr int kStep = STEP;
// A `line` indexes the accumulator rows that a thread holds, and a `place` its columns.
constexpr int kLines = 2 * kSlabs;
constexpr int kPieceElements = 8;
constexpr int kPieceBytes = 16;

extern __shared__ __align__(16) u8 shared_memory[];

__device__ inline int lane() { return threadIdx.x % 32; }
__device__ inline int first_warp_row() { return threadIdx.x / 32 * kWarpRows; }
__device__ inline int row_of(int line) { return first_warp_row() + line * 8 + lane() / 4; }
__device__ inline int column_of(int place) { return place / 2 * 8 + place % 2 + lane() % 4 * 2; }

template <int kCount, class Body>
__device__ void unrolled(Body body) {
#pragma unroll
  for (int index = 0; index < kCount; ++index) body(index);
}

// Waits for all the copies of the block. It is a barrier.
__device__ inline void finish_copies() {
  commit_copies();
  wait_for_copies<0>();
  __syncthreads();
}

// A thread's share of kRows x kColumns accumulators.
template <int kColumns>
struct Fragment {
  static constexpr int kPlaces = kColumns / 4;
  float acc[kSlabs][kColumns / 8][4] = {};

  __device__ float& operator()(int line, int place) {
    return acc[line / 2][place / 2][line % 2 * 2 + place % 2];
  }
  // Calls visit(line, place).
  template <class Visit>
  __device__ static void for_each(Visit visit) {
    unrolled<kLines>([&](int line) { unrolled<kPlaces>([&](int place) { visit(line, place); }); });
  }
};

// Rows lie an odd number of 16-byte pieces apart, so any eight of them cover all banks.
template <int kHeight, int kWidth>
struct Tile {
  static constexpr int kPieces = kWidth / kPieceElements;
  static constexpr int kPitch = (kPieces + 1) * kPieceBytes;
  static constexpr int kBytes = kHeight * kPitch;
  // Threads that move one row to or from global memory.
  static constexpr int kLanesPerRow = kPieces > 4 ? 8 : 4;

  int start;  // In shared_memory.

  __device__ int end() const { return start + kBytes; }
  __device__ int offset(int row, int piece) const {
    return start + row * kPitch + piece * kPieceBytes;
  }
  __device__ u32 address(int row, int piece) const {
    return shared_address(shared_memory) + offset(row, piece);
  }

  // The block starts to copy row_at(first), row_at(first + 1) and so on. Rows from `limit` on,
  // which is above `first`, and columns from `size` on become zeros.
  template <class Rows>
  __device__ void fill(const Rows& row_at, int first, int limit, int size) const {
    constexpr int kRowsPerPass = kThreads / kLanesPerRow;
    constexpr int kPasses = (kHeight + kRowsPerPass - 1) / kRowsPerPass;
    const int own_row = threadIdx.x / kLanesPerRow;
    // All page-table loads are issued before the first copy waits for one.
    const Element* sources[kPasses];
    unrolled<kPasses>([&](int pass) {
      sources[pass] = row_at(min(first + own_row + pass * kRowsPerPass, limit - 1));
    });
    unrolled<kPasses>([&](int pass) {
      // Turing copies through registers, and a lone warp has too few for all its rows at once.
      if (__CUDA_ARCH__ < 800 && kThreads == 32) __syncwarp();
      const int row = own_row + pass * kRowsPerPass;
      if (kHeight % kRowsPerPass != 0 && row >= kHeight) return;
      for_own_pieces([&](int piece) {
        copy_async(address(row, piece), sources[pass] + piece * kPieceElements,
                   first + row < limit && piece * kPieceElements < size);
      });
    });
  }

  // Writes factor(line) * acc to row_at(first) and on, below `limit`, and zeros from `length` on.
  // Each warp stages its own rows in the tile, so that the global stores are 16 bytes wide.
  template <class Factor, class Rows>
  __device__ void drain(Fragment<kWidth>& acc, Factor factor, const Rows& row_at, int first,
                        int length, int limit, int size) const {
    __syncwarp();
    acc.for_each([&](int line, int place) {
      if (place % 2 != 0) return;
      *reinterpret_cast<u32*>(shared_memory + offset(row_of(line), 0) + 2 * column_of(place)) =
          narrow_pair<Element>(acc(line, place) * factor(line),
                               acc(line, place + 1) * factor(line));
    });
    __syncwarp();
    const int end = min(first_warp_row() + kWarpRows, limit - first);
#pragma unroll 2
    for (int row = first_warp_row() + lane() / kLanesPerRow; row < end; row += 32 / kLanesPerRow) {
      uint4* target = reinterpret_cast<uint4*>(row_at(first + row));
      for_own_pieces([&](int piece) {
        if (piece * kPieceElements >= size) return;
        const uint4 held = *reinterpret_cast<const uint4*>(shared_memory + offset(row, piece));
        target[piece] = first + row < length ? held : uint4{};
      });
    }
  }

 private:
  template <class Visit>
  __device__ static void for_own_pieces(Visit visit) {
    unrolled<(kPieces + kLanesPerRow - 1) / kLanesPerRow>([&](int pass) {
      const int piece = pass * kLanesPerRow + threadIdx.x % kLanesPerRow;
      if ((pass + 1) * kLanesPerRow <= kPieces || piece < kPieces) visit(piece);
    });
  }
};

// acc[.., 16 * group and the 15 after] += a * b, where b holds two operands of 16 x 8.
template <int kColumns>
__device__ void multiply_group(Fragment<kColumns>& acc, int group, const u32 (&a)[kSlabs][4],
                               const u32 (&b)[4]) {
  unrolled<kSlabs>([&](int slab) {
    multiply_add<Element>(acc.acc[slab][2 * group], a[slab], b[0], b[1]);
    multiply_add<Element>(acc.acc[slab][2 * group + 1], a[slab], b[2], b[3]);
  });
}

// The dot product of each held row with each streamed row.
template <int kWidth>
__device__ Fragment<kStep> dot_rows(Tile<kRows, kWidth> held, Tile<kStep, kWidth> streamed) {
  const u32 a_address = held.address(first_warp_row() + lane() % 16, lane() / 16);
  const u32 b_address = streamed.address(lane() % 8 + lane() / 16 * 8, lane() / 8 % 2);
  constexpr int kSlabBytes = 16 * decltype(held)::kPitch;
  Fragment<kStep> acc;
  unrolled<kWidth / 16>([&](int k_slice) {
    u32 a[kSlabs][4];
    unrolled<kSlabs>(
        [&](int slab) { load_matrices(a[slab], a_address + slab * kSlabBytes + k_slice * 32); });
    unrolled<kStep / 16>([&](int group) {
      u32 b[4];
      load_matrices(b, b_address + group * kSlabBytes + k_slice * 32);
      multiply_group(acc, group, a, b);
    });
  });
  return acc;
}

// acc += weights * streamed. The weights never leave their registers: two adjacent 16 x 8
// accumulators have the layout of one 16 x 16 A operand.
template <int kWidth>
__device__ void add_weighted_rows(Fragment<kWidth>& acc, Fragment<kStep>& weights,
                                  Tile<kStep, kWidth> streamed) {
  const u32 b_address = streamed.address(lane() % 16, lane() / 16);
  constexpr int kSlabBytes = 16 * decltype(streamed)::kPitch;
  unrolled<kStep / 16>([&](int k_slice) {
    u32 a[kSlabs][4];
    unrolled<kSlabs * 4>([&](int index) {
      const int line = index / 4 * 2 + index % 2;
      const int place = k_slice * 4 + index % 4 / 2 * 2;
      a[index / 4][index % 4] =
          narrow_pair<Element>(weights(line, place), weights(line, place + 1));
    });
    unrolled<kWidth / 16>([&](int group) {
      u32 b[4];
      load_matrices<true>(b, b_address + k_slice * kSlabBytes + group * 32);
      multiply_group(acc, group, a, b);
    });
  });
}
