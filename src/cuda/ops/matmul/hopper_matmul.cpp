// Matrix products in fp16, bf16 and TF32 on Hopper.
#include "cuda/engines.h"
#include "cuda/gemm/sm90/hopper_product.h"

namespace glassdnn::cuda::matmul {
namespace {

// In TF32, the pixel factor must be K-major, even if the result is then written across its
// channels.
Product product_of(const Matmul& problem) {
  const Product usual(problem);
  const bool swaps =
      problem.type() == DataType::kFloat32 && !usual.has_k_major_layout(kPixelFactor);
  return swaps ? Product(problem, /*swaps_factors=*/true) : usual;
}

Offer offer(const Matmul& problem, const DeviceDescription& device) {
  if (std::string reason = type_obstacle(problem.type(), problem.allows_tf32, device);
      !reason.empty())
    return {{}, reason};
  if (problem.has_limits()) return Offer::decline("it takes no overrides of M, N or K");
  return offer_product(product_of(problem), device);
}

Launcher prepare(const Matmul& problem, int variant, Gpu& gpu) {
  const Product product = product_of(problem);
  return prepare_product(product, Epilogue(problem, product.order), variant, gpu);
}

}  // namespace

const Engine& hopper_matmul() {
  static const GpuEngine<Matmul> kEngine({3, "hopper_matmul", Tier::kHopper}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::matmul
