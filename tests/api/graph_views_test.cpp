// Slices, transposes, reshape modes, constants, RoPE and grouped reductions.

#include <algorithm>
#include <cmath>

#include "tests/api/graph_client.h"

namespace glassdnn::tests {
namespace {

const Layout kInt32{CUDNN_DATA_INT32}, kHalf{CUDNN_DATA_HALF};

class GraphViews : public GraphTest {
 protected:
  Ref permute(Ref x, const Longs& order, Ref y) {
    add(CUDNN_BACKEND_OPERATION_TRANSPOSE_DESCRIPTOR,
        {OPERAND(TRANSPOSE_XDESC, x), OPERAND(TRANSPOSE_YDESC, y)})
        .set(CUDNN_ATTR_OPERATION_TRANSPOSE_PERMUTATION, order);
    return y;
  }
  Ref reshape_logically(Ref x, Ref y) {
    reshape(x, y);
    operations.back().set(CUDNN_ATTR_OPERATION_RESHAPE_MODE, CUDNN_TYPE_RESHAPE_MODE,
                          CUDNN_RESHAPE_LOGICAL);
    return y;
  }
  Ref rope(Ref x, Ref angles, Ref y, float scale, int64_t width) {
    add(CUDNN_BACKEND_OPERATION_ROPE_FWD_DESCRIPTOR,
        {OPERAND(ROPE_FWD_XDESC, x), OPERAND(ROPE_FWD_FREQSDESC, angles),
         OPERAND(ROPE_FWD_YDESC, y)})
        .set(CUDNN_ATTR_OPERATION_ROPE_FWD_OUTPUT_SCALE, CUDNN_TYPE_FLOAT, scale)
        .set(CUDNN_ATTR_OPERATION_ROPE_FWD_ROPE_DIM, {width});
    return y;
  }
  Ref reduce_groups(cudnnReduceTensorOp_t operation, Ref x, Ref offsets, Ref y) {
    reduce(operation, x, y);
    operations.back().refer(CUDNN_ATTR_OPERATION_REDUCTION_GROUP_OFFSET_DESC,
                            {offsets->descriptor});
    return y;
  }
};

TEST_F(GraphViews, SlicesAndTransposesOfEachOther) {
  const Array x = integers({4, 7, 9});
  const Array part = Array::of({2, 3, 4}, [&](const Longs& at) {
    return x.at({1 + at[0], 3 * at[1], 2 + 2 * at[2]});
  });
  const Array turned = Array::of({4, 2, 3}, [&](const Longs& at) {
    return part.at({at[1], at[2], at[0]});
  });
  for (const auto& [from, to] : pairs_of_types()) {
    if (from == CUDNN_DATA_UINT8 || to == CUDNN_DATA_UINT8) continue;
    clear();
    const Ref whole = input(x, {from, strides_of(x.dims, {2, 0, 1})});
    const Ref stored = slice(whole, {1, 0, 2}, {3, 7, 9}, output(part.dims, {to}), {1, 3, 2});
    const Ref view = slice(whole, {1, 0, 2}, {3, 7, 9}, inner(part.dims, {to}), {1, 3, 2});
    const Ref y = permute(view, {2, 0, 1}, output(turned.dims, {from}));
    reloads_plan = true;
    run();
    EXPECT_TRUE(holds(stored, part, 0));
    EXPECT_TRUE(holds(y, turned, 0));
  }
}

TEST_F(GraphViews, VirtualViewsTakeNoRoom) {
  const Array x = reals({64, 64});
  const Ref lower = slice(input(x), {32, 0}, {64, 64}, inner({32, 64}));
  const Ref y =
      apply(CUDNN_POINTWISE_NEG, {permute(lower, {1, 0}, inner({64, 32}))}, output({64, 32}));
  run();
  EXPECT_TRUE(holds(y,
                    Array::of({64, 32},
                              [&](const Longs& at) {
                                return -x.at({32 + at[1], at[0]});
                              }),
                    0));
  EXPECT_EQ(workspace_bytes(), 0);
}

TEST_F(GraphViews, ATensorTransposedOntoItself) {
  const Array x = reals({40, 40});
  const Ref both = input(x);
  apply(CUDNN_POINTWISE_NEG, {permute(both, {1, 0}, inner(x.dims))}, both);
  run();
  EXPECT_TRUE(holds(both, transposed(x) * -1, 0));
}

TEST_F(GraphViews, ALogicalReshapeCountsRowMajorWhateverTheStrides) {
  const Array x = reals({2, 3, 4});
  const Ref given = input(x, {CUDNN_DATA_FLOAT, strides_of(x.dims, {1, 2, 0})});
  const Ref merged = reshape_logically(given, output({6, 4}, {CUDNN_DATA_FLOAT, {1, 6}}));
  const Ref split = reshape_logically(given, output({2, 3, 2, 2}));
  run();
  EXPECT_TRUE(holds(merged, {merged->dims, x.values}, 0));
  EXPECT_TRUE(holds(split, {split->dims, x.values}, 0));
}

TEST_F(GraphViews, ConstantsNeedNoPointerAndAreStoredWithThePlan) {
  const Array x = integers({1, 1, 3, 1});
  const Ref given = input(x);
  const Ref scaled =
      apply(CUDNN_POINTWISE_MUL, {given, constant(2.5, CUDNN_DATA_HALF)}, output(x.dims));
  const Ref shifted =
      apply(CUDNN_POINTWISE_ADD, {given, constant(-7, CUDNN_DATA_INT64)}, output(x.dims));
  const Ref product = multiply(given, constant(3), output(x.dims));
  const Ref square = multiply(constant(3), constant(4), output({1, 1, 1, 1}));
  reloads_plan = true;
  run();
  EXPECT_TRUE(holds(scaled, x * 2.5, 0));
  EXPECT_TRUE(holds(shifted, x - Array{{1}, {7}}, 0));
  EXPECT_TRUE(holds(product, x * 3, 0));
  EXPECT_TRUE(holds(square, {{1}, {12}}, 0));

  clear();
  apply(CUDNN_POINTWISE_NEG, {by_value(1)}, constant(2));
  EXPECT_FAILS(build(), BAD_PARAM, "the constant 2 is the result");
}

TEST_F(GraphViews, FloorModHasTheDivisorsSignAndByteBooleansTakeAByte) {
  const Array a{{6}, {7, -7, 7, -7, 6, -6}}, b{{6}, {3, 3, -3, -3, -3, 3}};
  const Ref real = apply(CUDNN_POINTWISE_FLOOR_MOD, {input(a), input(b)}, output({6}));
  const Ref whole =
      apply(function(CUDNN_POINTWISE_FLOOR_MOD)
                .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_INT32),
            {input(a, kInt32), input(b, kInt32)}, output({6}, kInt32));
  const Ref bytes = apply(CUDNN_POINTWISE_IDENTITY, {real}, output({6}, {CUDNN_DATA_BYTE_BOOLEAN}));
  const Ref negated = apply(CUDNN_POINTWISE_LOGICAL_NOT, {bytes}, output({6}));
  run();
  for (const Ref y : {real, whole}) EXPECT_TRUE(holds(y, {{6}, {1, 2, -2, -1, 0, 0}}, 0));
  EXPECT_TRUE(holds(bytes, {{6}, {1, 1, 1, 1, 0, 0}}, 0));
  EXPECT_TRUE(holds(negated, {{6}, {0, 0, 0, 0, 1, 1}}, 0));
}

TEST_F(GraphViews, RaggedOffsetsCountInUnitsOfTheirMultiplier) {
  const Array flat = reals({2, 3, 4});
  const Ref tokens = input({{3, 1, 1}, {0, 1, 4}}, kInt32);
  const Ref x = input(flat), y = input(flat * 0);
  for (const Ref ragged : {x, y}) {
    ragged->descriptor.refer(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC, {tokens->descriptor})
        .set(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_MULTIPLIER, {4});
  }
  const Ref padded = apply(CUDNN_POINTWISE_IDENTITY, {x}, output(flat.dims));
  apply(CUDNN_POINTWISE_NEG, {x}, y);
  run();
  EXPECT_TRUE(holds(padded,
                    Array::of(flat.dims,
                              [&](const Longs& at) {
                                return at[0] == 0 && at[1] > 0
                                           ? 0
                                           : flat.values[(at[0] + at[1]) * 4 + at[2]];
                              }),
                    0));
  EXPECT_TRUE(
      holds(y,
            Array::of(flat.dims,
                      [&](const Longs& at) { return at[0] * 3 + at[1] < 4 ? -flat.at(at) : 0; }),
            0));
}

TEST_F(GraphViews, RopeAndItsGradient) {
  const Array x = reals({2, 3, 5, 12}), dy = reals(x.dims), angles = reals({7, 1, 1, 12}) * 100;
  for (const int64_t width : {0, 8, 2}) {
    const int64_t half = (width == 0 ? 12 : width) / 2, fixed = 12 - 2 * half;
    const auto rotated = [&](const Array& rows) {
      return Array::of(rows.dims, [&](const Longs& at) {
        if (at[3] < fixed) return 1.5 * rows.at(at);
        const bool is_low = at[3] < fixed + half;
        const double angle = angles.at({at[2], 0, 0, (at[3] - fixed) % half});
        const double other = rows.at({at[0], at[1], at[2], at[3] + (is_low ? half : -half)});
        return 1.5 * (rows.at(at) * std::cos(angle) + (is_low ? -other : other) * std::sin(angle));
      });
    };
    clear();
    const Ref freqs = input(angles), dx = output(x.dims), in_place = input(x);
    const Ref y = rope(input(x, {CUDNN_DATA_FLOAT, strides_of(x.dims, {0, 2, 1, 3})}), freqs,
                       output(x.dims, kHalf), 1.5, width);
    rope(in_place, freqs, in_place, 1.5, width);
    add(CUDNN_BACKEND_OPERATION_ROPE_BWD_DESCRIPTOR,
        {OPERAND(ROPE_BWD_DYDESC, input(dy)), OPERAND(ROPE_BWD_FREQSDESC, freqs),
         OPERAND(ROPE_BWD_DXDESC, dx)})
        .set(CUDNN_ATTR_OPERATION_ROPE_BWD_OUTPUT_SCALE, CUDNN_TYPE_FLOAT, 1.5F)
        .set(CUDNN_ATTR_OPERATION_ROPE_BWD_ROPE_DIM, {width});
    run();
    EXPECT_TRUE(holds(y, rotated(x), 1e-3));
    EXPECT_TRUE(holds(in_place, rotated(x)));
    EXPECT_TRUE(holds(dx, gradient(rotated, x, dy)));
  }
}

// The second group is empty, and the first row is in none.
TEST_F(GraphViews, GroupedReductionsOfEveryOperatorAndShape) {
  const Array x = integers({1, 9, 4}, -2, 2);
  const Numbers bounds{1, 4, 4, 6, 9};
  using Fold = double (*)(double, double);
  const Fold add = [](double a, double b) { return a + b; };
  const std::vector<std::tuple<cudnnReduceTensorOp_t, double, Fold>> folds{
      {CUDNN_REDUCE_TENSOR_ADD, 0, add},
      {CUDNN_REDUCE_TENSOR_AVG, 0, add},
      {CUDNN_REDUCE_TENSOR_MUL, 1, [](double a, double b) { return a * b; }},
      {CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS, 1, [](double a, double b) { return b == 0 ? a : a * b; }},
      {CUDNN_REDUCE_TENSOR_MIN, HUGE_VAL, [](double a, double b) { return std::min(a, b); }},
      {CUDNN_REDUCE_TENSOR_MAX, -HUGE_VAL, [](double a, double b) { return std::max(a, b); }},
      {CUDNN_REDUCE_TENSOR_AMAX, 0, [](double a, double b) { return std::max(a, std::abs(b)); }},
      {CUDNN_REDUCE_TENSOR_NORM1, 0, [](double a, double b) { return a + std::abs(b); }},
      {CUDNN_REDUCE_TENSOR_NORM2, 0, [](double a, double b) { return std::hypot(a, b); }}};
  for (const auto& entry : folds) {
    const cudnnReduceTensorOp_t operation = std::get<0>(entry);
    clear();
    const Ref given = input(x, kHalf), all = input({{5, 1, 1}, bounds}, {CUDNN_DATA_INT64});
    const Ref firsts = input({{4, 1, 1}, {1, 4, 4, 6}}, kInt32);
    const std::vector results{reduce_groups(operation, given, firsts, output({4, 1, 4})),
                              reduce_groups(operation, given, all, output({4, 1, 1})),
                              reduce_groups(operation, given, firsts, output({4, 9, 1}))};
    run();
    for (const Ref y : results) {
      const auto expected = [&](const Longs& at) {
        double total = std::get<1>(entry), terms = 0;
        for (int64_t element = 0; element < 36; ++element) {
          const int64_t row = element / 4, column = element % 4;
          if (row < std::lround(bounds[at[0]]) || row >= std::lround(bounds[at[0] + 1]) ||
              (y->dims[1] > 1 && row != at[1]) || (y->dims[2] > 1 && column != at[2])) {
            continue;
          }
          total = std::get<2>(entry)(total, x.values[element]);
          ++terms;
        }
        return operation == CUDNN_REDUCE_TENSOR_AVG ? total / std::max(terms, 1.0) : total;
      };
      EXPECT_TRUE(holds(y, Array::of(y->dims, expected)))
          << operation << " to " << y->dims[1] << "x" << y->dims[2];
    }
  }
}

TEST_F(GraphViews, BadOperationsAreRefusedWithTheirCause) {
  const auto refused = [&](const std::function<void(Ref)>& describe) {
    clear();
    describe(input(reals({1, 2, 4, 6})));
    return build();
  };
  EXPECT_FAILS(refused([&](Ref x) {
                 slice(x, {0, 0, 2, 0}, {1, 2, 5, 6}, output({1, 2, 3, 6}));
               }),
               BAD_PARAM, "no slice from 0x0x2x0 to 1x2x5x6");
  EXPECT_FAILS(refused([&](Ref x) {
                 slice(x, {0, 0, 0, 0}, x->dims, output(x->dims), {1, 1, 0, 1});
               }),
               BAD_PARAM, "in steps of 1x1x0x1");
  EXPECT_FAILS(refused([&](Ref x) {
                 slice(x, {0, 0, 1, 0}, x->dims, output(x->dims));
               }),
               BAD_PARAM, "needs the extents 1x2x3x6");
  EXPECT_FAILS(refused([&](Ref x) {
                 permute(x, {0, 1, 1, 3}, output(x->dims));
               }),
               BAD_PARAM, "no permutation");
  EXPECT_FAILS(refused([&](Ref x) {
                 permute(x, {0, 1, 3, 2}, output(x->dims));
               }),
               BAD_PARAM, "needs the extents 1x2x6x4");
  EXPECT_FAILS(refused([&](Ref x) {
                 rope(x, input(reals({4, 1, 1, 6})), output(x->dims), 1, 3);
               }),
               BAD_PARAM, "an even number");
  EXPECT_FAILS(refused([&](Ref x) {
                 rope(x, input(reals({3, 1, 1, 6})), output(x->dims), 1, 0);
               }),
               BAD_PARAM, "at least 4x1x1x3");
  EXPECT_FAILS(refused([&](Ref /*x*/) {
                 reduce_groups(CUDNN_REDUCE_TENSOR_ADD, input(reals({1, 5, 2})),
                               input(integers({2, 1, 1}), kInt32), output({3, 1, 2}));
               }),
               BAD_PARAM, "each of 3 groups");
  EXPECT_FAILS(refused([&](Ref x) {
                 reduce(CUDNN_REDUCE_TENSOR_ADD, x, output({1, 2, 4, 1}));
                 operations.back().set(CUDNN_ATTR_OPERATION_REDUCTION_DIMS, Longs{3});
               }),
               NOT_SUPPORTED, "reducer subgraphs");
  EXPECT_FAILS(refused([&](Ref x) {
                 add(CUDNN_BACKEND_OPERATION_MOE_GROUPED_MATMUL_BWD_DESCRIPTOR,
                     {OPERAND(MOE_GROUPED_MATMUL_BWD_TOKEN_DESC, x)});
               }),
               NOT_SUPPORTED, "mixture-of-experts");
}

}  // namespace
}  // namespace glassdnn::tests
