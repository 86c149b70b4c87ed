// The torch.compile backend takes a run of layers before it knows their sizes, and cannot hand it
// back. So every network must launch, on each card and at any size.

#include "graph/network/network.h"

#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.h"
#include "glassdnn.h"
#include "tests/driver/client.h"
#include "tests/random/dice.h"
#include "tests/support/environment.h"

namespace glassdnn::tests {
namespace {

using Json = nlohmann::json;
using graph::network::ActivationLayer;
using graph::network::Network;

void require_success(cudnnStatus_t status) {
  std::array<char, 1024> message{};
  if (status != CUDNN_STATUS_SUCCESS) cudnnGetLastErrorString(message.data(), message.size());
  GLASSDNN_REQUIRE(status == CUDNN_STATUS_SUCCESS, "{}", message.data());
}

std::vector<int64_t> list_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

class RandomNetwork {
 public:
  RandomNetwork(uint64_t seed, int layers) : dice_(seed, Size::kMedium), type_(dice_.real_type()) {
    Dims image = dice_.image(dice_.pick({2, 2, 3}));
    image[1] = channels();
    image[dice_.pick({0, 2})] *= dice_.pick({1, 1, 64, 4096});
    image[0] = std::max<int64_t>(image[0], 2);  // PyTorch trains no norm on one value.
    flowing_ = {tensor(type_, image, dice_.chance(0.7))};
    add_convolution();
    while (std::ssize(layers_) < layers) {
      const bool follows_convolution = layers_.back()["kind"] == "convolution";
      const bool follows_activation = layers_.back()["kind"] == "activation";
      if (dice_.chance(follows_convolution ? 0.8 : 0.05)) {
        add_norm();
      } else if (dice_.chance(follows_activation ? 0.9 : 0.2)) {
        add_convolution();
      } else if (dice_.chance(0.3)) {
        add_residual();
      } else {
        add({{"kind", "activation"}, {"function", name_of(dice_.any<ActivationLayer::Function>())}},
            dims_[flowing_.back()]);
      }
    }
    tensors_[flowing_.back()].update({{"is_output", true}, {"has_gradient", true}});
  }

  void launch(const runner::Handle& handle) {
    const Json description{{"tensors", tensors_}, {"layers", layers_}};
    glassdnnNetwork_t network = nullptr;
    require_success(glassdnnCreateNetwork(&network, description.dump().c_str()));
    const std::shared_ptr<glassdnnNetwork> owner(network, glassdnnDestroyNetwork);
    const char* text = nullptr;
    require_success(glassdnnGetNetworkRoles(network, &text));
    const Json roles = Json::parse(text);
    for (const Json& added : roles["added"]) {
      const Dims model = dims_[added["model"].get<int>()];
      dims_.push_back(added["form"] == "per_channel" ? per_channel(model[1]) : model);
    }

    std::vector<int64_t> extents;
    for (const Dims& dims : dims_) extents.insert(extents.end(), dims.begin(), dims.end());
    std::vector<support::DeviceMemory> buffers;
    std::vector<void*> data(2 * dims_.size());
    for (size_t index = 0; index < data.size(); ++index) {
      const int64_t bytes = 16 + dims_[index % dims_.size()].product() * int64_t{sizeof(double)};
      data[index] = static_cast<char*>(buffers.emplace_back(true, bytes).data()) + 16;
    }
    glassdnnNetworkPass_t pass{.allowsTf32 = static_cast<int>(dice_.chance(0.5)),
                               .tensorCount = static_cast<int>(dims_.size()),
                               .rank = dims_[0].size(),
                               .extents = extents.data()};
    for (; pass.isBackward <= static_cast<int>(!roles["differentiable"].empty());
         ++pass.isBackward) {
      size_t bytes = 0;
      require_success(glassdnnGetNetworkWorkspaceSize(handle.get(), network, &pass, &bytes));
      const support::DeviceMemory workspace(true, bytes);
      const int64_t before = simulated::machine().launches;
      require_success(
          glassdnnRunNetwork(handle.get(), network, &pass, data.data(), workspace.data(), bytes));
      GLASSDNN_REQUIRE(simulated::machine().launches > before, "a pass launches no kernel");
    }
  }

 private:
  int64_t channels() { return dice_.pick({1, 3, 8, 20, 32, 64, 96, 256, 1024}); }

  Dims per_channel(int64_t count) const {
    Dims dims = Dims::filled(dims_[0].size(), 1);
    dims[1] = count;
    return dims;
  }

  int tensor(DataType type, Dims dims, bool has_gradient = false) {
    tensors_.push_back({{"type", name_of(type)}, {"has_gradient", has_gradient}});
    dims_.push_back(dims);
    return static_cast<int>(dims_.size()) - 1;
  }

  void add(Json layer, Dims dims) {
    layer[layer["kind"] == "add" ? "a" : "x"] = flowing_.back();
    layer["y"] = flowing_.emplace_back(tensor(type_, dims));
    if (dice_.chance(0.05)) tensors_.back().update({{"is_output", true}, {"has_gradient", true}});
    layers_.push_back(layer);
  }

  void add_convolution() {
    Dims y = dims_[flowing_.back()], filter = y;
    const int64_t groups = dice_.pick<int64_t>({1, 1, 1, y[1], std::gcd(y[1], 4)});
    const int64_t taps = dice_.pick({1, 1, 3, 3, 7}), stride = dice_.pick({1, 1, 1, 2});
    const int64_t dilation = dice_.pick({1, 1, 1, 2}), axes = y.size() - 2;
    filter[1] = y[1] / groups;
    filter[0] = y[1] = groups > 1 || dice_.chance(0.3) ? y[1] : channels();
    for (int axis = 2; axis < y.size(); ++axis) {
      filter[axis] = taps;
      y[axis] = (y[axis] - 1) / stride + 1;
    }
    Json layer{
        {"kind", "convolution"},
        {"w", tensor(dice_.pick({type_, compute_type_of(type_)}), filter, dice_.chance(0.9))},
        {"filter", list_of(filter)},
        {"stride", std::vector(axes, stride)},
        {"pad", std::vector(axes, taps / 2 * dilation)},
        {"dilation", std::vector(axes, dilation)},
        {"groups", groups},
        // That of another trace may have decided to fold.
        {"expected_pixels", dice_.pick<int64_t>({0, int64_t{1} << 40})}};
    if (dice_.chance(0.3)) layer["bias"] = tensor(type_, per_channel(y[1]), dice_.chance(0.9));
    add(layer, y);
  }

  void add_norm() {
    const Dims dims = dims_[flowing_.back()];
    const bool is_training = dice_.chance(0.8);
    const DataType wide = compute_type_of(type_), own = dice_.pick({wide, wide, type_});
    Json layer{{"kind", "batch_norm"}, {"is_training", is_training}, {"epsilon", 1e-5}};
    for (const char* key : {"scale", "bias"})
      layer[key] = tensor(own, per_channel(dims[1]), dice_.chance(0.9));
    if (is_training) {
      for (const char* key : {"mean", "inverse_deviation", "batch_mean", "batch_variance"}) {
        layer[key] = tensor(wide, per_channel(dims[1]));
        tensors_.back()["is_output"] = std::string_view(key).starts_with("batch");
      }
    } else {
      for (const char* key : {"running_mean", "running_variance"})
        layer[key] = tensor(own, per_channel(dims[1]));
    }
    add(layer, dims);
  }

  void add_residual() {
    const Dims dims = dims_[flowing_.back()];
    const int other = flowing_[dice_.integer(0, std::ssize(flowing_) - 1)];
    add({{"kind", "add"}, {"b", dims_[other] == dims ? other : tensor(type_, dims, true)}}, dims);
  }

  Dice dice_;
  DataType type_;
  Json tensors_, layers_;
  std::vector<Dims> dims_;
  std::vector<int> flowing_;
};

TEST(Launches, OfRandomNetworksAreValid) {
  const int64_t first = integer_variable("GLASSDNN_TEST_SEED", 0);
  const int64_t count = integer_variable("GLASSDNN_TEST_RANDOM", 200);
  for (int64_t seed = first; seed < first + count; ++seed) {
    // Half go to the H100, which fuses the most.
    const auto card =
        static_cast<int>(seed % 2 == 0 ? 0 : seed / 2 % std::ssize(simulated::kCards));
    RandomNetwork network(seed, seed % 201 == 0 ? Network::kMaxLayers : 1 + seed % 19);
    EXPECT_NO_THROW(network.launch(handle_on(card)))
        << "GLASSDNN_TEST_SEED=" << seed << " GLASSDNN_TEST_RANDOM=1";
  }
}

}  // namespace
}  // namespace glassdnn::tests
