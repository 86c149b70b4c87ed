// The last step of every backward pass. It adds the gradients of the queries whose stats are coarse
// (see coarse_stats.h), which the other kernels skip. Usually there are none. Macros: those of
// sample.cuh, and DBIAS.
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/attention/common/general_rows.cuh"

using glassdnn::cuda::attention::CoarseTeams;
using glassdnn::cuda::attention::kCoarseThreads;

constexpr int kWarps = kCoarseThreads / kLanes;
constexpr int kCapacity = 2 * kCoarseThreads;

// A query with coarse stats. Its probabilities are exp(score - origin) * factor.
struct Query {
  int sample, head, row;
  Real origin, factor, delta;
};

// The formulas for one such query. A key that it does not see gives 0.
class QueryFormulas {
 public:
  __device__ QueryFormulas(const AttentionParameters& p, const Query& query)
      : head_(p, query.sample, query.head, nullptr), band_(p, query.sample), query_(query) {}

  __device__ Real weight(int key) const {
    return band_.sees(query_.row, key) ? probability(key) * head_.kept(query_.row, key) : 0;
  }
  __device__ Real score_gradient(int key) const {
    if (!band_.sees(query_.row, key)) return 0;
    return probability(key) * (head_.weight_gradient(query_.row, key) - query_.delta);
  }

 private:
  __device__ Real probability(int key) const {
    return exp(head_.score(query_.row, key) - query_.origin) * query_.factor;
  }

  Head head_;
  Band band_;
  Query query_;
};

__device__ bool needs_repair(Real stats) { return is_coarse(stats) && !isinf(stats); }

// The queries of a block's teams, padding included, numbered by team, sample, head and row.
class Share {
 public:
  __device__ Share(const AttentionParameters& p, const CoarseTeams& teams)
      : p_(p), teams_(teams), first_team_(i64(blockIdx.x) * teams.per_block) {}

  __device__ i64 size() const {
    const i64 all = i64(p_.batch / teams_.samples.value) * teams_.per_sample.value;
    return min(i64(teams_.per_block), all - first_team_) * teams_.samples.value *
           teams_.heads.value * p_.queries;
  }

  // `origin` is the stats, or 0 for padding.
  __device__ Query operator[](i64 number) const {
    int member = int(number / p_.queries);
    const int row = int(number - i64(member) * p_.queries);
    int head = teams_.heads.divmod(member), sample = teams_.samples.divmod(member);
    int team = int(first_team_) + member;
    head += teams_.per_sample.divmod(team) * teams_.heads.value;
    sample += team * teams_.samples.value;
    if (row >= Band(p_, sample).queries) return {};
    return {sample, head, row,
            head_of<const Real>(p_.stats, sample, head)[row * p_.stats.row_stride], 1};
  }

 private:
  const AttentionParameters& p_;
  const CoarseTeams& teams_;
  i64 first_team_;
};

// Most coarse stats come from padding, whose dO is usually zero, so the row can be skipped.
__device__ bool has_gradient(const AttentionParameters& p, const Query& query) {
  const Element* d_o = HeadRows(p.d_o, query.sample, query.head)(query.row);
  bool any = false;
#pragma unroll 8
  for (int i = 0; i < p.v_size; ++i) any |= widen(d_o[i * p.d_o.column_stride]) != 0;
  return any;
}

// Queries in shared memory, in the order of samples, heads and rows.
class Queries {
 public:
  __device__ explicit Queries(const AttentionParameters& p) : p_(p) {}

  __device__ bool is_crowded() const { return size_ + kCoarseThreads > kCapacity; }

  // All threads call these two.
  __device__ void append_if(bool wanted, const Query& query) {
    __shared__ int counts[kWarps];
    const u32 lanes = __ballot_sync(~0U, wanted);
    if (lane() == 0) counts[warp()] = __popc(lanes);
    __syncthreads();
    for (int other = 0; other < kWarps; ++other) {
      if (wanted && other == warp()) at(size_ + __popc(lanes & ((1U << lane()) - 1))) = query;
      size_ += counts[other];
    }
    __syncthreads();
  }

  __device__ void flush() {
    for (int index = warp(); index < size_; index += kWarps) normalize(at(index));
    __syncthreads();
    add_query_gradients();
    add_key_gradients(false);
    add_key_gradients(true);
    if (p_.dbias.data != nullptr) add_bias_gradient();
    __syncthreads();
    size_ = 0;
  }

 private:
  __device__ static int warp() { return threadIdx.x / kLanes; }
  __device__ static Query& at(int index) {
    __shared__ Query queries[kCapacity];
    return queries[index];
  }

  __device__ Span keys_of(const Query& query) const {
    return Band(p_, query.sample).keys_of({query.row, query.row + 1});
  }

  __device__ void normalize(Query& query) const {
    const Head head(p_, query.sample, query.head, nullptr);
    Real largest = minus_infinity(), total = 0, weighted = 0;
    for_each_piece(keys_of(query), [&](Span keys, int key) {
      const Real score = key < keys.end ? head.score(query.row, key) : minus_infinity();
      const Real top = max(largest, warp_max(score));
      if (top == minus_infinity()) return;
      const Real shrink = exp(largest - top), weight = exp(score - top);
      total = total * shrink + weight;
      weighted *= shrink;
      if (weight != 0) weighted += weight * head.weight_gradient(query.row, key);
      largest = top;
    });
    total = warp_sum(total);
    weighted = warp_sum(weighted);
    __syncwarp();  // Every lane has read the query.
    if (lane() != 0) return;
    if (stats_precision().accounts_for(query.origin, largest, log(total))) {
      // Delta is not taken from o, because huge queries and keys would magnify o's rounding error.
      query.delta = weighted / total;
      query.origin = largest;
      query.factor = 1 / total;
    } else {
      query.delta = head.found_delta(query.row);
    }
  }

  __device__ void add_query_gradients() const {
    for (int index = warp(); index < size_; index += kWarps) {
      const Query query = at(index);
      const QueryFormulas formulas(p_, query);
      for (int first = 0; first < p_.qk_size; first += kChunk) {
        Chunk dq{first, query.row, query.head, query.sample, p_.qk_size};
        for_each_piece(keys_of(query), [&](Span keys, int key) {
          dq.add(keys, formulas.score_gradient(key), k_rows(p_, query.sample, query.head),
                 p_.k.column_stride);
        });
        dq.add_to(p_.dq, scale_of(p_));
      }
    }
  }

  // dk, or with `of_values` dv.
  __device__ void add_key_gradients(bool of_values) const {
    const Divisor& group = of_values ? p_.v_group : p_.k_group;
    const AttentionTensor& weighted = of_values ? p_.d_o : p_.q;
    const int size = of_values ? p_.v_size : p_.qk_size;
    for (Span sharing{0, 0}; sharing.end < size_; sharing.begin = sharing.end) {
      const int sample = at(sharing.begin).sample, head = group.quotient(at(sharing.begin).head);
      while (sharing.end < size_ && at(sharing.end).sample == sample &&
             group.quotient(at(sharing.end).head) == head) {
        ++sharing.end;
      }
      for (int key = warp(); key < Band(p_, sample).keys; key += kWarps) {
        for (int first = 0; first < size; first += kChunk) {
          Chunk d{first, key, head, sample, size};
          for_each_piece(sharing, [&](Span indices, int index) {
            const Query& query = at(min(index, indices.end - 1));
            const QueryFormulas formulas(p_, query);
            const u64 own_row = u64(HeadRows(weighted, query.sample, query.head)(query.row));
            const auto row_of = [&](int other) {
              return reinterpret_cast<const Element*>(
                  __shfl_sync(~0U, own_row, other - indices.begin));
            };
            const Real weight = of_values ? formulas.weight(key) : formulas.score_gradient(key);
            if (__any_sync(~0U, weight != 0))
              d.add(indices, weight, row_of, weighted.column_stride);
          });
          d.add_to(of_values ? p_.dv : p_.dk, of_values ? 1 : scale_of(p_));
        }
      }
    }
  }

  // A thread owns columns of dbias. It sums in a register until the target element changes.
  __device__ void add_bias_gradient() const {
    const int owners = p_.dbias.column_stride == 0 ? 1 : kCoarseThreads;
    DBIAS* target = nullptr;
    Real sum = 0;
    const auto move_to = [&](DBIAS* element) {
      if (element == target) return;
      if (target != nullptr) *target = narrow<DBIAS>(widen(*target) + sum);
      target = element;
      sum = 0;
    };
    for (int key = threadIdx.x; threadIdx.x < owners && key < p_.keys; key += owners) {
      for (int index = 0; index < size_; ++index) {
        const Query query = at(index);
        move_to(head_of<DBIAS>(p_.dbias, query.sample, query.head) +
                query.row * p_.dbias.row_stride + key * p_.dbias.column_stride);
        sum += QueryFormulas(p_, query).score_gradient(key);
      }
    }
    move_to(nullptr);
  }

  const AttentionParameters& p_;
  int size_ = 0;
};

extern "C" __global__ void __launch_bounds__(kCoarseThreads)
    coarse_rows(const __grid_constant__ AttentionParameters p,
                const __grid_constant__ CoarseTeams teams) {
  const Share share(p, teams);
  const i64 size = share.size();
  // The previous kernel belongs to this pass and has already waited for the inputs, so the stats
  // can be read before the wait. That hides most of this kernel's usual cost.
  bool has_work = false;
#pragma unroll 4
  for (i64 number = threadIdx.x; number < size; number += kCoarseThreads) {
    has_work |= needs_repair(share[number].origin);
  }
  has_work = __syncthreads_or(has_work);
  wait_for_prior_kernels();
  if (!has_work) return;

  Queries queries(p);
  for (i64 first = 0; first < size; first += kCoarseThreads) {
    const Query query = first + threadIdx.x < size ? share[first + threadIdx.x] : Query{};
    queries.append_if(needs_repair(query.origin) && has_gradient(p, query), query);
    if (queries.is_crowded() || first + kCoarseThreads >= size) queries.flush();
  }
}
