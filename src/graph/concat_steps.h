// Concatenation, which costs nothing where each part is computed in its place.
#pragma once

#include "graph/links.h"
#include "graph/program_builder.h"

namespace glassdnn::graph {

// Gives memory to the concatenations that ask for it, and to their parts. Call before any step.
void place_parts(const Graph& graph, const Links& links, ProgramBuilder& program);

// Copies the parts that lie elsewhere.
void add_steps(const ConcatNode& node, ProgramBuilder& program);

}  // namespace glassdnn::graph
