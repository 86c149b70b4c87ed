// Convolutions that read channels-first tensors where they are, on Hopper's matrix-product kernel:
// all passes of a 1x1 filter, and the filter gradient of any window in TF32.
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

// A problem as the matrix-product kernel sees it.
struct Lowering {
  Product product;
  std::vector<Packing> packings;
  std::optional<Convolution> pointwise;
};

// `operands` are the convolution's, for a and b. The result only sets the orientation and the cost.
Product product_of(const Convolution& problem, const Tensor& a, const Tensor& b,
                   std::array<Convolution::Operand, 2> operands) {
  Matmul matmul{.a = a, .b = b};
  matmul.expression = problem.expression;
  matmul.c = Tensor::channels_first(problem.result().type(), matmul.output_dims());
  Product product(matmul);
  for (Product::Factor& factor : product.factors) factor.operand = operands.at(factor.operand);
  product.has_pixel_terms = problem.has_epilogue();
  product.bytes =
      static_cast<double>(problem.x.span_bytes() + problem.w.span_bytes() + problem.y.span_bytes());
  return product;
}

// Each image of the result is the filter times an image of the source.
Lowering lower_to_images(const Convolution& flat) {
  const bool backward = flat.pass == Pass::kDataGradient;
  const Tensor& source = source_of(flat);
  const Tensor filter = matrices(flat.w, backward ? 1 : 0, backward ? 0 : 1);
  const auto times_images = [&](const Tensor& factor) {
    return product_of(flat, factor, matrices(source, 1, 2, source.dim(0), source.stride(0)),
                      {Convolution::kW, source_operand(flat)});
  };
  const Product direct = times_images(filter);
  const Product::Chunks chunks = direct.chunks_of(kPixelFactor);
  if (chunks == Product::Chunks::kKMajor ||
      (chunks == Product::Chunks::kMnMajor && flat.type() != DataType::kFloat32)) {
    return {direct, {}, flat};
  }
  const int64_t pitch = round_up(filter.dim(2), direct.chunk_elements());
  const Tensor copy(flat.type(), filter.dims(), {0, pitch, 1});
  return {times_images(copy), {{Convolution::kW, filter, copy}}, flat};
}

// dw = dy times `windows`, which are pixels by channels, summed over the images. Images that follow
// each other in both need not be told apart.
Product sum_over_images(const Convolution& problem, const Tensor& dy, Tensor windows,
                        int64_t window_stride) {
  const int64_t pixels = dy.dim(2);
  const bool is_seamless = dy.stride(0) == pixels && window_stride == pixels * windows.stride(1);
  const int64_t depth = is_seamless ? dy.dim(0) * pixels : pixels;
  windows = {windows.type(), {1, depth, windows.dim(2)}, windows.strides(), windows.alignment()};
  const Tensor gradient(dy.type(), {1, dy.dim(1), depth}, {0, dy.stride(1), dy.stride(2)},
                        dy.alignment());
  Product product = product_of(problem, gradient, windows, {Convolution::kY, Convolution::kX});
  if (is_seamless) return product;
  product.segments = dy.dim(0);
  for (Product::Factor& factor : product.factors) {
    factor.segment_stride = factor.operand == Convolution::kY ? dy.stride(0) : window_stride;
  }
  return product;
}

// Whether hopper_tf32_filter_gradient.cu can read x.
bool has_windows(const Convolution& problem) {
  return problem.type() == DataType::kFloat32 && has_aligned_pixels(problem.x) &&
         Geometry::obstacle(with_two_or_three_axes(problem)).empty();
}

// It sums whole lines of x's channels.
int64_t padded_channels(const Convolution& problem) {
  return round_up(problem.x.dim(1), line_elements(problem.type()));
}

// Whether a row of its sums is a row of w as it stands.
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
  Product product = sum_over_images(problem, *dy, windows, windows.elements());
  product.most_rows = 128;  // The producer has registers for four panels.
  return Lowering{product, {}, {}};
}

Offer offer(const Convolution& problem, const DeviceDescription& device) {
  if (std::string reason = obstacle_to_wgmma(problem, device); !reason.empty()) return {{}, reason};
  if (problem.groups() != 1) return Offer::decline("there are {} groups", problem.groups());
  const std::optional<Lowering> lowering = lower(problem);
  if (!lowering) {
    return Offer::decline(
        "it needs a 1x1 filter on channels-first planes, or TF32 with only dy channels-first");
  }
  Offer offer = offer_product(lowering->product, device);
  for (Variant& variant : offer.variants) {
    if (!lowering->pointwise && !has_plain_rows(problem)) {
      // Even an unsplit sum passes through the workspace.
      variant.workspace_bytes =
          std::max(variant.workspace_bytes, lowering->product.workspace_bytes(2) / 2);
    }
    variant = with_packings(variant, lowering->packings);
  }
  return offer;
}

// The kernel's rows join w's taps and channels, so a second kernel usually applies the epilogue.
Launcher prepare_windows(const Convolution& given, const Product& product, int variant, Gpu& gpu) {
  const Convolution problem = with_two_or_three_axes(given);
  const Geometry geometry(problem);
  const ProductLaunch planned = plan_product(product, variant, gpu.description());
  std::optional<SplitSum> sum;
  if (planned.splits > 1 || !has_plain_rows(problem)) {
    sum.emplace(Epilogue(given), planned.splits, gpu, padded_channels(problem));
  }
  Convolution joined = problem;
  joined.w = Tensor::channels_last(problem.w.type(), {product.pixels(), product.channels(), 1, 1})
                 .with_alignment(problem.w.alignment());
  const Epilogue first =
      sum ? Epilogue::of_sums(problem.type(), planned.splits * product.pixels(), product.channels())
          : Epilogue(joined, Epilogue::channels_last_order(4));
  const Kernel kernel = gpu.load(
      planned.configure(first.kernel("ops/convolution/sm90", "hopper_tf32_filter_gradient"))
          .with("AXES", problem.spatial_rank()));
  return
      [=, source = geometry.source_mapping(line_elements(problem.type())), shape = geometry.shape(),
       image_pixels = static_cast<int>(product.depth)](const Arguments& run) {
        kernel.launch(planned.shape, run.stream, source.at(run.operands[Convolution::kX]),
                      planned.right.at(run.operands[Convolution::kY]), planned.parameters, shape,
                      image_pixels, first.bind(run));
        if (sum) sum->launch(run);
      };
}

Launcher prepare(const Convolution& problem, int variant, Gpu& gpu) {
  const auto [product, packings, flat] = lower(problem).value();
  if (!flat) return prepare_windows(problem, product, variant, gpu);
  const Epilogue epilogue = problem.pass == Pass::kFilterGradient
                                ? Epilogue(*flat)
                                : Epilogue(*flat, Epilogue::natural_order(3));
  return packing_launcher(packings, prepare_product(product, epilogue, variant, gpu), gpu);
}

}  // namespace

const Engine& planar_convolution() {
  static const GpuEngine<Convolution> kEngine({6, "planar_convolution", Tier::kHopper}, offer,
                                              prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
