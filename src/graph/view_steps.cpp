#include "graph/view_steps.h"

#include <utility>

namespace glassdnn::graph {
namespace {

// Strides that give the elements of `from`, counted in `from_order`, the extents of `to`, counted
// in `to_order`. Empty if two axes would have to merge that are not neighbours in memory.
Dims strides_of_view(const Tensor& from, const Dims& from_order, const Tensor& to,
                     const Dims& to_order) {
  Dims strides = Dims::filled(to.rank(), 0);
  // What is left of a run of evenly spaced elements, which axes take from the innermost on.
  int64_t run = 1, step = 0;
  int next = from.rank() - 1;
  for (int place = to.rank() - 1; place >= 0; --place) {
    const int axis = static_cast<int>(to_order[place]);
    while (run % to.dim(axis) != 0) {
      const int source = static_cast<int>(from_order[next--]);
      if (from.dim(source) == 1) continue;
      if (run == 1) step = from.stride(source);
      if (from.stride(source) != step * run) return {};
      run *= from.dim(source);
    }
    strides[axis] = step;
    step *= to.dim(axis);
    run /= to.dim(axis);
  }
  return strides;
}

Dims counting_order(const ReshapeNode& node, const Tensor& tensor) {
  if (!node.is_logical) return axis_order(tensor);
  Dims row_major;
  while (row_major.size() < tensor.rank()) row_major.push_back(row_major.size());
  return row_major;
}

void give(const Value& y, const Place& view, bool is_overwritten, ProgramBuilder& program) {
  if (y.is_virtual() && !is_overwritten) return program.alias(y, view);
  program.copy(view, program.write(y));
}

// `count` elements of each row, from `first` on.
Place columns(const Place& place, int64_t first, int64_t count) {
  Dims dims = place.tensor.dims();
  dims[3] = count;
  return place.view(dims, place.tensor.strides(), first * place.tensor.stride(3));
}

}  // namespace

Dims strides_of_view(const ReshapeNode& node) {
  const Tensor &x = node.x.tensor, &y = node.y.tensor;
  return strides_of_view(x, counting_order(node, x), y, counting_order(node, y));
}

void add_steps(const ReshapeNode& node, bool is_overwritten, ProgramBuilder& program) {
  const Dims from = counting_order(node, node.x.tensor), to = counting_order(node, node.y.tensor);
  Place x = program.read(node.x);
  if (is_overwritten || strides_of_view(x.tensor, from, node.y.tensor, to).empty()) {
    const Place dense = program.temporary(dense_in_order(node.x.type(), node.x.dims(), from));
    program.copy(std::exchange(x, dense), dense);
  }
  give(node.y, x.view(node.y.dims(), strides_of_view(x.tensor, from, node.y.tensor, to)), false,
       program);
}

void add_steps(const TransposeNode& node, bool is_overwritten, ProgramBuilder& program) {
  const Place x = program.read(node.x);
  Dims strides;
  for (const int64_t axis : node.permutation)
    strides.push_back(x.tensor.stride(static_cast<int>(axis)));
  give(node.y, x.view(node.y.dims(), strides), is_overwritten, program);
}

void add_steps(const SliceNode& node, bool is_overwritten, ProgramBuilder& program) {
  const Place x = program.read(node.x);
  Dims strides = x.tensor.strides();
  int64_t first = 0;
  for (int axis = 0; axis < strides.size(); ++axis) {
    first += node.start[axis] * strides[axis];
    strides[axis] *= node.y.dims()[axis] > 1 ? node.step[axis] : 0;
  }
  give(node.y, x.view(node.y.dims(), strides, first), is_overwritten, program);
}

void add_steps(const LengthsNode& node, ProgramBuilder& program) {
  const Place totals = program.read(node.totals);
  const auto from = [&](int64_t entry) {
    return totals.view(node.y.dims(), totals.tensor.strides(), entry * totals.tensor.stride(0));
  };
  const DataType type = held_type_of(node.totals.type());
  ExpressionBuilder builder;
  const int length =
      builder.apply(Operator::kSub, type, {builder.input(0, type), builder.input(1, type)});
  program.add(
      pointwise_draft(builder.finish({length}), {from(1), from(0)}, {program.write(node.y)}));
}

// All samples and heads share the sines and cosines, so a small step computes those first.
void add_steps(const RopeNode& node, ProgramBuilder& program) {
  using enum Operator;
  const DataType real = compute_type_of(node.x.type());
  const int64_t half = node.width / 2, fixed = node.x.dims()[3] - node.width;
  const Place x = program.read(node.x), angles = program.read(node.angles);
  const Place y = program.write(node.y);
  const Tensor table = Tensor::channels_first(real, {1, 1, node.x.dims()[2], half});
  const Place cosines = program.temporary(table), sines = program.temporary(table);

  ExpressionBuilder f;
  const auto add = [&](const std::vector<int>& results, const std::vector<Place>& inputs,
                       const std::vector<Place>& outputs) {
    Draft draft = pointwise_draft(f.finish(results), inputs, outputs);
    draft.step.scalars[0] = node.scale;
    draft.step.scalars[1] = node.direction == Direction::kForward ? node.scale : -node.scale;
    program.add(std::move(draft));
  };
  const auto times = [&](int a, int b) { return f.apply(kMul, real, {a, b}); };
  const int first = f.input(0, real), scale = f.scalar(0, real);
  add({times(f.apply(kCos, real, {first}), scale),
       times(f.apply(kSin, real, {first}), f.scalar(1, real))},
      {angles.view(table.dims(), {0, 0, angles.tensor.stride(0), angles.tensor.stride(3)})},
      {cosines, sines});

  const int low = first, high = f.input(1, real), cosine = f.input(2, real),
            sine = f.input(3, real);
  add({f.apply(kSub, real, {times(low, cosine), times(high, sine)}),
       f.apply(kAdd, real, {times(high, cosine), times(low, sine)})},
      {columns(x, fixed, half), columns(x, fixed + half, half), cosines, sines},
      {columns(y, fixed, half), columns(y, fixed + half, half)});
  if (fixed > 0) add({times(first, scale)}, {columns(x, 0, fixed)}, {columns(y, 0, fixed)});
}

}  // namespace glassdnn::graph
