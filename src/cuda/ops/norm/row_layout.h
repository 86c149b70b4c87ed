#pragma once

#include <string>

#include "cuda/ops/norm/row_parameters.h"
#include "problem/norm.h"

namespace glassdnn::cuda::norm {

// A norm whose groups are contiguous rows, as the kernels of row_norm see it.
struct RowLayout {
  // The problem has whole axes.
  explicit RowLayout(const Norm& problem);

  // Empty if the problem has such a layout. Otherwise no other member is valid.
  std::string why_unsupported;

  int64_t samples = 1;
  int64_t rows = 1;  // Of one sample.
  int64_t length = 0;
  int lanes = 1;  // The elements of a vector.
  // The neighbouring elements that have the same scale and bias, or 0 if each column has its own.
  int64_t span = 0;
  // How many parameter gradients the kernel can sum along the way: none, or all that there are.
  int fused_gradients = 0;
  // By Norm::Operand, without their data.
  std::array<RowTensor, Norm::kOperandCount> tensors{};

  int64_t vectors() const { return length / lanes; }
};

}  // namespace glassdnn::cuda::norm
