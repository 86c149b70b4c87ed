// Checksums and compares a whole output on its device, so that checks need not download it. Both
// the host compiler and NVRTC read this file.
#pragma once

namespace glassdnn::bench {

using Bits = unsigned long long;

// An IEEE 754 format, or an integer if there are no fraction bits.
struct Encoding {
  int bytes;
  int fraction_bits;
  bool is_signed;
};

struct OutputSummary {
  Bits checksum = 0;  // Of every element's bits and place.
  Bits non_finite = 0;
  // Over the elements that are finite in both the output and the baseline.
  double largest_difference = 0;
  double largest_baseline = 0;
};

inline Bits bits_at(Encoding encoding, const void* data, long long index) {
  if (encoding.bytes == 1) return static_cast<const unsigned char*>(data)[index];
  if (encoding.bytes == 2) return static_cast<const unsigned short*>(data)[index];
  if (encoding.bytes == 4) return static_cast<const unsigned*>(data)[index];
  return static_cast<const Bits*>(data)[index];
}

// The including file declares ldexp, fabs, fmax and nan. Infinities become NaN too.
inline double decode(Encoding encoding, Bits bits) {
  const int sign_bit = 8 * encoding.bytes - 1;
  if (encoding.fraction_bits == 0) {
    const bool is_negative = encoding.is_signed && (bits >> sign_bit) != 0;
    return static_cast<double>(bits) - (is_negative ? ldexp(2.0, sign_bit) : 0);
  }
  const int top_exponent = (1 << (sign_bit - encoding.fraction_bits)) - 1;
  const int exponent = static_cast<int>(bits >> encoding.fraction_bits) & top_exponent;
  if (exponent == top_exponent) return nan("");
  const Bits one = Bits{1} << encoding.fraction_bits;
  const Bits fraction = bits & (one - 1);
  const Bits significand = exponent == 0 ? 2 * fraction : one + fraction;
  const double magnitude =
      ldexp(static_cast<double>(significand), exponent - top_exponent / 2 - encoding.fraction_bits);
  return (bits >> sign_bit) != 0 ? -magnitude : magnitude;
}

// Summarizes every `step`th element from `first`. `baseline` is another result for the same output.
inline OutputSummary summarize_part(Encoding encoding, const void* data, const void* baseline,
                                    long long count, long long first, long long step) {
  OutputSummary summary;
  for (long long index = first; index < count; index += step) {
    const Bits bits = bits_at(encoding, data, index);
    const Bits mixed = (bits + (static_cast<Bits>(index) << 32)) * 0x9E3779B97F4A7C15;
    summary.checksum += (mixed ^ (mixed >> 29)) * 0xBF58476D1CE4E5B9;
    const double value = decode(encoding, bits);
    if (value != value) ++summary.non_finite;  // NOLINT(misc-redundant-expression)
    if (baseline == nullptr) continue;
    const double other = decode(encoding, bits_at(encoding, baseline, index));
    summary.largest_difference = fmax(summary.largest_difference, fabs(value - other));
    summary.largest_baseline = fmax(summary.largest_baseline, fabs(other));
  }
  return summary;
}

}  // namespace glassdnn::bench
