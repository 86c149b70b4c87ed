// Random layers that tell batch, channels and space apart.

#include <algorithm>
#include <numeric>

#include "problem/broadcast.h"
#include "tests/random/cases.h"

namespace glassdnn::tests {
namespace {

Tensor draw_image(Dice& dice, std::initializer_list<int64_t> spatial_ranks = {2, 2, 2, 3}) {
  const Dims dims = dice.image(dice.pick(spatial_ranks));
  return dice.tensor(dice.real_type(), dims);
}

// Completes a Mapping that has its x, and perhaps its y.
template <class Kind>
Case mapping_case(Dice& dice, Kind problem, bool works_in_place = false) {
  problem.direction = dice.any<Direction>();
  if (!problem.y.present()) problem.y = dice.like(problem.x);
  const bool is_forward = problem.direction == Direction::kForward;
  if (!is_forward) {
    problem.dy = dice.like(problem.y);
    problem.dx = dice.like(problem.x);
  }
  problem.accumulates = dice.chance(0.2);
  problem.complete();
  Case test{.problem = problem, .scaled = dice.chance(0.3)};
  const bool can_alias = is_forward ? problem.x == problem.y : problem.dy == problem.dx;
  if (works_in_place && can_alias && !problem.accumulates && dice.chance(0.2)) {
    test.in_place = is_forward ? Case::Alias{Mapping::kY, Mapping::kX}
                               : Case::Alias{Mapping::kDx, Mapping::kDy};
  }
  return test;
}

}  // namespace

Case draw(Dice& dice, BatchNorm problem) {
  using enum BatchNorm::Pass;
  problem.pass = dice.any<BatchNorm::Pass>();
  problem.x = draw_image(dice);
  problem.per_activation = dice.chance(0.1);
  problem.relu = problem.pass != kInference && !problem.per_activation && dice.chance(0.25);
  problem.accumulates = !problem.relu && dice.chance(0.15);
  if (problem.pass != kBackward || problem.relu) problem.y = dice.like(problem.x);
  if (problem.pass == kBackward) {
    problem.dy = dice.like(problem.x);
    problem.dx = dice.like(problem.x);
    problem.recomputes_statistics = !problem.relu && dice.chance(0.2);
  }
  if (problem.relu && dice.chance(0.5)) {
    (problem.pass == kBackward ? problem.dz : problem.z) = dice.like(problem.x);
  }
  const bool is_legacy = !problem.relu && dice.chance(0.3);
  return {.problem = problem,
          .route = is_legacy ? runner::Route::kLegacy : runner::Route::kFramework,
          .scaled = !problem.relu && dice.chance(0.2)};
}

Case draw(Dice& dice, Norm problem) {
  const bool has_rows = dice.chance(0.6);
  const DataType type = dice.real_type(), real = compute_type_of(type);
  const Dims dims = has_rows ? Dims{dice.extent(100), dice.width(5000)} : dice.image(2);
  problem.x = dice.tensor(type, dims);
  problem.groups = Dims::filled(dims.size(), 1);
  problem.groups[0] = dims[0];
  if (!has_rows) problem.groups[1] = std::gcd(dims[1], dice.pick<int64_t>({dims[1], 2, 4, 24}));
  problem.rms = has_rows && dice.chance(0.4);
  problem.direction = dice.any<Direction>();

  const DataType parameter_type = dice.pick({type, real});
  const auto parameter = [&] { return dice.tensor(parameter_type, per_channel_dims(problem.x)); };
  problem.scale = parameter();
  // Without statistics, the API takes the groups from the scale.
  if (!problem.is_forward() || !has_rows || dice.chance(0.7)) {
    problem.inverse_deviation = dice.tensor(real, problem.groups);
    if (!problem.rms) problem.mean = dice.tensor(real, problem.groups);
  }
  const bool has_bias = dice.chance(problem.rms ? 0.2 : 0.9);
  if (problem.is_forward()) {
    problem.y = dice.like(problem.x);
    if (has_bias) problem.bias = parameter();
  } else {
    problem.dy = dice.like(problem.x);
    problem.dx = dice.like(problem.x);
    problem.scale_gradient = parameter();
    if (has_bias) problem.bias_gradient = parameter();
  }
  return {problem};
}

Case draw(Dice& dice, Activation problem) {
  using enum ActivationFunction::Kind;
  ActivationFunction& function = problem.function;
  function.kind = dice.pick({kRelu, kSigmoid, kTanh, kElu, kSwish});
  if (function.kind == kElu || function.kind == kSwish) function.coefficient = 0.75;
  if (function.kind == kRelu && dice.chance(0.3)) function.upper = 0.5;
  problem.x = draw_image(dice);
  return mapping_case(dice, problem, true);
}

Case draw(Dice& dice, Pooling problem) {
  problem.x = draw_image(dice);
  problem.mode = dice.any<Pooling::Mode>();
  const bool is_global = dice.chance(0.2);
  for (const int64_t extent : problem.x.spatial_dims()) {
    const int64_t window = is_global ? extent : dice.stretched(dice.pick({1, 2, 2, 3, 3, 5, 9}));
    const int64_t pad = is_global ? 0 : dice.integer(0, window / 2);
    problem.window.push_back(std::min(window, extent + 2 * pad));
    problem.pad.push_back(pad);
    problem.stride.push_back(dice.stretched(dice.pick<int64_t>({1, 2, 2, 3, window})));
  }
  problem.y = dice.tensor(problem.x.type(), problem.output_dims());
  return mapping_case(dice, problem);
}

Case draw(Dice& dice, Softmax problem) {
  const Dims dims =
      dice.chance(0.5) ? Dims{dice.extent(50), dice.width(20000), 1, 1} : dice.image(2);
  problem.x = dice.tensor(dice.real_type(), dims);
  problem.logarithm = dice.chance(0.4);
  problem.per_instance = dice.chance(0.3);
  return mapping_case(dice, problem, true);
}

Case draw(Dice& dice, Lrn problem) {
  problem.x = draw_image(dice);
  problem.window = dice.integer(1, Lrn::kLargestWindow);
  problem.strength = 2;
  problem.power = dice.pick({0.5, 0.75, 0.75, 1.25});
  return mapping_case(dice, problem);
}

// The API gives the means and dy the layout of x, and dmeans that of dx.
Case draw(Dice& dice, Lcn problem) {
  problem.x = draw_image(dice);
  problem.window = dice.integer(1, 7);
  problem.strength = 2;
  if (dice.chance(0.7)) problem.means = problem.x;
  Case test = mapping_case(dice, problem);
  auto& drawn = std::get<Lcn>(test.problem);
  if (drawn.direction == Direction::kBackward) {
    drawn.dy = drawn.x;
    if (drawn.means.present()) drawn.dmeans = drawn.dx;
  }
  return test;
}

Case draw(Dice& dice, Sampler problem) {
  problem.x = draw_image(dice, {2});
  problem.y = dice.tensor(problem.x.type(),
                          {problem.x.dim(0), problem.x.dim(1), dice.extent(30), dice.extent(30)});
  return mapping_case(dice, problem);
}

Case draw(Dice& dice, AffineGrid problem) {
  const Dims dims{dice.extent(10), dice.extent(60), dice.extent(60), 2};
  problem.grid = Tensor::channels_first(dice.real_type(), dims);
  problem.direction = dice.any<Direction>();
  problem.complete();
  return {problem};
}

Case draw(Dice& dice, Ctc problem) {
  const Dims dims{dice.extent(60), dice.extent(8), dice.extent(40) + 1};
  problem.x = dice.matrices(dice.pick({DataType::kFloat32, DataType::kFloat64}), dims);
  if (dice.chance(0.8)) problem.dx = dice.matrices(problem.x.type(), dims);
  problem.max_labels = dice.integer(1, std::min<int64_t>(problem.frames(), 10000));
  problem.softmax = dice.chance(0.7);
  return {problem};
}

Case draw(Dice& dice, Resample problem) {
  ResampleWindow& window = problem.window;
  window.mode = dice.any<ResampleWindow::Mode>();
  window.padding = dice.pick({ResampleWindow::Padding::kZero, ResampleWindow::Padding::kEdge});
  const Tensor source = draw_image(dice, {1, 2, 2, 3});
  Dims dims{source.dim(0), source.dim(1)};
  for (const int64_t extent : source.spatial_dims()) {
    const int64_t denominator = window.pools() ? 1 : dice.integer(1, 3);
    const int64_t reach = dice.integer(1, 4), stride = dice.integer(1, 3);
    window.denominator.push_back(denominator);
    window.extent.push_back(reach);
    window.stride.push_back(stride);
    window.pad.push_back(dice.integer(0, reach / 2));
    dims.push_back(std::max<int64_t>(extent * denominator / stride, 1));
  }
  const Tensor target = dice.tensor(source.type(), dims);
  const bool is_maximum = window.mode == ResampleWindow::Mode::kMaximum;
  problem.direction = dice.any<Direction>();
  if (problem.is_forward() || is_maximum) problem.x = source;
  if (problem.is_forward()) {
    problem.y = target;
    if (is_maximum && dice.chance(0.5)) problem.indices = dice.tensor(DataType::kInt8, dims);
  } else {
    problem.dy = target;
    problem.dx = dice.like(source);
  }
  return {problem};
}

}  // namespace glassdnn::tests
