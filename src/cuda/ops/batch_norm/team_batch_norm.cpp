#include "cuda/ops/batch_norm/team_batch_norm.h"

#include <algorithm>
#include <bit>

#include "cuda/ops/batch_norm/channel.h"
#include "cuda/ops/batch_norm/team_parameters.h"

namespace glassdnn::cuda::batch_norm {
namespace {

// An absent tensor has the full alignment.
std::array<const Tensor*, 6> tensors_of(const BatchNorm& problem) {
  return {&problem.x, &problem.y, &problem.z, &problem.dy, &problem.dx, &problem.dz};
}

bool exchanges(const BatchNorm& problem, const Schedule& schedule) {
  return problem.pass != BatchNorm::Pass::kInference && schedule.members > 1;
}

TeamParameters parameters_of(const BatchNorm& problem, const Schedule& schedule) {
  const Slicing& slicing = schedule.slicing;

  const int steps = schedule.steps();
  const auto owned = static_cast<unsigned>(ceil_div(slicing.slice_channels(), schedule.members));
  return {.channels = static_cast<int>(problem.parameters().elements()),
          .slices = static_cast<int>(slicing.slices()),
          .row_vectors = static_cast<int>(slicing.row_vectors),
          .width = Divisor::of(slicing.width),
          .block_vectors = schedule.block_vectors(),
          .step_stride =
              static_cast<unsigned>(schedule.team_vectors() / slicing.width * slicing.row_vectors),
          .whole_steps = static_cast<int>(slicing.slice_vectors() / schedule.team_vectors()),
          .extra_vectors = static_cast<int>(slicing.slice_vectors() % schedule.team_vectors()),
          .first_batch = steps - static_cast<int>(round_up(steps, schedule.batch)),
          .last_batch = steps - schedule.batch,
          .cached_steps = schedule.cached_steps,
          .prefetched_steps = schedule.prefetched_steps,
          .stagger_cycles = schedule.stagger_cycles,
          .evicts_inputs = schedule.evicts_inputs,
          .evicts_results = schedule.evicts_results,

          .owned_channels = static_cast<int>(std::bit_ceil(owned))};
}

}  // namespace

bool all_tensors(const BatchNorm& problem, bool (Tensor::*test)() const) {
  return std::ranges::all_of(tensors_of(problem), [&](const Tensor* tensor) {
    return !tensor->present() || (tensor->*test)();
  });
}

int widest_vector(const BatchNorm& problem, int64_t run) {
  int bytes = kFullAlignment;
  for (const Tensor* tensor : tensors_of(problem)) bytes = std::min(bytes, tensor->alignment());
  int vector_size = std::max(bytes / size_of(problem.x.type()), 1);
  while (run % vector_size != 0) vector_size /= 2;
  return vector_size;
}

Offer offer_teams(const BatchNorm& problem, std::span<const Slicing> slicings,
                  const DeviceDescription& device) {
  if (device.architecture < 75) return Offer::decline("it needs sm_75 or later");
  if (problem.x.type() == DataType::kFloat64) return Offer::decline("it has no fp64 kernel");
  if (problem.pass == BatchNorm::Pass::kBackward && problem.recomputes_statistics) {
    return Offer::decline("the statistics were not saved");
  }
  constexpr int64_t kLimit = int64_t{1} << 30;
  const auto too_large = [](const Slicing& slicing) {
    return slicing.rows * slicing.row_vectors > 4 * kLimit || slicing.slice_vectors() > kLimit ||
           slicing.row_vectors * slicing.vector_size > kLimit;
  };
  if (std::ranges::any_of(slicings, too_large)) {
    return Offer::decline("{} is too large for 32-bit indices", to_string(problem.x));
  }
  const Schedule schedule = choose_schedule(problem, slicings, device);
  if (exchanges(problem, schedule) && !device.launches_cooperatively) {
    return Offer::decline("the driver has no cooperative launches");
  }
  const size_t slots =
      size_t{2} * schedule.teams * schedule.members * schedule.slicing.slice_channels();
  return Offer::only(exchanges(problem, schedule) ? slots * kTeamMessageBytes : 0);
}

Launcher prepare_teams(const BatchNorm& problem, const Schedule& schedule, Gpu& gpu) {
  const Slicing& slicing = schedule.slicing;
  const Kernel kernel = gpu.load(batch_norm_kernel("team_batch_norm", problem)
                                     .with("ACCUMULATES", problem.accumulates)
                                     .with("CHANNELS_LAST", slicing.channels_last)
                                     .with("VECTOR", slicing.vector_size)
                                     .with("SLICE_CHANNELS", slicing.slice_channels())
                                     .with("THREADS", schedule.threads)
                                     .with("WHOLE_ROWS", schedule.whole_rows())
                                     .with("BATCH", schedule.batch));
  const LaunchShape shape{.grid = {schedule.members, schedule.teams, 1},
                          .threads = schedule.threads,
                          .shared_bytes = schedule.shared_bytes,
                          .cooperative = exchanges(problem, schedule)};
  gpu.require_room(kernel, shape);
  return [=, fixed = parameters_of(problem, schedule),
          accumulates = problem.accumulates](const Arguments& arguments) {
    TeamParameters team = fixed;
    team.messages = arguments.workspace;
    kernel.launch(shape, arguments.stream, batch_norm_operands(arguments, accumulates), team);
  };
}

}  // namespace glassdnn::cuda::batch_norm
