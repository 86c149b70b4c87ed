// Matrix products in fp16, bf16 and TF32 on mma.sync, with the convolution's tiles and main loop.
#include <algorithm>
#include <climits>

#include "cuda/engines.h"
#include "cuda/gemm/common/product.h"
#include "cuda/gemm/common/split_launcher.h"
#include "cuda/gemm/sm80/mma_tiling.h"

namespace glassdnn::cuda::matmul {
namespace {

// Why the kernel cannot take the problem, or nothing.
std::string obstacle(const Matmul& problem, const Product& product,
                     const DeviceDescription& device) {
  if (is_integer(problem.type())) return "it does not take integers";
  if (std::string reason = mma_obstacle(problem.type(), problem.allows_tf32, device);
      !reason.empty())
    return reason;
  if (problem.has_limits()) return "it takes no overrides of M, N or K";
  if (std::string reason = product.obstacle_to_chunks(); !reason.empty()) return reason;
  const int chunk = product.chunk_elements();
  for (const int factor : {kPixelFactor, kChannelFactor}) {
    const Product::Factor& of = product.factors.at(factor);
    const int64_t length = product.has_k_major_layout(factor) ? product.depth : of.extent;
    if (length % chunk != 0)
      return format("a factor's lines of {} are no multiple of {}", length, chunk);
    if ((of.extent * of.stride + product.depth * of.depth_stride) / chunk >= UINT_MAX)
      return "a matrix spans 64 GB or more";
  }
  return {};
}

std::vector<MmaTiling> tilings_of(const Matmul& problem, const Product& product,
                                  const DeviceDescription& device) {
  const bool is_plain =
      problem.expression.empty() && !problem.accumulates && problem.c.type() == problem.type();
  return rank_mma_tilings({product.type, product.pixels(), product.channels(), product.depth,
                           product.batches, product.bytes, is_plain, product.most_splits},
                          device);
}

Offer offer(const Matmul& problem, const DeviceDescription& device) {
  const Product product(problem);
  Offer offer{.declined = obstacle(problem, product, device)};
  if (!offer.declined.empty()) return offer;
  for (const MmaTiling& tiling : tilings_of(problem, product, device)) {
    offer.variants.push_back(
        {tiling.variant, product.workspace_bytes(tiling.splits), /*uses_tensor_cores=*/true});
  }
  return offer.variants.empty() ? Offer::decline("no tile fits the device and the grid") : offer;
}

Launcher prepare(const Matmul& problem, int variant, Gpu& gpu) {
  constexpr int kBandChannels = 2048;
  const Product product(problem);
  const std::vector<MmaTiling> tilings = tilings_of(problem, product, gpu.description());
  const MmaTiling& tiling = *std::ranges::find(tilings, variant, &MmaTiling::variant);
  const MmaMatmulParameters fixed{
      .factors = {product.matrix_of(kPixelFactor), product.matrix_of(kChannelFactor)},
      .batch = product.factor_batches(),
      .order = TileOrder::of(tiling.column_tiles, tiling.row_tiles, product.batches,
                             kBandChannels / tiling.tile.columns),
      .depth = static_cast<int>(product.depth),
      .splits = static_cast<int>(tiling.splits)};
  const auto configure = [&](const Epilogue& epilogue) {
    return tiling.configure(epilogue.kernel("ops/matmul", "mma_matmul"))
        .with("PIXELS_RUN_ALONG_DEPTH", product.has_k_major_layout(kPixelFactor))
        .with("CHANNELS_RUN_ALONG_DEPTH", product.has_k_major_layout(kChannelFactor));
  };
  const auto launch = [fixed, factors = product.factors, shape = tiling.launch_shape()](
                          const Kernel& kernel, const Arguments& run,
                          const EpilogueParameters& epilogue) {
    MmaMatmulParameters bound = fixed;
    for (int i = 0; i < 2; ++i) bound.factors[i].data = run.operands[factors[i].operand];
    kernel.launch(shape, run.stream, bound, epilogue);
  };
  return split_launcher(Epilogue(problem, product.order), tiling.splits, gpu, configure, launch);
}

}  // namespace

const Engine& mma_matmul() {
  static const GpuEngine<Matmul> kEngine({2, "mma_matmul", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::matmul
