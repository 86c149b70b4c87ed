#pragma once

#include <algorithm>
#include <variant>
#include <vector>

#include "graph/program.h"
#include "graph/value.h"
#include "problem/arithmetic.h"
#include "problem/convolution.h"
#include "problem/expression.h"
#include "problem/resample.h"

// The operations of a graph. A Value that is not present is an operand that is left out.

namespace glassdnn::graph {

struct Node;
// The nodes may be in any order.
using Graph = std::vector<Node>;

struct Ports {
  std::vector<Value*> inputs, outputs;
};

// result = alpha * sum + beta * result, where the pass says which of x, w and y is the result.
struct ConvolutionNode {
  Convolution::Pass pass = Convolution::Pass::kForward;
  Value x, w, y;
  Dims stride, pad, pad_end, dilation;
  bool flips = false;
  double alpha = 1, beta = 0;
  DataType precision = DataType::kFloat32;
  // cuDNN's clients forbid TF32 later, by passing over the engines that use tensor cores.
  bool allows_tf32 = true;

  // Without an epilogue.
  Convolution problem() const;
  Ports ports();
};

// c = a b over the last two axes. On the others, the extents of a and b divide that of c, and
// entry i of c takes entry i / (that quotient) of each.
struct MatmulNode {
  Value a, b, c;
  // Optional integers, which shorten the products of each batch entry. c is `padding` elsewhere.
  Value m_override, n_override, k_override;
  double padding = 0;
  DataType precision = DataType::kFloat32;

  Ports ports() { return {{&a, &b, &m_override, &n_override, &k_override}, {&c}}; }
};

// y = operation(inputs), computed in `precision`. Inputs broadcast to y, with their last axes
// lined up. They are the operator's arguments, so attributes such as ReLU's bounds are constants:
//   identity     kConvert (x)
//   a gradient   kReluGradient (dy, x, lower, upper, slope) and so on
//   RNG          kBernoulli (seed, offset, probability) and so on
//   GEN_INDEX    kIndex, on `axis`. Its one input gives only its extents, and is never read.
struct PointwiseNode {
  Operator operation = Operator::kConvert;
  std::vector<Value> inputs;
  Value y;
  DataType precision = DataType::kFloat32;
  // Factors of the first two inputs. An input that is scaled by zero is never read.
  std::array<double, 2> scales{1, 1};
  int axis = 0;

  double scale_of(size_t input) const { return input < scales.size() ? scales[input] : 1; }
  Ports ports();
};

// Each extent of y divides that of x, and y[i] combines that many neighbours: x[i * n] and on.
struct ReductionNode {
  Reduction::Operation operation = Reduction::Operation::kAdd;
  Value x, y;
  DataType precision = DataType::kFloat32;

  Ports ports() { return {{&x}, {&y}}; }
};

// x is 1 x rows x columns, and y is groups x (rows or 1) x (columns or 1). y[g] combines the rows
// of group g, as in GroupedReduction. If y keeps the rows, the others give what an empty group
// does.
struct GroupedReductionNode {
  Reduction::Operation operation = Reduction::Operation::kAdd;
  Value x, offsets, y;
  DataType precision = DataType::kFloat32;

  Ports ports() { return {{&x, &offsets}, {&y}}; }
};

// y has the elements of x, where each tensor counts them in its own axis_order(). Swapping two
// extents and their strides therefore transposes.
struct ReshapeNode {
  Value x, y;
  // Both count their elements row-major instead, whatever their strides.
  bool is_logical = false;

  Ports ports() { return {{&x}, {&y}}; }
};

// Axis i of y is axis permutation[i] of x.
struct TransposeNode {
  Value x, y;
  Dims permutation;

  Ports ports() { return {{&x}, {&y}}; }
};

// On each axis, y[i] = x[start + i * step], for the positions below `limit`.
struct SliceNode {
  Value x, y;
  Dims start, limit, step;

  Dims result_dims() const;
  Ports ports() { return {{&x}, {&y}}; }
};

// y[b] = totals[b + 1] - totals[b], along axis 0.
struct LengthsNode {
  Value totals, y;

  Ports ports() { return {{&totals}, {&y}}; }
};

// Rotary position embedding of batch x heads x positions x size. The last `width` elements of each
// row are a low and a high half. With t = angles[position, 0, 0, i], or -t backward:
//   y_low[i] = scale * (x_low[i] cos t - x_high[i] sin t)
//   y_high[i] = scale * (x_high[i] cos t + x_low[i] sin t)
// The elements before them are only scaled.
struct RopeNode {
  Direction direction = Direction::kForward;
  Value x, angles, y;
  double scale = 1;
  int64_t width = 0;

  Ports ports() { return {{&x, &angles}, {&y}}; }
};

// Over the last axis, with the sink and the optional statistics of problem/attention.h.
struct SoftmaxNode {
  Value x, sink, y, stats, max, sum;
  bool log2_stats = false;

  Ports ports() { return {{&x, &sink}, {&y, &stats, &max, &sum}}; }
};

// The samples' lengths along one axis, or the running totals of those from 0 on.
struct Lengths {
  Value each, totals;
};

// y = x where a comparison holds, and `fill` elsewhere. For row i, column j and
// d = key length - query length, where what is absent counts as 0:
//   with a left bound    comparison(j - d + left, i)
//   without              comparison(i + d + right, j)
struct BandMaskNode {
  Value x, fill, left, right, y;
  Lengths queries, keys;
  Operator comparison = Operator::kGreaterEqual;

  Ports ports() {
    return {{&x, &fill, &left, &right, &queries.each, &queries.totals, &keys.each, &keys.totals},
            {&y}};
  }
};

struct ConcatNode {
  std::vector<Value> inputs;
  Value y;
  int axis = 0;
  // Virtual inputs may be computed in their places in a virtual y. That changes their steps'
  // problems, which the stored plans of cuDNN's graphs rely on.
  bool places_parts = false;

  Ports ports();
};

// As the problem Resample. The result becomes alpha * value + beta * itself.
struct ResampleNode {
  Direction direction = Direction::kForward;
  ResampleWindow window;
  Value x, y, indices, dy, dx;
  double alpha = 1, beta = 0;
  // As in Pooling::is_affine. Only a node that is such a problem may have them.
  Value dy_factor, x_factor, term;

  Resample problem() const;
  Ports ports();
};

// y = scale * (x - mean) * inverse_deviation + bias, or its gradients.
//
// The statistics are results of training, and inputs of the backward pass and of batch-norm
// inference. Without them, the backward pass recomputes them with epsilon.
struct NormNode {
  // In the order of cudnnBackendNormMode_t.
  enum class Mode : uint8_t { kLayer, kInstance, kBatch, kGroup, kRms, kAdaptiveLayer };
  enum class Pass : uint8_t { kInference, kTraining, kBackward };

  Mode mode = Mode::kLayer;
  Pass pass = Pass::kInference;
  Value x, scale, bias, epsilon, mean, inverse_deviation, y;
  // new = (1 - momentum) * old + momentum * the batch's, with the unbiased variance. A constant
  // momentum of 1 needs no old ones.
  Value momentum, running_mean, running_variance, new_running_mean, new_running_variance;
  Value dy, dx, scale_gradient, bias_gradient;

  // The neighbours that lowering folds into batch norm: y = relu(the above + addend). Backward, dy
  // counts only where relu_result is above 0, and that is also the addend's gradient.
  Value addend, relu_result, addend_gradient;
  bool relu = false, propagates_nan = false;

  bool reads_statistics() const {
    return pass == Pass::kBackward || (pass == Pass::kInference && mode == Mode::kBatch);
  }
  // The extents of the statistics, which the mode and the other tensors imply if they are absent.
  Dims groups() const;
  Ports ports();
};

// The sums of x and of its squares over the axes on which they have extent 1.
struct StatisticsNode {
  Value x, sum, square_sum;
  DataType precision = DataType::kFloat32;

  Ports ports() { return {{&x}, {&sum, &square_sum}}; }
};

// Turns batch norm into y = equivalent_scale * x + equivalent_bias. Training takes the statistics
// from the sums of `count` elements, and inference takes the running ones.
struct NormFinalizeNode {
  bool is_training = true;
  Value sum, square_sum, count, scale, bias, epsilon, momentum, running_mean, running_variance;
  Value shift;  // Optional: the sums are those of x - shift.
  Value equivalent_scale, equivalent_bias;
  Value mean, inverse_deviation, new_running_mean, new_running_variance;
  DataType precision = DataType::kFloat32;

  Ports ports();
};

// The parameter gradients of batch norm, and the factors of dx = dy_factor * dy + x_factor * x +
// term.
struct NormWeightGradientNode {
  Value x, dy, mean, inverse_deviation, scale;
  Value scale_gradient, bias_gradient, dy_factor, x_factor, term;
  DataType precision = DataType::kFloat32;

  Ports ports();
};

// y[b, h, s, :] = container[table[b, 0, s / page size, 0], h, s % page size, :] where s is below
// lengths[b], and 0 elsewhere.
struct PagedLoadNode {
  Value container, table, lengths, y;
  // y is batch x heads x size x positions, as the keys of a product are.
  bool transposes = false;

  Ports ports() { return {{&container, &table, &lengths}, {&y}}; }
};

// Attention as one operation. Tensors are batch x heads x positions x size, k included.
struct SdpaNode {
  Direction direction = Direction::kForward;
  Value q, k, v, o, stats, scale, sink;
  Lengths queries, keys;
  // If not empty, these nodes turn the scaled `scores` into `modified`. Their virtual results are
  // private to this node.
  Graph modifiers;
  Value scores, modified;
  // Below 1, the probability that dropout keeps an element.
  float keep = 1;
  Value seed, offset;
  // Forward only.
  Value block_mask, k_pages, v_pages, max, sum, mask_dump;
  bool log2_stats = false;
  // Backward only.
  Value d_o, dq, dk, dv, dbias, dsink;

  // Those of the scores.
  Dims score_dims() const;
  // With what the modifiers exchange with the rest of the graph.
  Ports ports();
};

// What the matcher leaves in place of attention. Lowering binds the operands.
struct AttentionNode {
  struct Operand {
    int index;
    Value value;
    bool is_result = false, is_transposed = false;
  };

  Attention problem;
  ScalarSources scalars;
  std::vector<Operand> operands;
  decltype(Program::holds) holds;

  Ports ports();
};

using NodeKinds =
    std::variant<ConvolutionNode, MatmulNode, PointwiseNode, ReductionNode, GroupedReductionNode,
                 ReshapeNode, TransposeNode, SliceNode, ConcatNode, LengthsNode, RopeNode,
                 SoftmaxNode, BandMaskNode, ResampleNode, NormNode, StatisticsNode,
                 NormFinalizeNode, NormWeightGradientNode, PagedLoadNode, SdpaNode, AttentionNode>;

struct Node : NodeKinds {
  using NodeKinds::NodeKinds;
};

template <class Kind>
int count_of(const Graph& graph) {
  return static_cast<int>(std::ranges::count_if(
      graph, [](const Node& node) { return std::holds_alternative<Kind>(node); }));
}

// These leave out constant inputs, and the operands that are absent.
Ports ports_of(Node& node);
std::vector<const Value*> inputs_of(const Node& node);
std::vector<const Value*> outputs_of(const Node& node);

// Throws unless the operands that the node needs are present, with extents that fit.
void validate(const Node& node);

// The same nodes, each after those whose results it reads. Throws unless every UID stands for one
// tensor, which is written at most once, and exactly once if it is virtual. An operation may read
// the old contents of a stored tensor that it writes, or that it helps to compute.
Graph in_data_flow_order(Graph graph);
// The same for a subgraph, which may read virtual tensors that it does not write.
Graph subgraph_in_data_flow_order(Graph graph);
bool reads_unwritten_virtual_tensor(const Graph& graph);

}  // namespace glassdnn::graph
