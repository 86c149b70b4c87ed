#include "base/error.h"
#include "graph/lowering.h"
#include "graph/model/compile.h"
#include "graph/model/rule.h"

namespace glassdnn::graph::model {
namespace {

// For the masks and positions that depend on extents. Each plan has its own.
constexpr int64_t kFoldingRoom = 16 << 20;

void require_fitting(const Port& input, const Dims& dims) {
  const auto fits = [](int64_t wanted, int64_t given) {
    return wanted == kAnyExtent || wanted == given;
  };
  if (std::ranges::equal(input.dims, dims, fits)) return;
  fail(Status::kShapeMismatch,
       "the input \"{}\" is [{}], but the model takes [{}], where -1 may vary", input.name,
       to_string(dims), to_string(input.dims));
}

std::vector<std::shared_ptr<const Bytes>> constants_read(const Program& program,
                                                         const Builder& graph) {
  std::vector<std::shared_ptr<const Bytes>> constants(graph.stored().size());
  for (size_t step = 0; step < program.steps.size(); ++step) {
    for (const Binding& binding : program.sequence.bindings(step)) {
      if (!binding.is_temporary) constants[binding.source] = graph.stored()[binding.source];
    }
  }
  return constants;
}

}  // namespace

Specialized specialize(const Model& model, std::span<const Dims> input_dims, Device& host) {
  Folding folding{&host, kFoldingRoom};
  Builder graph(folding);
  std::map<TensorId, Array> arrays = model.weights;
  Specialized result;
  for (size_t index = 0; index < model.inputs.size(); ++index) {
    const Port& input = model.inputs[index];
    require_fitting(input, input_dims[index]);
    result.port_uids.push_back(std::ssize(graph.stored()));
    arrays[input.tensor] = graph.port(input.type, input_dims[index]);
  }
  for (const Layer& layer : model.layers) {
    std::vector<const Array*> inputs(layer.inputs.size());
    std::ranges::transform(layer.inputs, inputs.begin(),
                           [&](TensorId id) { return id == kAbsent ? nullptr : &arrays.at(id); });
    const Arrays outputs = outputs_of({layer, model.opset, inputs}, graph);
    for (size_t index = 0; index < layer.outputs.size(); ++index)
      arrays[layer.outputs[index]] = outputs[index];
  }
  for (const Port& output : model.outputs) {
    const Array& y = arrays.at(output.tensor);
    GLASSDNN_REQUIRE(y.type == output.type, "the output \"{}\" is {}, but is declared as {}",
                     output.name, to_string(y), name_of(output.type));
    result.port_uids.push_back(std::ssize(graph.stored()));
    result.output_dims.push_back(y.dims);
    graph.store(graph.port(y.type, y.dims), y);
  }
  if (const Graph nodes = graph.finish(); !nodes.empty())
    result.program = lower(recognize_patterns(nodes), Matching::kLiteral, Fusing::kEpilogues);
  result.constants = constants_read(result.program, graph);
  return result;
}

}  // namespace glassdnn::graph::model
