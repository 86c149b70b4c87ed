#include "cuda/ops/convolution/common/im2col_phases.h"

#include <gtest/gtest.h>

#include <set>

#include "base/format.h"
#include "problem/problem.h"

namespace glassdnn::cuda::convolution {
namespace {

// Each has a position of dx, one of dy, and the tap that joins them.
using Terms = std::multiset<std::array<int64_t, 3>>;

Terms terms_by_definition(const Convolution& problem) {
  const int64_t window = problem.w.dim(2);
  Terms terms;
  for (int64_t y = 0; y < problem.y.dim(2); ++y) {
    for (int64_t tap = 0; tap < window; ++tap) {
      const int64_t x = y * problem.stride[0] + tap * problem.dilation[0] - problem.pad[0];
      if (x < 0 || x >= problem.x.dim(2)) continue;
      terms.insert({x, y, problem.flips ? window - 1 - tap : tap});
    }
  }
  return terms;
}

Terms terms_by_phases(const Convolution& problem) {
  Terms terms;
  int64_t positions = 0;
  for (const Im2colPhase& each : im2col_phases(problem, 0)) {
    EXPECT_GT(each.source_step, 0);
    positions += each.count;
    for (int i = 0; i < each.count; ++i) {
      for (int j = 0; j < each.taps; ++j) {
        const int y = i + each.first_source + j * each.source_step;
        if (y < 0 || y >= problem.y.dim(2)) continue;
        terms.insert(
            {each.first_pixel + i * problem.stride[0], y, each.first_tap + j * each.tap_step});
      }
    }
  }
  EXPECT_EQ(positions, problem.x.dim(2));
  return terms;
}

TEST(Im2colPhases, HoldEveryTermOfADataGradientOnce) {
  for (int code = 0; code < 2 * 3 * 4 * 5 * 6 * 7; ++code) {
    int rest = code;
    const auto next = [&](int count) { return std::exchange(rest, rest / count) % count; };
    const int flips = next(2), extent = 1 + 7 * next(3), dilation = 1 + next(4);
    const int window = 1 + next(5), stride = 1 + next(6), pad = next(7);
    if (extent + 2 * pad <= (window - 1) * dilation) continue;
    const std::string line =
        format("conv dgrad x=fp32:1x1x{} w=fp32:1x1x{} stride={} dilation={} pad={} flips={}",
               extent, window, stride, dilation, pad, flips);
    const auto problem = std::get<Convolution>(parse_problem(line));
    ASSERT_EQ(terms_by_phases(problem), terms_by_definition(problem)) << line;
  }
}

}  // namespace
}  // namespace glassdnn::cuda::convolution
