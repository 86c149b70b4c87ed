#include "cuda/ops/causal/time_tile.h"

#include <algorithm>

#include "base/math.h"

namespace glassdnn::cuda::causal {

TimeTile::TimeTile(const CausalConvolution& problem, int vector, int slots) : vector(vector) {
  const int64_t projection_reach = std::max<int64_t>(problem.projection_taps() - 1, 0);
  const int64_t reach = problem.taps() - 1 + projection_reach;
  // The backward pass needs earlier positions only for the values that it recomputes.
  const bool looks_far_behind = problem.is_forward() || problem.silu;
  behind = static_cast<int>(ceil_div(looks_far_behind ? reach : projection_reach, vector));
  const int64_t ahead = problem.is_forward() ? 0 : ceil_div(reach, vector);
  // With even counts of 16-byte vectors, no two tiles write to the same 32-byte sector.
  owned = slots - static_cast<int>(round_up(behind + ahead, 2));
  gap = static_cast<int>(round_up(ceil_div(reach, vector), 2));
  is_aligned = !problem.is_channels_last() && problem.length() % vector == 0 &&
               problem.x.alignment() >= vector * size_of(problem.x.type());
}

void TimeTile::start_sequences_on(int vectors) {
  granule = vectors;
  gap = static_cast<int>(round_up(gap, vectors));
}

TimeWalk TimeTile::walk(const CausalConvolution& problem, int tiles_per_part,
                        int64_t least_teams) const {
  // More teams would gain nothing, and the limit keeps the grid within 32 bits.
  constexpr int64_t kMostTeams = 1 << 18;
  const bool has_phase = !problem.is_channels_last() && problem.length() % vector != 0;
  const int64_t vectors =
      round_up(ceil_div(problem.length() + (has_phase ? vector - 1 : 0), vector), granule);
  const int64_t pitch = gap + vectors;
  const int64_t tiles = ceil_div(problem.batch() * pitch - gap, owned);
  const int64_t wanted =
      std::max(ceil_div(tiles, tiles_per_part), ceil_div(least_teams, problem.channels()));
  const int64_t most = std::min(kMostParts, ceil_div(kMostTeams, problem.channels()));
  const int64_t length = std::min<int64_t>(ceil_div(tiles, std::min(wanted, most)), INT32_MAX);
  return {.gap = gap,
          .vectors = static_cast<int>(vectors),
          .pitch = Divisor::of(pitch),
          .step_offset = owned / pitch * problem.channels() * problem.length(),
          .step_vectors = static_cast<int>(owned % pitch),
          .tiles = tiles,
          .parts = static_cast<int>(ceil_div(tiles, length)),
          .tiles_per_part = static_cast<int>(length)};
}

KernelSpec TimeTile::kernel(const std::string& name, const CausalConvolution& problem) const {
  return kernel_of(name, problem, vector)
      .with("BEHIND", behind)
      .with("OWNED", owned)
      .with("ALIGNED", is_aligned);
}

}  // namespace glassdnn::cuda::causal
