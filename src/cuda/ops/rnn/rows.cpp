#include "cuda/ops/rnn/rows.h"

#include <algorithm>

#include "problem/dropout.h"

namespace glassdnn::cuda::rnn {

void* PassMemory::shifted(const void* data, int64_t elements) const {
  if (data == nullptr) return nullptr;
  return static_cast<char*>(const_cast<void*>(data)) + elements * size_of(problem_->type);
}

void* PassMemory::operand(Rnn::Operand which, std::optional<int64_t> elements) const {
  return elements ? shifted(arguments_->operands[which], *elements) : nullptr;
}

void* PassMemory::state(Rnn::Operand which, int64_t sweep) const {
  return operand(which, sweep * problem_->batch * problem_->state_size());
}

void* PassMemory::cell(Rnn::Operand which, int64_t sweep) const {
  if (problem_->cell != Rnn::Cell::kLstm) return nullptr;
  return operand(which, sweep * problem_->batch * problem_->hidden);
}

Sequences PassMemory::sequences() const {
  const Rnn& problem = *problem_;
  const auto* table = problem.ragged ? static_cast<const int*>(operand(Rnn::kLengths)) : nullptr;
  const auto steps = static_cast<int>(problem.steps);
  const auto batch = static_cast<int>(problem.batch);
  const bool is_batch_major = problem.order == Rnn::Order::kBatchMajor;
  return {.lengths = table,
          .first_rows = problem.ragged && !problem.has_padding() ? table + batch : nullptr,
          .steps = steps,
          .batch = batch,
          .step_rows = is_batch_major ? 1 : batch,
          .sequence_rows = is_batch_major ? steps : 1};
}

void* PassMemory::kept_outputs(int64_t layer) const {
  if (layer + 1 == problem_->layers) return operand(Rnn::kY);
  const bool is_kept = problem_->pass != Rnn::Pass::kInference && reserve_.keeps_outputs();
  return is_kept ? reserved(reserve_.outputs(layer)) : nullptr;
}

Mask PassMemory::mask(int64_t layer, int64_t first_column) const {
  const Rnn& problem = *problem_;
  if (!problem.drops() || layer + 1 == problem.layers) return {};
  const Dropout dropout{.probability = problem.dropout};
  return {.key = static_cast<const unsigned long long*>(dropout_key()),
          .start = layer * problem.rows() * problem.outputs() + first_column,
          .stride = problem.outputs(),
          .threshold = dropout.threshold(),
          .scale = dropout.scale()};
}

int row_lanes(const Rnn& problem) {
  const int lanes = kFullAlignment / size_of(problem.type);
  const bool fits = problem.alignment == kFullAlignment && problem.hidden % lanes == 0 &&
                    problem.projection % lanes == 0 &&
                    (problem.inputs % lanes == 0 || !problem.has_padding());
  return fits ? lanes : 1;
}

Kernel load_row_kernel(const Rnn& problem, const std::string& function, Gpu& gpu) {
  return gpu.load(KernelSpec("cuda/ops/rnn/rows.cu", function)
                      .with("ELEMENT", problem.type)
                      .with("LANES", row_lanes(problem)));
}

void copy_rows(const Kernel& kernel, const Rnn& problem, const PassMemory& memory,
               std::span<const RowCopy> copies) {
  RowCopyParameters parameters{.sequences = memory.sequences()};
  while (!copies.empty()) {
    const auto some = copies.first(std::min<size_t>(copies.size(), std::size(parameters.copies)));
    std::ranges::copy(some, std::begin(parameters.copies));
    const int64_t widest = std::ranges::max(some, {}, &RowCopy::columns).columns;
    const int64_t threads = problem.steps * problem.batch * widest / row_lanes(problem);
    kernel.launch({{ceil_div(threads, kRowThreads), std::ssize(some), 1}, kRowThreads},
                  memory.stream(), parameters);
    copies = copies.subspan(some.size());
  }
}

}  // namespace glassdnn::cuda::rnn
