// What each old version says of itself, and the search for its functions.

#include <atomic>

#include "api/guard.h"
#include "api/legacy/convolution.h"
#include "api/legacy/multi_head.h"
#include "api/legacy/rnn.h"
#include "api/old/functions.h"
#include "api/old/status.h"
#include "glassdnn.h"

namespace glassdnn::api::old {
namespace {

// kVersion is CUDNN_VERSION, whose major version then counted thousands.
template <int kVersion>
struct Version {
  static size_t cudnnGetVersion() { return kVersion; }
  static size_t glassdnnGetApiVersion() { return kVersion; }

  static cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int* value) {
    return guard(__func__, [&] {
      constexpr std::array kParts{kVersion / 1000, kVersion / 100 % 10, kVersion % 100};
      deref("value", value) = kParts[checked_enum("type", type, PATCH_LEVEL)];
    });
  }

  static const char* cudnnGetErrorString(cudnnStatus_t status) {
    const auto number = static_cast<size_t>(status);
    const size_t count = kStatuses.size() - (kVersion < 8000 ? 1 : 0);
    return number < count ? kStatuses[number].name : "CUDNN_UNKNOWN_STATUS";
  }

  // The process has one callback. This version's client is called through `relay`.
  static inline std::atomic<cudnnCallback_t> callback;

  static void relay(cudnnSeverity_t severity, void* user_data, const cudnnDebug_t* record,
                    const char* message) {
    cudnnDebug_t translated = *record;
    translated.cudnn_version = kVersion;
    translated.cudnnStatus = static_cast<cudnnStatus_t>(old_status(record->cudnnStatus));
    callback.load()(severity, user_data, &translated, message);
  }

  static cudnnStatus_t cudnnSetCallback(unsigned mask, void* udata, cudnnCallback_t fptr) {
    if (fptr != nullptr) callback = fptr;
    return ::cudnnSetCallback(mask, udata, fptr != nullptr ? relay : nullptr);
  }

  static cudnnStatus_t cudnnGetCallback(unsigned* mask, void** udata, cudnnCallback_t* fptr) {
    const cudnnStatus_t status = ::cudnnGetCallback(mask, udata, fptr);
    if (status == CUDNN_STATUS_SUCCESS && *fptr == relay) *fptr = callback;
    return status;
  }

  static Functions functions() {
    Functions all{GLASSDNN_OLD(cudnnGetVersion),  GLASSDNN_OLD(glassdnnGetApiVersion),
                  GLASSDNN_OLD(cudnnGetProperty), GLASSDNN_OLD(cudnnGetErrorString),
                  GLASSDNN_OLD(cudnnSetCallback), GLASSDNN_OLD(cudnnGetCallback)};
    all.merge(algorithm_functions());
    all.merge(rnn_descriptor_functions());
    all.merge(rnn_pass_functions());
    return all;
  }
};

Functions functions_of_8() {
  Functions all = Version<8907>::functions();
  for (const char* name :
       {"cudnnOpsInferVersionCheck", "cudnnOpsTrainVersionCheck", "cudnnCnnInferVersionCheck",
        "cudnnCnnTrainVersionCheck", "cudnnAdvInferVersionCheck", "cudnnAdvTrainVersionCheck"})
    all.emplace(name, erased(cudnnOpsVersionCheck));
  return all;
}

template <class Descriptor, cudnnStatus_t (*kCreate)(Descriptor**)>
cudnnStatus_t create_without_tf32(Descriptor** descriptor) {
  const cudnnStatus_t status = kCreate(descriptor);
  if (status == CUDNN_STATUS_SUCCESS) (*descriptor)->predates_tf32 = true;
  return status;
}

Functions functions_of_7() {
  Functions all = Version<7605>::functions();
  all.insert({
      {"cudnnCreateConvolutionDescriptor",
       erased(create_without_tf32<cudnnConvolutionStruct, cudnnCreateConvolutionDescriptor>)},
      {"cudnnCreateRNNDescriptor",
       erased(create_without_tf32<cudnnRNNStruct, cudnnCreateRNNDescriptor>)},
      {"cudnnCreateAttnDescriptor",
       erased(create_without_tf32<cudnnAttnStruct, cudnnCreateAttnDescriptor>)},
  });
  return all;
}

}  // namespace

extern "C" void* glassdnnFindOldFunction(int major, const char* name) {
  void* found = nullptr;
  guard(__func__, [&] {
    // Never destroyed: clients call us from their own static destructors.
    static const auto* const kVersions = new std::array{functions_of_7(), functions_of_8()};
    GLASSDNN_REQUIRE(major == 7 || major == 8, "major is {}, but must be 7 or 8", major);
    const Functions& functions = (*kVersions)[major - 7];
    const auto entry = functions.find(non_null("name", name));
    if (entry != functions.end()) found = entry->second;
  });
  return found;
}

}  // namespace glassdnn::api::old
