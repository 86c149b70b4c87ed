#include "cuda/ops/pointwise/general_pointwise.h"

#include "cuda/engines.h"
#include "cuda/expression/source.h"
#include "cuda/ops/pointwise/pointwise_parameters.h"
#include "cuda/walk/map.h"

namespace glassdnn::cuda::pointwise {
namespace {

static_assert(kFirstPointwiseOutput == Pointwise::kFirstOutput);
static_assert(kPointwiseOperands == Pointwise::kFirstOutput + Expression::kMaxResults);

// A pseudo-axis: the row-major index over all but the last two axes.
constexpr int kPlane = kMaxRank;
// Most problems have few layouts, and their kernel parameters are then a fifth of the size.
constexpr int kFewLayouts = 4;
constexpr int kMostLayouts = kPointwiseOperands + kMaxRank + 1;

// What the kernel reads, writes or counts, and the distinct strides of all that.
struct Terms {
  struct Operand {
    int index, layout;
    Tensor tensor;

    bool is_input() const { return index < Pointwise::kFirstOutput; }
  };
  struct Coordinate {
    int axis, layout;
  };

  explicit Terms(const Pointwise& problem) {
    int index = Pointwise::kFirstOutput;
    for (const Tensor& output : problem.outputs) add_operand(index++, elements_of(output));
    index = Pointwise::kFirstInput;
    for (const Tensor& input : problem.inputs) add_operand(index++, elements_of(input));

    const Dims dims = problem.dims();
    const bool is_random = problem.expression.draws_random_numbers();
    for (int axis = 0; axis < dims.size(); ++axis) {
      const auto names_axis = [axis](const Step& step) {
        return step.operation == Operator::kIndex && step.which() == axis;
      };
      if ((is_random && axis >= dims.size() - 2) ||
          std::ranges::any_of(problem.expression.steps(), names_axis)) {
        add_coordinate(axis, dims, axis, axis + 1);
      }
    }
    if (is_random) add_coordinate(kPlane, dims, 0, dims.size() - 2);
  }

  std::vector<Dims> layouts;  // The first is that of the first output.
  std::vector<Operand> operands;
  std::vector<Coordinate> coordinates;

 private:
  int layout_of(const Dims& strides) {
    const auto place = std::ranges::find(layouts, strides) - layouts.begin();
    if (place == std::ssize(layouts)) layouts.push_back(strides);
    return static_cast<int>(place);
  }

  void add_operand(int index, const Tensor& tensor) {
    operands.push_back({index, layout_of(tensor.strides()), tensor});
  }

  // It counts row-major over the axes from `first` to before `end`.
  void add_coordinate(int name, const Dims& dims, int first, int end) {
    Dims counted = Dims::filled(dims.size(), 1);
    for (int axis = first; axis < end; ++axis) counted[axis] = dims[axis];
    coordinates.push_back(
        {name, layout_of(Tensor::channels_first(DataType::kInt64, counted).strides())});
  }
};

template <int kLayouts>
Launcher prepare_with(const Pointwise& problem, const Terms& terms, Gpu& gpu) {
  OperandStrides<kLayouts> strides;
  std::ranges::copy(terms.layouts, strides.begin());
  const auto box = strided_index<kLayouts>(problem.dims(), strides);

  int lanes = kFullAlignment;
  int widest = 1;
  for (const auto& operand : terms.operands) {
    if (operand.is_input() && box.strides[0][operand.layout] == 0) continue;
    lanes = std::min(lanes, vector_lanes(box, operand.layout, operand.tensor));
    widest = std::max(widest, size_of(operand.tensor.type()));
  }

  std::string list;
  for (const auto& operand : terms.operands) {
    const auto head =
        format("{},{},{}", operand.index, operand.layout, device_type_of(operand.tensor.type()));
    const bool repeats = lanes > 1 && box.strides[0][operand.layout] == 0;
    list += operand.is_input()
                ? format("Input<{},{},{}>,", head, repeats, rereads(box, operand.layout))
                : format("Output<{}>,", head);
  }
  for (const auto& [axis, layout] : terms.coordinates) {
    list += format("Coordinate<{},{},{}>,", axis, layout, lanes > 1 ? box.strides[0][layout] : 0);
  }
  list.pop_back();

  const VectorPlan plan(box, lanes, widest);
  KernelSpec spec("cuda/ops/pointwise/general_pointwise.cu", "general_pointwise");
  const Kernel kernel = gpu.load(
      plan.define_macros(spec)
          .with("LAYOUTS", kLayouts)
          .with("TERMS", list)
          .with("EXPRESSION", expression_source(problem.expression, problem.dims().size())));
  return [kernel, plan, pack = ScalarPacker(problem.expression)](const Arguments& arguments) {
    PointwiseParameters<kLayouts> parameters{{}, pack(arguments.scalars), plan.walk};
    std::copy_n(arguments.operands.begin(), kPointwiseOperands, parameters.data);
    kernel.launch(plan.shape(), arguments.stream, parameters);
  };
}

Launcher prepare(const Pointwise& problem, int /*variant*/, Gpu& gpu) {
  return prepare_pointwise(problem, gpu);
}

}  // namespace

Launcher prepare_pointwise(const Pointwise& problem, Gpu& gpu) {
  const Terms terms(problem);
  return terms.layouts.size() <= kFewLayouts ? prepare_with<kFewLayouts>(problem, terms, gpu)
                                             : prepare_with<kMostLayouts>(problem, terms, gpu);
}

const Engine& general_pointwise() {
  static const GpuEngine<Pointwise> kEngine({0, "general_pointwise", Tier::kGeneral},
                                            offer_always<Pointwise>, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::pointwise
