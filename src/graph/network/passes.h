#pragma once

#include <span>

#include "graph/graph.h"
#include "graph/network/network.h"
#include "plan/device.h"

namespace glassdnn::graph::network {

// What a run settles. Every tensor is dense and channels-last, and one of per-channel values is
// 1 x C x 1...
struct Setting {
  std::span<const Dims> dims;  // By tensor.
  bool allows_tf32 = false;
  // Its kernels decide which norms are divided among their neighbours.
  const Device* device = nullptr;
};

// A tensor's UID is its ID. Those of the gradients follow, in the same order.
inline int64_t gradient_uid(const Network& network, TensorId id) {
  return network.tensor_count() + id;
}

// Writes the outputs, and the results that are saved.
Graph forward_pass(const Network& network, const Setting& setting);
// Reads what is saved and the outputs' gradients, and writes the inputs'.
Graph backward_pass(const Network& network, const Setting& setting);

}  // namespace glassdnn::graph::network
