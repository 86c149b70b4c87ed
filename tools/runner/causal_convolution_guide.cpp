#include "base/error.h"
#include "runner/descriptors.h"
#include "runner/guide.h"
#include "runner/routes.h"

namespace glassdnn::runner {
namespace {

using enum CausalConvolution::Operand;

// Calls `function` with the stream, the data of `operands`, and then `rest`.
template <class Function, size_t kCount, class... Rest>
Launcher call_of(const Library& library, const char* name,
                 const std::array<CausalConvolution::Operand, kCount>& operands, Rest... rest) {
  constexpr size_t kFirstVersion = 92200;
  if (!library.is_glassdnn() && library.cudnnGetVersion() < kFirstVersion) {
    fail(Status::kNotSupported, "cuDNN {} has no {}", library.cudnnGetVersion(), name);
  }
  return [=, &library, function = library.find<Function>(name)](const Arguments& arguments) {
    const auto call = [&](auto... operand) {
      return function(static_cast<cudaStream_t>(arguments.stream), arguments.operands[operand]...,
                      rest...);
    };
    library.check(std::apply(call, operands), name);
  };
}

Launcher launcher_for(const Library& library, const CausalConvolution& problem) {
  const auto batch = static_cast<int>(problem.batch());
  const auto dim = static_cast<int>(problem.channels());
  const auto length = static_cast<int>(problem.length());
  const auto taps = static_cast<int>(problem.taps());
  const cudnnDataType_t type = api_type(problem.x.type());
  const cudnnDataType_t gradient_type = api_type(compute_type_of(problem.x.type()));
  if (problem.is_gated()) {
    const auto projection_taps = static_cast<int>(problem.projection_taps());
    if (problem.is_forward()) {
      return call_of<decltype(cudnnB2BCausalConv1dForward)>(
          library, "cudnnB2BCausalConv1dForward",
          std::array{kX, kProjection, kW, kBias, kY, kGated}, batch, dim, length, projection_taps,
          taps, type);
    }
    return call_of<decltype(cudnnB2BCausalConv1dBackward)>(
        library, "cudnnB2BCausalConv1dBackward",
        std::array{kX, kProjection, kW, kBias, kY, kDy, kDx, kDprojection, kDw, kDbias}, batch, dim,
        length, projection_taps, taps, type, gradient_type);
  }
  const auto activation = static_cast<cudnnCausalConv1dActivation_t>(problem.silu);
  const bool is_nwh = problem.is_channels_last();
  if (problem.is_forward()) {
    return call_of<decltype(cudnnCausalConv1dForward)>(
        library, is_nwh ? "cudnnCausalConv1dNwhForward" : "cudnnCausalConv1dForward",
        std::array{kX, kW, kBias, kY}, batch, dim, length, taps, type, activation);
  }
  return call_of<decltype(cudnnCausalConv1dBackward)>(
      library, is_nwh ? "cudnnCausalConv1dNwhBackward" : "cudnnCausalConv1dBackward",
      std::array{kX, kW, kBias, kDy, kDx, kDw, kDbias}, batch, dim, length, taps, type,
      gradient_type, activation);
}

std::vector<Choice> choices(const Handle& handle, const CausalConvolution& problem,
                            const Scalars& scalars) {
  const Library& library = handle.library();
  const Launcher call = launcher_for(library, problem);
  if (!library.is_glassdnn()) return {{.prepare = [call] { return Prepared{0, call}; }}};
  std::vector<Choice> planned = planned_choices(handle, problem, scalars);
  // The calls take no handle, so they reach the default device alone.
  if (Handle(library).on_gpu() != handle.on_gpu()) return planned;
  planned[0].prepare = [call, plan = planned[0].prepare] {
    plan();  // Fills the kernel cache. A first call that compiled for seconds would look hung.
    return Prepared{0, call};
  };
  return planned;
}

void add_passes(std::vector<Problem>& problems, std::string_view fields) {
  for (const std::string_view pass : names_of(Direction{})) {
    problems.push_back(parse_problem(format("causal_conv {} {}", pass, fields)));
  }
}

// Layers of Mamba, Mamba-2, gated DeltaNet, LFM2 and StripedHyena 2, then longer filters.
std::vector<Suite> suites() {
  std::vector<Problem> problems;
  for (const char* fields : {
           "x=bf16:8x5120x2048 w=bf16:1x5120x4 silu=1",
           "x=bf16:1x4096x8192 w=bf16:1x4096x4 silu=1",
           "x=bf16:4x4096x3001 w=bf16:1x4096x4 silu=1",
           "x=fp16:64x1536x512 w=fp16:1x1536x3",
           "x=fp32:4x2048x4096 w=fp32:1x2048x4 silu=1",
           "x=bf16:8x5376x2048:nhwc w=bf16:1x5376x4:nhwc silu=1",
           "x=bf16:1x4096x8192:nhwc w=bf16:1x4096x4:nhwc silu=1",
           "x=fp16:64x1536x512:nhwc w=fp16:1x1536x3:nhwc",
           "x=fp32:4x2048x4096:nhwc w=fp32:1x2048x4:nhwc silu=1",
           "x=bf16:1x4096x3x8192 w=bf16:1x4096x7 projection=bf16:1x4096x3x3",
           "x=fp32:2x1024x3x8192 w=fp32:1x1024x7 projection=fp32:1x1024x3x3",
           "x=bf16:2x4096x8192 w=bf16:1x4096x8 silu=1",
           "x=bf16:2x4096x8192:nhwc w=bf16:1x4096x8:nhwc silu=1",
           "x=bf16:2x4096x8192 w=bf16:1x4096x16",
           "x=bf16:2x4096x8192:nhwc w=bf16:1x4096x16:nhwc",
           "x=bf16:2x4096x8192 w=bf16:1x4096x32",
           "x=bf16:1x4096x8192 w=bf16:1x4096x128",
           "x=bf16:1x4096x8192:nhwc w=bf16:1x4096x128:nhwc",
           "x=bf16:1x4096x3x8192 w=bf16:1x4096x128 projection=bf16:1x4096x3x3",
           "x=bf16:1x4096x8192 w=bf16:1x4096x128 silu=1",
           "x=bf16:1x4096x8192:nhwc w=bf16:1x4096x128:nhwc silu=1",
           "x=bf16:1x4096x8192 w=bf16:1x4096x256",
           "x=bf16:1x4096x3x8192 w=bf16:1x4096x256 projection=bf16:1x4096x3x3",
           "x=fp32:1x4096x8192 w=fp32:1x4096x128",
       }) {
    add_passes(problems, fields);
  }
  Suite suite{"causal-conv"};
  for (const Problem& problem : problems) suite.workloads.push_back({problem});
  return {suite};
}

std::vector<Problem> common() {
  std::vector<Problem> problems;
  add_passes(problems, "x=bf16:8x4096x2048 w=bf16:1x4096x4 silu=1");
  add_passes(problems, "x=bf16:8x4096x2048:nhwc w=bf16:1x4096x4:nhwc silu=1");
  add_passes(problems, "x=bf16:1x4096x3x8192 w=bf16:1x4096x7 projection=bf16:1x4096x3x3");
  add_passes(problems, "x=bf16:1x4096x3x8192 w=bf16:1x4096x128 projection=bf16:1x4096x3x3");
  return problems;
}

std::vector<Problem> rare() {
  std::vector<Problem> problems;
  add_passes(problems, "x=fp16:2x9x1001 w=fp16:1x9x4");
  add_passes(problems, "x=fp32:2x64x512:nhwc w=fp32:1x64x8:nhwc");
  add_passes(problems, "x=fp16:2x9x1001 w=fp16:1x9x256 silu=1");
  add_passes(problems, "x=fp16:2x9x3x1001 w=fp16:1x9x256 projection=fp16:1x9x3x4");
  add_passes(problems, "x=bf16:2x64x512:nhwc w=bf16:1x64x128:nhwc");
  add_passes(problems, "x=fp64:2x9x512:nhwc w=fp64:1x9x256:nhwc silu=1");
  add_passes(problems, "x=fp64:2x9x3x511 w=fp64:1x9x256 projection=fp64:1x9x3x32");
  return problems;
}

}  // namespace

Guide<CausalConvolution> guide(const CausalConvolution& /*problem*/) {
  return {.choices = choices, .suites = suites, .common_problems = common, .rare_problems = rare};
}

}  // namespace glassdnn::runner
