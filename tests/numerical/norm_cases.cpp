#include <cmath>
#include <numeric>

#include "tests/numerical/cases.h"
#include "tests/numerical/devices.h"
#include "tests/support/sample.h"

namespace glassdnn::tests {
namespace {

using enum Norm::Operand;
using enum DataType;

// A norm in training, from which both passes are made.
struct Layer {
  Tensor x;
  Dims groups, parameters;
  bool rms = false;
  DataType parameter_type = x.type();

  Norm forward() const {
    Norm norm = shared();
    norm.y = x;
    if (!rms) norm.bias = norm.scale;
    return norm;
  }

  Norm backward() const {
    Norm norm = shared();
    norm.direction = Direction::kBackward;
    norm.dy = norm.dx = x;
    norm.scale_gradient = norm.scale;
    if (!rms) norm.bias_gradient = norm.scale;
    return norm;
  }

 private:
  Norm shared() const {
    const Tensor statistic = Tensor::channels_first(compute_type_of(x.type()), groups);
    return {.x = x,
            .groups = groups,
            .rms = rms,
            .scale = Tensor::channels_first(parameter_type, parameters),
            .mean = rms ? Tensor() : statistic,
            .inverse_deviation = statistic};
  }
};

Layer rows(DataType type, int64_t count, int64_t length, bool rms = false) {
  return {Tensor::channels_first(type, {count, length}), {count, 1}, {1, length}, rms};
}

void add_passes(Cases& cases, const Layer& layer, Data data = Data::kUsual) {
  cases.push_back({.problem = layer.forward(), .data = data});
  cases.push_back({.problem = layer.backward(), .data = data});
}

Norm without_statistics(Norm norm) {
  norm.mean = norm.inverse_deviation = {};
  return norm;
}

void add_lengths(Cases& cases) {
  // Around a vector, part of a warp, a warp, and several. Some are not whole vectors.
  for (const int64_t length : {1, 3, 8, 40, 250, 256, 768, 1024, 1032, 1600, 2051}) {
    add_passes(cases, rows(kBFloat16, 11, length));
  }
  add_passes(cases, rows(kBFloat16, 7, 4096, true));
  add_passes(cases, rows(kFloat16, 1, 1284, true));
  add_passes(cases, rows(kFloat32, 9, 1030));
  add_passes(cases, rows(kFloat64, 5, 300));
  add_passes(cases, rows(kFloat64, 5, 300, true));
}

void add_forms(Cases& cases) {
  const Dims image{3, 12, 6, 8};
  for (const Tensor& x :
       {Tensor::channels_first(kFloat16, image), Tensor::channels_last(kFloat16, image)}) {
    add_passes(cases, {x, {3, 12, 1, 1}, {1, 12, 1, 1}, false, kFloat32});
    add_passes(cases, {x, {3, 4, 1, 1}, {1, 12, 1, 1}});
    add_passes(cases, {x, {3, 1, 1, 1}, {1, 12, 6, 8}});
    add_passes(cases, {x, {3, 1, 6, 8}, {1, 12, 1, 1}});
  }
  // Adaptive, with many rows and with few for each sample, and rows along two strides.
  for (const int64_t tokens : {9, 2}) {
    add_passes(cases,
               {Tensor::channels_first(kBFloat16, {3, tokens, 768}), {3, tokens, 1}, {3, 1, 768}});
  }
  add_passes(cases, {Tensor(kBFloat16, {3, 9, 768}, {8000, 776, 1}), {3, 9, 1}, {1, 1, 768}});
  // Groups that are too few to fill a GPU.
  add_passes(cases, {Tensor::channels_last(kFloat32, {2, 6, 50, 70}), {2, 6, 1, 1}, {1, 6, 1, 1}});
}

void add_options(Cases& cases) {
  Layer layer = rows(kBFloat16, 11, 768);
  for (const Norm& norm : {layer.forward(), layer.backward()}) {
    cases.push_back(changed({norm}, with_gaps));
    cases.push_back(changed({norm}, misaligned));
    cases.push_back({without_statistics(norm)});
    cases.push_back({.problem = norm,
                     .in_place = norm.is_forward() ? Case::Alias{kY, kX} : Case::Alias{kDx, kDy}});
    Norm plain = norm;
    plain.scale = plain.bias = plain.scale_gradient = {};
    cases.push_back({plain});
    plain.bias_gradient = {};
    plain.x = Tensor::channels_first(kFloat32, plain.x.dims());
    cases.push_back({plain});
  }
  layer.parameter_type = kFloat32;
  add_passes(cases, layer);
}

void add_hard_data(Cases& cases) {
  for (const Layer& layer : {rows(kFloat32, 9, 1030), rows(kFloat32, 3, 5000)}) {
    add_passes(cases, layer, Data::kLargeMean);
    cases.push_back({.problem = without_statistics(layer.backward()), .data = Data::kLargeMean});
    cases.push_back({.problem = layer.forward(), .data = Data::kConstant});
  }
  // Some rows are finite, and the others must not spoil them.
  cases.push_back(
      {.problem = without_statistics(rows(kBFloat16, 90, 8).forward()), .data = Data::kNonFinite});
}

Cases norms() {
  Cases cases;
  add_lengths(cases);
  add_forms(cases);
  add_options(cases);
  add_hard_data(cases);
  return cases;
}

// Teams that take several turns, and rows around what a block, a cluster and the chip can hold.
Cases large_norms() {
  Cases cases;
  for (const Layer& layer :
       {rows(kBFloat16, 40001, 24), rows(kBFloat16, 4301, 768), rows(kBFloat16, 1100, 2056, true),
        rows(kBFloat16, 270, 8192), rows(kBFloat16, 140, 16384), rows(kBFloat16, 70, 16392, true),
        rows(kFloat32, 140, 16384), rows(kFloat16, 300, 4097), rows(kBFloat16, 35, 65544),
        rows(kFloat32, 3, 300000)}) {
    add_passes(cases, layer);
  }
  for (Case& test : cases) test.reals_only = true;
  return cases;
}

Cases small_norms() {
  Cases cases;
  for (const int64_t length : {40, 2051, 20000}) add_passes(cases, rows(kBFloat16, 5, length));
  add_passes(cases, rows(kBFloat16, 70, 2048));
  return cases;
}

GLASSDNN_RUN_CASES(Norm, Cpu, norms);
GLASSDNN_RUN_CASES(Norm, Gpu, norms);
GLASSDNN_RUN_CASES(LargeNorm, Gpu, large_norms);
GLASSDNN_RUN_CASES(SmallNorm, Gpu, small_norms);

// The CPU device judges the other engines. These two tests judge it.

OperandValues solved(const Norm& problem, OperandValues values) {
  const runner::Scalars scalars{0.25};
  for (const auto& operand : runner::operands_of(problem, scalars)) {
    values.try_emplace(operand.index, operand.tensor.elements());
  }
  run_reference(problem, scalars, values);
  return values;
}

TEST(NormReference, GivesWorkedExamples) {
  const OperandValues inputs{{kX, {1, 1, 3, 4}}, {kScale, {1, 2, 3, 4}}, {kBias, {0, 0, 10, 20}}};
  // Two groups of two channels, with variances of 0 and 1/4.
  OperandValues results =
      solved(Layer{Tensor::channels_first(kFloat64, {1, 4}), {1, 2}, {1, 4}}.forward(), inputs);
  EXPECT_EQ(results[kMean], (Values{1, 3.5}));
  EXPECT_DOUBLE_EQ(results[kInverseDeviation][0], 2);
  EXPECT_EQ(results[kY][1], 0);
  EXPECT_DOUBLE_EQ(results[kY][2], 10 - 3 * 0.5 * std::sqrt(2));
  // The average square is 27/4.
  results = solved(rows(kFloat64, 1, 4, true).forward(), inputs);
  EXPECT_DOUBLE_EQ(results[kY][3], 4 * 4 / std::sqrt(7));
}

TEST(NormReference, BackwardMatchesFiniteDifferences) {
  const Tensor x = Tensor::channels_first(kFloat64, {2, 4, 3});
  for (const Layer& layer : {Layer{x, {2, 4, 1}, {1, 1, 3}}, Layer{x, {2, 4, 1}, {2, 1, 3}, true},
                             Layer{x, {2, 2, 1}, {1, 4, 1}}}) {
    Random random(1);
    const int64_t parameters = layer.parameters.product();
    const OperandValues inputs{{kX, random.reals(x.elements())},
                               {kScale, random.reals(parameters)},
                               {kBias, random.reals(parameters)},
                               {kDy, random.reals(x.elements())}};
    const auto loss = [&](int operand, size_t index, double change) {
      OperandValues values = inputs;
      values[operand][index] += change;
      const Values y = solved(layer.forward(), values)[kY];
      return std::inner_product(y.begin(), y.end(), inputs.at(kDy).begin(), 0.0);
    };
    for (OperandValues gradients : {solved(layer.backward(), solved(layer.forward(), inputs)),
                                    solved(without_statistics(layer.backward()), inputs)}) {
      for (const auto& [input, gradient] :
           {std::pair(kX, kDx), {kScale, kScaleGradient}, {kBias, kBiasGradient}}) {
        for (size_t i = 0; i < gradients[gradient].size(); ++i) {
          EXPECT_NEAR(gradients[gradient][i], (loss(input, i, 1e-6) - loss(input, i, -1e-6)) / 2e-6,
                      1e-7)
              << to_string(Problem(layer.backward())) << ", operand " << gradient;
        }
      }
    }
  }
}

}  // namespace
}  // namespace glassdnn::tests
