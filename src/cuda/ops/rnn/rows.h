// What the layer driver and the weight gradient share: a pass's memory, and copies of rows.
#pragma once

#include <span>

#include "base/math.h"
#include "cuda/gpu.h"
#include "cuda/ops/rnn/rows_parameters.h"
#include "problem/rnn_layout.h"

namespace glassdnn::cuda::rnn {

// Locates the buffers in the arguments of one run.
class PassMemory {
 public:
  PassMemory(const Rnn& problem, const Arguments& arguments)
      : problem_(&problem), arguments_(&arguments), reserve_(problem) {}

  void* stream() const { return arguments_->stream; }
  // Null stays null.
  void* shifted(const void* data, int64_t elements) const;
  // Null if the operand is, or if there is no offset.
  void* operand(Rnn::Operand which, std::optional<int64_t> elements = 0) const;
  void* state(Rnn::Operand which, int64_t sweep) const;
  void* cell(Rnn::Operand which, int64_t sweep) const;
  void* workspace(size_t bytes) const { return static_cast<char*>(arguments_->workspace) + bytes; }
  Sequences sequences() const;

  // See RnnReserve.
  void* saved_gates(int64_t sweep) const { return reserved(reserve_.gates(sweep)); }
  void* state_gradients(int64_t sweep) const { return reserved(reserve_.state_gradients(sweep)); }
  void* dropout_key() const { return reserved(reserve_.dropout_key()); }
  // y for the top layer. Otherwise null, unless the pass has a reserve space that keeps them.
  void* kept_outputs(int64_t layer) const;
  // For the outputs of `layer`.
  Mask mask(int64_t layer, int64_t first_column = 0) const;

 private:
  void* reserved(int64_t bytes) const { return static_cast<char*>(operand(Rnn::kReserve)) + bytes; }

  const Rnn* problem_;
  const Arguments* arguments_;
  RnnReserve reserve_;
};

// The elements that a thread of rows.cu takes, and one of that file's kernels.
int row_lanes(const Rnn& problem);
Kernel load_row_kernel(const Rnn& problem, const std::string& function, Gpu& gpu);

// `kernel` is copy_rows. The copies run at once, so none may write what another touches.
void copy_rows(const Kernel& kernel, const Rnn& problem, const PassMemory& memory,
               std::span<const RowCopy> copies);

}  // namespace glassdnn::cuda::rnn
