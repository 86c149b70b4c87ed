// All that the tools must know about a kind of problem, for the kinds that keep it in one file.
#pragma once

#include <optional>

#include "runner/runner.h"
#include "runner/suites.h"

namespace glassdnn::runner {

template <class Kind>
struct Guide {
  // How the problem goes through the C API.
  std::vector<Choice> (*choices)(const Handle&, const Kind&, const Scalars&) = nullptr;

  // The rest may be null.

  Scalars (*usual_scalars)(const Kind&) = nullptr;
  // The problem of run_in_float64(), where making each Tensor field dense fp64 does not give it.
  Kind (*in_float64)(const Kind&) = nullptr;
  // The pass whose operands a backward pass reads, under the same indices.
  std::optional<Kind> (*forward_pass)(const Kind&) = nullptr;
  std::vector<Suite> (*suites)() = nullptr;
  // Problems whose kernels a release ships, and others that the kernel check compiles as well.
  std::vector<Problem> (*common_problems)() = nullptr;
  std::vector<Problem> (*rare_problems)() = nullptr;
  // Takes the CPU device's place in run_in_float64(), where a problem stands for several calls.
  void (*solve)(const Kind&, const Arguments&) = nullptr;
};

// The argument only picks the overload.
#define GLASSDNN_DECLARE(Kind) Guide<Kind> guide(const Kind& problem);
GLASSDNN_GUIDED_KINDS(GLASSDNN_DECLARE)
#undef GLASSDNN_DECLARE

template <class Kind>
concept Guided = requires(const Kind& problem) {
  guide(problem);
};

// Appends the list that each guide has in the member that `pick` returns.
template <class Entry, class Pick>
void append_from_guides(std::vector<Entry>& entries, Pick pick) {
  const auto append = [&]<class Kind>(const Kind& blank) {
    if constexpr (Guided<Kind>) {
      if (const auto list = pick(guide(blank))) {
        for (Entry& entry : list()) entries.push_back(std::move(entry));
      }
    }
  };
  [&]<class... Kinds>(std::type_identity<std::variant<Kinds...>>) {
    (append(Kinds()), ...);
  }(std::type_identity<ProblemKinds>());
}

}  // namespace glassdnn::runner
