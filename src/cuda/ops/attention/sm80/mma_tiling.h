// The tiles of the attention kernels on mma.sync.
#pragma once

#include "cuda/ops/attention/common/common.h"
#include "cuda/runtime/kernel.h"
#include "plan/engine.h"

namespace glassdnn::cuda::attention {

enum class MmaKernel : uint8_t {
  kForward,
  kQueryGradient,
  kKeyGradient,
  kValueGradient,
  kKeyAndValueGradients,
  kBiasGradient,
};

// Why these kernels cannot take the problem on this GPU, or an empty string.
std::string why_unsupported_by_mma(const Attention& problem, const DeviceDescription& device);

// A head size as the kernels pad it.
int padded_width(int64_t size);

// mma_tiles.cuh explains the members.
struct AttentionTiling {
  MmaKernel kernel;
  int warps = 4, slabs = 1, step = 64;

  int rows() const { return warps * slabs * 16; }
  // Whether a thread's accumulators and scores leave it enough registers for the rest.
  bool fits_registers(const Attention& problem) const;
  int shared_bytes(const Attention& problem) const;
  // A copy with the step, and then the number of warps, halved until it fits the GPU.
  AttentionTiling fitted(const Attention& problem, const DeviceDescription& device) const;

  KernelSpec spec(const Attention& problem) const;
  LaunchShape shape(const Attention& problem, int64_t blocks) const;
};

}  // namespace glassdnn::cuda::attention
