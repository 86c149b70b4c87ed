#include "cuda/ops/rnn/gemm.h"

#include <numeric>

#include "base/error.h"
#include "cuda/engines.h"
#include "plan/selection.h"
#include "problem/problem.h"

namespace glassdnn::cuda::rnn {

RnnGemm::RnnGemm(const Rnn& owner, const GemmTarget& device, const Tensor& a, const Tensor& b,
                 const Tensor& c, bool accumulates) {
  problem_.a = a;
  problem_.b = b;
  problem_.c = c;
  problem_.allows_tf32 = owner.allows_tf32;
  problem_.accumulates = accumulates;
  problem_.complete();
  const auto best_of = [&](std::initializer_list<const Engine*> engines) {
    const std::vector<Candidate> candidates = leading_candidates(engines, problem_, device);
    if (candidates.empty())
      fail(Status::kNotSupported, "no engine accepts {}", to_string(problem_));
    return candidates[0];
  };
  candidate_ =
      device.copies_operands
          ? best_of({&matmul::hopper_matmul(), &matmul::packed_matmul(), &matmul::mma_matmul(),
                     &matmul::general_matmul()})
          : best_of({&matmul::hopper_matmul(), &matmul::mma_matmul(), &matmul::general_matmul()});
}

void RnnGemm::load(Gpu& gpu) {
  if (candidate_.engine != nullptr) launcher_ = candidate_.prepare(problem_, gpu);
}

void RnnGemm::launch(const void* a, const void* b, void* c, void* workspace, void* stream) const {
  launcher_({.operands = {const_cast<void*>(a), const_cast<void*>(b), c},
             .scalars = {1, problem_.accumulates ? 1.0 : 0.0},
             .workspace = workspace,
             .stream = stream});
}

Tensor matrix(DataType type, int64_t rows, int64_t columns, int64_t stride, int64_t alignment) {
  return {type, {rows, columns}, {stride, 1}, alignment};
}

Tensor transposed(const Tensor& tensor) {
  Dims dims = tensor.dims();
  Dims strides = tensor.strides();
  const int last = tensor.rank() - 1;
  std::swap(dims[last - 1], dims[last]);
  std::swap(strides[last - 1], strides[last]);
  return {tensor.type(), dims, strides, tensor.alignment()};
}

// Each part has a multiple of `hidden` elements.
int64_t weight_alignment(const Rnn& problem) {
  return std::gcd(problem.alignment, problem.hidden * size_of(problem.type));
}

}  // namespace glassdnn::cuda::rnn
