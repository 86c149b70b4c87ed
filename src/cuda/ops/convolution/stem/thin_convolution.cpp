// 1x1 filters of a few weights. They would leave a tensor core's tiles almost empty, and plain
// arithmetic keeps up with the memory.
#include <algorithm>
#include <numeric>

#include "cuda/engines.h"
#include "cuda/ops/convolution/common/planes.h"
#include "cuda/ops/convolution/common/window_roles.h"
#include "cuda/ops/convolution/stem/thin_parameters.h"

namespace glassdnn::cuda::convolution {
namespace {

// Whether the channel counts suit this layout. If not, the tensor cores are faster.
bool suits(const WindowRoles& roles) {
  if (is_planar(roles.source)) {
    // A thread loads its channels in turn, so many channels need many threads to hide the latency.
    return roles.channels <= (roles.positions < 1 << 16 ? 16 : 64);
  }
  // A thread stores single elements, and the loads of a warp are a pixel apart.
  return roles.source.stride(1) == 1 && roles.columns <= 4 &&
         roles.channels * size_of(roles.source.type()) <= 64;
}

Offer offer(const Convolution& problem, const DeviceDescription& /*device*/) {
  constexpr int64_t kMostWeights = 128;
  constexpr int64_t kMostIndex = 1 << 30;
  if (problem.pass == Convolution::Pass::kFilterGradient) {
    return Offer::decline("it has no filter gradient");
  }
  if (!is_half(problem.type()) && problem.type() != DataType::kFloat32) {
    return Offer::decline("it needs fp16, bf16 or fp32");
  }
  if (problem.groups() != 1) return Offer::decline("there are {} groups", problem.groups());
  if (problem.w.elements() > kMostWeights) {
    return Offer::decline("the filter has over {} weights", kMostWeights);
  }
  const std::optional<Convolution> flat = as_pointwise(problem);
  if (!flat) return Offer::decline("it needs a 1x1 filter on evenly spaced pixels");
  const WindowRoles roles(*flat);
  if (std::max(roles.positions, roles.pixels.dim(0) * roles.columns) > kMostIndex) {
    return Offer::decline("there are over {} pixels or planes", kMostIndex);
  }
  if (!suits(roles)) return Offer::decline("there are too many channels for the layout");
  return Offer::only();
}

// The most elements along a dense axis that each load can take.
int64_t load_length(const Tensor& source, int dense_axis) {
  int64_t length = std::min<int64_t>(source.alignment(), kFullAlignment) / size_of(source.type());
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (axis != dense_axis && source.dim(axis) > 1) length = std::gcd(length, source.stride(axis));
  }
  return std::gcd(length, source.dim(dense_axis));
}

Launcher prepare(const Convolution& problem, int /*variant*/, Gpu& gpu) {
  const Convolution flat = as_pointwise(problem).value();
  const WindowRoles roles(flat);
  const Tensor& source = roles.source;
  const int64_t width = is_planar(source) ? load_length(source, 2) : 1;
  const int64_t load_channels = is_planar(source) ? 1 : load_length(source, 1);
  const ThinParameters fixed{.images = static_cast<int>(source.dim(0)),
                             .plane_vectors = Divisor::of(source.dim(2) / width),
                             .image_stride = source.stride(0),
                             .channel_stride = source.stride(1),
                             .pixel_stride = source.stride(2),
                             .filter_channel_stride = flat.w.stride(roles.backward ? 0 : 1),
                             .filter_column_stride = flat.w.stride(roles.backward ? 1 : 0)};
  const LaunchShape shape{
      .grid = {ceil_div(roles.positions / width, ThinParameters::kThreads), 1, 1},
      .threads = ThinParameters::kThreads};
  const Epilogue epilogue(flat, Epilogue::natural_order(3));
  const Kernel kernel = gpu.load(epilogue.kernel("ops/convolution/stem", "thin_convolution")
                                     .with("WIDTH", width)
                                     .with("LOAD_CHANNELS", load_channels)
                                     .with("CHANNELS", roles.channels)
                                     .with("COLUMNS", roles.columns));
  return [=, operand = roles.backward ? Convolution::kY : Convolution::kX](const Arguments& run) {
    ThinParameters p = fixed;
    p.source = run.operands[operand];
    p.filter = run.operands[Convolution::kW];
    p.epilogue = epilogue.bind(run);
    kernel.launch(shape, run.stream, p);
  };
}

}  // namespace

const Engine& thin_convolution() {
  static const GpuEngine<Convolution> kEngine({12, "thin_convolution", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
