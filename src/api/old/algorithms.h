// The descriptors of an algorithm, and of what a search found.
#pragma once

#include "api/old/functions.h"

struct cudnnAlgorithmStruct {
  cudnnAlgorithm_t algorithm{};
};

struct cudnnAlgorithmPerformanceStruct {
  // The client's. Where it gave none, a search points this at `own`.
  cudnnAlgorithmStruct* descriptor = nullptr;
  cudnnAlgorithmStruct own;
  cudnnStatus_t status = CUDNN_STATUS_SUCCESS;  // An old one.
  float milliseconds = 0;
  size_t memory = 0;
};
