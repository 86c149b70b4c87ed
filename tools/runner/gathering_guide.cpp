// These kinds are steps of graphs alone, so they run from this program's own engines.

#include "base/error.h"
#include "runner/guide.h"
#include "runner/routes.h"

namespace glassdnn::runner {
namespace {

template <class Kind>
std::vector<Choice> choices(const Handle& handle, const Kind& problem, const Scalars& scalars) {
  if (!handle.library().is_glassdnn()) {
    fail(Status::kNotSupported, "no call of the API is {} alone", Kind::kName);
  }
  return planned_choices(handle, problem, scalars);
}

std::vector<Problem> grouped_reductions() {
  return {parse_problem("grouped_reduction add x=bf16:4096x512 y=fp32:8x512"),
          parse_problem("grouped_reduction amax x=fp32:100x7 y=fp32:3x7")};
}

std::vector<Problem> indexed_copies() {
  return {parse_problem("indexed_copy unpack x=bf16:2x4x9x8 offsets=int32:3"),
          parse_problem("indexed_copy pack x=fp32:2x4x9x1 offsets=int64:3"),
          parse_problem("indexed_copy pages x=fp16:7x2x4x8 y=fp16:2x2x12x8 table=int32:2x1x3x1 "
                        "lengths=int32:2")};
}

std::vector<Problem> resamplings() {
  return {parse_problem("resample fwd window=max,extent=2x2 x=fp16:2x8x6x6 y=fp16:2x8x3x3 "
                        "indices=int8:2x8x3x3"),
          parse_problem("resample bwd window=max,extent=2x2 x=fp32:2x8x6x6 dy=fp32:2x8x3x3 "
                        "dx=fp32:2x8x6x6"),
          parse_problem("resample bwd window=bilinear,padding=edge,extent=4,stride=1,pad=1,"
                        "denominator=2 dy=fp64:2x8x12 dx=fp64:2x8x6"),
          parse_problem("resample fwd window=bilinear,padding=edge,extent=1x1,denominator=2x2 "
                        "x=bf16:8x64x32x32 y=bf16:8x64x64x64"),
          parse_problem("resample bwd window=bilinear,padding=edge,extent=1x1,denominator=8x8 "
                        "dy=fp16:8x64x64x64:nhwc dx=fp16:8x64x8x8:nhwc")};
}

}  // namespace

Guide<GroupedReduction> guide(const GroupedReduction& /*problem*/) {
  return {.choices = choices, .rare_problems = grouped_reductions};
}

Guide<IndexedCopy> guide(const IndexedCopy& /*problem*/) {
  return {.choices = choices, .rare_problems = indexed_copies};
}

Guide<Resample> guide(const Resample& /*problem*/) {
  return {.choices = choices, .rare_problems = resamplings};
}

}  // namespace glassdnn::runner
