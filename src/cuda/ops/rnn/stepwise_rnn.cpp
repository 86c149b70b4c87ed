// The general engine: each step is a matrix product, by the best engine for it, and a kernel that
// applies the cells. Both directions share their launches. On Hopper, a second variant takes each
// forward step in one kernel.

#include <algorithm>
#include <optional>

#include "cuda/engines.h"
#include "cuda/ops/rnn/fused_step.h"
#include "cuda/ops/rnn/layers.h"
#include "cuda/ops/rnn/product.h"
#include "cuda/ops/rnn/rows.h"
#include "cuda/ops/rnn/stepwise_parameters.h"
#include "cuda/ops/rnn/weight_gradient.h"

namespace glassdnn::cuda::rnn {
namespace {

// The last alternates too. With it, misaligned pointers fit the workspace that aligned ones need.
enum StepVariant : uint8_t { kAlternating, kFused, kWithoutCopies };

ProductTarget target_of(const DeviceDescription& device, int variant) {
  return {device, variant != kWithoutCopies};
}

// A step has few rows, so its product may need a split depth to fill the GPU. The kernel that
// follows adds the parts, which saves the launch that the product would need for that.
int parts_for(const Rnn& problem, const DeviceDescription& device, int64_t columns, int64_t depth) {
  constexpr int64_t kTile = 128;
  constexpr int64_t kLeastDepth = 256;
  constexpr int64_t kDepthUnit = 64;
  constexpr int64_t kMostParts = 8;
  const int64_t tiles =
      problem.directions() * ceil_div(problem.batch, kTile) * ceil_div(columns, kTile);
  int64_t parts = std::min({device.multiprocessors / tiles, depth / kLeastDepth, kMostParts});
  while (parts > 1 && depth % (parts * kDepthUnit) != 0) --parts;
  return static_cast<int>(std::max<int64_t>(parts, 1));
}

// The host's side of a StepProduct, for a weight matrix of `rows` x `columns`.
class WeightProduct {
 public:
  WeightProduct() = default;
  WeightProduct(const Rnn& problem, const ProductTarget& device, int64_t rows, int64_t columns,
                Arena& arena) {
    const int64_t batch = problem.batch;
    const int64_t directions = problem.directions();
    const int64_t depth = problem.is_forward() ? columns : rows;
    const int64_t width = problem.is_forward() ? rows : columns;
    parts_ = parts_for(problem, device, width, depth);
    const int64_t part = depth / parts_;
    const int64_t depth_stride = problem.is_forward() ? 1 : columns;
    const Tensor factor(problem.type, {directions, parts_, batch, part},
                        {batch * depth, part, depth, 1});
    const Tensor sums =
        Tensor::channels_first(compute_type_of(problem.type), {directions, parts_, batch, width});
    factor_ = arena.take(factor.span_bytes());
    sums_ = arena.take(sums.span_bytes());
    // The two directions' matrices are nearer or further apart in the first layer.
    const RnnWeights layout(problem);
    for (int layer = 0; layer < std::min<int64_t>(problem.layers, 2); ++layer) {
      const int64_t first = layer * directions;
      distances_[layer] = layout.of(first + directions - 1).recurrent - layout.of(first).recurrent;
      const Tensor weights(problem.type, {directions, parts_, part, width},
                           {distances_[layer], part * depth_stride, depth_stride,
                            problem.is_forward() ? columns : 1},
                           weight_alignment(problem));
      products_[layer] = RnnProduct(problem, device, factor, weights, sums);
    }
    workspace_ =
        arena.take(std::max(products_[0].workspace_bytes(), products_[1].workspace_bytes()));
  }

  void load(Gpu& gpu) {
    for (RnnProduct& product : products_) product.load(gpu);
  }

  StepProduct in(char* workspace) const { return {workspace + factor_, workspace + sums_, parts_}; }

  // `distance` is from direction 0's matrix to the last direction's, in elements.
  void launch(const void* weights, int64_t distance, char* workspace, void* stream) const {
    products_[distance == distances_[0] ? 0 : 1].launch(
        workspace + factor_, weights, workspace + sums_, workspace + workspace_, stream);
  }

 private:
  std::array<RnnProduct, 2> products_;
  std::array<int64_t, 2> distances_{};
  int parts_ = 0;
  size_t factor_ = 0, sums_ = 0, workspace_ = 0;
};

class Steps {
 public:
  Steps(const Rnn& problem, const DeviceDescription& device, int variant)
      : problem_(problem),
        copies_factors_(variant != kWithoutCopies),
        carries_(arena_.take(problem.directions() * problem.batch * problem.hidden *
                             size_of(compute_type_of(problem.type)))) {
    const ProductTarget target = target_of(device, variant);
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
    return {.workspace_bytes = arena_.bytes, .copies_factors = copies_factors_};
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
    if (fused_) parameters.recurrent.factor = fused_->states_before(0, memory);
    begin_.launch(shape_for(problem_.hidden), stream, parameters);
    if (fused_) {
      fused_->launch_all(parameters, memory, stream);
      parameters.recurrent.factor = fused_->states_before(sequences.steps, memory);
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
        .with("QUICK", has_short_factors(problem_))
        .with("PROJECTS", projects());
  }

  LaunchShape shape_for(int64_t width) const {
    return {{ceil_div(problem_.batch * width / lanes_, kStepThreads), problem_.directions(), 1},
            kStepThreads};
  }

  Rnn problem_;
  bool copies_factors_;
  Arena arena_;
  size_t carries_;
  WeightProduct recurrent_, projection_;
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
                      has_short_factors(problem)}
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
