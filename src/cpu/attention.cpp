#include "cpu/attention.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "cpu/operations.h"
#include "cuda/device/coarse_stats.h"

namespace glassdnn::cpu {
namespace {

using enum Attention::Operand;
using Operand = Attention::Operand;

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

void add_multiple(std::span<double> sums, double factor, const std::vector<double>& row) {
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += factor * row[i];
}

int64_t length_of(const AttentionInputs& inputs, Operand lengths, IndexType cumulative,
                  int64_t sample) {
  if (cumulative == IndexType::kNone) return inputs.integer(lengths, IndexType::kInt32, sample);
  return inputs.integer(lengths, cumulative, sample + 1) -
         inputs.integer(lengths, cumulative, sample);
}

struct Results {
  const AttentionInputs& inputs;
  const Arguments& arguments;

  // Nothing is stored where the tensor is absent, or is ragged and the row past `length`.
  void store_row(Operand operand, const Index& at, int64_t length,
                 std::span<const double> values) const {
    const Tensor& tensor = inputs.problem.tensor(operand);
    if (!tensor.present() || (at[2] >= length && inputs.problem.is_ragged(operand))) return;
    const int64_t first = inputs.offset(operand, at[0], at[1], at[2], 0);
    for (int64_t column = 0; column < std::ssize(values); ++column) {
      store_element(tensor.type(), arguments.operands[operand], first + column * tensor.stride(3),
                    values[column]);
    }
  }
};

void forward_head(const Results& results, int64_t sample, int64_t head) {
  const Attention& problem = results.inputs.problem;
  const int64_t length = results.inputs.query_count(sample);
  if (problem.only_above > 0 && length <= problem.only_above) return;
  const AttentionHead formulas(results.inputs, sample, head);
  const double stats_scale = problem.log2_stats ? std::numbers::log2e : 1;
  for (int64_t query = 0; query < std::max(problem.queries(), length); ++query) {
    const auto [o, max, sum] = formulas.forward(query);
    const Index at{sample, head, query};
    results.store_row(kO, at, length, o);
    results.store_row(kMax, at, length, std::array{max});
    results.store_row(kSum, at, length, std::array{sum});
    results.store_row(kStats, at, length, std::array{(max + std::log(sum)) * stats_scale});
  }
}

// A gradient, while it is summed.
class Gradient {
 public:
  Gradient(const Attention& problem, Operand operand)
      : operand_(operand),
        layout_(Tensor::channels_first(DataType::kFloat64, problem.tensor(operand).dims())),
        group_(layout_.present() ? problem.heads() / layout_.dim(1) : 1),
        sums_(layout_.present() ? layout_.elements() : 0) {}

  // The row that a query head adds to.
  std::span<double> row(int64_t sample, int64_t head, int64_t position) {
    return own_row({sample, head / group_, position});
  }

  void store(const Results& results, int64_t (AttentionInputs::*length)(int64_t) const) {
    if (!layout_.present()) return;
    for_each_element({layout_.dim(0), layout_.dim(1), layout_.dim(2)}, [&](const Index& at) {
      results.store_row(operand_, at, (results.inputs.*length)(at[0]), own_row(at));
    });
  }

 private:
  std::span<double> own_row(const Index& at) {
    return std::span(sums_).subspan(View(layout_, nullptr).offset(at), layout_.dim(3));
  }

  Operand operand_;
  Tensor layout_;
  int64_t group_;
  std::vector<double> sums_;
};

// Calls visit(sample, head) in parallel, but in order among those that add to the same sums.
template <class Visit>
void for_each_head(const Attention& problem, Visit visit) {
  const int64_t samples = problem.team().samples, heads = problem.team().heads;
  const Box teams{{problem.batch() / samples, problem.heads() / heads}};
  parallel_for(teams.size(), problem.queries() * problem.keys, [&](int64_t begin, int64_t end) {
    teams.for_range(begin, end, [&](const Index& team) {
      const Box members{{samples, heads}, {team[0] * samples, team[1] * heads}};
      members.for_each([&](const Index& at) { visit(at[0], at[1]); });
    });
  });
}

void backward(const Results& results) {
  const Attention& problem = results.inputs.problem;
  Gradient dq(problem, kDq);
  Gradient dk(problem, kDk);
  Gradient dv(problem, kDv);
  Gradient dbias(problem, kDbias);
  for_each_head(problem, [&](int64_t sample, int64_t head) {
    const AttentionHead formulas(results.inputs, sample, head);
    for (int64_t query = 0; query < problem.queries(); ++query) {
      const std::span dq_row = dq.row(sample, head, query);
      for (int64_t key = 0; key < problem.keys; ++key) {
        if (!formulas.sees(query, key)) continue;
        const double ds = formulas.add_gradients(query, key, dq_row, dk.row(sample, head, key),
                                                 dv.row(sample, head, key));
        if (!problem.dbias.present()) continue;
        dbias.row(sample, head, query)[key * std::min<int64_t>(problem.dbias.dim(3) - 1, 1)] += ds;
      }
    }
  });
  for (Gradient* of_queries : {&dq, &dbias}) {
    of_queries->store(results, &AttentionInputs::query_count);
  }
  for (Gradient* of_keys : {&dk, &dv}) of_keys->store(results, &AttentionInputs::key_count);
}

}  // namespace

int64_t AttentionInputs::offset(Operand operand, int64_t sample, int64_t head, int64_t row,
                                int64_t column) const {
  const Tensor& tensor = problem.tensor(operand);
  const int64_t first = problem.is_ragged(operand) ? integer(Attention::offsets_of(operand),
                                                             problem.ragged[operand], sample) *
                                                         problem.multiplier[operand]
                                                   : sample * tensor.stride(0);
  return first + head * tensor.stride(1) + row * tensor.stride(2) + column * tensor.stride(3);
}

int64_t AttentionInputs::query_count(int64_t sample) const {
  if (!problem.has_query_lengths) return problem.queries();
  return std::clamp<int64_t>(length_of(*this, kQueryLengths, problem.query_cumulative, sample), 0,
                             problem.only_above > 0 ? Attention::kExtentLimit : problem.queries());
}

int64_t AttentionInputs::key_count(int64_t sample) const {
  if (!problem.has_key_lengths) return problem.keys;
  return std::clamp<int64_t>(length_of(*this, kKeyLengths, problem.key_cumulative, sample), 0,
                             problem.keys);
}

AttentionHead::AttentionHead(const AttentionInputs& inputs, int64_t sample, int64_t head)
    : inputs_(inputs),
      problem_(inputs.problem),
      sample_(sample),
      head_(head),
      queries_(inputs.query_count(sample)),
      keys_(inputs.key_count(sample)),
      q_(query_rows(kQ)),
      k_(key_rows(kK, kKPages)),
      v_(key_rows(kV, kVPages)) {
  const auto [left, right] =
      problem_.bounds(inputs.scalars[Attention::kLeft], inputs.scalars[Attention::kRight]);
  const int64_t shift = problem_.bottom_right ? keys_ - queries_ : 0;
  lowest_ = shift - left + 1;
  highest_ = shift + right;

  const DataType real = compute_type_of(problem_.type());
  scale_ = scalar(problem_.device_scale, kDeviceScale, Attention::kScale);
  dropout_scale_ =
      scalar(problem_.device_dropout_scale, kDeviceDropoutScale, Attention::kDropoutScale);
  slope_ = problem_.has_slopes ? inputs.element(kSlopes, real, head) : 0;
  sink_ = problem_.has_sink ? inputs.element(kSink, real, head) : kMinusInfinity;
  if (problem_.draws_mask()) {
    const auto integer = [&](IndexType type, Operand operand, Attention::Scalar by_value) {
      return type == IndexType::kNone ? std::bit_cast<int64_t>(inputs.scalars[by_value])
                                      : inputs.integer(operand, type, 0);
    };
    plane_ =
        cuda::RandomPlane::of(integer(problem_.device_seed, kDeviceSeed, Attention::kSeed),
                              integer(problem_.device_offset, kDeviceOffset, Attention::kOffset),
                              sample * problem_.heads() + head);
  }
  if (!problem_.is_backward()) return;
  d_o_ = query_rows(kDo);
  const Rows o = query_rows(kO);
  for (int64_t query = 0; query < queries_; ++query) {
    terms_.push_back({at(kStats, query, 0), 0, dot(d_o_[query], o[query])});
    normalize_if_coarse(query);
  }
}

void AttentionHead::normalize_if_coarse(int64_t query) {
  const cuda::StatsPrecision<double> precision(size_of(problem_.type()));
  const double stats = terms_[query].stats;
  if (!precision.is_coarse(stats) || std::isinf(stats)) return;
  const auto [o, max, sum] = forward(query);
  if (precision.accounts_for(stats, max, std::log(sum))) {
    terms_[query] = {max, std::log(sum), dot(d_o_[query], o)};
  }
}

double AttentionHead::at(Operand operand, int64_t row, int64_t column) const {
  return inputs_.element(operand, problem_.tensor(operand).type(),
                         inputs_.offset(operand, sample_, head_, row, column));
}

double AttentionHead::scalar(bool on_device, Operand operand, Attention::Scalar by_value) const {
  return on_device ? inputs_.element(operand, compute_type_of(problem_.type()), 0)
                   : inputs_.scalars[by_value];
}

AttentionHead::Rows AttentionHead::query_rows(Operand operand) const {
  Rows rows(queries_, std::vector<double>(problem_.tensor(operand).dim(3)));
  for (int64_t row = 0; row < queries_; ++row) {
    for (int64_t column = 0; double& value : rows[row]) value = at(operand, row, column++);
  }
  return rows;
}

AttentionHead::Rows AttentionHead::key_rows(Operand operand, Operand table) const {
  const Tensor& tensor = problem_.tensor(operand);
  const int64_t head = head_ / (problem_.heads() / tensor.dim(1));
  Rows rows(keys_, std::vector<double>(tensor.dim(3)));
  for (int64_t key = 0; key < keys_; ++key) {
    const int64_t page =
        problem_.tensor(table).present()
            ? inputs_.integer(table, IndexType::kInt32,
                              inputs_.offset(table, sample_, 0, key / tensor.dim(2), 0))
            : sample_;
    const int64_t first = inputs_.offset(operand, page, head, key % tensor.dim(2), 0);
    for (int64_t column = 0; double& value : rows[key]) {
      value = inputs_.element(operand, tensor.type(), first + column++ * tensor.stride(3));
    }
  }
  return rows;
}

bool AttentionHead::sees(int64_t query, int64_t key) const {
  if (query >= queries_ || key >= keys_ || key - query < lowest_ || key - query > highest_) {
    return false;
  }
  if (!problem_.block_mask.present()) return true;
  const int64_t block = key / Attention::kMaskBlock;
  const auto bits = static_cast<int>(at(kBlockMask, query / Attention::kMaskBlock, block / 8));
  return (bits >> block % 8 & 1) != 0;
}

double AttentionHead::score(int64_t query, int64_t key) const {
  return scale_ * dot(q_[query], k_[key]) + (problem_.bias.present() ? at(kBias, query, key) : 0) +
         slope_ * static_cast<double>(key - query);
}

double AttentionHead::dropout(int64_t query, int64_t key) const {
  if (problem_.mask.present()) return dropout_scale_ * at(kMask, query, key);
  if (!problem_.draws_mask()) return 1;
  return plane_.keeps(query, key, cuda::keep_threshold(problem_.keep)) ? dropout_scale_ : 0;
}

AttentionHead::Row AttentionHead::forward(int64_t query) const {
  Row row{std::vector<double>(problem_.v_size()), kMinusInfinity, 0};
  if (query >= queries_) return row;
  std::vector<double> scores(keys_, kMinusInfinity);
  row.max = sink_;
  for (int64_t key = 0; key < keys_; ++key) {
    if (sees(query, key)) scores[key] = score(query, key);
    row.max = std::max(row.max, scores[key]);
  }
  const double origin = row.max == kMinusInfinity ? 0 : row.max;
  row.sum = std::exp(sink_ - origin);
  for (const double value : scores) row.sum += std::exp(value - origin);
  for (int64_t key = 0; key < keys_; ++key) {
    if (scores[key] == kMinusInfinity) continue;
    add_multiple(row.o, std::exp(scores[key] - origin) / row.sum * dropout(query, key), v_[key]);
  }
  return row;
}

double AttentionHead::add_gradients(int64_t query, int64_t key, std::span<double> dq,
                                    std::span<double> dk, std::span<double> dv) const {
  const auto [stats, rest, delta] = terms_[query];
  if (stats == kMinusInfinity) return 0;
  const double probability = std::exp(score(query, key) - stats - rest);
  const double kept = dropout(query, key);
  const double ds = probability * (kept * dot(d_o_[query], v_[key]) - delta);
  add_multiple(dq, scale_ * ds, k_[key]);
  add_multiple(dk, scale_ * ds, q_[query]);
  add_multiple(dv, probability * kept, d_o_[query]);
  return ds;
}

void run(const Attention& problem, const Arguments& arguments) {
  const auto& data = arguments.operands;
  const AttentionInputs inputs{
      problem, arguments.scalars,
      [&](int operand, DataType type, int64_t at) { return load_element(type, data[operand], at); },
      [&](int operand, IndexType type, int64_t at) -> int64_t {
        return type == IndexType::kInt64 ? static_cast<const int64_t*>(data[operand])[at]
                                         : static_cast<const int32_t*>(data[operand])[at];
      }};
  const Results results{inputs, arguments};
  if (problem.is_backward()) return backward(results);
  for_each_head(problem,
                [&](int64_t sample, int64_t head) { forward_head(results, sample, head); });
}

}  // namespace glassdnn::cpu
