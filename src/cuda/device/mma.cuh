// Warp-level tensor-core instructions, and the copies that feed them. Turing and later.
#pragma once

#include "cuda/device/types.cuh"

// `address` is in shared memory, as from shared_address().
__device__ inline void store_shared(u32 address, uint4 value) {
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(value.x),
               "r"(value.y), "r"(value.z), "r"(value.w)
               : "memory");
}

__device__ inline u32 load_shared_word(u32 address) {
  u32 value;
  asm volatile("ld.shared.b32 %0, [%1];" : "=r"(value) : "r"(address) : "memory");
  return value;
}

// Starts a 16-byte cp.async to shared memory. Unless `valid`, it writes zeros and reads nothing.
// Turing has no cp.async, so there it waits for the load.
__device__ inline void copy_async(u32 destination, const void* source, bool valid) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{\n"
      "  .reg .pred ignore_source;\n"
      "  setp.eq.u32 ignore_source, %2, 0;\n"
      "  cp.async.cg.shared.global.L2::128B [%0], [%1], 16, ignore_source;\n"
      "}" ::"r"(destination),
      "l"(source), "r"(u32(valid))
      : "memory");
#else
  store_shared(destination, valid ? *static_cast<const uint4*>(source) : uint4{});
#endif
}

// Closes a group: the copies that this thread has started since the last call.
__device__ inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but this thread's kPending latest groups. Other threads also need a barrier.
template <int kPending>
__device__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

// Loads four 8x8 matrices of 16-bit elements. Lane l gives the address of the 16-byte row l % 8 of
// matrix l / 8. From each matrix it receives elements (l / 4, l % 4 * 2) and the next in that row;
// if kTransposed, (l % 4 * 2, l / 4) and the next in that column.
template <bool kTransposed = false>
__device__ void load_matrices(u32 (&matrices)[4], u32 row_address) {
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
                 : "r"(row_address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
                 : "r"(row_address)
                 : "memory");
  }
}

// The tensor cores would truncate an fp32 input, which doubles the error and biases it.
__device__ inline u32 round_to_tf32(u32 bits) {
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
  return bits;
}

// acc (16 x 8) += a (16 x 16) * b (16 x 8), where T is Half, or BFloat16 from Ampere on.
// With g = lane / 4 and t = lane % 4 * 2, each lane holds these elements and their successors along
// the axis that t indexes:
//   a:   (g, t), (g + 8, t), (g, t + 8), (g + 8, t + 8)
//   b:   (t, g), (t + 8, g)
//   acc: (g, t) in [0] and [1], (g + 8, t) in [2] and [3]
// From Ampere on, T may also be float, for TF32. Each element then takes the place of a pair.
template <class T>
__device__ void multiply_add(float (&acc)[4], const u32 (&a)[4], u32 b0, u32 b1) {
#if __CUDA_ARCH__ >= 800
#define GLASSDNN_MMA(SHAPE, TYPE)                                       \
  asm volatile("mma.sync.aligned." SHAPE ".row.col.f32." TYPE "." TYPE  \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "    \
               "{%0, %1, %2, %3};"                                      \
               : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3]) \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (kSame<T, Half>) {
    GLASSDNN_MMA("m16n8k16", "f16");
  } else if constexpr (kSame<T, float>) {
    GLASSDNN_MMA("m16n8k8", "tf32");
  } else {
    static_assert(kSame<T, BFloat16>);
    GLASSDNN_MMA("m16n8k16", "bf16");
  }
#undef GLASSDNN_MMA
#else
  static_assert(kSame<T, Half>, "Turing's tensor cores take fp16 only");
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b0 : b1));
  }
#endif
}

// The same for 8-bit integers, from Ampere on. Four elements take the place of a pair. T is a's
// type, and b is signed.
template <class T>
__device__ void multiply_add(int (&acc)[4], const u32 (&a)[4], u32 b0, u32 b1) {
#define GLASSDNN_MMA(TYPE)                                              \
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32." TYPE            \
               ".s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, " \
               "{%0, %1, %2, %3};"                                      \
               : "+r"(acc[0]), "+r"(acc[1]), "+r"(acc[2]), "+r"(acc[3]) \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (kSame<T, u8>) {
    GLASSDNN_MMA("u8");
  } else {
    static_assert(kSame<T, i8>);
    GLASSDNN_MMA("s8");
  }
#undef GLASSDNN_MMA
}
