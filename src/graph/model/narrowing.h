// Runs an fp32 model in fp16: products take fp16 factors, and tensors are stored in fp16 where that
// is safe. Arithmetic stays in fp32, and so do the model's inputs and outputs.
#pragma once

#include <set>

#include "graph/graph.h"
#include "graph/model/model.h"

namespace glassdnn::graph::model {

// A tensor fits fp16 if its largest finite magnitude is 0 or within these. Each is a factor of 16
// inside fp16's normal range, since other inputs give other values than the samples did.
constexpr double kLeastFitting = 0x1p-10, kMostFitting = 0x1p12;

// The fp32 elements in fp16, or null if they do not fit.
std::shared_ptr<const Bytes> narrowed(const Bytes& elements);

// `misfits` has the UIDs of Narrowing::misfits. `constants` is Builder::stored(), and gets the fp16
// copies.
Graph narrow(Graph graph, const Narrowing& narrowing, const std::set<int64_t>& misfits,
             std::vector<std::shared_ptr<const Bytes>>& constants);

}  // namespace glassdnn::graph::model
