// Shared by host and device code. Such headers include nothing, and use built-in types only.
#pragma once

#ifdef __CUDACC__
#define GLASSDNN_SHARED __device__
#else
#define GLASSDNN_SHARED
#endif

namespace glassdnn::cuda {

// Divides numbers below 2^31 by a run-time constant with one multiplication.
struct Divisor {
  unsigned value;
  unsigned multiplier;
  unsigned shift;

  GLASSDNN_SHARED static constexpr Divisor of(long long divisor) {
    const auto value = static_cast<unsigned>(divisor);
    unsigned shift = 0;
    while (1ULL << shift < value) ++shift;
    return {value, static_cast<unsigned>((((1ULL << shift) - value) << 32) / value + 1), shift};
  }

  GLASSDNN_SHARED constexpr int quotient(int number) const {
    const auto bits = static_cast<unsigned>(number);
    const auto high = static_cast<unsigned>(1ULL * bits * multiplier >> 32);
    return static_cast<int>((high + bits) >> shift);
  }

  // Divides `number` in place, and returns the remainder.
  GLASSDNN_SHARED constexpr int divmod(int& number) const {
    const int whole = number;
    number = quotient(whole);
    return whole - number * static_cast<int>(value);
  }
};

}  // namespace glassdnn::cuda
