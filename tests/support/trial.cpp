#include "tests/support/trial.h"

#include "base/format.h"
#include "tests/support/comparison.h"

namespace glassdnn::tests {
namespace {

std::string about(const Use& operand, const std::string& fault) {
  return fault.empty() ? "" : format("\n    {}: {}", operand.name, fault);
}

}  // namespace

Trial::Trial(const Case& test, Numbers numbers, const runner::Handle& handle)
    : tells_nan_from_infinity_(test.data != Data::kFewInfinities) {
  const bool is_glassdnn = handle.library().is_glassdnn();
  Sample sample(test, numbers);
  for (const Use& operand : test.operands()) {
    if (test.in_place && operand.index == test.in_place->input) continue;
    const bool replaces = test.in_place && operand.index == test.in_place->output;
    const auto source = sample.inputs.find(replaces ? test.in_place->input : operand.index);
    const Tensor& tensor = operand.tensor;
    // Ours gets no more alignment than the problem promises.
    const int alignment = test.overstates_alignment ? size_of(tensor.type()) : tensor.alignment();
    const GuardedMemory memory(handle.on_gpu(), tensor.span_bytes(), is_glassdnn ? alignment : 0);
    Bytes initial = source == sample.inputs.end() ? Bytes(tensor.span_bytes(), kPoison)
                                                  : laid_out(tensor, source->second);
    arguments_.operands[operand.index] = memory.data();
    if (replaces) arguments_.operands[test.in_place->input] = memory.data();

    if (operand.is_written()) {
      Values& expected = sample.expected.at(operand.index);
      const double allowed = tolerance(test, numbers, operand, expected, is_glassdnn);
      outputs_.push_back({operand, memory, std::move(initial), {}, std::move(expected), allowed});
    } else {
      memory.write(initial);
      inputs_.push_back({operand, memory, std::move(initial), {}, {}, 0});
    }
  }
}

void Trial::run(const Launcher& launcher, void* workspace) {
  for (const Buffer& output : outputs_) output.memory.write(output.initial);
  arguments_.workspace = workspace;
  launcher(arguments_);
  for (Buffer& output : outputs_) output.fetched = output.memory.snapshot();
}

std::string Trial::check_outputs() const {
  std::string faults;
  for (const Buffer& output : outputs_) {
    faults +=
        about(output.operand, compare(output.operand.tensor, output.fetched.contents,
                                      output.expected, output.tolerance, tells_nan_from_infinity_));
    faults += about(output.operand, output.fetched.damage);
  }
  return faults;
}

std::string Trial::check_repeat(const Launcher& launcher, void* workspace) {
  std::vector<Bytes> earlier;
  earlier.reserve(outputs_.size());
  for (Buffer& output : outputs_) earlier.push_back(std::move(output.fetched.contents));
  run(launcher, workspace);
  std::string faults;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i].fetched.contents == earlier[i] && outputs_[i].fetched.damage.empty()) continue;
    faults += about(outputs_[i].operand, "a second run gave other bits");
  }
  return faults.empty() ? faults : faults + check_outputs();
}

std::string Trial::check_inputs() const {
  std::string faults;
  for (const Buffer& input : inputs_) {
    const auto [contents, damage] = input.memory.snapshot();
    faults +=
        about(input.operand, contents == input.initial ? damage : "this input was overwritten");
  }
  return faults;
}

}  // namespace glassdnn::tests
