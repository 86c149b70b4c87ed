// The SDPA node with its subgraph and softmax, and those operations by themselves.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "tests/api/graph_client.h"

namespace glassdnn::tests {
namespace {

const Layout kInt32{CUDNN_DATA_INT32};
constexpr double kHidden = -HUGE_VAL;

double exponential(double x) { return std::exp(x); }

// A row that is wholly hidden gives zeros.
struct Normalized {
  Array p, stats;

  explicit Normalized(const Array& scores, const Array& sink = {{1}, {kHidden}}) {
    const Array total =
        sum(map(scores, exponential), rows_of(scores.dims)) + map(sink, exponential);
    p = zip(map(scores, exponential), total, [](double a, double b) { return a == 0 ? 0 : a / b; });
    stats = map(total, [](double x) { return std::log(x); });
  }
};

Array masked(const Array& x, const std::function<bool(const Longs&)>& is_visible,
             double fill = kHidden) {
  return Array::of(x.dims, [&](const Longs& at) { return is_visible(at) ? x.at(at) : fill; });
}

class SdpaNode : public GraphTest {
 protected:
  Ref band(Ref x, Ref fill, cudnnPointwiseMode_t mode, Operands more = {}, Ref y = nullptr) {
    if (y == nullptr) y = inner(x->dims);
    more.insert(more.end(),
                {OPERAND(DIAGONAL_BAND_MASK_XDESC, x), OPERAND(DIAGONAL_BAND_MASK_BDESC, fill),
                 OPERAND(DIAGONAL_BAND_MASK_YDESC, y)});
    add(CUDNN_BACKEND_OPERATION_DIAGONAL_BAND_MASK_DESCRIPTOR, more)
        .set(CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_COMPARISON_MODE, CUDNN_TYPE_POINTWISE_MODE,
             mode);
    return y;
  }
  Ref causal(Ref x) { return band(x, constant(kHidden), CUDNN_POINTWISE_CMP_GE); }
  Ref soft_cap(Ref x) { return apply(CUDNN_POINTWISE_TANH_FWD, {x}); }

  Descriptor softmax(Ref x, Ref y, Operands more = {}) {
    more.insert(more.end(), {OPERAND(SOFTMAX_XDESC, x), OPERAND(SOFTMAX_YDESC, y)});
    return add(CUDNN_BACKEND_OPERATION_SOFTMAX_DESCRIPTOR, more);
  }

  Descriptor forward(Ref q, Ref k, Ref v, Ref o, Operands more = {}) {
    more.insert(more.end(), {OPERAND(SDPA_FWD_QDESC, q), OPERAND(SDPA_FWD_KDESC, k),
                             OPERAND(SDPA_FWD_VDESC, v), OPERAND(SDPA_FWD_ODESC, o)});
    return add(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR, more);
  }
  Descriptor forward(Ref o, const Operands& more = {}) {
    return forward(input(q), input(k), input(v), o, more);
  }

  // Step by step, the scores pass through the workspace.
  bool was_fused() const { return workspace_bytes() < 4 * std::ssize(scores.values); }

  const Array q = reals({2, 2, 24, 2}), k = reals({2, 2, 40, 2}), v = reals(k.dims);
  const Array scores = product(q, transposed(k));
};

TEST_F(SdpaNode, SoftmaxAloneAndWithEachStatistic) {
  const Array sink = reals({1, 2, 1, 1}), line = reals({9});
  const Longs rows = rows_of(scores.dims);
  const Ref x = input(scores, {CUDNN_DATA_FLOAT, strides_of(scores.dims, {0, 3, 1, 2})});
  const Ref plain = output(x->dims), narrow = output({9}, {CUDNN_DATA_HALF}),
            sunk = output(x->dims);
  const Ref stats = output(rows), max = output(rows), total = output(rows);
  softmax(x, plain);
  softmax(input(line), narrow);
  softmax(x, sunk,
          {OPERAND(SOFTMAX_SINK_DESC, input(sink)), OPERAND(SOFTMAX_STATS_DESC, stats),
           OPERAND(SOFTMAX_MAX_DESC, max), OPERAND(SOFTMAX_SUM_EXP_DESC, total)})
      .set(CUDNN_ATTR_OPERATION_SOFTMAX_STATS_LOG2, CUDNN_TYPE_BOOLEAN, true);
  run();
  const Normalized expected(scores, sink);
  const Array largest = Array::of(rows, [&](Longs at) {
    double most = sink.at(at);
    for (; at[3] < scores.dims[3]; ++at[3]) most = std::max(most, scores.at(at));
    return most;
  });
  EXPECT_TRUE(holds(plain, Normalized(scores).p, 1e-6));
  EXPECT_TRUE(holds(narrow, Normalized(line).p, 3e-4));
  EXPECT_TRUE(holds(sunk, expected.p, 1e-6));
  EXPECT_TRUE(holds(stats, expected.stats * std::numbers::log2e));
  EXPECT_TRUE(holds(max, largest));
  EXPECT_TRUE(holds(total, map(expected.stats - largest, exponential)));
}

TEST_F(SdpaNode, BandMasksAlone) {
  const Longs shift{40 - 20, 7 - 9};
  const Ref x = input(scores);
  const Operands diagonal{
      OPERAND(DIAGONAL_BAND_MASK_SEQ_LEN_QDESC, input({{2, 1, 1, 1}, {20, 9}}, kInt32)),
      OPERAND(DIAGONAL_BAND_MASK_CU_SEQ_LEN_KVDESC,
              input({{3, 1, 1, 1}, {5, 45, 52}}, {CUDNN_DATA_INT64}))};
  Operands right = diagonal, left = diagonal;
  right.emplace_back(CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_SHIFT_RIGHT_BOUND_DESC,
                     by_value(2, CUDNN_DATA_INT32));
  left.emplace_back(CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_LEFT_BOUND_DESC, by_value(3));
  const Ref strict = band(x, nullptr, CUDNN_POINTWISE_CMP_GT, {}, output(x->dims));
  const Ref window = band(band(x, by_value(5), CUDNN_POINTWISE_CMP_GE, right), by_value(5),
                          CUDNN_POINTWISE_CMP_GT, left, output(x->dims));
  run();
  EXPECT_TRUE(holds(strict, masked(scores, [](const Longs& at) { return at[3] < at[2]; })));
  EXPECT_TRUE(holds(window, masked(
                                scores,
                                [&](const Longs& at) {
                                  const int64_t past = at[3] - at[2] - shift[at[0]];
                                  return past <= 2 && past > -3;
                                },
                                5)));
}

TEST_F(SdpaNode, ConstantBoundsAndABiasAreFusedAndStored) {
  const Array bias = reals({1, 2, 24, 40});
  const Ref o = output(q.dims);
  modify(forward(o, {OPERAND(SDPA_FWD_SCALEDESC, constant(0.5))}), scores.dims, [&](Ref s) {
    return band(causal(apply(CUDNN_POINTWISE_ADD, {input(bias), s})), constant(kHidden),
                CUDNN_POINTWISE_CMP_GT,
                {OPERAND(DIAGONAL_BAND_MASK_LEFT_BOUND_DESC, constant(6, CUDNN_DATA_INT64))});
  });
  reloads_plan = true;
  run();
  const Array seen = masked(scores * 0.5 + bias,
                            [](const Longs& at) { return at[3] <= at[2] && at[3] + 6 > at[2]; });
  EXPECT_TRUE(holds(o, product(Normalized(seen).p, v)));
  EXPECT_TRUE(was_fused());
}

TEST_F(SdpaNode, AFiniteFillIsNoMask) {
  const Array seen = masked(
      scores, [](const Longs& at) { return at[3] <= at[2]; }, 0.25);
  for (const bool is_constant : {false, true}) {
    clear();
    const Ref o = output(q.dims);
    modify(forward(o), scores.dims, [&](Ref s) {
      return band(s, is_constant ? constant(0.25) : by_value(0.25), CUDNN_POINTWISE_CMP_GE);
    });
    run();
    EXPECT_TRUE(holds(o, product(Normalized(seen).p, v)));
  }
}

// With and without a modifier that changes nothing, but that no engine knows.
TEST_F(SdpaNode, StepByStepItMeansTheSameWithEveryOption) {
  const Longs dims{2, 2, 130, 140}, rows = rows_of(dims);
  const Array queries = reals({2, 2, 130, 4}), pages = reals({5, 1, 35, 4}),
              values = reals({2, 1, 140, 4});
  const Array table = integers({2, 1, 4, 1}, 0, 4), sink = reals({1, 2, 1, 1});
  std::vector<Array> fused;
  for (const bool is_disguised : {false, true}) {
    clear();
    const Ref o = output(queries.dims), stats = output(rows), max = output(rows),
              total = output(rows), dump = output(dims);
    const Ref query_totals = input({{3, 1, 1, 1}, {0, 130, 187}}, kInt32);
    const Ref key_lengths = input({{2, 1, 1, 1}, {140, 30}}, {CUDNN_DATA_INT64});
    const Descriptor inner_softmax =
        softmax(inner(dims), inner(dims),
                {OPERAND(SOFTMAX_SINK_DESC, input(sink)), OPERAND(SOFTMAX_STATS_DESC, stats),
                 OPERAND(SOFTMAX_MAX_DESC, max), OPERAND(SOFTMAX_SUM_EXP_DESC, total)});
    operations.clear();
    const Descriptor node = forward(
        input(queries), input(pages), input(values), o,
        {OPERAND(SDPA_FWD_PAGE_TABLE_KDESC, input(table, kInt32)),
         OPERAND(SDPA_FWD_BLOCK_MASK_DESC, input({{1, 2, 2, 1}, {3, 2, 1, 3}}, {CUDNN_DATA_UINT8})),
         OPERAND(SDPA_FWD_CU_SEQ_LEN_QDESC, query_totals),
         OPERAND(SDPA_FWD_SEQ_LEN_KVDESC, key_lengths),
         OPERAND(SDPA_FWD_DROPOUT_SEED_DESC, by_value(11, CUDNN_DATA_INT64)),
         OPERAND(SDPA_FWD_DROPOUT_OFFSET_DESC, input({{1, 1, 1, 1}, {3}}, kInt32)),
         OPERAND(SDPA_FWD_DROPOUT_RNG_DUMP_DESC, dump)});
    node.refer(CUDNN_ATTR_OPERATION_SDPA_FWD_SOFTMAX_DESC, {inner_softmax})
        .set(CUDNN_ATTR_OPERATION_SDPA_FWD_DROPOUT_PROBABILITY, CUDNN_TYPE_FLOAT, 0.3F);
    modify(node, dims, [&](Ref s) {
      if (is_disguised) s = apply(CUDNN_POINTWISE_NEG, {apply(CUDNN_POINTWISE_NEG, {s})});
      return band(s, by_value(kHidden), CUDNN_POINTWISE_CMP_GE,
                  {OPERAND(DIAGONAL_BAND_MASK_CU_SEQ_LEN_QDESC, query_totals),
                   OPERAND(DIAGONAL_BAND_MASK_SEQ_LEN_KVDESC, key_lengths)});
    });
    run();
    EXPECT_EQ(workspace_bytes() > 4 * 4 * 130 * 140, is_disguised);
    for (size_t place = 0; const Ref result : {o, dump, stats, max, total}) {
      if (!is_disguised) fused.push_back(read(result));
      if (is_disguised) {
        EXPECT_TRUE(holds(result, fused[place])) << "result " << place;
      }
      ++place;
    }
  }
  EXPECT_NEAR(sum(fused[1], {1, 1, 1, 1}).values[0] / (4 * 130 * 140), 0.7, 0.01);
}

// The queries come with the strides of a buffer of tokens, and the statistics with three axes.
TEST_F(SdpaNode, NewShapesReachTheSubgraph) {
  const Longs fewer{2, 2, 5, 2}, token_strides = strides_of(q.dims, {0, 2, 1, 3});
  const Ref queries =
      alias(input(q, {CUDNN_DATA_FLOAT, token_strides}), fewer, {CUDNN_DATA_FLOAT, token_strides});
  queries->descriptor.refer(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC,
                            {input({{3, 1, 1, 1}, {0, 96, 192}}, kInt32)->descriptor});
  const Ref o = output(q.dims), stats = output(rows_of(q.dims));
  const Ref old_o = alias(o, fewer), old_stats = alias(stats, rows_of(fewer));
  modify(forward(queries, input(k), input(v), old_o,
                 {OPERAND(SDPA_FWD_STATSDESC, old_stats),
                  OPERAND(SDPA_FWD_SEQ_LEN_QDESC, input({{2, 1, 1, 1}, {24, 24}}, kInt32))}),
         {2, 2, 5, 40}, [&](Ref s) { return causal(s); });
  new_uids = {queries->uid, old_o->uid, old_stats->uid};
  new_dims = {q.dims, q.dims, {2, 2, 24}};
  new_strides = {{4, 2, 1}, o->layout.strides, {48, 24, 1}};
  run();
  const Normalized expected(masked(scores, [](const Longs& at) { return at[3] <= at[2]; }));
  EXPECT_TRUE(holds(o, product(expected.p, v)));
  EXPECT_TRUE(holds(stats, expected.stats));
  new_strides[1].pop_back();
  EXPECT_FAILS(execute_without(nullptr), BAD_PARAM, "4 extents and 3 strides");
}

TEST_F(SdpaNode, AnyScoreModifierRuns) {
  const Ref o = output(q.dims);
  modify(forward(o), scores.dims, [&](Ref s) { return causal(soft_cap(s)); });
  run();
  const Array capped = map(scores, [](double x) { return std::tanh(x); });
  EXPECT_TRUE(holds(
      o, product(Normalized(masked(capped, [](const Longs& at) { return at[3] <= at[2]; })).p, v)));
}

// As one operation and spelled out, between slices of one tensor.
TEST_F(SdpaNode, SlicesAroundAttentionLeaveItFused) {
  const Array packed = reals({2, 6, 32, 2});
  const auto part = [&](int64_t first) {
    return Array::of({2, 2, 32, 2}, [&](const Longs& at) {
      return packed.at({at[0], at[1] + first, at[2], at[3]});
    });
  };
  const Array seen =
      masked(product(part(0), transposed(part(2))), [](const Longs& at) { return at[3] <= at[2]; });
  const Array expected = product(Normalized(seen).p, part(4));
  for (const bool is_spelled_out : {false, true}) {
    clear();
    const Ref whole = input(packed), o = inner(expected.dims);
    const auto heads = [&](int64_t first) {
      return slice(whole, {0, first, 0, 0}, {2, first + 2, 32, 2}, inner(expected.dims));
    };
    if (is_spelled_out) {
      const Ref p = inner(seen.dims);
      softmax(causal(multiply(heads(0), transpose(heads(2)), inner(seen.dims))), p);
      multiply(p, heads(4), o);
    } else {
      modify(forward(heads(0), heads(2), heads(4), o), seen.dims, [&](Ref s) { return causal(s); });
    }
    const Ref first_sample = slice(o, {0, 0, 0, 0}, {1, 2, 32, 2}, output({1, 2, 32, 2}));
    run();
    EXPECT_TRUE(holds(first_sample, Array::of(first_sample->dims,
                                              [&](const Longs& at) { return expected.at(at); })));
    EXPECT_TRUE(was_fused());
  }
}

TEST_F(SdpaNode, TheBackwardNodeGivesTheGradientsOfBiasAndSink) {
  const Array queries = reals({2, 2, 3, 2}), keys = reals({2, 2, 4, 2}), values = reals(keys.dims);
  const Array bias = reals({1, 2, 3, 4}), sink = reals({1, 2, 1, 1}), d_o = reals(queries.dims);
  const auto normalized = [&](const Array& rows, const Array& added, const Array& sunk) {
    return Normalized(masked(product(rows, transposed(keys)) + added,
                             [](const Longs& at) { return at[3] <= at[2]; }),
                      sunk);
  };
  const auto o = [&](const Array& rows, const Array& added, const Array& sunk) {
    return product(normalized(rows, added, sunk).p, values);
  };
  for (const bool is_capped : {false, true}) {
    clear();
    const Ref dq = output(queries.dims), dbias = output(bias.dims), dsink = output(sink.dims);
    const Descriptor node =
        add(CUDNN_BACKEND_OPERATION_SDPA_BWD_DESCRIPTOR,
            {OPERAND(SDPA_BWD_QDESC, input(queries)), OPERAND(SDPA_BWD_KDESC, input(keys)),
             OPERAND(SDPA_BWD_VDESC, input(values)),
             OPERAND(SDPA_BWD_ODESC, input(o(queries, bias, sink))),
             OPERAND(SDPA_BWD_STATSDESC, input(normalized(queries, bias, sink).stats)),
             OPERAND(SDPA_BWD_DODDESC, input(d_o)), OPERAND(SDPA_BWD_SINK_DESC, input(sink)),
             OPERAND(SDPA_BWD_DQDESC, dq), OPERAND(SDPA_BWD_DKDESC, output(keys.dims)),
             OPERAND(SDPA_BWD_DVDESC, output(keys.dims)), OPERAND(SDPA_BWD_DBIAS_DESC, dbias),
             OPERAND(SDPA_BWD_DSINK_DESC, dsink)});
    modify(
        node, {2, 2, 3, 4},
        [&](Ref s) {
          return causal(apply(CUDNN_POINTWISE_ADD, {is_capped ? soft_cap(s) : s, input(bias)}));
        },
        CUDNN_ATTR_OPERATION_SDPA_BWD_SUBGRAPH);
    if (is_capped) {
      EXPECT_FAILS(build(), NOT_SUPPORTED_GRAPH_PATTERN, "may only add a bias");
      continue;
    }
    run();
    EXPECT_TRUE(
        holds(dq, gradient([&](const Array& x) { return o(x, bias, sink); }, queries, d_o)));
    EXPECT_TRUE(
        holds(dbias, gradient([&](const Array& x) { return o(queries, x, sink); }, bias, d_o)));
    EXPECT_TRUE(
        holds(dsink, gradient([&](const Array& x) { return o(queries, bias, x); }, sink, d_o)));
  }
}

TEST_F(SdpaNode, BadNodesAreRefusedWithTheirCause) {
  const auto refused = [&](const std::function<void(const Descriptor&)>& change) {
    clear();
    change(forward(output(q.dims)));
    return build();
  };
  const auto integers_of = [&](int64_t count) {
    return input(integers({count, 1, 1, 1}), kInt32)->descriptor;
  };
  const auto drop = [](float probability) {
    return [=](const Descriptor& node) {
      node.set(CUDNN_ATTR_OPERATION_SDPA_FWD_DROPOUT_PROBABILITY, CUDNN_TYPE_FLOAT, probability);
    };
  };
  EXPECT_FAILS(refused(drop(1)), BAD_PARAM, "probability of dropout is 1");
  EXPECT_FAILS(refused(drop(0.5)), BAD_PARAM, "a seed and an offset");
  EXPECT_FAILS(refused([&](const Descriptor& node) {
                 node.refer(CUDNN_ATTR_OPERATION_SDPA_FWD_CU_SEQ_LEN_QDESC, {integers_of(2)});
               }),
               BAD_PARAM, "needs the extents 3x1x1x1");
  EXPECT_FAILS(refused([&](const Descriptor& node) {
                 node.refer(CUDNN_ATTR_OPERATION_SDPA_FWD_CU_SEQ_LEN_QDESC, {integers_of(3)})
                     .refer(CUDNN_ATTR_OPERATION_SDPA_FWD_SEQ_LEN_QDESC, {integers_of(2)});
               }),
               BAD_PARAM, "and cumulatively");
  EXPECT_FAILS(refused([&](const Descriptor& node) {
                 modify(node, {2, 2, 24, 39}, [&](Ref s) { return causal(s); });
               }),
               BAD_PARAM, "needs the extents 2x2x24x40");
  EXPECT_FAILS(refused([&](const Descriptor& node) {
                 modify(node, scores.dims, [&](Ref s) { return causal(s); });
                 node.set(CUDNN_ATTR_OPERATION_SDPA_FWD_SUBGRAPH_OUTPUT_UID, {77});
               }),
               BAD_PARAM, "writes no tensor 77");
  EXPECT_FAILS(refused([&](const Descriptor& node) {
                 modify(node, scores.dims, [&](Ref s) {
                   return apply(CUDNN_POINTWISE_ADD, {s, inner(s->dims)});
                 });
               }),
               BAD_PARAM, "no operation writes it");
  EXPECT_FAILS(refused([&](const Descriptor& node) {
                 node.refer(CUDNN_ATTR_OPERATION_SDPA_FWD_DESCALE_QDESC, {by_value(1)->descriptor});
               }),
               NOT_SUPPORTED, "DESCALE_QDESC is set, but FP8");
}

}  // namespace
}  // namespace glassdnn::tests
