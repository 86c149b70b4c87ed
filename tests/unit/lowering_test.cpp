// Which steps a graph becomes. What they compute is tested through the C API.

#include "graph/lowering.h"

#include <gmock/gmock.h>

#include <cmath>

namespace glassdnn::graph {
namespace {

using Lines = std::vector<std::string>;

class Lowering : public testing::Test {
 protected:
  Value stored(const Dims& dims, DataType type = DataType::kBFloat16) {
    return {.uid = ++last_uid, .tensor = Tensor::channels_first(type, dims)};
  }
  Value inner(const Dims& dims, Value::Storage storage = Value::Storage::kVirtual) {
    Value value = stored(dims, DataType::kFloat32);
    value.storage = storage;
    return value;
  }
  Value apply(Operator operation, const std::vector<Value>& inputs, Value y = {}) {
    if (!y.present()) y = inner(inputs[0].dims());
    graph.emplace_back(PointwiseNode{operation, inputs, y});
    return y;
  }
  Value relu(const Value& x, const Value& y) {
    return apply(Operator::kRelu, {x, constant(0), constant(HUGE_VAL), constant(0)}, y);
  }
  void convolve(Convolution::Pass pass, const Value& x, const Value& y) {
    graph.emplace_back(ConvolutionNode{
        pass, x, stored({y.dims()[1], x.dims()[1], 1, 1}), y, {1, 1}, {0, 0}, {0, 0}, {1, 1}});
  }
  Value per_channel() { return stored({1, 8, 1, 1}, DataType::kFloat32); }
  Lines lines() const {
    Lines text;
    for (const Step& step : lower(graph).steps) text.push_back(to_string(step.problem));
    return text;
  }

  int64_t last_uid = 0;
  Graph graph;
};

TEST_F(Lowering, ALogicalReshapeMergesAxesAcrossOneOfExtentOne) {
  graph = {ReshapeNode{stored({2, 1, 3}), stored({6}), true}};
  EXPECT_EQ(lines(), Lines{"pointwise f=x0 x=bf16:6"});
}

TEST_F(Lowering, AChainIsOneKernel) {
  const Value x = stored({8, 16}),
              scaled = apply(Operator::kMul, {x, inner({1}, Value::Storage::kHost)});
  apply(Operator::kMul, {apply(Operator::kSigmoid, {scaled}), scaled}, stored(x.dims()));
  EXPECT_EQ(lines(), Lines{"pointwise f=t0=mul(x0,s0);mul(sigmoid(t0),t0) x=bf16:8x16"});
}

TEST_F(Lowering, ChainsAreAProductsPrologueAndEpilogue) {
  const Value a = apply(Operator::kExp, {stored({8, 16})}), c = inner({8, 32});
  graph.emplace_back(MatmulNode{a, stored({16, 32}), c});
  apply(Operator::kGelu, {apply(Operator::kAdd, {c, stored({32})})}, stored(c.dims()));
  EXPECT_EQ(lines(),
            Lines{"matmul a=bf16:8x16 b=bf16:16x32 f=gelu(add(sum,x0)) in=bf16:1x32 pre=exp(x0)"});
}

TEST_F(Lowering, AChainOnTheSecondFactorIsAStepInTheFirstsType) {
  graph.emplace_back(
      MatmulNode{stored({8, 16}), apply(Operator::kExp, {stored({16, 32})}), stored({8, 32})});
  EXPECT_EQ(lines(),
            (Lines{"pointwise f=exp(x0) x=bf16:16x32", "matmul a=bf16:8x16 b=bf16:16x32"}));
  EXPECT_EQ(lower(graph).main_step, 1);
}

TEST_F(Lowering, SumsOfAProductsResultAreItsTotals) {
  const Value c = stored({8, 32});
  graph.emplace_back(MatmulNode{stored({8, 16}), stored({16, 32}), c});
  graph.emplace_back(ReductionNode{.x = c, .y = stored({1, 32}, DataType::kFloat32)});
  const Value squares = apply(Operator::kMul, {c, c});
  graph.emplace_back(ReductionNode{.x = squares, .y = stored({8, 1}, DataType::kFloat32)});
  EXPECT_EQ(lines(), Lines{"matmul a=bf16:8x16 b=bf16:16x32 "
                           "f=t0=convert:bf16(sum);sum;t0;mul(t0,t0) out=fp32:1x32;fp32:8x1"});
}

TEST_F(Lowering, WhatReadsATotalIsALaterStep) {
  const Value c = stored({8, 32}, DataType::kFloat32), total = inner({8, 1});
  graph.emplace_back(MatmulNode{stored({8, 16}), stored({16, 32}), c});
  graph.emplace_back(ReductionNode{.x = c, .y = total});
  apply(Operator::kDiv, {c, total}, stored(c.dims(), DataType::kFloat32));
  EXPECT_EQ(lines(), (Lines{"matmul a=bf16:8x16 b=bf16:16x32 c=fp32:8x32 f=sum;sum out=fp32:8x1",
                            "pointwise f=div(x0,x1) x=fp32:8x32;fp32:8x1"}));
}

TEST_F(Lowering, AConvolutionWithABiasAndAnActivationIsTheLegacyProblem) {
  const Value sum = inner({2, 8, 4, 4});
  convolve(Convolution::Pass::kForward, stored(sum.dims()), sum);
  relu(apply(Operator::kAdd, {sum, stored({1, 8, 1, 1})}), stored(sum.dims()));
  EXPECT_EQ(lines(), Lines{"conv fwd x=bf16:2x8x4x4 w=bf16:8x8x1x1 bias=bf16:1x8x1x1 act=relu"});
}

TEST_F(Lowering, ScaleBiasReluConvolutionAndStatisticsAreOneStep) {
  const Value x = stored({2, 8, 4, 4}), y = stored(x.dims());
  const Value scaled = apply(Operator::kMul, {x, per_channel()});
  const Value factor = relu(apply(Operator::kAdd, {scaled, per_channel()}), inner(x.dims()));
  convolve(Convolution::Pass::kForward, factor, y);
  graph.emplace_back(StatisticsNode{y, per_channel(), per_channel()});
  EXPECT_EQ(lines(),
            Lines{"conv fwd x=bf16:2x8x4x4 w=bf16:8x8x1x1 "
                  "f=t0=convert:bf16(sum);sum;t0;mul(t0,t0) out=fp32:1x8x1x1;fp32:1x8x1x1 "
                  "pre=relu(add(mul(x0,x1),x2),0,inf,0) pre_in=fp32:1x8x1x1;fp32:1x8x1x1"});
}

TEST_F(Lowering, ADataGradientTakesRelusGradientAndTheNormsSums) {
  const Value x = stored({2, 8, 4, 4}), sum = inner(x.dims()), masked = stored(x.dims());
  const Value mean = per_channel(), inverse = per_channel(), scale = per_channel();
  convolve(Convolution::Pass::kDataGradient, sum, stored(x.dims()));
  const Value normal = apply(Operator::kMul, {apply(Operator::kSub, {x, mean}), inverse});
  const Value y = apply(Operator::kAdd, {apply(Operator::kMul, {normal, scale}), per_channel()});
  apply(Operator::kReluGradient, {sum, y, constant(0), constant(HUGE_VAL), constant(0)}, masked);
  graph.emplace_back(NormWeightGradientNode{x, masked, mean, inverse, scale, per_channel(),
                                            per_channel(), per_channel(), per_channel(),
                                            per_channel()});
  const Lines steps = lines();
  EXPECT_THAT(steps.front(), testing::ContainsRegex("^conv dgrad .*relu_gradient.* out=fp32:1x8"));
  EXPECT_THAT(std::span(steps).subspan(1),
              testing::Each(testing::Not(testing::HasSubstr("2x8x4x4"))));
}

TEST_F(Lowering, BatchNormTakesItsSumAndItsRelu) {
  const Dims dims{2, 8, 4, 4}, channels{1, 8, 1, 1};
  const Value y = inner(dims);
  graph.emplace_back(NormNode{.mode = NormNode::Mode::kBatch,
                              .pass = NormNode::Pass::kTraining,
                              .x = stored(dims),
                              .scale = stored(channels, DataType::kFloat32),
                              .bias = stored(channels, DataType::kFloat32),
                              .epsilon = constant(1e-5),
                              .y = y});
  relu(apply(Operator::kAdd, {y, stored(dims)}), stored(dims));
  EXPECT_EQ(lines(), Lines{"batch_norm train x=bf16:2x8x4x4 z=bf16:2x8x4x4 relu=1"});
}

TEST_F(Lowering, LayerNormIsOneProblem) {
  graph.emplace_back(NormNode{.x = stored({8, 64}),
                              .scale = stored({1, 64}),
                              .epsilon = constant(1e-5),
                              .y = stored({8, 64})});
  EXPECT_EQ(lines(), Lines{"norm fwd x=bf16:8x64 scale=bf16:1x64"});
}

TEST_F(Lowering, ATransposeCopiesNothing) {
  const Value a = stored({16, 8});
  Value turned = inner({8, 16});
  turned.tensor = Tensor(a.type(), {8, 16}, {1, 8});
  graph = {MatmulNode{turned, a, stored({8, 8})}, ReshapeNode{a, turned}};
  EXPECT_EQ(lower(graph).steps.size(), 1);
  EXPECT_EQ(lower(graph).sequence.temporary_bytes(), 0);
}

}  // namespace
}  // namespace glassdnn::graph
