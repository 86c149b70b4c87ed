#include <algorithm>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/attention/common/coarse_rows.h"
#include "cuda/ops/attention/common/row_terms.h"

namespace glassdnn::cuda::attention {
namespace {

// As in general_attention.cu.
constexpr int kWarps = 4;
constexpr int kChunk = 128;

// The grid is capped, and warps loop over the remaining items.
LaunchShape shape_for(int64_t items) {
  constexpr int64_t kMostBlocks = 1 << 20;
  return {.grid = {std::min(ceil_div(items, kWarps), kMostBlocks), 1, 1}, .threads = kWarps * 32};
}

LaunchShape shape_for(const Tensor& result) {
  return shape_for(result.elements() / result.dim(3) * ceil_div(result.dim(3), kChunk));
}

Offer offer(const Attention& problem, const DeviceDescription& /*device*/) {
  return Offer::only(problem.is_backward() ? RowTermsStep::workspace_bytes(problem) : 0);
}

Launcher prepare_backward(const Attention& problem, KernelSpec spec, Gpu& gpu) {
  spec.with("DBIAS", problem.dbias.present() ? problem.dbias.type() : problem.type());
  const RowTermsStep row_terms(problem, gpu);
  const CoarseRowsStep coarse_rows(problem, gpu);
  const Kernel of_queries = gpu.load(spec.sibling("general_query_gradient"));
  const Kernel of_keys = gpu.load(spec.sibling("general_key_gradient"));
  const Kernel of_bias = gpu.load(spec.sibling("general_bias_gradient"));
  return [=](const Arguments& arguments) {
    const AttentionParameters parameters = parameters_of(problem, arguments);
    void* const terms = arguments.workspace;
    row_terms.launch(parameters, arguments);
    of_queries.launch(shape_for(problem.dq), arguments.stream, parameters, terms);
    of_keys.launch(shape_for(problem.dk), arguments.stream, parameters, terms, false);
    of_keys.launch(shape_for(problem.dv), arguments.stream, parameters, terms, true);
    if (problem.dbias.present()) {
      of_bias.launch(shape_for(problem.dbias.elements()), arguments.stream, parameters, terms,
                     bias_gradient_shape(problem, 1, 1));
    }
    coarse_rows.launch(parameters, arguments);
  };
}

Launcher prepare_overlong(const Attention& problem, const KernelSpec& spec, Gpu& gpu) {
  constexpr int64_t kResidentWarps = 16;
  const LaunchShape shape = shape_for(kResidentWarps * gpu.description().multiprocessors);
  return [=, kernel = gpu.load(spec.sibling("general_overlong"))](const Arguments& arguments) {
    AttentionParameters parameters = parameters_of(problem, arguments);
    parameters.queries = Attention::kExtentLimit;
    kernel.launch(shape, arguments.stream, parameters, static_cast<int>(problem.only_above));
  };
}

Launcher prepare(const Attention& problem, int /*variant*/, Gpu& gpu) {
  const KernelSpec spec = attention_kernel("cuda/ops/attention/general/general_attention.cu",
                                           "general_forward", problem)
                              .with("BACKWARD", problem.is_backward());
  if (problem.is_backward()) return prepare_backward(problem, spec, gpu);
  if (problem.only_above > 0) return prepare_overlong(problem, spec, gpu);
  return [=, kernel = gpu.load(spec)](const Arguments& arguments) {
    kernel.launch(shape_for(problem.o), arguments.stream, parameters_of(problem, arguments));
  };
}

}  // namespace

const Engine& general_attention() {
  static const GpuEngine<Attention> kEngine({0, "general_attention", Tier::kGeneral}, offer,
                                            prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::attention
