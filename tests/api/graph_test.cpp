// Graphs of pointwise operations, products, reductions and copies, and graphs that are refused.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/api/graph_client.h"

namespace glassdnn::tests {
namespace {

using Graphs = GraphTest;
using Binary = std::function<double(double, double)>;

constexpr auto kAdd = CUDNN_POINTWISE_ADD, kSub = CUDNN_POINTWISE_SUB, kMul = CUDNN_POINTWISE_MUL,
               kCopy = CUDNN_POINTWISE_IDENTITY;
const Layout kInt32{CUDNN_DATA_INT32}, kHalf{CUDNN_DATA_HALF}, kInt8{CUDNN_DATA_INT8};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// With the attributes of with_attributes().
const std::map<cudnnPointwiseMode_t, double (*)(double)> kActivations{
    {CUDNN_POINTWISE_RELU_FWD,
     [](double x) { return x > -0.3 ? std::min(x, 0.6) : -0.3 + 0.25 * (x + 0.3); }},
    {CUDNN_POINTWISE_TANH_FWD, [](double x) { return std::tanh(x); }},
    {CUDNN_POINTWISE_SIGMOID_FWD, sigmoid},
    {CUDNN_POINTWISE_ELU_FWD, [](double x) { return x > 0 ? x : 0.5 * std::expm1(x); }},
    {CUDNN_POINTWISE_GELU_FWD, [](double x) { return x / 2 * std::erfc(-x / std::sqrt(2)); }},
    {CUDNN_POINTWISE_SOFTPLUS_FWD, [](double x) { return std::log1p(std::exp(2 * x)) / 2; }},
    {CUDNN_POINTWISE_SWISH_FWD, [](double x) { return x * sigmoid(3 * x); }},
    {CUDNN_POINTWISE_GELU_APPROX_TANH_FWD, [](double x) {
       return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
     }}};

Descriptor with_attributes(int mode) {
  return function(static_cast<cudnnPointwiseMode_t>(mode))
      .set(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, CUDNN_TYPE_DOUBLE, -0.3)
      .set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_DOUBLE, 0.6)
      .set(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, CUDNN_TYPE_DOUBLE, 0.25)
      .set(CUDNN_ATTR_POINTWISE_ELU_ALPHA, CUDNN_TYPE_DOUBLE, 0.5)
      .set(CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA, CUDNN_TYPE_DOUBLE, 2.0)
      .set(CUDNN_ATTR_POINTWISE_SWISH_BETA, CUDNN_TYPE_DOUBLE, 3.0);
}

TEST_F(Graphs, EveryActivationAndItsGradient) {
  const Array x = reals({2, 3, 5}), dy = reals(x.dims);
  const Ref x_in = input(x), dy_in = input(dy);
  std::vector<std::pair<Ref, Array>> results;
  for (const auto& [mode, formula] : kActivations) {
    const auto forward = [f = formula](const Array& at) { return map(at, f); };
    results.emplace_back(apply(with_attributes(mode), {x_in}, output(x.dims)), forward(x));
    const int backward = mode + CUDNN_POINTWISE_RELU_BWD - CUDNN_POINTWISE_RELU_FWD;
    results.emplace_back(apply(with_attributes(backward), {dy_in, x_in}, output(x.dims)),
                         gradient(forward, x, dy));
  }
  run();
  for (const auto& [y, expected] : results) EXPECT_TRUE(holds(y, expected)) << "tensor " << y->uid;
}

TEST_F(Graphs, EveryOtherPointwiseMode) {
#define MODE(name, formula)                                                                       \
  {                                                                                               \
    CUDNN_POINTWISE_##name, [](double a, [[maybe_unused]] double b) -> double { return formula; } \
  }
  const std::map<cudnnPointwiseMode_t, Binary> unary{
      MODE(ABS, std::abs(a)),     MODE(CEIL, std::ceil(a)), MODE(COS, std::cos(a)),
      MODE(EXP, std::exp(a)),     MODE(LOG, std::log(a)),   MODE(NEG, -a),
      MODE(FLOOR, std::floor(a)), MODE(SIN, std::sin(a)),   MODE(RSQRT, 1 / std::sqrt(a)),
      MODE(SQRT, std::sqrt(a)),   MODE(TAN, std::tan(a)),   MODE(ERF, std::erf(a)),
      MODE(IDENTITY, a),          MODE(RECIPROCAL, 1 / a),  MODE(LOGICAL_NOT, a == 0)};
  const std::map<cudnnPointwiseMode_t, Binary> binary{
      MODE(ADD, a + b),           MODE(SUB, a - b),          MODE(MUL, a * b),
      MODE(DIV, a / b),           MODE(MAX, std::max(a, b)), MODE(MIN, std::min(a, b)),
      MODE(MOD, std::fmod(a, b)), MODE(POW, std::pow(a, b)), MODE(ATAN2, std::atan2(a, b)),
      MODE(CMP_EQ, a == b),       MODE(CMP_NEQ, a != b),     MODE(ADD_SQUARE, a + b * b),
      MODE(CMP_GT, a > b),        MODE(CMP_GE, a >= b),      MODE(LOGICAL_AND, a != 0 && b != 0),
      MODE(CMP_LT, a < b),        MODE(CMP_LE, a <= b),      MODE(LOGICAL_OR, a != 0 || b != 0)};
#undef MODE
  // b has a lower rank, and lines up with the last axes.
  const Array a{{2, 1, 3}, {-1.25, 0, 0.5, 1, 2, 2.75}}, b{{4, 1}, {-1, 0, 0.5, 2}};
  const Ref a_in = input(a), b_in = input(b);
  std::vector<std::pair<Ref, Array>> results;
  results.reserve(unary.size() + binary.size());
  for (const auto& [mode, formula] : unary) {
    results.emplace_back(apply(mode, {a_in}, output(a.dims)), zip(a, a, formula));
  }
  for (const auto& [mode, formula] : binary) {
    results.emplace_back(apply(mode, {a_in, b_in}, output({2, 4, 3})), zip(a, b, formula));
  }
  run();
  for (const auto& [y, expected] : results) EXPECT_TRUE(holds(y, expected)) << "tensor " << y->uid;
}

TEST_F(Graphs, AMaskFromIndicesSelectsAValuePassedByValue) {
  const Array x = integers({1, 1, 3, 4});
  const Ref x_in = input(x, kHalf);
  const Ref shifted = apply(kAdd, {index(x_in, 2), by_value(1, CUDNN_DATA_INT64)});
  const Ref mask =
      apply(CUDNN_POINTWISE_CMP_GE, {shifted, index(x_in, 3)}, inner(x.dims, {CUDNN_DATA_BOOLEAN}));
  const Ref y = apply(CUDNN_POINTWISE_BINARY_SELECT, {x_in, by_value(-HUGE_VAL), mask},
                      output(x.dims, {CUDNN_DATA_BFLOAT16}));
  run();
  EXPECT_TRUE(holds(y, Array::of(x.dims, [&](const Longs& at) {
                      return at[2] + 1 >= at[3] ? x.at(at) : -HUGE_VAL;
                    })));
  EXPECT_EQ(workspace_bytes(), 0);
}

TEST_F(Graphs, VirtualIntegersRoundAndSaturate) {
  const Ref narrow = apply(kCopy, {input({{4}, {0.5, 1.5, -2.6, 300}})}, inner({4}, kInt8));
  const Ref y = apply(kAdd, {narrow, narrow}, output({4}));
  run();
  EXPECT_TRUE(holds(y, {{4}, {0, 4, -6, 254}}, 0));
}

TEST_F(Graphs, StoredBooleansAreBits) {
  const Array x{{1, 11}, {1, -1, 1, 1, -1, -1, -1, 1, -1, 1, 1}};
  const Ref bytes = output({4}, {CUDNN_DATA_UINT8});
  apply(CUDNN_POINTWISE_CMP_GT, {input(x), input({{1}, {0}})},
        alias(bytes, x.dims, {CUDNN_DATA_BOOLEAN}));
  const Ref given = input({{2}, {0b10010110, 0b101}}, {CUDNN_DATA_UINT8});
  const Ref y = apply(kMul, {input(x), alias(given, x.dims, {CUDNN_DATA_BOOLEAN})}, output(x.dims));
  run();
  EXPECT_TRUE(holds(bytes, {{4}, {0b10001101, 0b110, 255, 255}}, 0));
  EXPECT_TRUE(holds(y, {x.dims, {0, -1, 1, 0, -1, 0, 0, 1, -1, 0, 1}}, 0));
}

// Kernels then read and write them in place.
TEST_F(Graphs, ChannelsOfBooleansMayFillWholeBytes) {
  Array x{{2, 16}, std::vector<double>(32, -1)}, picked{x.dims, std::vector<double>(32, 0)};
  for (const int place : {0, 3, 9, 23, 24}) x.values[place] = 1;
  for (const int place : {1, 15, 20, 26}) picked.values[place] = -1;
  const Ref bytes = output({5}, {CUDNN_DATA_UINT8});
  apply(CUDNN_POINTWISE_CMP_GT, {input(x), input({{1}, {0}})},
        alias(bytes, x.dims, {CUDNN_DATA_BOOLEAN}));
  const Ref given = input({{4}, {0b10, 0b10000000, 0b10000, 0b100}}, {CUDNN_DATA_UINT8});
  const Ref y = apply(kMul, {input(x), alias(given, x.dims, {CUDNN_DATA_BOOLEAN})}, output(x.dims));
  run();
  EXPECT_TRUE(holds(bytes, {{5}, {0b1001, 0b10, 0b10000000, 0b1, 255}}, 0));
  EXPECT_TRUE(holds(y, picked, 0));
}

// Rotary embeddings, as clients apply them.
TEST_F(Graphs, TwoResultsMayOverwriteBothInputs) {
  const Array a = integers({3, 8}), b = integers(a.dims), c = integers({1, 8}),
              s = integers({1, 8});
  const Ref a_in = input(a), b_in = input(b), c_in = input(c), s_in = input(s);
  apply(kSub, {apply(kMul, {a_in, c_in}), apply(kMul, {b_in, s_in})}, alias(a_in, a.dims));
  apply(kAdd, {apply(kMul, {b_in, c_in}), apply(kMul, {a_in, s_in})}, alias(b_in, a.dims));
  run();
  EXPECT_TRUE(holds(a_in, a * c - b * s, 0));
  EXPECT_TRUE(holds(b_in, b * c + a * s, 0));
}

// Large enough for many tiles, each of which reads what others overwrite.
TEST_F(Graphs, AProductMayOverwriteTheSourceOfItsPrologue) {
  const Layout half{CUDNN_DATA_HALF};
  const Array a = integers({1, 640, 320}, -1, 1), b = integers({1, 320, 320}, -1, 1);
  const Ref a_in = input(a, half);
  multiply(apply(CUDNN_POINTWISE_ABS, {a_in}, inner(a.dims, half)), input(b, half),
           alias(a_in, a.dims, half));
  run(/*allows_tensor_cores=*/true);
  EXPECT_TRUE(holds(a_in, product(map(a, [](double x) { return std::abs(x); }), b), 0));
}

TEST_F(Graphs, ASumIsTakenBeforeALaterResultOverwritesItsTerms) {
  const Array a = integers({1, 24, 8}), b = integers({1, 8, 16}), c = product(a, b);
  const Ref c_out = multiply(input(a), input(b), output(c.dims));
  const Ref total = reduce(CUDNN_REDUCE_TENSOR_ADD, c_out, output({1, 1, 16}));
  apply(CUDNN_POINTWISE_NEG, {c_out}, alias(c_out, c.dims));
  run();
  EXPECT_TRUE(holds(total, sum(c, {1, 1, 16}), 0));
  EXPECT_TRUE(holds(c_out, c * -1, 0));
}

TEST_F(Graphs, ATensorMayBeReplacedByAFunctionOfItself) {
  const Array x = integers({1, 40, 40});
  const Ref tensor = input(x);
  apply(kAdd, {multiply(tensor, tensor, inner(x.dims)), transpose(tensor)}, tensor);
  run();
  const Array replaced = product(x, x) + transposed(x);
  EXPECT_TRUE(holds(tensor, replaced, 0));

  operations.clear();
  multiply(input(x), tensor, tensor);
  run();
  EXPECT_TRUE(holds(tensor, product(x, replaced), 0));
}

TEST_F(Graphs, AChainPastEveryLimitOfAKernelIsSplit) {
  Array expected = integers({2, 5});
  Ref total = input(expected);
  for (int term = 0; term < 90; ++term) {
    const Array addend = integers(term % 2 == 0 ? expected.dims : Longs{1});
    total = apply(kSub, {term % 2 == 0 ? input(addend) : by_value(addend.values[0]), total},
                  inner({1, 1, 2, 5}));
    expected = addend - expected;
  }
  const Ref y = apply(kCopy, {total}, output({1, 1, 2, 5}));
  run();
  EXPECT_TRUE(holds(y, expected, 0));
}

// Each graph has products, reductions, transposes and broadcasts, values with several readers,
// and its operations in a random order.
TEST_F(Graphs, RandomGraphsGiveExactSums) {
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    clear();
    const Longs full{2, 4, 4};
    const auto layout = [&](const Longs& dims) {
      return Layout{.strides = strides_of(dims, pick(0, 1) == 0 ? Longs{} : Longs{2, 0, 1})};
    };
    std::vector<std::pair<Ref, Array>> values, results;
    for (const Longs& dims : {full, full, Longs{1, 1, 4}}) {
      const Array array = integers(dims, -2, 2);
      values.emplace_back(input(array, layout(dims)), array);
    }
    for (int left = 9; left >= 0; --left) {
      const int last = static_cast<int>(values.size()) - 1;
      const auto [a, x] = values[pick(std::max(last - 2, 0), last)];
      const auto [b, z] = values[pick(0, last)];
      const bool is_stored = left == 0 || pick(0, 4) == 0;
      const auto result = [&](const Array& array) {
        const Ref y = is_stored ? output(array.dims, layout(array.dims))
                                : inner(array.dims, layout(array.dims));
        values.emplace_back(y, array);
        if (is_stored) results.push_back(values.back());
        return y;
      };
      const auto is_small = [](double value) { return std::abs(value) < 200; };
      const bool may_grow = std::ranges::all_of((x * x + z * z).values, is_small);
      const int kind = pick(0, 6);
      if (kind <= 1 && may_grow && x.dims == full && z.dims == full) {
        multiply(a, b, result(product(x, z)));
      } else if (kind == 2 && x.dims == full) {
        reduce(CUDNN_REDUCE_TENSOR_ADD, a, result(sum(x, {pick(1, 2), 4, 1})));
      } else if (kind == 3 && x.dims == full) {
        apply(kCopy, {transpose(a)}, result(transposed(x)));
      } else if (kind == 4 && may_grow) {
        apply(kMul, {a, b}, result(x * z));
      } else {
        apply(kSub, {a, b}, result(x - z));
      }
    }
    for (size_t place = 1; place < operations.size(); ++place) {
      std::swap(operations[place], operations[pick(0, static_cast<int>(place))]);
    }
    run();
    for (const auto& [y, expected] : results) EXPECT_TRUE(holds(y, expected, 0));
  }
}

TEST_F(Graphs, TemporariesShareTheWorkspace) {
  const Array x = integers({1, 64, 64}, 0, 1),
              one = Array::of(x.dims, [](const Longs&at) { return at[1] == at[2] ? 1 : 0; });
  Ref value = input(x);
  for (int step = 0; step < 8; ++step) value = multiply(value, input(one), inner(x.dims));
  const Ref y = apply(kCopy, {value}, output(x.dims));
  run();
  EXPECT_TRUE(holds(y, x, 0));
  EXPECT_LT(workspace_bytes(), 3 * 64 * 64 * 4);
}

TEST_F(Graphs, AProductWithGroupedHeadsAndAnEpilogue) {
  const Array a = integers({2, 4, 9, 16}), b = integers({1, 2, 16, 8}),
              bias = integers({1, 1, 1, 8});
  const Longs dims{2, 4, 9, 8};
  const Ref c =
      multiply(input(a, kHalf), input(b, {CUDNN_DATA_HALF, {256, 128, 1, 16}}), inner(dims));
  const Ref before = apply(kAdd, {c, input(bias)}, output(dims));
  const Ref y = apply(CUDNN_POINTWISE_ABS, {before}, output(dims, kHalf));
  run(true);
  const Array expected = product(a, spread(b, {2, 4, 16, 8})) + bias;
  EXPECT_TRUE(holds(before, expected, 0));
  EXPECT_TRUE(holds(y, map(expected, [](double x) { return std::abs(x); }), 0));
}

TEST_F(Graphs, FactorsOfAnyTypesAreMultiplied) {
  const Array a = integers({1, 5, 24}, 0, 100), b = integers({1, 24, 3}, -100, 100);
  for (const auto& [first, second, third] :
       {std::array{CUDNN_DATA_INT8, CUDNN_DATA_INT8, CUDNN_DATA_INT32},
        std::array{CUDNN_DATA_UINT8, CUDNN_DATA_INT8, CUDNN_DATA_INT64},
        std::array{CUDNN_DATA_INT8, CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT},
        std::array{CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT},
        std::array{CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE, CUDNN_DATA_DOUBLE}}) {
    clear();
    const Ref c = multiply(input(a, {first}), input(b, {second}), output({1, 5, 3}, {third}));
    run(true);
    EXPECT_TRUE(holds(c, product(a, b), 0)) << first << " times " << second;
  }
}

TEST_F(Graphs, OverridesShortenEachProduct) {
  const Array a{{2, 2, 2}, {1, NAN, 2, NAN, 3, 4, NAN, NAN}};
  const Array b{{2, 2, 2}, {5, 6, NAN, NAN, 1, 2, 3, 4}};
  const Ref c = multiply(
      input(a), input(b), output(a.dims),
      {OPERAND(MATMUL_GEMM_M_OVERRIDE_DESC, input({{2, 1, 1}, {2, 1}}, kInt32)),
       OPERAND(MATMUL_GEMM_N_OVERRIDE_DESC, input({{2, 1, 1}, {1, 2}}, kInt32)),
       OPERAND(MATMUL_GEMM_K_OVERRIDE_DESC, input({{2, 1, 1}, {1, 2}}, {CUDNN_DATA_INT64}))},
      -7);
  run();
  EXPECT_TRUE(holds(c, {a.dims, {5, -7, 10, -7, 15, 22, -7, -7}}, 0));
}

TEST_F(Graphs, AVectorizedInt8Convolution) {
  // Memory has the axes batch, channel / 4, row, column, channel % 4.
  const auto vectorized = [&](Ref memory, const Longs& dims) {
    const Ref vectors = alias(memory, dims, kInt8);
    vectors->descriptor.set(CUDNN_ATTR_TENSOR_VECTOR_COUNT, {4})
        .set(CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, {1});
    return vectors->descriptor;
  };
  const Array x = integers({1, 2, 1, 3, 4}), w = integers({8, 2, 1, 1, 4});
  const Ref y = output(x.dims, kInt8);
  operations.push_back(convolution(Pass::kForward, vectorized(input(x, kInt8), {1, 2, 1, 3}),
                                   vectorized(input(w, kInt8), {8, 2, 1, 1}),
                                   vectorized(y, {1, 2, 1, 3}), 2));
  run();
  const Array sums = sum(x * w, {8, 1, 1, 3, 1}) * 2;
  EXPECT_TRUE(holds(y,
                    Array::of(x.dims,
                              [&](const Longs& at) {
                                return sums.at({at[1] * 4 + at[4], 0, 0, at[3], 0});
                              }),
                    0));
}

TEST_F(Graphs, EveryReduction) {
  const Ref x = input({{1, 2, 4}, {3, 0, -4, 0, 1, 1, -1, 1}}, kInt32);
  const std::array<Numbers, 9> expected{
      {{-1, 2}, {0, -1}, {-4, -1}, {3, 1}, {4, 1}, {-0.25, 0.5}, {7, 4}, {5, 2}, {-12, -1}}};
  std::vector<Ref> results;
  for (int operation = 0; operation <= CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS; ++operation) {
    results.push_back(reduce(static_cast<cudnnReduceTensorOp_t>(operation), x, output({1, 2, 1})));
  }
  const Ref pairs = reduce(CUDNN_REDUCE_TENSOR_ADD, x, output({1, 1, 2}, kInt32));
  run();
  for (size_t k = 0; k < results.size(); ++k)
    EXPECT_TRUE(holds(results[k], {{2}, expected[k]})) << k;
  EXPECT_TRUE(holds(pairs, {{2}, {5, -4}}, 0));
}

TEST_F(Graphs, AReshapeKeepsTheOrderOfMemory) {
  const Array x{{2, 3}, {1, 2, 3, 4, 5, 6}};
  const Ref with_gaps = input(x, {.strides = {5, 1}}), by_columns = input(x, {.strides = {1, 2}});
  const Ref flat = apply(kCopy, {reshape(with_gaps, inner({3, 2}))}, output({3, 2}));
  const Ref turned = reshape(by_columns, output({6}, kHalf));
  run();
  EXPECT_TRUE(holds(flat, x, 0));
  EXPECT_TRUE(holds(turned, {{6}, {1, 4, 2, 5, 3, 6}}, 0));
}

TEST_F(Graphs, Concatenation) {
  const Ref first = input({{2, 1}, {1, 2}}, kHalf);
  const Ref second = apply(CUDNN_POINTWISE_NEG, {input({{2, 2}, {3, 4, 5, 6}})}),
            y = output({2, 4});
  add(CUDNN_BACKEND_OPERATION_CONCAT_DESCRIPTOR, {OPERAND(CONCAT_OUTPUT_DESC, y)})
      .refer(CUDNN_ATTR_OPERATION_CONCAT_INPUT_DESCS,
             {first->descriptor, second->descriptor, first->descriptor})
      .set(CUDNN_ATTR_OPERATION_CONCAT_AXIS, {1});
  run();
  EXPECT_TRUE(holds(y, {{2, 4}, {1, -3, -4, 1, 2, -5, -6, 2}}, 0));
}

TEST_F(Graphs, ReductionsAndCopiesTakeAnyTypesAndStrides) {
  const Array x = integers({2, 3, 4}, 0, 9);
  for (const auto& [from, to] : pairs_of_types()) {
    SCOPED_TRACE(testing::Message() << "from type " << from << " to " << to);
    clear();
    const Ref x_in = input(x, {from, {31, 1, 7}});
    const Ref sums = reduce(CUDNN_REDUCE_TENSOR_ADD, x_in, output({2, 1, 2}, {to, {1, 1, 3}}));
    const Ref turned = reshape(x_in, output({2, 4, 3}, {to})), twice = output({4, 3, 4}, {to});
    add(CUDNN_BACKEND_OPERATION_CONCAT_DESCRIPTOR, {OPERAND(CONCAT_OUTPUT_DESC, twice)})
        .refer(CUDNN_ATTR_OPERATION_CONCAT_INPUT_DESCS, {x_in->descriptor, x_in->descriptor})
        .set(CUDNN_ATTR_OPERATION_CONCAT_AXIS, {0});
    run();
    EXPECT_TRUE(holds(sums, sum(x, sums->dims), 0));
    EXPECT_TRUE(holds(turned, transposed(x), 0));
    EXPECT_TRUE(holds(twice, spread({{1, 24}, x.values}, {2, 24}), 0));
  }
}

TEST_F(Graphs, RandomNumbersFollowTheirDistributionAndTheirSeed) {
  const Longs dims{2, 2, 64, 64};
  const auto draw = [&](cudnnRngDistribution_t shape, Ref seed) {
    const Ref y = output(dims);
    const Descriptor operation = add(CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR,
                                     {OPERAND(RNG_YDESC, y), OPERAND(RNG_SEED, seed)});
    if (seed == nullptr) operation.set(CUDNN_ATTR_OPERATION_RNG_SEED, {(int64_t{1} << 40) + 5});
    operation.refer(
        CUDNN_ATTR_OPERATION_RNG_DESC,
        {Descriptor(CUDNN_BACKEND_RNG_DESCRIPTOR)
             .set(CUDNN_ATTR_RNG_DISTRIBUTION, CUDNN_TYPE_RNG_DISTRIBUTION, shape)
             .set(CUDNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY, CUDNN_TYPE_DOUBLE, 0.25)
             .set(CUDNN_ATTR_RNG_UNIFORM_DIST_MINIMUM, CUDNN_TYPE_DOUBLE, -1.0)
             .set(CUDNN_ATTR_RNG_UNIFORM_DIST_MAXIMUM, CUDNN_TYPE_DOUBLE, 2.0)
             .set(CUDNN_ATTR_RNG_NORMAL_DIST_MEAN, CUDNN_TYPE_DOUBLE, 1.0)
             .set(CUDNN_ATTR_RNG_NORMAL_DIST_STANDARD_DEVIATION, CUDNN_TYPE_DOUBLE, 0.5)});
    return y;
  };
  const double seed = 0x1p40 + 5;
  const Ref coins = draw(CUDNN_RNG_DISTRIBUTION_BERNOULLI, nullptr);
  const Ref from_host = draw(CUDNN_RNG_DISTRIBUTION_BERNOULLI, by_value(seed, CUDNN_DATA_INT64));
  const Ref from_device =
      draw(CUDNN_RNG_DISTRIBUTION_BERNOULLI, input({{1}, {seed}}, {CUDNN_DATA_INT64}));
  const Ref other = draw(CUDNN_RNG_DISTRIBUTION_BERNOULLI, by_value(5, CUDNN_DATA_INT64));
  const Ref uniform = draw(CUDNN_RNG_DISTRIBUTION_UNIFORM, nullptr);
  const Ref normal = draw(CUDNN_RNG_DISTRIBUTION_NORMAL, nullptr);
  run();
  EXPECT_TRUE(holds(from_host, read(coins), 0));
  EXPECT_TRUE(holds(from_device, read(coins), 0));
  EXPECT_FALSE(holds(other, read(coins), 0));
  // The bounds are over four standard errors of 16,384 draws.
  for (const auto& [y, mean, variance] :
       {std::tuple(coins, 0.25, 0.1875), std::tuple(uniform, 0.5, 0.75),
        std::tuple(normal, 1.0, 0.25)}) {
    const Array centred = read(y) - Array{{1}, {mean}};
    EXPECT_NEAR(sum(centred, {1, 1, 1, 1}).values[0] / 16384, 0, 0.03);
    EXPECT_NEAR(sum(centred * centred, {1, 1, 1, 1}).values[0] / 16384, variance, 0.025);
  }
}

TEST_F(Graphs, AMissingPointerLeavesEveryOutputUntouched) {
  const Ref first = apply(kCopy, {input(reals({4}))}, output({4}));
  const Ref second = reduce(CUDNN_REDUCE_TENSOR_ADD, first, output({1}));
  EXPECT_FAILS(execute_without(second), BAD_PARAM, "lacks tensor");
  EXPECT_TRUE(holds(first, {{4}, Numbers(4, NAN)}));
}

TEST_F(Graphs, BrokenDataFlowIsRefused) {
  const auto status_of = [&](const std::function<void(Ref x, Ref v, Ref y)>& wire) {
    clear();
    const Ref x = input(reals({2, 2})), v = inner({2, 2});
    wire(x, v, output({2, 2}));
    return build();
  };
  EXPECT_FAILS(status_of([&](Ref x, Ref v, Ref y) {
                 apply(kAdd, {x, v}, y);
               }),
               BAD_PARAM, "tensor 1 (virtual fp32:2x2)", "no operation writes it");
  EXPECT_FAILS(status_of([&](Ref x, Ref /*v*/, Ref y) { apply(kCopy, {apply(kCopy, {x}, y)}, y); }),
               BAD_PARAM, "tensor 2", "operations 0 and 1");
  EXPECT_FAILS(status_of([&](Ref x, Ref v, Ref y) {
                 apply(kCopy, {apply(kAdd, {x, apply(kCopy, {v})}, v)}, y);
               }),
               BAD_PARAM, "cycle");
  EXPECT_FAILS(status_of([&](Ref x, Ref v, Ref /*y*/) { apply(kCopy, {x}, v); }), BAD_PARAM,
               "every result");
  EXPECT_FAILS(status_of([&](Ref x, Ref /*v*/, Ref /*y*/) {
                 reduce(CUDNN_REDUCE_TENSOR_ADD, reshape(x, inner({1, 1, 2, 2})), by_value(0));
               }),
               BAD_PARAM, "by-value", "result");
}

TEST_F(Graphs, ExtentsThatDoNotFitAreRefused) {
  const Ref x = input(reals({2, 2, 3}));
  const auto status_after = [&](Ref /*result*/) {
    const cudnnStatus_t status = build();
    operations.clear();
    return status;
  };
  EXPECT_FAILS(status_after(multiply(x, x, output({2, 2, 3}))), BAD_PARAM, "cannot give", "2x2x3");
  EXPECT_FAILS(status_after(multiply(x, transpose(x), output({3, 2, 2}))), BAD_PARAM, "axis 0");
  EXPECT_FAILS(status_after(reshape(x, output({11}))), BAD_PARAM, "numbers of elements");
  EXPECT_FAILS(status_after(apply(kCopy, {x}, output({2, 2, 4}))), BAD_PARAM, "broadcast", "2x2x4");
  EXPECT_FAILS(status_after(apply(kCopy, {x}, output(x->dims, {.strides = {0, 3, 1}}))), BAD_PARAM,
               "stride of 0");
  EXPECT_FAILS(status_after(reduce(CUDNN_REDUCE_TENSOR_ADD, x, output({2, 2, 2}))), BAD_PARAM,
               "axis 2");
  EXPECT_FAILS(status_after(index(x, 3)), BAD_PARAM, "no axis 3");
  EXPECT_FAILS(function(static_cast<cudnnPointwiseMode_t>(50)).finalize(), BAD_PARAM, "50");
}

// Clients fall back to something else only if every descriptor before the heuristics succeeds.
TEST_F(Graphs, WhatIsDeclinedHasNoEngines) {
  const auto expect_no_engines = [&] {
    const Descriptor graph = graph_of(operations, handle).finalized();
    EXPECT_EQ(graph.get(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT), 0);
  };
  apply(kCopy, {input(reals({4}))}, output({4}, {CUDNN_DATA_FP8_E4M3}));
  expect_no_engines();
  EXPECT_FAILS(build(), NOT_SUPPORTED_DATA_TYPE, "FP8_E4M3", "not supported");

  clear();
  const Ref ragged = input(reals({1, 4})), offsets = inner({2}, kInt32);
  ragged->descriptor.refer(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC, {offsets->descriptor});
  apply(kCopy, {input({{2}, {0, 4}})}, offsets);
  apply(kCopy, {ragged}, output({1, 4}));
  expect_no_engines();
  EXPECT_FAILS(build(), NOT_SUPPORTED_GRAPH_PATTERN, "offsets", "input of the graph");

  clear();
  const Longs pixel{1, 1, 1, 1};
  const Descriptor byte = input({pixel, {1}}, kInt8)->descriptor;
  const Descriptor window(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  window.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_INT8)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CONVOLUTION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {0, 0})
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {0, 0})
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1})
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {1, 1});
  operations.push_back(convolution(Pass::kForward, byte, byte, output(pixel, kInt8)->descriptor)
                           .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, {window}));
  expect_no_engines();
  EXPECT_FAILS(build(), NOT_SUPPORTED_DATA_TYPE, "cannot sum in int8");
#define DECLINED(kind, attribute)                         \
  std::tuple(CUDNN_BACKEND_OPERATION_##kind##_DESCRIPTOR, \
             CUDNN_ATTR_OPERATION_##kind##_##attribute, #kind)
  for (const auto& [kind, attribute, name] :
       {DECLINED(SIGNAL, XDESC), DECLINED(BLOCK_SCALE_QUANTIZE, XDESC),
        DECLINED(BLOCK_SCALE_DEQUANTIZE, YDESC), DECLINED(EXPAND_BAND_MATRIX, XDESC),
        DECLINED(CONTRACT_BAND_MATRIX, XDESC), DECLINED(MOE_GROUPED_MATMUL, TOKEN_DESC)}) {
#undef DECLINED
    clear();
    add(kind, {{attribute, input(reals({4}))}});
    expect_no_engines();
    EXPECT_FAILS(build(), NOT_SUPPORTED, name, "not supported");
  }
}

}  // namespace
}  // namespace glassdnn::tests
