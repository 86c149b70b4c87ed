// Random access to a channel's line, for kernels whose threads take many vectors of a tile.
#pragma once

#include "cuda/device/mma.cuh"
#include "cuda/ops/causal/time_cursor.cuh"

// A VectorPlace for the ALIGNED case, in a third of the instructions.
class AlignedPlace {
 public:
  __device__ AlignedPlace(const Operands& p, const TimeWalk& walk, u32 channel, u32 sample,
                          u32 vector)
      : p_(p),
        sequence_((sample * p.channels + channel) * walk.vectors),
        vector_(vector - walk.gap),
        exists_(vector_ >= 0 && sample < p.batch) {}

  __device__ Packed load(int index) const { return exists_ ? *input(index) : Packed{}; }
  __device__ void fetch(int index, Packed* slot) const {
    copy_async(shared_address(slot), input(index), exists_);
  }
  __device__ void store(int index, Packed packed, bool wanted = true) const {
    Packed* to = static_cast<Packed*>(p_.outputs[index]) + offset(BACKWARD ? kRowsOfX : 1);
    store_whole(wanted && exists_, to, packed);
  }

 private:
  __device__ u32 offset(int rows) const { return sequence_ * rows + vector_; }
  __device__ const Packed* input(int index) const {
    return static_cast<const Packed*>(p_.inputs[index]) + offset(index < kRowsOfX ? kRowsOfX : 1);
  }

  const Operands& p_;
  u32 sequence_;
  int vector_;
  bool exists_;
};

// A channel's vectors in any order. The line and x have fewer than 2^31 of them. Vector 0 starts
// the first sequence.
class Line {
 public:
  __device__ Line(const Operands& p, const TimeWalk& walk, u32 channel)
      : p_(p), walk_(walk), channel_(channel) {}

  __device__ Either<ALIGNED, AlignedPlace, VectorPlace> operator[](int index) const {
    int sample = index + walk_.gap;
    const u32 vector = walk_.pitch.divmod(sample);
    return {p_, walk_, channel_, u32(sample), vector};
  }

 private:
  const Operands& p_;
  const TimeWalk& walk_;
  u32 channel_;
};
