// Gives tuned GEMMs to the forward passes that no flash kernel takes, such as heads of 512.
#include <algorithm>

#include "cuda/engines.h"
#include "cuda/ops/attention/common/common.h"
#include "cuda/ops/attention/staged/stages.h"
#include "cuda/ops/matmul/choice.h"
#include "plan/selection.h"
#include "plan/slabs.h"

namespace glassdnn::cuda::attention {
namespace {

Candidate best_for(const Problem& step, const DeviceDescription& device) {
  if (kind_if<Matmul>(step) != nullptr) return matmul::best_candidate(step, device);
  const Engine& engine = kind_if<Reduction>(step) != nullptr ? reduction::general_reduction()
                                                             : pointwise::general_pointwise();
  return leading_candidates({&engine}, step, device).at(0);
}

// Slabs are cut between queries at the finest, and their sizes may differ twofold.
bool fits_in_slabs(const Attention& problem) {
  constexpr double kBytesPerScore = 8, kSlack = 4;
  const double row = kBytesPerScore * static_cast<double>(problem.keys + kFullAlignment);
  const auto rows = static_cast<double>(problem.batch() * problem.heads() * problem.queries());
  return kSlack * row * std::max(rows / kMostSlabs, 1.0) <=
         static_cast<double>(workspace_limit(problem));
}

Offer offer(const Attention& problem, const DeviceDescription& device) {
  // An estimate of what the general engine does in the time of the stages' launches.
  constexpr double kFewFlops = 1 << 22;
  if (std::string reason = Stages::why_unsupported(problem); !reason.empty()) return {{}, reason};
  if (why_unsupported_by_tensor_cores(problem).empty())
    return Offer::decline("it leaves such heads to the flash kernels");
  if (problem.flops() < kFewFlops) return Offer::decline("the problem is too small");
  if (!fits_in_slabs(problem)) return Offer::decline("the scores would take too many slabs");

  const Stages stages(problem);
  Variant all;
  for (const Problem& step : stages.problems()) {
    const Variant own = best_for(step, device).variant;
    all.workspace_bytes = std::max(all.workspace_bytes, own.workspace_bytes);
    all.uses_tensor_cores |= own.uses_tensor_cores;
  }
  all.workspace_bytes += stages.temporary_bytes();
  return {{all}, {}};
}

Launcher prepare(const Attention& problem, int /*variant*/, Gpu& gpu) {
  const Stages stages(problem);
  std::vector<Launcher> steps;
  steps.reserve(stages.problems().size());
  for (const Problem& step : stages.problems())
    steps.push_back(best_for(step, gpu.description()).prepare(step, gpu));
  return stages.launcher(std::move(steps));
}

}  // namespace

const Engine& staged_attention() {
  static const GpuEngine<Attention> kEngine({6, "staged_attention", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::attention
