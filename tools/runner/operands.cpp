#include "runner/operands.h"

#include <algorithm>
#include <map>

#include "cpu/elements.h"
#include "cpu/operations.h"
#include "problem/uses.h"
#include "runner/fusion.h"
#include "runner/guide.h"

namespace glassdnn::runner {
namespace {

void adapt(const Convolution& problem, Uses& uses) {
  if (!blends(problem)) return;
  uses[problem.result_operand()].role = Use::Role::kBoth;
  std::erase_if(uses, [](const Use& use) { return use.index == Convolution::kAddend; });
}

void adapt(const Rnn& problem, Uses& uses) {
  constexpr std::array kGradients{Rnn::kDx, Rnn::kDy, Rnn::kDhx, Rnn::kDhy, Rnn::kDcx, Rnn::kDcy};
  std::erase_if(uses, [&](const Use& use) {
    if (use.index == Rnn::kDweights) return problem.pass != Rnn::Pass::kWeightGradient;
    return problem.is_forward() && std::ranges::count(kGradients, use.index) > 0;
  });
  for (Use& use : uses) {
    if (use.index == Rnn::kY) use.role = Use::Role::kOutput;
  }
}

bool scales_in_place(const Arithmetic& problem) {
  return problem.operation == Arithmetic::Operation::kScale;
}

Scalars usual(const Guided auto& problem) {
  const auto own = guide(problem).usual_scalars;
  return own == nullptr ? Scalars{} : own(problem);
}

Scalars usual(const Convolution& problem) {
  return with_fusion_scalars({1, problem.addend.present() ? 1.0 : 0.0, 1});
}

Scalars usual(const BatchNorm& problem) {
  return {1, problem.accumulates ? 1.0 : 0.0, 1, 0, 1e-5, 0.1};
}

Scalars usual(const Arithmetic& problem) { return {1, problem.accumulates ? 1.0 : 0.0, 1}; }

Scalars usual(const Sampler& problem) {
  const double beta = problem.accumulates ? 1 : 0;
  return {1, beta, 1, beta};
}

Scalars usual(const auto& problem) {
  if constexpr (requires { problem.accumulates; }) return {1, problem.accumulates ? 1.0 : 0.0};
  return {};
}

// The API numbers dropout's elements in the order in which the forward pass's y lies in memory.
Tensor in_mask_order(const Dropout& problem) {
  const Tensor& model = problem.direction == Direction::kForward ? problem.y : problem.x;
  std::multimap<int64_t, int, std::greater<>> axes;
  for (int axis = 0; axis < model.rank(); ++axis) axes.emplace(model.stride(axis), axis);
  const Tensor dense = Tensor::channels_first(DataType::kFloat64, model.dims());
  Dims dims;
  Dims strides;
  for (const auto& [stride, axis] : axes) {
    dims.push_back(dense.dim(axis));
    strides.push_back(dense.stride(axis));
  }
  return {dense.type(), dims, strides};
}

Problem in_float64(const Problem& problem) {
  Problem plain = with_tensors(problem, [](const Tensor& tensor) {
    if (is_bits(tensor)) return Tensor::channels_last(tensor.type(), tensor.dims());
    return Tensor::channels_first(DataType::kFloat64, tensor.dims());
  });
  const auto take_own = [&]<class Kind>(const Kind& typed) {
    if constexpr (Guided<Kind>) {
      if (const auto own = guide(typed).in_float64) plain = own(typed);
    }
  };
  std::visit(take_own, problem);
  if (auto* norm = std::get_if<BatchNorm>(&plain)) norm->channels_last_parameters = false;
  if (auto* dropout = std::get_if<Dropout>(&plain)) {
    dropout->x = dropout->y = in_mask_order(std::get<Dropout>(problem));
  }
  return plain;
}

template <class Kind>
void solve(const Kind& problem, const Arguments& arguments) {
  if constexpr (Guided<Kind>) {
    if (const auto own = guide(problem).solve) return own(problem, arguments);
  }
  cpu::run(problem, arguments);
}

void convert(const cpu::View& from, const cpu::View& to) {
  cpu::Box{to.tensor().dims()}.for_each([&](const cpu::Index& at) { to.store(at, from[at]); });
}

}  // namespace

Scalars usual_scalars(const Problem& problem) {
  return std::visit([](const auto& typed) { return usual(typed); }, problem);
}

Uses operands_of(const Problem& problem, const Scalars& scalars) {
  Uses uses = uses_of(problem, scalars);
  if (const auto* convolution = std::get_if<Convolution>(&problem)) adapt(*convolution, uses);
  if (const auto* rnn = std::get_if<Rnn>(&problem)) adapt(*rnn, uses);
  return uses;
}

bool blends(const Convolution& convolution) {
  return convolution.addend == convolution.result() && !convolution.bias.present() &&
         convolution.activation.is_identity() && convolution.expression.empty();
}

Problem with_tensors(Problem problem, const std::function<Tensor(const Tensor&)>& change) {
  const auto replace = [&](auto& value) {
    if constexpr (std::is_same_v<decltype(value), Tensor&>) {
      if (value.present()) value = change(value);
    } else if constexpr (std::is_same_v<decltype(value), std::vector<Tensor>&>) {
      for (Tensor& tensor : value) tensor = change(tensor);
    }
  };
  const auto replace_all = [&]<class Kind>(Kind& kind) {
    for_each_field<Kind>([&](auto field) { replace(kind.*field.member); });
  };
  std::visit(replace_all, problem);
  return problem;
}

void run_in_float64(const Problem& problem, const Arguments& doubles) {
  Arguments arguments = doubles;
  auto& data = arguments.operands;
  if (const auto* convolution = std::get_if<Convolution>(&problem)) {
    if (blends(*convolution)) data[Convolution::kAddend] = data[convolution->result_operand()];
  } else if (const auto* arithmetic = std::get_if<Arithmetic>(&problem)) {
    if (scales_in_place(*arithmetic)) data[Arithmetic::kA] = data[Arithmetic::kY];
  }

  // Labels, indices and masks have their own types in any problem.
  const Problem plain = in_float64(problem);
  Uses integers = operands_of(plain, doubles.scalars);
  std::erase_if(integers, [](const Use& operand) { return !is_integer(operand.tensor.type()); });
  std::map<int, std::vector<std::byte>> storage;
  const auto as_doubles = [&](const Use& operand) {
    return cpu::View(Tensor::channels_first(DataType::kFloat64, operand.tensor.dims()),
                     doubles.operands[operand.index]);
  };
  for (const Use& operand : integers) {
    storage[operand.index].resize(operand.tensor.span_bytes());
    data[operand.index] = storage[operand.index].data();
    convert(as_doubles(operand), {operand.tensor, data[operand.index]});
  }
  std::visit([&](const auto& typed) { solve(typed, arguments); }, plain);
  for (const Use& operand : integers)
    convert({operand.tensor, data[operand.index]}, as_doubles(operand));
}

}  // namespace glassdnn::runner
