#pragma once

#include <optional>

#include "graph/model/array.h"
#include "graph/rewriter.h"
#include "plan/device.h"

namespace glassdnn::graph::model {

// Where nodes whose inputs are known run ahead of time.
struct Folding {
  Device* host = nullptr;
  // For their results. Once it is spent, all but tiny ones are left for each run to compute.
  int64_t room_bytes = 0;
};

// Makes a graph from operations on arrays. An operation whose inputs are all known is lowered and
// run at once, so that its result is known too. That is all the shape arithmetic there is.
//
// Stored tensors get the UIDs from 0 on, in the order in which they are asked for.
class Builder {
 public:
  explicit Builder(Folding& folding) : folding_(&folding) {}

  // A row-major tensor of the caller's. It takes a UID even if it has no elements.
  Array port(DataType type, const Dims& dims);
  void store(const Array& port, const Array& x);

  // The inputs broadcast. It computes in `type`, by default the first input's. Comparisons give
  // booleans.
  Array apply(Operator operation, const std::vector<Array>& inputs,
              std::optional<DataType> type = {});
  // As store_element() does: to the nearest number that the type has.
  Array convert(const Array& x, DataType type);
  Array expand(const Array& x, const Dims& dims);
  // 0, 1, ... in int64, along `axis` of `rank` axes.
  Array count_to(int64_t end, int axis = 0, int rank = 1);
  // Over the axes on which `dims` has 1.
  Array reduce(Reduction::Operation operation, const Array& x, const Dims& dims);

  Array reshape(const Array& x, const Dims& dims);
  Array transpose(const Array& x, const Dims& permutation);
  // The positions lie within x. The step may be negative.
  Array slice(const Array& x, int axis, int64_t first, int64_t count, int64_t step = 1);
  Array concatenate(const std::vector<Array>& parts, int axis);
  // The axes of `indices` take the place of `axis`. An index outside it gives zeros.
  Array take(const Array& x, int axis, const Array& indices);

  // The same elements, laid out as convolutions are fastest.
  Array channels_last(const Array& x);
  // The same elements, but not known, so that views of a weight make no copies of it.
  Array on_device(Array x);

  // For other nodes. Each has one virtual result from temporary(), which add() returns.
  Value value_of(const Array& x);
  Value temporary(const Tensor& layout) { return graph_.temporary(layout); }
  Array add(Node node, const Dims& dims);

  // Empty if nothing is stored.
  Graph finish() { return stores_ ? graph_.finish() : Graph(); }
  // By UID: the elements of a known tensor, or null for a port.
  const std::vector<std::shared_ptr<const Bytes>>& stored() const { return stored_; }

 private:
  Array pointwise(Operator operation, const std::vector<Array>& inputs, DataType precision,
                  DataType type, const Dims& dims);
  Value new_stored(const Tensor& layout, std::shared_ptr<const Bytes> bytes);
  bool folds(const Node& node) const;
  Array fold(Node node, const Dims& dims);

  Folding* folding_;
  Rewriter graph_{{}};
  std::vector<std::shared_ptr<const Bytes>> stored_;
  std::set<int64_t> known_uids_;
  bool stores_ = false;
};

// Dense, in the order of `model` where that carries over to these extents.
Tensor layout_like(const Array& model, DataType type, const Dims& dims);

}  // namespace glassdnn::graph::model
