// A trained network in ONNX's terms, before the extents of its inputs are known.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>

#include "graph/model/array.h"

namespace glassdnn::graph::model {

// Tensors are numbered from 0.
using TensorId = int;
constexpr TensorId kAbsent = -1;
// The extent of an input's axis that may vary.
constexpr int64_t kAnyExtent = -1;

// An input or an output. Outputs have no extents yet.
struct Port {
  std::string name;
  TensorId tensor = kAbsent;
  DataType type = DataType::kFloat32;
  Dims dims;
};

// Numbers are known arrays.
using Attribute = std::variant<std::string, Array>;

// One of ONNX's nodes.
struct Layer {
  std::string kind, name;
  std::vector<TensorId> inputs, outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
};

// What narrowing.h needs to know of a model.
struct Narrowing {
  // The tensors that did not fit fp16 on sample inputs.
  std::set<TensorId> misfits;
  // narrowed() of each fp32 weight, which all plans share.
  std::map<const Bytes*, std::shared_ptr<const Bytes>> weights;
};

// Each tensor is an input, a weight or the output of one layer, which comes before its readers.
struct Model {
  static constexpr int kMaxLayers = 32768;
  // The inputs and outputs of the model and of all its layers. Each of a Sum's becomes a node.
  static constexpr int kMaxOperands = 4 * kMaxLayers;
  // The versions of ONNX's operators whose definitions the rules follow.
  static constexpr int kNewestOpset = 29;

  int opset = 0;
  int tensor_count = 0;
  std::vector<Port> inputs, outputs;
  std::map<TensorId, Array> weights;
  std::vector<Layer> layers;
  // Present if the model is to run in fp16.
  std::optional<Narrowing> narrowing;
};

}  // namespace glassdnn::graph::model
