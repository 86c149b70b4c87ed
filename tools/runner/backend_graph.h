// Builds operation graphs through the backend API, and lists the library's ways to run them.
#pragma once

#include <optional>

#include "problem/expression.h"
#include "runner/backend_descriptor.h"
#include "runner/runner.h"

namespace glassdnn::runner {

// A finalized tensor descriptor, and what it describes.
struct GraphTensor {
  BackendDescriptor descriptor;
  Tensor layout;
  int64_t uid = 0;
};

// How a tensor is written down, where its layout leaves a choice.
struct Spelling {
  int least_rank = 0;          // Axes of extent 1 are appended to reach it.
  bool channels_last = false;  // As for spelled_strides().
  Dims strides;                // Overrides both, to choose the strides of axes of extent 1.
  std::optional<GraphTensor> ragged_offsets;
  int64_t ragged_multiplier = 1;
};

class BackendGraph {
 public:
  // `usual` spells the tensors for which nothing else is said.
  explicit BackendGraph(const Handle& handle, Spelling usual = {})
      : handle_(handle), usual_(std::move(usual)) {}

  BackendDescriptor make(cudnnBackendDescriptorType_t type) const {
    return {handle_.library(), type};
  }

  // Arguments::operands[index]. The index is its UID.
  GraphTensor operand(int index, const Tensor& layout, const std::optional<Spelling>& = {});
  GraphTensor virtual_tensor(const Tensor& layout, const std::optional<Spelling>& = {});
  // One that is stored, in the workspace after the plan's own part.
  GraphTensor scratch(const Tensor& layout, const std::optional<Spelling>& = {});
  // One element on the host. `slot` is as in Arguments::scalars, so see int64_scalar().
  GraphTensor by_value(double slot, DataType type, int rank);

  // Finalizes the operation.
  void add(BackendDescriptor operation);
  // A graph of the operations that `build` adds, which stay out of this one. Null without any.
  std::optional<BackendDescriptor> subgraph(const std::function<void()>& build);
  // `inputs` are x, b and t, or dy and x for a gradient. `configure` may set clips or an axis.
  void add_pointwise(cudnnPointwiseMode_t mode, DataType precision,
                     const std::vector<GraphTensor>& inputs, const GraphTensor& output,
                     const std::function<void(BackendDescriptor&)>& configure = {});
  // Adds pointwise and random-number operations that store the expression's results in `outputs`.
  void add_expression(const Expression& expression, const std::vector<GraphTensor>& inputs,
                      std::span<const double> scalars, const std::vector<GraphTensor>& outputs,
                      const std::optional<GraphTensor>& sum = {});

  // As Runner::choices() describes them, but with tensor cores for fp32. It may be empty.
  std::vector<Choice> choices(const std::vector<cudnnBackendHeurMode_t>& modes = {
                                  CUDNN_HEUR_MODE_INSTANT, CUDNN_HEUR_MODE_FALLBACK}) const;

  // Where a tensor's pointer comes from.
  struct Binding {
    enum class Source : uint8_t { kOperand, kScratch, kValue };

    int64_t uid;
    Source source;
    int64_t number;  // The operand's index, the offset in bytes, or the element itself.
  };

 private:
  enum class Storage : uint8_t { kDevice, kVirtual, kHost };

  GraphTensor describe(int64_t uid, Storage storage, const Tensor& layout,
                       const Spelling& spelling) const;

  Handle handle_;
  Spelling usual_;
  std::vector<BackendDescriptor> operations_;
  std::vector<Binding> bindings_;
  int64_t next_uid_ = 1 + std::tuple_size_v<decltype(Arguments::operands)>;
  int64_t scratch_bytes_ = 0;
};

}  // namespace glassdnn::runner
