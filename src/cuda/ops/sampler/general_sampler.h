// Shared by host and device code.
#pragma once

#include "cuda/device/strided_index.h"

namespace glassdnn::cuda::sampler {

constexpr int kSampleThreads = 256;
constexpr int kScatterThreads = 512;
// A run is the points that a warp scatters together, and that share one bounding box.
constexpr int kRunPoints = 32;

struct ImageStrides {
  long long image, channel, row, column;
};

struct SamplerShape {
  long long images, points;  // The points of one image.
  long long point_columns;
  int channels, rows, columns;  // Of x.
  ImageStrides x, output, dx;   // The output is y or dy.
};

struct SamplerOperands {
  void *x, *output, *grid, *dx, *dgrid;
  Blend blend, grid_blend;
};

// Pixels, with both ends included.
struct alignas(16) PixelBox {
  int top, left, bottom, right;
};

// How blocks divide a plane of dx.
struct ScatterTiles {
  int rows, columns;  // Of a tile.
  int down, across;   // The number of tiles.
  int bits;           // Of each term, which leaves room to add one from every point.
};

}  // namespace glassdnn::cuda::sampler
