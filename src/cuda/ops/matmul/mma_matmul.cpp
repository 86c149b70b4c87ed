// GEMMs in fp16, bf16 and TF32 on mma.sync, with the convolution's tiles and main loop.
#include <algorithm>
#include <climits>

#include "cuda/engines.h"
#include "cuda/gemm/common/gemm.h"
#include "cuda/gemm/common/split_k_launcher.h"
#include "cuda/gemm/sm80/mma_tiling.h"

namespace glassdnn::cuda::matmul {
namespace {

// Why the kernel cannot take the problem, or nothing.
std::string why_unsupported(const Matmul& problem, const Gemm& gemm,
                            const DeviceDescription& device) {
  if (is_integer(problem.type())) return "it does not take integers";
  if (std::string reason = why_unsupported_by_mma(problem.type(), problem.allows_tf32, device);
      !reason.empty())
    return reason;
  if (problem.has_limits()) return "it takes no overrides of M, N or K";
  if (std::string reason = gemm.why_unsupported_layout(); !reason.empty()) return reason;
  const int vector = gemm.vector_elements();
  for (const int which : {kMOperand, kNOperand}) {
    const Gemm::Operand& of = gemm.operands.at(which);
    const int64_t length = gemm.has_k_major_layout(which) ? gemm.k : of.extent;
    if (length % vector != 0)
      return format("an operand's lines of {} are no multiple of {}", length, vector);
    if ((of.extent * of.stride + gemm.k * of.k_stride) / vector >= UINT_MAX)
      return "a matrix spans 64 GB or more";
  }
  return {};
}

std::vector<MmaTiling> tilings_of(const Matmul& problem, const Gemm& gemm,
                                  const DeviceDescription& device) {
  const bool is_plain =
      problem.expression.empty() && !problem.accumulates && problem.c.type() == problem.type();
  return rank_mma_tilings(
      {gemm.type, gemm.m(), gemm.n(), gemm.k, gemm.batches, gemm.bytes, is_plain, gemm.most_splits},
      device);
}

Offer offer(const Matmul& problem, const DeviceDescription& device) {
  const Gemm gemm(problem);
  Offer offer{.declined = why_unsupported(problem, gemm, device)};
  if (!offer.declined.empty()) return offer;
  for (const MmaTiling& tiling : tilings_of(problem, gemm, device)) {
    offer.variants.push_back(tiling.offered(gemm.workspace_bytes(tiling.splits)));
  }
  return offer.variants.empty() ? Offer::decline("no tile fits the device and the grid") : offer;
}

Launcher prepare(const Matmul& problem, int variant, Gpu& gpu) {
  constexpr int kBandColumns = 2048;
  const Gemm gemm(problem);
  const std::vector<MmaTiling> tilings = tilings_of(problem, gemm, gpu.description());
  const MmaTiling& tiling = *std::ranges::find(tilings, variant, &MmaTiling::variant);
  const MmaMatmulParameters fixed{
      .operands = {gemm.matrix_of(kMOperand), gemm.matrix_of(kNOperand)},
      .batch = gemm.operand_batches(),
      .order = TileOrder::of(tiling.column_tiles, tiling.row_tiles, gemm.batches,
                             kBandColumns / tiling.tile.columns),
      .size_k = static_cast<int>(gemm.k),
      .splits = static_cast<int>(tiling.splits)};
  const auto configure = [&](const Epilogue& epilogue) {
    return tiling.configure(epilogue.kernel("ops/matmul", "mma_matmul"))
        .with("A_IS_K_MAJOR", gemm.has_k_major_layout(kMOperand))
        .with("B_IS_K_MAJOR", gemm.has_k_major_layout(kNOperand));
  };
  const auto launch = [fixed, operands = gemm.operands, shape = tiling.launch_shape()](
                          const Kernel& kernel, const Arguments& run,
                          const EpilogueParameters& epilogue) {
    MmaMatmulParameters bound = fixed;
    for (int i = 0; i < 2; ++i) bound.operands[i].data = run.operands[operands[i].id];
    kernel.launch(shape, run.stream, bound, epilogue);
  };
  return split_k_launcher(Epilogue(problem, gemm.order), tiling.splits, gpu, configure, launch);
}

}  // namespace

const Engine& mma_matmul() {
  static const GpuEngine<Matmul> kEngine({2, "mma_matmul", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::matmul
