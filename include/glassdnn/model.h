/* Runs a whole network from a file that `glassdnn build` wrote. See docs/onnx.md. */

#ifndef GLASSDNN_MODEL_H_
#define GLASSDNN_MODEL_H_

#include "handle.h"
#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Threads may share both. A plan may outlive its model. */
typedef struct glassdnnModel* glassdnnModel_t;
typedef struct glassdnnModelPlan* glassdnnModelPlan_t;

/* An input or an output. Its elements are dense and row-major. */
typedef struct {
  const char* name;
  cudnnDataType_t type;
  int rank;
  int64_t extents[8];
} glassdnnModelTensor_t;

/* Reads the `size` bytes of a file, which the caller may free afterwards. It uses no GPU. */
cudnnStatus_t glassdnnCreateModel(glassdnnModel_t* model, const void* file, size_t size);
cudnnStatus_t glassdnnDestroyModel(glassdnnModel_t model);

/* The list lives as long as the model. An extent of -1 may vary. */
cudnnStatus_t glassdnnGetModelInputs(glassdnnModel_t model, int* count,
                                     const glassdnnModelTensor_t** inputs);

/* Readies the model for inputs of these types and extents, on the handle's device and stream. It
 * may compile kernels and wait for the GPU. The plans of one model share its weights there. */
cudnnStatus_t glassdnnCreateModelPlan(glassdnnModelPlan_t* plan, cudnnHandle_t handle,
                                      glassdnnModel_t model, int count,
                                      const glassdnnModelTensor_t* inputs, int allowsTf32);
/* May wait for the GPU. No CUDA graph that captured the plan may run afterwards. */
cudnnStatus_t glassdnnDestroyModelPlan(glassdnnModelPlan_t plan);

/* The list lives as long as the plan. */
cudnnStatus_t glassdnnGetModelPlanOutputs(glassdnnModelPlan_t plan, int* count,
                                          const glassdnnModelTensor_t** outputs);
cudnnStatus_t glassdnnGetModelPlanWorkspaceSize(glassdnnModelPlan_t plan, size_t* workspaceSize);

/* Only enqueues on the handle's stream, so a CUDA graph can capture it. Tensors are aligned to 16
 * bytes, and no output overlaps another tensor. Without a workspace it borrows scratch memory. */
cudnnStatus_t glassdnnRunModelPlan(cudnnHandle_t handle, glassdnnModelPlan_t plan,
                                   const void* const* inputs, void* const* outputs, void* workspace,
                                   size_t workspaceSize);

/* The same for tensors in the host's memory, at any alignment. It copies them, and waits. */
cudnnStatus_t glassdnnRunModelPlanFromHost(cudnnHandle_t handle, glassdnnModelPlan_t plan,
                                           const void* const* inputs, void* const* outputs);

/* For importers. A file is this header, then the description, then the weights, in the forms that
 * src/api/model/file.h gives. */
#define GLASSDNN_MODEL_HEADER_SIZE 64
/* Fills in the header of a file whose other two parts are in place. */
cudnnStatus_t glassdnnSealModelFile(void* file, size_t size, size_t descriptionSize);

#ifdef __cplusplus
}
#endif

#endif /* GLASSDNN_MODEL_H_ */
