#include "cuda/engines.h"
#include "cuda/ops/reduction/parameters.h"
#include "cuda/walk/strided_walk.h"
#include "cuda/walk/teams.h"
#include "problem/arithmetic.h"

namespace glassdnn::cuda::reduction {
namespace {

using Lines = ReductionLines;

struct Schedule {
  Lines shape{};
  int vector_size = 1;
  bool across = false;
  int axes = 1;

  int64_t vectors() const {
    return shape.extent / (shape.peels ? vector_size : 1) * shape.outer.count;
  }
  int64_t blocks() const {
    return ceil_div(shape.lines.count, kReductionThreads / shape.team.size);
  }
};

// Whether vectors along the first axis are all aligned, given that the first one is.
template <int kOperands>
bool keeps_alignment(const StridedIndex<kOperands>& index, int first_axis, int vector_size) {
  for (int axis = first_axis; axis < index.rank; ++axis) {
    if (index.strides[axis][Lines::kX] % vector_size != 0) return false;
  }
  return true;
}

// Makes the first axis count vectors, if they all are whole and aligned.
template <int kOperands, class Other>
bool vectorize(StridedIndex<kOperands>& index, const Other& other, int vector_size,
               Offsets<3>& within) {
  if (index.rank == 0 || index.strides[0][Lines::kX] != 1 || index.extents[0] % vector_size != 0 ||
      !keeps_alignment(index, 1, vector_size) || !keeps_alignment(other, 0, vector_size)) {
    return false;
  }
  index.count /= vector_size;
  index.extents[0] /= vector_size;
  for (int operand = 0; operand < kOperands; ++operand) {
    within.of[operand] = index.strides[0][operand];
    index.strides[0][operand] *= vector_size;
  }
  return true;
}

Schedule lay_out(const Reduction& problem) {
  constexpr int kLeastPeeledVectors = 32;
  const Tensor &x = problem.x, &y = problem.y;
  Dims term_dims = x.dims();
  for (int axis = 0; axis < x.rank(); ++axis) term_dims[axis] /= y.dim(axis);
  // Without indices, these strides are left out, so that axes adjacent in memory can merge.
  const auto numbers = [&](const Dims& dims) {
    return problem.indices ? Tensor::channels_first(x.type(), dims).strides() : Dims{};
  };
  Schedule schedule;
  Lines& shape = schedule.shape;
  shape.lines = strided_index<3>(y.dims(), {x.strides(), numbers(y.dims()), y.strides()});
  StridedIndex<2> terms = strided_index<2>(term_dims, {x.strides(), numbers(term_dims)});
  schedule.across = terms.rank == 0 || (shape.lines.rank > 0 && shape.lines.strides[0][Lines::kX] <
                                                                    terms.strides[0][Lines::kX]);

  // Each result of a vector needs registers, so vectors of 8-bit elements are limited to 8.
  const int vector_size = std::min(kFullAlignment / size_of(x.type()), 8);
  if (x.alignment() == kFullAlignment &&
      (schedule.across ? vectorize(shape.lines, terms, vector_size, shape.within_vector)
                       : vectorize(terms, shape.lines, vector_size, shape.within_vector))) {
    schedule.vector_size = vector_size;
  } else if (!schedule.across && terms.rank == 1 && terms.strides[0][Lines::kX] == 1 &&
             terms.count >= int64_t{kLeastPeeledVectors} * vector_size) {
    schedule.vector_size = vector_size;
    shape.peels = true;
    shape.within_vector = {{1, 1, 0}};
    terms.strides[0][Lines::kX] = terms.strides[0][Lines::kNumber] = vector_size;
  }

  schedule.axes = std::clamp(terms.rank, 1, 3);
  shape.extent = terms.rank == 0 ? 1 : terms.extents[0];
  shape.strides = {{terms.strides[0][Lines::kX], terms.strides[0][Lines::kNumber]}};
  shape.outer.count = terms.count / shape.extent;
  for (int axis = 1; axis < terms.rank; ++axis, ++shape.outer.rank) {
    shape.outer.extents[axis - 1] = terms.extents[axis];
    std::ranges::copy(terms.strides[axis], shape.outer.strides[axis - 1]);
  }
  return schedule;
}

Schedule schedule_of(const Reduction& problem, const DeviceDescription& device) {
  constexpr int kWarp = 32;
  constexpr int kVectorsPerThread = 8;
  Schedule schedule = lay_out(problem);
  Lines& shape = schedule.shape;
  const int64_t vectors = schedule.vectors();
  const int64_t filling_blocks = int64_t{4} * device.multiprocessors;
  if (schedule.across) {
    // Neighbouring threads take neighbouring lines, and share a line only to fill the GPU.
    const int64_t to_fill = 2 * filling_blocks * kReductionThreads / shape.lines.count;
    const int most = kReductionThreads / power_of_two_for(shape.lines.count, 1, kWarp);
    const int size = power_of_two_for(std::min(to_fill, vectors / 4), 1, most);
    shape.team = {kReductionThreads / size, size};
  } else {
    const int least = shape.peels ? 2 * schedule.vector_size : power_of_two_for(vectors / 4, 1, 4);
    shape.team = {1,
                  power_of_two_for(ceil_div(vectors, kVectorsPerThread), least, kReductionThreads)};
  }
  const int64_t worthwhile = vectors / shape.team.size / kVectorsPerThread;
  shape.pieces = static_cast<int>(
      std::max<int64_t>(std::min(filling_blocks / schedule.blocks(), worthwhile), 1));
  return schedule;
}

Offer offer(const Reduction& problem, const DeviceDescription& device) {
  const int64_t pieces = schedule_of(problem, device).shape.pieces;
  const int partial_bytes = size_of(compute_type_of(problem.x.type())) * (problem.indices ? 2 : 1);
  return Offer::only(pieces == 1 ? 0 : problem.y.elements() * pieces * partial_bytes);
}

Launcher prepare(const Reduction& problem, int /*variant*/, Gpu& gpu) {
  const Schedule schedule = schedule_of(problem, gpu.description());
  const Lines& shape = schedule.shape;
  const KernelSpec spec = KernelSpec("cuda/ops/reduction/general_reduction.cu", "reduce_lines")
                              .with("ELEMENT", problem.x.type())
                              .with("RESULT_ELEMENT", problem.y.type())
                              .with("OPERATION", static_cast<int64_t>(problem.operation))
                              .with("INDICES", problem.indices)
                              .with("PROPAGATES_NAN", problem.chooses() && problem.propagates_nan)
                              .with("VECTOR", schedule.vector_size)
                              .with("ACROSS", schedule.across && schedule.vector_size > 1)
                              .with("AXES", schedule.axes);
  const Kernel reduce = gpu.load(spec);
  const Kernel merge = gpu.load(spec.sibling("reduce_pieces"));
  const LaunchShape launch{.grid = {schedule.blocks(), shape.pieces, 1},
                           .threads = kReductionThreads};
  const PieceTable table = piece_table(problem.y.elements(), shape.pieces);
  return [=, terms = problem.terms(),
          accumulates = problem.accumulates](const Arguments& arguments) {
    const auto& data = arguments.operands;
    const ReductionOperands operands{
        data[Reduction::kX], data[Reduction::kY], static_cast<unsigned*>(data[Reduction::kIndices]),
        arguments.workspace, blend_of<Reduction>(arguments, accumulates)};
    reduce.launch(launch, arguments.stream, operands, shape, terms);
    if (shape.pieces > 1)
      merge.launch(merging_shape(table), arguments.stream, operands, shape, terms, table);
  };
}

}  // namespace

const Engine& general_reduction() {
  static const GpuEngine<Reduction> kEngine({0, "general_reduction", Tier::kGeneral}, offer,
                                            prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::reduction
