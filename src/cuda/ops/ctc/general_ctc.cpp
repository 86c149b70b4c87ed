#include "cuda/engines.h"
#include "cuda/ops/ctc/parameters.h"
#include "cuda/walk/teams.h"
#include "problem/ctc.h"

namespace glassdnn::cuda::ctc {
namespace {

constexpr int kWarp = 32;

int64_t width_of(const Ctc& problem) { return std::min(problem.max_labels, problem.frames()) + 1; }

// Where the arrays of CtcParameters lie in the workspace.
struct Layout : Arena {
  size_t samples, sorted, totals, normalizers, emissions, paths;

  explicit Layout(const Ctc& problem) {
    const size_t real = size_of(compute_type_of(problem.x.type()));
    const int64_t batch = problem.batch();
    const int64_t cells = batch * problem.frames() * width_of(problem);
    samples = take(batch * sizeof(CtcSample));
    sorted = take(batch * width_of(problem) * sizeof(SortedLabel));
    totals = take(batch * 2 * real);
    normalizers = take(batch * problem.frames() * 2 * real);
    emissions = take(cells * real);
    paths = take(cells * (!problem.dx.present() ? 1 : problem.softmax ? 2 : 4) * 2 * real);
  }
};

CtcStrides strides_of(const Tensor& tensor) {
  if (!tensor.present()) return {};
  return {tensor.stride(0), tensor.stride(1), tensor.stride(2)};
}

CtcParameters parameters_of(const Ctc& problem, int frame_team, const Arguments& arguments) {
  const Layout layout(problem);
  const auto& data = arguments.operands;
  const auto at = [&](size_t offset) -> void* {
    return static_cast<char*>(arguments.workspace) + offset;
  };
  return {.x = data[Ctc::kX],
          .dx = problem.dx.present() ? data[Ctc::kDx] : nullptr,
          .costs = data[Ctc::kCosts],
          .labels = static_cast<const int*>(data[Ctc::kLabels]),
          .label_lengths = static_cast<const int*>(data[Ctc::kLabelLengths]),
          .input_lengths = static_cast<const int*>(data[Ctc::kInputLengths]),
          .x_strides = strides_of(problem.x),
          .dx_strides = strides_of(problem.dx),
          .frames = problem.frames(),
          .batch = problem.batch(),
          .classes = problem.classes(),
          .max_labels = static_cast<int>(problem.max_labels),
          .width = static_cast<int>(width_of(problem)),
          .frame_team = frame_team,
          .skips_infeasible = problem.skips_infeasible,
          .samples = static_cast<CtcSample*>(at(layout.samples)),
          .sorted = static_cast<SortedLabel*>(at(layout.sorted)),
          .totals = at(layout.totals),
          .normalizers = at(layout.normalizers),
          .emissions = at(layout.emissions),
          .paths = at(layout.paths)};
}

Offer offer(const Ctc& problem, const DeviceDescription& /*device*/) {
  return Offer::only(Layout(problem).bytes);
}

Launcher prepare(const Ctc& problem, int /*variant*/, Gpu& gpu) {
  // Each block of ctc_samples sums all earlier label lengths, so their number is bounded.
  constexpr int kMostSampleBlocks = 2048;
  constexpr int kClassesPerThread = 16;
  const KernelSpec spec = KernelSpec("cuda/ops/ctc/general_ctc.cu", "ctc_samples")
                              .with("ELEMENT", problem.x.type())
                              .with("BACKWARD", false)
                              .with("LOGARITHM", true)
                              .with("SOFTMAX", problem.softmax);
  const Kernel samples = gpu.load(spec);
  const Kernel emissions = gpu.load(spec.sibling("ctc_emissions"));
  const Kernel paths = gpu.load(spec.sibling("ctc_paths"));
  const Kernel gradient = gpu.load(spec.sibling("ctc_gradient"));

  const int64_t batch = problem.batch();
  const int64_t each = ceil_div(batch, kMostSampleBlocks);
  const int team = power_of_two_for(problem.classes() / kClassesPerThread, kWarp, kCtcThreads);
  const LaunchShape by_sample{.grid = {ceil_div(batch, each), 1, 1}, .threads = kCtcThreads};
  const LaunchShape by_frame{.grid = {ceil_div(batch * problem.frames(), kCtcThreads / team), 1, 1},
                             .threads = kCtcThreads};
  const LaunchShape by_end{.grid = {batch, problem.dx.present() ? 2 : 1, 1},
                           .threads = static_cast<int>(std::min<int64_t>(
                               round_up(width_of(problem), kWarp), kMostPathThreads))};
  return [=](const Arguments& arguments) {
    const CtcParameters parameters = parameters_of(problem, team, arguments);
    samples.launch(by_sample, arguments.stream, parameters, each);
    emissions.launch(by_frame, arguments.stream, parameters);
    paths.launch(by_end, arguments.stream, parameters);
    if (problem.dx.present()) gradient.launch(by_frame, arguments.stream, parameters);
  };
}

}  // namespace

const Engine& general_ctc() {
  static const GpuEngine<Ctc> kEngine({0, "general_ctc", Tier::kGeneral}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::ctc
