// Shared by host and device code.
#pragma once

namespace glassdnn::cuda {

struct PrologueParameters {
  const void* inputs[4];       // Each is a dense vector over the channels.
  unsigned long long bits[4];  // As in ExpressionScalars.
  int channels;
};

}  // namespace glassdnn::cuda
