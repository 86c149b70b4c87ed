/* What glassdnn adds to the cuDNN API. */

#ifndef GLASSDNN_H_
#define GLASSDNN_H_

#include "cudnn.h"
#include "glassdnn/model.h"
#include "glassdnn/network.h"
#include "glassdnn/problem.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Where a handle computes, and so where its tensors must live. */
typedef enum {
  GLASSDNN_DEVICE_CUDA = 0, /* Device pointers; calls enqueue work on the handle's stream. */
  GLASSDNN_DEVICE_CPU = 1,  /* Host pointers; calls return when the work is done. */
} glassdnnDevice_t;

/* glassdnn's own release, such as "0.1.0". cudnnGetVersion gives the level of the API. */
const char* glassdnnGetVersion(void);

/* The cuDNN release whose API is implemented, as in CUDNN_VERSION. No setting changes it. */
size_t glassdnnGetApiVersion(void);

/* Like cudnnCreate, but on `device` instead of the default one. */
cudnnStatus_t glassdnnCreateOnDevice(cudnnHandle_t* handle, glassdnnDevice_t device);

/* The device that `handle` computes on. */
cudnnStatus_t glassdnnGetDevice(cudnnHandle_t handle, glassdnnDevice_t* device);

/* For glassdnn's libraries of cuDNN 8 and 7, which forward every call: the function of that name
 * in that version, or null if it is cuDNN 9's. It returns cuDNN 9's statuses. */
void* glassdnnFindOldFunction(int major, const char* name);

#ifdef __cplusplus
}
#endif

#endif /* GLASSDNN_H_ */
