#include "cuda/runtime/scratch_memory.h"

#include <algorithm>
#include <bit>

#include "base/math.h"

namespace glassdnn::cuda {
namespace {

constexpr uint64_t kKeptBytes = 64 << 20;

// Few sizes, so that blocks are used again, but at most an eighth too much.
size_t block_bytes(size_t bytes) {
  return round_up(bytes, std::max<size_t>(std::bit_floor(bytes) / 8, 4096));
}

}  // namespace

ScratchMemory::ScratchMemory(int device)
    : device_(device), has_pools_(attribute(device, Attribute::kMemoryPools) != 0) {}

ScratchMemory::Allocation ScratchMemory::allocate(size_t bytes, Handle stream) {
  Handle data = nullptr;
  if (has_pools_ && allocate_from_pool(data, bytes, stream) == 0) {
    return {data, [stream](void* freed) { driver().cuMemFreeAsync(freed, stream); }};
  }
  return allocate_block(block_bytes(bytes), stream);
}

// A pool of our own: the default one gives its memory back at every synchronization, and its
// settings are the client's.
Result ScratchMemory::allocate_from_pool(Handle& data, size_t bytes, Handle stream) {
  constexpr int kReleaseThreshold = 4;
  std::unique_lock lock(mutex_);
  if (pool_ == nullptr) {
    const RelaxedCapture relaxed;
    const PoolProperties properties{.device = device_};
    Handle created = nullptr;
    if (const Result failure = driver().cuMemPoolCreate(&created, &properties)) return failure;
    pool_ = created;
    GLASSDNN_CUDA(cuMemPoolSetAttribute, pool_, kReleaseThreshold, &kKeptBytes);
  }
  lock.unlock();
  return driver().cuMemAllocFromPoolAsync(&data, bytes, pool_, stream);
}

ScratchMemory::Allocation ScratchMemory::allocate_block(size_t bytes, Handle stream) {
  const bool is_captured = is_capturing(stream);
  const RelaxedCapture relaxed;
  const std::lock_guard lock(mutex_);
  // Their memory went with the context.
  std::erase_if(idle_, [](const IdleBlock& block) { return block.released.is_lost(); });
  // Waiting for another stream could deadlock. Our own is waited for too, in case its handle is
  // a new stream's by now.
  const auto reusable = std::ranges::find_if(idle_, [&](const IdleBlock& block) {
    return block.bytes == bytes &&
           ((block.stream == stream && !is_captured) || block.released.has_passed());
  });
  Handle data = nullptr;
  if (reusable != idle_.end()) {
    if (!is_captured) reusable->released.hold_back(stream);
    data = reusable->data;
    idle_.erase(reusable);
  } else {
    if (!is_captured) trim_to(kKeptBytes);
    if (driver().cuMemAlloc_v2(&data, bytes) != 0) {
      if (!is_captured) trim_to(0);
      GLASSDNN_CUDA(cuMemAlloc_v2, &data, bytes);
    }
  }
  // A graph may be replayed at any time, so it keeps its block.
  if (is_captured) return {data, [](void* /*kept*/) {}};
  return {data, [=, this](void* freed) { release_block(freed, bytes, stream); }};
}

void ScratchMemory::release_block(Handle data, size_t bytes, Handle stream) noexcept {
  try {
    Event released(stream);
    const std::lock_guard lock(mutex_);
    idle_.push_back({data, bytes, stream, std::move(released)});
  } catch (const std::exception&) {
    driver().cuMemFree_v2(data);  // It waits for the block's last use.
  }
}

void ScratchMemory::trim_to(size_t bytes) {
  size_t total = 0;
  for (const IdleBlock& block : idle_) total += block.bytes;
  for (; total > bytes; idle_.pop_front()) {
    driver().cuMemFree_v2(idle_.front().data);
    total -= idle_.front().bytes;
  }
}

}  // namespace glassdnn::cuda
