// Shared by host and device code.
//
// An epilogue sees the result as pixels of channels. One axis holds the channels, and the others
// number the pixels. For a GEMM, channels are N and pixels are M.
#pragma once

#include "cuda/device/divisor.h"
#include "cuda/expression/scalars.h"

namespace glassdnn::cuda {

constexpr int kMaxPixelAxes = 7;

// How a tensor's offset depends on the pixel.
enum PixelSpacing { kSameForAll, kEvenlySpaced, kSpacedByAxes };

// What becomes of the values that a tensor gets from the expression. A channel's total is the sum
// over all pixels, and a pixel's total that over all channels.
enum PortRole { kStored, kChannelTotal, kPixelTotal };

struct EpilogueTensor {
  void* data;
  long long channel_stride;
  long long pixel_strides[kMaxPixelAxes];
};

// This must come last in any struct that holds it, because device code declares only the tensors
// that it uses.
struct EpilogueParameters {
#ifdef __CUDACC__
  static constexpr int kTensors = EPILOGUE_TENSORS;
#else
  static constexpr int kTensors = 27;
#endif

  ExpressionScalars scalars;
  long long pixels;
  int channels;
  Divisor channel_count;              // `channels`, for division.
  Divisor pixel_axes[kMaxPixelAxes];  // Innermost first.
  // The expression's outputs, and then its inputs. If the expression uses
  // coordinates, pseudo-tensors follow whose offset is the coordinate: one for each axis, and one
  // for the plane.
  EpilogueTensor tensors[kTensors];
};

}  // namespace glassdnn::cuda
