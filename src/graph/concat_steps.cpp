#include "graph/concat_steps.h"

#include <algorithm>
#include <ranges>

#include "graph/fuser.h"

namespace glassdnn::graph {
namespace {

// Where each input belongs in `y`.
std::vector<Place> slots_of(const ConcatNode& node, const Place& y) {
  std::vector<Place> slots;
  int64_t first = 0;
  for (const Value& input : node.inputs) {
    slots.push_back(y.view(input.dims(), y.tensor.strides(), first));
    first += input.dims()[node.axis] * y.tensor.stride(node.axis);
  }
  return slots;
}

// The tuned engines of pooling and softmax need dense tensors, and a view may lead to either.
bool is_as_fast_with_gaps(const Node* node) {
  if (const auto* resample = std::get_if<ResampleNode>(node)) return !resample->window.pools();
  return is_product(node) || std::holds_alternative<PointwiseNode>(*node) ||
         std::holds_alternative<ConcatNode>(*node);
}

// Whether `slot` is the value's own layout, but for a larger pitch between its rows.
bool differs_only_in_pitch(const Tensor& slot, const Value& value, int axis) {
  const Tensor dense = dense_in_order(value.type(), value.dims(), axis_order(value.tensor));
  if (slot == dense) return true;
  const auto is_aligned = [&](int64_t elements) {
    return elements * size_of(slot.type()) % kFullAlignment == 0;
  };
  return slot.alignment() == kFullAlignment && slot.stride(axis) == 1 &&
         is_aligned(slot.dim(axis)) && axis_order(slot) == axis_order(dense) &&
         std::ranges::all_of(slot.strides(), [&](int64_t by) { return by == 1 || is_aligned(by); });
}

class Placer {
 public:
  Placer(const Links& links, ProgramBuilder& program) : links_(&links), program_(&program) {}

  void place(const ConcatNode& node) {
    if (program_->place_of(node.y) == nullptr) share_parts(node);
    const std::vector<Place> slots = slots_of(node, program_->write(node.y));
    for (size_t part = 0; part < slots.size(); ++part) move(node.inputs[part], slots[part], node);
  }

 private:
  // In a DenseNet, the parts are already side by side in a later and larger concatenation.
  void share_parts(const ConcatNode& node) {
    const Place* first = program_->place_of(node.inputs.front());
    if (first == nullptr) return;
    const Place y = first->view(node.y.dims(), first->tensor.strides());
    const auto lies_in = [&](const Value& part, const Place& slot) {
      return program_->place_of(part) != nullptr && *program_->place_of(part) == slot;
    };
    if (!y.tensor.repeats_elements() && std::ranges::equal(node.inputs, slots_of(node, y), lies_in))
      move(node.y, y, node);
  }

  void move(const Value& value, const Place& slot, const ConcatNode& node) {
    if (!value.is_virtual() || program_->place_of(value) != nullptr ||
        value.type() != slot.tensor.type() ||
        !differs_only_in_pitch(slot.tensor, value, node.axis) || !takes_gaps(value)) {
      return;
    }
    program_->alias(value, slot);
  }

  // One value may be a part thousands of times, so the answer is kept.
  bool takes_gaps(const Value& value) {
    const auto may_read = [](const Node* node) {
      return is_as_fast_with_gaps(node) || std::holds_alternative<SliceNode>(*node);
    };
    const auto [answer, is_new] = takes_gaps_.try_emplace(value.uid);
    if (is_new) {
      answer->second = is_as_fast_with_gaps(links_->writer(value)) &&
                       std::ranges::all_of(links_->readers(value), may_read);
    }
    return answer->second;
  }

  const Links* links_;
  ProgramBuilder* program_;
  std::map<int64_t, bool> takes_gaps_;  // By UID.
};

}  // namespace

// The last goes first, because its parts may be earlier concatenations.
void place_parts(const Graph& graph, const Links& links, ProgramBuilder& program) {
  Placer placer(links, program);
  for (const Node& node : graph | std::views::reverse) {
    const auto* concat = std::get_if<ConcatNode>(&node);
    if (concat != nullptr && concat->places_parts && concat->y.is_virtual()) placer.place(*concat);
  }
}

void add_steps(const ConcatNode& node, ProgramBuilder& program) {
  const std::vector<Place> slots = slots_of(node, program.write(node.y));
  for (size_t part = 0; part < slots.size(); ++part) {
    const Place place = program.read(node.inputs[part]);
    if (place != slots[part]) program.copy(place, slots[part]);
  }
}

}  // namespace glassdnn::graph
