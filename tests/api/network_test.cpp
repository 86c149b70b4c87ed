// The calls behind the torch.compile backend. PyTorch's checks cover the layers themselves.

#include "tests/api/fixture.h"

namespace glassdnn::tests {
namespace {

// y = relu(x * w), where only w wants a gradient.
const std::string kDescription = R"({
  "tensors": [{"type": "fp32"}, {"type": "fp32", "has_gradient": true}, {"type": "fp32"},
              {"type": "fp32", "is_output": true, "has_gradient": true}],
  "layers": [{"kind": "convolution", "x": 0, "w": 1, "y": 2,
              "stride": [1, 1], "pad": [0, 0], "dilation": [1, 1], "groups": 1,
              "filter": [1, 1, 1, 1]},
             {"kind": "activation", "function": "relu", "x": 2, "y": 3}]})";

class Networks : public testing::Test {
 protected:
  void SetUp() override { OURS_ONLY("these calls are glassdnn's own"); }
  void TearDown() override { EXPECT_TRUE(!network || succeeds(glassdnnDestroyNetwork(network))); }

  cudnnStatus_t create_with(std::string_view old, std::string_view replacement) {
    std::string text = kDescription;
    text.replace(text.find(old), old.size(), replacement);
    return glassdnnCreateNetwork(&network, text.c_str());
  }

  cudnnStatus_t run() {
    size_t bytes = 0;
    const cudnnStatus_t status = glassdnnGetNetworkWorkspaceSize(handle, network, &pass, &bytes);
    if (status != CUDNN_STATUS_SUCCESS) return status;
    workspace = Buffer::of_bytes(bytes);
    return glassdnnRunNetwork(handle, network, &pass, data.data(), workspace, bytes);
  }

  Handle handle;
  glassdnnNetwork_t network = nullptr;
  std::array<int64_t, 16> extents{1, 1, 1, 3, 1, 1, 1, 1, 1, 1, 1, 3, 1, 1, 1, 3};
  glassdnnNetworkPass_t pass{.tensorCount = 4, .rank = 4, .extents = extents.data()};
  Buffer x{{1, -2, 3}}, w{{2}}, y{{9, 9, 9}}, dy{{1, 10, 100}}, dw{{9}}, workspace{{0}};
  std::array<void*, 8> data{x, w, nullptr, y, nullptr, dw, nullptr, dy};
};

TEST_F(Networks, RunBothPasses) {
  EXPECT_OK(glassdnnCreateNetwork(&network, kDescription.c_str()));
  const char* roles = nullptr;
  EXPECT_OK(glassdnnGetNetworkRoles(network, &roles));
  EXPECT_STREQ(roles, R"({"added":[],"differentiable":[1,2,3],"saved":[0,3]})");
  EXPECT_OK(run());
  expect_exact(y.read(), {2, 0, 6});
  pass.isBackward = 1;
  EXPECT_OK(run());
  expect_exact(dw.read(), {301});
}

TEST_F(Networks, BadDescriptionsAreRefused) {
  EXPECT_FAILS(glassdnnCreateNetwork(&network, nullptr), BAD_PARAM_NULL_POINTER, "description");
  EXPECT_FAILS(create_with("]}", "]"), BAD_PARAM, "malformed");
  EXPECT_FAILS(create_with("[0, 0]", std::string(100000, '[') + std::string(100000, ']')),
               BAD_PARAM, "\"pad\"");
  EXPECT_FAILS(create_with("{", std::string(1 << 20, ' ')), NOT_SUPPORTED, "at most");
  EXPECT_FAILS(create_with("fp32", "fp33"), BAD_PARAM, "unknown type", "fp33");
  EXPECT_FAILS(create_with("fp32", "fp16"), BAD_PARAM, "tensor 0", "differ in type");
  EXPECT_FAILS(create_with("\"groups\": 1", "\"groups\": 0"), BAD_PARAM, "0 groups");
  EXPECT_FAILS(create_with("activation", "dropout"), BAD_PARAM, "dropout");
  EXPECT_FAILS(create_with("\"y\": 3", "\"y\": 4"), BAD_PARAM, "tensor 4");
  EXPECT_FAILS(create_with("\"y\": 3", "\"y\": -1"), BAD_PARAM, "\"y\"");
  EXPECT_FAILS(create_with("\"y\": 3", "\"y\": 0"), BAD_PARAM, "tensor 0", "in use");
  EXPECT_FAILS(create_with("\"x\": 2", "\"x\": 1"), BAD_PARAM, "tensor 1", "read as data");
  EXPECT_EQ(network, nullptr);
}

TEST_F(Networks, BadRunsLeaveTheOutputs) {
  EXPECT_OK(glassdnnCreateNetwork(&network, kDescription.c_str()));
  data[1] = nullptr;
  EXPECT_FAILS(run(), BAD_PARAM_NULL_POINTER, "tensor 1");
  data[1] = w;
  extents[15] = 2;
  EXPECT_FAILS(run(), BAD_PARAM, "1x1x1x3", "1x1x1x2");
  extents[11] = 2;
  EXPECT_FAILS(run(), BAD_PARAM, "1x1x1x2");
  pass.rank = 9;
  EXPECT_FAILS(run(), BAD_PARAM, "rank is 9");
  pass.tensorCount = 3;
  EXPECT_FAILS(run(), BAD_PARAM, "tensorCount is 3");
  expect_exact(y.read(), {9, 9, 9});
}

}  // namespace
}  // namespace glassdnn::tests
