#pragma once

#include <list>
#include <mutex>
#include <span>
#include <vector>

#include "cuda/runtime/event.h"

namespace glassdnn::cuda {

// Copies host words to the device in a stream's order. The driver may read them at any time until
// the stream gets there, so it is given a copy that lives that long.
class Uploader {
 public:
  void upload(Handle data, std::span<const int32_t> words, Handle stream);

 private:
  struct Pending {
    std::vector<int32_t> words;
    Event done;
  };

  std::mutex mutex_;
  std::list<Pending> pending_;  // The oldest first.
};

}  // namespace glassdnn::cuda
