// The general engine: each step is a GEMM, by the best engine for it, and a kernel that applies the
// cells. Both directions share their launches. On Hopper, a second variant takes each forward step
// in one kernel.

#include <algorithm>
#include <optional>

#include "cuda/engines.h"
#include "cuda/ops/rnn/fused_step.h"
#include "cuda/ops/rnn/gemm.h"
#include "cuda/ops/rnn/layers.h"
#include "cuda/ops/rnn/rows.h"
#include "cuda/ops/rnn/stepwise_parameters.h"
#include "cuda/ops/rnn/weight_gradient.h"

namespace glassdnn::cuda::rnn {
namespace {

// kWithoutCopies alternates GEMMs and cell kernels like kAlternating, but never copies an operand.
// Misaligned pointers then fit the workspace that aligned ones need.
enum StepVariant : uint8_t { kAlternating, kFused, kWithoutCopies };

GemmTarget target_of(const DeviceDescription& device, int variant) {
  return {device, variant != kWithoutCopies};
}

// A step has few rows, so its GEMM may need split-K to fill the GPU. The cell kernel that follows
// adds the parts, which saves launching a reduction.
int parts_for(const Rnn& problem, const DeviceDescription& device, int64_t columns,
              int64_t size_k) {
  constexpr int64_t kTile = 128;
  constexpr int64_t kLeastK = 256;
  constexpr int64_t kUnitK = 64;
  constexpr int64_t kMostParts = 8;
  const int64_t tiles =
      problem.directions() * ceil_div(problem.batch, kTile) * ceil_div(columns, kTile);
  int64_t parts = std::min({device.multiprocessors / tiles, size_k / kLeastK, kMostParts});
  while (parts > 1 && size_k % (parts * kUnitK) != 0) --parts;
  return static_cast<int>(std::max<int64_t>(parts, 1));
}

// The host's side of a StepGemm, for a weight matrix of `rows` x `columns`.
class WeightGemm {
 public:
  WeightGemm() = default;
  WeightGemm(const Rnn& problem, const GemmTarget& device, int64_t rows, int64_t columns,
             Arena& arena) {
    const int64_t batch = problem.batch;
    const int64_t directions = problem.directions();
    const int64_t size_k = problem.is_forward() ? columns : rows;
    const int64_t width = problem.is_forward() ? rows : columns;
    parts_ = parts_for(problem, device, width, size_k);
    const int64_t part = size_k / parts_;
    const int64_t k_stride = problem.is_forward() ? 1 : columns;
    const Tensor a(problem.type, {directions, parts_, batch, part},
                   {batch * size_k, part, size_k, 1});
    const Tensor partials =
        Tensor::channels_first(compute_type_of(problem.type), {directions, parts_, batch, width});
    a_ = arena.take(a.span_bytes());
    partials_ = arena.take(partials.span_bytes());
    // The two directions' matrices are nearer or further apart in the first layer.
    const RnnWeights layout(problem);
    for (int layer = 0; layer < std::min<int64_t>(problem.layers, 2); ++layer) {
      const int64_t first = layer * directions;
      distances_[layer] = layout.of(first + directions - 1).recurrent - layout.of(first).recurrent;
      const Tensor weights(
          problem.type, {directions, parts_, part, width},
          {distances_[layer], part * k_stride, k_stride, problem.is_forward() ? columns : 1},
          weight_alignment(problem));
      gemms_[layer] = RnnGemm(problem, device, a, weights, partials);
    }
    workspace_ = arena.take(std::max(gemms_[0].workspace_bytes(), gemms_[1].workspace_bytes()));
  }

  void load(Gpu& gpu) {
    for (RnnGemm& gemm : gemms_) gemm.load(gpu);
  }

  StepGemm in(char* workspace) const { return {workspace + a_, workspace + partials_, parts_}; }

  // `distance` is from direction 0's matrix to the last direction's, in elements.
  void launch(const void* weights, int64_t distance, char* workspace, void* stream) const {
    gemms_[distance == distances_[0] ? 0 : 1].launch(workspace + a_, weights, workspace + partials_,
                                                     workspace + workspace_, stream);
  }

 private:
  std::array<RnnGemm, 2> gemms_;
  std::array<int64_t, 2> distances_{};
  int parts_ = 0;
  size_t a_ = 0, partials_ = 0, workspace_ = 0;
};

class Steps {
 public:
  Steps(const Rnn& problem, const DeviceDescription& device, int variant)
      : problem_(problem),
        copies_operands_(variant != kWithoutCopies),
        carries_(arena_.take(problem.directions() * problem.batch * problem.hidden *
                             size_of(compute_type_of(problem.type)))) {
    const GemmTarget target = target_of(device, variant);
    if (variant == kFused) {
      fused_.emplace(problem, arena_);
    } else {
      recurrent_ = {problem, target, problem.gates() * problem.hidden, problem.state_size(),
                    arena_};
    }
    if (projects()) projection_ = {problem, target, problem.projection, problem.hidden, arena_};
    const int most_lanes = kFullAlignment / size_of(compute_type_of(problem.type));
    const bool fits = weight_alignment(problem) >= int64_t{most_lanes} * size_of(problem.type) &&
                      problem.projection % most_lanes == 0;
    lanes_ = fits ? most_lanes : 1;
  }

  RecurrenceNeeds needs() const {
    return {.workspace_bytes = arena_.bytes, .copies_operands = copies_operands_};
  }

  void load(Gpu& gpu) {
    const bool is_forward = problem_.is_forward();
    const KernelSpec spec =
        spec_of("cuda/ops/rnn/stepwise_rnn.cu", is_forward ? "step_forward" : "step_backward");
    step_ = gpu.load(spec);
    begin_ = gpu.load(spec.sibling(is_forward ? "begin_forward" : "begin_backward"));
    end_ = gpu.load(spec.sibling(is_forward ? "end_forward" : "end_backward"));
    state_ = gpu.load(spec.sibling(is_forward ? "commit_projection" : "collect_state_gradient"));
    recurrent_.load(gpu);
    projection_.load(gpu);
    if (fused_) fused_->load(spec_of("cuda/ops/rnn/fused_step.cu", "fused_step"), gpu);
  }

  void operator()(std::span<const Sweep> sweeps, const Sequences& sequences, void* workspace,
                  void* stream) const {
    char* const memory = static_cast<char*>(workspace);
    const Sweep& first = sweeps.front();
    StepParameters parameters{.sweeps = {first, sweeps.back()},
                              .sequences = sequences,
                              .clip = clip_of(problem_),
                              .hidden = static_cast<int>(problem_.hidden),
                              .state_size = static_cast<int>(problem_.state_size()),
                              .saves = problem_.pass == Rnn::Pass::kTraining,
                              .carries = memory + carries_,
                              .recurrent = recurrent_.in(memory),
                              .projection = projection_.in(memory)};
    if (fused_) parameters.recurrent.a = fused_->states_before(0, memory);
    begin_.launch(shape_for(problem_.hidden), stream, parameters);
    if (fused_) {
      fused_->launch_all(parameters, memory, stream);
      parameters.recurrent.a = fused_->states_before(sequences.steps, memory);
    } else {
      alternate(parameters, memory, stream);
    }
    if (first.last_state != nullptr || first.last_cell != nullptr) {
      end_.launch(shape_for(problem_.hidden), stream, parameters);
    }
  }

 private:
  void alternate(const StepParameters& parameters, char* memory, void* stream) const {
    const Sweep& first = parameters.sweeps[0];
    const int64_t distance = (static_cast<const char*>(parameters.sweeps[1].recurrent_weights) -
                              static_cast<const char*>(first.recurrent_weights)) /
                             size_of(problem_.type);
    const LaunchShape by_unit = shape_for(problem_.hidden);
    const LaunchShape by_state = shape_for(problem_.state_size());

    for (int turn = 0; turn < parameters.sequences.steps; ++turn) {
      if (problem_.is_forward()) {
        recurrent_.launch(first.recurrent_weights, distance, memory, stream);
        step_.launch(by_unit, stream, parameters, turn);
        if (!projects()) continue;
        projection_.launch(first.projection, distance, memory, stream);
        state_.launch(by_state, stream, parameters, turn);
      } else {
        if (projects()) {
          state_.launch(by_state, stream, parameters, turn);
          projection_.launch(first.projection, distance, memory, stream);
        }
        step_.launch(by_unit, stream, parameters, turn);
        recurrent_.launch(first.recurrent_weights, distance, memory, stream);
      }
    }
  }

  bool projects() const { return problem_.projection != 0; }

  KernelSpec spec_of(const char* file, const char* function) const {
    return KernelSpec(file, function)
        .with("ELEMENT", problem_.type)
        .with("LANES", lanes_)
        .with("CELL", static_cast<int64_t>(problem_.cell))
        .with("QUICK", has_low_precision_operands(problem_))
        .with("PROJECTS", projects());
  }

  LaunchShape shape_for(int64_t width) const {
    return {{ceil_div(problem_.batch * width / lanes_, kStepThreads), problem_.directions(), 1},
            kStepThreads};
  }

  Rnn problem_;
  bool copies_operands_;
  Arena arena_;
  size_t carries_;
  WeightGemm recurrent_, projection_;
  std::optional<FusedStep> fused_;
  int lanes_;
  Kernel begin_, step_, state_, end_;
};

Offer offer(const Rnn& problem, const DeviceDescription& device) {
  const bool sums_weights = problem.pass == Rnn::Pass::kWeightGradient;
  Offer result;
  for (const int variant : {kFused, kAlternating, kWithoutCopies}) {
    if (variant == kFused && (sums_weights || !FusedStep::suits(problem, device))) continue;
    if (variant == kWithoutCopies && problem.alignment == kFullAlignment) continue;
    result.variants.push_back(
        sums_weights
            ? Variant{variant, weight_gradient_workspace(problem, target_of(device, variant)),
                      has_low_precision_operands(problem)}
            : layers_variant(problem, device, variant, Steps(problem, device, variant).needs()));
  }
  return result;
}

Launcher prepare(const Rnn& problem, int variant, Gpu& gpu) {
  if (problem.pass == Rnn::Pass::kWeightGradient) {
    return prepare_weight_gradient(problem, target_of(gpu.description(), variant), gpu);
  }
  Steps steps(problem, gpu.description(), variant);
  steps.load(gpu);
  return prepare_layers(problem, steps.needs(), steps, gpu);
}

}  // namespace

const Engine& stepwise_rnn() {
  static const GpuEngine<Rnn> kEngine({0, "stepwise_rnn", Tier::kGeneral}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::rnn
