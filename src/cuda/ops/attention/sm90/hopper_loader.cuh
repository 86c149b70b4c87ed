// The shared memory of Hopper's attention kernels, and the producer thread that fills it.
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/device/tma.cuh"
#include "cuda/ops/attention/sm90/hopper_work_tile.cuh"

constexpr int kHeldQkBytes = Tiling::tile_bytes(kWarpgroupRows, QK_SIZE);
constexpr int kStreamedQkBytes = Tiling::tile_bytes(COLUMNS, QK_SIZE);
constexpr int kStreamedVBytes = Tiling::tile_bytes(COLUMNS, V_SIZE);
constexpr int kRowTermsBytes = kHoldsKeys ? COLUMNS / 2 * sizeof(TermPair) : 0;
static_assert(kRowTermsBytes <= kTiling.row_term_room());
constexpr bool kTermsFollowV = kHoldsKeys && kHasVResult;
constexpr bool kTermsFollowQk = kHoldsKeys && !kHasVResult;

// Usually one lane releases a stage for its warp. Work tiles and row terms are read by per-lane
// loads (kLanesRead), which racecheck considers ordered only if each lane arrives itself.
template <int kStages, int kStageBytes, bool kLanesRead = false>
struct WarpPipeline : Pipeline<kStages, kStageBytes> {
  using Base = Pipeline<kStages, kStageBytes>;
  using Base::Base;

  __device__ void initialize(int consumer_warps, int producers = 1) const {
    Base::initialize(consumer_warps * (kLanesRead ? 32 : 1), producers);
  }
  __device__ void release() {
    if constexpr (kLanesRead) {
      Base::empty().arrive();
    } else {
      Base::empty().arrive_once_per_warp();
    }
    Base::advance();
  }
};

using WorkTilePipeline = WarpPipeline<2, sizeof(WorkTile), true>;
using HeldPipeline = WarpPipeline<HELD_STAGES, kTiling.held_stage_bytes()>;
using QkPipeline = WarpPipeline<QK_STAGES, kTiling.qk_stage_bytes(), kTermsFollowQk>;
using VPipeline = WarpPipeline<V_STAGES, kTiling.v_stage_bytes(), kTermsFollowV>;
using GradientPipeline = WarpPipeline<kGradientStages, kTiling.gradient_stage_bytes()>;
using SquarePipeline = Pipeline<kSquareStages, kSumSquareBytes>;

template <class T>
__device__ T& shared_at(u32 address) {
  return *static_cast<T*>(__cvta_shared_to_generic(address));
}

// Hides an address's low bits from the compiler. Otherwise it turns additions of constants into
// bitwise operations, which cannot fold into a load's or store's immediate offset.
__device__ inline u32 opaque(u32 address) {
  asm("" : "+r"(address));
  return address;
}

extern __shared__ __align__(1024) u8 swizzled_memory[];

// Who fills and who releases each pipeline:
//   qk, v             the loader        all warpgroups
//   held              the loader        its own warpgroup, or both where rows are summed over
//   work_tiles        the loader        all warpgroups, and the warps that add squares
//   score_gradients   both warpgroups   both warpgroups
//   squares           one warpgroup     the warp that adds it
class SharedMemory {
 public:
  __device__ QkPipeline qk() const { return {kStart, kStart + kQkBarriers}; }
  __device__ VPipeline v() const { return {kStart + kV, kStart + kVBarriers}; }
  __device__ HeldPipeline held(int warpgroup) const {
    return {kStart + kHeld + warpgroup * HeldPipeline::kDataBytes,
            kStart + kHeldBarriers + warpgroup * HeldPipeline::kBarrierBytes};
  }
  __device__ u32 biases() const { return kStart + kWorkTiles - kTiling.all_bias_bytes(); }
  __device__ WorkTilePipeline work_tiles() const {
    return {kStart + kWorkTiles, kStart + kWorkTileBarriers};
  }
  __device__ GradientPipeline score_gradients() const {
    return {kStart + kGradients, kStart + kGradientBarriers};
  }
  __device__ SquarePipeline squares() const {
    return {kStart + kSquares, kStart + kSquareBarriers};
  }

  __device__ void initialize() const {
    if (shared_address(swizzled_memory) != kStart) __trap();
    constexpr int kWarps = WARPGROUPS * kWarpgroupWarps;
    qk().initialize(kWarps);
    v().initialize(kWarps);
    for (int group = 0; group < WARPGROUPS; ++group) {
      held(group).initialize(kSumsOverRows ? kWarps : kWarpgroupWarps);
    }
    work_tiles().initialize(kWarps + (kSumsOverRows ? kSquareStages : 0));
    if constexpr (kSumsOverRows) {
      score_gradients().initialize(kWarps, kWarps);
      squares().initialize(1, kWarpgroupWarps);
    }
  }

 private:
  // Shared memory starts after the 1 KB that the system reserves. A constant address
  // saves many registers.
  static constexpr u32 kStart = 1024;
  static constexpr int kV = QkPipeline::kDataBytes;
  static constexpr int kHeld = kV + VPipeline::kDataBytes;
  static constexpr int kGradients = kHeld + WARPGROUPS * HeldPipeline::kDataBytes;
  static constexpr int kSquares = kGradients + GradientPipeline::kDataBytes;
  static constexpr int kWorkTiles = kTiling.data_bytes();
  static constexpr int kWorkTileBarriers = kWorkTiles + WorkTilePipeline::kDataBytes;
  static constexpr int kQkBarriers = kWorkTileBarriers + WorkTilePipeline::kBarrierBytes;
  static constexpr int kVBarriers = kQkBarriers + QkPipeline::kBarrierBytes;
  static constexpr int kGradientBarriers = kVBarriers + VPipeline::kBarrierBytes;
  static constexpr int kSquareBarriers = kGradientBarriers + GradientPipeline::kBarrierBytes;
  static constexpr int kHeldBarriers = kSquareBarriers + SquarePipeline::kBarrierBytes;
};

// One sample of a tensor.
class Source {
 public:
  __device__ Source(const Parameters& p, const TensorMap& map, const AttentionTensor& tensor,
                    int sample, int length)
      : map_(map), sample_(sample) {
    if (p.maps_are_shifted) {
      first_ = kShiftedPositions - length;
      back_ = kShiftedPositions;
      sample_ = u64(sample_offset(tensor, sample) + length * tensor.row_stride) / kShiftElements;
    }
  }

  // Loads a box into each panel of a tile of kPositions x kSize.
  template <int kPositions, int kSize, int kBlocks>
  __device__ void load(Destination<kBlocks> to, int head, int position) const {
#pragma unroll
    for (int element = 0; element < kSize; element += kPanelElements) {
      load_box(to, map_, element, first_ + position, head, sample_, back_);
      to.address += Tiling::tile_bytes(kPositions, kPanelElements);
    }
  }

 private:
  const TensorMap& map_;
  int first_ = 0, sample_, back_ = 0;
};

class Loader {
 public:
  __device__ Loader(const Parameters& p, const SharedMemory& shared)
      : p_(p),
        shared_(shared),
        work_tiles_(shared.work_tiles()),
        qk_(shared.qk()),
        v_(shared.v()) {}

  __device__ void run() {
    if (blockIdx.x == 0 && p_.next_tile_counter != nullptr) *p_.next_tile_counter = 0;
    for (int index = first_index(); index < p_.schedule.work_tiles; index = index_after(index)) {
      const WorkTile work_tile = WorkTile::at(p_, index);
      if (!work_tile.exists()) continue;
      announce(work_tile);
      if (!work_tile.tiles().is_empty()) load(work_tile);
    }
    announce(WorkTile::none());
  }

 private:
  // Blocks that wait for each other also draw their first work tile from the counter, so that no
  // tile belongs to a block that has yet to start.
  __device__ int first_index() const { return kSumsOverRows ? index_after(0) : blockIdx.x; }
  __device__ int index_after(int index) const {
    if constexpr (kSumsOverRows) return atomicAdd(p_.tile_counter, 1);
    return gridDim.x + (p_.tile_counter != nullptr ? atomicAdd(p_.tile_counter, 1) : index);
  }

  __device__ Source of_queries(const TensorMap& map, const AttentionTensor& tensor,
                               const WorkTile& work_tile) const {
    return {p_, map, tensor, work_tile.sample, kHoldsKeys ? work_tile.columns : work_tile.rows};
  }
  __device__ Source of_keys(const TensorMap& map, const AttentionTensor& tensor,
                            const WorkTile& work_tile) const {
    return {p_, map, tensor, work_tile.sample, kHoldsKeys ? work_tile.rows : work_tile.columns};
  }
  __device__ Source qk_operand(bool is_key, const WorkTile& work_tile) const {
    return is_key ? of_keys(p_.k, p_.attention.k, work_tile)
                  : of_queries(p_.q, p_.attention.q, work_tile);
  }
  __device__ Source v_operand(bool is_key, const WorkTile& work_tile) const {
    return is_key ? of_keys(p_.v, p_.attention.v, work_tile)
                  : of_queries(p_.d_o, p_.attention.d_o, work_tile);
  }

  __device__ void announce(const WorkTile& work_tile) {
    work_tiles_.wait_until_empty();
    shared_at<WorkTile>(work_tiles_.data()) = work_tile;
    work_tiles_.full().arrive();
    work_tiles_.advance();
  }

  // Tiles go from the last to the first, so that a causal row starts at its diagonal. With
  // kSumsOverRows, they go the other way.
  __device__ void load(const WorkTile& work_tile) {
    const Source qk = qk_operand(!kHoldsKeys, work_tile), v = v_operand(!kHoldsKeys, work_tile);
    const Span heads = work_tile.streamed_heads(p_.attention), tiles = work_tile.tiles();
    // The held operands' only stage may be the last to come free. They are then prefetched into L2
    // now, and loaded after the first streamed tile.
    constexpr bool kHeldLate = HELD_STAGES == 1 && !HOLDS_IN_REGISTERS;
    load_held<kHeldLate ? 0 : 1>(work_tile);
#pragma unroll 1
    for (int head = heads.begin; head < heads.end; ++head) {
#pragma unroll 1
      for (int step = 0; step < tiles.end - tiles.begin; ++step) {
        const int tile = kSumsOverRows ? tiles.begin + step : tiles.end - 1 - step;
        // First the operand whose stages are released first.
        if constexpr (kHasVResult) {
          load_streamed<QK_SIZE, kTermsFollowQk>(qk_, qk, work_tile, head, tile);
          load_streamed<V_SIZE, kTermsFollowV>(v_, v, work_tile, head, tile);
        } else {
          load_streamed<V_SIZE, kTermsFollowV>(v_, v, work_tile, head, tile);
          load_streamed<QK_SIZE, kTermsFollowQk>(qk_, qk, work_tile, head, tile);
        }
        if (kHeldLate && head == heads.begin && step == 0) load_held<1>(work_tile);
      }
    }
    ++held_count_;
  }

  // With kBlocks == 0, this only prefetches into L2.
  template <int kBlocks>
  __device__ void load_held(const WorkTile& work_tile) const {
#pragma unroll 1
    for (int warpgroup = 0; warpgroup < WARPGROUPS; ++warpgroup) {
      const int row = work_tile.first_row_of(warpgroup);
      if constexpr (ROLE == kQueryGradient &&
                    (kBlocks == 0 || HELD_STAGES > 1 || HOLDS_IN_REGISTERS)) {
        of_queries(p_.o, p_.attention.o, work_tile)
            .load<kWarpgroupRows, V_SIZE>(Destination<0>{}, work_tile.head, row);
      }
      HeldPipeline pipeline = shared_.held(warpgroup);
      pipeline.skip(held_count_);
      if constexpr (kBlocks > 0) pipeline.begin_filling();
      qk_operand(kHoldsKeys, work_tile)
          .load<kWarpgroupRows, QK_SIZE>(pipeline.at<kBlocks>(0), work_tile.head, row);
      if constexpr (kHasQkResult) {
        v_operand(kHoldsKeys, work_tile)
            .load<kWarpgroupRows, V_SIZE>(pipeline.at<kBlocks>(kHeldQkBytes), work_tile.head, row);
      }
    }
  }

  template <int kSize, bool kWithRowTerms, class Stages>
  __device__ void load_streamed(Stages& pipeline, const Source& source, const WorkTile& work_tile,
                                int head, int tile) const {
    constexpr int kBytes = Tiling::tile_bytes(COLUMNS, kSize);
    pipeline.begin_filling(kBytes + (kWithRowTerms ? kRowTermsBytes : 0));
    source.load<COLUMNS, kSize>(pipeline.at(0), head, tile * COLUMNS);
    if constexpr (kWithRowTerms) {
      load_bytes(pipeline.at(kBytes),
                 p_.row_terms + padded_index(p_, work_tile.sample, head, tile * COLUMNS) / 2,
                 kRowTermsBytes);
    }
    pipeline.advance();
  }

  const Parameters& p_;
  SharedMemory shared_;
  WorkTilePipeline work_tiles_;
  QkPipeline qk_;
  VPipeline v_;
  int held_count_ = 0;
};

// Runs before a pass whose first kernel uses the tile counter.
extern "C" __global__ void clear_tile_counter(int* tile_counter) {
  wait_for_prior_kernels();
  *tile_counter = 0;
}
