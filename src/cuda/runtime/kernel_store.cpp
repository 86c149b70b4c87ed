#include "cuda/runtime/kernel_store.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "cuda/runtime/nvrtc.h"

namespace glassdnn::cuda {
namespace {

// Frameworks take a failure here for a lack of engines, and say only that.
const Nvrtc& compiler_for(Target target) {
  try {
    return nvrtc(target.architecture);
  } catch (const Error& error) {
    tell_once(error.what());
    throw;
  }
}

Target within_reach(const Nvrtc& compiler, Target target) {
  const int nearest = std::ranges::upper_bound(compiler.architectures, target.architecture)[-1];
  return nearest == target.architecture ? target : Target{nearest, true};
}

// The clock runs while any of these lives.
class Compiling {
 public:
  Compiling() { change(1); }
  ~Compiling() { change(-1); }
  Compiling(const Compiling&) = delete;
  Compiling& operator=(const Compiling&) = delete;

  // It takes no lock, which a forked child could find held.
  static std::chrono::nanoseconds total() { return nanoseconds(); }

 private:
  static std::atomic<std::chrono::nanoseconds>& nanoseconds() {
    static std::atomic<std::chrono::nanoseconds> counted{};
    return counted;
  }

  static void change(int threads) {
    static auto* const kMutex = new std::mutex;  // Clients still call us at exit.
    static int active = 0;
    static std::chrono::steady_clock::time_point last;
    const std::lock_guard lock(*kMutex);
    const auto now = std::chrono::steady_clock::now();
    if (active > 0) nanoseconds() = total() + (now - last);
    last = now;
    active += threads;
  }
};

// Explains the wait if the time spent compiling becomes too long while this lives. It has a thread,
// so that the user is told during one slow compilation and not after it.
class WaitNotice {
 public:
  WaitNotice() {
    const auto left = kLongWait - Compiling::total();
    try {
      watcher_ = std::jthread([left, ended = ended_.get_future()] {
        if (ended.wait_for(left) == std::future_status::timeout) tell();
      });
    } catch (const std::system_error&) {
      if (left <= left.zero()) tell();  // The process is at its limit of threads.
    }
  }
  ~WaitNotice() { ended_.set_value(); }
  WaitNotice(const WaitNotice&) = delete;
  WaitNotice& operator=(const WaitNotice&) = delete;

 private:
  static constexpr std::chrono::seconds kLongWait{2};

  static void tell() {
    tell_once(
        "waiting for GPU kernels to compile on their first use. `glassdnn warm` can compile them "
        "ahead of time, on every core: see its --help.");
  }

  std::promise<void> ended_;
  std::jthread watcher_;
};

}  // namespace

std::chrono::nanoseconds compiling_time() { return Compiling::total(); }

CacheEntry cache_entry(const KernelSpec& spec, Target target) {
  target = within_reach(compiler_for(target), target);
  return {format("{}-nvrtc{}", compilation_key(spec, target), nvrtc(target.architecture).version),
          target};
}

StoredImage find_image(const KernelSpec& spec, Target target, const Pack& pack,
                       const DiskCache& cache) {
  if (const auto packed = find_in_pack(pack.entries, compilation_key(spec, target))) {
    return {pack.expand == nullptr ? std::string(*packed) : pack.expand(pack.entries, *packed),
            StoredImage::Origin::kPack};
  }
  const CacheEntry entry = cache_entry(spec, target);
  if (auto cached = cache.read(entry.name)) return {std::move(*cached), StoredImage::Origin::kDisk};

  const Compiling compiling;
  const WaitNotice notice;
  // We use the bytes in hand: a network file system may hide the entry just written.
  std::string image = compile(spec, entry.target).image;
  const bool kept = cache.write(entry.name, image);
  if (logging(LogLevel::kDeclines)) {
    log_line(format("  compiled {}{}", spec.compilation(), kept ? "" : ", but could not cache it"));
  }
  return {std::move(image), StoredImage::Origin::kCompiler};
}

}  // namespace glassdnn::cuda
