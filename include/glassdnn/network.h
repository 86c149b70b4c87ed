/* Runs many layers as one job, for the torch.compile backend in glassdnn's Python package.
 * These calls are private to that package, and may change in any release. */

#ifndef GLASSDNN_NETWORK_H_
#define GLASSDNN_NETWORK_H_

#include "handle.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Threads may share one. */
typedef struct glassdnnNetwork* glassdnnNetwork_t;

/* One pass over tensors that are dense, channels-last and aligned to 16 bytes. A mask's
 * extents count bits. */
typedef struct {
  int isBackward;
  int allowsTf32;
  int tensorCount;
  int rank;
  const int64_t* extents; /* tensorCount x rank. Per-channel values are 1 x C x 1... */
} glassdnnNetworkPass_t;

/* src/api/network/description.h has the JSON's form. */
cudnnStatus_t glassdnnCreateNetwork(glassdnnNetwork_t* network, const char* description);
cudnnStatus_t glassdnnDestroyNetwork(glassdnnNetwork_t network);

/* JSON too, which lives as long as the network. */
cudnnStatus_t glassdnnGetNetworkRoles(glassdnnNetwork_t network, const char** roles);

/* Plans the pass for the handle's stream, unless the network already keeps that plan. */
cudnnStatus_t glassdnnGetNetworkWorkspaceSize(cudnnHandle_t handle, glassdnnNetwork_t network,
                                              const glassdnnNetworkPass_t* pass,
                                              size_t* workspaceSize);

/* `data` has a pointer for each tensor, and then one for each gradient. Unused ones may be null.
 * Forward, it reads the inputs, and writes the outputs and the saved results. Backward, it reads
 * what is saved and the outputs' gradients, and writes the inputs' gradients. */
cudnnStatus_t glassdnnRunNetwork(cudnnHandle_t handle, glassdnnNetwork_t network,
                                 const glassdnnNetworkPass_t* pass, void* const* data,
                                 void* workspace, size_t workspaceSize);

#ifdef __cplusplus
}
#endif

#endif /* GLASSDNN_NETWORK_H_ */
