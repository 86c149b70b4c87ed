#include "cuda/ops/attention/common/row_terms.h"

namespace glassdnn::cuda::attention {
namespace {

int64_t padded_rows(const Attention& problem) {
  return problem.batch() * problem.heads() * padded_queries(static_cast<int>(problem.queries()));
}

}  // namespace

size_t RowTermsStep::workspace_bytes(const Attention& problem) {
  return padded_rows(problem) * 2 * size_of(compute_type_of(problem.type()));
}

RowTermsStep::RowTermsStep(const Attention& problem, Gpu& gpu) {
  // As in row_terms.cu.
  constexpr int kThreads = 256;
  constexpr int kRows = 32;
  kernel_ = gpu.load(
      attention_kernel("cuda/ops/attention/common/row_terms.cu", "row_terms", problem.type())
          .with("PIECE", why_unsupported_by_tensor_cores(problem).empty() ? 8 : 1));
  shape_ = {.grid = {padded_rows(problem) / kRows, 1, 1}, .threads = kThreads};
}

void RowTermsStep::launch(const AttentionParameters& parameters, const Arguments& arguments) const {
  kernel_.launch(shape_, arguments.stream, parameters, arguments.workspace);
}

}  // namespace glassdnn::cuda::attention
