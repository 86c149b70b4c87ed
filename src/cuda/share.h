// How much of a GPU the driver gives us. MIG and MPS limit a process, and green contexts a stream.
#pragma once

#include <optional>

#include "cuda/runtime/kernel.h"
#include "plan/engine.h"

namespace glassdnn::cuda {

// Unlike a context's handle, it is never used again.
using ContextId = unsigned long long;

ContextId context_id_of(void* stream);

// These take the description that the device's attributes give, and narrow it.
DeviceDescription process_share(int device, DeviceDescription description);
// Nothing, if the stream has all that the process has.
std::optional<DeviceDescription> stream_share(int device, DeviceDescription description,
                                              void* stream);

// How many blocks of this shape fit on one SM.
int occupancy_of(int device, const Kernel& kernel, const LaunchShape& shape);

}  // namespace glassdnn::cuda
