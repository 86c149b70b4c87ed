#pragma once

#include "graph/lowering.h"

namespace glassdnn::graph {

// Leaves no SDPA or band-mask node, and only such softmax nodes as the Softmax problem takes. An
// SDPA node becomes an AttentionNode where one can do its work. Everything else is spelled out as
// older front ends do, so that one matcher serves both spellings.
//
// The graph is valid, and stays in data-flow order.
Graph expand_attention(Graph graph, Matching matching);

}  // namespace glassdnn::graph
