// The host's side of hopper_gemm.cuh. docs/kernels/matmul.md has the design.
#pragma once

#include "cuda/gemm/common/gemm.h"
#include "cuda/gemm/sm90/hopper_launch.h"
#include "cuda/gpu.h"
#include "cuda/runtime/tensor_mapping.h"

namespace glassdnn::cuda {

// Why wgmma cannot multiply this type, or empty if it can.
std::string why_unsupported_by_wgmma(DataType type, bool allows_tf32,
                                     const DeviceDescription& device);

Offer offer_gemm(const Gemm& gemm, const DeviceDescription& device);

// One variant, fitted to a GEMM.
struct GemmLaunch {
  HopperConfig config;
  int64_t splits;
  LaunchShape shape;
  TensorMapping left, right;
  HopperMatmulParameters parameters;
};

GemmLaunch plan_gemm(const Gemm& gemm, int variant, const DeviceDescription& device);
// With hopper_matmul.cu as the kernel.
Launcher prepare_gemm(const Gemm& gemm, const Epilogue& epilogue, int variant, Gpu& gpu,
                      const Prologue& prologue = {});

}  // namespace glassdnn::cuda
