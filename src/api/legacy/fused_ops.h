#pragma once

#include <map>
#include <variant>

#include "api/legacy/activation.h"
#include "api/legacy/convolution.h"
#include "graph/graph.h"

// What a cudnnFusedOpsConstParamPack_t points to.
struct cudnnFusedOpsConstParamStruct {
  // A copy of a descriptor, or the value of a placeholder or of the mode.
  using Parameter = std::variant<int, cudnnTensorStruct, cudnnFilterStruct, cudnnConvolutionStruct,
                                 cudnnActivationStruct>;

  cudnnFusedOps_t fusion;
  std::map<cudnnFusedOpsConstParamLabel_t, Parameter> parameters;

  // Null if it is not set.
  template <class Kind>
  const Kind* find(cudnnFusedOpsConstParamLabel_t label) const {
    const auto found = parameters.find(label);
    return found == parameters.end() ? nullptr : &std::get<Kind>(found->second);
  }
};

namespace glassdnn::api {

struct FusedGraph {
  // The UID of each stored or host tensor is its cudnnFusedOpsVariantParamLabel_t.
  graph::Graph graph;
  // The labels that each execution must give, with their names.
  std::map<int64_t, std::string_view> needs;
  bool allows_tensor_cores = true;
};

FusedGraph fusion_of(const cudnnFusedOpsConstParamStruct& pack);

}  // namespace glassdnn::api
