#pragma once

#include <climits>

#include "problem/fields.h"

namespace glassdnn {

// The type of a dense array of integers on the device, or that there is no such array.
enum class IndexType : uint8_t { kNone, kInt32, kInt64 };

constexpr std::array<std::string_view, 3> names_of(IndexType) { return {"none", "int32", "int64"}; }

// Scaled dot-product attention, or its gradients. Tensors are batch x heads x positions x size, k
// included, each with its own strides. Query head h uses head h / (heads / k's heads) of k, and
// likewise of v. For query i and key j of one sample and head:
//   s[i, j]  = scale * q[i] . k[j] + bias[i, j] + slope * (j - i), or -inf if j is hidden from i
//   max[i]   = the largest of s[i, j] and the sink
//   sum[i]   = exp(sink - max[i]) + the sum over j of exp(s[i, j] - max[i])
//   stats[i] = max[i] + ln(sum[i])
//   p[i, j]  = exp(s[i, j] - stats[i]), which is 0 where s[i, j] or stats[i] is -inf
//   o[i]     = the sum over j of p[i, j] * m[i, j] * v[j]
// where m = dropout_scale * mask with dropout, and 1 without. The backward pass reads o and stats:
//   delta[i] = d_o[i] . o[i]
//   ds[i, j] = p[i, j] * (m[i, j] * d_o[i] . v[j] - delta[i])
//   dq = scale * ds k,  dk = scale * ds' q,  dv = (p * m)' d_o,  summed over heads that share them
//   dbias    = ds, summed over the axes on which dbias has extent 1
// Stats too large to hold their logarithm are found again: see cuda/device/coarse_stats.h.
// Engines may round p * m and ds to the type of q. A row that sees no key and no sink has zeros in
// o and sum, and -inf in max and stats.
//
// A sample has Lq queries and Lk keys: its lengths clamped to 0 .. the extent, or else the extents.
// With d = Lk - Lq if `bottom_right`, and 0 otherwise, query i sees key j if
//   i < Lq,  j < Lk,  i + d - left < j <= i + d + right,  and the block mask allows it.
// What inputs hold past these lengths has no effect. Results there are 0, or -inf in max and stats,
// except that a ragged tensor has no such positions.
struct Attention {
  static constexpr std::string_view kName = "attention";
  static constexpr int64_t kUnbounded = INT_MAX;
  static constexpr int kMaskBlock = 128;
  // Kernels add two positions in an int.
  static constexpr int kExtentLimit = (1 << 30) - 1024;
  enum class Pass : uint8_t { kForward, kBackward };
  enum Operand {
    // These may be ragged, and then have their offsets in operand offsets_of(...).
    kQ,
    kK,
    kV,
    kO,
    kStats,
    kDo,
    kDq,
    kDk,
    kDv,
    kMax,
    kSum,
    kKPages,
    kVPages,
    // These may not.
    kBias,
    kDbias,
    kMask,
    kBlockMask,
    kQueryLengths,
    kKeyLengths,
    kSlopes,
    kSink,
    kDeviceScale,
    kDeviceDropoutScale,
    kDeviceSeed,
    kDeviceOffset,
    kFirstOffsets,
  };
  static constexpr int kRaggedOperands = kBias;
  static constexpr int offsets_of(Operand operand) { return int{kFirstOffsets} + operand; }
  // The first four are read unless their kDevice operands are used. Pass 1 for an absent scale.
  // kSeed and kOffset hold the bits of a 64-bit integer: std::bit_cast<double>(value).
  enum Scalar { kScale, kDropoutScale, kSeed, kOffset, kLeft, kRight };

  // One value for each operand that may be ragged.
  template <class T, T kUsual>
  struct EachRagged {
    T q = kUsual, k = kUsual, v = kUsual, o = kUsual, stats = kUsual, d_o = kUsual, dq = kUsual,
      dk = kUsual, dv = kUsual, max = kUsual, sum = kUsual, k_pages = kUsual, v_pages = kUsual;

    static constexpr auto fields() {
      using Self = EachRagged;
      return field_list(Field("q", &Self::q), Field("k", &Self::k), Field("v", &Self::v),
                        Field("o", &Self::o), Field("stats", &Self::stats), Field("do", &Self::d_o),
                        Field("dq", &Self::dq), Field("dk", &Self::dk), Field("dv", &Self::dv),
                        Field("max", &Self::max), Field("sum", &Self::sum),
                        Field("k_pages", &Self::k_pages), Field("v_pages", &Self::v_pages));
    }
    // For the first kRaggedOperands operands.
    T& operator[](Operand operand) { return this->*member(operand); }
    T operator[](Operand operand) const { return this->*member(operand); }
    bool operator==(const EachRagged&) const = default;

   private:
    static T EachRagged::*member(Operand operand) {
      static constexpr auto kMembers =
          fields()([](auto... field) { return std::array{field.member...}; });
      return kMembers.at(operand);
    }
  };
  using Ragged = EachRagged<IndexType, IndexType::kNone>;

  Pass pass = Pass::kForward;
  // Of one floating-point type. The gradients are for the backward pass, and all required there.
  Tensor q, k, v, o, d_o, dq, dk, dv;
  // batch x heads x queries x 1, in the compute type. Each is an optional result of the forward
  // pass. The backward pass needs stats, and takes neither of the others.
  Tensor stats, max, sum;
  // Forward only: stats are stored times log2(e).
  bool log2_stats = false;
  // Optional, each of any floating-point type. They broadcast to batch x heads x queries x keys.
  Tensor bias, dbias;
  // Sample b of a ragged tensor begins at element offsets[b] * its multiplier. Its batch stride is
  // ignored. Samples keep the alignment that the pointer and the other strides have in common.
  Ragged ragged;
  EachRagged<int64_t, 1> multiplier;

  // Forward only: int32, batch x 1 x entries x 1. With a table, k (or v) is pages x heads x
  // page size x size, and key j lies in page table[j / page size] at position j % page size.
  Tensor k_pages, v_pages;
  // The extent of the key axis. complete() takes it from k, v or the page tables.
  int64_t keys = 0;

  // Whether there is a dense int32 array with a length per sample. Ragged tensors need theirs.
  bool has_query_lengths = false, has_key_lengths = false;
  // If not kNone, that array has this type and one more entry, and length b is entry b + 1 minus
  // entry b.
  IndexType query_cumulative{}, key_cumulative{};
  // If positive, solves only the samples with more queries than this, whole, whatever the extent.
  // This needs may_pass_extent().
  int64_t only_above = 0;
  // A causal mask is right = 0. Either bound may be negative.
  int64_t left = kUnbounded, right = kUnbounded;
  // The bounds that are not kUnbounded are then mere estimates, and kLeft and kRight hold their
  // values: any integers, or infinities.
  bool scalar_bounds = false;
  bool bottom_right = false;
  // Forward only: uint8, broadcast to batch x heads x ceil(queries / 128) x ceil(keys / 1024). Bit
  // (j / 128) % 8 of element (i / 128, j / 1024) says whether query i may see key j.
  Tensor block_mask;

  // Dense arrays in the compute type, with a value per query head. Without a sink, sink is -inf.
  // The backward pass takes no sink: stats hold all that it needs of one.
  bool has_slopes = false, has_sink = false;

  // Below 1, the dropout mask is drawn by cuda/device/random.h, with plane b * heads + h.
  double keep = 1;
  // Or the mask is supplied, in any type. It broadcasts like the bias.
  Tensor mask;

  // Values that are read from device memory, not from the scalars. Scales have the compute type.
  bool device_scale = false, device_dropout_scale = false;
  IndexType device_seed{}, device_offset{};

  static constexpr auto fields() {
    using Self = Attention;
    return field_list(
        Field("", &Self::pass), Field("q", &Self::q), Field("k", &Self::k), Field("v", &Self::v),
        Field("o", &Self::o), Field("do", &Self::d_o), Field("dq", &Self::dq),
        Field("dk", &Self::dk), Field("dv", &Self::dv), Field("stats", &Self::stats),
        Field("max", &Self::max), Field("sum", &Self::sum), Field("bias", &Self::bias),
        Field("dbias", &Self::dbias), Field("log2_stats", &Self::log2_stats),
        Field("ragged", &Self::ragged), Field("multiplier", &Self::multiplier),
        Field("k_pages", &Self::k_pages), Field("v_pages", &Self::v_pages),
        Field("keys", &Self::keys), Field("q_lengths", &Self::has_query_lengths),
        Field("k_lengths", &Self::has_key_lengths), Field("q_cumulative", &Self::query_cumulative),
        Field("k_cumulative", &Self::key_cumulative), Field("only_above", &Self::only_above),
        Field("left", &Self::left), Field("right", &Self::right),
        Field("scalar_bounds", &Self::scalar_bounds), Field("bottom_right", &Self::bottom_right),
        Field("block_mask", &Self::block_mask), Field("alibi", &Self::has_slopes),
        Field("sink", &Self::has_sink), Field("keep", &Self::keep), Field("mask", &Self::mask),
        Field("device_scale", &Self::device_scale),
        Field("device_dropout_scale", &Self::device_dropout_scale),
        Field("device_seed", &Self::device_seed), Field("device_offset", &Self::device_offset));
  }

  DataType type() const { return q.type(); }
  bool is_backward() const { return pass == Pass::kBackward; }
  int64_t batch() const { return q.dim(0); }
  int64_t heads() const { return q.dim(1); }
  int64_t queries() const { return q.dim(2); }
  int64_t qk_size() const { return q.dim(3); }
  int64_t v_size() const { return v.dim(3); }
  Dims score_dims() const { return {batch(), heads(), queries(), keys}; }
  bool is_ragged() const { return ragged != Ragged{}; }
  bool is_ragged(Operand operand) const {
    return operand < kRaggedOperands && ragged[operand] != IndexType::kNone;
  }
  bool is_paged() const { return k_pages.present() || v_pages.present(); }
  bool has_band() const { return left != kUnbounded || right != kUnbounded; }
  bool draws_mask() const { return keep < 1; }
  bool has_dropout() const { return draws_mask() || mask.present(); }
  // Whether the pass is forward, and every tensor with an axis of queries is ragged.
  bool may_pass_extent() const;
  // For the operands up to kBlockMask.
  Tensor& tensor(Operand operand);
  const Tensor& tensor(Operand operand) const;
  // The layout of a later operand, which is an array or a single value, if the problem has it.
  Tensor array(int operand) const;
  // left and right as a run with these scalars has them, within +-kUnbounded.
  std::array<int64_t, 2> bounds(double left_scalar, double right_scalar) const;
  // Of the products of visible pairs at full lengths: two products forward, and five backward.
  double flops() const;

  // The samples and heads that add to the same gradients, or one head in the forward pass.
  struct Team {
    int64_t samples = 1, heads = 1;
  };
  Team team() const;

  Uses uses(ScalarValues scalars) const;
  // k is like q, and v like k; o is dense in q's order; each gradient is like its tensor.
  void complete();
  void validate() const;
  bool operator==(const Attention&) const = default;
};

constexpr std::array<std::string_view, 2> names_of(Attention::Pass) { return {"fwd", "bwd"}; }

}  // namespace glassdnn
