// The formulas of problem/attention.h for one sample and query head, in float64.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "cuda/device/random.h"
#include "plan/launcher.h"
#include "problem/attention.h"

namespace glassdnn::cpu {

// Where a problem's inputs come from. The benchmark has patterns instead of memory.
struct AttentionInputs {
  const Attention& problem;
  decltype(Arguments::scalars) scalars;
  // The element at an offset of an operand, which has that type.
  std::function<double(int operand, DataType type, int64_t offset)> element;
  // The same for integers, which a double may not hold.
  std::function<int64_t(int operand, IndexType type, int64_t offset)> integer;

  // Of an element of a tensor that is not paged. Axes of extent 1 broadcast.
  int64_t offset(Attention::Operand operand, int64_t sample, int64_t head, int64_t row,
                 int64_t column) const;
  int64_t query_count(int64_t sample) const;
  int64_t key_count(int64_t sample) const;
};

class AttentionHead {
 public:
  struct Row {
    std::vector<double> o;
    double max, sum;
  };

  AttentionHead(const AttentionInputs& inputs, int64_t sample, int64_t head);

  bool sees(int64_t query, int64_t key) const;
  Row forward(int64_t query) const;
  // Adds what a visible pair gives to these rows of the gradients, and returns its ds.
  double add_gradients(int64_t query, int64_t key, std::span<double> dq, std::span<double> dk,
                       std::span<double> dv) const;

 private:
  using Rows = std::vector<std::vector<double>>;
  // Of a query in the backward pass. A probability is exp(score - stats - rest).
  struct Terms {
    double stats, rest, delta;
  };

  double at(Attention::Operand operand, int64_t row, int64_t column) const;
  double scalar(bool on_device, Attention::Operand operand, Attention::Scalar by_value) const;
  Rows query_rows(Attention::Operand operand) const;
  Rows key_rows(Attention::Operand operand, Attention::Operand table) const;
  void normalize_if_coarse(int64_t query);
  double score(int64_t query, int64_t key) const;
  double dropout(int64_t query, int64_t key) const;

  const AttentionInputs& inputs_;
  const Attention& problem_;
  int64_t sample_, head_, queries_, keys_;
  int64_t lowest_, highest_;  // Of key - query.
  double scale_, dropout_scale_, slope_, sink_;
  cuda::RandomPlane plane_{};
  Rows q_, k_, v_, d_o_;
  std::vector<Terms> terms_;
};

}  // namespace glassdnn::cpu
