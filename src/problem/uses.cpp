#include "problem/uses.h"

#include <algorithm>

#include "problem/problem.h"
#include "problem/rnn_layout.h"

namespace glassdnn {
namespace {

using Role = Use::Role;
using Uses = std::vector<Use>;
using Scalars = std::span<const double>;

Role result_role(bool is_read) { return is_read ? Role::kBoth : Role::kOutput; }

// Absent tensors are listed too, and dropped afterwards.

void append(Uses& uses, int first, std::string_view name, const std::vector<Tensor>& tensors,
            Role role) {
  for (const Tensor& tensor : tensors) uses.push_back({first++, name, tensor, role});
}

Uses with_fusion(const Fusion& fusion, Uses uses) {
  append(uses, Fusion::kFirstInput, "a fused input", fusion.inputs, Role::kInput);
  append(uses, Fusion::kFirstSideOutput, "a fused output", fusion.side_outputs, Role::kOutput);
  return uses;
}

Uses list(const Convolution& problem, const Scalars& /*scalars*/) {
  Uses uses{{Convolution::kX, "x", problem.x, Role::kInput},
            {Convolution::kW, "w", problem.w, Role::kInput},
            {Convolution::kY, "y", problem.y, Role::kInput},
            {Convolution::kAddend, "addend", problem.addend, Role::kInput},
            {Convolution::kBias, "bias", problem.bias, Role::kInput}};
  uses[problem.result_operand()].role = Role::kOutput;
  return with_fusion(problem, uses);
}

Uses list(const Matmul& problem, const Scalars& /*scalars*/) {
  return with_fusion(problem, {{Matmul::kA, "a", problem.a, Role::kInput},
                               {Matmul::kB, "b", problem.b, Role::kInput},
                               {Matmul::kC, "c", problem.c, result_role(problem.accumulates)}});
}

Uses list(const Pointwise& problem, const Scalars& /*scalars*/) {
  Uses uses;
  append(uses, Pointwise::kFirstInput, "x", problem.inputs, Role::kInput);
  append(uses, Pointwise::kFirstOutput, "y", problem.outputs, Role::kOutput);
  return uses;
}

Uses list(const Norm& problem, const Scalars& /*scalars*/) {
  const Role statistic = problem.is_forward() ? Role::kOutput : Role::kInput;
  return {{Norm::kX, "x", problem.x, Role::kInput},
          {Norm::kY, "y", problem.y, Role::kOutput},
          {Norm::kDy, "dy", problem.dy, Role::kInput},
          {Norm::kDx, "dx", problem.dx, Role::kOutput},
          {Norm::kScale, "scale", problem.scale, Role::kInput},
          {Norm::kBias, "bias", problem.bias, Role::kInput},
          {Norm::kMean, "mean", problem.mean, statistic},
          {Norm::kInverseDeviation, "inverse deviation", problem.inverse_deviation, statistic},
          {Norm::kScaleGradient, "dscale", problem.scale_gradient, Role::kOutput},
          {Norm::kBiasGradient, "dbias", problem.bias_gradient, Role::kOutput}};
}

Uses list(const Attention& problem, const Scalars& /*scalars*/) {
  const Role forward = problem.is_backward() ? Role::kInput : Role::kOutput;
  const auto array = [&](bool is_used, int64_t count) {
    return is_used ? Tensor::channels_first(compute_type_of(problem.type()), {count}) : Tensor();
  };
  return {{Attention::kQ, "q", problem.q, Role::kInput},
          {Attention::kK, "k", problem.k, Role::kInput},
          {Attention::kV, "v", problem.v, Role::kInput},
          {Attention::kO, "o", problem.o, forward},
          {Attention::kStats, "stats", problem.stats, forward},
          {Attention::kMax, "max", problem.max, Role::kOutput},
          {Attention::kSum, "sum", problem.sum, Role::kOutput},
          {Attention::kDo, "do", problem.d_o, Role::kInput},
          {Attention::kDq, "dq", problem.dq, Role::kOutput},
          {Attention::kDk, "dk", problem.dk, Role::kOutput},
          {Attention::kDv, "dv", problem.dv, Role::kOutput},
          {Attention::kBias, "bias", problem.bias, Role::kInput},
          {Attention::kDbias, "dbias", problem.dbias, Role::kOutput},
          {Attention::kMask, "mask", problem.mask, Role::kInput},
          {Attention::kSlopes, "slopes", array(problem.has_slopes, problem.heads()), Role::kInput},
          {Attention::kSink, "sink", array(problem.has_sink, problem.heads()), Role::kInput},
          {Attention::kDeviceScale, "scale", array(problem.device_scale, 1), Role::kInput}};
}

Uses list(const Rnn& problem, const Scalars& /*scalars*/) {
  const auto dense = [&](const Dims& dims) {
    return dims.product() == 0 ? Tensor() : Tensor::channels_first(problem.type, dims);
  };
  const Tensor x = dense({problem.rows(), problem.inputs});
  const Tensor y = dense({problem.rows(), problem.outputs()});
  const Tensor h = dense({problem.sweeps(), problem.batch, problem.state_size()});
  const Tensor c = dense({problem.sweeps(), problem.batch, problem.hidden});
  const Tensor weights = dense({RnnWeights(problem).elements()});
  return {{Rnn::kX, "x", x, Role::kInput},
          {Rnn::kY, "y", y, problem.is_forward() ? Role::kOutput : Role::kInput},
          {Rnn::kHx, "hx", h, Role::kInput},
          {Rnn::kHy, "hy", h, Role::kOutput},
          {Rnn::kCx, "cx", c, Role::kInput},
          {Rnn::kCy, "cy", c, Role::kOutput},
          {Rnn::kWeights, "weights", weights, Role::kInput},
          {Rnn::kDx, "dx", x, Role::kOutput},
          {Rnn::kDy, "dy", y, Role::kInput},
          {Rnn::kDhx, "dhx", h, Role::kOutput},
          {Rnn::kDhy, "dhy", h, Role::kInput},
          {Rnn::kDcx, "dcx", c, Role::kOutput},
          {Rnn::kDcy, "dcy", c, Role::kInput},
          {Rnn::kDweights, "dweights", weights, result_role(problem.accumulates)}};
}

Uses list(const Resample& problem, const Scalars& /*scalars*/) {
  return {{Resample::kX, "x", problem.x, Role::kInput},
          {Resample::kY, "y", problem.y, problem.is_forward() ? Role::kOutput : Role::kInput},
          {Resample::kDy, "dy", problem.dy, Role::kInput},
          {Resample::kDx, "dx", problem.dx, Role::kOutput}};
}

Uses list(const GroupedReduction& problem, const Scalars& /*scalars*/) {
  return {{GroupedReduction::kX, "x", problem.x, Role::kInput},
          {GroupedReduction::kY, "y", problem.y, Role::kOutput}};
}

Uses list(const IndexedCopy& problem, const Scalars& /*scalars*/) {
  return {{IndexedCopy::kX, "x", problem.x, Role::kInput},
          {IndexedCopy::kY, "y", problem.y, Role::kOutput}};
}

Uses list(const BatchNorm& problem, const Scalars& scalars) {
  const Tensor parameters = problem.parameters();
  if (problem.pass == BatchNorm::Pass::kBackward) {
    const Tensor saved = problem.recomputes_statistics ? Tensor() : parameters;
    const Role gradient = result_role(scalars[BatchNorm::kParameterBeta] != 0);
    return {{BatchNorm::kX, "x", problem.x, Role::kInput},
            {BatchNorm::kY, "y", problem.relu ? problem.y : Tensor(), Role::kInput},
            {BatchNorm::kDy, "dy", problem.dy, Role::kInput},
            {BatchNorm::kDx, "dx", problem.dx, result_role(problem.accumulates)},
            {BatchNorm::kDz, "dz", problem.dz, Role::kOutput},
            {BatchNorm::kScale, "scale", parameters, Role::kInput},
            // The API asks for it with an activation.
            {BatchNorm::kBias, "bias", problem.relu ? parameters : Tensor(), Role::kInput},
            {BatchNorm::kSavedMean, "saved mean", saved, Role::kInput},
            {BatchNorm::kSavedInverseDeviation, "saved inverse deviation", saved, Role::kInput},
            {BatchNorm::kScaleGradient, "scale gradient", parameters, gradient},
            {BatchNorm::kBiasGradient, "bias gradient", parameters, gradient}};
  }
  const bool trains = problem.pass == BatchNorm::Pass::kTraining;
  const Role running = trains ? result_role(scalars[BatchNorm::kMomentum] != 1) : Role::kInput;
  const Tensor saved = trains ? parameters : Tensor();
  return {{BatchNorm::kX, "x", problem.x, Role::kInput},
          {BatchNorm::kY, "y", problem.y, result_role(problem.accumulates)},
          {BatchNorm::kZ, "z", problem.z, Role::kInput},
          {BatchNorm::kScale, "scale", parameters, Role::kInput},
          {BatchNorm::kBias, "bias", parameters, Role::kInput},
          {BatchNorm::kRunningMean, "running mean", parameters, running},
          {BatchNorm::kRunningVariance, "running variance", parameters, running},
          {BatchNorm::kSavedMean, "saved mean", saved, Role::kOutput},
          {BatchNorm::kSavedInverseDeviation, "saved inverse deviation", saved, Role::kOutput}};
}

Uses list(const Mapping& problem, const Scalars& /*scalars*/) {
  const Role result = result_role(problem.accumulates);
  if (problem.direction == Direction::kForward) {
    return {{Mapping::kX, "x", problem.x, Role::kInput}, {Mapping::kY, "y", problem.y, result}};
  }
  return {{Mapping::kX, "x", problem.x, Role::kInput},
          {Mapping::kY, "y", problem.y, Role::kInput},
          {Mapping::kDy, "dy", problem.dy, Role::kInput},
          {Mapping::kDx, "dx", problem.dx, result}};
}

Uses list(const Softmax& problem, const Scalars& scalars) {
  Mapping mapping = static_cast<const Mapping&>(problem);
  if (problem.direction == Direction::kBackward) mapping.x = {};
  return list(mapping, scalars);
}

Uses list(const Broadcast& problem, const Scalars& /*scalars*/) {
  return {{Broadcast::kX, "x", problem.x, Role::kInput},
          {Broadcast::kY, "y", problem.y, result_role(problem.accumulates)}};
}

// The backward calls of LCN and the sampler take no y.
Uses list_without_y(Mapping problem, const Scalars& scalars, const Uses& more) {
  if (problem.direction == Direction::kBackward) problem.y = {};
  Uses uses = list(problem, scalars);
  uses.insert(uses.end(), more.begin(), more.end());
  return uses;
}

Uses list(const Lcn& problem, const Scalars& scalars) {
  return list_without_y(
      static_cast<const Mapping&>(problem), scalars,
      {{Lcn::kMeans, "means", problem.means, Role::kInput},
       {Lcn::kDmeans, "dmeans", problem.dmeans, result_role(problem.accumulates)}});
}

Uses list(const Sampler& problem, const Scalars& scalars) {
  const Role gradient = result_role(scalars[Sampler::kGridBeta] != 0);
  return list_without_y(static_cast<const Mapping&>(problem), scalars,
                        {{Sampler::kGrid, "grid", problem.grid, Role::kInput},
                         {Sampler::kDgrid, "dgrid", problem.dgrid, gradient}});
}

// A dense array that the problem has no tensor for. It is misaligned if `model` is.
Tensor array_beside(const Tensor& model, DataType type, const Dims& dims) {
  const Tensor array = Tensor::channels_first(type, dims);
  return model.alignment() == kFullAlignment ? array : array.with_alignment(size_of(type));
}

Uses list(const Arithmetic& problem, const Scalars& /*scalars*/) {
  if (problem.operation == Arithmetic::Operation::kScale) {
    return {{Arithmetic::kY, "y", problem.y, Role::kBoth}};
  }
  return {{Arithmetic::kA, "a", problem.a, Role::kInput},
          {Arithmetic::kB, "b", problem.b, Role::kInput},
          {Arithmetic::kY, "y", problem.y, result_role(problem.accumulates)}};
}

Uses list(const Reduction& problem, const Scalars& /*scalars*/) {
  const Tensor indices = array_beside(problem.y, DataType::kInt32, problem.y.dims());
  return {{Reduction::kX, "x", problem.x, Role::kInput},
          {Reduction::kY, "y", problem.y, result_role(problem.accumulates)},
          {Reduction::kIndices, "indices", problem.indices ? indices : Tensor(), Role::kOutput}};
}

Uses list(const Transform& problem, const Scalars& /*scalars*/) {
  return {{Transform::kX, "x", problem.x, Role::kInput},
          {Transform::kY, "y", problem.y, result_role(problem.accumulates)}};
}

Uses list(const Im2Col& problem, const Scalars& /*scalars*/) {
  return {{Im2Col::kX, "x", problem.x, Role::kInput}, {Im2Col::kY, "y", problem.y, Role::kOutput}};
}

Uses list(const Dropout& problem, const Scalars& /*scalars*/) {
  const bool draws = problem.direction == Direction::kForward;
  const Tensor state =
      Tensor::channels_first(DataType::kInt32, {sizeof(DropoutState) / sizeof(int32_t)});
  return {
      {Dropout::kX, "x", problem.x, Role::kInput},
      {Dropout::kY, "y", problem.y, Role::kOutput},
      {Dropout::kMask, "mask", array_beside(problem.x, DataType::kUint8, {problem.mask_bytes()}),
       draws ? Role::kOutput : Role::kInput},
      {Dropout::kState, "state", draws ? state : Tensor(), Role::kBoth}};
}

Uses list(const AffineGrid& problem, const Scalars& /*scalars*/) {
  Uses uses{{AffineGrid::kTheta, "theta", problem.theta, Role::kInput},
            {AffineGrid::kGrid, "grid", problem.grid, Role::kInput}};
  const bool is_forward = problem.direction == Direction::kForward;
  uses[is_forward ? AffineGrid::kGrid : AffineGrid::kTheta].role = Role::kOutput;
  return uses;
}

// The arrays have the batch on axis 1, as x has. There is room for the most labels.
Uses list(const Ctc& problem, const Scalars& /*scalars*/) {
  const auto per_sample = [&](DataType type, int64_t count) {
    return array_beside(problem.x, type, {1, problem.batch(), std::max<int64_t>(count, 1)});
  };
  return {{Ctc::kX, "x", problem.x, Role::kInput},
          {Ctc::kDx, "dx", problem.dx, result_role(problem.skips_infeasible)},
          {Ctc::kCosts, "costs", per_sample(problem.x.type(), 1), Role::kOutput},
          {Ctc::kLabels, "labels", per_sample(DataType::kInt32, problem.max_labels), Role::kInput},
          {Ctc::kLabelLengths, "label lengths", per_sample(DataType::kInt32, 1), Role::kInput},
          {Ctc::kInputLengths, "input lengths", per_sample(DataType::kInt32, 1), Role::kInput}};
}

Uses list(const CausalConvolution& problem, const Scalars& /*scalars*/) {
  using enum CausalConvolution::Operand;
  const auto use = [&](CausalConvolution::Operand operand, std::string_view name, Role role) {
    return Use{operand, name, problem.tensor(operand), role};
  };
  return {use(kX, "x", Role::kInput),
          use(kY, "y", problem.is_forward() ? Role::kOutput : Role::kInput),
          use(kDy, "dy", Role::kInput),
          use(kDx, "dx", Role::kOutput),
          use(kGated, "gated", Role::kOutput),
          use(kW, "w", Role::kInput),
          use(kBias, "bias", Role::kInput),
          use(kProjection, "projection", Role::kInput),
          use(kDw, "dw", Role::kBoth),
          use(kDbias, "dbias", Role::kBoth),
          use(kDprojection, "dprojection", Role::kBoth)};
}

}  // namespace

std::vector<Use> uses_of(const Problem& problem, std::span<const double> scalars) {
  Uses uses = std::visit([&](const auto& typed) { return list(typed, scalars); }, problem);
  std::erase_if(uses, [](const Use& use) { return !use.tensor.present(); });
  return uses;
}

}  // namespace glassdnn
