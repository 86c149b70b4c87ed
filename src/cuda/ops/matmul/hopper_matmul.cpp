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

Offer offer(const Matmul& problem, const DeviceDescription& device) {
  if (std::string reason = why_unsupported_by_wgmma(problem.type(), problem.allows_tf32, device);
      !reason.empty())
    return {{}, reason};
  if (problem.has_limits()) return Offer::decline("it takes no overrides of M, N or K");
  return offer_gemm(gemm_of(problem), device);
}

Launcher prepare(const Matmul& problem, int variant, Gpu& gpu) {
  const Gemm gemm = gemm_of(problem);
  return prepare_gemm(gemm, Epilogue(problem, gemm.order), variant, gpu);
}

}  // namespace

const Engine& hopper_matmul() {
  static const GpuEngine<Matmul> kEngine({3, "hopper_matmul", Tier::kHopper}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::matmul
