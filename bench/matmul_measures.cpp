// Single outputs of a matrix product, from the definition.

#include <algorithm>
#include <random>

#include "cpu/expression.h"
#include "measures.h"

namespace glassdnn::bench {
namespace {

constexpr double kTermBudget = 20'000'000;
constexpr double kPrologueCost = 100;  // In terms.
constexpr double kLeastSamples = 32;
constexpr double kMostSamples = 4096;

// Faults gather at edges, so each coordinate lies on one a quarter of the time.
Dims random_coordinates(const Dims& dims, std::mt19937_64& generator) {
  Dims at;
  for (const int64_t extent : dims) {
    const uint64_t kind = generator() % 8;
    at.push_back(kind == 0 ? 0 : kind == 1 ? extent - 1 : generator() % extent);
  }
  return at;
}

double element_at(const Inputs& inputs, int operand, const Dims& at) {
  const Operand& held = inputs.operand(operand);
  return held.element(offset_of(elements_of(held.tensor), at));
}

// The expression's results at one place.
std::vector<double> evaluate(const Expression& expression, std::vector<double> terms,
                             std::span<const double> scalars, const Dims& box, const Dims& at,
                             double sum = 0) {
  std::vector<double> results(expression.results().size());
  const auto views = [&](std::vector<double>& values) {
    std::vector<cpu::View> each;
    each.reserve(values.size());
    for (double& value : values)
      each.emplace_back(Tensor::channels_first(DataType::kFloat64, Dims::filled(box.size(), 1)),
                        &value);
    return each;
  };
  cpu::Index index{};
  std::ranges::copy(at, index.begin());
  cpu::Evaluator(expression, box, views(terms), scalars, views(results))(index, sum);
  return results;
}

// The values of all outputs at one place.
std::vector<double> fuse(const Fusion& fusion, const Inputs& inputs, const Dims& box,
                         const Dims& at, double sum) {
  if (fusion.expression.empty()) return {sum};
  std::vector<double> terms(fusion.inputs.size());
  for (int k = 0; k < std::ssize(terms); ++k)
    terms[k] = element_at(inputs, Fusion::kFirstInput + k, at);
  return evaluate(fusion.expression, terms, std::span(inputs.scalars).subspan(Fusion::kFirstScalar),
                  box, at, sum);
}

double value_at(const Matmul& problem, const Inputs& inputs, const Dims& at) {
  const auto limit = [&](const Tensor& limits, int operand, int64_t extent) {
    return limits.present()
               ? std::min(static_cast<int64_t>(element_at(inputs, operand, at)), extent)
               : extent;
  };
  Dims in_a = at;
  Dims in_b = at;
  for (int axis = 0; axis < problem.row_axis(); ++axis) {
    in_a[axis] /= problem.c.dim(axis) / problem.a.dim(axis);
    in_b[axis] /= problem.c.dim(axis) / problem.b.dim(axis);
  }
  in_a[problem.column_axis()] = in_b[problem.row_axis()] = 0;
  const Factor a(problem, Matmul::kA, inputs);
  const Pattern& b = *inputs.operand(Matmul::kB).pattern;
  const int64_t first_a = offset_of(problem.a, in_a);
  const int64_t first_b = offset_of(problem.b, in_b);
  const int64_t depth = limit(problem.k_limits, Matmul::kKLimits, problem.size_k());
  double sum = 0;
  for (int64_t l = 0; l < depth; ++l) {
    sum += a[first_a + l * problem.a.stride(problem.column_axis())] *
           b[first_b + l * problem.b.stride(problem.row_axis())];
  }
  if (at[problem.row_axis()] >= limit(problem.row_limits, Matmul::kRowLimits, problem.rows()) ||
      at[problem.column_axis()] >=
          limit(problem.column_limits, Matmul::kColumnLimits, problem.columns())) {
    sum = problem.padding;
  }
  const double before = problem.accumulates ? element_at(inputs, Matmul::kC, at) : 0;
  return inputs.scalars[Matmul::kAlpha] * sum + inputs.scalars[Matmul::kBeta] * before;
}

std::vector<Samples> samples(const Matmul& problem, const Inputs& inputs) {
  return product_samples(problem, Matmul::kC, inputs, static_cast<double>(problem.size_k()),
                         [&](const Dims& at) { return value_at(problem, inputs, at); });
}

// b holds weights that keep the sums near 1, where activations bend. Limits vary up to the extent.
std::vector<double> period(const Matmul& problem, const Use& operand) {
  constexpr int kPrime = 65521;
  const bool is_limit = operand.index >= Matmul::kRowLimits && operand.index <= Matmul::kKLimits;
  if (!is_limit && (operand.index != Matmul::kB || is_integer(problem.type()))) return {};
  std::mt19937_64 generator(operand.index);
  std::normal_distribution<double> weight(0, 1 / std::sqrt(problem.size_k()));
  std::vector<double> values(kPrime);
  const std::array extents{problem.rows(), problem.columns(), problem.size_k()};
  for (double& value : values) {
    value =
        is_limit
            ? static_cast<double>(1 + generator() % extents.at(operand.index - Matmul::kRowLimits))
            : weight(generator);
  }
  return values;
}

}  // namespace

double Factor::behind_prologue(int64_t offset) const {
  const Tensor& tensor = operand_->tensor;
  std::vector<double> terms{(*operand_->pattern)[offset]};
  Dims at = Dims::filled(tensor.rank(), 0);
  for (const int64_t outer : axis_order(tensor)) {
    const auto axis = static_cast<int>(outer);
    if (tensor.stride(axis) == 0) continue;
    at[axis] = offset / tensor.stride(axis);
    offset %= tensor.stride(axis);
  }
  for (int k = 0; k < std::ssize(fusion_->prologue_inputs); ++k) {
    terms.push_back(element_at(*inputs_, Fusion::kFirstPrologueInput + k, at));
  }
  const auto scalars = std::span(inputs_->scalars).subspan(Fusion::kFirstPrologueScalar);
  return Pattern(tensor.type(), evaluate(fusion_->prologue, terms, scalars, tensor.dims(), at))[0];
}

std::vector<Samples> product_samples(const Fusion& fusion, int result, const Inputs& inputs,
                                     double terms,
                                     const std::function<double(const Dims&)>& sum_at) {
  std::vector<Samples> outputs{{result, {}, {}}};
  for (int k = 0; k < std::ssize(fusion.side_outputs); ++k)
    outputs.push_back({Fusion::kFirstSideOutput + k, {}, {}});
  const Dims& box = inputs.operand(result).tensor.dims();
  if (!fusion.prologue.empty()) terms *= kPrologueCost;
  const auto count =
      static_cast<int64_t>(std::clamp(kTermBudget / terms, kLeastSamples, kMostSamples));
  std::mt19937_64 generator(count);
  for (int64_t sample = 0; sample < count; ++sample) {
    const Dims at = random_coordinates(box, generator);
    const std::vector<double> values = fuse(fusion, inputs, box, at, sum_at(at));
    for (size_t k = 0; k < outputs.size(); ++k) {
      // One element of a total would take a whole row of results. The numerical tests check those.
      if (inputs.operand(outputs[k].operand).tensor.dims() != box) continue;
      outputs[k].offsets.push_back(offset_of(inputs.operand(outputs[k].operand).tensor, at));
      outputs[k].values.push_back(values[k]);
    }
  }
  return outputs;
}

Measures<Matmul> measures(const Matmul& /*problem*/) {
  return {.period = period, .samples = samples, .products = [](const Matmul& problem) {
            return Products{problem.type(), problem.allows_tf32, problem.flops()};
          }};
}

}  // namespace glassdnn::bench
