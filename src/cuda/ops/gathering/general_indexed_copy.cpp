#include "cuda/engines.h"
#include "cuda/ops/gathering/coordinates.h"
#include "cuda/ops/gathering/parameters.h"
#include "cuda/walk/strided_walk.h"
#include "problem/indexed_copy.h"

namespace glassdnn::cuda::gathering {
namespace {

using Mode = IndexedCopy::Mode;

IndexedCopyParameters parameters_of(const IndexedCopy& problem) {
  const bool is_paged = problem.mode == Mode::kPages;
  const Tensor& plain = problem.mode == Mode::kPack ? problem.x : problem.y;
  const Tensor& indexed = problem.ragged();
  const int axis = is_paged ? 2 : problem.sequence_axis();
  Dims strides = indexed.strides();
  strides[0] = 0;
  if (is_paged) strides[axis] = 0;
  IndexedCopyParameters p{
      .walk = strided_index<IndexedCopyParameters::kPlaces>(
          plain.dims(), {plain.strides(), strides, coordinate_strides(plain.rank(), 0),
                         coordinate_strides(plain.rank(), axis)}),
      .position_stride = indexed.stride(axis),
      .sample_stride = (is_paged ? problem.table : problem.offsets).stride(0),
      .multiplier = problem.multiplier};
  if (!is_paged) return p;
  p.entry_stride = problem.table.stride(2);
  p.length_stride = problem.lengths.stride(0);
  p.page_stride = problem.x.stride(0);
  p.entries = problem.table.dim(2);
  p.pages = problem.x.dim(0);
  p.page_size = problem.x.dim(2);
  return p;
}

Launcher prepare(const IndexedCopy& problem, int /*variant*/, Gpu& gpu) {
  const bool is_paged = problem.mode == Mode::kPages;
  const Kernel kernel =
      gpu.load(KernelSpec("cuda/ops/gathering/general_indexed_copy.cu", "indexed_copy")
                   .with("BYTES", size_of(problem.x.type()))
                   .with("PAGED", is_paged)
                   .with("PACKS", problem.mode == Mode::kPack)
                   .with("INDEX", (is_paged ? problem.table : problem.offsets).type())
                   .with("LENGTH", is_paged ? problem.lengths.type() : DataType::kInt32));
  const int list = is_paged ? IndexedCopy::kTable : IndexedCopy::kOffsets;
  return [kernel, list, p = parameters_of(problem)](const Arguments& arguments) {
    const auto& data = arguments.operands;
    kernel.launch(walk_shape(p.walk), arguments.stream, p, data[IndexedCopy::kX],
                  data[IndexedCopy::kY], data[list], data[IndexedCopy::kLengths]);
  };
}

}  // namespace

const Engine& general_indexed_copy() {
  static const GpuEngine<IndexedCopy> kEngine({0, "general_indexed_copy", Tier::kGeneral},
                                              offer_always<IndexedCopy>, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::gathering
