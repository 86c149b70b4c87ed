// The nodes whose steps work on views of their input's memory.
#pragma once

#include "graph/graph.h"
#include "graph/program_builder.h"

namespace glassdnn::graph {

// The strides with which x's memory holds the result. Empty if it has to be copied.
Dims strides_of_view(const ReshapeNode& node);

// These three add no step for a virtual result, unless a later node overwrites x.
void add_steps(const ReshapeNode& node, bool is_overwritten, ProgramBuilder& program);
void add_steps(const TransposeNode& node, bool is_overwritten, ProgramBuilder& program);
void add_steps(const SliceNode& node, bool is_overwritten, ProgramBuilder& program);

void add_steps(const LengthsNode& node, ProgramBuilder& program);
void add_steps(const RopeNode& node, ProgramBuilder& program);

}  // namespace glassdnn::graph
