// The old passes of recurrent networks. Each only rewords its arguments for the current one.

#include "api/legacy/rnn_passes.h"

#include "api/old/algorithms.h"
#include "api/old/rnn_input.h"

namespace glassdnn::api::old {
namespace {

struct Weights {
  std::string_view name, descriptor_name;
  const Layout* descriptor;
  const void* data;
};

// The descriptors that the current calls would have been given.
class Pass {
 public:
  Pass(const cudnnRNNStruct* network, cudnnRNNDataStruct x, cudnnRNNDataStruct y)
      : network_(with_input(network, x.type, x.width)), x_(std::move(x)), y_(std::move(y)) {}

  void require_like_y(const cudnnRNNDataStruct& dy) const {
    const auto shape = [](const cudnnRNNDataStruct& data) {
      return std::tie(data.type, data.layout, data.steps, data.width, data.lengths);
    };
    GLASSDNN_REQUIRE(shape(dy) == shape(y_), "dyDesc must describe the same sequences as yDesc");
  }

  RnnArguments arguments(const void* x, const void* y, const Weights& weights, Room workspace,
                         Room reserve) const {
    const size_t bytes = weight_bytes_in(weights.descriptor_name, weights.descriptor, network_);
    return {&network_, &x_, &y_, x, y, {weights.name, weights.data, bytes}, workspace, reserve};
  }

 private:
  cudnnRNNStruct network_;
  cudnnRNNDataStruct x_, y_;
};

struct Results {
  int requested;
  int* returned;
  cudnnAlgorithmPerformance_t* entries;
};

// Every algorithm runs the same kernels, so a search times the descriptor's own. It runs the pass
// only once, because the gradients change what they read.
template <class Run>
void search(Call& call, RnnArguments& arguments, const Results& results, const Run& run) {
  GLASSDNN_REQUIRE(results.requested > 0, "requestedAlgoCount is {}, but must be positive",
                   results.requested);
  non_null("returnedAlgoCount", results.returned);
  cudnnAlgorithmPerformanceStruct& entry =
      deref("perfResults[0]", deref("perfResults", results.entries));
  const auto mode =
      arguments.reserve.data != nullptr ? CUDNN_FWD_MODE_TRAINING : CUDNN_FWD_MODE_INFERENCE;
  const size_t memory =
      rnn_workspace_bytes(&call.handle(), arguments.network, arguments.x_descriptor, mode);
  arguments.milliseconds = &entry.milliseconds;
  run();
  if (entry.descriptor == nullptr) entry.descriptor = &entry.own;
  entry.descriptor->algorithm.algo.RNNAlgo = arguments.network->settings.algorithm;
  entry.status = CUDNN_STATUS_SUCCESS;
  entry.memory = memory;
  *results.returned = 1;
}

cudnnStatus_t count_algorithms(const char* function, cudnnHandle_t handle,
                               const cudnnRNNStruct* network, int* count) {
  return guard(function, [&] {
    non_null("handle", handle);
    settings_of(network);
    deref("count", count) = 1;
  });
}

// This query does not say which pass will follow.
cudnnStatus_t cudnnGetRNNWorkspaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                       int seqLength, const cudnnTensorDescriptor_t* xDesc,
                                       size_t* sizeInBytes) {
  return guard(__func__, [&] {
    const cudnnRNNDataStruct x = sequences_in("xDesc", xDesc, seqLength);
    const cudnnRNNStruct network = with_input(rnnDesc, x.type, x.width);
    deref("sizeInBytes", sizeInBytes) =
        std::max(rnn_workspace_bytes(handle, &network, &x, CUDNN_FWD_MODE_INFERENCE),
                 rnn_workspace_bytes(handle, &network, &x, CUDNN_FWD_MODE_TRAINING));
  });
}

cudnnStatus_t cudnnGetRNNTrainingReserveSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                             int seqLength, const cudnnTensorDescriptor_t* xDesc,
                                             size_t* sizeInBytes) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    const cudnnRNNDataStruct x = sequences_in("xDesc", xDesc, seqLength);
    const cudnnRNNStruct network = with_input(rnnDesc, x.type, x.width);
    deref("sizeInBytes", sizeInBytes) = rnn_reserve_bytes(&network, &x);
  });
}

cudnnStatus_t cudnnRNNForwardInference(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                       int seqLength, const cudnnTensorDescriptor_t* xDesc,
                                       const void* x, cudnnTensorDescriptor_t hxDesc,
                                       const void* hx, cudnnTensorDescriptor_t cxDesc,
                                       const void* cx, cudnnFilterDescriptor_t wDesc, const void* w,
                                       const cudnnTensorDescriptor_t* yDesc, void* y,
                                       cudnnTensorDescriptor_t hyDesc, void* hy,
                                       cudnnTensorDescriptor_t cyDesc, void* cy, void* workSpace,
                                       size_t workSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Pass pass(rnnDesc, sequences_in("xDesc", xDesc, seqLength),
              sequences_in("yDesc", yDesc, seqLength));
    const RnnArguments arguments =
        pass.arguments(x, y, {"w", "wDesc", wDesc, w}, {workSpace, workSpaceSizeInBytes}, {});
    rnn_forward(call, arguments, CUDNN_FWD_MODE_INFERENCE, {"hxDesc", hxDesc, hx},
                {"hyDesc", hyDesc, hy}, {"cxDesc", cxDesc, cx}, {"cyDesc", cyDesc, cy});
  });
}

cudnnStatus_t cudnnRNNForwardTraining(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int seqLength,
    const cudnnTensorDescriptor_t* xDesc, const void* x, cudnnTensorDescriptor_t hxDesc,
    const void* hx, cudnnTensorDescriptor_t cxDesc, const void* cx, cudnnFilterDescriptor_t wDesc,
    const void* w, const cudnnTensorDescriptor_t* yDesc, void* y, cudnnTensorDescriptor_t hyDesc,
    void* hy, cudnnTensorDescriptor_t cyDesc, void* cy, void* workSpace,
    size_t workSpaceSizeInBytes, void* reserveSpace, size_t reserveSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Pass pass(rnnDesc, sequences_in("xDesc", xDesc, seqLength),
              sequences_in("yDesc", yDesc, seqLength));
    const RnnArguments arguments =
        pass.arguments(x, y, {"w", "wDesc", wDesc, w}, {workSpace, workSpaceSizeInBytes},
                       {reserveSpace, reserveSpaceSizeInBytes});
    rnn_forward(call, arguments, CUDNN_FWD_MODE_TRAINING, {"hxDesc", hxDesc, hx},
                {"hyDesc", hyDesc, hy}, {"cxDesc", cxDesc, cx}, {"cyDesc", cyDesc, cy});
  });
}

cudnnStatus_t cudnnRNNBackwardData(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int seqLength,
    const cudnnTensorDescriptor_t* yDesc, const void* y, const cudnnTensorDescriptor_t* dyDesc,
    const void* dy, cudnnTensorDescriptor_t dhyDesc, const void* dhy,
    cudnnTensorDescriptor_t dcyDesc, const void* dcy, cudnnFilterDescriptor_t wDesc, const void* w,
    cudnnTensorDescriptor_t /*hxDesc*/, const void* /*hx*/, cudnnTensorDescriptor_t /*cxDesc*/,
    const void* /*cx*/, const cudnnTensorDescriptor_t* dxDesc, void* dx,
    cudnnTensorDescriptor_t dhxDesc, void* dhx, cudnnTensorDescriptor_t dcxDesc, void* dcx,
    void* workSpace, size_t workSpaceSizeInBytes, void* reserveSpace,
    size_t reserveSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Pass pass(rnnDesc, sequences_in("dxDesc", dxDesc, seqLength),
              sequences_in("yDesc", yDesc, seqLength));
    pass.require_like_y(sequences_in("dyDesc", dyDesc, seqLength));
    const RnnArguments arguments =
        pass.arguments(dx, y, {"w", "wDesc", wDesc, w}, {workSpace, workSpaceSizeInBytes},
                       {reserveSpace, reserveSpaceSizeInBytes});
    rnn_data_gradient(call, arguments, dy, {"dhyDesc", dhyDesc, dhy}, {"dhxDesc", dhxDesc, dhx},
                      {"dcyDesc", dcyDesc, dcy}, {"dcxDesc", dcxDesc, dcx});
  });
}

cudnnStatus_t cudnnRNNBackwardWeights(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                      int seqLength, const cudnnTensorDescriptor_t* xDesc,
                                      const void* x, cudnnTensorDescriptor_t hxDesc, const void* hx,
                                      const cudnnTensorDescriptor_t* yDesc, const void* y,
                                      const void* workSpace, size_t workSpaceSizeInBytes,
                                      cudnnFilterDescriptor_t dwDesc, void* dw,
                                      const void* reserveSpace, size_t reserveSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Pass pass(rnnDesc, sequences_in("xDesc", xDesc, seqLength),
              sequences_in("yDesc", yDesc, seqLength));
    const RnnArguments arguments = pass.arguments(
        x, y, {"dw", "dwDesc", dwDesc, dw}, {const_cast<void*>(workSpace), workSpaceSizeInBytes},
        {const_cast<void*>(reserveSpace), reserveSpaceSizeInBytes});
    rnn_weight_gradient(call, arguments, CUDNN_WGRAD_MODE_ADD, {"hxDesc", hxDesc, hx});
  });
}

cudnnStatus_t cudnnRNNForwardInferenceEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnRNNDataDescriptor_t xDesc,
    const void* x, cudnnTensorDescriptor_t hxDesc, const void* hx, cudnnTensorDescriptor_t cxDesc,
    const void* cx, cudnnFilterDescriptor_t wDesc, const void* w, cudnnRNNDataDescriptor_t yDesc,
    void* y, cudnnTensorDescriptor_t hyDesc, void* hy, cudnnTensorDescriptor_t cyDesc, void* cy,
    cudnnRNNDataDescriptor_t /*kDesc*/, const void* /*keys*/, cudnnRNNDataDescriptor_t /*cDesc*/,
    void* /*cAttn*/, cudnnRNNDataDescriptor_t /*iDesc*/, void* /*iAttn*/,
    cudnnRNNDataDescriptor_t /*qDesc*/, void* /*queries*/, void* workSpace,
    size_t workSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Pass pass(rnnDesc, sequences_of("xDesc", xDesc), sequences_of("yDesc", yDesc));
    const RnnArguments arguments =
        pass.arguments(x, y, {"w", "wDesc", wDesc, w}, {workSpace, workSpaceSizeInBytes}, {});
    rnn_forward(call, arguments, CUDNN_FWD_MODE_INFERENCE, {"hxDesc", hxDesc, hx},
                {"hyDesc", hyDesc, hy}, {"cxDesc", cxDesc, cx}, {"cyDesc", cyDesc, cy});
  });
}

cudnnStatus_t cudnnRNNForwardTrainingEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnRNNDataDescriptor_t xDesc,
    const void* x, cudnnTensorDescriptor_t hxDesc, const void* hx, cudnnTensorDescriptor_t cxDesc,
    const void* cx, cudnnFilterDescriptor_t wDesc, const void* w, cudnnRNNDataDescriptor_t yDesc,
    void* y, cudnnTensorDescriptor_t hyDesc, void* hy, cudnnTensorDescriptor_t cyDesc, void* cy,
    cudnnRNNDataDescriptor_t /*kDesc*/, const void* /*keys*/, cudnnRNNDataDescriptor_t /*cDesc*/,
    void* /*cAttn*/, cudnnRNNDataDescriptor_t /*iDesc*/, void* /*iAttn*/,
    cudnnRNNDataDescriptor_t /*qDesc*/, void* /*queries*/, void* workSpace,
    size_t workSpaceSizeInBytes, void* reserveSpace, size_t reserveSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Pass pass(rnnDesc, sequences_of("xDesc", xDesc), sequences_of("yDesc", yDesc));
    const RnnArguments arguments =
        pass.arguments(x, y, {"w", "wDesc", wDesc, w}, {workSpace, workSpaceSizeInBytes},
                       {reserveSpace, reserveSpaceSizeInBytes});
    rnn_forward(call, arguments, CUDNN_FWD_MODE_TRAINING, {"hxDesc", hxDesc, hx},
                {"hyDesc", hyDesc, hy}, {"cxDesc", cxDesc, cx}, {"cyDesc", cyDesc, cy});
  });
}

cudnnStatus_t cudnnRNNBackwardDataEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnRNNDataDescriptor_t yDesc,
    const void* y, cudnnRNNDataDescriptor_t dyDesc, const void* dy,
    cudnnRNNDataDescriptor_t /*dcDesc*/, const void* /*dcAttn*/, cudnnTensorDescriptor_t dhyDesc,
    const void* dhy, cudnnTensorDescriptor_t dcyDesc, const void* dcy,
    cudnnFilterDescriptor_t wDesc, const void* w, cudnnTensorDescriptor_t /*hxDesc*/,
    const void* /*hx*/, cudnnTensorDescriptor_t /*cxDesc*/, const void* /*cx*/,
    cudnnRNNDataDescriptor_t dxDesc, void* dx, cudnnTensorDescriptor_t dhxDesc, void* dhx,
    cudnnTensorDescriptor_t dcxDesc, void* dcx, cudnnRNNDataDescriptor_t /*dkDesc*/,
    void* /*dkeys*/, void* workSpace, size_t workSpaceSizeInBytes, void* reserveSpace,
    size_t reserveSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Pass pass(rnnDesc, sequences_of("dxDesc", dxDesc), sequences_of("yDesc", yDesc));
    pass.require_like_y(sequences_of("dyDesc", dyDesc));
    const RnnArguments arguments =
        pass.arguments(dx, y, {"w", "wDesc", wDesc, w}, {workSpace, workSpaceSizeInBytes},
                       {reserveSpace, reserveSpaceSizeInBytes});
    rnn_data_gradient(call, arguments, dy, {"dhyDesc", dhyDesc, dhy}, {"dhxDesc", dhxDesc, dhx},
                      {"dcyDesc", dcyDesc, dcy}, {"dcxDesc", dcxDesc, dcx});
  });
}

cudnnStatus_t cudnnRNNBackwardWeightsEx(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                        cudnnRNNDataDescriptor_t xDesc, const void* x,
                                        cudnnTensorDescriptor_t hxDesc, const void* hx,
                                        cudnnRNNDataDescriptor_t yDesc, const void* y,
                                        void* workSpace, size_t workSpaceSizeInBytes,
                                        cudnnFilterDescriptor_t dwDesc, void* dw,
                                        void* reserveSpace, size_t reserveSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Pass pass(rnnDesc, sequences_of("xDesc", xDesc), sequences_of("yDesc", yDesc));
    const RnnArguments arguments =
        pass.arguments(x, y, {"dw", "dwDesc", dwDesc, dw}, {workSpace, workSpaceSizeInBytes},
                       {reserveSpace, reserveSpaceSizeInBytes});
    rnn_weight_gradient(call, arguments, CUDNN_WGRAD_MODE_ADD, {"hxDesc", hxDesc, hx});
  });
}

cudnnStatus_t cudnnFindRNNForwardInferenceAlgorithmEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int seqLength,
    const cudnnTensorDescriptor_t* xDesc, const void* x, cudnnTensorDescriptor_t hxDesc,
    const void* hx, cudnnTensorDescriptor_t cxDesc, const void* cx, cudnnFilterDescriptor_t wDesc,
    const void* w, const cudnnTensorDescriptor_t* yDesc, void* y, cudnnTensorDescriptor_t hyDesc,
    void* hy, cudnnTensorDescriptor_t cyDesc, void* cy, float /*findIntensity*/,
    int requestedAlgoCount, int* returnedAlgoCount, cudnnAlgorithmPerformance_t* perfResults,
    void* workSpace, size_t workSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Pass pass(rnnDesc, sequences_in("xDesc", xDesc, seqLength),
              sequences_in("yDesc", yDesc, seqLength));
    RnnArguments arguments =
        pass.arguments(x, y, {"w", "wDesc", wDesc, w}, {workSpace, workSpaceSizeInBytes}, {});
    search(call, arguments, {requestedAlgoCount, returnedAlgoCount, perfResults}, [&] {
      rnn_forward(call, arguments, CUDNN_FWD_MODE_INFERENCE, {"hxDesc", hxDesc, hx},
                  {"hyDesc", hyDesc, hy}, {"cxDesc", cxDesc, cx}, {"cyDesc", cyDesc, cy});
    });
  });
}

cudnnStatus_t cudnnFindRNNForwardTrainingAlgorithmEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int seqLength,
    const cudnnTensorDescriptor_t* xDesc, const void* x, cudnnTensorDescriptor_t hxDesc,
    const void* hx, cudnnTensorDescriptor_t cxDesc, const void* cx, cudnnFilterDescriptor_t wDesc,
    const void* w, const cudnnTensorDescriptor_t* yDesc, void* y, cudnnTensorDescriptor_t hyDesc,
    void* hy, cudnnTensorDescriptor_t cyDesc, void* cy, float /*findIntensity*/,
    int requestedAlgoCount, int* returnedAlgoCount, cudnnAlgorithmPerformance_t* perfResults,
    void* workSpace, size_t workSpaceSizeInBytes, void* reserveSpace,
    size_t reserveSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Pass pass(rnnDesc, sequences_in("xDesc", xDesc, seqLength),
              sequences_in("yDesc", yDesc, seqLength));
    RnnArguments arguments =
        pass.arguments(x, y, {"w", "wDesc", wDesc, w}, {workSpace, workSpaceSizeInBytes},
                       {reserveSpace, reserveSpaceSizeInBytes});
    search(call, arguments, {requestedAlgoCount, returnedAlgoCount, perfResults}, [&] {
      rnn_forward(call, arguments, CUDNN_FWD_MODE_TRAINING, {"hxDesc", hxDesc, hx},
                  {"hyDesc", hyDesc, hy}, {"cxDesc", cxDesc, cx}, {"cyDesc", cyDesc, cy});
    });
  });
}

cudnnStatus_t cudnnFindRNNBackwardDataAlgorithmEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int seqLength,
    const cudnnTensorDescriptor_t* yDesc, const void* y, const cudnnTensorDescriptor_t* dyDesc,
    const void* dy, cudnnTensorDescriptor_t dhyDesc, const void* dhy,
    cudnnTensorDescriptor_t dcyDesc, const void* dcy, cudnnFilterDescriptor_t wDesc, const void* w,
    cudnnTensorDescriptor_t /*hxDesc*/, const void* /*hx*/, cudnnTensorDescriptor_t /*cxDesc*/,
    const void* /*cx*/, const cudnnTensorDescriptor_t* dxDesc, void* dx,
    cudnnTensorDescriptor_t dhxDesc, void* dhx, cudnnTensorDescriptor_t dcxDesc, void* dcx,
    float /*findIntensity*/, int requestedAlgoCount, int* returnedAlgoCount,
    cudnnAlgorithmPerformance_t* perfResults, void* workSpace, size_t workSpaceSizeInBytes,
    void* reserveSpace, size_t reserveSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Pass pass(rnnDesc, sequences_in("dxDesc", dxDesc, seqLength),
              sequences_in("yDesc", yDesc, seqLength));
    pass.require_like_y(sequences_in("dyDesc", dyDesc, seqLength));
    RnnArguments arguments =
        pass.arguments(dx, y, {"w", "wDesc", wDesc, w}, {workSpace, workSpaceSizeInBytes},
                       {reserveSpace, reserveSpaceSizeInBytes});
    search(call, arguments, {requestedAlgoCount, returnedAlgoCount, perfResults}, [&] {
      rnn_data_gradient(call, arguments, dy, {"dhyDesc", dhyDesc, dhy}, {"dhxDesc", dhxDesc, dhx},
                        {"dcyDesc", dcyDesc, dcy}, {"dcxDesc", dcxDesc, dcx});
    });
  });
}

cudnnStatus_t cudnnFindRNNBackwardWeightsAlgorithmEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int seqLength,
    const cudnnTensorDescriptor_t* xDesc, const void* x, cudnnTensorDescriptor_t hxDesc,
    const void* hx, const cudnnTensorDescriptor_t* yDesc, const void* y, float /*findIntensity*/,
    int requestedAlgoCount, int* returnedAlgoCount, cudnnAlgorithmPerformance_t* perfResults,
    const void* workSpace, size_t workSpaceSizeInBytes, cudnnFilterDescriptor_t dwDesc, void* dw,
    const void* reserveSpace, size_t reserveSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Pass pass(rnnDesc, sequences_in("xDesc", xDesc, seqLength),
              sequences_in("yDesc", yDesc, seqLength));
    RnnArguments arguments = pass.arguments(
        x, y, {"dw", "dwDesc", dwDesc, dw}, {const_cast<void*>(workSpace), workSpaceSizeInBytes},
        {const_cast<void*>(reserveSpace), reserveSpaceSizeInBytes});
    search(call, arguments, {requestedAlgoCount, returnedAlgoCount, perfResults}, [&] {
      rnn_weight_gradient(call, arguments, CUDNN_WGRAD_MODE_ADD, {"hxDesc", hxDesc, hx});
    });
  });
}

cudnnStatus_t cudnnGetRNNForwardInferenceAlgorithmMaxCount(cudnnHandle_t handle,
                                                           cudnnRNNDescriptor_t rnnDesc,
                                                           int* count) {
  return count_algorithms(__func__, handle, rnnDesc, count);
}

cudnnStatus_t cudnnGetRNNForwardTrainingAlgorithmMaxCount(cudnnHandle_t handle,
                                                          cudnnRNNDescriptor_t rnnDesc,
                                                          int* count) {
  return count_algorithms(__func__, handle, rnnDesc, count);
}

cudnnStatus_t cudnnGetRNNBackwardDataAlgorithmMaxCount(cudnnHandle_t handle,
                                                       cudnnRNNDescriptor_t rnnDesc, int* count) {
  return count_algorithms(__func__, handle, rnnDesc, count);
}

cudnnStatus_t cudnnGetRNNBackwardWeightsAlgorithmMaxCount(cudnnHandle_t handle,
                                                          cudnnRNNDescriptor_t rnnDesc,
                                                          int* count) {
  return count_algorithms(__func__, handle, rnnDesc, count);
}

}  // namespace

Functions rnn_pass_functions() {
  return {GLASSDNN_OLD(cudnnGetRNNWorkspaceSize),
          GLASSDNN_OLD(cudnnGetRNNTrainingReserveSize),
          GLASSDNN_OLD(cudnnRNNForwardInference),
          GLASSDNN_OLD(cudnnRNNForwardTraining),
          GLASSDNN_OLD(cudnnRNNBackwardData),
          GLASSDNN_OLD(cudnnRNNBackwardWeights),
          GLASSDNN_OLD(cudnnRNNForwardInferenceEx),
          GLASSDNN_OLD(cudnnRNNForwardTrainingEx),
          GLASSDNN_OLD(cudnnRNNBackwardDataEx),
          GLASSDNN_OLD(cudnnRNNBackwardWeightsEx),
          GLASSDNN_OLD(cudnnFindRNNForwardInferenceAlgorithmEx),
          GLASSDNN_OLD(cudnnFindRNNForwardTrainingAlgorithmEx),
          GLASSDNN_OLD(cudnnFindRNNBackwardDataAlgorithmEx),
          GLASSDNN_OLD(cudnnFindRNNBackwardWeightsAlgorithmEx),
          GLASSDNN_OLD(cudnnGetRNNForwardInferenceAlgorithmMaxCount),
          GLASSDNN_OLD(cudnnGetRNNForwardTrainingAlgorithmMaxCount),
          GLASSDNN_OLD(cudnnGetRNNBackwardDataAlgorithmMaxCount),
          GLASSDNN_OLD(cudnnGetRNNBackwardWeightsAlgorithmMaxCount)};
}

}  // namespace glassdnn::api::old
