// Attention's backward pass on Hopper, with a launch for each role. Each gradient accumulates in
// the registers of one warpgroup, so the result is deterministic.

#include "cuda/ops/attention/sm90/hopper_gradients.cuh"
#include "cuda/ops/attention/sm90/hopper_sweep.cuh"

__device__ TermPair make_row_terms(const Parameters& p, const WorkTile& work_tile, Rows rows) {
  const TermPair terms = find_row_terms(p.attention, rows);
  store_row_terms(p, rows, terms);
  // The padded queries may extend past the last work tile, by less than one more tile.
  if (work_tile.end_row >= p.attention.queries) {
    rows.first += kBlockRows;
    store_row_terms(p, rows, {{-minus_infinity(), -minus_infinity()}, {}});
  }
  return terms;
}

extern "C" __global__ __launch_bounds__(kThreads, 1) void hopper_backward(
    const __grid_constant__ Parameters parameters) {
  const AttentionParameters& p = parameters.attention;
  run_sweeps(parameters, [&](Sweeper& sweeper, const WorkTile& work_tile, const Rows& rows) {
    const TermPair terms = kHoldsKeys ? TermPair{} : make_row_terms(parameters, work_tile, rows);
    Result<QK_SIZE> qk;
    Result<V_SIZE> v;
    Results results{qk, v};
    sweeper.sweep(work_tile, work_tile.streamed_heads(p), results, [&](int head, int first) {
      const Scoring scoring(p, work_tile, rows, kHoldsKeys ? head : work_tile.head);
      scoring.begin_at(first);
      const GradientWeigher weigher(scoring, terms);
      return [&results, weigher](Tile& tile) {
        weigher.find_probabilities(tile);
        weigher.set_weights(tile, results);
      };
    });
    store_gradients(p, rows, results);
  });
}
