// A team of threads that holds one row of a norm in its registers. Macros:
//   SCOPE         A RowScope
//   WIDTH         The lanes of a warp that are in one team
//   LANES, STEPS  The elements of a vector, and a thread's vectors
//   SPANS         Whether a vector has one scale and bias, rather than one for each element
//
// Each warp has STEPS * WIDTH consecutive vectors, so a thread's lie at constant distances.
#pragma once

#include "cuda/device/element_vector.cuh"
#include "cuda/device/launch_order.cuh"
#include "cuda/device/reduce.cuh"
#include "cuda/ops/norm/row_parameters.h"
#if __CUDA_ARCH__ >= 900
#include "cuda/device/pipeline.cuh"
#endif

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::norm;

constexpr auto kScope = RowScope(SCOPE);

// A thread's place in the grid.
struct Member {
  int sample, part;
  int team;          // Within the block.
  int rank;          // Within the team's threads in this block.
  int block;         // Within the cluster.
  int first_vector;  // Within the row.
  int vectors_left;  // From there to the row's end.

  __device__ explicit Member(const RowNormParameters& p) {
    sample = kScope == RowScope::kCluster ? blockIdx.x / p.cluster_blocks : blockIdx.x;
    block = kScope == RowScope::kCluster ? blockIdx.x % p.cluster_blocks : 0;
    part = p.parts.divmod(sample);
    team = threadIdx.x;
    rank = p.team_threads.divmod(team);
    const u32 place = block * p.team_threads.value + rank;
    first_vector = place / WIDTH * (STEPS * WIDTH) + place % WIDTH;
    vectors_left = p.vectors - first_vector;
  }

  __device__ bool has(int step) const { return step * WIDTH < vectors_left; }

  // The inline PTX makes the compiler keep one base address, instead of an address for each step.
  __device__ char* row_of(const RowTensor& tensor, u32 row, u32 bytes = 0) const {
    char* place = static_cast<char*>(tensor.data) + u32(sample) * tensor.sample_stride + bytes;
    asm("mad.wide.u32 %0, %1, %2, %0;" : "+l"(place) : "r"(row), "r"(tensor.row_stride));
    __builtin_assume(__isGlobal(place));
    return place;
  }
  template <class T>
  __device__ T* share_of(const RowTensor& tensor, u32 row) const {
    return reinterpret_cast<T*>(row_of(tensor, row, first_vector * u32(sizeof(T) * LANES)));
  }
  __device__ float& statistic(const RowTensor& tensor, u32 row) const {
    return *reinterpret_cast<float*>(row_of(tensor, row));
  }

  template <class T>
  __device__ void prefetch(const RowTensor& tensor, u32 row) const {
    const T* share = share_of<T>(tensor, row);
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      if (has(step)) prefetch_to_l2(share + step * WIDTH * LANES);
    }
  }

  // Rounds value(step)(lane) to T.
  template <class T, class Value>
  __device__ void store(const RowTensor& tensor, u32 row, Value value) const {
    T* share = share_of<T>(tensor, row);
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      if (has(step))
        PackedVector<T, LANES>::of(value(step)).store(share, step * WIDTH, CachePolicy(false));
    }
  }
};

// A thread's vectors of one row. Those past its end are zeros.
template <class T>
struct HeldRow {
  PackedVector<T, LANES> vectors[STEPS] = {};

  __device__ void load(const Member& member, const RowTensor& tensor, u32 row, bool exists) {
    T* share = member.share_of<T>(tensor, row);
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      vectors[step].load_if(exists && member.has(step), share, step * WIDTH, CachePolicy(false));
    }
  }

  __device__ const PackedVector<T, LANES>& operator[](int step) const { return vectors[step]; }

  // Call between sweeps. It adds an opaque zero: if ptxas knew that the words stay the same, it
  // would keep their unpacked values, in twice the registers.
  __device__ void keep_packed(const RowNormParameters& p) {
#pragma unroll
    for (auto& vector : vectors) {
#pragma unroll
      for (u32& word : vector.words) word += sizeof(T) < 4 ? p.zero : 0;
    }
  }
};

// A thread's scales or biases, read through the L1 cache. If they are few, they are loaded along
// with the row, which hides their latency. Otherwise a vector's are loaded when they are needed.
template <class T>
class RowParameters {
 public:
  // Those of one vector. 32 bytes take two accesses.
  struct Values {
    static constexpr int kPieceLanes = SPANS ? 1 : sizeof(T) * LANES > 16 ? LANES / 2 : LANES;
    static constexpr int kPieces = SPANS ? 1 : LANES / kPieceLanes;
    ElementVector<T, kPieceLanes> pieces[kPieces];

    __device__ float at(int lane, float /*if_absent*/) const {
      return pieces[lane / kPieceLanes % kPieces][lane % kPieceLanes];
    }
  };

  __device__ RowParameters(const RowNormParameters& p, const Member& member,
                           const RowTensor& tensor, u32 row)
      : member_(member),
        span_vectors_(p.span_vectors),
        span_stride_(tensor.inner_stride),
        first_(SPANS ? member.row_of(tensor, row)
                     : reinterpret_cast<char*>(member.share_of<T>(tensor, row))) {
#pragma unroll
    for (int step = 0; step < STEPS && kHeld; ++step) held_[step] = load(step);
  }

  __device__ Values operator[](int step) const { return kHeld ? held_[step] : load(step); }

 private:
  static constexpr bool kHeld = STEPS * sizeof(Values) <= 32;

  __device__ Values load(int step) const {
    const u64 offset =
        SPANS ? u64(span_vectors_.quotient(member_.first_vector + step * WIDTH)) * span_stride_
              : step * WIDTH * LANES * sizeof(T);
    Values values;
#pragma unroll
    for (int i = 0; i < Values::kPieces && member_.has(step); ++i) {
      values.pieces[i].load_through_l1(first_ + offset, i * Values::kPieceLanes);
    }
    return values;
  }

  const Member& member_;
  const Divisor& span_vectors_;
  u32 span_stride_;
  const char* first_;
  Values held_[STEPS];
};

template <>
class RowParameters<void> {
 public:
  struct Values {
    __device__ float at(int /*lane*/, float if_absent) const { return if_absent; }
  };

  __device__ RowParameters(const RowNormParameters&, const Member&, const RowTensor&, u32) {}
  __device__ Values operator[](int) const { return {}; }
};

// Sums over a team, always in the same order. Every thread of the team calls each sum().
//
// Warps exchange through two alternating tables, so one barrier per round is enough: a warp reuses
// a table only after the next round, which every other warp joined after reading that table.
template <bool kOnlyTeamOfBlock>
class TeamSums {
 public:
  __device__ TeamSums(const RowNormParameters& p, const Member& member)
      : member_(member), warps_(p.team_threads.value / kWarpLanes), blocks_(p.cluster_blocks) {
#if __CUDA_ARCH__ >= 900
    if constexpr (kScope == RowScope::kCluster) {
      if (threadIdx.x < 2) filled(threadIdx.x).initialize(1);
      publish_barriers<kMostRowBlocks>();
    }
#endif
  }

  // Gives every thread the totals.
  template <int kCount>
  __device__ void sum(float (&values)[kCount]) {
    sum_in_warp(values);
    if constexpr (kScope != RowScope::kWarp) {
      const Entry* entries = exchange(values);
      const int count = kScope == RowScope::kCluster ? warps_ * blocks_ : warps_;
      for (float& value : values) value = 0;
#pragma unroll 1
      for (int entry = lane(); entry < count; entry += kWarpLanes) {
        for (int i = 0; i < kCount; ++i) values[i] += entries[entry].at[i];
      }
      sum_in_warp(values);
      ++round_;
    }
  }

 private:
  using Entry = Vector<float, 2>;

  __device__ static int lane() { return threadIdx.x % kWarpLanes; }

  template <int kCount>
  __device__ static void sum_in_warp(float (&values)[kCount]) {
#pragma unroll
    for (int distance = 1; distance < WIDTH; distance *= 2) {
      for (float& value : values) value += __shfl_xor_sync(~0U, value, distance);
    }
  }

  // Returns the sums of the team's warps.
  template <int kCount>
  __device__ const Entry* exchange(const float (&values)[kCount]) {
    __shared__ Entry tables[2][kWarpLanes * (kScope == RowScope::kCluster ? kMostRowBlocks : 1)];
    Entry* entries = tables[round_ % 2] + member_.team * warps_;
    Entry& own = entries[member_.block * warps_ + member_.rank / kWarpLanes];
    if constexpr (kScope == RowScope::kBlock) {
      for (int i = 0; i < kCount && lane() == 0; ++i) own.at[i] = values[i];
      if constexpr (kOnlyTeamOfBlock) {
        __syncthreads();
      } else {
        asm volatile("bar.sync %0, %1;" ::"r"(member_.team + 1), "r"(warps_ * kWarpLanes)
                     : "memory");
      }
    } else {
#if __CUDA_ARCH__ >= 900
      // Each warp writes to every block, and waits for its own block's table to fill. So no block
      // exits while a write to it is in flight.
      const Barrier barrier = filled(round_ % 2);
      if (threadIdx.x == 0) barrier.arrive_expecting(warps_ * blocks_ * sizeof values);
      for (int i = 0; i < kCount && lane() < blocks_; ++i) {
        send_word(lane(), shared_address(own.at + i), barrier, __float_as_uint(values[i]));
      }
      barrier.wait(round_ / 2 % 2);
#endif
    }
    return entries;
  }

#if __CUDA_ARCH__ >= 900
  __device__ static Barrier filled(int table) {
    __shared__ u64 barriers[2];
    return {shared_address(barriers + table)};
  }

  __device__ static void send_word(int block, u32 address, Barrier barrier, u32 word) {
    asm volatile(
        "{ .reg .b32 to, barrier;\n"
        "mapa.shared::cluster.u32 to, %1, %0; mapa.shared::cluster.u32 barrier, %2, %0;\n"
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [to], %3, [barrier]; }"
        :
        : "r"(block), "r"(address), "r"(barrier.address), "r"(word)
        : "memory");
  }
#endif

  const Member& member_;
  int warps_, blocks_;
  u32 round_ = 0;
};
