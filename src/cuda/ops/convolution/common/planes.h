// Views in which the pixels of an image's channel are one axis, a plane.
#pragma once

#include <optional>

#include "problem/convolution.h"

namespace glassdnn::cuda::convolution {

// `tensor` with one spatial axis, if its strides allow merging them.
std::optional<Tensor> flattened(const Tensor& tensor);

// The same problem on one spatial axis, if the filter is 1x1 and every tensor allows it.
std::optional<Convolution> as_pointwise(Convolution problem);

inline bool is_planar(const Tensor& flat) { return flat.stride(2) == 1; }

}  // namespace glassdnn::cuda::convolution
