// Which steps a network becomes on each card. PyTorch's checks test what they compute.

#include <gmock/gmock.h>

#include <map>

#include "cuda/absent_gpu.h"
#include "graph/lowering.h"
#include "graph/network/pass_builder.h"
#include "graph/network/passes.h"
#include "graph/program_plan.h"

namespace glassdnn::graph::network {
namespace {

using Counts = std::map<std::string, int>;

constexpr DeviceDescription kHopper{DeviceKind::kCuda, 90, 132, 227 << 10, 228 << 10, 50 << 20};
constexpr DeviceDescription kAmpere{DeviceKind::kCuda, 80, 108, 163 << 10, 164 << 10, 40 << 20};
constexpr int64_t kBatch = 96, kSide = 28, kPixels = kBatch * kSide * kSide;

// Two bottleneck blocks.
class Bottlenecks : public testing::Test {
 protected:
  void build(DataType type, bool is_training = true) {
    type_ = type;
    is_training_ = is_training;
    TensorId x = tensor(type, {kBatch, 512, kSide, kSide});
    for (int block = 0; block < 2; ++block) {
      const TensorId main = unit(relu(unit(relu(unit(x, 128, 1)), 128, 3)), 512, 1);
      const TensorId sum = tensor(type, dims_[x]);
      layers_.emplace_back(AddLayer{main, x, sum});
      x = relu(sum);
    }
    finish(x);
  }

  // One layer that widens, as in an inverted residual. Says whether its norm is folded.
  bool folds_expansion(ActivationLayer::Function function) {
    clear();
    const TensorId wide = unit(tensor(type_, {kBatch, 24, kSide, kSide}), 128, 1);
    const TensorId y = tensor(type_, dims_[wide]);
    layers_.emplace_back(ActivationLayer{.function = function, .x = wide, .y = y});
    finish(y);
    return network_->fold_of(wide) != nullptr;
  }

  // Whether a pass of one fp32 layer may round.
  bool allows_tf32(Convolution::Pass pass, int64_t inputs, int64_t outputs, int64_t taps) {
    type_ = DataType::kFloat32;
    clear();
    finish(unit(tensor(type_, {kBatch, inputs, kSide, kSide}), outputs, taps));
    cuda::AbsentGpu gpu(kHopper);
    return PassBuilder(*network_, {dims_, true, &gpu})
        .node_of(std::get<ConvolutionLayer>(layers_[0]), pass)
        .allows_tf32;
  }

  void finish(TensorId x) {
    tensors_[x].is_output = true;
    network_.emplace(tensors_, layers_);
    for (const auto& [id, model, form] : network_->additions())
      dims_.push_back(form == Addition::Form::kPerChannel ? Dims{1, dims_[model][1], 1, 1}
                                                          : dims_[model]);
  }

  // Channels of the images that the backward pass reads. 16 of a mask count as one.
  int64_t saved_channels() const {
    int64_t channels = 0;
    for (TensorId id = 0; id < network_->tensor_count(); ++id) {
      if (!network_->is_saved(id) || dims_[id][0] != kBatch) continue;
      channels += network_->declared(id).type == type_ ? dims_[id][1] : dims_[id][1] / 16;
    }
    return channels;
  }

  // The steps that pass over images, by what they are and what they fuse.
  Counts steps(decltype(forward_pass) pass, const DeviceDescription& card, bool tf32 = true) const {
    cuda::AbsentGpu gpu(card);
    const Program program = lower(pass(*network_, {dims_, tf32, &gpu}));
    const std::vector<Candidate> candidates = best_candidates(program, gpu);
    const ProgramPlan plan(program, candidates, gpu);
    Counts counts;
    for (size_t index = 0; index < candidates.size(); ++index) {
      const Problem& problem = program.steps[index].problem;
      if (to_string(problem).find(format("x{0}x{0}", kSide)) == std::string::npos) continue;
      if (const auto* convolution = std::get_if<Convolution>(&problem)) {
        const bool sums_images = convolution->has_totals(convolution->result()) &&
                                 convolution->pass != Convolution::Pass::kFilterGradient;
        EXPECT_FALSE(sums_images && candidates[index].variant.separates_totals)
            << to_string(problem);
        EXPECT_EQ(convolution->allows_tf32, tf32 && type_ == DataType::kFloat32);
        ++counts[format("{}{}{}", name_of(convolution->pass),
                        convolution->prologue.empty() ? "" : " prologue",
                        sums_images ? " totals" : "")];
      } else if (const auto* pointwise = std::get_if<Pointwise>(&problem)) {
        for (const Tensor& output : pointwise->outputs)
          EXPECT_TRUE(output.type() == type_ || is_bits(output));
        ++counts["pointwise"];
      } else {
        ++counts[std::holds_alternative<BatchNorm>(problem) ? "norm" : "reduction"];
      }
    }
    return counts;
  }

  int64_t expected_pixels = kPixels;

 private:
  void clear() {
    tensors_.clear();
    dims_.clear();
    layers_.clear();
  }

  TensorId tensor(DataType type, Dims dims) {
    tensors_.push_back({type, false, is_training_});
    dims_.push_back(dims);
    return static_cast<TensorId>(tensors_.size() - 1);
  }

  TensorId unit(TensorId x, int64_t channels, int64_t taps) {
    const TensorId w = tensor(type_, {channels, dims_[x][1], taps, taps});
    const TensorId y = tensor(type_, {kBatch, channels, kSide, kSide});
    layers_.emplace_back(ConvolutionLayer{
        x, w, kAbsent, y, {1, 1}, {taps / 2, taps / 2}, {1, 1}, 1, dims_[w], expected_pixels});
    const auto vector = [&] { return tensor(DataType::kFloat32, {1, channels, 1, 1}); };
    BatchNormLayer norm{is_training_, y, vector(), vector(), tensor(type_, dims_[y])};
    (is_training_ ? norm.mean : norm.running_mean) = vector();
    (is_training_ ? norm.inverse_deviation : norm.running_variance) = vector();
    layers_.emplace_back(norm);
    return norm.y;
  }

  TensorId relu(TensorId x) {
    const TensorId y = tensor(type_, dims_[x]);
    layers_.emplace_back(ActivationLayer{.x = x, .y = y});
    return y;
  }

  DataType type_ = DataType::kFloat16;
  bool is_training_ = true;
  std::vector<Declaration> tensors_;
  std::vector<Dims> dims_;
  std::vector<Layer> layers_;
  std::optional<Network> network_;
};

TEST_F(Bottlenecks, OnHopperOnlyTheResidualIsAPassOfItsOwn) {
  build(DataType::kFloat16);
  EXPECT_EQ(steps(forward_pass, kHopper),
            (Counts{{"fwd totals", 2}, {"fwd prologue totals", 4}, {"pointwise", 2}}));
}

// The last norm's gradient comes from outside, so no data gradient can sum it.
TEST_F(Bottlenecks, OnHopperDataGradientsTakeTheSums) {
  build(DataType::kBFloat16);
  EXPECT_EQ(
      steps(backward_pass, kHopper),
      (Counts{{"dgrad", 1}, {"dgrad totals", 5}, {"wgrad", 6}, {"norm", 1}, {"pointwise", 6}}));
}

TEST_F(Bottlenecks, ActivationsThatAreAppliedOnLoadingAreNotSaved) {
  build(DataType::kFloat16);
  EXPECT_EQ(saved_channels(), 512 + 2 * (128 + 128 + 512 + 32) + 512);
}

// What is left of the passes over the wide tensors is the mask and the sum at the network's end.
TEST_F(Bottlenecks, LargeOnesFoldTheirLastNorms) {
  expected_pixels = 10 * kPixels;
  build(DataType::kFloat16);
  EXPECT_EQ(saved_channels(), 512 + 2 * (128 + 128 + 128 + 32) + 512);
  EXPECT_EQ(steps(forward_pass, kHopper), (Counts{{"fwd totals", 2},
                                                  {"fwd prologue totals", 2},
                                                  {"pointwise", 2},
                                                  {"reduction", 2},
                                                  {"wgrad", 2},
                                                  {"fwd", 2}}));
  EXPECT_EQ(
      steps(backward_pass, kHopper),
      (Counts{
          {"dgrad", 3}, {"dgrad totals", 5}, {"wgrad", 6}, {"pointwise", 5}, {"reduction", 1}}));
}

TEST_F(Bottlenecks, FoldsThatCostMemoryWaitForLargerLayers) {
  using enum ActivationLayer::Function;
  constexpr int64_t kPixelsPerMib = (1 << 20) / (128 * 2);
  expected_pixels = 100 * kPixelsPerMib;
  EXPECT_TRUE(folds_expansion(kRelu6));
  EXPECT_FALSE(folds_expansion(kSilu));
  expected_pixels = 200 * kPixelsPerMib;
  EXPECT_TRUE(folds_expansion(kSilu));
}

TEST_F(Bottlenecks, OnAmpereConvolutionsTakeTheSumsToo) {
  build(DataType::kFloat16);
  for (const auto pass : {forward_pass, backward_pass})
    EXPECT_EQ(steps(pass, kAmpere), steps(pass, kHopper));
}

TEST_F(Bottlenecks, NormsStayWholeWithoutTf32) {
  build(DataType::kFloat32);
  EXPECT_EQ(steps(forward_pass, kHopper), (Counts{{"fwd totals", 6}, {"pointwise", 6}}));
  EXPECT_EQ(steps(forward_pass, kHopper, false),
            (Counts{{"fwd", 6}, {"norm", 6}, {"pointwise", 2}}));  // The masks.
}

TEST_F(Bottlenecks, NarrowLayersRunForwardInTrueFp32) {
  using enum Convolution::Pass;
  EXPECT_FALSE(allows_tf32(kForward, 3, 24, 3));
  EXPECT_FALSE(allows_tf32(kForward, 16, 64, 1));
  EXPECT_FALSE(allows_tf32(kForward, 58, 58, 1));
  EXPECT_TRUE(allows_tf32(kForward, 3, 64, 7));
  EXPECT_TRUE(allows_tf32(kForward, 16, 96, 1));
  EXPECT_TRUE(allows_tf32(kDataGradient, 16, 64, 1));
  EXPECT_TRUE(allows_tf32(kFilterGradient, 16, 64, 1));
}

TEST_F(Bottlenecks, FrozenOnesAreConvolutionsAlone) {
  build(DataType::kFloat16, false);
  EXPECT_EQ(saved_channels(), 0);
  for (const DeviceDescription& card : {kHopper, kAmpere})
    EXPECT_EQ(steps(forward_pass, card), (Counts{{"fwd", 6}}));
}

}  // namespace
}  // namespace glassdnn::graph::network
