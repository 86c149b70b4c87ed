// The functions of cuDNN 8 and 7 that 9 lacks, or has with another meaning. They are not exported:
// tools/forwarder finds them through glassdnnFindOldFunction, and translates their statuses.
#pragma once

#include <map>
#include <string_view>

#include "cudnn.h"
#include "glassdnn/old_rnn.h"

namespace glassdnn::api::old {

using Functions = std::map<std::string_view, void*>;

Functions algorithm_functions();
Functions rnn_descriptor_functions();
Functions rnn_pass_functions();

template <class Declared>
void* erased(Declared* function) {
  return reinterpret_cast<void*>(function);
}

}  // namespace glassdnn::api::old

// An entry for the nearest function of that name, which must have the type that the headers
// declare.
#define GLASSDNN_OLD(name) \
  { #name, erased < decltype(::name)>(name) }
