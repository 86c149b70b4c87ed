#include "cuda/gemm/relayout/packing.h"

#include <algorithm>
#include <numeric>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/gemm/relayout/packing_parameters.h"
#include "plan/selection.h"
#include "plan/sequence.h"
#include "problem/problem.h"

namespace glassdnn::cuda {
namespace {

// Includes the gap after the last row, which an engine may write.
int64_t room_for(const Packing& packing) {
  const Tensor& copy = packing.copy;
  return round_up(std::max(copy.span(), copy.dim(0) * copy.stride(0)) * size_of(copy.type()),
                  kWorkspaceAlignment);
}

std::string_view bits_of(const Tensor& tensor) {
  const int bytes = size_of(tensor.type());
  return bytes == 1 ? "u8" : bytes == 2 ? "u16" : "u32";
}

template <class Parameters>
Launcher copy_launcher(Kernel kernel, int64_t threads, const Parameters& parameters) {
  const LaunchShape shape{.grid = {ceil_div(threads, kPackingThreads), 1, 1},
                          .threads = kPackingThreads};
  return [=](const Arguments& run) {
    kernel.launch(shape, run.stream, run.operands[Transform::kX], run.operands[Transform::kY],
                  parameters);
  };
}

Launcher unfolder(const Tensor& source, const Windows& windows, const Tensor& copy, Gpu& gpu) {
  constexpr int64_t kMostPixelsPerThread = 16;
  const int64_t pixels = copy.elements() / copy.dim(1);
  const int64_t vectors = copy.dim(1) * size_of(copy.type()) / kFullAlignment;
  const int64_t enough_threads = int64_t{8} * kPackingThreads * gpu.description().multiprocessors;
  const int64_t sweep = ceil_div(
      pixels, std::clamp<int64_t>(pixels * vectors / enough_threads, 1, kMostPixelsPerThread));
  UnfoldParameters parameters{.image_stride = static_cast<unsigned>(source.stride(0)),
                              .channel_stride = static_cast<unsigned>(source.stride(1)),
                              .channels = Divisor::of(source.dim(1)),
                              .taps = Divisor::of(windows.extents.product()),
                              .vectors = Divisor::of(vectors),
                              .pixels = static_cast<int>(pixels),
                              .sweep = static_cast<int>(sweep)};
  const int axes = windows.extents.size();
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t dilation = windows.dilation[axis];
    const int64_t first_tap = windows.flips ? windows.extents[axis] - 1 : 0;
    parameters.axes[axes - 1 - axis] = {
        .positions = Divisor::of(copy.dim(axis + 2)),
        .window = Divisor::of(windows.extents[axis]),
        .first = static_cast<int>(first_tap * dilation - windows.pad[axis]),
        .step = static_cast<int>(windows.stride[axis]),
        .tap_step = static_cast<int>(windows.flips ? -dilation : dilation),
        .extent = static_cast<unsigned>(source.dim(axis + 2)),
        .stride = static_cast<unsigned>(source.stride(axis + 2))};
  }
  const Kernel kernel = gpu.load(KernelSpec("cuda/gemm/relayout/unfold.cu", "unfold")
                                     .with("BITS", bits_of(copy))
                                     .with("AXES", axes)
                                     .with("CHANNELS_ARE_INNER", windows.channels_are_inner));
  return copy_launcher(kernel, sweep * vectors, parameters);
}

Launcher spreader(const Tensor& copy, const Dims& spacing, const Tensor& result, Gpu& gpu) {
  const int last = result.rank() - 1;
  const int64_t lanes =
      std::gcd<int64_t>(result.dim(last), result.alignment() / size_of(result.type()));
  SpreadParameters parameters{.runs = static_cast<int>(result.elements() / lanes)};
  for (int axis = 2; axis <= last; ++axis) {
    parameters.axes[last - axis] = {Divisor::of(result.dim(axis) / (axis == last ? lanes : 1)),
                                    Divisor::of(spacing[axis - 2]),
                                    static_cast<int>(copy.dim(axis))};
  }
  const KernelSpec spec = KernelSpec("cuda/gemm/relayout/spread.cu", "spread")
                              .with("BITS", bits_of(result))
                              .with("LANES", lanes)
                              .with("AXES", spacing.size());
  return copy_launcher(gpu.load(spec), ceil_div(parameters.runs, SpreadParameters::kThreadRuns),
                       parameters);
}

// It takes the arguments of a Transform.
Launcher copier(const Packing& packing, Gpu& gpu) {
  const auto& [operand, original, copy, is_result, pad, windows, spacing] = packing;
  if (!spacing.empty()) return spreader(copy, spacing, original, gpu);
  if (windows) return unfolder(original, *windows, copy, gpu);
  Transform transform =
      is_result ? Transform{.x = {copy.type(), original.dims(), copy.strides()}, .y = original}
                : Transform{.x = original, .y = copy, .pad = pad};
  transform.complete();
  return leading_candidates({&transform::transpose(), &transform::general_transform()}, transform,
                            gpu.description())
      .at(0)
      .prepare(transform, gpu);
}

}  // namespace

size_t packed_bytes(std::span<const Packing> packings) {
  size_t bytes = 0;
  for (const Packing& packing : packings) bytes += room_for(packing);
  return bytes;
}

Variant with_packings(Variant variant, std::span<const Packing> packings) {
  const size_t bytes = packed_bytes(packings);
  variant.workspace_bytes += bytes;
  if (variant.predicted_microseconds > 0) {
    variant.predicted_microseconds +=
        pass_microseconds(std::ssize(packings), 2 * static_cast<double>(bytes));
    variant.work = {};
  }
  return variant;
}

Launcher packing_launcher(std::span<const Packing> packings, Launcher then, Gpu& gpu) {
  if (packings.empty()) return then;
  Sequence sequence;
  std::vector<Binding> copies;
  for (const Packing& packing : packings) {
    copies.push_back(sequence.temporary(room_for(packing)).as(packing.operand));
  }
  std::vector<Launcher> steps;
  const auto add_copies = [&](bool of_results) {
    for (size_t index = packings.size(); index-- > 0;) {
      const Packing& packing = packings[index];
      if (packing.is_result != of_results) continue;
      sequence.add({{of_results ? Transform::kY : Transform::kX, packing.operand},
                    copies[index].as(of_results ? Transform::kX : Transform::kY)});
      steps.push_back(unscaled(copier(packing, gpu)));
    }
  };
  add_copies(/*of_results=*/false);
  sequence.add(copies);
  steps.push_back(std::move(then));
  add_copies(/*of_results=*/true);
  sequence.lay_out();
  return sequence.launcher(std::move(steps));
}

}  // namespace glassdnn::cuda
