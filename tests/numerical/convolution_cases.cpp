#include "base/format.h"
#include "tests/numerical/cases.h"
#include "tests/numerical/devices.h"

namespace glassdnn::tests {
namespace {

using Pass = Convolution::Pass;
using Function = ActivationFunction::Kind;

struct Shape {
  std::string x, w, window;
};

using Shapes = std::vector<Shape>;

Convolution convolution(const Shape& shape, std::string_view type, std::string_view layout) {
  auto problem = std::get<Convolution>(parse_problem(format(
      "conv fwd x={0}:{2}:{1} w={0}:{3}:{1} {4}", type, layout, shape.x, shape.w, shape.window)));
  // An x of one channel is in both layouts, so y's does not follow from it.
  if (layout == "nhwc") problem.y = Tensor::channels_last(problem.type(), problem.y.dims());
  return problem;
}

// With `blends`, the result is its own addend.
void add_passes(Cases& cases, Case test, bool blends = false) {
  auto& problem = std::get<Convolution>(test.problem);
  for (const Pass pass : {Pass::kForward, Pass::kDataGradient, Pass::kFilterGradient}) {
    problem.pass = pass;
    if (blends) problem.addend = problem.result();
    cases.push_back(test);
  }
}

Convolution fused(Convolution problem, bool adds, DataType bias_type,
                  const ActivationFunction& activation) {
  if (adds) problem.addend = problem.result();
  problem.bias = Tensor::channels_first(bias_type, per_channel_dims(problem.result()));
  problem.activation = activation;
  return problem;
}

Shapes general_shapes() {
  return {
      {"1x1x1x1", "1x1x1x1", ""},
      {"2x3x9x8", "5x3x3x3", "pad=1x1"},
      {"2x5x11x7", "4x5x3x2", "stride=2x1 pad=1x0 flips=1"},
      {"3x70x9x9", "67x70x3x3", "stride=2x2 pad=1x1"},
      {"2x4x13x14", "3x4x4x5", "stride=3x2 pad=2x1"},
      // Strides larger than the filter, or than x, leave parts of dx at zero.
      {"2x3x10x11", "4x3x1x2", "stride=2x3"},
      {"2x3x2x1", "4x3x3x3", "stride=3x3 pad=2x2"},
      {"2x3x12x13", "4x3x3x3", "dilation=2x3 pad=2x1"},
      {"2x3x15x14", "4x3x3x3", "dilation=2x2 stride=2x3 pad=2x3 flips=1"},
      {"1x2x23x19", "3x2x4x3", "dilation=4x3 stride=6x2 pad=5x0"},
      // Groups, then depthwise with one and with two filters a channel.
      {"2x12x7x6", "9x4x3x3", "pad=1x1"},
      {"2x64x6x6", "48x32x3x3", "stride=2x2 pad=1x1"},
      {"2x19x9x9", "19x1x3x3", "pad=1x1"},
      {"2x8x10x9", "16x1x5x5", "stride=2x2 pad=2x2"},
      // Asymmetric padding, and padding so wide that some outputs see nothing else.
      {"2x3x8x8", "4x3x3x3", "stride=2x2 pad=0x1 pad_end=1x0"},
      {"2x3x4x3", "4x3x2x3", "pad=4x5 pad_end=3x6"},
      {"2x3x2x2", "2x3x7x7", "pad=3x3"},
      {"3x5x37", "6x5x5", "pad=2"},
      {"2x6x50", "4x3x4", "stride=3 dilation=2 pad=3 flips=1"},
      {"2x1x1900", "20x1x1000", "stride=100"},
      {"2x3x5x6x7", "4x3x3x3x3", "pad=1x1x1"},
      {"1x4x7x8x9", "6x2x2x3x2", "stride=2x1x3 dilation=1x2x2 pad=1x2x0 pad_end=0x1x2 flips=1"},
      // Beyond the launch grid's limit of 65,535, in images and in groups.
      {"66000x1x1x2", "2x1x1x1", ""},
      {"1x66000x1x2", "66000x1x1x2", ""},
  };
}

void add_general_epilogues(Cases& cases) {
  const Shape shape{"2x6x9x8", "10x3x3x3", "stride=2x1 pad=1x1"};
  const ActivationFunction relu{Function::kRelu};
  for (const std::string_view type : kTypes) {
    const Convolution plain = convolution(shape, type, "nchw");
    add_passes(cases, {.problem = plain, .scaled = true}, true);
    cases.push_back({.problem = fused(plain, true, plain.type(), relu), .scaled = true});
  }

  const Convolution plain = convolution(shape, "fp32", "nhwc");
  const Case full{.problem = fused(plain, true, plain.type(), relu), .scaled = true};
  cases.push_back(changed(full, with_gaps));
  for (const auto route : {runner::Route::kFramework, runner::Route::kLegacy}) {
    Case routed = full;
    routed.route = route;
    cases.push_back(routed);
    routed.in_place = {Convolution::kY, Convolution::kAddend};
    cases.push_back(routed);
    cases.push_back({fused(plain, false, plain.type(), {}), route});
    add_passes(cases, {.problem = plain, .route = route, .scaled = true});
  }
  Convolution other_layout = fused(plain, false, plain.type(), relu);
  other_layout.addend = Tensor::channels_first(plain.type(), plain.y.dims());
  cases.push_back({other_layout});

  const std::array<ActivationFunction, 6> functions{{
      {.kind = Function::kRelu, .upper = 6},
      {.kind = Function::kRelu, .lower = -1, .coefficient = 0.25},
      {.kind = Function::kSigmoid},
      {.kind = Function::kTanh},
      {.kind = Function::kElu, .coefficient = 0.5},
      {.kind = Function::kSwish, .coefficient = 1},
  }};
  for (const auto& function : functions) {
    cases.push_back({fused(plain, false, plain.type(), function)});
  }
  Convolution transposed = plain;
  transposed.pass = Pass::kDataGradient;
  cases.push_back({fused(transposed, false, plain.type(), relu)});
}

// Channel counts and pixel counts below, on and above the edges of 64-, 128- and 256-wide tiles.
Shapes tile_edge_shapes() {
  constexpr std::array kChannels{8, 24, 64, 72, 128, 136, 256, 320, 512};
  constexpr std::array<std::array<int, 3>, 11> kImages{{{1, 7, 9},
                                                        {1, 8, 8},
                                                        {1, 5, 13},
                                                        {1, 1, 127},
                                                        {2, 8, 8},
                                                        {3, 1, 43},
                                                        {1, 15, 17},
                                                        {4, 8, 8},
                                                        {1, 257, 1},
                                                        {1, 1, 1},
                                                        {7, 7, 7}}};
  constexpr std::array kFilters{1, 3, 1, 3, 5};
  Shapes shapes;
  for (size_t round = 0; round < kFilters.size(); ++round) {
    for (size_t i = 0; i < kChannels.size(); ++i) {
      const int filter = kFilters[round];
      const int filters = kChannels[(i + 2 * round) % kChannels.size()];
      const auto [batch, height, width] = kImages[shapes.size() % kImages.size()];
      shapes.push_back({format("{}x{}x{}x{}", batch, kChannels[i], height, width),
                        format("{0}x{1}x{2}x{2}", filters, kChannels[i], filter),
                        format("pad={0}x{0}", filter / 2)});
    }
  }
  return shapes;
}

Shapes window_shapes() {
  return {
      // No tap reaches x at all; then windows at the limits of TMA's offsets.
      {"300x64x1x1", "64x64x1x1", "stride=2x2 pad=1x1"},
      {"1x64x3x5", "64x64x1x1", "pad=0x127"},
      {"1x64x3x5", "64x64x1x1", "pad=0x129"},
      {"1x64x2x260", "64x64x1x3", "dilation=1x127 pad=0x127"},
      {"1x64x17x34", "64x64x2x3", "stride=8x4 pad=0x1"},
      {"1x64x3x2x33", "64x64x1x1x3", "dilation=1x1x15 pad=0x0x15"},
      {"2x64x14x14", "128x64x3x3", "stride=2x2 pad=1x1"},
      {"3x128x15x13", "136x128x3x3", "stride=2x2 pad=1x1"},
      {"2x256x14x14", "512x256x1x1", "stride=2x2"},
      {"3x72x9x11", "64x72x1x1", "stride=2x2"},
      {"2x64x17x16", "64x64x2x2", "stride=3x3"},
      {"2x64x12x12", "72x64x4x4", "stride=2x2 pad=1x1"},
      {"2x24x19x20", "64x24x5x5", "stride=3x2 pad=2x2"},
      {"2x64x16x16", "128x64x8x8", "stride=8x8"},
      {"1x64x40x31", "64x64x3x3", "stride=9x10 pad=1x1"},
      {"2x64x2x1", "64x64x3x3", "stride=3x3 pad=2x2"},
      {"2x64x11x12", "64x64x3x3", ""},
      {"2x128x9x10", "64x128x1x7", "pad=0x3"},
      {"2x64x9x10", "128x64x7x1", "pad=3x0"},
      {"2x64x13x12", "64x64x3x3", "dilation=2x3 pad=2x3"},
      {"2x64x15x14", "72x64x3x3", "dilation=2x2 stride=2x3 pad=2x1"},
      {"1x64x20x20", "64x64x3x3", "dilation=18x18 pad=18x18"},
      {"2x64x9x9", "64x64x3x3", "pad=1x1 flips=1"},
      {"2x72x10x9", "64x72x3x2", "stride=2x2 pad=1x0 flips=1"},
      {"2x64x10x10", "64x64x3x3", "stride=2x2 pad=0x0 pad_end=1x1"},
      {"2x64x5x4", "64x64x3x3", "pad=4x3 pad_end=2x5"},
      {"2x64x6x7", "64x64x1x1", "pad=1x2"},
      {"1x64x3x3", "64x64x3x3", "pad=1x140"},
      {"2x128x9x9", "256x64x3x3", "pad=1x1"},
      {"2x96x10x9", "72x32x3x3", "stride=2x2 pad=1x1"},
      {"2x64x8x8", "64x8x3x3", "pad=1x1"},
      {"2x64x9x9", "64x1x3x3", "pad=1x1"},
      {"2x60x9x9", "68x60x3x3", "pad=1x1"},
      {"3x64x150", "128x64x5", "stride=2 pad=2"},
      {"2x64x4x6x7", "64x64x3x3x3", "pad=1x1x1"},
      {"1x16x5x9x9", "72x16x1x3x3", "stride=2x2x2 pad=0x1x1"},
  };
}

// 3x3 windows of stride 1 on few channels, where a kernel can keep rows of the image on chip.
Shapes narrow_shapes() {
  constexpr std::array kImages{"5x7", "8x8", "14x14", "17x31", "28x28", "9x64", "33x65", "56x56"};
  constexpr std::array kChannels{32, 64, 128};
  Shapes shapes{{"1x64x70x150", "64x64x3x3", "pad=1x1"}, {"1x32x70x150", "32x32x3x3", ""}};
  for (size_t i = 0; i < 2 * kImages.size(); ++i) {
    const int channels = kChannels[i % 3];
    const size_t image = i % kImages.size();
    shapes.push_back({format("{}x{}x{}", image < 4 ? 3 : 1, channels, kImages[image]),
                      format("{}x{}x3x3", kChannels[(i + i / 3) % 3], channels), "pad=1x1"});
  }
  return shapes;
}

Shapes first_layer_shapes() {
  constexpr std::array kWindows{std::pair{"3x3", "pad=1x1"}, std::pair{"3x3", "stride=2x2 pad=1x1"},
                                std::pair{"7x7", "stride=2x2 pad=3x3"},
                                std::pair{"4x4", "stride=4x4"}};
  constexpr std::array kFilters{8, 32, 64, 96};
  constexpr std::array kImages{"32x32", "17x45", "28x131", "9x7", "40x64"};
  Shapes shapes{
      {"2x3x224x224", "64x3x7x7", "stride=2x2 pad=3x3"},
      {"5x3x100x97", "64x3x3x3", "pad=1x1"},
      {"1x3x63x91", "64x3x11x11", "stride=4x4 pad=2x2"},
      {"2x7x9x35", "40x7x2x3", "stride=1x3 pad=2x4"},
      {"3x24x28x28", "144x24x1x1", ""},
      {"2x16x37x56", "96x16x1x1", ""},
      {"2x13x7x9", "24x13x1x1", ""},
      {"3x24x151x147", "72x24x1x1", ""},
      {"2x72x190x181", "16x72x1x1", ""},
      {"2x96x183x181", "16x96x1x1", ""},
      {"2x16x183x181", "64x16x1x1", ""},
      {"3x8x61x45", "40x8x1x1", ""},
      {"5x24x115x117", "160x24x1x1", ""},
      // Windows start at odd elements, and their rows are a whole number of 16-byte vectors.
      {"1x1x16x23", "8x1x3x8", "pad=1x0"},
      {"40x1x32x23", "8x1x3x8", "pad=1x0"}};
  for (size_t i = 0; i < 16; ++i) {
    const size_t channels = 1 + i % 4;
    const auto [taps, window] = kWindows[i / 4];
    shapes.push_back({format("2x{}x{}", channels, kImages[i % kImages.size()]),
                      format("{}x{}x{}", kFilters[(i + i / 4) % 4], channels, taps), window});
  }
  return shapes;
}

// Several waves of tiles on 132 SMs, and sums deep enough to split many ways.
Shapes wave_shapes() {
  return {
      {"23x64x56x55", "64x64x1x1", ""},        {"12x32x57x55", "32x32x3x3", "pad=1x1"},
      {"13x64x28x28", "520x64x1x1", ""},       {"13x520x27x27", "64x520x1x1", ""},
      {"12x64x56x56", "64x64x3x3", "pad=1x1"}, {"14x64x57x57", "64x64x3x3", "stride=2x2 pad=1x1"},
      {"4x512x7x7", "512x512x3x3", "pad=1x1"}, {"3x2048x7x7", "512x2048x1x1", ""},
      {"64x8x56x56", "8x8x3x3", "pad=1x1"},
  };
}

void add_tuned_variations(Cases& cases) {
  const ActivationFunction relu{Function::kRelu};
  const Shapes shapes{{"3x72x9x11", "136x72x3x3", "pad=1x1"},
                      {"2x128x11x9", "256x128x1x1", "stride=2x2"},
                      {"2x64x19x18", "64x64x3x3", "pad=1x1"},
                      {"2x3x21x23", "64x3x7x7", "stride=2x2 pad=3x3"}};
  for (const Shape& shape : shapes) {
    const Convolution plain = convolution(shape, "bf16", "nhwc");
    add_passes(cases, {.problem = plain, .scaled = true});
    add_passes(cases, {.problem = plain, .route = runner::Route::kLegacy});
    add_passes(cases, {.problem = plain, .scaled = true}, true);
    add_passes(cases, changed({plain}, misaligned));
    Convolution sliced = std::get<Convolution>(runner::with_tensors(plain, channel_slice));
    sliced.w = plain.w;
    add_passes(cases, {sliced});

    Case full{.problem = fused(plain, true, plain.type(), relu), .scaled = true};
    cases.push_back(full);
    cases.push_back({fused(sliced, true, plain.type(), relu)});
    full.in_place = {Convolution::kY, Convolution::kAddend};
    cases.push_back(full);
    cases.push_back({fused(convolution(shape, "fp16", "nhwc"), false, DataType::kFloat32, relu)});
  }
}

// In place, and after each kind of copy.
void add_quantized(Cases& cases) {
  for (const Shape& shape : Shapes{{"1x2048x5x5", "48x2048x3x3", "pad=1x1"},
                                   {"3x80x9x11", "144x40x3x3", "pad=1x1"},
                                   {"2x128x11x9", "272x64x1x1", "stride=2x2"},
                                   {"2x3x21x23", "64x3x7x7", "stride=2x2 pad=3x3"},
                                   {"2x3x32x32", "48x3x8x8", "stride=8x8"},
                                   {"2x24x9x9", "20x24x3x3", ""}}) {
    for (const std::string_view layout : {"nhwc", "nchw"}) {
      Convolution problem = convolution(shape, "int8", layout);
      problem.y = {DataType::kInt32, problem.y.dims(), problem.y.strides()};
      cases.push_back({problem});
    }
  }
}

// What the tensor cores read in place, after a copy, or after padding.
Shapes channels_first_shapes() {
  return {
      {"3x72x14x14", "136x72x1x1", ""},
      {"2x256x12x25", "264x256x1x1", ""},
      {"5x64x7x7", "96x64x1x1", ""},
      {"2x64x14x16", "72x64x1x1", "stride=2x2"},
      {"3x64x14x14", "72x64x3x3", "pad=1x1"},
      {"3x96x7x7", "64x96x3x3", "pad=1x1 flips=1"},
      {"2x32x15x13", "40x32x3x2", "stride=2x2 pad=1x0 dilation=1x2"},
      {"2x44x9x9", "20x44x3x3", "pad=1x1"},
      {"2x35x9x9", "13x35x3x3", ""},
      {"2x3x30x28", "64x3x7x7", "stride=2x2 pad=3x3"},
      {"3x2x9x21", "24x2x2x4", "stride=1x3 pad=1x2 flips=1"},
      {"2x64x9x9", "64x32x3x3", "pad=1x1"},
      {"3x32x100", "48x32x5", "stride=2 pad=2"},
      {"2x32x4x6x6", "40x32x3x3x3", "pad=1x1x1"},
      {"2x192x4x4", "168x192x3x3", "pad=1x1"},
      {"2x30x8x8", "21x30x1x1", ""},
      {"3x32x13x14", "40x32x1x1", "stride=3x2"},
      {"2x32x5x6x8", "32x32x1x1x1", "stride=2x1x2"},
      {"2x3x32x48", "72x3x16x16", "stride=16x16"},
      {"2x1x5x9x7", "32x1x3x3x3", "pad=1x1x1 flips=1"},
      {"2x32x17x19", "3x32x3x3", "pad=1x0"},
      {"2x1x40", "24x1x5", "dilation=2 pad=3"},
      {"2x40x11x9", "1x40x2x3", "dilation=2x1 flips=1"},
      {"40x64x28x28", "64x64x3x3", "pad=1x1"},
  };
}

Cases channels_first_convolutions() {
  Cases cases;
  const ActivationFunction relu{Function::kRelu};
  size_t count = 0;
  for (Shape shape : channels_first_shapes()) {
    if (count % 3 == 1) add_passes(cases, {convolution(shape, "bf16", "nchw")});
    if (count >= 14) add_passes(cases, {convolution(shape, "fp16", "nhwc")});
    shape.window += " tf32=1";
    const Convolution plain = convolution(shape, "fp32", "nchw");
    add_passes(cases, {plain});
    if (count % 3 == 0) add_passes(cases, {convolution(shape, "fp32", "nhwc")});
    if (count % 5 == 4) add_passes(cases, {.problem = plain, .scaled = true}, true);
    if (count++ % 4 == 0) cases.push_back({fused(plain, true, plain.type(), relu)});
  }
  // Copies of both factors would fill the allowed workspace.
  for (const Shape& shape : Shapes{{"3x8x601x601", "8x8x1x1", "tf32=1"},
                                   {"1x8x1903x801", "8x8x3x1", "stride=2x1 pad=2x0 tf32=1"}}) {
    Convolution large = convolution(shape, "fp32", "nchw");
    large.pass = Pass::kFilterGradient;
    large.addend = large.w;
    cases.push_back({.problem = large, .scaled = true});
  }
  return cases;
}

// Planes and pixels that allow each length of load, and columns in one batch or several.
Cases thin_convolutions() {
  Cases cases;
  size_t count = 0;
  for (const Shape& shape : Shapes{{"3x3x40x56", "3x3x1x1", ""},
                                   {"2x1x30x34", "17x1x1x1", ""},
                                   {"5x64x118x113", "2x64x1x1", ""},
                                   {"2x11x37x41", "9x11x1x1", ""},
                                   {"300x4x4x8", "1x4x1x1", ""},
                                   {"1x8x3x6x20", "16x8x1x1x1", ""},
                                   {"3x16x9x15", "3x16x1x1", ""},
                                   {"2x6x9x15", "4x6x1x1", ""}}) {
    for (const char* type : {count % 2 == 0 ? "fp16" : "bf16", "fp32"}) {
      const Convolution plain = convolution(shape, type, "nchw");
      add_passes(cases, {plain});
      if (const Convolution last = convolution(shape, type, "nhwc"); last.y.dim(1) <= 4) {
        add_passes(cases, {last});
        if (count == 6) cases.push_back({fused(last, true, last.type(), {Function::kRelu})});
      }
      if (count == 0) cases.push_back({.problem = plain, .data = Data::kNonFinite});
      if (count % 2 == 1) cases.push_back({fused(plain, true, plain.type(), {Function::kRelu})});
      if (count == 3) add_passes(cases, {.problem = plain, .scaled = true}, true);
    }
    ++count;
  }
  return cases;
}

// Odd and even images, and channels on both sides of the blocks' edges.
Cases winograd_convolutions() {
  Cases cases;
  size_t count = 0;
  for (const Shape& shape : Shapes{{"4x64x14x14", "64x64x3x3", "pad=1x1"},
                                   {"3x61x13x19", "125x61x3x3", "pad=1x1 flips=1"},
                                   {"5x120x12x17", "56x120x3x3", "pad=0x2 pad_end=1x0"},
                                   {"40x64x2x2", "64x64x3x3", "pad=1x1"},
                                   {"9x64x40x44", "64x64x3x3", "pad=3x0"},
                                   {"1x256x14x14", "256x256x3x3", "pad=1x1"}}) {
    const Convolution plain = convolution(shape, "fp32", count % 2 == 0 ? "nchw" : "nhwc");
    add_passes(cases, {plain});
    if (count == 1) cases.push_back({fused(plain, true, plain.type(), {Function::kRelu})});
    // An infinity stays one, although the transforms subtract it from itself.
    if (count == 0) cases.push_back({.problem = plain, .data = Data::kNonFinite});
    if (count++ == 2) add_passes(cases, {.problem = plain, .scaled = true}, true);
  }
  // The staged engine: ragged tiles and pieces, several chunks, and slices of either axis.
  for (const Shape& shape : Shapes{{"9x125x19x22", "122x125x3x3", "pad=1x1 flips=1"},
                                   {"7x180x22x26", "250x180x3x3", "pad=0x2 pad_end=1x0"},
                                   {"14x512x16x16", "512x512x3x3", "pad=1x1"},
                                   {"33x560x8x8", "128x560x3x3", "pad=1x1"},
                                   {"33x128x7x8", "630x128x3x3", "pad=1x1"}}) {
    Convolution problem = convolution(shape, "fp32", count % 2 == 0 ? "nchw" : "nhwc");
    problem.pass = Convolution::Pass::kFilterGradient;
    cases.push_back({.problem = problem, .scaled = count++ % 3 == 0});
  }
  return cases;
}

// Groups of whole Hopper tiles.
Cases wide_group_convolutions() {
  Cases cases;
  for (const Shape& shape : Shapes{{"3x192x14x15", "192x64x3x3", "pad=1x1"},
                                   {"2x256x13x12", "512x128x3x3", "stride=2x2 pad=1x1"},
                                   {"2x384x9x9", "128x192x1x1", ""}}) {
    add_passes(cases, {convolution(shape, "bf16", "nhwc")});
  }
  for (const char* layout : {"nchw", "nhwc"}) {
    add_passes(cases,
               {convolution({"2x128x9x16", "256x64x3x3", "pad=1x1 tf32=1"}, "fp32", layout)});
  }
  return cases;
}

// Tiles and patches overhang these images, and copies pad them. Few filters are mirrored.
Cases convolutions_with_infinities() {
  Cases cases;
  for (const Shape& shape : Shapes{{"4x64x28x27", "64x64x3x3", "pad=1x1"},
                                   {"3x128x13x19", "128x64x3x3", "flips=1"},
                                   {"3x5x21x23", "24x5x3x3", "pad=1x1"},
                                   {"3x37x21x23", "40x37x3x3", "pad=1x1 stride=2x2"},
                                   {"3x32x21x23", "3x32x3x3", "pad=1x1"},
                                   {"3x48x7x6", "48x1x3x3", "pad=1x1"},
                                   {"3x48x21x23", "48x1x5x5", "pad=1x2 stride=2x2"},
                                   {"2x64x3x9x19", "64x8x3x3x3", "pad=1x1x1"}}) {
    for (const auto& [type, layout] :
         {std::pair("bf16", "nhwc"), {"fp16", "nchw"}, {"fp32", "nchw"}}) {
      Convolution problem = convolution(shape, type, layout);
      problem.allows_tf32 = problem.type() == DataType::kFloat32;
      add_passes(cases, {.problem = problem, .data = Data::kFewInfinities});
    }
  }
  return cases;
}

GLASSDNN_RUN_CASES(InfiniteConvolution, Gpu, convolutions_with_infinities);
GLASSDNN_RUN_CASES(WideGroupConvolution, Gpu, wide_group_convolutions);
GLASSDNN_RUN_CASES(ThinConvolution, Gpu, thin_convolutions);
GLASSDNN_RUN_CASES(WinogradConvolution, Gpu, winograd_convolutions);
GLASSDNN_RUN_CASES(ChannelsFirstConvolution, Gpu, channels_first_convolutions);

}  // namespace

Cases general_convolutions() {
  Cases cases;
  const Shapes shapes = general_shapes();
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::string_view layout = i % 2 == 0 ? "nhwc" : "nchw";
    const std::string_view other_layout = i % 2 == 0 ? "nchw" : "nhwc";
    const Convolution single = convolution(shapes[i], "fp32", layout);
    const bool fits_legacy = single.pad == single.pad_end;
    add_passes(cases, {single, fits_legacy ? runner::Route::kLegacy : runner::Route::kFramework});
    add_passes(cases, {convolution(shapes[i], kTypes[1 + i % 3], other_layout)});
    const Case awkward{convolution(shapes[i], kTypes[i % 4], i % 8 < 4 ? layout : other_layout)};
    add_passes(cases, changed(awkward, i % 3 == 2 ? misaligned : with_gaps));
  }
  for (const std::string_view layout : {"nchw", "nhwc"}) {
    Convolution problem = convolution({"2x40x9x9", "72x40x3x3", "pad=1x1 tf32=1"}, "fp32", layout);
    add_passes(cases, {problem});
    problem.allows_tf32 = false;
    add_passes(cases, {problem});
    problem.w = convolution({"2x40x9x9", "72x40x3x3", ""}, "fp32", "nchw").w;
    problem.y = Tensor::channels_last(problem.type(), problem.y.dims());
    add_passes(cases, {problem});
  }
  // The gradient of a sum arrives with strides of 0.
  for (const char* pass : {"dgrad", "wgrad"}) {
    cases.push_back({parse_problem(
        format("conv {} x=fp32:2x3x6x6 w=fp32:4x3x3x3 y=fp32:2x4x4x4:0x1x0x0", pass))});
  }
  add_general_epilogues(cases);
  return cases;
}

Cases tuned_convolutions() {
  Cases cases;
  size_t count = 0;
  for (const Shapes& shapes : {tile_edge_shapes(), window_shapes(), narrow_shapes(),
                               first_layer_shapes(), wave_shapes()}) {
    for (const Shape& shape : shapes) {
      add_passes(cases, {convolution(shape, "bf16", "nhwc")});
      if (count++ % 6 == 3) add_passes(cases, {convolution(shape, "fp16", "nhwc")});
    }
  }
  add_tuned_variations(cases);
  add_quantized(cases);
  return cases;
}

}  // namespace glassdnn::tests
