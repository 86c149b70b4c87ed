#include "graph/lowering.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "graph/attention_expansion.h"
#include "graph/attention_flow.h"
#include "graph/attention_idioms.h"
#include "graph/attention_matcher.h"
#include "graph/concat_steps.h"
#include "graph/convolution_matcher.h"
#include "graph/fuser.h"
#include "graph/rewriter.h"
#include "graph/view_steps.h"

namespace glassdnn::graph {
namespace {

// Pooling has tuned engines, but pads evenly and in one way for each mode.
std::optional<Pooling> as_pooling(const Resample& problem) {
  using Mode = ResampleWindow::Mode;
  using Padding = ResampleWindow::Padding;
  const ResampleWindow& window = problem.window;
  const Padding usual = window.mode == Mode::kMaximum ? Padding::kNegativeInfinity : Padding::kZero;
  const Tensor &source = problem.source(), &target = problem.target();
  if (!problem.x.present() || !window.pools() || problem.indices.present() ||
      window.padding != usual || problem.x.type() != target.type() ||
      source.type() != target.type() || is_integer(target.type())) {
    return std::nullopt;
  }
  for (int axis = 0; axis < window.pad.size(); ++axis) {
    const int64_t end = (target.dim(axis + 2) - 1) * window.stride[axis] + window.extent[axis];
    const int64_t pad = window.pad[axis];
    if (pad >= window.extent[axis] || end > source.dim(axis + 2) + 2 * pad) return std::nullopt;
  }
  Pooling pooling;
  pooling.direction = problem.direction;
  pooling.x = problem.x;
  pooling.y = target;
  pooling.dy = problem.dy;
  pooling.dx = problem.dx;
  pooling.mode = window.mode == Mode::kMaximum              ? Pooling::Mode::kMaximum
                 : window.mode == Mode::kAverageWithPadding ? Pooling::Mode::kAverageWithPadding
                                                            : Pooling::Mode::kAverageWithoutPadding;
  pooling.window = window.extent;
  pooling.stride = window.stride;
  pooling.pad = window.pad;
  pooling.propagates_nan = window.propagates_nan;
  return pooling;
}

void add_steps(const ResampleNode& node, ProgramBuilder& program) {
  static_assert(int{Resample::kX} == Pooling::kX && int{Resample::kY} == Pooling::kY &&
                int{Resample::kDy} == Pooling::kDy && int{Resample::kDx} == Pooling::kDx);
  Draft draft;
  Resample problem = node.problem();
  problem.x = draft.bind(Resample::kX, program.read(node.x));
  problem.dy = draft.bind(Resample::kDy, program.read(node.dy));
  problem.indices =
      draft.bind(Resample::kIndices,
                 problem.is_forward() ? program.write(node.indices) : program.read(node.indices));
  problem.y = draft.bind(Resample::kY, program.write(node.y));
  problem.dx = draft.bind(Resample::kDx, program.write(node.dx));
  draft.step.problem = problem;
  if (auto pooling = as_pooling(problem)) {
    pooling->is_affine = node.term.present();
    draft.bind(Pooling::kDyFactor, program.read_as(node.dy_factor, pooling->factor()));
    draft.bind(Pooling::kXFactor, program.read_as(node.x_factor, pooling->factor()));
    draft.bind(Pooling::kTerm, program.read_as(node.term, pooling->factor()));
    // Backward, the problem has a y, but no engine reads it.
    if (!problem.is_forward()) draft.bind(Pooling::kY, program.read(node.dy));
    draft.step.problem = *pooling;
    draft.step.scalars[Pooling::kAlpha] = 1;
  } else if (node.term.present()) {
    fail(Status::kInternalError, "only plain pooling can be affine");
  }
  program.add(std::move(draft));
}

void add_steps(const PagedLoadNode& node, ProgramBuilder& program) {
  const Place y = program.write(node.y);
  Dims dims = y.tensor.dims(), strides = y.tensor.strides();
  if (node.transposes) {
    std::swap(dims[2], dims[3]);
    std::swap(strides[2], strides[3]);
  }
  Draft draft;
  draft.step.problem =
      IndexedCopy{.mode = IndexedCopy::Mode::kPages,
                  .x = draft.bind(IndexedCopy::kX, program.read(node.container)),
                  .y = draft.bind(IndexedCopy::kY, y.view(dims, strides)),
                  .table = draft.bind(IndexedCopy::kTable, program.read(node.table)),
                  .lengths = draft.bind(IndexedCopy::kLengths, program.read(node.lengths))};
  program.add(std::move(draft));
}

void add_batch_norm(const NormNode& node, ProgramBuilder& program) {
  const bool is_backward = node.pass == NormNode::Pass::kBackward;
  Draft draft;
  const BatchNorm problem{
      .pass = is_backward ? BatchNorm::Pass::kBackward : BatchNorm::Pass::kTraining,
      .x = draft.bind(BatchNorm::kX, program.read(node.x)),
      .y = draft.bind(BatchNorm::kY,
                      is_backward ? program.read(node.relu_result) : program.write(node.y)),
      .z = draft.bind(BatchNorm::kZ, program.read(node.addend)),
      .dy = draft.bind(BatchNorm::kDy, program.read(node.dy)),
      .dx = draft.bind(BatchNorm::kDx, program.write(node.dx)),
      .dz = draft.bind(BatchNorm::kDz, program.write(node.addend_gradient)),
      .relu = node.relu,
      .propagates_nan = node.propagates_nan,
      .recomputes_statistics = is_backward && !node.mean.present()};

  const Tensor layout = problem.parameters();
  const auto bind = [&](int operand, const Value& value, bool is_input) {
    const Place place = is_input ? program.read_as(value, layout) : program.write_as(value, layout);
    draft.bind(operand, place);
    return place;
  };
  bind(BatchNorm::kScale, node.scale, true);
  bind(BatchNorm::kBias, node.bias, true);
  bind(BatchNorm::kSavedMean, node.mean, is_backward);
  bind(BatchNorm::kSavedInverseDeviation, node.inverse_deviation, is_backward);
  bind(BatchNorm::kScaleGradient, node.scale_gradient, false);
  bind(BatchNorm::kBiasGradient, node.bias_gradient, false);
  // The problem updates the running statistics in place.
  if (node.new_running_mean.present()) {
    const std::vector old{program.read(node.running_mean), program.read(node.running_variance)};
    const std::vector updated{bind(BatchNorm::kRunningMean, node.new_running_mean, false),
                              bind(BatchNorm::kRunningVariance, node.new_running_variance, false)};
    if (node.running_mean.present()) program.copy(old, updated);
    draft.set_scalar(BatchNorm::kMomentum, node.momentum);
  }
  draft.step.scalars[BatchNorm::kAlpha] = draft.step.scalars[BatchNorm::kParameterAlpha] = 1;
  draft.set_scalar(BatchNorm::kEpsilon, node.epsilon);
  draft.step.problem = problem;
  program.add(std::move(draft));
}

void add_steps(const NormNode& node, ProgramBuilder& program) {
  if (is_plain_batch_norm(node)) return add_batch_norm(node, program);
  const bool is_backward = node.pass == NormNode::Pass::kBackward;
  Draft draft;
  const auto bind = [&](int operand, const Value& value, bool is_input) {
    return draft.bind(operand, is_input ? program.read(value) : program.write(value));
  };
  draft.step.problem =
      Norm{.direction = is_backward ? Direction::kBackward : Direction::kForward,
           .x = bind(Norm::kX, node.x, true),
           .groups = node.groups(),
           .rms = node.mode == NormNode::Mode::kRms,
           .scale = bind(Norm::kScale, node.scale, true),
           .mean = bind(Norm::kMean, node.mean, is_backward),
           .inverse_deviation = bind(Norm::kInverseDeviation, node.inverse_deviation, is_backward),
           .y = bind(Norm::kY, node.y, false),
           .bias = bind(Norm::kBias, node.bias, true),
           .dy = bind(Norm::kDy, node.dy, true),
           .dx = bind(Norm::kDx, node.dx, false),
           .scale_gradient = bind(Norm::kScaleGradient, node.scale_gradient, false),
           .bias_gradient = bind(Norm::kBiasGradient, node.bias_gradient, false)};
  draft.set_scalar(Norm::kEpsilon, node.epsilon);
  program.add(std::move(draft));
}

void add_steps(const GroupedReductionNode& node, ProgramBuilder& program) {
  const Place y = program.write(node.y), offsets = program.read(node.offsets);
  const Dims &dims = y.tensor.dims(), &strides = y.tensor.strides();
  Draft draft;
  draft.step.problem = GroupedReduction{
      .operation = node.operation,
      .x = draft.bind(GroupedReduction::kX, program.read(node.x).with_rank(2)),
      .y = draft.bind(GroupedReduction::kY, y.view({dims[0], dims[2]}, {strides[0], strides[2]})),
      .offsets = draft.bind(GroupedReduction::kOffsets,
                            offsets.view({offsets.tensor.dim(0)}, {offsets.tensor.stride(0)}))};
  program.add(std::move(draft));
}

// The problem works along axis 1.
void add_steps(const SoftmaxNode& node, ProgramBuilder& program) {
  const auto turned = [](const Place& given) {
    const Place place = given.with_rank(std::max(given.tensor.rank(), 2));
    Dims dims = place.tensor.dims(), strides = place.tensor.strides();
    std::rotate(&dims[1], &dims[dims.size() - 1], &dims[0] + dims.size());
    std::rotate(&strides[1], &strides[dims.size() - 1], &strides[0] + dims.size());
    return place.view(dims, strides);
  };
  Draft draft;
  Softmax problem;
  problem.x = draft.bind(Softmax::kX, turned(program.read(node.x)));
  problem.y = draft.bind(Softmax::kY, turned(program.write(node.y)));
  draft.step.problem = problem;
  draft.step.scalars[Softmax::kAlpha] = 1;
  program.add(std::move(draft));
}

// The problem reads ragged tensors where they are. If it works on the client's inputs alone, it is
// the main step, whatever else the graph computes.
void add_steps(const AttentionNode& node, const Links& links, ProgramBuilder& program) {
  Draft draft{{node.scalars}};
  Attention problem = node.problem;
  bool leads = true;
  for (const auto& [index, value, is_result, is_transposed] : node.operands) {
    leads = leads && !value.is_virtual() && (is_result || links.writer(value) == nullptr);
    if (value.is_device() && !value.is_bits) {
      draft.bindings.push_back({index, value.uid, value.tensor.alignment()});
    } else if (index > Attention::kBlockMask) {
      draft.bind(index, program.read_as(value, value.tensor));
    } else {
      Tensor& tensor = problem.tensor(static_cast<Attention::Operand>(index));
      tensor = draft.bind(index, is_result ? program.write_as(value, tensor) : program.read(value));
      if (is_transposed) tensor = attention::transposed(tensor);
    }
  }
  draft.flops = leads ? HUGE_VAL : problem.flops();
  draft.step.problem = problem;
  program.add(std::move(draft));
  if (node.holds) program.assume(node.holds);
}

Program step_by_step(const Graph& graph, Fusing fusing) {
  const Links links(graph);
  ProgramBuilder program;
  place_parts(graph, links, program);
  Fuser fuser(links, program, fusing == Fusing::kAll);
  for (const Node& node : graph) {
    if (Fuser::takes(node)) {
      fuser.add(node);
      continue;
    }
    fuser.flush();
    std::visit(
        [&]<class Kind>(const Kind& typed) {
          if constexpr (std::is_same_v<Kind, AttentionNode>) {
            add_steps(typed, links, program);
          } else if constexpr (requires { add_steps(typed, true, program); }) {
            add_steps(typed, links.reads_old_contents(node), program);
          } else if constexpr (requires { add_steps(typed, program); }) {
            add_steps(typed, program);
          } else {
            fail(Status::kInternalError, "a node of kind {} has no problem", node.index());
          }
        },
        node);
    program.commit();
  }
  fuser.flush();
  return program.finish();
}

}  // namespace

Program lower(Graph graph, Matching matching, Fusing fusing) {
  const bool has_idioms = matching != Matching::kLiteral;
  if (has_idioms) attention::correct_maxima(graph);
  for (const Node& node : graph) validate(node);
  graph = expand_attention(in_data_flow_order(std::move(graph)), matching);
  if (has_idioms)
    graph = fuse_attention(attention::correct_backward_pass(std::move(graph)), matching);
  if (auto program = match_convolution(graph)) return *std::move(program);
  return step_by_step(legalize(fold_into_batch_norms(guard_masked_scores(std::move(graph)))),
                      fusing);
}

}  // namespace glassdnn::graph
