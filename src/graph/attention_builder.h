#pragma once

#include "graph/attention_flow.h"
#include "graph/program.h"

namespace glassdnn::graph::attention {

// What must be true of the tensors that are passed by value, whose values only a run brings.
struct Assumptions {
  struct Number {
    int64_t uid;
    DataType type;
  };
  struct Product {
    double constant = 1;
    std::vector<Number> numbers;
  };

  std::vector<Number> minus_infinities, integers;
  std::vector<std::array<Product, 2>> equalities;

  bool empty() const { return minus_infinities.empty() && integers.empty() && equalities.empty(); }
  bool operator()(const HostReader& read) const;
};

// Gathers an AttentionNode. Every function gives up the match if the problem cannot say what it is
// told. An operand may be given again, but only as the same tensor.
class Builder {
 public:
  using Operand = Attention::Operand;

  explicit Builder(const Flow& flow) : flow_(&flow) {}

  const Flow& flow() const { return *flow_; }
  Attention& problem() { return problem_; }
  bool has(Operand operand) const { return find(operand) != nullptr; }
  bool is(Operand operand, const Value& value) const;

  // A tensor of the problem that the graph reads, or one that it writes.
  void input(Operand operand, const Value& value, bool is_transposed = false);
  void result(Operand operand, const Value& value);
  // Lengths, with one for each sample, or slopes or sinks, with one for each head.
  void array(Operand operand, const Value& value);

  // The product of `scalars`, for kScale or kDropoutScale.
  void factor(Attention::Scalar scalar, const Values& scalars);
  // For kSeed or kOffset.
  void integer(Attention::Scalar scalar, const Value& value);
  // Adds to kLeft or kRight.
  void add_to_bound(Attention::Scalar scalar, double constant);
  void add_to_bound(Attention::Scalar scalar, const Value& by_value, int coefficient);

  void assume_minus_infinity(const Value& value);
  void assume_equal_products(Values a, Values b);

  // A stored tensor that only carries values between the parts of attention, and is left unwritten.
  void skip(const Value& value) { skipped_.push_back(value.uid); }
  bool is_skipped(const Value& value) const;
  bool writes(const Value& value) const;

  // Throws if the problem is invalid.
  AttentionNode finish();

 private:
  const Value* find(int operand) const;
  // False if the operand has that tensor already.
  bool bind(const AttentionNode::Operand& operand);
  void tensor(const AttentionNode::Operand& operand, const Tensor& layout);
  // Binds the running totals that the lengths come from, if the problem can read those.
  IndexType read_totals(Operand lengths);
  void check_arrays() const;

  const Flow* flow_;
  Attention problem_;
  ScalarSources scalars_;
  Assumptions assumptions_;
  std::vector<AttentionNode::Operand> operands_;
  std::vector<int64_t> skipped_;
};

}  // namespace glassdnn::graph::attention
