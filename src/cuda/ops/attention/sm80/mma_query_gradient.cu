// dq on mma.sync. A block holds rows of q and d_o, and streams k and v.
#include "cuda/ops/attention/sm80/mma_backward.cuh"

extern "C" __global__ void __launch_bounds__(kThreads)
    mma_query_gradient(const __grid_constant__ AttentionParameters p, const Terms* all_terms) {
  const HeldTiles held(0);
  // Under a causal mask the last rows take longest, so they start first.
  const u32 tiles = (p.queries + kRows - 1) / kRows;
  const int first = (tiles - 1 - blockIdx.x % tiles) * kRows;
  const int head = blockIdx.x / tiles % p.heads;
  const int sample = blockIdx.x / tiles / p.heads;
  wait_for_prior_kernels();

  const Band band(p, sample);
  const Span steps = band.keys_of({first, first + kRows}).tiles(kStep);
  const auto k = k_rows(p, sample, head);
  const auto v = v_rows(p, sample, head);
  const auto fetch = [&](int step) { stage_of(step).fill(p, k, v, step * kStep, band.keys); };
  if (!steps.is_empty()) {
    held.fill(p, HeadRows(p.q, sample, head), HeadRows(p.d_o, sample, head), first, band.queries);
    fetch(steps.begin);
  }

  auto pairing = pairing_of<false>(p, band, sample, head, first);
  const LineTerms terms(terms_of(p, all_terms, sample, head) + first);
  Fragment<kQkWidth> dq;
  for (int step = steps.begin; step < steps.end; ++step) {
    pairing.move_to(step * kStep);
    finish_copies();  // This step is here, and every warp is done with the other stage.
    if (step + 1 < steps.end) fetch(step + 1);
    StepGradients gradients = differentiate(pairing, held, stage_of(step), terms);
    add_weighted_rows(dq, gradients.scores, stage_of(step).qk);
  }

  const float scale = scale_of(p);
  held.qk.drain(
      dq, [&](int) { return scale; }, HeadRows(p.dq, sample, head), first, band.queries,
      rows_to_write(p.dq, band.queries, p.queries), p.qk_size);
}
