#include "cuda/walk/map.h"

namespace glassdnn::cuda {
namespace {

using Box = StridedIndex<kMapOperands>;

// The longest vector that every tensor can move in one access.
int lanes_of(const Box& box, const std::vector<Tensor>& tensors) {
  int lanes = vector_lanes(box, 0, tensors[0]);
  for (int operand = 1; operand < std::ssize(tensors); ++operand) {
    if (box.strides[0][operand] == 0) continue;
    lanes = std::min(lanes, aligned_lanes(box, operand, 0, tensors[operand]));
  }
  return lanes;
}

}  // namespace

// One 16-byte access for each thread keeps the memory busy, and shorter vectors need more in
// flight. Several steps also share the cost of walking the axes.
int steps_for(Indexing indexing, int vector_bytes) {
  if (vector_bytes < kFullAlignment && indexing != Indexing::kWide) return 4;
  return indexing == Indexing::kLinear ? 1 : 2;
}

DataType real_type_of(const std::vector<Tensor>& tensors) {
  const auto needs_fp64 = [](const Tensor& tensor) {
    return tensor.type() == DataType::kFloat64 || tensor.type() == DataType::kInt32;
  };
  return std::ranges::any_of(tensors, needs_fp64) ? DataType::kFloat64 : DataType::kFloat32;
}

Map::Map(KernelSpec spec, const Operands& operands, Gpu& gpu) : spec_(std::move(spec)) {
  std::vector<Tensor> tensors = operands.inputs;
  tensors.insert(tensors.begin(), operands.result);
  OperandStrides<kMapOperands> strides;
  std::ranges::transform(tensors, strides.begin(), &Tensor::strides);
  Dims order = operands.result.strides();
  for (int axis = 0; operands.walks_row_major && axis < order.size(); ++axis) order[axis] = -axis;
  const Box box = strided_index<kMapOperands>(operands.result.dims(), strides, order);
  const int lanes = lanes_of(box, tensors);

  std::string inputs;
  int widest = size_of(operands.result.type());
  for (int operand = 1; operand < std::ssize(tensors); ++operand) {
    const DataType type = tensors[operand].type();
    widest = std::max(widest, size_of(type));
    spec_.with(format("TYPE_{}", operand), type);
    inputs += format("{0}Input<{1},TYPE_{1},{2},{3}>", inputs.empty() ? "" : ",", operand,
                     lanes > 1 && box.strides[0][operand] == 0, rereads(box, operand));
  }

  const VectorPlan plan(box, lanes, widest, operands.least_steps);
  parameters_.walk = plan.walk;
  shape_ = plan.shape();
  kernel_ = gpu.load(plan.define_macros(spec_)
                         .with("RESULT", operands.result.type())
                         .with("REAL", real_type_of(tensors))
                         .with("INPUTS", inputs)
                         .with("ACCUMULATES", operands.accumulates));
}

}  // namespace glassdnn::cuda
