// GEMMs in fp16, bf16 and TF32 on Hopper.
#include "cuda/engines.h"
#include "cuda/gemm/sm90/hopper_gemm.h"

namespace glassdnn::cuda::matmul {
namespace {

// In TF32, the M operand (wgmma's B) must be K-major. If it is not, M and N swap, even though the
// result is then written along its strided axis.
Gemm gemm_of(const Matmul& problem) {
  const Gemm usual(problem);
  const bool swaps = problem.type() == DataType::kFloat32 && !usual.has_k_major_layout(kMOperand);
  return swaps ? Gemm(problem, /*swaps_operands=*/true) : usual;
}

Prologue prologue_of(const Matmul& problem) { return {problem, problem.a, problem.column_axis()}; }

Offer offer(const Matmul& problem, const DeviceDescription& device) {
  if (std::string reason = why_unsupported_by_wgmma(problem.type(), problem.allows_tf32, device);
      !reason.empty())
    return {{}, reason};
  if (problem.has_limits()) return Offer::decline("it takes no overrides of M, N or K");
  const Gemm gemm = gemm_of(problem);
  const bool a_has_lines =
      gemm.operands[kMOperand].id == Matmul::kA && gemm.has_k_major_layout(kMOperand);
  if (gemm.has_prologue && !(a_has_lines && prologue_of(problem).fits_kernel())) {
    return Offer::decline("the prologue does not fit the kernel");
  }
  if (gemm.has_totals && !Epilogue(problem, gemm.order).has_simple_totals()) {
    return Offer::decline("a total does not fit the kernel");
  }
  return offer_gemm(gemm, device);
}

Launcher prepare(const Matmul& problem, int variant, Gpu& gpu) {
  const Gemm gemm = gemm_of(problem);
  return prepare_gemm(gemm, Epilogue(problem, gemm.order), variant, gpu, prologue_of(problem));
}

int64_t parts(const Matmul& problem, int variant, const Tensor& total,
              const DeviceDescription& device) {
  const Gemm gemm = gemm_of(problem);
  const int columns = plan_gemm(gemm, variant, device).config.columns;
  return parts_of(total, Epilogue(problem, gemm.order), gemm.batches * ceil_div(gemm.m(), columns));
}

}  // namespace

const Engine& hopper_matmul() {
  static const GpuEngine<Matmul> kEngine({3, "hopper_matmul", Tier::kHopper}, offer, prepare,
                                         parts);
  return kEngine;
}

}  // namespace glassdnn::cuda::matmul
