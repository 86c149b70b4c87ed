#pragma once

#include <vector>

#include "cuda/ops/norm/row_layout.h"
#include "plan/engine.h"

namespace glassdnn::cuda::norm {

// How the kernels of row_norm divide a problem among threads. See row_team.cuh for the terms.
struct RowSchedule {
  RowSchedule(const Norm& problem, const RowLayout& layout, const DeviceDescription& device,
              int variant);

  bool fits = false;
  int width = 0;
  int steps = 0;
  int team_threads = 0;  // In one block.
  int cluster_blocks = 0;
  int teams = 0;         // In one block.
  int most_threads = 0;  // Of a block. It limits the registers.
  int64_t parts = 0;     // The blocks, or clusters, that share a sample's rows.
  // Whether the backward pass brings its next row to shared memory.
  bool is_staged = false;
  int shared_bytes = 0;

  RowScope scope() const;
  // The least number that gives this schedule.
  int variant() const;
};

// The best first. There are none if a row does not fit on the chip.
std::vector<RowSchedule> row_schedules(const Norm& problem, const RowLayout& layout,
                                       const DeviceDescription& device);

}  // namespace glassdnn::cuda::norm
