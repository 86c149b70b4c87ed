#include "cuda/ops/rnn/fused_step.h"

#include "cuda/gemm/sm90/hopper_launch.h"
#include "cuda/ops/rnn/gemm.h"
#include "cuda/ops/rnn/layers.h"
#include "cuda/runtime/tensor_mapping.h"

namespace glassdnn::cuda::rnn {

bool FusedStep::suits(const Rnn& problem, const DeviceDescription& device) {
  return device.has_wgmma() && device.largest_cluster() >= FusedTile::kCluster &&
         settings().tier >= Tier::kHopper && problem.is_forward() && problem.projection == 0 &&
         has_low_precision_operands(problem) && weight_alignment(problem) == kFullAlignment;
}

FusedStep::FusedStep(const Rnn& problem, Arena& arena)
    : problem_(problem),
      state_bytes_(problem.directions() * problem.batch * problem.hidden * size_of(problem.type)),
      states_(arena.take(2 * state_bytes_)) {
  const int units = FusedTile{problem.gates()}.units();
  const int64_t sequence_tiles = ceil_div(problem.batch, FusedTile::kSequences);
  const int64_t unit_tiles = ceil_div(problem.hidden, units);
  shares_weights_ = sequence_tiles % FusedTile::kCluster == 0;
  fast_tiles_ = static_cast<int>(shares_weights_ ? sequence_tiles
                                                 : round_up(unit_tiles, FusedTile::kCluster));
  shape_ = launch_of(FusedTile{problem.gates()}.block(),
                     fast_tiles_ * (shares_weights_ ? unit_tiles : sequence_tiles));
  shape_.grid[1] = problem.directions();
}

void FusedStep::load(KernelSpec spec, Gpu& gpu) {
  kernel_ = gpu.load(spec.with("SHARES_WEIGHTS", shares_weights_));
}

void FusedStep::launch_all(StepParameters parameters, char* workspace, void* stream) const {
  const int64_t hidden = problem_.hidden;
  const int64_t line = kLineBytes / size_of(problem_.type);
  const int64_t sequences = FusedTile::kSequences / (shares_weights_ ? 1 : FusedTile::kCluster);
  const TensorMapping states =
      TensorMapping::tiled({hidden, problem_.batch, int64_t{2} * problem_.directions()},
                           {line, sequences, 1}, problem_.type);
  // Row 4q + 2j + e of a gate's run goes to line 8j + 2q + e.
  const TensorMapping weights =
      TensorMapping::tiled({hidden, 2, hidden / 4, 2, problem_.gates()},
                           {line, 2, 4, 2, problem_.gates()}, problem_.type)
          .with_strides({hidden, 4 * hidden, 2 * hidden, hidden * hidden});
  const FusedStepMaps maps{states.at(states_before(0, workspace)),
                           {weights.at(parameters.sweeps[0].recurrent_weights),
                            weights.at(parameters.sweeps[1].recurrent_weights)}};
  for (int turn = 0; turn < parameters.sequences.steps; ++turn) {
    parameters.recurrent.a = states_before(turn + 1, workspace);
    kernel_.launch(shape_, stream, maps, parameters, states_before(turn, workspace), turn,
                   fast_tiles_);
  }
}

}  // namespace glassdnn::cuda::rnn
