#include "plan/device_description.h"

#include <algorithm>

namespace glassdnn {

// Only whole data-centre GPUs have enough groups of 16 SMs to gain from that size.
int DeviceDescription::largest_cluster() const {
  if (architecture < 90) return 1;
  return std::min(cluster_limit, architecture < 110 && multiprocessors >= 100 ? 16 : 8);
}

// Rates go by the architecture and not by the clocks that the driver reports, so that a plan made
// from a description, or on a throttled card, is the same plan with the same bits. The H100's DRAM
// rate is fitted; the others follow from the specifications of the card named.
SmRates DeviceDescription::rates() const {
  if (architecture < 80) return {512, 64, 5.0};      // T4
  if (architecture < 86) return {1024, 64, 10.2};    // A100
  if (architecture < 89) return {256, 128, 6.7};     // RTX 3090
  if (architecture < 90) return {256, 128, 3.1};     // RTX 4090
  if (architecture < 100) return {2048, 128, 11.6};  // H100
  if (architecture < 110) return {2048, 128, 27.5};  // B200
  return {256, 128, 4.4};                            // RTX 5090
}

}  // namespace glassdnn
