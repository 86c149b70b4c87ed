// The fused-ops calls, on fp16 channels-last tensors of small integers, whose sums are exact.

#include <cmath>
#include <map>

#include "base/data_type.h"
#include "tests/api/fixture.h"

namespace glassdnn::tests {
namespace {

constexpr int kSide = 8, kPixels = 2 * kSide * kSide, kChannels = 64;
constexpr int kElements = kPixels * kChannels;

Values integers(int count, int seed) {
  Values values(count);
  uint32_t state = seed;
  for (float& value : values) {
    state = state * 1664525 + 1013904223;
    value = static_cast<float>((state >> 16) % 3) - 1;
  }
  return values;
}

Buffer halves(const Values& values) {
  std::vector<uint16_t> bits(values.size());
  for (int i = 0; i < std::ssize(values); ++i) {
    store_element(DataType::kFloat16, bits.data(), i, values[i]);
  }
  return Buffer::of(bits);
}

Values read_halves(const Buffer& buffer) {
  const auto bits = buffer.read_as<uint16_t>();
  Values values(bits.size());
  for (int i = 0; i < std::ssize(values); ++i) {
    values[i] = static_cast<float>(load_element(DataType::kFloat16, bits.data(), i));
  }
  return values;
}

TensorDescriptor nhwc(int batch, int side, cudnnDataType_t type) {
  TensorDescriptor tensor;
  EXPECT_OK(
      cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NHWC, type, batch, kChannels, side, side));
  return tensor;
}

class FusedOps : public testing::Test {
 protected:
  FusedOps() {
    EXPECT_OK(
        cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN, 0));
    EXPECT_OK(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_HALF, CUDNN_TENSOR_NHWC, kChannels,
                                         kChannels, 1, 1));
    EXPECT_OK(cudnnSetConvolution2dDescriptor(window, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                              CUDNN_DATA_FLOAT));
    EXPECT_OK(cudnnSetConvolutionMathType(window, CUDNN_TENSOR_OP_MATH));
  }
  ~FusedOps() override { end(); }

  void begin(cudnnFusedOps_t fusion) {
    end();
    EXPECT_OK(cudnnCreateFusedOpsConstParamPack(&constants, fusion));
    EXPECT_OK(cudnnCreateFusedOpsVariantParamPack(&variants, fusion));
    EXPECT_OK(cudnnCreateFusedOpsPlan(&plan, fusion));
    const cudnnBatchNormMode_t mode = CUDNN_BATCHNORM_SPATIAL_PERSISTENT;
    set(CUDNN_PARAM_BN_MODE, &mode);
  }

  void end() {
    if (plan == nullptr) return;
    EXPECT_OK(cudnnDestroyFusedOpsConstParamPack(constants));
    EXPECT_OK(cudnnDestroyFusedOpsVariantParamPack(variants));
    EXPECT_OK(cudnnDestroyFusedOpsPlan(plan));
  }

  void set(cudnnFusedOpsConstParamLabel_t label, const void* parameter) {
    EXPECT_OK(cudnnSetFusedOpsConstParamPackAttribute(constants, label, parameter));
  }

  void set(cudnnFusedOpsVariantParamLabel_t label, void* pointer) {
    EXPECT_OK(cudnnSetFusedOpsVariantParamPackAttribute(variants, label, pointer));
  }

#define GIVE(name, buffer) give(CUDNN_PARAM_##name##_PLACEHOLDER, CUDNN_PTR_##name, buffer)
  void give(cudnnFusedOpsConstParamLabel_t placeholder, cudnnFusedOpsVariantParamLabel_t pointer,
            const Buffer& buffer) {
    const cudnnFusedOpsPointerPlaceHolder_t aligned = CUDNN_PTR_16B_ALIGNED;
    set(placeholder, &aligned);
    set(pointer, buffer);
  }

  // What ReLU(scale * x + bias) takes.
  void give_prologue() {
    set(CUDNN_PARAM_XDESC, image);
    set(CUDNN_PARAM_BN_EQSCALEBIAS_DESC, half_channels);
    set(CUDNN_PARAM_ACTIVATION_DESC, relu);
    GIVE(XDATA, x_data);
    GIVE(BN_EQSCALE, scale_data);
    GIVE(BN_EQBIAS, bias_data);
  }

  float affine(float value, int index) const {
    return scale[index % kChannels] * value + bias[index % kChannels];
  }
  float prologue(int index) const { return std::max(affine(x[index], index), 0.0F); }

  void run() {
    size_t bytes = 0;
    ASSERT_TRUE(succeeds(cudnnMakeFusedOpsPlan(handle, plan, constants, &bytes)));
    const Buffer workspace = Buffer::of_bytes(bytes);
    set(CUDNN_PTR_WORKSPACE, workspace);
    set(CUDNN_SCALAR_SIZE_T_WORKSPACE_SIZE_IN_BYTES, &bytes);
    EXPECT_OK(cudnnFusedOpsExecute(handle, plan, variants));
    workspace.read();  // Waits for the work.
  }

  Handle handle;
  cudnnFusedOpsConstParamPack_t constants = nullptr;
  cudnnFusedOpsVariantParamPack_t variants = nullptr;
  cudnnFusedOpsPlan_t plan = nullptr;
  TensorDescriptor image = nhwc(2, kSide, CUDNN_DATA_HALF);
  TensorDescriptor half_channels = nhwc(1, 1, CUDNN_DATA_HALF);
  TensorDescriptor float_channels = nhwc(1, 1, CUDNN_DATA_FLOAT);
  FilterDescriptor filter;
  ConvolutionDescriptor window;
  ActivationDescriptor relu;
  Values x = integers(kElements, 1), z = integers(kElements, 2);
  Values w = integers(kChannels * kChannels, 3);
  Values scale = integers(kChannels, 4), bias = integers(kChannels, 5);
  Buffer x_data = halves(x), z_data = halves(z), w_data = halves(w);
  Buffer scale_data = halves(scale), bias_data = halves(bias);
  Buffer y_data = halves(Values(kElements, NAN));
};

Values unwritten_channels() { return Values(kChannels, NAN); }

TEST_F(FusedOps, ConvolvesANormalizedInputAndSumsTheResult) {
  OURS_ONLY("cuDNN refuses this fusion on an H100");
  const Buffer sum(unwritten_channels()), square_sum(unwritten_channels());
  begin(CUDNN_FUSED_SCALE_BIAS_ACTIVATION_CONV_BNSTATS);
  give_prologue();
  set(CUDNN_PARAM_CONV_DESC, window);
  set(CUDNN_PARAM_WDESC, filter);
  set(CUDNN_PARAM_YDESC, image);
  set(CUDNN_PARAM_YSTATS_DESC, float_channels);
  GIVE(WDATA, w_data);
  GIVE(YDATA, y_data);
  GIVE(YSUM, sum);
  GIVE(YSQSUM, square_sum);
  ASSERT_NO_FATAL_FAILURE(run());

  Values y(kElements), sums(kChannels), square_sums(kChannels);
  for (int i = 0; i < kElements; ++i) {
    const int k = i % kChannels;
    for (int c = 0; c < kChannels; ++c) y[i] += prologue(i - k + c) * w[k * kChannels + c];
    sums[k] += y[i];
    square_sums[k] += y[i] * y[i];
  }
  EXPECT_EQ(read_halves(y_data), y);
  EXPECT_EQ(sum.read(), sums);
  EXPECT_EQ(square_sum.read(), square_sums);
}

TEST_F(FusedOps, GivesTheFilterGradientOfANormalizedInput) {
  begin(CUDNN_FUSED_SCALE_BIAS_ACTIVATION_WGRAD);
  give_prologue();
  set(CUDNN_PARAM_CONV_DESC, window);
  set(CUDNN_PARAM_DWDESC, filter);
  set(CUDNN_PARAM_DYDESC, image);
  GIVE(DWDATA, w_data);
  GIVE(DYDATA, z_data);
  ASSERT_NO_FATAL_FAILURE(run());

  Values dw(w.size());
  for (int i = 0; i < kElements; ++i) {
    const int k = i % kChannels;
    for (int c = 0; c < kChannels; ++c) dw[k * kChannels + c] += prologue(i - k + c) * z[i];
  }
  EXPECT_EQ(read_halves(w_data), dw);
}

TEST_F(FusedOps, AppliesAnEpilogueToAConvolution) {
  OURS_ONLY("cuDNN refuses this fusion on an H100");
  begin(CUDNN_FUSED_CONV_SCALE_BIAS_ADD_ACTIVATION);
  give_prologue();
  set(CUDNN_PARAM_CONV_DESC, window);
  set(CUDNN_PARAM_WDESC, filter);
  set(CUDNN_PARAM_YDESC, image);
  set(CUDNN_PARAM_ZDESC, image);
  set(CUDNN_PARAM_BN_Z_EQSCALEBIAS_DESC, half_channels);
  GIVE(WDATA, w_data);
  GIVE(YDATA, y_data);
  GIVE(ZDATA, z_data);
  GIVE(BN_Z_EQSCALE, bias_data);
  ASSERT_NO_FATAL_FAILURE(run());

  Values y(kElements);
  for (int i = 0; i < kElements; ++i) {
    const int k = i % kChannels;
    for (int c = 0; c < kChannels; ++c) y[i] += x[i - k + c] * w[k * kChannels + c];
    y[i] = std::max(affine(y[i], i) + bias[k] * z[i], 0.0F);
  }
  EXPECT_EQ(read_halves(y_data), y);
}

// Five values a channel, with mean 2 and variance 3. Epsilon makes that 4.
TEST_F(FusedOps, FinalizesStatisticsForTrainingAndThenForInference) {
  const auto all = [](float value) { return Values(kChannels, value); };
  const Buffer sum(all(10)), square_sum(all(35)), gamma(all(6)), beta(all(1));
  const Buffer mean(unwritten_channels()), inverse_deviation(unwritten_channels());
  const Buffer running_mean(all(6)), running_variance(all(26.25));
  int64_t count = 5;
  double epsilon = 1, momentum = 0.5;
  const auto give_common = [&] {
    set(CUDNN_PARAM_BN_SCALEBIAS_MEANVAR_DESC, float_channels);
    set(CUDNN_PARAM_BN_EQSCALEBIAS_DESC, half_channels);
    GIVE(BN_SCALE, gamma);
    GIVE(BN_BIAS, beta);
    GIVE(BN_RUNNING_MEAN, running_mean);
    GIVE(BN_RUNNING_VAR, running_variance);
    GIVE(BN_EQSCALE, scale_data);
    GIVE(BN_EQBIAS, bias_data);
    set(CUDNN_SCALAR_DOUBLE_BN_EPSILON, &epsilon);
  };
  begin(CUDNN_FUSED_BN_FINALIZE_STATISTICS_TRAINING);
  give_common();
  set(CUDNN_PARAM_YSTATS_DESC, float_channels);
  GIVE(YSUM, sum);
  GIVE(YSQSUM, square_sum);
  GIVE(BN_SAVED_MEAN, mean);
  GIVE(BN_SAVED_INVSTD, inverse_deviation);
  set(CUDNN_SCALAR_INT64_T_BN_ACCUMULATION_COUNT, &count);
  set(CUDNN_SCALAR_DOUBLE_BN_EXP_AVG_FACTOR, &momentum);
  ASSERT_NO_FATAL_FAILURE(run());
  expect_near(mean.read(), all(2));
  expect_near(inverse_deviation.read(), all(0.5));
  expect_near(running_mean.read(), all(4));
  expect_near(running_variance.read(), all(15));
  EXPECT_EQ(read_halves(scale_data), all(3));
  EXPECT_EQ(read_halves(bias_data), all(-5));

  begin(CUDNN_FUSED_BN_FINALIZE_STATISTICS_INFERENCE);
  give_common();
  ASSERT_NO_FATAL_FAILURE(run());
  EXPECT_EQ(read_halves(scale_data), all(1.5));
  EXPECT_EQ(read_halves(bias_data), all(-5));
}

TEST_F(FusedOps, TheBitMaskCarriesReluIntoBatchNormsGradient) {
  const TensorDescriptor words;
  EXPECT_OK(cudnnSetTensorNdDescriptorEx(words, CUDNN_TENSOR_NHWC, CUDNN_DATA_INT32, 3,
                                         std::array{kPixels, kChannels / 32, 1}.data()));
  const Buffer mask(Values(kElements / 32));
  const auto give_mask = [&] {
    set(CUDNN_PARAM_ACTIVATION_BITMASK_DESC, words);
    GIVE(ACTIVATION_BITMASK, mask);
  };
  begin(CUDNN_FUSED_SCALE_BIAS_ADD_ACTIVATION_GEN_BITMASK);
  give_prologue();
  give_mask();
  set(CUDNN_PARAM_YDESC, image);
  set(CUDNN_PARAM_ZDESC, image);
  GIVE(YDATA, y_data);
  GIVE(ZDATA, z_data);
  ASSERT_NO_FATAL_FAILURE(run());
  const auto sum = [&](int i) { return affine(x[i], i) + z[i]; };
  Values y(kElements);
  for (int i = 0; i < kElements; ++i) y[i] = std::max(sum(i), 0.0F);
  EXPECT_EQ(read_halves(y_data), y);

  // With a mean of 0 and an inverse deviation of 1, x is already normalized.
  const Values dy = integers(kElements, 6);
  const Buffer dy_data = halves(dy), ones(Values(kChannels, 1)), zeros(Values(kChannels, 0));
  const Buffer dscale(unwritten_channels()), dbias(unwritten_channels());
  double epsilon = 1e-5;
  begin(CUDNN_FUSED_DACTIVATION_FORK_DBATCHNORM);
  give_mask();
  for (const auto label :
       {CUDNN_PARAM_XDESC, CUDNN_PARAM_DXDESC, CUDNN_PARAM_DYDESC, CUDNN_PARAM_DZDESC}) {
    set(label, image);
  }
  set(CUDNN_PARAM_ACTIVATION_DESC, relu);
  set(CUDNN_PARAM_BN_SCALEBIAS_MEANVAR_DESC, float_channels);
  GIVE(XDATA, x_data);
  GIVE(DYDATA, dy_data);
  GIVE(DXDATA, y_data);
  GIVE(DZDATA, z_data);
  GIVE(BN_SCALE, ones);
  GIVE(BN_BIAS, zeros);
  GIVE(BN_SAVED_MEAN, zeros);
  GIVE(BN_SAVED_INVSTD, ones);
  GIVE(BN_DSCALE, dscale);
  GIVE(BN_DBIAS, dbias);
  set(CUDNN_SCALAR_DOUBLE_BN_EPSILON, &epsilon);
  ASSERT_NO_FATAL_FAILURE(run());

  Values dz(kElements), dx(kElements), scale_sums(kChannels), bias_sums(kChannels);
  for (int i = 0; i < kElements; ++i) {
    dz[i] = sum(i) >= 0 ? dy[i] : 0;
    scale_sums[i % kChannels] += dz[i] * x[i];
    bias_sums[i % kChannels] += dz[i];
  }
  for (int i = 0; i < kElements; ++i) {
    dx[i] = dz[i] - (bias_sums[i % kChannels] + x[i] * scale_sums[i % kChannels]) / kPixels;
  }
  EXPECT_EQ(read_halves(z_data), dz);
  expect_exact(dscale.read(), scale_sums);
  expect_exact(dbias.read(), bias_sums);
  EXPECT_EQ(read_halves(y_data), dx);
}

TEST_F(FusedOps, PacksGiveBackWhatWasSet) {
  begin(CUDNN_FUSED_SCALE_BIAS_ACTIVATION_WGRAD);
  const TensorDescriptor copy;
  int is_null = -1;
  EXPECT_OK(cudnnGetFusedOpsConstParamPackAttribute(constants, CUDNN_PARAM_XDESC, copy, &is_null));
  EXPECT_EQ(is_null, 1);
  give_prologue();
  EXPECT_OK(cudnnGetFusedOpsConstParamPackAttribute(constants, CUDNN_PARAM_XDESC, copy, &is_null));
  size_t bytes = 0;
  EXPECT_OK(cudnnGetTensorSizeInBytes(copy, &bytes));
  EXPECT_EQ(std::tuple(is_null, bytes), std::tuple(0, size_t{2} * kElements));

  void* pointer = nullptr;
  EXPECT_OK(cudnnGetFusedOpsVariantParamPackAttribute(variants, CUDNN_PTR_XDATA, &pointer));
  EXPECT_EQ(pointer, x_data);
  set(CUDNN_SCALAR_SIZE_T_WORKSPACE_SIZE_IN_BYTES, &bytes);
  bytes = 0;
  EXPECT_OK(cudnnGetFusedOpsVariantParamPackAttribute(
      variants, CUDNN_SCALAR_SIZE_T_WORKSPACE_SIZE_IN_BYTES, &bytes));
  EXPECT_EQ(bytes, 2 * kElements);
}

TEST_F(FusedOps, BadInputIsNamedAndLeavesTheResult) {
  begin(CUDNN_FUSED_SCALE_BIAS_ACTIVATION_WGRAD);
  EXPECT_FAILS(cudnnFusedOpsExecute(handle, plan, variants), NOT_INITIALIZED, "has not been made");
  give_prologue();
  // The prologue then goes through the workspace on every device.
  const cudnnFusedOpsPointerPlaceHolder_t unaligned = CUDNN_PTR_ELEM_ALIGNED;
  set(CUDNN_PARAM_XDATA_PLACEHOLDER, &unaligned);
  set(CUDNN_PARAM_CONV_DESC, window);
  set(CUDNN_PARAM_DWDESC, filter);
  set(CUDNN_PARAM_DYDESC, image);
  GIVE(DWDATA, w_data);
  size_t bytes = 0;
  EXPECT_OURS_FAILS(cudnnMakeFusedOpsPlan(handle, plan, constants, &bytes), BAD_PARAM, "DYDATA");
  GIVE(DYDATA, z_data);
  EXPECT_OK(cudnnMakeFusedOpsPlan(handle, plan, constants, &bytes));
  const Buffer workspace = Buffer::of_bytes(bytes);
  size_t too_few = 1;
  set(CUDNN_PTR_WORKSPACE, workspace);
  set(CUDNN_SCALAR_SIZE_T_WORKSPACE_SIZE_IN_BYTES, &too_few);
  EXPECT_FAILS(cudnnFusedOpsExecute(handle, plan, variants), BAD_PARAM_SIZE_INSUFFICIENT,
               "CUDNN_PTR_WORKSPACE");
  set(CUDNN_SCALAR_SIZE_T_WORKSPACE_SIZE_IN_BYTES, &bytes);
  set(CUDNN_PTR_XDATA, nullptr);
  EXPECT_FAILS(cudnnFusedOpsExecute(handle, plan, variants), BAD_PARAM_NULL_POINTER, "PTR_XDATA");
  EXPECT_EQ(read_halves(w_data), w);
}

}  // namespace
}  // namespace glassdnn::tests
