// The gated form with a long filter. A block is one warp, which streams through one part of one
// channel. A tile has three phases: the projections and gates in fp32, the long filter on tensor
// cores, and what follows it in fp32. The next tile arrives during the last two.
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/causal/register_filters.cuh"
#include "cuda/ops/causal/toeplitz.cuh"

constexpr int kProjectionReach = PROJECTION_TAPS - 1;
static_assert(kProjectionReach <= kVector);
// Backward, the projections wait in registers during the long filter, if it leaves room for them.
[[maybe_unused]] constexpr bool kProjectsTwice = TAPS > 128 || PROJECTION_TAPS > 3 || !ALIGNED;

// Each input's tile. The rows of x also have the vector before it.
__shared__ Packed staged[kInputs][1 + kToeplitzVectors];
// Rows 1 and 2 of x, if kProjectsTwice.
__shared__ Packed kept[2][1 + kToeplitzVectors];
// Two terms each: see split(). The long filter's results overwrite v.
__shared__ Signal v[2], dy[2];
__shared__ Band band;

__device__ inline int slot(int round) { return round * kWarpLanes + lane(); }

__device__ inline void stage(const Line& line, int start) {
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    const auto place = line[start + slot(round)];
#pragma unroll
    for (int input = 0; input < kInputs; ++input)
      place.fetch(input, &staged[input][1 + slot(round)]);
  }
  if (kProjectionReach > 0 && lane() == 0) {
#pragma unroll
    for (int row = 0; row < kRowsOfX; ++row) line[start - 1].fetch(row, &staged[row][0]);
  }
  commit_copies();
}

// A vector of one of x's rows, and the one before it.
struct RowVectors {
  Packed before, own;

  __device__ static RowVectors staged_at(int row, int round) {
    return {staged[row][slot(round)], staged[row][1 + slot(round)]};
  }

  __device__ Window<kProjectionReach, 0> past() const {
    return {unpack(own), [&](int, int i) { return before[i]; }};
  }

  // For a row that is needed again after the next tile has taken its place.
  __device__ void keep(int row, int round) const {
    if (slot(round) == 0) kept[row - 1][0] = before;
    kept[row - 1][1 + slot(round)] = own;
  }
  __device__ static RowVectors kept_at(int row, int round) {
    return {kept[row - 1][slot(round)], kept[row - 1][1 + slot(round)]};
  }
};

__device__ inline void store_terms(Signal (&terms)[2], int round, const Values& values) {
  Packed rounded, rest;
#pragma unroll
  for (int word = 0; word < kVector / 2; ++word) {
    split({values.at[2 * word], values.at[2 * word + 1]}, rounded.words[word], rest.words[word]);
  }
  terms[0][Signal::kNewSlot + slot(round)] = rounded;
  terms[1][Signal::kNewSlot + slot(round)] = rest;
}

class GatedTiles {
 public:
  __device__ GatedTiles(const Operands& p, const ParameterOffsets& at)
      : projections_(static_cast<const T*>(p.projection) + at.projection, 1, 0),
        skip_(static_cast<const T*>(p.bias)[at.bias]) {
    band.fill(static_cast<const T*>(p.w) + at.w, 1, lane());
#pragma unroll
    for (Signal& term : filter_input()) {
      if (lane() < kMargin) term[Signal::kCarriedSlot + lane()] = {};
    }
  }

  // `stage_next` is called as soon as the staged inputs have been read. `store(round, output,
  // values)` takes the results.
  template <class Stage, class Store>
  __device__ void forward(Stage stage_next, Store store) {
    Values gates[kRounds];
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const auto projected = [&](int row) {
        return project(row, RowVectors::staged_at(row, round));
      };
      gates[round] = projected(0);
      store_terms(v, round, projected(1) * projected(2));
    }
    __syncwarp();
    stage_next();
    filter();
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const Values y = filtered(round);
      store(round, 0, y);
      store(round, 1, y * gates[round]);
    }
  }

  // The rounds also go back in time, so that each gets its later positions from the previous round.
  template <class Stage, class Store>
  __device__ void backward(Stage stage_next, Store store, bool has_results) {
    RowVectors x[kRounds][kRowsOfX];
#pragma unroll
    for (int round = kRounds - 1; round >= 0; --round) {
      RowVectors* rows = x[round];
#pragma unroll
      for (int row = 0; row < kRowsOfX; ++row) rows[row] = RowVectors::staged_at(row, round);
      const Values dgated = unpack(staged[kRowsOfX][1 + slot(round)]);
      const Values y = unpack(staged[kRowsOfX + 1][1 + slot(round)]);
      for (int row = 1; kProjectsTwice && row < kRowsOfX; ++row) rows[row].keep(row, round);
      store_terms(v, round, project(1, rows[1]) * project(2, rows[2]));
      store_terms(dy, round, dgated * project(0, rows[0]));
      store(round, 0, project_back(0, rows[0], dgated * y));
    }
    __syncwarp();
    stage_next();
    if (has_results) {
      // The GEMM of the two residual terms is too small to matter.
      gradients_.add<1>(v, 0, dy[1]);
      gradients_.add<2>(v, 0, dy[0]);
    }
    filter();
#pragma unroll
    for (int round = kRounds - 1; round >= 0; --round) {
      const auto again = [&](int row) {
        return kProjectsTwice ? RowVectors::kept_at(row, round) : x[round][row];
      };
      const RowVectors first = again(1), second = again(2);
      const Values dv = filtered(round);
      store(round, 1, project_back(1, first, dv * project(2, second)));
      store(round, 2, project_back(2, second, dv * project(1, first)));
    }
    if (!has_results) projections_.clear_gradients();
  }

  __device__ void save(Real* partials, const ParameterOffsets& at) {
    projections_.save(partials + at.dprojection, 1, true);
    gradients_.for_each_diagonal(check_, [&](int lag, Real sum) {
      partials[at.w + tap_offset<TAPS>(0, lag, 1)] = sum;
      if (lag == 0) partials[at.dbias] = sum;  // The skip is a second tap at that lag.
    });
  }

  __device__ bool needs_repair() const {
    FiniteCheck check = check_;
    projections_.inspect(check);
    __syncwarp();
    return __any_sync(~0u, check.failed());
  }

 private:
  using Terms = Signal[2];
  __device__ static Terms& filter_input() { return BACKWARD ? dy : v; }

  __device__ Values project(int row, const RowVectors& x) const {
    return projections_.forward(row, x.past(), 0);
  }

  // The positions after the last lane's are those that the first lane had in the previous round.
  __device__ Values project_back(int row, const RowVectors& x, const Values& dp) {
    const auto future = [&](int, int i) {
      const Real given = lane() == 0 ? carried_[row][i] : dp.at[i];
      carried_[row][i] = dp.at[i];
      return __shfl_sync(~0u, given, (lane() + 1) % kWarpLanes);
    };
    return projections_.backward(row, unpack(x.own), {dp, future});
  }

  // A vector of fp32 results has its first half in one of v's terms, and the rest in the other.
  __device__ void filter() {
    Filtered<!BACKWARD> results;
#pragma unroll
    for (int term = 1; term >= 0; --term) {
      results.add_scaled(filter_input()[term], skip_);
      results.add(filter_input()[term], band);
    }
    for (Signal& term : filter_input()) term.carry();
    results.for_each_pair(check_, [](int matrix, int half, float2 pair) {
      Packed& vector = v[fragment_pair() / 2].fragment(Signal::kNewSlot + matrix, half);
      reinterpret_cast<float2*>(&vector)[fragment_pair() % 2] = pair;
    });
    __syncwarp();
  }

  __device__ static Values filtered(int round) {
    const int own = Signal::kNewSlot + slot(round);
    const Packed halves[2] = {v[0][own], v[1][own]};
    return Values::of([&](int i) { return __uint_as_float(halves[i / 4].words[i % 4]); });
  }

  RegisterFilters<PROJECTION_TAPS, kRowsOfX> projections_;
  Real carried_[kRowsOfX][PROJECTION_TAPS] = {};
  T skip_;
  LagSums gradients_;
  FiniteCheck check_;
};

extern "C" __global__ void __launch_bounds__(kWarpLanes, BLOCKS)
    toeplitz_gated(const __grid_constant__ Operands p, const __grid_constant__ TimeWalk walk) {
  const u32 channel = blockIdx.x / walk.parts, part = blockIdx.x % walk.parts;
  const TileOrder order(walk, part, true);
  const Line line(p, walk, channel);
  wait_for_prior_kernels();

  stage(line, order.start(order.first_step));
  const ParameterOffsets offsets(p, channel);
  GatedTiles tiles(p, offsets);
#pragma unroll 1
  for (int step = order.first_step; step < order.steps; ++step) {
    const auto stage_next = [&] {
      if (step + 1 < order.steps) stage(line, order.start(step + 1));
    };
    const auto store = [&](int round, int output, const Values& values) {
      line[order.start(step) + slot(round)].store(output, values.packed(), step >= 0);
    };
    wait_for_copies<0>();
    __syncwarp();
    if constexpr (BACKWARD) {
      tiles.backward(stage_next, store, step >= 0);
    } else {
      tiles.forward(stage_next, store);
    }
  }
  if constexpr (BACKWARD) tiles.save(partial_row(p, part), offsets);
  if (tiles.needs_repair()) {
    repair(p, channel, part, span_of(p, walk, channel, part), lane(), kWarpLanes);
  }
}
