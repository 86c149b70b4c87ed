// What the consumer warpgroups of all Hopper attention kernels have in common.
#pragma once

#include "cuda/device/mma.cuh"
#include "cuda/ops/attention/sm90/hopper_loader.cuh"
#include "cuda/ops/attention/sm90/hopper_scores.cuh"

constexpr int kThreads = (WARPGROUPS + 1) * kWarpgroupThreads;
constexpr int kSlices = COLUMNS / kInstructionK;
constexpr int kConsumerRegisters = WARPGROUPS == 4 ? 112 : WARPGROUPS == 3 ? 160 : 240;
constexpr int kLoaderRegisters =
    65536 / kThreads / 8 * 8 * (WARPGROUPS + 1) - WARPGROUPS * kConsumerRegisters;

// A tile of weights, as a wgmma's A operand in registers.
struct Weights {
  u32 pairs[kSlices][4];

  // The register for ScoreAccumulator::at[i] and at[i + 1].
  __device__ u32& pair_at(int i) { return pairs[i / 8][i / 2 % 4]; }
};

// A warpgroup's accumulator for one result, and the weights of its next GEMM.
template <int kSize>
struct Result {
  Accumulator<kSize> acc;
  Weights weights;

  __device__ void gather(u32 tile) {
    const Operand<kMnMajor> streamed{.address = tile, .panel_bytes = COLUMNS * kLineBytes};
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
      wgmma<Element>(acc, weights.pairs[slice], streamed.slice(slice), true);
    }
  }
};

// A role has one result or both. As one variable, they would have too many uses for the compiler to
// keep them in registers.
struct Results {
  Result<QK_SIZE>& qk;
  Result<V_SIZE>& v;

  // Issues acc += weights * streamed operand, for each result.
  __device__ void gather(const QkPipeline& qk_pipeline, const VPipeline& v_pipeline) {
    if constexpr (kHasQkResult) qk.gather(qk_pipeline.data());
    if constexpr (kHasVResult) v.gather(v_pipeline.data());
    wgmma_commit();
  }

  __device__ void pin() {
    if constexpr (kHasQkResult) qk.acc.pin();
    if constexpr (kHasVResult) v.acc.pin();
  }
};

// A lane's address for load_matrices() or store_matrices(), in one K slice of a
// warpgroup's 64 lines.
__device__ inline u32 fragment_address(u32 square, int slice) {
  const u32 line = threadIdx.x % kWarpgroupThreads / 32 * 16 + threadIdx.x % 16;
  const u32 chunk = threadIdx.x / 16 % 2 ^ line % 8;
  // The XOR comes last so that the compiler cannot precompute each slice's address in a register.
  return opaque(square + line * kLineBytes + chunk * 16) ^ slice * 32;
}

// A warpgroup's rows of an operand.
template <int kSize>
class Held {
 public:
  __device__ void take(u32 address) {
    address_ = address;
    if constexpr (HOLDS_IN_REGISTERS) {
#pragma unroll
      for (int slice = 0; slice < kKSlices; ++slice) {
        load_matrices(fragments_[slice],
                      fragment_address(address, slice % 4) + slice / 4 * kSquareBytes);
      }
    }
  }

  // Issues the GEMM of these rows with the transpose of a streamed tile.
  __device__ void multiply(ScoreAccumulator& scores, u32 tile) const {
    using Lines = Operand<kKMajor>;
#pragma unroll
    for (int slice = 0; slice < kKSlices; ++slice) {
      const Lines streamed = Lines{tile}.plus(slice / 4 * COLUMNS * kLineBytes).slice(slice % 4);
      if constexpr (HOLDS_IN_REGISTERS) {
        wgmma<Element>(scores, fragments_[slice], streamed, slice > 0);
      } else {
        const Lines held = Lines{address_}.plus(slice / 4 * kSquareBytes).slice(slice % 4);
        wgmma<Element>(scores, held, streamed, slice > 0);
      }
    }
  }

 private:
  static constexpr int kKSlices = kSize / kInstructionK;
  u32 address_;
  u32 fragments_[kKSlices][4];
};

// Calls visit(work_tile) for each of the block's work tiles. Whole warps call it.
template <class Visit>
__device__ void for_each_work_tile(WorkTilePipeline work_tiles, Visit visit) {
  const auto uniform = [](int value) { return __shfl_sync(~0u, value, 0); };
  while (true) {
    work_tiles.wait_until_full();
    const WorkTile own = shared_at<WorkTile>(work_tiles.data());
    const WorkTile work_tile{uniform(own.sample),  uniform(own.head), uniform(own.first_row),
                             uniform(own.end_row), uniform(own.rows), uniform(own.columns),
                             uniform(own.low),     uniform(own.high)};
    work_tiles.release();
    if (!work_tile.exists()) return;
    visit(work_tile);
    __syncwarp();  // Shows the compiler that the state of this loop is uniform.
  }
}

__device__ inline Rows rows_of(const AttentionParameters& p, const WorkTile& work_tile, int warp) {
  return {work_tile.sample, work_tile.head, work_tile.first_row_of(0) + warp * 16,
          min(work_tile.rows, work_tile.end_row),
          min(kHoldsKeys ? p.keys : p.queries, work_tile.end_row)};
}

// The body of a kernel. Consumer warps call consume(shared memory, warp). In the last warpgroup,
// the first warp is the producer, and the others call assist(shared memory, 0 to 2).
template <class Consume, class Assist>
__device__ void run_block(const Parameters& p, Consume consume, Assist assist) {
  const SharedMemory shared;
  if (threadIdx.x == 0) {
    prefetch_map(p.q);
    prefetch_map(p.k);
    prefetch_map(p.v);
    shared.initialize();
  }
  publish_barriers();
  wait_for_prior_kernels();

  constexpr int kLoaderWarp = WARPGROUPS * kWarpgroupWarps;
  const int warp = warp_index();
  if (warp >= kLoaderWarp) {
    take_producer_registers<kLoaderRegisters>();
    if (warp > kLoaderWarp) {
      assist(shared, warp - kLoaderWarp - 1);
    } else if (elect_lane()) {
      Loader(p, shared).run();
    }
  } else {
    take_consumer_registers<kConsumerRegisters>();
    consume(shared, warp);
  }
}
