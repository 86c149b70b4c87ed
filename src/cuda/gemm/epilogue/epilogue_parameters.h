// Shared by host and device code.
//
// An epilogue sees the result as pixels of channels. One axis holds the channels, and the others
// number the pixels. For a matrix product, those are usually the columns and the rows.
#pragma once

#include "cuda/device/activation_parameters.h"
#include "cuda/device/divisor.h"
#include "cuda/expression/scalars.h"

namespace glassdnn::cuda {

constexpr int kMaxPixelAxes = 7;

// How a tensor's offset depends on the pixel.
enum PixelSpacing { kSameForAll, kEvenlySpaced, kSpacedByAxes };

struct EpilogueTensor {
  void* data;
  long long channel_stride;
  long long pixel_strides[kMaxPixelAxes];
};

// It is a kernel's last parameter or the end of that, because kernels declare only the tensors that
// they have.
struct EpilogueParameters {
#ifdef __CUDACC__
  static constexpr int kTensors = EPILOGUE_TENSORS;
#else
  static constexpr int kTensors = 27;
#endif

  double alpha;
  double beta;
  double bias_scale;
  ActivationParameters activation;
  ExpressionScalars scalars;
  int channels;
  Divisor channel_count;              // The same.
  Divisor pixel_axes[kMaxPixelAxes];  // Innermost first.
  // The outputs, the expression's inputs, the addend and the bias. If the expression uses
  // coordinates, then one for each axis and one for the plane follow, whose offsets are those.
  EpilogueTensor tensors[kTensors];
};

}  // namespace glassdnn::cuda
