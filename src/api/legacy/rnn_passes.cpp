// As in cuDNN 9, devSeqLengths is ignored: lengths come from the data descriptors.

#include "api/legacy/rnn_passes.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "api/data_types.h"
#include "base/math.h"
#include "problem/rnn_layout.h"

namespace glassdnn::api {
namespace {

void require_vectors(std::string_view name, const cudnnRNNDataStruct& data,
                     const cudnnRNNStruct& network, int64_t width) {
  GLASSDNN_REQUIRE(data.type == network.settings.type, "{} has type {}, but rnnDesc has {}", name,
                   name_of_type(data.type), name_of_type(network.settings.type));
  GLASSDNN_REQUIRE(data.width == width, "{} has vectors of {}, but rnnDesc needs {}", name,
                   data.width, width);
}

void require_same_sequences(const cudnnRNNDataStruct& x, const cudnnRNNDataStruct& y) {
  GLASSDNN_REQUIRE(x.layout == y.layout, "xDesc has layout {}, but yDesc has {}",
                   static_cast<int>(x.layout), static_cast<int>(y.layout));
  GLASSDNN_REQUIRE(x.steps == y.steps && x.lengths.size() == y.lengths.size(),
                   "xDesc has {} steps of {} sequences, but yDesc has {} of {}", x.steps,
                   x.lengths.size(), y.steps, y.lengths.size());
  const auto [in_x, in_y] = std::ranges::mismatch(x.lengths, y.lengths);
  GLASSDNN_REQUIRE(in_x == x.lengths.end(), "sequence {} has length {} in xDesc, but {} in yDesc",
                   in_x - x.lengths.begin(), *in_x, *in_y);
}

Rnn problem_of(const cudnnRNNStruct* network, const cudnnRNNDataStruct* sequences, Rnn::Pass pass) {
  Rnn problem = network_of(network);
  const cudnnRNNDataStruct& x = sequences_of("xDesc", sequences);
  require_vectors("xDesc", x, *network, problem.inputs);
  problem.pass = pass;
  problem.order = static_cast<Rnn::Order>(x.layout);
  problem.steps = x.steps;
  problem.batch = std::ssize(x.lengths);
  const int64_t rows = std::accumulate(x.lengths.begin(), x.lengths.end(), int64_t{0});
  if (problem.order == Rnn::Order::kPacked) problem.steps = std::max(x.lengths[0], 1);
  problem.ragged = rows < problem.steps * problem.batch;
  if (problem.order == Rnn::Order::kPacked) problem.packed_rows = rows;
  if (pass == Rnn::Pass::kInference) problem.dropout = 0;
  problem.validate();
  return problem;
}

// The length table takes the start of the workspace, and has its room whatever the lengths are.
size_t table_bytes(const Rnn& problem) {
  const int64_t words = problem.batch + (problem.order == Rnn::Order::kPacked ? problem.steps : 0);
  return upload_bytes(words);
}

// Gathers and checks the arguments of one pass.
class PassCall {
 public:
  PassCall(Call& call, const RnnArguments& arguments, Rnn::Pass pass)
      : problem(problem_of(arguments.network, arguments.x_descriptor, pass)),
        call_(&call),
        arguments_(&arguments) {
    const cudnnRNNDataStruct& y = sequences_of("yDesc", arguments.y_descriptor);
    require_vectors("yDesc", y, *arguments.network, problem.outputs());
    require_same_sequences(*arguments.x_descriptor, y);
    call.set_scalar(Rnn::kPadding, y.padding);
  }

  // Packed sequences that are all empty have no data.
  void sequences(Rnn::Operand operand, std::string_view name, const void* data) {
    if (problem.rows() > 0) bind(operand, name, data);
  }

  void state(Rnn::Operand operand, std::string_view name, const RnnState& state) {
    bind_state(operand, name, state, problem.state_size());
  }

  void cell(Rnn::Operand operand, std::string_view name, const RnnState& state) {
    if (problem.cell == Rnn::Cell::kLstm) bind_state(operand, name, state, problem.hidden);
  }

  void weights(Rnn::Operand operand) {
    const auto [name, data, bytes] = arguments_->weights;
    require_room(name, data, bytes, arguments_->network->weights.bytes());
    bind(operand, name, data);
  }

  void reserve() {
    const auto [data, bytes] = arguments_->reserve;
    require_room("reserveSpace", data, bytes, RnnReserve(problem).bytes());
    if (reinterpret_cast<uintptr_t>(data) % kFullAlignment != 0) {
      fail(Status::kMisalignedPointer, "reserveSpace is at {}, but needs a multiple of {} bytes",
           data, kFullAlignment);
    }
    if (data != nullptr) call_->bind(Rnn::kReserve, "reserveSpace", data, DataType::kUint8);
  }

  void run() {
    Room room = arguments_->workspace;
    if (room.data == nullptr && room.bytes > 0) {
      fail(Status::kNullPointer, "workSpace is null, but its size is {} bytes", room.bytes);
    }
    if (problem.ragged) {
      const std::vector<int32_t> table = length_table(problem, arguments_->x_descriptor->lengths);
      call_->bind(Rnn::kLengths, "the length table", call_->upload(table, room), DataType::kInt32);
    }
    const auto launch = [&] { call_->run(problem, room.data, room.bytes); };
    if (arguments_->milliseconds == nullptr) return launch();
    cudnnContext& handle = call_->handle();
    handle.plans.plan(problem);  // Compiling is not to be timed.
    handle.device->enter();
    *arguments_->milliseconds = handle.device->milliseconds(launch, handle.stream);
  }

  Rnn problem;

 private:
  void bind(Rnn::Operand operand, std::string_view name, const void* data) {
    call_->bind(operand, name, data, problem.type);
    problem.alignment = std::gcd(problem.alignment, std::bit_cast<int64_t>(data));
  }

  void bind_state(Rnn::Operand operand, std::string_view name, const RnnState& state,
                  int64_t width) {
    const auto& [descriptor_name, descriptor, data] = state;
    if (data == nullptr) return;
    const Tensor& given = tensor_of(descriptor_name, descriptor);
    // PyTorch appends axes of extent 1.
    Dims dims{problem.sweeps(), problem.batch, width};
    while (dims.size() < given.rank()) dims.push_back(1);
    const Tensor needed = Tensor::channels_first(problem.type, dims);
    GLASSDNN_REQUIRE(given == needed, "{} is {}, but rnnDesc and xDesc need {}", descriptor_name,
                     to_string(given), to_string(needed));
    bind(operand, name, data);
  }

  Call* call_;
  const RnnArguments* arguments_;
};

Rnn::Pass forward_pass(cudnnForwardMode_t mode) {
  return static_cast<Rnn::Pass>(checked_enum("fwdMode", mode, CUDNN_FWD_MODE_TRAINING));
}

// Clients size the workspace once, at full lengths, and use it for shorter sequences too, at any
// address.
size_t workspace_for_any_lengths(cudnnHandle_t handle, Rnn problem) {
  const size_t given = workspace_here_of(handle, problem);
  problem.ragged = true;
  const size_t ragged = workspace_here_of(handle, problem);
  problem.alignment = size_of(problem.type);
  const size_t misaligned = handle->plans.last_candidate(problem).workspace_bytes();
  return table_bytes(problem) + std::max({given, ragged, misaligned});
}

}  // namespace

void rnn_forward(Call& call, const RnnArguments& arguments, cudnnForwardMode_t mode,
                 const RnnState& hx, const RnnState& hy, const RnnState& cx, const RnnState& cy) {
  PassCall pass(call, arguments, forward_pass(mode));
  pass.sequences(Rnn::kX, "x", arguments.x);
  pass.sequences(Rnn::kY, "y", arguments.y);
  pass.state(Rnn::kHx, "hx", hx);
  pass.state(Rnn::kHy, "hy", hy);
  pass.cell(Rnn::kCx, "cx", cx);
  pass.cell(Rnn::kCy, "cy", cy);
  pass.weights(Rnn::kWeights);
  if (mode == CUDNN_FWD_MODE_TRAINING) pass.reserve();
  if (pass.problem.drops()) {
    call.bind(Rnn::kDropoutState, "dropoutDesc's states",
              arguments.network->settings.dropout.states, DataType::kUint8);
  }
  pass.run();
}

void rnn_data_gradient(Call& call, const RnnArguments& arguments, const void* dy,
                       const RnnState& dhy, const RnnState& dhx, const RnnState& dcy,
                       const RnnState& dcx) {
  PassCall pass(call, arguments, Rnn::Pass::kDataGradient);
  pass.sequences(Rnn::kY, "y", arguments.y);
  pass.sequences(Rnn::kDy, "dy", dy);
  pass.sequences(Rnn::kDx, "dx", arguments.x);
  pass.state(Rnn::kDhy, "dhy", dhy);
  pass.state(Rnn::kDhx, "dhx", dhx);
  pass.cell(Rnn::kDcy, "dcy", dcy);
  pass.cell(Rnn::kDcx, "dcx", dcx);
  pass.weights(Rnn::kWeights);
  pass.reserve();
  pass.run();
}

void rnn_weight_gradient(Call& call, const RnnArguments& arguments, cudnnWgradMode_t mode,
                         const RnnState& hx) {
  PassCall pass(call, arguments, Rnn::Pass::kWeightGradient);
  pass.problem.accumulates =
      checked_enum("addGrad", mode, CUDNN_WGRAD_MODE_SET) == CUDNN_WGRAD_MODE_ADD;
  pass.sequences(Rnn::kX, "x", arguments.x);
  pass.sequences(Rnn::kY, "y", arguments.y);
  pass.state(Rnn::kHx, "hx", hx);
  pass.weights(Rnn::kDweights);
  pass.reserve();
  pass.run();
}

size_t rnn_workspace_bytes(cudnnHandle_t handle, const cudnnRNNStruct* network,
                           const cudnnRNNDataStruct* x, cudnnForwardMode_t mode) {
  non_null("handle", handle);
  Rnn problem = problem_of(network, x, forward_pass(mode));
  size_t bytes = workspace_for_any_lengths(handle, problem);
  if (mode == CUDNN_FWD_MODE_TRAINING) {
    for (const Rnn::Pass pass : {Rnn::Pass::kDataGradient, Rnn::Pass::kWeightGradient}) {
      problem.pass = pass;
      problem.accumulates = pass == Rnn::Pass::kWeightGradient;
      bytes = std::max(bytes, workspace_for_any_lengths(handle, problem));
    }
  }
  // Whole words, for clients that allocate by the element.
  return round_up(static_cast<int64_t>(bytes), kFullAlignment);
}

size_t rnn_reserve_bytes(const cudnnRNNStruct* network, const cudnnRNNDataStruct* x) {
  return RnnReserve(problem_of(network, x, Rnn::Pass::kTraining)).bytes();
}

extern "C" {

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                        cudnnForwardMode_t fwdMode, cudnnRNNDataDescriptor_t xDesc,
                                        size_t* workSpaceSize, size_t* reserveSpaceSize) {
  return guard(__func__, [&] {
    store(workSpaceSize, rnn_workspace_bytes(handle, rnnDesc, xDesc, fwdMode));
    store(reserveSpaceSize,
          fwdMode == CUDNN_FWD_MODE_TRAINING ? rnn_reserve_bytes(rnnDesc, xDesc) : 0);
  });
}

cudnnStatus_t cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                              cudnnForwardMode_t fwdMode, const int32_t /*devSeqLengths*/[],
                              cudnnRNNDataDescriptor_t xDesc, const void* x,
                              cudnnRNNDataDescriptor_t yDesc, void* y,
                              cudnnTensorDescriptor_t hDesc, const void* hx, void* hy,
                              cudnnTensorDescriptor_t cDesc, const void* cx, void* cy,
                              size_t weightSpaceSize, const void* weightSpace, size_t workSpaceSize,
                              void* workSpace, size_t reserveSpaceSize, void* reserveSpace) {
  return guard_call(__func__, handle, [&](Call& call) {
    const RnnArguments arguments{rnnDesc,
                                 xDesc,
                                 yDesc,
                                 x,
                                 y,
                                 {"weightSpace", weightSpace, weightSpaceSize},
                                 {workSpace, workSpaceSize},
                                 {reserveSpace, reserveSpaceSize}};
    rnn_forward(call, arguments, fwdMode, {"hDesc", hDesc, hx}, {"hDesc", hDesc, hy},
                {"cDesc", cDesc, cx}, {"cDesc", cDesc, cy});
  });
}

cudnnStatus_t cudnnRNNBackwardData_v8(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, const int32_t /*devSeqLengths*/[],
    cudnnRNNDataDescriptor_t yDesc, const void* y, const void* dy, cudnnRNNDataDescriptor_t xDesc,
    void* dx, cudnnTensorDescriptor_t hDesc, const void* /*hx*/, const void* dhy, void* dhx,
    cudnnTensorDescriptor_t cDesc, const void* /*cx*/, const void* dcy, void* dcx,
    size_t weightSpaceSize, const void* weightSpace, size_t workSpaceSize, void* workSpace,
    size_t reserveSpaceSize, void* reserveSpace) {
  return guard_call(__func__, handle, [&](Call& call) {
    const RnnArguments arguments{rnnDesc,
                                 xDesc,
                                 yDesc,
                                 dx,
                                 y,
                                 {"weightSpace", weightSpace, weightSpaceSize},
                                 {workSpace, workSpaceSize},
                                 {reserveSpace, reserveSpaceSize}};
    rnn_data_gradient(call, arguments, dy, {"hDesc", hDesc, dhy}, {"hDesc", hDesc, dhx},
                      {"cDesc", cDesc, dcy}, {"cDesc", cDesc, dcx});
  });
}

cudnnStatus_t cudnnRNNBackwardWeights_v8(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnWgradMode_t addGrad,
    const int32_t /*devSeqLengths*/[], cudnnRNNDataDescriptor_t xDesc, const void* x,
    cudnnTensorDescriptor_t hDesc, const void* hx, cudnnRNNDataDescriptor_t yDesc, const void* y,
    size_t weightSpaceSize, void* dweightSpace, size_t workSpaceSize, void* workSpace,
    size_t reserveSpaceSize, void* reserveSpace) {
  return guard_call(__func__, handle, [&](Call& call) {
    const RnnArguments arguments{rnnDesc,
                                 xDesc,
                                 yDesc,
                                 x,
                                 y,
                                 {"dweightSpace", dweightSpace, weightSpaceSize},
                                 {workSpace, workSpaceSize},
                                 {reserveSpace, reserveSpaceSize}};
    rnn_weight_gradient(call, arguments, addGrad, {"hDesc", hDesc, hx});
  });
}

}  // extern "C"
}  // namespace glassdnn::api
