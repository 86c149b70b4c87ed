// The matrix-product engine that accepts everything.
#include <algorithm>
#include <climits>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/gemm/common/product.h"
#include "cuda/gemm/common/split_launcher.h"
#include "cuda/gemm/simt/general_tile.h"

namespace glassdnn::cuda::matmul {
namespace {

// A variant's number is its tile's index, plus this if it splits the sums.
constexpr int kSplit = 8;

struct Division {
  int number = 0;
  int64_t blocks = 0;
  int64_t splits = 1;
  int64_t split_length = 0;
  double microseconds = 0;
};

Division divide(const Product& product, int number, const DeviceDescription& device) {
  constexpr int64_t kLeastLength = 64;
  const GeneralTile& tile = kGeneralTiles.at(number % kSplit);
  const int64_t tiles = ceil_div(product.pixels(), tile.rows) *
                        ceil_div(product.channels(), tile.columns) * product.batches;
  const int64_t wanted = number < kSplit ? 1
                                         : std::min(int64_t{2} * device.multiprocessors / tiles,
                                                    product.depth / kLeastLength);
  const int64_t length =
      round_up(ceil_div(product.depth, std::clamp<int64_t>(wanted, 1, product.most_splits)),
               GeneralTile::kStepDepth);
  const int64_t splits = ceil_div(product.depth, length);
  return {number, tiles * splits, splits, std::min(length, product.depth),
          general_microseconds(ceil_div(tiles * splits, device.multiprocessors),
                               tile.step_cost() * static_cast<double>(length), splits > 1)};
}

Offer offer(const Matmul& problem, const DeviceDescription& device) {
  const Product product(problem);
  const int tiles = problem.type() == DataType::kFloat64 ? 1 : kGeneralTiles.size();
  std::vector<Division> divisions;
  for (int number = 0; number < tiles; ++number) {
    divisions.push_back(divide(product, number, device));
    const Division split = divide(product, number + kSplit, device);
    if (split.splits > 1) divisions.push_back(split);
  }
  std::ranges::stable_sort(divisions, {}, &Division::microseconds);
  while (divisions.back().splits > 1) divisions.pop_back();
  Offer offer;
  for (const Division& division : divisions) {
    offer.variants.push_back({division.number, product.workspace_bytes(division.splits)});
  }
  return offer;
}

bool has_k_major_layout(const Product::Factor& factor) {
  return factor.stride == 0 || (factor.depth_stride != 0 && factor.depth_stride < factor.stride);
}

Launcher prepare(const Matmul& problem, int variant, Gpu& gpu) {
  const Product product(problem);
  const Division division = divide(product, variant, gpu.description());
  const GeneralMatmulParameters fixed{
      .factors = {product.matrix_of(kPixelFactor), product.matrix_of(kChannelFactor)},
      .batch = product.batch,
      .batches = product.batches,
      .blocks = division.blocks,
      .depth = static_cast<int>(product.depth),
      .split_length = static_cast<int>(division.split_length),
      .padding = problem.padding};
  const LaunchShape shape{.grid = {std::min<int64_t>(division.blocks, INT_MAX), 1, 1},
                          .threads = GeneralTile::kThreads};
  const std::array has_limits{problem.row_limits.present(), problem.column_limits.present(),
                              problem.depth_limits.present()};
  const auto configure = [&](const Epilogue& epilogue) {
    return kGeneralTiles.at(variant % kSplit)
        .configure(epilogue.kernel("ops/matmul", "general_matmul"))
        .with("PIXELS_RUN_ALONG_DEPTH", has_k_major_layout(product.factors[kPixelFactor]))
        .with("CHANNELS_RUN_ALONG_DEPTH", has_k_major_layout(product.factors[kChannelFactor]));
  };
  const auto launch = [=](const Kernel& kernel, const Arguments& run,
                          const EpilogueParameters& epilogue) {
    GeneralMatmulParameters bound = fixed;
    for (int i = 0; i < 2; ++i) bound.factors[i].data = run.operands[product.factors[i].operand];
    for (int i = 0; i < 3; ++i) {
      const int operand = product.limit_operands[i];
      if (has_limits[operand - Matmul::kRowLimits])
        bound.limits[i] = static_cast<const int*>(run.operands[operand]);
    }
    kernel.launch(shape, run.stream, bound, epilogue);
  };
  return split_launcher(Epilogue(problem, product.order), division.splits, gpu, configure, launch);
}

}  // namespace

const Engine& general_matmul() {
  static const GpuEngine<Matmul> kEngine({0, "general_matmul", Tier::kGeneral}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::matmul
