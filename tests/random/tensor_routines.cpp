// Random routines that copy, combine or reduce whole tensors.

#include <algorithm>

#include "base/format.h"
#include "base/math.h"
#include "problem/broadcast.h"
#include "tests/random/cases.h"

namespace glassdnn::tests {
namespace {

Tensor draw_tensor(Dice& dice) {
  Dims dims = dice.image(dice.pick({2, 2, 2, 3}));
  if (dice.chance(0.25)) dims = {dice.extent(100), dice.width(10000), 1, 1};
  return dice.tensor(dice.real_type(), dims);
}

Tensor broadcast_to(Dice& dice, const Tensor& model) {
  return dice.tensor(model.type(), dice.broadcast(model.dims()));
}

template <class Kind>
Case blending_case(Dice& dice, Kind problem) {
  problem.accumulates = dice.chance(0.3);
  return {.problem = problem, .scaled = dice.chance(0.3)};
}

}  // namespace

Case draw(Dice& dice, TensorAdd problem) {
  problem.y = draw_tensor(dice);
  problem.x = broadcast_to(dice, problem.y);
  return blending_case(dice, problem);
}

Case draw(Dice& dice, BiasGradient problem) {
  problem.x = draw_tensor(dice);
  problem.y = dice.tensor(problem.x.type(), per_channel_dims(problem.x));
  return blending_case(dice, problem);
}

Case draw(Dice& dice, Arithmetic problem) {
  using enum Arithmetic::Operation;
  problem.operation = dice.any<Arithmetic::Operation>();
  problem.y = draw_tensor(dice);
  if (problem.operation == kScale) problem.a = problem.y;
  if (problem.operation == kScale || problem.operation == kFill) {
    return {.problem = problem, .scaled = true};
  }
  problem.a = dice.like(problem.y);
  if (problem.uses_b()) problem.b = broadcast_to(dice, problem.y);
  return blending_case(dice, problem);
}

Case draw(Dice& dice, Reduction problem) {
  using enum Reduction::Operation;
  problem.operation = dice.any<Reduction::Operation>();
  problem.x = draw_tensor(dice);
  problem.y = broadcast_to(dice, problem.x);
  problem.indices = problem.chooses() && dice.chance(0.5);
  // Longer products leave the range of fp16.
  const bool multiplies = problem.operation == kMul || problem.operation == kMulNoZeros;
  if (multiplies && problem.terms() > 500) problem.operation = kAdd;
  return blending_case(dice, problem);
}

Case draw(Dice& dice, Transform problem) {
  problem.x = draw_tensor(dice);
  const bool pads = dice.chance(0.2);
  Dims dims = problem.x.dims();
  for (int axis = 0; axis < dims.size(); ++axis) {
    problem.pad.push_back(pads && axis >= 2 ? dice.integer(0, 2) : 0);
    dims[axis] += problem.pad[axis] + (pads ? dice.integer(0, 2) : 0);
  }
  const DataType type = dice.chance(0.3) ? dice.real_type() : problem.x.type();
  problem.y = dice.chance(0.4)   ? dice.tensor(type, dims)
              : dice.chance(0.5) ? Tensor::channels_first(type, dims)
                                 : Tensor::channels_last(type, dims);
  return blending_case(dice, problem);
}

Case draw(Dice& dice, Im2Col problem) {
  const Dims dims = dice.image(2);
  problem.x = dice.tensor(dice.real_type(), dims);
  for (const int64_t extent : problem.x.spatial_dims()) {
    const int64_t pad = dice.integer(0, 2), dilation = dice.pick({1, 1, 2});
    problem.window.push_back(std::min(dice.integer(1, 5), ceil_div(extent + 2 * pad, dilation)));
    problem.stride.push_back(dice.integer(1, 3));
    problem.pad.push_back(pad);
    problem.dilation.push_back(dilation);
  }
  problem.flips = dice.chance(0.3);
  problem.complete();
  return {problem};
}

Case draw(Dice& dice, Dropout problem) {
  problem.direction = dice.any<Direction>();
  problem.x = draw_tensor(dice);
  problem.y = dice.like(problem.x);
  problem.probability = dice.pick({0.0, 0.125, 0.5, 0.5, 1.0});
  return {problem};
}

// A chain over the inputs, of functions that magnify no error much.
Case draw(Dice& dice, Pointwise problem) {
  const Tensor box = draw_tensor(dice);
  const std::string_view real = name_of(compute_type_of(box.type()));
  std::string text = format("x0:{}", real);
  problem.inputs = {box};
  for (int64_t steps = dice.integer(1, 3); steps > 0; --steps) {
    const char* binary = dice.pick({"add", "sub", "mul", "max"});
    const char* unary = dice.pick({"tanh", "sigmoid", "erf"});
    text = format("{}({}({}),x{}:{})", binary, unary, text, problem.inputs.size(), real);
    problem.inputs.push_back(broadcast_to(dice, box));
  }
  problem.expression = Expression::parse(text);
  problem.outputs = {dice.like(box)};
  return {problem};
}

Case draw(Dice& dice, GroupedReduction problem) {
  const DataType type = dice.real_type();
  const int64_t groups = dice.extent(9), columns = dice.width(200);
  problem.operation = dice.any<Reduction::Operation>();
  problem.x = dice.matrices(type, {dice.extent(300), columns});
  problem.y = dice.matrices(compute_type_of(type), {groups, columns});
  problem.offsets = Tensor::channels_first(DataType::kInt32, {groups + dice.pick({0, 1})});
  return {problem};
}

// The reference gets dense tensors, so the ragged one is dense too.
Case draw(Dice& dice, IndexedCopy problem) {
  using enum IndexedCopy::Mode;
  const DataType type = dice.real_type();
  const Dims dims{dice.extent(5), dice.extent(4), dice.extent(50), dice.width(32)};
  const DataType index = dice.pick({DataType::kInt32, DataType::kInt64});
  problem.mode = dice.any<IndexedCopy::Mode>();
  problem.x = dice.matrices(type, dims);
  problem.y = dice.matrices(type, dims);
  if (problem.mode == kPages) {
    const int64_t page = dice.pick({1, 4, 16});
    problem.x = dice.matrices(type, {dice.extent(10), dims[1], page, dims[3]});
    problem.table = dice.matrices(index, {dims[0], 1, ceil_div(dims[2], page), 1});
    problem.lengths = Tensor::channels_first(index, {dims[0]});
  } else {
    (problem.mode == kPack ? problem.y : problem.x) = Tensor::channels_first(type, dims);
    problem.offsets = Tensor::channels_first(DataType::kInt64, {dims[0] + 1});
  }
  return {problem};
}

}  // namespace glassdnn::tests
