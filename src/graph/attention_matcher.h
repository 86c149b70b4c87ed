#pragma once

#include <optional>

#include "graph/graph.h"
#include "graph/program.h"

namespace glassdnn::graph {

// The program of a graph that is attention, forward or backward, as one operation or spelled out.
// Null for any other graph. The nodes are valid, and in data-flow order.
//
// The first step is the Attention problem. Later ones give any other stored result, such as a dump
// of the dropout mask.
std::optional<Program> match_attention(const Graph& graph);

// With dynamic shapes, cuDNN lets ragged samples have more queries than their tensor's extent, and
// the Python module of its front end relies on that. This adds a step for such samples.
void allow_overlong_queries(const Graph& graph, Program& program);

}  // namespace glassdnn::graph
