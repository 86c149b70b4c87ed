#include <numeric>

#include "cuda/engines.h"
#include "cuda/ops/pooling/patches.h"
#include "problem/pooling.h"

namespace glassdnn::cuda::pooling {
namespace {

// By variant number. Channels-first, a patch is as many windows wide as fill one access.
constexpr std::array<PatchWish, 10> kWishes{{{16, 2, 1},
                                             {16, 1, 1},
                                             {16, 4, 1},
                                             {8, 2, 1},
                                             {8, 1, 1},
                                             {4, 2, 1},
                                             {4, 1, 1},
                                             {8, 2, 2},
                                             {4, 2, 2},
                                             {4, 4, 2}}};
constexpr std::array kUsualRanking{0, 1, 2, 3, 4, 5, 6};
// Windows that share few rows gain nothing from a taller patch.
constexpr std::array kSparseRanking{1, 0, 2, 3, 4, 5, 6};
// Narrow accesses need more of them in flight.
constexpr std::array kNarrowRanking{2, 0, 1, 3, 5, 6};
// The maximum's gradient also evaluates the neighbours' windows, and a square patch has the fewest.
constexpr std::array kRoutingRanking{7, 8, 9, 3, 5, 6};

constexpr int kLargestStride = 16;
constexpr int kMostRegisters = 120;
constexpr int kMostResults = 128;
constexpr int kMostTaps = 1280;  // Bounds the unrolled code.

bool routes(const Pooling& problem) {
  return problem.mode == Pooling::Mode::kMaximum && problem.direction == Direction::kBackward;
}

PlaneShape plane_of(const Tensor& tensor, bool deep) {
  const Dims extents = tensor.spatial_dims().padded_to(2, 1);
  return {static_cast<int>(extents[0]), static_cast<int>(extents[1]),
          deep ? static_cast<int>(tensor.dim(1)) : 1};
}

Slide slide_of(const Pooling& problem, int axis, int count) {
  return {static_cast<int>(problem.window.padded_to(2, 1)[axis]),
          static_cast<int>(problem.stride.padded_to(2, 1)[axis]),
          static_cast<int>(problem.pad.padded_to(2, 0)[axis]), count};
}

PatchLayout layout_of(const Pooling& problem, int variant) {
  const PatchWish wish = kWishes[variant];
  const WindowTensors tensors(problem);
  PatchLayout layout{.down = slide_of(problem, 0, problem.window.size() == 1 ? 1 : wish.rows),
                     .across = slide_of(problem, 1, wish.columns),
                     .deep = !tensors.channels_first()};
  if (layout.deep) {
    layout.lanes = tensors.widest_common_vector(wish.bytes, problem.x.dim(1));
    return layout;
  }
  layout.input_vector = tensors.widest_input_vector(wish.bytes, plane_of(problem.x, false).columns);
  layout.across.count = layout.input_vector / std::gcd(layout.input_vector, layout.across.stride);
  layout.output_vector = tensors.widest_output_vector(
      wish.bytes, std::gcd(layout.across.count, plane_of(problem.y, false).columns));
  return layout;
}

bool fits(const Pooling& problem, const PatchLayout& layout) {
  const bool forward = problem.direction == Direction::kForward;
  const Slide down = layout.down;
  const Slide across = layout.across;
  const int registers =
      layout.loaded_registers(forward, forward || routes(problem), problem.x.type());
  const int results =
      down.count * across.count * layout.lanes * (forward ? 1 : down.stride * across.stride);
  const int taps = layout.rows(forward).size() * layout.columns(forward).size() * down.window *
                   across.window * layout.lanes;
  const int64_t elements = (forward ? problem.y : problem.x).elements();
  // Each thread has at least one vector of the result, which bounds their number.
  return registers <= kMostRegisters && results <= kMostResults && taps <= kMostTaps &&
         elements / (layout.lanes * layout.output_vector) < 2 * kLargestCount - kPatchThreads;
}

Offer offer(const Pooling& problem, const DeviceDescription& device) {
  const WindowTensors tensors(problem);
  if (!tensors.dense_and_narrow()) return Offer::decline("the tensors are fp64, or not dense");
  if (problem.overhangs()) return Offer::decline("a window ends past the padding");
  if (problem.window.size() > 2) return Offer::decline("there are three spatial axes");
  for (int axis = 0; axis < problem.window.size(); ++axis) {
    if (std::max(problem.window[axis], problem.stride[axis]) > kLargestStride ||
        problem.pad[axis] >= problem.window[axis]) {
      return Offer::decline("the window, its stride or its padding is too large");
    }
  }
  const bool deep = !tensors.channels_first();
  if (problem.is_affine &&
      (!deep || !std::ranges::equal(problem.window, problem.stride, std::greater_equal())))
    return Offer::decline("it is affine, and channels-first or with gaps between its windows");
  const int64_t planes = problem.x.dim(0) * (deep ? 1 : problem.x.dim(1));
  if (std::max(problem.x.elements(), problem.y.elements()) / planes >= kLargestCount) {
    return Offer::decline("an image is too large");
  }

  const PatchLayout usual = layout_of(problem, 0);
  const int bytes = usual.lanes * usual.input_vector * size_of(problem.x.type());
  const bool overlaps = usual.across.window > usual.across.stride;
  std::span<const int> ranking = kUsualRanking;
  if (usual.down.window < 2 * usual.down.stride && !routes(problem) && bytes == kFullAlignment) {
    ranking = kSparseRanking;
  }
  if (bytes <= 4) ranking = kNarrowRanking;
  // Without Hopper's paired comparisons, the first leaves no registers for the affine step.
  const bool is_tight = problem.is_affine && device.architecture < 90;
  if (deep && overlaps && routes(problem))
    ranking = std::span(kRoutingRanking).subspan(is_tight ? 1 : 0);
  return offer_patches(
      ranking, [&](int variant) { return layout_of(problem, variant); },
      [&](const PatchLayout& layout) { return fits(problem, layout); });
}

// An estimate, from the compiler's reports: what is loaded, and what is computed from it.
int registers_of(const Pooling& problem, const PatchLayout& layout,
                 const DeviceDescription& device) {
  const bool forward = problem.direction == Direction::kForward;
  const int loaded = layout.loaded_registers(forward, forward || routes(problem), problem.x.type());
  // Turing has no maximum that propagates NaN.
  if (forward) return loaded + 2 * layout.lanes + (device.architecture < 80 ? loaded / 4 : 0);
  const int sums =
      layout.down.own_inputs().size() * layout.across.own_inputs().size() * layout.lanes;
  if (!routes(problem)) return loaded + sums;
  // Each window of a lane keeps its maximum and its gradient. On Hopper, the sums mostly take the
  // registers of the lanes that are done.
  const int windows = layout.rows(forward).size() * layout.columns(forward).size();
  const bool reuses = device.architecture >= 90 && layout.lanes > 1;
  return std::max(loaded + 2 * windows + (reuses ? 0 : sums), sums + loaded / 2) +
         (problem.is_affine ? 3 * layout.lanes : 0);
}

Launcher prepare(const Pooling& problem, int variant, Gpu& gpu) {
  const PatchLayout layout = layout_of(problem, variant);
  const bool maximum = problem.mode == Pooling::Mode::kMaximum;
  // Without padding the two averages are the same, so they share a kernel.
  const auto mode =
      !maximum && problem.pad.all_equal(0) ? Pooling::Mode::kAverageWithPadding : problem.mode;
  const bool forward = problem.direction == Direction::kForward;
  const int registers = registers_of(problem, layout, gpu.description());
  const Kernel kernel = gpu.load(
      layout
          .define(window_kernel("cuda/ops/pooling/patch_pooling.cu", "patch_pooling", problem),
                  registers)
          .with("MODE", static_cast<int>(mode))
          .with("IS_AFFINE", problem.is_affine)
          .with("PROPAGATES_NAN", maximum && problem.propagates_nan));

  const PlaneShape input = plane_of(problem.x, layout.deep);
  const PlaneShape output = plane_of(problem.y, layout.deep);
  const int64_t planes = problem.x.dim(0) * (layout.deep ? 1 : problem.x.dim(1));
  const PatchGrid grid =
      forward ? layout.grid(planes, output, layout.down.own_outputs(), layout.across.own_outputs())
              : layout.grid(planes, input, layout.down.own_inputs(), layout.across.own_inputs());
  return [=, accumulates = problem.accumulates](const Arguments& arguments) {
    kernel.launch(patch_shape(grid), arguments.stream, window_operands(arguments, accumulates),
                  grid, PlaneShapes{input, output, input}, affine_operands(arguments));
  };
}

}  // namespace

const Engine& patch_pooling() {
  static const GpuEngine<Pooling> kEngine({2, "patch_pooling", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::pooling
