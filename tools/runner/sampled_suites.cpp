// Layers drawn at random from what real networks use. The benchmark times them, and the set of
// kernels that is compiled ahead of time is the one that they need.

#include <random>
#include <set>

#include "base/format.h"
#include "runner/suites.h"

namespace glassdnn::runner {
namespace {

using Problems = std::vector<Problem>;

// Draw in separate statements or inside braces: compilers order a call's arguments differently, and
// a seed must mean the same problems everywhere. For that too, it uses no standard distribution.
class Picker {
 public:
  explicit Picker(uint64_t seed) : generator_(seed) {}

  template <class Value>
  Value operator()(std::initializer_list<Value> values) {
    return values.begin()[generator_() % values.size()];
  }

  int64_t width() {
    return (*this)({16,  24,  32,  40,  48,  64,  64,  80,  96,  112,  128, 128,
                    160, 192, 256, 256, 320, 384, 512, 640, 768, 1024, 1280});
  }

 private:
  std::mt19937_64 generator_;
};

struct Form {
  DataType type;
  bool channels_last;

  Tensor tensor(int64_t outer, int64_t channels, const Dims& size) const {
    Dims dims{outer, channels};
    for (const int64_t extent : size) dims.push_back(extent);
    return channels_last ? Tensor::channels_last(type, dims) : Tensor::channels_first(type, dims);
  }
};

Form pick_form(Picker& pick) {
  using enum DataType;
  return pick({Form{kFloat32, false},
               {kFloat16, false},
               {kBFloat16, false},
               {kFloat16, true},
               {kBFloat16, true}});
}

// A tensor this large takes the benchmark too long to check.
constexpr int64_t kMostElements = 200'000'000;

struct Layer {
  int64_t channels, filters;
  Dims size;
  int64_t window;
  int64_t stride = 1, groups = 1, dilation = 1;
  int64_t pad = -1;  // Half the window, if negative.
};

struct Batch {
  int64_t samples;
  Layer layer;
};

Batch classifier(Picker& pick) {
  const int64_t c = pick.width();
  const Dims size = Dims::filled(2, pick({7, 10, 14, 19, 28, 38, 56, 75, 112}));
  return {pick({32, 64, 96, 128, 256}), pick({Layer{c, pick.width(), size, 1},
                                              {c, c * pick({4, 6}), size, 1},
                                              {c * pick({4, 6}), c, size, 1},
                                              {c, c, size, 3},
                                              {c, 2 * c, size, 3, 2},
                                              {c, c, size, 3, pick({1, 2}), c / 8}})};
}

Batch detector(Picker& pick) {
  const int64_t c = pick.width();
  const int64_t scale = pick({1, 2, 4, 8});
  const Dims size{pick({13, 20, 25}) * scale, pick({17, 20, 34, 42}) * scale};
  return {pick({1, 2, 8, 16}), pick({Layer{c, c, size, 3},
                                     {c, 2 * c, size, 3, 2},
                                     {c, pick.width(), size, 1},
                                     {c, pick({3, 12, 21, 36, 255}), size, pick({1, 3})},
                                     {c, pick.width(), size, 3, 1, 1, pick({2, 6, 12})}})};
}

Batch generator(Picker& pick) {
  const int64_t c = pick({32, 64, 96, 128, 256, 320, 512, 640});
  const Dims size =
      pick({Dims{64, 64}, {128, 128}, {256, 256}, {512, 512}, {540, 960}, {1024, 1024}});
  return {pick({1, 2, 4, 16}), pick({Layer{c, c, size, 3},
                                     {c, c, size, 3},
                                     {2 * c, c, size, 3},
                                     {c, 3, size, 3},
                                     {c, 2 * c, size, 4, 2, 1, 1, 1},
                                     {pick({3, 4, 16}), c, size, pick({3, 7})}})};
}

Batch volume(Picker& pick) {
  const int64_t c = pick({16, 32, 48, 64, 96, 128, 256, 320});
  const Dims size = pick(
      {Dims{8, 56, 56}, {32, 32, 32}, {64, 64, 64}, {96, 96, 96}, {9, 128, 128}, {40, 56, 40}});
  return {pick({1, 2, 4}), pick({Layer{c, c, size, 3},
                                 {2 * c, c, size, 3},
                                 {c, 2 * c, size, 3, 2},
                                 {c, c, size, 5},
                                 {pick({1, 3, 4}), c, size, 3},
                                 {c, 2 * c, size, 2, 2, 1, 1, 0}})};
}

Batch audio(Picker& pick) {
  const int64_t c = pick({32, 64, 80, 128, 256, 512, 1024});
  const Dims size{pick({500, 1500, 3000, 8192, 24000, 51200})};
  const int64_t stride = pick({2, 4, 5, 8});
  return {pick({1, 8, 16, 32}), pick({Layer{c, c, size, pick({3, 7, 11}), 1, 1, pick({1, 3, 5})},
                                      {c, 2 * c, size, 2 * stride, stride},
                                      {c, 2 * c, size, 1},
                                      {1, c, size, 10, 5},
                                      {c, c, size, 41, 4, pick({4, 16})}})};
}

// As in MobileNet, EfficientNet and ConvNeXt.
Batch mobile(Picker& pick) {
  const int64_t width = pick.width();
  const int64_t c = width * (width > 320 ? 1 : pick({1, 4, 6}));
  const Dims size = Dims::filled(2, pick({7, 10, 14, 19, 28, 38, 56, 75, 112}));
  return {pick({32, 64, 128, 256}), pick({Layer{c, c, size, 3, pick({1, 1, 2}), c},
                                          {c, c, size, 5, pick({1, 1, 2}), c},
                                          {c, c, size, 7, 1, c}})};
}

Problems one_pass(Picker& pick, const Batch& batch) {
  using enum Convolution::Pass;
  const auto& [samples, layer] = batch;
  const int axes = layer.size.size();
  Form form = pick_form(pick);
  form.channels_last &= axes > 1;
  // Frameworks send a 1-D layer as an image of one row.
  const auto on_axes = [axes](int64_t value, int64_t for_row) {
    return Dims::filled(axes, value).padded_to(std::max(axes, 2), for_row);
  };
  const int64_t reach = layer.dilation * (layer.window - 1) + 1;
  Convolution problem{
      .pass = pick({kForward, kForward, kDataGradient, kFilterGradient}),
      .x = form.tensor(samples, layer.channels, layer.size.padded_to(std::max(axes, 2), 1)),
      .w = form.tensor(layer.filters, layer.channels / layer.groups, on_axes(layer.window, 1)),
      .stride = on_axes(layer.stride, 1),
      .pad = on_axes(layer.pad < 0 ? reach / 2 : layer.pad, 0),
      .dilation = on_axes(layer.dilation, 1),
      .allows_tf32 = form.type == DataType::kFloat32};
  problem.complete();
  problem.y = form.tensor(samples, layer.filters, problem.y.dims().from(2));
  // A network's first layer needs no data gradient.
  if (problem.pass == kDataGradient && layer.channels <= 3) return {};
  const int64_t elements = samples * layer.size.product() * std::max(layer.channels, layer.filters);
  if (problem.flops() <= 1e7 || problem.flops() >= 6e11 || elements >= kMostElements) return {};
  return {problem};
}

Problems convolution(Picker& pick) {
  const auto family = pick({classifier, classifier, detector, generator, volume, audio});
  return one_pass(pick, family(pick));
}

Problems depthwise(Picker& pick) { return one_pass(pick, mobile(pick)); }

Problems attention(Picker& pick) {
  using enum DataType;
  enum Mask { kNone, kCausal, kPadding };
  struct Shape {
    int64_t batch, heads, group, queries, keys, size;  // `group` query heads share a key head.
    Mask mask = kNone;
  };
  const int64_t length = pick({512, 1024, 2048, 3000, 4096});
  const int64_t tokens = pick({8192, 16384, 32768});
  const int64_t patches = pick({128, 197, 384, 577, 729});
  const int64_t window = pick({49, 64, 144});
  const Shape shape = pick({
      Shape{tokens / length, pick({16, 32}), pick({1, 4, 4, 8}), length, length,
            pick({64, 128, 128, 256}), kCausal},
      {tokens / length, 32, pick({4, 8}), length, length, 128, pick({kCausal, kPadding})},
      {2 * tokens / patches, pick({12, 16}), 1, patches, patches, pick({64, 72, 80}),
       pick({kNone, kPadding})},
      {8 * tokens / window, pick({3, 6, 12}), 1, window, window, 32},
      {pick({2, 8}), pick({8, 24}), 1, 4096, pick({77, 512, 4096}), pick({40, 64, 128, 160})},
      {pick({1, 8}), 16, 1, pick({32, 64, 256}), pick({4096, 16384}), 64},
      {pick({1, 8, 64}), pick({16, 32}), pick({1, 4, 8}), 1, pick({300, 1500, 4096}),
       pick({64, 128})},
  });
  const DataType type = pick({kBFloat16, kBFloat16, kFloat16});
  // Heads are interleaved within a position, as a projection leaves them.
  const auto projected = [&](int64_t heads, int64_t positions) {
    return Tensor(type, {shape.batch, heads, positions, shape.size},
                  {positions * heads * shape.size, shape.size, heads * shape.size, 1});
  };
  Attention forward{.q = projected(shape.heads, shape.queries),
                    .k = projected(shape.heads / shape.group, shape.keys)};
  if (shape.mask == kCausal) forward.right = 0;
  if (shape.mask == kPadding) {
    forward.bias =
        Tensor(type, {shape.batch, 1, shape.queries, shape.keys}, {shape.keys, shape.keys, 0, 1});
  }
  forward.complete();
  if (shape.queries == 1 || pick({false, true})) return {forward};
  if (pick({false, false, false, true})) {
    forward.keep = 0.875;
    forward.device_seed = forward.device_offset = IndexType::kInt64;
  }
  Attention backward = forward;
  backward.pass = Attention::Pass::kBackward;
  backward.complete();
  forward.stats = backward.stats;
  return {forward, backward};
}

// The maps between a convolutional network's layers.
Tensor feature_maps(Picker& pick, int64_t channels) {
  const Batch batch = pick({classifier, classifier, detector})(pick);
  return pick_form(pick).tensor(batch.samples, channels, batch.layer.size);
}

Problems batch_norm(Picker& pick) {
  const int64_t width = pick.width();
  const Tensor x = feature_maps(pick, width * (width > 512 ? 1 : pick({1, 1, 4, 6})));
  if (x.elements() >= kMostElements) return {};
  return {
      parse_problem(format("batch_norm {} x={}", pick({"train", "bwd", "infer"}), to_string(x)))};
}

// A transformer's.
Problems row_norm(Picker& pick) {
  const int64_t rows = pick({64, 1576, 4096, 8192, 16384, 25216});
  const int64_t length =
      pick({192, 384, 512, 768, 1024, 1152, 1280, 1600, 2048, 3072, 4096, 5120, 8192});
  const char* type = pick({"bf16", "bf16", "fp16", "fp32"});
  const bool rms = pick({false, true});
  const bool is_backward = pick({false, true});
  if (rows * length >= kMostElements) return {};
  const std::string parameter = format("{}:1x{}", type, length);
  std::string line = format("norm {} x={}:{}x{} scale={}", is_backward ? "bwd" : "fwd", type, rows,
                            length, parameter);
  if (is_backward || pick({false, true})) {
    line += format(" inverse=fp32:{}x1", rows);
    if (!rms) line += format(" mean=fp32:{}x1", rows);
  }
  if (is_backward) line += " dscale=" + parameter;
  line += rms ? " rms=1" : (is_backward ? " dbias=" : " bias=") + parameter;
  return {parse_problem(line)};
}

Problems norm(Picker& pick) { return pick({batch_norm, batch_norm, row_norm})(pick); }

Problems pooling(Picker& pick) {
  const Tensor x = feature_maps(pick, pick.width());
  if (x.elements() >= kMostElements) return {};
  const std::string whole = "mode=average window=" + to_string(x.dims().from(2));
  const std::string_view window =
      pick({"window=2x2", "window=3x3 stride=2x2", "window=3x3 stride=2x2 pad=1x1",
            "window=5x5 stride=1x1 pad=2x2", "mode=average window=2x2",
            "mode=average_padded window=3x3 stride=1x1 pad=1x1", whole.c_str()});
  // Some frameworks ask a maximum to pass NaN on.
  const bool propagates_nan = window.starts_with("window") && pick({false, true});
  return {parse_problem(format("pooling {} x={} {} nan={:d}", pick({"fwd", "bwd"}), to_string(x),
                               window, propagates_nan))};
}

Problems rnn(Picker& pick) {
  using enum DataType;
  using enum Rnn::Cell;
  using enum Rnn::Order;
  Rnn problem{.cell = pick({kLstm, kLstm, kGru}),
              .pass = pick({Rnn::Pass::kInference, Rnn::Pass::kWeightGradient}),
              .type = pick({kFloat32, kFloat32, kFloat16, kBFloat16}),
              .steps = pick({20, 35, 50, 100, 200, 400}),
              .batch = pick({1, 4, 8, 16, 20, 32, 64, 128, 256}),
              .hidden = pick({64, 128, 200, 256, 320, 512, 650, 768, 1024, 2048}),
              .layers = pick({1, 1, 2, 3}),
              .bidirectional = pick({false, false, true}),
              .order = pick({kStepMajor, kBatchMajor, kPacked})};
  problem.inputs = pick({0, 0, 40, 80, 128, 300});  // 0 for as many as `hidden`.
  if (problem.order == kPacked) {
    problem.ragged = problem.batch > 1;
    problem.packed_rows = problem.steps * (problem.batch + 1) / 2;
  }
  problem.allows_tf32 = problem.type == kFloat32;
  problem.accumulates = !problem.is_forward();
  problem.complete();
  const double weights = static_cast<double>(problem.sweeps() * problem.gates() * problem.hidden) *
                         static_cast<double>(problem.hidden + problem.inputs);
  if (2 * weights * static_cast<double>(problem.rows()) >= 6e11) return {};
  return {problem};
}

// Draws layers until `count` different ones have been accepted.
Suite draw(const char* name, uint64_t seed, size_t count, Problems (*layer)(Picker&)) {
  Picker pick(seed);
  Suite suite{name, false, {}};
  for (std::set<std::string> seen; seen.size() < count;) {
    const Problems passes = layer(pick);
    if (passes.empty() || !seen.insert(to_string(passes[0])).second) continue;
    for (const Problem& problem : passes) suite.workloads.push_back({problem});
  }
  return suite;
}

}  // namespace

std::vector<Suite> sampled_suites(uint64_t seed) {
  return {draw("sampled-conv", seed, 200, convolution),
          draw("sampled-depthwise", seed, 30, depthwise),
          draw("sampled-attention", seed, 60, attention),
          draw("sampled-norm", seed, 60, norm),
          draw("sampled-pooling", seed, 30, pooling),
          draw("sampled-rnn", seed, 30, rnn)};
}

}  // namespace glassdnn::runner
