// Copies a convolution's operands into layouts that a tensor-core engine accepts, and runs that.
#include <algorithm>
#include <numeric>
#include <optional>

#include "cuda/engines.h"
#include "cuda/ops/convolution/common/resum_filter.h"
#include "cuda/ops/convolution/common/window_roles.h"
#include "cuda/ops/convolution/relayout/packed_routes.h"
#include "plan/selection.h"
#include "plan/sequence.h"
#include "problem/problem.h"

namespace glassdnn::cuda::convolution {
namespace {

// A variant's number is kEngineUnit * the inner engine's number + the inner variant's number.
constexpr int kEngineUnit = 100;
// The variant number of a filter gradient in two halves.
constexpr int kInHalves = 0;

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

// Copies of both operands can leave a filter gradient no workspace for split-K. It then runs as two
// splits in sequence, each on half of the images, or on half of a single image's rows.
struct Half {
  Convolution problem;
  Choice choice;
  int64_t x_offset, y_offset;  // In bytes.
};

// The workspace starts with the two halves' sums.
size_t sums_bytes(const Convolution& problem) {
  return round_up(partial_bytes(problem, 2), kWorkspaceAlignment);
}

// Narrows `tensor` to [begin, end) on one axis, and returns the offset of that in bytes.
int64_t narrow(Tensor& tensor, int axis, int64_t begin, int64_t end) {
  const int64_t offset = begin * tensor.stride(axis) * size_of(tensor.type());
  Dims dims = tensor.dims();
  dims[axis] = end - begin;
  tensor = {tensor.type(), dims, tensor.strides(), std::gcd<int64_t>(tensor.alignment(), offset)};
  return offset;
}

std::optional<Half> half_of(const Convolution& problem, int index,
                            const DeviceDescription& device) {
  const int axis = problem.x.dim(0) > 1 ? 0 : 2;
  Convolution half = problem;
  static_cast<Fusion&>(half) = {};
  half.addend = {};
  half.activation = {};
  half.w = Tensor::channels_last(DataType::kFloat32, problem.w.dims());
  if (index * half.w.span_bytes() % kFullAlignment != 0) half.w = half.w.with_alignment(4);

  int64_t begin = problem.y.dim(axis) * index / 2;
  int64_t end = problem.y.dim(axis) * (index + 1) / 2;
  if (begin == end) return std::nullopt;
  const int64_t y_offset = narrow(half.y, axis, begin, end);
  if (axis != 0) {
    begin = begin * problem.stride[0] - problem.pad[0];
    end = (end - 1) * problem.stride[0] - problem.pad[0] +
          (problem.w.dim(axis) - 1) * problem.dilation[0] + 1;
    half.pad[0] = std::max<int64_t>(-begin, 0);
    half.pad_end[0] = std::max<int64_t>(end - problem.x.dim(axis), 0);
    begin += half.pad[0];
    end -= half.pad_end[0];
    if (begin >= end) return std::nullopt;
  }
  const int64_t x_offset = narrow(half.x, axis, begin, end);

  if (sums_bytes(problem) > SplitKReduction::kMaxWorkspaceBytes) return std::nullopt;
  const auto choice = choose(half, workspace_allowance(problem) - sums_bytes(problem), device);
  return choice ? std::optional(Half{half, *choice, x_offset, y_offset}) : std::nullopt;
}

Offer offer_halves(const Convolution& problem, const DeviceDescription& device) {
  size_t bytes = 0;
  for (const int index : {0, 1}) {
    const std::optional<Half> half = half_of(problem, index, device);
    if (!half) return {};
    bytes = std::max(bytes, half->choice.variants[0].workspace_bytes);
  }
  return {{{kInHalves, sums_bytes(problem) + bytes, /*uses_tensor_cores=*/true}}, {}};
}

Launcher prepare_halves(const Convolution& problem, Gpu& gpu) {
  const auto half_bytes = static_cast<int64_t>(partial_bytes(problem, 2) / 2);
  Sequence sequence;
  const Binding sums = sequence.temporary(2 * half_bytes);
  std::vector<Launcher> steps;
  for (const int index : {0, 1}) {
    const Half half = half_of(problem, index, gpu.description()).value();
    Binding own_sums = sums.as(Convolution::kW);
    own_sums.offset = index * half_bytes;
    sequence.add({{.operand = Convolution::kX, .source = Convolution::kX, .offset = half.x_offset},
                  {.operand = Convolution::kY, .source = Convolution::kY, .offset = half.y_offset},
                  own_sums});
    steps.push_back(unscaled(
        launcher_of(half.problem, half.choice.route, half.choice.variants[0].number, gpu)));
  }
  sequence.add({sums.as(Convolution::kX)});
  steps.emplace_back([reduction = SplitKReduction(Epilogue(problem), 2, gpu)](Arguments run) {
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
  if (problem.pass == Convolution::Pass::kFilterGradient && (!choice || choice->is_cramped)) {
    if (Offer halves = offer_halves(problem, device); !halves.variants.empty()) return halves;
  }
  if (!choice)
    return Offer::decline("no copies that fit the workspace would suit the tensor cores");
  if (choice->route.packings.empty() && !choice->route.is_mirrored) {
    return Offer::decline("the operands can be read where they are");
  }
  return {choice->variants, {}};
}

Launcher prepare(const Convolution& problem, int variant, Gpu& gpu) {
  if (variant == kInHalves) return prepare_halves(problem, gpu);
  const Choice choice = choose(problem, workspace_allowance(problem), gpu.description()).value();
  return launcher_of(problem, choice.route, variant, gpu);
}

}  // namespace

const Engine& packed_convolution() {
  static const GpuEngine<Convolution> kEngine({8, "packed_convolution", Tier::kMma}, offer,
                                              prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
