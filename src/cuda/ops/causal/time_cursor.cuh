// Tiles along time. Each slot of a tile holds one vector of consecutive positions. The first BEHIND
// slots are a halo, the next OWNED ones make results, and the rest are a halo again. Tiles overlap
// by their halos, so none depends on another.
//
// ALIGNED says that every vector is whole and aligned, or else in a gap.
#pragma once

#include "cuda/ops/causal/repair.cuh"

__device__ inline bool is_owned(int slot) { return slot >= BEHIND && slot < BEHIND + OWNED; }

__device__ inline int tiles_of_part(const TimeWalk& walk, i64 part) {
  return min(i64(walk.tiles_per_part), walk.tiles - part * walk.tiles_per_part);
}

// Where one vector of a channel's line lies in memory.
class VectorPlace {
 public:
  // `vector` counts from the start of the gap before the sample's sequence.
  __device__ VectorPlace(const Operands& p, const TimeWalk& walk, i64 channel, i64 sample,
                         u32 vector)
      : p_(p),
        sequence_(sample * sample_stride() + (CHANNELS_LAST ? channel : channel * p.length)),
        vector_(int(vector) - walk.gap) {}

  __device__ bool exists() const { return vector_ >= 0 && sequence_ < p_.elements; }

  // The channel's positions that come before this vector.
  __device__ i64 positions_before() const {
    return sequence_ / sample_stride() * p_.length + min(max(position(), i64(0)), i64(p_.length));
  }

  __device__ Extent extent() const {
    const int end = exists() ? min(p_.length - position(), i64(kVector)) : 0;
    return {vector_ == 0 ? phase() : 0, end, stride()};
  }

  __device__ const T* input(int index) const {
    return static_cast<const T*>(p_.inputs[index]) + offset(index < kRowsOfX ? kRowsOfX : 1);
  }
  __device__ T* output(int index) const {
    return static_cast<T*>(p_.outputs[index]) + offset(BACKWARD ? kRowsOfX : 1);
  }

  __device__ Packed load(int index) const {
    if constexpr (ALIGNED) return exists() ? *Packed::at(input(index), 0) : Packed{};
    return gather(input(index), extent());
  }

  // Starts a copy to shared memory.
  __device__ void fetch(int index, Packed* slot) const {
    if constexpr (ALIGNED) {
      copy_or_clear(exists(), slot, input(index));
    } else if (extent().is_one_access(input(index))) {
      start_staging(slot, Packed::at(input(index), 0));
    } else {
      *slot = load(index);
    }
  }

  __device__ void store(int index, Packed packed, bool wanted = true) const {
    if constexpr (ALIGNED) {
      if (wanted && exists()) *Packed::at(output(index), 0) = packed;
    } else if (wanted) {
      scatter(packed, output(index), extent());
    }
  }
  __device__ void store(const Values (&outputs)[kOutputs]) const {
#pragma unroll
    for (int index = 0; index < kOutputs; ++index) store(index, outputs[index].packed());
  }

 protected:
  __device__ i64 sample_stride() const { return i64(p_.channels) * p_.length; }

  const Operands& p_;
  i64 sequence_;  // Where it starts in y.
  int vector_;    // Negative in the gap.

 private:
  __device__ i64 stride() const { return CHANNELS_LAST ? p_.channels : 1; }
  // Vectors are aligned in y, not in their sequence, so that any length has few partial ones.
  __device__ int phase() const { return ALIGNED || CHANNELS_LAST ? 0 : u32(sequence_) % kVector; }
  __device__ i64 position() const { return i64(vector_) * kVector - phase(); }
  __device__ i64 offset(int rows) const { return sequence_ * rows + position() * stride(); }
};

// The place of one slot's vector, tile after tile.
class TimeCursor : public VectorPlace {
 public:
  __device__ TimeCursor(const Operands& p, const TimeWalk& walk, i64 channel, i64 part, int slot)
      : TimeCursor(p, walk, channel,
                   part * walk.tiles_per_part * OWNED + slot + walk.gap - BEHIND) {}

  __device__ void advance() {
    sequence_ += walk_.step_offset;
    vector_ += walk_.step_vectors;
    if (vector_ >= walk_.vectors) {
      sequence_ += sample_stride();
      vector_ -= walk_.pitch.value;
    }
  }

 private:
  __device__ TimeCursor(const Operands& p, const TimeWalk& walk, i64 channel, u64 place)
      : VectorPlace(p, walk, channel, place / walk.pitch.value, place % walk.pitch.value),
        walk_(walk) {}

  const TimeWalk& walk_;
};

__device__ inline Span span_of(const Operands& p, const TimeWalk& walk, i64 channel, i64 part) {
  return {TimeCursor(p, walk, channel, part, BEHIND).positions_before(),
          TimeCursor(p, walk, channel, part + 1, BEHIND).positions_before()};
}
