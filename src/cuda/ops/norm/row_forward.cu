// The forward pass of a norm, with one row for each team. Macros: those of row_team.cuh, RMS, and
// the types X_TYPE, RESULT_TYPE, SCALE_TYPE and BIAS_TYPE, which are void for absent tensors.
#include "cuda/ops/norm/row_team.cuh"

struct Statistics {
  float mean, inverse_deviation;
};

// The second sweep sums squared distances from the first one's mean, to avoid cancellation with a
// large mean. It also corrects that mean, which makes it exact for a constant row.
__device__ Statistics measure(const RowNormParameters& p, const Member& member,
                              TeamSums<true>& team, HeldRow<X_TYPE>& x) {
  float first[1] = {};
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) {
      first[0] += RMS ? x[step][lane] * x[step][lane] : x[step][lane];
    }
  }
  team.sum(first);
  x.keep_packed(p);
  const float average = first[0] * p.inverse_length;
  if constexpr (RMS) return {0, rsqrtf(average + p.epsilon)};

  float second[2] = {};
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    const float centre = member.has(step) ? average : 0;
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) {
      const float distance = x[step][lane] - centre;
      second[0] += distance;
      second[1] += distance * distance;
    }
  }
  team.sum(second);
  x.keep_packed(p);
  const float correction = second[0] * p.inverse_length;
  const float variance = second[1] * p.inverse_length - correction * correction;
  return {average + correction, rsqrtf((variance < 0 ? 0 : variance) + p.epsilon)};
}

extern "C" __global__ void __launch_bounds__(MOST_THREADS)
    row_forward(const __grid_constant__ RowNormParameters p) {
  const Member member(p);
  TeamSums<true> team(p, member);
  // A team past the last row joins the sums of its warp, and stores nothing.
  const u32 own_row = member.part * p.teams + member.team;
  const u32 row = min(own_row, p.rows - 1);
  if (blockIdx.x < p.early_blocks) member.prefetch<X_TYPE>(p.x, row);
  wait_for_prior_kernels();

  HeldRow<X_TYPE> x;
  x.load(member, p.x, row, own_row == row);
  const RowParameters<SCALE_TYPE> scales(p, member, p.scale, row);
  const RowParameters<BIAS_TYPE> biases(p, member, p.bias, row);
  const Statistics statistics = measure(p, member, team, x);
  if (own_row != row) return;

  member.store<RESULT_TYPE>(p.result, row, [&](int step) {
    return [&, step, scale = scales[step], bias = biases[step]](int lane) {
      const float normalized = (x[step][lane] - statistics.mean) * statistics.inverse_deviation;
      return normalized * scale.at(lane, 1) + bias.at(lane, 0);
    };
  });
  if (member.first_vector != 0) return;
  if (p.mean.data != nullptr) member.statistic(p.mean, row) = statistics.mean;
  if (p.inverse_deviation.data != nullptr) {
    member.statistic(p.inverse_deviation, row) = statistics.inverse_deviation;
  }
}
