#pragma once

#include "graph/graph.h"
#include "graph/program.h"

namespace glassdnn::graph {

enum class Matching : uint8_t {
  kAll,
  // Passes over a match that has a Program::holds.
  kNoAssumptions,
  // The graph is not cudnn-frontend's, so none of its idioms apply. Only an SdpaNode is attention.
  kLiteral,
};

// What joins a product's step.
enum class Fusing : uint8_t {
  kAll,
  // No prologue and no totals. Such a program has no Program::disjoint, and may need other
  // workspace.
  kEpilogues,
};

// Any valid graph gives a program. Throws BAD_PARAM, with the reason, for any other.
Program lower(Graph graph, Matching matching = Matching::kAll, Fusing fusing = Fusing::kAll);

}  // namespace glassdnn::graph
