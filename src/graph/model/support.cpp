// What can be refused before any extents are known.

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "graph/model/compile.h"
#include "graph/model/rule.h"

namespace glassdnn::graph::model {
namespace {

std::vector<std::string> values_of(const Attribute& attribute) {
  const auto* array = std::get_if<Array>(&attribute);
  if (array == nullptr) return {std::get<std::string>(attribute)};
  std::vector<std::string> values;
  for (const double number : reals_of(*array)) values.push_back(format("{}", number));
  return values;
}

// Empty if the rule takes the attribute.
std::string complaint_about(std::string_view name, const Attribute& attribute, const Rule& rule) {
  for (const std::string_view entry : split(rule.attributes, ' ')) {
    const std::vector<std::string_view> sides = split(entry, '=');
    if (sides[0] != name) continue;
    if (sides.size() == 1) return {};
    const std::vector<std::string_view> supported = split(sides[1], '|');
    for (const std::string& value : values_of(attribute)) {
      if (std::ranges::count(supported, value) == 0) return format("with {}={}", name, value);
    }
    return {};
  }
  return format("with {}", name);
}

void require_operands(const Layer& layer, const Rule& rule) {
  const auto count = static_cast<int>(layer.inputs.size());
  GLASSDNN_REQUIRE(
      count >= rule.fewest_inputs() && rule.letter_of(count - 1) != '\0' && !layer.outputs.empty(),
      "{} cannot have {} inputs and {} outputs", to_string(layer), count, layer.outputs.size());
}

// Of its other inputs, a layer reads only the extents or the type.
std::span<const TensorId> elements_read_by(const Layer& layer) {
  if (layer.kind == "Shape" || layer.kind == "Size") return {};
  const std::span inputs(layer.inputs);
  return layer.kind == "CastLike" && !inputs.empty() ? inputs.first(1) : inputs;
}

// `varies` says which tensors depend on the inputs' elements.
std::vector<std::string> complaints_about(const Layer& layer, int opset,
                                          const std::vector<bool>& varies) {
  const Rule* rule = find_rule(layer.kind);
  if (rule == nullptr) return {layer.kind};
  if (opset < rule->since) return {format("{} before opset {}", layer.kind, rule->since)};
  require_operands(layer, *rule);
  std::vector<std::string> complaints;
  for (const auto& [name, attribute] : layer.attributes) {
    if (const std::string text = complaint_about(name, attribute, *rule); !text.empty())
      complaints.push_back(format("{} {}", layer.kind, text));
  }
  if (std::ssize(layer.outputs) > rule->most_outputs)
    complaints.push_back(format("{} with {} outputs", layer.kind, layer.outputs.size()));
  for (int input = 0; input < std::ssize(layer.inputs); ++input) {
    const TensorId tensor = layer.inputs[input];
    if (rule->letter_of(input) == 'k' && tensor != kAbsent && varies[tensor])
      complaints.push_back(format("{} whose input {} depends on the data", layer.kind, input));
  }
  return complaints;
}

}  // namespace

void require_supported(const Model& model, const std::vector<std::string>& complaints) {
  std::map<std::string, int> counts;
  for (const std::string& complaint : complaints) ++counts[complaint];
  if (model.opset > Model::kNewestOpset)
    ++counts[format("opset {}, which is newer than {}", model.opset, Model::kNewestOpset)];

  std::vector<bool> varies(model.tensor_count);
  for (const Port& input : model.inputs) varies[input.tensor] = true;
  const auto is_varying = [&](TensorId tensor) { return tensor != kAbsent && varies[tensor]; };
  for (const Layer& layer : model.layers) {
    for (const std::string& complaint : complaints_about(layer, model.opset, varies))
      ++counts[complaint];
    if (std::ranges::none_of(elements_read_by(layer), is_varying)) continue;
    for (const TensorId output : layer.outputs) {
      if (output != kAbsent) varies[output] = true;
    }
  }
  if (counts.empty()) return;
  std::string list;
  for (const auto& [complaint, count] : counts)
    list += format("\n  {}{}", complaint, count > 1 ? format(" ({} times)", count) : "");
  fail(Status::kNotSupported, "the model needs what glassdnn does not support:{}", list);
}

}  // namespace glassdnn::graph::model
