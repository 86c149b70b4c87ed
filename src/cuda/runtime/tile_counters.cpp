#include "cuda/runtime/tile_counters.h"

#include <mutex>
#include <unordered_map>

#include "cuda/device/tile_counters.h"
#include "cuda/runtime/driver.h"

namespace glassdnn::cuda {
namespace {

// The others are for captured launches, which therefore cannot starve the streams.
constexpr size_t kStreamCounters = 256;

struct Owners {
  std::unordered_map<unsigned long long, int> streams;
  int next_captured = kStreamCounters;
};

}  // namespace

int take_tile_counter(const Kernel& kernel, void* stream) {
  if (kernel.handle() == nullptr) return kNoTileCounter;
  const bool is_captured = is_capturing(stream);
  // A handle can name several streams, as the per-thread default does.
  unsigned long long id = 0;
  if (!is_captured) GLASSDNN_CUDA(cuStreamGetId, stream, &id);

  // Never destroyed: clients call us at exit.
  static auto* const kOwners = new std::unordered_map<void*, Owners>();
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  auto& [streams, next_captured] = (*kOwners)[kernel.handle()];
  if (is_captured) return next_captured < kTileCounters ? next_captured++ : kNoTileCounter;
  if (const auto found = streams.find(id); found != streams.end()) return found->second;
  if (streams.size() == kStreamCounters) return kNoTileCounter;
  return streams.emplace(id, static_cast<int>(streams.size())).first->second;
}

}  // namespace glassdnn::cuda
