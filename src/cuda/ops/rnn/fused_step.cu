// One forward step on Hopper: the GEMM of h and R's transpose, with the cells as its epilogue.
// Macros: those of stepwise_place.cuh, and SHARES_WEIGHTS.
//
// A block has FusedTile::kSequences rows, half for each warpgroup, and all gates of its units as
// columns. The two blocks of a cluster each multicast half of one operand: of the weights if
// SHARES_WEIGHTS, when they have the same units, and otherwise of h.
//
// Of 16 columns, a thread's accumulators are in 2q, 2q + 1, 2q + 8 and 2q + 9, where q is its lane
// % 4. TMA puts R's rows 4q to 4q + 3 there, so that the thread has a run of four neighbours.
#include "cuda/gemm/sm90/hopper_block.cuh"
#include "cuda/ops/rnn/stepwise_place.cuh"

constexpr FusedTile kTile{kGates};
constexpr int kUnits = kTile.units();
constexpr int kColumns = kGates * kUnits;
constexpr int kRuns = kUnits / FusedTile::kRunUnits;  // Of a thread, in each row and gate.
constexpr int kStateBytes = FusedTile::kSequences * kLineBytes;
constexpr int kCluster = FusedTile::kCluster;
static_assert(LANES == 4);

constexpr BlockLayout kBlock = kTile.block();
using Stages = Pipeline<kBlock.stages, kBlock.stage_bytes>;

struct Tile {
  int first_sequence, first_unit, steps;
  bool descends;

  __device__ Tile(const StepParameters& p, int turn, int fast_tiles)
      : steps((p.hidden + kLine - 1) / kLine), descends(turn % 2) {
    const int fast = blockIdx.x % fast_tiles, slow = blockIdx.x / fast_tiles;
    first_sequence = (SHARES_WEIGHTS ? fast : slow) * FusedTile::kSequences;
    first_unit = (SHARES_WEIGHTS ? slow : fast) * kUnits;
  }

  // Successive launches traverse K in opposite directions, so weights too large for L2 are first
  // read where they are still cached.
  __device__ int first_k(int step) const { return (descends ? steps - 1 - step : step) * kLine; }
};

template <class Target>
__device__ void load_weights(Target& stages, const TensorMap& weights, const Tile& tile, int step) {
  constexpr int kBlocks = SHARES_WEIGHTS ? kCluster : 1;
#pragma unroll
  for (int i = 0; i < kRuns; i += kBlocks) {
    const int run = i + blockIdx.x % kBlocks;
    load_box(stages.template at<kBlocks>(kStateBytes + run * kColumns / kRuns * kLineBytes),
             weights, tile.first_k(step), 0, (tile.first_unit + run * FusedTile::kRunUnits) / LANES,
             0, 0);
  }
}

__device__ void produce(const TensorMap& states, const TensorMap& weights, const Tile& tile,
                        int source, Stages stages) {
  constexpr int kBlocks = SHARES_WEIGHTS ? 1 : kCluster;
  const int line = blockIdx.x % kBlocks * (FusedTile::kSequences / kBlocks);
  L2Prefetch prefetch;
#pragma unroll 1
  for (int step = 0; step < min(tile.steps, FusedTile::kStages); ++step) {
    load_weights(prefetch, weights, tile, step);
  }
  wait_for_prior_kernels();
#pragma unroll 1
  for (int step = 0; step < tile.steps; ++step, stages.advance()) {
    stages.begin_filling();
    load_box(stages.at<kBlocks>(line * kLineBytes), states, tile.first_k(step),
             tile.first_sequence + line, source * gridDim.y + blockIdx.y);
    load_weights(stages, weights, tile, step);
  }
  stages.drain();
}

// Where the accumulator has lane `i` of a run, in the thread's upper or lower row.
__device__ constexpr int accumulator_index(int row, int run, int gate, int i) {
  return (run * kGates + gate) * 8 + i / 2 * 4 + row * 2 + i % 2;
}

__device__ void consume(const StepParameters& p, const Tile& tile, int turn,
                        const void* earlier_states, Stages stages, int warpgroup) {
  const int lane = threadIdx.x % 32;
  const auto place_of = [&](int row, int run) {
    const int sequence = tile.first_sequence + threadIdx.x / 32 * 16 + row * 8 + lane / 4;
    const int unit = tile.first_unit + run * FusedTile::kRunUnits + lane % 4 * LANES;
    return Place(p, sequence, unit, sequence < p.sequences.batch && unit < p.hidden);
  };
  wait_for_prior_kernels();
  const int step = place_of(0, 0).step_of(turn, false);

  ForwardStep cells[2][kRuns];
#pragma unroll
  for (int both = 0; both < 2 * kRuns; ++both) {
    const Place place = place_of(both / kRuns, both % kRuns);
    if (step < place.length) cells[both / kRuns][both % kRuns].load(place, step);
  }
  // The accumulators start as the recurrent biases. Plain stores would put them on the stack.
  Accumulator<kColumns> acc[1];
  Lanes input_biases[kRuns][kGates];
#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
    const Place place = place_of(0, run);
#pragma unroll
    for (int gate = 0; gate < kGates; ++gate) {
      input_biases[run][gate] = place.bias(place.sweep.input_bias, gate);
      const Lanes bias = place.bias(place.sweep.recurrent_bias, gate);
#pragma unroll
      for (int i = 0; i < 2 * LANES; ++i) {
        float& sum = acc[0].at[accumulator_index(i / LANES, run, gate, i % LANES)];
        asm volatile("mov.b32 %0, %1;" : "=f"(sum) : "f"(bias.at[i % LANES]));
      }
    }
  }

  consume_stages<kCluster>(
      stages, tile.steps,
      [&](u32 data, bool) {
        multiply_stage<ELEMENT, kKMajor, kKMajor>(acc, data + warpgroup * kSquareBytes,
                                                  data + kStateBytes, false);
      },
      [] {});
  acc[0].pin();

#pragma unroll
  for (int both = 0; both < 2 * kRuns; ++both) {
    const int row = both / kRuns, run = both % kRuns;
    const Place place = place_of(row, run);
    if (step < place.length) {
      Lanes r[kGates];
#pragma unroll
      for (int i = 0; i < kGates * LANES; ++i) {
        r[i / LANES].at[i % LANES] = acc[0].at[accumulator_index(row, run, i / LANES, i % LANES)];
      }
      cells[row][run].finish(place, step, input_biases[run], r);
    } else if (place.exists) {
      const i64 offset = place.in_workspace(p.hidden);
      Lanes::load(earlier_states, offset).store(p.recurrent.a, offset);
    }
  }
}

// Other blocks still read the earlier h when this one writes the next, so turns alternate between
// two buffers, [buffer][direction][batch][hidden]. p.recurrent.operand is the one to write.
extern "C" __global__ __launch_bounds__(kBlock.threads(), 1) void fused_step(
    const __grid_constant__ FusedStepMaps maps, const __grid_constant__ StepParameters p,
    const void* earlier_states, const int turn, const int fast_tiles) {
  const Tile tile(p, turn, fast_tiles);
  const TensorMap& weights = maps.weights[blockIdx.y];
  const u32 shared = aligned_shared_memory();
  const Stages stages(shared, shared + kBlock.barriers());
  start_block<kCluster>(maps.states, weights,
                        [&] { stages.initialize(kCluster * kBlock.consumers * kWarpgroupWarps); });
  take_roles([&](int warpgroup) { consume(p, tile, turn, earlier_states, stages, warpgroup); },
             [&] { produce(maps.states, weights, tile, turn % 2, stages); });
}
