#include "supervisor.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "runner/program.h"

namespace glassdnn::bench {
namespace {

constexpr size_t kMostDeaths = 16;

void require_system(bool succeeded, const char* function) {
  if (!succeeded) fail(Status::kInternalError, "{}: {}", function, std::strerror(errno));
}

void write_text(std::span<char> place, const std::string& text) {
  place[text.copy(place.data(), place.size() - 1)] = '\0';
}

int status_of_child(const std::function<int()>& body) {
  const pid_t child = fork();
  require_system(child >= 0, "fork");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    _exit(body());
  }
  int status = 0;
  require_system(waitpid(child, &status, 0) == child, "waitpid");
  return status;
}

}  // namespace

void* allocate_shared(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require_system(memory != MAP_FAILED, "mmap");
  return memory;
}

int Supervisor::run(const std::function<int()>& body) {
  while (deaths_.size() < kMostDeaths) {
    note_ = {};
    const int status = status_of_child(body);
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    const std::string cause = signal == SIGALRM ? "it ran out of time"
                              : signal != 0     ? strsignal(signal)
                                                : note_.cause.data();
    if (note_.engine[0] == '\0') {
      if (signal == 0) return WEXITSTATUS(status);
      if (signal == SIGPIPE) return 2;
      fail(Status::kInternalError, "the measuring process died: {}", cause);
    }
    deaths_.push_back({{note_.engine.data(), note_.variant.data()}, cause});
    runner::print_line(
        format("# restarting after {} ({}): {}", note_.engine.data(), note_.variant.data(), cause));
  }
  fail(Status::kInternalError, "giving up after {} crashes", kMostDeaths);
}

void Supervisor::watch(const Suspect& suspect, unsigned seconds,
                       const std::function<void()>& work) {
  write_text(note_.engine, suspect.engine);
  write_text(note_.variant, suspect.variant);
  alarm(seconds);
  work();
  alarm(0);
  note_.engine[0] = '\0';
}

void Supervisor::abandon(const std::string& cause) {
  write_text(note_.cause, cause);
  _exit(1);
}

std::string Supervisor::why_barred(const Suspect& suspect) const {
  int deaths = 0;
  for (const Death& death : deaths_) {
    if (death.suspect.engine != suspect.engine) continue;
    if (death.suspect.variant == suspect.variant) return "left out after a crash: " + death.cause;
    ++deaths;
  }
  return deaths >= 2 ? "left out after two crashes of its engine" : "";
}

}  // namespace glassdnn::bench
