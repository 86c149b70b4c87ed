// Attention's backward pass on Hopper in one sweep, which finds scores and their gradients once.
//
// A block holds keys, and accumulates dk and dv in registers. For each tile of queries it also has
// a share of dq: two squares of 64 x 64, one from each warpgroup. Blocks add their squares into the
// workspace from the last keys to the first, so the result is deterministic. A block waits only for
// work tiles that were drawn from the counter earlier, and so are already running: it cannot
// deadlock. Under a causal mask, those also reach each tile of queries sooner.
//
// Three kernels run in order: begin_joint_backward, hopper_joint_backward and end_joint_backward.

#include "cuda/device/flag.cuh"
#include "cuda/ops/attention/sm90/hopper_gradients.cuh"

static_assert(WARPGROUPS == 2 && !HOLDS_IN_REGISTERS);

// A tile's two squares lie side by side in dq, or else one above the other.
constexpr int kPanels = kTiling.qk_panels();
static_assert(COLUMNS * kPanels == 2 * kWarpgroupRows);

// In memory a square keeps the order of the threads that hold it: piece j of thread t is the
// Square::Piece at 128j + t.
struct Square {
  using Piece = Vector<float, 4>;
  static constexpr int kPieces = kPanelElements / 8;
  Piece pieces[kPieces][kWarpgroupThreads];
};
static_assert(sizeof(Square) == kSumSquareBytes);

// The index of the first square that holds `row`.
__device__ i64 square_index(const Parameters& p, int sample, int head, int row) {
  return padded_index(p, sample, head, row) / kWarpgroupRows * kPanels;
}

// Warpgroups take two ping-pong turns for each tile. The first computes the scores and the
// gradients of their weights, and the second the three GEMMs for dv, dk and dq.
class JointSweeper {
 public:
  __device__ JointSweeper(const SharedMemory& shared, int warpgroup)
      : warpgroup_(warpgroup),
        ping_pong_(warpgroup),
        held_{shared.held(0), shared.held(1)},
        qk_(shared.qk()),
        v_(shared.v()),
        gradients_(shared.score_gradients()),
        squares_(shared.squares()) {
    squares_.skip(warpgroup);
  }

  __device__ void sweep(const AttentionParameters& p, const WorkTile& work_tile, const Rows& rows,
                        Results& results) {
    const Span heads = work_tile.streamed_heads(p), tiles = work_tile.tiles();
    if (tiles.is_empty()) return;
    for (const HeldPipeline& pipeline : held_) pipeline.wait_until_full();
    const u32 own = warpgroup_ == 0 ? held_[0].data() : held_[1].data();
    keys_.take(own);
    values_.take(own + kHeldQkBytes);
    for (int head = heads.begin; head < heads.end; ++head) {
      const GradientWeigher weigher(Scoring(p, work_tile, rows, head), {});
#pragma unroll 1
      for (int tile = tiles.begin; tile < tiles.end; ++tile) {
        find_weights(weigher, tile, results);
        share(results.qk.weights);
        Accumulator<kPanelElements> square;
        multiply_weights(results, square);
        stage(square);
      }
    }
    for (HeldPipeline& pipeline : held_) pipeline.release();
  }

 private:
  // The gradients of the scores lie in panels of 64 queries, with a line for each of the block's
  // keys.
  static constexpr int kGradientPanelBytes = WARPGROUPS * kSquareBytes;

  __device__ void find_weights(const GradientWeigher& weigher, int number, Results& results) {
    qk_.wait_until_full();
    v_.wait_until_full();
    Tile tile{number * COLUMNS, v_.data() + kStreamedVBytes};
    ping_pong_.take();
    wgmma_begin();
    keys_.multiply(tile.scores, qk_.data());
    wgmma_commit();
    values_.multiply(tile.weight_gradients, v_.data());
    wgmma_commit();
    ping_pong_.pass_on();
    wgmma_wait<1>();
    tile.scores.pin();
    weigher.find_probabilities(tile);
    // A wait here also keeps the compiler from delaying the exponentials.
    tile.scores.pin();
    gradients_.wait_until_empty();
    wgmma_wait<0>();
    tile.weight_gradients.pin();
    weigher.set_weights(tile, results);
  }

  __device__ void share(const Weights& gradients) const {
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
      const u32 square =
          gradients_.data() + slice / 4 * kGradientPanelBytes + warpgroup_ * kSquareBytes;
      store_matrices(fragment_address(square, slice % 4), gradients.pairs[slice]);
    }
    hand_over(gradients_.full());
  }

  __device__ void multiply_weights(Results& results, Accumulator<kPanelElements>& square) {
    using Lines = Operand<kMnMajor>;
    const Lines gradients{gradients_.data() +
                          (kPanels == 1 ? warpgroup_ * kGradientPanelBytes : 0)};
    const Lines keys{held_[0].data() + (kPanels == 2 ? warpgroup_ * kSquareBytes : 0)};
    ping_pong_.take();
    wgmma_begin();
    results.gather(qk_, v_);
    gradients_.wait_until_full();
    wgmma_begin();
#pragma unroll
    for (int slice = 0; slice < WARPGROUPS * 4; ++slice) {
      wgmma<Element>(square, gradients.slice(slice),
                     keys.plus(slice / 4 * HeldPipeline::kDataBytes).slice(slice % 4), slice > 0);
    }
    wgmma_commit();
    ping_pong_.pass_on();
    wgmma_wait<1>();
    qk_.release();
    v_.release();
    wgmma_wait<0>();
    gradients_.release();
    results.pin();
    square.pin();
  }

  // The warpgroups fill alternate stages. The ping-pong keeps either from getting a lap ahead.
  __device__ void stage(const Accumulator<kPanelElements>& square) {
    squares_.wait_until_empty();
#pragma unroll
    for (int j = 0; j < Square::kPieces; ++j) {
      const float* const four = square.at + 4 * j;
      shared_at<Square>(squares_.data()).pieces[j][threadIdx.x % kWarpgroupThreads] = {
          four[0], four[1], four[2], four[3]};
    }
    hand_over(squares_.full());
    squares_.skip(WARPGROUPS);
  }

  __device__ static void hand_over(Barrier full) {
    publish_shared_writes();
    __syncwarp();
    full.arrive_once_per_warp();
  }

  int warpgroup_;
  Rotation<WARPGROUPS> ping_pong_;
  HeldPipeline held_[WARPGROUPS];
  QkPipeline qk_;
  VPipeline v_;
  GradientPipeline gradients_;
  SquarePipeline squares_;
  Held<QK_SIZE> keys_;
  Held<V_SIZE> values_;
};

// Each of three warps adds the squares of one stage to the workspace. A square's flag is 1 plus the
// first key that has been added to it, or 0 while it is unwritten.
__device__ void add_squares(const Parameters& p, const SharedMemory& shared, int stage) {
  SquarePipeline pipeline = shared.squares();
  pipeline.skip(stage);
  int next = stage;  // Among the squares of a head.
  for_each_work_tile(shared.work_tiles(), [&](const WorkTile& work_tile) {
    const Span heads = work_tile.streamed_heads(p.attention), tiles = work_tile.tiles();
    const int count = WARPGROUPS * (tiles.end - tiles.begin);
    // The query tiles that keys see advance monotonically, so the next work tile's keys tell which
    // squares it writes before this one does.
    const Span later = work_tile.tiles_seen(work_tile.end_row, work_tile.end_row + kBlockRows);
    const int first_begun = later.is_empty() ? count : WARPGROUPS * (later.begin - tiles.begin);
    for (int head = heads.begin; head < heads.end; ++head, next -= count) {
      const i64 first = square_index(p, work_tile.sample, head, tiles.begin * COLUMNS);
      for (; next < count; next += kSquareStages, pipeline.skip(kSquareStages)) {
        Square* const sum = static_cast<Square*>(p.squares) + first + next;
        int* const flag = p.flags + first + next;
        if (next >= first_begun) {
          while (!__all_sync(~0u, read_flag(flag) == 1 + work_tile.end_row)) continue;
          order_copies();
        }
        pipeline.wait_until_full();
        if (elect_lane()) {
          if (next >= first_begun) {
            add_floats(sum, pipeline.data(), sizeof(Square));
          } else {
            store_bytes(sum, pipeline.data(), sizeof(Square));
          }
        }
        wait_until_stores_have_read();
        if (elect_lane()) pipeline.empty().arrive();
        wait_until_stores_have_written();
        if (elect_lane()) set_flag(flag, 1 + work_tile.first_row);
        __syncwarp();
      }
    }
  });
}

extern "C" __global__ __launch_bounds__(kThreads, 1) void hopper_joint_backward(
    const __grid_constant__ Parameters p) {
  const auto consume = [&](const SharedMemory& shared, int warp) {
    JointSweeper sweeper(shared, warp / kWarpgroupWarps);
    for_each_work_tile(shared.work_tiles(), [&](const WorkTile& work_tile) {
      const Rows rows = rows_of(p.attention, work_tile, warp);
      Result<QK_SIZE> qk;
      Result<V_SIZE> v;
      Results results{qk, v};
      sweeper.sweep(p.attention, work_tile, rows, results);
      store_gradients(p.attention, rows, results);
    });
  };
  run_block(p, consume,
            [&](const SharedMemory& shared, int warp) { add_squares(p, shared, warp); });
}

// The other two kernels have a warpgroup for every 64 of the padded queries.
__device__ Rows queries_of_block(const Parameters& p, u32 block) {
  const AttentionParameters& attention = p.attention;
  const u32 per_plane = p.padded_queries / kWarpgroupRows, plane = block / per_plane;
  const int sample = plane / attention.heads;
  return {sample, int(plane % attention.heads),
          int(block % per_plane * kWarpgroupRows + threadIdx.x / 32 * 16),
          Band(attention, sample).queries, attention.queries};
}

// Blocks go in reverse, so that what the next kernel reads first is still in L2.
extern "C" __global__ __launch_bounds__(kWarpgroupThreads) void begin_joint_backward(
    const __grid_constant__ Parameters p) {
  wait_for_prior_kernels();
  const u32 block = gridDim.x - 1 - blockIdx.x;
  const Rows rows = queries_of_block(p, block);
  store_row_terms(p, rows, find_row_terms(p.attention, rows));
  if (threadIdx.x < kPanels) p.flags[i64(block) * kPanels + threadIdx.x] = 0;
  if (block == 0 && threadIdx.x == 0) *p.tile_counter = 0;
}

// Blocks go in reverse here too, to start with the squares that are still in L2.
extern "C" __global__ __launch_bounds__(kWarpgroupThreads) void end_joint_backward(
    const __grid_constant__ Parameters p) {
  wait_for_prior_kernels();
  const u32 block = gridDim.x - 1 - blockIdx.x;
  const i64 first = i64(block) * kPanels;
  Accumulator<kPanels * kPanelElements> sums;
  if (p.flags[first] != 0) {
#pragma unroll
    for (int j = 0; j < kPanels * Square::kPieces; ++j) {
      const Square& square = static_cast<const Square*>(p.squares)[first + j / Square::kPieces];
      const Square::Piece piece = square.pieces[j % Square::kPieces][threadIdx.x];
#pragma unroll
      for (int i = 0; i < 4; ++i) sums.at[4 * j + i] = piece.at[i];
    }
  }
  const float scale = scale_of(p.attention);
  queries_of_block(p, block).store(p.attention.dq, p.attention.qk_size, sums, {scale, scale});
}
