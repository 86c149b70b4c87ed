// The host's side of toeplitz.cuh.
#pragma once

#include <optional>

#include "base/math.h"
#include "cuda/causal/launch.h"

namespace glassdnn::cuda::causal {

constexpr int kMmaVector = 8;

// About as many as a thread needs for the bands and the sums of the taps' gradients.
inline int filter_registers(const CausalConvolution& problem) {
  const int matrices = problem.is_forward() ? 1 : 2 + (problem.silu ? 1 : 0);
  return matrices * 4 * static_cast<int>(ceil_div(problem.taps(), 16) + 1);
}

inline std::optional<Offer> refusal_of_tensor_cores(const CausalConvolution& problem,
                                                    const DeviceDescription& device) {
  constexpr int kLeastTaps = 16;  // Shorter filters are not bound by fp32 arithmetic.
  if (device.architecture < 80) return Offer::decline("it needs Ampere or later");
  if (size_of(problem.x.type()) != 2) return Offer::decline("it takes fp16 and bf16 only");
  if (problem.taps() < kLeastTaps) return Offer::decline("it takes {} taps or more", kLeastTaps);
  return std::nullopt;
}

}  // namespace glassdnn::cuda::causal
