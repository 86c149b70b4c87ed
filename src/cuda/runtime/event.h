#pragma once

#include <memory>

#include "cuda/runtime/driver.h"

namespace glassdnn::cuda {

// The point that a stream's queue had reached when this was made. The stream is not being captured.
class Event {
 public:
  enum Flags : uint8_t { kTimed = 0, kUntimed = 2 };

  explicit Event(Handle stream, Flags flags = kUntimed);

  // Also true if the context has failed or gone, since its work has then ended.
  bool has_passed() const;
  // Whether its context has failed or gone, as after cudaDeviceReset.
  bool is_lost() const;
  // Later work on `stream` waits for this point.
  void hold_back(Handle stream) const;
  // Both are timed. It waits for this one.
  float milliseconds_since(const Event& start) const;

 private:
  Result query() const;

  std::unique_ptr<void, Result (*)(Handle)> handle_;
};

}  // namespace glassdnn::cuda
