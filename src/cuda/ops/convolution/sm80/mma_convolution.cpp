// Channels-last convolution in fp16, bf16, TF32 and int8 on mma.sync.
// docs/kernels/convolution.md has the design.
#include <algorithm>
#include <bit>
#include <climits>
#include <optional>

#include "cuda/engines.h"
#include "cuda/gemm/common/matrix_extents.h"
#include "cuda/gemm/sm80/mma_tiling.h"
#include "cuda/ops/convolution/common/window_roles.h"
#include "cuda/ops/convolution/sm80/mma_parameters.h"

namespace glassdnn::cuda::convolution {
namespace {

using Pass = Convolution::Pass;

constexpr int kVectorBytes = 16;

int vector_elements(const Tensor& tensor) { return kVectorBytes / size_of(tensor.type()); }

bool is_made_of_vectors(const Tensor& tensor) {
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t stride = tensor.stride(axis);
    if (axis == 1 ? stride != 1 : stride % vector_elements(tensor) != 0) return false;
  }
  return tensor.alignment() >= kVectorBytes;
}

// The spatial axes that the kernel sees. A dense pointwise problem treats each pixel as an image.
int axes_of(const Convolution& problem) {
  const bool is_flat =
      problem.is_pointwise() && problem.x.is_channels_last() && problem.y.is_channels_last();
  return is_flat ? 0 : problem.spatial_rank();
}

// Nothing, if the fields need more than 32 bits.
std::optional<PackedBounds> pack_bounds(const Convolution& problem) {
  PackedBounds bounds{};
  int used_bits = 0;
  for (int axis = 0; axis < problem.spatial_rank(); ++axis) {
    const WindowAxis window = WindowAxis::of(problem, axis);
    const int64_t stride = problem.stride[axis];
    const int64_t pad = problem.pad[axis];
    const int64_t span = problem.reach(axis) - 1;
    const int64_t last_position = window.positions.value - 1;
    const bool backward = problem.pass == Pass::kDataGradient;
    const int64_t lowest = backward ? -floor_div(span - pad, stride) : -pad;
    const int64_t highest = backward ? last_position + (window.phases.value - 1 + pad) / stride
                                     : last_position * stride + span - pad;
    if (lowest >= 0 && highest < window.source_extent) continue;
    // Both a coordinate and its distance from the end must fit below the guard, with their sign.
    const int64_t largest = std::max(highest, window.source_extent - lowest - 1);
    const int bits = std::bit_width(static_cast<uint64_t>(largest));
    if (used_bits + bits + 1 > 32) return std::nullopt;
    bounds.units[axis] = 1U << used_bits;
    bounds.guards += bounds.units[axis] << bits;
    bounds.extents += bounds.units[axis] * window.source_extent;
    used_bits += bits + 1;
  }
  return bounds;
}

// Why the kernels cannot take the problem, or nothing.
std::string why_unsupported(const Convolution& problem, const DeviceDescription& device) {
  const DataType type = problem.type();
  if (std::string reason = why_unsupported_by_mma(type, problem.allows_tf32, device);
      !reason.empty())
    return reason;
  // The gradients transpose an operand, which ldmatrix cannot do with bytes.
  if (is_integer(type) && problem.pass != Pass::kForward) return "it takes integers forward only";
  const WindowRoles roles(problem);
  const int vector = vector_elements(problem.x);
  if (roles.channels % vector != 0 || roles.columns % vector != 0) {
    return format("a group has {} and {} channels, and both must be multiples of {}",
                  roles.channels, roles.columns, vector);
  }
  for (const Tensor* tensor : problem.gemm_inputs()) {
    if (!is_made_of_vectors(*tensor)) {
      return format("{} is not channels-last in aligned 16-byte vectors", to_string(*tensor));
    }
    if (tensor->span() / vector >= UINT_MAX) {
      return format("{} spans 64 GB or more", to_string(*tensor));
    }
  }
  const Tensor& result = problem.result();
  if (std::string reason = why_unsupported_extents(
          {roles.positions, roles.channels * problem.taps(), result.elements() / result.dim(1)});
      !reason.empty())
    return reason;
  if (!pack_bounds(problem)) return "the padded axes' coordinates do not fit in 32 bits together";
  return {};
}

// The GEMM of one group and one phase. Phases differ in K, so this uses their mean.
MmaWork work_of(const Convolution& problem) {
  const WindowRoles roles(problem);
  const DataType type = problem.type();
  const int64_t pairs = roles.channels * problem.taps();
  const double bytes =
      static_cast<double>(problem.x.elements() + problem.w.elements() + problem.y.elements()) *
      size_of(type);
  const bool is_plain = problem.taps() == 1 && problem.pad.all_equal(0) &&
                        problem.pad_end.all_equal(0) && !problem.has_epilogue() &&
                        problem.result().type() == type && problem.result().is_channels_last();
  if (problem.pass == Pass::kFilterGradient) {
    return {type,
            roles.columns,
            pairs,
            roles.positions,
            problem.groups(),
            bytes,
            is_plain,
            SplitKReduction::most_splits(type, problem.w)};
  }
  return {.type = type,
          .rows = roles.positions,
          .columns = roles.columns,
          .size_k = ceil_div(pairs, roles.phases),
          .count = problem.groups() * roles.phases,
          .bytes = bytes,
          .is_plain = is_plain && problem.prologue.empty(),
          .has_prologue = !problem.prologue.empty()};
}

Offer offer(const Convolution& problem, const DeviceDescription& device) {
  Offer offer{.declined = why_unsupported(problem, device)};
  if (!offer.declined.empty()) return offer;
  if (!problem.prologue.empty() && problem.pass == Pass::kFilterGradient)
    return Offer::decline("its filter gradient has no prologue");
  if (!prologue_of(problem).fits_kernel())
    return Offer::decline("the prologue does not fit the kernel");
  if (!has_only_channel_totals(problem)) return Offer::decline("it has totals only by channel");
  const bool has_totals = problem.has_totals(problem.result());
  if (has_totals && is_integer(problem.type())) return Offer::decline("it has no integer totals");
  // A prologue rewrites an element each time that it is loaded. Beyond this a pass is faster.
  constexpr int64_t kMostRewrites = 4;
  const int64_t taps = ceil_div(problem.taps(), WindowRoles(problem).phases);
  for (const MmaTiling& tiling : rank_mma_tilings(work_of(problem), device)) {
    if (!problem.prologue.empty() && taps * tiling.column_tiles > kMostRewrites) continue;
    // For totals, a thread must keep to the same channels.
    if (has_totals && !std::has_single_bit<unsigned>(tiling.tile.columns)) continue;
    offer.variants.push_back(tiling.offered(partial_bytes(problem, tiling.splits)));
  }
  return offer.variants.empty() ? Offer::decline("no tile fits the device and the grid") : offer;
}

MmaStrides strides_of(const Tensor& tensor, int64_t outer, int64_t group) {
  const auto in_vectors = [&](int64_t elements) {
    return static_cast<unsigned>(elements / vector_elements(tensor));
  };
  MmaStrides strides{in_vectors(outer), in_vectors(group), {}};
  for (int axis = 2; axis < tensor.rank(); ++axis) {
    strides.axes[axis - 2] = in_vectors(tensor.stride(axis));
  }
  return strides;
}

// Strides that give the epilogue's pixel numbers.
MmaStrides number_strides(const Tensor& pixels, int axes) {
  MmaStrides strides{.outer = 1};
  for (int axis = axes - 1; axis >= 0; --axis) {
    strides.axes[axis] = strides.outer;
    strides.outer *= pixels.dim(axis + 2);
  }
  return strides;
}

// How many consecutive row tiles go to one phase of a strided data gradient before the next phase.
int64_t row_run(const Convolution& problem, const MmaTiling& tiling,
                const DeviceDescription& device) {
  // Running long phases first shortens the tail, but reads y once per phase. Phases without taps
  // only write, which should overlap the others' arithmetic.
  const bool all_have_taps = problem.taps() >= WindowRoles(problem).phases;
  return all_have_taps && problem.y.span_bytes() < device.l2_bytes / 3 ? tiling.row_tiles : 1;
}

MmaParameters parameters_of(const Convolution& problem, const MmaTiling& tiling,
                            const DeviceDescription& device) {
  const WindowRoles roles(problem);
  const auto image_strides = [&](const Tensor& tensor) {
    return strides_of(tensor, axes_of(problem) == 0 ? tensor.dim(1) : tensor.stride(0),
                      tensor.dim(1) / problem.groups());
  };
  const int64_t filter_stride = problem.w.stride(0);
  const int64_t steps = ceil_div(roles.positions, tiling.tile_k);
  MmaParameters parameters{
      .bounds = *pack_bounds(problem),
      .source_strides = image_strides(roles.source),
      .pixel_strides = problem.pass == Pass::kFilterGradient
                           ? image_strides(roles.pixels)
                           : number_strides(roles.pixels, axes_of(problem)),
      .filter_strides =
          strides_of(problem.w, filter_stride, problem.w.dim(0) / problem.groups() * filter_stride),
      .positions = static_cast<int>(roles.positions),
      .pixel_channels = static_cast<int>(roles.columns),
      .source_channels = Divisor::of(roles.channels),
      .column_tiles = Divisor::of(tiling.column_tiles),
      .groups = Divisor::of(problem.groups()),
      .row_tiles =
          Divisor::of(roles.backward ? row_run(problem, tiling, device) : tiling.row_tiles),
      .filter_columns = static_cast<int>(roles.channels * problem.taps()),
      .steps_per_split = static_cast<int>(steps / tiling.splits),
      .long_splits = static_cast<int>(steps % tiling.splits),
      .taps = static_cast<int>(problem.taps())};
  parameters.to_source.weights[0] = parameters.source_strides.outer;
  parameters.to_pixel.weights[0] = parameters.pixel_strides.outer;
  for (int axis = 0; axis < axes_of(problem); ++axis) {
    const WindowAxis& window = parameters.axes[axis] = WindowAxis::of(problem, axis);
    const auto add_axis = [&](PositionWeights& sum, unsigned stride) {
      sum.weights[axis] -= window.positions.value * stride;
      sum.weights[axis + 1] = stride;
    };
    add_axis(parameters.to_source, window.step * parameters.source_strides.axes[axis]);
    add_axis(parameters.to_coordinates, window.step * parameters.bounds.units[axis]);
    add_axis(parameters.to_pixel, window.spacing.value * parameters.pixel_strides.axes[axis]);
    const int64_t phases = window.phases.value;
    parameters.phase_rotations[axis] = (phases - problem.pad[axis] % phases) % phases;
  }
  return parameters;
}

KernelSpec kernel_of(const Convolution& problem, const Epilogue& epilogue,
                     const MmaTiling& tiling) {
  const bool to_filter = problem.pass == Pass::kFilterGradient;
  KernelSpec spec =
      tiling
          .configure(epilogue.kernel("ops/convolution/sm80",
                                     to_filter ? "mma_filter_gradient" : "mma_convolution"))
          .with("AXES", axes_of(problem))
          .with("CHECKS_BOUNDS", pack_bounds(problem)->guards != 0);
  if (to_filter) return spec.with("IS_SPLIT", tiling.splits > 1);
  const WindowRoles roles(problem);
  return prologue_of(problem)
      .configure(spec)
      .with("PASS", static_cast<int>(problem.pass))
      .with("IS_SPACED", roles.backward && !problem.stride.all_equal(1))
      .with("STEPS_ARE_WHOLE", roles.channels % tiling.tile_k == 0);
}

MmaTiling tiling_of(const Convolution& problem, int variant, const DeviceDescription& device) {
  const std::vector<MmaTiling> tilings = rank_mma_tilings(work_of(problem), device);
  return *std::ranges::find(tilings, variant, &MmaTiling::variant);
}

int64_t parts(const Convolution& problem, int variant, const Tensor& /*total*/,
              const DeviceDescription& device) {
  return tiling_of(problem, variant, device).row_tiles * WindowRoles(problem).phases;
}

Launcher prepare(const Convolution& problem, int variant, Gpu& gpu) {
  const MmaTiling tiling = tiling_of(problem, variant, gpu.description());
  const Epilogue epilogue(problem);
  return window_launcher(problem, epilogue, gpu.load(kernel_of(problem, epilogue, tiling)),
                         tiling.launch_shape(), parameters_of(problem, tiling, gpu.description()),
                         tiling.splits, gpu);
}

}  // namespace

const Engine& mma_convolution() {
  static const GpuEngine<Convolution> kEngine({1, "mma_convolution", Tier::kMma}, offer, prepare,
                                              parts);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
