#include "problem/problem.h"

#include <gmock/gmock.h>

#include <climits>
#include <set>

#include "base/error.h"
#include "cuda/device/divisor.h"
#include "cuda/ops/convolution/common/im2col_phases.h"

namespace glassdnn {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(ProblemLine, PrintsWhatItParsed) {
  for (const char* line : {
           "conv fwd x=bf16:128x64x56x56:nhwc w=bf16:64x64x3x3:nhwc pad=1x1",
           "conv dgrad x=fp32:2x4x9:100x20x2@4 w=fp32:6x2x3 stride=2 pad=1 pad_end=0 flips=1",
           "conv fwd x=fp16:1x8x4x4 w=fp16:8x8x1x1 bias=fp32:1x8x1x1 act=relu,upper=6,nan=1",
           "batch_norm bwd x=fp16:4x8x3x3:nhwc dz=fp16:4x8x3x3:nhwc relu=1",
           "activation bwd x=fp64:3x5 act=elu,coefficient=0.1",
           "pooling fwd x=fp32:1x2x8x8 mode=average window=3x3 stride=2x2",
           "softmax fwd x=fp32:7x10x1x1 log=1",
           "add x=fp32:1x3x1x1 y=fp32:2x3x4x4 accumulates=1",
           "bias_gradient x=bf16:2x3x4x4:nhwc",
           "arithmetic max a=fp16:2x3 b=int8:1x3 nan=1",
           "arithmetic fill y=int32:5",
           "reduction amax x=fp32:2x3x4 y=fp32:2x1x4 indices=1",
           "transform x=fp32:1x3x4x4 y=uint8:1x4x6x6:nhwc pad=0x0x1x1",
           "im2col x=fp16:2x3x8x8 window=3x3 pad=1x1 flips=1",
           "lrn bwd x=fp32:2x9x4x4 window=4 power=0.5",
           "lcn fwd x=fp32:1x1x5x5 means=fp32:1x1x5x5",
           "dropout bwd x=bf16:100 p=0.1",
           "affine_grid bwd grid=fp32:2x4x5x2",
           "sampler bwd x=fp32:2x3x8x8 y=fp32:2x3x4x5",
           "ctc x=fp32:50x4x20 dx=fp32:50x4x20 labels=15 softmax=1",
       }) {
    EXPECT_EQ(to_string(parse_problem(line)), line);
  }
}

TEST(ProblemLine, NamesTheFault) {
  const std::pair<const char*, const char*> cases[] = {
      {" ", "empty"},
      {"gemm x=fp32:1", "'gemm' is not one of conv, "},
      {"conv fwd x=fp8:1x1x1", "'fp8' is not one of fp32"},
      {"conv fwd x=fp32:1x2x3 x=fp32:1x2x3", "given twice"},
      {"conv fwd strides=2", "in 'strides=2': the fields are x= w="},
      {"conv fwd x=fp32:1x3x8 w=fp32:4x2x3", "x has 3 channels, which is no multiple of w's 2"},
      {"conv fwd x=fp32:1x1x2 w=fp32:1x1x3", "covers 3 elements"},
      {"conv fwd x=fp32:1x1x8 w=fp32:1x1x3 y=fp32:1x1x8", "give 1x1x6"},
      {"conv fwd x=fp32:1x1x8 w=fp32:1x1x3 stride=0", "stride 0"},
      {"conv fwd x=fp32:1x1x8@2 w=fp32:1x1x3", "aligned to 2 bytes"},
      {"transform x=bits:3x3x7x9 y=fp32:3x3x7x9", "x is of bits, which only expressions take"},
      {"pointwise f=x0 x=bits:3x3x7x9 y=fp32:3x24x7x9", "must have their channels innermost"},
      {"matmul a=fp16:1x8x8 b=fp16:1x8x8 f=mul(sum,x0) in=bits:1x1x8", "only the epilogue of a"},
      {"add x=fp32:4294967296x4294967296", "too large"},
      {"matmul a=bf16:1048576x1x6 b=bf16:1048576x6x536870911:1x1x1", "b is 1048576x6x536870911"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { parse_problem(each.first); }, ThrowsMessage<Error>(HasSubstr(each.second)));
  }
}

TEST(Problem, RefusesIntegersUnlessItTakesThem) {
  for (const char* line : {
           "conv fwd x=uint8:1x1x8 w=uint8:1x1x3",
           "batch_norm train x=int8:2x3",
           "activation fwd x=uint8:3",
           "pooling fwd x=int8:1x1x4 window=2",
           "softmax fwd x=int32:2x3",
           "add x=int8:3",
           "bias_gradient x=fp32:2x3 y=int8:1x3",
           "arithmetic add a=int32:3",
           "reduction add x=int32:3",
           "im2col x=int8:1x1x4 window=2",
           "lrn fwd x=int8:2x3",
           "lcn fwd x=int8:1x1x3x3",
           "dropout fwd x=int8:3",
           "affine_grid fwd grid=int8:1x2x2x2",
           "sampler fwd x=int8:1x1x2x2",
           "ctc x=int8:2x1x3",
       }) {
    const auto status = testing::Property(&Error::status, Status::kUnsupportedDataType);
    EXPECT_THAT([&] { parse_problem(line); }, testing::Throws<Error>(status)) << line;
  }
}

TEST(Problem, IgnoresTheStridesOfUnitAxes) {
  const Problem plain = parse_problem("conv fwd x=fp16:2x16x4x4:nhwc w=fp16:32x16x1x1");
  const Problem odd = parse_problem("conv fwd x=fp16:2x16x4x4:nhwc w=fp16:32x16x1x1:16x1x77x5");
  const Problem other = parse_problem("conv fwd x=fp16:2x16x4x4:nhwc w=fp16:32x16x1x1@8");
  EXPECT_TRUE(plain == odd);
  EXPECT_EQ(hash_of(plain), hash_of(odd));
  EXPECT_FALSE(plain == other);
  EXPECT_NE(hash_of(plain), hash_of(other));
}

TEST(Divisor, AgreesWithDivision) {
  for (const int divisor : {1, 2, 3, 7, 56, 641, 65536, 65537, (1 << 30) + 1, INT_MAX}) {
    const auto fast = cuda::Divisor::of(divisor);
    const int last_multiple = INT_MAX / divisor * divisor;
    for (const int number : {0, divisor - 1, divisor, last_multiple - 1, last_multiple, INT_MAX}) {
      int quotient = number;
      EXPECT_EQ(fast.divmod(quotient), number % divisor);
      EXPECT_EQ(quotient, number / divisor);
    }
  }
}

// The (dx, dy, w) index triples that a one-axis convolution connects.
using Triples = std::multiset<std::array<int64_t, 3>>;

Triples by_definition(const Convolution& problem) {
  Triples triples;
  for (int64_t y = 0; y < problem.y.dim(2); ++y) {
    for (int64_t tap = 0; tap < problem.taps(); ++tap) {
      const int64_t x = y * problem.stride[0] - problem.pad[0] + tap * problem.dilation[0];
      if (x < 0 || x >= problem.x.dim(2)) continue;
      triples.insert({x, y, problem.flips ? problem.taps() - 1 - tap : tap});
    }
  }
  return triples;
}

Triples by_phases(const Convolution& problem) {
  Triples triples;
  for (const cuda::convolution::Im2colPhase& each : cuda::convolution::im2col_phases(problem, 0)) {
    for (int64_t i = 0; i < each.count; ++i) {
      for (int64_t j = 0; j < each.taps; ++j) {
        const int64_t y = i + each.first_source + j * each.source_step;
        if (y < 0 || y >= problem.y.dim(2)) continue;
        triples.insert(
            {each.first_pixel + i * problem.stride[0], y, each.first_tap + j * each.tap_step});
      }
    }
  }
  return triples;
}

TEST(Im2colPhases, ConnectWhatTheDefinitionDoes) {
  for (int index = 0; index < 2 * 5 * 6 * 4 * 3 * 2; ++index) {
    auto pick = [rest = index](int choices) mutable {
      return std::exchange(rest, rest / choices) % choices;
    };
    const std::array values{2 + 15 * pick(2), 1 + pick(5), 1 + pick(6),
                            1 + pick(4),      8 + pick(3), pick(2)};
    const std::string line =
        format("conv dgrad x=fp32:1x1x{} w=fp32:1x1x{} stride={} dilation={} pad={} flips={}",
               values[0], values[1], values[2], values[3], values[4], values[5]);
    const auto problem = std::get<Convolution>(parse_problem(line));
    ASSERT_EQ(by_phases(problem), by_definition(problem)) << line;
  }
}

}  // namespace
}  // namespace glassdnn
