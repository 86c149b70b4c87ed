#pragma once

#include <optional>

#include "cuda/gpu.h"
#include "cuda/ops/attention/common/common.h"

namespace glassdnn::cuda::attention {

// Follows the tensor cores' results, and does nothing without a band: see spoiled_rows.cu.
class SpoiledRowsStep {
 public:
  // Each `group_rows` rows of a result meet the same tiles.
  SpoiledRowsStep(const Attention& problem, int group_rows, Gpu& gpu);
  void launch(const AttentionParameters& parameters, const Arguments& arguments) const;

 private:
  std::optional<Kernel> kernel_;
  LaunchShape shape_;
  int group_rows_;
};

}  // namespace glassdnn::cuda::attention
