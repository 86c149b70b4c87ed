// Stored documents, as they are and with a checksum that lets them reach the loader's later checks.

#include "tests/fuzz/support.h"

namespace glassdnn::fuzz {
namespace {

void load(cudnnBackendDescriptorType_t type, cudnnBackendAttributeName_t name,
          std::string_view json) {
  cudnnBackendDescriptor_t loaded = nullptr;
  cudnnBackendCreateDescriptor(type, &loaded);
  succeeded(cudnnBackendSetAttribute(loaded, name, CUDNN_TYPE_CHAR, std::ssize(json), json.data()));
  if (succeeded(cudnnBackendFinalize(loaded))) {
    int64_t size = 0;
    require(succeeded(cudnnBackendGetAttribute(loaded, name, CUDNN_TYPE_CHAR, 0, &size, nullptr)),
            "what has loaded cannot be stored");
  }
  cudnnBackendDestroyDescriptor(loaded);
}

}  // namespace

void try_input(std::string_view text) {
  const std::string whole = resealed(text);
  for (const std::string_view json : {text, std::string_view(whole)}) {
    load(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION,
         json);
  }
  if (text.size() > 500) return;  // The other two formats are short.
  load(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, whole);
  load(CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR, CUDNN_ATTR_KERNEL_CACHE_JSON_REPRESENTATION, whole);
}

}  // namespace glassdnn::fuzz
