// Launches that may run at the same time must never share a tile counter.

#include <set>

#include "cuda/device/tile_counters.h"
#include "cuda/runtime/tile_counters.h"
#include "tests/driver/client.h"

namespace glassdnn::tests {
namespace {

using cuda::kNoTileCounter;

TEST(TileCounters, AreSharedWithinAStreamAloneAndRunOutSafely) {
  static int handle = 0;
  const cuda::Kernel kernel(&handle, /*starts_early=*/true);
  std::set<int> taken;
  const auto is_fresh = [&](int counter) {
    EXPECT_LT(counter, cuda::kTileCounters);
    EXPECT_TRUE(counter == kNoTileCounter || taken.insert(counter).second) << counter;
    return counter != kNoTileCounter;
  };
  const auto new_stream = [] { return simulated::enter_green(0, {}); };

  void* const stream = new_stream();
  const int own = cuda::take_tile_counter(kernel, stream);
  EXPECT_TRUE(is_fresh(own));
  simulated::machine().is_capturing = true;
  for (int launch = 0; launch < cuda::kTileCounters; ++launch)
    is_fresh(cuda::take_tile_counter(kernel, stream));
  EXPECT_EQ(cuda::take_tile_counter(kernel, stream), kNoTileCounter);
  simulated::machine().is_capturing = false;

  EXPECT_TRUE(is_fresh(cuda::take_tile_counter(kernel, new_stream())));
  for (int more = 0; more < cuda::kTileCounters; ++more)
    is_fresh(cuda::take_tile_counter(kernel, new_stream()));
  EXPECT_EQ(taken.size(), cuda::kTileCounters);
  EXPECT_EQ(cuda::take_tile_counter(kernel, stream), own);
  simulated::enter(0);
}

}  // namespace
}  // namespace glassdnn::tests
