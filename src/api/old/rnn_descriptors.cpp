// The old ways to describe a recurrent network, and to find its weights.

#include "api/data_types.h"
#include "api/guard.h"
#include "api/old/algorithms.h"
#include "api/old/rnn_input.h"

// Every call finds its own kernels, so a plan has nothing to hold.
struct cudnnPersistentRNNPlan {};

namespace glassdnn::api::old {
namespace {

using Settings = cudnnRNNStruct::Settings;

// As in cuDNN, this resets every option.
void describe(cudnnRNNStruct* descriptor, int hidden, int layers, cudnnDropoutStruct* dropout,
              cudnnRNNInputMode_t input_mode, cudnnDirectionMode_t direction, cudnnRNNMode_t cell,
              cudnnRNNAlgo_t algorithm, cudnnDataType_t precision) {
  GLASSDNN_REQUIRE(hidden >= 1, "hiddenSize is {}, but must be at least 1", hidden);
  deref("rnnDesc", descriptor)
      .set({.algorithm = algorithm,
            .cell = cell,
            .direction = direction,
            .input_mode = input_mode,
            .type = precision,
            .precision = precision,
            .inputs = hidden,
            .hidden = hidden,
            .projection = hidden,
            .layers = layers,
            .dropout_descriptor = dropout,
            .dropout = dropout != nullptr ? *dropout : cudnnDropoutStruct(),
            .lacks_input = true});
  descriptor->clip = {};
}

template <class Field>
void change(cudnnRNNStruct* descriptor, Field Settings::*field, Field value) {
  Settings settings = deref("rnnDesc", descriptor).settings;
  settings.*field = value;
  if (descriptor->is_set()) {
    descriptor->set(settings);
  } else {
    descriptor->settings = settings;
  }
}

cudnnStatus_t cudnnSetRNNDescriptor_v5(cudnnRNNDescriptor_t rnnDesc, int hiddenSize, int numLayers,
                                       cudnnDropoutDescriptor_t dropoutDesc,
                                       cudnnRNNInputMode_t inputMode,
                                       cudnnDirectionMode_t direction, cudnnRNNMode_t cellMode,
                                       cudnnDataType_t mathPrec) {
  return guard(__func__, [&] {
    describe(rnnDesc, hiddenSize, numLayers, dropoutDesc, inputMode, direction, cellMode,
             CUDNN_RNN_ALGO_STANDARD, mathPrec);
  });
}

cudnnStatus_t cudnnSetRNNDescriptor_v6(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnnDesc,
                                       int hiddenSize, int numLayers,
                                       cudnnDropoutDescriptor_t dropoutDesc,
                                       cudnnRNNInputMode_t inputMode,
                                       cudnnDirectionMode_t direction, cudnnRNNMode_t cellMode,
                                       cudnnRNNAlgo_t algo, cudnnDataType_t mathPrec) {
  return guard(__func__, [&] {
    describe(rnnDesc, hiddenSize, numLayers, dropoutDesc, inputMode, direction, cellMode, algo,
             mathPrec);
  });
}

cudnnStatus_t cudnnGetRNNDescriptor_v6(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnnDesc,
                                       int* hiddenSize, int* numLayers,
                                       cudnnDropoutDescriptor_t* dropoutDesc,
                                       cudnnRNNInputMode_t* inputMode,
                                       cudnnDirectionMode_t* direction, cudnnRNNMode_t* cellMode,
                                       cudnnRNNAlgo_t* algo, cudnnDataType_t* mathPrec) {
  return guard(__func__, [&] {
    const Settings& settings = settings_of(rnnDesc);
    store(hiddenSize, settings.hidden);
    store(numLayers, settings.layers);
    store(dropoutDesc, settings.dropout_descriptor);
    store(inputMode, settings.input_mode);
    store(direction, settings.direction);
    store(cellMode, settings.cell);
    store(algo, settings.algorithm);
    store(mathPrec, settings.precision);
  });
}

// Their names in cuDNN 7.
constexpr auto cudnnSetRNNDescriptor = cudnnSetRNNDescriptor_v6;
constexpr auto cudnnGetRNNDescriptor = cudnnGetRNNDescriptor_v6;

cudnnStatus_t cudnnSetRNNMatrixMathType(cudnnRNNDescriptor_t rnnDesc, cudnnMathType_t mType) {
  return guard(__func__, [&] {
    change(rnnDesc, &Settings::math, checked_enum("mType", mType, CUDNN_FMA_MATH));
  });
}

cudnnStatus_t cudnnGetRNNMatrixMathType(cudnnRNNDescriptor_t rnnDesc, cudnnMathType_t* mType) {
  return guard(__func__, [&] { deref("mType", mType) = deref("rnnDesc", rnnDesc).settings.math; });
}

cudnnStatus_t cudnnSetRNNBiasMode(cudnnRNNDescriptor_t rnnDesc, cudnnRNNBiasMode_t biasMode) {
  return guard(__func__, [&] {
    change(rnnDesc, &Settings::bias, checked_enum("biasMode", biasMode, CUDNN_RNN_SINGLE_REC_BIAS));
  });
}

cudnnStatus_t cudnnGetRNNBiasMode(cudnnRNNDescriptor_t rnnDesc, cudnnRNNBiasMode_t* biasMode) {
  return guard(__func__,
               [&] { deref("biasMode", biasMode) = deref("rnnDesc", rnnDesc).settings.bias; });
}

cudnnStatus_t cudnnSetRNNPaddingMode(cudnnRNNDescriptor_t rnnDesc,
                                     cudnnRNNPaddingMode_t paddingMode) {
  return guard(__func__, [&] {
    change(rnnDesc, &Settings::flags,
           checked_enum("paddingMode", paddingMode, CUDNN_RNN_PADDED_IO_ENABLED));
  });
}

cudnnStatus_t cudnnGetRNNPaddingMode(cudnnRNNDescriptor_t rnnDesc,
                                     cudnnRNNPaddingMode_t* paddingMode) {
  return guard(__func__, [&] {
    deref("paddingMode", paddingMode) = deref("rnnDesc", rnnDesc).settings.flags;
  });
}

cudnnStatus_t cudnnRNNSetClip(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnnDesc,
                              cudnnRNNClipMode_t clipMode, cudnnNanPropagation_t clipNanOpt,
                              double lclip, double rclip) {
  return guard(__func__, [&] {
    deref("rnnDesc", rnnDesc).set_clip({clipMode, clipNanOpt, lclip, rclip});
  });
}

cudnnStatus_t cudnnRNNGetClip(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnnDesc,
                              cudnnRNNClipMode_t* clipMode, cudnnNanPropagation_t* clipNanOpt,
                              double* lclip, double* rclip) {
  return guard(__func__,
               [&] { deref("rnnDesc", rnnDesc).get_clip(clipMode, clipNanOpt, lclip, rclip); });
}

// outProjSize is reserved, and cuDNN ignores it.
cudnnStatus_t cudnnSetRNNProjectionLayers(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnnDesc,
                                          int recProjSize, int /*outProjSize*/) {
  return guard(__func__, [&] {
    GLASSDNN_REQUIRE(recProjSize >= 1, "recProjSize is {}, but must be at least 1", recProjSize);
    if (const int hidden = settings_of(rnnDesc).hidden; recProjSize > hidden) {
      fail(Status::kNotSupported, "recProjSize is {}, but can be at most hiddenSize, {}",
           recProjSize, hidden);
    }
    change(rnnDesc, &Settings::projection, recProjSize);
  });
}

cudnnStatus_t cudnnGetRNNProjectionLayers(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnnDesc,
                                          int* recProjSize, int* outProjSize) {
  return guard(__func__, [&] {
    settings_of(rnnDesc);
    store(recProjSize, rnnDesc->network.state_size());
    store(outProjSize, 0);
  });
}

cudnnStatus_t cudnnSetRNNAlgorithmDescriptor(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnnDesc,
                                             cudnnAlgorithmDescriptor_t algoDesc) {
  return guard(__func__, [&] {
    settings_of(rnnDesc);
    change(rnnDesc, &Settings::algorithm, deref("algoDesc", algoDesc).algorithm.algo.RNNAlgo);
  });
}

cudnnStatus_t cudnnCreatePersistentRNNPlan(cudnnRNNDescriptor_t rnnDesc, int minibatch,
                                           cudnnDataType_t dataType,
                                           cudnnPersistentRNNPlan_t* plan) {
  return guard(__func__, [&] {
    settings_of(rnnDesc);
    GLASSDNN_REQUIRE(minibatch >= 1, "minibatch is {}, but must be at least 1", minibatch);
    supported_type("dataType", checked_type("dataType", dataType));
    non_null("plan", plan);
    *plan = new cudnnPersistentRNNPlan;
  });
}

cudnnStatus_t cudnnDestroyPersistentRNNPlan(cudnnPersistentRNNPlan_t plan) { return destroy(plan); }

cudnnStatus_t cudnnSetPersistentRNNPlan(cudnnRNNDescriptor_t rnnDesc,
                                        cudnnPersistentRNNPlan_t plan) {
  return guard(__func__, [&] {
    settings_of(rnnDesc);
    non_null("plan", plan);
  });
}

cudnnRNNStruct network_for(cudnnHandle_t handle, const cudnnRNNStruct* descriptor,
                           const Layout* x) {
  non_null("handle", handle);
  const Layout& step = step_of("xDesc", x);
  return with_input(descriptor, step.type, static_cast<int>(step.dims[1]));
}

cudnnStatus_t cudnnGetRNNParamsSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                    cudnnTensorDescriptor_t xDesc, size_t* sizeInBytes,
                                    cudnnDataType_t dataType) {
  return guard(__func__, [&] {
    const cudnnRNNStruct network = network_for(handle, rnnDesc, xDesc);
    GLASSDNN_REQUIRE(checked_type("dataType", dataType) == xDesc->type,
                     "dataType is {}, but xDesc has type {}", name_of_type(dataType),
                     name_of_type(xDesc->type));
    deref("sizeInBytes", sizeInBytes) = network.weights.bytes();
  });
}

void report(const RnnPart& part, const cudnnRNNStruct& network, const Layout* weight_descriptor,
            const void* weights, cudnnFilterStruct* descriptor, void** address) {
  const size_t bytes = weight_bytes_in("wDesc", weight_descriptor, network);
  const size_t end = (part.offset() + part.rows * part.columns) * size_of(network.network.type);
  if (part.start && end > bytes)
    fail(Status::kInvalidValue, "that part ends at byte {}, but wDesc has {} bytes", end, bytes);
  part.report(network, weights, descriptor, address);
  if (descriptor != nullptr) descriptor->format = CUDNN_TENSOR_NCHW;
}

cudnnStatus_t cudnnGetRNNLinLayerMatrixParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                              int pseudoLayer, cudnnTensorDescriptor_t xDesc,
                                              cudnnFilterDescriptor_t wDesc, const void* w,
                                              int linLayerID,
                                              cudnnFilterDescriptor_t linLayerMatDesc,
                                              void** linLayerMat) {
  return guard(__func__, [&] {
    const cudnnRNNStruct network = network_for(handle, rnnDesc, xDesc);
    report(parts_of(&network, pseudoLayer, linLayerID).first, network, wDesc, w, linLayerMatDesc,
           linLayerMat);
  });
}

cudnnStatus_t cudnnGetRNNLinLayerBiasParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                            int pseudoLayer, cudnnTensorDescriptor_t xDesc,
                                            cudnnFilterDescriptor_t wDesc, const void* w,
                                            int linLayerID,
                                            cudnnFilterDescriptor_t linLayerBiasDesc,
                                            void** linLayerBias) {
  return guard(__func__, [&] {
    const cudnnRNNStruct network = network_for(handle, rnnDesc, xDesc);
    const RnnPart bias = parts_of(&network, pseudoLayer, linLayerID).second;
    GLASSDNN_REQUIRE(bias.rows != 0, "linLayerID is {}, but the projection has no bias",
                     linLayerID);
    report(bias, network, wDesc, w, linLayerBiasDesc, linLayerBias);
  });
}

}  // namespace

Functions rnn_descriptor_functions() {
  return {GLASSDNN_OLD(cudnnSetRNNDescriptor_v5),
          GLASSDNN_OLD(cudnnSetRNNDescriptor_v6),
          GLASSDNN_OLD(cudnnGetRNNDescriptor_v6),
          GLASSDNN_OLD(cudnnSetRNNMatrixMathType),
          GLASSDNN_OLD(cudnnGetRNNMatrixMathType),
          GLASSDNN_OLD(cudnnSetRNNBiasMode),
          GLASSDNN_OLD(cudnnGetRNNBiasMode),
          GLASSDNN_OLD(cudnnSetRNNPaddingMode),
          GLASSDNN_OLD(cudnnGetRNNPaddingMode),
          GLASSDNN_OLD(cudnnRNNSetClip),
          GLASSDNN_OLD(cudnnRNNGetClip),
          GLASSDNN_OLD(cudnnSetRNNProjectionLayers),
          GLASSDNN_OLD(cudnnGetRNNProjectionLayers),
          GLASSDNN_OLD(cudnnSetRNNAlgorithmDescriptor),
          GLASSDNN_OLD(cudnnCreatePersistentRNNPlan),
          GLASSDNN_OLD(cudnnDestroyPersistentRNNPlan),
          GLASSDNN_OLD(cudnnSetPersistentRNNPlan),
          GLASSDNN_OLD(cudnnGetRNNParamsSize),
          GLASSDNN_OLD(cudnnGetRNNLinLayerMatrixParams),
          GLASSDNN_OLD(cudnnGetRNNLinLayerBiasParams),
          GLASSDNN_OLD(cudnnSetRNNDescriptor),
          GLASSDNN_OLD(cudnnGetRNNDescriptor)};
}

}  // namespace glassdnn::api::old
