// A stand-in for the CUDA driver and NVRTC that runs no kernel, but refuses what their manuals
// forbid. Its device memory is addresses alone, so host code that reads it crashes.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace glassdnn::simulated {

struct Card {
  int architecture, multiprocessors, threads_per_multiprocessor;
  int shared_kib_per_block, shared_kib_per_multiprocessor, l2_mib;
};

// By their number in the driver: H100, GTX 1080, T4, A100, RTX 3090 and RTX 5090.
constexpr std::array<Card, 6> kCards{{{90, 132, 2048, 227, 228, 50},
                                      {61, 20, 2048, 48, 96, 2},
                                      {75, 40, 1024, 64, 64, 4},
                                      {80, 108, 2048, 163, 164, 40},
                                      {86, 82, 1536, 99, 100, 6},
                                      {120, 170, 1536, 99, 100, 96}}};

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
