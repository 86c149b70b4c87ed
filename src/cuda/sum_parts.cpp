#include "cuda/sum_parts.h"

#include <algorithm>
#include <bit>

#include "base/math.h"
#include "cuda/gpu.h"
#include "problem/expression.h"

namespace glassdnn::cuda {
namespace {

static_assert(SumPartsParameters::kMostTotals == Expression::kMaxResults - 1);

// One SM takes about 4 us for a thousand rows, which is more than a second launch costs.
constexpr int kMostPartsAtOnce = 1024;

struct Round {
  SumPartsParameters parameters{};
  LaunchShape shape;
};

Round round_of(const std::vector<TotalParts>& totals) {
  Round round{.shape = {.grid = {1, std::ssize(totals), 1}, .threads = kSumPartsThreads}};
  auto& grid = round.shape.grid;
  for (TotalParts* next = round.parameters.totals; TotalParts total : totals) {
    // A thread adds about four rows. A block's columns fill a 32-byte sector at least.
    const auto rows = static_cast<int>(std::bit_ceil<uint64_t>(ceil_div(total.slice_parts, 4)));
    total.block_columns = std::max(kSumPartsThreads / rows, 8);
    grid[0] = std::max<int64_t>(grid[0], ceil_div(total.columns, total.block_columns));
    grid[2] = std::max<int64_t>(grid[2], ceil_div(total.parts, total.slice_parts));
    *next++ = total;
  }
  return round;
}

}  // namespace

Launcher sum_parts_launcher(std::vector<TotalParts> totals, Gpu& gpu) {
  std::vector<Round> rounds;
  for (TotalParts& total : totals) total.pitch = total.columns;
  const int most_parts = std::ranges::max(totals, {}, &TotalParts::parts).parts;
  if (most_parts > kMostPartsAtOnce) {
    const auto slice = static_cast<int>(std::max<int64_t>(ceil_div(most_parts, 64), 128));
    for (TotalParts& total : totals) total.slice_parts = slice;
    rounds.push_back(round_of(totals));
    for (TotalParts& total : totals) {
      total.parts = static_cast<int>(ceil_div(total.parts, slice));
      total.pitch *= slice;
    }
  }
  for (TotalParts& total : totals) total.slice_parts = total.parts;
  rounds.push_back(round_of(totals));

  const Kernel kernel = gpu.load(KernelSpec("cuda/sum_parts.cu", "sum_parts"));
  return [kernel, rounds = std::move(rounds)](const Arguments& arguments) {
    for (const Round& round : rounds) {
      const int is_last = &round == &rounds.back() ? 1 : 0;
      SumPartsParameters parameters = round.parameters;
      for (int64_t k = 0; k < round.shape.grid[1]; ++k) {
        parameters.totals[k].rows = static_cast<const float*>(arguments.operands[2 * k]);
        parameters.totals[k].sums = static_cast<float*>(arguments.operands[2 * k + is_last]);
      }
      kernel.launch(round.shape, arguments.stream, parameters);
    }
  };
}

}  // namespace glassdnn::cuda
