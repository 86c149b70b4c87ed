// The copies of problem/indexed_copy.h. Macros: BYTES of an element, PAGED, PACKS, and the types
// INDEX (of the offsets or the table) and LENGTH.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/types.cuh"
#include "cuda/ops/gathering/parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::gathering;
using Parameters = IndexedCopyParameters;
using Element = Vector<u8, BYTES>;

// These two give what the lists add to an element's offset, or -1 if there is no such element.
__device__ i64 ragged_start(const Parameters& p, const INDEX* offsets, i64 sample, i64 position) {
  const i64 start = offsets[sample * p.sample_stride] * p.multiplier;
  const i64 end = offsets[(sample + 1) * p.sample_stride] * p.multiplier;
  return position * p.position_stride < end - start ? start : -1;
}

__device__ i64 paged_start(const Parameters& p, const INDEX* table, const LENGTH* lengths,
                           i64 sample, i64 position) {
  const i64 entry = position / p.page_size;
  if (position >= lengths[sample * p.length_stride] || entry >= p.entries) return -1;
  const i64 page = table[sample * p.sample_stride + entry * p.entry_stride];
  if (page < 0 || page >= p.pages) return -1;
  return page * p.page_stride + (position - entry * p.page_size) * p.position_stride;
}

extern "C" __global__ void __launch_bounds__(kWalkThreads)
    indexed_copy(const __grid_constant__ Parameters p, const Element* x, Element* y,
                 const INDEX* list, const LENGTH* lengths) {
  wait_for_prior_kernels();
  const i64 threads = i64(gridDim.x) * kWalkThreads;
  for (i64 index = i64(blockIdx.x) * kWalkThreads + threadIdx.x; index < p.walk.count;
       index += threads) {
    const auto at = p.walk.at(index);
    const i64 sample = at.of[Parameters::kSample], position = at.of[Parameters::kPosition];
    const i64 start = PAGED ? paged_start(p, list, lengths, sample, position)
                            : ragged_start(p, list, sample, position);
    const i64 plain = at.of[Parameters::kPlain], indexed = start + at.of[Parameters::kIndexed];
    if (!PACKS) {
      y[plain] = start < 0 ? Element{} : x[indexed];
    } else if (start >= 0) {
      y[indexed] = x[plain];
    }
  }
}
