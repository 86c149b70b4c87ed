#pragma once

#include "problem/fields.h"

namespace glassdnn {

// The connectionist temporal classification loss and its gradient. x is frames x batch x classes,
// with any strides, and class 0 is the blank. The probabilities p are x itself, or with `softmax`
// the softmax of x over the classes. Sums are taken in log space.
//
// Labels and both lengths are int32 arrays on the device. The labels of all samples follow one
// another without gaps, so sample n's begin at the sum of the earlier label lengths (negative ones
// counting as 0). Costs are a dense array in x's type, aligned to an element. With T frames and L
// labels in a sample, either of which may be 0, and R labels that equal the one before:
//   cost[n]     = -ln(the probability of all paths of T frames that collapse to the labels)
//   share       = the part of that probability whose paths have class k at frame t
//   dx[t, n, k] = p - share with `softmax`; otherwise -share / p, or 0 where the share is 0.
// dx is 0 from frame T on. It is optional, and does not overlap x.
// Three kinds of sample are special, tested in this order:
//   invalid      T is outside 0 to frames, or L negative: the cost is NaN and dx 0.
//   too short    L + R > T: the cost is 0 and dx 0, or untouched if `skips_infeasible`.
//   invalid      L > max_labels, or a label is outside 1 to classes - 1: the cost is NaN and dx 0.
// If zeros in p leave no path, the cost is infinity and dx 0.
struct Ctc {
  static constexpr std::string_view kName = "ctc";
  enum Operand { kX, kDx, kCosts, kLabels, kLabelLengths, kInputLengths };

  Tensor x, dx;
  // A bound on L, by which engines size their workspace.
  int64_t max_labels = 0;
  bool softmax = false;
  bool skips_infeasible = false;

  static constexpr auto fields() {
    return field_list(Field("x", &Ctc::x), Field("dx", &Ctc::dx), Field("labels", &Ctc::max_labels),
                      Field("softmax", &Ctc::softmax), Field("skips", &Ctc::skips_infeasible));
  }
  int64_t frames() const { return x.dim(0); }
  int64_t batch() const { return x.dim(1); }
  int64_t classes() const { return x.dim(2); }
  Uses uses(ScalarValues scalars) const;
  void complete() {}
  void validate() const;
  bool operator==(const Ctc&) const = default;
};

}  // namespace glassdnn
