#include "api/legacy/call.h"
#include "glassdnn.h"

// What a glassdnnProblem_t points to.
struct glassdnnProblem {
  glassdnn::Problem problem;
  glassdnn::Uses uses = uses_of(problem, glassdnn::Arguments().scalars);
  std::string names;
};

namespace glassdnn::api {

extern "C" {

cudnnStatus_t glassdnnCreateProblem(glassdnnProblem_t* problem, const char* line) {
  return guard(__func__, [&] {
    non_null("problem", problem);
    std::unique_ptr<glassdnnProblem> made(
        new glassdnnProblem{parse_problem(non_null("line", line))});
    for (const Use& use : made->uses)
      made->names += format("{}{}", made->names.empty() ? "" : ",", use.name);
    *problem = made.release();
  });
}

cudnnStatus_t glassdnnDestroyProblem(glassdnnProblem_t problem) { return destroy(problem); }

cudnnStatus_t glassdnnGetProblemOperands(glassdnnProblem_t problem, const char** names) {
  return guard(__func__, [&] { deref("names", names) = deref("problem", problem).names.c_str(); });
}

cudnnStatus_t glassdnnGetProblemChoice(cudnnHandle_t handle, glassdnnProblem_t problem,
                                       int* isLastResort, size_t* workspaceSize) {
  return guard(__func__, [&] {
    non_null("isLastResort", isLastResort);
    non_null("workspaceSize", workspaceSize);
    PlanCache& plans = deref("handle", handle).plans_for(handle->stream);
    const Candidate best = plans.candidate(deref("problem", problem).problem);
    const bool is_gpu = handle->device->description().kind == DeviceKind::kCuda;
    *isLastResort = static_cast<int>(is_gpu && best.engine->number() == 0);
    *workspaceSize = best.workspace_bytes();
  });
}

cudnnStatus_t glassdnnRunProblem(cudnnHandle_t handle, glassdnnProblem_t problem, void* const* data,
                                 const double* scalars, int scalarCount, void* workspace,
                                 size_t workspaceSize) {
  return guard_call(__func__, handle, [&](Call& call) {
    const auto most = std::ssize(Arguments().scalars);
    GLASSDNN_REQUIRE(scalarCount >= 0 && scalarCount <= most,
                     "scalarCount is {}, but must be from 0 to {}", scalarCount, most);
    for (int index = 0; index < scalarCount; ++index)
      call.set_scalar(index, non_null("scalars", scalars)[index]);
    void* const* next = non_null("data", data);
    for (const Use& use : deref("problem", problem).uses) {
      Tensor placed = use.tensor;
      call.bind(use.index, use.name, *next++, placed);
      if (placed.alignment() < use.tensor.alignment()) {
        fail(Status::kMisalignedPointer, "{} is aligned to {} bytes, but its line says {}",
             use.name, placed.alignment(), use.tensor.alignment());
      }
    }
    call.run_within(problem->problem, workspace, workspaceSize);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
