#include "cuda/ops/attention/sm90/hopper_tilings.h"

#include <algorithm>
#include <array>

#include "base/math.h"

namespace glassdnn::cuda::attention::sweep {
namespace {

// Gives the pipelines as many stages as fit, the most needed first. False if the
// minimum does not fit.
bool fit_stages(Tiling& tiling, const DeviceDescription& device) {
  const auto fits = [&] {
    return tiling.data_bytes() + kSharedOverhead <= device.shared_bytes_per_block;
  };
  const auto grow = [&](int& stages) {
    ++stages;
    if (!fits()) --stages;
  };
  // The operand that feeds a result is held one turn longer, so it grows first.
  const auto grow_streamed = [&] {
    grow(tiling.has_qk_result() ? tiling.qk_stages : tiling.v_stages);
    grow(tiling.has_qk_result() ? tiling.v_stages : tiling.qk_stages);
  };
  tiling.held_stages = 1;
  tiling.qk_stages = tiling.v_stages = 2;
  if (!fits()) return false;
  if (tiling.role == kKeyValueGradients || tiling.role == kAllGradients) grow_streamed();
  if (!tiling.holds_in_registers) grow(tiling.held_stages);
  grow_streamed();
  if (tiling.holds_in_registers) grow(tiling.held_stages);
  grow_streamed();
  return true;
}

// The peak number of a thread's registers that hold accumulators and operands.
int matrix_registers(const Tiling& tiling) {
  const int results =
      (tiling.has_qk_result() ? tiling.qk_size : 0) + (tiling.has_v_result() ? tiling.v_size : 0);
  const int held = tiling.qk_size + (tiling.has_qk_result() ? tiling.v_size : 0);
  return results / 2 + (tiling.holds_in_registers ? held / 4 : 0) +
         (tiling.has_qk_result() ? tiling.columns : tiling.columns * 3 / 4) +
         (tiling.role == kOutput ? tiling.early_powers() : 0);
}

bool is_plain(const Attention& problem) {
  return !problem.bias.present() && !problem.has_slopes && !problem.draws_mask();
}

// The part of a tiling that depends only on the problem.
Tiling outline(const Attention& problem, Role role) {
  // Rounding head sizes up in large steps limits the number of kernels to compile.
  const int step = problem.qk_size() == problem.v_size() ? 32 : 64;
  return {.role = role,
          .qk_size = static_cast<int>(round_up(problem.qk_size(), step)),
          .v_size = static_cast<int>(round_up(problem.v_size(), step)),
          .bias_bytes = problem.bias.present() ? static_cast<int>(size_of(problem.bias.type())) : 0,
          .warpgroups = 2};
}

// More warpgroups hide more of each other's waits, which gains more than wider tiles do.
Tiling sweep_tiling(const Attention& problem, Role role, const DeviceDescription& device) {
  struct Shape {
    int warpgroups, columns, registers;
  };
  constexpr std::array<Shape, 8> kShapes{{{4, 64, 80},
                                          {3, 64, 128},
                                          {2, 128, 192},
                                          {2, 96, 192},
                                          {2, 80, 192},
                                          {2, 64, 192},
                                          {2, 48, 192},
                                          {2, 32, 192}}};
  const int reserved = is_plain(problem) ? 0 : 16;
  Tiling tiling = outline(problem, role);
  for (const auto& [warpgroups, columns, registers] : kShapes) {
    if (warpgroups == 4 && role != kOutput) continue;
    if (columns > 64 && !is_plain(problem)) continue;
    tiling.warpgroups = warpgroups;
    tiling.columns = columns;
    for (const bool in_registers : {role != kOutput, false}) {
      tiling.holds_in_registers = in_registers;
      if (matrix_registers(tiling) + reserved <= registers && fit_stages(tiling, device)) {
        return tiling;
      }
    }
  }
  return tiling;
}

}  // namespace

std::vector<Tiling> choose_tilings(const Attention& problem, const DeviceDescription& device) {
  const auto tiling = [&](Role role) { return sweep_tiling(problem, role, device); };
  if (!problem.is_backward()) return {tiling(kOutput)};
  Tiling joint = outline(problem, kAllGradients);
  if (is_plain(problem) && joint.qk_size <= 2 * kPanelElements &&
      joint.v_size <= joint.qk_panels() * kPanelElements) {
    joint.columns = 2 * kWarpgroupRows / joint.qk_panels();
    if (fit_stages(joint, device)) return {joint};
  }
  if (joint.qk_size + joint.v_size <= 256) {
    return {tiling(kQueryGradient), tiling(kKeyValueGradients)};
  }
  return {tiling(kQueryGradient), tiling(kKeyGradient), tiling(kValueGradient)};
}

bool is_uneven(const Attention& problem) {
  return problem.has_query_lengths || problem.has_key_lengths || problem.left < problem.queries() ||
         problem.right < problem.keys;
}

}  // namespace glassdnn::cuda::attention::sweep
