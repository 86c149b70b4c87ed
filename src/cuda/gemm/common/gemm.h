#pragma once

#include "cuda/gemm/common/gemm_parameters.h"
#include "cuda/gemm/epilogue/epilogue.h"

namespace glassdnn::cuda {

// A Matmul in the kernels' terms. The result's channels are whichever of its last two axes is the
// denser. One factor then spans the channels, and the other the pixels. If all products along the
// innermost batch axes share the channel factor, they become one product of more pixels.
struct Gemm {
  // Which way a factor is made of aligned chunks of 16 bytes.
  enum class Layout : uint8_t { kNone, kKMajor, kMnMajor };

  struct Operand {
    int id;  // Its index in Arguments::operands.
    int alignment;
    int64_t extent, stride, k_stride;
    int64_t segment_stride = 0;
  };

  // `swaps_operands` takes the other axis for the channels.
  explicit Gemm(const Matmul& problem, bool swaps_operands = false);

  int64_t m() const { return operands[kMOperand].extent; }
  int64_t n() const { return operands[kNOperand].extent; }
  int vector_elements() const { return kFullAlignment / size_of(type); }
  Layout layout_of(int which) const;
  bool has_k_major_layout(int which) const { return layout_of(which) == Layout::kKMajor; }
  // Why kernels that copy chunks, and count in 32 bits, cannot take it. Or else empty.
  std::string why_unsupported_layout() const;
  OperandMatrix matrix_of(int which) const;
  BatchAxes<2> operand_batches() const;
  size_t workspace_bytes(int64_t splits) const;

  DataType type;
  std::array<Operand, 2> operands{};  // By BatchTensor.
  int64_t k;
  // Sums may run over several matrices of that depth. Only the Hopper kernel can do so.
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
  bool has_pixel_terms;  // Whether the epilogue reads tensors that differ from pixel to pixel.
};

}  // namespace glassdnn::cuda
