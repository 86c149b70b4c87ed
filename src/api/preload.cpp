#include "api/preload.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/host_settings.h"
#include "base/log.h"
#include "plan/selection.h"
#include "problem/problem.h"
#include "problem/problem_list.h"

namespace glassdnn::api {
namespace {

// Every candidate, since a client's autotuner or its workspace may pick any.
void load_all(const std::string& path, Device& device) {
  device.enter();
  for (const auto& [problem, count] : read_problem_list(path)) {
    for (const Candidate& candidate : rank_candidates(problem, device)) {
      candidate.engine->prepare(problem, candidate.variant.number, device);
    }
  }
}

}  // namespace

Device& preloaded(Device& device) {
  const std::string& path = host_settings().preload_file;
  if (path.empty()) return device;
  static auto* const kDone = new std::set<Device*>();
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  // Execution plans are made for the whole, wherever they then run.
  const std::set parts{&device, &device.share_for(nullptr)};
  if (std::ranges::includes(*kDone, parts)) return device;
  try {
    for (Device* part : parts) load_all(path, *part);
  } catch (const Error& error) {
    const std::string message = format("environment variable GLASSDNN_PRELOAD: {}", error.what());
    tell_once(message);
    throw Error(error.status(), message);
  }
  kDone->insert(parts.begin(), parts.end());
  return device;
}

}  // namespace glassdnn::api
