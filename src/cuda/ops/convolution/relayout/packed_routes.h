// Ways to restate a convolution, so that a tensor-core engine may accept it.
#pragma once

#include "cuda/gemm/relayout/packing.h"
#include "problem/convolution.h"

namespace glassdnn::cuda::convolution {

struct Route {
  Convolution packed;
  std::vector<Packing> packings;
  bool is_mirrored = false;  // x and y have changed places, also in the packings.
};

// What to try, in order. docs/kernels/convolution.md lists them.
std::vector<Route> routes_for(const Convolution& problem);

}  // namespace glassdnn::cuda::convolution
