#pragma once

#include "cudnn.h"

namespace glassdnn::api {

// Whether fp32 may be rounded to TF32. cuDNN 7 had neither TF32 nor a math type that forbids it, so
// a descriptor that it made rounds only if the program allows conversion.
constexpr bool allows_tf32(cudnnMathType_t math, bool predates_tf32) {
  return predates_tf32 ? math == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION : math != CUDNN_FMA_MATH;
}

}  // namespace glassdnn::api
