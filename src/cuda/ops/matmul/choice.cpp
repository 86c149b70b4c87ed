#include "cuda/ops/matmul/choice.h"

#include "base/error.h"
#include "cuda/engines.h"
#include "plan/selection.h"
#include "problem/problem.h"

namespace glassdnn::cuda::matmul {

Candidate best_candidate(const Problem& product, const DeviceDescription& device,
                         bool copies_operands) {
  const auto best_of = [&](std::initializer_list<const Engine*> engines) {
    const std::vector<Candidate> candidates = leading_candidates(engines, product, device);
    if (candidates.empty()) fail(Status::kNotSupported, "no engine accepts {}", to_string(product));
    return candidates[0];
  };
  return copies_operands
             ? best_of({&hopper_matmul(), &packed_matmul(), &mma_matmul(), &general_matmul()})
             : best_of({&hopper_matmul(), &mma_matmul(), &general_matmul()});
}

}  // namespace glassdnn::cuda::matmul
