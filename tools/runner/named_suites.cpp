// The layers of well-known networks.

#include <algorithm>
#include <iterator>

#include "base/format.h"
#include "runner/guide.h"
#include "runner/suites.h"

namespace glassdnn::runner {
namespace {

using Pass = Convolution::Pass;

struct Layer {
  int channels, filters, size, window;
  int stride = 1, count = 1, groups = 1, dilation = 1, axes = 2;
  bool padded = true;  // By half the window.
};

struct Form {
  DataType type;
  bool channels_last;
  bool tf32 = false;

  Tensor tensor(const Dims& dims) const {
    return channels_last ? Tensor::channels_last(type, dims) : Tensor::channels_first(type, dims);
  }
};

constexpr Form kBf16{DataType::kBFloat16, true};
constexpr Form kFp16{DataType::kFloat16, true};
constexpr Form kFp32{DataType::kFloat32, false};
constexpr Form kTf32{DataType::kFloat32, false, true};

constexpr Layer kResNet50[] = {
    {3, 64, 224, 7, 2, 1},    {64, 64, 56, 1, 1, 1},     {64, 64, 56, 3, 1, 3},
    {64, 256, 56, 1, 1, 4},   {256, 64, 56, 1, 1, 2},    {256, 128, 56, 1, 1, 1},
    {128, 128, 56, 3, 2, 1},  {256, 512, 56, 1, 2, 1},   {128, 512, 28, 1, 1, 4},
    {512, 128, 28, 1, 1, 3},  {128, 128, 28, 3, 1, 3},   {512, 256, 28, 1, 1, 1},
    {256, 256, 28, 3, 2, 1},  {512, 1024, 28, 1, 2, 1},  {256, 1024, 14, 1, 1, 6},
    {1024, 256, 14, 1, 1, 5}, {256, 256, 14, 3, 1, 5},   {1024, 512, 14, 1, 1, 1},
    {512, 512, 14, 3, 2, 1},  {1024, 2048, 14, 1, 2, 1}, {512, 2048, 7, 1, 1, 3},
    {2048, 512, 7, 1, 1, 2},  {512, 512, 7, 3, 1, 2}};

constexpr Layer kVgg16[] = {
    {3, 64, 224, 3, 1, 1},    {64, 64, 224, 3, 1, 1},  {64, 128, 112, 3, 1, 1},
    {128, 128, 112, 3, 1, 1}, {128, 256, 56, 3, 1, 1}, {256, 256, 56, 3, 1, 2},
    {256, 512, 28, 3, 1, 1},  {512, 512, 28, 3, 1, 2}, {512, 512, 14, 3, 1, 3}};

// Batch sizes and layers.
constexpr std::pair<int, Layer> kUnusual[] = {
    {128, {.channels = 144, .filters = 144, .size = 56, .window = 3, .groups = 144}},  // MobileNet
    {128, {.channels = 96, .filters = 96, .size = 112, .window = 3, .stride = 2, .groups = 96}},
    {128, {.channels = 672, .filters = 672, .size = 14, .window = 5, .groups = 672}},
    {128, {.channels = 96, .filters = 96, .size = 56, .window = 7, .groups = 96}},  // ConvNeXt
    {128, {.channels = 384, .filters = 384, .size = 14, .window = 7, .groups = 384}},
    {32, {.channels = 128, .filters = 128, .size = 56, .window = 31, .groups = 128}},  // RepLKNet
    {128, {.channels = 128, .filters = 128, .size = 56, .window = 3, .groups = 32}},   // ResNeXt
    {128, {.channels = 512, .filters = 512, .size = 14, .window = 3, .groups = 32}},
    {128, {.channels = 24, .filters = 144, .size = 56, .window = 1}},
    {8, {.channels = 2048, .filters = 256, .size = 65, .window = 3, .dilation = 12}},  // DeepLabV3
    {128,
     {.channels = 3, .filters = 768, .size = 224, .window = 16, .stride = 16, .padded = false}},
    {8, {.channels = 320, .filters = 320, .size = 64, .window = 3}},  // Stable Diffusion
    {2, {.channels = 128, .filters = 3, .size = 512, .window = 3}},
    {2, {.channels = 1, .filters = 32, .size = 128, .window = 3, .axes = 3}},  // 3-D U-Net
    {2, {.channels = 32, .filters = 32, .size = 128, .window = 3, .axes = 3}},
    {2, {.channels = 128, .filters = 128, .size = 32, .window = 3, .axes = 3}}};

Convolution forward_pass(const Layer& layer, int batch, Form form) {
  const auto tensor = [&](int outer, int channels, int extent) {
    Dims dims = Dims::filled(layer.axes + 2, extent);
    dims[0] = outer;
    dims[1] = channels;
    return form.tensor(dims);
  };
  const int reach = layer.dilation * (layer.window - 1) + 1;
  Convolution problem{.x = tensor(batch, layer.channels, layer.size),
                      .w = tensor(layer.filters, layer.channels / layer.groups, layer.window),
                      .stride = Dims::filled(layer.axes, layer.stride),
                      .pad = Dims::filled(layer.axes, layer.padded ? reach / 2 : 0),
                      .dilation = Dims::filled(layer.axes, layer.dilation),
                      .allows_tf32 = form.tf32};
  problem.complete();
  problem.y = form.tensor(problem.y.dims());
  return problem;
}

void add_passes(Suite& suite, const Layer& layer, int batch, Form form) {
  Convolution problem = forward_pass(layer, batch, form);
  for (const Pass pass : {Pass::kForward, Pass::kDataGradient, Pass::kFilterGradient}) {
    // A network's first layer needs no data gradient.
    if (pass == Pass::kDataGradient && layer.channels <= 3) continue;
    problem.pass = pass;
    suite.workloads.push_back({problem, layer.count});
  }
}

Suite training(const char* name, std::span<const Layer> layers, int batch, Form form) {
  Suite suite{name, true, {}};
  for (const Layer& layer : layers) add_passes(suite, layer, batch, form);
  return suite;
}

Suite resnet50_batch1() {
  Suite suite{"resnet50-batch1", true, {}};
  for (const Layer& layer : kResNet50) {
    suite.workloads.push_back({forward_pass(layer, 1, kFp16), layer.count});
  }
  return suite;
}

// Each layer with what follows it in a residual block, once batch norm is folded into it.
Suite resnet50_fused() {
  Suite suite{"resnet50-fused", true, {}};
  for (const Layer& layer : kResNet50) {
    Convolution problem = forward_pass(layer, 128, kBf16);
    problem.addend = problem.y;
    problem.bias = Tensor::channels_first(problem.type(), per_channel_dims(problem.y));
    problem.activation.kind = ActivationFunction::Kind::kRelu;
    suite.workloads.push_back({problem, layer.count});
  }
  return suite;
}

Suite unusual_convolutions() {
  Suite suite{"unusual-conv", false, {}};
  for (const auto& [batch, layer] : kUnusual) add_passes(suite, layer, batch, kBf16);
  return suite;
}

Suite batch_norms() {
  Suite suite{"batch-norm", false, {}};
  for (const Form form : {kFp16, kFp32}) {
    for (const auto& [channels, size] :
         {std::pair{64, 112}, {256, 56}, {128, 28}, {1024, 14}, {512, 7}}) {
      for (const auto pass : {BatchNorm::Pass::kTraining, BatchNorm::Pass::kBackward}) {
        BatchNorm problem{.pass = pass, .x = form.tensor({128, channels, size, size})};
        problem.complete();
        suite.workloads.push_back({problem});
      }
    }
  }
  return suite;
}

void add_line(Suite& suite, std::string_view line) {
  suite.workloads.push_back({parse_problem(line)});
}

void add_directions(Suite& suite, std::string_view kind, std::string_view fields) {
  for (const std::string_view direction : names_of(Direction{})) {
    add_line(suite, format("{} {} {}", kind, direction, fields));
  }
}

Suite memory_bound() {
  Suite suite{"memory-bound", false, {}};
  for (const Form form : {kFp16, kFp32}) {
    const auto add = [&](std::string_view kind, const Dims& dims, std::string_view fields) {
      add_directions(suite, kind, format("x={} {}", to_string(form.tensor(dims)), fields));
    };
    const Dims image{128, 64, 112, 112};
    for (const char* function : {"relu", "sigmoid", "tanh"}) {
      add("activation", image, format("act={},nan=1", function));
    }
    add("pooling", image, "window=3x3 stride=2x2 pad=1x1 nan=1");
    add("pooling", image, "window=2x2 mode=average_padded nan=1");
    add("pooling", {512, 2048, 7, 7}, "window=7x7 stride=1x1 mode=average_padded nan=1");
    add("softmax", {65536, 1000, 1, 1}, "instance=1");
    add("softmax", {2048, 50257, 1, 1}, "instance=1");
    add("softmax", {16, 21, 512, 512}, "");
    add_directions(suite, "lrn", format("x={}:256x96x55x55 strength=0.1", name_of(form.type)));
    const Form other{form.type, !form.channels_last};
    add_line(suite, format("transform x={} y={}", to_string(form.tensor(image)),
                           to_string(other.tensor(image))));
  }
  return suite;
}

Suite classic() {
  Suite suite{"classic", false, {}};
  for (const char* line : {
           "ctc x=fp32:400x32x29 dx=fp32:400x32x29 labels=100 softmax=1",     // Speech in letters.
           "ctc x=fp32:200x64x1024 dx=fp32:200x64x1024 labels=40 softmax=1",  // In word pieces.
           "ctc x=fp32:32x256x96 dx=fp32:32x256x96 labels=10 softmax=1",      // Text in images.
           "reduction add x=fp32:32x64x56x56",
           "reduction norm2 x=fp32:4096x4096 y=fp32:4096x1",
           "reduction add x=fp32:16384x1024 y=fp32:1x1024",
           "reduction max x=fp32:16384x1000 y=fp32:16384x1 indices=1",
           "reduction average x=fp32:128x256x28x28 y=fp32:1x256x1x1",
           "reduction average x=fp16:128x256x28x28:nhwc y=fp16:128x256x1x1",
           "reduction amax x=fp16:16x21x256x256 y=fp16:16x1x256x256",
       }) {
    add_line(suite, line);
  }
  add_directions(suite, "affine_grid", "grid=fp32:64x224x224x2");
  for (const char* x : {"fp32:64x3x224x224", "fp32:16x64x128x128", "fp16:32x256x32x32"}) {
    add_directions(suite, "sampler", format("x={}", x));
  }
  for (const char* fields :
       {"x=fp32:128x64x56x56", "x=fp16:32x512x3072 p=0.125", "x=fp32:256x4096"}) {
    add_directions(suite, "dropout", fields);
  }
  return suite;
}

}  // namespace

std::vector<Suite> named_suites(uint64_t seed) {
  std::vector<Suite> suites{training("resnet50-bf16", kResNet50, 128, kBf16),
                            training("resnet50-tf32", kResNet50, 128, kTf32),
                            resnet50_batch1(),
                            resnet50_fused(),
                            training("vgg16-fp16", kVgg16, 64, kFp16),
                            training("vgg16-fp32", std::span(kVgg16).subspan(3), 16, kFp32),
                            unusual_convolutions(),
                            batch_norms(),
                            memory_bound(),
                            classic()};
  std::ranges::move(network_suites(), std::back_inserter(suites));
  append_from_guides(suites, [](const auto& guide) { return guide.suites; });
  std::ranges::move(sampled_suites(seed), std::back_inserter(suites));
  return suites;
}

}  // namespace glassdnn::runner
