// Shared by host and device code: how window kernels divide dense tensors among threads.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda {

constexpr int kPatchThreads = 128;

// A dense tensor is a stack of planes. Windows slide along rows and columns, never along `depth`,
// which holds the channels in channels-last pooling.
struct PlaneShape {
  int rows, columns, depth;
};

// Equal shapes are passed twice. If the compiler knew them to be equal, it would keep the offsets
// and the bounds tests of all loads in registers, for the stores.
struct PlaneShapes {
  PlaneShape x, output, dx;  // The output is y or dy.
};

// Some rows or columns, counted from the first that a thread owns.
struct Span {
  int begin, end;

  GLASSDNN_SHARED constexpr int size() const { return end - begin; }
  GLASSDNN_SHARED constexpr bool holds(int i) const { return begin <= i && i < end; }
};

// A window along one axis, where a thread owns `count` windows and `count * stride` inputs.
struct Slide {
  int window, stride, pad, count;

  bool operator==(const Slide&) const = default;
  GLASSDNN_SHARED constexpr Span own_outputs() const { return {0, count}; }
  GLASSDNN_SHARED constexpr Span own_inputs() const { return {0, count * stride}; }
  // The windows that hold one of the thread's inputs. The pad is smaller than the window.
  GLASSDNN_SHARED constexpr Span near_outputs() const {
    return {-((window - 1 - pad) / stride), (count * stride - 1 + pad) / stride + 1};
  }
  GLASSDNN_SHARED constexpr Span inputs_of(int output) const {
    return {output * stride - pad, output * stride - pad + window};
  }
  GLASSDNN_SHARED constexpr Span inputs_of(Span outputs) const {
    return {inputs_of(outputs.begin).begin, inputs_of(outputs.end - 1).end};
  }
};

// Numbers the threads, with the first member moving fastest. A band is a few rows of patches, which
// keeps a block's patches close together, so that the L1 cache serves what they share.
struct PatchGrid {
  Divisor depth_vectors, band_rows, columns, bands;
  int threads;
};

}  // namespace glassdnn::cuda
