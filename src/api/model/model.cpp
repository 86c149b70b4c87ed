#include <numeric>

#include "api/guard.h"
#include "api/handle.h"
#include "api/model/file.h"
#include "api/model/memory.h"
#include "cpu/cpu_device.h"
#include "glassdnn.h"
#include "graph/model/compile.h"
#include "graph/program_plan.h"

// What a glassdnnModel_t points to.
struct glassdnnModel {
  const glassdnn::graph::model::Model model;
  std::vector<glassdnnModelTensor_t> inputs;
  glassdnn::api::ResidentConstants constants;
};

// What a glassdnnModelPlan_t points to.
struct glassdnnModelPlan {
  struct Port {
    std::string name;
    int64_t uid;
    size_t bytes;
  };

  glassdnn::Device* share;
  std::vector<Port> ports;  // The inputs, and then the outputs.
  std::vector<glassdnnModelTensor_t> outputs;
  std::optional<glassdnn::graph::ProgramPlan> program;  // Unless no output has elements.
  std::vector<int64_t> uids;
  std::vector<std::shared_ptr<const void>> constants;  // By UID.

  size_t input_count() const { return ports.size() - outputs.size(); }
  size_t workspace_bytes() const { return program ? program->workspace_bytes() : 0; }
};

namespace glassdnn::api {
namespace {

using namespace graph::model;

// In the order of DataType. No model has bits.
constexpr std::array kPublicTypes{CUDNN_DATA_FLOAT,    CUDNN_DATA_DOUBLE, CUDNN_DATA_HALF,
                                  CUDNN_DATA_BFLOAT16, CUDNN_DATA_INT8,   CUDNN_DATA_UINT8,
                                  CUDNN_DATA_INT32,    CUDNN_DATA_INT64,  CUDNN_DATA_BYTE_BOOLEAN};

cudnnDataType_t public_type(DataType type) { return kPublicTypes[static_cast<size_t>(type)]; }

glassdnnModelTensor_t public_tensor(const std::string& name, DataType type, const Dims& dims) {
  glassdnnModelTensor_t tensor{name.c_str(), public_type(type), dims.size()};
  std::ranges::copy(dims, tensor.extents);
  return tensor;
}

std::vector<Dims> input_dims(const Model& model, int count, const glassdnnModelTensor_t* inputs) {
  GLASSDNN_REQUIRE(count == std::ssize(model.inputs), "count is {}, but the model has {} inputs",
                   count, model.inputs.size());
  std::vector<Dims> dims;
  for (const Port& port : model.inputs) {
    const glassdnnModelTensor_t& given = non_null("inputs", inputs)[dims.size()];
    GLASSDNN_REQUIRE(given.type == public_type(port.type), "the input \"{}\" must be {}", port.name,
                     name_of(port.type));
    GLASSDNN_REQUIRE(given.rank >= 0 && given.rank <= kMaxRank, "the input \"{}\" has the rank {}",
                     port.name, given.rank);
    dims.emplace_back(given.extents, given.extents + given.rank);
  }
  return dims;
}

void forbid_tf32(graph::Program& program) {
  for (graph::Step& step : program.steps) {
    std::visit(
        [](auto& problem) {
          if constexpr (requires { problem.allows_tf32; }) problem.allows_tf32 = false;
        },
        step.problem);
  }
}

std::unique_ptr<glassdnnModelPlan> new_plan(cudnnContext& handle, glassdnnModel& kept,
                                            const std::vector<Dims>& dims, bool allows_tf32) {
  const Model& model = kept.model;
  Specialized made = specialize(model, dims, cpu::cpu_device());
  Device& share = handle.device->share_for(handle.stream);
  auto plan = std::make_unique<glassdnnModelPlan>(glassdnnModelPlan{&share});
  plan->ports.reserve(made.port_uids.size());  // The outputs point to their names.
  const auto add_port = [&](const Port& port, const Dims& extents) -> const std::string& {
    const auto bytes = static_cast<size_t>(extents.product() * size_of(port.type));
    plan->ports.push_back({port.name, made.port_uids[plan->ports.size()], bytes});
    return plan->ports.back().name;
  };
  for (const Port& input : model.inputs) add_port(input, dims[plan->ports.size()]);
  for (const Port& output : model.outputs) {
    const Dims& extents = made.output_dims[plan->outputs.size()];
    plan->outputs.push_back(public_tensor(add_port(output, extents), output.type, extents));
  }
  if (!allows_tf32) forbid_tf32(made.program);
  if (!made.program.steps.empty())
    plan->program.emplace(made.program, graph::best_candidates(made.program, share), share);
  kept.constants.forget_unused();
  for (const auto& constant : made.constants)
    plan->constants.push_back(constant ? kept.constants.on(*handle.device, constant) : nullptr);
  plan->uids.resize(made.constants.size());
  std::iota(plan->uids.begin(), plan->uids.end(), 0);
  return plan;
}

// One for each port, which is null if that has no elements.
std::vector<void*> pointers_of(cudnnContext& handle, const glassdnnModelPlan& plan,
                               const void* const* inputs, void* const* outputs) {
  GLASSDNN_REQUIRE(&handle.device->share_for(handle.stream) == plan.share,
                   "the plan is for another device than the handle's, or another part of it");
  std::vector<void*> pointers(plan.ports.size());
  for (size_t index = 0; index < pointers.size(); ++index) {
    const auto& port = plan.ports[index];
    if (port.bytes == 0) continue;
    pointers[index] = index < plan.input_count()
                          ? const_cast<void*>(non_null("inputs", inputs)[index])
                          : non_null("outputs", outputs)[index - plan.input_count()];
    if (pointers[index] == nullptr)
      fail(Status::kNullPointer, "the tensor \"{}\" is null", port.name);
  }
  return pointers;
}

void require_usable(const glassdnnModelPlan& plan, const std::vector<void*>& pointers) {
  const auto start = [&](size_t port) { return reinterpret_cast<uintptr_t>(pointers[port]); };
  std::vector<size_t> order(pointers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, start);
  uintptr_t end_of_any = 0, end_of_outputs = 0;
  for (const size_t index : order) {
    const auto& port = plan.ports[index];
    if (start(index) % kFullAlignment != 0)
      fail(Status::kMisalignedPointer, "the tensor \"{}\" is not aligned to 16 bytes", port.name);
    const bool is_output = index >= plan.input_count();
    GLASSDNN_REQUIRE(start(index) >= (is_output ? end_of_any : end_of_outputs),
                     "the tensor \"{}\" overlaps another, and one of them is an output", port.name);
    end_of_any = std::max(end_of_any, start(index) + port.bytes);
    if (is_output) end_of_outputs = std::max(end_of_outputs, start(index) + port.bytes);
  }
}

void run(const char* caller, const glassdnnModelPlan& plan, const std::vector<void*>& pointers,
         void* workspace, void* stream) {
  if (!plan.program) return;
  std::vector<void*> data(plan.uids.size());
  for (const int64_t uid : plan.uids) data[uid] = const_cast<void*>(plan.constants[uid].get());
  for (size_t index = 0; index < pointers.size(); ++index)
    data[plan.ports[index].uid] = pointers[index];
  if (workspace == nullptr)
    return plan.program->run_with_scratch(caller, {plan.uids, data}, stream);
  plan.program->run(caller, {plan.uids, data}, workspace, stream);
}

void run_from_host(const char* caller, const glassdnnModelPlan& plan,
                   const std::vector<void*>& on_host, void* stream) {
  Device& device = *plan.share;
  device.enter();
  std::vector<Allocation> copies(on_host.size());
  std::vector<void*> pointers(on_host.size());
  for (size_t index = 0; index < on_host.size(); ++index) {
    if (on_host[index] == nullptr) continue;
    copies[index] = device.allocate(plan.ports[index].bytes, stream);
    pointers[index] = copies[index].get();
    if (index < plan.input_count())
      copy_and_wait(device, pointers[index], on_host[index], plan.ports[index].bytes);
  }
  run(caller, plan, pointers, nullptr, stream);
  for (size_t index = plan.input_count(); index < on_host.size(); ++index) {
    if (on_host[index] != nullptr)
      copy_and_wait(device, on_host[index], pointers[index], plan.ports[index].bytes);
  }
}

void list(const std::vector<glassdnnModelTensor_t>& tensors, int* count,
          const glassdnnModelTensor_t** first) {
  non_null("count", count);
  deref("the pointer to the list", first) = tensors.data();
  store(count, tensors.size());
}

}  // namespace

extern "C" {

cudnnStatus_t glassdnnSealModelFile(void* file, size_t size, size_t descriptionSize) {
  return guard(__func__, [&] {
    seal_model_file({static_cast<char*>(non_null("file", file)), size}, descriptionSize);
  });
}

cudnnStatus_t glassdnnCreateModel(glassdnnModel_t* model, const void* file, size_t size) {
  return guard(__func__, [&] {
    non_null("model", model);
    const std::string_view bytes(static_cast<const char*>(non_null("file", file)), size);
    std::unique_ptr<glassdnnModel> made(
        new glassdnnModel{simplify(read_model_file(bytes), cpu::cpu_device())});
    for (const Port& input : made->model.inputs)
      made->inputs.push_back(public_tensor(input.name, input.type, input.dims));
    *model = made.release();
  });
}

cudnnStatus_t glassdnnDestroyModel(glassdnnModel_t model) { return destroy(model); }

cudnnStatus_t glassdnnGetModelInputs(glassdnnModel_t model, int* count,
                                     const glassdnnModelTensor_t** inputs) {
  return guard(__func__, [&] { list(deref("model", model).inputs, count, inputs); });
}

cudnnStatus_t glassdnnCreateModelPlan(glassdnnModelPlan_t* plan, cudnnHandle_t handle,
                                      glassdnnModel_t model, int count,
                                      const glassdnnModelTensor_t* inputs, int allowsTf32) {
  return guard(__func__, [&] {
    non_null("plan", plan);
    const std::vector<Dims> dims = input_dims(deref("model", model).model, count, inputs);
    *plan = new_plan(deref("handle", handle), *model, dims, allowsTf32 != 0).release();
  });
}

cudnnStatus_t glassdnnDestroyModelPlan(glassdnnModelPlan_t plan) { return destroy(plan); }

cudnnStatus_t glassdnnGetModelPlanOutputs(glassdnnModelPlan_t plan, int* count,
                                          const glassdnnModelTensor_t** outputs) {
  return guard(__func__, [&] { list(deref("plan", plan).outputs, count, outputs); });
}

cudnnStatus_t glassdnnGetModelPlanWorkspaceSize(glassdnnModelPlan_t plan, size_t* workspaceSize) {
  return guard(__func__, [&] {
    deref("workspaceSize", workspaceSize) = deref("plan", plan).workspace_bytes();
  });
}

cudnnStatus_t glassdnnRunModelPlan(cudnnHandle_t handle, glassdnnModelPlan_t plan,
                                   const void* const* inputs, void* const* outputs, void* workspace,
                                   size_t workspaceSize) {
  const char* function = __func__;
  return guard(function, [&] {
    const auto pointers =
        pointers_of(deref("handle", handle), deref("plan", plan), inputs, outputs);
    require_usable(*plan, pointers);
    if (workspace != nullptr && workspaceSize < plan->workspace_bytes()) {
      fail(Status::kSizeInsufficient, "workspaceSize is {}, but the plan needs {} bytes",
           workspaceSize, plan->workspace_bytes());
    }
    run(function, *plan, pointers, workspace, handle->stream);
  });
}

cudnnStatus_t glassdnnRunModelPlanFromHost(cudnnHandle_t handle, glassdnnModelPlan_t plan,
                                           const void* const* inputs, void* const* outputs) {
  const char* function = __func__;
  return guard(function, [&] {
    const auto pointers =
        pointers_of(deref("handle", handle), deref("plan", plan), inputs, outputs);
    run_from_host(function, *plan, pointers, handle->stream);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
