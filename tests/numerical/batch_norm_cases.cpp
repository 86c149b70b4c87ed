#include "base/format.h"
#include "tests/numerical/cases.h"

namespace glassdnn::tests {
namespace {

using runner::Route;
using enum BatchNorm::Operand;

constexpr auto kPasses = names_of(BatchNorm::Pass{});
constexpr std::array kLayouts{"nchw", "nhwc"};

Case norm(std::string_view pass, std::string_view x, std::string_view rest = "") {
  return {parse_problem(format("batch_norm {} x={} {}", pass, x, rest))};
}

void add_passes(Cases& cases, std::string_view x, std::string_view rest = "") {
  for (const std::string_view pass : kPasses) cases.push_back(norm(pass, x, rest));
}

void add_fused(Cases& cases, std::string_view x, bool adds) {
  cases.push_back(norm("train", x, adds ? format("relu=1 z={}", x) : "relu=1"));
  cases.push_back(norm("bwd", x, adds ? format("relu=1 dz={}", x) : "relu=1"));
}

void add_shapes(Cases& cases) {
  constexpr std::array kShapes{"1x5x1x1",    "1x1x2x1",     "2x3x5x5",     "4x8x8x8",
                               "3x24x7x7",   "5x64x14x14",  "2x72x9x11",   "4x2048x7x7",
                               "2x130x3x3",  "33x16x28x28", "2x3x97x101",  "700x40x1x1",
                               "2x12x3x5x7", "1x66000x2x2", "9x144x13x13", "6x232x15x15"};
  for (size_t i = 0; i < kShapes.size(); ++i) {
    for (const char* layout : kLayouts) {
      add_passes(cases, format("bf16:{}:{}", kShapes[i], layout));
      add_passes(cases, format("{}:{}:{}", kTypes[i % 3], kShapes[i], layout));
    }
  }
  add_passes(cases, "fp32:66000x2x1x2");
  for (const std::string_view type : kTypes) {
    add_passes(cases, format("{}:9x37x1x1", type), "per_activation=1");
  }
  add_passes(cases, "fp32:6x4x3x5", "per_activation=1");
  add_passes(cases, "fp32:6x4x3x5:nhwc", "per_activation=1");
  add_passes(cases, "fp32:6x4x3x5:nhwc", "per_activation=1 nhwc_parameters=1");
}

void add_calling_options(Cases& cases, const std::string& x) {
  for (const std::string_view pass : kPasses) {
    Case test = norm(pass, x);
    cases.push_back(changed(test, with_gaps));
    cases.push_back(changed(test, misaligned));
    test.route = Route::kLegacy;
    cases.push_back(test);
    test.scaled = true;
    cases.push_back(test);
    cases.push_back({.problem = norm(pass, x, "accumulates=1").problem, .scaled = true});
    cases.push_back({.problem = test.problem,
                     .in_place = pass == "bwd" ? Case::Alias{kDx, kDy} : Case::Alias{kY, kX}});
  }
  const Problem training = norm("train", x).problem;
  cases.push_back({.problem = training, .momentum = 1});
  cases.push_back({.problem = training, .null_operands = {kRunningMean, kRunningVariance}});
  cases.push_back({.problem = training, .null_operands = {kSavedMean, kSavedInverseDeviation}});
  cases.push_back(norm("bwd", x, "recomputes=1"));
  add_fused(cases, x, false);
  add_fused(cases, x, true);
}

void add_hard_data(Cases& cases) {
  for (const char* layout : kLayouts) {
    for (const char* x : {"fp32:8x16x30x30", "fp32:3x5x7x7", "fp16:8x16x30x30", "fp64:3x5x7x7"}) {
      const std::string tensor = format("{}:{}", x, layout);
      for (Case test : {norm("train", tensor), norm("bwd", tensor, "recomputes=1")}) {
        test.data = Data::kLargeMean;
        test.momentum = 1;
        cases.push_back(test);
      }
    }
    for (const char* x : {"fp32:1x1x2x1", "fp32:7x24x13x11", "bf16:7x24x13x11", "fp64:3x5x7x7"}) {
      cases.push_back(norm("train", format("{}:{}", x, layout)));
      cases.back().data = Data::kConstant;
    }
    // The general engine splits these channels among blocks.
    const std::string few_channels = format("fp32:4x5x90x91:{}", layout);
    for (Case test : {norm("train", few_channels), norm("infer", few_channels),
                      norm("bwd", few_channels), norm("bwd", few_channels, "recomputes=1")}) {
      test.data = Data::kOutliers;
      cases.push_back(test);
    }
    // Some channels are finite. The mean of the others may be infinite or NaN.
    for (const char* rule : {"relu=1", "relu=1 nan=1"}) {
      cases.push_back(
          {.problem = norm("train", format("fp32:2x64x1x2:{}", layout), rule).problem,
           .data = Data::kNonFinite,
           .null_operands = {kRunningMean, kRunningVariance, kSavedMean, kSavedInverseDeviation}});
    }
  }
}

}  // namespace

Cases batch_norms() {
  Cases cases;
  add_shapes(cases);
  add_calling_options(cases, "bf16:5x72x7x9:nhwc");
  add_calling_options(cases, "fp32:5x6x8x10");
  add_fused(cases, "fp16:4x64x14x14:nhwc", true);
  add_fused(cases, "fp64:3x5x7x7:nhwc", true);
  add_passes(cases, "fp32:3x8x5x6", "y=fp32:3x8x5x6:nhwc dy=fp32:3x8x5x6:nhwc");
  add_hard_data(cases);
  return cases;
}

// From 10 to 80 MB: around and beyond what all the SMs' shared memory holds.
Cases large_batch_norms() {
  Cases cases;
  for (const char* x : {"bf16:64x2048x7x7:nhwc", "bf16:96x64x56x56:nhwc", "fp32:35x72x55x55:nhwc",
                        "bf16:110x1024x7x7", "fp32:100x64x56x56", "fp32:40x3x224x223"}) {
    cases.push_back(norm("train", x));
    cases.push_back(norm("bwd", x));
  }
  add_fused(cases, "bf16:40x256x28x28:nhwc", true);
  for (const char* x : {"fp32:32x32x56x56:nhwc", "fp32:32x32x56x56"}) {
    cases.push_back(norm("infer", x));
    cases.push_back({.problem = norm("train", x).problem, .data = Data::kLargeMean, .momentum = 1});
  }
  for (Case& test : cases) test.reals_only = true;
  return cases;
}

}  // namespace glassdnn::tests
