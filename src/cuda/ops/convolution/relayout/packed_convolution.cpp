// Copies a convolution's operands into layouts that a tensor-core engine accepts, and runs that.
#include <algorithm>
#include <optional>

#include "cuda/engines.h"
#include "cuda/ops/convolution/common/resum_filter.h"
#include "cuda/ops/convolution/common/window_roles.h"
#include "cuda/ops/convolution/relayout/packed_routes.h"
#include "plan/selection.h"
#include "plan/sequence.h"
#include "plan/slabs.h"
#include "problem/halves.h"

namespace glassdnn::cuda::convolution {
namespace {

// A variant's number is kEngineUnit * the inner engine's number + the inner variant's number.
constexpr int kEngineUnit = 100;
// The variant number of a filter gradient whose splits run in sequence.
constexpr int kInSplits = 0;

int number_of(const Candidate& inner) {
  return kEngineUnit * inner.engine->number() + inner.variant.number;
}

std::vector<Candidate> candidates_for(const Route& route, const DeviceDescription& device) {
  return leading_candidates(
      {&few_channels_convolution(), &grouped_convolution(), &halo_convolution(),
       &hopper_convolution(), &planar_convolution(), &mma_convolution()},
      route.packed, device);
}

std::vector<Variant> variants_for(const Route& route, const DeviceDescription& device) {
  std::vector<Variant> variants;
  for (const Candidate& inner : candidates_for(route, device)) {
    variants.push_back(with_packings(inner.variant, route.packings));
    variants.back().number = number_of(inner);
  }
  return variants;
}

struct Choice {
  Route route;
  std::vector<Variant> variants;
  bool is_cramped;  // A much faster variant needs more workspace.
};

// The first route that some engine accepts within `room` bytes of workspace. It may need no copies.
std::optional<Choice> choose(const Convolution& problem, size_t room,
                             const DeviceDescription& device) {
  constexpr double kMuchSlower = 1.25;
  for (const Route& route : routes_for(problem)) {
    std::vector<Variant> variants = variants_for(route, device);
    if (variants.empty()) continue;
    const double best = variants[0].predicted_microseconds;
    std::erase_if(variants, [&](const Variant& variant) { return variant.workspace_bytes > room; });
    if (variants.empty()) continue;
    return Choice{route, variants, variants[0].predicted_microseconds > kMuchSlower * best};
  }
  return std::nullopt;
}

Launcher launcher_of(const Convolution& problem, const Route& route, int variant, Gpu& gpu) {
  const std::vector<Candidate> candidates = candidates_for(route, gpu.description());
  const Candidate& inner = *std::ranges::find(candidates, variant, number_of);
  Launcher launcher = packing_launcher(route.packings, inner.prepare(route.packed, gpu), gpu);
  if (!route.is_mirrored) return launcher;
  Launcher mirrored = [launcher = std::move(launcher)](Arguments arguments) {
    std::swap(arguments.operands[Convolution::kX], arguments.operands[Convolution::kY]);
    launcher(arguments);
  };
  if (problem.pass != Convolution::Pass::kFilterGradient || is_integer(problem.type()))
    return mirrored;
  // The mirror pads dy instead of x.
  return with_resummed_nans(problem, std::move(mirrored), gpu);
}

// Copies of both operands can leave a filter gradient no workspace for split-K, or pass the limit
// by themselves. Its splits then run in sequence, each on a slab of the images or of their rows.
struct Split {
  Slab slab;
  Choice choice;
};

// The workspace starts with each split's sums.
size_t sums_bytes(const Convolution& problem, int64_t splits) {
  return round_up(partial_bytes(problem, splits), kWorkspaceAlignment);
}

bool is_huge(const Convolution& problem) {
  return workspace_allowance(problem) > kMostWorkspaceLimit;
}

// Empty if some slab has no route within the limit.
std::vector<Split> splits_for(const Convolution& problem, const std::vector<Slab>& slabs,
                              const DeviceDescription& device) {
  const size_t limit = std::min(workspace_allowance(problem), kMostWorkspaceLimit);
  const size_t sums = sums_bytes(problem, std::ssize(slabs));
  if (sums > (is_huge(problem) ? limit / 2 : SplitKReduction::kMaxWorkspaceBytes)) return {};
  std::vector<Split> splits;
  for (Slab slab : slabs) {
    auto& term = std::get<Convolution>(slab.problem);
    if (std::ssize(splits) * term.w.span_bytes() % kFullAlignment != 0)
      term.w = term.w.with_alignment(size_of(term.w.type()));
    std::optional<Choice> choice = choose(term, limit - sums, device);
    if (!choice) return {};
    splits.push_back({std::move(slab), std::move(*choice)});
  }
  return splits;
}

// As few as fit. There are none if the problem is better off whole.
std::vector<Split> splits_of(const Convolution& problem, const std::optional<Choice>& whole,
                             const DeviceDescription& device) {
  const bool fits = whole && whole->variants[0].workspace_bytes <= kMostWorkspaceLimit;
  if (problem.pass != Convolution::Pass::kFilterGradient || (fits && !whole->is_cramped)) return {};
  Convolution sums = problem;
  static_cast<Fusion&>(sums) = {};
  sums.addend = {};
  sums.activation = {};
  sums.w = Tensor::channels_last(DataType::kFloat32, problem.w.dims());
  const size_t most_splits = is_huge(problem) && !fits ? 256 : 2;
  for (std::vector<Slab> slabs{{sums}}; slabs.size() < most_splits;) {
    for (const Slab& slab : std::exchange(slabs, {})) {
      const std::vector<Slab> halves = halves_of(slab);
      if (halves.empty()) return {};
      slabs.insert(slabs.end(), halves.begin(), halves.end());
    }
    if (auto splits = splits_for(problem, slabs, device); !splits.empty()) return splits;
  }
  return {};
}

Variant variant_of(const Convolution& problem, const std::vector<Split>& splits) {
  size_t bytes = 0;
  for (const Split& split : splits)
    bytes = std::max(bytes, split.choice.variants[0].workspace_bytes);
  return {kInSplits, sums_bytes(problem, std::ssize(splits)) + bytes, /*uses_tensor_cores=*/true};
}

Launcher launcher_of(const Convolution& problem, const std::vector<Split>& splits, Gpu& gpu) {
  const int64_t count = std::ssize(splits);
  const auto all_bytes = static_cast<int64_t>(partial_bytes(problem, count));
  Sequence sequence;
  const Binding sums = sequence.temporary(all_bytes);
  std::vector<Launcher> steps;
  for (const auto& [slab, choice] : splits) {
    std::vector<Binding> bindings = bindings_of(slab);
    bindings.push_back(sums.as(Convolution::kW));
    bindings.back().offset = std::ssize(steps) * (all_bytes / count);
    sequence.add(std::move(bindings));
    steps.push_back(unscaled(launcher_of(std::get<Convolution>(slab.problem), choice.route,
                                         choice.variants[0].number, gpu)));
  }
  sequence.add({sums.as(Convolution::kX)});
  steps.emplace_back([reduction = SplitKReduction(Epilogue(problem), count, gpu)](Arguments run) {
    run.workspace = run.operands[Convolution::kX];
    reduction.launch(run);
  });
  sequence.lay_out();
  return sequence.launcher(std::move(steps));
}

Offer offer(const Convolution& problem, const DeviceDescription& device) {
  const DataType type = problem.type();
  if (size_of(type) > 2 && (type != DataType::kFloat32 || !problem.allows_tf32)) {
    return Offer::decline("it needs fp16, bf16, TF32 or int8");
  }
  // Such a problem takes a launch's time either way, and programs expect fp32's accuracy of it.
  constexpr int64_t kSmallFilter = 1 << 10, kFewOperations = 1 << 20;
  if (type == DataType::kFloat32 && problem.w.elements() <= kSmallFilter &&
      problem.flops() <= kFewOperations) {
    return Offer::decline("it is too small to gain from TF32");
  }
  const std::optional<Choice> choice = choose(problem, workspace_allowance(problem), device);
  if (const auto splits = splits_of(problem, choice, device); !splits.empty())
    return {{variant_of(problem, splits)}, {}};
  if (!choice)
    return Offer::decline("no copies that fit the workspace would suit the tensor cores");
  if (choice->route.packings.empty() && !choice->route.is_mirrored) {
    return Offer::decline("the operands can be read where they are");
  }
  return {choice->variants, {}};
}

Launcher prepare(const Convolution& problem, int variant, Gpu& gpu) {
  const DeviceDescription& device = gpu.description();
  const std::optional<Choice> choice = choose(problem, workspace_allowance(problem), device);
  if (variant == kInSplits) return launcher_of(problem, splits_of(problem, choice, device), gpu);
  return launcher_of(problem, choice.value().route, variant, gpu);
}

}  // namespace

const Engine& packed_convolution() {
  static const GpuEngine<Convolution> kEngine({8, "packed_convolution", Tier::kMma}, offer,
                                              prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
