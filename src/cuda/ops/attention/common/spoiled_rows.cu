// Repairs the tensor-core kernels' results where a band masks pairs. Those kernels give a masked
// pair a weight of 0, and 0 times an infinity or a NaN is NaN. One such input thus spoils rows of
// its tile that do not see it, although a finite result is always right. This kernel recomputes
// non-finite results from the visible pairs alone.
//
// A bad input spoils the same columns in every row of a group, so a few lanes probe only the
// group's first row, and usually find nothing. Macros: those of sample.cuh, and BACKWARD.
#include "cuda/ops/attention/common/general_sums.cuh"

constexpr int kProbeLanes = 8, kGroupsPerWarp = kLanes / kProbeLanes;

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

  // Checks this lane's part only. Rows are dense, aligned to 16 bytes, and at most 256 long.
  __device__ bool are_spoiled(int sample, int head, Span rows) const {
    using Piece = Vector<Element, 8>;
    const HeadRows row_at(tensor_, sample, head);
    const int rank = lane() % kProbeLanes;
    Piece pieces[256 / 8 / kProbeLanes] = {};
#pragma unroll
    for (int index = rank; Piece & piece : pieces) {
      if (8 * index < size_) piece = reinterpret_cast<const Piece*>(row_at(rows.begin))[index];
      index += kProbeLanes;
    }
    float zero = 0;
    // A non-finite input in a row itself spoils all its columns. That is the right result, unless
    // the row sees nothing.
    if (result_ == kDq || result_ == kDk) {
      const Band band(p_, sample);
      for (int row = rows.begin + rank; row < rows.end; row += kProbeLanes) {
        const Span own{row, row + 1};
        const Span seen = result_ == kDq ? band.keys_of(own) : band.queries_of(own);
        if (seen.is_empty()) zero += 0 * widen(*row_at(row));
      }
    }
#pragma unroll
    for (const Piece& piece : pieces) {
#pragma unroll
      for (const Element element : piece.at) zero += 0 * widen(element);
    }
    return zero != 0;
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
      // A non-finite sum never becomes finite again, so rows that really are non-finite stop early.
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

// In the backward pass, the grid's y axis selects dq, dk or dv.
extern "C" __global__ void __launch_bounds__(kThreads, 3)
    spoiled_rows(const __grid_constant__ AttentionParameters p, int group_rows) {
  const ResultRows result(p, BACKWARD ? Result(kDq + blockIdx.y) : kO);
  const u32 heads = result.heads(), per_head = (result.extent() + group_rows - 1) / group_rows;
  const u32 groups = p.batch * heads * per_head;
  // Calls visit(sample, head, rows), unless the group is padding.
  const auto visit_group = [&](u32 group, auto visit) {
    if (group >= groups) return;
    const int sample = group / per_head / heads, first = group % per_head * group_rows;
    const Span rows{first, min(first + group_rows, result.length(sample))};
    if (!rows.is_empty()) visit(sample, group / per_head % heads, rows);
  };
  for_each_item((groups + kGroupsPerWarp - 1) / kGroupsPerWarp, [&](u32 item) {
    bool is_spoiled = false;
    visit_group(item * kGroupsPerWarp + lane() / kProbeLanes, [&](int sample, int head, Span rows) {
      is_spoiled = result.are_spoiled(sample, head, rows);
    });
    u32 lanes = __ballot_sync(~0U, is_spoiled);
#pragma unroll 1
    for (u32 group = item * kGroupsPerWarp; lanes != 0; ++group, lanes >>= kProbeLanes) {
      if (lanes % (1 << kProbeLanes) == 0) continue;
      visit_group(group, [&](int sample, int head, Span rows) {
#pragma unroll 1
        for (int row = rows.begin; row < rows.end; ++row) result.repair(sample, head, row);
      });
    }
  });
}
