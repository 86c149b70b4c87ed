// What the tests of the C API share. They run on the default device: the GPU where there is one.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "glassdnn.h"
#include "support/device_memory.h"

namespace glassdnn::tests {

using Values = std::vector<float>;

constexpr float kOne = 1, kZero = 0;

// False when NVIDIA's library is preloaded in place of ours. They have one soname, so only one
// loads.
bool is_glassdnn();

std::string last_error();
testing::AssertionResult succeeds(cudnnStatus_t status);
// Whether the status is `expected`, and the last error holds each of `words`. Another library
// need only give a status of the same category.
testing::AssertionResult fails(cudnnStatus_t status, cudnnStatus_t expected,
                               std::initializer_list<const char*> words);

void expect_near(const Values& values, const Values& expected);
// NVIDIA's library need only come near: some of its algorithms round even small integers.
void expect_exact(const Values& values, const Values& expected);

#define EXPECT_OK(call) EXPECT_TRUE(::glassdnn::tests::succeeds(call))
#define EXPECT_FAILS(call, status, ...) \
  EXPECT_TRUE(::glassdnn::tests::fails(call, CUDNN_STATUS_##status, {__VA_ARGS__}))
// For bad input that NVIDIA's library accepts, crashes on or files under another category. There
// the call is not made.
#define EXPECT_OURS_FAILS(call, status, ...)       \
  EXPECT_TRUE(!::glassdnn::tests::is_glassdnn() || \
              ::glassdnn::tests::fails(call, CUDNN_STATUS_##status, {__VA_ARGS__}))
// Skips the rest of a test on NVIDIA's library.
#define OURS_ONLY(reason) \
  if (!::glassdnn::tests::is_glassdnn()) GTEST_SKIP() << (reason)

// A handle or descriptor that destroys itself, and converts to its C type.
template <class Pointer, cudnnStatus_t (*kCreate)(Pointer*), cudnnStatus_t (*kDestroy)(Pointer)>
class Owned {
 public:
  Owned() {
    Pointer made = nullptr;
    EXPECT_OK(kCreate(&made));
    object_.reset(made, kDestroy);
  }
  operator Pointer() const { return object_.get(); }

 private:
  std::shared_ptr<std::remove_pointer_t<Pointer>> object_;
};

using Handle = Owned<cudnnHandle_t, cudnnCreate, cudnnDestroy>;
using TensorDescriptor =
    Owned<cudnnTensorDescriptor_t, cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor>;
using FilterDescriptor =
    Owned<cudnnFilterDescriptor_t, cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor>;
using ConvolutionDescriptor = Owned<cudnnConvolutionDescriptor_t, cudnnCreateConvolutionDescriptor,
                                    cudnnDestroyConvolutionDescriptor>;
using ActivationDescriptor = Owned<cudnnActivationDescriptor_t, cudnnCreateActivationDescriptor,
                                   cudnnDestroyActivationDescriptor>;
using PoolingDescriptor =
    Owned<cudnnPoolingDescriptor_t, cudnnCreatePoolingDescriptor, cudnnDestroyPoolingDescriptor>;

TensorDescriptor nchw(int n, int c, int h, int w, cudnnDataType_t type = CUDNN_DATA_FLOAT);

// Floats on the default device, `offset` bytes past a multiple of 256.
class Buffer {
 public:
  explicit Buffer(const Values& values, size_t offset = 0);
  static Buffer of_bytes(size_t bytes) { return Buffer(Values(bytes / sizeof(float) + 1)); }
  // The same bytes, which fill whole floats.
  template <class Element>
  static Buffer of(const std::vector<Element>& elements, size_t offset = 0) {
    return Buffer(recast<float>(elements), offset);
  }

  operator void*() const { return static_cast<char*>(memory_.data()) + offset_; }
  Values read() const;
  template <class Element>
  std::vector<Element> read_as() const {
    return recast<Element>(read());
  }

 private:
  template <class To, class From>
  static std::vector<To> recast(const std::vector<From>& from) {
    std::vector<To> to(from.size() * sizeof(From) / sizeof(To));
    std::memcpy(to.data(), from.data(), to.size() * sizeof(To));
    return to;
  }

  size_t count_, offset_;
  support::DeviceMemory memory_;
};

// One small cross-correlation without padding, worked by hand. x is 1x1x2x3, w is 2x1x2x2 and y is
// 1x2x1x2.
namespace example {
inline const Values kX{1, 2, 3, 4, 5, 6};
inline const Values kW{1, 0, 0, 1, 0, 1, -2, 0};
inline const Values kY{6, 8, -6, -7};
inline const Values kDy{1, 2, 3, 4};
inline const Values kDx{1, 5, 4, -6, -7, 2};
inline const Values kDw{5, 8, 14, 17, 11, 18, 32, 39};
}  // namespace example

}  // namespace glassdnn::tests
