#include "cuda/ops/rnn/weight_gradient.h"

#include <algorithm>
#include <numeric>

#include "cuda/ops/rnn/gemm.h"
#include "cuda/ops/rnn/rows.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/dry_run.h"

namespace glassdnn::cuda::rnn {
namespace {

// For each layer, one launch gathers what its matrices multiplied: the input after dropout, and the
// state before each step, both with zeros past each sequence's end.
class WeightGradient {
 public:
  WeightGradient(const Rnn& problem, const GemmTarget& device)
      : problem_(problem),
        weights_(problem),
        units_(problem.gates() * problem.hidden),
        gate_stride_(problem.saved_values() * problem.hidden),
        // A GRU's dr_n lies after its da_n.
        shared_units_(problem.cell == Rnn::Cell::kGru ? 2 * problem.hidden : units_) {
    const int64_t hidden = problem.hidden;
    const int64_t state = problem.state_size();
    if (!problem.skips_input) {
      plan(kFirstInput, device, gates(0, units_),
           dense(problem.inputs).with_alignment(problem.alignment));
    }
    if (problem.layers > 1) plan(kInput, device, gates(0, units_), dense(problem.outputs()));
    plan(kRecurrent, device, gates(0, shared_units_), dense(state));
    if (shared_units_ < units_) plan(kRecurrentRest, device, gates(units_, hidden), dense(state));
    if (problem.projection != 0) plan(kProjection, device, dense(state), gates(units_, hidden));
    plan_biases(device);

    // GEMMs and sums run one after another, so they share the workspace's start.
    size_t shared_bytes =
        size_t{1} * sums_.shares * sums_.columns * size_of(compute_type_of(problem.type));
    for (const RnnGemm& gemm : gemms_) {
      shared_bytes = std::max(shared_bytes, gemm.workspace_bytes());
    }
    arena_.take(shared_bytes);
    const int64_t row_bytes = problem.rows() * size_of(problem.type);
    inputs_ = arena_.take(row_bytes * std::max(gathers_x() ? problem.inputs : 0,
                                               problem.layers > 1 ? problem.outputs() : 0));
    for (int direction = 0; direction < problem.directions(); ++direction) {
      states_[direction] = arena_.take(row_bytes * state);
    }
  }

  size_t workspace_bytes() const { return arena_.bytes; }

  void load(Gpu& gpu) {
    for (RnnGemm& gemm : gemms_) gemm.load(gpu);
    copy_ = load_row_kernel(problem_, "copy_rows", gpu);
    sum_shares_ = load_row_kernel(problem_, "sum_shares", gpu);
    finish_biases_ = load_row_kernel(problem_, "finish_biases", gpu);
  }

  void operator()(const Arguments& arguments) const {
    const PassMemory memory(problem_, arguments);
    for (int64_t layer = 0; layer < problem_.layers; ++layer) {
      const void* const x = gather(memory, layer);
      for (int direction = 0; direction < problem_.directions(); ++direction) {
        const int64_t sweep = layer * problem_.directions() + direction;
        multiply(memory, sweep, x, memory.workspace(states_[direction]));
        if (problem_.bias != Rnn::Bias::kNone) sum_biases(memory, sweep);
      }
    }
  }

 private:
  enum Matrix : uint8_t { kFirstInput, kInput, kRecurrent, kRecurrentRest, kProjection, kMatrices };

  bool gathers_x() const { return problem_.has_padding() && !problem_.skips_input; }

  Tensor dense(int64_t columns) const {
    return matrix(problem_.type, problem_.rows(), columns, columns);
  }

  Tensor gates(int64_t first_column, int64_t columns) const {
    return matrix(problem_.type, problem_.rows(), columns, gate_stride_,
                  std::gcd(kFullAlignment, first_column * size_of(problem_.type)));
  }

  // Plans the gradient of a weight matrix from its `inputs` and its results' gradients, `results`.
  void plan(Matrix which, const GemmTarget& device, const Tensor& results, const Tensor& inputs) {
    const Tensor gradient = matrix(problem_.type, results.dim(1), inputs.dim(1), inputs.dim(1),
                                   weight_alignment(problem_));
    gemms_[which] =
        RnnGemm(problem_, device, transposed(results), inputs, gradient, problem_.accumulates);
  }

  void plan_biases(const GemmTarget& device) {
    constexpr int64_t kBlocksPerMultiprocessor = 4;
    constexpr int64_t kLeastRows = 64;
    constexpr int64_t kMostShares = 64;
    const int64_t columns = shared_units_ < units_ ? gate_stride_ : units_;
    column_blocks_ = ceil_div(columns, int64_t{32} * row_lanes(problem_));
    const int64_t shares =
        std::min({ceil_div(kBlocksPerMultiprocessor * device.multiprocessors, column_blocks_),
                  ceil_div(problem_.rows(), kLeastRows), kMostShares});
    sums_ = {.gate_stride = gate_stride_,
             .rows = problem_.rows(),
             .rows_per_share = ceil_div(problem_.rows(), shares),
             .columns = static_cast<int>(columns),
             .shares = static_cast<int>(shares),
             .units = static_cast<int>(units_),
             .accumulates = problem_.accumulates};
  }

  // A copy of one direction's outputs, whose `to` the caller sets.
  RowCopy outputs_of(const PassMemory& memory, int64_t layer, int direction) const {
    const int64_t state = problem_.state_size();
    if (void* const kept = memory.kept_outputs(layer)) {
      return {.from = memory.shifted(kept, direction * state),
              .from_stride = problem_.outputs(),
              .columns = state};
    }
    void* const saved = memory.saved_gates(layer * problem_.directions() + direction);
    return {.from = memory.shifted(saved, units_), .from_stride = gate_stride_, .columns = state};
  }

  // Returns the layer's input.
  const void* gather(const PassMemory& memory, int64_t layer) const {
    const int64_t state = problem_.state_size();
    void* const inputs = memory.workspace(inputs_);
    std::vector<RowCopy> copies;
    for (int direction = 0; direction < problem_.directions(); ++direction) {
      RowCopy& earlier = copies.emplace_back(outputs_of(memory, layer, direction));
      earlier.to = memory.workspace(states_[direction]);
      earlier.to_stride = state;
      earlier.lag = direction == 0 ? 1 : -1;
      earlier.first = memory.state(Rnn::kHx, layer * problem_.directions() + direction);
      if (layer == 0) continue;
      RowCopy& below = copies.emplace_back(outputs_of(memory, layer - 1, direction));
      below.to = memory.shifted(inputs, direction * state);
      below.to_stride = problem_.outputs();
      below.mask = memory.mask(layer - 1, direction * state);
    }
    const void* const x = memory.operand(Rnn::kX);
    if (layer == 0 && gathers_x()) {
      copies.push_back({inputs, problem_.inputs, x, problem_.inputs, problem_.inputs});
    }
    copy_rows(copy_, problem_, memory, copies);
    return layer > 0 || gathers_x() ? inputs : x;
  }

  void multiply(const PassMemory& memory, int64_t sweep, const void* x, const void* h) const {
    const auto launch = [&](Matrix which, const void* results, const void* inputs, int64_t offset) {
      gemms_[which].launch(results, inputs, memory.operand(Rnn::kDweights, offset),
                           memory.workspace(0), memory.stream());
    };
    const RnnWeights::Offsets at = weights_.of(sweep);
    const void* const gates = memory.saved_gates(sweep);
    const void* const last_values = memory.shifted(gates, units_);
    if (at.input) launch(sweep < problem_.directions() ? kFirstInput : kInput, gates, x, *at.input);
    launch(kRecurrent, gates, h, at.recurrent);
    if (shared_units_ < units_) {
      launch(kRecurrentRest, last_values, h, at.recurrent + shared_units_ * problem_.hidden);
    }
    if (at.projection)
      launch(kProjection, memory.state_gradients(sweep), last_values, *at.projection);
  }

  void sum_biases(const PassMemory& memory, int64_t sweep) const {
    const RnnWeights::Offsets at = weights_.of(sweep);
    BiasSumParameters sums = sums_;
    sums.gates = memory.saved_gates(sweep);
    sums.partial_sums = memory.workspace(0);
    sums.input_bias = memory.operand(Rnn::kDweights, at.input_bias);
    sums.recurrent_bias = memory.operand(Rnn::kDweights, at.recurrent_bias);
    sum_shares_.launch({{column_blocks_, sums.shares, 1}, kRowThreads}, memory.stream(), sums);
    finish_biases_.launch({{ceil_div(units_, kRowThreads), 2, 1}, kRowThreads}, memory.stream(),
                          sums);
  }

  Rnn problem_;
  RnnWeights weights_;
  int64_t units_, gate_stride_;
  int64_t shared_units_;  // Those whose gradients are the same for a and for r.
  std::array<RnnGemm, kMatrices> gemms_;
  BiasSumParameters sums_{};
  int64_t column_blocks_ = 0;
  Kernel copy_, sum_shares_, finish_biases_;

  Arena arena_;
  size_t inputs_;
  std::array<size_t, 2> states_{};
};

}  // namespace

size_t weight_gradient_workspace(const Rnn& problem, const GemmTarget& device) {
  return problem.rows() == 0 ? 0 : WeightGradient(problem, device).workspace_bytes();
}

Launcher prepare_weight_gradient(const Rnn& problem, const GemmTarget& device, Gpu& gpu) {
  if (problem.rows() == 0) {
    return [problem](const Arguments& arguments) {
      if (problem.accumulates || DryRun::is_active()) return;
      GLASSDNN_CUDA(cuMemsetD8Async, arguments.operands[Rnn::kDweights], 0,
                    RnnWeights(problem).bytes(), arguments.stream);
    };
  }
  WeightGradient gradient(problem, device);
  gradient.load(gpu);
  return gradient;
}

}  // namespace glassdnn::cuda::rnn
