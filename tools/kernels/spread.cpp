#include "kernels/spread.h"

#include "base/format.h"
#include "runner/guide.h"

namespace glassdnn::kernels {
namespace {

using Problems = std::vector<Problem>;
using Words = std::initializer_list<std::string_view>;

struct Form {
  std::string_view type, layout, options;

  std::string tensor(std::string_view dims) const { return format("{}:{}:{}", type, dims, layout); }
};

constexpr std::array<Form, 7> kCommonForms{{{"bf16", "nhwc"},
                                            {"fp16", "nhwc"},
                                            {"bf16", "nchw"},
                                            {"fp16", "nchw"},
                                            {"fp32", "nhwc", "tf32=1"},
                                            {"fp32", "nchw", "tf32=1"},
                                            {"fp32", "nchw"}}};
constexpr std::array<Form, 5> kRareForms{
    {{"bf16", "nhwc"}, {"fp16", "nhwc"}, {"fp16", "nchw@2"}, {"fp32", "nhwc"}, {"fp64", "nchw"}}};

struct Layer {
  int channels, filters, size, window;
  int stride = 1, groups = 1;
};

void add_passes(Problems& problems, const Form& form, std::string_view x, std::string_view w,
                std::string_view options) {
  for (const std::string_view pass : Words{"fwd", "dgrad", "wgrad"}) {
    problems.push_back(parse_problem(format("conv {} x={} w={} {} {}", pass, form.tensor(x),
                                            form.tensor(w), form.options, options)));
  }
}

void add_layer(Problems& problems, const Form& form, int batch, const Layer& layer) {
  add_passes(problems, form, format("{0}x{1}x{2}x{2}", batch, layer.channels, layer.size),
             format("{0}x{1}x{2}x{2}", layer.filters, layer.channels / layer.groups, layer.window),
             format("stride={0}x{0} pad={1}x{1}", layer.stride, layer.window / 2));
}

// A network's stages halve the image and double the channels.
void add_network(Problems& problems, const Form& form, int batch, int image) {
  for (const int window : {3, 7}) {
    for (const int stride : {1, 2})
      add_layer(problems, form, batch, {3, 64, image, window, stride});
  }
  for (int channels = 32, size = image / 2; channels <= 512; channels *= 2, size /= 2) {
    for (const Layer& layer : {Layer{channels, channels, size, 3},
                               {channels, 2 * channels, size, 3, 2},
                               {channels, 4 * channels, size, 1},
                               {4 * channels, channels, size, 1},
                               {2 * channels, 4 * channels, size, 1, 2},
                               {channels, channels, size, 3, 1, channels}}) {
      add_layer(problems, form, batch, layer);
    }
    for (const std::string_view pass : Words{"train", "infer", "bwd"}) {
      const std::string x = form.tensor(format("{0}x{1}x{2}x{2}", batch, 2 * channels, size));
      problems.push_back(parse_problem(format("batch_norm {} x={}", pass, x)));
    }
  }
}

// Bottleneck blocks after a 7x7 layer, each convolution with its batch norm.
void add_residual_network(Problems& problems, const Form& form, int batch) {
  const auto add = [&](const Layer& layer) {
    add_layer(problems, form, batch, layer);
    const std::string y =
        form.tensor(format("{0}x{1}x{2}x{2}", batch, layer.filters, layer.size / layer.stride));
    for (const std::string_view pass : Words{"train", "bwd"}) {
      problems.push_back(parse_problem(format("batch_norm {} x={}", pass, y)));
    }
  };
  add({3, 64, 224, 7, 2});
  for (int inputs = 64, width = 64, size = 56; width <= 512; inputs = 4 * width, width *= 2) {
    const int stride = width == 64 ? 1 : 2;
    add({inputs, width, size, 1});
    add({width, width, size, 3, stride});
    add({inputs, 4 * width, size, 1, stride});
    size /= stride;
    add({width, 4 * width, size, 1});
    add({4 * width, width, size, 1});
    add({width, width, size, 3});
  }
}

// Each line's {0} is a 4-D tensor, and its {1} has one value for each of that tensor's channels.
void add_lines(Problems& problems, const Form& form, Words lines) {
  for (const std::string_view line : lines) {
    problems.push_back(parse_problem(
        glassdnn::format(fmt::runtime(line), form.tensor("32x64x28x28"), form.tensor("1x64x1x1"))));
  }
}

// What networks ask of the routines that move memory.
void add_classic_layers(Problems& problems, const Form& form) {
  const auto add = [&](std::string_view kind, Words shapes, Words options) {
    for (const std::string_view shape : shapes) {
      for (const std::string_view fields : options) {
        for (const std::string_view pass : Words{"fwd", "bwd"}) {
          problems.push_back(
              parse_problem(format("{} {} x={} {}", kind, pass, form.tensor(shape), fields)));
        }
      }
    }
  };
  add("activation", {"32x64x28x28"}, {"act=relu", "act=relu,nan=1", "act=sigmoid", "act=tanh"});
  add("pooling", {"32x64x112x112", "32x96x55x55"},
      {"window=2x2", "window=2x2 mode=average", "window=3x3 stride=2x2 pad=1x1"});
  add("pooling", {"32x2048x7x7"}, {"window=7x7 mode=average"});
  add("softmax",
      {"256x10x1x1", "256x1000x1x1", "256x50257x1x1", "2x4000000x1x1", "8x21x128x128",
       "32x64x28x28"},
      {""});
  add("lrn", {"32x96x55x55"}, {""});
  add("dropout", {"32x64x28x28"}, {""});
  add("sampler", {"32x3x224x224", "32x64x28x28"}, {""});
  for (const std::string_view layout : Words{"nchw", "nhwc"}) {
    for (const std::string_view shape : Words{"32x64x28x28", "32x3x224x224"}) {
      problems.push_back(parse_problem(
          format("transform x={} y={}:{}:{}", form.tensor(shape), form.type, shape, layout)));
    }
  }
}

void add_rare_routines(Problems& problems, const Form& form) {
  add_lines(problems, form,
            {"arithmetic add a={0} b={1}", "arithmetic max a={0} nan=1 accumulates=1",
             "arithmetic sqrt a={0}", "arithmetic scale a={0}", "arithmetic fill y={0}",
             "transform x={0} y=int8:32x64x28x28 accumulates=1",
             "transform x={0} y=fp32:32x64x30x30 pad=0x0x1x1", "im2col x={0} window=3x3",
             "lrn fwd x={0} window=4 power=0.5 accumulates=1", "lrn bwd x={0} window=16",
             "lcn fwd x={0}", "lcn bwd x={0} means={0} dmeans={0}", "dropout fwd x={0}",
             "sampler bwd x={0} accumulates=1", "reduction norm2 x={0}",
             "reduction mul x={0} y={1}", "reduction max x={0} y={1} indices=1 accumulates=1"});
  for (const std::string_view y : Words{"32x1x1x1", "32x64x1x1", "1x64x28x28", "1x64x1x28"}) {
    problems.push_back(parse_problem(
        format("reduction add x={} y={}", form.tensor("32x64x28x28"), form.tensor(y))));
  }
  for (const std::string_view line :
       Words{"affine_grid fwd grid={0}:32x28x28x2", "affine_grid bwd grid={0}:32x28x28x2",
             "ctc x={0}:400x32x29 dx={0}:400x32x29 labels=100 softmax=1",
             "ctc x={0}:32x256x5000 dx={0}:32x256x5000 labels=10",
             "ctc x={0}:20000x2x29 labels=8000"}) {
    problems.push_back(parse_problem(glassdnn::format(fmt::runtime(line), form.type)));
  }
}

// Every convolution again, with each kind of epilogue.
void add_epilogues(Problems& problems) {
  using Kind = ActivationFunction::Kind;
  for (const Problem& problem : Problems(problems)) {
    Convolution fused = std::get<Convolution>(problem);
    fused.addend = fused.result();
    problems.emplace_back(fused);
    if (fused.pass != Convolution::Pass::kForward) continue;
    fused.bias = Tensor::channels_first(fused.type(), per_channel_dims(fused.y));
    fused.activation.kind = Kind::kRelu;
    problems.emplace_back(fused);
    fused.addend = {};
    fused.bias = Tensor::channels_first(compute_type_of(fused.type()), fused.bias.dims());
    fused.activation = {.kind = Kind::kSwish, .coefficient = 1};
    problems.emplace_back(fused);
  }
}

}  // namespace

std::vector<Problem> essential_problems() {
  Problems problems;
  for (const Form& form : {Form{"fp16", "nhwc"}, {"bf16", "nhwc"}, {"fp32", "nchw", "tf32=1"}}) {
    for (const int batch : {32, 64, 128, 256}) add_residual_network(problems, form, batch);
  }
  return problems;
}

std::vector<Problem> common_problems() {
  Problems problems = essential_problems();
  for (const Form& form : kCommonForms) {
    for (const int batch : {1, 8, 32, 128}) {
      for (const int image : {32, 224, 512}) add_network(problems, form, batch, image);
    }
    add_classic_layers(problems, form);
    add_lines(problems, form, {"add x={1} y={0} accumulates=1", "bias_gradient x={0}"});
  }
  runner::append_from_guides(problems, [](const auto& guide) { return guide.common_problems; });
  return problems;
}

std::vector<Problem> rare_problems() {
  Problems problems;
  for (const Form& form : kRareForms) {
    for (const Layer& layer : {Layer{3, 64, 224, 7, 2},
                               {1, 32, 28, 3},
                               {64, 64, 56, 3},
                               {256, 512, 14, 3, 2},
                               {24, 144, 56, 1},
                               {37, 19, 33, 5},
                               {128, 3, 64, 3},
                               {3, 768, 224, 16, 16},
                               {32, 3, 224, 1},
                               {128, 128, 28, 3, 1, 32},
                               {96, 96, 56, 7, 1, 96}}) {
      add_layer(problems, form, 32, layer);
    }
    add_passes(problems, form, "8x128x1000", "256x128x5", "pad=4 pad_end=0 flips=1");
    add_passes(problems, form, "8x256x65x65", "256x256x3x3", "pad=12x12 dilation=12x12");
    add_passes(problems, form, "2x64x32x32x32", "64x64x3x3x3", "pad=1x1x1");
  }
  add_epilogues(problems);
  for (const std::string_view layer :
       Words{"x=int8:32x128x28x28:nhwc w=int8:128x128x3x3:nhwc bias=fp32:1x128x1x1 act=relu",
             "x=uint8:32x3x224x224 w=int8:768x3x16x16 stride=16x16 y=fp32:32x768x14x14"}) {
    problems.push_back(parse_problem(format("conv fwd {}", layer)));
  }
  for (const std::string_view filter : Words{"1x1:nhwc", "3x3:nhwc pad=1x1"}) {
    problems.push_back(parse_problem(
        format("conv fwd x=bf16:64x128x28x28:nhwc w=bf16:128x128x{} pre=max(add(mul(x0,x1),x2),0) "
               "pre_in=fp32:1x128x1x1;fp32:1x128x1x1 f=sum;sum;mul(sum,sum) "
               "out=fp32:1x128x1x1;fp32:1x128x1x1",
               filter)));
  }
  // A norm's gradient, after a dense, a depthwise and a narrow layer.
  for (const std::string_view filter :
       Words{"64x144x1x1:nhwc", "144x1x3x3:nhwc pad=1x1", "24x144x1x1:nhwc"}) {
    problems.push_back(parse_problem(
        format("conv dgrad x={0} w=bf16:{2} f=t0=sub(x0,x1);t1=select(0,sum,less_equal(add(mul(t0,"
               "x2),x3),0));t1;mul(t1,t0);t1 in={0};{1};{1};{1} out={1};{1}",
               "bf16:64x144x56x56:nhwc", "fp32:1x144x1x1", filter)));
  }
  // A residual's mask, and the prologue of a depthwise layer.
  for (const std::string_view line : Words{
           "fwd x=fp16:64x64x56x56:nhwc w=fp16:256x64x1x1 f=t0=max(add(add(mul(sum,x0),x1),x2),0);"
           "t0;less_equal:bool(t0,0) in={1};{1};{0} out={2}",
           "dgrad x={0} w=fp16:64x256x1x1 f=t0=select(0,add(x0,sum),x1:bool);t0;t0 in={0};{2} "
           "out={1}",
           "fwd x={0} w=fp16:256x1x3x3 pad=1x1 f=sum;sum;mul(sum,sum) out={1};{1} "
           "pre=swish(add(mul(x0,x1),x2),1) pre_in={1};{1}",
           "wgrad x={0} w=fp16:256x1x5x5 pad=2x2 pre=max(add(mul(sub(x0,x1),x2),x3),0) "
           "pre_in={1};{1};{1}"}) {
    problems.push_back(parse_problem("conv " + format(fmt::runtime(line), "fp16:64x256x56x56:nhwc",
                                                      "fp32:1x256x1x1", "bits:64x32x56x56:nhwc")));
  }
  problems.push_back(parse_problem(
      "pooling bwd x=fp16:64x64x112x112:nhwc window=3x3 stride=2x2 pad=1x1 nan=1 affine=1"));
  for (const Form& form : kRareForms) {
    add_lines(
        problems, form,
        {"batch_norm train x={0} z={0} relu=1", "batch_norm bwd x={0} dz={0} relu=1",
         "batch_norm train x={0} accumulates=1", "batch_norm infer x={0} accumulates=1",
         "batch_norm bwd x={0} recomputes=1 accumulates=1",
         "batch_norm train x={0} per_activation=1", "batch_norm bwd x={0} per_activation=1",
         "activation fwd x={0} act=sigmoid accumulates=1", "activation bwd x={0} act=tanh",
         "activation fwd x={0} act=elu,coefficient=1",
         "activation bwd x={0} act=swish,coefficient=1",
         "pooling bwd x={0} window=3x3 pad=1x1 mode=average_padded accumulates=1",
         "softmax fwd x={0} log=1 instance=1", "add x={0}", "bias_gradient x={0} accumulates=1"});
    add_rare_routines(problems, form);
  }
  runner::append_from_guides(problems, [](const auto& guide) { return guide.rare_problems; });
  return problems;
}

}  // namespace glassdnn::kernels
