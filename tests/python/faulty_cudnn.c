/* Stands in front of glassdnn, and spoils cudnnBackendExecute as the variable FAULT says. It knows
 * one problem: a forward convolution with OUTPUTS elements of fp32. */

#define _GNU_SOURCE
#include <cudnn.h>
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OUTPUTS (8 * 64 * 64)
#define REAL(function) ((__typeof__(function)*)dlsym(dlopen(LIBRARY, RTLD_NOW), #function))

static float* output;

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  if (name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) output = ((float* const*)values)[2];
  return REAL(cudnnBackendSetAttribute)(descriptor, name, type, count, values);
}

static int fault_is(const char* name) { return strcmp(getenv("FAULT"), name) == 0; }

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  static int calls = 0;
  ++calls;
  if (fault_is("slow")) usleep(100000);
  if (fault_is("crash")) abort();
  if (fault_is("status")) return CUDNN_STATUS_EXECUTION_FAILED;

  float* one = &output[OUTPUTS / 2 + 99]; /* No sample falls on it. */
  const float before = *one;
  const cudnnStatus_t status = REAL(cudnnBackendExecute)(handle, plan, pack);
  if (fault_is("unwritten")) *one = before;
  if (fault_is("one wrong")) *one += 0.01f;
  if ((fault_is("second call") && calls == 2) || (fault_is("replay") && calls > 2)) {
    *one = nextafterf(*one, INFINITY);
  }
  if (fault_is("all wrong")) {
    for (int index = 0; index < OUTPUTS; ++index) output[index] *= 1.001f;
  }
  return status;
}
