#include "cuda/ops/rnn/layers.h"

#include <algorithm>
#include <limits>

#include "cuda/ops/rnn/gemm.h"
#include "cuda/ops/rnn/rows.h"

namespace glassdnn::cuda::rnn {
namespace {

// Takes the layers in groups. Forward, a GEMM fills the gates of a group's lowest layer before the
// recurrence; backward, one turns them into that layer's dx afterwards.
class Layers {
 public:
  Layers(const Rnn& problem, const DeviceDescription& device, const RecurrenceNeeds& needs)
      : problem_(problem),
        weights_(problem),
        group_(std::min<int64_t>(needs.layers, problem.layers)),
        units_(problem.gates() * problem.hidden),
        gate_stride_(is_inference() ? units_ : problem.saved_values() * problem.hidden) {
    size_t gemm_bytes = 0;
    for (const int layer : {0, 1}) {
      const bool is_needed = layer == 0 ? !problem.skips_input : problem.layers > group_;
      if (!is_needed || problem.rows() == 0) continue;
      for (int direction = 0; direction < problem.directions(); ++direction) {
        gemms_[layer][direction] = plan_gemm({device, needs.copies_operands}, layer, direction);
        gemm_bytes = std::max(gemm_bytes, gemms_[layer][direction].workspace_bytes());
      }
    }
    arena_.take(needs.workspace_bytes);
    scratch_ = arena_.take(gemm_bytes);
    const int64_t row_bytes = problem.rows() * size_of(problem.type);
    gate_bytes_ = is_inference() ? round_up(row_bytes * units_, kWorkspaceAlignment) : 0;
    output_bytes_ = round_up(row_bytes * problem.outputs(), kWorkspaceAlignment);
    const bool holds_outputs =
        is_inference() || (problem.is_forward() && !RnnReserve(problem).keeps_outputs());
    const bool needs_between =
        problem.layers > group_ && (problem.drops() || !problem.is_forward());
    gates_ = arena_.take(group_ * problem.directions() * gate_bytes_);
    outputs_ =
        arena_.take(holds_outputs ? std::min(group_, problem.layers - 1) * output_bytes_ : 0);
    gradients_ = arena_.take(problem.is_forward() ? 0 : (group_ - 1) * output_bytes_);
    between_ = arena_.take(needs_between ? output_bytes_ : 0);
  }

  size_t workspace_bytes() const { return arena_.bytes; }

  void load(Gpu& gpu, Recurrence recurrence) {
    recurrence_ = std::move(recurrence);
    for (auto& of_layer : gemms_) {
      for (RnnGemm& gemm : of_layer) gemm.load(gpu);
    }
    if (problem_.drops()) take_key_ = load_row_kernel(problem_, "take_dropout_key", gpu);
    if (problem_.drops() || problem_.has_padding() || problem_.skips_input) {
      copy_ = load_row_kernel(problem_, "copy_rows", gpu);
    }
  }

  void operator()(const Arguments& arguments) const {
    const PassMemory memory(problem_, arguments);
    if (!problem_.is_forward()) return backward(memory);
    forward(memory);
    if (!problem_.has_padding()) return;
    copy(memory, {{.to = memory.operand(Rnn::kY),
                   .to_stride = problem_.outputs(),
                   .columns = problem_.outputs(),
                   .padding = arguments.scalars[Rnn::kPadding]}});
  }

 private:
  bool is_inference() const { return problem_.pass == Rnn::Pass::kInference; }

  RnnGemm plan_gemm(const GemmTarget& device, int layer, int direction) const {
    const DataType type = problem_.type;
    const int64_t inputs = problem_.inputs_of(layer);
    const Tensor x = matrix(type, problem_.rows(), inputs, inputs, problem_.alignment);
    const Tensor w = matrix(type, units_, inputs, inputs, weight_alignment(problem_));
    const Tensor gates = matrix(type, problem_.rows(), units_, gate_stride_);
    if (problem_.is_forward()) return {problem_, device, x, transposed(w), gates};
    return {problem_, device, gates, w, x, direction == 1};
  }

  void forward(const PassMemory& memory) const {
    if (problem_.drops()) {
      take_key_.launch({.threads = 1}, memory.stream(), memory.dropout_key(),
                       memory.operand(Rnn::kDropoutState));
    }
    const void* x = memory.operand(Rnn::kX);
    for (int64_t layer = 0; layer < problem_.layers; layer += group_) {
      if (layer > 0) x = outputs_of(memory, layer - 1);
      if (layer > 0 && problem_.drops()) x = drop(memory, layer - 1, x);
      const std::vector<Sweep> sweeps = group_from(memory, layer);
      for (int direction = 0; direction < problem_.directions(); ++direction) {
        project_input(memory, layer, x, sweeps[direction]);
      }
      recurrence_(sweeps, memory.sequences(), memory.workspace(0), memory.stream());
    }
  }

  void backward(const PassMemory& memory) const {
    for (int64_t layer = (problem_.layers - 1) / group_ * group_; layer >= 0; layer -= group_) {
      const std::vector<Sweep> sweeps = group_from(memory, layer);
      recurrence_(sweeps, memory.sequences(), memory.workspace(0), memory.stream());
      if (problem_.has_padding()) clear_padding(memory, sweeps);
      void* const dx = layer == 0 ? memory.operand(Rnn::kDx) : memory.workspace(between_);
      for (int direction = 0; direction < problem_.directions(); ++direction) {
        add_input_gradient(memory, layer, sweeps[direction], dx);
      }
      if (layer > 0 && problem_.drops()) drop(memory, layer - 1, dx);
    }
  }

  void project_input(const PassMemory& memory, int64_t layer, const void* x,
                     const Sweep& sweep) const {
    if (problem_.rows() == 0) return;
    if (sweep.input_weights != nullptr) {
      return gemm_for(layer, sweep)
          .launch(x, sweep.input_weights, sweep.gates, memory.workspace(scratch_), memory.stream());
    }
    std::vector<RowCopy> copies;
    for (int64_t column = 0; column < units_; column += problem_.hidden) {
      copies.push_back(
          {memory.shifted(sweep.gates, column), gate_stride_, x, problem_.hidden, problem_.hidden});
    }
    copy(memory, copies);
  }

  void add_input_gradient(const PassMemory& memory, int64_t layer, const Sweep& sweep,
                          void* dx) const {
    if (problem_.rows() == 0) return;
    if (sweep.input_weights != nullptr) {
      return gemm_for(layer, sweep)
          .launch(sweep.gates, sweep.input_weights, dx, memory.workspace(scratch_),
                  memory.stream());
    }
    copy(memory, {{.to = dx,
                   .to_stride = problem_.hidden,
                   .from = sweep.gates,
                   .from_stride = gate_stride_,
                   .columns = problem_.hidden,
                   .terms = problem_.gates(),
                   .adds = sweep.reversed}});
  }

  // The GEMMs of this pass and of the weight gradient can then take all rows.
  void clear_padding(const PassMemory& memory, std::span<const Sweep> sweeps) const {
    std::vector<RowCopy> copies;
    for (const Sweep& sweep : sweeps) {
      copies.push_back({.to = sweep.gates, .to_stride = gate_stride_, .columns = gate_stride_});
      if (sweep.projection == nullptr) continue;
      copies.push_back({.to = sweep.state_gradients,
                        .to_stride = problem_.projection,
                        .columns = problem_.projection});
    }
    copy(memory, copies);
  }

  // Takes the outputs of `layer`, or their gradients, to the buffer between layers.
  void* drop(const PassMemory& memory, int64_t layer, const void* values) const {
    void* const result = memory.workspace(between_);
    copy(memory, {{.to = result,
                   .to_stride = problem_.outputs(),
                   .from = values,
                   .from_stride = problem_.outputs(),
                   .columns = problem_.outputs(),
                   .mask = memory.mask(layer)}});
    return result;
  }

  void copy(const PassMemory& memory, const std::vector<RowCopy>& copies) const {
    copy_rows(copy_, problem_, memory, copies);
  }

  const RnnGemm& gemm_for(int64_t layer, const Sweep& sweep) const {
    return gemms_[layer == 0 ? 0 : 1][sweep.reversed ? 1 : 0];
  }

  // A GEMM has read a group's input before the next group overwrites it.
  void* outputs_of(const PassMemory& memory, int64_t layer) const {
    void* const kept = memory.kept_outputs(layer);
    if (kept != nullptr || !problem_.is_forward()) return kept;
    return memory.workspace(outputs_ + layer % group_ * output_bytes_);
  }

  void* gradients_of(const PassMemory& memory, int64_t layer) const {
    if (problem_.is_forward()) return nullptr;
    if (layer + 1 == problem_.layers) return memory.operand(Rnn::kDy);
    const bool is_top_of_group = (layer + 1) % group_ == 0;
    return memory.workspace(is_top_of_group ? between_
                                            : gradients_ + layer % group_ * output_bytes_);
  }

  std::vector<Sweep> group_from(const PassMemory& memory, int64_t first_layer) const {
    const int64_t end = std::min(first_layer + group_, problem_.layers);
    std::vector<Sweep> sweeps;
    for (int64_t layer = first_layer; layer < end; ++layer) {
      for (int direction = 0; direction < problem_.directions(); ++direction) {
        sweeps.push_back(sweep_of(memory, layer, direction));
      }
    }
    return sweeps;
  }

  Sweep sweep_of(const PassMemory& memory, int64_t layer, int direction) const {
    const int64_t sweep = layer * problem_.directions() + direction;
    const int64_t place_in_group = sweep % (group_ * problem_.directions());
    const int64_t first_column = direction * problem_.state_size();
    const RnnWeights::Offsets at = weights_.of(sweep);
    const bool is_forward = problem_.is_forward();
    return {.gates = is_inference() ? memory.workspace(gates_ + place_in_group * gate_bytes_)
                                    : memory.saved_gates(sweep),
            .gate_stride = gate_stride_,
            .outputs = memory.shifted(outputs_of(memory, layer), first_column),
            .output_gradients = memory.shifted(gradients_of(memory, layer), first_column),
            .output_stride = problem_.outputs(),
            .output_mask = memory.mask(layer, first_column),
            .input_weights = memory.operand(Rnn::kWeights, at.input),
            .recurrent_weights = memory.operand(Rnn::kWeights, at.recurrent),
            .input_bias = memory.operand(Rnn::kWeights, at.input_bias),
            .recurrent_bias = memory.operand(Rnn::kWeights, at.recurrent_bias),
            .projection = memory.operand(Rnn::kWeights, at.projection),
            .state_gradients = is_forward ? nullptr : memory.state_gradients(sweep),
            .first_state = memory.state(is_forward ? Rnn::kHx : Rnn::kDhy, sweep),
            .first_cell = memory.cell(is_forward ? Rnn::kCx : Rnn::kDcy, sweep),
            .last_state = memory.state(is_forward ? Rnn::kHy : Rnn::kDhx, sweep),
            .last_cell = memory.cell(is_forward ? Rnn::kCy : Rnn::kDcx, sweep),
            .reversed = direction == 1};
  }

  Rnn problem_;
  RnnWeights weights_;
  int64_t group_, units_, gate_stride_;
  // For the first layer and for the others, by direction.
  std::array<std::array<RnnGemm, 2>, 2> gemms_;
  Recurrence recurrence_;
  Kernel copy_, take_key_;

  Arena arena_;  // The recurrence's workspace comes first.
  size_t gate_bytes_, output_bytes_;
  size_t scratch_;    // Of the GEMMs.
  size_t gates_;      // Of a group's sweeps, in inference.
  size_t outputs_;    // Of a group's layers, unless they are kept.
  size_t gradients_;  // Of the outputs of a group's layers, but for the highest.
  size_t between_;    // A group's input after dropout, or its gradient.
};

}  // namespace

Variant layers_variant(const Rnn& problem, const DeviceDescription& device, int number,
                       const RecurrenceNeeds& needs) {
  return {number, Layers(problem, device, needs).workspace_bytes(),
          has_low_precision_operands(problem)};
}

Launcher prepare_layers(const Rnn& problem, const RecurrenceNeeds& needs, Recurrence recurrence,
                        Gpu& gpu) {
  Layers layers(problem, gpu.description(), needs);
  layers.load(gpu, std::move(recurrence));
  return layers;
}

Clip clip_of(const Rnn& problem) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return problem.clips ? Clip{problem.lower_clip, problem.upper_clip} : Clip{-kInfinity, kInfinity};
}

bool has_low_precision_operands(const Rnn& problem) {
  return is_half(problem.type) || (problem.type == DataType::kFloat32 && problem.allows_tf32);
}

}  // namespace glassdnn::cuda::rnn
