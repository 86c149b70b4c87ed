// Valid inputs on which fast formulas go wrong, for every engine.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/api/graph_client.h"

namespace glassdnn::tests {
namespace {

constexpr double kScale = 0.125;

Array softmax_of(const Array& scores) {
  const Array largest = Array::of(rows_of(scores.dims), [&](Longs at) {
    double most = -HUGE_VAL;
    for (; at[3] < scores.dims[3]; ++at[3]) most = std::max(most, scores.at(at));
    return most;
  });
  const Array powers = map(scores - largest, [](double x) { return std::exp(x); });
  return zip(powers, sum(powers, largest.dims), std::divides());
}

class HardAttention : public GraphTest {
 protected:
  // Two heads share their keys. The backward pass reads what the best engine's forward pass wrote.
  void check(const Layout& layout, const Array& q, const Array& k, const Array& bias = {},
             bool wants_dbias = false) {
    const double tolerance = layout.type == CUDNN_DATA_FLOAT  ? 2e-4
                             : layout.type == CUDNN_DATA_HALF ? 2e-3
                                                              : 1.6e-2;
    const Array v = integers(k.dims), d_o = integers(q.dims, -1, 1);
    const Longs each_head{q.dims[0], q.dims[1], k.dims[2], k.dims[3]};
    const Array keys = spread(k, each_head), values = spread(v, each_head);
    const Array scaled = product(q, transposed(keys)) * kScale;
    const Array p = softmax_of(bias.dims.empty() ? scaled : scaled + bias);
    const Array dp = product(d_o, transposed(values));
    const Array ds = p * (dp - sum(p * dp, rows_of(p.dims)));

    clear();
    const Ref o = output(q.dims, {layout.type}), stats = output(rows_of(q.dims));
    add_bias(
        add(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR,
            {OPERAND(SDPA_FWD_QDESC, input(q, {layout.type})),
             OPERAND(SDPA_FWD_KDESC, input(k, {layout.type})),
             OPERAND(SDPA_FWD_VDESC, input(v, {layout.type})), OPERAND(SDPA_FWD_ODESC, o),
             OPERAND(SDPA_FWD_STATSDESC, stats), OPERAND(SDPA_FWD_SCALEDESC, constant(kScale))}),
        CUDNN_ATTR_OPERATION_SDPA_FWD_SUBGRAPH, p.dims, bias, layout);
    run_each([&] { EXPECT_TRUE(holds(o, product(p, values), tolerance)); });
    run(true);

    operations.clear();
    const Ref dq = output(q.dims, {layout.type}), dk = output(k.dims, {layout.type}),
              dv = output(k.dims, {layout.type}), dbias = wants_dbias ? output(bias.dims) : nullptr;
    add_bias(add(CUDNN_BACKEND_OPERATION_SDPA_BWD_DESCRIPTOR,
                 {OPERAND(SDPA_BWD_QDESC, input(q, {layout.type})),
                  OPERAND(SDPA_BWD_KDESC, input(k, {layout.type})),
                  OPERAND(SDPA_BWD_VDESC, input(v, {layout.type})), OPERAND(SDPA_BWD_ODESC, o),
                  OPERAND(SDPA_BWD_STATSDESC, stats), OPERAND(SDPA_BWD_SCALEDESC, constant(kScale)),
                  OPERAND(SDPA_BWD_DODDESC, input(d_o, {layout.type})),
                  OPERAND(SDPA_BWD_DQDESC, dq), OPERAND(SDPA_BWD_DKDESC, dk),
                  OPERAND(SDPA_BWD_DVDESC, dv), OPERAND(SDPA_BWD_DBIAS_DESC, dbias)}),
             CUDNN_ATTR_OPERATION_SDPA_BWD_SUBGRAPH, p.dims, bias, layout);
    run_each([&] {
      EXPECT_TRUE(holds(dq, product(ds, keys) * kScale, tolerance));
      EXPECT_TRUE(holds(dk, sum(product(transposed(ds), q), k.dims) * kScale, tolerance));
      EXPECT_TRUE(holds(dv, sum(product(transposed(p), d_o), k.dims), tolerance));
      EXPECT_TRUE(!wants_dbias || holds(dbias, sum(ds, bias.dims), tolerance));
    });
  }

  void add_bias(const Descriptor& node, cudnnBackendAttributeName_t name, const Longs& dims,
                const Array& bias, const Layout& layout) {
    if (bias.dims.empty()) return;
    modify(
        node, dims,
        [&](Ref s) {
          return apply(CUDNN_POINTWISE_ADD, {s, input(bias, layout)});
        },
        name);
  }

  // Causal, with padding on the left that differs between the samples.
  static Array left_padding(const Longs& dims, double fill) {
    return Array::of(dims, [&](const Longs& at) {
      return at[3] <= at[2] && at[3] >= dims[2] / (2 + at[0]) ? 0 : fill;
    });
  }
};

TEST_F(HardAttention, RowsThatAFiniteValueMasksWholly) {
  const Array q = integers({2, 2, 40, 16}, -2, 2), k = integers({2, 1, 136, 16}, -2, 2);
  const double lowest = -0x1.fep127;
  check({CUDNN_DATA_BFLOAT16}, q, k, left_padding({2, 1, 40, 136}, lowest));
  check({CUDNN_DATA_HALF}, q, k, left_padding({2, 1, 40, 136}, -65504));
  check({CUDNN_DATA_FLOAT}, q, k, left_padding({2, 1, 40, 136}, lowest), true);
  check({CUDNN_DATA_BFLOAT16}, q, k, left_padding({1, 2, 40, 136}, lowest), true);
}

TEST_F(HardAttention, MoreMaskedRowsThanABlockHolds) {
  check({CUDNN_DATA_BFLOAT16}, integers({1, 2, 1200, 8}, -1, 1), integers({1, 1, 8, 8}, -1, 1),
        {{1, 1, 1, 8}, Numbers(8, -0x1p100)});
}

// Many keys in every tile tie for a row's largest score.
TEST_F(HardAttention, HugeScores) {
  const Array small = integers({1, 1, 300, 16}, -1, 1);
  // The first columns of the queries and of the keys repeat these multiples of `huge`.
  const auto check_with = [&](cudnnDataType_t type, double huge, const Numbers& of_queries,
                              const Numbers& of_keys) {
    const Array q = Array::of({1, 2, 36, 16}, [&](const Longs& at) {
      return at[3] > 0 ? 0 : huge * of_queries[at[2] % of_queries.size()];
    });
    const Array k = Array::of(small.dims, [&](const Longs& at) {
      return at[3] > 0 ? small.at(at) : huge * of_keys[at[2] % of_keys.size()];
    });
    check({type}, q, k);
  };
  for (const auto& [type, huge] : {std::pair{CUDNN_DATA_HALF, 8000.0},
                                   {CUDNN_DATA_BFLOAT16, 29952},
                                   {CUDNN_DATA_FLOAT, 512}}) {
    SCOPED_TRACE(huge);
    check_with(type, huge, {1, -1}, {1, 1, 0.5});  // Maxima of both signs.
    check_with(type, huge, {1, 0, -1}, {1, -1});   // Among ordinary rows.
  }
}

TEST_F(HardAttention, AMaskThatIsLessAlignedThanDeclared) {
  check({CUDNN_DATA_HALF, {}, 2}, integers({1, 2, 72, 16}, -2, 2), integers({1, 1, 136, 16}, -2, 2),
        integers({1, 1, 72, 136}));
}

using HardInputs = GraphTest;

TEST_F(HardInputs, AnyPointerMayBeLessAlignedThanDeclared) {
  const Array a = integers({1, 64, 64}), b = integers({1, 64, 64}), bias = integers({1, 1, 64});
  for (int shifted = 0; shifted < 4; ++shifted) {
    clear();
    const auto layout = [&](int index) {
      return Layout{CUDNN_DATA_HALF, {}, index == shifted ? size_t{2} << (shifted % 3) : 0};
    };
    const Ref c = multiply(input(a, layout(0)), input(b, layout(1)), inner(a.dims));
    const Ref y =
        apply(CUDNN_POINTWISE_ADD, {c, input(bias, layout(2))}, output(a.dims, layout(3)));
    run_each([&] { EXPECT_TRUE(holds(y, product(a, b) + bias, 0)); });
  }
}

// The sums pass 2^24. The bias takes all but their last digits away, which fp32 would have lost.
TEST_F(HardInputs, Int8SumsAreExact) {
  constexpr int kChannels = 512, kFilters = 16, kPixels = 6, kDepth = 9 * kChannels;
  std::minstd_rand random(kDepth);
  std::vector<uint8_t> x(size_t{kPixels} * kDepth), w(size_t{kFilters} * kDepth);
  for (const auto type : {CUDNN_DATA_INT8, CUDNN_DATA_UINT8}) {
    for (uint8_t& value : x) value = (type == CUDNN_DATA_INT8 ? 126 : 254) + random() % 2;
    for (uint8_t& value : w) value = 126 + random() % 2;
    const auto sum_of = [&](int pixel, int filter) {
      const auto image = x.begin() + ptrdiff_t{pixel} * kDepth;
      return std::inner_product(image, image + kDepth, w.begin() + ptrdiff_t{filter} * kDepth, 0);
    };
    Values bias, expected;
    for (int filter = 0; filter < kFilters; ++filter)
      bias.push_back(-static_cast<float>(sum_of(0, filter)));
    for (int index = 0; index < kPixels * kFilters; ++index) {
      expected.push_back(static_cast<float>(sum_of(index / kFilters, index % kFilters) +
                                            double{bias[index % kFilters]}));
    }
    const TensorDescriptor x_desc, y_desc = nchw(kPixels, kFilters, 1, 1);
    const FilterDescriptor w_desc;
    const ConvolutionDescriptor window;
    const ActivationDescriptor identity;
    EXPECT_OK(
        cudnnSetTensor4dDescriptor(x_desc, CUDNN_TENSOR_NHWC, type, kPixels, kChannels, 3, 3));
    EXPECT_OK(cudnnSetFilter4dDescriptor(w_desc, CUDNN_DATA_INT8, CUDNN_TENSOR_NHWC, kFilters,
                                         kChannels, 3, 3));
    EXPECT_OK(cudnnSetConvolution2dDescriptor(window, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                              CUDNN_DATA_INT32));
    EXPECT_OK(cudnnSetActivationDescriptor(identity, CUDNN_ACTIVATION_IDENTITY,
                                           CUDNN_NOT_PROPAGATE_NAN, 0));
    const Buffer y(Values(expected.size(), NAN));
    EXPECT_OK(cudnnConvolutionBiasActivationForward(
        handle, &kOne, x_desc, Buffer::of(x), w_desc, Buffer::of(w), window,
        CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, nullptr, 0, &kZero, y_desc, y,
        nchw(1, kFilters, 1, 1), Buffer(bias), identity, y_desc, y));
    EXPECT_EQ(y.read(), expected);
  }
}

// Short rows, long ones, ones that blocks share, columns, and rows with gaps.
TEST_F(HardInputs, LogSoftmaxKeepsSmallLogarithms) {
  for (const auto& [classes, inner, gap] : {std::array{3, 1, 0},
                                            {1000, 1, 0},
                                            {100000, 1, 0},
                                            {2000000, 1, 0},
                                            {50, 8, 0},
                                            {50, 2, 1}}) {
    SCOPED_TRACE(classes);
    const int step = inner + gap, peak = classes / 2 * step;
    const TensorDescriptor layout;
    EXPECT_OK(cudnnSetTensor4dDescriptorEx(layout, CUDNN_DATA_FLOAT, 1, classes, inner, 1,
                                           classes * step, step, 1, 1));
    Values x(size_t{1} * classes * step, -35);
    x[peak] = 5;
    const Buffer y(x);
    EXPECT_OK(cudnnSoftmaxForward(handle, CUDNN_SOFTMAX_LOG, CUDNN_SOFTMAX_MODE_CHANNEL, &kOne,
                                  layout, Buffer(x), &kZero, layout, y));
    const Values result = y.read();
    EXPECT_NEAR(result[peak] / (-(classes - 1) * std::exp(-40.0)), 1, 1e-4);
    EXPECT_EQ(result[0], -40);
    EXPECT_TRUE(inner == 1 || std::abs(result[1] + std::log(classes)) < 1e-5);
  }
}

// Each channel has its outlier at another place, the first three at the very start.
TEST_F(HardInputs, BatchNormSurvivesAnOutlier) {
  constexpr int kChannels = 8;
  for (const auto format : {CUDNN_TENSOR_NCHW, CUDNN_TENSOR_NHWC}) {
    // On a GPU, the larger gives each thread many batches of values.
    for (const int pixels : {4096, support::gpu_is_present() ? 1 << 22 : 1 << 14}) {
      Values x(size_t{kChannels} * pixels);
      std::array<double, kChannels> sums{}, squares{};
      std::minstd_rand random(pixels);
      for (int index = 0; index < std::ssize(x); ++index) {
        const bool is_last = format == CUDNN_TENSOR_NHWC;
        const int channel = is_last ? index % kChannels : index / pixels;
        const int pixel = is_last ? index / kChannels : index % pixels;
        const int outlier = channel < 3 ? channel : pixels / (kChannels - channel) - 1;
        x[index] = pixel == outlier ? -9999 : static_cast<float>(random() % 4096) / 1024;
        sums[channel] += x[index];
        squares[channel] += double{x[index]} * x[index];
      }
      const TensorDescriptor layout, parameters = nchw(1, kChannels, 1, 1);
      EXPECT_OK(cudnnSetTensor4dDescriptor(layout, format, CUDNN_DATA_FLOAT, 1, kChannels,
                                           pixels / 64, 64));
      const Buffer data(x), ones(Values(kChannels, 1)), mean(ones.read()), variance(ones.read());
      EXPECT_OK(cudnnBatchNormalizationForwardTraining(
          handle, CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, layout, data, layout, data, parameters,
          ones, ones, 1, mean, variance, 1e-5, nullptr, nullptr));
      for (int channel = 0; channel < kChannels; ++channel) {
        const double expected =
            (squares[channel] - sums[channel] * sums[channel] / pixels) / (pixels - 1);
        EXPECT_NEAR(variance.read()[channel] / expected, 1, 1e-5)
            << pixels << ", channel " << channel;
      }
    }
  }
}

}  // namespace
}  // namespace glassdnn::tests
