#pragma once

#include "cuda/gpu.h"
#include "cuda/ops/attention/common/common.h"

namespace glassdnn::cuda::attention {

// The last step of a backward pass: see coarse_rows.cu. It must follow a kernel of the same pass.
class CoarseRowsStep {
 public:
  CoarseRowsStep(const Attention& problem, Gpu& gpu);
  void launch(const AttentionParameters& parameters, const Arguments& arguments) const;

 private:
  Kernel kernel_;
  CoarseTeams teams_;
  LaunchShape shape_;
};

}  // namespace glassdnn::cuda::attention
