#pragma once

#include "api/guard.h"
#include "api/handle.h"
#include "api/legacy/tensor.h"

namespace glassdnn::api {

// A tensor and its data.
struct Placed {
  Tensor tensor;
  void* data;
};

// What is left of a caller's workspace.
struct Room {
  void* data;
  size_t bytes;

  // Takes its start off, if `kept` bytes then remain. Otherwise the result is null.
  void* take(size_t wanted, size_t alignment, size_t kept = 0);
};

// Gathers the arguments of one legacy call, then runs its problem from the handle's plan cache.
class Call {
 public:
  Call(const char* function, cudnnHandle_t handle);
  // For a function that takes no handle. It runs on the calling thread's default device.
  Call(const char* function, cudaStream_t stream);

  // Also gives `tensor` the alignment that `data` has.
  void bind(int operand, std::string_view name, const void* data, Tensor& tensor);
  // For a dense array that the problem does not describe.
  void bind(int operand, std::string_view name, const void* data, DataType type);
  // Reads a host scaling factor for data of `type`, and returns it.
  double scale(int scalar, std::string_view name, const void* factor, DataType type);
  void set_scalar(int scalar, double value) { arguments_.scalars[scalar] = value; }

  // Reads the usual two factors, and notes whether the result is read.
  template <class Kind>
  void blend(Kind& problem, const void* alpha, const void* beta) {
    scale(Kind::kAlpha, "alpha", alpha, problem.x.type());
    problem.accumulates = scale(Kind::kBeta, "beta", beta, problem.x.type()) != 0;
  }

  // The best candidate, in scratch memory.
  void run(const Problem& problem);
  // The best candidate that fits the workspace. If that is missing, or none fits, as above.
  void run(const Problem& problem, void* workspace, size_t workspace_bytes);
  // The best candidate that fits the workspace.
  void run_within(const Problem& problem, void* workspace, size_t workspace_bytes);

  // Memory that lasts until the work of this call is done.
  Placed scratch(const Tensor& tensor);
  // The same, but from `room` if that has it.
  Placed scratch(const Tensor& tensor, Room& room);
  // Copies host words to the start of `room` and takes that part off, if `kept` bytes then remain.
  // Otherwise they go to scratch memory.
  int32_t* upload(std::span<const int32_t> words, Room& room, size_t kept = 0);
  // Runs a Transform at once. The gathered arguments stay as they are.
  void copy(const Placed& x, const Placed& y, double alpha = 1, double beta = 0,
            const Dims& pad = {});
  // If the bound input is at `result`, puts a copy of it in its place.
  void detach(int operand, Tensor& tensor, const void* result);

  cudnnContext& handle() const { return *handle_; }

 private:
  PlanCache& plans() const { return handle_->plans_for(arguments_.stream); }

  const char* function_;
  cudnnContext* handle_;
  Arguments arguments_;
  std::vector<Allocation> scratch_;
};

// The body of a legacy function that computes. `body` takes a Call.
template <class Body>
cudnnStatus_t guard_call(const char* function, cudnnHandle_t handle, const Body& body) noexcept {
  return guard(function, [&] {
    Call call(function, handle);
    body(call);
  });
}

// What the size queries report: the best candidate's workspace, for aligned pointers.
size_t workspace_of(cudnnHandle_t handle, const Problem& problem);
// Enough for the best on the share of the GPU that the thread's context has, too.
size_t workspace_here_of(cudnnHandle_t handle, const Problem& problem);
// The room that Call::upload takes, at any alignment.
constexpr size_t upload_bytes(size_t words) { return (words + 1) * sizeof(int32_t); }
// Throws unless the buffer has the `needed` bytes.
void require_room(std::string_view name, const void* data, size_t bytes, size_t needed);
// An input may be the output only if each element stays in its place.
void require_same_if_shared(std::string_view input_name, const void* input_data,
                            const Tensor& input, std::string_view output_name,
                            const void* output_data, const Tensor& output);

// A tensor as the legacy calls pass it.
struct Operand {
  const Layout* descriptor;
  const void* data;
};

// These fill in the tensors of an operation from one tensor to another.
void bind_forward(Call& call, Mapping& problem, Operand x, Operand y);
void bind_backward(Call& call, Mapping& problem, Operand x, Operand y, Operand dy, Operand dx);

}  // namespace glassdnn::api
