// Arithmetic, reductions, transforms and integer convolution: the calls' protocol and checks, and
// the parts that the API builds from several problems.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/api/fixture.h"

namespace glassdnn::tests {
namespace {

using OpDescriptor =
    Owned<cudnnOpTensorDescriptor_t, cudnnCreateOpTensorDescriptor, cudnnDestroyOpTensorDescriptor>;
using ReduceDescriptor = Owned<cudnnReduceTensorDescriptor_t, cudnnCreateReduceTensorDescriptor,
                               cudnnDestroyReduceTensorDescriptor>;
using TransformDescriptor =
    Owned<cudnnTensorTransformDescriptor_t, cudnnCreateTensorTransformDescriptor,
          cudnnDestroyTensorTransformDescriptor>;
using Bytes = std::vector<int8_t>;
using Four = std::array<int32_t, 4>;

constexpr float kTwo = 2;

Values ramp(size_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 1.0F);
  return values;
}

TensorDescriptor vectorized(int n, int c, int h, int w, cudnnDataType_t type = CUDNN_DATA_INT8x4) {
  TensorDescriptor descriptor;
  EXPECT_OK(cudnnSetTensor4dDescriptor(descriptor, CUDNN_TENSOR_NCHW_VECT_C, type, n, c, h, w));
  return descriptor;
}

TransformDescriptor transform_of(Four before, Four after, std::array<uint32_t, 4> fold,
                                 cudnnFoldingDirection_t direction = CUDNN_TRANSFORM_FOLD,
                                 cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW) {
  TransformDescriptor descriptor;
  EXPECT_OK(cudnnSetTensorTransformDescriptor(descriptor, 4, format, before.data(), after.data(),
                                              fold.data(), direction));
  return descriptor;
}

class TensorRoutines : public testing::Test {
 protected:
  Handle handle;
  Buffer spare = Buffer::of_bytes(1 << 16);
};

TEST_F(TensorRoutines, SetTakesTheTensorsOwnType) {
  const Buffer y(Values(3, NAN));
  EXPECT_OK(cudnnSetTensor(handle, nchw(1, 1, 1, 3), y, &kTwo));
  EXPECT_OK(cudnnScaleTensor(handle, nchw(1, 1, 1, 2), y, &kTwo));
  EXPECT_FAILS(cudnnSetTensor(handle, nchw(1, 1, 1, 3), y, nullptr), BAD_PARAM_NULL_POINTER,
               "valuePtr");
  EXPECT_OURS_FAILS(cudnnSetTensor(handle, nchw(1, 1, 1, 3, CUDNN_DATA_FP8_E4M3), y, &kOne),
                    NOT_SUPPORTED_DATA_TYPE, "FP8_E4M3");
  EXPECT_EQ(y.read(), Values({4, 4, 2}));

  OURS_ONLY("cuDNN sets no INT32 tensor");
  const int32_t odd = (1 << 30) + 1;
  EXPECT_OK(cudnnSetTensor(handle, nchw(1, 1, 1, 3, CUDNN_DATA_INT32), y, &odd));
  EXPECT_EQ(y.read_as<int32_t>(), std::vector(3, odd));
}

TEST_F(TensorRoutines, OpTensorBroadcastsAndChecks) {
  const OpDescriptor op;
  EXPECT_OK(
      cudnnSetOpTensorDescriptor(op, CUDNN_OP_TENSOR_MUL, CUDNN_DATA_FLOAT, CUDNN_PROPAGATE_NAN));
  EXPECT_FAILS(cudnnSetOpTensorDescriptor(op, static_cast<cudnnOpTensorOp_t>(6), CUDNN_DATA_FLOAT,
                                          CUDNN_PROPAGATE_NAN),
               BAD_PARAM, "opTensorOp is 6");
  cudnnOpTensorOp_t operation{};
  cudnnDataType_t type{};
  cudnnNanPropagation_t nan{};
  EXPECT_OK(cudnnGetOpTensorDescriptor(op, &operation, &type, &nan));
  EXPECT_EQ(std::tuple(operation, type, nan),
            std::tuple(CUDNN_OP_TENSOR_MUL, CUDNN_DATA_FLOAT, CUDNN_PROPAGATE_NAN));

  const TensorDescriptor full = nchw(1, 2, 1, 2);
  const Buffer a(ramp(4)), b({10, 100}), c(Values(4, NAN));
  const auto multiply = [&](cudnnTensorDescriptor_t b_desc, const void* b_data) {
    return cudnnOpTensor(handle, op, &kTwo, full, a, &kOne, b_desc, b_data, &kZero, full, c);
  };
  EXPECT_OK(multiply(nchw(1, 2, 1, 1), b));
  EXPECT_FAILS(multiply(nchw(1, 3, 1, 1), b), BAD_PARAM, "1x3x1x1", "1x2x1x2");
  EXPECT_FAILS(multiply(nchw(1, 1, 1, 1, CUDNN_DATA_DOUBLE), b), BAD_PARAM, "fp64", "fp32");
  EXPECT_FAILS(multiply(full, nullptr), BAD_PARAM_NULL_POINTER, "B is null");
  EXPECT_OURS_FAILS(multiply(nchw(1, 2, 1, 1), c), BAD_PARAM, "same address");
  EXPECT_EQ(c.read(), Values({20, 40, 600, 800}));
}

TEST_F(TensorRoutines, ReductionNumbersTheReducedAxes) {
  const ReduceDescriptor op;
  const auto set = [&](cudnnIndicesType_t type) {
    return cudnnSetReduceTensorDescriptor(op, CUDNN_REDUCE_TENSOR_MAX, CUDNN_DATA_FLOAT,
                                          CUDNN_NOT_PROPAGATE_NAN,
                                          CUDNN_REDUCE_TENSOR_FLATTENED_INDICES, type);
  };
  EXPECT_OK(set(CUDNN_32BIT_INDICES));
  const TensorDescriptor a_desc = nchw(1, 2, 2, 2), c_desc = nchw(1, 1, 2, 1);
  size_t index_bytes = 0, workspace_bytes = 0;
  EXPECT_OK(cudnnGetReductionIndicesSize(handle, op, a_desc, c_desc, &index_bytes));
  EXPECT_OK(cudnnGetReductionWorkspaceSize(handle, op, a_desc, c_desc, &workspace_bytes));
  const Buffer a({1, 5, 0, 0, 2, 3, 7, 1}), c(Values(2, NAN)), indices(Values(2));
  const auto reduce = [&](void* places, size_t bytes, cudnnTensorDescriptor_t result) {
    return cudnnReduceTensor(handle, op, places, bytes, spare, workspace_bytes, &kOne, a_desc, a,
                             &kZero, result, c);
  };
  EXPECT_OK(reduce(indices, index_bytes, c_desc));
  EXPECT_FAILS(reduce(indices, 7, c_desc), BAD_PARAM_SIZE_INSUFFICIENT, "indices has 7", "8");
  EXPECT_OURS_FAILS(reduce(nullptr, 8, c_desc), BAD_PARAM_NULL_POINTER, "indices");
  EXPECT_FAILS(reduce(indices, 64, nchw(1, 1, 3, 1)), BAD_PARAM, "1x1x3x1", "1x2x2x2");
  EXPECT_OK(set(CUDNN_8BIT_INDICES));
  EXPECT_OURS_FAILS(reduce(indices, 8, c_desc), NOT_SUPPORTED, "CUDNN_32BIT_INDICES");
  EXPECT_EQ(c.read(), Values({5, 7}));
  EXPECT_EQ(indices.read_as<int32_t>(), std::vector({1, 2}));
}

TEST_F(TensorRoutines, AReductionMayOverwriteItsInput) {
  constexpr int kRows = 300, kColumns = 70;
  const ReduceDescriptor op;
  EXPECT_OK(cudnnSetReduceTensorDescriptor(op, CUDNN_REDUCE_TENSOR_ADD, CUDNN_DATA_FLOAT,
                                           CUDNN_NOT_PROPAGATE_NAN, CUDNN_REDUCE_TENSOR_NO_INDICES,
                                           CUDNN_32BIT_INDICES));
  const TensorDescriptor a_desc = nchw(1, 1, kRows, kColumns), c_desc = nchw(1, 1, kRows, 1);
  size_t bytes = 0;
  EXPECT_OK(cudnnGetReductionWorkspaceSize(handle, op, a_desc, c_desc, &bytes));
  const Buffer data(Values(kRows * kColumns, 1)), workspace = Buffer::of_bytes(bytes);
  EXPECT_OK(cudnnReduceTensor(handle, op, nullptr, 0, workspace, bytes, &kOne, a_desc, data, &kTwo,
                              c_desc, data));
  Values expected(kRows * kColumns, 1);
  std::fill_n(expected.begin(), kRows, kColumns + 2);
  EXPECT_EQ(data.read(), expected);
}

TEST_F(TensorRoutines, TransformChecksItsOperands) {
  const Buffer x(ramp(6)), y(Values(6, 99));
  const TensorDescriptor shape = nchw(1, 2, 1, 3), last;
  EXPECT_OK(cudnnSetTensor4dDescriptor(last, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, 1, 2, 1, 3));
  EXPECT_FAILS(cudnnTransformTensor(handle, &kOne, shape, x, &kZero, nchw(1, 3, 1, 2), y),
               BAD_PARAM, "1x3x1x2", "1x2x1x3");
  EXPECT_OURS_FAILS(cudnnTransformTensor(handle, &kOne, shape, y, &kZero, last, y), BAD_PARAM,
                    "same address");
  EXPECT_OURS_FAILS(
      cudnnTransformTensorEx(handle, TransformDescriptor(), &kOne, shape, x, &kZero, shape, y),
      BAD_PARAM, "transDesc has not been set");
  EXPECT_OURS_FAILS(
      cudnnTransformTensorEx(handle, transform_of({}, {}, {2, 2}, CUDNN_TRANSFORM_UNFOLD), &kOne,
                             shape, x, &kZero, shape, y),
      BAD_PARAM, "2 channels", "2x2");
  EXPECT_EQ(y.read(), Values(6, 99));
}

TEST_F(TensorRoutines, UnfoldingUndoesPaddingAndFolding) {
  const TensorDescriptor plain = nchw(1, 2, 1, 3), folded;
  const TransformDescriptor fold = transform_of({0, 0, 1, 0}, {0, 0, 0, 1}, {2, 2});
  size_t bytes = 0;
  EXPECT_OK(cudnnInitTransformDest(fold, plain, folded, &bytes));
  EXPECT_EQ(bytes, 16 * sizeof(float));
  const Buffer y(Values(16, NAN)), back(Values(6, 1));
  EXPECT_OK(cudnnTransformTensorEx(handle, fold, &kOne, plain, Buffer(ramp(6)), &kZero, folded, y));
  EXPECT_EQ(y.read(), Values({0, 0, 0, 0, 0, 0, 0, 0, 1, 3, 4, 6, 2, 0, 5, 0}));
  EXPECT_OK(cudnnTransformTensorEx(
      handle, transform_of({0, 0, -1, 0}, {0, 0, 0, -1}, {2, 2}, CUDNN_TRANSFORM_UNFOLD), &kTwo,
      folded, y, &kOne, plain, back));
  EXPECT_EQ(back.read(), Values({3, 5, 7, 9, 11, 13}));
}

// The folded values are those of cuDNN 9.19.
TEST_F(TensorRoutines, PaddingKeepsFoldedChannelsTogether) {
  const TensorDescriptor plain = nchw(1, 2, 2, 2), folded = nchw(1, 12, 1, 1);
  const Buffer x(ramp(8)), y(Values(12, NAN)), back(Values(8, NAN));
  EXPECT_OK(cudnnTransformTensorEx(handle, transform_of({0, 1, 0, 0}, {}, {2, 2}), &kOne, plain, x,
                                   &kZero, folded, y));
  EXPECT_EQ(y.read(), Values({0, 1, 5, 2, 6, 3, 7, 4, 8, 0, 0, 0}));
  EXPECT_OK(cudnnTransformTensorEx(handle, transform_of({}, {0, 1, 0, 0}, {2, 2}), &kOne, plain, x,
                                   &kZero, folded, y));
  EXPECT_OK(cudnnTransformTensorEx(handle,
                                   transform_of({}, {0, -1, 0, 0}, {2, 2}, CUDNN_TRANSFORM_UNFOLD),
                                   &kOne, folded, y, &kZero, plain, back));
  EXPECT_EQ(back.read(), ramp(8));
}

TEST_F(TensorRoutines, ReportsTheBatchStrideInVectors) {
  Four dims{}, strides{};
  cudnnDataType_t type{};
  int rank = 0;
  EXPECT_OK(cudnnGetTensorNdDescriptor(vectorized(2, 8, 2, 3), 4, &type, &rank, dims.data(),
                                       strides.data()));
  EXPECT_EQ(strides, Four({12, 6, 3, 1}));
  OURS_ONLY("cuDNN sizes a copy of this descriptor as 240 bytes");
  const TensorDescriptor copy;
  size_t bytes = 0;
  EXPECT_OK(cudnnSetTensorNdDescriptor(copy, type, rank, dims.data(), strides.data()));
  EXPECT_OK(cudnnGetTensorSizeInBytes(copy, &bytes));
  EXPECT_EQ(bytes, 96U);
}

TEST_F(TensorRoutines, PadsChannelsIntoVectors) {
  OURS_ONLY("cuDNN cannot pad and vectorize at once");
  const TensorDescriptor plain = nchw(1, 3, 1, 2, CUDNN_DATA_INT8), padded;
  const TransformDescriptor pad =
      transform_of({}, {0, 1, 0, 0}, {1, 1}, CUDNN_TRANSFORM_FOLD, CUDNN_TENSOR_NCHW_VECT_C);
  size_t bytes = 0;
  EXPECT_OK(cudnnInitTransformDest(pad, plain, padded, &bytes));
  EXPECT_EQ(bytes, 8U);
  const Buffer y(Values(2, NAN));
  EXPECT_OK(cudnnTransformTensorEx(handle, pad, &kOne, plain,
                                   Buffer::of(Bytes{1, 2, 3, 4, 5, 6, 7, 8}), &kZero, padded, y));
  EXPECT_EQ(y.read_as<int8_t>(), Bytes({1, 3, 5, 0, 2, 4, 6, 0}));
}

TEST_F(TensorRoutines, ConvertsBetweenVectorWidths) {
  OURS_ONLY("cuDNN keeps the vector width");
  constexpr int kChannels = 64, kWidth = 3, kCount = 2 * kChannels * kWidth;
  Values x(kCount);
  Bytes expected(kCount);
  for (int index = 0; index < kCount; ++index) {
    const int channel = index / kWidth;
    x[index] = static_cast<float>(index - 200);
    expected[(channel / 32 * kWidth + index % kWidth) * 32 + channel % 32] =
        static_cast<int8_t>(std::clamp(index - 200, -128, 127));
  }
  const TensorDescriptor narrow = vectorized(2, kChannels, 1, kWidth),
                         wide = vectorized(2, kChannels, 1, kWidth, CUDNN_DATA_INT8x32);
  const Buffer y{Values(kCount / 4)};
  EXPECT_OK(cudnnTransformTensor(handle, &kOne, nchw(2, kChannels, 1, kWidth), Buffer(x), &kZero,
                                 narrow, spare));
  EXPECT_OK(cudnnTransformTensor(handle, &kOne, narrow, spare, &kZero, wide, y));
  EXPECT_EQ(y.read_as<int8_t>(), expected);
}

class SmallConvolution : public TensorRoutines {
 protected:
  void describe(Four filter, int pad, int stride, cudnnDataType_t type = CUDNN_DATA_FLOAT,
                cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW) const {
    EXPECT_OK(cudnnSetFilterNdDescriptor(w_desc, type, format, 4, filter.data()));
    EXPECT_OK(cudnnSetConvolution2dDescriptor(window, pad, pad, stride, stride, 1, 1,
                                              CUDNN_CROSS_CORRELATION,
                                              type == CUDNN_DATA_FLOAT ? type : CUDNN_DATA_INT32));
  }

  FilterDescriptor w_desc;
  ConvolutionDescriptor window;
};

TEST_F(SmallConvolution, Im2ColPutsEachTapInARow) {
  describe({2, 1, 2, 2}, 0, 1);
  const Buffer x(ramp(12)), columns(Values(16, NAN));
  EXPECT_OK(cudnnIm2Col(handle, nchw(2, 1, 2, 3), x, w_desc, window, columns));
  EXPECT_OURS_FAILS(cudnnIm2Col(handle, nchw(1, 2, 2, 3), x, w_desc, window, columns), BAD_PARAM,
                    "2 channels");
  EXPECT_EQ(columns.read(), Values({1, 2, 7, 8, 2, 3, 8, 9, 4, 5, 10, 11, 5, 6, 11, 12}));
}

TEST_F(SmallConvolution, TheFoldedDataGradientIsThePlainOne) {
  for (const auto& [size, taps, pad, stride] :
       {Four{8, 3, 1, 2}, Four{8, 3, 0, 3}, Four{5, 3, 1, 1}}) {
    describe({2, 3, taps, taps}, pad, stride);
    const int out = (size + 2 * pad - taps) / stride + 1;
    const TensorDescriptor dy_desc = nchw(1, 2, out, out), dx_desc = nchw(1, 3, size, size);
    const Values blank(size_t{3} * size * size, NAN);
    const Buffer w(ramp(54)), dy(ramp(size_t{2} * out * out)), plain(blank), dx(blank);
    const auto gradient = [&](const auto& filter, const void* weights, const auto& diff,
                              const void* from, const auto& convolution, const auto& grad,
                              void* to) {
      return cudnnConvolutionBackwardData(handle, &kOne, filter, weights, diff, from, convolution,
                                          CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, spare, 1 << 16, &kZero,
                                          grad, to);
    };
    EXPECT_OK(gradient(w_desc, w, dy_desc, dy, window, dx_desc, plain));

    const FilterDescriptor w2_desc;
    const TensorDescriptor dy2_desc, dx2_desc;
    const ConvolutionDescriptor window2;
    const TransformDescriptor fold_w, pad_dy, fold_dx, unfold_dx;
    const Buffer w2(Values(1024, NAN)), dy2(Values(1024, NAN)), dx2(Values(1024, NAN));
    EXPECT_OK(cudnnGetFoldedConvBackwardDataDescriptors(
        handle, w_desc, dy_desc, window, dx_desc, CUDNN_TENSOR_NCHW, w2_desc, dy2_desc, window2,
        dx2_desc, fold_w, pad_dy, fold_dx, unfold_dx));
    EXPECT_OK(cudnnTransformFilter(handle, fold_w, &kOne, w_desc, w, &kZero, w2_desc, w2));
    EXPECT_OK(cudnnTransformTensorEx(handle, pad_dy, &kOne, dy_desc, dy, &kZero, dy2_desc, dy2));
    EXPECT_OK(gradient(w2_desc, w2, dy2_desc, dy2, window2, dx2_desc, dx2));
    EXPECT_OK(cudnnTransformTensorEx(handle, unfold_dx, &kOne, dx2_desc, dx2, &kZero, dx_desc, dx));
    EXPECT_EQ(dx.read(), plain.read()) << "stride " << stride;
  }
}

TEST_F(SmallConvolution, Int8RoundsOnceAndSaturates) {
  constexpr auto kAlgorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  constexpr float kHalf = 0.5;
  describe({4, 4, 1, 1}, 0, 1, CUDNN_DATA_INT8x4, CUDNN_TENSOR_NCHW_VECT_C);
  const TensorDescriptor pixels = vectorized(1, 4, 1, 2);
  const Buffer x = Buffer::of(Bytes{1, 2, 3, 4, 100, 100, -5, 0});
  const Buffer w = Buffer::of(Bytes{1, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1, 0, -3, 0, 0, 1});
  const Buffer y(Values(2)), sums(Values(8, NAN)), bias({1, 2, 3, 4});
  const auto forward = [&](cudnnTensorDescriptor_t y_desc, void* result) {
    return cudnnConvolutionForward(handle, &kHalf, pixels, x, w_desc, w, window, kAlgorithm, spare,
                                   1 << 16, &kZero, y_desc, result);
  };
  EXPECT_OK(forward(nchw(1, 4, 1, 2), sums));
  EXPECT_EQ(sums.read(), Values({0.5, 50, 3, 200, 1.5, -2.5, 0.5, -150}));
  EXPECT_OK(forward(pixels, y));
  EXPECT_FAILS(forward(nchw(1, 4, 1, 2, CUDNN_DATA_HALF), y), NOT_SUPPORTED_DATA_TYPE, "HALF");
  EXPECT_EQ(y.read_as<int8_t>(), Bytes({0, 3, 2, 0, 50, 127, -2, -128}));

  const ActivationDescriptor relu;
  EXPECT_OK(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN, 0));
  EXPECT_OK(cudnnConvolutionBiasActivationForward(handle, &kOne, pixels, x, w_desc, w, window,
                                                  kAlgorithm, spare, 1 << 16, &kOne, pixels, y,
                                                  nchw(1, 4, 1, 1), bias, relu, pixels, y));
  EXPECT_EQ(y.read_as<int8_t>(), Bytes({2, 11, 8, 5, 127, 127, 0, 0}));

  int count = 0;
  cudnnConvolutionFwdAlgoPerf_t best{};
  EXPECT_OK(cudnnFindConvolutionForwardAlgorithmEx(handle, pixels, x, w_desc, w, window, pixels, y,
                                                   1, &count, &best, spare, 1 << 16));
  EXPECT_EQ(count, 1);

  OURS_ONLY("cuDNN reorders only INT8x32");
  const Buffer same_w(Values(4)), same_bias(Values(4));
  EXPECT_OK(cudnnReorderFilterAndBias(handle, w_desc, CUDNN_DEFAULT_REORDER, w, same_w, 1, bias,
                                      same_bias));
  EXPECT_EQ(same_w.read_as<int8_t>(), w.read_as<int8_t>());
  EXPECT_EQ(same_bias.read(), bias.read());
}

}  // namespace
}  // namespace glassdnn::tests
