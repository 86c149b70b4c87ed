#pragma once

#include <optional>

#include "graph/attention_builder.h"

namespace glassdnn::graph::attention {

// The parts that both passes have, for scores of batch x heads x queries x keys.
class Scores {
 public:
  Scores(Builder& builder, const Dims& dims);

  const Dims& dims() const { return dims_; }
  // With one element for each query.
  Dims row_dims() const { return {dims_[0], dims_[1], dims_[2], 1}; }

  // Takes in q, k and all that is done to their product up to `top`: the scale, then in any order
  // a bias, ALiBi, masks and, backward, the subtraction of the statistics. Returns the scale.
  Values match(const Value& top);
  // The same without the scale and the product. Returns what the first modification takes.
  const Value& match_modifiers(const Value& top);

  // The product that gives `value`, whose overrides of m, n and k must be the lengths of these axes
  // of the scores. Call match() first.
  enum Axis : uint8_t { kRows = 2, kColumns = 3, kNeither };
  const MatmulNode& product(const Value& value, Axis m, Axis n, Axis k) const;
  // Takes in an operand of a product. The problem's tensor is positions x size, and the product
  // uses it transposed if `transposes`.
  void operand(Attention::Operand operand, const Value& value, bool transposes) const;

  // Takes the dropout mask, if any, out of the factors of probabilities or of their gradient. Each
  // call must find what the first did.
  void take_dropout_mask(Factors& factors);
  // The factor that goes with the mask.
  void dropout_scale(const Values& scalars) const;

 private:
  struct Linear;

  // Each returns the value that is modified, or null if `value` is no such modification.
  const Value* masked(const Value& value);
  const Value* shifted(const Value& value) const;

  bool take_alibi(const Value& value) const;
  // Keys are visible where `condition` is `wanted`.
  void take_condition(const Value& condition, bool wanted);
  void take_inequality(const Linear& positive);
  void take_bound(const Linear& positive);
  // False if `value` is not an exact sum of indices and integers.
  bool add_terms(const Value& value, int sign, Linear& sum) const;

  Builder* builder_;
  const Flow* flow_;
  Dims dims_;
  // Of the band's diagonal, if it follows them: the keys', then the queries'.
  std::array<const Value*, 2> band_lengths_{};
  std::optional<const Value*> dropout_mask_;
};

}  // namespace glassdnn::graph::attention
