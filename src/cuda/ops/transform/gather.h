// The host side of cuda/ops/transform/gather.cu, which pads tensors and unfolds their windows.
#pragma once

#include <vector>

#include "base/tensor.h"
#include "cuda/gpu.h"
#include "cuda/ops/transform/gather_parameters.h"

namespace glassdnn::cuda::transform {

class Gather {
 public:
  // The element of x that y[i] takes has, along one axis, the coordinate origin + sum(steps * i).
  struct Coordinate {
    int64_t origin;
    Dims steps;
  };

  // `coordinates` has an entry for each axis of x.
  Gather(const Tensor& x, const Tensor& y, const std::vector<Coordinate>& coordinates,
         bool accumulates, Gpu& gpu);

  void launch(void* x, void* y, Blend blend, void* stream) const;

 private:
  GatherParameters parameters_{};
  LaunchShape shape_;
  Kernel kernel_;
};

}  // namespace glassdnn::cuda::transform
