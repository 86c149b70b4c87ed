#include "plan/slabs.h"

#include <algorithm>

#include "base/error.h"
#include "problem/halves.h"

namespace glassdnn {
namespace {

class Division {
 public:
  // Most slabs are alike, and are planned once.
  struct Shape {
    Problem problem;
    std::optional<Variant> best;
  };
  struct Step {
    size_t shape;
    std::vector<Binding> bindings;
  };

  Division(const Engine& engine, const Problem& problem, const DeviceDescription& device,
           size_t limit)
      : engine_(&engine), device_(&device), limit_(limit) {
    const auto* convolution = kind_if<Convolution>(problem);
    // Its slabs would have to be summed, which is for the engine to do.
    if (convolution != nullptr && convolution->pass == Convolution::Pass::kFilterGradient) return;
    if (!add({problem}, kMostSlabs)) steps.clear();
  }

  std::vector<Shape> shapes;
  std::vector<Step> steps;  // Empty if the problem cannot be divided so.

 private:
  size_t shape_of(const Problem& problem) {
    const size_t index = std::ranges::find(shapes, problem, &Shape::problem) - shapes.begin();
    if (index < shapes.size()) return index;
    const Offer offer = engine_->offer(problem, *device_);
    shapes.push_back(
        {problem, offer.variants.empty() ? std::nullopt : std::optional(offer.variants[0])});
    return index;
  }

  bool add(const Slab& slab, int most_slabs) {
    const size_t shape = shape_of(slab.problem);
    const std::optional<Variant> best = shapes[shape].best;
    if (!best) return false;
    if (best->workspace_bytes > limit_) {
      const std::vector<Slab> halves = most_slabs > 1 ? halves_of(slab) : std::vector<Slab>();
      return !halves.empty() && add(halves[0], most_slabs / 2) && add(halves[1], most_slabs / 2);
    }
    steps.push_back({shape, bindings_of(slab)});
    return true;
  }

  const Engine* engine_;
  const DeviceDescription* device_;
  size_t limit_;
};

}  // namespace

size_t workspace_limit(const Problem& problem) {
  size_t bytes = 0;
  for (const Use& use : uses_of(problem, Arguments().scalars))
    bytes += std::min<size_t>(use.tensor.span_bytes(), kMostWorkspaceLimit);
  return std::clamp(bytes, kLeastWorkspaceLimit, kMostWorkspaceLimit);
}

std::vector<Binding> bindings_of(const Slab& slab) {
  std::vector<Binding> bindings;
  bindings.reserve(slab.offsets.size());
  for (const auto& [operand, offset] : slab.offsets)
    bindings.push_back({.operand = operand, .source = operand, .offset = offset});
  return bindings;
}

std::optional<Variant> variant_in_slabs(const Engine& engine, const Problem& problem,
                                        const DeviceDescription& device, size_t limit) {
  const Division division(engine, problem, device, limit);
  if (division.steps.empty()) return std::nullopt;
  const Variant whole = division.shapes[0].best.value();
  Variant all{.number = whole.number, .is_in_slabs = true};
  for (const Division::Step& step : division.steps) {
    const Variant own = division.shapes[step.shape].best.value();
    all.workspace_bytes = std::max(all.workspace_bytes, own.workspace_bytes);
    all.uses_tensor_cores |= own.uses_tensor_cores;
    if (whole.predicted_microseconds > 0) all.predicted_microseconds += own.predicted_microseconds;
  }
  return all;
}

Launcher prepare_in_slabs(const Engine& engine, const Problem& problem, Device& device,
                          size_t limit) {
  Division division(engine, problem, device.description(), limit);
  if (division.steps.empty()) fail(Status::kInternalError, "{} has no slabs", to_string(problem));
  std::vector<std::shared_ptr<const Launcher>> shared(division.shapes.size());
  Sequence sequence;
  std::vector<Launcher> launchers;
  for (auto& [shape, bindings] : division.steps) {
    if (!shared[shape]) {
      const auto& [slab, best] = division.shapes[shape];
      shared[shape] = std::make_shared<Launcher>(engine.prepare(slab, best.value().number, device));
    }
    sequence.add(std::move(bindings));
    launchers.emplace_back([launcher = shared[shape]](const Arguments& run) { (*launcher)(run); });
  }
  sequence.lay_out();
  return sequence.launcher(std::move(launchers));
}

Offer within_limit(Offer offer, const Engine& engine, const Problem& problem,
                   const DeviceDescription& device) {
  std::vector<Variant>& variants = offer.variants;
  const auto passes = [](size_t limit) {
    return [limit](const Variant& variant) { return variant.workspace_bytes > limit; };
  };
  if (std::ranges::none_of(variants, passes(kLeastWorkspaceLimit))) return offer;
  const size_t limit = workspace_limit(problem);
  if (passes(limit)(variants[0])) {
    const std::optional<Variant> in_slabs = variant_in_slabs(engine, problem, device, limit);
    if (!in_slabs) return offer;
    variants[0] = *in_slabs;
  }
  std::erase_if(variants, passes(limit));
  return offer;
}

}  // namespace glassdnn
