#include <bit>
#include <cmath>

#include "base/format.h"
#include "runner/attention_graph.h"
#include "runner/guide.h"

namespace glassdnn::runner {
namespace {

using enum Attention::Operand;

// In fp32, as clients pass them.
Scalars usual_scalars(const Attention& problem) {
  const double keep = problem.draws_mask() && problem.keep > 0 ? problem.keep : 0.8;
  return {static_cast<float>(1 / std::sqrt(problem.qk_size())),
          static_cast<float>(1 / keep),
          std::bit_cast<double>(int64_t{0x123456789ABCDEF1}),
          std::bit_cast<double>(int64_t{0x500000003}),
          static_cast<double>(problem.left),
          static_cast<double>(problem.right)};
}

Attention in_float64(const Attention& problem) {
  Attention plain = problem;
  for (int index = 0; index <= kBlockMask; ++index) {
    const auto operand = static_cast<Attention::Operand>(index);
    Tensor& tensor = plain.tensor(operand);
    if (!tensor.present()) continue;
    const DataType type = is_integer(tensor.type()) ? tensor.type() : DataType::kFloat64;
    tensor = problem.is_ragged(operand) ? Tensor(type, tensor.dims(), tensor.strides())
                                        : Tensor::channels_first(type, tensor.dims());
  }
  return plain;
}

std::optional<Attention> forward_pass(const Attention& problem) {
  if (!problem.is_backward()) return {};
  Attention forward = problem;
  forward.pass = Attention::Pass::kForward;
  forward.dbias = {};
  for (const auto operand : {kDo, kDq, kDk, kDv}) {
    forward.tensor(operand) = {};
    forward.ragged[operand] = IndexType::kNone;
    forward.multiplier[operand] = 1;
  }
  return forward;
}

std::string both_passes(std::initializer_list<std::string_view> rows) {
  std::string lines;
  for (const std::string_view row : rows)
    lines += format("attention fwd {0}\nattention bwd {0}\n", row);
  return lines;
}

std::vector<Suite> suites() {
  const std::string usual = both_passes({
      "q=bf16:128x12x197x64",
      "q=bf16:32x12x1024x64 right=0",
      "q=bf16:8x10x4096x64",
      "q=bf16:4x32x4096x128 right=0",
      "q=bf16:2x16x8192x128",
      "q=bf16:4x8x4096x256 right=0",
  });
  const std::string other =
      both_passes({
          "q=bf16:2x32x4096x128:16777216x128x4096x1 k=bf16:2x8x4096x128:4194304x128x1024x1 right=0",
          "q=fp16:8x8x4096x40",
          "q=fp16:16x8x1024x80",
          "q=bf16:4x32x2048x96 right=0",
          "q=fp16:32x8x256x160",
          "q=bf16:2x16x4096x192 v=bf16:2x16x4096x128 right=0",
          "q=fp16:8x10x4096x64 k=fp16:8x10x77x64",
          "q=bf16:2x16x8192x128 left=1024 right=0",
          "q=bf16:32x12x512x64 bias=bf16:32x1x512x512",
          "q=bf16:32x12x1024x64 right=0 keep=0.9",
          "q=bf16:64x12x512x64 q_lengths=1 k_lengths=1",
      }) +
      "attention bwd q=bf16:32x12x512x64 bias=bf16:1x12x512x512 dbias=bf16:1x12x512x512";
  const std::string_view decoding = R"(
      attention fwd q=bf16:1x12x1x64 k=bf16:1x12x512x64
      attention fwd q=bf16:1x32x1x128 k=bf16:1x8x32768x128
      attention fwd q=bf16:8x32x1x128 k=bf16:8x32x2048x128
      attention fwd q=bf16:64x32x1x128 k=bf16:64x8x1000x128
      attention fwd q=bf16:32x16x1x256 k=bf16:32x1x4096x256
      attention fwd q=bf16:16x64x4x128 k=bf16:16x8x4096x128 right=0 bottom_right=1
      attention fwd q=bf16:32x32x1x128 k=bf16:4096x8x16x128 k_pages=int32:32x1x128x1 )"
                                    "v_pages=int32:32x1x128x1 q_lengths=1 k_lengths=1";
  return {parse_suite("attention", usual), parse_suite("attention-other", other),
          parse_suite("decoding", decoding)};
}

std::vector<Problem> problems_of(const std::string& lines) {
  std::vector<Problem> problems;
  for (const Workload& workload : parse_suite("attention", lines).workloads) {
    problems.push_back(workload.problem);
  }
  return problems;
}

std::vector<Problem> common_problems() {
  return problems_of(both_passes({"q=bf16:32x12x1024x64 right=0", "q=bf16:4x32x4096x128 right=0"}) +
                     "attention fwd q=bf16:8x32x1x128 k=bf16:8x8x2048x128");
}

std::vector<Problem> rare_problems() {
  return problems_of(
      both_passes({"q=fp16:4x8x4096x256", "q=fp32:2x2x100x20"}) +
      "attention bwd q=fp16:2x4x500x80 bias=fp32:1x4x500x500 dbias=fp32:1x4x500x500 keep=0.9\n"
      "attention fwd q=fp16:2x8x1x64 k=fp16:64x2x16x64 k_pages=int32:2x1x32x1 "
      "v_pages=int32:2x1x32x1 q_lengths=1 k_lengths=1");
}

}  // namespace

Guide<Attention> guide(const Attention& /*problem*/) {
  return {.choices = attention_choices,
          .usual_scalars = usual_scalars,
          .in_float64 = in_float64,
          .forward_pass = forward_pass,
          .suites = suites,
          .common_problems = common_problems,
          .rare_problems = rare_problems};
}

}  // namespace glassdnn::runner
