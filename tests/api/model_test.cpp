// The C API of built networks. tests/python/test_onnx.py checks their results.

#include <gmock/gmock.h>

#include "tests/api/model_client.h"

namespace glassdnn::tests {
namespace {

using testing::HasSubstr;

std::string refusal_of(const std::string& file) {
  glassdnnModel_t model = nullptr;
  EXPECT_NE(glassdnnCreateModel(&model, file.data(), file.size()), CUDNN_STATUS_SUCCESS);
  EXPECT_EQ(model, nullptr);
  std::array<char, 512> message{};
  cudnnGetLastErrorString(message.data(), message.size());
  return message.data();
}

TEST(ModelFile, IsRefusedWithAnyByteChanged) {
  std::string file = sample_model_file();
  ASSERT_GT(file.size(), 1000U);
  for (size_t place = 0; place < file.size();
       place += place < GLASSDNN_MODEL_HEADER_SIZE ? 1 : 97) {
    file[place] ^= 1;
    EXPECT_THAT(refusal_of(file), HasSubstr(place < 8 ? "not a file from" : "the file")) << place;
    file[place] ^= 1;
  }
  file[40] = 2;
  EXPECT_THAT(refusal_of(file), HasSubstr("has version 2"));
}

TEST(ModelFile, IsRefusedIfTruncated) {
  const std::string file = sample_model_file();
  for (const size_t size : {size_t{8}, size_t{63}, size_t{64}, file.size() - 1})
    EXPECT_THAT(refusal_of(file.substr(0, size)), HasSubstr("truncated"));
}

TEST(ModelPlan, ChecksItsArgumentsBeforeItWrites) {
  cudnnHandle_t handle = nullptr;
  ASSERT_EQ(glassdnnCreateOnDevice(&handle, GLASSDNN_DEVICE_CPU), CUDNN_STATUS_SUCCESS);
  const std::shared_ptr<cudnnContext> owner(handle, cudnnDestroy);
  const auto plan = sample_plan(handle, sample_model().get(), 1, 4, 2);  // It outlives its model.
  size_t bytes = 0;
  ASSERT_EQ(glassdnnGetModelPlanWorkspaceSize(plan.get(), &bytes), CUDNN_STATUS_SUCCESS);
  std::vector<char> workspace(bytes);
  std::vector<float> image(48, 1), y(6, -7), from_host(6, -7);
  const std::vector<int64_t> tokens{1, 2};
  const std::array<const void*, 2> inputs{image.data(), tokens.data()};
  const auto run = [&](void* output, size_t room) {
    return glassdnnRunModelPlan(handle, plan.get(), inputs.data(), &output, workspace.data(), room);
  };
  EXPECT_EQ(run(nullptr, bytes), CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
  EXPECT_EQ(run(&y[1], bytes), CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER);
  EXPECT_EQ(run(&image[4], bytes), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(run(y.data(), bytes - 1), CUDNN_STATUS_BAD_PARAM_SIZE_INSUFFICIENT);
  EXPECT_THAT(y, testing::Each(-7));
  EXPECT_THAT(image, testing::Each(1));

  EXPECT_EQ(run(y.data(), bytes), CUDNN_STATUS_SUCCESS);
  void* output = from_host.data();
  EXPECT_EQ(glassdnnRunModelPlanFromHost(handle, plan.get(), inputs.data(), &output),
            CUDNN_STATUS_SUCCESS);
  EXPECT_EQ(y, from_host);
  EXPECT_EQ(std::ranges::count(y, -7), 1);
}

}  // namespace
}  // namespace glassdnn::tests
