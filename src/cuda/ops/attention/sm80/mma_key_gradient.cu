// dk and dv on mma.sync. A block holds rows of k and v, and streams q and d_o of every query head
// that shares them. It works on transposed scores, so that they feed the next GEMMs directly.
//
// One launch computes both gradients if their accumulators fit in registers and k and v have the
// same heads. Otherwise each has its own launch.
#include "cuda/ops/attention/sm80/mma_backward.cuh"

constexpr bool kMakesDk = MAKES_DK;
constexpr bool kMakesDv = MAKES_DV;

// The streamed queries' terms have two stages too, after the tiles.
__device__ inline Terms* staged_terms(int step) {
  constexpr int kStart = HeldTiles::kBytes + 2 * StreamedTiles::kBytes;
  return reinterpret_cast<Terms*>(shared_memory + kStart) + step % 2 * kStep;
}

extern "C" __global__ void __launch_bounds__(kThreads)
    mma_key_gradient(const __grid_constant__ AttentionParameters p, const Terms* all_terms) {
  const HeldTiles held(0);
  const int group = kMakesDk ? p.k_group.value : p.v_group.value;
  const u32 tiles = (p.keys + kRows - 1) / kRows;
  const int first = blockIdx.x % tiles * kRows;
  const int own_head = blockIdx.x / tiles % (p.heads / group);
  const int sample = blockIdx.x / tiles / (p.heads / group);
  wait_for_prior_kernels();

  const Band band(p, sample);
  const Span steps = band.queries_of({first, first + kRows}).tiles(kStep);
  Fragment<kQkWidth> dk;
  Fragment<kVWidth> dv;
  for (int member = 0; member < group && !steps.is_empty(); ++member) {
    const int head = own_head * group + member;
    const HeadRows q(p.q, sample, head);
    const HeadRows d_o(p.d_o, sample, head);
    const Terms* terms = terms_of(p, all_terms, sample, head);
    const auto fetch = [&](int step) {
      stage_of(step).fill(p, q, d_o, step * kStep, band.queries);
      const int pair = 2 * threadIdx.x;
      if (pair >= kStep) return;
      copy_async(shared_address(staged_terms(step) + pair), terms + step * kStep + pair, true);
    };
    __syncthreads();  // Every warp is done with the head before.
    if (member == 0 || p.k_group.value != p.v_group.value) {
      held.qk.fill(k_rows(p, sample, head), first, band.keys, p.qk_size);
      if (kMakesDk) held.values.fill(v_rows(p, sample, head), first, band.keys, p.v_size);
    }
    fetch(steps.begin);

    auto pairing = pairing_of<true>(p, band, sample, head, first);
    for (int step = steps.begin; step < steps.end; ++step) {
      pairing.move_to(step * kStep);
      finish_copies();  // This step is here, and every warp is done with the other stage.
      if (step + 1 < steps.end) fetch(step + 1);
      const StreamedTiles streamed = stage_of(step);
      StepGradients gradients = differentiate<kMakesDk>(
          pairing, held, streamed,
          [&](int, int place) { return staged_terms(step)[column_of(place)]; });
      if constexpr (kMakesDv) add_weighted_rows(dv, gradients.kept, streamed.values);
      if constexpr (kMakesDk) add_weighted_rows(dk, gradients.scores, streamed.qk);
    }
  }

  const auto drain = [&](auto tile, auto& acc, float factor, const AttentionTensor& tensor,
                         int size) {
    tile.drain(
        acc, [&](int) { return factor; }, HeadRows(tensor, sample, own_head), first, band.keys,
        rows_to_write(tensor, band.keys, p.keys), size);
  };
  if constexpr (kMakesDk) drain(held.qk, dk, scale_of(p), p.dk, p.qk_size);
  if constexpr (kMakesDv) drain(held.values, dv, dropout_scale_of(p), p.dv, p.v_size);
}
