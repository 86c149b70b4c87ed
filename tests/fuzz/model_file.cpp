// Built networks: as they are, and from a description that is sealed so as to reach the loader's
// later checks. There an array may list "values", which are easier to mutate than bytes.

#include <memory>
#include <nlohmann/json.hpp>

#include "glassdnn.h"
#include "tests/fuzz/support.h"

namespace glassdnn::fuzz {
namespace {

std::string sealed(std::string_view description) {
  std::string text(description), elements;
  try {
    auto json = nlohmann::json::parse(description);
    for (auto& array : json.at("arrays")) {
      if (!array.contains("values")) {
        elements.append(array.at("bytes").get<size_t>() % 8192, '\x3C');
        continue;
      }
      const auto values = array["values"].get<std::vector<int64_t>>();
      array["bytes"] = values.size() * sizeof(int64_t);
      for (const int64_t& value : values)
        elements.append(reinterpret_cast<const char*>(&value), sizeof(value));
    }
    text = json.dump();
  } catch (const nlohmann::json::exception&) {
    // The loader gets the text as it is.
  }
  std::string file = std::string(GLASSDNN_MODEL_HEADER_SIZE, '\0') + text + elements;
  require(succeeded(glassdnnSealModelFile(file.data(), file.size(), text.size())), "sealing fails");
  return file;
}

// Returns false if a run would take too long.
bool make_room(std::span<const glassdnnModelTensor_t> tensors,
               std::vector<std::vector<int64_t>>& buffers, std::vector<void*>& pointers) {
  for (const auto& tensor : tensors) {
    const int64_t elements = Dims(tensor.extents, tensor.extents + tensor.rank).product();
    if (elements > 4096) return false;
    pointers.push_back(buffers.emplace_back(elements).data());
  }
  return true;
}

void run(glassdnnModelPlan_t plan, std::span<const glassdnnModelTensor_t> inputs) {
  int count = 0;
  const glassdnnModelTensor_t* outputs = nullptr;
  size_t workspace = 0;
  glassdnnGetModelPlanOutputs(plan, &count, &outputs);
  glassdnnGetModelPlanWorkspaceSize(plan, &workspace);
  std::vector<std::vector<int64_t>> buffers;
  std::vector<void*> sources, targets;
  if (workspace > 1 << 16 || !make_room(inputs, buffers, sources) ||
      !make_room({outputs, outputs + count}, buffers, targets)) {
    return;
  }
  require(
      succeeded(glassdnnRunModelPlanFromHost(cpu_handle(), plan, sources.data(), targets.data())),
      "what has a plan does not run");
}

void load(std::string_view file) {
  glassdnnModel_t model = nullptr;
  if (!succeeded(glassdnnCreateModel(&model, file.data(), file.size()))) return;
  const std::shared_ptr<glassdnnModel> owner(model, glassdnnDestroyModel);
  int count = 0;
  const glassdnnModelTensor_t* first = nullptr;
  glassdnnGetModelInputs(model, &count, &first);
  std::vector inputs(first, first + count);
  for (auto& input : inputs) std::ranges::replace(input.extents, -1, 4);
  glassdnnModelPlan_t plan = nullptr;
  if (!succeeded(glassdnnCreateModelPlan(&plan, cpu_handle(), model, count, inputs.data(), 1)))
    return;
  run(plan, inputs);
  glassdnnDestroyModelPlan(plan);
}

}  // namespace

void try_input(std::string_view text) {
  load(text);
  load(sealed(text));
}

}  // namespace glassdnn::fuzz
