// The packs and plans of the fused-ops calls.

#include "api/legacy/fused_ops.h"

#include <optional>

#include "graph/lowering.h"
#include "graph/program_plan.h"

struct cudnnFusedOpsVariantParamStruct {
  using Parameter = std::variant<void*, size_t, int64_t, double>;

  cudnnFusedOps_t fusion;
  std::map<int64_t, Parameter> parameters;
};

struct cudnnFusedOpsPlanStruct {
  cudnnFusedOps_t fusion;
  std::map<int64_t, std::string_view> needs;
  std::optional<glassdnn::graph::ProgramPlan> plan;
};

namespace glassdnn::api {
namespace {

using ConstPack = cudnnFusedOpsConstParamStruct;
using VariantPack = cudnnFusedOpsVariantParamStruct;

template <class Object>
cudnnStatus_t create_for(const char* function, Object** result, cudnnFusedOps_t fusion) {
  return guard(function, [&] {
    non_null("the pointer to the result", result);
    *result = new Object{checked_enum("ops", fusion, CUDNN_FUSED_DACTIVATION_FORK_DBATCHNORM)};
  });
}

// A parameter of the type that the label takes.
ConstPack::Parameter blank_for(cudnnFusedOpsConstParamLabel_t label) {
  switch (checked_enum("paramLabel", label, CUDNN_PARAM_BN_DBIAS_PLACEHOLDER)) {
    case CUDNN_PARAM_XDESC:
    case CUDNN_PARAM_YDESC:
    case CUDNN_PARAM_ZDESC:
    case CUDNN_PARAM_DXDESC:
    case CUDNN_PARAM_DYDESC:
    case CUDNN_PARAM_DZDESC:
    case CUDNN_PARAM_YSTATS_DESC:
    case CUDNN_PARAM_BN_EQSCALEBIAS_DESC:
    case CUDNN_PARAM_BN_Z_EQSCALEBIAS_DESC:
    case CUDNN_PARAM_BN_SCALEBIAS_MEANVAR_DESC:
    case CUDNN_PARAM_ACTIVATION_BITMASK_DESC:
      return cudnnTensorStruct();
    case CUDNN_PARAM_WDESC:
    case CUDNN_PARAM_DWDESC:
      return cudnnFilterStruct();
    case CUDNN_PARAM_CONV_DESC:
      return cudnnConvolutionStruct();
    case CUDNN_PARAM_ACTIVATION_DESC:
      return cudnnActivationStruct();
    default:
      return 0;
  }
}

VariantPack::Parameter blank_for(cudnnFusedOpsVariantParamLabel_t label) {
  switch (label) {
    case CUDNN_SCALAR_SIZE_T_WORKSPACE_SIZE_IN_BYTES:
      return size_t{0};
    case CUDNN_SCALAR_INT64_T_BN_ACCUMULATION_COUNT:
      return int64_t{0};
    case CUDNN_SCALAR_DOUBLE_BN_EXP_AVG_FACTOR:
    case CUDNN_SCALAR_DOUBLE_BN_EPSILON:
      return 0.0;
    default:
      checked_enum("paramLabel", label, CUDNN_PTR_BN_DBIAS);
      return nullptr;
  }
}

template <class Parameter>
void read_into(Parameter& parameter, const void* source) {
  std::visit([&]<class Kind>(Kind& value) { value = *static_cast<const Kind*>(source); },
             parameter);
}

template <class Parameter>
void write_out(const Parameter& parameter, void* target) {
  std::visit([&]<class Kind>(const Kind& value) { *static_cast<Kind*>(target) = value; },
             parameter);
}

// The pointer that was set, or the place of the pack's copy of a scalar, or null.
void* data_of(VariantPack& pack, int64_t label) {
  const auto found = pack.parameters.find(label);
  if (found == pack.parameters.end()) return nullptr;
  if (void** pointer = std::get_if<void*>(&found->second)) return *pointer;
  return std::visit([](auto& scalar) -> void* { return &scalar; }, found->second);
}

void require_same_fusion(std::string_view name, cudnnFusedOps_t fusion, cudnnFusedOps_t planned) {
  GLASSDNN_REQUIRE(fusion == planned, "{} is for fusion {}, but the plan is for fusion {}", name,
                   static_cast<int>(fusion), static_cast<int>(planned));
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnCreateFusedOpsConstParamPack(cudnnFusedOpsConstParamPack_t* constPack,
                                                cudnnFusedOps_t ops) {
  return create_for(__func__, constPack, ops);
}

cudnnStatus_t cudnnDestroyFusedOpsConstParamPack(cudnnFusedOpsConstParamPack_t constPack) {
  return destroy(constPack);
}

cudnnStatus_t cudnnSetFusedOpsConstParamPackAttribute(cudnnFusedOpsConstParamPack_t constPack,
                                                      cudnnFusedOpsConstParamLabel_t paramLabel,
                                                      const void* param) {
  return guard(__func__, [&] {
    auto& parameters = deref("constPack", constPack).parameters;
    ConstPack::Parameter parameter = blank_for(paramLabel);
    const int* number = std::get_if<int>(&parameter);
    if (param == nullptr && number == nullptr) {
      parameters.erase(paramLabel);
      return;
    }
    read_into(parameter, non_null("param", param));
    // The modes of batch norm, like the placeholders, run from 0 to 2.
    if (number != nullptr) checked_enum("*param", *number, int{CUDNN_PTR_16B_ALIGNED});
    parameters[paramLabel] = parameter;
  });
}

cudnnStatus_t cudnnGetFusedOpsConstParamPackAttribute(const cudnnFusedOpsConstParamPack_t constPack,
                                                      cudnnFusedOpsConstParamLabel_t paramLabel,
                                                      void* param, int* isNULL) {
  return guard(__func__, [&] {
    const auto& parameters = deref("constPack", constPack).parameters;
    const ConstPack::Parameter blank = blank_for(paramLabel);
    non_null("param", param);
    const auto found = parameters.find(paramLabel);
    const bool is_set = found != parameters.end();
    const bool has_value = is_set || std::holds_alternative<int>(blank);
    if (has_value) write_out(is_set ? found->second : blank, param);
    store(isNULL, !has_value);
  });
}

cudnnStatus_t cudnnCreateFusedOpsVariantParamPack(cudnnFusedOpsVariantParamPack_t* varPack,
                                                  cudnnFusedOps_t ops) {
  return create_for(__func__, varPack, ops);
}

cudnnStatus_t cudnnDestroyFusedOpsVariantParamPack(cudnnFusedOpsVariantParamPack_t varPack) {
  return destroy(varPack);
}

cudnnStatus_t cudnnSetFusedOpsVariantParamPackAttribute(cudnnFusedOpsVariantParamPack_t varPack,
                                                        cudnnFusedOpsVariantParamLabel_t paramLabel,
                                                        void* ptr) {
  return guard(__func__, [&] {
    auto& parameters = deref("varPack", varPack).parameters;
    VariantPack::Parameter parameter = blank_for(paramLabel);
    read_into(parameter, std::holds_alternative<void*>(parameter) ? &ptr : non_null("ptr", ptr));
    parameters[paramLabel] = parameter;
  });
}

cudnnStatus_t cudnnGetFusedOpsVariantParamPackAttribute(
    const cudnnFusedOpsVariantParamPack_t varPack, cudnnFusedOpsVariantParamLabel_t paramLabel,
    void* ptr) {
  return guard(__func__, [&] {
    const auto& parameters = deref("varPack", varPack).parameters;
    const auto found = parameters.find(paramLabel);
    write_out(found == parameters.end() ? blank_for(paramLabel) : found->second,
              non_null("ptr", ptr));
  });
}

cudnnStatus_t cudnnCreateFusedOpsPlan(cudnnFusedOpsPlan_t* plan, cudnnFusedOps_t ops) {
  return create_for(__func__, plan, ops);
}

cudnnStatus_t cudnnDestroyFusedOpsPlan(cudnnFusedOpsPlan_t plan) { return destroy(plan); }

cudnnStatus_t cudnnMakeFusedOpsPlan(cudnnHandle_t handle, cudnnFusedOpsPlan_t plan,
                                    const cudnnFusedOpsConstParamPack_t constPack,
                                    size_t* workspaceSizeInBytes) {
  return guard(__func__, [&] {
    Device& device = *deref("handle", handle).device;
    require_same_fusion("constPack", deref("constPack", constPack).fusion,
                        deref("plan", plan).fusion);
    non_null("workspaceSizeInBytes", workspaceSizeInBytes);
    FusedGraph fusion = fusion_of(*constPack);
    plan->plan = graph::ProgramPlan(graph::lower(std::move(fusion.graph)), device,
                                    fusion.allows_tensor_cores);
    plan->needs = std::move(fusion.needs);
    *workspaceSizeInBytes = plan->plan->workspace_bytes();
  });
}

cudnnStatus_t cudnnFusedOpsExecute(cudnnHandle_t handle, const cudnnFusedOpsPlan_t plan,
                                   cudnnFusedOpsVariantParamPack_t varPack) {
  const char* function = __func__;
  return guard(function, [&] {
    if (!deref("plan", plan).plan.has_value()) {
      fail(Status::kNotInitialized, "the plan has not been made with cudnnMakeFusedOpsPlan");
    }
    GLASSDNN_REQUIRE(deref("handle", handle).device == &plan->plan->device(),
                     "the plan was made for another device than the handle's");
    require_same_fusion("varPack", deref("varPack", varPack).fusion, plan->fusion);
    std::vector<int64_t> uids;
    std::vector<void*> data;
    for (const auto& [label, name] : plan->needs) {
      uids.push_back(label);
      data.push_back(non_null(name, data_of(*varPack, label)));
    }
    void* workspace = data_of(*varPack, CUDNN_PTR_WORKSPACE);
    const auto* bytes =
        static_cast<size_t*>(data_of(*varPack, CUDNN_SCALAR_SIZE_T_WORKSPACE_SIZE_IN_BYTES));
    require_room("CUDNN_PTR_WORKSPACE", workspace, bytes == nullptr ? 0 : *bytes,
                 plan->plan->workspace_bytes());
    plan->plan->run(function, {uids, data}, workspace, handle->stream);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
