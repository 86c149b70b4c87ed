// The CPU device judges every other engine. These tests judge it: against PyTorch, against the
// definition of convolution, and against finite differences of its own forward passes.

#include "tests/support/reference.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>

#include "base/format.h"
#include "base/text.h"
#include "cpu/elements.h"
#include "tests/numerical/cases.h"
#include "tests/support/comparison.h"
#include "tests/support/sample.h"

namespace glassdnn::tests {
namespace {

using cpu::Index;

Tensor dense(const Dims& dims) { return Tensor::channels_first(DataType::kFloat64, dims); }

std::string difference(const Dims& dims, const Values& actual, const Values& expected,
                       double tolerance) {
  return compare(dense(dims), laid_out(dense(dims), actual), expected, tolerance);
}

// With the scalars of a plain case, and with zeros for the operands that `values` lacks.
OperandValues evaluated(const Problem& problem, OperandValues values) {
  const runner::Scalars scalars = Case{problem}.scalars();
  for (const auto& operand : runner::operands_of(problem, scalars)) {
    values.try_emplace(operand.index, operand.tensor.elements());
  }
  run_reference(problem, scalars, values);
  return values;
}

// The problem line, and the values by their label, as in "in x".
using Record = std::pair<std::string, std::map<std::string, Values>>;

std::vector<Record> read_records(const std::string& path) {
  std::vector<Record> records;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (colon != std::string::npos) {
      Values& values = records.back().second[line.substr(0, colon)];
      for (const auto word : split(std::string_view(line).substr(colon + 2), ' ')) {
        values.push_back(parse_real(word));
      }
    } else if (!line.empty() && line[0] != '#') {
      records.push_back({line, {}});
    }
  }
  return records;
}

TEST(Reference, MatchesPyTorch) {
  const auto records = read_records(GLASSDNN_TESTS_DIR "/numerical/pytorch_results.txt");
  ASSERT_FALSE(records.empty());
  for (const auto& [line, recorded] : records) {
    SCOPED_TRACE(line);
    const Problem problem = parse_problem(line);
    const runner::Scalars scalars = runner::usual_scalars(problem);
    const auto operands = runner::operands_of(problem, scalars);
    OperandValues values;
    for (const auto& operand : operands) {
      Values& elements = values[operand.index];
      elements = operand.is_read() ? recorded.at("in " + std::string(operand.name))
                                   : Values(operand.tensor.elements(), std::nan(""));
      ASSERT_EQ(std::ssize(elements), operand.tensor.elements()) << operand.name;
    }
    run_reference(problem, scalars, values);
    for (const auto& operand : operands) {
      if (!operand.is_written()) continue;
      const Values& expected = recorded.at("out " + std::string(operand.name));
      ASSERT_EQ(std::ssize(expected), operand.tensor.elements()) << operand.name;
      EXPECT_EQ(difference(operand.tensor.dims(), values[operand.index], expected, 1e-11), "")
          << operand.name;
    }
  }
}

TEST(Reference, LongSumsStayAccurate) {
  constexpr int64_t kTerms = 1 << 20;
  const Problem sum = parse_problem("bias_gradient x=fp64:1024x1x1024");
  EXPECT_EQ(evaluated(sum, {{Broadcast::kX, Values(kTerms, 0.1)}})[Broadcast::kY][0], 0.1 * kTerms);
}

// One multiplication at a time, into the operand that the pass computes.
Values convolve_by_definition(const Convolution& problem, OperandValues values) {
  using enum Convolution::Operand;
  const int result = problem.result_operand();
  values[result].assign(problem.result().elements(), 0);
  const std::array<cpu::View, 3> views{{{dense(problem.x.dims()), values[kX].data()},
                                        {dense(problem.w.dims()), values[kW].data()},
                                        {dense(problem.y.dims()), values[kY].data()}}};
  const int64_t group_filters = problem.w.dim(0) / problem.groups();
  cpu::Box{problem.y.dims()}.for_each([&](const Index& output) {
    cpu::Box filter{problem.w.dims(), {output[1]}};
    filter.extents[0] = 1;
    filter.for_each([&](const Index& weight) {
      Index input{output[0], output[1] / group_filters * problem.w.dim(1) + weight[1]};
      for (int axis = 2; axis < problem.x.rank(); ++axis) {
        const int64_t tap = problem.flips ? problem.w.dim(axis) - 1 - weight[axis] : weight[axis];
        input[axis] = output[axis] * problem.stride[axis - 2] - problem.pad[axis - 2] +
                      tap * problem.dilation[axis - 2];
        if (input[axis] < 0 || input[axis] >= problem.x.dim(axis)) return;
      }
      const std::array at{input, weight, output};
      const auto value = [&](int turn) { return views[turn % 3][at[turn % 3]]; };
      views[result].store(at[result], value(result) + value(result + 1) * value(result + 2));
    });
  });
  return values[result];
}

TEST(Reference, ConvolvesByTheDefinition) {
  for (const Case& test : general_convolutions()) {
    const auto& problem = std::get<Convolution>(test.problem);
    if (problem.has_epilogue() || test.scaled) continue;
    const Sample sample(test, Numbers::kIntegers);
    EXPECT_EQ(difference(problem.result().dims(), sample.expected.at(problem.result_operand()),
                         convolve_by_definition(problem, sample.inputs), 0),
              "")
        << describe(test);
  }
}

// The gradient of the sum of y * dy, if `backward` is right, predicts how that sum changes when an
// input of the forward pass moves a little in a random direction.
void expect_gradients(const Problem& forward, const Problem& backward,
                      const std::map<int, int>& gradient_of, int y, int dy) {
  Random random(hash_of(backward));
  OperandValues inputs;
  for (const auto& operand : Case{forward}.operands()) {
    inputs[operand.index] = random.reals(operand.tensor.elements());
  }
  const Values weights = random.reals(std::ssize(inputs[y]));
  OperandValues state = evaluated(forward, inputs);
  state[dy] = weights;
  // Only these factors leave an affine pooling's result the plain gradient.
  if (const auto* pooling = std::get_if<Pooling>(&backward);
      pooling != nullptr && pooling->is_affine) {
    const auto channels = static_cast<size_t>(pooling->factor().elements());
    state[Pooling::kDyFactor] = Values(channels, 1);
    state[Pooling::kXFactor] = state[Pooling::kTerm] = Values(channels, 0);
  }
  state = evaluated(backward, state);

  const auto dot = [](const Values& left, const Values& right) {
    return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
  };
  for (const auto& [input, gradient] : gradient_of) {
    if (!inputs.contains(input)) continue;
    constexpr double kStep = 1e-7;
    const Values direction = random.reals(std::ssize(inputs[input]));
    const auto output = [&, moving = input](double step) {
      OperandValues moved = inputs;
      for (size_t i = 0; i < direction.size(); ++i) moved[moving][i] += step * direction[i];
      return evaluated(forward, moved)[y];
    };
    Values change = output(kStep);
    // The maximum of an empty window stays at minus infinity.
    const auto subtract = [](double high, double low) { return high == low ? 0 : high - low; };
    std::ranges::transform(change, output(-kStep), change.begin(), subtract);
    EXPECT_NEAR(dot(change, weights) / (2 * kStep), dot(state[gradient], direction), 1e-5)
        << to_string(backward) << ", operand " << input;
  }
}

TEST(Reference, CausalGradientsMatchFiniteDifferences) {
  using enum CausalConvolution::Operand;
  for (const char* fields : {"x=fp64:2x3x9 w=fp64:1x3x4", "x=fp64:2x3x5 w=fp64:1x3x7 silu=1",
                             "x=fp64:2x2x3x9 w=fp64:1x2x4 projection=fp64:1x2x3x3"}) {
    const Problem forward = parse_problem(format("causal_conv fwd {}", fields));
    expect_gradients(forward, parse_problem(format("causal_conv bwd {}", fields)),
                     {{kX, kDx}, {kW, kDw}, {kBias, kDbias}, {kProjection, kDprojection}},
                     std::get<CausalConvolution>(forward).is_gated() ? kGated : kY, kDy);
  }
}

TEST(Reference, CausalConvolutionIsADepthwiseOnePaddedInFront) {
  Random random(1);
  const Values x = random.reals(2 * 3 * 9);
  const Values w = random.reals(3 * 4);
  auto causal = evaluated(parse_problem("causal_conv fwd x=fp64:2x3x9 w=fp64:1x3x4"),
                          {{CausalConvolution::kX, x}, {CausalConvolution::kW, w}});
  const Problem padded = parse_problem("conv fwd x=fp64:2x3x9 w=fp64:3x1x4 pad=3 pad_end=0");
  const Values expected = convolve_by_definition(std::get<Convolution>(padded),
                                                 {{Convolution::kX, x}, {Convolution::kW, w}});
  EXPECT_EQ(difference({2, 3, 9}, causal[CausalConvolution::kY], expected, 1e-14), "");
}

// By the forward pass's input.
std::map<int, int> gradients_of(const Problem& mapping) {
  std::map<int, int> gradients{{Mapping::kX, Mapping::kDx}};
  if (std::holds_alternative<Sampler>(mapping)) gradients[Sampler::kGrid] = Sampler::kDgrid;
  const auto* lcn = std::get_if<Lcn>(&mapping);
  if (lcn != nullptr && lcn->dmeans.present()) gradients[Lcn::kMeans] = Lcn::kDmeans;
  return gradients;
}

TEST(Reference, GradientsMatchFiniteDifferences) {
  // In a larger tensor, some step would cross a kink of a ReLU or a maximum.
  constexpr int64_t kMostElements = 10'000;
  std::map<size_t, int> checked;
  for (const Cases& cases :
       {general_convolutions(), batch_norms(), small_operations(), classic_routines()}) {
    for (const Case& test : cases) {
      const Problem& problem = test.problem;
      const auto elements = test.operands()[0].tensor.elements();
      if (test.scaled || elements > kMostElements) continue;
      if (const auto* convolution = std::get_if<Convolution>(&problem)) {
        if (convolution->pass == Convolution::Pass::kForward || convolution->has_epilogue())
          continue;
        Convolution forward = *convolution;
        forward.pass = Convolution::Pass::kForward;
        const int result = convolution->result_operand();
        expect_gradients(forward, problem, {{result, result}}, Convolution::kY, Convolution::kY);
      } else if (const auto* grid = std::get_if<AffineGrid>(&problem)) {
        using enum AffineGrid::Operand;
        if (grid->direction == Direction::kForward) continue;
        expect_gradients(AffineGrid{.theta = grid->theta, .grid = grid->grid}, problem,
                         {{kTheta, kTheta}}, kGrid, kGrid);
      } else if (const auto forward = forward_pass_of(problem); !forward) {
        continue;
      } else if (std::holds_alternative<BatchNorm>(problem)) {
        using enum BatchNorm::Operand;
        expect_gradients(*forward, problem,
                         {{kX, kDx}, {kZ, kDz}, {kScale, kScaleGradient}, {kBias, kBiasGradient}},
                         kY, kDy);
      } else {
        expect_gradients(*forward, problem, gradients_of(problem), Mapping::kY, Mapping::kDy);
      }
      ++checked[problem.index()];
    }
  }
  EXPECT_EQ(checked.size(), 9U) << "all kinds with a backward pass, but for dropout";
}

void expect_ctc_gradient(const Case& test) {
  constexpr double kStep = 1e-6;
  const Sample sample(test, Numbers::kReals);
  for (size_t i = 0; i < sample.inputs.at(Ctc::kX).size(); ++i) {
    const auto cost = [&](double step) {
      OperandValues moved = sample.inputs;
      moved[Ctc::kX][i] += step;
      const Values costs = evaluated(test.problem, moved)[Ctc::kCosts];
      return std::accumulate(costs.begin(), costs.end(), 0.0);
    };
    EXPECT_NEAR((cost(kStep) - cost(-kStep)) / (2 * kStep), sample.expected.at(Ctc::kDx)[i], 1e-7);
  }
}

TEST(Reference, CtcGradientMatchesFiniteDifferences) {
  expect_ctc_gradient({parse_problem("ctc x=fp64:9x4x3 dx=fp64:9x4x3 labels=3 softmax=1")});
  expect_ctc_gradient({parse_problem("ctc x=fp64:9x4x3 dx=fp64:9x4x3 labels=3")});
}

// With equal logits and no label repeated in a row, each of C(T + L, 2L) paths is equally likely.
TEST(Reference, CtcCountsThePathsOfALongTarget) {
  constexpr int kFrames = 700;
  constexpr int kLabels = 300;
  Values labels(kLabels);
  for (int i = 0; i < kLabels; ++i) labels[i] = 1 + i % 29;
  auto values = evaluated(
      parse_problem("ctc x=fp64:700x1x30 labels=300 softmax=1"),
      {{Ctc::kLabels, labels}, {Ctc::kLabelLengths, {kLabels}}, {Ctc::kInputLengths, {kFrames}}});
  const double log_paths = std::lgamma(kFrames + kLabels + 1) - std::lgamma(2 * kLabels + 1) -
                           std::lgamma(kFrames - kLabels + 1);
  EXPECT_NEAR(values[Ctc::kCosts][0], kFrames * std::log(30) - log_paths, 1e-8);
}

// Philox's published answer for zeros gives the draws e8d5 6627 c58d e169 ac4c bc57 dbd8 9b00.
TEST(Reference, DropoutDrawsFromPhilox) {
  for (const auto& [threshold, mask] :
       {std::pair{0x8000, 0xFD}, {0xC58D, 0x4D}, {0xE8D5, 0x01}, {0xE8D6, 0}}) {
    const Dropout problem{.x = dense({8}), .y = dense({8}), .probability = threshold / 65536.0};
    auto values = evaluated(problem, {{Dropout::kX, Values(8, 1)}});
    EXPECT_EQ(values[Dropout::kMask][0], mask);
    EXPECT_EQ(values[Dropout::kY][0], mask == 0 ? 0 : problem.scale());
    EXPECT_EQ(values[Dropout::kY][1], 0);
    EXPECT_EQ(values[Dropout::kState][2], 1) << "the count of calls";
  }
}

}  // namespace
}  // namespace glassdnn::tests
