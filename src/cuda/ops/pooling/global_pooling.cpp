#include "cuda/ops/pooling/global_pooling.h"

#include <numeric>

#include "cuda/engines.h"
#include "cuda/ops/pooling/patches.h"
#include "problem/pooling.h"

namespace glassdnn::cuda::pooling {
namespace {

constexpr int kThreadsPerMultiprocessor = 2048;
// Channels-last, a block's groups must still cover a cache line.
constexpr int kMostDeepParts = 32;

// How many threads share a group, relative to the usual number.
enum Sharing { kUsual, kTwice, kHalf };

bool spreads(const Pooling& problem) {
  return problem.direction == Direction::kBackward && problem.mode != Pooling::Mode::kMaximum;
}

int vector_size_of(const Pooling& problem) {
  const WindowTensors tensors(problem);
  if (!tensors.channels_first())
    return tensors.widest_common_vector(kFullAlignment, problem.x.dim(1));
  const int64_t pixels = problem.window.product();
  if (!spreads(problem)) return tensors.widest_input_vector(kFullAlignment, pixels);
  const auto longest = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(pixels)));
  return tensors.widest_input_vector(kFullAlignment, std::gcd(problem.x.elements(), longest));
}

int batch_of(const Pooling& problem) {
  return vector_size_of(problem) * size_of(problem.x.type()) == 2 ? 16 : 8;
}

GlobalShape shape_of(const Pooling& problem, int variant, const DeviceDescription& device) {
  const bool deep = !WindowTensors(problem).channels_first();
  const int vector_size = vector_size_of(problem);
  const int64_t pixels = problem.window.product();
  const int64_t steps = deep ? pixels : pixels / vector_size;
  const int64_t groups = problem.y.elements() / (deep ? vector_size : 1);
  const int most = deep ? kMostDeepParts : kGlobalThreads;
  // Each thread should have one batch. Channels-last, neighbouring groups coalesce by themselves,
  // so there it is enough to fill the GPU.
  const int64_t enough = int64_t{device.multiprocessors} * kThreadsPerMultiprocessor;
  int parts = 1;
  while (parts < most && ceil_div(steps, parts) > batch_of(problem) &&
         !(deep && groups * parts >= enough)) {
    parts *= 2;
  }
  if (variant == kTwice) parts = std::min(2 * parts, most);
  if (variant == kHalf) parts = std::max(parts / 2, 1);
  return {Divisor::of(deep ? problem.x.dim(1) / vector_size : 1), Divisor::of(pixels),
          static_cast<int>(steps), static_cast<int>(groups), parts};
}

Offer offer(const Pooling& problem, const DeviceDescription& device) {
  const WindowTensors tensors(problem);
  if (!tensors.dense_and_narrow()) return Offer::decline("the tensors are fp64, or not dense");
  if (problem.is_affine) return Offer::decline("it is affine");
  if (problem.overhangs()) return Offer::decline("a window ends past the padding");
  if (problem.window != problem.x.spatial_dims() || !problem.pad.all_equal(0)) {
    return Offer::decline("the window is not the whole image");
  }
  const int64_t spread =
      problem.x.elements() / (tensors.channels_first() ? 1 : vector_size_of(problem));
  if (std::max({problem.window.product(), problem.y.elements(), spreads(problem) ? spread : 0}) >=
      kLargestCount) {
    return Offer::decline("the tensor is too large");
  }
  Offer offer = Offer::only();
  const int usual = shape_of(problem, kUsual, device).parts;
  for (const int variant : {kTwice, kHalf}) {
    if (!spreads(problem) && shape_of(problem, variant, device).parts != usual) {
      offer.variants.push_back({variant});
    }
  }
  return offer;
}

Launcher prepare(const Pooling& problem, int variant, Gpu& gpu) {
  const bool spreading = spreads(problem);
  const bool maximum = problem.mode == Pooling::Mode::kMaximum;
  const Kernel kernel =
      gpu.load(window_kernel("cuda/ops/pooling/global_pooling.cu",
                             spreading ? "spread_average" : "global_pooling", problem)
                   .with("MODE", static_cast<int>(maximum ? problem.mode
                                                          : Pooling::Mode::kAverageWithPadding))
                   .with("PROPAGATES_NAN", maximum && problem.propagates_nan)
                   .with("SPREADS", spreading)
                   .with("DEEP", !WindowTensors(problem).channels_first())
                   .with("VECTOR", vector_size_of(problem))
                   .with("BATCH", batch_of(problem)));
  const GlobalShape shape = shape_of(problem, variant, gpu.description());
  const int64_t vectors = problem.x.elements() / vector_size_of(problem);
  const int64_t threads =
      spreading ? ceil_div(vectors, kSpreadVectors) : int64_t{shape.groups} * shape.parts;
  const LaunchShape launch{.grid = {ceil_div(threads, kGlobalThreads), 1, 1},
                           .threads = kGlobalThreads};
  return [=, accumulates = problem.accumulates](const Arguments& arguments) {
    const MappingOperands operands = window_operands(arguments, accumulates);
    if (spreading) {
      kernel.launch(launch, arguments.stream, operands, shape, static_cast<int>(vectors));
    } else {
      kernel.launch(launch, arguments.stream, operands, shape);
    }
  };
}

}  // namespace

const Engine& global_pooling() {
  static const GpuEngine<Pooling> kEngine({3, "global_pooling", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::pooling
