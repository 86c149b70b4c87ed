#include "cpu/expression.h"
#include "measures.h"

namespace glassdnn::bench {
namespace {

// Elements from all over the box, since indices and random numbers depend on the place.
std::vector<Samples> samples(const Pointwise& problem, const Inputs& inputs) {
  constexpr int64_t kSamples = 4096;
  // Each operand is one element here, and holds it in a double's room.
  std::array<double, Pointwise::kFirstOutput + Expression::kMaxResults> elements{};
  std::vector<cpu::View> read;
  std::vector<cpu::View> written;
  std::vector<Samples> outputs;
  for (const Operand& operand : inputs.operands) {
    const DataType type = operand.tensor.type();
    const bool is_rounded = operand.is_written() && is_integer(type) && !is_bits(operand.tensor);
    (operand.is_read() ? read : written)
        .emplace_back(Tensor::channels_first(is_rounded ? type : DataType::kFloat64, {1}),
                      &elements[operand.index]);
    if (operand.is_written()) outputs.push_back({operand.index, {}, {}});
  }
  const cpu::Evaluator evaluate(problem.expression, problem.dims(), read, inputs.scalars, written);

  const cpu::Box box{problem.dims()};
  const int64_t count = std::min(box.size(), kSamples);
  for (int64_t sample = 0; sample < count; ++sample) {
    const cpu::Index at = box[sample * ((box.size() / count - 1) | 1)];
    const auto offset = [&](const Operand& operand) {
      return cpu::View(elements_of(operand.tensor), nullptr).offset(at);
    };
    for (const Operand& operand : inputs.operands) {
      if (operand.is_read()) elements[operand.index] = operand.element(offset(operand));
    }
    evaluate(at);
    for (size_t k = 0; k < outputs.size(); ++k) {
      // A byte of bits would take eight places. The numerical tests check those.
      const Operand& output = inputs.operand(outputs[k].operand);
      if (is_bits(output.tensor)) continue;
      outputs[k].offsets.push_back(offset(output));
      outputs[k].values.push_back(written[k][at]);
    }
  }
  return outputs;
}

}  // namespace

Measures<Pointwise> measures(const Pointwise& /*problem*/) { return {.samples = samples}; }

}  // namespace glassdnn::bench
