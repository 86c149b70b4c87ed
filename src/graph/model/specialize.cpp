#include "base/error.h"
#include "graph/lowering.h"
#include "graph/model/compile.h"
#include "graph/model/narrowing.h"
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

using Constants = decltype(Specialized::constants);

Constants constants_read(const Program& program, const Constants& all) {
  Constants constants(all.size());
  for (size_t step = 0; step < program.steps.size(); ++step) {
    for (const Binding& binding : program.sequence.bindings(step)) {
      if (!binding.is_temporary) constants[binding.source] = all[binding.source];
    }
  }
  return constants;
}

// Known arrays have no UID, and narrow() judges those by their elements.
std::set<int64_t> uids_of(const std::set<TensorId>& ids, const std::map<TensorId, Array>& arrays) {
  std::set<int64_t> uids;
  for (const TensorId id : ids) {
    const auto found = arrays.find(id);
    if (found != arrays.end() && !found->second.is_known()) uids.insert(found->second.value.uid);
  }
  return uids;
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
  Constants constants = graph.stored();
  if (Graph nodes = graph.finish(); !nodes.empty()) {
    const std::optional<Narrowing>& narrowing = model.narrowing;
    nodes = recognize_patterns(nodes, narrowing.has_value());
    if (narrowing)
      nodes = narrow(std::move(nodes), *narrowing, uids_of(narrowing->misfits, arrays), constants);
    result.program = lower(std::move(nodes), Matching::kLiteral, Fusing::kEpilogues);
  }
  result.constants = constants_read(result.program, constants);
  return result;
}

}  // namespace glassdnn::graph::model
