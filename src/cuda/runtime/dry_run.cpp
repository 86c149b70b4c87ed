#include "cuda/runtime/dry_run.h"

namespace glassdnn::cuda {
namespace {

thread_local bool is_inside = false;

struct Inside {
  Inside() { is_inside = true; }
  ~Inside() { is_inside = false; }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
};

}  // namespace

void dry_run(const Launcher& launcher) {
  alignas(kWorkspaceAlignment) static std::array<char, kWorkspaceAlignment> memory;
  Arguments placeholders{.workspace = memory.data()};
  placeholders.operands.fill(memory.data());
  placeholders.scalars.fill(1);
  const Inside inside;
  launcher(placeholders);
}

bool is_dry_run() { return is_inside; }

}  // namespace glassdnn::cuda
