// The main loop of Hopper's attention kernels.
//
// Warpgroups ping-pong at the tensor cores. In its turn, a warpgroup issues the GEMMs that add the
// previous tile's weights to its results, and those for the next tile's scores. It converts the
// scores to weights during the others' turns.
#pragma once

#include "cuda/ops/attention/sm90/hopper_consumer.cuh"

class Sweeper {
 public:
  __device__ Sweeper(const SharedMemory& shared, int warpgroup)
      : warpgroup_(warpgroup),
        ping_pong_(warpgroup),
        held_(shared.held(warpgroup)),
        qk_(shared.qk()),
        v_(shared.v()) {}

  // Adds to the results, for each streamed head in turn. weigher_of(head, its first tile) gives
  // what sets their weights: a function of the tile, or a pointer to the Softmax.
  template <class WeigherOf>
  __device__ void sweep(const WorkTile& work_tile, Span heads, Results& results,
                        WeigherOf weigher_of) {
    const Span all = work_tile.tiles();
    if (all.is_empty()) return;
    const int row = work_tile.first_row_of(warpgroup_);
    Span own = work_tile.tiles_seen(row, min(row + kWarpgroupRows, work_tile.end_row));
    if (own.is_empty()) own = {all.begin, all.begin};

    held_.wait_until_full();
    held_qk_.take(held_.data());
    if constexpr (kHasQkResult) held_v_.take(held_.data() + kHeldQkBytes);
    if constexpr (HOLDS_IN_REGISTERS) release_held();

    // Turns must match across warpgroups, so each takes one for every tile of the block, masked
    // or not, and one more.
    for (int head = heads.begin; head < heads.end; ++head) {
      const bool frees_held = !HOLDS_IN_REGISTERS && head == heads.end - 1;
      pass_over(all.end - own.end);
      if (own.is_empty()) {
        if (frees_held) release_held();
        ping_pong_.take();
        ping_pong_.pass_on();
      } else {
        const auto weigh = weigher_of(head, own.end - 1);
        step<true>(results, own.end - 1, weigh);
#pragma unroll 1
        for (int tile = own.end - 2; tile >= own.begin; --tile) {
          if constexpr (ROLE == kOutput) {
            overlapping_step(results, tile, weigh);
          } else {
            step<false>(results, tile, weigh);
          }
        }
        if (frees_held) release_held();
        finish(results);
      }
      pass_over(own.begin - all.begin);
    }
  }

 private:
  // Whether both accumulators of a tile fit in registers beside the previous tile's weights.
  static constexpr bool kRoomy = (QK_SIZE + (kHasVResult ? V_SIZE : 0)) / 2 + COLUMNS +
                                     COLUMNS / (kHasVResult ? 2 : 4) +
                                     (HOLDS_IN_REGISTERS ? (QK_SIZE + V_SIZE) / 4 : 0) <=
                                 (WARPGROUPS == 2 ? 208 : 128);

  // A pipeline that feeds a result stays at the previous tile until gather() has consumed it.
  template <bool kFirst, class Weigh>
  __device__ void step(Results& results, int number, Weigh weigh) {
    QkPipeline qk = qk_;
    VPipeline v = v_;
    if constexpr (!kFirst && kHasQkResult) qk.advance();
    if constexpr (!kFirst && kHasVResult) v.advance();
    qk.wait_until_full();
    if constexpr (ROLE != kOutput) v.wait_until_full();

    Tile tile{number * COLUMNS,
              kHasVResult ? v.data() + kStreamedVBytes : qk.data() + kStreamedQkBytes};
    ping_pong_.take();
    wgmma_begin();
    if constexpr (!kFirst) results.gather(qk_, v_);
    held_qk_.multiply(tile.scores, qk.data());
    if constexpr (kHasQkResult) {
      if constexpr (!kFirst && !kRoomy) {
        wgmma_commit();
        wgmma_wait<1>();
        wgmma_begin();
      }
      held_v_.multiply(tile.weight_gradients, v.data());
    }
    wgmma_commit();
    ping_pong_.pass_on();

    if constexpr (!kFirst) {
      if constexpr (!kHasQkResult || kRoomy) wgmma_wait<1>();
      release_gathered();
    }
    wgmma_wait<0>();
    if constexpr (!kHasQkResult) qk_.release();
    if constexpr (!kHasVResult) v_.release();
    tile.scores.pin();
    if constexpr (kHasQkResult) tile.weight_gradients.pin();
    if constexpr (!kFirst) results.pin();
    if constexpr (ROLE == kOutput) {
      weigh->first(tile);
    } else {
      weigh(tile);
    }
  }

  // The forward pass issues the scores' GEMM first, so that their softmax overlaps the GEMM of
  // the previous weights.
  template <class Weigh>
  __device__ void overlapping_step(Results& results, int number, Weigh weigh) {
    qk_.wait_until_full();
    v_.wait_until_full();
    Tile tile{number * COLUMNS};
    ping_pong_.take();
    wgmma_begin();
    held_qk_.multiply(tile.scores, qk_.data());
    wgmma_commit();
    results.gather(qk_, v_);
    ping_pong_.pass_on();
    wgmma_wait<1>();
    qk_.release();
    tile.scores.pin();
    weigh->later(tile, [&] {
      // This wait passes at once, but keeps the compiler from delaying the exponentials before it.
      v_.wait_until_full();
      wgmma_wait<0>();
      release_gathered();
      results.pin();
    });
  }

  __device__ void finish(Results& results) {
    if constexpr (ROLE == kOutput) v_.wait_until_full();
    ping_pong_.take();
    wgmma_begin();
    results.gather(qk_, v_);
    ping_pong_.pass_on();
    wgmma_wait<0>();
    release_gathered();
    results.pin();
  }

  // Skips tiles that only other warpgroups see.
  __device__ void pass_over(int tiles) {
#pragma unroll 1
    for (; tiles > 0; --tiles) {
      ping_pong_.take();
      ping_pong_.pass_on();
      qk_.wait_until_full();
      qk_.release();
      v_.wait_until_full();
      v_.release();
    }
  }

  __device__ void release_gathered() {
    if constexpr (kHasQkResult) qk_.release();
    if constexpr (kHasVResult) v_.release();
  }
  __device__ void release_held() {
    __syncwarp();
    held_.release();
  }

  int warpgroup_;
  Rotation<WARPGROUPS> ping_pong_;
  HeldPipeline held_;
  QkPipeline qk_;
  VPipeline v_;
  Held<QK_SIZE> held_qk_;
  Held<V_SIZE> held_v_;
};

// The body of a kernel. Calls visit(sweeper, work_tile, the warp's rows) for each work tile.
template <class Visit>
__device__ void run_sweeps(const Parameters& p, Visit visit) {
  const auto consume = [&](const SharedMemory& shared, int warp) {
    Sweeper sweeper(shared, warp / kWarpgroupWarps);
    for_each_work_tile(shared.work_tiles(), [&](const WorkTile& work_tile) {
      visit(sweeper, work_tile, rows_of(p.attention, work_tile, warp));
    });
  };
  run_block(p, consume, [](const SharedMemory&, int) {});
}
