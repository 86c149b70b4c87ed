#include "cuda/runtime/kernel.h"

#include <climits>

#include "base/error.h"
#include "cuda/runtime/driver.h"

namespace glassdnn::cuda {

void Kernel::launch_erased(const LaunchShape& shape, void* stream,
                           const void* const* arguments) const {
  if (place_ != nullptr) return place_->launch_erased(shape, stream, arguments);
  if (launches_ != nullptr) return launches_->push_back(shape);
  std::array<LaunchAttribute, 3> attributes{};
  LaunchConfig config{};
  for (size_t axis = 0; axis < 3; ++axis) {
    if (shape.grid[axis] > INT_MAX) {
      fail(Status::kInternalError, "a grid of {} blocks is too large", shape.grid[axis]);
    }
    config.grid[axis] = static_cast<unsigned>(shape.grid[axis]);
  }
  config.block = {static_cast<unsigned>(shape.threads), 1, 1};
  config.shared_bytes = shape.shared_bytes;
  config.stream = stream;
  config.attributes = attributes.data();

  const auto add = [&](LaunchAttribute::Id id, unsigned value) {
    attributes[config.attribute_count++] = {id, {value, 1, 1}};
  };
  if (starts_early_) add(LaunchAttribute::kProgrammaticSerialization, 1);
  if (shape.cluster > 1) add(LaunchAttribute::kClusterDimension, shape.cluster);
  if (shape.cooperative) add(LaunchAttribute::kCooperative, 1);
  GLASSDNN_CUDA(cuLaunchKernelEx, &config, handle_, arguments, nullptr);
}

}  // namespace glassdnn::cuda
