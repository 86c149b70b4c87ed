#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "base/math.h"
#include "base/platform.h"
#include "base/settings.h"

namespace glassdnn {
namespace {

// More than one, so that a slow thread does not hold up the rest.
constexpr int64_t kRangesPerThread = 4;

}  // namespace

int64_t thread_limit() {
  return settings().threads > 0 ? settings().threads : platform::usable_cores();
}

// No thread outlives the call, so there is no pool to repair after fork() or to stop at exit.
void parallel_for(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& body) {
  const int64_t repaid = count / ceil_div(kWorthAThread, std::max<int64_t>(cost, 1));
  const int64_t threads = repaid <= 1 ? 1 : std::min(repaid, thread_limit());
  if (threads == 1) return body(0, count);

  const int64_t range = ceil_div(count, threads * kRangesPerThread);
  std::atomic<int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (int64_t begin = next.fetch_add(range); begin < count; begin = next.fetch_add(range)) {
        body(begin, std::min(begin + range, count));
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };

  std::vector<std::jthread> workers;
  try {
    while (std::ssize(workers) + 1 < threads) workers.emplace_back(work);
  } catch (const std::system_error&) {
    // The process is at its limit of threads. Those that started share all the work.
  }
  work();
  workers.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace glassdnn
