// The legacy calls' protocol and checks. The numerical suite covers their arithmetic.

#include <cmath>
#include <set>

#include "tests/api/fixture.h"

namespace glassdnn::tests {
namespace {

constexpr auto kAlgorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;

class LegacyConvolution : public testing::Test {
 protected:
  void SetUp() override {
    EXPECT_OK(cudnnSetFilter4dDescriptor(w_desc, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 2, 1, 2, 2));
    EXPECT_OK(cudnnSetConvolution2dDescriptor(window, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                              CUDNN_DATA_FLOAT));
  }

  cudnnStatus_t forward(cudnnTensorDescriptor_t input, const void* data,
                        cudnnTensorDescriptor_t output, int algorithm = kAlgorithm) const {
    return cudnnConvolutionForward(handle, &kOne, input, data, w_desc, w, window,
                                   static_cast<cudnnConvolutionFwdAlgo_t>(algorithm), nullptr, 0,
                                   &kZero, output, y);
  }

  // Each algorithm appears once and works in the memory that it reports; `run` checks the latter.
  template <class Performance, class Run>
  static void check(const std::vector<Performance>& results, int returned, bool timed, Run run) {
    if (!is_glassdnn()) {  // It lists algorithms that do not work, too.
      return run(results[0].algo, results[0].memory);
    }
    ASSERT_EQ(returned + 1, static_cast<int>(results.size()));
    std::set<int> algorithms;
    size_t least_memory = SIZE_MAX;
    for (int index = 0; index < returned; ++index) {
      const Performance& result = results[index];
      EXPECT_EQ(result.status, CUDNN_STATUS_SUCCESS);
      EXPECT_EQ(result.determinism, CUDNN_DETERMINISTIC);
      EXPECT_EQ(result.mathType, CUDNN_FMA_MATH);  // PyTorch asserts this when TF32 is off.
      EXPECT_EQ(result.time > 0, timed);
      EXPECT_GE(result.time, results[std::max(index - 1, 0)].time);
      algorithms.insert(result.algo);
      least_memory = std::min(least_memory, result.memory);
      run(result.algo, result.memory);
    }
    EXPECT_EQ(static_cast<int>(algorithms.size()), returned);
    EXPECT_EQ(*algorithms.rbegin(), returned - 1);
    EXPECT_EQ(least_memory, 0U);
  }

  Handle handle;
  TensorDescriptor x_desc = nchw(1, 1, 2, 3), y_desc = nchw(1, 2, 1, 2);
  FilterDescriptor w_desc;
  ConvolutionDescriptor window;
  Buffer x{example::kX}, w{example::kW}, y{Values(4, 99)}, dy{example::kDy};
  Buffer spare = Buffer::of_bytes(1 << 20);
};

TEST_F(LegacyConvolution, BadInputLeavesTheOutputAlone) {
  EXPECT_FAILS(forward(x_desc, nullptr, y_desc), BAD_PARAM_NULL_POINTER,
               "cudnnConvolutionForward: x is null");
  EXPECT_FAILS(forward(nullptr, x, y_desc), BAD_PARAM_NULL_POINTER, "xDesc is null");
  EXPECT_FAILS(forward(TensorDescriptor(), x, y_desc), BAD_PARAM, "xDesc has not been set");
  EXPECT_FAILS(forward(x_desc, Buffer(example::kX, 2), y_desc), BAD_PARAM_MISALIGNED_POINTER,
               "x is at 0x", "4 bytes");
  EXPECT_FAILS(forward(x_desc, x, nchw(1, 2, 2, 1)), BAD_PARAM, "1x2x2x1", "1x2x1x2");
  EXPECT_FAILS(forward(nchw(1, 3, 2, 3), x, y_desc), BAD_PARAM, "3 channels", "group count of 1");
  EXPECT_FAILS(forward(nchw(1, 1, 1, 3), x, y_desc), BAD_PARAM, "covers 2 elements");
  EXPECT_OURS_FAILS(forward(x_desc, x, nchw(1, 2, 1, 2, CUDNN_DATA_HALF)), BAD_PARAM, "fp16",
                    "fp32");
  EXPECT_FAILS(forward(nchw(1, 1, 2, 3, CUDNN_DATA_INT8), x, y_desc), NOT_SUPPORTED_DATA_TYPE,
               "xDesc", "INT8");
  EXPECT_OURS_FAILS(forward(x_desc, x, y_desc, 8), BAD_PARAM, "algo is 8");
  EXPECT_OURS_FAILS(cudnnConvolutionForward(handle, &kOne, x_desc, x, w_desc, w, window, kAlgorithm,
                                            nullptr, 64, &kZero, y_desc, y),
                    BAD_PARAM_NULL_POINTER, "workSpace", "64");
  EXPECT_OK(cudnnSetConvolution2dDescriptor(window, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                            CUDNN_DATA_DOUBLE));
  EXPECT_FAILS(forward(x_desc, x, y_desc), NOT_SUPPORTED_DATA_TYPE, "fp64 arithmetic");
  EXPECT_EQ(y.read(), Values(4, 99));
}

TEST_F(LegacyConvolution, EveryForwardAlgorithmWorks) {
  EXPECT_OK(cudnnSetConvolutionMathType(window, CUDNN_FMA_MATH));
  const auto run = [&](cudnnConvolutionFwdAlgo_t algorithm, size_t bytes) {
    const Buffer result(Values(4, NAN));
    EXPECT_OK(cudnnConvolutionForward(handle, &kOne, x_desc, x, w_desc, w, window, algorithm,
                                      Buffer::of_bytes(bytes), bytes, &kZero, y_desc, result));
    expect_exact(result.read(), example::kY);
  };
  int count = 0;
  EXPECT_OK(cudnnGetConvolutionForwardAlgorithmMaxCount(handle, &count));
  const int room = count + 1;
  std::vector<cudnnConvolutionFwdAlgoPerf_t> results(room);
  EXPECT_OK(cudnnGetConvolutionForwardAlgorithm_v7(handle, x_desc, w_desc, window, y_desc, room,
                                                   &count, results.data()));
  check(results, count, false, run);
  EXPECT_OK(cudnnFindConvolutionForwardAlgorithm(handle, x_desc, w_desc, window, y_desc, room,
                                                 &count, results.data()));
  check(results, count, true, run);
  EXPECT_OK(cudnnFindConvolutionForwardAlgorithmEx(handle, x_desc, x, w_desc, w, window, y_desc, y,
                                                   room, &count, results.data(), nullptr, 0));
  check(results, count, true, run);
  expect_exact(y.read(), example::kY);

  results[1].memory = 77;
  EXPECT_OK(cudnnFindConvolutionForwardAlgorithm(handle, x_desc, w_desc, window, y_desc, 1, &count,
                                                 results.data()));
  EXPECT_TRUE(count == 1 && results[1].memory == 77);
  EXPECT_OURS_FAILS(cudnnGetConvolutionForwardAlgorithm_v7(handle, x_desc, w_desc, window, y_desc,
                                                           0, &count, results.data()),
                    BAD_PARAM, "requestedAlgoCount is 0");
}

TEST_F(LegacyConvolution, EveryDataGradientAlgorithmWorks) {
  EXPECT_OK(cudnnSetConvolutionMathType(window, CUDNN_FMA_MATH));
  int count = 0;
  EXPECT_OK(cudnnGetConvolutionBackwardDataAlgorithmMaxCount(handle, &count));
  std::vector<cudnnConvolutionBwdDataAlgoPerf_t> results(count + 1);
  EXPECT_OK(cudnnFindConvolutionBackwardDataAlgorithmEx(handle, w_desc, w, y_desc, dy, window,
                                                        x_desc, x, count + 1, &count,
                                                        results.data(), spare, 1 << 20));
  expect_exact(x.read(), example::kDx);
  check(results, count, true, [&](cudnnConvolutionBwdDataAlgo_t algorithm, size_t reported) {
    size_t bytes = 1;
    EXPECT_OK(cudnnGetConvolutionBackwardDataWorkspaceSize(handle, w_desc, y_desc, window, x_desc,
                                                           algorithm, &bytes));
    EXPECT_EQ(bytes, reported);
    const Buffer dx(Values(6, NAN));
    EXPECT_OK(cudnnConvolutionBackwardData(handle, &kOne, w_desc, w, y_desc, dy, window, algorithm,
                                           Buffer::of_bytes(bytes), bytes, &kZero, x_desc, dx));
    expect_exact(dx.read(), example::kDx);
  });
}

// The long sum makes a GPU want workspace. The query's answer must also serve unaligned pointers.
TEST_F(LegacyConvolution, EveryFilterGradientAlgorithmWorksOnUnalignedPointers) {
  constexpr int kChannels = 8, kPixels = 4 * 32 * 32;
  const auto images = nchw(4, kChannels, 32, 32);
  EXPECT_OK(cudnnSetFilter4dDescriptor(w_desc, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, kChannels,
                                       kChannels, 1, 1));
  EXPECT_OK(cudnnSetConvolutionMathType(window, CUDNN_FMA_MATH));
  int count = 0;
  EXPECT_OK(cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(handle, &count));
  std::vector<cudnnConvolutionBwdFilterAlgoPerf_t> results(count + 1);
  EXPECT_OK(cudnnFindConvolutionBackwardFilterAlgorithm(handle, images, images, window, w_desc,
                                                        count + 1, &count, results.data()));
  const Buffer ones(Values(kChannels * kPixels, 1), sizeof(float));
  check(results, count, true, [&](cudnnConvolutionBwdFilterAlgo_t algorithm, size_t reported) {
    size_t bytes = 1;
    EXPECT_OK(cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, images, images, window, w_desc,
                                                             algorithm, &bytes));
    EXPECT_EQ(bytes, reported);
    const Buffer dw(Values(kChannels * kChannels, 5), sizeof(float));
    const Buffer workspace(Values(bytes / sizeof(float) + 1), 1);
    EXPECT_OK(cudnnConvolutionBackwardFilter(handle, &kOne, images, ones, images, ones, window,
                                             algorithm, workspace, bytes, &kOne, w_desc, dw));
    expect_exact(dw.read(), Values(kChannels * kChannels, kPixels + 5));
  });
}

TEST_F(LegacyConvolution, FusionReadsNoAddendThatIsScaledByZero) {
  const ActivationDescriptor relu;
  EXPECT_OK(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0));
  const Buffer z(Values(4, NAN)), bias({1, 6.5});
  const auto fuse = [&](cudnnTensorDescriptor_t bias_desc) {
    return cudnnConvolutionBiasActivationForward(handle, &kOne, x_desc, x, w_desc, w, window,
                                                 kAlgorithm, nullptr, 0, &kZero, y_desc, z,
                                                 bias_desc, bias, relu, y_desc, y);
  };
  EXPECT_OURS_FAILS(fuse(nchw(1, 1, 1, 2)), BAD_PARAM, "1x1x1x2", "1x2x1x1");
  EXPECT_OK(fuse(nchw(1, 2, 1, 1)));
  EXPECT_EQ(y.read(), (Values{7, 9, 0.5, 0}));
}

// Two samples of two channels, with means 2 and 20 and deviations 1 and 2.
class LegacyBatchNorm : public testing::TestWithParam<cudnnBatchNormMode_t> {
 protected:
  static constexpr auto kPlain = CUDNN_BATCHNORM_OPS_BN;

  cudnnStatus_t train(cudnnTensorDescriptor_t parameters, void* running_mean, double epsilon,
                      size_t workspace_bytes = 0) const {
    const Buffer workspace = Buffer::of_bytes(workspace_bytes);
    const cudnnStatus_t status = cudnnBatchNormalizationForwardTrainingEx(
        handle, GetParam(), kPlain, &kOne, &kZero, data_desc, x, nullptr, nullptr, data_desc, y,
        parameters, scale, bias, 0.1, running_mean, nullptr, epsilon, mean, inverse_deviation,
        nullptr, workspace_bytes == 0 ? nullptr : static_cast<void*>(workspace), workspace_bytes,
        nullptr, 0);
    y.read();  // The workspace must outlive the work.
    return status;
  }

  static void expect_near(const Buffer& buffer, const Values& expected) {
    const Values values = buffer.read();
    for (size_t index = 0; index < expected.size(); ++index) {
      EXPECT_NEAR(values[index], expected[index], 1e-4) << "at " << index;
    }
  }

  Handle handle;
  TensorDescriptor data_desc = nchw(2, 2, 1, 1), parameter_desc = nchw(1, 2, 1, 1);
  Buffer x{{1, 18, 3, 22}}, y{Values(4, 99)}, scale{{1, 2}}, bias{{0, 10}};
  Buffer mean{Values(2)}, inverse_deviation{Values(2)};
};

TEST_P(LegacyBatchNorm, FollowsPyTorchsSequence) {
  size_t bytes = 0, reserve = 1;
  EXPECT_OK(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
      handle, GetParam(), kPlain, data_desc, data_desc, data_desc, parameter_desc, nullptr,
      &bytes));
  EXPECT_OK(cudnnGetBatchNormalizationTrainingExReserveSpaceSize(handle, GetParam(), kPlain,
                                                                 nullptr, data_desc, &reserve));
  EXPECT_EQ(reserve, 0U);
  EXPECT_OK(train(parameter_desc, nullptr, 0, bytes));
  expect_near(y, {-1, 8, 1, 12});
  expect_near(mean, {2, 20});
  expect_near(inverse_deviation, {1, 0.5});

  EXPECT_OK(cudnnGetBatchNormalizationBackwardExWorkspaceSize(
      handle, GetParam(), kPlain, data_desc, data_desc, data_desc, nullptr, data_desc,
      parameter_desc, nullptr, &bytes));
  const Buffer dy({1, 2, 4, 7}), dx(Values(4, NAN)), workspace = Buffer::of_bytes(bytes);
  const Buffer scale_gradient(Values(2, NAN)), bias_gradient(Values(2, NAN));
  EXPECT_OK(cudnnBatchNormalizationBackwardEx(
      handle, GetParam(), kPlain, &kOne, &kZero, &kOne, &kZero, data_desc, x, nullptr, nullptr,
      data_desc, dy, nullptr, nullptr, data_desc, dx, parameter_desc, scale, nullptr,
      scale_gradient, bias_gradient, 0, mean, inverse_deviation, nullptr, workspace, bytes, nullptr,
      0));
  expect_near(dx, Values(4, 0));
  expect_near(scale_gradient, {3, 5});
  expect_near(bias_gradient, {5, 9});
}

TEST_P(LegacyBatchNorm, FusedReluPropagatesNanOnRequest) {
  OURS_ONLY("cuDNN fuses only fp16 NHWC");
  const Buffer z({0, NAN, 0, 0});
  for (const auto rule : {CUDNN_NOT_PROPAGATE_NAN, CUDNN_PROPAGATE_NAN}) {
    const ActivationDescriptor relu;
    EXPECT_OK(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, rule, 0));
    EXPECT_OK(cudnnBatchNormalizationForwardTrainingEx(
        handle, GetParam(), CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION, &kOne, &kZero, data_desc, x,
        data_desc, z, data_desc, y, parameter_desc, scale, bias, 1, nullptr, nullptr, 0, nullptr,
        nullptr, relu, nullptr, 0, nullptr, 0));
    const Values result = y.read();
    EXPECT_EQ(result[0], 0);
    EXPECT_TRUE(rule == CUDNN_PROPAGATE_NAN ? std::isnan(result[1]) : result[1] == 0) << result[1];
    EXPECT_NEAR(result[3], 12, 1e-4);
  }
}

TEST_P(LegacyBatchNorm, RefusesBadInputAndNeedsNoWorkspace) {
  EXPECT_OURS_FAILS(train(nchw(1, 3, 1, 1), nullptr, 0), BAD_PARAM, "1x3x1x1", "1x2x1x1");
  EXPECT_FAILS(train(nchw(1, 2, 1, 1, CUDNN_DATA_HALF), nullptr, 0), BAD_PARAM, "fp16", "fp32");
  EXPECT_OURS_FAILS(train(parameter_desc, bias, 0), BAD_PARAM, "resultRunningVariance");
  EXPECT_FAILS(train(parameter_desc, nullptr, -0.5), BAD_PARAM, "epsilon is -0.5");
  EXPECT_OURS_FAILS(train(parameter_desc, nullptr, NAN), BAD_PARAM, "epsilon is nan");
  size_t bytes = 0;
  EXPECT_OURS_FAILS(cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
                        handle, GetParam(), CUDNN_BATCHNORM_OPS_BN_ACTIVATION,
                        ActivationDescriptor(), data_desc, &bytes),
                    NOT_SUPPORTED, "only ReLU");
  EXPECT_EQ(y.read(), Values(4, 99));
  EXPECT_OK(train(parameter_desc, nullptr, 0));
  expect_near(y, {-1, 8, 1, 12});
}

INSTANTIATE_TEST_SUITE_P(Modes, LegacyBatchNorm,
                         testing::Values(CUDNN_BATCHNORM_PER_ACTIVATION, CUDNN_BATCHNORM_SPATIAL,
                                         CUDNN_BATCHNORM_SPATIAL_PERSISTENT));

TEST(LegacyPooling, OnlyAnAveragesGradientDoesWithoutTheForwardTensors) {
  const Handle handle;
  const Buffer dy(Values{8}), dx(Values(4, 99));
  const auto backward = [&](cudnnPoolingMode_t mode) {
    const PoolingDescriptor pooling;
    EXPECT_OK(cudnnSetPooling2dDescriptor(pooling, mode, CUDNN_PROPAGATE_NAN, 2, 2, 0, 0, 2, 2));
    return cudnnPoolingBackward(handle, pooling, &kOne, nullptr, nullptr, nchw(1, 1, 1, 1), dy,
                                nullptr, nullptr, &kZero, nchw(1, 1, 2, 2), dx);
  };
  EXPECT_FAILS(backward(CUDNN_POOLING_MAX), BAD_PARAM_NULL_POINTER, "xDesc");
  EXPECT_EQ(dx.read(), Values(4, 99));
  EXPECT_OK(backward(CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING));
  EXPECT_EQ(dx.read(), Values(4, 2));
}

// Caffe rounds y's extents up. cuDNN 9.19 ends the window with the padding too.
TEST(LegacyPooling, TheLastWindowMayEndPastThePadding) {
  const Handle handle;
  const auto pool = [&](cudnnPoolingMode_t mode, int window, int outputs, int pad = 0) {
    const PoolingDescriptor pooling;
    EXPECT_OK(
        cudnnSetPooling2dDescriptor(pooling, mode, CUDNN_PROPAGATE_NAN, 1, window, 0, pad, 1, 2));
    const Buffer x(Values{-1, -3, -8}), y(Values(outputs, 99));
    EXPECT_OK(cudnnPoolingForward(handle, pooling, &kOne, nchw(1, 1, 1, 3), x, &kZero,
                                  nchw(1, 1, 1, outputs), y));
    return y.read();
  };
  EXPECT_EQ(pool(CUDNN_POOLING_MAX, 2, 2), Values({-1, -8}));
  EXPECT_EQ(pool(CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING, 2, 2), Values({-2, -8}));
  EXPECT_EQ(pool(CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING, 2, 2), Values({-2, -8}));
  EXPECT_EQ(pool(CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING, 4, 1), Values({-4}));
  EXPECT_EQ(pool(CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING, 4, 2, 1), Values({-3, -11.0F / 3}));
}

TEST(LegacyCalls, SmallOperationsRefuseMismatchedTensors) {
  const Handle handle;
  const auto wide = nchw(1, 2, 1, 3), tall = nchw(1, 2, 3, 1);
  const Buffer x(Values(6, 1)), y(Values(6, 99));
  EXPECT_FAILS(cudnnAddTensor(handle, &kOne, wide, x, &kOne, tall, y), BAD_PARAM, "1x2x1x3",
               "1x2x3x1");
  EXPECT_FAILS(cudnnConvolutionBackwardBias(handle, &kOne, wide, x, &kOne, tall, y), BAD_PARAM,
               "db is 1x2x3x1");
  EXPECT_FAILS(
      cudnnActivationForward(handle, ActivationDescriptor(), &kOne, wide, x, &kZero, tall, y),
      BAD_PARAM, "y is 1x2x3x1");
  EXPECT_FAILS(cudnnSoftmaxBackward(handle, CUDNN_SOFTMAX_LOG, CUDNN_SOFTMAX_MODE_CHANNEL, &kOne,
                                    wide, x, wide, x, nullptr, wide, y),
               BAD_PARAM_NULL_POINTER, "beta is null");
  EXPECT_FAILS(cudnnPoolingForward(handle, PoolingDescriptor(), &kOne, wide, x, &kZero, tall, y),
               BAD_PARAM, "poolingDesc has not been set");
  EXPECT_EQ(y.read(), Values(6, 99));
}

}  // namespace
}  // namespace glassdnn::tests
