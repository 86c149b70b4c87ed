// Applies a pointwise expression to an operand on its way to the tensor cores. wgmma reads the
// operand from shared memory, so the consumers rewrite a stage there, while the wgmmas of the stage
// before run. Macros, unless there is no prologue: PROLOGUE, and the types PROLOGUE_INPUTS.
#pragma once

#include "cuda/device/element_vector.cuh"
#include "cuda/device/mma.cuh"
#include "cuda/device/pipeline.cuh"
#include "cuda/expression/evaluate.cuh"
#include "cuda/gemm/prologue/prologue_parameters.h"

using glassdnn::cuda::PrologueParameters;

// The 8 channels that a thread needs of each of these inputs.
template <class... Types>
struct ChannelInputs {
  __device__ void load(const void* const*, int) {}
  template <int kWhich>
  __device__ float at(int lane) const = delete;
};
template <class T, class... Rest>
struct ChannelInputs<T, Rest...> {
  static constexpr int kLanes = 16 / sizeof(T);

  ElementVector<T, kLanes> runs[8 / kLanes];
  ChannelInputs<Rest...> rest;

  __device__ void load(const void* const* data, int channel) {
#pragma unroll
    for (int run = 0; run < 8 / kLanes; ++run)
      runs[run].load_through_l1(*data, channel + run * kLanes);
    rest.load(data + 1, channel);
  }
  template <int kWhich>
  __device__ float at(int lane) const {
    if constexpr (kWhich == 0) {
      return runs[lane / kLanes][lane % kLanes];
    } else {
      return rest.template at<kWhich - 1>(lane);
    }
  }
};

#ifdef PROLOGUE

constexpr bool kHasPrologue = true;

// One element, as the expression sees it.
struct PrologueSite {
  const ChannelInputs<PROLOGUE_INPUTS>& inputs;
  int lane;
  float value;

  template <int kSlot>
  __device__ float input(Slot<kSlot>) const {
    if constexpr (kSlot == 0) {
      return value;
    } else {
      return inputs.template at<kSlot - 1>(lane);
    }
  }
  __device__ void result(Slot<0>, float result) { value = result; }
};

__device__ __forceinline__ float apply_prologue(
    PrologueSite element, [[maybe_unused]] const PrologueParameters& scalars) {
  PROLOGUE
  return element.value;
}

// Rewrites kLines K-major lines, which hold 64 channels from `first_channel` on. kWarpgroups call
// it together: the caller's alone, or both. The zeros that TMA gave for padding must stay, so lines
// that are not `is_real(line)` are left as they are, and so are channels past the last.
template <int kLines, int kWarpgroups, class IsReal>
__device__ void run_prologue(const PrologueParameters& p, u32 lines, int first_channel,
                             IsReal is_real) {
  constexpr int kThreads = kWarpgroups * kWarpgroupThreads, kRound = kThreads / 8;
  constexpr int kBatch = 4;  // Loads in flight.
  const int own_line = threadIdx.x % kThreads / 8, octet = threadIdx.x % 8;
  const int channel = first_channel + 8 * octet;
  const u32 own = lines + own_line * glassdnn::cuda::kLineBytes + (octet ^ own_line % 8) * 16;
  ChannelInputs<PROLOGUE_INPUTS> inputs;
  inputs.load(p.inputs, min(channel, p.channels - 8));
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
      using Octet = ElementVector<ELEMENT, 8>;
      const Octet given{{{words[i].x, words[i].y, words[i].z, words[i].w}}};
      const Octet made = Octet::of([&](int lane) {
        return apply_prologue({inputs, lane, given[lane]}, p);
      });
      // Branches would keep the vectors from overlapping, and a warp has its scheduler to itself.
      const int wanted = exists(i) & (channel < p.channels) & is_real(line(i) + own_line);
      const u32* bits = made.bits.words;
      asm volatile(
          "{ .reg .pred wanted; setp.ne.b32 wanted, %5, 0;\n"
          "@wanted st.shared.v4.b32 [%0], {%1, %2, %3, %4}; }" ::"r"(address(i)),
          "r"(bits[0]), "r"(bits[1]), "r"(bits[2]), "r"(bits[3]), "r"(wanted)
          : "memory");
    }
  }
  publish_shared_writes();
  // Barriers 1 and 2 are the two warpgroups' own.
  const int barrier = kWarpgroups == 1 ? warp_index() / kWarpgroupWarps + 1 : 3;
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(kThreads) : "memory");
}

#else

constexpr bool kHasPrologue = false;

template <int kLines, int kWarpgroups, class IsReal>
__device__ void run_prologue(const PrologueParameters&, u32, int, IsReal) {}

#endif
