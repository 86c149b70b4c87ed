// Shared by host and device code.
#pragma once

#include "cuda/device/divisor.h"
#include "cuda/device/tensor_map.h"
#include "cuda/gemm/sm90/hopper_config.h"
#include "cuda/ops/rnn/sweep.h"

namespace glassdnn::cuda::rnn {

constexpr int kStepThreads = 128;

// A GEMM that runs in every step. The cell kernels write its A operand, and read its results.
struct StepGemm {
  void* a;               // [direction][batch][K]
  const void* partials;  // [direction][part][batch][columns], in the compute type.
  int parts;             // Splits of K. The cell kernels add them up.
};

struct StepParameters {
  Sweep sweeps[2];  // NOLINT(modernize-avoid-c-arrays): by direction.
  Sequences sequences;
  Clip clip;
  int hidden, state_size;
  bool saves;
  void* carries;  // [direction][batch][hidden], in the compute type.
  // Forward, h times R's transpose; backward, the gradients of r times R.
  StepGemm recurrent;
  // Forward, the cells' h times the projection's transpose; backward, dh times the projection.
  StepGemm projection;
};

// What a block of fused_step.cu computes.
struct FusedTile {
  static constexpr int kSequences = 128;
  static constexpr int kRunUnits = 16;  // One copy of weights has all gates of these.
  static constexpr int kStages = 7;
  static constexpr int kCluster = 2;

  int gates;

  GLASSDNN_SHARED constexpr int units() const { return gates == 1 ? 64 : 32; }
  // A stage holds h, then the weights. The cells need no staging.
  GLASSDNN_SHARED constexpr BlockLayout block() const {
    return {.schedule = kCooperative,
            .cluster = kCluster,
            .stages = kStages,
            .stage_bytes = (kSequences + gates * units()) * kLineBytes};
  }
};

struct FusedStepMaps {
  TensorMap states;
  TensorMap weights[2];  // NOLINT(modernize-avoid-c-arrays): by direction.
};

}  // namespace glassdnn::cuda::rnn
