// Norms of any strides and types: reductions into the workspace, then one pointwise kernel.

#include "cuda/ops/norm/general_norm.h"

#include "cuda/engines.h"
#include "cuda/ops/norm/general_parameters.h"
#include "cuda/ops/pointwise/general_pointwise.h"
#include "cuda/walk/strided_walk.h"

namespace glassdnn::cuda::norm {
namespace {

using Parameters = NormSumParameters;

// Arrays in the workspace with a value for each group. They follow the problem's own operands.
enum Temporary {
  kOwnMean = Norm::kOperandCount,
  kOwnInverseDeviation,
  kAverageGradient,
  kAverageProduct,
  kTemporariesEnd,
};

// A tensor, and its place in Arguments::operands.
struct Source {
  int operand = 0;
  Tensor tensor;
};

Source source_of(const Norm& problem, int operand) {
  if (operand < Norm::kOperandCount) return {operand, problem.tensors()[operand]};
  if (problem.rms && (operand == kOwnMean || operand == kAverageGradient)) return {};
  return {operand, Tensor::channels_first(problem.compute_type(), problem.groups)};
}

bool measures(const Norm& problem) {
  return problem.is_forward() || !problem.inverse_deviation.present();
}

Source mean_of(const Norm& problem) {
  return source_of(problem, measures(problem) ? int{kOwnMean} : Norm::kMean);
}

Source inverse_deviation_of(const Norm& problem) {
  return source_of(problem,
                   measures(problem) ? int{kOwnInverseDeviation} : Norm::kInverseDeviation);
}

// One NormSum. Its partial sums are at the start of the workspace.
class Summation {
 public:
  Summation(const Norm& problem, NormSum sum, const DeviceDescription& device)
      : sum_(sum), rms_(problem.rms), real_(problem.compute_type()) {
    const auto take = [&](int slot, int operand) { sources_[slot] = source_of(problem, operand); };
    take(Parameters::kX, Norm::kX);
    if (sum == NormSum::kStatistics) {
      take(Parameters::kFirstResult, kOwnMean);
      take(Parameters::kSecondResult, kOwnInverseDeviation);
      take(Parameters::kFirstCopy, Norm::kMean);
      take(Parameters::kSecondCopy, Norm::kInverseDeviation);
    } else {
      take(Parameters::kDy, Norm::kDy);
      sources_[Parameters::kMean] = mean_of(problem);
      sources_[Parameters::kInverseDeviation] = inverse_deviation_of(problem);
      const bool is_for_dx = sum == NormSum::kInputGradient;
      if (is_for_dx) take(Parameters::kScale, Norm::kScale);
      take(Parameters::kFirstResult, is_for_dx ? int{kAverageGradient} : Norm::kBiasGradient);
      take(Parameters::kSecondResult, is_for_dx ? int{kAverageProduct} : Norm::kScaleGradient);
    }

    OperandStrides<Parameters::kCount> strides;
    for (size_t slot = 0; slot < strides.size(); ++slot) {
      strides[slot] = sources_[slot].tensor.strides();
    }
    fixed_.index = grouped_index<Parameters::kCount>(
        problem.x.dims(),
        sum == NormSum::kParameterGradients ? problem.parameter_gradient().dims() : problem.groups,
        strides);
    fixed_.splits = splits_for(device);
  }

  size_t workspace_bytes() const {
    return fixed_.splits == 1 ? 0 : fixed_.splits * fixed_.index.groups.count * 2 * sizeof(double);
  }

  Launcher prepare(Gpu& gpu) const {
    constexpr std::array<std::string_view, Parameters::kCount> kMacros{
        "X",          "DY",         "SCALE", "MEAN", "INVERSE", "FIRST_RESULT", "SECOND_RESULT",
        "FIRST_COPY", "SECOND_COPY"};
    KernelSpec spec("cuda/ops/norm/general_norm.cu", "norm_sums");
    spec.with("SUM", static_cast<int>(sum_)).with("RMS", rms_).with("REAL", real_);
    std::array<int, Parameters::kCount> operands{};
    for (size_t slot = 0; slot < sources_.size(); ++slot) {
      const Tensor& tensor = sources_[slot].tensor;
      spec.with(format("{}_TYPE", kMacros[slot]),
                tensor.present() ? device_type_of(tensor.type()) : "void");
      operands[slot] = sources_[slot].operand;
    }
    LaunchShape shape = walk_shape(fixed_.index);
    shape.grid[1] = fixed_.splits;

    return [=, fixed = fixed_, sums = gpu.load(spec),
            merge = gpu.load(spec.sibling("norm_merge_splits"))](const Arguments& arguments) {
      Parameters parameters = fixed;
      std::ranges::transform(operands, parameters.data,
                             [&](int operand) { return arguments.operands[operand]; });
      parameters.partials = static_cast<double*>(arguments.workspace);
      parameters.epsilon = arguments.scalars[Norm::kEpsilon];
      sums.launch(shape, arguments.stream, parameters);
      if (fixed.splits > 1) {
        merge.launch(walk_shape(fixed.index.groups), arguments.stream, parameters);
      }
    };
  }

 private:
  // Enough to fill the GPU, while each thread keeps a few terms.
  int splits_for(const DeviceDescription& device) const {
    constexpr int64_t kBlocksPerMultiprocessor = 8;
    constexpr int64_t kLeastTerms = 32;
    constexpr int64_t kMostSplits = 256;
    const auto& index = fixed_.index;
    const int64_t wanted = kBlocksPerMultiprocessor * device.multiprocessors /
                           ceil_div(index.groups.count, index.lanes);
    const int64_t terms = index.members.count / (kWalkThreads / index.lanes);
    return static_cast<int>(
        std::clamp<int64_t>(std::min(wanted, terms / kLeastTerms), 1, kMostSplits));
  }

  NormSum sum_;
  bool rms_;
  DataType real_;
  std::array<Source, Parameters::kCount> sources_;
  Parameters fixed_{};
};

// The parameter gradients come before dx, which may be in the place of dy.
std::vector<Summation> summations_of(const Norm& problem, const DeviceDescription& device) {
  std::vector<Summation> all;
  if (measures(problem)) all.emplace_back(problem, NormSum::kStatistics, device);
  if (problem.parameter_gradient().present()) {
    all.emplace_back(problem, NormSum::kParameterGradients, device);
  }
  if (!problem.is_forward()) all.emplace_back(problem, NormSum::kInputGradient, device);
  return all;
}

// The kernel that writes y or dx.
Launcher prepare_result(const Norm& problem, Gpu& gpu) {
  using enum Operator;
  Pointwise pointwise;
  ExpressionBuilder builder;
  std::vector<int> operands;
  const DataType real = problem.compute_type();
  const auto input = [&](const Source& source) {
    pointwise.inputs.push_back(source.tensor);
    operands.push_back(source.operand);
    return builder.input(static_cast<int>(operands.size()) - 1, real);
  };
  // An absent tensor changes nothing.
  const auto combine = [&](int value, Operator operation, const Source& source) {
    return source.tensor.present() ? builder.apply(operation, real, {value, input(source)}) : value;
  };
  const auto own = [&](int operand) { return source_of(problem, operand); };

  const int centred = combine(input(own(Norm::kX)), kSub, mean_of(problem));
  const int inverse_deviation = input(inverse_deviation_of(problem));
  const int normalized = builder.apply(kMul, real, {centred, inverse_deviation});
  int result =
      combine(problem.is_forward() ? normalized : input(own(Norm::kDy)), kMul, own(Norm::kScale));
  if (problem.is_forward()) {
    result = combine(result, kAdd, own(Norm::kBias));
  } else {
    result = combine(result, kSub, own(kAverageGradient));
    result = builder.apply(kSub, real, {result, combine(normalized, kMul, own(kAverageProduct))});
    result = builder.apply(kMul, real, {result, inverse_deviation});
  }
  pointwise.expression = builder.finish({result});
  const Source output = own(problem.is_forward() ? Norm::kY : Norm::kDx);
  pointwise.outputs = {output.tensor};

  return [launch = pointwise::prepare_pointwise(pointwise, gpu), operands,
          written = output.operand](const Arguments& arguments) {
    Arguments renumbered{.stream = arguments.stream};
    std::ranges::transform(operands, renumbered.operands.begin() + Pointwise::kFirstInput,
                           [&](int operand) { return arguments.operands[operand]; });
    renumbered.operands[Pointwise::kFirstOutput] = arguments.operands[written];
    launch(renumbered);
  };
}

// The partial sums of one summation at a time, then the temporaries.
struct Workspace {
  Workspace(const Norm& problem, const std::vector<Summation>& summations)
      : array_bytes(round_up(problem.groups.product() * size_of(problem.compute_type()),
                             kWorkspaceAlignment)),
        end(problem.is_forward() ? kAverageGradient : kTemporariesEnd) {
    for (const Summation& summation : summations) {
      partial_bytes =
          std::max(partial_bytes, round_up(summation.workspace_bytes(), kWorkspaceAlignment));
    }
  }

  int64_t offset_of(int temporary) const {
    return partial_bytes + (temporary - kOwnMean) * array_bytes;
  }

  int64_t partial_bytes = 0;
  int64_t array_bytes;
  int end;  // Of the temporaries that are used.
};

Offer offer(const Norm& given, const DeviceDescription& device) {
  const Norm problem = given.with_whole_axes();
  const Workspace workspace(problem, summations_of(problem, device));
  return Offer::only(workspace.offset_of(workspace.end));
}

Launcher prepare(const Norm& given, int /*variant*/, Gpu& gpu) {
  const Norm problem = given.with_whole_axes();
  const auto summations = summations_of(problem, gpu.description());
  std::vector<Launcher> launchers;
  launchers.reserve(summations.size() + 1);
  for (const Summation& summation : summations) launchers.push_back(summation.prepare(gpu));
  launchers.push_back(prepare_result(problem, gpu));

  return [launchers, workspace = Workspace(problem, summations)](Arguments arguments) {
    for (int temporary = kOwnMean; temporary < workspace.end; ++temporary) {
      arguments.operands[temporary] =
          static_cast<char*>(arguments.workspace) + workspace.offset_of(temporary);
    }
    for (const Launcher& launch : launchers) launch(arguments);
  };
}

}  // namespace

size_t parameter_gradients_workspace(const Norm& problem, const DeviceDescription& device) {
  return Summation(problem, NormSum::kParameterGradients, device).workspace_bytes();
}

Launcher prepare_parameter_gradients(const Norm& problem, Gpu& gpu) {
  return Summation(problem, NormSum::kParameterGradients, gpu.description()).prepare(gpu);
}

const Engine& general_norm() {
  static const GpuEngine<Norm> kEngine({0, "general_norm", Tier::kGeneral}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::norm
