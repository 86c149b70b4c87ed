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
  const auto workloads = read_problem_list(path);
  std::vector<Assignment> assignments;
  for (const Workload& workload : workloads) {
    for (const Candidate& candidate : rank_candidates(workload.problem, device)) {
      assignments.push_back({&workload.problem, candidate});
    }
  }
  device.enter();
  try {
    device.prepare(assignments);
  } catch (const Error& error) {
    // The kernels are loaded, but one has no room to launch. Its problem will take another.
    if (error.status() != Status::kNotSupported) throw;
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
