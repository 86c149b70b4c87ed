#include "warm/filling.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <deque>
#include <map>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/settings.h"
#include "runner/program.h"
#include "warm/claims.h"
#include "warm/progress.h"

namespace glassdnn::warm {
namespace {

using Clock = std::chrono::steady_clock;

// No kernel takes this long, so a process that holds a claim for longer has been suspended.
constexpr std::chrono::seconds kPatience(30);
constexpr std::chrono::milliseconds kPause(50);

// A process and not a thread, because NVRTC runs a part of each compilation under one lock.
pid_t start_compiling(const Job& job, const cuda::DiskCache& cache) {
  const pid_t child = fork();
  GLASSDNN_REQUIRE(child >= 0, "cannot start a process: {}", std::strerror(errno));
  if (child > 0) return child;
  _exit(runner::run_program("glassdnn", [&] {
    const std::string image = cuda::compile(job.spec, job.entry.target).image;
    GLASSDNN_REQUIRE(cache.write(job.entry.name, image), "cannot write a kernel into {}",
                     settings().cache_directory);
    return 0;
  }));
}

class Filling {
 public:
  Filling(std::span<const Job> jobs, const cuda::DiskCache& cache)
      : cache_(cache), claims_(settings().cache_directory), progress_(jobs.size()) {
    for (const Job& job : jobs) pending_.push_back(&job);
  }

  Tally run() {
    while (!pending_.empty() || !running_.empty()) {
      start_unclaimed();
      if (!running_.empty()) {
        await_one();
      } else if (!pending_.empty()) {
        std::this_thread::sleep_for(kPause);
      }
    }
    return tally_;
  }

 private:
  void start_unclaimed() {
    ignores_claims_ |= running_.empty() && Clock::now() - last_finished_ > kPatience;
    for (size_t left = pending_.size(); left > 0 && std::ssize(running_) < cores_; --left) {
      const Job* job = pending_.front();
      pending_.pop_front();
      if (!claims_.take(job->entry.name) && !ignores_claims_) {
        pending_.push_back(job);
      } else if (cache_.read(job->entry.name)) {
        finish(*job, tally_.by_others);
      } else {
        running_[start_compiling(*job, cache_)] = job;
      }
    }
  }

  void await_one() {
    int status = 0;
    const pid_t child = wait(&status);
    GLASSDNN_REQUIRE(child > 0, "cannot wait for a process: {}", std::strerror(errno));
    const auto ended = running_.extract(child);
    if (ended.empty()) return;  // The process had it before it became this program.
    if (WIFSIGNALED(status)) {
      tell_once(format("compiling {} ended with: {}", ended.mapped()->spec.file(),
                       strsignal(WTERMSIG(status))));
    }
    finish(*ended.mapped(), status == 0 ? tally_.compiled : tally_.failed);
  }

  void finish(const Job& job, int& count) {
    claims_.release(job.entry.name);
    ++count;
    progress_.advance();
    last_finished_ = Clock::now();
  }

  const cuda::DiskCache& cache_;
  const int64_t cores_ = thread_limit();
  Claims claims_;
  Progress progress_;
  std::deque<const Job*> pending_;
  std::map<pid_t, const Job*> running_;
  Clock::time_point last_finished_ = Clock::now();
  bool ignores_claims_ = false;
  Tally tally_;
};

}  // namespace

Tally fill_cache(std::span<const Job> jobs, const cuda::DiskCache& cache) {
  if (jobs.empty()) return {};
  // If the caller ignores this signal, wait() gets no statuses.
  std::signal(SIGCHLD, SIG_DFL);
  return Filling(jobs, cache).run();
}

}  // namespace glassdnn::warm
