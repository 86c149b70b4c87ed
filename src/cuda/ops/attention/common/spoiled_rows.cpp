#include "cuda/ops/attention/common/spoiled_rows.h"

#include <algorithm>

#include "base/math.h"

namespace glassdnn::cuda::attention {
namespace {

bool hides_pairs(const Attention& problem) {
  const bool is_last_query = problem.queries() == 1 && problem.bottom_right && problem.right >= 0 &&
                             !problem.scalar_bounds;
  return problem.left != Attention::kUnbounded ||
         (problem.right != Attention::kUnbounded && !is_last_query);
}

}  // namespace

SpoiledRowsStep::SpoiledRowsStep(const Attention& problem, int group_rows, Gpu& gpu)
    : group_rows_(group_rows) {
  if (!hides_pairs(problem)) return;
  kernel_ = gpu.load(
      attention_kernel("cuda/ops/attention/common/spoiled_rows.cu", "spoiled_rows", problem)
          .with("BACKWARD", problem.is_backward()));
  // Up to one wave of blocks, whose warps loop.
  constexpr int kWarps = 4, kGroupsPerWarp = 4, kBlocksPerSm = 3;
  const int64_t rows =
      problem.is_backward() ? std::max(problem.queries(), problem.keys) : problem.queries();
  const int64_t groups = problem.batch() * problem.heads() * ceil_div(rows, group_rows);
  const int results = problem.is_backward() ? 3 : 1;
  const int64_t most = kBlocksPerSm * gpu.description().multiprocessors / results;
  shape_ = {{std::min(ceil_div(groups, kWarps * kGroupsPerWarp), most), results, 1}, kWarps * 32};
}

void SpoiledRowsStep::launch(const AttentionParameters& parameters,
                             const Arguments& arguments) const {
  if (kernel_) kernel_->launch(shape_, arguments.stream, parameters, group_rows_);
}

}  // namespace glassdnn::cuda::attention
