#pragma once

#include "cuda/gemm/common/product_parameters.h"
#include "cuda/gemm/epilogue/epilogue.h"

namespace glassdnn::cuda {

// A Matmul in the kernels' terms. The result's channels are whichever of its last two axes is the
// denser. One factor then spans the channels, and the other the pixels. If all products along the
// innermost batch axes share the channel factor, they become one product of more pixels.
struct Product {
  // Which way a factor is made of aligned chunks of 16 bytes.
  enum class Chunks : uint8_t { kNone, kKMajor, kMnMajor };

  struct Factor {
    int operand;
    int alignment;
    int64_t extent, stride, depth_stride;
    int64_t segment_stride = 0;
  };

  // `swaps_factors` takes the other axis for the channels.
  explicit Product(const Matmul& problem, bool swaps_factors = false);

  int64_t pixels() const { return factors[kPixelFactor].extent; }
  int64_t channels() const { return factors[kChannelFactor].extent; }
  int chunk_elements() const { return kFullAlignment / size_of(type); }
  Chunks chunks_of(int factor) const;
  bool has_k_major_layout(int factor) const { return chunks_of(factor) == Chunks::kKMajor; }
  // Why kernels that copy chunks, and count in 32 bits, cannot take it. Or else empty.
  std::string obstacle_to_chunks() const;
  FactorMatrix matrix_of(int factor) const;
  BatchAxes<2> factor_batches() const;
  size_t workspace_bytes(int64_t splits) const;

  DataType type;
  std::array<Factor, 2> factors{};  // By BatchTensor.
  int64_t depth;
  // Sums may run over several matrices of that depth. Only the Hopper kernel can do so.
  int64_t segments = 1;
  int64_t batches = 1;
  BatchAxes<5> batch{};
  std::array<int, 3> limit_operands{};
  Dims order;  // For the Epilogue.
  int64_t most_splits;
  int most_rows = 256;  // Of a Hopper tile.
  double bytes;         // Of all tensors.
  // The instructions that the epilogue takes for each result, roughly.
  int epilogue_cost;
  bool has_pixel_terms;  // Whether the epilogue reads tensors that differ from pixel to pixel.
};

}  // namespace glassdnn::cuda
