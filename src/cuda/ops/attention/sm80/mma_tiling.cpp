#include "cuda/ops/attention/sm80/mma_tiling.h"

#include <algorithm>

#include "base/math.h"

namespace glassdnn::cuda::attention {
namespace {

using enum MmaKernel;

constexpr int kSmallestStep = 16;

bool makes_dk(MmaKernel kernel) {
  return kernel == kKeyGradient || kernel == kKeyAndValueGradients;
}

bool makes_dv(MmaKernel kernel) {
  return kernel == kValueGradient || kernel == kKeyAndValueGradients;
}

}  // namespace

std::string why_unsupported_by_mma(const Attention& problem, const DeviceDescription& device) {
  if (!device.has_mma(problem.type())) {
    return format("sm_{} has no mma.sync for {}", device.architecture, name_of(problem.type()));
  }
  // Row and block indices must fit in an int.
  const int64_t rows = std::max(problem.queries(), problem.keys / kSmallestStep) + 128;
  if (static_cast<double>(problem.batch() * problem.heads()) * static_cast<double>(rows) > 0x1p30) {
    return "it has over 2^30 rows";
  }
  return why_unsupported_by_tensor_cores(problem);
}

// Above 96, finer steps would gain little, and add kernels to compile.
int padded_width(int64_t size) { return static_cast<int>(round_up(size, size <= 96 ? 16 : 32)); }

bool AttentionTiling::fits_registers(const Attention& problem) const {
  constexpr int kMostRegisters = 176;
  const int qk = padded_width(problem.qk_size());
  const int v = padded_width(problem.v_size());
  int columns = kernel == kBiasGradient ? step : 0;
  if (kernel == kQueryGradient || makes_dk(kernel)) columns += qk;
  if (kernel == kForward || makes_dv(kernel)) columns += v;
  int score_tiles = kernel == kForward || kernel == kValueGradient ? 1 : 2;
  if (problem.bias.present()) score_tiles += problem.bias.type() == DataType::kFloat64 ? 3 : 2;
  if (problem.has_dropout() || problem.has_slopes || problem.is_paged()) ++score_tiles;
  return slabs * (columns + score_tiles * step) / 2 < kMostRegisters;
}

int AttentionTiling::shared_bytes(const Attention& problem) const {
  const int qk = 2 * padded_width(problem.qk_size()) + 16;
  const int v = 2 * padded_width(problem.v_size()) + 16;
  if (kernel == kForward) return rows() * std::max(qk, v) + step * (qk + v);
  if (kernel == kBiasGradient) return std::max((rows() + step) * (qk + v), rows() * (step + 1) * 4);
  const int terms = kernel == kQueryGradient ? 0 : sizeof(RowTerms<float>);
  return rows() * (qk + v) + 2 * step * (qk + v + terms);
}

AttentionTiling AttentionTiling::fitted(const Attention& problem,
                                        const DeviceDescription& device) const {
  AttentionTiling tiling = *this;
  const auto exceeds = [&](int bytes) { return tiling.shared_bytes(problem) > bytes; };
  while (tiling.step > kSmallestStep && !tiling.fits_registers(problem)) tiling.step /= 2;
  // Leaves room for a second block, whose MMAs overlap the first one's exponentials.
  constexpr int kReservedBytes = 1024;
  if (tiling.step > 2 * kSmallestStep &&
      exceeds(device.shared_bytes_per_multiprocessor / 2 - kReservedBytes)) {
    tiling.step /= 2;
  }
  while (exceeds(device.shared_bytes_per_block) && tiling.warps * tiling.step > kSmallestStep) {
    (tiling.step > kSmallestStep ? tiling.step : tiling.warps) /= 2;
  }
  return tiling;
}

KernelSpec AttentionTiling::spec(const Attention& problem) const {
  const bool of_keys = makes_dk(kernel) || makes_dv(kernel);
  const std::string name = kernel == kForward         ? "mma_forward"
                           : kernel == kQueryGradient ? "mma_query_gradient"
                           : of_keys                  ? "mma_key_gradient"
                                                      : "mma_bias_gradient";
  KernelSpec spec = attention_kernel(format("cuda/ops/attention/sm80/{}.cu", name), name, problem)
                        .with("QK_WIDTH", padded_width(problem.qk_size()))
                        .with("V_WIDTH", padded_width(problem.v_size()))
                        .with("WARPS", warps)
                        .with("SLABS", slabs)
                        .with("STEP", step);
  if (of_keys) spec.with("MAKES_DK", makes_dk(kernel)).with("MAKES_DV", makes_dv(kernel));
  if (kernel == kBiasGradient) spec.with("DBIAS", problem.dbias.type());
  return spec;
}

LaunchShape AttentionTiling::shape(const Attention& problem, int64_t blocks) const {
  return {.grid = {blocks, 1, 1}, .threads = warps * 32, .shared_bytes = shared_bytes(problem)};
}

}  // namespace glassdnn::cuda::attention
