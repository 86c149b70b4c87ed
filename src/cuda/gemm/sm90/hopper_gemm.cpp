#include "cuda/gemm/sm90/hopper_gemm.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "base/math.h"
#include "cuda/gemm/common/split_k_launcher.h"

namespace glassdnn::cuda {
namespace {

struct Tile {
  int rows, columns;
  bool is_cooperative = false;  // Otherwise ping-pong.
};

// A variant's number is its index here.
constexpr std::array<Tile, 14> kTiles{{
    {64, 32},
    {64, 64},
    {64, 128},
    {64, 256},
    {128, 64},
    {128, 128},
    {128, 192},
    {128, 128, true},
    {128, 192, true},
    {128, 256, true},
    {256, 128, true},
    {128, 160},
    {128, 176},
    {256, 192, true},
}};

// One operand, as TMA reads it. The third axis of its tensor map indexes the matrices of all
// batches and segments.
struct Side {
  int which;
  int64_t extent;
  bool is_k_major;
  int64_t matrix_stride = 0;
  int64_t matrices = 1;

  Side(const Gemm& gemm, int which)
      : which(which),
        extent(gemm.operands.at(which).extent),
        is_k_major(gemm.has_k_major_layout(which)),
        matrix_stride(gemm.operands.at(which).segment_stride) {
    int64_t reach = (gemm.segments - 1) * matrix_stride;
    for (const auto& axis : std::span(gemm.batch.axes, gemm.batch.count)) {
      matrix_stride = std::gcd(matrix_stride, axis.strides[which]);
      reach += (axis.extent.value / axis.sharers[which].value - 1) * axis.strides[which];
    }
    matrix_stride = std::max<int64_t>(matrix_stride, gemm.vector_elements());
    matrices += reach / matrix_stride;
  }
};

// The tile's rows come from the left side, and its columns from the right.
struct Sides {
  Side left, right;

  explicit Sides(const Gemm& gemm) : left(gemm, kNOperand), right(gemm, kMOperand) {}
};

int64_t segment_steps(const Gemm& gemm) { return ceil_div(gemm.k, line_elements(gemm.type)); }

// Whether the left operand passes through registers.
bool holds_left(const Gemm& gemm) {
  return gemm.type == DataType::kFloat32 && !gemm.has_k_major_layout(kNOperand);
}

struct Tiling {
  int variant;
  Tile tile;
  int cluster = 1;
  int64_t row_tiles = 0, column_tiles = 0;
  int64_t splits = 1;
  GemmWork work{};
  double microseconds = 0;

  int64_t count(const Gemm& gemm) const { return row_tiles * column_tiles * gemm.batches * splits; }
};

// Sets the tiling's work and time.
void predict(Tiling& tiling, const Gemm& gemm, const DeviceDescription& device) {
  constexpr double kFragmentCycles = 200;
  constexpr double kCooperativeStoreShare = 0.75;
  const auto [rows, columns, is_cooperative] = tiling.tile;
  const double accumulators = rows * columns;
  const int lines = rows + columns / tiling.cluster;
  const int instructions = tiling.splits > 1 ? 6 : gemm.epilogue_cost + 1;
  tiling.work = {
      .family = GemmFamily::kWgmma,
      .is_ping_pong = !is_cooperative,
      .tiles = ceil_div(tiling.count(gemm), device.multiprocessors),
      .steps = static_cast<double>(ceil_div(gemm.segments * segment_steps(gemm), tiling.splits)),
      .multiply_adds = accumulators * kLineElements,
      .lines = static_cast<double>(lines),
      .extra_cycles =
          (holds_left(gemm) ? kFragmentCycles : 0) +
          (gemm.has_prologue ? columns * kPrologueCyclesPerLine / (is_cooperative ? 2 : 1) : 0),
      .results = accumulators * instructions * (is_cooperative ? kCooperativeStoreShare : 1),
      .dram_bytes = gemm.bytes,
      .split_k_bytes = static_cast<double>(gemm.workspace_bytes(tiling.splits))};
  tiling.microseconds = predict_microseconds(tiling.work, device);
}

// One tiling for each tile that suits the GEMM, the fastest by prediction first.
std::vector<Tiling> rank_tilings(const Gemm& gemm, const DeviceDescription& device) {
  constexpr int64_t kLeastSteps = 2;
  const Sides sides(gemm);
  const int64_t most_splits =
      std::clamp<int64_t>(gemm.segments * segment_steps(gemm) / kLeastSteps, 1, gemm.most_splits);
  std::vector<Tiling> tilings;
  for (int variant = 0; variant < std::ssize(kTiles); ++variant) {
    Tiling tiling{variant, kTiles.at(variant)};
    const Tile& tile = tiling.tile;
    if (tile.rows >= 2 * round_up(sides.left.extent, 64) ||
        tile.columns >= 2 * round_up(sides.right.extent, 64))
      continue;
    if (tile.rows > gemm.most_rows) continue;
    if (!sides.right.is_k_major && tile.columns % kLineElements != 0) continue;
    // Fragments of the left operand need registers too, and so do terms and totals.
    const bool is_crowded = holds_left(gemm) || gemm.has_prologue || gemm.has_totals;
    const int most_columns = is_crowded ? 128 : gemm.has_pixel_terms ? 160 : 192;
    if (tile.rows * tile.columns / (tile.is_cooperative ? 2 : 1) > 128 * most_columns) continue;
    tiling.row_tiles = ceil_div(sides.left.extent, tile.rows);
    tiling.column_tiles = ceil_div(sides.right.extent, tile.columns);
    // With many row tiles, adding an empty one is a small price for clusters of two.
    if (tiling.row_tiles % 2 == 0 || tiling.row_tiles > 16) tiling.cluster = 2;
    tiling.row_tiles = round_up(tiling.row_tiles, tiling.cluster);
    const int64_t tiles = tiling.count(gemm);
    if (tiles > INT_MAX / 2) continue;

    predict(tiling, gemm, device);
    Tiling best = tiling;
    for (int waves = 1; waves <= 3; ++waves) {
      tiling.splits =
          std::clamp<int64_t>(int64_t{waves} * device.multiprocessors / tiles, 1, most_splits);
      predict(tiling, gemm, device);
      if (tiling.microseconds < best.microseconds) best = tiling;
    }
    tilings.push_back(best);
  }
  std::ranges::stable_sort(tilings, {}, &Tiling::microseconds);
  return tilings;
}

std::string why_unsupported(const Gemm& gemm) {
  constexpr int64_t kMaxStrideBytes = int64_t{1} << 40;
  if (std::string reason = gemm.why_unsupported_layout(); !reason.empty()) return reason;
  const Sides sides(gemm);
  if (gemm.type == DataType::kFloat32 && !sides.right.is_k_major) {
    return "in TF32, one operand must be K-major";
  }
  for (const Side& side : {sides.left, sides.right}) {
    const Gemm::Operand& operand = gemm.operands.at(side.which);
    const int64_t stride = std::max({operand.stride, operand.k_stride, side.matrix_stride});
    if (side.matrices > INT_MAX || stride >= kMaxStrideBytes / size_of(gemm.type)) {
      return "a stride is beyond TMA's range";
    }
  }
  return {};
}

// A TMA box is one of `shares` equal parts: of a step's `extent` lines if the operand is K-major,
// and otherwise of a square panel.
TensorMapping mapping_of(const Gemm& gemm, const Side& side, int extent, int shares) {
  const Gemm::Operand& operand = gemm.operands.at(side.which);
  const int line = line_elements(gemm.type);
  const int64_t pitch = std::max<int64_t>(side.is_k_major ? operand.stride : operand.k_stride,
                                          gemm.vector_elements());
  const Dims extents = side.is_k_major ? Dims{gemm.k, side.extent, side.matrices}
                                       : Dims{side.extent, gemm.k, side.matrices};
  return TensorMapping::tiled(extents, {line, (side.is_k_major ? extent : line) / shares, 1},
                              gemm.type)
      .with_strides({pitch, side.matrix_stride});
}

HopperMatmulParameters parameters_of(const Gemm& gemm, const Tiling& tiling,
                                     const DeviceDescription& device) {
  constexpr int kBandRows = 2048;
  const double results = static_cast<double>(gemm.batches * gemm.m() * gemm.n());
  HopperMatmulParameters parameters{
      .batch = gemm.operand_batches(),
      .order = TileOrder::of(tiling.row_tiles, tiling.column_tiles, gemm.batches,
                             kBandRows / tiling.tile.rows),
      .tiles = static_cast<int>(tiling.count(gemm)),
      .size_m = static_cast<int>(gemm.m()),
      .splits = static_cast<int>(tiling.splits),
      .steps = static_cast<int>(gemm.segments * segment_steps(gemm)),
      .segment_steps = Divisor::of(segment_steps(gemm)),
      .streams_result = tiling.splits == 1 && gemm.n() * size_of(gemm.type) % 32 == 0 &&
                        results * size_of(gemm.type) > static_cast<double>(device.l2_bytes)};
  for (const int which : {kMOperand, kNOperand}) {
    const int64_t unit = Side(gemm, which).matrix_stride;
    for (auto& axis : parameters.batch.axes) axis.strides[which] /= unit;
    parameters.segment_strides[which] =
        static_cast<int>(gemm.operands.at(which).segment_stride / unit);
  }
  return parameters;
}

}  // namespace

std::string why_unsupported_by_wgmma(DataType type, bool allows_tf32,
                                     const DeviceDescription& device) {
  if (!device.has_wgmma()) return format("it needs sm_90, not sm_{}", device.architecture);
  if (device.largest_cluster() < 2) return "this share of the GPU has no room for a cluster";
  if (is_half(type) || (type == DataType::kFloat32 && allows_tf32)) return {};
  return "it needs fp16, bf16 or TF32";
}

Offer offer_gemm(const Gemm& gemm, const DeviceDescription& device) {
  Offer offer{.declined = why_unsupported(gemm)};
  if (!offer.declined.empty()) return offer;
  for (const Tiling& tiling : rank_tilings(gemm, device)) {
    offer.variants.push_back({tiling.variant, gemm.workspace_bytes(tiling.splits),
                              /*uses_tensor_cores=*/true, tiling.microseconds, tiling.work});
  }
  return offer.variants.empty() ? Offer::decline("it has too many tiles") : offer;
}

GemmLaunch plan_gemm(const Gemm& gemm, int variant, const DeviceDescription& device) {
  const std::vector<Tiling> tilings = rank_tilings(gemm, device);
  const Tiling& tiling = *std::ranges::find(tilings, variant, &Tiling::variant);
  const Tile& tile = tiling.tile;
  const Sides sides(gemm);
  const HopperConfig config =
      with_most_stages({.schedule = tile.is_cooperative ? kCooperative : kPingPong,
                        .rows = tile.rows,
                        .columns = tile.columns,
                        .left = line_order(sides.left.is_k_major),
                        .right = line_order(sides.right.is_k_major),
                        .cluster = tiling.cluster},
                       device);
  return {.config = config,
          .splits = tiling.splits,
          .shape = launch_for_tiles(config.block(), tiling.count(gemm), device),
          .left = mapping_of(gemm, sides.left, tile.rows, 1),
          .right = mapping_of(gemm, sides.right, tile.columns, tiling.cluster),
          .parameters = parameters_of(gemm, tiling, device)};
}

Launcher prepare_gemm(const Gemm& gemm, const Epilogue& epilogue, int variant, Gpu& gpu,
                      const Prologue& prologue) {
  const GemmLaunch planned = plan_gemm(gemm, variant, gpu.description());
  const auto configure = [&](const Epilogue& first) {
    return configured(prologue.configure(first.kernel("gemm/sm90", "hopper_matmul")),
                      planned.config);
  };
  const SkeletonBinder skeleton(planned.shape, planned.parameters.tiles, prologue);
  const auto launch = [planned, skeleton, operands = gemm.operands](
                          const Kernel& kernel, const Arguments& run,
                          const EpilogueParameters& bound) {
    kernel.launch(planned.shape, run.stream, planned.left.at(run.operands[operands[kNOperand].id]),
                  planned.right.at(run.operands[operands[kMOperand].id]), planned.parameters, bound,
                  skeleton(kernel, run));
  };
  return split_k_launcher(epilogue, planned.splits, gpu, configure, launch);
}

}  // namespace glassdnn::cuda
