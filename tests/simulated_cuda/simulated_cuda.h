// A stand-in for the CUDA driver and NVRTC that runs no kernel, but refuses what their manuals
// forbid. Its device memory is addresses alone, so host code that reads it crashes.
#pragma once

#include <atomic>
#include <cstdint>

#include "tests/simulated_cuda/cards.h"

namespace glassdnn::simulated {

// Values of CUresult.
enum Failure : int {
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNoDevice = 100,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kSystemDriverMismatch = 803,
  kForbiddenWhileCapturing = 900,
};

struct Machine {
  // Tests set these.
  std::atomic<int> version = 13000;
  std::atomic<int> initialization = 0;  // What cuInit gives.
  std::atomic<bool> is_out_of_memory = false;
  std::atomic<bool> is_capturing = false;  // Every stream, in the global mode.

  // Tests read these.
  std::atomic<int64_t> compilations = 0, launches = 0, allocations = 0;
};

Machine& machine();

// Makes the card's context the calling thread's.
void enter(int card);

// Keeps the reason for cuGetErrorString, and returns the failure.
int refuse(Failure failure, const char* reason);

// Whether these are the bytes that the compiler gave.
bool is_whole_image(const char* image);

}  // namespace glassdnn::simulated

#define GLASSDNN_DEMAND(condition) \
  if (!(condition)) return refuse(kInvalidValue, "the driver demands " #condition)
