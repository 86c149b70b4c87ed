// The operations that attention is made of, each as a function.
#pragma once

#include <limits>

#include "runner/backend_graph.h"
#include "runner/descriptors.h"

namespace glassdnn::runner {

using Optional = std::optional<GraphTensor>;

inline void link_optional(BackendDescriptor& operation, BackendDescriptor::Name name,
                          const Optional& tensor) {
  if (tensor) operation.link(name, {tensor->descriptor});
}

using Links = std::vector<std::pair<BackendDescriptor::Name, Optional>>;

class Operations {
 public:
  Operations(const Handle& handle, DataType real) : graph_(handle), real_(real) {}

  BackendGraph& graph() { return graph_; }

  // Absent tensors are left out.
  BackendDescriptor operation(cudnnBackendDescriptorType_t type, const Links& links) {
    BackendDescriptor made = graph_.make(type);
    for (const auto& [name, tensor] : links) link_optional(made, name, tensor);
    return made;
  }

  GraphTensor fresh(const Dims& dims, std::optional<DataType> type = {}) {
    return graph_.virtual_tensor(Tensor::channels_first(type.value_or(real_), dims));
  }
  GraphTensor real(double value) { return graph_.by_value(value, real_, 4); }
  GraphTensor integer(int64_t value) {
    return graph_.by_value(static_cast<double>(value), DataType::kInt32, 4);
  }

  // The result has the first input's extents, unless it is given.
  GraphTensor map(cudnnPointwiseMode_t mode, const std::vector<GraphTensor>& inputs,
                  const Optional& given = {}) {
    GraphTensor result = given ? *given : fresh(inputs[0].layout.dims());
    graph_.add_pointwise(mode, real_, inputs, result);
    return result;
  }
  GraphTensor map_as(DataType type, cudnnPointwiseMode_t mode, const GraphTensor& a,
                     const GraphTensor& b) {
    GraphTensor result = fresh(a.layout.dims(), type);
    graph_.add_pointwise(mode, type, {a, b}, result);
    return result;
  }
  GraphTensor index(const GraphTensor& scores, int64_t axis, DataType type = DataType::kInt32) {
    GraphTensor result = fresh(scores.layout.dims(), type);
    graph_.add_pointwise(CUDNN_POINTWISE_GEN_INDEX, type, {scores}, result,
                         [axis](BackendDescriptor& function) {
                           function.set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, axis);
                         });
    return result;
  }
  GraphTensor hide_unless(const GraphTensor& scores, const GraphTensor& visible) {
    return map(CUDNN_POINTWISE_BINARY_SELECT,
               {scores, real(-std::numeric_limits<double>::infinity()), visible});
  }

  GraphTensor reduce(cudnnReduceTensorOp_t mode, const GraphTensor& x, const GraphTensor& y) {
    BackendDescriptor function = graph_.make(CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
    function.set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, mode)
        .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, api_type(real_));
    graph_.add(graph_.make(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
                   .link(CUDNN_ATTR_OPERATION_REDUCTION_DESC, {function.finalize()})
                   .link(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, {x.descriptor})
                   .link(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, {y.descriptor}));
    return y;
  }

  // `lengths` override m, n and k.
  GraphTensor multiply(const GraphTensor& a, const GraphTensor& b, const GraphTensor& c,
                       const std::array<Optional, 3>& lengths) {
    BackendDescriptor function = graph_.make(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
    function.set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, api_type(real_));
    BackendDescriptor operation = graph_.make(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
    link_optional(operation, CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, lengths[0]);
    link_optional(operation, CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, lengths[1]);
    link_optional(operation, CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, lengths[2]);
    graph_.add(operation.link(CUDNN_ATTR_OPERATION_MATMUL_DESC, {function.finalize()})
                   .link(CUDNN_ATTR_OPERATION_MATMUL_ADESC, {a.descriptor})
                   .link(CUDNN_ATTR_OPERATION_MATMUL_BDESC, {b.descriptor})
                   .link(CUDNN_ATTR_OPERATION_MATMUL_CDESC, {c.descriptor}));
    return c;
  }

  GraphTensor reshape(const GraphTensor& x, const GraphTensor& y) {
    graph_.add(graph_.make(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
                   .link(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, {x.descriptor})
                   .link(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, {y.descriptor}));
    return y;
  }

  GraphTensor bernoulli(const Dims& dims, double probability, const GraphTensor& seed,
                        const GraphTensor& offset) {
    GraphTensor result = fresh(dims);
    BackendDescriptor function = graph_.make(CUDNN_BACKEND_RNG_DESCRIPTOR);
    function
        .set(CUDNN_ATTR_RNG_DISTRIBUTION, CUDNN_TYPE_RNG_DISTRIBUTION,
             CUDNN_RNG_DISTRIBUTION_BERNOULLI)
        .set(CUDNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY, CUDNN_TYPE_DOUBLE, probability);
    graph_.add(graph_.make(CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR)
                   .link(CUDNN_ATTR_OPERATION_RNG_DESC, {function.finalize()})
                   .link(CUDNN_ATTR_OPERATION_RNG_SEED, {seed.descriptor})
                   .link(CUDNN_ATTR_OPERATION_RNG_OFFSET_DESC, {offset.descriptor})
                   .link(CUDNN_ATTR_OPERATION_RNG_YDESC, {result.descriptor}));
    return result;
  }

 private:
  BackendGraph graph_;
  DataType real_;
};

}  // namespace glassdnn::runner
