#include <optional>

#include "cuda/engines.h"
#include "cuda/walk/strided_walk.h"
#include "problem/broadcast.h"

namespace glassdnn::cuda::pointwise {
namespace {

enum VariantNumber : uint8_t { kWhole, kSplit };

// y = x summed over every axis but the channels, or `splits` partial sums one after another.
class ChannelSum {
 public:
  ChannelSum(const Tensor& x, const Tensor& y, int64_t splits, Gpu& gpu)
      : kernel_(gpu.load(KernelSpec("cuda/ops/pointwise/general_bias_gradient.cu", "sum_groups")
                             .with("ELEMENT", x.type())
                             .with("SUM_ELEMENT", y.type()))),
        index_(index_of(x, y)),
        shape_(walk_shape(index_)) {
    shape_.grid[1] = splits;
  }

  static GroupedIndex<2> index_of(const Tensor& x, const Tensor& y) {
    return grouped_index<2>(x.dims(), y.dims(), {x.strides(), y.strides()});
  }

  void launch(const void* x, void* y, Blend blend, void* stream) const {
    kernel_.launch(shape_, stream, x, y, blend, index_);
  }

 private:
  Kernel kernel_;
  GroupedIndex<2> index_;
  LaunchShape shape_;
};

// One row of channel sums for each split: enough rows to fill the GPU, if they have enough to do.
Tensor partial_sums(const BiasGradient& problem, const DeviceDescription& device) {
  constexpr int64_t kBlocksPerMultiprocessor = 8;
  constexpr int64_t kLeastTermsPerThread = 32;
  const GroupedIndex<2> index = ChannelSum::index_of(problem.x, problem.y);
  const int64_t terms_per_thread = index.members.count / (kWalkThreads / index.lanes);
  const int64_t splits =
      std::min(terms_per_thread / kLeastTermsPerThread,
               kBlocksPerMultiprocessor * device.multiprocessors / walk_shape(index).grid[0]);
  Dims dims = problem.y.dims();
  dims[0] = std::max<int64_t>(splits, 1);
  return Tensor::channels_first(compute_type_of(problem.x.type()), dims);
}

Offer offer(const BiasGradient& problem, const DeviceDescription& device) {
  const Tensor partials = partial_sums(problem, device);
  if (partials.dim(0) == 1) return Offer::only();
  return {{{kSplit, static_cast<size_t>(partials.span_bytes())}, {kWhole}}, {}};
}

Launcher prepare(const BiasGradient& problem, int variant, Gpu& gpu) {
  std::optional<ChannelSum> split;
  Tensor terms = problem.x;
  if (variant == kSplit) {
    terms = partial_sums(problem, gpu.description());
    split.emplace(problem.x, terms.dense_like(problem.y.dims()), terms.dim(0), gpu);
  }
  const ChannelSum whole(terms, problem.y, 1, gpu);
  return [=, accumulates = problem.accumulates](const Arguments& arguments) {
    const void* x = arguments.operands[BiasGradient::kX];
    if (split) split->launch(x, arguments.workspace, {1, 0}, arguments.stream);
    whole.launch(split ? arguments.workspace : x, arguments.operands[BiasGradient::kY],
                 blend_of<BiasGradient>(arguments, accumulates), arguments.stream);
  };
}

}  // namespace

const Engine& general_bias_gradient() {
  static const GpuEngine<BiasGradient> kEngine({0, "general_bias_gradient", Tier::kGeneral}, offer,
                                               prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::pointwise
