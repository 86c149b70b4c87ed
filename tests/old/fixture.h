// These tests are built twice, against the headers and library of cuDNN 8 and of cuDNN 7.
#pragma once

#include <cudnn.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "support/device_memory.h"

namespace glassdnn::tests {

using Values = std::vector<float>;

// Holds the callback, which is how these versions give a failure's message.
class Old : public testing::Test {
 protected:
  Old() {
    cudnnSetCallback(CUDNN_SEV_ERROR_EN, this, note);
    EXPECT_EQ(cudnnCreate(&handle), CUDNN_STATUS_SUCCESS);
  }
  ~Old() override {
    cudnnDestroy(handle);
    cudnnSetCallback(0, nullptr, nullptr);
  }

  static void note(cudnnSeverity_t /*severity*/, void* test, const cudnnDebug_t* record,
                   const char* text) {
    static_cast<Old*>(test)->last_record = *record;
    static_cast<Old*>(test)->message = text;
  }

  cudnnHandle_t handle = nullptr;
  cudnnDebug_t last_record{};
  std::string message;
};

#define EXPECT_OK(call) EXPECT_EQ(call, CUDNN_STATUS_SUCCESS)
#define EXPECT_FAILS(call, status, words)            \
  do {                                               \
    EXPECT_EQ(call, CUDNN_STATUS_##status);          \
    EXPECT_THAT(message, testing::HasSubstr(words)); \
  } while (false)

template <class Object>
std::shared_ptr<Object> made(cudnnStatus_t (*create)(Object**), cudnnStatus_t (*destroy)(Object*)) {
  Object* object = nullptr;
  EXPECT_OK(create(&object));
  return {object, destroy};
}
#define MAKE(kind) made(cudnnCreate##kind##Descriptor, cudnnDestroy##kind##Descriptor)

inline auto tensor(const std::vector<int>& dims, cudnnDataType_t type = CUDNN_DATA_FLOAT) {
  auto descriptor = MAKE(Tensor);
  EXPECT_OK(cudnnSetTensorNdDescriptorEx(descriptor.get(), CUDNN_TENSOR_NCHW, type,
                                         static_cast<int>(dims.size()), dims.data()));
  return descriptor;
}

inline auto filter(const std::vector<int>& dims, cudnnDataType_t type = CUDNN_DATA_FLOAT) {
  auto descriptor = MAKE(Filter);
  EXPECT_OK(cudnnSetFilterNdDescriptor(descriptor.get(), type, CUDNN_TENSOR_NCHW,
                                       static_cast<int>(dims.size()), dims.data()));
  return descriptor;
}

// Floats on the default device.
class Buffer {
 public:
  Buffer(const Values& values = {0}) : memory_(is_on_gpu(), values.size() * sizeof(float)) {
    memory_.upload(values.data(), memory_.bytes());
  }

  static Buffer wave(size_t count, int first) {
    Values values(count);
    for (size_t i = 0; i < count; ++i) values[i] = std::sin(static_cast<float>(first + i)) / 2;
    return values;
  }

  operator void*() const { return memory_.data(); }
  Values read() const {
    Values values(memory_.bytes() / sizeof(float));
    memory_.download(values.data(), memory_.bytes());
    return values;
  }

 private:
  static bool is_on_gpu() {
    const char* chosen = std::getenv("GLASSDNN_DEVICE");
    return support::gpu_is_present() && (chosen == nullptr || std::string(chosen) != "cpu");
  }

  support::DeviceMemory memory_;
};

}  // namespace glassdnn::tests
