// The passes of recurrent networks, for the calls of every cuDNN version.
#pragma once

#include "api/legacy/call.h"
#include "api/legacy/rnn.h"

namespace glassdnn::api {

// A hidden or cell state, or its gradient. Without data, its descriptor is not read.
struct RnnState {
  std::string_view descriptor_name;
  const Layout* descriptor;
  const void* data;
};

struct RnnArguments {
  const cudnnRNNStruct* network;
  const cudnnRNNDataStruct *x_descriptor, *y_descriptor;
  const void *x, *y;  // The data gradient writes dx where `x` points.
  // The weight gradient adds to, or sets, these.
  struct Buffer {
    std::string_view name;
    const void* data;
    size_t bytes;
  } weights;
  Room workspace, reserve;
  // If it is not null, the call waits for the pass and puts its time here.
  float* milliseconds = nullptr;
};

void rnn_forward(Call& call, const RnnArguments& arguments, cudnnForwardMode_t mode,
                 const RnnState& hx, const RnnState& hy, const RnnState& cx, const RnnState& cy);
// The reserve space has all that is needed of hx and cx.
void rnn_data_gradient(Call& call, const RnnArguments& arguments, const void* dy,
                       const RnnState& dhy, const RnnState& dhx, const RnnState& dcy,
                       const RnnState& dcx);
void rnn_weight_gradient(Call& call, const RnnArguments& arguments, cudnnWgradMode_t mode,
                         const RnnState& hx);

// Training's workspace serves the gradients too.
size_t rnn_workspace_bytes(cudnnHandle_t handle, const cudnnRNNStruct* network,
                           const cudnnRNNDataStruct* x, cudnnForwardMode_t mode);
size_t rnn_reserve_bytes(const cudnnRNNStruct* network, const cudnnRNNDataStruct* x);

}  // namespace glassdnn::api
