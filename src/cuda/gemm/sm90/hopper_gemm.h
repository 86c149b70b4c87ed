// The host's side of hopper_gemm.cuh. docs/kernels/matmul.md has the design.
#pragma once

#include "cuda/gemm/common/gemm.h"
#include "cuda/gpu.h"
#include "cuda/runtime/tensor_mapping.h"

namespace glassdnn::cuda {

// As in the kernels.
constexpr int kLineElements = 64;
constexpr int kLineBytes = 128;
constexpr int kPixelWriterBytes = 16 << 10;
constexpr int kWarpThreads = 32;
constexpr int kWarpgroupThreads = 128;
// To align the stages to 1024 bytes, and for the barriers.
constexpr int kSharedOverhead = 1024 + 512;
constexpr int kMaxStages = 12;

constexpr int line_elements(DataType type) { return kLineBytes / size_of(type); }
// The kernels' name for a LineOrder.
constexpr std::string_view line_order(bool is_k_major) {
  return is_k_major ? "kKMajor" : "kMnMajor";
}

// Why wgmma cannot multiply this type, or empty if it can.
std::string why_unsupported_by_wgmma(DataType type, bool allows_tf32,
                                     const DeviceDescription& device);

Offer offer_gemm(const Gemm& gemm, const DeviceDescription& device);

// One variant, fitted to a GEMM.
struct GemmLaunch {
  struct Tile {
    int rows, columns;
    bool is_cooperative = false;  // Otherwise ping-pong.
  };

  Tile tile;
  int stages;
  int64_t splits;
  std::array<bool, 2> is_k_major;  // The left operand, and the right.
  LaunchShape shape;
  TensorMapping left, right;
  HopperMatmulParameters parameters;

  // `spec` with the macros of hopper_gemm.cuh.
  KernelSpec configure(KernelSpec spec) const;
};

GemmLaunch plan_gemm(const Gemm& gemm, int variant, const DeviceDescription& device);
// With hopper_matmul.cu as the kernel.
Launcher prepare_gemm(const Gemm& gemm, const Epilogue& epilogue, int variant, Gpu& gpu);

}  // namespace glassdnn::cuda
