/* Runs one problem line, for the eager PyTorch operations in glassdnn's Python package.
 * These calls are private to that package, and may change in any release. */

#ifndef GLASSDNN_PROBLEM_H_
#define GLASSDNN_PROBLEM_H_

#include "handle.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Threads may share one. Handles keep its plans. */
typedef struct glassdnnProblem* glassdnnProblem_t;

/* docs/bench.md has the form of a line. */
cudnnStatus_t glassdnnCreateProblem(glassdnnProblem_t* problem, const char* line);
cudnnStatus_t glassdnnDestroyProblem(glassdnnProblem_t problem);

/* Their names, joined by commas. The text lives as long as the problem. */
cudnnStatus_t glassdnnGetProblemOperands(glassdnnProblem_t problem, const char** names);

/* The first choice for the handle's stream. It compiles nothing. `isLastResort` says that this is a
 * GPU's general engine, which takes any tensors and may be far from the floor. */
cudnnStatus_t glassdnnGetProblemChoice(cudnnHandle_t handle, glassdnnProblem_t problem,
                                       int* isLastResort, size_t* workspaceSize);

/* `data` has a pointer for each operand. Scalars are in the order of the kind's `Scalar` in
 * src/problem, and those left out are 0. */
cudnnStatus_t glassdnnRunProblem(cudnnHandle_t handle, glassdnnProblem_t problem, void* const* data,
                                 const double* scalars, int scalarCount, void* workspace,
                                 size_t workspaceSize);

#ifdef __cplusplus
}
#endif

#endif /* GLASSDNN_PROBLEM_H_ */
