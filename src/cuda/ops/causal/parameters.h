// Shared by host and device code.
//
// Kernels see a channel's sequences as one line, with a gap of zeros before each. The gap is as
// long as the filters reach, so work may be cut anywhere, and no tap needs a mask.
#pragma once

#include "cuda/device/divisor.h"
#include "cuda/device/tensor_map.h"

namespace glassdnn::cuda::causal {

// What every kernel takes. Lengths and offsets are in elements.
struct Operands {
  // x (its three rows, if gated), then for the backward pass dy, then y if gated.
  const void* inputs[5];
  // Forward: y, then the gated y. Backward: dx (its three rows, if gated).
  void* outputs[3];
  const void *w, *bias, *projection;
  // Backward, each part of the line leaves one row of sums here: dw, dbias and dprojection, each in
  // its tensor's order.
  void* partials;
  long long partial_length;

  long long elements;  // Of y.
  int batch, channels, length;
};

// For kernels whose threads hold vectors of consecutive positions.
struct TimeWalk {
  int gap, vectors;  // In vectors: before a sequence, and in it.
  Divisor pitch;     // Their sum.
  // From one tile to the next: the offset of the whole sequences between them, and the rest.
  long long step_offset;
  int step_vectors;
  long long tiles;  // Of one channel.
  int parts, tiles_per_part;
};

// For the kernel whose threads hold vectors of consecutive channels.
struct ChannelWalk {
  int columns;  // Vectors in one position.
  int parts;
  int steps;  // Of one part, with its halos. A multiple of the taps.
};

// Channels last, with boxes of 64 positions by one sector of channels.
struct SectorMaps {
  TensorMap inputs[2], output;
};

struct GradientSums {
  void *dw, *dbias, *dprojection;
  long long dbias_start, dprojection_start;  // In a row of partial sums.
  int parts;
  int columns;  // Of one block: a power of two.
};

constexpr int kStreamThreads = 128;      // Of the two engines for short filters.
constexpr int kTransposedChannels = 16;  // One sector of each position.
constexpr int kToeplitzVectors = 128;    // Of a tile for the tensor cores.
constexpr int kSectorRowBytes = 2048;    // Of a box of SectorMaps.
constexpr int kSumThreads = 256;

}  // namespace glassdnn::cuda::causal
