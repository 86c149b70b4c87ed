#include "cuda/gemm_engine.h"

#include <algorithm>
#include <climits>
#include <set>

#include "cuda/engines.h"
#include "cuda/sum_parts.h"
#include "plan/selection.h"
#include "plan/sequence.h"
#include "problem/problem.h"

namespace glassdnn::cuda {
namespace {

bool may_take_steps(const auto& problem) {
  return !problem.prologue.empty() || problem.has_totals(problem.result());
}

Tensor dense_like(const Tensor& model, DataType type) {
  return dense_in_order(type, model.dims(), axis_order(model));
}

// Partial sums of a total, one after the other along an axis that is summed over.
Tensor parts_of(const Tensor& total, const Tensor& result, int64_t parts) {
  Dims dims = total.dims();
  Dims strides = Tensor::channels_first(DataType::kFloat32, dims).strides();
  int axis = 0;
  while (dims[axis] == result.dim(axis)) ++axis;
  dims[axis] = parts;
  strides[axis] = total.elements();
  return {DataType::kFloat32, dims, strides};
}

// Whether an output holds the very values that result `of_total` has.
bool stores_terms(const Expression& expression, int of_total, int of_output, DataType type) {
  const Step& step = expression.steps()[of_total];
  const bool is_same =
      of_total == of_output || (step.operation == Operator::kConvert && step.slots[0] == of_output);
  return is_same && step.type == type && !is_integer(type);
}

Expression with_results(const Expression& expression, const std::vector<int>& kept) {
  ExpressionBuilder builder;
  const std::vector<int> all = builder.splice(expression, [](const Step&) { return -1; });
  std::vector<int> results = kept;
  for (int& result : results) result = all[result];
  const Expression fewer = builder.finish(results);
  const bool is_plain = kept.size() == 1 && fewer.steps().back().operation == Operator::kSum;
  return is_plain ? Expression() : fewer;
}

}  // namespace

// A problem as a pointwise step, the engine's own kernels, and what finishes the totals.
template <class Kind>
class GemmEngine<Kind>::Division {
 public:
  Division(const Kind& problem, bool separates_prologue, bool separates_totals) : core_(problem) {
    if (separates_prologue) separate_prologue();
    if (separates_totals) separate_totals();
    variant_.separates_totals = separates_totals;
  }

  // What is left for the engine.
  const Kind& core() const { return core_; }
  const Variant& variant() const { return variant_; }

  // Completes the steps for one of the core's variants.
  Division with(const Variant& own, PartsFunction* parts, const DeviceDescription& device) const {
    Division whole = *this;
    for (int operand = Fusion::kFirstSideOutput; const Tensor& total : core_.side_outputs) {
      if (is_total(total, core_.result())) {
        whole.add_parts(total, operand, parts(core_, own.number, total, device));
      }
      ++operand;
    }
    whole.finish(own, device);
    return whole;
  }

  Launcher prepare(PrepareFunction* prepare_core, Gpu& gpu) const {
    std::vector<Launcher> steps;
    steps.reserve(before_.size() + 2 + after_.size());
    for (const Extra& extra : before_) {
      steps.emplace_back([step = extra.candidate.prepare(extra.problem, gpu)](Arguments run) {
        std::shift_left(run.scalars.begin(), run.scalars.end(), Fusion::kFirstPrologueScalar);
        step(run);
      });
    }
    steps.push_back(prepare_core(core_, variant_.number, gpu));
    if (!parts_.empty()) steps.push_back(sum_parts_launcher(parts_, gpu));
    for (const Extra& extra : after_)
      steps.push_back(unscaled(extra.candidate.prepare(extra.problem, gpu)));
    return sequence_.launcher(std::move(steps));
  }

 private:
  struct Extra {
    Problem problem;
    std::vector<Binding> bindings;
    Candidate candidate{};
  };

  // It takes the place of one of the core's operands.
  Binding temporary(int operand, const Tensor& layout) {
    extra_bytes_ += 2 * static_cast<double>(layout.span_bytes());
    return core_bindings_.emplace_back(sequence_.temporary(layout.span_bytes()).as(operand));
  }

  void separate_prologue() {
    Tensor& factor = core_.tensor(core_.first_factor());
    const Tensor dense = dense_like(factor, factor.type());
    Pointwise step{.expression = std::exchange(core_.prologue, {}),
                   .inputs = std::exchange(core_.prologue_inputs, {}),
                   .outputs = {dense}};
    step.inputs.insert(step.inputs.begin(), std::exchange(factor, dense));
    std::vector bindings{temporary(core_.first_factor(), dense).as(Pointwise::kFirstOutput),
                         Binding{Pointwise::kFirstInput, core_.first_factor()}};
    for (int k = 1; k < std::ssize(step.inputs); ++k) {
      bindings.push_back({Pointwise::kFirstInput + k, Fusion::kFirstPrologueInput + k - 1});
    }
    before_.push_back({step, bindings});
  }

  // The core stores a total's terms instead, unless one of its outputs has them already.
  void separate_totals() {
    const Tensor& result = core_.result();
    std::vector<Tensor> outputs = std::exchange(core_.side_outputs, {});
    outputs.insert(outputs.begin(), result);
    const auto operand_of = [&](int k) -> int {
      return k == 0 ? core_.result_operand() : Fusion::kFirstSideOutput + k - 1;
    };
    const std::vector<int>& steps = core_.expression.results();
    const auto holder_of = [&](int k) {
      for (int other = 0; other < std::ssize(outputs); ++other) {
        if (!is_total(outputs[other], result) &&
            stores_terms(core_.expression, steps[k], steps[other], outputs[other].type()))
          return other;
      }
      return -1;
    };
    std::vector<int> kept{0};
    for (int k = 1; k < std::ssize(outputs); ++k) {
      const int operand = operand_of(static_cast<int>(kept.size()));
      if (!is_total(outputs[k], result)) {
        core_.side_outputs.push_back(outputs[k]);
        core_bindings_.push_back({operand, operand_of(k)});
      } else if (const int holder = holder_of(k);
                 holder >= 0 &&
                 compute_type_of(outputs[holder].type()) == compute_type_of(outputs[k].type())) {
        extra_bytes_ += static_cast<double>(outputs[holder].span_bytes());
        add_total(outputs[holder], {.source = operand_of(holder)}, outputs[k], operand_of(k));
        continue;
      } else {
        const Tensor& terms =
            core_.side_outputs.emplace_back(dense_like(result, compute_type_of(outputs[k].type())));
        add_total(terms, temporary(operand, terms), outputs[k], operand_of(k));
      }
      kept.push_back(k);
    }
    core_.expression = with_results(core_.expression, kept);
  }

  void add_parts(const Tensor& total, int operand, int64_t count) {
    const Tensor partials = parts_of(total, core_.result(), count);
    const Binding place = temporary(operand, partials);
    if (total.type() != DataType::kFloat32 || !total.is_channels_first() ||
        std::max(count, total.elements()) > INT_MAX / 2)
      return add_total(partials, place, total, operand);
    const auto first = static_cast<int>(parts_bindings_.size());
    parts_bindings_.insert(parts_bindings_.end(), {place.as(first), {first + 1, operand}});
    parts_.push_back(
        {.parts = static_cast<int>(count), .columns = static_cast<int>(total.elements())});
  }

  void add_total(const Tensor& terms, const Binding& place, const Tensor& total, int operand) {
    after_.push_back({Reduction{.x = terms, .y = total, .propagates_nan = true},
                      {place.as(Reduction::kX), {Reduction::kY, operand}}});
  }

  void finish(const Variant& own, const DeviceDescription& device) {
    size_t most_bytes = own.workspace_bytes;
    const auto add = [&](std::vector<Extra>& extras, const Engine& engine) {
      for (Extra& extra : extras) {
        extra.candidate = leading_candidates({&engine}, extra.problem, device).at(0);
        most_bytes = std::max(most_bytes, extra.candidate.variant.workspace_bytes);
        sequence_.add(extra.bindings);
      }
    };
    add(before_, pointwise::general_pointwise());
    sequence_.add(core_bindings_);
    if (!parts_.empty()) sequence_.add(parts_bindings_);
    add(after_, reduction::general_reduction());
    sequence_.lay_out();
    variant_.number = own.number;
    variant_.workspace_bytes = sequence_.temporary_bytes() + most_bytes;
    variant_.uses_tensor_cores = own.uses_tensor_cores;
    if (own.predicted_microseconds == 0) return;
    variant_.predicted_microseconds =
        own.predicted_microseconds +
        pass_microseconds(std::ssize(before_) + std::ssize(after_) + (parts_.empty() ? 0 : 1),
                          extra_bytes_);
  }

  Kind core_;
  std::vector<Extra> before_, after_;
  std::vector<TotalParts> parts_;
  std::vector<Binding> core_bindings_, parts_bindings_;
  Sequence sequence_;
  double extra_bytes_ = 0;  // That the separate steps move.
  Variant variant_;
};

template <class Kind>
auto GemmEngine<Kind>::divisions_of(const Kind& problem, const DeviceDescription& device,
                                    Offer& kernels) const -> std::vector<Division> {
  const bool has_prologue = !problem.prologue.empty(),
             has_totals = problem.has_totals(problem.result());
  std::vector<Division> divisions;
  for (const bool separates_prologue : {false, true}) {
    for (const bool separates_totals : {false, true}) {
      if ((separates_prologue && !has_prologue) || (separates_totals && !has_totals)) continue;
      const Division start(problem, separates_prologue, separates_totals);
      if (parts_ == nullptr && may_take_steps(start.core())) continue;
      kernels = offer_(start.core(), device);
      for (const Variant& own : kernels.variants)
        divisions.push_back(start.with(own, parts_, device));
    }
  }
  std::ranges::stable_sort(
      divisions, {}, [](const Division& each) { return each.variant().predicted_microseconds; });
  std::set<int> seen;
  std::erase_if(divisions,
                [&](const Division& each) { return !seen.insert(each.variant().number).second; });
  return divisions;
}

template <class Kind>
bool GemmEngine<Kind>::handles(const Problem& problem) const {
  return kind_if<Kind>(problem) != nullptr;
}

template <class Kind>
Offer GemmEngine<Kind>::offer(const Problem& problem, const DeviceDescription& device) const {
  const Kind& typed = *kind_if<Kind>(problem);
  if (!may_take_steps(typed)) return offer_(typed, device);
  Offer offer;
  const std::vector<Division> divisions = divisions_of(typed, device, offer);
  offer.variants.clear();
  for (const Division& division : divisions) offer.variants.push_back(division.variant());
  return offer;
}

template <class Kind>
Launcher GemmEngine<Kind>::prepare(const Problem& problem, int variant, Device& device) const {
  const Kind& typed = *kind_if<Kind>(problem);
  auto& gpu = static_cast<Gpu&>(device);
  if (!may_take_steps(typed)) return prepare_(typed, variant, gpu);
  Offer unused;
  const std::vector<Division> divisions = divisions_of(typed, gpu.description(), unused);
  const auto number_of = [](const Division& each) { return each.variant().number; };
  return std::ranges::find(divisions, variant, number_of)->prepare(prepare_, gpu);
}

template class GemmEngine<Convolution>;
template class GemmEngine<Matmul>;

}  // namespace glassdnn::cuda
