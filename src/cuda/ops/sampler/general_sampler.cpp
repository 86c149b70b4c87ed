#include "cuda/ops/sampler/general_sampler.h"

#include <climits>
#include <cmath>

#include "cuda/engines.h"
#include "cuda/walk/strided_walk.h"
#include "problem/sampler.h"

namespace glassdnn::cuda::sampler {
namespace {

constexpr int64_t kMostBlocks = 1 << 20;
constexpr int kWarpLanes = 32;
constexpr int kBatch = 4;  // The most channels whose loads a thread has in flight.
// Beside its sums a block has a few static bytes, and the system takes 1 KB.
constexpr int kSharedReserve = 2048;

ImageStrides strides_of(const Tensor& tensor) {
  if (!tensor.present()) return {};
  return {tensor.stride(0), tensor.stride(1), tensor.stride(2), tensor.stride(3)};
}

SamplerShape shape_of(const Sampler& problem) {
  const Tensor& output = problem.direction == Direction::kForward ? problem.y : problem.dy;
  SamplerShape shape{output.dim(0),
                     output.dim(2) * output.dim(3),
                     output.dim(3),
                     static_cast<int>(problem.x.dim(1)),
                     static_cast<int>(problem.x.dim(2)),
                     static_cast<int>(problem.x.dim(3)),
                     strides_of(problem.x),
                     strides_of(output),
                     strides_of(problem.dx)};
  // The points of a single row or column follow each other, whatever the other stride.
  if (output.dim(3) == 1) shape.output.column = shape.output.row;
  if (output.dim(2) == 1) shape.output.row = shape.output.column * shape.point_columns;
  return shape;
}

KernelSpec kernel_of(const Sampler& problem, const std::string& file, const std::string& function) {
  const SamplerShape shape = shape_of(problem);
  return KernelSpec("cuda/ops/sampler/" + file, function)
      .with("ELEMENT", problem.x.type())
      .with("FLAT", shape.output.row == shape.output.column * shape.point_columns)
      .with("PAIRED", problem.grid.alignment() >= 2 * size_of(problem.x.type()));
}

// Threads share a point where its channels are neighbours, or where points are too few.
int lanes_of(const SamplerShape& shape, const DeviceDescription& device) {
  const int64_t enough = int64_t{device.multiprocessors} * 4 * kSampleThreads;
  const bool channels_last = shape.x.channel < std::max(shape.x.row, shape.x.column);
  int lanes = 1;
  while (lanes < kWarpLanes && 2 * lanes * kBatch <= shape.channels &&
         (channels_last || shape.images * shape.points * lanes < enough)) {
    lanes *= 2;
  }
  return lanes;
}

// A block takes several sets of points once that still leaves enough blocks for a few waves.
int rounds_of(int64_t sets, const DeviceDescription& device) {
  constexpr int64_t kBlocksPerMultiprocessor = 24;
  constexpr int64_t kUsualRounds = 4;
  const int64_t spare = sets / (kBlocksPerMultiprocessor * device.multiprocessors);
  return static_cast<int>(std::max(std::min(spare + 1, kUsualRounds), ceil_div(sets, kMostBlocks)));
}

bool is_narrow(const Sampler& problem) {
  const Tensor& output = problem.direction == Direction::kForward ? problem.y : problem.dy;
  return std::max({problem.x.span(), output.span(), problem.grid.span()}) < 1 << 30;
}

// Variant v of the backward pass gives each block 2^v channels.
struct Scatter {
  int channels;
  ScatterTiles tiles{};
  int shared_bytes;
  int64_t blocks;

  Scatter(const Sampler& problem, int variant, const DeviceDescription& device)
      : channels(1 << variant) {
    const SamplerShape shape = shape_of(problem);
    // A sum takes twice the bytes of the compute type, and its marks two bits.
    const int cell_bits = 16 * size_of(compute_type_of(problem.x.type())) + 2;
    const int room =
        std::min(device.shared_bytes_per_block, device.shared_bytes_per_multiprocessor / 2) -
        kSharedReserve;
    const int pixels = room * 8 / cell_bits / channels;
    // Square tiles cut the fewest runs. A low image leaves room for wider ones.
    const auto widest = std::max(static_cast<int>(std::sqrt(pixels)), pixels / shape.rows);
    tiles.across = static_cast<int>(ceil_div(shape.columns, widest));
    tiles.columns = static_cast<int>(ceil_div(shape.columns, tiles.across));
    tiles.down = static_cast<int>(ceil_div(shape.rows, pixels / tiles.columns));
    tiles.rows = static_cast<int>(ceil_div(shape.rows, tiles.down));
    tiles.bits = 62 - static_cast<int>(std::bit_width(static_cast<uint64_t>(shape.points - 1)));
    shared_bytes = 4 * static_cast<int>(ceil_div(
                           int64_t{channels} * tiles.rows * tiles.columns * cell_bits, 32));
    blocks = shape.images * tiles.down * tiles.across * ceil_div(shape.channels, channels);
  }

  bool tiled() const { return tiles.down > 1 || tiles.across > 1; }
};

int64_t runs_of(const SamplerShape& shape) {
  return shape.images * ceil_div(shape.points, kRunPoints);
}

Offer offer(const Sampler& problem, const DeviceDescription& device) {
  if (std::max({problem.x.dim(1), problem.x.dim(2), problem.x.dim(3)}) > INT_MAX) {
    return Offer::decline("an extent of x needs more than 31 bits");
  }
  if (problem.direction == Direction::kForward) return Offer::only();
  // More channels share the work on each point. They come first if they divide the channels, cut
  // no plane into tiles, and leave a block for each SM.
  Offer offer;
  for (int variant = 0; variant < 3 && 1 << variant < 2 * problem.x.dim(1); ++variant) {
    const Scatter scatter(problem, variant, device);
    const size_t bytes = scatter.tiled() ? runs_of(shape_of(problem)) * sizeof(PixelBox) : 0;
    const bool better = problem.x.dim(1) % scatter.channels == 0 &&
                        (!scatter.tiled() || problem.dx.stride(1) == 1) &&
                        scatter.blocks >= device.multiprocessors;
    offer.variants.insert(better ? offer.variants.begin() : offer.variants.end(), {variant, bytes});
  }
  return offer;
}

LaunchShape blocks(int64_t count, int threads, int shared_bytes = 0) {
  return {{std::min(count, kMostBlocks), 1, 1}, threads, shared_bytes};
}

SamplerOperands operands_of(const Arguments& arguments, bool forward, bool accumulates) {
  const auto& data = arguments.operands;
  return {data[Sampler::kX],
          data[forward ? Sampler::kY : Sampler::kDy],
          data[Sampler::kGrid],
          data[Sampler::kDx],
          data[Sampler::kDgrid],
          blend_of<Sampler>(arguments, accumulates),
          {arguments.scalars[Sampler::kGridAlpha], arguments.scalars[Sampler::kGridBeta]}};
}

Launcher prepare(const Sampler& problem, int variant, Gpu& gpu) {
  const bool forward = problem.direction == Direction::kForward;
  const bool accumulates = problem.accumulates;
  const SamplerShape shape = shape_of(problem);
  const int lanes = lanes_of(shape, gpu.description());
  const Kernel gather = gpu.load(kernel_of(problem, "general_sampler.cu", "sampler")
                                     .with("FORWARD", forward)
                                     .with("ACCUMULATES", forward && accumulates)
                                     .with("NARROW", is_narrow(problem))
                                     .with("LANES", lanes)
                                     .with("BATCH", std::min(shape.channels, kBatch)));
  const int64_t sets = ceil_div(shape.images * shape.points * lanes, kSampleThreads);
  const int rounds = rounds_of(sets, gpu.description());
  const LaunchShape gather_shape{{ceil_div(sets, rounds), 1, 1}, kSampleThreads};
  if (forward) {
    return [=](const Arguments& arguments) {
      gather.launch(gather_shape, arguments.stream, operands_of(arguments, true, accumulates),
                    shape, rounds);
    };
  }

  const Scatter plan(problem, variant, gpu.description());
  const KernelSpec spec = kernel_of(problem, "sampler_scatter.cu", "sampler_scatter")
                              .with("CHANNELS", plan.channels)
                              .with("TILED", plan.tiled());
  const Kernel scatter = gpu.load(spec);
  const Kernel bounds = gpu.load(spec.sibling("sampler_bounds"));
  return [=](const Arguments& arguments) {
    const SamplerOperands op = operands_of(arguments, false, accumulates);
    gather.launch(gather_shape, arguments.stream, op, shape, rounds);
    if (plan.tiled()) {
      bounds.launch(blocks(ceil_div(runs_of(shape) * kRunPoints, kScatterThreads), kScatterThreads),
                    arguments.stream, op, shape, arguments.workspace);
    }
    scatter.launch(blocks(plan.blocks, kScatterThreads, plan.shared_bytes), arguments.stream, op,
                   shape, arguments.workspace, plan.tiles);
  };
}

}  // namespace

const Engine& general_sampler() {
  static const GpuEngine<Sampler> kEngine({0, "general_sampler", Tier::kGeneral}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::sampler
