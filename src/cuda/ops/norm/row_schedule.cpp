#include "cuda/ops/norm/row_schedule.h"

#include <algorithm>
#include <bit>

#include "base/math.h"

namespace glassdnn::cuda::norm {
namespace {

constexpr int kWarpThreads = 32;
constexpr int kLeastBlockThreads = 128;
// Each team of several warps has one of a block's named barriers.
constexpr int kMostTeamsWithBarriers = 15;

// A variant's number is the most vectors for a thread, plus this for each block of a cluster.
constexpr int kVariantsPerBlock = 100;
constexpr size_t kMostSchedules = 2;

// The registers that hold one step: its vectors, and its columns of the parameter gradients.
int step_registers(const Norm& problem, const RowLayout& layout) {
  const auto words = [&](const Tensor& tensor) {
    return tensor.present() ? ceil_div(layout.lanes * size_of(tensor.type()), 4) : 0;
  };
  return static_cast<int>(words(problem.x) + words(problem.dy)) +
         layout.lanes * layout.fused_gradients;
}

// A block of 1024 threads has 64 registers for each, and one of 512 has 128. 0 if neither will do.
int most_threads_for(const Norm& problem, int held_registers) {
  if (held_registers <= (problem.is_forward() ? 32 : 24)) return 1024;
  return !problem.is_forward() && held_registers <= 96 ? 512 : 0;
}

// A cluster lies within one GPC, so SMs that do not fill a whole cluster there stay idle.
int resident_clusters(const DeviceDescription& device, int blocks) {
  return blocks <= 2 ? device.multiprocessors / blocks : device.multiprocessors * 7 / 8 / blocks;
}

// A thread's vectors, with the smallest cluster that then holds a row.
struct Preference {
  int steps, most_blocks;
};

// Forward, four loads for each thread keep memory busy, but too few rows to fill the GPU finish
// sooner on more threads. Backward, more than two steps leave too few registers to hide latency.
// Clusters of more than two blocks are slower than more steps.
std::vector<Preference> preferences(const Norm& problem, const RowLayout& layout,
                                    const DeviceDescription& device) {
  std::vector<Preference> all;
  if (!problem.is_forward()) {
    all = {{2, 2}};
  } else if (layout.samples * layout.rows <= device.multiprocessors) {
    all = {{2, 1}, {4, 1}};
  } else {
    all = {{4, 1}, {8, 1}};
  }
  all.push_back({4, kMostRowBlocks});
  all.push_back({8, kMostRowBlocks});
  return all;
}

}  // namespace

RowSchedule::RowSchedule(const Norm& problem, const RowLayout& layout,
                         const DeviceDescription& device, int variant)
    : cluster_blocks(variant / kVariantsPerBlock) {
  const int64_t threads = ceil_div(layout.vectors(), variant % kVariantsPerBlock * cluster_blocks);
  width = static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(threads, kWarpThreads)));
  if (cluster_blocks > 1) width = kWarpThreads;
  team_threads = static_cast<int>(round_up(threads, width));
  steps = static_cast<int>(ceil_div(layout.vectors(), int64_t{team_threads} * cluster_blocks));
  most_threads = most_threads_for(problem, steps * step_registers(problem, layout));
  fits = team_threads <= most_threads && cluster_blocks <= device.largest_cluster();
  if (!fits) return;

  teams = scope() == RowScope::kWarp ? kLeastBlockThreads / width : 1;
  parts = ceil_div(layout.rows, teams);
  if (layout.fused_gradients == 0) return;

  // Each block writes a row of partial sums, so there is one for each SM.
  parts = std::max<int64_t>(resident_clusters(device, cluster_blocks) / layout.samples, 1);
  if (scope() != RowScope::kCluster) {
    const int most = std::min(most_threads / team_threads,
                              scope() == RowScope::kWarp ? most_threads : kMostTeamsWithBarriers);
    const int64_t iterations = ceil_div(layout.rows, parts * most);
    teams =
        static_cast<int>(round_up(ceil_div(layout.rows, parts * iterations), kWarpThreads / width));
  }
  // The fewest parts that finish in the same number of iterations.
  parts = ceil_div(layout.rows, teams * ceil_div(layout.rows, parts * teams));

  const auto has_full_vectors = [&](const Tensor& tensor) {
    return layout.lanes * size_of(tensor.type()) == kFullAlignment;
  };
  is_staged =
      device.has_async_copies() && has_full_vectors(problem.x) && has_full_vectors(problem.dy);
  // The staged vectors of x and dy, and afterwards one vector's sums.
  const int thread_bytes =
      is_staged ? steps * 2 * kFullAlignment : layout.lanes * int{sizeof(float)};
  shared_bytes = teams * team_threads * thread_bytes;
}

RowScope RowSchedule::scope() const {
  if (cluster_blocks > 1) return RowScope::kCluster;
  return team_threads > kWarpThreads ? RowScope::kBlock : RowScope::kWarp;
}

int RowSchedule::variant() const { return cluster_blocks * kVariantsPerBlock + steps; }

std::vector<RowSchedule> row_schedules(const Norm& problem, const RowLayout& layout,
                                       const DeviceDescription& device) {
  // Narrow vectors take more steps for as many bytes.
  const int factor = std::max(4 / layout.lanes, 1);
  std::vector<RowSchedule> schedules;
  for (const auto [steps, most_blocks] : preferences(problem, layout, device)) {
    for (int blocks = 1; blocks <= most_blocks && schedules.size() < kMostSchedules; blocks *= 2) {
      const RowSchedule schedule(problem, layout, device,
                                 blocks * kVariantsPerBlock + steps * factor);
      if (!schedule.fits) continue;
      if (std::ranges::count(schedules, schedule.variant(), &RowSchedule::variant) == 0) {
        schedules.push_back(schedule);
      }
      break;
    }
  }
  return schedules;
}

}  // namespace glassdnn::cuda::norm
