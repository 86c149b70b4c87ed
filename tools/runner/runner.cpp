#include "runner/runner.h"

#include "base/error.h"
#include "cpu/cpu_device.h"
#include "cuda/gpu.h"
#include "plan/plan.h"
#include "runner/guide.h"
#include "runner/routes.h"

namespace glassdnn::runner {
namespace {

std::vector<Choice> only(const Prepared& prepared) {
  Choice choice;
  choice.prepare = [prepared] { return prepared; };
  return {choice};
}

std::vector<Choice> choices_on(Device& device, const Problem& problem, const Scalars& scalars) {
  std::vector<Choice> choices;
  for (const Candidate& candidate : rank_candidates(problem, device)) {
    const auto prepare = [=, &device] {
      const auto run = [=, plan = Plan(problem, candidate, device)](Arguments arguments) {
        arguments.scalars = scalars;
        plan.run("the runner", arguments);
      };
      return Prepared{candidate.workspace_bytes(), run};
    };
    choices.push_back({.engine = candidate.engine->number(),
                       .knobs = {{CUDNN_KNOB_TYPE_KERNEL_CFG, candidate.variant.number}},
                       .uses_tensor_cores = candidate.variant.uses_tensor_cores,
                       .prepare = prepare});
  }
  return choices;
}

template <class Kind>
constexpr bool kHasTunedEngines =
    std::is_same_v<Kind, Activation> || std::is_same_v<Kind, Pooling> ||
    std::is_same_v<Kind, Softmax> || std::is_same_v<Kind, Lrn> || std::is_same_v<Kind, Transform>;

std::vector<Choice> list(const Handle& handle, const Convolution& problem, const Scalars& scalars,
                         Route route) {
  auto choices =
      (route == Route::kFramework ? backend_choices : legacy_choices)(handle, problem, scalars);
  if (problem.type() == DataType::kFloat32 && !problem.allows_tf32) {
    std::erase_if(choices, [](const Choice& choice) { return choice.uses_tensor_cores; });
  }
  if (choices.empty()) fail(Status::kNotSupported, "the library's heuristics offer no engine");
  return choices;
}

std::vector<Choice> list(const Handle& handle, const BatchNorm& problem, const Scalars& scalars,
                         Route route) {
  return only(prepare(handle, problem, scalars, route));
}

template <class Kind>
std::vector<Choice> list(const Handle& handle, const Kind& problem, const Scalars& scalars,
                         Route /*route*/) {
  if constexpr (Guided<Kind>) {
    auto choices = guide(problem).choices(handle, problem, scalars);
    if (choices.empty()) fail(Status::kNotSupported, "the library's heuristics offer no engine");
    return choices;
  } else if constexpr (requires { prepare(handle, problem, scalars); }) {
    return only(prepare(handle, problem, scalars));
  } else {
    if constexpr (std::is_same_v<Kind, Pooling>) {
      if (problem.is_affine) {
        if (!handle.library().is_glassdnn())
          fail(Status::kNotSupported, "no call of the API is affine pooling");
        return planned_choices(handle, problem, scalars);
      }
    }
    const Prepared call{0, launcher_for(handle, problem, scalars)};
    const bool has_others =
        kHasTunedEngines<Kind> && handle.library().is_glassdnn() && handle.on_gpu();
    return has_others ? with_other_candidates(call, problem, scalars) : only(call);
  }
}

}  // namespace

std::vector<Choice> planned_choices(const Handle& handle, const Problem& problem,
                                    const Scalars& scalars) {
  return choices_on(handle.on_gpu() ? cuda::current_gpu().share_for(nullptr) : cpu::cpu_device(),
                    problem, scalars);
}

std::vector<Choice> with_other_candidates(const Prepared& first, const Problem& problem,
                                          const Scalars& scalars) {
  std::vector<Choice> choices =
      choices_on(cuda::current_gpu().share_for(nullptr), problem, scalars);
  choices[0].prepare = [first] { return first; };
  return choices;
}

std::string Choice::label() const {
  std::string text = format("{}", engine);
  for (const Knob& knob : knobs) text += format("/{}", knob.value);
  return text;
}

Runner::Runner(const Handle& handle, const Problem& problem, const Scalars& scalars, Route route)
    : operands_(operands_of(problem, scalars)),
      choices_(std::visit([&](const auto& typed) { return list(handle, typed, scalars, route); },
                          problem)) {}

Prepared Runner::prepare_first() const {
  for (size_t index = 0;; ++index) {
    try {
      return choices_[index].prepare();
    } catch (const Error& error) {
      const bool declined =
          static_cast<int>(error.status()) / 1000 == static_cast<int>(Status::kNotSupported) / 1000;
      if (!declined || index + 1 == choices_.size()) throw;
    }
  }
}

}  // namespace glassdnn::runner
