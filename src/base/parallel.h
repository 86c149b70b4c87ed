#pragma once

#include <cstdint>
#include <functional>

namespace glassdnn {

// The cost of an item that repays a thread of its own, by several times.
constexpr int64_t kWorthAThread = 1 << 15;

// One for each core, unless the settings say otherwise.
int64_t thread_limit();

// Calls body(begin, end) on ranges that cover [0, count), from as many threads as the work repays.
// `cost` is roughly how many elements one item touches. The ranges depend on the number of threads,
// so an item's result must not depend on its range. An exception from `body` reaches the caller.
void parallel_for(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& body);

}  // namespace glassdnn
