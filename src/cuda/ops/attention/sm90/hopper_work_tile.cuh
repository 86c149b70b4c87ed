// How Hopper's attention kernels divide the score matrices. Macros: those of sample.cuh, and one
// for each field of a Tiling.
#pragma once

#include "cuda/ops/attention/common/sample.cuh"
#include "cuda/ops/attention/sm90/hopper_parameters.h"

using namespace glassdnn::cuda::attention::sweep;

constexpr Tiling kTiling{Role(ROLE),
                         QK_SIZE,
                         V_SIZE,
                         HAS_BIAS * sizeof(BIAS),
                         WARPGROUPS,
                         COLUMNS,
                         HOLDS_IN_REGISTERS,
                         HELD_STAGES,
                         QK_STAGES,
                         V_STAGES};
constexpr bool kHoldsKeys = kTiling.holds_keys();
constexpr bool kHasQkResult = kTiling.has_qk_result();
constexpr bool kHasVResult = kTiling.has_v_result();
constexpr bool kSumsOverRows = ROLE == kAllGradients;
constexpr int kBlockRows = kTiling.block_rows();

// A query's index in the workspace's arrays.
__device__ inline i64 padded_index(const Parameters& p, int sample, int head, int query) {
  return i64(sample * p.attention.heads + head) * p.padded_queries + query;
}

// The unit of scheduling: a block's rows of one plane.
struct alignas(16) WorkTile {
  int sample;
  int head;  // Of the held operands.
  int first_row, end_row;
  int rows, columns;  // The sample's lengths.
  int low, high;      // A row sees a column if low <= column - row <= high.

  __device__ static WorkTile none() { return {-1}; }
  __device__ bool exists() const { return sample >= 0; }

  __device__ static WorkTile at(const Parameters& p, int index) {
    const Schedule& schedule = p.schedule;
    const int place = schedule.section_planes.divmod(index);
    const int rank = schedule.tiles.divmod(index);
    int sample = index * schedule.section_planes.value + place - schedule.absent_planes;
    if (sample < 0) return none();
    const int head = schedule.heads.divmod(sample);
    // Under a causal mask, early keys and late queries have the most work, so they go first. With
    // kSumsOverRows, early keys wait for later ones, and must go last.
    const bool ascends = kHoldsKeys && !kSumsOverRows;
    return of(p.attention, sample, head,
              (ascends ? rank : schedule.tiles.value - 1 - rank) * schedule.work_tile_rows,
              schedule.work_tile_rows);
  }

  __device__ static WorkTile of(const AttentionParameters& p, int sample, int head, int row,
                                int count) {
    const Band band(p, sample);
    const int end = row + count;
    return kHoldsKeys ? WorkTile{sample,    head,         row,           end,
                                 band.keys, band.queries, -band.highest, -band.lowest}
                      : WorkTile{sample,       head,      row,         end,
                                 band.queries, band.keys, band.lowest, band.highest};
  }

  // The streamed tiles in which any row from `first` up to `end` sees something.
  __device__ Span tiles_seen(int first, int end) const {
    end = min(end, rows);
    if (end <= first || high < low) return {0, 0};
    return Span{max(first + low, 0), min(end + high, columns)}.tiles(COLUMNS);
  }
  __device__ Span tiles() const { return tiles_seen(first_row, end_row); }

  // The rows of one of this block's warpgroups begin here.
  __device__ int first_row_of(int warpgroup) const {
    return first_row + warpgroup * kWarpgroupRows;
  }

  // The streamed heads. Held keys meet every query head of their group.
  __device__ Span streamed_heads(const AttentionParameters& p) const {
    const Divisor& group = p.k_group;
    const int first = kHoldsKeys ? head * group.value : group.quotient(head);
    return {first, first + (kHoldsKeys ? int(group.value) : 1)};
  }
};
