#include <algorithm>

#include "cuda/engines.h"
#include "cuda/ops/batch_norm/team_batch_norm.h"

namespace glassdnn::cuda::batch_norm {
namespace {

constexpr int kWarpLanes = 32;

// A slice's width in vectors: the narrowest of one to three cache lines that divides a pixel, or
// else one that cuts the pixel into nearly equal parts.
int64_t usual_width(int64_t row_vectors, int vector_bytes) {
  const int line = std::min(kLineBytes / vector_bytes, kWarpLanes);
  const int widest = std::min(3 * line, kWarpLanes);
  for (int width = line; width <= widest; width += line / 2) {
    if (row_vectors % width == 0) return width;
  }
  return ceil_div(row_vectors, ceil_div(row_vectors, widest));
}

// A slice is the same few channels of every pixel. Wide slices use memory bandwidth better. Narrow
// ones exchange less between blocks, which matters only for small tensors.
std::vector<Slicing> slicings_of(const BatchNorm& problem, const DeviceDescription& device) {
  const int64_t channels = problem.parameters().elements();
  const int vector_size = widest_vector(problem, channels);
  const int vector_bytes = vector_size * size_of(problem.x.type());
  const int64_t row_vectors = channels / vector_size;
  std::vector<Slicing> slicings;
  const auto add = [&](int64_t width) {
    slicings.push_back({.channels_last = true,
                        .vector_size = vector_size,
                        .rows = problem.x.elements() / channels,
                        .row_vectors = row_vectors,
                        .width = width});
  };
  const int64_t width = usual_width(row_vectors, vector_bytes);
  add(width);
  if (width * vector_bytes == kLineBytes) {
    if (problem.x.span_bytes() <= device.l2_bytes / 4) add(width / 2);
    if (2 * width <= kWarpLanes && row_vectors % (2 * width) == 0) add(2 * width);
  }
  return slicings;
}

Offer offer(const BatchNorm& problem, const DeviceDescription& device) {
  // Statistics per activation make each image one pixel with many channels.
  const bool channels_last = !problem.per_activation || problem.channels_last_parameters;
  if (!all_tensors(problem,
                   channels_last ? &Tensor::is_channels_last : &Tensor::is_channels_first)) {
    return Offer::decline("a tensor is not dense with the parameters' axes innermost");
  }
  if (problem.parameters().elements() == 1) return Offer::decline("there is a single channel");
  return offer_teams(problem, slicings_of(problem, device), device);
}

Launcher prepare(const BatchNorm& problem, int /*variant*/, Gpu& gpu) {
  const DeviceDescription& device = gpu.description();
  return prepare_teams(problem, choose_schedule(problem, slicings_of(problem, device), device),
                       gpu);
}

}  // namespace

const Engine& channels_last_batch_norm() {
  static const GpuEngine<BatchNorm> kEngine({1, "channels_last_batch_norm", Tier::kMma}, offer,
                                            prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::batch_norm
