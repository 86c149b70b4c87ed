// The stepwise engine's forward steps on Hopper, with one launch each.
#pragma once

#include "cuda/ops/rnn/rows.h"
#include "cuda/ops/rnn/stepwise_parameters.h"

namespace glassdnn::cuda::rnn {

class FusedStep {
 public:
  static bool suits(const Rnn& problem, const DeviceDescription& device);

  FusedStep(const Rnn& problem, Arena& arena);
  // `spec` names the kernel, with the macros of stepwise_place.cuh.
  void load(KernelSpec spec, Gpu& gpu);

  // Where h lies before a turn, as [direction][batch][hidden].
  void* states_before(int turn, char* workspace) const {
    return workspace + states_ + turn % 2 * state_bytes_;
  }
  void launch_all(StepParameters parameters, char* workspace, void* stream) const;

 private:
  Rnn problem_;
  size_t state_bytes_, states_;
  bool shares_weights_;
  int fast_tiles_;  // Along the axis on which a cluster's blocks differ.
  LaunchShape shape_;
  Kernel kernel_;
};

}  // namespace glassdnn::cuda::rnn
