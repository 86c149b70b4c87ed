// The reductions of norms, on any strides. Sums are fp64, because a thread may have millions of
// terms. Macros: SUM (a NormSum), RMS, REAL, and each operand's type, which is void if it is
// absent.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/strided_walk.cuh"
#include "cuda/ops/norm/general_parameters.h"

using namespace glassdnn::cuda::norm;

using Parameters = NormSumParameters;
using Place = Offsets<Parameters::kCount>;
using Real = REAL;
constexpr auto kSum = NormSum(SUM);

struct Pair {
  double first, second;

  __device__ void merge(Pair other) {
    first += other.first;
    second += other.second;
  }
};

template <class T>
__device__ Real read_or(Real if_absent, const Parameters& p, int operand, const Place& at) {
  if constexpr (kSame<T, void>) {
    return if_absent;
  } else {
    return read<T>(p.data[operand], at.of[operand]);
  }
}

template <class T>
__device__ void write_if_present(const Parameters& p, int operand, const Place& at, double value) {
  if constexpr (!kSame<T, void>) write<T>(p.data[operand], at.of[operand], value);
}

// Statistics are summed relative to a group's first element, to avoid
// cancellation with a large mean.
__device__ double shift_of(const Parameters& p, const Place& origin) {
  return kSum == NormSum::kStatistics && !RMS ? read_or<X_TYPE>(0, p, Parameters::kX, origin) : 0;
}

__device__ Pair terms_at(const Parameters& p, const Place& at, double shift) {
  const Real x = read_or<X_TYPE>(0, p, Parameters::kX, at);
  if constexpr (kSum == NormSum::kStatistics) {
    return {x - shift, (x - shift) * (x - shift)};
  } else {
    const Real normalized = (x - read_or<MEAN_TYPE>(0, p, Parameters::kMean, at)) *
                            read_or<INVERSE_TYPE>(1, p, Parameters::kInverseDeviation, at);
    const Real gradient = read_or<DY_TYPE>(0, p, Parameters::kDy, at) *
                          read_or<SCALE_TYPE>(1, p, Parameters::kScale, at);
    return {gradient, gradient * normalized};
  }
}

__device__ void finish(const Parameters& p, const Place& origin, Pair sums) {
  if constexpr (kSum != NormSum::kParameterGradients) {
    const double count = p.index.members.count;
    sums = {RMS ? 0 : sums.first / count, sums.second / count};
  }
  if constexpr (kSum == NormSum::kStatistics) {
    const double variance = sums.second - sums.first * sums.first;
    sums = {shift_of(p, origin) + sums.first, rsqrt((variance < 0 ? 0 : variance) + p.epsilon)};
  }
  write_if_present<FIRST_RESULT_TYPE>(p, Parameters::kFirstResult, origin, sums.first);
  write_if_present<SECOND_RESULT_TYPE>(p, Parameters::kSecondResult, origin, sums.second);
  write_if_present<FIRST_COPY_TYPE>(p, Parameters::kFirstCopy, origin, sums.first);
  write_if_present<SECOND_COPY_TYPE>(p, Parameters::kSecondCopy, origin, sums.second);
}

__device__ Pair& partial(const Parameters& p, int split, i64 group) {
  return reinterpret_cast<Pair*>(p.partials)[split * p.index.groups.count + group];
}

// The splits lie along the grid's y axis.
extern "C" __global__ void __launch_bounds__(kWalkThreads)
    norm_sums(const __grid_constant__ Parameters p) {
  wait_for_prior_kernels();
  for_each_group(p.index, [&](const Group<Parameters::kCount>& group) {
    const double shift = group.exists() ? shift_of(p, group.origin) : 0;
    Pair sums{};
    group.for_each_member([&](const Place& at) { sums.merge(terms_at(p, at, shift)); });
    sums = group.reduce(sums);
    if (!group.leads()) return;
    if (p.splits == 1) return finish(p, group.origin, sums);
    partial(p, blockIdx.y, group.number) = sums;
  });
}

// A thread for each group.
extern "C" __global__ void __launch_bounds__(kWalkThreads)
    norm_merge_splits(const __grid_constant__ Parameters p) {
  const i64 group = i64(blockIdx.x) * kWalkThreads + threadIdx.x;
  wait_for_prior_kernels();
  if (group >= p.index.groups.count) return;
  Pair sums{};
#pragma unroll 16
  for (int split = 0; split < p.splits; ++split) sums.merge(partial(p, split, group));
  finish(p, p.index.groups.at(group), sums);
}
