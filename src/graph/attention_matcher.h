#pragma once

#include <optional>

#include "graph/lowering.h"

namespace glassdnn::graph {

// Replaces each attention that the graph spells out, forward or backward, with an AttentionNode.
// The nodes for any other result stay, such as a dump of the dropout mask. The graph is valid, and
// stays in data-flow order.
Graph fuse_attention(Graph graph, Matching matching);

// Null unless one problem can do all that the node does, its mask dump and the sink's gradient
// apart. Its modifiers are spelled out and in data-flow order, after those that give its lengths.
std::optional<AttentionNode> match_attention(const SdpaNode& node, Matching matching);

// With dynamic shapes, cuDNN lets ragged samples have more queries than their tensor's extent, and
// the Python module of its front end relies on that. This adds a step for such samples.
void allow_overlong_queries(const Graph& graph, Program& program);

}  // namespace glassdnn::graph
