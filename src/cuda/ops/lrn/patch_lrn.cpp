#include "cuda/engines.h"
#include "cuda/ops/lrn/local_norm.h"
#include "cuda/ops/pooling/patches.h"
#include "problem/local_norm.h"

namespace glassdnn::cuda::lrn {
namespace {

using namespace pooling;

// By variant number: the channels of a channels-first patch. A long patch has less halo, but short
// ones get more memory bandwidth on an H100.
constexpr std::array kChannelCounts{16, 12, 8, 4};
constexpr std::array kRanking{0, 1, 2, 3};
constexpr std::array kWideForwardRanking{2, 1, 0, 3};
// By variant number: the pixels of a channels-last patch, which is one access wide.
constexpr std::array kPixelCounts{2, 1, 4};
constexpr std::array kChannelsLastRanking{0, 1, 2};

constexpr int kMostRegisters = 88;
constexpr int kMostResults = 48;
// The approximate instructions flush subnormal numbers.
constexpr double kLeastBias = 1e-30;

// With one pixel the two orders are the same, and only channels-last coalesces.
bool slides_down(const Lrn& problem) {
  return WindowTensors(problem).channels_first() && problem.x.spatial_dims().product() > 1;
}

PlaneShape plane_of(const Lrn& problem) {
  const auto channels = static_cast<int>(problem.x.dim(1));
  const auto pixels = static_cast<int>(problem.x.spatial_dims().product());
  if (slides_down(problem)) return {channels, pixels, 1};
  return {pixels, channels, 1};
}

PatchLayout layout_of(const Lrn& problem, int variant) {
  const bool down = slides_down(problem);
  // Channels-first, a patch's length already keeps enough loads in flight, so width
  // only costs registers.
  const int vector_size = WindowTensors(problem).widest_common_vector(
      down ? 2 * size_of(problem.x.type()) : kFullAlignment, plane_of(problem).columns);
  const auto window = [&](int count) {
    return Slide{static_cast<int>(problem.window), 1, static_cast<int>(problem.behind()), count};
  };
  const auto none = [](int count) { return Slide{1, 1, 0, count}; };
  return {.down = down ? window(kChannelCounts[variant]) : none(kPixelCounts[variant]),
          .across = down ? none(vector_size) : window(vector_size),
          .input_vector = vector_size,
          .output_vector = vector_size};
}

// Backward, values stay in fp32 between their uses. With beta, the old results are loaded too.
int registers_of(const Lrn& problem, const PatchLayout& layout) {
  const bool forward = problem.direction == Direction::kForward;
  return layout.loaded_registers(forward, true, forward ? problem.x.type() : DataType::kFloat32) +
         (problem.accumulates ? layout.down.count * layout.across.count : 0);
}

bool fits(const Lrn& problem, const PatchLayout& layout) {
  // A patch that is mostly outside the tensor wastes its instructions.
  const bool too_long = layout.down.count > 4 && layout.down.count >= 2 * plane_of(problem).rows;
  return registers_of(problem, layout) <= kMostRegisters &&
         layout.down.count * layout.across.count <= kMostResults && !too_long;
}

PatchGrid grid_of(const Lrn& problem, const PatchLayout& layout, int64_t images) {
  return layout.grid(images, plane_of(problem), layout.down.own_inputs(),
                     layout.across.own_inputs());
}

Offer offer(const Lrn& problem, const DeviceDescription& /*device*/) {
  if (!WindowTensors(problem).dense_and_narrow()) {
    return Offer::decline("the tensors are fp64, or not dense");
  }
  if (problem.strength < 0 || problem.bias < kLeastBias) {
    return Offer::decline("the base of the power may not be positive");
  }
  const int64_t images = problem.x.dim(0);
  if (problem.x.elements() / images >= kLargestCount)
    return Offer::decline("an image is too large");
  std::span<const int> ranking = kRanking;
  if (problem.direction == Direction::kForward && size_of(problem.x.type()) == 4) {
    ranking = kWideForwardRanking;
  }
  if (!slides_down(problem)) ranking = kChannelsLastRanking;
  return offer_patches(
      ranking, [&](int variant) { return layout_of(problem, variant); },
      [&](const PatchLayout& layout) {
        return fits(problem, layout) &&
               images * grid_of(problem, layout, 1).threads < kLargestCount;
      });
}

Launcher prepare(const Lrn& problem, int variant, Gpu& gpu) {
  const PatchLayout layout = layout_of(problem, variant);
  const Kernel kernel =
      gpu.load(layout
                   .define(window_kernel("cuda/ops/lrn/patch_lrn.cu", "patch_lrn", problem),
                           registers_of(problem, layout) +
                               layout.across.count * static_cast<int>(problem.window))
                   .with("THREE_QUARTERS", problem.power == 0.75));
  const PlaneShape shape = plane_of(problem);
  const PatchGrid grid = grid_of(problem, layout, problem.x.dim(0));
  const NormConstants<float> constants{
      static_cast<float>(problem.bias),
      static_cast<float>(problem.strength / static_cast<double>(problem.window)),
      static_cast<float>(problem.power)};
  return [=, accumulates = problem.accumulates](const Arguments& arguments) {
    kernel.launch(patch_shape(grid), arguments.stream, window_operands(arguments, accumulates),
                  grid, PlaneShapes{shape, shape, shape}, constants);
  };
}

}  // namespace

const Engine& patch_lrn() {
  static const GpuEngine<Lrn> kEngine({2, "patch_lrn", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::lrn
