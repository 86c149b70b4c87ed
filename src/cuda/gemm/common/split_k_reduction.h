#pragma once

#include "cuda/gemm/epilogue/epilogue.h"
#include "cuda/gpu.h"

namespace glassdnn::cuda {

// Finishes a split-K GEMM: adds the partial sums in a fixed order, and applies the epilogue.
//
// The workspace starts with `splits` dense arrays of sums, each [pixel][channel] as the epilogue
// numbers them. With a `pitch`, pixels lie that many sums apart instead.
class SplitKReduction {
 public:
  static constexpr size_t kMaxWorkspaceBytes = 48 << 20;

  // `type` is that of the GEMM's operands.
  static size_t workspace_bytes(DataType type, const Tensor& result, int64_t splits);
  static int64_t most_splits(DataType type, const Tensor& result);

  SplitKReduction(const Epilogue& epilogue, int64_t splits, Gpu& gpu, int64_t pitch = 0);
  void launch(const Arguments& arguments) const;

 private:
  Kernel kernel_;
  LaunchShape shape_;
  Epilogue epilogue_;
  Divisor pitch_;
  int vectors_ = 0;
  int splits_;
  int teams_ = 1;
};

}  // namespace glassdnn::cuda
