// Applies a pointwise expression to a 16-bit operand on its way to the tensor cores. Macros, unless
// there is no prologue: PROLOGUE, and the types PROLOGUE_INPUTS.
#pragma once

#include "cuda/device/element_vector.cuh"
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

// The prologue for 8 neighbouring channels.
class Prologue {
 public:
  // Channels past the last get those of the last 8.
  __device__ Prologue(const PrologueParameters& p, int channel) : p_(p) {
    inputs_.load(p.inputs, min(channel, p.channels - 8));
  }

  __device__ uint4 operator()(uint4 words) const {
    using Octet = ElementVector<ELEMENT, 8>;
    const Octet given{{{words.x, words.y, words.z, words.w}}};
    const Octet made = Octet::of([&](int lane) {
      return apply_prologue({inputs_, lane, given[lane]}, p_);
    });
    const u32* bits = made.bits.words;
    return {bits[0], bits[1], bits[2], bits[3]};
  }

 private:
  const PrologueParameters& p_;
  ChannelInputs<PROLOGUE_INPUTS> inputs_;
};

#else

constexpr bool kHasPrologue = false;

struct Prologue {
  __device__ Prologue(const PrologueParameters&, int) {}
  __device__ uint4 operator()(uint4 words) const { return words; }
};

#endif

// Branches would keep the vectors from overlapping.
__device__ inline void store_shared_vector_if(bool wanted, u32 address, uint4 words) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.b32 wanted, %5, 0;\n"
      "@wanted st.shared.v4.b32 [%0], {%1, %2, %3, %4}; }" ::"r"(address),
      "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w), "r"(int(wanted))
      : "memory");
}
