// The GPU's side of the benchmark's checks.

#include "summary.h"

using namespace glassdnn::bench;

// Doubles that are not negative order like their bits.
void raise_to(double* largest, double value) {
  atomicMax(reinterpret_cast<Bits*>(largest), static_cast<Bits>(__double_as_longlong(value)));
}

extern "C" __global__ void summarize(Encoding encoding, const void* data, const void* baseline,
                                     long long count, OutputSummary* total) {
  const int first = blockIdx.x * blockDim.x + threadIdx.x;
  OutputSummary part =
      summarize_part(encoding, data, baseline, count, first, gridDim.x * blockDim.x);
  for (int distance = 16; distance > 0; distance /= 2) {
    const auto across = [distance](auto value) { return __shfl_xor_sync(~0U, value, distance); };
    part.checksum += across(part.checksum);
    part.non_finite += across(part.non_finite);
    part.largest_difference = fmax(part.largest_difference, across(part.largest_difference));
    part.largest_baseline = fmax(part.largest_baseline, across(part.largest_baseline));
  }
  if (threadIdx.x % 32 != 0) return;
  atomicAdd(&total->checksum, part.checksum);
  atomicAdd(&total->non_finite, part.non_finite);
  raise_to(&total->largest_difference, part.largest_difference);
  raise_to(&total->largest_baseline, part.largest_baseline);
}

extern "C" __global__ void gather(Encoding encoding, const void* data, const long long* offsets,
                                  long long count, double* values) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) values[index] = decode(encoding, bits_at(encoding, data, offsets[index]));
}
