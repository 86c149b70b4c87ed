// A stand-in for the CUDA driver and NVRTC that runs no kernel, but refuses what their manuals
// forbid. Its device memory is addresses alone, so host code that reads it crashes.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "tests/simulated_cuda/cards.h"

namespace glassdnn::simulated {

// Values of CUresult.
enum Failure : int {
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNoDevice = 100,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kNotReady = 600,
  kContextIsDestroyed = 709,
  kNotSupported = 801,
  kSystemDriverMismatch = 803,
  kForbiddenWhileCapturing = 900,
};

// A part of a card.
struct Share {
  int multiprocessors = 0;  // 0 for all.
  int largest_cluster = 16;
};

struct Machine {
  // Tests set these.
  std::atomic<int> version = 13000;
  std::atomic<int> initialization = 0;  // What cuInit gives.
  std::atomic<bool> is_out_of_memory = false;
  std::atomic<bool> is_capturing = false;  // Every stream, in the global mode.
  std::atomic<bool> has_pools = true, launches_cooperatively = true;
  std::atomic<bool> pools_are_full = false;   // They grow in larger steps than plain allocations.
  std::atomic<bool> has_lost_events = false;  // As after cudaDeviceReset.
  std::atomic<bool> has_no_room = false;      // Occupancy queries answer 0.
  Share mps_limit;                            // Before the first call.
  std::function<void()> while_compiling;      // On the thread that compiles.

  // Tests read these.
  std::atomic<int64_t> compilations = 0, loads = 0, launches = 0, early_launches = 0,
                       cooperative_launches = 0;
  std::atomic<int64_t> allocations = 0, allocations_ever = 0;
  std::atomic<int64_t> last_blocks = 0;  // Of the latest launch.
};

Machine& machine();

// Makes the card's context the calling thread's.
void enter(int card);

// Makes a new green context the calling thread's. The result is a stream of that context, as any
// stream but null is.
void* enter_green(int card, Share share);

// While streams are held, no event passes and no copy reads the host's memory.
void hold_streams();
// Returns the bytes that the held copies read.
std::string release_streams();

// Keeps the reason for cuGetErrorString, and returns the failure.
int refuse(Failure failure, const char* reason);

// Whether these are the bytes that the compiler gave, or begin as the real one's do.
bool is_whole_image(const char* image);

}  // namespace glassdnn::simulated

#define GLASSDNN_DEMAND(condition) \
  if (!(condition)) return refuse(kInvalidValue, "the driver demands " #condition)
