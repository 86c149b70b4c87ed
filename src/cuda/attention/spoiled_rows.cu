// Follows the tensor cores where a band hides pairs. They give a hidden pair a weight of 0, so an
// infinity or a NaN on one side spoils the other side's rows of its tile, although a finite result
// is always right. This kernel computes results that are not finite again, from visible pairs
// alone.
//
// What spoils a row spoils the same columns in its whole group, so a warp looks at the group's
// first row, and usually ends there. Macros: those of sample.cuh, and BACKWARD.
#include "cuda/attention/general_sums.cuh"

enum Result { kO, kDq, kDk, kDv };

// The rows of one head of a result.
class ResultRows {
 public:
  __device__ ResultRows(const AttentionParameters& p, Result result)
      : p_(p),
        result_(result),
        tensor_(result == kO    ? p.o
                : result == kDq ? p.dq
                : result == kDk ? p.dk
                                : p.dv),
        size_(result == kO || result == kDv ? p.v_size : p.qk_size) {}

  __device__ int heads() const {
    return result_ < kDk ? p_.heads : (result_ == kDk ? p_.k_group : p_.v_group).quotient(p_.heads);
  }
  __device__ int extent() const { return result_ < kDk ? p_.queries : p_.keys; }
  __device__ int length(int sample) const {
    const Band band(p_, sample);
    return result_ < kDk ? band.queries : band.keys;
  }

  // Rows are dense and aligned to 16 bytes, and no longer than a warp reads at once.
  __device__ bool are_spoiled(int sample, int head, Span rows) const {
    using Piece = Vector<Element, 8>;
    const HeadRows row_at(tensor_, sample, head);
    float zero = 0;
    if (8 * lane() < size_) {
      const Piece piece = reinterpret_cast<const Piece*>(row_at(rows.begin))[lane()];
#pragma unroll
      for (const Element element : piece.at) zero += 0 * widen(element);
    }
    // Dropout may spare the first row a value that spoils all columns of another.
    if (DropoutMask::kPresent && result_ == kDq) {
      for (int row = rows.begin + lane(); row < rows.end; row += kLanes)
        zero += 0 * widen(*row_at(row));
    }
    return __any_sync(~0U, zero != 0);
  }

  __device__ void repair(int sample, int head, int row) const {
    Element* stored = HeadRows(tensor_, sample, head)(row);
    for (int first = 0; first < size_; first += kChunk) {
      Chunk chunk{first, row, head, sample, size_};
      bool is_spoiled[kColumnsPerLane];
#pragma unroll
      for (int i = 0; i < kColumnsPerLane; ++i) {
        is_spoiled[i] = chunk.column(i) < size_ && !isfinite(widen(stored[chunk.column(i)]));
      }
      // No later term makes a sum finite again, so rows that are rightly lost end soon.
      const Real factor = sum(chunk, [&] {
        bool is_lost = true;
#pragma unroll
        for (int i = 0; i < kColumnsPerLane; ++i)
          is_lost &= !is_spoiled[i] || !isfinite(chunk.sums[i]);
        return __all_sync(~0U, is_lost) != 0;
      });
#pragma unroll
      for (int i = 0; i < kColumnsPerLane; ++i) {
        if (!is_spoiled[i] || !isfinite(chunk.sums[i])) continue;
        stored[chunk.column(i)] = narrow<Element>(chunk.sums[i] * factor);
      }
    }
  }

 private:
  // Returns the factor that the sums still need.
  template <class Settled>
  __device__ Real sum(Chunk& chunk, Settled is_settled) const {
    if constexpr (!BACKWARD) {
      return sum_output(p_, chunk, is_settled).factor;
    } else if (result_ == kDq) {
      sum_query_gradient(p_, nullptr, chunk, is_settled);
    } else {
      sum_key_gradient(p_, nullptr, chunk, result_ == kDv, is_settled);
    }
    return result_ == kDv ? 1 : scale_of(p_);
  }

  const AttentionParameters& p_;
  Result result_;
  const AttentionTensor& tensor_;
  int size_;
};

// The grid's y axis has the gradients.
extern "C" __global__ void __launch_bounds__(kThreads, 4)
    spoiled_rows(const __grid_constant__ AttentionParameters p, int group_rows) {
  const ResultRows result(p, BACKWARD ? Result(kDq + blockIdx.y) : kO);
  const int heads = result.heads(), groups = (result.extent() + group_rows - 1) / group_rows;
  for_each_item(i64(p.batch) * heads * groups, [&](i64 item) {
    const int first = peel(item, groups) * group_rows, head = peel(item, heads), sample = item;
    const Span rows{first, min(first + group_rows, result.length(sample))};
    if (rows.is_empty() || !result.are_spoiled(sample, head, rows)) return;
#pragma unroll 1
    for (int row = rows.begin; row < rows.end; ++row) result.repair(sample, head, row);
  });
}
