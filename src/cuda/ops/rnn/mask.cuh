// Dropout between layers. The mask is that of problem/dropout.h.
#pragma once

#include "cuda/ops/dropout/philox.cuh"
#include "cuda/ops/rnn/sweep.h"

// What dropout does to the eight elements around one of a layer's outputs.
class MaskPiece {
 public:
  __device__ MaskPiece(const glassdnn::cuda::rnn::Mask& mask, i64 row, i64 column)
      : mask_(mask),
        element_(mask.start + row * mask.stride + column),
        words_(philox(element_ / 8, mask.key[1], mask.key[0])) {}

  // For the element that is `next` further on.
  template <class Real>
  __device__ Real apply(Real value, int next = 0) const {
    const int place = element_ % 8 + next;
    const u32 word =
        place < 4 ? (place < 2 ? words_.x : words_.y) : (place < 6 ? words_.z : words_.w);
    return (word >> place % 2 * 16 & 0xFFFF) >= mask_.threshold ? value * Real(mask_.scale) : 0;
  }

 private:
  const glassdnn::cuda::rnn::Mask& mask_;
  u64 element_;
  uint4 words_;
};
