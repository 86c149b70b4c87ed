// The passes of legacy multi-head attention. Lengths come from the descriptors, so their copies on
// the device are ignored.

#include "api/legacy/multi_head.h"

#include <algorithm>
#include <numeric>

#include "api/data_types.h"
#include "api/legacy/call.h"
#include "graph/lowering.h"

namespace glassdnn::api {
namespace {

using enum MultiHeadLayer::Projection;
using Kind = MultiHeadPass::Kind;
using Settings = cudnnAttnStruct::Settings;

// The reserve space holds dropout's keys, and then the windows' starts and ends.
constexpr size_t kKeyWords = 4;
constexpr size_t kKeyBytes = kKeyWords * sizeof(int64_t);

size_t reserve_bytes(const Settings& settings) {
  return kKeyBytes + 2 * sizeof(int32_t) * settings.most_queries;
}

bool allows_tensor_cores(const Settings& settings) {
  return settings.layer.type != DataType::kFloat32 || settings.allows_tf32;
}

// The extents of a sequence operand, in a call with these many sequences and steps.
Dims dims_of(const Settings& settings, MultiHeadLayer::Projection which, int64_t batch,
             int64_t beams, int64_t queries, int64_t keys) {
  const MultiHeadLayer& layer = settings.layer;
  const int64_t size = which == kOutput ? layer.output_size() : layer.input_sizes[which];
  if (which == kQuery || which == kOutput) return {batch, beams, 1, queries, size};
  return {batch, (settings.mode & CUDNN_ATTN_QUERYMAP_ONE_TO_ONE) != 0 ? beams : 1, 1, keys, size};
}

size_t largest_workspace(const Settings& settings, Kind kind, const Device& device) {
  MultiHeadPass pass{.kind = kind, .accumulates = true};
  for (const auto which : {kQuery, kKey, kValue, kOutput}) {
    pass.sequences[which] = Tensor::channels_first(
        settings.layer.type, dims_of(settings, which, settings.most_batch, settings.most_beams,
                                     settings.most_queries, settings.most_keys));
  }
  graph::Graph nodes = multi_head_graph(settings.layer, pass);
  if (nodes.empty()) return 0;
  const graph::Program program =
      graph::lower(std::move(nodes), graph::Matching::kAll, graph::Fusing::kEpilogues);
  const Candidate best = rank_candidates(program.main_problem(), device).front();
  return graph::workspace_bytes(program, graph::choose_candidates(program, best, device));
}

// Gathers and checks the arguments of one pass.
class MultiHeadCall {
 public:
  using Descriptors = std::array<const cudnnSeqDataStruct*, kProjections>;

  MultiHeadCall(const char* function, Call& call, cudnnAttnStruct* descriptor, Kind kind,
                const Descriptors& sequences)
      : pass{.kind = kind},
        function_(function),
        call_(&call),
        descriptor_(descriptor),
        settings_(&settings_of(descriptor)),
        query_lengths_(sequences_of("the queries' descriptor", sequences[kQuery]).lengths),
        key_lengths_(sequences_of("the keys' descriptor", sequences[kKey]).lengths) {
    const Tensor& queries = sequences[kQuery]->tensor;
    const int64_t keys = sequences[kKey]->tensor.dim(3);
    const Dims given{queries.dim(0), queries.dim(1), queries.dim(3), keys};
    const Dims most{settings_->most_batch, settings_->most_beams, settings_->most_queries,
                    settings_->most_keys};
    GLASSDNN_REQUIRE(std::ranges::equal(given, most, std::less_equal()),
                     "batch, beams, queries and keys are {}, but attnDesc allows {}",
                     to_string(given), to_string(most));
    constexpr std::array kNames{"the queries' descriptor", "the keys' descriptor",
                                "the values' descriptor", "the output's descriptor"};
    for (const auto which : {kQuery, kKey, kValue, kOutput}) {
      const cudnnSeqDataStruct& data = sequences_of(kNames[which], sequences[which]);
      const Dims needed = dims_of(*settings_, which, given[0], given[1], given[2], keys);
      GLASSDNN_REQUIRE(data.type == settings_->type, "{} has type {}, but attnDesc has {}",
                       kNames[which], name_of_type(data.type), name_of_type(settings_->type));
      GLASSDNN_REQUIRE(data.tensor.dims() == needed,
                       "{} is {} as batch x beam x 1 x time x vector, but must be {}",
                       kNames[which], to_string(data.tensor.dims()), to_string(needed));
      const auto model = which == kKey || which == kValue ? kKey : kQuery;
      GLASSDNN_REQUIRE(data.lengths == sequences[model]->lengths, "{} has other lengths than {}",
                       kNames[which], kNames[model]);
      pass.sequences[which] = data.tensor;
    }
  }

  void bind(int uid, std::string_view name, const void* data) {
    call_->bind(0, name, data, settings_->layer.type);
    pointers_[uid] = const_cast<void*>(data);
  }

  void inputs(const void* queries, const void* keys, const void* values) {
    bind(input(kQuery), "queries", queries);
    bind(input(kKey), "keys", keys);
    bind(input(kValue), "values", values);
  }

  void residuals(const void* data) {
    const MultiHeadLayer& layer = settings_->layer;
    GLASSDNN_REQUIRE(layer.input_sizes[kQuery] == layer.output_size(),
                     "residuals need queries of the output's size, {}, but they have {}",
                     layer.output_size(), layer.input_sizes[kQuery]);
    bind(MultiHeadPass::kResiduals, "residuals", data);
    pass.has_residuals = true;
  }

  void weights(int first_uid, std::string_view name, const void* data, size_t bytes) {
    const MultiHeadLayer& layer = settings_->layer;
    require_room(name, data, bytes, weight_bytes(layer));
    for (int kind = 0; kind < CUDNN_ATTN_WKIND_COUNT; ++kind) {
      if (layer.elements_of(kind) == 0) continue;
      bind(first_uid + kind, name,
           static_cast<const char*>(data) + layer.offset_of(kind) * size_of(layer.type));
    }
  }

  void reserve(void* data, size_t bytes) {
    require_room("reserveSpace", data, bytes, reserve_bytes(*settings_));
    call_->bind(0, "reserveSpace", data, DataType::kInt64);
    auto* const words = static_cast<int64_t*>(data);
    for (size_t i = 0; i < kKeyWords; ++i) pointers_[MultiHeadPass::kDropoutKeys + i] = words + i;
    place_windows(words + kKeyWords);
  }

  // Narrows the queries, the residuals and the output to one step.
  void select_step(int step) {
    GLASSDNN_REQUIRE(step < queries(), "currIdx is {}, but the queries have {} steps", step,
                     queries());
    GLASSDNN_REQUIRE(pass.kind == Kind::kInference, "currIdx is {}, but training takes all steps",
                     step);
    const auto advance = [&](int uid, const Tensor& tensor) {
      if (pointers_[uid] == nullptr) return;
      pointers_[uid] =
          static_cast<char*>(pointers_[uid]) + step * tensor.stride(3) * size_of(tensor.type());
    };
    advance(MultiHeadPass::kResiduals, pass.sequences[kQuery]);
    for (const auto which : {kQuery, kOutput}) {
      Tensor& tensor = pass.sequences[which];
      advance(input(which), tensor);
      Dims dims = tensor.dims();
      dims[3] = 1;
      tensor = {tensor.type(), dims, tensor.strides()};
    }
    for (int32_t& length : query_lengths_) length = step < length ? 1 : 0;
  }

  // What only the forward pass does.
  void begin(const int* window_starts, const int* window_ends) {
    const bool trains = pass.kind == Kind::kTraining;
    for (size_t which = 0; trains && which < MultiHeadLayer::kDropouts; ++which) {
      if (settings_->layer.dropout[which] == 0) continue;
      auto* const state = static_cast<int64_t*>(
          non_null("a dropout descriptor's states", settings_->dropout_states[which]));
      auto* const key = static_cast<int64_t*>(pointers_[MultiHeadPass::kDropoutKeys + 2 * which]);
      const std::array<void*, 4> words{state, state + 1, key, key + 1};
      plan_of({})->run_with_scratch(function_, {std::span(uids()).first(words.size()), words},
                                    stream());
    }
    windows_.assign(window_starts, window_starts + queries());
    windows_.insert(windows_.end(), window_ends, window_ends + queries());
  }

  void run(void* workspace, size_t bytes) {
    if (pass.kind == Kind::kWeightGradient && weight_bytes(settings_->layer) == 0) return;
    const auto plan = plan_of(pass);
    Room room{workspace, bytes};
    const size_t needed = plan->workspace_bytes();
    if (!windows_.empty()) {
      // Training keeps them for the backward passes.
      Room reserved{pointers_[MultiHeadPass::kWindowStarts], windows_.size() * sizeof(int32_t)};
      place_windows(reserved.data != nullptr ? call_->upload(windows_, reserved)
                                             : call_->upload(windows_, room, needed));
    }
    pointers_[MultiHeadPass::kQueryLengths] = call_->upload(query_lengths_, room, needed);
    pointers_[MultiHeadPass::kKeyLengths] = call_->upload(key_lengths_, room, needed);
    if (room.data == nullptr || room.bytes < needed) {
      return plan->run_with_scratch(function_, {uids(), pointers_}, stream());
    }
    plan->run(function_, {uids(), pointers_}, room.data, stream());
  }

  static int input(int which) { return MultiHeadPass::kInput + which; }
  static int gradient(int which) { return MultiHeadPass::kGradient + which; }

  MultiHeadPass pass;

 private:
  static const std::array<int64_t, MultiHeadPass::kUids>& uids() {
    static const auto kAll = [] {
      std::array<int64_t, MultiHeadPass::kUids> all{};
      std::iota(all.begin(), all.end(), 0);
      return all;
    }();
    return kAll;
  }

  int64_t queries() const { return pass.sequences[kQuery].dim(3); }
  void* stream() const { return call_->handle().stream; }

  void place_windows(void* data) {
    pointers_[MultiHeadPass::kWindowStarts] = data;
    pointers_[MultiHeadPass::kWindowEnds] = static_cast<int32_t*>(data) + queries();
  }

  std::shared_ptr<const graph::ProgramPlan> plan_of(
      const std::optional<MultiHeadPass>& wanted) const {
    constexpr size_t kMostPlans = 256;
    Device& device = call_->handle().device->share_for(stream());
    const std::lock_guard lock(descriptor_->mutex);
    auto& plans = descriptor_->plans;
    for (const cudnnAttnStruct::KeptPlan& kept : plans) {
      if (kept.device == &device && kept.pass == wanted) return kept.plan;
    }
    if (plans.size() == kMostPlans) plans.clear();
    const auto plan = std::make_shared<const graph::ProgramPlan>(
        graph::lower(wanted ? multi_head_graph(settings_->layer, *wanted) : dropout_key_graph(),
                     graph::Matching::kAll, graph::Fusing::kEpilogues),
        device, allows_tensor_cores(*settings_));
    plans.push_back({&device, wanted, plan});
    return plan;
  }

  const char* function_;
  Call* call_;
  cudnnAttnStruct* descriptor_;
  const Settings* settings_;
  std::vector<int32_t> query_lengths_, key_lengths_, windows_;
  std::array<void*, MultiHeadPass::kUids> pointers_{};
};

}  // namespace

extern "C" {

cudnnStatus_t cudnnGetMultiHeadAttnBuffers(cudnnHandle_t handle, cudnnAttnDescriptor_t attnDesc,
                                           size_t* weightSizeInBytes, size_t* workSpaceSizeInBytes,
                                           size_t* reserveSpaceSizeInBytes) {
  return guard(__func__, [&] {
    const Device& device = *deref("handle", handle).device;
    const Settings& settings = settings_of(attnDesc);
    size_t workspace = largest_workspace(settings, Kind::kInference, device);
    for (const Kind kind : {Kind::kTraining, Kind::kDataGradient, Kind::kWeightGradient}) {
      if (reserveSpaceSizeInBytes == nullptr) break;
      workspace = std::max(workspace, largest_workspace(settings, kind, device));
    }
    store(weightSizeInBytes, weight_bytes(settings.layer));
    // The windows, and the lengths of the queries and of the keys.
    store(workSpaceSizeInBytes,
          workspace + upload_bytes(size_t{2} * settings.most_queries) +
              2 * upload_bytes(size_t{1} * settings.most_batch * settings.most_beams));
    store(reserveSpaceSizeInBytes, reserve_bytes(settings));
  });
}

cudnnStatus_t cudnnMultiHeadAttnForward(
    cudnnHandle_t handle, cudnnAttnDescriptor_t attnDesc, int currIdx, const int loWinIdx[],
    const int hiWinIdx[], const int /*devSeqLengthsQO*/[], const int /*devSeqLengthsKV*/[],
    cudnnSeqDataDescriptor_t qDesc, const void* queries, const void* residuals,
    cudnnSeqDataDescriptor_t kDesc, const void* keys, cudnnSeqDataDescriptor_t vDesc,
    const void* values, cudnnSeqDataDescriptor_t oDesc, void* out, size_t weightSizeInBytes,
    const void* weights, size_t workSpaceSizeInBytes, void* workSpace,
    size_t reserveSpaceSizeInBytes, void* reserveSpace) {
  return guard_call(__func__, handle, [&, function = __func__](Call& call) {
    const bool trains = reserveSpace != nullptr && reserveSpaceSizeInBytes != 0;
    MultiHeadCall layer(function, call, attnDesc, trains ? Kind::kTraining : Kind::kInference,
                        {qDesc, kDesc, vDesc, oDesc});
    layer.inputs(queries, keys, values);
    layer.bind(MultiHeadCall::input(kOutput), "out", out);
    if (residuals != nullptr) layer.residuals(residuals);
    layer.weights(MultiHeadPass::kWeights, "weights", weights, weightSizeInBytes);
    if (trains) layer.reserve(reserveSpace, reserveSpaceSizeInBytes);
    if (currIdx >= 0) layer.select_step(currIdx);
    layer.begin(non_null("loWinIdx", loWinIdx) + std::max(currIdx, 0),
                non_null("hiWinIdx", hiWinIdx) + std::max(currIdx, 0));
    layer.run(workSpace, workSpaceSizeInBytes);
  });
}

// The windows are those that the forward pass left in the reserve space.
cudnnStatus_t cudnnMultiHeadAttnBackwardData(
    cudnnHandle_t handle, cudnnAttnDescriptor_t attnDesc, const int /*loWinIdx*/[],
    const int /*hiWinIdx*/[], const int /*devSeqLengthsDQDO*/[], const int /*devSeqLengthsDKDV*/[],
    cudnnSeqDataDescriptor_t doDesc, const void* dout, cudnnSeqDataDescriptor_t dqDesc,
    void* dqueries, const void* queries, cudnnSeqDataDescriptor_t dkDesc, void* dkeys,
    const void* keys, cudnnSeqDataDescriptor_t dvDesc, void* dvalues, const void* values,
    size_t weightSizeInBytes, const void* weights, size_t workSpaceSizeInBytes, void* workSpace,
    size_t reserveSpaceSizeInBytes, void* reserveSpace) {
  return guard_call(__func__, handle, [&, function = __func__](Call& call) {
    MultiHeadCall layer(function, call, attnDesc, Kind::kDataGradient,
                        {dqDesc, dkDesc, dvDesc, doDesc});
    layer.inputs(queries, keys, values);
    layer.bind(MultiHeadCall::gradient(kQuery), "dqueries", dqueries);
    layer.bind(MultiHeadCall::gradient(kKey), "dkeys", dkeys);
    layer.bind(MultiHeadCall::gradient(kValue), "dvalues", dvalues);
    layer.bind(MultiHeadCall::gradient(kOutput), "dout", dout);
    layer.weights(MultiHeadPass::kWeights, "weights", weights, weightSizeInBytes);
    layer.reserve(reserveSpace, reserveSpaceSizeInBytes);
    layer.run(workSpace, workSpaceSizeInBytes);
  });
}

cudnnStatus_t cudnnMultiHeadAttnBackwardWeights(
    cudnnHandle_t handle, cudnnAttnDescriptor_t attnDesc, cudnnWgradMode_t addGrad,
    cudnnSeqDataDescriptor_t qDesc, const void* queries, cudnnSeqDataDescriptor_t kDesc,
    const void* keys, cudnnSeqDataDescriptor_t vDesc, const void* values,
    cudnnSeqDataDescriptor_t doDesc, const void* dout, size_t weightSizeInBytes,
    const void* weights, void* dweights, size_t workSpaceSizeInBytes, void* workSpace,
    size_t reserveSpaceSizeInBytes, void* reserveSpace) {
  return guard_call(__func__, handle, [&, function = __func__](Call& call) {
    MultiHeadCall layer(function, call, attnDesc, Kind::kWeightGradient,
                        {qDesc, kDesc, vDesc, doDesc});
    layer.pass.accumulates =
        checked_enum("addGrad", addGrad, CUDNN_WGRAD_MODE_SET) == CUDNN_WGRAD_MODE_ADD;
    layer.inputs(queries, keys, values);
    layer.bind(MultiHeadCall::gradient(kOutput), "dout", dout);
    layer.weights(MultiHeadPass::kWeights, "weights", weights, weightSizeInBytes);
    layer.weights(MultiHeadPass::kWeightGradients, "dweights", dweights, weightSizeInBytes);
    layer.reserve(reserveSpace, reserveSpaceSizeInBytes);
    layer.run(workSpace, workSpaceSizeInBytes);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
