// The descriptors of the legacy multi-head attention calls.
#pragma once

#include <mutex>
#include <optional>

#include "api/legacy/multi_head_graph.h"
#include "cudnn.h"
#include "graph/program_plan.h"

struct cudnnSeqDataStruct {
  cudnnDataType_t type{};
  std::array<int, CUDNN_SEQDATA_DIM_COUNT> dims{};
  std::array<cudnnSeqDataAxis_t, CUDNN_SEQDATA_DIM_COUNT> axes{};
  std::vector<int32_t> lengths;  // Empty until the descriptor is set.
  glassdnn::Tensor tensor;       // As MultiHeadPass has it.
};

struct cudnnAttnStruct {
  struct Settings {
    glassdnn::api::MultiHeadLayer layer;  // `heads` is 0 until the descriptor is set.
    std::array<void*, 2> dropout_states{};
    int most_queries = 0, most_keys = 0, most_batch = 0, most_beams = 0;
    bool allows_tf32 = false;
    // As given, for the getter.
    unsigned mode = 0;
    cudnnDataType_t type{}, precision{};
    cudnnMathType_t math{};
    std::array<cudnnDropoutDescriptor_t, 2> dropouts{};
  } settings;
  bool predates_tf32 = false;

  struct KeptPlan {
    const glassdnn::Device* device;
    // Empty for the plan that takes dropout's key.
    std::optional<glassdnn::api::MultiHeadPass> pass;
    std::shared_ptr<const glassdnn::graph::ProgramPlan> plan;
  };
  // Threads may share a descriptor.
  std::mutex mutex;
  std::vector<KeptPlan> plans;
};

namespace glassdnn::api {

// These throw unless the descriptor is set.
const cudnnAttnStruct::Settings& settings_of(const cudnnAttnStruct* descriptor);
const cudnnSeqDataStruct& sequences_of(std::string_view name, const cudnnSeqDataStruct* descriptor);

size_t weight_bytes(const MultiHeadLayer& layer);

}  // namespace glassdnn::api
