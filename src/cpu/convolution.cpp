// All three passes run the same loops, over groups, images, channels, filters, positions and taps.
// They differ in which of those are summed over.

#include "problem/convolution.h"

#include <algorithm>
#include <numeric>

#include "base/math.h"
#include "cpu/contraction.h"
#include "cpu/fusion.h"
#include "cpu/operations.h"

namespace glassdnn::cpu {
namespace {

using enum Convolution::Operand;
using Pass = Convolution::Pass;

// Every loop lists its moves in the order x, w, y.
static_assert(kX == 0 && kW == 1 && kY == 2);
constexpr Loop::Move kStays{};

// The loops along one spatial axis, and where they start in x, w and y.
struct AxisLoops {
  Loop positions, taps;
  std::array<int64_t, 3> origins;
};

// Every y[p], which meets x[p * stride - pad + r * dilation] through each tap r.
AxisLoops loops_over_y(const Convolution& problem, int axis) {
  return {{problem.y.dim(axis), {{{axis, problem.stride[axis - 2]}, kStays, {axis, 1}}}},
          {problem.w.dim(axis), {{{axis, problem.dilation[axis - 2]}, {axis, 1}, kStays}}},
          {-problem.pad[axis - 2], 0, 0}};
}

// Every x[phase + i * stride], which meets y[i + (phase + pad - r * dilation) / stride] through
// only those taps r for which that divides evenly. They are evenly spaced, and there may be none.
AxisLoops loops_over_x(const Convolution& problem, int axis, int64_t phase) {
  const int64_t stride = problem.stride[axis - 2];
  const int64_t dilation = problem.dilation[axis - 2];
  const int64_t taps = problem.w.dim(axis);
  const auto distance = [&](int64_t tap) { return phase + problem.pad[axis - 2] - tap * dilation; };
  int64_t first = 0;
  while (first < taps && distance(first) % stride != 0) ++first;
  const int64_t spacing = stride / std::gcd(stride, dilation);
  return {{ceil_div(problem.x.dim(axis) - phase, stride), {{{axis, stride}, kStays, {axis, 1}}}},
          {ceil_div(taps - first, spacing),
           {{kStays, {axis, spacing}, {axis, -spacing * dilation / stride}}}},
          {phase, first, distance(first) / stride}};
}

// `phase` picks, on each spatial axis, the elements of a data gradient to cover.
Contraction lower(const Convolution& problem, const Index& phase) {
  const int64_t group_channels = problem.w.dim(1);
  const int64_t group_filters = problem.w.dim(0) / problem.groups();
  const Loop channels{group_channels, {{{1, 1}, {1, 1}, kStays}}};
  const Loop filters{group_filters, {{kStays, {0, 1}, {1, 1}}}};

  Contraction nest;
  nest.products = {
      {problem.groups(), {{{1, group_channels}, {0, group_filters}, {1, group_filters}}}}};
  Loops pixels{{problem.x.dim(0), {{{0, 1}, kStays, {0, 1}}}}};
  Loops window;
  for (int axis = 2; axis < problem.x.rank(); ++axis) {
    AxisLoops loops = problem.pass == Pass::kDataGradient
                          ? loops_over_x(problem, axis, phase[axis - 2])
                          : loops_over_y(problem, axis);
    if (problem.flips) {
      loops.origins[kW] = problem.w.dim(axis) - 1 - loops.origins[kW];
      loops.taps.moves[kW].step *= -1;
    }
    for (const int tensor : {kX, kW, kY}) nest.origins[tensor][axis] = loops.origins[tensor];
    pixels.push_back(loops.positions);
    window.push_back(loops.taps);
  }

  const bool gives_x = problem.pass == Pass::kDataGradient;
  const bool gives_w = problem.pass == Pass::kFilterGradient;
  window.push_back(gives_x ? filters : channels);
  nest.left = gives_x ? kY : kX;
  nest.right = gives_w ? kY : kW;
  nest.result = problem.result_operand();
  nest.rows = gives_w ? window : pixels;
  nest.columns = {gives_x ? channels : filters};
  nest.depth = gives_w ? pixels : window;
  return nest;
}

Box phases_of(const Convolution& problem) {
  Box phases;
  for (int axis = 0; axis < problem.spatial_rank(); ++axis) {
    const int64_t count = std::min(problem.stride[axis], problem.x.dim(axis + 2));
    phases.extents.push_back(problem.pass == Pass::kDataGradient ? count : 1);
  }
  return phases;
}

}  // namespace

void run(const Convolution& problem, const Arguments& arguments) {
  const auto& operands = arguments.operands;
  const auto& scalars = arguments.scalars;
  std::array<View, 3> tensors{
      {{problem.x, operands[kX]}, {problem.w, operands[kW]}, {problem.y, operands[kY]}}};
  const FusedFactor factor(problem, tensors[problem.first_factor()], arguments);
  tensors[problem.first_factor()] = factor.view();
  const View addend(problem.addend, operands[kAddend]);
  const View bias(problem.bias, operands[kBias]);
  FusedOutput output(problem, tensors[problem.result_operand()], arguments);

  const auto finish = [&](const Index& at, double sum) {
    double value = scalars[Convolution::kAlpha] * sum;
    if (addend.present()) value += scalars[Convolution::kBeta] * addend[at];
    if (bias.present()) value += scalars[Convolution::kBiasScale] * bias[at];
    output.store(at, activate(problem.activation, value));
  };
  phases_of(problem).for_each([&](const Index& phase) {
    const Contraction nest = lower(problem, phase);
    contract(nest, tensors[nest.left], tensors[nest.right], finish);
  });
  output.add_up_totals();
}

}  // namespace glassdnn::cpu
