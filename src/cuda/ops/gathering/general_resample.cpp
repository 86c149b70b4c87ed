#include "cuda/engines.h"
#include "cuda/ops/gathering/coordinates.h"
#include "cuda/ops/gathering/parameters.h"
#include "cuda/walk/strided_walk.h"
#include "problem/resample.h"

namespace glassdnn::cuda::gathering {
namespace {

// The strides that give the start of an element's plane.
Dims plane_strides(const Tensor& tensor, int rank) {
  Dims strides = Dims::filled(rank, 0);
  strides[0] = tensor.stride(0);
  strides[1] = tensor.stride(1);
  return strides;
}

ResampleParameters parameters_of(const Resample& problem) {
  const ResampleWindow& window = problem.window;
  const Tensor& result = problem.result();
  const int rank = result.rank(), missing = kResampleAxes - window.extent.size();
  std::array<Dims, ResampleParameters::kPlaces> places{
      result.strides(), plane_strides(problem.x, rank), plane_strides(problem.dy, rank),
      plane_strides(problem.indices, rank)};
  ResampleParameters p{};
  for (int padded = 0; padded < kResampleAxes; ++padded) {
    const int spatial = padded - missing, axis = spatial < 0 ? -1 : spatial + 2;
    places[ResampleParameters::kFirstCoordinate + padded] = coordinate_strides(rank, axis);
    p.axes[padded] = {.source_extent = 1, .target_extent = 1, .taps = 1, .step = 1, .unit = 1};
    if (spatial < 0) continue;
    const int interpolated = window.mode == ResampleWindow::Mode::kBilinear ? 2 : 1;
    p.axes[padded] = {
        .source_extent = static_cast<int>(problem.source().dim(axis)),
        .target_extent = static_cast<int>(problem.target().dim(axis)),
        .taps = window.pools() ? static_cast<int>(window.extent[spatial]) : interpolated,
        .step = window.start(spatial, 1) - window.start(spatial, 0),
        .origin = window.start(spatial, 0),
        .unit = 2 * window.denominator[spatial],
        .x_stride = problem.x.stride(axis),
        .dy_stride = problem.dy.stride(axis),
        .index_stride = problem.indices.stride(axis)};
  }
  p.walk = strided_index<ResampleParameters::kPlaces>(result.dims(), places);
  return p;
}

Launcher prepare(const Resample& problem, int /*variant*/, Gpu& gpu) {
  const bool is_forward = problem.is_forward();
  const Kernel kernel = gpu.load(KernelSpec("cuda/ops/gathering/general_resample.cu", "resample")
                                     .with("BACKWARD", !is_forward)
                                     .with("MODE", static_cast<int>(problem.window.mode))
                                     .with("PADDING", static_cast<int>(problem.window.padding))
                                     .with("PROPAGATES_NAN", problem.window.propagates_nan)
                                     .with("HAS_INDICES", problem.indices.present())
                                     .with("REAL", problem.compute_type())
                                     .with("X", problem.x.type())
                                     .with("DY", problem.dy.type())
                                     .with("INDEX", problem.indices.type())
                                     .with("RESULT", (is_forward ? problem.y : problem.dx).type()));
  const int result = is_forward ? Resample::kY : Resample::kDx;
  return [kernel, result, p = parameters_of(problem)](const Arguments& arguments) {
    const auto& data = arguments.operands;
    kernel.launch(walk_shape(p.walk), arguments.stream, p, data[Resample::kX], data[Resample::kDy],
                  data[Resample::kIndices], data[result]);
  };
}

}  // namespace

const Engine& general_resample() {
  static const GpuEngine<Resample> kEngine({0, "general_resample", Tier::kGeneral},
                                           offer_always<Resample>, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::gathering
