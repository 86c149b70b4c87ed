// Convolutions that read channels-first tensors where they are, on Hopper's GEMM kernel: all passes
// of a 1x1 filter, and the filter gradient of any window in TF32.
#include <algorithm>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/gemm/relayout/packing.h"
#include "cuda/ops/convolution/common/planes.h"
#include "cuda/ops/convolution/sm90/hopper_common.h"
#include "cuda/ops/convolution/sm90/hopper_geometry.h"

namespace glassdnn::cuda::convolution {
namespace {

using namespace hopper;
using Pass = Convolution::Pass;

// The matrices of `rows` by `columns`, which are axes of `tensor`, behind a batch axis.
Tensor matrices(const Tensor& tensor, int rows, int columns, int64_t count = 1,
                int64_t stride = 0) {
  return {tensor.type(),
          {count, tensor.dim(rows), tensor.dim(columns)},
          {stride, tensor.stride(rows), tensor.stride(columns)},
          tensor.alignment()};
}

// A problem as the GEMM kernel sees it.
struct Lowering {
  Gemm gemm;
  std::vector<Packing> packings;
  std::optional<Convolution> pointwise;
};

// `ids` are the convolution's, for a and b. The result only sets the orientation and the cost.
Gemm gemm_of(const Convolution& problem, const Tensor& a, const Tensor& b,
             std::array<Convolution::Operand, 2> ids) {
  Matmul matmul{.a = a, .b = b};
  matmul.expression = problem.expression;
  matmul.c = Tensor::channels_first(problem.result().type(), matmul.output_dims());
  Gemm gemm(matmul);
  for (Gemm::Operand& operand : gemm.operands) operand.id = ids.at(operand.id);
  gemm.has_pixel_terms = problem.has_epilogue();
  gemm.bytes =
      static_cast<double>(problem.x.span_bytes() + problem.w.span_bytes() + problem.y.span_bytes());
  return gemm;
}

// Each image of the result is the filter times an image of the source.
Lowering lower_to_images(const Convolution& flat) {
  const bool backward = flat.pass == Pass::kDataGradient;
  const Tensor& source = source_of(flat);
  const Tensor filter = matrices(flat.w, backward ? 1 : 0, backward ? 0 : 1);
  const auto times_images = [&](const Tensor& operand) {
    return gemm_of(flat, operand, matrices(source, 1, 2, source.dim(0), source.stride(0)),
                   {Convolution::kW, flat.first_factor()});
  };
  const Gemm direct = times_images(filter);
  const Gemm::Layout layout = direct.layout_of(kMOperand);
  if (layout == Gemm::Layout::kKMajor ||
      (layout == Gemm::Layout::kMnMajor && flat.type() != DataType::kFloat32)) {
    return {direct, {}, flat};
  }
  const int64_t pitch = round_up(filter.dim(2), direct.vector_elements());
  const Tensor copy(flat.type(), filter.dims(), {0, pitch, 1});
  return {times_images(copy), {{Convolution::kW, filter, copy}}, flat};
}

// dw = dy times `windows`, which are pixels by channels, summed over the images. If the images are
// contiguous in both, K needs only one segment.
Gemm sum_over_images(const Convolution& problem, const Tensor& dy, Tensor windows,
                     int64_t window_stride) {
  const int64_t pixels = dy.dim(2);
  const bool is_seamless = dy.stride(0) == pixels && window_stride == pixels * windows.stride(1);
  const int64_t size_k = is_seamless ? dy.dim(0) * pixels : pixels;
  windows = {windows.type(), {1, size_k, windows.dim(2)}, windows.strides(), windows.alignment()};
  const Tensor gradient(dy.type(), {1, dy.dim(1), size_k}, {0, dy.stride(1), dy.stride(2)},
                        dy.alignment());
  Gemm gemm = gemm_of(problem, gradient, windows, {Convolution::kY, Convolution::kX});
  if (is_seamless) return gemm;
  gemm.segments = dy.dim(0);
  for (Gemm::Operand& operand : gemm.operands) {
    operand.segment_stride = operand.id == Convolution::kY ? dy.stride(0) : window_stride;
  }
  return gemm;
}

// Whether hopper_tf32_filter_gradient.cu can read x.
bool has_windows(const Convolution& problem) {
  return problem.type() == DataType::kFloat32 && has_aligned_pixels(problem.x) &&
         Geometry::why_unsupported(with_two_or_three_axes(problem)).empty();
}

// That kernel pads x's channels to whole lines.
int64_t padded_channels(const Convolution& problem) {
  return round_up(problem.x.dim(1), line_elements(problem.type()));
}

// Whether its rows of accumulators have w's own layout, so that it can store them directly.
bool has_plain_rows(const Convolution& problem) {
  return problem.w.is_channels_last() && padded_channels(problem) == problem.x.dim(1) &&
         !problem.has_epilogue();
}

std::optional<Lowering> lower(const Convolution& problem) {
  constexpr int64_t kLeastPixels = 32;
  if (const auto flat = as_pointwise(problem); flat && flat->x.dim(2) >= kLeastPixels) {
    if (problem.pass != Pass::kFilterGradient) {
      return is_planar(source_of(*flat)) ? std::optional(lower_to_images(*flat)) : std::nullopt;
    }
    if (is_planar(flat->x) && is_planar(flat->y) && flat->w.dim(1) > 1) {
      return Lowering{
          sum_over_images(problem, flat->y, matrices(flat->x, 2, 1), flat->x.stride(0)), {}, flat};
    }
  }
  const std::optional<Tensor> dy = flattened(problem.y);
  if (problem.pass != Pass::kFilterGradient || !has_windows(problem) || !dy || !is_planar(*dy))
    return std::nullopt;
  // As if im2col had written its matrix out.
  const Tensor windows = Tensor::channels_first(
      problem.type(), {1, dy->dim(2), problem.taps() * padded_channels(problem)});
  Gemm gemm = sum_over_images(problem, *dy, windows, windows.elements());
  gemm.most_rows = 128;  // The producer has registers for four panels.
  return Lowering{gemm, {}, {}};
}

Offer offer(const Convolution& problem, const DeviceDescription& device) {
  if (std::string reason = why_unsupported_in_any_layout(problem, device); !reason.empty())
    return {{}, reason};
  if (problem.groups() != 1) return Offer::decline("there are {} groups", problem.groups());
  const std::optional<Lowering> lowering = lower(problem);
  if (!lowering) {
    return Offer::decline(
        "it needs a 1x1 filter on channels-first planes, or TF32 with only dy channels-first");
  }
  Offer offer = offer_gemm(lowering->gemm, device);
  for (Variant& variant : offer.variants) {
    if (!lowering->pointwise && !has_plain_rows(problem)) {
      // Even without split-K, the result passes through the workspace.
      variant.workspace_bytes =
          std::max(variant.workspace_bytes, lowering->gemm.workspace_bytes(2) / 2);
    }
    variant = with_packings(variant, lowering->packings);
  }
  return offer;
}

// The kernel's rows join w's taps and channels, so a second kernel usually applies the epilogue.
Launcher prepare_windows(const Convolution& given, const Gemm& gemm, int variant, Gpu& gpu) {
  const Convolution problem = with_two_or_three_axes(given);
  const Geometry geometry(problem);
  const GemmLaunch planned = plan_gemm(gemm, variant, gpu.description());
  std::optional<SplitKReduction> reduction;
  if (planned.splits > 1 || !has_plain_rows(problem)) {
    reduction.emplace(Epilogue(given), planned.splits, gpu, padded_channels(problem));
  }
  Convolution joined = problem;
  joined.w = Tensor::channels_last(problem.w.type(), {gemm.m(), gemm.n(), 1, 1})
                 .with_alignment(problem.w.alignment());
  const Epilogue first =
      reduction ? Epilogue::of_partials(problem.type(), planned.splits * gemm.m(), gemm.n())
                : Epilogue(joined, Epilogue::channels_last_order(4));
  const Kernel kernel =
      gpu.load(configured(first.kernel("ops/convolution/sm90", "hopper_tf32_filter_gradient"),
                          planned.config)
                   .with("AXES", problem.spatial_rank()));
  const SkeletonBinder skeleton(planned.shape, planned.parameters.tiles);
  return [=, source = geometry.source_mapping(line_elements(problem.type())),
          shape = geometry.shape(), image_pixels = static_cast<int>(gemm.k)](const Arguments& run) {
    kernel.launch(planned.shape, run.stream, source.at(run.operands[Convolution::kX]),
                  planned.right.at(run.operands[Convolution::kY]), planned.parameters, shape,
                  image_pixels, first.bind(run), skeleton(kernel, run));
    if (reduction) reduction->launch(run);
  };
}

Launcher prepare(const Convolution& problem, int variant, Gpu& gpu) {
  const auto [gemm, packings, flat] = lower(problem).value();
  if (!flat) return prepare_windows(problem, gemm, variant, gpu);
  const Epilogue epilogue = problem.pass == Pass::kFilterGradient
                                ? Epilogue(*flat)
                                : Epilogue(*flat, Epilogue::natural_order(3));
  return packing_launcher(packings, prepare_gemm(gemm, epilogue, variant, gpu), gpu);
}

}  // namespace

const Engine& planar_convolution() {
  static const GpuEngine<Convolution> kEngine({6, "planar_convolution", Tier::kHopper}, offer,
                                              prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
