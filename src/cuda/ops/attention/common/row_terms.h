#pragma once

#include "cuda/gpu.h"
#include "cuda/ops/attention/common/common.h"

namespace glassdnn::cuda::attention {

// The first step of a backward pass. It leaves RowTerms at the start of the workspace.
class RowTermsStep {
 public:
  static size_t workspace_bytes(const Attention& problem);

  RowTermsStep(const Attention& problem, Gpu& gpu);
  void launch(const AttentionParameters& parameters, const Arguments& arguments) const;

 private:
  Kernel kernel_;
  LaunchShape shape_;
};

}  // namespace glassdnn::cuda::attention
