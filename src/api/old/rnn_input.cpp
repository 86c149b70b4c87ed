#include "api/old/rnn_input.h"

#include <algorithm>

#include "api/arguments.h"
#include "api/data_types.h"

namespace glassdnn::api::old {

cudnnRNNStruct with_input(const cudnnRNNStruct* descriptor, cudnnDataType_t type, int inputs) {
  cudnnRNNStruct::Settings settings = settings_of(descriptor);
  cudnnRNNStruct whole = *descriptor;
  if (settings.lacks_input) {
    settings.lacks_input = false;
    settings.type = type;
    settings.inputs = inputs;
    whole.set(settings);
  }
  GLASSDNN_REQUIRE(settings.type == type && settings.inputs == inputs,
                   "the input has vectors of {} {}, but rnnDesc needs {} {}", inputs,
                   name_of_type(type), settings.inputs, name_of_type(settings.type));
  return whole;
}

const Layout& step_of(std::string_view name, const Layout* descriptor) {
  const Tensor& step = tensor_of(name, descriptor);
  GLASSDNN_REQUIRE(
      step.rank() >= 2 && step.elements() == step.dim(0) * step.dim(1) && step.is_channels_first(),
      "{} is {}, but a step must be dense, with the extents batch, size and 1", name,
      to_string(step));
  return *descriptor;
}

cudnnRNNDataStruct sequences_in(std::string_view name, const cudnnTensorDescriptor_t* descriptors,
                                int steps) {
  GLASSDNN_REQUIRE(steps >= 1, "seqLength is {}, but must be at least 1", steps);
  const Layout& first = step_of(name, deref(name, descriptors));
  cudnnRNNDataStruct data{.type = first.type,
                          .layout = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED,
                          .steps = steps,
                          .width = static_cast<int>(first.dims[1]),
                          .lengths = std::vector<int32_t>(first.dims[0], steps)};
  for (int index = 1; index < steps; ++index) {
    const Layout& before = *descriptors[index - 1];
    if (non_null(name, descriptors[index])->tensor == before.tensor) continue;
    const Layout& step = step_of(name, descriptors[index]);
    GLASSDNN_REQUIRE(
        step.type == first.type && step.dims[1] == data.width && step.dims[0] <= before.dims[0],
        "{}[{}] is {} after {}, but steps can differ only by a batch that shrinks", name, index,
        to_string(step.tensor), to_string(before.tensor));
    std::fill(data.lengths.begin() + step.dims[0], data.lengths.begin() + before.dims[0], index);
  }
  if (data.lengths.back() < steps) data.layout = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
  return data;
}

size_t weight_bytes_in(std::string_view name, const Layout* descriptor,
                       const cudnnRNNStruct& network) {
  const Layout& weights = layout_of(name, descriptor);
  GLASSDNN_REQUIRE(weights.type == network.settings.type, "{} has type {}, but the input has {}",
                   name, name_of_type(weights.type), name_of_type(network.settings.type));
  return weights.bytes();
}

}  // namespace glassdnn::api::old
