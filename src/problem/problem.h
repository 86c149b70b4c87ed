#pragma once

#include <string>
#include <variant>

#include "problem/activation.h"
#include "problem/arithmetic.h"
#include "problem/attention.h"
#include "problem/batch_norm.h"
#include "problem/broadcast.h"
#include "problem/causal_convolution.h"
#include "problem/convolution.h"
#include "problem/ctc.h"
#include "problem/dropout.h"
#include "problem/indexed_copy.h"
#include "problem/kinds.h"
#include "problem/local_norm.h"
#include "problem/matmul.h"
#include "problem/norm.h"
#include "problem/pointwise.h"
#include "problem/pooling.h"
#include "problem/resample.h"
#include "problem/rnn.h"
#include "problem/sampler.h"
#include "problem/softmax.h"
#include "problem/transform.h"

namespace glassdnn {

// `Start` only takes up the first comma.
template <class Start, class... Kinds>
using VariantAfter = std::variant<Kinds...>;
#define GLASSDNN_LIST(Kind) , Kind
using ProblemKinds = VariantAfter<void GLASSDNN_PROBLEM_KINDS(GLASSDNN_LIST)>;
#undef GLASSDNN_LIST

// What to compute, without the data or the scaling factors.
struct Problem : ProblemKinds {
  using ProblemKinds::ProblemKinds;

  // Defined once, because each would otherwise be compiled for all kinds in every file.
  Problem();
  Problem(const Problem& other);
  Problem(Problem&& other) noexcept;
  Problem& operator=(const Problem& other);
  Problem& operator=(Problem&& other) noexcept;
  ~Problem();
  bool operator==(const Problem& other) const;
};

void validate(const Problem& problem);

uint64_t hash_of(const Problem& problem);

// One line that parses back, without the fields that have their usual values:
//   conv fwd x=bf16:128x64x56x56:nhwc w=bf16:64x64x3x3:nhwc pad=1x1
std::string to_string(const Problem& problem);

// Returns a validated problem, or throws.
Problem parse_problem(std::string_view line);

}  // namespace glassdnn
