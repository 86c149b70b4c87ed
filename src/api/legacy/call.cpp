#include "api/legacy/call.h"

namespace glassdnn::api {

void* Room::take(size_t wanted, size_t alignment, size_t kept) {
  Room rest = *this;
  if (data == nullptr || std::align(alignment, wanted + kept, rest.data, rest.bytes) == nullptr)
    return nullptr;
  *this = {static_cast<char*>(rest.data) + wanted, rest.bytes - wanted};
  return rest.data;
}

Call::Call(const char* function, cudnnHandle_t handle)
    : function_(function), handle_(non_null("handle", handle)) {
  arguments_.stream = handle->stream;
}

Call::Call(const char* function, cudaStream_t stream) : Call(function, &shared_handle()) {
  arguments_.stream = stream;
}

void Call::bind(int operand, std::string_view name, const void* data, Tensor& tensor) {
  bind(operand, name, data, tensor.type());
  tensor = tensor.at(data);
}

void Call::bind(int operand, std::string_view name, const void* data, DataType type) {
  if ((reinterpret_cast<uintptr_t>(non_null(name, data)) & (size_of(type) - 1)) != 0) {
    fail(Status::kMisalignedPointer, "{} is at {}, but {} needs a multiple of {} bytes", name, data,
         name_of(type), size_of(type));
  }
  arguments_.operands[operand] = const_cast<void*>(data);
}

double Call::scale(int scalar, std::string_view name, const void* factor, DataType type) {
  return arguments_.scalars[scalar] =
             load_element(compute_type_of(type), non_null(name, factor), 0);
}

void Call::run(const Problem& problem) {
  plans().plan(problem)->run_with_scratch(function_, arguments_);
}

void Call::run(const Problem& problem, void* workspace, size_t workspace_bytes) {
  PlanCache& cache = plans();
  // A caller who asked, and was told 0, gives no workspace either.
  const bool keeps_within = workspace == nullptr
                                ? handle_->plans.candidate(problem).workspace_bytes() == 0
                                : workspace_bytes > 0;
  auto plan = keeps_within ? cache.plan_if_any(problem, workspace == nullptr ? 0 : workspace_bytes)
                           : nullptr;
  if (!plan) plan = cache.plan(problem);
  if (workspace == nullptr || workspace_bytes < plan->candidate().workspace_bytes()) {
    return plan->run_with_scratch(function_, arguments_);
  }
  arguments_.workspace = workspace;
  plan->run(function_, arguments_);
}

void Call::run_within(const Problem& problem, void* workspace, size_t workspace_bytes) {
  if (workspace == nullptr && workspace_bytes > 0) {
    fail(Status::kNullPointer, "workSpace is null, but its size is {} bytes", workspace_bytes);
  }
  arguments_.workspace = workspace;
  plans().plan(problem, workspace_bytes)->run(function_, arguments_);
}

Placed Call::scratch(const Tensor& tensor) {
  handle_->device->enter();
  scratch_.push_back(handle_->device->allocate(tensor.span_bytes(), arguments_.stream));
  return {tensor.at(scratch_.back().get()), scratch_.back().get()};
}

Placed Call::scratch(const Tensor& tensor, Room& room) {
  void* place = room.take(tensor.span_bytes(), kWorkspaceAlignment);
  return place == nullptr ? scratch(tensor) : Placed{tensor, place};
}

int32_t* Call::upload(std::span<const int32_t> words, Room& room, size_t kept) {
  void* place = room.take(words.size_bytes(), alignof(int32_t), kept);
  if (place == nullptr) {
    place = scratch(Tensor::channels_first(DataType::kInt32, {std::ssize(words)})).data;
  }
  handle_->device->enter();
  handle_->device->upload(place, words, arguments_.stream);
  return static_cast<int32_t*>(place);
}

void Call::copy(const Placed& x, const Placed& y, double alpha, double beta, const Dims& pad) {
  Transform problem{x.tensor.at(x.data), y.tensor.at(y.data), pad, beta != 0};
  problem.complete();
  plans().plan(problem)->run_with_scratch(
      function_,
      {.operands = {x.data, y.data}, .scalars = {alpha, beta}, .stream = arguments_.stream});
}

void Call::detach(int operand, Tensor& tensor, const void* result) {
  if (!tensor.present() || arguments_.operands[operand] != result) return;
  const Placed apart = scratch(tensor.dense_like(tensor.dims()));
  copy({tensor, arguments_.operands[operand]}, apart);
  tensor = apart.tensor;
  arguments_.operands[operand] = apart.data;
}

size_t workspace_of(cudnnHandle_t handle, const Problem& problem) {
  return deref("handle", handle).plans.candidate(problem).workspace_bytes();
}

size_t workspace_here_of(cudnnHandle_t handle, const Problem& problem) {
  const size_t whole = workspace_of(handle, problem);
  return std::max(whole, handle->plans_for(nullptr).candidate(problem).workspace_bytes());
}

void require_room(std::string_view name, const void* data, size_t bytes, size_t needed) {
  if (bytes < needed) {
    fail(Status::kSizeInsufficient, "{} has {} bytes, but needs {}", name, bytes, needed);
  }
  if (needed > 0) non_null(name, data);
}

void require_same_if_shared(std::string_view input_name, const void* input_data,
                            const Tensor& input, std::string_view output_name,
                            const void* output_data, const Tensor& output) {
  GLASSDNN_REQUIRE(input_data != output_data || input == output,
                   "{} ({}) and {} ({}) are at the same address, but differ in type or layout",
                   input_name, to_string(input), output_name, to_string(output));
}

void bind_forward(Call& call, Mapping& problem, Operand x, Operand y) {
  problem.x = tensor_of("xDesc", x.descriptor);
  problem.y = tensor_of("yDesc", y.descriptor);
  call.bind(Mapping::kX, "x", x.data, problem.x);
  call.bind(Mapping::kY, "y", y.data, problem.y);
}

void bind_backward(Call& call, Mapping& problem, Operand x, Operand y, Operand dy, Operand dx) {
  // Gradients first: they stand in for an x or y that the operation does not read.
  problem.direction = Direction::kBackward;
  problem.dy = tensor_of("dyDesc", dy.descriptor);
  problem.dx = tensor_of("dxDesc", dx.descriptor);
  call.bind(Mapping::kDy, "dy", dy.data, problem.dy);
  call.bind(Mapping::kDx, "dx", dx.data, problem.dx);
  bind_forward(call, problem, x, y);
}

}  // namespace glassdnn::api
