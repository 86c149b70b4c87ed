#include "base/format.h"
#include "tests/numerical/cases.h"

namespace glassdnn::tests {

constexpr auto kDirections = names_of(Direction{});

void add_line(Cases& cases, std::string_view line) { cases.push_back({parse_problem(line)}); }

void add_directions(Cases& cases, std::string_view kind, std::string_view fields) {
  for (const std::string_view direction : kDirections) {
    cases.push_back({parse_problem(format("{} {} {}", kind, direction, fields))});
  }
}

void add_calling_options(Cases& cases, std::string_view head, std::string_view fields) {
  const Case plain{parse_problem(format("{} {}", head, fields))};
  cases.push_back(changed(plain, with_gaps));
  cases.push_back(changed(plain, misaligned));
  cases.push_back({.problem = plain.problem, .scaled = true});
  cases.push_back(
      {.problem = parse_problem(format("{} {} accumulates=1", head, fields)), .scaled = true});
}

void add_mapping_options(Cases& cases, std::string_view kind, std::string_view fields,
                         bool works_in_place) {
  for (const std::string_view direction : kDirections) {
    add_calling_options(cases, format("{} {}", kind, direction), fields);
  }
  if (!works_in_place) return;
  add_directions(cases, kind, fields);
  cases.end()[-2].in_place = {Mapping::kY, Mapping::kX};
  cases.end()[-1].in_place = {Mapping::kDx, Mapping::kDy};
}

namespace {

void add_activations(Cases& cases) {
  constexpr std::array kFunctions{"relu", "relu,upper=0.75",     "sigmoid",
                                  "tanh", "elu,coefficient=0.5", "swish,coefficient=1.5"};
  for (size_t i = 0; i < kFunctions.size(); ++i) {
    add_directions(cases, "activation", format("x=fp32:3x5x7x9 act={}", kFunctions[i]));
    add_directions(cases, "activation",
                   format("x={}:2x16x33x9:nhwc act={}", kTypes[1 + i % 3], kFunctions[i]));
  }
  add_directions(cases, "activation", "x=fp32:70000x3x1x2x2 act=relu");
  add_directions(cases, "activation", "x=fp32:2x3x4x5 y=fp32:2x3x4x5:nhwc act=relu");
  add_mapping_options(cases, "activation", "x=fp32:3x5x7x9 act=relu", true);
  for (const char* function : {"relu", "relu,nan=1", "relu,upper=1,nan=1", "tanh", "sigmoid"}) {
    cases.push_back(
        {.problem = parse_problem(format("activation fwd x=fp32:2x3x9x9 act={}", function)),
         .data = Data::kNonFinite});
  }
}

void add_poolings(Cases& cases) {
  constexpr std::array kShapes{
      std::pair{"2x3x8x8", "window=2x2"},
      std::pair{"2x8x13x11", "window=3x3 stride=2x2 pad=1x1"},
      std::pair{"3x16x7x7", "window=7x7"},
      std::pair{"2x3x9x10", "window=2x3 stride=3x1 pad=1x2"},
      std::pair{"2x3x5x6x7", "window=2x3x2 stride=1x2x3 pad=1x1x0"},
      std::pair{"66000x1x2x4", "window=2x2"},
  };
  size_t count = 0;
  for (const std::string_view mode : names_of(Pooling::Mode{})) {
    for (const auto& [x, window] : kShapes) {
      const std::string_view type = count % 2 == 0 ? "fp32" : kTypes[1 + count / 2 % 3];
      const char* layout = count++ % 5 < 2 ? "nhwc" : "nchw";
      add_directions(cases, "pooling",
                     format("x={}:{}:{} mode={} {}", type, x, layout, mode, window));
    }
    add_mapping_options(cases, "pooling",
                        format("x=fp32:2x3x9x8 mode={} window=3x3 stride=2x2 pad=1x1", mode),
                        false);
  }
  for (const char* fields :
       {"fp16:3x24x19x18:nhwc window=3x3 stride=2x2 pad=1x1", "bf16:2x16x9x12:nhwc window=2x2",
        "fp32:2x6x9x8:nhwc window=3x2 stride=1x1", "fp32:2x8x9x8:nhwc window=2x2 stride=3x3",
        "fp16:2x8x3x3:nhwc window=3x3", "fp64:2x3x9x8 window=2x2"}) {
    add_line(cases, format("pooling bwd x={} nan=1 affine=1", fields));
  }
  add_directions(cases, "pooling", "x=fp32:2x3x8x8 y=fp32:2x3x3x2 window=2x2");
  for (const std::string_view mode : names_of(Pooling::Mode{})) {
    add_directions(cases, "pooling",
                   format("x=fp32:2x3x6x8 y=fp32:2x3x3x4 window=3x3 stride=2x2 mode={}", mode));
    add_directions(
        cases, "pooling",
        format("x=fp32:2x3x4x4 y=fp32:2x3x3x3 window=3x3 stride=2x2 pad=1x1 mode={}", mode));
  }
  // The outermost windows hold nothing but padding.
  add_directions(cases, "pooling", "x=fp32:2x3x4x5 window=2x2 pad=2x3");
  add_directions(cases, "pooling", "x=fp32:2x3x4x5 window=2x2 pad=2x3 mode=average");
  for (const char* rule : {"nan=0", "nan=1"}) {
    const auto line = format("pooling fwd x=fp32:2x3x12x12 window=3x3 {}", rule);
    cases.push_back({.problem = parse_problem(line), .data = Data::kNonFinite});
  }
}

void add_softmaxes(Cases& cases) {
  constexpr std::array kShapes{"5x1x1x1",       "33x10x1x1",  "3x1000x1x1", "2x7x5x3",
                               "2x33x4x5:nhwc", "2x5003x1x2", "66000x3x1x1"};
  constexpr std::array kModes{"", "log=1", "instance=1", "log=1 instance=1"};
  for (size_t i = 0; i < kShapes.size(); ++i) {
    add_directions(cases, "softmax", format("x=fp32:{} {}", kShapes[i], kModes[i % 4]));
    add_directions(cases, "softmax",
                   format("x={}:{} {}", kTypes[1 + i % 3], kShapes[i], kModes[(i + 3) % 4]));
  }
  add_mapping_options(cases, "softmax", "x=fp32:3x11x2x3", true);
  for (const char* mode : {"", "log=1"}) {
    cases.push_back({.problem = parse_problem(format("softmax fwd x=fp32:4x10x1x1 {}", mode)),
                     .data = Data::kLargeMean});
  }
}

void add_broadcasts(Cases& cases) {
  for (const char* x : {"1x1x1x1", "1x5x1x1", "1x5x7x9", "3x1x7x1", "3x5x7x9"}) {
    for (const char* layout : {"nchw", "nhwc"}) {
      cases.push_back(
          {parse_problem(format("add x=fp32:{} y=fp32:3x5x7x9:{} accumulates=1", x, layout))});
    }
  }
  for (const std::string_view type : kTypes) {
    cases.push_back(
        {parse_problem(format("add x={0}:1x16x1x1x1 y={0}:2x16x3x4x5:nhwc accumulates=1", type))});
    for (const char* x : {"1x1x1x1", "3x5x7x9", "40x72x14x14:nhwc", "9x3x60x61", "2x6x3x4x5"}) {
      cases.push_back({parse_problem(format("bias_gradient x={}:{}", type, x))});
    }
  }
  cases.push_back({parse_problem("bias_gradient x=fp32:2x66000x1x1")});
  cases.push_back({parse_problem("bias_gradient x=bf16:9x8x5x5:nhwc y=fp32:1x8x1x1")});
  add_calling_options(cases, "add", "x=fp32:1x5x1x1 y=fp32:3x5x7x9");
  add_calling_options(cases, "bias_gradient", "x=fp32:3x5x7x9");
}

}  // namespace

Cases small_operations() {
  Cases cases;
  add_activations(cases);
  add_poolings(cases);
  add_softmaxes(cases);
  add_broadcasts(cases);
  return cases;
}

}  // namespace glassdnn::tests
