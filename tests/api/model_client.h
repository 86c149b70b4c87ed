// The stored sample of a built network, through the C API. tests/python/onnx_models.py defines it.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <fstream>
#include <iterator>
#include <memory>

#include "glassdnn.h"

namespace glassdnn::tests {

inline std::string sample_model_file() {
  std::ifstream file(GLASSDNN_TESTS_DIR "/api/stored/model-1.gdnn", std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline std::shared_ptr<glassdnnModel> sample_model() {
  const std::string file = sample_model_file();
  glassdnnModel_t model = nullptr;
  EXPECT_EQ(glassdnnCreateModel(&model, file.data(), file.size()), CUDNN_STATUS_SUCCESS);
  return {model, glassdnnDestroyModel};
}

// Its one output is batch x 5, in fp32.
inline std::shared_ptr<glassdnnModelPlan> sample_plan(cudnnHandle_t handle, glassdnnModel_t model,
                                                      int64_t batch, int64_t side, int64_t tokens) {
  const std::array<glassdnnModelTensor_t, 2> inputs{
      {{"image", CUDNN_DATA_FLOAT, 4, {batch, 3, side, side}},
       {"tokens", CUDNN_DATA_INT64, 2, {batch, tokens}}}};
  glassdnnModelPlan_t plan = nullptr;
  EXPECT_EQ(glassdnnCreateModelPlan(&plan, handle, model, 2, inputs.data(), 1),
            CUDNN_STATUS_SUCCESS);
  return {plan, glassdnnDestroyModelPlan};
}

}  // namespace glassdnn::tests
