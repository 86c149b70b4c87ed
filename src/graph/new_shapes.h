#pragma once

#include <span>

#include "graph/graph.h"

namespace glassdnn::graph {

struct NewShape {
  int64_t uid = 0;
  Dims dims, strides;
};

// The graph with other layouts for some tensors. Virtual tensors that are not named follow those
// that they are computed from. Lowering checks that the extents still fit each other.
Graph with_new_shapes(Graph graph, std::span<const NewShape> shapes);

struct NewAlignment {
  int64_t uid = 0;
  int bytes = 1;
};

// The graph with lower alignments for some tensors, though none below that of its elements.
Graph with_new_alignments(Graph graph, std::span<const NewAlignment> alignments);

}  // namespace glassdnn::graph
