#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace glassdnn::cuda {

struct LaunchShape {
  std::array<int64_t, 3> grid{1, 1, 1};
  int threads = 0;
  int shared_bytes = 0;  // Dynamic shared memory.
  int cluster = 1;       // Blocks per cluster, along x. Hopper and later.
  // All blocks are resident at once, so that they may wait for each other.
  bool cooperative = false;
};

// A kernel is a small value, and stays valid for the life of the process.
//
// On Hopper and later, a kernel may start while the one before it in the stream is still running.
// Every kernel therefore calls wait_for_prior_kernels() before it touches global memory.
class Kernel {
 public:
  // One that was only compiled, for a GPU that is not there.
  Kernel() = default;
  // The same, but it notes its launches.
  explicit Kernel(std::vector<LaunchShape>& launches) : launches_(&launches) {}
  Kernel(void* handle, bool starts_early) : handle_(handle), starts_early_(starts_early) {}
  // One that is still to be compiled. It will be at `place` before it is launched.
  explicit Kernel(const Kernel* place) : place_(place) {}

  // Each argument has exactly the type of the kernel's parameter.
  template <class... Args>
  void launch(const LaunchShape& shape, void* stream, const Args&... arguments) const {
    const std::array<const void*, sizeof...(Args)> pointers{&arguments...};
    launch_erased(shape, stream, pointers.data());
  }

  void* handle() const { return place_ != nullptr ? place_->handle_ : handle_; }

 private:
  void launch_erased(const LaunchShape& shape, void* stream, const void* const* arguments) const;

  void* handle_ = nullptr;
  bool starts_early_ = false;
  const Kernel* place_ = nullptr;
  std::vector<LaunchShape>* launches_ = nullptr;
};

}  // namespace glassdnn::cuda
