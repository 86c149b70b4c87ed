// Reading a graph from its results back to its inputs, so that the order of its nodes is of no
// account.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "graph/graph.h"

namespace glassdnn::graph::attention {

// Gives up the match unless `condition` holds. The reason goes to the log.
inline void expect(bool condition, const char* reason) {
  if (!condition) throw Error(Status::kUnsupportedGraph, reason);
}

using Values = std::vector<const Value*>;

// A tree of multiplications, flattened.
struct Factors {
  Values scalars;  // Inputs of one element.
  Values tensors;
};

// A value, or its transposition in the last two axes.
struct Oriented {
  const Value* value;
  bool is_transposed;
};

// Lookups see through conversions between floating-point types: the type of an intermediate tensor
// is the least precision that the client accepts.
//
// Slices, transposes, RoPE and the like are never part of attention. The flow ends at them: their
// results count as inputs, and what they read counts as a result.
class Flow {
 public:
  // `scores` is what a subgraph of modifiers starts from, which is no input.
  explicit Flow(const Graph& graph, const Value* scores = nullptr);

  // The tensors that the graph writes for others to read.
  const Values& results() const { return results_; }
  bool is_read(const Value& value) const { return read_.contains(value.uid); }
  bool is_input(const Value& value) const;
  // What `lengths` are the differences of, or null.
  const Value* totals_of(const Value& lengths) const;
  // Whether some operation asks for fp64 arithmetic.
  bool computes_in_fp64() const { return computes_in_fp64_; }

  // The node that writes this very tensor, or null.
  const Node* writer(const Value& value) const;
  // What `value` is converted from, or else itself.
  const Value& source(const Value& value) const;
  bool same(const Value& a, const Value& b) const { return source(a).uid == source(b).uid; }

  // Each is null unless such a node gives the value. Pointwise nodes must not scale their inputs.
  template <class Kind>
  const Kind* node(const Value& value) const {
    return std::get_if<Kind>(writer(source(value)));
  }
  const PointwiseNode* pointwise(const Value& value) const;
  // These two must also compute in floating point.
  const PointwiseNode* real(const Value& value, Operator operation) const;
  const ReductionNode* reduction(const Value& value, Reduction::Operation operation) const;

  // The other input of a two-input node, if `is_wanted` accepts one. Otherwise null.
  static const Value* beside(const PointwiseNode* node, const auto& is_wanted) {
    if (node == nullptr) return nullptr;
    if (is_wanted(node->inputs[1])) return node->inputs.data();
    return is_wanted(node->inputs[0]) ? &node->inputs[1] : nullptr;
  }

  Factors factors(const Value& value) const;
  // Sees through the reshapes that are transpositions.
  Oriented oriented(const Value& value) const;

 private:
  std::unordered_map<int64_t, const Node*> writers_;
  std::unordered_set<int64_t> read_;
  std::unordered_map<int64_t, const Value*> totals_;
  const Value* scores_;
  Values results_;
  bool computes_in_fp64_ = false;
  // A tensor that is used twice is walked twice, so the work could grow exponentially.
  mutable int lookups_left_ = 10'000;
};

// In the last two of four axes.
Tensor transposed(const Tensor& tensor);
// Whether a reshape from x to y gives that.
bool is_transposition(const Tensor& x, const Tensor& y);

}  // namespace glassdnn::graph::attention
