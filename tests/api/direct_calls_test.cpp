// The calls that take a stream and no handle. The expected values are worked by hand.

#include <cmath>
#include <limits>

#include "tests/api/fixture.h"

namespace glassdnn::tests {
namespace {

constexpr auto kIdentity = CUDNN_CAUSAL_CONV1D_ACTIVATION_IDENTITY;
constexpr auto kFloat = CUDNN_DATA_FLOAT;

class DirectCalls : public testing::Test {
  void SetUp() override { OURS_ONLY("the messages and limits are our own"); }
};

// Two channels of three positions, and two taps.
struct Layer {
  Buffer x{{1, 2, 3, 4, 5, 6}}, w{{10, 1, -1, 2}}, bias{{100, 0}}, dy{{1, 0, 2, 1, 1, 1}};
  Buffer result{Values(6, 7)}, dw{Values(4, 1000)}, dbias{Values(2, 1000)};

  void expect_untouched() const {
    EXPECT_EQ(result.read(), Values(6, 7));
    EXPECT_EQ(dw.read(), Values(4, 1000));
    EXPECT_EQ(dbias.read(), Values(2, 1000));
  }
};

TEST_F(DirectCalls, TheLastTapMeetsThePresent) {
  const Layer l;
  EXPECT_OK(
      cudnnCausalConv1dForward(nullptr, l.x, l.w, l.bias, l.result, 1, 2, 3, 2, kFloat, kIdentity));
  EXPECT_EQ(l.result.read(), (Values{101, 112, 123, 8, 6, 7}));
}

TEST_F(DirectCalls, NwhHasChannelsLastInTheFilterToo) {
  const Layer l;
  EXPECT_OK(cudnnCausalConv1dNwhForward(nullptr, l.x, l.w, l.bias, l.result, 1, 2, 3, 2, kFloat,
                                        kIdentity));
  EXPECT_EQ(l.result.read(), (Values{99, 4, 107, 10, 125, 16}));
  // With one position, x alone does not tell the layouts apart.
  EXPECT_OK(cudnnCausalConv1dNwhForward(nullptr, l.x, l.w, l.bias, l.result, 3, 2, 1, 2, kFloat,
                                        kIdentity));
  EXPECT_EQ(l.result.read(), (Values{99, 4, 97, 8, 95, 12}));
}

TEST_F(DirectCalls, SiluFollowsTheBiasAndSaturates) {
  const Buffer x({-201, -2, 0, 199}), one({1}), y(Values(4));
  EXPECT_OK(cudnnCausalConv1dForward(nullptr, x, one, one, y, 1, 1, 4, 1, kFloat,
                                     CUDNN_CAUSAL_CONV1D_ACTIVATION_SILU));
  expect_near(y.read(), {0, -0.26894142F, 0.73105858F, 200});
}

TEST_F(DirectCalls, BackwardOverwritesDxAndAddsToTheOtherGradients) {
  const Layer l;
  EXPECT_OK(cudnnCausalConv1dBackward(nullptr, l.x, l.w, l.bias, l.dy, l.result, l.dw, l.dbias, 1,
                                      2, 3, 2, kFloat, kFloat, kIdentity));
  EXPECT_EQ(l.result.read(), (Values{1, 20, 2, 1, 1, 2}));
  EXPECT_EQ(l.dw.read(), (Values{1004, 1007, 1009, 1015}));
  EXPECT_EQ(l.dbias.read(), (Values{1003, 1003}));
}

// The projections are (1, 3), (3, 4) and (10, 7), so the mixer gets (30, 28).
TEST_F(DirectCalls, TheFirstProjectionGatesTheMixersOutput) {
  const Buffer x({1, 2, 3, 4, 5, 6}), projection({1, 1, 0, 1, -1, 2}), mixer({2, 1}), skip({10});
  const Buffer y(Values(2)), gated(Values(2));
  EXPECT_OK(cudnnB2BCausalConv1dForward(nullptr, x, projection, mixer, skip, y, gated, 1, 1, 2, 2,
                                        2, kFloat));
  EXPECT_EQ(y.read(), (Values{330, 368}));
  EXPECT_EQ(gated.read(), (Values{330, 1104}));
}

TEST_F(DirectCalls, NanReachesNeitherThePastNorAnotherSequence) {
  constexpr int kLength = 16, kSpoiled = 14;
  Values values(2 * kLength, 1);
  values[kSpoiled] = std::numeric_limits<float>::quiet_NaN();
  const Buffer x(values), w(Values(40, 1)), y(values);
  for (const int taps : {4, 40}) {
    EXPECT_OK(
        cudnnCausalConv1dForward(nullptr, x, w, w, y, 2, 1, kLength, taps, kFloat, kIdentity));
    for (int index = 0; const float value : y.read()) {
      EXPECT_EQ(std::isnan(value), index >= kSpoiled && index < kLength) << index;
      ++index;
    }
  }
}

TEST_F(DirectCalls, BadSizesAndTypesAreNamed) {
  const Layer l;
  const auto forward = [&](int batch, int dim, int length, int taps, int type, int activation) {
    return cudnnCausalConv1dForward(nullptr, l.x, l.w, l.bias, l.result, batch, dim, length, taps,
                                    static_cast<cudnnDataType_t>(type),
                                    static_cast<cudnnCausalConv1dActivation_t>(activation));
  };
  EXPECT_FAILS(forward(0, 2, 3, 2, kFloat, 0), BAD_PARAM, "cudnnCausalConv1dForward", "batch is 0");
  EXPECT_FAILS(forward(1, -2, 3, 2, kFloat, 0), BAD_PARAM, "dim is -2");
  EXPECT_FAILS(forward(1, 2, 0, 2, kFloat, 0), BAD_PARAM, "seqLen is 0");
  EXPECT_FAILS(forward(1, 2, 3, 0, kFloat, 0), BAD_PARAM, "kernelSize is 0");
  EXPECT_FAILS(forward(1, 2, 3, 257, kFloat, 0), NOT_SUPPORTED, "257 taps", "256");
  EXPECT_FAILS(forward(INT32_MAX, INT32_MAX, INT32_MAX, 2, kFloat, 0), BAD_PARAM, "too large");
  EXPECT_FAILS(forward(1, 2, 3, 2, CUDNN_DATA_INT8, 0), NOT_SUPPORTED_DATA_TYPE, "dataType",
               "INT8");
  EXPECT_FAILS(forward(1, 2, 3, 2, 31, 0), BAD_PARAM, "dataType is 31");
  EXPECT_FAILS(forward(1, 2, 3, 2, kFloat, 2), BAD_PARAM, "activation is 2");
  EXPECT_FAILS(
      cudnnCausalConv1dNwhBackward(nullptr, l.x, l.w, l.bias, l.dy, l.result, l.dw, l.dbias, 1, 2,
                                   3, 2, CUDNN_DATA_HALF, CUDNN_DATA_HALF, kIdentity),
      NOT_SUPPORTED_DATA_TYPE, "dwDataType is HALF", "FLOAT");
  EXPECT_FAILS(cudnnB2BCausalConv1dForward(nullptr, l.x, l.w, l.w, l.bias, l.result, l.dw, 1, 1, 2,
                                           33, 2, kFloat),
               NOT_SUPPORTED, "cudnnB2BCausalConv1dForward", "projection has 33 taps");
  l.expect_untouched();
}

TEST_F(DirectCalls, BadPointersAreNamed) {
  const Layer l;
  const auto backward = [&](const void* bias, void* dx, void* dbias) {
    return cudnnCausalConv1dBackward(nullptr, l.x, l.w, bias, l.dy, dx, l.dw, dbias, 1, 2, 3, 2,
                                     kFloat, kFloat, kIdentity);
  };
  EXPECT_FAILS(backward(nullptr, l.result, l.dbias), BAD_PARAM_NULL_POINTER, "bias is null");
  EXPECT_FAILS(backward(l.bias, l.result, nullptr), BAD_PARAM_NULL_POINTER, "dbias is null");
  EXPECT_FAILS(backward(l.bias, Buffer(Values(6), 2), l.dbias), BAD_PARAM_MISALIGNED_POINTER, "dx");
  EXPECT_FAILS(backward(l.bias, l.dy, l.dbias), BAD_PARAM, "dy and dx", "in place");
  EXPECT_FAILS(
      cudnnB2BCausalConv1dBackward(nullptr, l.x, l.w, l.w, l.bias, nullptr, l.dy, l.result, l.dw,
                                   l.dbias, Buffer({0}), 1, 1, 2, 1, 2, kFloat, kFloat),
      BAD_PARAM_NULL_POINTER, "y is null");
  l.expect_untouched();
}

// Calls `function` with zeros and null pointers.
template <class... Parameters>
cudnnStatus_t call_blank(cudnnStatus_t (*function)(Parameters...)) {
  return function(Parameters{}...);
}

TEST_F(DirectCalls, FftAndGnnAreDeclined) {
  EXPECT_OK(cudnnSubquadraticOpsVersionCheck());
#define EXPECT_DECLINED(function, cause) \
  EXPECT_FAILS(call_blank(function), NOT_SUPPORTED, #function, cause)
  EXPECT_DECLINED(cudnnFFTCausalConv1dForward, "by FFT");
  EXPECT_DECLINED(cudnnFFTCausalConv1dBackward, "by FFT");
  EXPECT_DECLINED(cudnnLongFFTCausalConv1dGetBufferSizes, "by FFT");
  EXPECT_DECLINED(cudnnLongFFTCausalConv1dForward, "by FFT");
  EXPECT_DECLINED(cudnnLongFFTCausalConv1dBackward, "by FFT");
  EXPECT_DECLINED(cudnnGnnAggHgBasisPostForward, "graph neural");
  EXPECT_DECLINED(cudnnGnnAggHgBasisPostBackward, "graph neural");
  EXPECT_DECLINED(cudnnGnnAggSimpleForward, "graph neural");
  EXPECT_DECLINED(cudnnGnnAggSimpleBackward, "graph neural");
  EXPECT_DECLINED(cudnnGnnMhaGatForward, "graph neural");
  EXPECT_DECLINED(cudnnGnnMhaGatBackward, "graph neural");
  EXPECT_DECLINED(cudnnGnnMhaGatV2Forward, "graph neural");
  EXPECT_DECLINED(cudnnGnnMhaGatV2Backward, "graph neural");
  EXPECT_DECLINED(cudnnGnnMhaSimpleForward, "graph neural");
  EXPECT_DECLINED(cudnnGnnMhaSimpleBackward, "graph neural");
#undef EXPECT_DECLINED
}

}  // namespace
}  // namespace glassdnn::tests
