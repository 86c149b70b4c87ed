#include "watch/nan_check.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/log.h"
#include "cuda/runtime/driver.h"
#include "plan/selection.h"

namespace glassdnn {
namespace {

std::atomic<int64_t> calls_so_far = 0;
std::atomic<bool> has_seen_any = false;

// The largest value or magnitude, or NaN if there is one. The device's own reduction finds it.
double extreme_of(Reduction::Operation operation, const Tensor& tensor, void* data, Device& device,
                  void* stream) {
  const DataType type = compute_type_of(tensor.type());
  const Problem problem =
      Reduction{.operation = operation,
                .x = tensor.at(data),
                .y = Tensor::channels_first(type, Dims::filled(tensor.rank(), 1)),
                .propagates_nan = true};
  const Candidate best = rank_candidates(problem, device).front();
  const Launcher reduce = device.prepare(std::array{Assignment{&problem, best}})[0];

  const Allocation result = device.allocate(sizeof(double), stream);
  size_t room = best.workspace_bytes() + 1;
  const Allocation scratch = device.allocate(room, stream);
  Arguments arguments{.operands = {data, result.get()},
                      .scalars = {1},
                      .workspace = scratch.get(),
                      .stream = stream};
  std::align(kWorkspaceAlignment, best.variant.workspace_bytes, arguments.workspace, room);
  device.milliseconds([&] { reduce(arguments); }, stream);

  if (device.description().kind == DeviceKind::kCpu) return load_element(type, result.get(), 0);
  alignas(double) std::array<std::byte, sizeof(double)> copy{};
  GLASSDNN_CUDA(cuMemcpy, copy.data(), result.get(), size_of(type));
  return load_element(type, copy.data(), 0);
}

// Their extents overstate what the buffers hold.
bool has_ragged_tensors(const Problem& problem) {
  const auto* attention = std::get_if<Attention>(&problem);
  const auto* copy = std::get_if<IndexedCopy>(&problem);
  return (attention != nullptr && attention->is_ragged()) ||
         (copy != nullptr && copy->mode != IndexedCopy::Mode::kPages);
}

// There it is the usual way to hide a key.
bool may_be_minus_infinity(const Problem& problem, int operand) {
  return std::holds_alternative<Attention>(problem) &&
         (operand == Attention::kBias || operand == Attention::kStats ||
          operand == Attention::kMax || operand == Attention::kSink);
}

bool has_finite_scalars(const Problem& problem, std::span<const double> scalars) {
  // Attention's later scalars are the bits of integers, and bounds that may be infinite.
  if (std::holds_alternative<Attention>(problem)) scalars = scalars.first(Attention::kSeed);
  return std::ranges::all_of(scalars, [](double scalar) { return std::isfinite(scalar); });
}

// We do not look into the reserve space, through which an earlier pass may have sent a NaN.
bool reads_reserve_space(const Problem& problem) {
  const auto* rnn = std::get_if<Rnn>(&problem);
  return rnn != nullptr && !rnn->is_forward();
}

}  // namespace

void NanCheck::run(const std::function<void()>& launch, const Arguments& arguments,
                   std::string_view caller, std::string_view plan_text) {
  const int64_t number = ++calls_so_far;
  const auto report = [&](const std::string& finding) {
    log_line(format("call {}, {}, {} | {}", number, caller, finding, plan_text));
  };
  if (has_ragged_tensors(problem_) && !is_done_.exchange(true)) {
    report("is not checked for NaN, because it has ragged tensors");
  }
  if (is_done_ || !has_finite_scalars(problem_, arguments.scalars) ||
      (has_seen_any && reads_reserve_space(problem_))) {
    return launch();
  }
  // Our waiting must not spoil a capture on another stream.
  std::optional<cuda::RelaxedCapture> relaxed;
  if (device_->description().kind == DeviceKind::kCuda) relaxed.emplace();

  const std::string before = first_fault(arguments, Use::Role::kOutput);
  launch();
  if (!before.empty()) {
    if (!has_seen_any.exchange(true)) {
      report(format("is given {}, which no checked call made", before));
    }
  } else if (const std::string after = first_fault(arguments, Use::Role::kInput); !after.empty()) {
    has_seen_any = true;
    if (!is_done_.exchange(true)) report(format("turns finite inputs into {}", after));
  }
}

std::string NanCheck::first_fault(const Arguments& arguments, Use::Role left_out) const {
  for (const auto& [operand, name, tensor, role] : uses_of(problem_, arguments.scalars)) {
    void* data = arguments.operands[operand];
    if (role == left_out || data == nullptr || is_integer(tensor.type())) continue;
    const auto operation = may_be_minus_infinity(problem_, operand) ? Reduction::Operation::kMax
                                                                    : Reduction::Operation::kAmax;
    const double extreme = extreme_of(operation, tensor, data, *device_, arguments.stream);
    if (std::isnan(extreme)) return format("NaN in {}", name);
    if (extreme == INFINITY) return format("infinity in {}", name);
  }
  return {};
}

}  // namespace glassdnn
