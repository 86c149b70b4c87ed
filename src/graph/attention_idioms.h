// Where the front end's attention graphs do not say what cuDNN makes of them. The corrections serve
// the matcher and the unfused route alike.
#pragma once

#include "graph/rewriter.h"

namespace glassdnn::graph::attention {

// With a sink, the maxima of the rows are described with the extents of the scores. That makes the
// node that compares them with the sink invalid, until correct_maxima() has seen the whole graph.
bool takes_misdescribed_maxima(const Node& node);
void correct_maxima(Graph& graph);

// From each query's exp(sink - stats) * (d_o . o), what it adds to the sink's gradient: minus that,
// or zero if it is padding or sees nothing. The terms are not numbers there.
Value sink_gradient_terms(const Value& terms, const Value& stats, const Value& lengths,
                          Rewriter& graph);

// Corrects the transpositions and the sink's gradient. The nodes are valid, and stay in data-flow
// order.
Graph correct_backward_pass(Graph graph);

}  // namespace glassdnn::graph::attention
