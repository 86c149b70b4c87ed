// The passes of recurrent networks. As in cuDNN 9, devSeqLengths is ignored: lengths come from the
// data descriptors.

#include "api/legacy/rnn.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "api/data_types.h"
#include "api/legacy/call.h"
#include "base/math.h"
#include "problem/rnn_layout.h"

namespace glassdnn::api {
namespace {

void require_vectors(std::string_view name, const cudnnRNNDataStruct& data,
                     const cudnnRNNStruct& network, int64_t width) {
  GLASSDNN_REQUIRE(data.type == network.type, "{} has type {}, but rnnDesc has {}", name,
                   name_of_type(data.type), name_of_type(network.type));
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
  PassCall(Call& call, const cudnnRNNStruct* network, const cudnnRNNDataStruct* x,
           const cudnnRNNDataStruct* y, Rnn::Pass pass)
      : problem(problem_of(network, x, pass)), call_(&call), lengths_(&x->lengths) {
    require_vectors("yDesc", sequences_of("yDesc", y), *network, problem.outputs());
    require_same_sequences(*x, *y);
    call.set_scalar(Rnn::kPadding, y->padding);
  }

  // Packed sequences that are all empty have no data.
  void sequences(Rnn::Operand operand, std::string_view name, const void* data) {
    if (problem.rows() > 0) bind(operand, name, data);
  }

  void state(Rnn::Operand operand, std::string_view name, const Layout* descriptor,
             const void* data) {
    if (data != nullptr) bind_state(operand, name, data, "hDesc", descriptor, problem.state_size());
  }

  void cell(Rnn::Operand operand, std::string_view name, const Layout* descriptor,
            const void* data) {
    if (data == nullptr || problem.cell != Rnn::Cell::kLstm) return;
    bind_state(operand, name, data, "cDesc", descriptor, problem.hidden);
  }

  void weights(Rnn::Operand operand, std::string_view name, const void* data, size_t bytes) {
    require_room(name, data, bytes, RnnWeights(problem).bytes());
    bind(operand, name, data);
  }

  void reserve(void* data, size_t bytes) {
    require_room("reserveSpace", data, bytes, RnnReserve(problem).bytes());
    if (reinterpret_cast<uintptr_t>(data) % kFullAlignment != 0) {
      fail(Status::kMisalignedPointer, "reserveSpace is at {}, but needs a multiple of {} bytes",
           data, kFullAlignment);
    }
    if (data != nullptr) call_->bind(Rnn::kReserve, "reserveSpace", data, DataType::kUint8);
  }

  void run(void* workspace, size_t bytes) {
    if (workspace == nullptr && bytes > 0) {
      fail(Status::kNullPointer, "workSpace is null, but its size is {} bytes", bytes);
    }
    Room room{workspace, bytes};
    if (problem.ragged) {
      call_->bind(Rnn::kLengths, "the length table",
                  call_->upload(length_table(problem, *lengths_), room), DataType::kInt32);
    }
    call_->run(problem, room.data, room.bytes);
  }

  Rnn problem;

 private:
  void bind(Rnn::Operand operand, std::string_view name, const void* data) {
    call_->bind(operand, name, data, problem.type);
    problem.alignment = std::gcd(problem.alignment, std::bit_cast<int64_t>(data));
  }

  void bind_state(Rnn::Operand operand, std::string_view name, const void* data,
                  std::string_view descriptor_name, const Layout* descriptor, int64_t width) {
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
  const std::vector<int32_t>* lengths_;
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

extern "C" {

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                        cudnnForwardMode_t fwdMode, cudnnRNNDataDescriptor_t xDesc,
                                        size_t* workSpaceSize, size_t* reserveSpaceSize) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    Rnn problem = problem_of(rnnDesc, xDesc, forward_pass(fwdMode));
    const bool trains = problem.pass == Rnn::Pass::kTraining;
    size_t workspace = workspace_for_any_lengths(handle, problem);
    if (trains) {
      for (const Rnn::Pass pass : {Rnn::Pass::kDataGradient, Rnn::Pass::kWeightGradient}) {
        problem.pass = pass;
        problem.accumulates = pass == Rnn::Pass::kWeightGradient;
        workspace = std::max(workspace, workspace_for_any_lengths(handle, problem));
      }
    }
    // Whole words, for clients that allocate by the element.
    store(workSpaceSize, round_up(static_cast<int64_t>(workspace), kFullAlignment));
    store(reserveSpaceSize, trains ? RnnReserve(problem).bytes() : 0);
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
    PassCall pass(call, rnnDesc, xDesc, yDesc, forward_pass(fwdMode));
    pass.sequences(Rnn::kX, "x", x);
    pass.sequences(Rnn::kY, "y", y);
    pass.state(Rnn::kHx, "hx", hDesc, hx);
    pass.state(Rnn::kHy, "hy", hDesc, hy);
    pass.cell(Rnn::kCx, "cx", cDesc, cx);
    pass.cell(Rnn::kCy, "cy", cDesc, cy);
    pass.weights(Rnn::kWeights, "weightSpace", weightSpace, weightSpaceSize);
    if (fwdMode == CUDNN_FWD_MODE_TRAINING) pass.reserve(reserveSpace, reserveSpaceSize);
    if (pass.problem.drops()) {
      call.bind(Rnn::kDropoutState, "dropoutDesc's states", rnnDesc->dropout_states,
                DataType::kUint8);
    }
    pass.run(workSpace, workSpaceSize);
  });
}

// The reserve space has all that is needed of hx and cx.
cudnnStatus_t cudnnRNNBackwardData_v8(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, const int32_t /*devSeqLengths*/[],
    cudnnRNNDataDescriptor_t yDesc, const void* y, const void* dy, cudnnRNNDataDescriptor_t xDesc,
    void* dx, cudnnTensorDescriptor_t hDesc, const void* /*hx*/, const void* dhy, void* dhx,
    cudnnTensorDescriptor_t cDesc, const void* /*cx*/, const void* dcy, void* dcx,
    size_t weightSpaceSize, const void* weightSpace, size_t workSpaceSize, void* workSpace,
    size_t reserveSpaceSize, void* reserveSpace) {
  return guard_call(__func__, handle, [&](Call& call) {
    PassCall pass(call, rnnDesc, xDesc, yDesc, Rnn::Pass::kDataGradient);
    pass.sequences(Rnn::kY, "y", y);
    pass.sequences(Rnn::kDy, "dy", dy);
    pass.sequences(Rnn::kDx, "dx", dx);
    pass.state(Rnn::kDhy, "dhy", hDesc, dhy);
    pass.state(Rnn::kDhx, "dhx", hDesc, dhx);
    pass.cell(Rnn::kDcy, "dcy", cDesc, dcy);
    pass.cell(Rnn::kDcx, "dcx", cDesc, dcx);
    pass.weights(Rnn::kWeights, "weightSpace", weightSpace, weightSpaceSize);
    pass.reserve(reserveSpace, reserveSpaceSize);
    pass.run(workSpace, workSpaceSize);
  });
}

cudnnStatus_t cudnnRNNBackwardWeights_v8(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnWgradMode_t addGrad,
    const int32_t /*devSeqLengths*/[], cudnnRNNDataDescriptor_t xDesc, const void* x,
    cudnnTensorDescriptor_t hDesc, const void* hx, cudnnRNNDataDescriptor_t yDesc, const void* y,
    size_t weightSpaceSize, void* dweightSpace, size_t workSpaceSize, void* workSpace,
    size_t reserveSpaceSize, void* reserveSpace) {
  return guard_call(__func__, handle, [&](Call& call) {
    PassCall pass(call, rnnDesc, xDesc, yDesc, Rnn::Pass::kWeightGradient);
    pass.problem.accumulates =
        checked_enum("addGrad", addGrad, CUDNN_WGRAD_MODE_SET) == CUDNN_WGRAD_MODE_ADD;
    pass.sequences(Rnn::kX, "x", x);
    pass.sequences(Rnn::kY, "y", y);
    pass.state(Rnn::kHx, "hx", hDesc, hx);
    pass.weights(Rnn::kDweights, "dweightSpace", dweightSpace, weightSpaceSize);
    pass.reserve(reserveSpace, reserveSpaceSize);
    pass.run(workSpace, workSpaceSize);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
