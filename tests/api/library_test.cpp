// Versions, handles, errors and descriptors: all that computes nothing.

#include <cstdlib>
#include <cstring>
#include <thread>

#include "tests/api/fixture.h"
#include "tests/support/environment.h"

namespace glassdnn::tests {
namespace {

using Ints = std::vector<int>;

TEST(Library, ReportsItsVersions) {
  EXPECT_EQ(cudnnGetVersion(), 92900U);
  Ints parts(3);
  for (const auto part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    EXPECT_OK(cudnnGetProperty(part, &parts[part]));
  }
  EXPECT_EQ(parts, (Ints{9, 29, 0}));
  for (const auto check :
       {cudnnGraphVersionCheck, cudnnOpsVersionCheck, cudnnCnnVersionCheck, cudnnAdvVersionCheck}) {
    EXPECT_OK(check());
  }
  EXPECT_STREQ(cudnnGetErrorString(CUDNN_STATUS_BAD_PARAM), "CUDNN_STATUS_BAD_PARAM");
  EXPECT_STREQ(cudnnGetErrorString(static_cast<cudnnStatus_t>(7)), "CUDNN_UNKNOWN_STATUS");
}

TEST(Library, HandlesKeepTheirDevice) {
  OURS_ONLY("glassdnn.h");
  cudnnHandle_t handle = nullptr;
  EXPECT_OK(glassdnnCreateOnDevice(&handle, GLASSDNN_DEVICE_CPU));
  glassdnnDevice_t device = GLASSDNN_DEVICE_CUDA;
  EXPECT_OK(glassdnnGetDevice(handle, &device));
  EXPECT_EQ(device, GLASSDNN_DEVICE_CPU);
  EXPECT_OK(cudnnDestroy(handle));
}

TEST(Library, HandlesKeepTheirStream) {
  const Handle handle;
  auto* const legacy_stream = reinterpret_cast<cudaStream_t>(1);
  cudaStream_t stream = nullptr;
  EXPECT_OK(cudnnSetStream(handle, legacy_stream));
  EXPECT_OK(cudnnGetStream(handle, &stream));
  EXPECT_EQ(stream, legacy_stream);

  cudnnStatus_t raised = CUDNN_STATUS_INTERNAL_ERROR;
  EXPECT_OK(cudnnQueryRuntimeError(handle, &raised, CUDNN_ERRQUERY_BLOCKING, nullptr));
  EXPECT_EQ(raised, CUDNN_STATUS_SUCCESS);
}

TEST(Library, TheLastErrorIsPerThreadTerminatedAndClearedByReading) {
  OURS_ONLY("the text of messages");
  ASSERT_NE(cudnnSetStream(nullptr, nullptr), CUDNN_STATUS_SUCCESS);
  std::thread([] { EXPECT_EQ(last_error(), ""); }).join();
  std::array<char, 8> message{'#', '#', '#', '#', '#', '#', '#', '#'};
  cudnnGetLastErrorString(message.data(), 6);
  EXPECT_STREQ(message.data(), "cudnn");
  EXPECT_EQ(message[6], '#');
  EXPECT_EQ(last_error(), "");
}

TEST(Library, CallbacksReceiveFailures) {
  OURS_ONLY("the text of messages");
  const cudnnCallback_t listen = [](cudnnSeverity_t severity, void* heard,
                                    const cudnnDebug_t* record, const char* message) {
    EXPECT_EQ(severity, CUDNN_SEV_ERROR);
    EXPECT_EQ(record->cudnnStatus, CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
    EXPECT_EQ(message[std::strlen(message) + 1], '\0');
    *static_cast<std::string*>(heard) += message;
  };
  std::string heard;
  EXPECT_OK(cudnnSetCallback(CUDNN_SEV_ERROR_EN, &heard, listen));
  unsigned mask = 0;
  void* data = nullptr;
  cudnnCallback_t function = nullptr;
  EXPECT_OK(cudnnGetCallback(&mask, &data, &function));
  EXPECT_TRUE(mask == CUDNN_SEV_ERROR_EN && data == &heard && function == listen);
  cudnnCreate(nullptr);
  EXPECT_OK(cudnnSetCallback(0, &heard, listen));
  cudnnCreate(nullptr);
  EXPECT_OK(cudnnSetCallback(0, nullptr, nullptr));
  EXPECT_EQ(heard, "cudnnCreate: handle is null");
}

// Settings are read once, so these run in a fresh process.
class FreshProcessDeathTest : public testing::Test {
 protected:
  void SetUp() override {
    OURS_ONLY("settings");
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }

  // Exits with the category of cudnnCreate's status.
  [[noreturn]] static void create_on(const char* device) {
    set_variable("GLASSDNN_DEVICE", device);
    set_variable("CUDA_VISIBLE_DEVICES", "-1");
    cudnnHandle_t handle = nullptr;
    const cudnnStatus_t status = cudnnCreate(&handle);
    static_cast<void>(std::fputs(last_error().c_str(), stderr));
    cudnnDestroy(handle);
    std::exit(status / 1000);
  }

  // The exit handler runs after the destructors of whatever the first calls create.
  [[noreturn]] static void compute_while_exiting() {
    set_variable("GLASSDNN_DEVICE", "cpu");
    set_variable("GLASSDNN_LOG", "1");
    set_variable("GLASSDNN_LOG_FILE", "");
    static constexpr auto kDoubles = [] {
      Values values(1 << 20, 1);
      const Values ones = values;
      const auto descriptor = nchw(1, 1, 1024, 1024);
      cudnnAddTensor(Handle(), &kOne, descriptor, ones.data(), &kOne, descriptor, values.data());
      cudnnCreate(nullptr);
      return values.back() == 2 && !last_error().empty();
    };
    static_cast<void>(std::atexit([] { std::_Exit(kDoubles() ? 0 : 1); }));
    std::exit(kDoubles() ? 2 : 3);
  }
};

TEST_F(FreshProcessDeathTest, TheEnvironmentChoosesTheDevice) {
  EXPECT_EXIT(create_on(""), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(create_on("cpu"), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(create_on("cuda"), testing::ExitedWithCode(1), "no NVIDIA driver or no GPU");
  EXPECT_EXIT(create_on("tpu"), testing::ExitedWithCode(2), "GLASSDNN_DEVICE: 'tpu'");
}

TEST_F(FreshProcessDeathTest, CallsWorkAndAreLoggedDuringExit) {
  EXPECT_EXIT(compute_while_exiting(), testing::ExitedWithCode(0),
              "cudnnAddTensor . add .*\n.*cudnnCreate: handle is null.*\n"
              ".*cudnnAddTensor . add .*\n.*cudnnCreate: handle is null");
}

Ints dims_and_strides(cudnnTensorDescriptor_t descriptor) {
  // One more than the limit, as OpenCV asks.
  Ints dims(CUDNN_DIM_MAX + 1), strides(CUDNN_DIM_MAX + 1);
  int rank = 0;
  cudnnDataType_t type{};
  EXPECT_OK(cudnnGetTensorNdDescriptor(descriptor, CUDNN_DIM_MAX + 1, &type, &rank, dims.data(),
                                       strides.data()));
  dims.resize(rank);
  dims.insert(dims.end(), strides.begin(), strides.begin() + rank);
  return dims;
}

TEST(Descriptors, TensorsRoundTrip) {
  const TensorDescriptor tensor = nchw(2, 1, 4, 5);
  EXPECT_EQ(dims_and_strides(tensor), (Ints{2, 1, 4, 5, 20, 20, 5, 1}));
  const Ints dims{2, 3, 4, 1, 6};
  EXPECT_OK(
      cudnnSetTensorNdDescriptorEx(tensor, CUDNN_TENSOR_NHWC, CUDNN_DATA_HALF, 5, dims.data()));
  EXPECT_EQ(dims_and_strides(tensor), (Ints{2, 3, 4, 1, 6, 72, 1, 18, 18, 3}));
  const Ints strides{100, 10, 2};
  EXPECT_OK(cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_DOUBLE, 3, dims.data(), strides.data()));
  EXPECT_EQ(dims_and_strides(tensor), (Ints{2, 3, 4, 100, 10, 2}));
  size_t bytes = 0;
  EXPECT_OK(cudnnGetTensorSizeInBytes(tensor, &bytes));
  EXPECT_EQ(bytes, 127U * 8);

  EXPECT_OK(cudnnSetTensor4dDescriptorEx(tensor, CUDNN_DATA_BFLOAT16, 1, 2, 3, 4, 77, 30, 8, 2));
  Ints got(8);
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  EXPECT_OK(cudnnGetTensor4dDescriptor(tensor, &type, &got[0], &got[1], &got[2], &got[3], &got[4],
                                       &got[5], &got[6], &got[7]));
  EXPECT_EQ(got, (Ints{1, 2, 3, 4, 77, 30, 8, 2}));
  EXPECT_EQ(type, CUDNN_DATA_BFLOAT16);

  OURS_ONLY("cuDNN refuses more than 2^31 elements");
  EXPECT_OK(cudnnGetTensorSizeInBytes(nchw(70, 32, 1000, 1000), &bytes));
  EXPECT_EQ(bytes, 8'960'000'000U);
}

TEST(Descriptors, ARefusedTensorKeepsItsValues) {
  const TensorDescriptor tensor = nchw(2, 3, 4, 5);
  const auto set = [&](cudnnTensorFormat_t format, int type, int channels) {
    return cudnnSetTensor4dDescriptor(tensor, format, static_cast<cudnnDataType_t>(type), 1,
                                      channels, 7, 7);
  };
  EXPECT_FAILS(set(CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, -3), BAD_PARAM,
               "cudnnSetTensor4dDescriptor", "1x-3x7x7");
  EXPECT_FAILS(set(CUDNN_TENSOR_NCHW, 30, 4), BAD_PARAM, "dataType is 30");
  EXPECT_FAILS(set(CUDNN_TENSOR_NCHW_VECT_C, CUDNN_DATA_FLOAT, 4), BAD_PARAM, "VECT_C");
  EXPECT_FAILS(set(CUDNN_TENSOR_NCHW_VECT_C, CUDNN_DATA_INT8x4, 6), BAD_PARAM, "vectors of 4");
  const Ints many(9, 2), huge(4, INT32_MAX);
  EXPECT_FAILS(cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_FLOAT, 9, many.data(), many.data()),
               NOT_SUPPORTED, "dimA has 9");
  EXPECT_OURS_FAILS(cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_FLOAT, 4, many.data(), nullptr),
                    BAD_PARAM_NULL_POINTER, "strideA");
  EXPECT_OURS_FAILS(
      cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_FLOAT, 4, huge.data(), huge.data()), BAD_PARAM,
      "too large");
  EXPECT_EQ(dims_and_strides(tensor), (Ints{2, 3, 4, 5, 60, 20, 5, 1}));
}

TEST(Descriptors, FiltersRoundTrip) {
  const FilterDescriptor filter;
  EXPECT_OK(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_HALF, CUDNN_TENSOR_NHWC, 8, 3, 5, 7));
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW;
  Ints got(4, -1);
  int rank = 0;
  EXPECT_OK(cudnnGetFilterNdDescriptor(filter, 3, &type, &format, &rank, got.data()));
  EXPECT_EQ(got, (Ints{8, 3, 5, -1}));
  EXPECT_TRUE(rank == 4 && type == CUDNN_DATA_HALF && format == CUDNN_TENSOR_NHWC);
  const Ints dims{6, 5, 4, 3};
  EXPECT_OK(
      cudnnSetFilterNdDescriptor(filter, CUDNN_DATA_DOUBLE, CUDNN_TENSOR_NCHW, 4, dims.data()));
  EXPECT_OK(cudnnGetFilter4dDescriptor(filter, &type, &format, &got[0], &got[1], &got[2], &got[3]));
  EXPECT_EQ(got, dims);
  size_t bytes = 0;
  EXPECT_OK(cudnnGetFilterSizeInBytes(filter, &bytes));
  EXPECT_EQ(bytes, 360U * 8);
}

TEST(Descriptors, ConvolutionsRoundTripAndGiveOutputDimensions) {
  const ConvolutionDescriptor convolution;
  EXPECT_OK(cudnnSetConvolutionGroupCount(convolution, 2));
  EXPECT_OK(cudnnSetConvolutionMathType(convolution, CUDNN_FMA_MATH));
  EXPECT_OK(cudnnSetConvolution2dDescriptor(convolution, 1, 0, 2, 3, 4, 1, CUDNN_CROSS_CORRELATION,
                                            CUDNN_DATA_DOUBLE));
  EXPECT_OURS_FAILS(cudnnSetConvolution2dDescriptor(convolution, 5, 5, 1, 0, 1, 1,
                                                    CUDNN_CONVOLUTION, CUDNN_DATA_FLOAT),
                    BAD_PARAM, "stride (1x0)");
  EXPECT_FAILS(cudnnSetConvolutionGroupCount(convolution, 0), BAD_PARAM, "groupCount is 0");

  Ints got(6);
  int axes = 0, groups = 0;
  cudnnConvolutionMode_t mode = CUDNN_CONVOLUTION;
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
  EXPECT_OK(cudnnGetConvolutionNdDescriptor(convolution, 2, &axes, &got[0], &got[2], &got[4], &mode,
                                            &type));
  EXPECT_OK(cudnnGetConvolutionGroupCount(convolution, &groups));
  EXPECT_OK(cudnnGetConvolutionMathType(convolution, &math));
  EXPECT_EQ(got, (Ints{1, 0, 2, 3, 4, 1}));
  EXPECT_TRUE(axes == 2 && groups == 2 && math == CUDNN_FMA_MATH);
  EXPECT_TRUE(mode == CUDNN_CROSS_CORRELATION && type == CUDNN_DATA_DOUBLE);

  const FilterDescriptor filter;
  EXPECT_OK(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 8, 3, 3, 2));
  Ints dims(4);
  EXPECT_OK(cudnnGetConvolution2dForwardOutputDim(convolution, nchw(5, 6, 20, 12), filter, &dims[0],
                                                  &dims[1], &dims[2], &dims[3]));
  EXPECT_EQ(dims, (Ints{5, 8, 7, 4}));
  EXPECT_FAILS(cudnnGetConvolutionNdForwardOutputDim(convolution, nchw(5, 9, 20, 12), filter, 4,
                                                     dims.data()),
               BAD_PARAM, "9 channels", "group count of 2");
}

TEST(Descriptors, ActivationsRoundTrip) {
  const ActivationDescriptor activation;
  EXPECT_OK(cudnnSetActivationDescriptorSwishBeta(activation, 0.5));
  EXPECT_OK(cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_ELU, CUDNN_PROPAGATE_NAN, 3));
  EXPECT_FAILS(cudnnSetActivationDescriptor(activation, static_cast<cudnnActivationMode_t>(7),
                                            CUDNN_NOT_PROPAGATE_NAN, 0),
               BAD_PARAM, "mode is 7");
  cudnnActivationMode_t mode = CUDNN_ACTIVATION_RELU;
  cudnnNanPropagation_t nan = CUDNN_NOT_PROPAGATE_NAN;
  double coefficient = 0, beta = 0;
  EXPECT_OK(cudnnGetActivationDescriptor(activation, &mode, &nan, &coefficient));
  EXPECT_OK(cudnnGetActivationDescriptorSwishBeta(activation, &beta));
  EXPECT_TRUE(mode == CUDNN_ACTIVATION_ELU && nan == CUDNN_PROPAGATE_NAN);
  EXPECT_TRUE(coefficient == 3 && beta == 0.5);
}

TEST(Descriptors, PoolingsRoundTripAndGiveOutputDimensions) {
  const PoolingDescriptor pooling;
  EXPECT_OK(cudnnSetPooling2dDescriptor(pooling, CUDNN_POOLING_MAX_DETERMINISTIC,
                                        CUDNN_PROPAGATE_NAN, 3, 2, 1, 0, 2, 4));
  cudnnPoolingMode_t mode = CUDNN_POOLING_MAX;
  cudnnNanPropagation_t nan = CUDNN_NOT_PROPAGATE_NAN;
  Ints got(6);
  int axes = 0;
  EXPECT_OK(cudnnGetPoolingNdDescriptor(pooling, 2, &mode, &nan, &axes, &got[0], &got[2], &got[4]));
  EXPECT_EQ(got, (Ints{3, 2, 1, 0, 2, 4}));
  EXPECT_TRUE(axes == 2 && mode == CUDNN_POOLING_MAX_DETERMINISTIC && nan == CUDNN_PROPAGATE_NAN);
  Ints dims(4);
  EXPECT_OK(cudnnGetPoolingNdForwardOutputDim(pooling, nchw(5, 6, 9, 11), 4, dims.data()));
  EXPECT_EQ(dims, (Ints{5, 6, 5, 3}));
}

TEST(Descriptors, BatchNormParametersAreDerived) {
  const TensorDescriptor derived, x = nchw(2, 3, 4, 5, CUDNN_DATA_HALF);
  EXPECT_OK(cudnnDeriveBNTensorDescriptor(derived, x, CUDNN_BATCHNORM_SPATIAL));
  EXPECT_EQ(dims_and_strides(derived), (Ints{1, 3, 1, 1, 3, 1, 1, 1}));
  EXPECT_OK(cudnnDeriveBNTensorDescriptor(derived, x, CUDNN_BATCHNORM_PER_ACTIVATION));
  EXPECT_EQ(dims_and_strides(derived), (Ints{1, 3, 4, 5, 60, 20, 5, 1}));
  size_t bytes = 0;
  EXPECT_OK(cudnnGetTensorSizeInBytes(derived, &bytes));
  EXPECT_EQ(bytes, 60 * sizeof(float));
}

}  // namespace
}  // namespace glassdnn::tests
