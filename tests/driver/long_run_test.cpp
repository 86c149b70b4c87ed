// The host's memory and the GPU's stay flat.

#include <malloc.h>

#include "base/format.h"
#include "tests/driver/client.h"

namespace glassdnn::tests {
namespace {

int64_t heap_bytes() {
  const struct mallinfo2 usage = mallinfo2();
  return static_cast<int64_t>(usage.uordblks + usage.hblkhd);
}

TEST(LongRun, AMillionCalls) {
  const runner::Handle handle = handle_on(0);
  // A backend plan, a call that takes scratch memory, and two through the handle's plans.
  const Case convolution{parse_problem("conv fwd x=bf16:8x64x28x28:nhwc w=bf16:64x64x1x1:nhwc")};
  const std::array clients{Client(convolution, handle),
                           Client({parse_problem("bias_gradient x=fp32:64x3x99x99")}, handle),
                           Client({convolution.problem, runner::Route::kLegacy}, handle),
                           Client({parse_problem("batch_norm train x=fp16:8x64x28x28")}, handle)};
  for (const Client& client : clients) {
    const auto call = client.prepare(client.choices()[0]);
    call();
    const int64_t bytes = heap_bytes(), allocations = simulated::machine().allocations;
    for (int count = 0; count < 250'000; ++count) call();
    EXPECT_LT(heap_bytes() - bytes, 16 << 10);
    EXPECT_EQ(simulated::machine().allocations, allocations);
  }
}

// A handle forgets its plans when it has 4,096, so memory rises and falls: compare the peaks.
TEST(LongRun, AHundredThousandShapes) {
  const runner::Handle handle = handle_on(0);
  std::array<int64_t, 2> peaks{};
  const int64_t before = simulated::machine().compilations;
  for (int shape = 0; shape < 100'000; ++shape) {
    const std::string x =
        format("x=fp16:{}x16x{}x{}", 1 + shape % 7, 3 + shape % 11, 3 + shape / 77);
    run_line(shape % 16 == 0  ? format("conv fwd {}:nhwc w=fp16:32x16x3x3:nhwc", x)
             : shape % 2 == 0 ? "batch_norm train " + x
                              : "softmax fwd " + x,
             handle);
    int64_t& peak = peaks[shape < 50'000 ? 0 : 1];
    if (shape % 50 == 0) peak = std::max(peak, heap_bytes());
  }
  EXPECT_LT(peaks[1] - peaks[0], 1 << 20) << "from " << peaks[0];
  EXPECT_LT(simulated::machine().compilations - before, 100);
}

}  // namespace
}  // namespace glassdnn::tests
