// The descriptors of recurrent networks and of their data.
#pragma once

#include <vector>

#include "api/legacy/dropout.h"
#include "api/legacy/tensor.h"
#include "problem/rnn_layout.h"

struct cudnnRNNStruct {
  // As given, for the getters. The algorithm has no effect.
  struct Settings {
    cudnnRNNAlgo_t algorithm{};
    cudnnRNNMode_t cell{};
    cudnnRNNBiasMode_t bias = CUDNN_RNN_DOUBLE_BIAS;
    cudnnDirectionMode_t direction{};
    cudnnRNNInputMode_t input_mode{};
    cudnnDataType_t type{}, precision{};
    cudnnMathType_t math{};
    int inputs = 0, hidden = 0, projection = 0, layers = 0;
    cudnnDropoutDescriptor_t dropout_descriptor = nullptr;
    cudnnDropoutStruct dropout;  // What that held, since it may be destroyed.
    uint32_t flags = 0;
    // The setters of cuDNN 7 give no type and no input size. Those two are then stand-ins.
    bool lacks_input = false;
  } settings;

  struct Clip {
    cudnnRNNClipMode_t mode = CUDNN_RNN_CLIP_NONE;
    cudnnNanPropagation_t nan_mode = CUDNN_PROPAGATE_NAN;
    double lower = 0, upper = 0;
  } clip;

  bool predates_tf32 = false;

  // The fields that do not depend on the data. `hidden` is 0 until the descriptor is set.
  glassdnn::Rnn network;
  glassdnn::RnnWeights weights;

  bool is_set() const { return network.hidden != 0; }
  // Changes nothing if it throws.
  void set(const Settings& given);
  void set_clip(const Clip& given);
  void get_clip(cudnnRNNClipMode_t* mode, cudnnNanPropagation_t* nan_mode, double* lower,
                double* upper) const;
};

struct cudnnRNNDataStruct {
  cudnnDataType_t type{};
  cudnnRNNDataLayout_t layout{};
  int steps = 0, width = 0;
  std::vector<int32_t> lengths;  // Empty until the descriptor is set.
  double padding = 0;
};

namespace glassdnn::api {

// These throw unless the descriptor is set.
const cudnnRNNStruct::Settings& settings_of(const cudnnRNNStruct* descriptor);
Rnn network_of(const cudnnRNNStruct* descriptor);
const cudnnRNNDataStruct& sequences_of(std::string_view name, const cudnnRNNDataStruct* descriptor);

// One gate's part of a matrix or of a bias.
struct RnnPart {
  std::optional<int64_t> start;  // Of all gates.
  int64_t gate = 0, rows = 0, columns = 0;

  // In elements, from the start of the weights.
  int64_t offset() const { return start.value_or(0) + gate * rows * columns; }
  // What the network lacks has a null address and no dimensions.
  void report(const cudnnRNNStruct& owner, const void* weights, Layout* descriptor,
              void** address) const;
};

// The matrix and the bias that a linLayerID names.
std::pair<RnnPart, RnnPart> parts_of(const cudnnRNNStruct* descriptor, int sweep, int id);

}  // namespace glassdnn::api
