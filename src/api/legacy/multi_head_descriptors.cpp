#include <algorithm>

#include "api/data_types.h"
#include "api/legacy/call.h"
#include "api/legacy/dropout.h"
#include "api/legacy/math_type.h"
#include "api/legacy/multi_head.h"

namespace glassdnn::api {
namespace {

using enum MultiHeadLayer::Projection;

void require_at_least(int least, std::initializer_list<std::pair<const char*, int>> values) {
  for (const auto& [name, value] : values) {
    GLASSDNN_REQUIRE(value >= least, "{} is {}, but must be at least {}", name, value, least);
  }
}

Tensor tensor_of(DataType type, const cudnnSeqDataStruct& data) {
  Dims strides{0, 0, 0, 0};
  int64_t stride = 1;
  for (auto axis = data.axes.rbegin(); axis != data.axes.rend(); ++axis) {
    GLASSDNN_REQUIRE(strides[checked_enum("an entry of axes", *axis, CUDNN_SEQDATA_VECT_DIM)] == 0,
                     "axes has {} twice", static_cast<int>(*axis));
    strides[*axis] = stride;
    GLASSDNN_REQUIRE(!__builtin_mul_overflow(stride, data.dims[*axis], &stride),
                     "dimA has too many elements");
  }
  const auto in_order = [](const auto& values) -> Dims {
    return {values[CUDNN_SEQDATA_BATCH_DIM], values[CUDNN_SEQDATA_BEAM_DIM], 1,
            values[CUDNN_SEQDATA_TIME_DIM], values[CUDNN_SEQDATA_VECT_DIM]};
  };
  return {type, in_order(data.dims), in_order(strides)};
}

// Heads x results x inputs.
Layout weight_layout(const cudnnAttnStruct::Settings& settings, int kind) {
  const MultiHeadLayer& layer = settings.layer;
  const auto which = static_cast<MultiHeadLayer::Projection>(kind % kProjections);
  const int64_t results = layer.projected_sizes[which];
  if (layer.elements_of(kind) == 0) return {};
  if (kind >= kProjections) {
    return Layout::dense(settings.type, {which == kOutput ? 1 : layer.heads, results, 1},
                         CUDNN_TENSOR_NCHW);
  }
  const int64_t inputs = which == kOutput ? layer.head_size(kValue) : layer.input_sizes[which];
  return Layout::strided(
      settings.type, {layer.heads, results, inputs},
      {which == kOutput ? inputs * results : results, 1, layer.matrix(which)[1]});
}

}  // namespace

const cudnnAttnStruct::Settings& settings_of(const cudnnAttnStruct* descriptor) {
  GLASSDNN_REQUIRE(deref("attnDesc", descriptor).settings.layer.heads != 0,
                   "attnDesc has not been set");
  return descriptor->settings;
}

const cudnnSeqDataStruct& sequences_of(std::string_view name,
                                       const cudnnSeqDataStruct* descriptor) {
  GLASSDNN_REQUIRE(!deref(name, descriptor).lengths.empty(), "{} has not been set", name);
  return *descriptor;
}

size_t weight_bytes(const MultiHeadLayer& layer) {
  return layer.offset_of(CUDNN_ATTN_WKIND_COUNT) * size_of(layer.type);
}

extern "C" {

cudnnStatus_t cudnnCreateSeqDataDescriptor(cudnnSeqDataDescriptor_t* seqDataDesc) {
  return create(__func__, seqDataDesc);
}

cudnnStatus_t cudnnDestroySeqDataDescriptor(cudnnSeqDataDescriptor_t seqDataDesc) {
  return destroy(seqDataDesc);
}

cudnnStatus_t cudnnSetSeqDataDescriptor(cudnnSeqDataDescriptor_t seqDataDesc,
                                        cudnnDataType_t dataType, int nbDims, const int dimA[],
                                        const cudnnSeqDataAxis_t axes[], size_t seqLengthArraySize,
                                        const int seqLengthArray[], void* paddingFill) {
  return guard(__func__, [&] {
    non_null("seqDataDesc", seqDataDesc);
    const DataType type = supported_type("dataType", checked_type("dataType", dataType));
    if (nbDims != CUDNN_SEQDATA_DIM_COUNT) {
      fail(Status::kNotSupported, "nbDims is {}, but must be {}", nbDims, CUDNN_SEQDATA_DIM_COUNT);
    }
    if (paddingFill != nullptr) fail(Status::kNotSupported, "paddingFill must be null");
    cudnnSeqDataStruct data{.type = dataType};
    store_ints(data.dims.data(), nbDims, read_ints("dimA", dimA, nbDims, 1));
    std::copy_n(non_null("axes", axes), nbDims, data.axes.begin());
    data.tensor = tensor_of(type, data);
    if (data.axes.back() != CUDNN_SEQDATA_VECT_DIM) {
      fail(Status::kNotSupported, "the last of axes is {}, but must be CUDNN_SEQDATA_VECT_DIM",
           static_cast<int>(data.axes.back()));
    }
    const size_t count = data.tensor.dim(0) * data.tensor.dim(1);
    GLASSDNN_REQUIRE(seqLengthArraySize == count,
                     "seqLengthArraySize is {}, but batch times beam is {}", seqLengthArraySize,
                     count);
    data.lengths.assign(non_null("seqLengthArray", seqLengthArray), seqLengthArray + count);
    const int steps = dimA[CUDNN_SEQDATA_TIME_DIM];
    for (size_t i = 0; i < count; ++i) {
      GLASSDNN_REQUIRE(data.lengths[i] >= 0 && data.lengths[i] <= steps,
                       "seqLengthArray[{}] is {}, but must be between 0 and {}", i, data.lengths[i],
                       steps);
    }
    *seqDataDesc = std::move(data);
  });
}

cudnnStatus_t cudnnGetSeqDataDescriptor(cudnnSeqDataDescriptor_t seqDataDesc,
                                        cudnnDataType_t* dataType, int* nbDims, int nbDimsRequested,
                                        int dimA[], cudnnSeqDataAxis_t axes[],
                                        size_t* seqLengthArraySize, size_t seqLengthSizeRequested,
                                        int seqLengthArray[], void* paddingFill) {
  return guard(__func__, [&] {
    const cudnnSeqDataStruct& data = sequences_of("seqDataDesc", seqDataDesc);
    const int rank = std::clamp(nbDimsRequested, 0, CUDNN_SEQDATA_DIM_COUNT);
    store(dataType, data.type);
    store(nbDims, CUDNN_SEQDATA_DIM_COUNT);
    store(seqLengthArraySize, data.lengths.size());
    if (dimA != nullptr) std::copy_n(data.dims.begin(), rank, dimA);
    if (axes != nullptr) std::copy_n(data.axes.begin(), rank, axes);
    if (seqLengthArray != nullptr) {
      std::copy_n(data.lengths.begin(), std::min(seqLengthSizeRequested, data.lengths.size()),
                  seqLengthArray);
    }
    if (paddingFill != nullptr) store_element(data.tensor.type(), paddingFill, 0, 0);
  });
}

cudnnStatus_t cudnnCreateAttnDescriptor(cudnnAttnDescriptor_t* attnDesc) {
  return create(__func__, attnDesc);
}

cudnnStatus_t cudnnDestroyAttnDescriptor(cudnnAttnDescriptor_t attnDesc) {
  return destroy(attnDesc);
}

cudnnStatus_t cudnnSetAttnDescriptor(cudnnAttnDescriptor_t attnDesc, unsigned attnMode, int nHeads,
                                     double smScaler, cudnnDataType_t dataType,
                                     cudnnDataType_t computePrec, cudnnMathType_t mathType,
                                     cudnnDropoutDescriptor_t attnDropoutDesc,
                                     cudnnDropoutDescriptor_t postDropoutDesc, int qSize, int kSize,
                                     int vSize, int qProjSize, int kProjSize, int vProjSize,
                                     int oProjSize, int qoMaxSeqLength, int kvMaxSeqLength,
                                     int maxBatchSize, int maxBeamSize) {
  return guard(__func__, [&] {
    non_null("attnDesc", attnDesc);
    GLASSDNN_REQUIRE(attnMode <= (CUDNN_ATTN_QUERYMAP_ONE_TO_ONE | CUDNN_ATTN_ENABLE_PROJ_BIASES),
                     "attnMode is {}, which has an unknown flag", attnMode);
    GLASSDNN_REQUIRE(smScaler >= 0, "smScaler is {}, but must be at least 0", smScaler);
    require_at_least(1, {{"nHeads", nHeads},
                         {"qSize", qSize},
                         {"kSize", kSize},
                         {"vSize", vSize},
                         {"qoMaxSeqLength", qoMaxSeqLength},
                         {"kvMaxSeqLength", kvMaxSeqLength},
                         {"maxBatchSize", maxBatchSize},
                         {"maxBeamSize", maxBeamSize}});
    require_at_least(0, {{"qProjSize", qProjSize},
                         {"kProjSize", kProjSize},
                         {"vProjSize", vProjSize},
                         {"oProjSize", oProjSize}});
    const DataType type = supported_type("dataType", checked_type("dataType", dataType));
    require_compute_type("computePrec", checked_type("computePrec", computePrec), type);
    const cudnnDropoutStruct first =
        attnDropoutDesc != nullptr ? *attnDropoutDesc : cudnnDropoutStruct();
    const cudnnDropoutStruct second =
        postDropoutDesc != nullptr ? *postDropoutDesc : cudnnDropoutStruct();
    const MultiHeadLayer layer{.type = type,
                               .heads = nHeads,
                               .scale = smScaler,
                               .has_biases = (attnMode & CUDNN_ATTN_ENABLE_PROJ_BIASES) != 0,
                               .input_sizes = {qSize, kSize, vSize},
                               .projected_sizes = {qProjSize, kProjSize, vProjSize, oProjSize},
                               .dropout = {first.probability, second.probability}};
    GLASSDNN_REQUIRE(layer.head_size(kQuery) == layer.head_size(kKey),
                     "queries have {} elements after any projection, but keys have {}",
                     layer.head_size(kQuery), layer.head_size(kKey));
    for (const auto which : {kQuery, kKey, kValue, kOutput}) {
      require_ints("the extents of a projection's matrix", layer.matrix(which));
      require_ints("the elements of a projection's matrix", {layer.elements_of(which)});
    }
    attnDesc->settings = {.layer = layer,
                          .dropout_states = {first.states, second.states},
                          .most_queries = qoMaxSeqLength,
                          .most_keys = kvMaxSeqLength,
                          .most_batch = maxBatchSize,
                          .most_beams = maxBeamSize,
                          .allows_tf32 = allows_tf32(mathType, attnDesc->predates_tf32),
                          .mode = attnMode,
                          .type = dataType,
                          .precision = computePrec,
                          .math = checked_enum("mathType", mathType, CUDNN_FMA_MATH),
                          .dropouts = {attnDropoutDesc, postDropoutDesc}};
    attnDesc->plans.clear();
  });
}

cudnnStatus_t cudnnGetAttnDescriptor(cudnnAttnDescriptor_t attnDesc, unsigned* attnMode,
                                     int* nHeads, double* smScaler, cudnnDataType_t* dataType,
                                     cudnnDataType_t* computePrec, cudnnMathType_t* mathType,
                                     cudnnDropoutDescriptor_t* attnDropoutDesc,
                                     cudnnDropoutDescriptor_t* postDropoutDesc, int* qSize,
                                     int* kSize, int* vSize, int* qProjSize, int* kProjSize,
                                     int* vProjSize, int* oProjSize, int* qoMaxSeqLength,
                                     int* kvMaxSeqLength, int* maxBatchSize, int* maxBeamSize) {
  return guard(__func__, [&] {
    const cudnnAttnStruct::Settings& settings = settings_of(attnDesc);
    const auto& inputs = settings.layer.input_sizes;
    const auto& projected = settings.layer.projected_sizes;
    store(attnMode, settings.mode);
    store(nHeads, settings.layer.heads);
    store(smScaler, settings.layer.scale);
    store(dataType, settings.type);
    store(computePrec, settings.precision);
    store(mathType, settings.math);
    store(attnDropoutDesc, settings.dropouts[0]);
    store(postDropoutDesc, settings.dropouts[1]);
    store_ints({qSize, kSize, vSize}, {inputs[kQuery], inputs[kKey], inputs[kValue]});
    store_ints({qProjSize, kProjSize, vProjSize, oProjSize},
               {projected[kQuery], projected[kKey], projected[kValue], projected[kOutput]});
    store_ints(
        {qoMaxSeqLength, kvMaxSeqLength, maxBatchSize, maxBeamSize},
        {settings.most_queries, settings.most_keys, settings.most_batch, settings.most_beams});
  });
}

cudnnStatus_t cudnnGetMultiHeadAttnWeights(cudnnHandle_t handle, cudnnAttnDescriptor_t attnDesc,
                                           cudnnMultiHeadAttnWeightKind_t wKind,
                                           size_t weightSizeInBytes, const void* weights,
                                           cudnnTensorDescriptor_t wDesc, void** wAddr) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    const cudnnAttnStruct::Settings& settings = settings_of(attnDesc);
    const MultiHeadLayer& layer = settings.layer;
    const int kind = checked_enum("wKind", wKind, CUDNN_MH_ATTN_O_BIASES);
    require_room("weights", weights, weightSizeInBytes, weight_bytes(layer));
    non_null("wAddr", wAddr);
    static_cast<Layout&>(deref("wDesc", wDesc)) = weight_layout(settings, kind);
    auto* const start = static_cast<char*>(const_cast<void*>(weights));
    *wAddr = layer.elements_of(kind) == 0 ? nullptr
                                          : start + layer.offset_of(kind) * size_of(layer.type);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
