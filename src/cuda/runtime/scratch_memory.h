#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "cuda/runtime/event.h"

namespace glassdnn::cuda {

// One GPU's memory for calls that bring none, as Device::allocate describes it. It comes from a
// pool. Where the driver has none, or too little is free for a pool to grow, it is plain blocks.
class ScratchMemory {
 public:
  using Allocation = std::unique_ptr<void, std::function<void(void*)>>;

  explicit ScratchMemory(int device);

  Allocation allocate(size_t bytes, Handle stream);

 private:
  struct IdleBlock {
    Handle data;
    size_t bytes;
    Handle stream;  // That of its last use, which ends at `released`.
    Event released;
  };

  Result allocate_from_pool(Handle& data, size_t bytes, Handle stream);
  Allocation allocate_block(size_t bytes, Handle stream);
  void release_block(Handle data, size_t bytes, Handle stream) noexcept;
  // Frees the oldest idle blocks, which waits for the GPU.
  void trim_to(size_t bytes);

  int device_;
  bool has_pools_;
  std::mutex mutex_;
  Handle pool_ = nullptr;
  std::list<IdleBlock> idle_;  // The oldest first.
};

}  // namespace glassdnn::cuda
