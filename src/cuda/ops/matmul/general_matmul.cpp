// The GEMM engine that accepts everything.
#include <algorithm>
#include <climits>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/gemm/common/gemm.h"
#include "cuda/gemm/common/split_k_launcher.h"
#include "cuda/gemm/simt/general_tile.h"

namespace glassdnn::cuda::matmul {
namespace {

// A variant's number is its tile's index, plus this if it uses split-K.
constexpr int kSplit = 8;

GeneralTiling divide(const Gemm& gemm, int number, const DeviceDescription& device) {
  constexpr int64_t kLeastLength = 64;
  const GeneralTile& tile = kGeneralTiles.at(number % kSplit);
  const int64_t tiles =
      ceil_div(gemm.m(), tile.rows) * ceil_div(gemm.n(), tile.columns) * gemm.batches;
  const int64_t wanted = number < kSplit ? 1
                                         : std::min(int64_t{2} * device.multiprocessors / tiles,
                                                    gemm.k / kLeastLength);
  const int64_t length = round_up(
      ceil_div(gemm.k, std::clamp<int64_t>(wanted, 1, gemm.most_splits)), GeneralTile::kTileK);
  const int64_t splits = ceil_div(gemm.k, length);
  GeneralTiling tiling{number, tiles * splits, splits, std::min(length, gemm.k)};
  tiling.predict(tile.step_cost() * static_cast<double>(length), gemm.workspace_bytes(splits),
                 device);
  return tiling;
}

Offer offer(const Matmul& problem, const DeviceDescription& device) {
  const Gemm gemm(problem);
  const int tiles = problem.type() == DataType::kFloat64 ? 1 : kGeneralTiles.size();
  std::vector<GeneralTiling> tilings;
  for (int number = 0; number < tiles; ++number) {
    tilings.push_back(divide(gemm, number, device));
    const GeneralTiling split = divide(gemm, number + kSplit, device);
    if (split.splits > 1) tilings.push_back(split);
  }
  std::ranges::stable_sort(tilings, {}, &GeneralTiling::microseconds);
  while (tilings.back().splits > 1) tilings.pop_back();
  Offer offer;
  for (const GeneralTiling& tiling : tilings) {
    offer.variants.push_back({.number = tiling.number,
                              .workspace_bytes = gemm.workspace_bytes(tiling.splits),
                              .work = tiling.work});
  }
  return offer;
}

bool has_k_major_layout(const Gemm::Operand& operand) {
  return operand.stride == 0 || (operand.k_stride != 0 && operand.k_stride < operand.stride);
}

Launcher prepare(const Matmul& problem, int variant, Gpu& gpu) {
  const Gemm gemm(problem);
  const GeneralTiling tiling = divide(gemm, variant, gpu.description());
  const GeneralMatmulParameters fixed{
      .operands = {gemm.matrix_of(kMOperand), gemm.matrix_of(kNOperand)},
      .batch = gemm.batch,
      .batches = gemm.batches,
      .blocks = tiling.blocks,
      .size_k = static_cast<int>(gemm.k),
      .split_length = static_cast<int>(tiling.split_length),
      .padding = problem.padding};
  const LaunchShape shape{.grid = {std::min<int64_t>(tiling.blocks, INT_MAX), 1, 1},
                          .threads = GeneralTile::kThreads};
  const std::array has_limits{problem.row_limits.present(), problem.column_limits.present(),
                              problem.k_limits.present()};
  const auto configure = [&](const Epilogue& epilogue) {
    return kGeneralTiles.at(variant % kSplit)
        .configure(epilogue.kernel("ops/matmul", "general_matmul"))
        .with("A_IS_K_MAJOR", has_k_major_layout(gemm.operands[kMOperand]))
        .with("B_IS_K_MAJOR", has_k_major_layout(gemm.operands[kNOperand]));
  };
  const auto launch = [=](const Kernel& kernel, const Arguments& run,
                          const EpilogueParameters& epilogue) {
    GeneralMatmulParameters bound = fixed;
    for (int i = 0; i < 2; ++i) bound.operands[i].data = run.operands[gemm.operands[i].id];
    for (int i = 0; i < 3; ++i) {
      const int id = gemm.limit_ids[i];
      if (has_limits[id - Matmul::kRowLimits])
        bound.limits[i] = static_cast<const int*>(run.operands[id]);
    }
    kernel.launch(shape, run.stream, bound, epilogue);
  };
  return split_k_launcher(Epilogue(problem, gemm.order), tiling.splits, gpu, configure, launch);
}

}  // namespace

const Engine& general_matmul() {
  static const GpuEngine<Matmul> kEngine({0, "general_matmul", Tier::kGeneral}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::matmul
