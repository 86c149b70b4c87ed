// The way from a model to a program:
//   require_supported -> simplify -> specialize (build, recognize_patterns, narrow, lower)
// The first two run once, and the last for each new set of extents.
#pragma once

#include "graph/graph.h"
#include "graph/model/model.h"
#include "plan/device.h"

namespace glassdnn::graph::model {

// Throws NOT_SUPPORTED with all that no extents could make right, and the caller's `complaints`.
void require_supported(const Model& model, const std::vector<std::string>& complaints);

// Drops the layers that no output needs, runs on `host` those that depend only on weights, folds
// batch norms into filters, and packs the filters.
Model simplify(Model model, Device& host);

// Replaces the attention and the layer norms that exporters spell out, and rejoins split tensors.
// `will_narrow` says that fp32 attention is going to run in fp16.
Graph recognize_patterns(const Graph& graph, bool will_narrow);

// A model at one set of extents. Its stored tensors have the UIDs from 0 on.
struct Specialized {
  // Without steps if no output has elements.
  Program program;
  std::vector<Dims> output_dims;
  // Of the inputs, and then of the outputs.
  std::vector<int64_t> port_uids;
  // By UID. Null but for the constants that a step reads. Weights are the model's own objects.
  std::vector<std::shared_ptr<const Bytes>> constants;
};

Specialized specialize(const Model& model, std::span<const Dims> input_dims, Device& host);

}  // namespace glassdnn::graph::model
