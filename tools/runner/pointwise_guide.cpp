#include "base/format.h"
#include "runner/backend_graph.h"
#include "runner/guide.h"

namespace glassdnn::runner {
namespace {

std::vector<Choice> choices(const Handle& handle, const Pointwise& problem,
                            const Scalars& scalars) {
  BackendGraph graph(handle, {.channels_last = !problem.outputs[0].is_channels_first()});
  std::vector<GraphTensor> inputs;
  std::vector<GraphTensor> outputs;
  for (const Use& operand : uses_of(problem, scalars)) {
    (operand.is_read() ? inputs : outputs).push_back(graph.operand(operand.index, operand.tensor));
  }
  graph.add_expression(problem.expression, inputs, scalars, outputs);
  return graph.choices();
}

// No two are equal, and an int64 has more bits than a double holds.
Scalars usual(const Pointwise& problem) {
  Scalars scalars{};
  for (const Step& step : problem.expression.steps()) {
    if (step.operation != Operator::kScalar) continue;
    const int which = step.which();
    scalars[which] = step.type == DataType::kInt64 ? int64_scalar(0x123456789ABCDEF1 + which)
                     : is_integer(step.type)       ? 3 + which
                                                   : 0.75 + 0.5 * which;
  }
  return scalars;
}

// Bias with GELU, SwiGLU, GELU's gradient, a residual block's end, scale and shift, and dropout.
std::vector<Suite> suites() {
  constexpr std::pair<const char*, const char*> kChains[] = {
      {"gelu(add(x0,x1))", "bf16:1x8192x4096;bf16:1x1x4096"},
      {"mul(swish(x0,1),x1)", "bf16:1x4096x11008;bf16:1x4096x11008"},
      {"gelu_gradient(x0,x1)", "fp16:1x8192x3072;fp16:1x8192x3072"},
      {"relu(add(add(mul(x0,x1),x2),x3),0,inf,0)",
       "fp16:64x256x56x56:nhwc;fp32:1x256x1x1;fp32:1x256x1x1;fp16:64x256x56x56:nhwc"},
      {"add(mul(x0,s0),x1)", "fp32:64x64x56x56;fp32:1x64x1x1"},
      {"mul(mul(x0,bernoulli(s0:int64,s1:int64,0.9)),s2)", "bf16:8x12x512x512"}};
  Suite suite{"pointwise"};
  for (const auto& [expression, inputs] : kChains) {
    suite.workloads.push_back({parse_problem(format("pointwise f={} x={}", expression, inputs))});
  }
  return {suite};
}

std::vector<Problem> rare() {
  return {
      parse_problem("pointwise f=gelu(add(x0,mul(x1,s0))) x=bf16:64x768;fp32:1x768"),
      parse_problem("pointwise f=select(normal(s0:int64,x1:int64,0,1),x0,less(i0:int32,i2:int32));"
                    "div(x2:int32,3:int32) x=fp64:3x5x8;int64:1x1x1;int8:3x5x1 "
                    "y=fp16:3x5x8;bool:3x5x8")};
}

}  // namespace

Guide<Pointwise> guide(const Pointwise& /*problem*/) {
  return {.choices = choices, .usual_scalars = usual, .suites = suites, .rare_problems = rare};
}

}  // namespace glassdnn::runner
