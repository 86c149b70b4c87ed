// Shared by host and device code.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda::convolution {

// A Hopper tile's rows lie in one group, and it sums over that group's channels of the source.
struct HopperGroups {
  // Where a tile starts in the filter's tensor map, and in the source's.
  struct Start {
    int filter_row, filter_channel, source_channel;
  };

  Divisor rows;  // This and source_channels are per group.
  int source_channels;
  // The filter's outer axis spans all groups. In a data gradient, that is the one summed over.
  bool is_backward;

  GLASSDNN_SHARED Start start_of(int row) const {
    int group = row;
    const int within = rows.divmod(group);
    const int channel = group * source_channels;
    return is_backward ? Start{within, channel, channel} : Start{row, 0, channel};
  }
};

}  // namespace glassdnn::cuda::convolution
