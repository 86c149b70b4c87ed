#pragma once

#include "plan/device.h"

namespace glassdnn::api {

// Returns the device, which by then has the kernels of the problems in GLASSDNN_PRELOAD. Loading a
// kernel can wait for running ones, and so for ever if those wait for this process.
Device& preloaded(Device& device);

}  // namespace glassdnn::api
