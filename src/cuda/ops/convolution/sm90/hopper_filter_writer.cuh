// How the Hopper kernels finish a filter gradient.
//
// A cluster of kSharers blocks holds one tile, summed over different parts of K. Each stores its
// accumulators in its shared memory, and then adds up a share of the rows from all of them. That
// shrinks the partial sums that go through global memory, and writes them in whole lines.
#pragma once

#include "cuda/device/pipeline.cuh"
#include "cuda/device/wgmma.cuh"
#include "cuda/gemm/epilogue/epilogue.cuh"

// 64 channels of one tap.
struct FilterPanel {
  int tap, channel;
};

// A tile of kRows filters by kPanels panels, held by the block's first kThreads threads. All others
// must have ended.
template <int kRows, int kPanels, int kThreads, int kSharers = 1>
class FilterWriter {
  // In floats. The padding puts the four rows of a half-warp's store into different banks.
  static constexpr int kPitch = kPanels * 64 + 8;

 public:
  static constexpr int kSharedBytes = kRows * kPitch * sizeof(float);

  // `shared` may reuse the pipeline's stages. `partials` is null unless K is also split across
  // clusters.
  __device__ FilterWriter(u32 shared, float* partials, int filters, int taps, int channels)
      : shared_(shared), partials_(partials), filters_(filters), taps_(taps), channels_(channels) {}

  // Every warpgroup calls this once, when its wgmmas have finished.
  template <int kColumns>
  __device__ void lay_out(const Accumulator<kColumns>& acc, int first_row, int first_column) const {
    sync_writers();  // No warpgroup still reads the stages.
    put(acc, first_row, first_column);
    sync_cluster();
  }

  // The steps of lay_out(), for a kernel that has more to do between them. any() is a barrier.
  __device__ static bool any(bool condition) {
    int found;
    asm volatile(
        "{ .reg .pred own, any; setp.ne.b32 own, %1, 0; bar.red.or.pred any, 1, %2, own;\n"
        "selp.b32 %0, 1, 0, any; }"
        : "=r"(found)
        : "r"(int(condition)), "n"(kThreads)
        : "memory");
    return found;
  }

  template <int kColumns>
  __device__ void put(const Accumulator<kColumns>& acc, int first_row, int first_column) const {
    const int lane = threadIdx.x % 32;
    const int row = first_row + threadIdx.x / 32 % kWarpgroupWarps * 16 + lane / 4;
    const u32 first = cell(row, first_column + 2 * (lane % 4));
#pragma unroll
    for (int i = 0; i < kColumns / 4; ++i) {
      const u32 address = first + (i % 2 * 8 * kPitch + i / 2 * 8) * sizeof(float);
      *static_cast<float2*>(__cvta_shared_to_generic(address)) = {acc.at[2 * i], acc.at[2 * i + 1]};
    }
  }

  template <class Value>
  __device__ void replace_nans(Value value) const {
#pragma unroll 1
    for (int i = threadIdx.x; i < kRows * kPanels * 64; i += kThreads) {
      const int row = i / (kPanels * 64), column = i % (kPanels * 64);
      float& sum = *static_cast<float*>(__cvta_shared_to_generic(cell(row, column)));
      if (isnan(sum)) sum = value(row, column);
    }
  }

  __device__ static void sync_cluster() {
    if constexpr (kSharers == 1) return sync_writers();
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  }

  // `panel_of(i)` says where the tile's panel i belongs; a tap out of range drops it.
  template <class PanelOf>
  __device__ void write(int split, int first_filter, PanelOf panel_of,
                        const Epilogue& epilogue) const {
    constexpr int kOwnRows = kRows / kSharers;
    constexpr int kLinesPerPass = kThreads / 16;  // A line is one row of a panel.
    constexpr int kPasses = kOwnRows * kPanels / kLinesPerPass;
    constexpr int kBatch = kPasses % 4 == 0 ? 4 : kPasses % 3 == 0 ? 3 : kPasses % 2 == 0 ? 2 : 1;
    static_assert(kOwnRows * kPanels % kLinesPerPass == 0);
    const int column = threadIdx.x % 16 * 4;
    const u32 first_line = blockIdx.x % kSharers * kOwnRows * kPanels + threadIdx.x / 16;

    for (int pass = 0; pass < kPasses; pass += kBatch) {
      float4 totals[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const u32 line = first_line + (pass + i) * kLinesPerPass;
        totals[i] = add_over_cluster(cell(line / kPanels, line % kPanels * 64 + column));
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const u32 line = first_line + (pass + i) * kLinesPerPass;
        const int filter = first_filter + line / kPanels;
        const FilterPanel panel = panel_of(line % kPanels);
        const int channel = panel.channel + column;
        if (filter >= filters_ || u32(panel.tap) >= taps_ || channel >= channels_) continue;
        const int pixel = filter * taps_ + panel.tap;
        if (partials_ == nullptr) {
          epilogue.finish<4>(pixel, channel, {totals[i].x, totals[i].y, totals[i].z, totals[i].w});
        } else {
          const i64 offset = (i64(split) * filters_ * taps_ + pixel) * channels_ + channel;
          *reinterpret_cast<float4*>(partials_ + offset) = totals[i];
        }
      }
    }
    if constexpr (kSharers > 1) {
      // Our shared memory must last until the others have read it.
      asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    }
  }

 private:
  __device__ static void sync_writers() {
    asm volatile("bar.sync 1, %0;" ::"n"(kThreads) : "memory");
  }

  __device__ u32 cell(int row, int column) const {
    return shared_ + (row * kPitch + column) * sizeof(float);
  }

  __device__ static float4 add_over_cluster(u32 address) {
    // Our own part comes first, so the order depends on the row alone.
    float4 total = *static_cast<const float4*>(__cvta_shared_to_generic(address));
#pragma unroll
    for (int other = 1; other < kSharers; ++other) {
      float4 part;
      asm volatile(
          "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %4, %5;\n"
          "ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [remote]; }"
          : "=f"(part.x), "=f"(part.y), "=f"(part.z), "=f"(part.w)
          : "r"(address), "r"(blockIdx.x % kSharers ^ other));
      total = {total.x + part.x, total.y + part.y, total.z + part.z, total.w + part.w};
    }
    return total;
  }

  u32 shared_;
  float* partials_;
  int filters_, taps_, channels_;
};
