#include <algorithm>

#include "api/data_types.h"
#include "api/legacy/call.h"

struct cudnnCTCLossStruct {
  static constexpr int kUsualMaxLabels = 256;

  cudnnDataType_t compute_type = CUDNN_DATA_FLOAT;
  cudnnLossNormalizationMode_t normalization = CUDNN_LOSS_NORMALIZATION_NONE;
  // The older calls give this as a cudnnNanPropagation_t of the same value.
  cudnnCTCGradMode_t gradient_mode = CUDNN_CTC_ZERO_OOB_GRADIENTS;
  int max_labels = kUsualMaxLabels;
};

namespace glassdnn::api {
namespace {

template <class Mode>
cudnnStatus_t set(const char* function, cudnnCTCLossStruct* descriptor, cudnnDataType_t type,
                  cudnnLossNormalizationMode_t normalization, Mode mode,
                  int max_labels = cudnnCTCLossStruct::kUsualMaxLabels) {
  return guard(function, [&] {
    supported_type("ctcLossDesc", checked_type("compType", type));
    GLASSDNN_REQUIRE(max_labels >= 0, "maxLabelLength is {}", max_labels);
    deref("ctcLossDesc", descriptor) = {
        type, checked_enum("normMode", normalization, CUDNN_LOSS_NORMALIZATION_SOFTMAX),
        static_cast<cudnnCTCGradMode_t>(checked_enum("gradMode", mode, static_cast<Mode>(1))),
        max_labels};
  });
}

template <class Mode>
cudnnStatus_t get(const char* function, const cudnnCTCLossStruct* descriptor, cudnnDataType_t* type,
                  cudnnLossNormalizationMode_t* normalization, Mode* mode, int* max_labels) {
  return guard(function, [&] {
    store(type, deref("ctcLossDesc", descriptor).compute_type);
    store(normalization, descriptor->normalization);
    store(mode, descriptor->gradient_mode);
    store(max_labels, descriptor->max_labels);
  });
}

Ctc ctc_of(const cudnnCTCLossStruct* descriptor, cudnnCTCLossAlgo_t algo, const Layout* probs,
           const Layout* gradients) {
  checked_enum("algo", algo, CUDNN_CTC_LOSS_ALGO_NON_DETERMINISTIC);
  Ctc problem{.x = tensor_of("probsDesc", probs)};
  if (gradients != nullptr) problem.dx = tensor_of("gradientsDesc", gradients);
  problem.softmax =
      deref("ctcLossDesc", descriptor).normalization == CUDNN_LOSS_NORMALIZATION_SOFTMAX;
  problem.skips_infeasible = descriptor->gradient_mode == CUDNN_CTC_SKIP_OOB_GRADIENTS;
  require_compute_type("ctcLossDesc", descriptor->compute_type, problem.x.type());
  problem.validate();
  // A sample with more labels than frames needs no room.
  problem.max_labels = std::min<int64_t>(descriptor->max_labels, problem.frames());
  return problem;
}

struct Targets {
  const int *labels, *label_lengths, *input_lengths;
};

// Checks targets on the host, and sizes the problem for them. Returns the number of labels.
int64_t adopt(Ctc& problem, const Targets& targets) {
  non_null("labelLengths", targets.label_lengths);
  non_null("inputLengths", targets.input_lengths);
  int64_t count = 0;
  int longest = 0;
  for (int64_t sample = 0; sample < problem.batch(); ++sample) {
    const int frames = targets.input_lengths[sample];
    const int length = targets.label_lengths[sample];
    GLASSDNN_REQUIRE(frames >= 0 && frames <= problem.frames(),
                     "inputLengths[{}] is {}, but probs has {} frames", sample, frames,
                     problem.frames());
    GLASSDNN_REQUIRE(length >= 0, "labelLengths[{}] is {}", sample, length);
    longest = std::max(longest, length);
    count += length;
  }
  for (int64_t index = 0; index < count; ++index) {
    const int label = non_null("labels", targets.labels)[index];
    GLASSDNN_REQUIRE(label > 0 && label < problem.classes(),
                     "labels[{}] is {}, but must be between 1 and {}", index, label,
                     problem.classes() - 1);
  }
  // Batches of similar lengths share a plan, and the 2 * L + 1 states still fill the same warps.
  constexpr int kRounding = 15;
  problem.max_labels = std::min<int64_t>(longest | kRounding, problem.frames());
  return count;
}

// The same targets on the device, in the part of the workspace that the problem leaves.
Targets uploaded(Call& call, const Ctc& problem, const Targets& host, int64_t labels, Room& room) {
  const int64_t batch = problem.batch();
  std::vector<int32_t> words(host.label_lengths, host.label_lengths + batch);
  words.insert(words.end(), host.input_lengths, host.input_lengths + batch);
  words.insert(words.end(), host.labels, host.labels + labels);
  const int32_t* data = call.upload(words, room, workspace_of(&call.handle(), problem));
  return {data + 2 * batch, data, data + batch};
}

void run(Call& call, Ctc problem, const void* probs, const Targets& targets, void* costs,
         void* gradients, void* workspace, size_t workspace_bytes) {
  require_room("workspace", workspace, workspace_bytes, workspace_of(&call.handle(), problem));
  call.bind(Ctc::kX, "probs", probs, problem.x);
  if (gradients != nullptr) {
    GLASSDNN_REQUIRE(problem.dx.present(), "gradients is given, but gradientsDesc is null");
    call.bind(Ctc::kDx, "gradients", gradients, problem.dx);
    require_same_if_shared("probs", probs, problem.x, "gradients", gradients, problem.dx);
  }
  call.bind(Ctc::kCosts, "costs", costs, problem.x.type());
  call.bind(Ctc::kLabels, "labels", targets.labels, DataType::kInt32);
  call.bind(Ctc::kLabelLengths, "labelLengths", targets.label_lengths, DataType::kInt32);
  call.bind(Ctc::kInputLengths, "inputLengths", targets.input_lengths, DataType::kInt32);
  call.run(problem, workspace, workspace_bytes);
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnCreateCTCLossDescriptor(cudnnCTCLossDescriptor_t* ctcLossDesc) {
  return create(__func__, ctcLossDesc);
}

cudnnStatus_t cudnnDestroyCTCLossDescriptor(cudnnCTCLossDescriptor_t ctcLossDesc) {
  return destroy(ctcLossDesc);
}

cudnnStatus_t cudnnSetCTCLossDescriptor(cudnnCTCLossDescriptor_t ctcLossDesc,
                                        cudnnDataType_t compType) {
  return set(__func__, ctcLossDesc, compType, CUDNN_LOSS_NORMALIZATION_NONE,
             CUDNN_NOT_PROPAGATE_NAN);
}

cudnnStatus_t cudnnSetCTCLossDescriptorEx(cudnnCTCLossDescriptor_t ctcLossDesc,
                                          cudnnDataType_t compType,
                                          cudnnLossNormalizationMode_t normMode,
                                          cudnnNanPropagation_t gradMode) {
  return set(__func__, ctcLossDesc, compType, normMode, gradMode);
}

cudnnStatus_t cudnnSetCTCLossDescriptor_v8(cudnnCTCLossDescriptor_t ctcLossDesc,
                                           cudnnDataType_t compType,
                                           cudnnLossNormalizationMode_t normMode,
                                           cudnnNanPropagation_t gradMode, int maxLabelLength) {
  return set(__func__, ctcLossDesc, compType, normMode, gradMode, maxLabelLength);
}

cudnnStatus_t cudnnSetCTCLossDescriptor_v9(cudnnCTCLossDescriptor_t ctcLossDesc,
                                           cudnnDataType_t compType,
                                           cudnnLossNormalizationMode_t normMode,
                                           cudnnCTCGradMode_t ctcGradMode, int maxLabelLength) {
  return set(__func__, ctcLossDesc, compType, normMode, ctcGradMode, maxLabelLength);
}

cudnnStatus_t cudnnGetCTCLossDescriptor(cudnnCTCLossDescriptor_t ctcLossDesc,
                                        cudnnDataType_t* compType) {
  return get<cudnnNanPropagation_t>(__func__, ctcLossDesc, compType, nullptr, nullptr, nullptr);
}

cudnnStatus_t cudnnGetCTCLossDescriptorEx(cudnnCTCLossDescriptor_t ctcLossDesc,
                                          cudnnDataType_t* compType,
                                          cudnnLossNormalizationMode_t* normMode,
                                          cudnnNanPropagation_t* gradMode) {
  return get(__func__, ctcLossDesc, compType, normMode, gradMode, nullptr);
}

cudnnStatus_t cudnnGetCTCLossDescriptor_v8(cudnnCTCLossDescriptor_t ctcLossDesc,
                                           cudnnDataType_t* compType,
                                           cudnnLossNormalizationMode_t* normMode,
                                           cudnnNanPropagation_t* gradMode, int* maxLabelLength) {
  return get(__func__, ctcLossDesc, compType, normMode, gradMode, maxLabelLength);
}

cudnnStatus_t cudnnGetCTCLossDescriptor_v9(cudnnCTCLossDescriptor_t ctcLossDesc,
                                           cudnnDataType_t* compType,
                                           cudnnLossNormalizationMode_t* normMode,
                                           cudnnCTCGradMode_t* ctcGradMode, int* maxLabelLength) {
  return get(__func__, ctcLossDesc, compType, normMode, ctcGradMode, maxLabelLength);
}

cudnnStatus_t cudnnGetCTCLossWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t probsDesc,
                                           cudnnTensorDescriptor_t gradientsDesc, const int* labels,
                                           const int* labelLengths, const int* inputLengths,
                                           cudnnCTCLossAlgo_t algo,
                                           cudnnCTCLossDescriptor_t ctcLossDesc,
                                           size_t* sizeInBytes) {
  return guard(__func__, [&] {
    Ctc problem = ctc_of(ctcLossDesc, algo, probsDesc, gradientsDesc);
    const int64_t count = adopt(problem, {labels, labelLengths, inputLengths});
    deref("sizeInBytes", sizeInBytes) =
        workspace_of(handle, problem) + upload_bytes(2 * problem.batch() + count);
  });
}

cudnnStatus_t cudnnGetCTCLossWorkspaceSize_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t algo,
                                              cudnnCTCLossDescriptor_t ctcLossDesc,
                                              cudnnTensorDescriptor_t probsDesc,
                                              cudnnTensorDescriptor_t gradientsDesc,
                                              size_t* sizeInBytes) {
  return guard(__func__, [&] {
    deref("sizeInBytes", sizeInBytes) =
        workspace_of(handle, ctc_of(ctcLossDesc, algo, probsDesc, gradientsDesc));
  });
}

cudnnStatus_t cudnnCTCLoss(cudnnHandle_t handle, cudnnTensorDescriptor_t probsDesc,
                           const void* probs, const int hostLabels[], const int hostLabelLengths[],
                           const int hostInputLengths[], void* costs,
                           cudnnTensorDescriptor_t gradientsDesc, void* gradients,
                           cudnnCTCLossAlgo_t algo, cudnnCTCLossDescriptor_t ctcLossDesc,
                           void* workspace, size_t workSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    Ctc problem = ctc_of(ctcLossDesc, algo, probsDesc, gradients ? gradientsDesc : nullptr);
    const Targets host{hostLabels, hostLabelLengths, hostInputLengths};
    const int64_t labels = adopt(problem, host);
    Room room{workspace, workSpaceSizeInBytes};
    const Targets targets = uploaded(call, problem, host, labels, room);
    run(call, problem, probs, targets, costs, gradients, room.data, room.bytes);
  });
}

cudnnStatus_t cudnnCTCLoss_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t algo,
                              cudnnCTCLossDescriptor_t ctcLossDesc,
                              cudnnTensorDescriptor_t probsDesc, const void* probs,
                              const int labels[], const int labelLengths[],
                              const int inputLengths[], void* costs,
                              cudnnTensorDescriptor_t gradientsDesc, void* gradients,
                              size_t workSpaceSizeInBytes, void* workspace) {
  return guard_call(__func__, handle, [&](Call& call) {
    run(call, ctc_of(ctcLossDesc, algo, probsDesc, gradients ? gradientsDesc : nullptr), probs,
        {labels, labelLengths, inputLengths}, costs, gradients, workspace, workSpaceSizeInBytes);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
