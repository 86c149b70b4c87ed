// The sizes that Hopper's TMA and wgmma work in. Shared by host and device code.
#pragma once

namespace glassdnn::cuda {

constexpr int kWarpgroupWarps = 4;
constexpr int kWarpgroupThreads = 32 * kWarpgroupWarps;

// Operands in shared memory are made of lines: 64 elements in 128 bytes, in TMA's 128-byte swizzle.
// A TF32 element takes the place of two.
constexpr int kLineElements = 64;
constexpr int kLineBytes = 128;
// A square of 64 lines, which four wgmma instructions reduce over.
constexpr int kSquareBytes = 64 * kLineBytes;
// The swizzle repeats after this many bytes, so TMA's targets are aligned to it.
constexpr int kSwizzleBytes = 8 * kLineBytes;

// Whether a line runs along K, or along M or N.
enum LineOrder { kKMajor, kMnMajor };  // NOLINT(performance-enum-size): a template argument.

}  // namespace glassdnn::cuda
