#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <random>

#include "cpu/attention.h"
#include "measures.h"
#include "runner/attention_graph.h"

namespace glassdnn::bench {
namespace {

using enum Attention::Operand;

std::vector<double> normal_period(double mean, double deviation) {
  std::vector<double> values(8191);
  std::mt19937_64 generator(values.size());
  std::normal_distribution<double> normal(mean, deviation);
  for (double& value : values) value = normal(generator);
  return values;
}

// From the full extent down to half of it.
std::vector<double> indices(const Attention& problem, int operand) {
  return runner::index_values(problem, operand, [&](bool of_keys, int64_t sample) {
    constexpr std::array kEighths{0, 3, 1, 4, 2};
    const int64_t extent = of_keys ? problem.keys : problem.queries();
    return extent - extent * kEighths[sample % kEighths.size()] / 8;
  });
}

// The backward pass gets an o and stats of the usual size instead of the true ones. One key's
// gradient can then be checked without the forward pass of every query.
std::vector<double> period(const Attention& problem, const Use& operand) {
  switch (operand.index) {
    case kO:
      return normal_period(0, 0.1);
    case kStats:
      return normal_period(std::log(problem.keys) + 0.5, 0.1);
    case kQueryLengths:
    case kKeyLengths:
      return indices(problem, operand.index);
    case kKPages:
    case kVPages: {
      std::vector<double> pages((operand.index == kKPages ? problem.k : problem.v).dim(0));
      std::iota(pages.begin(), pages.end(), 0);
      std::ranges::shuffle(pages, std::mt19937_64(pages.size()));
      return pages;
    }
    case kBlockMask:
      return {0x5B, 0xFF, 0x6D};
    case kMask:
      return {1, 1, 0, 1, 1, 1, 1};
    case kSlopes:
      return {0.01, 0.001};
    case kDeviceScale:
      return {1 / std::sqrt(problem.qk_size())};
    default:
      return operand.index >= kFirstOffsets ? indices(problem, operand.index)
                                            : std::vector<double>();
  }
}

std::vector<int64_t> spread_over(int64_t extent) {
  std::vector<int64_t> positions;
  for (int64_t position = extent - 1; position >= 0; position -= extent / 6 + 1) {
    positions.push_back(position);
  }
  return positions;
}

// Whole rows of the results, in the first and in the last head.
class RowSampler {
 public:
  RowSampler(const Attention& problem, const Inputs& inputs)
      : problem_(problem),
        source_{problem, inputs.scalars,
                [&inputs](int operand, DataType /*type*/, int64_t offset) {
                  return (*inputs.operand(operand).pattern)[offset];
                },
                [&inputs](int operand, IndexType /*type*/, int64_t offset) {
                  return static_cast<int64_t>((*inputs.operand(operand).pattern)[offset]);
                }} {}

  std::vector<Samples> take() {
    for (const int64_t end : {0, 1}) {
      const int64_t sample = end * (problem_.batch() - 1);
      const int64_t head = end * (problem_.heads() - 1);
      sample_queries(sample, head);
      if (!problem_.is_backward()) continue;
      sample_keys(kDk, sample, end);
      sample_keys(kDv, sample, end);
    }
    if (problem_.dbias.present()) sample_bias_gradient();
    std::vector<Samples> all;
    all.reserve(samples_.size());
    for (auto& [operand, samples] : samples_) {
      samples.unused = unused_elements(operand);
      all.push_back(std::move(samples));
    }
    return all;
  }

 private:
  int64_t rows_of(Attention::Operand operand, int64_t sample) const {
    if (!problem_.is_ragged(operand)) return problem_.tensor(operand).dim(2);
    return operand == kDk || operand == kDv ? source_.key_count(sample)
                                            : source_.query_count(sample);
  }

  int64_t unused_elements(Attention::Operand operand) const {
    const Tensor& tensor = problem_.tensor(operand);
    int64_t rows = 0;
    for (int64_t sample = 0; sample < tensor.dim(0); ++sample) {
      rows += tensor.dim(2) - rows_of(operand, sample);
    }
    return rows * tensor.dim(1) * tensor.dim(3);
  }

  void add(Attention::Operand operand, const Dims& at, const std::vector<double>& row) {
    if (!problem_.tensor(operand).present() || at[2] >= rows_of(operand, at[0])) return;
    Samples& samples = samples_.try_emplace(operand, Samples{operand, {}, {}}).first->second;
    for (int64_t column = 0; const double value : row) {
      samples.offsets.push_back(source_.offset(operand, at[0], at[1], at[2], column++));
      samples.values.push_back(value);
    }
  }

  void sample_queries(int64_t sample, int64_t head) {
    const cpu::AttentionHead formulas(source_, sample, head);
    for (const int64_t query : spread_over(problem_.queries())) {
      const Dims at{sample, head, query};
      if (problem_.is_backward()) {
        std::vector<double> dq(problem_.qk_size());
        for (int64_t key = 0; key < problem_.keys; ++key) {
          if (formulas.sees(query, key)) formulas.add_gradients(query, key, dq, {}, {});
        }
        add(kDq, at, dq);
        continue;
      }
      const auto [o, max, sum] = formulas.forward(query);
      add(kO, at, o);
      add(kMax, at, {max});
      add(kSum, at, {sum});
      add(kStats, at, {(max + std::log(sum)) * (problem_.log2_stats ? std::numbers::log2e : 1)});
    }
  }

  void sample_keys(Attention::Operand operand, int64_t sample, int64_t end) {
    const Tensor& tensor = problem_.tensor(operand);
    const int64_t own_head = end * (tensor.dim(1) - 1);
    const int64_t group = problem_.heads() / tensor.dim(1);
    std::map<int64_t, std::vector<double>> rows;
    for (const int64_t key : spread_over(problem_.keys)) rows[key].resize(tensor.dim(3));
    for (int64_t member = 0; member < group; ++member) {
      const cpu::AttentionHead formulas(source_, sample, own_head * group + member);
      for (auto& [key, row] : rows) {
        const std::span dk(row.data(), operand == kDk ? row.size() : 0);
        const std::span dv(row.data(), operand == kDv ? row.size() : 0);
        for (int64_t query = 0; query < problem_.queries(); ++query) {
          if (formulas.sees(query, key)) formulas.add_gradients(query, key, {}, dk, dv);
        }
      }
    }
    for (const auto& [key, row] : rows) add(operand, {sample, own_head, key}, row);
  }

  // The last row of its first head.
  void sample_bias_gradient() {
    const Tensor& dbias = problem_.dbias;
    std::vector<double> row(dbias.dim(3));
    const int64_t heads = problem_.heads() / dbias.dim(1);
    for (int64_t term = 0; term < problem_.batch() / dbias.dim(0) * heads; ++term) {
      const cpu::AttentionHead formulas(source_, term / heads, term % heads);
      for (int64_t query = dbias.dim(2) - 1; query < problem_.queries(); ++query) {
        for (int64_t key = 0; key < problem_.keys; ++key) {
          if (!formulas.sees(query, key)) continue;
          row[key % dbias.dim(3)] += formulas.add_gradients(query, key, {}, {}, {});
        }
      }
    }
    add(kDbias, {0, 0, dbias.dim(2) - 1}, row);
  }

  const Attention& problem_;
  cpu::AttentionInputs source_;
  std::map<Attention::Operand, Samples> samples_;
};

std::vector<Samples> samples(const Attention& problem, const Inputs& inputs) {
  return RowSampler(problem, inputs).take();
}

Products products(const Attention& problem) { return {problem.type(), false, problem.flops()}; }

}  // namespace

Measures<Attention> measures(const Attention& /*problem*/) {
  return {.period = period,
          .samples = samples,
          .products = products,
          .draws_numbers = [](const Attention& problem) { return problem.draws_mask(); },
          .runs_forward_first = false};
}

}  // namespace glassdnn::bench
