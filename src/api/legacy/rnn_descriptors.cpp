#include <algorithm>
#include <bit>

#include "api/data_types.h"
#include "api/legacy/call.h"
#include "api/legacy/math_type.h"
#include "api/legacy/rnn.h"
#include "problem/rnn_layout.h"

namespace glassdnn::api {
namespace {

// Rnn's enumerations have the values of cuDNN's.
template <class Ours, class Theirs>
Ours converted(std::string_view name, Theirs value, Theirs last) {
  return static_cast<Ours>(checked_enum(name, value, last));
}

const Rnn& unclipped_network_of(const cudnnRNNStruct* descriptor) {
  if (settings_of(descriptor).lacks_input) {
    fail(Status::kNotInitialized,
         "rnnDesc has no type and no input size: this call needs cudnnSetRNNDescriptor_v8");
  }
  return descriptor->network;
}

bool describes(const Layout& layout, const RnnPart& part, cudnnDataType_t type) {
  const Dims& dims = layout.dims;
  const Dims& strides = layout.strides;
  return layout.type == type && dims.size() == 3 && dims[0] == 1 && dims[1] == part.rows &&
         dims[2] == part.columns && strides[0] == part.rows * part.columns &&
         strides[1] == part.columns && strides[2] == 1;
}

}  // namespace

void RnnPart::report(const cudnnRNNStruct& owner, const void* weights, Layout* descriptor,
                     void** address) const {
  const cudnnDataType_t type = owner.settings.type;
  // PyTorch asks the same a hundred times, for every part, in every training step.
  if (descriptor != nullptr && !(start && describes(*descriptor, *this, type)))
    *descriptor = start ? Layout::dense(type, {1, rows, columns}, CUDNN_TENSOR_NCHW) : Layout();
  if (address == nullptr) return;
  // Clients pass null weights to learn offsets, so this cannot be a sum of pointers.
  const uintptr_t place =
      reinterpret_cast<uintptr_t>(weights) + offset() * size_of(owner.network.type);
  *address = start ? std::bit_cast<void*>(place) : nullptr;
}

std::pair<RnnPart, RnnPart> parts_of(const cudnnRNNStruct* descriptor, int sweep, int id) {
  const Rnn& network = unclipped_network_of(descriptor);
  const int gates = network.gates();
  const int last_id = network.cell == Rnn::Cell::kLstm ? 2 * gates : 2 * gates - 1;
  GLASSDNN_REQUIRE(sweep >= 0 && sweep < network.sweeps(),
                   "pseudoLayer is {}, but must be between 0 and {}", sweep, network.sweeps() - 1);
  GLASSDNN_REQUIRE(id >= 0 && id <= last_id, "linLayerID is {}, but must be between 0 and {}", id,
                   last_id);
  const RnnWeights::Offsets offsets = descriptor->weights.of(sweep);
  const int64_t hidden = network.hidden;
  if (id < gates) {
    return {{offsets.input, id, hidden, network.inputs_of(sweep < network.directions() ? 0 : 1)},
            {offsets.input_bias, id, hidden, 1}};
  }
  if (id < 2 * gates) {
    return {{offsets.recurrent, id - gates, hidden, network.state_size()},
            {offsets.recurrent_bias, id - gates, hidden, 1}};
  }
  return {{offsets.projection, 0, network.projection, hidden}, {}};
}

const cudnnRNNStruct::Settings& settings_of(const cudnnRNNStruct* descriptor) {
  GLASSDNN_REQUIRE(deref("rnnDesc", descriptor).is_set(), "rnnDesc has not been set");
  return descriptor->settings;
}

Rnn network_of(const cudnnRNNStruct* descriptor) {
  Rnn network = unclipped_network_of(descriptor);
  if (descriptor->clip.mode == CUDNN_RNN_CLIP_MINMAX && network.cell == Rnn::Cell::kLstm) {
    network.clips = true;
    network.lower_clip = descriptor->clip.lower;
    network.upper_clip = descriptor->clip.upper;
  }
  return network;
}

const cudnnRNNDataStruct& sequences_of(std::string_view name,
                                       const cudnnRNNDataStruct* descriptor) {
  GLASSDNN_REQUIRE(!deref(name, descriptor).lengths.empty(), "{} has not been set", name);
  return *descriptor;
}

extern "C" {

cudnnStatus_t cudnnCreateRNNDescriptor(cudnnRNNDescriptor_t* rnnDesc) {
  return create(__func__, rnnDesc);
}

cudnnStatus_t cudnnDestroyRNNDescriptor(cudnnRNNDescriptor_t rnnDesc) { return destroy(rnnDesc); }

cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t rnnDesc, cudnnRNNAlgo_t algo,
                                       cudnnRNNMode_t cellMode, cudnnRNNBiasMode_t biasMode,
                                       cudnnDirectionMode_t dirMode, cudnnRNNInputMode_t inputMode,
                                       cudnnDataType_t dataType, cudnnDataType_t mathPrec,
                                       cudnnMathType_t mathType, int32_t inputSize,
                                       int32_t hiddenSize, int32_t projSize, int32_t numLayers,
                                       cudnnDropoutDescriptor_t dropoutDesc, uint32_t auxFlags) {
  return guard(__func__, [&] {
    deref("rnnDesc", rnnDesc)
        .set({.algorithm = algo,
              .cell = cellMode,
              .bias = biasMode,
              .direction = dirMode,
              .input_mode = inputMode,
              .type = dataType,
              .precision = mathPrec,
              .math = mathType,
              .inputs = inputSize,
              .hidden = hiddenSize,
              .projection = projSize,
              .layers = numLayers,
              .dropout_descriptor = dropoutDesc,
              .dropout = dropoutDesc != nullptr ? *dropoutDesc : cudnnDropoutStruct(),
              .flags = auxFlags});
  });
}

cudnnStatus_t cudnnGetRNNDescriptor_v8(cudnnRNNDescriptor_t rnnDesc, cudnnRNNAlgo_t* algo,
                                       cudnnRNNMode_t* cellMode, cudnnRNNBiasMode_t* biasMode,
                                       cudnnDirectionMode_t* dirMode,
                                       cudnnRNNInputMode_t* inputMode, cudnnDataType_t* dataType,
                                       cudnnDataType_t* mathPrec, cudnnMathType_t* mathType,
                                       int32_t* inputSize, int32_t* hiddenSize, int32_t* projSize,
                                       int32_t* numLayers, cudnnDropoutDescriptor_t* dropoutDesc,
                                       uint32_t* auxFlags) {
  return guard(__func__, [&] {
    const Rnn network = network_of(rnnDesc);
    const cudnnRNNStruct::Settings& given = rnnDesc->settings;
    store(algo, given.algorithm);
    store(cellMode, network.cell);
    store(biasMode, network.bias);
    store(dirMode, network.bidirectional);
    store(inputMode, network.skips_input);
    store(dataType, given.type);
    store(mathPrec, given.precision);
    store(mathType, given.math);
    store(inputSize, network.inputs);
    store(hiddenSize, network.hidden);
    store(projSize, network.state_size());
    store(numLayers, network.layers);
    store(dropoutDesc, given.dropout_descriptor);
    store(auxFlags, given.flags);
  });
}

cudnnStatus_t cudnnRNNSetClip_v8(cudnnRNNDescriptor_t rnnDesc, cudnnRNNClipMode_t clipMode,
                                 cudnnNanPropagation_t clipNanOpt, double lclip, double rclip) {
  return guard(__func__, [&] {
    deref("rnnDesc", rnnDesc).set_clip({clipMode, clipNanOpt, lclip, rclip});
  });
}

cudnnStatus_t cudnnRNNSetClip_v9(cudnnRNNDescriptor_t rnnDesc, cudnnRNNClipMode_t clipMode,
                                 double lclip, double rclip) {
  return guard(__func__, [&] {
    deref("rnnDesc", rnnDesc).set_clip({clipMode, CUDNN_PROPAGATE_NAN, lclip, rclip});
  });
}

cudnnStatus_t cudnnRNNGetClip_v8(cudnnRNNDescriptor_t rnnDesc, cudnnRNNClipMode_t* clipMode,
                                 cudnnNanPropagation_t* clipNanOpt, double* lclip, double* rclip) {
  return guard(__func__,
               [&] { deref("rnnDesc", rnnDesc).get_clip(clipMode, clipNanOpt, lclip, rclip); });
}

cudnnStatus_t cudnnRNNGetClip_v9(cudnnRNNDescriptor_t rnnDesc, cudnnRNNClipMode_t* clipMode,
                                 double* lclip, double* rclip) {
  return guard(__func__,
               [&] { deref("rnnDesc", rnnDesc).get_clip(clipMode, nullptr, lclip, rclip); });
}

// Every call finds its own kernels, so there is nothing to build.
cudnnStatus_t cudnnBuildRNNDynamic(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                   int miniBatch) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    network_of(rnnDesc);
    GLASSDNN_REQUIRE(miniBatch >= 1, "miniBatch is {}, but must be at least 1", miniBatch);
  });
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                         size_t* weightSpaceSize) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    unclipped_network_of(rnnDesc);
    deref("weightSpaceSize", weightSpaceSize) = rnnDesc->weights.bytes();
  });
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                      int32_t pseudoLayer, size_t weightSpaceSize,
                                      const void* weightSpace, int32_t linLayerID,
                                      cudnnTensorDescriptor_t mDesc, void** mAddr,
                                      cudnnTensorDescriptor_t bDesc, void** bAddr) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    const auto [matrix, bias] = parts_of(rnnDesc, pseudoLayer, linLayerID);
    if (weightSpace != nullptr) {
      require_room("weightSpace", weightSpace, weightSpaceSize, rnnDesc->weights.bytes());
    }
    matrix.report(*rnnDesc, weightSpace, mDesc, mAddr);
    bias.report(*rnnDesc, weightSpace, bDesc, bAddr);
  });
}

cudnnStatus_t cudnnCreateRNNDataDescriptor(cudnnRNNDataDescriptor_t* rnnDataDesc) {
  return create(__func__, rnnDataDesc);
}

cudnnStatus_t cudnnDestroyRNNDataDescriptor(cudnnRNNDataDescriptor_t rnnDataDesc) {
  return destroy(rnnDataDesc);
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t rnnDataDesc,
                                        cudnnDataType_t dataType, cudnnRNNDataLayout_t layout,
                                        int maxSeqLength, int batchSize, int vectorSize,
                                        const int seqLengthArray[], void* paddingFill) {
  return guard(__func__, [&] {
    non_null("rnnDataDesc", rnnDataDesc);
    const DataType type = supported_type("dataType", checked_type("dataType", dataType));
    checked_enum("layout", layout, CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED);
    GLASSDNN_REQUIRE(std::min({maxSeqLength, batchSize, vectorSize}) >= 1,
                     "maxSeqLength is {}, batchSize {} and vectorSize {}, but each must be at "
                     "least 1",
                     maxSeqLength, batchSize, vectorSize);
    const int* const lengths = non_null("seqLengthArray", seqLengthArray);
    const bool is_packed = layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
    for (int i = 0; i < batchSize; ++i) {
      GLASSDNN_REQUIRE(lengths[i] >= 0 && lengths[i] <= maxSeqLength,
                       "seqLengthArray[{}] is {}, but must be between 0 and maxSeqLength, {}", i,
                       lengths[i], maxSeqLength);
      GLASSDNN_REQUIRE(!is_packed || i == 0 || lengths[i] <= lengths[i - 1],
                       "seqLengthArray[{}] is {} after {}, but packed sequences are sorted, the "
                       "longest first",
                       i, lengths[i], lengths[i - 1]);
    }
    *rnnDataDesc = {.type = dataType,
                    .layout = layout,
                    .steps = maxSeqLength,
                    .width = vectorSize,
                    .lengths = {lengths, lengths + batchSize},
                    .padding = paddingFill != nullptr ? load_element(type, paddingFill, 0) : 0};
  });
}

cudnnStatus_t cudnnGetRNNDataDescriptor(cudnnRNNDataDescriptor_t rnnDataDesc,
                                        cudnnDataType_t* dataType, cudnnRNNDataLayout_t* layout,
                                        int* maxSeqLength, int* batchSize, int* vectorSize,
                                        int arrayLengthRequested, int seqLengthArray[],
                                        void* paddingFill) {
  return guard(__func__, [&] {
    const cudnnRNNDataStruct& data = sequences_of("rnnDataDesc", rnnDataDesc);
    if (arrayLengthRequested != 0) {
      GLASSDNN_REQUIRE(arrayLengthRequested >= std::ssize(data.lengths),
                       "arrayLengthRequested is {}, but must be 0 or at least the batch size, {}",
                       arrayLengthRequested, data.lengths.size());
      std::ranges::copy(data.lengths, non_null("seqLengthArray", seqLengthArray));
    }
    store(dataType, data.type);
    store(layout, data.layout);
    store(maxSeqLength, data.steps);
    store(batchSize, data.lengths.size());
    store(vectorSize, data.width);
    if (paddingFill != nullptr) {
      store_element(supported_type("dataType", data.type), paddingFill, 0, data.padding);
    }
  });
}

}  // extern "C"
}  // namespace glassdnn::api

void cudnnRNNStruct::set(const Settings& given) {
  using namespace glassdnn;
  using namespace glassdnn::api;
  checked_enum("algo", given.algorithm, CUDNN_RNN_ALGO_PERSIST_STATIC_SMALL_H);
  checked_enum("mathType", given.math, CUDNN_FMA_MATH);
  GLASSDNN_REQUIRE((given.flags & ~CUDNN_RNN_PADDED_IO_ENABLED) == 0,
                   "auxFlags is {}, but the only flag is CUDNN_RNN_PADDED_IO_ENABLED", given.flags);
  const char* const type_name = given.lacks_input ? "mathPrec" : "dataType";
  const DataType type = supported_type(type_name, checked_type(type_name, given.type));
  require_compute_type("mathPrec", checked_type("mathPrec", given.precision), type);
  const Rnn described{
      .cell = converted<Rnn::Cell>("cellMode", given.cell, CUDNN_GRU),
      .type = type,
      .steps = 1,
      .batch = 1,
      .inputs = given.inputs,
      .hidden = given.hidden,
      .projection = given.projection == given.hidden ? 0 : given.projection,
      .layers = given.layers,
      .bidirectional = converted<bool>("dirMode", given.direction, CUDNN_BIDIRECTIONAL),
      .bias = converted<Rnn::Bias>("biasMode", given.bias, CUDNN_RNN_SINGLE_REC_BIAS),
      .skips_input = converted<bool>("inputMode", given.input_mode, CUDNN_SKIP_INPUT),
      .dropout = given.layers > 1 ? given.dropout.probability : 0,
      .allows_tf32 = type == DataType::kFloat32 && allows_tf32(given.math, predates_tf32)};
  described.validate();
  weights = RnnWeights(described);
  network = described;
  settings = given;
}

void cudnnRNNStruct::set_clip(const Clip& given) {
  glassdnn::api::checked_enum("clipMode", given.mode, CUDNN_RNN_CLIP_MINMAX);
  glassdnn::api::checked_enum("clipNanOpt", given.nan_mode, CUDNN_PROPAGATE_NAN);
  GLASSDNN_REQUIRE(given.mode == CUDNN_RNN_CLIP_NONE || given.lower <= given.upper,
                   "lclip is {} and rclip {}, but they must be in order", given.lower, given.upper);
  clip = given;
}

void cudnnRNNStruct::get_clip(cudnnRNNClipMode_t* mode, cudnnNanPropagation_t* nan_mode,
                              double* lower, double* upper) const {
  using glassdnn::api::store;
  store(mode, clip.mode);
  store(nan_mode, clip.nan_mode);
  store(lower, clip.lower);
  store(upper, clip.upper);
}
