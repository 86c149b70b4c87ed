#include "cuda/runtime/kernel_store.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/error.h"
#include "base/log.h"
#include "cuda/runtime/kernel_pack.h"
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

}  // namespace

std::chrono::nanoseconds compiling_time() { return Compiling::total(); }

StoredImage find_image(const KernelSpec& spec, Target target, std::string_view pack,
                       const DiskCache& cache) {
  if (const auto packed = find_in_pack(pack, compilation_key(spec, target))) {
    return {std::string(*packed), StoredImage::Origin::kPack};
  }
  target = within_reach(compiler_for(target), target);
  const std::string name =
      format("{}-nvrtc{}", compilation_key(spec, target), nvrtc(target.architecture).version);
  if (auto cached = cache.read(name)) return {std::move(*cached), StoredImage::Origin::kDisk};

  const Compiling compiling;
  // We use the bytes in hand: a network file system may hide the entry just written.
  std::string image = compile(spec, target).image;
  const bool kept = cache.write(name, image);
  if (logging(LogLevel::kDeclines)) {
    log_line(format("  compiled {}{}", spec.compilation(), kept ? "" : ", but could not cache it"));
  }
  return {std::move(image), StoredImage::Origin::kCompiler};
}

}  // namespace glassdnn::cuda
