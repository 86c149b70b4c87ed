#include "cuda/ops/batch_norm/team_schedule.h"

#include <limits>

#include "cuda/ops/batch_norm/team_parameters.h"

namespace glassdnn::cuda::batch_norm {
namespace {

// Each block costs the SM this much more shared memory than it asks for.
constexpr int kReservedSharedBytes = 1024;
constexpr int kMostTeams = 65535;  // The grid's limit.

// The model was fitted on an H100. Its unit of time is what one byte takes at an SM's share of
// the memory bandwidth.
constexpr double kUnitsPerCycle = 13;
// The stall for a round's reduction, what an exchange adds, and the fraction left after staggering.
constexpr double kBlockPause = 14e3;
constexpr double kExchangePause = 20e3;
constexpr double kExchangePausePerChannel = 470;
constexpr double kStaggeredPause = 0.7;
// The fraction of an idle block's bandwidth that the other blocks cannot take over.
constexpr double kIdleLoss = 0.32;
// The part of the L2 cache that keeps data between the sweeps, and what a hit costs.
constexpr double kUsableL2 = 0.51;
constexpr double kL2Hit = 0.2;
// The penalty for contiguous runs of only one cache line, and a further one if the rest of the row
// is left to other rounds.
constexpr double kShortRun = 0.012;
constexpr double kLoneRun = 0.14;
// The extra time of the smallest blocks, and of all but the largest where steps are read again.
constexpr double kSmallBlocks = 0.03;
constexpr double kSharedRereads = 0.01;
// The extra time of several channels-first rounds with this much of the shared memory in use.
constexpr double kCrowded = 0.85;
constexpr double kCrowdedRounds = 0.04;

constexpr std::array kBlockSizes{256, 512, 128};  // Of equal times, the first wins.

// The schedules for one way of slicing.
class Scheduler {
 public:
  Scheduler(const BatchNorm& problem, const Slicing& slicing, const DeviceDescription& device)
      : problem_(problem),
        slicing_(slicing),
        device_(device),
        inputs_(problem.pass == BatchNorm::Pass::kBackward ? 2 : 1),
        vector_bytes_(slicing.vector_size * size_of(problem.x.type())),
        run_bytes_(slicing.width * vector_bytes_) {}

  int resident_blocks(int threads) const {
    return device_.multiprocessors * (kTeamThreadsPerMultiprocessor / threads);
  }

  // Blocks never wait for each other, so each takes one batch, or less if that fills the GPU.
  Schedule inference() const {
    const int threads = slicing_.channels_last || slicing_.slice_vectors() > 1024 ? 256 : 128;
    Schedule schedule = start(threads, std::min<int64_t>(slicing_.slices(), kMostTeams));
    const int64_t full =
        ceil_div(slicing_.slice_vectors(), int64_t{schedule.batch} * schedule.block_vectors());
    schedule.members = std::max(schedule.members, static_cast<int>(full));
    return schedule;
  }

  Schedule reduction(int threads, int teams) const {
    Schedule schedule = start(threads, teams);
    schedule.members = std::min(schedule.members, threads);  // An owner needs a thread per member.
    const int blocks = kTeamThreadsPerMultiprocessor / threads;
    const int room =
        std::min(device_.shared_bytes_per_block,
                 device_.shared_bytes_per_multiprocessor / blocks - kReservedSharedBytes);
    const int step_bytes = threads * cached_bytes();
    schedule.cached_steps =
        std::min(schedule.reread_steps(), (room - schedule.shared_bytes) / step_bytes);
    schedule.shared_bytes += schedule.cached_steps * step_bytes;

    // Short runs share cache lines with the slices of another round, so they do not evict them.
    const bool one_round = teams == slicing_.slices();
    schedule.evicts_inputs =
        one_round || run_bytes_ % (kLineBytes / 2) == 0 || run_bytes_ / kLineBytes >= 16;
    // Data that are read again have priority in L2. Otherwise a small result stays there
    // for the next kernel.
    const bool rereads = schedule.reread_steps() > 0;
    schedule.prefetched_steps = rereads ? 0 : schedule.batch / 2 * inputs_;
    schedule.evicts_results =
        schedule.evicts_inputs && (rereads || problem_.x.span_bytes() > device_.l2_bytes);

    // Half of the teams start when the others have read their first slices.
    if (!one_round && reread_bytes(schedule, teams) <= usable_l2()) {
      const double early_bytes = slice_bytes(teams / 2) * inputs_;
      schedule.stagger_cycles =
          static_cast<int>(early_bytes / device_.multiprocessors / kUnitsPerCycle);
    }
    return schedule;
  }

  double time(const Schedule& schedule) const {
    const int64_t whole_rounds = slicing_.slices() / schedule.teams;
    const auto last_teams = static_cast<int>(slicing_.slices() % schedule.teams);
    return static_cast<double>(whole_rounds) * round_time(schedule, schedule.teams) +
           (last_teams > 0 ? round_time(schedule, last_teams) : 0);
  }

 private:
  Schedule start(int threads, int64_t teams) const {
    Schedule schedule{.slicing = slicing_,
                      .threads = threads,
                      .teams = static_cast<int>(teams),
                      .batch = batch(),
                      .shared_bytes = team_table_bytes(threads, slicing_.slice_channels())};
    const int64_t most = ceil_div(slicing_.slice_vectors(), schedule.block_vectors());
    schedule.members =
        static_cast<int>(std::clamp<int64_t>(resident_blocks(threads) / teams, 1, most));
    return schedule;
  }

  // A batch's loads fill at most 32 registers. Backward can be slower with more than 8 steps.
  int batch() const {
    const int steps =
        inputs_ == 1 ? 128 / std::max(vector_bytes_, 4) : 64 / std::max(vector_bytes_, 8);
    return problem_.accumulates || problem_.z.present() ? steps / 2 : steps;
  }

  // For one step of one thread.
  int cached_bytes() const { return inputs_ * std::max(vector_bytes_, 4); }

  double usable_l2() const { return kUsableL2 * static_cast<double>(device_.l2_bytes); }

  double slice_bytes(int slices) const {
    return static_cast<double>(slices * slicing_.slice_vectors() * vector_bytes_);
  }

  double reread_bytes(const Schedule& schedule, int teams) const {
    return slice_bytes(teams) * inputs_ * schedule.reread_steps() / schedule.steps();
  }

  double round_time(const Schedule& schedule, int teams) const {
    const double again = reread_bytes(schedule, teams);
    double bytes =
        slice_bytes(teams) * (inputs_ + 1) + again - std::min(again, usable_l2()) * (1 - kL2Hit);
    if (slicing_.channels_last && slicing_.slices() > 1) {
      const double shortness = kLineBytes / static_cast<double>(run_bytes_);
      const double left = 1 - teams / static_cast<double>(slicing_.slices());
      bytes *= 1 + (kShortRun + kLoneRun * left) * shortness * shortness;
    }
    // A tiny slice keeps only part of its team's last block busy.
    const double members = std::min<double>(
        schedule.members, static_cast<double>(slicing_.slice_vectors()) / schedule.block_vectors());
    bytes *= 1 + kIdleLoss * (resident_blocks(schedule.threads) / (teams * members) - 1);
    if (schedule.threads == std::ranges::min(kBlockSizes)) bytes *= 1 + kSmallBlocks;
    if (again > 0 && schedule.threads < std::ranges::max(kBlockSizes)) bytes *= 1 + kSharedRereads;

    const int cache_bytes = schedule.cached_steps * kTeamThreadsPerMultiprocessor * cached_bytes();
    if (!slicing_.channels_last && schedule.teams < slicing_.slices() &&
        cache_bytes > kCrowded * device_.shared_bytes_per_multiprocessor) {
      bytes *= 1 + kCrowdedRounds;
    }

    double pause = kBlockPause;
    if (schedule.members > 1) {
      pause += kExchangePause + kExchangePausePerChannel * slicing_.slice_channels();
    }
    const bool overlaps = schedule.stagger_cycles > 0 && schedule.teams % 2 == 0;
    return bytes / device_.multiprocessors + pause * (overlaps ? kStaggeredPause : 1);
  }

  const BatchNorm& problem_;
  const Slicing& slicing_;
  const DeviceDescription& device_;
  int inputs_;
  int vector_bytes_;
  int64_t run_bytes_;  // A slice's part of a row.
};

}  // namespace

Schedule choose_schedule(const BatchNorm& problem, std::span<const Slicing> slicings,
                         const DeviceDescription& device) {
  if (problem.pass == BatchNorm::Pass::kInference) {
    return Scheduler(problem, *std::ranges::max_element(slicings, {}, &Slicing::width), device)
        .inference();
  }
  Schedule best;
  double least = std::numeric_limits<double>::infinity();
  for (const Slicing& slicing : slicings) {
    const Scheduler scheduler(problem, slicing, device);
    for (const int threads : kBlockSizes) {
      // An owner has a thread for each of its messages, which are fewer than twice the channels.
      if (threads < 2 * slicing.slice_channels()) continue;
      const int64_t most = std::min<int64_t>(slicing.slices(), scheduler.resident_blocks(threads));
      for (int teams = 1; teams <= most; ++teams) {
        const Schedule schedule = scheduler.reduction(threads, teams);
        const double time = scheduler.time(schedule);
        if (time < least) best = schedule;
        least = std::min(least, time);
      }
    }
  }
  return best;
}

}  // namespace glassdnn::cuda::batch_norm
