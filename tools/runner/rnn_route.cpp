#include "runner/rnn_route.h"

#include <algorithm>

#include "base/error.h"
#include "base/math.h"
#include "cuda/gpu.h"
#include "plan/plan.h"
#include "problem/rnn_layout.h"
#include "runner/descriptors.h"
#include "support/device_memory.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): it names a function.
#define RNN_FUNCTION(function) library.find<decltype(function)>(#function)
#define RNN_CALL(function, ...) library.check(RNN_FUNCTION(function)(__VA_ARGS__), #function)

namespace glassdnn::runner {
namespace {

constexpr int64_t kAlignment = 256;

char* aligned(void* workspace) {
  size_t room = kAlignment;
  return static_cast<char*>(std::align(kAlignment, 0, workspace, room));
}

// The workspace holds the reserve space, and then a workspace for each pass, as PyTorch has.
class Calls {
 public:
  Calls(const Handle& handle, const Rnn& problem, const Scalars& scalars, cudnnRNNAlgo_t algorithm)
      : handle_(handle), problem_(problem) {
    const Library& library = handle.library();
    // NVIDIA's persistent algorithms want packed data, which equal lengths give for nothing.
    if (algorithm != CUDNN_RNN_ALGO_STANDARD && !problem.ragged &&
        problem.order == Rnn::Order::kStepMajor) {
      problem_.order = Rnn::Order::kPacked;
    }
    algorithm_ = algorithm;
    network_ = {library, RNN_FUNCTION(cudnnCreateRNNDescriptor),
                RNN_FUNCTION(cudnnDestroyRNNDescriptor)};
    dropout_ = {library, library.cudnnCreateDropoutDescriptor,
                library.cudnnDestroyDropoutDescriptor};
    GLASSDNN_CALL(library, cudnnDropoutGetStatesSize, handle.get(), &state_bytes_);
    if (problem.drops() && !library.is_glassdnn()) own_state_ = {true, state_bytes_};
    GLASSDNN_CALL(library, cudnnSetDropoutDescriptor, dropout_, handle.get(),
                  static_cast<float>(problem.dropout), own_state_.data(), own_state_.bytes(), 1);
    set_network();
    x_ = describe_sequences(problem.inputs, 0);
    y_ = describe_sequences(problem.outputs(), scalars[Rnn::kPadding]);
    h_ = describe_state(problem.state_size());
    c_ = describe_state(problem.hidden);
    RNN_CALL(cudnnGetRNNWeightSpaceSize, handle.get(), network_, &weight_bytes_);
    if (std::cmp_not_equal(weight_bytes_, RnnWeights(problem).bytes())) {
      fail(Status::kInternalError, "the library's weights have {} bytes, not {}", weight_bytes_,
           RnnWeights(problem).bytes());
    }
    RNN_CALL(cudnnGetRNNTempSpaceSizes, handle.get(), network_, mode(), x_, &pass_bytes_,
             &reserve_bytes_);
  }

  size_t workspace_bytes() const {
    return kAlignment + start_of(static_cast<int>(passes_of(problem_).size()));
  }

  void operator()(const Arguments& arguments) const {
    const Library& library = handle_.library();
    cudnnHandle_t handle = handle_.on_stream(arguments.stream);
    const auto& data = arguments.operands;
    if (problem_.drops() && library.is_glassdnn()) {
      GLASSDNN_CALL(library, cudnnRestoreDropoutDescriptor, dropout_, handle,
                    static_cast<float>(problem_.dropout), data[Rnn::kDropoutState], state_bytes_,
                    0);
      set_network();
    }
    char* const memory = aligned(arguments.workspace);
    void* const reserve = reserve_bytes_ == 0 ? nullptr : memory;
    RNN_CALL(cudnnRNNForward, handle, network_, mode(), nullptr, x_, data[Rnn::kX], y_,
             data[Rnn::kY], h_, data[Rnn::kHx], data[Rnn::kHy], c_, data[Rnn::kCx], data[Rnn::kCy],
             weight_bytes_, data[Rnn::kWeights], pass_bytes_, memory + start_of(0), reserve_bytes_,
             reserve);
    if (problem_.is_forward()) return;
    RNN_CALL(cudnnRNNBackwardData_v8, handle, network_, nullptr, y_, data[Rnn::kY], data[Rnn::kDy],
             x_, data[Rnn::kDx], h_, data[Rnn::kHx], data[Rnn::kDhy], data[Rnn::kDhx], c_,
             data[Rnn::kCx], data[Rnn::kDcy], data[Rnn::kDcx], weight_bytes_, data[Rnn::kWeights],
             pass_bytes_, memory + start_of(1), reserve_bytes_, reserve);
    if (problem_.pass == Rnn::Pass::kDataGradient) return;
    RNN_CALL(cudnnRNNBackwardWeights_v8, handle, network_,
             problem_.accumulates ? CUDNN_WGRAD_MODE_ADD : CUDNN_WGRAD_MODE_SET, nullptr, x_,
             data[Rnn::kX], h_, data[Rnn::kHx], y_, data[Rnn::kY], weight_bytes_,
             data[Rnn::kDweights], pass_bytes_, memory + start_of(2), reserve_bytes_, reserve);
  }

 private:
  cudnnForwardMode_t mode() const {
    return problem_.pass == Rnn::Pass::kInference ? CUDNN_FWD_MODE_INFERENCE
                                                  : CUDNN_FWD_MODE_TRAINING;
  }

  size_t start_of(int pass) const {
    return round_up(static_cast<int64_t>(reserve_bytes_), kAlignment) +
           pass * round_up(static_cast<int64_t>(pass_bytes_), kAlignment);
  }

  void set_network() const {
    const Library& library = handle_.library();
    const Rnn& problem = problem_;
    const cudnnMathType_t math = size_of(problem.type) == 2 ? CUDNN_TENSOR_OP_MATH
                                 : problem.allows_tf32      ? CUDNN_DEFAULT_MATH
                                                            : CUDNN_FMA_MATH;
    RNN_CALL(cudnnSetRNNDescriptor_v8, network_, algorithm_,
             static_cast<cudnnRNNMode_t>(problem.cell),
             static_cast<cudnnRNNBiasMode_t>(problem.bias),
             problem.bidirectional ? CUDNN_BIDIRECTIONAL : CUDNN_UNIDIRECTIONAL,
             problem.skips_input ? CUDNN_SKIP_INPUT : CUDNN_LINEAR_INPUT, api_type(problem.type),
             api_type(compute_type_of(problem.type)), math, static_cast<int>(problem.inputs),
             static_cast<int>(problem.hidden), static_cast<int>(problem.state_size()),
             static_cast<int>(problem.layers), dropout_,
             problem.order == Rnn::Order::kPacked ? 0 : CUDNN_RNN_PADDED_IO_ENABLED);
    if (!problem.clips) return;
    RNN_CALL(cudnnRNNSetClip_v9, network_, CUDNN_RNN_CLIP_MINMAX, problem.lower_clip,
             problem.upper_clip);
  }

  Legacy<cudnnRNNDataStruct> describe_sequences(int64_t width, double padding) const {
    const Library& library = handle_.library();
    const Legacy descriptor(library, RNN_FUNCTION(cudnnCreateRNNDataDescriptor),
                            RNN_FUNCTION(cudnnDestroyRNNDataDescriptor));
    double fill = 0;
    store_element(problem_.type, &fill, 0, padding);
    RNN_CALL(cudnnSetRNNDataDescriptor, descriptor, api_type(problem_.type),
             static_cast<cudnnRNNDataLayout_t>(problem_.order), static_cast<int>(problem_.steps),
             static_cast<int>(problem_.batch), static_cast<int>(width), lengths_of(problem_).data(),
             problem_.has_padding() ? &fill : nullptr);
    return descriptor;
  }

  TensorDescriptor describe_state(int64_t width) const {
    const Dims dims{problem_.sweeps(), problem_.batch, width};
    return describe(handle_.library(), Tensor::channels_first(problem_.type, dims), false,
                    dims.size());
  }

  Handle handle_;
  Rnn problem_;
  cudnnRNNAlgo_t algorithm_;
  Legacy<cudnnRNNStruct> network_;
  Legacy<cudnnDropoutStruct> dropout_;
  Legacy<cudnnRNNDataStruct> x_, y_;
  TensorDescriptor h_, c_;
  support::DeviceMemory own_state_;  // Another library's, which has its own format.
  size_t state_bytes_ = 0, weight_bytes_ = 0, pass_bytes_ = 0, reserve_bytes_ = 0;
};

Choice through_api(const Handle& handle, const Rnn& problem, const Scalars& scalars,
                   cudnnRNNAlgo_t algorithm) {
  const auto prepare = [=] {
    const Calls calls(handle, problem, scalars, algorithm);
    return Prepared{calls.workspace_bytes(), calls};
  };
  return {.engine = algorithm, .prepare = prepare};
}

// Each pass takes the namesake of `wanted` if it has one, and otherwise its best candidate.
Prepared plan_passes(const Rnn& problem, const Scalars& scalars, const Candidate& wanted) {
  std::vector<Plan> plans;
  size_t pass_bytes = 0;
  for (const Rnn& pass : passes_of(problem)) {
    const std::vector<Candidate> candidates =
        rank_candidates(pass, cuda::current_gpu().share_for(nullptr));
    const auto namesake = std::ranges::find_if(candidates, [&](const Candidate& candidate) {
      return candidate.engine == wanted.engine && candidate.variant.number == wanted.variant.number;
    });
    plans.emplace_back(pass, namesake == candidates.end() ? candidates.front() : *namesake,
                       cuda::current_gpu().share_for(nullptr));
    pass_bytes = std::max(pass_bytes, plans.back().candidate().workspace_bytes());
  }
  const std::vector<int32_t> table = length_table(problem, lengths_of(problem));
  const support::DeviceMemory lengths(true, table.size() * sizeof(int32_t));
  lengths.upload(table.data(), lengths.bytes());
  const size_t reserve_bytes =
      problem.pass == Rnn::Pass::kInference ? 0 : RnnReserve(problem).bytes();
  const auto run = [=](Arguments arguments) {
    char* const memory = aligned(arguments.workspace);
    arguments.scalars = scalars;
    arguments.operands[Rnn::kLengths] = lengths.data();
    arguments.operands[Rnn::kReserve] = memory;
    arguments.workspace = memory + reserve_bytes;
    for (const Plan& plan : plans) plan.run("the runner", arguments);
  };
  return {kAlignment + reserve_bytes + pass_bytes, run};
}

}  // namespace

std::vector<Rnn> passes_of(const Rnn& problem) {
  std::vector<Rnn> passes;
  for (const Rnn::Pass earlier : {Rnn::Pass::kTraining, Rnn::Pass::kDataGradient}) {
    if (earlier >= problem.pass) break;
    passes.push_back(problem);
    passes.back().pass = earlier;
    passes.back().accumulates = false;
  }
  passes.push_back(problem);
  return passes;
}

std::vector<int32_t> lengths_of(const Rnn& problem) {
  std::vector<int32_t> lengths(problem.batch, static_cast<int32_t>(problem.steps));
  int64_t rows = problem.packed_rows;
  for (int64_t i = 0; problem.ragged && i < problem.batch; ++i) {
    int64_t length = problem.steps;
    if (problem.order == Rnn::Order::kPacked) {
      // They fall about linearly.
      if (i > 0)
        length = std::min<int64_t>(lengths[i - 1], ceil_div(2 * rows, problem.batch - i + 1));
      length = std::min(length, rows);
      rows -= length;
    } else if (i == 2) {
      length = 0;
    } else if (i > 0) {
      length = 1 + static_cast<int64_t>(mix_hash(0, i) % problem.steps);
    }
    lengths[i] = static_cast<int32_t>(length);
  }
  return lengths;
}

std::vector<Choice> rnn_choices(const Handle& handle, const Rnn& problem, const Scalars& scalars) {
  std::vector<Choice> choices{through_api(handle, problem, scalars, CUDNN_RNN_ALGO_STANDARD)};
  if (!handle.library().is_glassdnn()) {
    for (const auto other :
         {CUDNN_RNN_ALGO_PERSIST_STATIC, CUDNN_RNN_ALGO_PERSIST_STATIC_SMALL_H}) {
      choices.push_back(through_api(handle, problem, scalars, other));
    }
  } else if (handle.on_gpu()) {
    // The calls take the first candidate, so the others are planned here: those of the last pass
    // that has a recurrence.
    const std::vector<Rnn> passes = passes_of(problem);
    const auto prepare_first = choices[0].prepare;
    choices.clear();
    for (const Candidate& candidate : rank_candidates(passes[passes.size() > 1 ? 1 : 0],
                                                      cuda::current_gpu().share_for(nullptr))) {
      choices.push_back({.engine = candidate.engine->number(),
                         .knobs = {{CUDNN_KNOB_TYPE_KERNEL_CFG, candidate.variant.number}},
                         .prepare = [=] { return plan_passes(problem, scalars, candidate); }});
    }
    choices[0].prepare = prepare_first;
  }
  return choices;
}

}  // namespace glassdnn::runner
