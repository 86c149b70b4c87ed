// A block's or a tile's share of the epilogue's totals. Each goes to a place of its own in an array
// of partial sums, so the final sum does not depend on which SM took the work, or when.
#pragma once

#include "cuda/gemm/epilogue/epilogue.cuh"

// Calls visit(port, values) for each output of this role.
template <int kRole, int kWidth, class Visit>
__device__ void for_each_total(Epilogue::Results<kWidth>& results, Visit visit) {
  results.for_each([&]<class Which>(Which port, auto& values) {
    if constexpr (Which::kRole == kRole) visit(port, values.at);
  });
}

template <class Which>
__device__ void store_part(Which, const EpilogueParameters& p, int part, int channel, float sum) {
  if (channel < p.channels)
    static_cast<float*>(Which::data(p))[i64(part) * p.channels + channel] = sum;
}

// A thread's running totals of kWidth channels.
template <int kWidth>
class ChannelTotals {
 public:
  // A pixel past the result's end may hold anything.
  __device__ void add(bool is_real, const Epilogue::Results<kWidth>& results) {
    for_each([&]<class Which>(Which, float(&sums)[kWidth]) {
      const auto& terms = static_cast<const Epilogue::Values<Which, kWidth>&>(results);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) sums[i] = is_real ? sums[i] + terms.at[i] : sums[i];
    });
  }

  // Calls visit(port, sums) for each total.
  template <class Visit>
  __device__ void for_each(Visit visit) {
    for_each_total<kChannelTotal>(sums_, visit);
  }

  // The whole block calls this. Its threads' sums fill a `table` of kRows x kChannels in shared
  // memory, where this thread's start at `row` and `column`. The first `channels` are stored.
  template <int kRows, int kChannels>
  __device__ void store_from_block(const EpilogueParameters& p, int part, int first_channel,
                                   float* table, int row, int column, int channels = kChannels) {
    for_each([&](auto port, float(&sums)[kWidth]) {
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kWidth; ++i) table[row * kChannels + column + i] = sums[i];
      __syncthreads();
      for (int channel = threadIdx.x; channel < channels; channel += blockDim.x) {
        float sum = 0;
#pragma unroll 8
        for (int each = 0; each < kRows; ++each) sum += table[each * kChannels + channel];
        store_part(port, p, part, first_channel + channel, sum);
      }
    });
  }

 private:
  Epilogue::Results<kWidth> sums_{};
};
