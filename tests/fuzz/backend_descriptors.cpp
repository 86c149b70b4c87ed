// Each line makes a backend descriptor: its type, and for each attribute the name, type, count and
// elements. A descriptor is given as the number of its line. Failures do not stop the script.
// Graphs are planned for the CPU device and for an H100, but not run.

#include <cstring>
#include <memory>
#include <span>

#include "tests/fuzz/support.h"

namespace glassdnn::fuzz {
namespace {

using Descriptor = std::shared_ptr<void>;

Descriptor make(int64_t type) {
  cudnnBackendDescriptor_t made = nullptr;
  succeeded(cudnnBackendCreateDescriptor(static_cast<cudnnBackendDescriptorType_t>(type), &made));
  return {made, cudnnBackendDestroyDescriptor};
}

void refer(const Descriptor& from, cudnnBackendAttributeName_t name, const Descriptor& to) {
  void* target = to.get();
  succeeded(cudnnBackendSetAttribute(from.get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &target));
}

// Returns the words after the attribute.
std::span<const int64_t> set_attribute(std::span<const int64_t> words,
                                       const std::vector<Descriptor>& all) {
  const auto name = static_cast<cudnnBackendAttributeName_t>(words[0]);
  const auto type = static_cast<cudnnBackendAttributeType_t>(words[1]);
  const int64_t count = words[2];
  words = words.subspan(3);
  // The library must trust a pointer, and a count that it has room for.
  const int64_t per_element = type == CUDNN_TYPE_FRACTION ? 2 : 1;
  if (type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_VOID_PTR) return {};
  if (count > std::ssize(words) / per_element && count <= 1 << 24) return {};

  const size_t used = count < 0 || count > 1 << 24 ? 0 : count * per_element;
  std::vector<int64_t> elements(words.begin(), words.begin() + used);
  for (int64_t& element : elements) {
    if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) break;
    element =
        reinterpret_cast<intptr_t>(size_t(element) < all.size() ? all[element].get() : nullptr);
  }
  elements.push_back(0);
  succeeded(cudnnBackendSetAttribute(all.back().get(), name, type, count, elements.data()));
  return words.subspan(used);
}

const Descriptor& hopper() {
  static const auto* const kProperties = [] {
    const std::string json = resealed(
        R"({"format":"glassdnn device","version":1,"kind":"cuda","architecture":90,
            "multiprocessors":132,"shared_bytes_per_block":232448,
            "shared_bytes_per_multiprocessor":233472,"l2_bytes":52428800})");
    const auto* made = new Descriptor(make(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR));
    cudnnBackendSetAttribute(made->get(), CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                             CUDNN_TYPE_CHAR, std::ssize(json), json.data());
    require(succeeded(cudnnBackendFinalize(made->get())), "the H100's properties do not load");
    return made;
  }();
  return *kProperties;
}

void plan(const Descriptor& graph, bool for_gpu) {
  const Descriptor heuristics = make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  const Descriptor config = make(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  const Descriptor plan = make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  const cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_A;
  refer(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
  if (for_gpu) refer(heuristics, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, hopper());
  cudnnBackendSetAttribute(heuristics.get(), CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1,
                           &mode);
  succeeded(cudnnBackendFinalize(heuristics.get()));
  void* result = config.get();
  succeeded(cudnnBackendGetAttribute(heuristics.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                     CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, nullptr, &result));
  refer(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
  if (!succeeded(cudnnBackendFinalize(plan.get()))) return;
  int64_t bytes = -1;
  cudnnBackendGetAttribute(plan.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                           1, nullptr, &bytes);
  require(bytes >= 0, "a plan's workspace is negative");
}

}  // namespace

void try_input(std::string_view text) {
  std::vector<Descriptor> all;
  for (const std::vector<int64_t>& line : numbers_by_line(text)) {
    all.push_back(make(line[0]));
    for (auto words = std::span(line).subspan(1); words.size() >= 3;) {
      words = set_attribute(words, all);
    }
    if (!succeeded(cudnnBackendFinalize(all.back().get()))) continue;
    if (line[0] != CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) continue;
    for (const bool for_gpu : {false, true}) plan(all.back(), for_gpu);
  }
}

}  // namespace glassdnn::fuzz
