#pragma once

#include <optional>

#include "cuda/gpu.h"
#include "cuda/ops/attention/common/common.h"

namespace glassdnn::cuda::attention {

// Runs after a tensor-core kernel, and does nothing without a band: see spoiled_rows.cu.
class SpoiledRowsStep {
 public:
  // Each group of `group_rows` result rows is computed from the same tiles.
  SpoiledRowsStep(const Attention& problem, int group_rows, Gpu& gpu);
  void launch(const AttentionParameters& parameters, const Arguments& arguments) const;

 private:
  std::optional<Kernel> kernel_;
  LaunchShape shape_;
  int group_rows_;
};

}  // namespace glassdnn::cuda::attention
