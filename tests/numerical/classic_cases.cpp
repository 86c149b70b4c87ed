#include "base/format.h"
#include "tests/numerical/cases.h"

namespace glassdnn::tests {
namespace {

using Words = std::initializer_list<std::string_view>;

void add_with_data(Cases& cases, Data data, std::string_view line) {
  cases.push_back({.problem = parse_problem(line), .data = data});
}

void add_in_place(Cases& cases, std::string_view line, Case::Alias alias) {
  cases.push_back({.problem = parse_problem(line), .scaled = true, .in_place = alias});
}

// The line has {0} in the place of the type.
void add_types(Cases& cases, std::string_view line) {
  for (const std::string_view type : kTypes) {
    add_line(cases, glassdnn::format(fmt::runtime(line), type));
  }
}

void add_layouts(Cases& cases, std::string_view line) {
  const Case plain{parse_problem(line)};
  cases.push_back(changed(plain, with_gaps));
  cases.push_back(changed(plain, misaligned));
}

void add_arithmetic(Cases& cases) {
  for (const std::string_view operation : Words{"add", "mul", "min", "max", "sqrt", "not"}) {
    cases.push_back({.problem = parse_problem(format("arithmetic {} a=fp32:3x5x7x9", operation)),
                     .scaled = true});
  }
  for (const std::string_view b : Words{"1x1x1x1", "1x16x1x1", "3x1x7x1", "1x16x7x8:nhwc"}) {
    add_line(cases, format("arithmetic add a=fp32:3x16x7x8 b=fp32:{}", b));
    add_line(cases, format("arithmetic mul a=fp16:3x16x7x8:nhwc b=fp16:{}", b));
  }
  add_types(cases, "arithmetic max a={0}:2x3x4x5x61 b={0}:1x3x1x5x1 accumulates=1");
  add_types(cases, "arithmetic fill y={0}:3x5x7x41");
  add_line(cases, "arithmetic add a=fp16:3x5x7x9 y=fp32:3x5x7x9");
  add_line(cases, "arithmetic add a=int8:3x8x7x9");
  add_line(cases, "arithmetic fill y=int32:3x5x7x9");
  add_calling_options(cases, "arithmetic add", "a=fp32:3x5x7x9 b=fp32:1x5x1x9");
  add_in_place(cases, "arithmetic mul a=fp32:3x5x7x9", {Arithmetic::kY, Arithmetic::kA});
  add_in_place(cases, "arithmetic add a=fp32:3x5x7x9", {Arithmetic::kY, Arithmetic::kB});
  add_layouts(cases, "arithmetic fill y=fp16:3x5x7x9");
  for (const std::string_view type : kTypes) {
    const auto line = format("arithmetic scale a={}:3x5x7x41", type);
    cases.push_back({.problem = parse_problem(line), .scaled = true});
  }
  cases.push_back(changed(cases.back(), with_gaps));
  for (const std::string_view rule : Words{"min nan=0", "min nan=1", "max nan=0", "max nan=1"}) {
    add_with_data(cases, Data::kNonFinite, format("arithmetic {} a=fp32:3x5x7x9", rule));
  }
}

void add_reductions(Cases& cases) {
  constexpr std::array kResults{"1x1x1x1", "3x5x7x1", "1x5x1x1", "3x1x7x12", "1x5x1x12"};
  size_t count = 0;
  for (const std::string_view operation : names_of(Reduction::Operation{})) {
    for (const std::string_view type : {kTypes[0], kTypes[1 + count % 3]}) {
      add_line(cases, format("reduction {0} x={1}:3x5x7x12 y={1}:{2}", operation, type,
                             kResults[count++ % kResults.size()]));
    }
  }
  for (const std::string_view y : kResults) {
    add_line(cases, format("reduction max x=fp32:3x5x7x12 y=fp32:{} indices=1", y));
    add_line(cases, format("reduction amax x=bf16:3x5x7x12:nhwc y=bf16:{}:nhwc indices=1", y));
  }
  add_line(cases, "reduction norm2 x=fp32:3x5x7x9 y=fp32:3x5x7x9");
  add_line(cases, "reduction min x=fp64:2x3x2x3x2x3x2x3 y=fp64:1x3x1x3x1x3x1x3 indices=1");
  add_line(cases, "reduction add x=fp16:3x5x7x9 y=fp32:1x5x1x1");
  add_line(cases, "reduction average x=int8:3x5x7x16 y=fp32:3x5x1x1");
  add_calling_options(cases, "reduction add", "x=fp32:3x5x7x9 y=fp32:3x1x7x1");
  add_calling_options(cases, "reduction min", "x=fp32:3x5x7x9 y=fp32:1x5x1x9 indices=1");
  for (const std::string_view rule : Words{"min nan=0", "max nan=1", "amax nan=0"}) {
    for (const std::string_view y : Words{"30x1x7x9", "30x2x1x1"}) {
      add_with_data(cases, Data::kNonFinite,
                    format("reduction {} x=fp32:30x2x7x9 y=fp32:{} indices=1", rule, y));
    }
  }
}

void add_copies(Cases& cases) {
  for (const std::string_view type : names_of(DataType{})) {
    if (type == "int64" || type == "bool" || type == "bits") continue;  // Only graphs have these.
    add_line(cases, format("transform x={0}:2x5x7x9 y={0}:2x5x7x9:nhwc", type));
    add_line(cases, format("transform x={}:2x5x7x9 y=fp32:2x5x7x9", type));
    add_with_data(cases, Data::kLargeMean, format("transform x=fp32:2x5x7x9 y={}:2x5x7x9", type));
  }
  for (const std::string_view type : Words{"fp16", "bf16", "int8"}) {
    add_with_data(cases, Data::kNonFinite, format("transform x=fp32:2x5x7x9 y={}:2x5x7x9", type));
  }
  add_line(cases, "transform x=fp32:2x5x7x9:0x9x0x1 y=fp32:2x5x7x9");
  add_types(cases, "transform x={0}:2x3x5x7 y={0}:2x8x8x9:nhwc pad=0x0x1x2");
  add_calling_options(cases, "transform", "x=fp32:3x5x7x9 y=fp32:3x5x7x9:nhwc");
  add_calling_options(cases, "transform", "x=fp32:3x5x7x9 y=fp32:4x5x9x12 pad=1x0x2x1");
  add_in_place(cases, "transform x=fp32:3x5x7x9", {Transform::kY, Transform::kX});

  add_types(cases, "im2col x={0}:2x3x9x8 window=3x3 pad=1x1");
  add_line(cases, "im2col x=fp32:2x3x9x11:nhwc window=2x3 stride=2x3 dilation=3x2 pad=2x0 flips=1");
  add_line(cases, "im2col x=fp32:2x3x4x5x6 window=2x1x3 stride=1x2x1 pad=1x0x1");
  add_line(cases, "im2col x=fp16:2x3x9x8:600x190x20x2@2 window=1x2");
}

void add_local_norms(Cases& cases) {
  for (const std::string_view type : kTypes) {
    add_directions(cases, "lrn", format("x={}:2x11x5x7 strength=2", type));
    add_directions(cases, "lcn", format("x={0}:2x2x6x7 means={0}:2x2x6x7 strength=2", type));
  }
  for (const std::string_view fields : Words{"2x7x3x4 window=1", "2x7x3x4:nhwc window=4 power=0.5",
                                             "2x5x2x3x4 window=16 bias=0.25 power=1.5"}) {
    add_directions(cases, "lrn", format("x=fp32:{} strength=2", fields));
    add_directions(cases, "lcn", format("x=fp32:{} strength=2", fields));
  }
  add_mapping_options(cases, "lrn", "x=fp32:3x9x4x5 strength=2", false);
  add_calling_options(cases, "lcn fwd", "x=fp32:2x3x6x5 means=fp32:2x3x6x5 strength=2");
  add_calling_options(cases, "lcn bwd",
                      "x=fp32:2x3x6x5 means=fp32:2x3x6x5 dmeans=fp32:2x3x6x5 window=4 strength=2");
  add_types(cases, "lcn bwd x={0}:1x2x4x5x6 means={0}:1x2x4x5x6 dmeans={0}:1x2x4x5x6 strength=9");
}

void add_dropouts(Cases& cases) {
  for (const std::string_view type : kTypes) {
    add_directions(cases, "dropout", format("x={}:3x5x7x41 p=0.25", type));
  }
  for (const std::string_view fields : Words{"1x1x1x3", "4x16x32x32", "3x5x7x9 p=0", "3x5x7x9 p=1",
                                             "3x8x7x9:nhwc", "3x8x7x9 y=fp32:3x8x7x9:nhwc"}) {
    add_directions(cases, "dropout", format("x=fp32:{}", fields));
  }
  for (const std::string_view direction : names_of(Direction{})) {
    const auto line = format("dropout {} x=fp16:3x5x7x9", direction);
    add_layouts(cases, line);
    add_in_place(cases, line, {Dropout::kY, Dropout::kX});
    add_with_data(cases, Data::kNonFinite, line);
  }
}

void add_spatial_transformers(Cases& cases) {
  for (const std::string_view type : kTypes) {
    add_directions(cases, "affine_grid", format("grid={}:3x7x9x2", type));
    add_directions(cases, "sampler", format("x={0}:2x3x7x9 y={0}:2x3x6x11", type));
  }
  for (const std::string_view grid : Words{"2x1x5x2", "2x5x1x2", "2x61x67x2", "3x7x9x2@4"}) {
    add_directions(cases, "affine_grid", format("grid=fp32:{}", grid));
  }
  for (const std::string_view fields :
       Words{"2x37x5x6:nhwc", "2x3x1x1 y=fp32:2x3x4x5", "1x2x3x2 y=fp32:1x2x40x41",
             "2x2x40x33 y=fp32:2x2x3x1"}) {
    add_directions(cases, "sampler", format("x=fp32:{}", fields));
  }
  for (const std::string_view direction : names_of(Direction{})) {
    const auto line = format("sampler {} x=fp32:2x3x7x9", direction);
    add_line(cases,
             format("sampler {0} x=fp32:2x3x4x5:200x50x11x2 y=fp32:2x3x3x3:90x1x25x7", direction));
    cases.push_back(changed({parse_problem(line)}, misaligned));
    cases.push_back({.problem = parse_problem(line), .scaled = true});
    cases.push_back({.problem = parse_problem(line + " accumulates=1"), .scaled = true});
    add_with_data(cases, Data::kNonFinite, line);
  }
}

std::string ctc_line(std::string_view x, int labels, std::string_view options = "softmax=1") {
  return format("ctc x={0} dx={0} labels={1} {2}", x, labels, options);
}

// Most samples have fewer frames than the buffer, and with many labels some have too few.
void add_ctc(Cases& cases) {
  for (const std::string_view type : kTypes)
    add_line(cases, ctc_line(format("{}:20x9x7", type), 6));
  add_line(cases, ctc_line("fp32:20x9x7", 6, ""));
  add_line(cases, ctc_line("fp32:12x19x3", 11));
  add_line(cases, ctc_line("fp32:12x19x3", 11, "softmax=1 skips=1"));
  add_line(cases, ctc_line("fp32:20x1x7", 6));
  add_line(cases, ctc_line("fp32:1x5x2", 1));
  add_line(cases, ctc_line("fp32:9x3x4", 0));
  add_line(cases, ctc_line("fp32:20x4x7:7x140x1", 6));
  add_line(cases, ctc_line("fp32:700x2x30", 300));
  add_line(cases, "ctc x=fp32:20x9x7 labels=6 softmax=1");
  add_layouts(cases, ctc_line("fp32:20x4x7", 6));
  for (const std::string& line : {ctc_line("fp32:20x9x7", 6), ctc_line("fp32:20x9x7", 6, ""),
                                  ctc_line("fp16:60x3x1500", 40)}) {
    cases.push_back({.problem = parse_problem(line), .in_place = {{Ctc::kDx, Ctc::kX}}});
  }
  add_with_data(cases, Data::kLargeMean, ctc_line("fp64:20x9x7", 6));
  add_with_data(cases, Data::kNonFinite, ctc_line("fp32:20x12x7", 6));
}

// In the sections below, sizes lie around the tuned engines' tiles and thresholds.

void add_dense_maps(Cases& cases) {
  for (const int count : {7, 4095, 4096, 4097, 100003}) {
    add_directions(cases, "activation", format("x=fp16:1x{}x1x1 act=tanh", count));
    add_directions(cases, "activation", format("x=fp32:1x{}x1x1 act=sigmoid", count / 2));
    add_directions(cases, "dropout", format("x=fp16:1x{}x1x1", count));
  }
  add_directions(cases, "activation", "x=bf16:3x16x9x9:nhwc@4 act=relu");
  add_directions(cases, "activation", "x=bf16:3x16x9x9:3240x1x360x40 act=relu");
  add_with_data(cases, Data::kNonFinite, "activation fwd x=fp16:2x8x9x9 act=relu,nan=1");
  add_with_data(cases, Data::kNonFinite, "activation fwd x=bf16:2x8x9x9 act=relu");
  for (const std::string_view dims :
       Words{"2x64x8x8", "2x63x5x13", "2x72x11x24", "2x3x40x56", "1x1000x1x3", "1x130x3x43"}) {
    for (const std::string_view type : Words{"fp16", "fp32"}) {
      add_line(cases, format("transform x={0}:{1} y={0}:{1}:nhwc", type, dims));
      add_line(cases, format("transform x={0}:{1}:nhwc y={0}:{1}", type, dims));
    }
  }
  add_line(cases, "transform x=fp64:2x72x9x8 y=fp64:2x72x9x8:nhwc");
  add_line(cases, "transform x=fp32:2x80x9x16 y=int8:2x80x9x16:nhwc");
  add_line(cases, "transform x=int8:2x80x9x16:nhwc y=bf16:2x80x9x16");
  add_calling_options(cases, "transform", "x=bf16:2x72x9x8 y=bf16:2x72x9x8:nhwc");
}

void add_softmax_lines(Cases& cases) {
  for (const std::string_view type : Words{"fp16", "fp32"}) {
    // Short rows, rows of one block, of a cluster, and of two passes.
    for (const std::string_view rows :
         Words{"1000x2", "333x8", "70x33", "37x64", "19x1000", "9x1023", "9x1025", "3x8192",
               "3x16385", "3x50257", "2x500003"}) {
      add_directions(cases, "softmax", format("x={}:{}x1x1 instance=1", type, rows));
    }
    for (const std::string_view x :
         Words{"2x21x24x24", "2x21x23x25", "2x21x23x25:nhwc", "2x300x4x8", "1x9000x2x8"}) {
      add_directions(cases, "softmax", format("x={}:{}", type, x));
    }
  }
  for (const std::string_view fields : Words{
           "bf16:9x1000x1x1@2", "fp32:3x50257x1x1@4", "bf16:5x50257x1x1 log=1", "fp64:3x20001x1x1",
           "fp32:1x2000000x1x1 log=1", "bf16:2x21x23x25:nhwc log=1", "bf16:2x21x24x24 log=1"}) {
    add_directions(cases, "softmax", format("x={}", fields));
  }
  for (const std::string_view x : Words{"fp32:70x21x1x1", "fp32:3x50257x1x1", "fp32:2x21x8x8"}) {
    add_in_place(cases, format("softmax fwd x={}", x), {Mapping::kY, Mapping::kX});
    add_in_place(cases, format("softmax bwd x={}", x), {Mapping::kDx, Mapping::kDy});
    add_directions(cases, "softmax", format("x={} accumulates=1", x));
    add_with_data(cases, Data::kLargeMean, format("softmax fwd x={}", x));
    add_with_data(cases, Data::kMasked, format("softmax fwd x={}", x));
  }
  add_with_data(cases, Data::kMasked, "softmax fwd x=fp32:2x500003x1x1 log=1");
}

void add_long_reductions(Cases& cases) {
  constexpr std::pair<const char*, const char*> kShapes[] = {
      {"1x300007x1x1", "1x1x1x1"}, {"37x1000x1x1", "37x1x1x1"},   {"5x8193x1x1", "5x1x1x1"},
      {"3001x72x1x1", "1x72x1x1"}, {"3001x33x1x1", "1x33x1x1"},   {"33x8x28x28", "1x8x1x1"},
      {"2x21x40x40", "2x1x40x40"}, {"70000x3x1x1", "70000x1x1x1"}};
  for (const auto& [x, y] : kShapes) {
    add_line(cases, format("reduction add x=fp32:{} y=fp32:{}", x, y));
    add_line(cases, format("reduction max x=fp16:{} y=fp16:{} indices=1", x, y));
  }
  add_line(cases, "reduction norm2 x=fp64:1x100003x1x1@8 accumulates=1");
  add_line(cases, "reduction average x=bf16:4x64x28x28:nhwc y=bf16:4x64x1x1");
  add_with_data(cases, Data::kNonFinite, "reduction min x=fp32:1x300007x1x1 indices=1 nan=1");
}

// The run on integers is full of ties.
void add_dense_windows(Cases& cases) {
  constexpr std::array kForms{std::pair{"fp16", "nhwc"}, std::pair{"fp32", "nchw"},
                              std::pair{"bf16", "nchw"}, std::pair{"fp32", "nhwc"}};
  for (const auto& [type, layout] : kForms) {
    const auto add = [&, t = type, l = layout](std::string_view kind, Words shapes,
                                               std::string_view fields) {
      for (const std::string_view dims : shapes) {
        add_directions(cases, kind, format("x={}:{}:{} {}", t, dims, l, fields));
      }
    };
    add("pooling", {"2x16x24x32", "2x6x27x27"}, "window=3x3 stride=2x2 pad=1x1 nan=1");
    add("pooling", {"2x16x18x32", "3x5x15x13"}, "window=2x2 mode=average_padded");
    add("pooling", {"2x16x13x18"}, "window=2x2");
    add("pooling", {"2x16x11x16"}, "window=3x3 stride=1x1 pad=1x1 mode=average");
    add("pooling", {"5x72x7x7"}, "window=7x7 mode=average_padded");
    add("pooling", {"3x10x24x24"}, "window=24x24");
    add("lrn", {"1x33x55x55", "2x96x6x8"}, "strength=2");
  }
  for (const std::string_view x : Words{"fp16:2x16x16x16:nhwc", "fp32:2x3x16x16"}) {
    for (const std::string_view window : Words{"3x3 stride=2x2 pad=1x1", "16x16"}) {
      for (const std::string_view direction : names_of(Direction{})) {
        for (const int propagates : {0, 1}) {
          add_with_data(
              cases, Data::kNonFinite,
              format("pooling {} x={} window={} nan={}", direction, x, window, propagates));
        }
      }
    }
  }
  add_mapping_options(cases, "pooling", "x=fp16:3x16x7x7 window=7x7 mode=average", false);
  add_directions(cases, "pooling", "x=fp16:65537x1x2x32 window=2x2 mode=average");
  add_directions(cases, "lrn", "x=fp32:70000x3x1x1 strength=2");
}

void add_long_sequences(Cases& cases) {
  for (const int labels : {31, 32, 1023, 1024, 1100}) {
    add_line(cases, ctc_line(format("fp32:{}x2x29", labels * 5 / 4), labels));
  }
  add_line(cases, ctc_line("fp32:12x3x5003", 4));
  add_line(cases, ctc_line("fp32:4x66000x3", 2));
  add_directions(cases, "sampler", "x=fp32:66000x1x2x2");
  add_directions(cases, "sampler", "x=fp32:2x5x130x150");
  add_directions(cases, "affine_grid", "grid=fp32:66000x2x2x2");
}

}  // namespace

Cases classic_routines() {
  Cases cases;
  add_arithmetic(cases);
  add_reductions(cases);
  add_copies(cases);
  add_local_norms(cases);
  add_dropouts(cases);
  add_spatial_transformers(cases);
  add_ctc(cases);
  return cases;
}

Cases tuned_classic_routines() {
  Cases cases;
  add_dense_maps(cases);
  add_softmax_lines(cases);
  add_long_reductions(cases);
  add_dense_windows(cases);
  add_long_sequences(cases);
  return cases;
}

}  // namespace glassdnn::tests
