// Hopper's warpgroup matrix instructions, on fp16, bf16 and TF32 operands.
#pragma once

#include "cuda/device/types.cuh"
#include "cuda/device/warpgroup.h"

using glassdnn::cuda::kKMajor, glassdnn::cuda::kMnMajor, glassdnn::cuda::LineOrder;
using glassdnn::cuda::kLineBytes, glassdnn::cuda::kLineElements, glassdnn::cuda::kSquareBytes;

// Here and below, K counts a TF32 element as two.
constexpr int kInstructionK = 16;

// An instruction's operand. The swizzle is a function of the shared address alone, so an operand
// may start at any line, and its groups of eight lines may lie any number of lines apart.
template <LineOrder kOrder>
struct Operand {
  u32 address;
  u32 group_bytes = 8 * kLineBytes;
  // kMnMajor only: the distance between consecutive panels of 64 along M or N.
  u32 panel_bytes = kSquareBytes;
  // Added to the address. Operands that differ only by a constant here cost one addition each.
  u32 offset = 0;

  __device__ Operand plus(u32 bytes) const {
    return {address, group_bytes, panel_bytes, offset + bytes};
  }
  // The operand of the instruction that is `slice` * 16 further along K.
  __device__ Operand slice(int slice) const {
    return plus(slice * (kOrder == kKMajor ? kInstructionK * 2 : 2 * group_bytes));
  }

  __device__ u64 descriptor() const {
    constexpr u32 kSwizzle128 = 1 << 30;
    // Higher address bits tell the blocks of a cluster apart.
    const u32 low = address % (1 << 18) / 16 + (panel_bytes / 16 << 16) + offset / 16;
    return u64(group_bytes / 16 | kSwizzle128) << 32 | low;
  }
};

// A warpgroup's 64 x kColumns accumulators. Of every eight columns j, a thread holds
//   at[4j], at[4j + 1]      row 16 * warp + lane / 4, columns 8j + 2 * (lane % 4) and the next
//   at[4j + 2], at[4j + 3]  the same columns, eight rows down
template <int kColumns>
struct Accumulator {
  float at[kColumns / 2];

  // Older ptxas serializes wgmmas whose accumulators start undefined. Plain assignments of zero
  // would put the accumulators on the stack.
  __device__ Accumulator() {
#pragma unroll
    for (int i = 0; i < kColumns / 2; ++i) asm volatile("mov.b32 %0, 0;" : "=f"(at[i]));
  }

  // Call after wgmma_wait(): the compiler does not know that wgmma writes asynchronously.
  __device__ void pin() {
#pragma unroll
    for (float& sum : at) asm volatile("" : "+f"(sum)::"memory");
  }
};

// The reverse of load_matrices() in mma.cuh.
__device__ inline void store_matrices(u32 row_address, const u32 (&matrices)[4]) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row_address),
      "r"(matrices[0]), "r"(matrices[1]), "r"(matrices[2]), "r"(matrices[3])
      : "memory");
}

__device__ inline void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
// Waits until at most kPending committed groups are unfinished.
template <int kPending>
__device__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// The instruction names each register. The descriptors and the flag are bound first, as in-out
// operands, so that the accumulators have the same operand numbers at every width. AFTER_n numbers
// the four inputs that follow the accumulators of width n.
// clang-format off
#define AFTER_8 "%7, %8, %9, %10"
#define AFTER_16 "%11, %12, %13, %14"
#define AFTER_24 "%15, %16, %17, %18"
#define AFTER_32 "%19, %20, %21, %22"
#define AFTER_40 "%23, %24, %25, %26"
#define AFTER_48 "%27, %28, %29, %30"
#define AFTER_56 "%31, %32, %33, %34"
#define AFTER_64 "%35, %36, %37, %38"
#define AFTER_80 "%43, %44, %45, %46"
#define AFTER_96 "%51, %52, %53, %54"
#define AFTER_112 "%59, %60, %61, %62"
#define AFTER_128 "%67, %68, %69, %70"
#define AFTER_144 "%75, %76, %77, %78"
#define AFTER_160 "%83, %84, %85, %86"
#define AFTER_176 "%91, %92, %93, %94"
#define AFTER_192 "%99, %100, %101, %102"
#define AFTER_208 "%107, %108, %109, %110"
#define AFTER_224 "%115, %116, %117, %118"
#define AFTER_240 "%123, %124, %125, %126"
#define AFTER_256 "%131, %132, %133, %134"
#define ACC_8 "%3, %4, %5, %6"
#define ACC_16 ACC_8 ", " AFTER_8
#define ACC_24 ACC_16 ", " AFTER_16
#define ACC_32 ACC_24 ", " AFTER_24
#define ACC_40 ACC_32 ", " AFTER_32
#define ACC_48 ACC_40 ", " AFTER_40
#define ACC_56 ACC_48 ", " AFTER_48
#define ACC_64 ACC_56 ", " AFTER_56
#define ACC_80 ACC_64 ", " AFTER_64 ", %39, %40, %41, %42"
#define ACC_96 ACC_80 ", " AFTER_80 ", %47, %48, %49, %50"
#define ACC_112 ACC_96 ", " AFTER_96 ", %55, %56, %57, %58"
#define ACC_128 ACC_112 ", " AFTER_112 ", %63, %64, %65, %66"
#define ACC_144 ACC_128 ", " AFTER_128 ", %71, %72, %73, %74"
#define ACC_160 ACC_144 ", " AFTER_144 ", %79, %80, %81, %82"
#define ACC_176 ACC_160 ", " AFTER_160 ", %87, %88, %89, %90"
#define ACC_192 ACC_176 ", " AFTER_176 ", %95, %96, %97, %98"
#define ACC_208 ACC_192 ", " AFTER_192 ", %103, %104, %105, %106"
#define ACC_224 ACC_208 ", " AFTER_208 ", %111, %112, %113, %114"
#define ACC_240 ACC_224 ", " AFTER_224 ", %119, %120, %121, %122"
#define ACC_256 ACC_240 ", " AFTER_240 ", %127, %128, %129, %130"
#define BIND(i) "+f"(acc.at[i]), "+f"(acc.at[i + 1]), "+f"(acc.at[i + 2]), "+f"(acc.at[i + 3])
#define BIND_8 BIND(0)
#define BIND_16 BIND_8, BIND(4)
#define BIND_24 BIND_16, BIND(8)
#define BIND_32 BIND_24, BIND(12)
#define BIND_40 BIND_32, BIND(16)
#define BIND_48 BIND_40, BIND(20)
#define BIND_56 BIND_48, BIND(24)
#define BIND_64 BIND_56, BIND(28)
#define BIND_80 BIND_64, BIND(32), BIND(36)
#define BIND_96 BIND_80, BIND(40), BIND(44)
#define BIND_112 BIND_96, BIND(48), BIND(52)
#define BIND_128 BIND_112, BIND(56), BIND(60)
#define BIND_144 BIND_128, BIND(64), BIND(68)
#define BIND_160 BIND_144, BIND(72), BIND(76)
#define BIND_176 BIND_160, BIND(80), BIND(84)
#define BIND_192 BIND_176, BIND(88), BIND(92)
#define BIND_208 BIND_192, BIND(96), BIND(100)
#define BIND_224 BIND_208, BIND(104), BIND(108)
#define BIND_240 BIND_224, BIND(112), BIND(116)
#define BIND_256 BIND_240, BIND(120), BIND(124)
#define EACH_WIDTH(X)                                                                    \
  X(8) X(16) X(24) X(32) X(40) X(48) X(56) X(64) X(80) X(96) X(112) X(128) X(144) X(160) \
  X(176) X(192) X(208) X(224) X(240) X(256)
#define WGMMA(n, types, operands, ...)                                                   \
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, %2, 0;\n"                           \
               "wgmma.mma_async.sync.aligned.m64n" #n types " {" ACC_##n "}, " operands "; }" \
               : "+l"(left), "+l"(right), "+r"(keep), BIND_##n : __VA_ARGS__)
#define WGMMA_16_BITS(n, operands, ...)                                                  \
  if constexpr (kSame<T, Half>) WGMMA(n, "k16.f32.f16.f16", operands, __VA_ARGS__);      \
  else WGMMA(n, "k16.f32.bf16.bf16", operands, __VA_ARGS__)
#define FROM_SHARED(n)                                                                   \
  if constexpr (kColumns == n && kSame<T, float>) {                                      \
    WGMMA(n, "k8.f32.tf32.tf32", "%0, %1, keep, 1, 1");                                  \
  } else if constexpr (kColumns == n) {                                                  \
    WGMMA_16_BITS(n, "%0, %1, keep, " AFTER_##n,                                         \
                  "n"(1), "n"(1), "n"(int(kLeft)), "n"(int(kRight)));                    \
  }
#define FRAGMENT "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3])
#define FROM_REGISTERS(n)                                                                \
  if constexpr (kColumns == n && kSame<T, float>) {                                      \
    WGMMA(n, "k8.f32.tf32.tf32", "{" AFTER_##n "}, %1, keep, 1, 1", FRAGMENT);           \
  } else if constexpr (kColumns == n && kRight == kKMajor) {                         \
    WGMMA_16_BITS(n, "{" AFTER_##n "}, %1, keep, 1, 1, 0", FRAGMENT);                    \
  } else if constexpr (kColumns == n) {                                                  \
    WGMMA_16_BITS(n, "{" AFTER_##n "}, %1, keep, 1, 1, 1", FRAGMENT);                    \
  }

constexpr bool is_wgmma_width(int columns) {
  return columns > 0 && columns <= 256 && columns % (columns <= 64 ? 8 : 16) == 0;
}

// acc = a * b + (accumulate ? acc : 0), asynchronously. T is Half, BFloat16, or float for TF32,
// whose operands must be K-major, and lose their low 13 bits.
template <class T, int kColumns, LineOrder kLeft, LineOrder kRight>
__device__ void wgmma(Accumulator<kColumns>& acc, Operand<kLeft> a, Operand<kRight> b,
                      bool accumulate) {
  static_assert(is_wgmma_width(kColumns));
  static_assert(sizeof(T) == 2 || (kLeft == kKMajor && kRight == kKMajor));
  u64 left = a.descriptor(), right = b.descriptor();
  int keep = accumulate;
  EACH_WIDTH(FROM_SHARED)
}

// The same with `a` in registers. Each warp holds its 16 rows as for multiply_add() in mma.cuh.
// Write them before wgmma_begin(), and leave them alone until wgmma_wait().
template <class T, int kColumns, LineOrder kRight>
__device__ void wgmma(Accumulator<kColumns>& acc, const u32 (&a)[4], Operand<kRight> b,
                      bool accumulate) {
  static_assert(is_wgmma_width(kColumns) && (sizeof(T) == 2 || kRight == kKMajor));
  u64 left = 0, right = b.descriptor();
  int keep = accumulate;
  EACH_WIDTH(FROM_REGISTERS)
}
// clang-format on
