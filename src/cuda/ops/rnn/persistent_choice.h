// Which shapes of the persistent kernel can run a problem, and how fast.
#pragma once

#include <vector>

#include "cuda/ops/rnn/persistent_shape.h"
#include "plan/engine.h"
#include "problem/rnn.h"

namespace glassdnn::cuda::rnn {

struct PersistentChoice {
  PersistentShape shape;
  int teams;   // In each stage.
  int sweeps;  // In one launch: directions, or layers if they overlap.
  int handover_period;
  // Predicted, for one step of one layer in all its directions.
  double step_cycles;

  // The route's number, plus 3 if layers overlap.
  int variant() const { return static_cast<int>(shape.route) + (shape.overlaps ? 3 : 0); }
  int stages(int launched_sweeps) const {
    return shape.overlaps ? 2 * launched_sweeps - 1 : launched_sweeps;
  }
};

// The best of each variant that fits on the device, the fastest first.
std::vector<PersistentChoice> persistent_choices(const Rnn& problem,
                                                 const DeviceDescription& device);

// False for very few steps, and for batches whose step is a large GEMM.
bool beats_launching_each_step(const PersistentChoice& choice, const Rnn& problem,
                               const DeviceDescription& device);

}  // namespace glassdnn::cuda::rnn
