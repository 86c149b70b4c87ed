// What the tools do alike for convolutions and matrix products.
#pragma once

#include "runner/backend_graph.h"

namespace glassdnn::runner {

// `scalars` with those of the expression set to small multiples of powers of two.
Scalars with_fusion_scalars(Scalars scalars);

// Adds the operations that lead from the stored first factor to what is multiplied, and returns
// that.
GraphTensor add_prologue(BackendGraph& graph, const Fusion& fusion, const Scalars& scalars,
                         const GraphTensor& factor);

// Adds the operations that lead from `sum` to the stored `result`.
void add_fusion(BackendGraph& graph, const Fusion& fusion, const Scalars& scalars,
                const GraphTensor& sum, const GraphTensor& result);

// The layout of a virtual tensor of sums: the result's, in their type.
Tensor sums_like(const Tensor& result, DataType factor_type);

}  // namespace glassdnn::runner
