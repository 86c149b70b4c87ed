// wgmma reads an operand from shared memory, so the consumers apply a prologue to a stage there,
// while the wgmmas of the stage before run.
#pragma once

#include "cuda/device/mma.cuh"
#include "cuda/device/pipeline.cuh"
#include "cuda/gemm/prologue/prologue.cuh"

// Rewrites kLines K-major lines, which hold 64 channels from `first_channel` on. kWarpgroups call
// it together: the caller's alone, or both. The zeros that TMA gave for padding must stay, so lines
// that are not `is_real(line)` are left as they are, and so are channels past the last.
template <int kLines, int kWarpgroups, class IsReal>
__device__ void run_prologue(const PrologueParameters& p, u32 lines, int first_channel,
                             IsReal is_real) {
  if constexpr (!kHasPrologue) return;
  constexpr int kThreads = kWarpgroups * kWarpgroupThreads, kRound = kThreads / 8;
  constexpr int kBatch = 4;  // Loads in flight.
  const int own_line = threadIdx.x % kThreads / 8, octet = threadIdx.x % 8;
  const int channel = first_channel + 8 * octet;
  const u32 own = lines + own_line * glassdnn::cuda::kLineBytes + (octet ^ own_line % 8) * 16;
  const Prologue prologue(p, channel);
#pragma unroll
  for (int first = 0; first < kLines; first += kBatch * kRound) {
    const auto line = [&](int i) { return first + i * kRound; };
    const auto address = [&](int i) { return own + line(i) * glassdnn::cuda::kLineBytes; };
    const auto exists = [&](int i) {
      return line(i) + (kLines % kRound == 0 ? 0 : own_line) < kLines;
    };
    uint4 words[kBatch] = {};
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (exists(i)) words[i] = load_shared_vector(address(i));
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const bool wanted = exists(i) & (channel < p.channels) & is_real(line(i) + own_line);
      store_shared_vector_if(wanted, address(i), prologue(words[i]));
    }
  }
  publish_shared_writes();
  // Barriers 1 and 2 are the two warpgroups' own.
  const int barrier = kWarpgroups == 1 ? warp_index() / kWarpgroupWarps + 1 : 3;
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(kThreads) : "memory");
}
