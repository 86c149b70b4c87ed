#pragma once

#include <string_view>

#include "graph/network/network.h"

namespace glassdnn::api {

// The keys are the members of the types in network.h, and an absent tensor's is left out:
//   {"tensors": [{"type": "fp16", "has_gradient": true}, ..., {"type": "fp16", "is_output": true}],
//    "layers": [{"kind": "convolution", "x": 0, "w": 1, "y": 2, "stride": [1, 1], ...},
//               {"kind": "activation", "function": "relu", "x": 2, "y": 3}]}
// The other kinds are "batch_norm", "add" and "max_pooling". Nothing stores this text, so it has no
// version.
graph::network::Network read_network(std::string_view json);

// The tensors that the network adds after the declared ones, those that the backward pass reads,
// and those through which a wanted gradient flows:
//   {"added": [{"type": "fp32", "model": 0, "form": "per_channel"}], "saved": [0, 3],
//    "differentiable": [1, 2, 3]}
std::string write_roles(const graph::network::Network& network);

}  // namespace glassdnn::api
