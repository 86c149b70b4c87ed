#include "runner/backend_graph.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "runner/descriptors.h"

namespace glassdnn::runner {
namespace {

using Binding = BackendGraph::Binding;

constexpr int64_t kScratchAlignment = kWorkspaceAlignment;

std::vector<BackendDescriptor> suggested_configs(const Library& library,
                                                 const BackendDescriptor& graph,
                                                 cudnnBackendHeurMode_t mode) {
  BackendDescriptor heuristics(library, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
      .finalize();
  return heuristics.read_descriptors(
      CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
      heuristics.count(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR));
}

std::vector<Choice::Knob> knobs_of(const BackendDescriptor& config) {
  std::vector<Choice::Knob> knobs;
  for (const BackendDescriptor& knob :
       config.read_descriptors(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                               CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_KNOB_TYPE_COUNTS)) {
    knobs.push_back(
        {knob.read<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE)
             .at(0),
         knob.read<int64_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64).at(0)});
  }
  return knobs;
}

const void* pointer_of(const Binding& binding, const Arguments& arguments, int64_t first_scratch) {
  if (binding.source == Binding::Source::kOperand) return arguments.operands[binding.number];
  if (binding.source == Binding::Source::kValue) return &binding.number;
  return static_cast<const char*>(arguments.workspace) + first_scratch + binding.number;
}

Prepared plan_config(const Handle& handle, const BackendDescriptor& config,
                     const std::vector<Binding>& bindings, int64_t scratch_bytes) {
  BackendDescriptor plan(handle.library(), CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {config})
      .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle.get())
      .finalize();
  int64_t bytes =
      plan.read<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64).at(0);
  if (scratch_bytes > 0) bytes = round_up(bytes, kScratchAlignment);

  const auto run = [handle, plan, bindings, bytes](const Arguments& arguments) {
    std::vector<int64_t> uids;
    std::vector<const void*> pointers;
    for (const Binding& binding : bindings) {
      uids.push_back(binding.uid);
      pointers.push_back(pointer_of(binding, arguments, bytes));
    }
    BackendDescriptor pack(handle.library(), CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::ssize(uids),
                   static_cast<const void*>(pointers.data()))
        .set_integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, uids)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, arguments.workspace)
        .finalize();
    GLASSDNN_CALL(handle.library(), cudnnBackendExecute, handle.on_stream(arguments.stream),
                  plan.get(), pack.get());
  };
  return {static_cast<size_t>(bytes + scratch_bytes), run};
}

}  // namespace

GraphTensor BackendGraph::describe(int64_t uid, Storage storage, const Tensor& layout,
                                   const Spelling& spelling) const {
  const Dims strides = spelling.strides.empty()
                           ? spelled_strides(layout, std::max(layout.rank(), spelling.least_rank),
                                             spelling.channels_last)
                           : spelling.strides;
  BackendDescriptor tensor = make(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, api_type(layout.type()))
      .set_integers(CUDNN_ATTR_TENSOR_DIMENSIONS, extended(layout.dims(), strides.size(), 1))
      .set_integers(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, uid)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64,
           int64_t{storage == Storage::kDevice ? layout.alignment() : kFullAlignment})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, storage == Storage::kVirtual);
  if (storage == Storage::kHost) {
    tensor.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true);
  }
  if (spelling.ragged_offsets) {
    tensor.link(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC, {spelling.ragged_offsets->descriptor});
  }
  if (spelling.ragged_multiplier != 1) {
    tensor.set(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_MULTIPLIER, CUDNN_TYPE_INT64,
               spelling.ragged_multiplier);
  }
  return {tensor.finalize(), layout, uid};
}

GraphTensor BackendGraph::operand(int index, const Tensor& layout,
                                  const std::optional<Spelling>& spelling) {
  if (layout.type() == DataType::kBoolean) {
    fail(Status::kNotSupported, "the backend API stores booleans as bits, not as bytes");
  }
  const int64_t uid = index + 1;  // Some of NVIDIA's engines take 0 for no tensor.
  if (std::ranges::count(bindings_, uid, &Binding::uid) == 0) {
    bindings_.push_back({uid, Binding::Source::kOperand, index});
  }
  if (!is_bits(layout)) return describe(uid, Storage::kDevice, layout, spelling.value_or(usual_));
  const Tensor bits = elements_of(layout);
  if (!bits.is_channels_last()) fail(Status::kNotSupported, "the backend API's bits are dense");
  return describe(uid, Storage::kDevice,
                  {DataType::kBoolean, bits.dims(), bits.strides(), layout.alignment()}, usual_);
}

GraphTensor BackendGraph::virtual_tensor(const Tensor& layout,
                                         const std::optional<Spelling>& spelling) {
  return describe(next_uid_++, Storage::kVirtual, layout, spelling.value_or(usual_));
}

GraphTensor BackendGraph::scratch(const Tensor& layout, const std::optional<Spelling>& spelling) {
  bindings_.push_back({next_uid_, Binding::Source::kScratch, scratch_bytes_});
  scratch_bytes_ += round_up(layout.span_bytes(), kScratchAlignment);
  return describe(next_uid_++, Storage::kDevice, layout, spelling.value_or(usual_));
}

GraphTensor BackendGraph::by_value(double slot, DataType type, int rank) {
  alignas(double) auto element = std::bit_cast<std::array<std::byte, sizeof slot>>(slot);
  if (type != DataType::kInt64) store_element(type, element.data(), 0, slot);
  bindings_.push_back({next_uid_, Binding::Source::kValue, std::bit_cast<int64_t>(element)});
  return describe(next_uid_++, Storage::kHost, Tensor::channels_first(type, Dims::filled(rank, 1)),
                  usual_);
}

void BackendGraph::add(BackendDescriptor operation) { operations_.push_back(operation.finalize()); }

std::optional<BackendDescriptor> BackendGraph::subgraph(const std::function<void()>& build) {
  std::vector<BackendDescriptor> outer = std::exchange(operations_, {});
  build();
  const std::vector<BackendDescriptor> inner = std::exchange(operations_, std::move(outer));
  if (inner.empty()) return {};
  return make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .link(CUDNN_ATTR_OPERATIONGRAPH_OPS, inner)
      .finalize();
}

void BackendGraph::add_pointwise(cudnnPointwiseMode_t mode, DataType precision,
                                 const std::vector<GraphTensor>& inputs, const GraphTensor& output,
                                 const std::function<void(BackendDescriptor&)>& configure) {
  using Names = std::array<BackendDescriptor::Name, 3>;
  constexpr Names kUsual{CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                         CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  constexpr Names kGradient{CUDNN_ATTR_OPERATION_POINTWISE_DYDESC,
                            CUDNN_ATTR_OPERATION_POINTWISE_XDESC};
  BackendDescriptor function = make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, api_type(precision));
  if (configure) configure(function);
  const bool is_gradient =
      mode >= CUDNN_POINTWISE_RELU_BWD && mode <= CUDNN_POINTWISE_GELU_APPROX_TANH_BWD;

  BackendDescriptor operation = make(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  for (size_t k = 0; k < inputs.size(); ++k) {
    operation.link((is_gradient ? kGradient : kUsual).at(k), {inputs[k].descriptor});
  }
  add(operation.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {function.finalize()})
          .link(is_gradient ? CUDNN_ATTR_OPERATION_POINTWISE_DXDESC
                            : CUDNN_ATTR_OPERATION_POINTWISE_YDESC,
                {output.descriptor}));
}

std::vector<Choice> BackendGraph::choices(const std::vector<cudnnBackendHeurMode_t>& modes) const {
  BackendDescriptor graph = make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.link(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_.get())
      .finalize();

  std::vector<Choice> choices;
  for (const auto mode : modes) {
    for (const BackendDescriptor& config : suggested_configs(handle_.library(), graph, mode)) {
      const BackendDescriptor engine =
          config.read_descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR)
              .at(0);
      const auto notes = engine.read<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                                  CUDNN_TYPE_NUMERICAL_NOTE,
                                                                  CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
      const auto has = [&](auto note) { return std::ranges::count(notes, note) > 0; };
      if (has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)) continue;
      const Choice choice{
          engine.read<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64).at(0),
          knobs_of(config), has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE),
          !has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC),
          [handle = handle_, config, bindings = bindings_, bytes = scratch_bytes_] {
            return plan_config(handle, config, bindings, bytes);
          }};
      const auto is_same = [&](const Choice& other) {
        return other.engine == choice.engine && other.knobs == choice.knobs;
      };
      if (std::ranges::none_of(choices, is_same)) choices.push_back(choice);
    }
  }
  return choices;
}

}  // namespace glassdnn::runner
