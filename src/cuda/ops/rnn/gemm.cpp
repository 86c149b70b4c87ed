#include "cuda/ops/rnn/gemm.h"

#include <numeric>

#include "cuda/ops/matmul/choice.h"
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
  candidate_ = matmul::best_candidate(problem_, device, device.copies_operands);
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
  return tensor.transposed(tensor.rank() - 2, tensor.rank() - 1);
}

// Each part has a multiple of `hidden` elements.
int64_t weight_alignment(const Rnn& problem) {
  return std::gcd(problem.alignment, problem.hidden * size_of(problem.type));
}

}  // namespace glassdnn::cuda::rnn
