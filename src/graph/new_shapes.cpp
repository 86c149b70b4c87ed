#include "graph/new_shapes.h"

#include <algorithm>
#include <map>

#include "base/error.h"

namespace glassdnn::graph {
namespace {

Dims with_last_two_swapped(Dims dims) {
  std::swap(dims[dims.size() - 2], dims[dims.size() - 1]);
  return dims;
}

// Works out new layouts, by UID, from nodes that still have the old ones.
class Layouts {
 public:
  explicit Layouts(std::span<const NewShape> shapes) : shapes_(shapes) {}

  void take_named(const Value& value) {
    if (value.ragged_offsets) take_named(*value.ragged_offsets);
    const auto shape = std::ranges::find(shapes_, value.uid, &NewShape::uid);
    if (shape == shapes_.end()) return;
    Dims extents = shape->dims, strides = shape->strides;
    // A ragged tensor may come with the strides of its buffer: tokens x heads x size.
    if (value.ragged_offsets && extents.size() == 4 && strides.size() == 3) {
      strides = {strides[0], strides[1], strides[0], strides[2]};
    }
    GLASSDNN_REQUIRE(extents.size() == strides.size(),
                     "the override of {} has {} extents and {} strides", to_string(value),
                     extents.size(), strides.size());
    // Last axes of extent 1 may be left out, as callers do for attention's statistics.
    while (extents.size() < value.tensor.rank() && value.dims()[extents.size()] == 1) {
      extents.push_back(1);
      strides.push_back(1);
    }
    GLASSDNN_REQUIRE(extents.size() == value.tensor.rank(), "{} cannot take the extents {}",
                     to_string(value), to_string(shape->dims));
    const Tensor tensor(value.type(), extents, strides, value.tensor.alignment());
    layouts_.try_emplace(value.uid, value.is_virtual()
                                        ? dense_in_order(value.type(), extents, axis_order(tensor))
                                        : tensor);
  }

  // NVIDIA's front end transposes the keys and values of attention in the graph that it builds, but
  // not in the new shapes that it passes on.
  void restore_transposition(const Value& value) {
    const auto found = layouts_.find(value.uid);
    if (found == layouts_.end() || value.tensor.rank() != 4) return;
    Tensor& tensor = found->second;
    if (value.tensor.stride(2) == 1 && tensor.stride(3) == 1 && tensor.dim(3) == value.dims()[2]) {
      tensor = Tensor(tensor.type(), with_last_two_swapped(tensor.dims()),
                      with_last_two_swapped(tensor.strides()), tensor.alignment());
    }
  }

  void require_all_used() const {
    for (const NewShape& shape : shapes_) {
      GLASSDNN_REQUIRE(layouts_.contains(shape.uid),
                       "the variant pack overrides tensor {}, which the graph lacks", shape.uid);
    }
  }

  void infer(const PointwiseNode& node) {
    Dims result = Dims::filled(node.y.tensor.rank(), 1);
    if (is_random(node.operation)) return drawn_.push_back(node.y.uid);
    const auto is_drawn = [&](const Value& input) {
      return input.is_virtual() && std::ranges::count(drawn_, input.uid) > 0;
    };
    for (const Value& input : node.inputs) {
      if (is_drawn(input)) continue;
      const Dims extents = dims(input).padded_to(result.size(), 1);
      for (int axis = 0; axis < result.size(); ++axis) {
        result[axis] = std::max(result[axis], extents[axis]);
      }
    }
    set(node.y, result);
    // Random numbers have no input to follow, so they follow their use.
    for (const Value& input : node.inputs) {
      if (is_drawn(input) && input.dims() == node.y.dims()) set(input, result);
    }
  }

  void infer(const MatmulNode& node) {
    const int rank = node.c.tensor.rank();
    const Dims a = dims(node.a).padded_to(rank, 1), b = dims(node.b).padded_to(rank, 1);
    Dims result = a;
    for (int axis = 0; axis < rank - 2; ++axis) result[axis] = std::max(a[axis], b[axis]);
    result[rank - 1] = b[rank - 1];
    set(node.c, result);
  }

  void infer(const ReductionNode& node) { shrink_like(node.x, node.y); }

  void infer(const ReshapeNode& node) {
    const bool transposes = !node.is_logical && node.x.tensor.rank() >= 2 &&
                            node.y.dims() == with_last_two_swapped(node.x.dims());
    if (transposes) set(node.y, with_last_two_swapped(dims(node.x)));
  }

  void infer(const ConvolutionNode& node) {
    if (node.pass != Convolution::Pass::kForward) return;
    const Dims x = dims(node.x), w = dims(node.w);
    Dims result{x[0], w[0]};
    for (int axis = 0; axis + 2 < x.size(); ++axis) {
      const int64_t reach = (w[axis + 2] - 1) * node.dilation[axis] + 1;
      result.push_back(
          (x[axis + 2] + node.pad[axis] + node.pad_end[axis] - reach) / node.stride[axis] + 1);
    }
    set(node.y, result);
  }

  void infer(const NormNode& node) {
    for (const Value* result : {&node.y, &node.dx, &node.mean, &node.inverse_deviation}) {
      if (result->present()) shrink_like(node.x, *result);
    }
  }

  void infer(const PagedLoadNode& node) {
    Dims result = node.y.dims();
    result[0] = dims(node.table)[0];
    if (dims(node.table)[2] != node.table.dims()[2]) {
      result[node.transposes ? 3 : 2] = dims(node.table)[2] * dims(node.container)[2];
    }
    set(node.y, result);
  }

  void infer(const TransposeNode& node) {
    Dims result;
    for (const int64_t axis : node.permutation)
      result.push_back(dims(node.x)[static_cast<int>(axis)]);
    set(node.y, result);
  }

  // An axis that is taken whole stays so.
  void infer(SliceNode& node) {
    for (int axis = 0; axis < node.limit.size(); ++axis) {
      if (node.start[axis] == 0 && node.limit[axis] == node.x.dims()[axis]) {
        node.limit[axis] = dims(node.x)[axis];
      }
    }
    set(node.y, node.result_dims());
  }

  void infer(const RopeNode& node) { set(node.y, dims(node.x)); }
  void infer(const BandMaskNode& node) { set(node.y, dims(node.x)); }

  void infer(const SoftmaxNode& node) {
    set(node.y, dims(node.x));
    for (const Value* statistic : {&node.stats, &node.max, &node.sum}) {
      if (statistic->present()) set(*statistic, row_dims(dims(node.x)));
    }
  }

  void infer(SdpaNode& node) {
    for (const Value* statistic : {&node.stats, &node.max, &node.sum}) {
      if (statistic->present()) set(*statistic, row_dims(dims(node.q)));
    }
    if (node.modifiers.empty()) return;
    SdpaNode plain{
        .q = node.q, .k = node.k, .v = node.v, .k_pages = node.k_pages, .v_pages = node.v_pages};
    const int64_t old_room = plain.score_dims()[3];
    for (Value* value : plain.ports().inputs) {
      if (value->present()) apply(*value);
    }
    Dims result = plain.score_dims();
    // The client may have named fewer keys than the pages hold.
    if (result[3] == old_room) result[3] = node.scores.dims()[3];
    set(node.scores, result);
    for (Node& modifier : node.modifiers) infer_any(modifier);
  }

  // The virtual results of other operations change only if the client names them.
  void infer_any(Node& node) {
    std::visit(
        [&](auto& each) {
          if constexpr (requires { infer(each); }) infer(each);
        },
        node);
  }

  void apply(Value& value) const {
    if (const auto found = layouts_.find(value.uid); found != layouts_.end()) {
      value.tensor = found->second;
    }
    if (value.ragged_offsets) {
      Value offsets = *value.ragged_offsets;
      apply(offsets);
      value.ragged_offsets = std::make_shared<const Value>(offsets);
    }
  }

 private:
  Dims dims(const Value& value) const {
    const auto found = layouts_.find(value.uid);
    const bool is_tensor = value.is_device() || value.is_virtual();
    return is_tensor && found != layouts_.end() ? found->second.dims() : value.dims();
  }

  void set(const Value& value, const Dims& extents) {
    if (!value.is_virtual() || extents == value.dims()) return;
    layouts_.try_emplace(value.uid,
                         dense_in_order(value.type(), extents, axis_order(value.tensor)));
  }

  // `part` follows `whole` on the axes where the two were alike.
  void shrink_like(const Value& whole, const Value& part) {
    if (part.tensor.rank() != whole.tensor.rank()) return;
    Dims result = part.dims();
    for (int axis = 0; axis < result.size(); ++axis) {
      if (result[axis] == whole.dims()[axis]) result[axis] = dims(whole)[axis];
    }
    set(part, result);
  }

  std::span<const NewShape> shapes_;
  std::map<int64_t, Tensor> layouts_;
  std::vector<int64_t> drawn_;
};

void for_each_value(Graph& graph, const auto& visit) {
  for (Node& node : graph) {
    const Ports ports = ports_of(node);
    for (Value* value : ports.inputs) visit(*value);
    for (Value* value : ports.outputs) visit(*value);
    auto* attention = std::get_if<SdpaNode>(&node);
    if (attention == nullptr || attention->modifiers.empty()) continue;
    visit(attention->scores);
    visit(attention->modified);
    for_each_value(attention->modifiers, visit);
  }
}

void realign(Value& value, std::span<const NewAlignment> alignments) {
  const auto found = std::ranges::find(alignments, value.uid, &NewAlignment::uid);
  if (value.is_device() && found != alignments.end()) {
    const int bytes = std::max(found->bytes, size_of(value.type()));
    value.tensor = value.tensor.with_alignment(std::min(bytes, value.tensor.alignment()));
  }
  if (!value.ragged_offsets) return;
  Value offsets = *value.ragged_offsets;
  realign(offsets, alignments);
  value.ragged_offsets = std::make_shared<const Value>(offsets);
}

}  // namespace

Graph with_new_alignments(Graph graph, std::span<const NewAlignment> alignments) {
  for_each_value(graph, [&](Value& value) { realign(value, alignments); });
  return graph;
}

Graph with_new_shapes(Graph graph, std::span<const NewShape> shapes) {
  graph = in_data_flow_order(std::move(graph));
  Layouts layouts(shapes);
  for_each_value(graph, [&](const Value& value) { layouts.take_named(value); });
  layouts.require_all_used();
  const bool may_be_attention = count_of<MatmulNode>(graph) >= 2;
  for (Node& node : graph) {
    const auto* product = std::get_if<MatmulNode>(&node);
    if (may_be_attention && product != nullptr) layouts.restore_transposition(product->b);
    layouts.infer_any(node);
  }
  for_each_value(graph, [&](Value& value) { layouts.apply(value); });
  return graph;
}

}  // namespace glassdnn::graph
