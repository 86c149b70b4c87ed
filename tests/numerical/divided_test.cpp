#include "tests/numerical/divided.h"

#include <gtest/gtest.h>

#include "cpu/cpu_device.h"
#include "cuda/ops/attention/staged/stages.h"
#include "plan/plan.h"
#include "plan/selection.h"
#include "plan/slabs.h"
#include "problem/halves.h"
#include "tests/random/cases.h"
#include "tests/support/environment.h"
#include "tests/support/libraries.h"
#include "tests/support/trial.h"

namespace glassdnn::tests {
namespace {

using cuda::attention::Stages;

// It also validates the problem.
Launcher cpu_launcher(const Problem& problem) {
  Device& device = cpu::cpu_device();
  const auto plan = std::make_shared<Plan>(problem, rank_candidates(problem, device)[0], device);
  return [plan](const Arguments& arguments) { plan->run_with_scratch("test", arguments); };
}

void expect_right(const Case& test, const Launcher& launcher, size_t workspace_bytes) {
  for (const Numbers numbers : {Numbers::kIntegers, Numbers::kReals}) {
    const GuardedMemory workspace(/*on_gpu=*/false, workspace_bytes);
    Trial trial(test, numbers, cpu_handle());
    const auto with_scalars = [&](Arguments arguments) {
      std::ranges::copy(test.scalars(), arguments.scalars.begin());
      const auto* convolution = std::get_if<Convolution>(&test.problem);
      if (convolution != nullptr && runner::blends(*convolution)) {
        auto& data = arguments.operands;
        data[Convolution::kAddend] = data[convolution->result_operand()];
      }
      launcher(arguments);
    };
    trial.run(with_scalars, workspace.data());
    EXPECT_EQ(trial.check_outputs() + trial.check_inputs() + workspace.damage(), "")
        << describe(test);
  }
}

// Calls `check` on random cases of one kind. It says whether it could use one, as many must be.
template <class Kind>
void for_random_cases(int64_t least_percent, const std::function<bool(const Case&)>& check) {
  const int64_t count = integer_variable("GLASSDNN_TEST_RANDOM", 500);
  int64_t used = 0;
  for (int64_t seed = integer_variable("GLASSDNN_TEST_SEED", 0), left = count; left > 0; ++seed) {
    Case test = random_case(seed, Size::kSmall);
    if (!std::holds_alternative<Kind>(test.problem)) continue;
    --left;
    // Only the C API notices that.
    test.overstates_alignment = false;
    used += check(test) ? 1 : 0;
  }
  EXPECT_GE(used, count * least_percent / 100);
}

size_t work_of(const Problem& problem) {
  const auto* convolution = std::get_if<Convolution>(&problem);
  const Tensor& rows = convolution != nullptr ? convolution->y : std::get<Attention>(problem).q;
  return rows.elements();
}

// Asks for workspace in proportion to the problem, and leaves the work to the CPU device.
class HungryEngine final : public Engine {
 public:
  HungryEngine() : Engine({0, "hungry", Tier::kGeneral}) {}

  bool handles(const Problem&) const override { return true; }
  Offer offer(const Problem& problem, const DeviceDescription&) const override {
    return Offer::only(work_of(problem));
  }
  Launcher prepare(const Problem& problem, int, Device&) const override {
    return cpu_launcher(problem);
  }
};

// In as many slabs as the case allows, up to about 16.
bool check_slabs(const Case& test) {
  Device& device = cpu::cpu_device();
  const HungryEngine engine;
  for (const size_t tenths : {1, 2, 4, 7}) {
    const size_t limit = work_of(test.problem) * tenths / 10;
    const auto variant = variant_in_slabs(engine, test.problem, device.description(), limit);
    if (!variant) continue;
    EXPECT_LE(variant->workspace_bytes, limit);
    expect_right(test, prepare_in_slabs(engine, test.problem, device, limit), 0);
    return true;
  }
  return false;
}

TEST(Slabs, OfConvolutionsAreRight) { for_random_cases<Convolution>(30, check_slabs); }

TEST(Slabs, OfAttentionAreRight) { for_random_cases<Attention>(30, check_slabs); }

TEST(Slabs, OfAFilterGradientAddUpToIt) {
  for_random_cases<Convolution>(10, [](Case test) {
    auto& problem = std::get<Convolution>(test.problem);
    if (problem.pass != Convolution::Pass::kFilterGradient) return false;
    static_cast<Fusion&>(problem) = {};
    problem.addend = {};
    problem.activation = {};
    problem.w = Tensor::channels_first(sum_type_of(problem.type()), problem.w.dims());
    test = {.problem = Problem(problem), .data = test.data};

    std::vector<Slab> slabs{{test.problem}};
    for (int level = 0; level < 4; ++level) {
      for (const Slab& slab : std::exchange(slabs, {})) {
        const std::vector<Slab> halves = halves_of(slab);
        std::ranges::copy(halves.empty() ? std::vector{slab} : halves, std::back_inserter(slabs));
      }
    }
    const auto add_up = [&](const Arguments& whole) {
      for (bool is_first = true; const Slab& slab : slabs) {
        Convolution term = std::get<Convolution>(slab.problem);
        if (!std::exchange(is_first, false)) term.addend = term.w;
        Arguments own{whole.operands, {1, 1}};
        own.operands[Convolution::kAddend] = own.operands[Convolution::kW];
        for (const auto& [operand, offset] : slab.offsets)
          own.operands[operand] = static_cast<char*>(own.operands[operand]) + offset;
        cpu_launcher(term)(own);
      }
    };
    expect_right(test, add_up, 0);
    return slabs.size() > 1;
  });
}

TEST(Stages, OfRandomAttentionAreRight) {
  for_random_cases<Attention>(30, [](const Case& given) {
    const auto& drawn = std::get<Attention>(given.problem);
    if (drawn.is_paged() || drawn.is_ragged()) return false;
    Attention plain{.q = drawn.q, .k = drawn.k, .v = drawn.v, .o = drawn.o, .stats = drawn.stats};
    plain.max = drawn.max;
    plain.sum = drawn.sum;
    plain.log2_stats = drawn.log2_stats;
    plain.bias = drawn.bias;
    plain.device_scale = drawn.device_scale;
    plain.complete();
    expect_stages_right({.problem = plain, .scaled = given.scaled, .data = given.data});
    return true;
  });
}

}  // namespace

void expect_stages_right(const Case& test) {
  const auto& problem = std::get<Attention>(test.problem);
  ASSERT_EQ(Stages::why_unsupported(problem), "");
  const Stages stages(problem);
  std::vector<Launcher> steps;
  steps.reserve(stages.problems().size());
  for (const Problem& step : stages.problems()) steps.push_back(cpu_launcher(step));
  expect_right(test, stages.launcher(std::move(steps)), stages.temporary_bytes());
}

}  // namespace glassdnn::tests
