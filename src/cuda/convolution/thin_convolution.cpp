// 1x1 filters of a few weights, on channels-first planes. They would leave a tensor core's tiles
// almost empty, and plain arithmetic keeps up with the memory.
#include <numeric>

#include "cuda/convolution/planes.h"
#include "cuda/convolution/thin_parameters.h"
#include "cuda/convolution/window_roles.h"
#include "cuda/engines.h"

namespace glassdnn::cuda {
namespace {

Offer offer(const Convolution& problem, const DeviceDescription& /*device*/) {
  constexpr int64_t kMostWeights = 128;
  constexpr int64_t kMostChannels = 64;  // A thread loads them in turn.
  constexpr int64_t kMostIndex = 1 << 30;
  if (problem.pass == Convolution::Pass::kFilterGradient) {
    return Offer::decline("it has no filter gradient");
  }
  if (size_of(problem.type()) != 2 && problem.type() != DataType::kFloat32) {
    return Offer::decline("it needs fp16, bf16 or fp32");
  }
  if (problem.groups() != 1) return Offer::decline("there are {} groups", problem.groups());
  if (problem.w.elements() > kMostWeights || WindowRoles(problem).channels > kMostChannels) {
    return Offer::decline("the filter is too large");
  }
  const std::optional<Convolution> flat = as_pointwise(problem);
  if (!flat || !is_planar(WindowRoles(*flat).source)) {
    return Offer::decline("it needs a 1x1 filter on channels-first planes");
  }
  if (std::max({problem.x.span(), problem.y.span(), problem.x.elements(), problem.y.elements()}) >
      kMostIndex) {
    return Offer::decline("a tensor has over {} elements", kMostIndex);
  }
  return Offer::only();
}

// The most elements that each load can take.
int64_t packet_width(const Tensor& source) {
  int64_t width = std::min<int64_t>(source.alignment(), kFullAlignment) / size_of(source.type());
  for (const int axis : {0, 1}) {
    if (source.dim(axis) > 1) width = std::gcd(width, source.stride(axis));
  }
  return std::gcd(width, source.dim(2));
}

Launcher prepare(const Convolution& problem, int /*variant*/, Gpu& gpu) {
  const Convolution flat = as_pointwise(problem).value();
  const WindowRoles roles(flat);
  const Tensor& source = roles.source;
  const int64_t width = packet_width(source);
  const ThinParameters fixed{.images = static_cast<int>(source.dim(0)),
                             .plane_packets = Divisor::of(source.dim(2) / width),
                             .image_stride = static_cast<int>(source.stride(0)),
                             .channel_stride = static_cast<int>(source.stride(1)),
                             .filter_channel_stride = flat.w.stride(roles.backward ? 0 : 1),
                             .filter_column_stride = flat.w.stride(roles.backward ? 1 : 0)};
  const LaunchShape shape{
      .grid = {ceil_div(roles.positions / width, ThinParameters::kThreads), 1, 1},
      .threads = ThinParameters::kThreads};
  const Epilogue epilogue(flat, Epilogue::natural_order(3));
  const Kernel kernel = gpu.load(epilogue.kernel("convolution", "thin_convolution")
                                     .with("WIDTH", width)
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

}  // namespace glassdnn::cuda
