// Single outputs of a convolution, from the definition.

#include "cpu/operations.h"
#include "reference.h"

namespace glassdnn::bench {
namespace {

using Pass = Convolution::Pass;

// One step along a summed axis: what it adds to the offsets into x, w and y.
using Step = std::array<int64_t, 3>;
using Steps = std::vector<Step>;

// Over the channels of the group, its filters, or the batch.
Steps outer_steps(const Convolution& problem, const Dims& at) {
  const int64_t channels = problem.w.dim(1);
  const int64_t filters = problem.w.dim(0) / problem.groups();
  Steps steps;
  const auto add = [&](int64_t image, int64_t filter, int64_t channel_in_group) {
    const int64_t channel = filter / filters * channels + channel_in_group;
    steps.push_back({image * problem.x.stride(0) + channel * problem.x.stride(1),
                     filter * problem.w.stride(0) + channel_in_group * problem.w.stride(1),
                     image * problem.y.stride(0) + filter * problem.y.stride(1)});
  };
  if (problem.pass == Pass::kForward) {
    for (int64_t channel = 0; channel < channels; ++channel) add(at[0], at[1], channel);
  } else if (problem.pass == Pass::kDataGradient) {
    const int64_t first = at[1] / channels * filters;
    for (int64_t filter = 0; filter < filters; ++filter)
      add(at[0], first + filter, at[1] % channels);
  } else {
    for (int64_t image = 0; image < problem.x.dim(0); ++image) add(image, at[0], at[1]);
  }
  return steps;
}

// Over the taps or the output positions of a spatial axis, where the result is at `at`.
Steps spatial_steps(const Convolution& problem, int axis, int64_t at) {
  const int64_t taps = problem.w.dim(axis);
  const int64_t stride = problem.stride[axis - 2];
  const auto shift = [&](int64_t tap) {
    return (problem.flips ? taps - 1 - tap : tap) * problem.dilation[axis - 2] -
           problem.pad[axis - 2];
  };
  Steps steps;
  const auto add = [&](int64_t output, int64_t tap) {
    const int64_t input = output * stride + shift(tap);
    if (input < 0 || input >= problem.x.dim(axis)) return;
    if (output < 0 || output >= problem.y.dim(axis)) return;
    steps.push_back({input * problem.x.stride(axis), tap * problem.w.stride(axis),
                     output * problem.y.stride(axis)});
  };
  if (problem.pass == Pass::kFilterGradient) {
    for (int64_t output = 0; output < problem.y.dim(axis); ++output) add(output, at);
    return steps;
  }
  for (int64_t tap = 0; tap < taps; ++tap) {
    if (problem.pass == Pass::kForward) {
      add(at, tap);
    } else if ((at - shift(tap)) % stride == 0) {
      add((at - shift(tap)) / stride, tap);
    }
  }
  return steps;
}

double sum_at(const Convolution& problem, const Inputs& inputs, const Dims& at) {
  const int a = (problem.result_operand() + 1) % 3;
  const int b = (problem.result_operand() + 2) % 3;
  const Factor a_values(problem, a, inputs), b_values(problem, b, inputs);
  const Steps depths = spatial_steps(problem, 2, at[2]);
  const Steps rows = spatial_steps(problem, 3, at[3]);
  const Steps columns = spatial_steps(problem, 4, at[4]);
  double sum = 0;
  for (const Step& outer : outer_steps(problem, at)) {
    for (const Step& depth : depths) {
      for (const Step& row : rows) {
        const int64_t a_offset = outer[a] + depth[a] + row[a];
        const int64_t b_offset = outer[b] + depth[b] + row[b];
        for (const Step& column : columns) {
          sum += a_values[a_offset + column[a]] * b_values[b_offset + column[b]];
        }
      }
    }
  }
  return sum;
}

double value_at(const Convolution& problem, const Inputs& inputs, const Dims& at) {
  const auto element = [&](int operand, const Tensor& tensor) {
    return tensor.present() ? (*inputs.operand(operand).pattern)[offset_of(tensor, at)] : 0;
  };
  const int addend = runner::blends(problem) ? problem.result_operand() : Convolution::kAddend;
  return cpu::activate(
      problem.activation,
      inputs.scalars[Convolution::kAlpha] * sum_at(problem, inputs, at) +
          inputs.scalars[Convolution::kBeta] * element(addend, problem.addend) +
          inputs.scalars[Convolution::kBiasScale] * element(Convolution::kBias, problem.bias));
}

}  // namespace

std::vector<Samples> convolution_samples(const Convolution& problem, const Inputs& inputs) {
  const Convolution wide = problem.with_spatial_rank(3);
  const double terms = wide.flops() / 2 / static_cast<double>(wide.result().elements());
  return product_samples(problem, problem.result_operand(), inputs, terms, [&](const Dims& at) {
    Dims widened{at[0], at[1]};
    for (const int64_t coordinate : at.from(2).padded_to(3, 0)) widened.push_back(coordinate);
    return value_at(wide, inputs, widened);
  });
}

}  // namespace glassdnn::bench
