// Graphs of norms, of resampling, and of attention that no matcher takes whole.

#include <algorithm>
#include <cmath>

#include "tests/api/graph_client.h"

namespace glassdnn::tests {
namespace {

constexpr double kEpsilon = 0.125;
const Layout kInt32{CUDNN_DATA_INT32};

Array average(const Array& a, const Longs& dims) {
  const Array sums = sum(a, dims);
  return sums * (static_cast<double>(sums.values.size()) / static_cast<double>(a.values.size()));
}

struct Statistics {
  Array mean, variance, inverse, normal;

  Statistics(const Array& x, const Longs& groups, bool is_rms = false)
      : mean(average(x, groups) * (is_rms ? 0 : 1)) {
    const Array centred = x - spread(mean, x.dims);
    variance = average(centred * centred, groups);
    inverse = map(variance, [](double value) { return 1 / std::sqrt(value + kEpsilon); });
    normal = centred * spread(inverse, x.dims);
  }
};

class Norms : public GraphTest {
 protected:
  struct Case {
    cudnnBackendNormMode_t mode;
    Longs parameters, groups;
  };
  const Longs dims{3, 4, 2, 3}, channels{1, 4, 1, 1};
  const Layout nhwc{.strides = strides_of(dims, {0, 2, 3, 1})};
  const std::vector<Case> cases{{CUDNN_LAYER_NORM, {1, 1, 2, 3}, {3, 4, 1, 1}},
                                {CUDNN_RMS_NORM, {1, 4, 2, 3}, {3, 1, 1, 1}},
                                {CUDNN_ADA_LAYER_NORM, {3, 1, 1, 3}, {3, 4, 2, 1}},
                                {CUDNN_INSTANCE_NORM, channels, {3, 4, 1, 1}},
                                {CUDNN_GROUP_NORM, channels, {3, 2, 1, 1}},
                                {CUDNN_BATCH_NORM, channels, channels}};

  // One on the device keeps a norm from the problems that take it whole.
  Ref epsilon(bool is_on_device = false) {
    return is_on_device ? input({{1, 1, 1, 1}, {kEpsilon}}) : by_value(kEpsilon);
  }
  void forward(cudnnBackendNormMode_t mode, bool trains, const Operands& operands) {
    add(CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR, operands)
        .set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE, mode)
        .set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE,
             trains ? CUDNN_NORM_FWD_TRAINING : CUDNN_NORM_FWD_INFERENCE);
  }
  void backward(cudnnBackendNormMode_t mode, const Operands& operands) {
    add(CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR, operands)
        .set(CUDNN_ATTR_OPERATION_NORM_BWD_MODE, CUDNN_TYPE_NORM_MODE, mode);
  }

  void check_forward(const Case& c, bool trains, bool is_spelled_out) {
    const bool is_rms = c.mode == CUDNN_RMS_NORM;
    const Array x = reals(dims), scale = reals(c.parameters), bias = reals(c.parameters);
    const Statistics expected(x, c.groups, is_rms);
    const auto statistic = [&](const Array& array) -> Ref {
      if (!trains && c.mode == CUDNN_BATCH_NORM) return input(array);
      return trains || c.mode == CUDNN_GROUP_NORM ? output(c.groups) : nullptr;
    };
    const Ref y = output(dims, nhwc), inverse = statistic(expected.inverse);
    const Ref mean = is_rms ? nullptr : statistic(expected.mean);
    forward(c.mode, trains,
            {OPERAND(NORM_FWD_XDESC, input(x, nhwc)), OPERAND(NORM_FWD_YDESC, y),
             OPERAND(NORM_FWD_SCALE_DESC, input(scale)), OPERAND(NORM_FWD_BIAS_DESC, input(bias)),
             OPERAND(NORM_FWD_EPSILON_DESC, epsilon(is_spelled_out)),
             OPERAND(NORM_FWD_MEAN_DESC, mean), OPERAND(NORM_FWD_INV_VARIANCE_DESC, inverse)});
    run();
    EXPECT_TRUE(holds(y, expected.normal * scale + bias));
    EXPECT_TRUE(mean == nullptr || holds(mean, expected.mean));
    EXPECT_TRUE(inverse == nullptr || holds(inverse, expected.inverse));
  }

  void check_backward(const Case& c, bool has_statistics, bool is_spelled_out) {
    const bool is_rms = c.mode == CUDNN_RMS_NORM;
    const Array x = reals(dims), dy = reals(dims), scale = reals(c.parameters);
    const Statistics saved(x, c.groups, is_rms);
    const Ref dx = output(dims), dscale = output(c.parameters), dbias = output(c.parameters);
    backward(
        c.mode,
        {OPERAND(NORM_BWD_XDESC, input(x)), OPERAND(NORM_BWD_DYDESC, input(dy, nhwc)),
         OPERAND(NORM_BWD_SCALE_DESC, input(scale)), OPERAND(NORM_BWD_DXDESC, dx),
         OPERAND(NORM_BWD_DSCALE_DESC, dscale), OPERAND(NORM_BWD_DBIAS_DESC, dbias),
         OPERAND(NORM_BWD_EPSILON_DESC, epsilon(is_spelled_out)),
         OPERAND(NORM_BWD_MEAN_DESC, has_statistics && !is_rms ? input(saved.mean) : nullptr),
         OPERAND(NORM_BWD_INV_VARIANCE_DESC, has_statistics ? input(saved.inverse) : nullptr)});
    run();
    const auto norm = [&](const Array& at) { return Statistics(at, c.groups, is_rms).normal; };
    EXPECT_TRUE(holds(dx, gradient(norm, x, dy * scale)));
    EXPECT_TRUE(holds(dscale, sum(dy * saved.normal, c.parameters)));
    EXPECT_TRUE(holds(dbias, sum(dy, c.parameters)));
  }
};

TEST_F(Norms, EveryModeInEveryPass) {
  for (const Case& c : cases) {
    for (int variant = 0; variant < 4; ++variant) {
      SCOPED_TRACE(testing::Message() << "mode " << c.mode << ", variant " << variant);
      const bool has_statistics = variant % 2 == 0, is_spelled_out = variant >= 2;
      clear();
      check_forward(c, has_statistics, is_spelled_out);
      clear();
      check_backward(c, has_statistics || c.mode == CUDNN_GROUP_NORM, is_spelled_out);
    }
  }
}

// Each row has the mean 4, and a variance that epsilon brings to 4.
TEST_F(Norms, TensorsMayHaveAnyTypes) {
  const Array x{{2, 1, 2}, {3, 5, 5, 3}}, scale{{1, 1, 2}, {2, 4}}, bias{{1, 1, 2}, {7, 9}};
  for (const auto& [from, to] : pairs_of_types()) {
    clear();
    const Ref y = output(x.dims, {to});
    forward(CUDNN_LAYER_NORM, false,
            {OPERAND(NORM_FWD_XDESC, input(x, {from})), OPERAND(NORM_FWD_YDESC, y),
             OPERAND(NORM_FWD_SCALE_DESC, input(scale, {to})),
             OPERAND(NORM_FWD_BIAS_DESC, input(bias, {from})),
             OPERAND(NORM_FWD_EPSILON_DESC, by_value(3))});
    run();
    EXPECT_TRUE(holds(y, {x.dims, {6, 11, 8, 7}})) << "from type " << from << " to " << to;
  }
}

TEST_F(Norms, DxMayReplaceDy) {
  const Case& c = cases.front();
  for (const bool is_spelled_out : {false, true}) {
    clear();
    const Array x = reals(dims), dy = reals(dims);
    const Ref both = input(dy), dscale = output(c.parameters), dbias = output(c.parameters);
    backward(c.mode, {OPERAND(NORM_BWD_XDESC, input(x)), OPERAND(NORM_BWD_DYDESC, both),
                      OPERAND(NORM_BWD_DXDESC, both), OPERAND(NORM_BWD_DSCALE_DESC, dscale),
                      OPERAND(NORM_BWD_DBIAS_DESC, dbias),
                      OPERAND(NORM_BWD_SCALE_DESC, input({c.parameters, Numbers(6, 1)})),
                      OPERAND(NORM_BWD_EPSILON_DESC, epsilon(is_spelled_out))});
    run();
    const auto norm = [&](const Array& at) { return Statistics(at, c.groups).normal; };
    EXPECT_TRUE(holds(both, gradient(norm, x, dy)));
    EXPECT_TRUE(holds(dscale, sum(dy * norm(x), c.parameters)));
    EXPECT_TRUE(holds(dbias, sum(dy, c.parameters)));
  }
}

// The running mean is updated in place, and the running variance has a type of its own.
TEST_F(Norms, BatchNormWithASumAReluAndRunningStatistics) {
  for (const bool is_spelled_out : {false, true}) {
    clear();
    const Array x = reals(dims), z = reals(dims), scale = reals(channels), bias = reals(channels);
    const Array old_mean = reals(channels), old_variance = integers(channels, 1, 3);
    const Ref normal = inner(dims), running_mean = input(old_mean);
    const Ref new_variance = output(channels, {CUDNN_DATA_DOUBLE});
    forward(CUDNN_BATCH_NORM, true,
            {OPERAND(NORM_FWD_XDESC, input(x, nhwc)), OPERAND(NORM_FWD_YDESC, normal),
             OPERAND(NORM_FWD_SCALE_DESC, input(scale, {.strides = {8, 2, 1, 1}})),
             OPERAND(NORM_FWD_BIAS_DESC, input(bias)),
             OPERAND(NORM_FWD_EPSILON_DESC, epsilon(is_spelled_out)),
             OPERAND(NORM_FWD_EXP_AVG_FACTOR_DESC, by_value(0.25)),
             OPERAND(NORM_FWD_INPUT_RUNNING_MEAN_DESC, running_mean),
             OPERAND(NORM_FWD_OUTPUT_RUNNING_MEAN_DESC, alias(running_mean, channels)),
             OPERAND(NORM_FWD_INPUT_RUNNING_VAR_DESC, input(old_variance, {CUDNN_DATA_HALF})),
             OPERAND(NORM_FWD_OUTPUT_RUNNING_VAR_DESC, new_variance)});
    const Ref total = apply(CUDNN_POINTWISE_ADD, {input(z, nhwc), normal});
    const Ref y = apply(CUDNN_POINTWISE_RELU_FWD, {total}, output(dims, nhwc));
    run();
    const Statistics batch(x, channels);
    const auto relu = [](double value) { return std::max(value, 0.0); };
    EXPECT_TRUE(holds(y, map(batch.normal * scale + bias + z, relu)));
    EXPECT_TRUE(holds(running_mean, old_mean * 0.75 + batch.mean * 0.25));
    EXPECT_TRUE(holds(new_variance, old_variance * 0.75 + batch.variance * (0.25 * 18 / 17)));
  }
}

TEST_F(Norms, BatchNormBackwardAfterARelu) {
  const Array x = reals(dims), y = integers(dims), dy = reals(dims), scale = reals(channels);
  const Statistics saved(x, channels);
  const Ref dz = apply(CUDNN_POINTWISE_RELU_BWD, {input(dy), input(y)}, output(dims));
  const Ref dx = output(dims), dbias = output(channels);
  backward(CUDNN_BATCH_NORM,
           {OPERAND(NORM_BWD_XDESC, input(x)), OPERAND(NORM_BWD_DYDESC, dz),
            OPERAND(NORM_BWD_SCALE_DESC, input(scale)), OPERAND(NORM_BWD_DXDESC, dx),
            OPERAND(NORM_BWD_DSCALE_DESC, inner(channels)), OPERAND(NORM_BWD_DBIAS_DESC, dbias),
            OPERAND(NORM_BWD_MEAN_DESC, input(saved.mean)),
            OPERAND(NORM_BWD_INV_VARIANCE_DESC, input(saved.inverse))});
  run();
  const Array kept = zip(dy, y, [](double slope, double at) { return at > 0 ? slope : 0; });
  const auto norm = [&](const Array& at) { return Statistics(at, channels).normal; };
  EXPECT_TRUE(holds(dz, kept));
  EXPECT_TRUE(holds(dx, gradient(norm, x, kept * scale)));
  EXPECT_TRUE(holds(dbias, sum(kept, channels)));
}

TEST_F(Norms, GeneratedStatisticsFinalizeToABatchNorm) {
  const Array x = reals(dims), scale = reals(channels), bias = reals(channels);
  const Array old = integers(channels, 1, 3);
  const Ref x_in = input(x, nhwc), total = output(channels), squares = inner(channels);
  add(CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR,
      {OPERAND(GENSTATS_XDESC, x_in), OPERAND(GENSTATS_SUMDESC, total),
       OPERAND(GENSTATS_SQSUMDESC, squares)});
  const auto finalize = [&](cudnnBnFinalizeStatsMode_t mode, Operands operands) {
    const Ref factor = inner(channels), term = inner(channels);
    operands.insert(
        operands.end(),
        {OPERAND(BN_FINALIZE_SCALE_DESC, input(scale)), OPERAND(BN_FINALIZE_BIAS_DESC, input(bias)),
         OPERAND(BN_FINALIZE_EPSILON_DESC, epsilon()),
         OPERAND(BN_FINALIZE_PREV_RUNNING_MEAN_DESC, input(old)),
         OPERAND(BN_FINALIZE_PREV_RUNNING_VAR_DESC, input(old)),
         OPERAND(BN_FINALIZE_EQ_SCALE_DESC, factor), OPERAND(BN_FINALIZE_EQ_BIAS_DESC, term)});
    add(CUDNN_BACKEND_OPERATION_BN_FINALIZE_STATISTICS_DESCRIPTOR, operands)
        .set(CUDNN_ATTR_OPERATION_BN_FINALIZE_STATS_MODE, CUDNN_TYPE_BN_FINALIZE_STATS_MODE, mode);
    return apply(CUDNN_POINTWISE_ADD, {apply(CUDNN_POINTWISE_MUL, {x_in, factor}), term},
                 output(dims));
  };
  const Ref inverse = output(channels), new_mean = output(channels),
            new_variance = output(channels);
  const Ref trained =
      finalize(CUDNN_BN_FINALIZE_STATISTICS_TRAINING,
               {OPERAND(BN_FINALIZE_Y_SUM_DESC, total), OPERAND(BN_FINALIZE_Y_SQ_SUM_DESC, squares),
                OPERAND(BN_FINALIZE_ACCUM_COUNT_DESC, by_value(18, CUDNN_DATA_INT64)),
                OPERAND(BN_FINALIZE_EXP_AVERATE_FACTOR_DESC, by_value(0.5, CUDNN_DATA_DOUBLE)),
                OPERAND(BN_FINALIZE_SAVED_INV_STD_DESC, inverse),
                OPERAND(BN_FINALIZE_UPDATED_RUNNING_MEAN_DESC, new_mean),
                OPERAND(BN_FINALIZE_UPDATED_RUNNING_VAR_DESC, new_variance)});
  const Ref inferred = finalize(CUDNN_BN_FINALIZE_STATISTICS_INFERENCE, {});
  run();
  const Statistics batch(x, channels);
  EXPECT_TRUE(holds(total, sum(x, channels)));
  EXPECT_TRUE(holds(trained, batch.normal * scale + bias));
  EXPECT_TRUE(holds(inverse, batch.inverse));
  EXPECT_TRUE(holds(new_mean, (old + batch.mean) * 0.5));
  EXPECT_TRUE(holds(new_variance, (old + batch.variance * (18.0 / 17)) * 0.5));
  const Array old_inverse = map(old, [](double value) { return 1 / std::sqrt(value + kEpsilon); });
  EXPECT_TRUE(holds(inferred, (x - old) * old_inverse * scale + bias));
}

TEST_F(Norms, TheWeightGradientsFactorsGiveDx) {
  const Array x = reals(dims), dy = reals(dims), scale = reals(channels);
  const Statistics saved(x, channels);
  const Ref dscale = output(channels), dbias = output(channels), dy_factor = output(channels),
            x_factor = output(channels), term = output(channels);
  add(CUDNN_BACKEND_OPERATION_BN_BWD_WEIGHTS_DESCRIPTOR,
      {OPERAND(BN_BWD_WEIGHTS_X_DESC, input(x)), OPERAND(BN_BWD_WEIGHTS_DY_DESC, input(dy)),
       OPERAND(BN_BWD_WEIGHTS_MEAN_DESC, input(saved.mean)),
       OPERAND(BN_BWD_WEIGHTS_INVSTD_DESC, input(saved.inverse)),
       OPERAND(BN_BWD_WEIGHTS_BN_SCALE_DESC, input(scale)),
       OPERAND(BN_BWD_WEIGHTS_DBN_SCALE_DESC, dscale), OPERAND(BN_BWD_WEIGHTS_DBN_BIAS_DESC, dbias),
       OPERAND(BN_BWD_WEIGHTS_EQ_DY_SCALE_DESC, dy_factor),
       OPERAND(BN_BWD_WEIGHTS_EQ_X_SCALE_DESC, x_factor), OPERAND(BN_BWD_WEIGHTS_EQ_BIAS, term)});
  run();
  EXPECT_TRUE(holds(dscale, sum(dy * saved.normal, channels)));
  EXPECT_TRUE(holds(dbias, sum(dy, channels)));
  const auto norm = [&](const Array& at) { return Statistics(at, channels).normal; };
  const Array dx = dy * read(dy_factor) + x * read(x_factor) + read(term);
  EXPECT_TRUE(holds(input(dx), gradient(norm, x, dy * scale)));
}

TEST_F(Norms, MissingAndMisshapenOperandsAreRefused) {
  const auto status_with = [&](cudnnBackendNormMode_t mode, Operands operands) {
    operations.clear();
    operands.insert(operands.end(), {OPERAND(NORM_FWD_XDESC, input(reals(dims))),
                                     OPERAND(NORM_FWD_YDESC, output(dims))});
    forward(mode, true, operands);
    return build();
  };
  EXPECT_FAILS(status_with(CUDNN_LAYER_NORM, {}), BAD_PARAM, "needs epsilon");
  EXPECT_FAILS(status_with(CUDNN_GROUP_NORM, {}), BAD_PARAM, "needs statistics");
  EXPECT_FAILS(status_with(CUDNN_GROUP_NORM, {OPERAND(NORM_FWD_MEAN_DESC, output({3, 3, 1, 1}))}),
               BAD_PARAM, "3x3x1x1", "3x4x2x3");
  EXPECT_FAILS(status_with(CUDNN_LAYER_NORM, {OPERAND(NORM_FWD_SCALE_DESC, output({1, 1, 1, 5}))}),
               BAD_PARAM, "1x1x1x5");
}

class Resampling : public GraphTest {
 protected:
  // The same on every spatial axis, in halves of a position.
  struct Window {
    cudnnResampleMode_t mode;
    cudnnPaddingMode_t padding;
    int64_t extent, stride, pad, pad_end;
  };

  Descriptor resample(bool is_forward, const Window& window, size_t axes,
                      const Operands& operands) {
    const Descriptor sampler(CUDNN_BACKEND_RESAMPLE_DESCRIPTOR);
    sampler.set(CUDNN_ATTR_RESAMPLE_MODE, CUDNN_TYPE_RESAMPLE_MODE, window.mode)
        .set(CUDNN_ATTR_RESAMPLE_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
        .set(CUDNN_ATTR_RESAMPLE_PADDING_MODE, CUDNN_TYPE_PADDING_MODE, window.padding)
        .set(CUDNN_ATTR_RESAMPLE_SPATIAL_DIMS, {static_cast<int64_t>(axes)});
    for (const auto& [name, halves] :
         {std::pair(CUDNN_ATTR_RESAMPLE_WINDOW_DIMS, window.extent),
          std::pair(CUDNN_ATTR_RESAMPLE_STRIDES, window.stride),
          std::pair(CUDNN_ATTR_RESAMPLE_PRE_PADDINGS, window.pad),
          std::pair(CUDNN_ATTR_RESAMPLE_POST_PADDINGS, window.pad_end)}) {
      const cudnnFraction_t length{halves % 2 == 0 ? halves / 2 : halves, 1 + halves % 2};
      sampler.set_array(name, CUDNN_TYPE_FRACTION, axes, std::vector(axes, length).data());
    }
    return add(is_forward ? CUDNN_BACKEND_OPERATION_RESAMPLE_FWD_DESCRIPTOR
                          : CUDNN_BACKEND_OPERATION_RESAMPLE_BWD_DESCRIPTOR,
               operands)
        .refer(is_forward ? CUDNN_ATTR_OPERATION_RESAMPLE_FWD_DESC
                          : CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DESC,
               {sampler});
  }

  // Row p of `matrix` has the weights of y's position p. Both spatial axes use it.
  void check_linear(const Window& window, const Array& matrix) {
    const Array x = reals({2, 4, matrix.dims[1], matrix.dims[1]});
    const Array dy = reals({2, 4, matrix.dims[0], matrix.dims[0]});
    const auto nhwc = [](const Array& a) {
      return Layout{.strides = strides_of(a.dims, {0, 2, 3, 1})};
    };
    clear();
    const Ref y = output(dy.dims, nhwc(dy));
    resample(true, window, 2,
             {OPERAND(RESAMPLE_FWD_XDESC, input(x, nhwc(x))), OPERAND(RESAMPLE_FWD_YDESC, y)});
    run();
    EXPECT_TRUE(holds(y, product(product(matrix, x), transposed(matrix)))) << window.mode;
    clear();
    const Ref dx = output(x.dims, nhwc(x));
    resample(false, window, 2,
             {OPERAND(RESAMPLE_BWD_DYDESC, input(dy, nhwc(dy))), OPERAND(RESAMPLE_BWD_DXDESC, dx)});
    run();
    EXPECT_TRUE(holds(dx, product(product(transposed(matrix), dy), matrix))) << window.mode;
  }
};

TEST_F(Resampling, Averages) {
  check_linear({CUDNN_RESAMPLE_AVGPOOL_INCLUDE_PADDING, CUDNN_ZERO_PAD, 4, 4, 2, 2},
               Array{{2, 3}, {1, 0, 0, 0, 1, 1}} * 0.5);
  check_linear({CUDNN_RESAMPLE_AVGPOOL_EXCLUDE_PADDING, CUDNN_ZERO_PAD, 4, 4, 0, 2},
               Array{{2, 3}, {1, 1, 0, 0, 0, 2}} * 0.5);
  check_linear({CUDNN_RESAMPLE_AVGPOOL_INCLUDE_PADDING, CUDNN_EDGE_VAL_PAD, 6, 4, 6, 4},
               Array{{3, 2}, {3, 0, 2, 1, 0, 3}} * (1.0 / 3));
}

// The bilinear weights are the ones that cuDNN 9.19 gives: it repeats the edge in any padding mode.
TEST_F(Resampling, Interpolation) {
  check_linear({CUDNN_RESAMPLE_BILINEAR, CUDNN_ZERO_PAD, 4, 1, 1, 2},
               Array{{6, 3}, {2, 0, 0, 1, 1, 0, 0, 2, 0, 0, 1, 1, 0, 0, 2, 0, 0, 2}} * 0.5);
  check_linear({CUDNN_RESAMPLE_NEAREST, CUDNN_EDGE_VAL_PAD, 2, 1, 0, 1},
               {{4, 2}, {1, 0, 1, 0, 0, 1, 0, 1}});
}

TEST_F(Resampling, TensorsMayHaveAnyTypes) {
  const Window window{CUDNN_RESAMPLE_AVGPOOL_INCLUDE_PADDING, CUDNN_ZERO_PAD, 4, 4, 0, 0};
  const Array x{{1, 1, 4}, {2, 4, 8, 6}};
  for (const auto& [from, to] : pairs_of_types()) {
    SCOPED_TRACE(testing::Message() << "from type " << from << " to " << to);
    clear();
    const Ref x_in = input(x, {from}), y = output({1, 1, 2}, {to}), dx = output({1, 1, 8}, {to});
    resample(true, window, 1, {OPERAND(RESAMPLE_FWD_XDESC, x_in), OPERAND(RESAMPLE_FWD_YDESC, y)});
    resample(false, window, 1,
             {OPERAND(RESAMPLE_BWD_DYDESC, x_in), OPERAND(RESAMPLE_BWD_DXDESC, dx)});
    run();
    EXPECT_TRUE(holds(y, {{2}, {3, 7}}, 0));
    EXPECT_TRUE(holds(dx, spread(x, dx->dims) * 0.5, 0));
  }
}

TEST_F(Resampling, AMaximumsGradientFollowsItsIndicesOrX) {
  const Window window{CUDNN_RESAMPLE_MAXPOOL, CUDNN_NEG_INF_PAD, 6, 4, 2, 2};
  const Ref x = input({{1, 1, 7}, {-2, -2, 1, 5, 4, -1, -3}}),
            dy = input({{1, 1, 4}, {1, 2, 4, 8}});
  const Ref y = output(dy->dims), indices = output(dy->dims, {CUDNN_DATA_INT8});
  const Ref by_indices = output(x->dims), by_x = input({x->dims, Numbers(7, 100)});
  const Ref plain = output(dy->dims), zero_padded = output(dy->dims, {CUDNN_DATA_INT8});
  resample(true, window, 1,
           {OPERAND(RESAMPLE_FWD_XDESC, x), OPERAND(RESAMPLE_FWD_YDESC, y),
            OPERAND(RESAMPLE_FWD_IDXDESC, indices)});
  resample(true, window, 1, {OPERAND(RESAMPLE_FWD_XDESC, x), OPERAND(RESAMPLE_FWD_YDESC, plain)});
  resample(true, {CUDNN_RESAMPLE_MAXPOOL, CUDNN_ZERO_PAD, 6, 4, 2, 2}, 1,
           {OPERAND(RESAMPLE_FWD_XDESC, x), OPERAND(RESAMPLE_FWD_YDESC, zero_padded)});
  resample(false, window, 1,
           {OPERAND(RESAMPLE_BWD_DYDESC, dy), OPERAND(RESAMPLE_BWD_DXDESC, by_indices),
            OPERAND(RESAMPLE_BWD_IDXDESC, indices)});
  resample(false, window, 1,
           {OPERAND(RESAMPLE_BWD_DYDESC, dy), OPERAND(RESAMPLE_BWD_DXDESC, by_x),
            OPERAND(RESAMPLE_BWD_XDESC, x)})
      .set(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_ALPHA, CUDNN_TYPE_DOUBLE, 2.0)
      .set(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_BETA, CUDNN_TYPE_DOUBLE, 0.5);
  run();
  EXPECT_TRUE(holds(y, {{4}, {-2, 5, 5, -1}}, 0));
  EXPECT_TRUE(holds(plain, read(y), 0));
  EXPECT_TRUE(holds(zero_padded, {{4}, {0, 5, 5, 0}}, 0));
  EXPECT_TRUE(holds(indices, {{4}, {1, 2, 0, 0}}, 0));
  EXPECT_TRUE(holds(by_indices, {{7}, {1, 0, 0, 6, 0, 8, 0}}, 0));
  EXPECT_TRUE(holds(by_x, {{7}, {52, 50, 50, 62, 50, 66, 50}}, 0));

  operations.clear();
  resample(true, window, 1,
           {OPERAND(RESAMPLE_FWD_XDESC, x), OPERAND(RESAMPLE_FWD_YDESC, output({1, 1, 5}))});
  EXPECT_FAILS(build(), BAD_PARAM, "1x1x5", "4 windows");
}

TEST_F(GraphTest, TheAttentionOperationTakesComputedOperands) {
  const Array x = reals({1, 2, 5, 8}), w = reals({1, 1, 8, 8}) * 0.5, k = reals({1, 1, 3, 8});
  const Ref x_in = input(x), k_in = input(k), o = inner(x.dims);
  const Operands operands{
      OPERAND(SDPA_FWD_QDESC, multiply(x_in, input(w), inner(x.dims))),
      OPERAND(SDPA_FWD_KDESC, k_in),
      OPERAND(SDPA_FWD_VDESC,
              apply(CUDNN_POINTWISE_NEG, {k_in}, inner(k.dims, {CUDNN_DATA_DOUBLE}))),
      OPERAND(SDPA_FWD_SEQ_LEN_QDESC, input({{1, 1, 1, 1}, {5}}, {CUDNN_DATA_INT64})),
      OPERAND(SDPA_FWD_SEQ_LEN_KVDESC, input({{1, 1, 1, 1}, {3}}, kInt32)),
      OPERAND(SDPA_FWD_SCALEDESC, by_value(0.5)),
      OPERAND(SDPA_FWD_ODESC, o)};
  add(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR, operands);
  const Ref y = apply(CUDNN_POINTWISE_ADD, {o, x_in}, output(x.dims));
  run();
  const Array weights =
      map(product(product(x, w), transposed(k)), [](double score) { return std::exp(score / 2); });
  EXPECT_TRUE(holds(y, x - zip(product(weights, k), sum(weights, {1, 2, 5, 1}), std::divides())));

  add(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR, operands)
      .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, {input(reals({1, 1, 3, 7}))->descriptor});
  EXPECT_FAILS(build(), BAD_PARAM, "1x1x3x7", "1x2x5x8");
}

// The samples have 1 and 150 queries, but q and o declare 2.
// By the declared extent. Tensors keep no stride for an extent of 1, yet longer samples need it.
class Overlong : public GraphTest, public testing::WithParamInterface<int64_t> {};
INSTANTIATE_TEST_SUITE_P(Extent, Overlong, testing::Values(1, 2));

TEST_P(Overlong, WithDynamicShapesARaggedSampleMayPassTheExtent) {
  const Array q = integers({1, 1, 151, 8}, -1, 1), k = integers({2, 1, 3, 8}, -1, 1);
  const Layout half{CUDNN_DATA_HALF};
  const Ref offsets = input({{3, 1, 1, 1}, {0, 8, 1208}}, kInt32);
  const auto ragged = [&](Ref tokens) {
    const Ref tensor = alias(tokens, {2, 1, GetParam(), 8}, half);
    tensor->descriptor.refer(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC, {offsets->descriptor});
    return tensor;
  };
  const Ref o = output(q.dims, half);
  add(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR,
      {OPERAND(SDPA_FWD_QDESC, ragged(input(q, half))), OPERAND(SDPA_FWD_KDESC, input(k, half)),
       OPERAND(SDPA_FWD_VDESC, input(k, half)), OPERAND(SDPA_FWD_ODESC, ragged(o)),
       OPERAND(SDPA_FWD_SEQ_LEN_QDESC, input({{2, 1, 1, 1}, {1, 150}}, kInt32)),
       OPERAND(SDPA_FWD_SEQ_LEN_KVDESC, input({{2, 1, 1, 1}, {3, 3}}, kInt32))});
  has_dynamic_shapes = true;
  run(/*allows_tensor_cores=*/true);
  const Array weights =
      map(product(q, transposed(k)), [](double score) { return std::exp(score); });
  const Array by_sample = zip(product(weights, k), sum(weights, {2, 1, 151, 1}), std::divides());
  const Array expected = Array::of(q.dims, [&](const Longs& at) {
    return by_sample.at({at[2] == 0 ? 0 : 1, 0, at[2], at[3]});
  });
  EXPECT_TRUE(holds(o, expected, 2e-3));
}

// Squares the scores, which no fused kernel does. Sample 0 has two queries and no key, and sample 1
// has one query and three keys. q and o are ragged, and k and v are paged.
TEST_F(GraphTest, CustomAttentionRunsStepByStep) {
  const Array q = reals({1, 3, 2, 2}), k = reals({3, 1, 2, 2}), v = reals(k.dims);
  const Ref offsets = input({{3, 1, 1, 1}, {0, 8, 12}}, {CUDNN_DATA_INT64});
  const auto ragged = [&](Ref tokens) {
    const Ref tensor = alias(tokens, {2, 2, 2, 2}, {.strides = {INT32_MAX, 2, 4, 1}});
    tensor->descriptor.refer(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC, {offsets->descriptor});
    return tensor;
  };
  const Ref lengths = input({{2, 1, 1, 1}, {0, 3}}, kInt32);
  const Ref table = input({{2, 1, 2, 1}, {99, -1, 2, 0}}, kInt32);
  const auto load = [&](const Array& pages, Ref y) {
    add(CUDNN_BACKEND_OPERATION_PAGED_CACHE_LOAD_DESCRIPTOR,
        {OPERAND(PAGED_CACHE_LOAD_CONTAINER_DESC, input(pages)), OPERAND(PAGED_CACHE_LOAD_YDESC, y),
         OPERAND(PAGED_CACHE_LOAD_SEQUENCE_DESC, lengths),
         OPERAND(PAGED_CACHE_LOAD_PAGE_TABLE_DESC, table)});
    return y;
  };
  const Longs square{2, 2, 2, 4}, rows{2, 2, 2, 1};
  const Ref keys = load(k, inner({2, 1, 2, 4}, {.strides = {8, 8, 1, 2}}));
  const Ref scores = multiply(ragged(input(q)), keys, inner(square));
  const Ref is_key = apply(CUDNN_POINTWISE_CMP_LT, {index(scores, 3), lengths});
  const Ref masked =
      apply(CUDNN_POINTWISE_BINARY_SELECT,
            {apply(CUDNN_POINTWISE_MUL, {scores, scores}), by_value(-HUGE_VAL), is_key});
  const Ref largest = reduce(CUDNN_REDUCE_TENSOR_MAX, masked, inner(rows));
  const Ref powers = apply(CUDNN_POINTWISE_EXP, {apply(CUDNN_POINTWISE_SUB, {masked, largest})});
  const Ref total = reduce(CUDNN_REDUCE_TENSOR_ADD, powers, inner(rows));
  const Ref o = output({1, 4, 2, 2});
  multiply(apply(CUDNN_POINTWISE_DIV, {powers, total}), load(v, inner({2, 1, 4, 2})), ragged(o));
  run();

  const auto visible = [](const Array& pages) {
    return Array::of({3, 2}, [&](const Longs& at) {
      return pages.at({at[0] < 2 ? 2 : 0, 0, at[0] % 2, at[1]});
    });
  };
  const Array query = Array::of({2, 2}, [&](const Longs& at) {
    return q.at({0, 2, at[0], at[1]});
  });
  const Array weights = map(product(query, transposed(visible(k))),
                            [](double score) { return std::exp(score * score); });
  const Array attended = zip(product(weights, visible(v)), sum(weights, {2, 1}), std::divides());
  EXPECT_TRUE(holds(o, Array::of(o->dims, [&](const Longs& at) {
                      return at[1] < 2 ? 0 : at[1] == 2 ? attended.at(at) : NAN;
                    })));
}

}  // namespace
}  // namespace glassdnn::tests
