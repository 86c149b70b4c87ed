// Stages a warp's share of each bias tile in shared memory, one tile ahead.
//
// A line has one query's biases for the keys of that share. Rows of the bias may be unaligned, so a
// line is copied as the aligned 16-byte pieces that cover it. Lines that are a multiple of 8 apart
// have the same misalignment.
#pragma once

#include "cuda/device/mma.cuh"
#include "cuda/ops/attention/sm90/hopper_loader.cuh"
#include "cuda/ops/attention/sm90/hopper_rows.cuh"

class BiasLines {
 public:
  __device__ BiasLines(const Scores& scores, const WorkTile& work_tile, const Rows& rows)
      : bias_(scores.bias), row_stride_(scores.row_stride), work_tile_(work_tile), rows_(rows) {}

  // Starts to copy a tile. What lies past the lengths becomes zeros.
  __device__ void fetch(int first_column) const {
    const int first_query = kHoldsKeys ? first_column : rows_.first;
    const int first_key = kHoldsKeys ? rows_.first : first_column;
    const int queries = kHoldsKeys ? work_tile_.columns : work_tile_.rows;
    const int keys = min((kHoldsKeys ? work_tile_.rows : work_tile_.columns) - first_key, kKeys);
    // Four lanes share each of eight lines.
    const int line = threadIdx.x % 32 / 4, piece = threadIdx.x % 4;
    const u64 first = u64(bias_ + (first_query + line) * row_stride_ + first_key);
    const int offset = piece * kPieceBytes - first % kPieceBytes;
    const int bytes = keys > 0 ? keys * int(sizeof(BIAS)) - offset : 0;
    const u32 to = start() + line * kLineBytes + piece * kPieceBytes;
    await();
#pragma unroll
    for (int lines_on = 0; lines_on < kLines; lines_on += 8) {
      const u64 from = first + offset + lines_on * row_stride_ * sizeof(BIAS);
      const int real_bytes = first_query + line + lines_on < queries ? bytes : 0;
#pragma unroll
      for (int on = 0; on < kLineBytes; on += 4 * kPieceBytes) {
        if (on + piece * kPieceBytes >= kLineBytes) continue;
        copy_piece(to + lines_on * kLineBytes + on, from + on, real_bytes - on);
      }
    }
    commit_copies();
  }

  __device__ static void await() {
    wait_for_copies<0>();
    __syncwarp();
  }

  // The bias for ScoreAccumulator::at[i]. Call await() first.
  __device__ float at(int i) const {
    const int row = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
    const int line = kHoldsKeys ? column + i % 2 : row;
    const u32 own = start() + line * kLineBytes + (kHoldsKeys ? row : column) * sizeof(BIAS) +
                    u64(bias_ + line * row_stride_) % kPieceBytes;
    const int lines_on = kHoldsKeys ? i / 4 * 8 : 8 * half_of(i);
    const int keys_on = kHoldsKeys ? 8 * half_of(i) : column_of(i);
    return widen((&shared_at<BIAS>(opaque(own)))[lines_on * kLineBytes / sizeof(BIAS) + keys_on]);
  }

 private:
  static constexpr int kPieceBytes = 16;
  static constexpr int kLines = kTiling.bias_lines();
  static constexpr int kKeys = kWarpRows * COLUMNS / kLines;
  static constexpr int kLineBytes = kTiling.bias_line_bytes();

  // It reads no more than `bytes`, and fills the rest with zeros.
  __device__ static void copy_piece(u32 to, u64 from, int bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(min(max(bytes, 0), kPieceBytes))
                 : "memory");
  }

  __device__ static u32 start() {
    return SharedMemory().biases() + threadIdx.x / 32 * kLines * kLineBytes;
  }

  const BIAS* bias_;
  i64 row_stride_;
  const WorkTile& work_tile_;
  const Rows& rows_;
};
