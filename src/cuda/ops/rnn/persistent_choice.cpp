#include "cuda/ops/rnn/persistent_choice.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "base/math.h"

namespace glassdnn::cuda::rnn {
namespace {

constexpr std::array kColumnCounts{1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32};
constexpr int kMostCells = 4;

bool uses_tensor_cores(const Rnn& problem, const DeviceDescription& device) {
  return problem.type != DataType::kFloat32 ||
         (problem.allows_tf32 && device.has_mma(problem.type));
}

int largest_cluster(const DeviceDescription& device) {
  return settings().tier < Tier::kHopper ? 1 : device.largest_cluster();
}

// How many teams run at once. A cluster lies within one GPC, whose size differs from chip to chip,
// so that count is a cautious guess. A wrong one only costs time.
int resident_teams(const PersistentShape& shape, const DeviceDescription& device) {
  if (shape.route != ExchangeRoute::kCluster || shape.members == 2) {
    return device.multiprocessors / shape.members;
  }
  return std::max(device.multiprocessors / 18 * (16 / shape.members), 1);
}

// The registers that a thread needs for all but its weights.
int working_registers(const PersistentShape& shape) {
  const int sums = shape.open_tiles() * shape.column_tiles() * (shape.tensor_cores ? 4 : 2);
  const int window = 4 * shape.window_chunks() * shape.column_tiles();
  const int cell = shape.gates + (shape.scatters() ? 12 : 6);
  return 58 + sums + window * std::min(shape.windows(), 2) + cell * shape.cells() +
         (shape.scatters() ? 2 * shape.tiles() : 0) + (shape.overlaps ? 8 : 0);
}

// Puts as many weights into registers as fit, and says whether the rest fit in shared memory.
bool place_weights(PersistentShape& shape, const DeviceDescription& device) {
  constexpr int kRegisters = 255;
  shape.held = std::min((kRegisters - working_registers(shape)) / 4, shape.fragments());
  return shape.held > 0 && shape.shared_bytes() <= device.shared_bytes_per_block;
}

// The parts of a step follow each other. The constants are fitted to an H100, to within a tenth.
double step_cycles(const PersistentShape& shape) {
  const double message_bytes =
      shape.scatters() ? shape.sum_bytes() : shape.size_k() * shape.columns * shape.element_bytes;
  // From a mailbox, each row of warps fetches the vector for itself.
  const double travel = shape.route == ExchangeRoute::kNone ? 0
                        : shape.route == ExchangeRoute::kCluster
                            ? 170 + 8 * shape.members + message_bytes / 16
                            : 750 + message_bytes * shape.row_warps / 75;
  const double reading = shape.route == ExchangeRoute::kMailbox ? 0 : 14 * shape.chunks();
  const double multiplying = shape.column_tiles() * (13 * shape.fragments() + reading);
  const double shared_weights = shape.vectors_offset() / 185.0;
  const double sums = 8 * shape.parts() + (shape.scatters() ? 0 : shape.sum_bytes() / 100.0);
  const double cells = 350 + 0.75 * shape.units * shape.columns;
  return travel + multiplying + shared_weights + sums + cells;
}

// How the teams of all sweeps share the device.
struct Schedule {
  int teams, sweeps;  // As in PersistentChoice.
  int64_t turns;      // How many passes over the whole sequence run one after another.
};

std::optional<Schedule> schedule_of(const PersistentShape& shape, const Rnn& problem,
                                    const DeviceDescription& device) {
  const auto teams = static_cast<int>(ceil_div(problem.batch, shape.columns));
  const int resident = resident_teams(shape, device);
  if (shape.overlaps) {
    const int room = std::min((resident / teams + 1) / 2, PersistentParameters::kMostSweeps);
    if (room < 2 || problem.layers == 1 || problem.bidirectional) return {};
    const int64_t groups = ceil_div(problem.layers, room);
    return Schedule{teams, static_cast<int>(ceil_div(problem.layers, groups)), groups};
  }
  const int64_t waves = ceil_div(int64_t{teams} * problem.directions(), resident);
  if (shape.route != ExchangeRoute::kMailbox || waves == 1) {
    return Schedule{teams, problem.directions(), waves * problem.layers};
  }
  // A cooperative launch has one wave.
  if (teams > resident) return {};
  return Schedule{teams, 1, problem.sweeps()};
}

// A stage runs a period and a few rounds behind the one before it, and pays for a handover in each
// period.
PersistentChoice choice_of(const PersistentShape& shape, const Schedule& schedule,
                           const Rnn& problem) {
  constexpr double kHandoverCycles = 1100, kLagRounds = 3;
  // Launching a GEMM and another recurrence, which a relay saves.
  constexpr double kLayerCycles = 25000;
  const auto steps = static_cast<double>(problem.steps);
  const double rounds = static_cast<double>(schedule.turns) * steps;
  double cycles = rounds * step_cycles(shape);
  int period = 0;
  if (shape.overlaps) {
    const auto relays = static_cast<double>(problem.layers - schedule.turns);
    period = static_cast<int>(
        std::bit_floor(static_cast<unsigned>(1 + std::sqrt(steps / schedule.sweeps))));
    cycles = (rounds + 2 * relays * (period + kLagRounds)) *
                 (step_cycles(shape) + kHandoverCycles / period) -
             relays * kLayerCycles;
  }
  return {shape, schedule.teams, schedule.sweeps, period,
          cycles / (steps * static_cast<double>(problem.layers))};
}

// Tries the columns and the grids of warps. Packed batches plan anew for each set of lengths, so
// this must take microseconds.
void improve(std::vector<PersistentChoice>& choices, PersistentShape shape, const Rnn& problem,
             const DeviceDescription& device) {
  int64_t fewest_turns = INT64_MAX;
  for (const int columns : kColumnCounts) {
    shape.columns = columns;
    if (shape.cells() > kMostCells || (!shape.tensor_cores && columns > 8)) return;
    const std::optional<Schedule> schedule = schedule_of(shape, problem, device);
    // More columns make every step slower.
    if (!schedule || schedule->turns >= fewest_turns) continue;
    fewest_turns = schedule->turns;
    for (shape.row_warps = 1; shape.row_warps <= kPersistentWarps; shape.row_warps *= 2) {
      if (!place_weights(shape, device)) continue;
      const PersistentChoice choice = choice_of(shape, *schedule, problem);
      const auto rival = std::ranges::find(choices, choice.variant(), &PersistentChoice::variant);
      if (rival == choices.end()) {
        choices.push_back(choice);
      } else if (choice.step_cycles < rival->step_cycles) {
        *rival = choice;
      }
    }
  }
}

}  // namespace

std::vector<PersistentChoice> persistent_choices(const Rnn& problem,
                                                 const DeviceDescription& device) {
  std::vector<PersistentChoice> choices;
  PersistentShape shape{.gates = problem.gates(),
                        .element_bytes = size_of(problem.type),
                        .backward = !problem.is_forward(),
                        .tensor_cores = uses_tensor_cores(problem, device)};
  const auto try_route = [&](ExchangeRoute route) {
    shape.route = route;
    for (const bool overlaps : {false, true}) {
      shape.overlaps = overlaps;
      improve(choices, shape, problem, device);
    }
  };
  for (shape.units = 8; shape.units <= kPersistentThreads; shape.units += 8) {
    const int64_t members = ceil_div(problem.hidden, shape.units);
    // Fewer units would make the same team with less padding.
    const bool padded = members * (shape.units - 8) >= problem.hidden;
    if (padded || members > device.multiprocessors) continue;
    shape.members = static_cast<int>(members);
    if (members == 1) try_route(ExchangeRoute::kNone);
    if (members > 1 && device.launches_cooperatively) try_route(ExchangeRoute::kMailbox);
    if (members > 1 && members <= largest_cluster(device)) try_route(ExchangeRoute::kCluster);
  }
  std::ranges::stable_sort(choices, {}, &PersistentChoice::step_cycles);
  return choices;
}

bool beats_launching_each_step(const PersistentChoice& choice, const Rnn& problem,
                               const DeviceDescription& device) {
  constexpr double kLaunchCycles = 9000, kStartCycles = 12000;
  const PersistentShape& shape = choice.shape;
  const double multiply_adds_per_cycle =
      device.multiprocessors * (shape.tensor_cores ? 2000.0 / shape.element_bytes : 64);
  const double multiply_adds = static_cast<double>(problem.batch) * problem.directions() *
                               shape.gates * static_cast<double>(problem.hidden * problem.hidden);
  return choice.step_cycles + kStartCycles / static_cast<double>(problem.steps) <
         kLaunchCycles + multiply_adds / multiply_adds_per_cycle;
}

}  // namespace glassdnn::cuda::rnn
