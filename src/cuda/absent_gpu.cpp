#include "cuda/absent_gpu.h"

#include "cuda/runtime/dry_run.h"

namespace glassdnn::cuda {
namespace {

class LaunchRecorder final : public AbsentGpu {
 public:
  LaunchRecorder(const DeviceDescription& description, std::vector<LaunchShape>& launches)
      : AbsentGpu(description), launches_(&launches) {}

  Kernel load(const KernelSpec& /*spec*/) override { return Kernel(*launches_); }

 private:
  std::vector<LaunchShape>* launches_;
};

}  // namespace

void dry_run(const Launcher& launcher) {
  alignas(kWorkspaceAlignment) static std::array<char, kWorkspaceAlignment> memory;
  Arguments placeholders{.workspace = memory.data()};
  placeholders.operands.fill(memory.data());
  placeholders.scalars.fill(1);
  const DryRun without_driver;
  launcher(placeholders);
}

std::vector<LaunchShape> launches_of(const Problem& problem, const Candidate& candidate,
                                     const DeviceDescription& device) {
  std::vector<LaunchShape> launches;
  LaunchRecorder gpu(device, launches);
  dry_run(candidate.prepare(problem, gpu));
  return launches;
}

}  // namespace glassdnn::cuda
