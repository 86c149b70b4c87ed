// Random convolutions and matrix products.

#include <algorithm>

#include "base/format.h"
#include "problem/broadcast.h"
#include "tests/random/cases.h"

namespace glassdnn::tests {
namespace {

// The functions hardly magnify an error of the sum, so the product's tolerance holds.
void draw_epilogue(Dice& dice, Fusion& fusion, const Tensor& result) {
  const DataType type = compute_type_of(result.type());
  const std::string text =
      format(fmt::runtime(dice.pick({"add(sum:{0},x0:{0})", "gelu(add(sum:{0},x0:{0}))",
                                     "t0=add(sum:{0},x0:{0});tanh(t0);t0"})),
             name_of(type));
  fusion.expression = Expression::parse(text);
  const Dims dims = dice.broadcast(result.dims());
  fusion.inputs = {dice.tensor(dice.pick({type, result.type()}), dims)};
  if (fusion.expression.results().size() > 1) fusion.side_outputs = {dice.like(result)};
}

// The prologue keeps small integers exact, and the factor's size.
void draw_prologue_and_total(Dice& dice, Fusion& fusion, const Tensor& factor,
                             const Tensor& result) {
  const DataType type = compute_type_of(result.type());
  const auto vector_of = [&](const Tensor& tensor) {
    Dims dims = Dims::filled(tensor.rank(), 1);
    const int axis = static_cast<int>(axis_order(tensor)[tensor.rank() - 1]);
    dims[axis] = tensor.dim(axis);
    return dice.tensor(type, dice.chance(0.7) ? dims : dice.broadcast(tensor.dims()));
  };
  if (dice.chance(0.6)) {
    fusion.prologue = Expression::parse(format("max(x0:{0},x1:{0})", name_of(type)));
    fusion.prologue_inputs = {vector_of(factor)};
  }
  if (dice.chance(0.6)) {
    fusion.expression = Expression::parse(format("sum:{0};sum:{0}", name_of(type)));
    fusion.side_outputs = {vector_of(result)};
  }
}

struct Channels {
  int64_t groups, inputs, outputs;  // The last two are those of one group.
};

Channels draw_channels(Dice& dice) {
  const int64_t narrow = dice.pick({2, 3, 4, 8, 16, 32, 64, 72});
  switch (dice.integer(0, 9)) {
    case 0:
    case 1:
      return {dice.width(96), 1, dice.pick({1, 1, 1, 2, 3})};
    case 2:
      return {dice.extent(16), narrow, narrow};
    case 3:
      return {dice.extent(4), dice.width(40), dice.width(40)};
    case 4:
      return {1, dice.integer(1, 8), dice.width(128)};
    case 5:
      return {1, dice.width(128), dice.integer(1, 8)};
    default:
      return {1, dice.width(160), dice.width(160)};
  }
}

// Gives the window's parameters to `problem`, and appends an extent to `x` and to `w`.
void draw_axes(Dice& dice, Convolution& problem, Dims& x, Dims& w) {
  const int64_t axes = dice.pick({1, 2, 2, 2, 2, 3});
  // Most layers of real networks treat all axes alike.
  const bool is_regular = dice.chance(0.55);
  const int64_t usual_taps = dice.pick({1, 1, 3, 3, 3, 5, 7});
  const int64_t usual_stride = dice.pick({1, 1, 1, 2});
  for (const int64_t extent : dice.image(axes).from(2)) {
    int64_t taps = usual_taps, stride = usual_stride, dilation = 1, pad = taps / 2;
    if (!is_regular) {
      taps = dice.stretched(dice.pick({1, 2, 3, 3, 4, 5, 7, 14, 31}));
      stride = dice.chance(0.15) ? taps : dice.stretched(dice.pick({1, 1, 2, 2, 3, 5}));
      dilation = dice.stretched(dice.pick({1, 1, 1, 2, 3, 12}));
      pad = dice.chance(0.3) ? 0 : dice.stretched(dice.integer(0, taps + 1));
    }
    const int64_t pad_end = dice.chance(0.1) ? dice.integer(0, taps) : pad;
    x.push_back(std::max(extent, (taps - 1) * dilation + 1 - pad - pad_end));
    w.push_back(taps);
    problem.stride.push_back(stride);
    problem.dilation.push_back(dilation);
    problem.pad.push_back(pad);
    problem.pad_end.push_back(pad_end);
  }
}

}  // namespace

Case draw(Dice& dice, Convolution problem) {
  const DataType type = dice.chance(0.03) ? DataType::kInt8 : dice.real_type();
  const auto [groups, inputs, outputs] = draw_channels(dice);
  Dims x{dice.extent(8), groups * inputs};
  Dims w{groups * outputs, inputs};
  draw_axes(dice, problem, x, w);
  problem.pass = dice.any<Convolution::Pass>();
  const auto tensor = [&](Convolution::Operand operand, const Dims& dims) {
    const bool is_wide = is_integer(type) && operand == problem.result_operand();
    return dice.tensor(is_wide ? DataType::kInt32 : type, dims);
  };
  problem.x = tensor(Convolution::kX, x);
  problem.w = tensor(Convolution::kW, w);
  problem.y = tensor(Convolution::kY, problem.output_dims());
  if (is_integer(type)) return {problem};
  problem.flips = dice.chance(0.1);
  problem.allows_tf32 = type == DataType::kFloat32 && dice.chance(0.5);

  const Tensor& result = problem.result();
  const int64_t ending = dice.integer(0, 9);
  if (ending == 0) problem.addend = result;
  if (ending == 1) draw_epilogue(dice, problem, result);
  if (ending == 3)
    draw_prologue_and_total(dice, problem, problem.tensor(problem.first_factor()), result);
  if (ending == 2 && problem.pass == Convolution::Pass::kForward) {
    problem.bias = dice.tensor(type, per_channel_dims(result));
    if (dice.chance(0.5)) problem.addend = dice.like(result);
    if (dice.chance(0.7)) problem.activation.kind = ActivationFunction::Kind::kRelu;
  }
  const bool suits_legacy = ending != 1 && ending != 3 && problem.pad == problem.pad_end &&
                            (problem.w.is_channels_first() || problem.w.is_channels_last());
  return {.problem = problem,
          .route = suits_legacy && dice.chance(0.15) ? runner::Route::kLegacy
                                                     : runner::Route::kFramework,
          .scaled = dice.chance(0.2)};
}

Case draw(Dice& dice, Matmul problem) {
  const DataType type = dice.chance(0.05) ? DataType::kInt8 : dice.real_type();
  Dims a, b, c;
  for (int64_t axes = dice.pick({1, 1, 2}); axes > 0; --axes) {
    const int64_t own = dice.extent(3), repeats = dice.pick({1, 1, 1, 2, 3});
    a.push_back(dice.pick<int64_t>({own * repeats, own * repeats, own, 1}));
    b.push_back(dice.pick<int64_t>({own * repeats, own, 1}));
    c.push_back(own * repeats);
  }
  Dims limits = c;
  const auto [rows, columns, depth] = std::array{dice.width(200), dice.width(200), dice.width(400)};
  const auto matrices = [&](DataType own, Dims& dims, int64_t height, int64_t width, double odds) {
    dims.push_back(height);
    dims.push_back(width);
    return dice.matrices(own, dims, dice.chance(odds));
  };
  problem.a = matrices(type, a, rows, depth, 0.4);
  problem.b = matrices(type, b, depth, columns, 0.5);
  const bool is_widened = is_integer(type) || dice.chance(0.15);
  problem.c = matrices(is_widened ? sum_type_of(type) : type, c, rows, columns, 0.2);
  problem.allows_tf32 = type == DataType::kFloat32 && dice.chance(0.6);

  const int64_t ending = is_integer(type) ? -1 : dice.integer(0, 9);
  problem.accumulates = ending == 0;
  if (ending == 1 || ending == 2) draw_epilogue(dice, problem, problem.c);
  if (ending == 4) draw_prologue_and_total(dice, problem, problem.a, problem.c);
  if (ending == 3) {
    const Tensor all = matrices(DataType::kInt32, limits, 1, 1, 0);
    for (Tensor* own : {&problem.row_limits, &problem.column_limits, &problem.k_limits}) {
      if (dice.chance(0.6)) *own = dice.tensor(all.type(), dice.broadcast(all.dims()));
    }
  }
  return {.problem = problem, .scaled = problem.accumulates};
}

}  // namespace glassdnn::tests
