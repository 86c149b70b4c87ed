#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cuda/absent_gpu.h"

namespace glassdnn::kernels {

struct Card {
  std::string_view name;
  DeviceDescription description;
};

// One card for each architecture that we check.
std::vector<Card> all_cards();
// Throws if no card has that architecture.
const Card& card_of(int64_t architecture);
// Any known card by its name, in any case, or one by its architecture. Throws if there is none.
const Card& card_named(std::string_view name);
// A large and a small card of that architecture, where there are both. They choose other tiles.
std::vector<DeviceDescription> extremes_of(int architecture);

// The cards of a list such as "80,90".
std::vector<Card> parse_cards(std::string_view architectures);

// A GPU that is not there. Engines plan for it, and it notes the kernels that they ask for.
class DescribedGpu final : public cuda::AbsentGpu {
 public:
  using AbsentGpu::AbsentGpu;

  // The kernels that were loaded since the last call.
  std::vector<cuda::KernelSpec> take_kernels() { return std::exchange(kernels_, {}); }

  // Those of a kernel since the last call.
  std::vector<cuda::LaunchShape> take_launches(const cuda::KernelSpec& spec) {
    return std::exchange(launches_[spec.compilation() + spec.function()], {});
  }

  cuda::Kernel load(const cuda::KernelSpec& spec) override;

 private:
  std::vector<cuda::KernelSpec> kernels_;
  std::map<std::string, std::vector<cuda::LaunchShape>> launches_;
};

}  // namespace glassdnn::kernels
