// The engine whose recurrence is one launch, with the weights on chip.
#include <algorithm>

#include "cuda/engines.h"
#include "cuda/ops/rnn/layers.h"
#include "cuda/ops/rnn/persistent_choice.h"
#include "cuda/ops/rnn/rows.h"

namespace glassdnn::cuda::rnn {
namespace {

struct Workspace {
  Arena arena;
  size_t fragments, mailboxes, counts;

  explicit Workspace(const PersistentChoice& choice) {
    const PersistentShape& shape = choice.shape;
    const size_t stages = choice.stages(choice.sweeps);
    const size_t warps = stages * choice.teams * shape.members * kPersistentWarps;
    fragments =
        arena.take(stages * shape.members * shape.fragments() * PersistentShape::kFragmentBytes);
    mailboxes = arena.take(stages * choice.teams * shape.mailbox_bytes());
    counts = arena.take(shape.overlaps ? (1 + warps) * sizeof(unsigned) : 0);
  }
};

RecurrenceNeeds needs_of(const PersistentChoice& choice) {
  return {Workspace(choice).arena.bytes, choice.shape.overlaps ? choice.sweeps : 1};
}

Offer offer(const Rnn& problem, const DeviceDescription& device) {
  if (problem.pass == Rnn::Pass::kWeightGradient) return Offer::decline("it has no recurrence");
  if (device.architecture < 75) return Offer::decline("it needs sm_75 or later");
  if (problem.type == DataType::kFloat64) return Offer::decline("it has no fp64 kernel");
  if (is_half(problem.type) && !device.has_mma(problem.type)) {
    return Offer::decline("bf16 needs sm_80 or later");
  }
  if (problem.projection != 0) return Offer::decline("it has no projection");
  const std::vector<PersistentChoice> choices = persistent_choices(problem, device);
  if (choices.empty()) {
    return Offer::decline("{} hidden units and {} sequences do not fit on chip", problem.hidden,
                          problem.batch);
  }
  Offer result;
  for (const PersistentChoice& choice : choices) {
    if (!beats_launching_each_step(choice, problem, device)) break;
    result.variants.push_back(layers_variant(problem, device, choice.variant(), needs_of(choice)));
    result.variants.back().uses_tensor_cores |= choice.shape.tensor_cores;
  }
  return result.variants.empty() ? Offer::decline("a launch for each step is faster") : result;
}

KernelSpec kernel_of(const Rnn& problem, const PersistentShape& shape) {
  KernelSpec spec("cuda/ops/rnn/persistent_rnn.cu", "persistent_rnn");
  return spec.with("CELL", static_cast<int>(problem.cell))
      .with("TYPE", problem.type)
      .with("TENSOR_CORES", shape.tensor_cores)
      .with("HIDDEN", problem.hidden)
      .with("BACKWARD", shape.backward)
      .with("OVERLAPS", shape.overlaps)
      .with("ROUTE", static_cast<int>(shape.route))
      .with("MEMBERS", shape.members)
      .with("UNITS", shape.units)
      .with("COLUMNS", shape.columns)
      .with("ROW_WARPS", shape.row_warps)
      .with("HELD", shape.held);
}

// Members wait for each other. Either kind of launch starts them together or not at all.
LaunchShape launch_of(const PersistentChoice& choice, int stages) {
  const PersistentShape& shape = choice.shape;
  return {.grid = {int64_t{choice.teams} * shape.members, stages, 1},
          .threads = kPersistentThreads,
          .shared_bytes = shape.shared_bytes(),
          .cluster = shape.route == ExchangeRoute::kCluster ? shape.members : 1,
          .cooperative = shape.route == ExchangeRoute::kMailbox};
}

Launcher prepare(const Rnn& problem, int variant, Gpu& gpu) {
  const std::vector<PersistentChoice> choices = persistent_choices(problem, gpu.description());
  const PersistentChoice choice = *std::ranges::find(choices, variant, &PersistentChoice::variant);
  const PersistentShape& shape = choice.shape;

  const KernelSpec spec = kernel_of(problem, shape);
  const Kernel setup = gpu.load(spec.sibling("persistent_rnn_setup"));
  const Kernel kernel = gpu.load(spec);
  gpu.require_room(kernel, launch_of(choice, choice.stages(choice.sweeps)));
  const PersistentParameters fixed{.clip = clip_of(problem),
                                   .handover_period = choice.handover_period,
                                   .teams = choice.teams,
                                   .saves = problem.pass == Rnn::Pass::kTraining};

  const auto recurrence = [=, places = Workspace(choice)](std::span<const Sweep> sweeps,
                                                          const Sequences& sequences,
                                                          void* workspace, void* stream) {
    char* const memory = static_cast<char*>(workspace);
    PersistentParameters parameters = fixed;
    parameters.sequences = sequences;
    parameters.fragments = memory + places.fragments;
    parameters.mailboxes = memory + places.mailboxes;
    parameters.counts = reinterpret_cast<unsigned*>(memory + places.counts);
    while (!sweeps.empty()) {
      const int count = std::min(static_cast<int>(sweeps.size()), choice.sweeps);
      std::ranges::copy(sweeps.first(count), std::begin(parameters.sweeps));
      if (shape.backward) std::ranges::reverse(std::span(parameters.sweeps).first(count));
      sweeps = sweeps.subspan(count);
      const int stages = choice.stages(count);
      setup.launch({{shape.fragments(), shape.members, stages}, kPersistentThreads}, stream,
                   parameters);
      kernel.launch(launch_of(choice, stages), stream, parameters);
    }
  };
  return prepare_layers(problem, needs_of(choice), recurrence, gpu);
}

}  // namespace

const Engine& persistent_rnn() {
  static const GpuEngine<Rnn> kEngine({5, "persistent_rnn", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::rnn
