// The backward pass of a norm. A team keeps its columns and walks down the rows, so that each
// thread sums its part of the parameter gradients in registers. Macros: those of row_team.cuh, RMS,
// MOST_THREADS, STAGED, and the types X_TYPE, DY_TYPE, RESULT_TYPE, SCALE_TYPE, SCALE_GRADIENT_TYPE
// and BIAS_GRADIENT_TYPE, which are void for absent tensors.
#include "cuda/device/mma.cuh"
#include "cuda/ops/norm/row_team.cuh"

// The queue of rows, and at the end the table in which teams add up their columns.
extern __shared__ uint4 shared[];

constexpr bool kHasScaleGradient = !kSame<SCALE_GRADIENT_TYPE, void>;
constexpr bool kHasBiasGradient = !kSame<BIAS_GRADIENT_TYPE, void>;
constexpr int kGradients = kHasScaleGradient + kHasBiasGradient;

// A thread's columns of one parameter gradient.
struct ColumnSums {
  float at[STEPS][LANES] = {};

  // Adds up the block's teams, and writes a row of the partials. All threads call it.
  __device__ void save(const RowNormParameters& p, const Member& member, float* partial) const {
    float* table = reinterpret_cast<float*>(shared);  // [team][rank][lane]
    const int team_columns = p.team_threads.value * LANES;
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      if (p.teams == 1) {
        float* own = partial + (member.first_vector + step * WIDTH) * LANES;
        if (member.has(step)) copy(at[step], own);
        continue;
      }
      __syncthreads();
      copy(at[step], table + threadIdx.x * LANES);
      __syncthreads();
      for (int column = threadIdx.x; column < team_columns; column += blockDim.x) {
        float total = 0;
        for (int team = 0; team < p.teams; ++team) total += table[team * team_columns + column];
        constexpr int kStepColumns = WIDTH * LANES;
        const int place =
            (column / kStepColumns * STEPS + step) * kStepColumns + column % kStepColumns;
        if (place < p.vectors * LANES) partial[place] = total;
      }
    }
  }

 private:
  __device__ static void copy(const float (&from)[LANES], float* to) {
    using Piece = Vector<float, (LANES > 4 ? 4 : LANES)>;
#pragma unroll
    for (int first = 0; first < LANES; first += 4) {
      Piece piece;
      memcpy(&piece, from + first, sizeof piece);
      *reinterpret_cast<Piece*>(to + first) = piece;
    }
  }
};

struct Statistics {
  float mean = 0, inverse_deviation = 0;

  __device__ Statistics(const RowNormParameters& p, const Member& member, u32 row) {
    if (row >= p.rows) return;
    if (!RMS) mean = member.statistic(p.mean, row);
    inverse_deviation = member.statistic(p.inverse_deviation, row);
  }

  __device__ float normalized(float x) const { return (x - mean) * inverse_deviation; }
};

// Brings a team's rows of x and dy to its registers. If STAGED, vectors have 16 bytes, and the next
// row is on its way to shared memory while the team works on this one. Each thread reads only the
// vectors that it asked for, which needs no barrier.
class RowQueue {
 public:
  __device__ RowQueue(const RowNormParameters& p, const Member& member, u32 first_row)
      : p_(p), member_(member) {
    if constexpr (STAGED) request(first_row);
  }

  // Rows past the last are zeros.
  __device__ void take(u32 row, u32 next_row, HeldRow<X_TYPE>& x, HeldRow<DY_TYPE>& dy) const {
    if constexpr (STAGED) {
      wait_for_copies<0>();
#pragma unroll
      for (int step = 0; step < STEPS; ++step) {
        x.vectors[step] = *reinterpret_cast<PackedVector<X_TYPE, LANES>*>(slot(step, 0));
        dy.vectors[step] = *reinterpret_cast<PackedVector<DY_TYPE, LANES>*>(slot(step, 1));
      }
      request(next_row);
    } else {
      x.load(member_, p_.x, row, row < p_.rows);
      dy.load(member_, p_.dy, row, row < p_.rows);
    }
  }

 private:
  // Shared memory is [warp][step][tensor][lane].
  __device__ static uint4* slot(int step, int tensor) {
    const int warp = threadIdx.x / kWarpLanes, lane = threadIdx.x % kWarpLanes;
    return shared + ((warp * STEPS + step) * 2 + tensor) * kWarpLanes + lane;
  }

  __device__ void request(u32 row) const {
    const X_TYPE* x = member_.share_of<X_TYPE>(p_.x, row);
    const DY_TYPE* dy = member_.share_of<DY_TYPE>(p_.dy, row);
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      const bool exists = row < p_.rows && member_.has(step);
      copy_async(shared_address(slot(step, 0)), x + step * WIDTH * LANES, exists);
      copy_async(shared_address(slot(step, 1)), dy + step * WIDTH * LANES, exists);
    }
    commit_copies();
  }

  const RowNormParameters& p_;
  const Member& member_;
};

extern "C" __global__ void __launch_bounds__(MOST_THREADS)
    row_backward(const __grid_constant__ RowNormParameters p) {
  const Member member(p);
  TeamSums<kGradients == 0> team(p, member);
  const u32 stride = p.parts.value * p.teams;
  u32 row = member.part * p.teams + member.team;
  if (blockIdx.x < p.early_blocks && row < p.rows) {
    member.prefetch<X_TYPE>(p.x, row);
    member.prefetch<DY_TYPE>(p.dy, row);
  }
  wait_for_prior_kernels();

  const RowQueue queue(p, member, row);
  ColumnSums scale_sums, bias_sums;
  Statistics next(p, member, row);
  // All teams run the same number of iterations. One without a row holds zeros, and stores nothing.
  for (; row - member.team < p.rows; row += stride) {
    const bool exists = row < p.rows;
    HeldRow<X_TYPE> x;
    HeldRow<DY_TYPE> dy;
    queue.take(row, row + stride, x, dy);
    const RowParameters<SCALE_TYPE> scales(p, member, p.scale, exists ? row : 0);
    const Statistics statistics = next;
    next = Statistics(p, member, row + stride);

    // Of g * normalized x and of g, where g is dy * scale.
    float sums[RMS ? 1 : 2] = {};
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      const auto scale = scales[step];
#pragma unroll
      for (int lane = 0; lane < LANES; ++lane) {
        const float product = dy[step][lane] * statistics.normalized(x[step][lane]);
        scale_sums.at[step][lane] += product;
        bias_sums.at[step][lane] += dy[step][lane];
        sums[0] += product * scale.at(lane, 1);
        if constexpr (!RMS) sums[1] += dy[step][lane] * scale.at(lane, 1);
      }
    }
    team.sum(sums);
    x.keep_packed(p);
    dy.keep_packed(p);
    if (!exists) continue;

    const float slope = sums[0] * p.inverse_length;
    const float shift = RMS ? 0 : sums[!RMS] * p.inverse_length;
    member.store<RESULT_TYPE>(p.result, row, [&](int step) {
      return [&, step, scale = scales[step]](int lane) {
        const float gradient = dy[step][lane] * scale.at(lane, 1) - shift;
        return (gradient - slope * statistics.normalized(x[step][lane])) *
               statistics.inverse_deviation;
      };
    });
  }

  // The last prefetch zero-fills the memory that the table reuses, so it must finish first.
  wait_for_copies<0>();
  const i64 length = p.vectors * LANES;
  float* partial =
      p.partials + (i64(member.sample) * p.parts.value + member.part) * kGradients * length;
  if constexpr (kHasScaleGradient) scale_sums.save(p, member, partial);
  if constexpr (kHasBiasGradient) bias_sums.save(p, member, partial + kHasScaleGradient * length);
}

template <class T>
__device__ void write_gradient(const RowTensor& gradient, int sample, int column, float value) {
  if constexpr (!kSame<T, void>) {
    const u64 offset = sample * gradient.sample_stride + u64(column) * gradient.inner_stride;
    *reinterpret_cast<T*>(static_cast<char*>(gradient.data) + offset) = narrow<T>(value);
  }
}

// A block sums some columns of one sample's partials. Its warps take the parts round-robin.
extern "C" __global__ void __launch_bounds__(kGradientSumThreads)
    row_gradient_sums(const __grid_constant__ GradientSumParameters p) {
  constexpr int kSummingWarps = kGradientSumThreads / kGradientSumColumns;
  const int gradient = blockIdx.y;
  int sample = blockIdx.x;
  const int column =
      p.column_blocks.divmod(sample) * kGradientSumColumns + threadIdx.x % kGradientSumColumns;
  const i64 part_stride = i64(kGradients) * p.length;
  const float* first = p.partials + i64(sample) * p.parts * part_stride + gradient * p.length;
  wait_for_prior_kernels();

  Sum<float> total{};
  if (column < p.length) {
    // The loads of a batch are in flight together.
    constexpr int kBatch = 9;
    for (int part = threadIdx.x / kGradientSumColumns; part < p.parts;
         part += kBatch * kSummingWarps) {
      float terms[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        terms[i] = first[min(part + i * kSummingWarps, p.parts - 1) * part_stride + column];
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i)
        total.value += part + i * kSummingWarps < p.parts ? terms[i] : 0;
    }
  }
  __shared__ Sum<float> scratch[kGradientSumThreads];
  scratch[threadIdx.x] = total;
  __syncthreads();
  if (threadIdx.x >= kGradientSumColumns || column >= p.length) return;
  total = reduce_column(scratch, kSummingWarps, kGradientSumColumns, threadIdx.x);
  if (kHasScaleGradient && gradient == 0) {
    write_gradient<SCALE_GRADIENT_TYPE>(p.scale_gradient, sample, column, total.value);
  } else {
    write_gradient<BIAS_GRADIENT_TYPE>(p.bias_gradient, sample, column, total.value);
  }
}
