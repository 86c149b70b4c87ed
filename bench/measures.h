// How to benchmark a kind of problem, for the kinds that keep this in one file.
#pragma once

#include "reference.h"
#include "runner/guide.h"

namespace glassdnn::bench {

// A problem's matrix products, which set its floor and its tolerance.
struct Products {
  DataType type = DataType::kFloat32;
  bool allows_tf32 = false;
  double flops = 0;
};

Products products_of(const Problem& problem);

// Any of these may be null.
template <class Kind>
struct Measures {
  // One period of an input, or nothing for standard normal numbers.
  std::vector<double> (*period)(const Kind&, const Use&) = nullptr;
  // See expected_samples(). Without it, the problem is cut into slices along its first axis.
  std::vector<Samples> (*samples)(const Kind&, const Inputs&) = nullptr;
  Products (*products)(const Kind&) = nullptr;
  // Whether the results depend on the library's random numbers. The peer's are then only timed.
  bool (*draws_numbers)(const Kind&) = nullptr;
  // Otherwise a backward pass gets patterns in the place of the forward pass's results.
  bool runs_forward_first = true;
};

// The argument only picks the overload.
template <class Kind>
Measures<Kind> measures(const Kind& /*problem*/) {
  return {};
}
Measures<Attention> measures(const Attention& problem);
Measures<CausalConvolution> measures(const CausalConvolution& problem);
Measures<Matmul> measures(const Matmul& problem);
Measures<Norm> measures(const Norm& problem);
Measures<Pointwise> measures(const Pointwise& problem);
Measures<Rnn> measures(const Rnn& problem);

// What the function that `pick` returns from the problem's measures gives, if there is one.
template <class Result, class Pick, class... More>
std::optional<Result> own_measure(const Problem& problem, Pick pick, const More&... more) {
  const auto ask = [&]<class Kind>(const Kind& typed) -> std::optional<Result> {
    if constexpr (runner::Guided<Kind>) {
      if (const auto own = pick(measures(typed))) return own(typed, more...);
    }
    return {};
  };
  return std::visit(ask, problem);
}

}  // namespace glassdnn::bench
