// Arithmetic on whole tensors, and reductions.

#include "api/data_types.h"
#include "api/legacy/call.h"

struct cudnnOpTensorStruct {
  cudnnOpTensorOp_t operation = CUDNN_OP_TENSOR_ADD;
  cudnnDataType_t compute_type = CUDNN_DATA_FLOAT;
  cudnnNanPropagation_t nan_propagation = CUDNN_NOT_PROPAGATE_NAN;
};

struct cudnnReduceTensorStruct {
  cudnnReduceTensorOp_t operation = CUDNN_REDUCE_TENSOR_ADD;
  cudnnDataType_t compute_type = CUDNN_DATA_FLOAT;
  cudnnNanPropagation_t nan_propagation = CUDNN_NOT_PROPAGATE_NAN;
  cudnnReduceTensorIndices_t indices = CUDNN_REDUCE_TENSOR_NO_INDICES;
  cudnnIndicesType_t index_type = CUDNN_32BIT_INDICES;
};

namespace glassdnn::api {
namespace {

Reduction reduction_of(const cudnnReduceTensorStruct* descriptor, const Layout* a,
                       const Layout* c) {
  Reduction problem;
  problem.operation =
      static_cast<Reduction::Operation>(deref("reduceTensorDesc", descriptor).operation);
  problem.x = any_tensor_of("aDesc", a);
  problem.y = any_tensor_of("cDesc", c);
  require_compute_type("reduceTensorDesc", descriptor->compute_type, problem.x.type());
  if (problem.chooses()) {
    problem.propagates_nan = descriptor->nan_propagation == CUDNN_PROPAGATE_NAN;
    problem.indices = descriptor->indices == CUDNN_REDUCE_TENSOR_FLATTENED_INDICES;
  }
  if (problem.indices && descriptor->index_type != CUDNN_32BIT_INDICES) {
    fail(Status::kNotSupported, "the index type is {}, but only CUDNN_32BIT_INDICES is supported",
         static_cast<int>(descriptor->index_type));
  }
  problem.validate();
  return problem;
}

size_t index_bytes(const Reduction& problem) {
  return problem.indices ? problem.y.elements() * sizeof(uint32_t) : 0;
}

Reduction with_dense_result(Reduction problem) {
  problem.y = problem.y.dense_like(problem.y.dims());
  return problem;
}

// The result passes through the workspace, because it would overwrite input that is still unread.
void reduce_in_place(Call& call, const Reduction& problem, void* data, Room room) {
  Reduction apart = with_dense_result(problem);
  const Placed result{problem.y, data}, staged = call.scratch(apart.y, room);
  if (problem.accumulates) call.copy(result, staged);
  call.bind(Reduction::kY, "C", staged.data, apart.y);
  call.run(apart, room.data, room.bytes);
  call.copy(staged, result);
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnSetTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t yDesc, void* y,
                             const void* valuePtr) {
  return guard_call(__func__, handle, [&](Call& call) {
    Arithmetic problem{.operation = Arithmetic::Operation::kFill, .y = scalars_of("yDesc", yDesc)};
    call.bind(Arithmetic::kY, "y", y, problem.y);
    // For 16-bit types cuDNN takes a float, although it documents y's type.
    const DataType type = problem.y.type();
    const DataType given = is_integer(type) ? type : compute_type_of(type);
    call.set_scalar(Arithmetic::kAlpha, load_element(given, non_null("valuePtr", valuePtr), 0));
    call.run(problem);
  });
}

cudnnStatus_t cudnnScaleTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t yDesc, void* y,
                               const void* alpha) {
  return guard_call(__func__, handle, [&](Call& call) {
    Arithmetic problem{.operation = Arithmetic::Operation::kFill, .y = scalars_of("yDesc", yDesc)};
    call.bind(Arithmetic::kY, "y", y, problem.y);
    if (call.scale(Arithmetic::kAlpha, "alpha", alpha, problem.y.type()) != 0) {
      problem.operation = Arithmetic::Operation::kScale;
      problem.a = problem.y;
      call.bind(Arithmetic::kA, "y", y, problem.a);
    }
    call.run(problem);
  });
}

cudnnStatus_t cudnnCreateOpTensorDescriptor(cudnnOpTensorDescriptor_t* opTensorDesc) {
  return create(__func__, opTensorDesc);
}

cudnnStatus_t cudnnDestroyOpTensorDescriptor(cudnnOpTensorDescriptor_t opTensorDesc) {
  return destroy(opTensorDesc);
}

cudnnStatus_t cudnnSetOpTensorDescriptor(cudnnOpTensorDescriptor_t opTensorDesc,
                                         cudnnOpTensorOp_t opTensorOp,
                                         cudnnDataType_t opTensorCompType,
                                         cudnnNanPropagation_t opTensorNanOpt) {
  return guard(__func__, [&] {
    deref("opTensorDesc", opTensorDesc) = {
        checked_enum("opTensorOp", opTensorOp, CUDNN_OP_TENSOR_NOT),
        checked_type("opTensorCompType", opTensorCompType),
        checked_enum("opTensorNanOpt", opTensorNanOpt, CUDNN_PROPAGATE_NAN)};
  });
}

cudnnStatus_t cudnnGetOpTensorDescriptor(cudnnOpTensorDescriptor_t opTensorDesc,
                                         cudnnOpTensorOp_t* opTensorOp,
                                         cudnnDataType_t* opTensorCompType,
                                         cudnnNanPropagation_t* opTensorNanOpt) {
  return guard(__func__, [&] {
    store(opTensorOp, deref("opTensorDesc", opTensorDesc).operation);
    store(opTensorCompType, opTensorDesc->compute_type);
    store(opTensorNanOpt, opTensorDesc->nan_propagation);
  });
}

cudnnStatus_t cudnnOpTensor(cudnnHandle_t handle, cudnnOpTensorDescriptor_t opTensorDesc,
                            const void* alpha1, cudnnTensorDescriptor_t aDesc, const void* A,
                            const void* alpha2, cudnnTensorDescriptor_t bDesc, const void* B,
                            const void* beta, cudnnTensorDescriptor_t cDesc, void* C) {
  return guard_call(__func__, handle, [&](Call& call) {
    using enum Arithmetic::Operation;
    Arithmetic problem;
    problem.operation =
        static_cast<Arithmetic::Operation>(deref("opTensorDesc", opTensorDesc).operation);
    problem.propagates_nan = (problem.operation == kMin || problem.operation == kMax) &&
                             opTensorDesc->nan_propagation == CUDNN_PROPAGATE_NAN;
    problem.a = any_tensor_of("aDesc", aDesc);
    problem.y = any_tensor_of("cDesc", cDesc);
    const DataType type = problem.y.type();
    require_compute_type("opTensorDesc", opTensorDesc->compute_type, type);
    call.bind(Arithmetic::kA, "A", A, problem.a);
    call.bind(Arithmetic::kY, "C", C, problem.y);
    call.scale(Arithmetic::kAlpha, "alpha1", alpha1, type);
    problem.accumulates = call.scale(Arithmetic::kBeta, "beta", beta, type) != 0;
    if (problem.uses_b()) {
      problem.b = any_tensor_of("bDesc", bDesc);
      call.bind(Arithmetic::kB, "B", B, problem.b);
      call.scale(Arithmetic::kSecondAlpha, "alpha2", alpha2, type);
      require_same_if_shared("B", B, problem.b, "C", C, problem.y);
    }
    require_same_if_shared("A", A, problem.a, "C", C, problem.y);
    call.run(problem);
  });
}

cudnnStatus_t cudnnCreateReduceTensorDescriptor(cudnnReduceTensorDescriptor_t* reduceTensorDesc) {
  return create(__func__, reduceTensorDesc);
}

cudnnStatus_t cudnnDestroyReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduceTensorDesc) {
  return destroy(reduceTensorDesc);
}

cudnnStatus_t cudnnSetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduceTensorDesc,
                                             cudnnReduceTensorOp_t reduceTensorOp,
                                             cudnnDataType_t reduceTensorCompType,
                                             cudnnNanPropagation_t reduceTensorNanOpt,
                                             cudnnReduceTensorIndices_t reduceTensorIndices,
                                             cudnnIndicesType_t reduceTensorIndicesType) {
  return guard(__func__, [&] {
    deref("reduceTensorDesc", reduceTensorDesc) = {
        checked_enum("reduceTensorOp", reduceTensorOp, CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS),
        checked_type("reduceTensorCompType", reduceTensorCompType),
        checked_enum("reduceTensorNanOpt", reduceTensorNanOpt, CUDNN_PROPAGATE_NAN),
        checked_enum("reduceTensorIndices", reduceTensorIndices,
                     CUDNN_REDUCE_TENSOR_FLATTENED_INDICES),
        checked_enum("reduceTensorIndicesType", reduceTensorIndicesType, CUDNN_8BIT_INDICES)};
  });
}

cudnnStatus_t cudnnGetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduceTensorDesc,
                                             cudnnReduceTensorOp_t* reduceTensorOp,
                                             cudnnDataType_t* reduceTensorCompType,
                                             cudnnNanPropagation_t* reduceTensorNanOpt,
                                             cudnnReduceTensorIndices_t* reduceTensorIndices,
                                             cudnnIndicesType_t* reduceTensorIndicesType) {
  return guard(__func__, [&] {
    store(reduceTensorOp, deref("reduceTensorDesc", reduceTensorDesc).operation);
    store(reduceTensorCompType, reduceTensorDesc->compute_type);
    store(reduceTensorNanOpt, reduceTensorDesc->nan_propagation);
    store(reduceTensorIndices, reduceTensorDesc->indices);
    store(reduceTensorIndicesType, reduceTensorDesc->index_type);
  });
}

cudnnStatus_t cudnnGetReductionIndicesSize(cudnnHandle_t handle,
                                           cudnnReduceTensorDescriptor_t reduceTensorDesc,
                                           cudnnTensorDescriptor_t aDesc,
                                           cudnnTensorDescriptor_t cDesc, size_t* sizeInBytes) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    deref("sizeInBytes", sizeInBytes) = index_bytes(reduction_of(reduceTensorDesc, aDesc, cDesc));
  });
}

cudnnStatus_t cudnnGetReductionWorkspaceSize(cudnnHandle_t handle,
                                             cudnnReduceTensorDescriptor_t reduceTensorDesc,
                                             cudnnTensorDescriptor_t aDesc,
                                             cudnnTensorDescriptor_t cDesc, size_t* sizeInBytes) {
  return guard(__func__, [&] {
    const Reduction problem = reduction_of(reduceTensorDesc, aDesc, cDesc);
    // Only the call shows whether C is A, and so needs the room of reduce_in_place().
    const Reduction apart = with_dense_result(problem);
    deref("sizeInBytes", sizeInBytes) =
        std::max(workspace_of(handle, problem),
                 workspace_of(handle, apart) + kWorkspaceAlignment + apart.y.span_bytes());
  });
}

cudnnStatus_t cudnnReduceTensor(cudnnHandle_t handle,
                                cudnnReduceTensorDescriptor_t reduceTensorDesc, void* indices,
                                size_t indicesSizeInBytes, void* workspace,
                                size_t workspaceSizeInBytes, const void* alpha,
                                cudnnTensorDescriptor_t aDesc, const void* A, const void* beta,
                                cudnnTensorDescriptor_t cDesc, void* C) {
  return guard_call(__func__, handle, [&](Call& call) {
    Reduction problem = reduction_of(reduceTensorDesc, aDesc, cDesc);
    require_room("workspace", workspace, workspaceSizeInBytes, workspace_of(handle, problem));
    require_room("indices", indices, indicesSizeInBytes, index_bytes(problem));
    if (problem.indices) call.bind(Reduction::kIndices, "indices", indices, DataType::kInt32);
    call.bind(Reduction::kX, "A", A, problem.x);
    call.bind(Reduction::kY, "C", C, problem.y);
    call.blend(problem, alpha, beta);
    if (A == C) return reduce_in_place(call, problem, C, {workspace, workspaceSizeInBytes});
    call.run(problem, workspace, workspaceSizeInBytes);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
