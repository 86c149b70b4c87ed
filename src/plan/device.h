#pragma once

#include <functional>
#include <memory>
#include <span>

#include "plan/engine.h"

namespace glassdnn {

// Device memory that frees itself.
using Allocation = std::unique_ptr<void, std::function<void(void*)>>;

// A problem, and the candidate that is to solve it.
struct Assignment {
  const Problem* problem;
  Candidate candidate;
};

// Somewhere to run plans. Devices are shared by all threads, and live as long as the process.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceDescription& description() const = 0;
  // Where several can solve a problem, the earlier is preferred.
  virtual std::span<const Engine* const> engines() const = 0;

  // The part of this device on which a stream's work runs, such as a green context's. Parts that
  // are alike are one object, and they all have the same memory and kernels.
  virtual Device& share_for(void* /*stream*/) { return *this; }
  // Likewise, the part whose plans count on at most that many SMs. 0 means no limit.
  virtual Device& limited_to(int /*multiprocessors*/) { return *this; }

  // A launcher for each, ready to run. A GPU compiles all the kernels that they lack in parallel.
  virtual std::vector<Launcher> prepare(std::span<const Assignment> assignments) {
    std::vector<Launcher> launchers;
    for (const auto& [problem, candidate] : assignments) {
      launchers.push_back(candidate.prepare(*problem, *this));
    }
    return launchers;
  }

  // Readies the calling thread for the functions below and for launchers.
  virtual void enter() = 0;
  // Memory for work on `stream` alone, allocated and freed in that stream's order. Neither step
  // synchronizes, and both can be captured in a CUDA graph.
  virtual Allocation allocate(size_t bytes, void* stream) = 0;
  virtual void fill_zero(void* data, size_t bytes, void* stream) = 0;
  // Copies in the stream's order. The caller may free `words` at once, even during a capture.
  virtual void upload(void* data, std::span<const int32_t> words, void* stream) = 0;
  // How long the work that `enqueue` puts on `stream` takes. It waits for that work.
  virtual float milliseconds(const std::function<void()>& enqueue, void* stream) = 0;
};

}  // namespace glassdnn
