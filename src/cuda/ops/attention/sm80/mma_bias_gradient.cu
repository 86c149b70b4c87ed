// dbias on mma.sync. A block owns one tile of it, and visits in a fixed order every tile of ds that
// adds to it. Each visit loads new rows on both sides, so there is no pipeline: other resident
// blocks hide the latency.
#include "cuda/ops/attention/sm80/mma_backward.cuh"

extern "C" __global__ void __launch_bounds__(kThreads, 1)
    mma_bias_gradient(const __grid_constant__ AttentionParameters p, const Terms* all_terms,
                      const __grid_constant__ BiasGradientShape shape) {
  const HeldTiles held(0);
  const StreamedTiles streamed = stage_of(0);
  wait_for_prior_kernels();

  ScoreTile sums;
  for (i64 term = 0; term < term_count(shape); ++term) {
    const ScorePlace at = place_of(shape, blockIdx.x, term);
    const Band band(p, at.sample);
    const int first_query = at.row * kRows;
    const int first_key = at.column * kStep;
    const Span steps = band.keys_of({first_query, first_query + kRows}).tiles(kStep);
    if (at.column < steps.begin || at.column >= steps.end) continue;

    held.fill(p, HeadRows(p.q, at.sample, at.head), HeadRows(p.d_o, at.sample, at.head),
              first_query, band.queries);
    streamed.fill(p, k_rows(p, at.sample, at.head), v_rows(p, at.sample, at.head), first_key,
                  band.keys);
    auto pairing = pairing_of<false>(p, band, at.sample, at.head, first_query);
    pairing.move_to(first_key);
    const LineTerms terms(terms_of(p, all_terms, at.sample, at.head) + first_query);
    finish_copies();
    StepGradients gradients = differentiate(pairing, held, streamed, terms);
    pairing.hide(gradients.scores, 0);  // Masked pairs hold 0 times a possible NaN.
    sums.for_each([&](int line, int place) { sums(line, place) += gradients.scores(line, place); });
    __syncthreads();  // Every warp is done with the tiles.
  }

  // Where dbias has a single row or column, those of the tile are still to be summed.
  auto* staged = reinterpret_cast<float(*)[kStep + 1]>(shared_memory);
  sums.for_each(
      [&](int line, int place) { staged[row_of(line)][column_of(place)] = sums(line, place); });
  __syncthreads();
  const int summed_rows = p.dbias.row_stride == 0 ? kRows : 1;
  const int summed_columns = p.dbias.column_stride == 0 ? kStep : 1;
  const ScorePlace at = place_of(shape, blockIdx.x, 0);
  DBIAS* target = head_of<DBIAS>(p.dbias, at.sample, at.head);
  for (int index = threadIdx.x; index < kRows * kStep; index += kThreads) {
    const int row = index / kStep;
    const int column = index % kStep;
    const int query = at.row * kRows + row;
    const int key = at.column * kStep + column;
    if (row + summed_rows > kRows || column + summed_columns > kStep) continue;
    if (query >= p.queries || key >= p.keys) continue;
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < summed_rows; ++i) {
#pragma unroll 1
      for (int j = 0; j < summed_columns; ++j) sum += staged[row + i][column + j];
    }
    target[query * p.dbias.row_stride + key * p.dbias.column_stride] = narrow<DBIAS>(sum);
  }
}
