#include "problem/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/math.h"

namespace glassdnn {
namespace {

using enum Attention::Operand;

// In the order of the operands.
constexpr std::array kTensors{&Attention::q,       &Attention::k,         &Attention::v,
                              &Attention::o,       &Attention::stats,     &Attention::d_o,
                              &Attention::dq,      &Attention::dk,        &Attention::dv,
                              &Attention::max,     &Attention::sum,       &Attention::k_pages,
                              &Attention::v_pages, &Attention::bias,      &Attention::dbias,
                              &Attention::mask,    &Attention::block_mask};
constexpr std::array<std::string_view, kTensors.size()> kNames{"q",
                                                               "k",
                                                               "v",
                                                               "o",
                                                               "stats",
                                                               "dO",
                                                               "dQ",
                                                               "dK",
                                                               "dV",
                                                               "max",
                                                               "sum",
                                                               "k's page table",
                                                               "v's page table",
                                                               "the bias",
                                                               "dBias",
                                                               "the dropout mask",
                                                               "the block mask"};

// Dense, with heads and positions in the model's order.
Tensor dense_in_order_of(const Tensor& model, const Dims& dims) {
  const bool heads_are_inner = model.dim(1) > 1 && model.stride(1) < model.stride(2);
  if (!heads_are_inner) return Tensor::channels_first(model.type(), dims);
  return {model.type(), dims, {dims[1] * dims[2] * dims[3], dims[3], dims[1] * dims[3], 1}};
}

class Validator {
 public:
  explicit Validator(const Attention& problem) : problem_(problem) {}

  void check() const {
    check_presence();
    check_keys(kK, kKPages);
    check_keys(kV, kVPages);
    GLASSDNN_REQUIRE(problem_.k.dim(3) == problem_.qk_size(), "k has head size {}, but q has {}",
                     problem_.k.dim(3), problem_.qk_size());
    check_results();
    check_score_terms();
    check_ragged();
    GLASSDNN_REQUIRE(problem_.only_above <= 0 || problem_.may_pass_extent(),
                     "only ragged queries of a forward pass can be longer than their extent");
    check_extent("only_above", problem_.only_above);
    GLASSDNN_REQUIRE(problem_.keep >= 0 && problem_.keep <= 1,
                     "the probability {} of keeping an element is not between 0 and 1",
                     problem_.keep);
    GLASSDNN_REQUIRE(!problem_.draws_mask() || !problem_.mask.present(),
                     "the dropout mask is both drawn and supplied");
    for (const int64_t bound : {problem_.left, problem_.right}) {
      GLASSDNN_REQUIRE(bound >= -Attention::kUnbounded && bound <= Attention::kUnbounded,
                       "the window's bound {} does not fit 32 bits", bound);
    }
  }

 private:
  using Operand = Attention::Operand;

  bool has(Operand operand) const { return problem_.tensor(operand).present(); }

  void check_presence() const {
    const auto require = [&](std::initializer_list<Operand> operands, bool present) {
      for (const Operand operand : operands) {
        GLASSDNN_REQUIRE(has(operand) == present, "the {} pass {} {}",
                         problem_.is_backward() ? "backward" : "forward",
                         present ? "needs" : "does not take", kNames[operand]);
      }
    };
    require({kQ, kK, kV, kO}, true);
    require({kDo, kDq, kDk, kDv}, problem_.is_backward());
    if (problem_.is_backward()) {
      require({kStats}, true);
      require({kMax, kSum, kKPages, kVPages, kBlockMask}, false);
      GLASSDNN_REQUIRE(!problem_.has_sink, "the backward pass does not take a sink");
      GLASSDNN_REQUIRE(!problem_.log2_stats, "the backward pass takes stats in base e");
    } else {
      require({kDbias}, false);
    }
    for (size_t operand = 0; operand < kTensors.size(); ++operand) {
      const Tensor& tensor = problem_.*kTensors[operand];
      if (!tensor.present()) continue;
      require_aligned(kNames[operand], tensor);
      GLASSDNN_REQUIRE(tensor.rank() == 4, "{} is {}, but must have 4 dimensions", kNames[operand],
                       to_string(tensor.dims()));
      for (const int64_t extent : tensor.dims()) check_extent(kNames[operand], extent);
    }
    require_input("q", problem_.q);
    GLASSDNN_REQUIRE(problem_.keys > 0, "the number of keys is {}", problem_.keys);
    check_extent("the key axis", problem_.keys);
  }

  static void check_extent(std::string_view name, int64_t extent) {
    if (extent <= Attention::kExtentLimit) return;
    fail(Status::kNotSupported, "{} has an extent of {}, above {}", name, extent,
         Attention::kExtentLimit);
  }

  void check_shape(Operand operand, DataType type, const Dims& dims) const {
    const Tensor& tensor = problem_.tensor(operand);
    GLASSDNN_REQUIRE(!tensor.present() || (tensor.type() == type && tensor.dims() == dims),
                     "{} is {}:{}, but must be {}:{}", kNames[operand], name_of(tensor.type()),
                     to_string(tensor.dims()), name_of(type), to_string(dims));
  }

  void check_keys(Operand operand, Operand table) const {
    const Tensor& tensor = problem_.tensor(operand);
    GLASSDNN_REQUIRE(problem_.heads() % tensor.dim(1) == 0,
                     "q has {} heads, which is no multiple of {}'s {}", problem_.heads(),
                     kNames[operand], tensor.dim(1));
    Dims dims = tensor.dims();
    if (has(table)) {
      const int64_t entries = problem_.tensor(table).dim(2);
      check_shape(table, DataType::kInt32, {problem_.batch(), 1, entries, 1});
      GLASSDNN_REQUIRE(entries * dims[2] >= problem_.keys, "{} has {} pages of {} for {} keys",
                       kNames[table], entries, dims[2], problem_.keys);
    } else {
      dims[0] = problem_.batch();
      dims[2] = problem_.keys;
    }
    check_shape(operand, problem_.type(), dims);
  }

  void check_distinct(Operand operand) const {
    const Tensor& tensor = problem_.tensor(operand);
    if (!tensor.present()) return;
    require_distinct_elements(kNames[operand], problem_.is_ragged(operand)
                                                   ? Tensor(tensor.type(), tensor.dims().from(1),
                                                            tensor.strides().from(1))
                                                   : tensor);
  }

  void check_results() const {
    const auto per_query = [&](int64_t size) {
      return Dims{problem_.batch(), problem_.heads(), problem_.queries(), size};
    };
    const DataType type = problem_.type();
    for (const Operand operand : {kO, kDo})
      check_shape(operand, type, per_query(problem_.v_size()));
    for (const Operand operand : {kStats, kMax, kSum}) {
      check_shape(operand, compute_type_of(type), per_query(1));
    }
    check_shape(kDq, type, problem_.q.dims());
    check_shape(kDk, type, problem_.k.dims());
    check_shape(kDv, type, problem_.v.dims());
    for (const Operand operand : {kDq, kDk, kDv, kDbias, kMax, kSum}) check_distinct(operand);
    if (problem_.is_backward()) return;
    for (const Operand operand : {kO, kStats}) check_distinct(operand);
  }

  void check_broadcast(Operand operand, const Dims& dims) const {
    const Tensor& tensor = problem_.tensor(operand);
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      GLASSDNN_REQUIRE(tensor.dim(axis) == 1 || tensor.dim(axis) == dims[axis],
                       "{} is {}, which does not broadcast to {}", kNames[operand],
                       to_string(tensor.dims()), to_string(dims));
    }
  }

  void check_score_terms() const {
    Dims dims = problem_.score_dims();
    for (const Operand operand : {kBias, kDbias, kMask}) check_broadcast(operand, dims);
    for (const Operand operand : {kBias, kDbias}) {
      if (has(operand)) require_input(kNames[operand], problem_.tensor(operand));
    }
    dims[2] = ceil_div(dims[2], Attention::kMaskBlock);
    dims[3] = ceil_div(ceil_div(dims[3], Attention::kMaskBlock), CHAR_BIT);
    check_broadcast(kBlockMask, dims);
    check_shape(kBlockMask, DataType::kUint8, problem_.block_mask.dims());
  }

  void check_ragged() const {
    GLASSDNN_REQUIRE(
        (problem_.has_query_lengths || problem_.query_cumulative == IndexType::kNone) &&
            (problem_.has_key_lengths || problem_.key_cumulative == IndexType::kNone),
        "lengths are cumulative, but absent");
    for (int index = 0; index < Attention::kRaggedOperands; ++index) {
      const auto operand = static_cast<Operand>(index);
      const bool is_ragged = problem_.is_ragged(operand);
      const int64_t multiplier = problem_.multiplier[operand];
      GLASSDNN_REQUIRE(multiplier == 1 || (is_ragged && multiplier > 1 && multiplier <= INT_MAX),
                       "{} cannot have a ragged multiplier of {}", kNames[operand], multiplier);
      if (!is_ragged) continue;
      const bool is_paged = (operand == kK && has(kKPages)) || (operand == kV && has(kVPages));
      GLASSDNN_REQUIRE(has(operand) && !is_paged, "{} has ragged offsets, but is {}",
                       kNames[operand], is_paged ? "paged" : "absent");
      const bool of_keys =
          std::ranges::count(std::array{kK, kV, kDk, kDv, kKPages, kVPages}, operand) > 0;
      GLASSDNN_REQUIRE(of_keys ? problem_.has_key_lengths : problem_.has_query_lengths,
                       "{} has ragged offsets, but there are no {} lengths", kNames[operand],
                       of_keys ? "key" : "query");
    }
  }

  const Attention& problem_;
};

}  // namespace

Tensor& Attention::tensor(Operand operand) { return this->*kTensors.at(operand); }

const Tensor& Attention::tensor(Operand operand) const { return this->*kTensors.at(operand); }

std::array<int64_t, 2> Attention::bounds(double left_scalar, double right_scalar) const {
  const auto bound = [&](int64_t own, double scalar) {
    if (!scalar_bounds || own == kUnbounded) return own;
    constexpr auto kLimit = static_cast<double>(kUnbounded);
    return static_cast<int64_t>(std::fmin(std::fmax(scalar, -kLimit), kLimit));
  };
  return {bound(left, left_scalar), bound(right, right_scalar)};
}

bool Attention::may_pass_extent() const {
  const auto is_bounded = [this](Operand operand) {
    return tensor(operand).present() && !is_ragged(operand);
  };
  return !is_backward() &&
         std::ranges::none_of(std::array{kQ, kO, kStats, kMax, kSum, kBias, kMask, kBlockMask},
                              is_bounded);
}

double Attention::flops() const {
  // The pairs with j - i <= diagonal: a triangle, less its corners outside the rectangle.
  const auto pairs_up_to = [&](int64_t diagonal) {
    const auto triangle = [](int64_t side) {
      return side <= 0 ? 0 : static_cast<double>(side) * static_cast<double>(side + 1) / 2;
    };
    const int64_t last = std::clamp(diagonal, -queries(), keys);
    return triangle(last + queries()) - triangle(last) - triangle(last + queries() - keys);
  };
  const int64_t shift = bottom_right ? keys - queries() : 0;
  const double pairs = std::max(pairs_up_to(shift + right) - pairs_up_to(shift - left), 0.0);
  const int64_t depth = is_backward() ? 3 * qk_size() + 2 * v_size() : qk_size() + v_size();
  return 2 * pairs * static_cast<double>(batch() * heads()) * static_cast<double>(depth);
}

Attention::Team Attention::team() const {
  if (!is_backward()) return {};
  const int64_t sharing = std::lcm(heads() / k.dim(1), heads() / v.dim(1));
  if (!dbias.present()) return {1, sharing};
  return {batch() / dbias.dim(0), std::max(sharing, heads() / dbias.dim(1))};
}

void Attention::complete() {
  const auto fill = [](Tensor& tensor, const Tensor& usual) {
    if (!tensor.present()) tensor = usual;
  };
  fill(k, q);
  fill(v, k);
  GLASSDNN_REQUIRE(q.rank() == 4 && k.rank() == 4 && v.rank() == 4,
                   "q ({}), k ({}) and v ({}) must have 4 dimensions", to_string(q), to_string(k),
                   to_string(v));
  if (keys == 0) {
    const auto room = [](const Tensor& tensor, const Tensor& table) {
      return tensor.dim(2) *
             (table.rank() == 4 ? std::min<int64_t>(table.dim(2), Attention::kExtentLimit) : 1);
    };
    require_int_extents("k", k);
    require_int_extents("v", v);
    keys = std::min(room(k, k_pages), room(v, v_pages));
  }
  fill(o, dense_in_order_of(q, {batch(), heads(), queries(), v_size()}));
  if (!is_backward()) return;
  fill(stats, Tensor::channels_first(compute_type_of(type()), {batch(), heads(), queries(), 1}));
  fill(d_o, o);
  fill(dq, q);
  fill(dk, k);
  fill(dv, v);
}

void Attention::validate() const { Validator(*this).check(); }

// A ragged tensor is listed as a flat array, since only its offsets give it a shape.
Uses Attention::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  constexpr std::array<std::string_view, kFirstOffsets> kNames{
      "q",           "k",      "v",     "o",     "stats",         "do",
      "dq",          "dk",     "dv",    "max",   "sum",           "k pages",
      "v pages",     "bias",   "dbias", "mask",  "block mask",    "query lengths",
      "key lengths", "slopes", "sink",  "scale", "dropout scale", "seed",
      "offset"};
  Uses listed;
  for (int index = 0; index < kFirstOffsets + kRaggedOperands; ++index) {
    const auto operand = static_cast<Operand>(std::min<int>(index, kFirstOffsets));
    Tensor layout = operand <= kBlockMask ? tensor(operand) : array(index);
    if (is_ragged(operand)) layout = {layout.type(), {layout.span()}, {1}, layout.alignment()};
    const bool is_result =
        is_backward() ? operand == kDq || operand == kDk || operand == kDv || operand == kDbias
                      : operand == kO || operand == kStats || operand == kMax || operand == kSum;
    listed.push_back({index, index < kFirstOffsets ? kNames[index] : "ragged offsets", layout,
                      is_result ? kOutput : kInput});
  }
  return listed;
}

Tensor Attention::array(int operand) const {
  const auto dense = [](bool present, DataType type, int64_t samples, int64_t heads) {
    return present ? Tensor::channels_first(type, {samples, heads, 1, 1}) : Tensor();
  };
  const auto indices = [&](IndexType type, int64_t count) {
    return dense(type != IndexType::kNone,
                 type == IndexType::kInt64 ? DataType::kInt64 : DataType::kInt32, count, 1);
  };
  const auto lengths = [&](bool present, IndexType cumulative) {
    return cumulative == IndexType::kNone ? dense(present, DataType::kInt32, batch(), 1)
                                          : indices(cumulative, batch() + 1);
  };
  const DataType real = compute_type_of(type());
  switch (operand) {
    case kQueryLengths:
      return lengths(has_query_lengths, query_cumulative);
    case kKeyLengths:
      return lengths(has_key_lengths, key_cumulative);
    case kSlopes:
      return dense(has_slopes, real, 1, heads());
    case kSink:
      return dense(has_sink, real, 1, heads());
    case kDeviceScale:
      return dense(device_scale, real, 1, 1);
    case kDeviceDropoutScale:
      return dense(device_dropout_scale, real, 1, 1);
    case kDeviceSeed:
      return indices(device_seed, 1);
    case kDeviceOffset:
      return indices(device_offset, 1);
    default:
      return indices(ragged[static_cast<Operand>(operand - kFirstOffsets)], batch() + 1);
  }
}

}  // namespace glassdnn
