// Shared by host and device code.
#pragma once

namespace glassdnn::cuda::pooling {

// The vectors of Pooling::is_affine.
struct AffineOperands {
  const void *dy_factor, *x_factor, *term;

#ifdef __CUDACC__
  template <class Real>
  __device__ Real apply(long long channel, Real gradient, Real x) const {
    const auto own = [&](const void* vector) { return static_cast<const Real*>(vector)[channel]; };
    return own(dy_factor) * gradient + (own(x_factor) * x + own(term));
  }
#endif
};

}  // namespace glassdnn::cuda::pooling
