#include "buffers.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/math.h"
#include "measures.h"

namespace glassdnn::bench {
namespace {

constexpr int kMostSets = 16;
constexpr int64_t kPlacement = 512;
// One element may be this many tolerances off, relative to the largest.
constexpr double kPeakAllowance = 4;

double tolerance_of(const Inputs& inputs) {
  constexpr std::array kByType{5e-5, 1e-12, 2e-3, 1e-2};
  const Products products = products_of(inputs.problem);
  const bool tf32 = products.allows_tf32 && products.type == DataType::kFloat32;
  double tolerance = tf32 ? 2e-3 : kByType[static_cast<size_t>(DataType::kFloat64)];
  for (const Operand& operand : inputs.operands) {
    if (is_integer(operand.tensor.type())) continue;
    tolerance = std::max(tolerance, kByType[static_cast<size_t>(operand.tensor.type())]);
  }
  // Its gradients are exponentials of sums in the thousands.
  if (const auto* ctc = std::get_if<Ctc>(&inputs.problem)) {
    tolerance =
        std::max(tolerance, 100 * kByType[static_cast<size_t>(compute_type_of(ctc->x.type()))]);
  }
  return tolerance;
}

struct Deviation {
  double by_norm = 0;
  double by_peak = 0;
  size_t worst = 0;
};

Deviation deviation_of(const std::vector<double>& values, const std::vector<double>& expected) {
  double squares = 0;
  double expected_squares = 0;
  double peak = 0;
  double expected_peak = 0;
  size_t worst = 0;
  for (size_t index = 0; index < values.size(); ++index) {
    const double difference = std::abs(values[index] - expected[index]);
    squares += difference * difference;
    expected_squares += expected[index] * expected[index];
    expected_peak = std::max(expected_peak, std::abs(expected[index]));
    if (difference <= peak) continue;
    peak = difference;
    worst = index;
  }
  if (squares == 0) return {};
  return {std::sqrt(squares / expected_squares), peak / expected_peak, worst};
}

// Expects 0 wherever the result has it, and says if that is implausibly often or seldom. The masks
// that backward passes are given keep half.
std::string excuse_dropped(const Dropout& problem, const std::vector<double>& values,
                           std::vector<double>& expected) {
  double dropped = 0;
  for (size_t index = 0; index < values.size(); ++index) {
    if (values[index] != 0) continue;
    expected[index] = 0;
    ++dropped;
  }
  const auto count = static_cast<double>(values.size());
  const bool drops_all = problem.probability == 1;
  const double share =
      problem.direction == Direction::kForward || drops_all ? problem.probability : 0.5;
  if (std::abs(dropped - share * count) <= 3 * std::sqrt(count)) return {};
  return format("it dropped {} of {} samples, not a share of {}", dropped, count, share);
}

}  // namespace

char* Arena::reserve(size_t bytes) {
  if (memory_.bytes() < bytes) {
    memory_ = {};
    memory_ = machine_.allocate(bytes);
  }
  return static_cast<char*>(memory_.data());
}

Buffers::Buffers(Machine& machine, Arena& arena, const Inputs& inputs, size_t workspace_bytes)
    : machine_(machine),
      inputs_(inputs),
      sets_(std::min<int64_t>(kMostSets, 1 + 3 * machine.cache_bytes() / inputs.bytes_moved())) {
  for (const Operand& operand : inputs.operands) {
    // A pointer has no more alignment than its tensor declares. Batch norm's parameters declare
    // none, and NVIDIA's kernels fault unless they have it all.
    const bool is_parameter =
        std::holds_alternative<BatchNorm>(inputs.problem) && operand.index >= BatchNorm::kScale;
    offsets_[operand.index] =
        set_bytes_ + (is_parameter ? 0 : operand.tensor.alignment() % kFullAlignment);
    set_bytes_ = round_up(offsets_[operand.index] + operand.tensor.span_bytes(), kPlacement);
  }
  const size_t operand_bytes = (sets_ + 1) * set_bytes_;
  base_ = arena.reserve(operand_bytes + workspace_bytes);
  workspace_ = base_ + operand_bytes;
  for (const Operand& operand : inputs.operands) fill(operand);
  for (int set = 1; set < sets_; ++set) machine.copy(base_ + set * set_bytes_, base_, set_bytes_);
}

Arguments Buffers::arguments(int set) const {
  Arguments arguments{.workspace = workspace_, .stream = machine_.stream()};
  for (const Operand& operand : inputs_.operands) {
    arguments.operands[operand.index] = data(set, operand.index);
  }
  return arguments;
}

void Buffers::fill(const Operand& operand) {
  char* target = data(0, operand.index);
  const size_t bytes = operand.tensor.span_bytes();
  if (!operand.is_read()) return machine_.poison(target, bytes);
  const std::vector<std::byte>& period = operand.pattern->bytes();
  machine_.copy(target, period.data(), std::min(bytes, period.size()));
  for (size_t filled = period.size(); filled < bytes; filled *= 2) {
    machine_.copy(target + filled, target, std::min(filled, bytes - filled));
  }
}

void Buffers::reset_outputs() {
  for (const Operand& operand : inputs_.operands) {
    if (operand.is_written()) fill(operand);
  }
}

void Buffers::poison_workspace(size_t bytes) { machine_.poison(workspace_, bytes); }

OutputSummary Buffers::summarize(const Operand& operand, bool against_baseline) {
  return machine_.summarize(operand.tensor.type(), data(0, operand.index),
                            against_baseline ? data(sets_, operand.index) : nullptr,
                            operand.tensor.span());
}

Verdict Buffers::check(const std::vector<Samples>& expected) {
  const double tolerance = tolerance_of(inputs_);
  Verdict verdict;
  const auto* dropout = std::get_if<Dropout>(&inputs_.problem);
  for (Samples samples : expected) {
    const Operand& operand = inputs_.operand(samples.operand);
    const Tensor& tensor = operand.tensor;
    const OutputSummary whole = summarize(operand, has_baseline_ && dropout == nullptr);
    const auto values = machine_.gather(tensor.type(), data(0, operand.index), samples.offsets);
    if (dropout != nullptr) verdict.fault = excuse_dropped(*dropout, values, samples.values);
    const Deviation deviation = deviation_of(values, samples.values);
    verdict.error = std::max(verdict.error, deviation.by_norm);

    const bool starts_as_nan = !operand.is_read() && !is_integer(tensor.type());
    const Bits gaps = !starts_as_nan ? 0 : tensor.span() - tensor.elements() + samples.unused;
    if (whole.non_finite > gaps) {
      verdict.fault = format("{} of {}'s {} elements are unwritten or not finite",
                             whole.non_finite - gaps, operand.name, tensor.elements());
    } else if (whole.non_finite < gaps) {
      verdict.fault = format("it wrote between the elements of {}", operand.name);
    } else if (!(deviation.by_norm < tolerance && deviation.by_peak < kPeakAllowance * tolerance)) {
      verdict.fault = format("{} has error {:.1e}; at offset {} it is {:.6g}, not {:.6g}",
                             operand.name, deviation.by_norm, samples.offsets[deviation.worst],
                             values[deviation.worst], samples.values[deviation.worst]);
    } else if (whole.largest_difference > 2 * kPeakAllowance * tolerance * whole.largest_baseline) {
      verdict.fault = format("{} is up to {:.3g} from another engine's, whose largest is {:.3g}",
                             operand.name, whole.largest_difference, whole.largest_baseline);
    }
    if (!verdict.fault.empty()) return verdict;
  }
  verdict.checksum = checksum();
  if (!std::exchange(has_baseline_, true)) {
    machine_.copy(base_ + sets_ * set_bytes_, base_, set_bytes_);
  }
  return verdict;
}

Bits Buffers::checksum() {
  Bits sum = 0;
  for (const Operand& operand : inputs_.operands) {
    if (operand.is_written()) sum += summarize(operand, false).checksum;
  }
  return sum;
}

}  // namespace glassdnn::bench
