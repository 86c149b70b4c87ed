#include "runner/backend_graph.h"
#include "runner/descriptors.h"
#include "runner/guide.h"

namespace glassdnn::runner {
namespace {

using enum Norm::Operand;

cudnnBackendNormMode_t mode_of(const Norm& problem) {
  const Tensor& x = problem.x;
  if (problem.rms) return CUDNN_RMS_NORM;
  if (problem.with_whole_axes().x != x) return CUDNN_GROUP_NORM;
  const bool is_per_channel = x.rank() > 2 && x.dim(1) > 1 && problem.groups.from(2).all_equal(1) &&
                              problem.scale.present() && problem.scale.elements() == x.dim(1) &&
                              problem.scale.dim(1) == x.dim(1);
  if (is_per_channel && problem.groups[1] > 1) return CUDNN_INSTANCE_NORM;
  return problem.scale.present() && problem.scale.dim(0) > 1 && problem.groups[0] > 1
             ? CUDNN_ADA_LAYER_NORM
             : CUDNN_LAYER_NORM;
}

BackendDescriptor::Name attribute_of(int operand, bool is_forward) {
  // By Norm::Operand. A pass ignores the entries of tensors that it does not have.
  constexpr std::array<BackendDescriptor::Name, kOperandCount> kForward{
      CUDNN_ATTR_OPERATION_NORM_FWD_XDESC,
      CUDNN_ATTR_OPERATION_NORM_FWD_YDESC,
      {},
      {},
      CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC,
      CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC,
      CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC,
      CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC};
  constexpr std::array<BackendDescriptor::Name, kOperandCount> kBackward{
      CUDNN_ATTR_OPERATION_NORM_BWD_XDESC,       {},
      CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC,      CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC,
      CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC,  {},
      CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC,   CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC,
      CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC};
  return (is_forward ? kForward : kBackward)[operand];
}

std::vector<Choice> choices(const Handle& handle, const Norm& problem, const Scalars& scalars) {
  // Clients write a matrix as N x C x 1 x 1, channels last.
  const bool is_matrix = problem.x.rank() == 2;
  BackendGraph graph(handle, {.least_rank = is_matrix ? kLeastRank : 0,
                              .channels_last = is_matrix || has_channels_innermost(problem.x)});
  const bool is_forward = problem.is_forward();
  const bool has_statistics = problem.inverse_deviation.present();
  BackendDescriptor operation =
      graph.make(is_forward ? CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR
                            : CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR);
  operation.set(
      is_forward ? CUDNN_ATTR_OPERATION_NORM_FWD_MODE : CUDNN_ATTR_OPERATION_NORM_BWD_MODE,
      CUDNN_TYPE_NORM_MODE, mode_of(problem));
  if (is_forward) {
    operation.set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE,
                  has_statistics ? CUDNN_NORM_FWD_TRAINING : CUDNN_NORM_FWD_INFERENCE);
  }
  if (is_forward || !has_statistics) {
    const GraphTensor epsilon =
        graph.by_value(scalars[Norm::kEpsilon], problem.compute_type(), problem.x.rank());
    operation.link(is_forward ? CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC
                              : CUDNN_ATTR_OPERATION_NORM_BWD_EPSILON_DESC,
                   {epsilon.descriptor});
  }
  for (const Use& operand : uses_of(problem, scalars)) {
    operation.link(attribute_of(operand.index, is_forward),
                   {graph.operand(operand.index, operand.tensor).descriptor});
  }
  graph.add(operation);
  return graph.choices();
}

Scalars usual(const Norm& /*problem*/) { return {1e-5}; }

struct Rows {
  int64_t rows, length;
  DataType type = DataType::kBFloat16;
  bool rms = false;
};

// A transformer's norm in training, with parameters of x's type.
void add_passes(std::vector<Problem>& problems, const Rows& shape) {
  const Tensor parameter = Tensor::channels_first(shape.type, {1, shape.length});
  const Tensor statistic = Tensor::channels_first(DataType::kFloat32, {shape.rows, 1});
  const Tensor bias = shape.rms ? Tensor() : parameter;
  Norm forward{.x = Tensor::channels_first(shape.type, {shape.rows, shape.length}),
               .rms = shape.rms,
               .scale = parameter,
               .mean = shape.rms ? Tensor() : statistic,
               .inverse_deviation = statistic};
  Norm backward = forward;
  forward.bias = bias;
  backward.direction = Direction::kBackward;
  backward.scale_gradient = parameter;
  backward.bias_gradient = bias;
  for (Norm* norm : {&forward, &backward}) {
    norm->complete();
    problems.emplace_back(*norm);
  }
}

std::vector<Suite> suites() {
  using enum DataType;
  constexpr Rows kShapes[] = {{16384, 768},
                              {16384, 1024, kFloat32},
                              {8192, 1600, kFloat16},
                              {8192, 2048, kBFloat16, true},
                              {8192, 4096},
                              {8192, 4096, kBFloat16, true},
                              {4096, 5120, kFloat32, true},
                              {4096, 8192, kBFloat16, true},
                              {4096, 12288, kFloat16},
                              {4096, 16384},
                              {4096, 16384, kBFloat16, true},
                              {64, 4096, kBFloat16, true}};
  std::vector<Problem> problems;
  for (const Rows& shape : kShapes) add_passes(problems, shape);
  Suite suite{"norm"};
  for (const Problem& problem : problems) suite.workloads.push_back({problem});
  return {suite};
}

std::vector<Problem> common() {
  std::vector<Problem> problems;
  for (const int64_t length : {768, 1024, 4096, 16384}) {
    for (const bool rms : {false, true})
      add_passes(problems, {8192, length, DataType::kBFloat16, rms});
  }
  return problems;
}

std::vector<Problem> rare() {
  std::vector<Problem> problems;
  add_passes(problems, {512, 50, DataType::kFloat16});
  add_passes(problems, {512, 40000, DataType::kFloat32});
  for (const char* line : {"norm fwd x=bf16:8x64x32x32 groups=8x4x1x1 scale=fp32:1x64x1x1",
                           "norm bwd x=fp64:8x64x32x32 groups=8x64x1x1 dbias=fp64:1x64x1x1"}) {
    problems.push_back(parse_problem(line));
  }
  return problems;
}

}  // namespace

Guide<Norm> guide(const Norm& /*problem*/) {
  return {.choices = choices,
          .usual_scalars = usual,
          .suites = suites,
          .common_problems = common,
          .rare_problems = rare};
}

}  // namespace glassdnn::runner
