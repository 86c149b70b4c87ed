#pragma once

#include "cuda/gemm/common/gemm_parameters.h"
#include "cuda/gemm/epilogue/epilogue.h"

namespace glassdnn::cuda {

// A Matmul in the kernels' terms. N is the denser of the result's last two axes, and M is the
// other; the epilogue calls them channels and pixels. The M operand is M x K, and the N operand is
// N x K. Innermost batch axes that share one N operand are folded into M.
struct Gemm {
  // The axis along which an operand consists of aligned 16-byte vectors, if any.
  enum class Layout : uint8_t { kNone, kKMajor, kMnMajor };

  struct Operand {
    int id;  // Its index in Arguments::operands.
    int alignment;
    int64_t extent, stride, k_stride;
    int64_t segment_stride = 0;
  };

  // `swaps_operands` exchanges the roles of M and N.
  explicit Gemm(const Matmul& problem, bool swaps_operands = false);

  int64_t m() const { return operands[kMOperand].extent; }
  int64_t n() const { return operands[kNOperand].extent; }
  int vector_elements() const { return kFullAlignment / size_of(type); }
  Layout layout_of(int which) const;
  bool has_k_major_layout(int which) const { return layout_of(which) == Layout::kKMajor; }
  // Why kernels with 16-byte copies and 32-bit indices cannot run it, or empty if they can.
  std::string why_unsupported_layout() const;
  OperandMatrix matrix_of(int which) const;
  BatchAxes<2> operand_batches() const;
  size_t workspace_bytes(int64_t splits) const;

  DataType type;
  std::array<Operand, 2> operands{};  // By BatchTensor.
  int64_t k;
  // The reduction may continue over several matrices of K terms each. Only the Hopper kernel
  // supports that.
  int64_t segments = 1;
  int64_t batches = 1;
  BatchAxes<5> batch{};
  std::array<int, 3> limit_ids{};
  Dims order;  // For the Epilogue.
  int64_t most_splits;
  int most_rows = 256;  // Of a Hopper tile.
  double bytes;         // Of all tensors.
  // The instructions that the epilogue takes for each result, roughly.
  int epilogue_cost;
  bool has_prologue;
  bool has_totals;
  bool has_pixel_terms;  // Whether the epilogue reads tensors that vary along M.
};

}  // namespace glassdnn::cuda
