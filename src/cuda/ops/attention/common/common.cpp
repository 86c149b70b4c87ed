#include "cuda/ops/attention/common/common.h"

#include <algorithm>
#include <bit>

#include "base/format.h"
#include "base/math.h"
#include "cuda/device/random.h"

namespace glassdnn::cuda::attention {

using enum Attention::Operand;

AttentionParameters parameters_of(const Attention& problem, const Arguments& arguments) {
  const auto data = [&](bool present, int operand) {
    return present ? arguments.operands[operand] : nullptr;
  };
  const auto indices = [&](IndexType type, int operand) {
    return IndexArray{data(type != IndexType::kNone, operand), type == IndexType::kInt64};
  };
  const auto lengths = [&](bool present, IndexType cumulative, int operand) {
    return SampleLengths{data(present, operand), cumulative != IndexType::kNone,
                         cumulative == IndexType::kInt64};
  };
  const auto tensor = [&](Attention::Operand operand) -> AttentionTensor {
    const Tensor& layout = problem.tensor(operand);
    if (!layout.present()) return {};
    const bool is_ragged = problem.is_ragged(operand);
    return {
        arguments.operands[operand],
        is_ragged ? indices(problem.ragged[operand], Attention::offsets_of(operand)) : IndexArray{},
        is_ragged ? problem.multiplier[operand] : layout.stride(0),
        layout.stride(1),
        layout.stride(2),
        layout.stride(3)};
  };
  const auto& scalars = arguments.scalars;
  const auto [left, right] = problem.bounds(scalars[Attention::kLeft], scalars[Attention::kRight]);
  return {
      .q = tensor(kQ),
      .k = tensor(kK),
      .v = tensor(kV),
      .o = tensor(kO),
      .stats = tensor(kStats),
      .d_o = tensor(kDo),
      .dq = tensor(kDq),
      .dk = tensor(kDk),
      .dv = tensor(kDv),
      .max = tensor(kMax),
      .sum = tensor(kSum),
      .k_pages = tensor(kKPages),
      .v_pages = tensor(kVPages),
      .bias = tensor(kBias),
      .dbias = tensor(kDbias),
      .mask = tensor(kMask),
      .block_mask = tensor(kBlockMask),
      .batch = static_cast<int>(problem.batch()),
      .heads = static_cast<int>(problem.heads()),
      .queries = static_cast<int>(problem.queries()),
      .keys = static_cast<int>(problem.keys),
      .qk_size = static_cast<int>(problem.qk_size()),
      .v_size = static_cast<int>(problem.v_size()),
      .k_group = Divisor::of(problem.heads() / problem.k.dim(1)),
      .v_group = Divisor::of(problem.heads() / problem.v.dim(1)),
      .k_page = Divisor::of(problem.k.dim(2)),
      .v_page = Divisor::of(problem.v.dim(2)),
      .lowest = 1 - left,
      .highest = right,
      .bottom_right = problem.bottom_right,
      .log2_stats = problem.log2_stats,
      .query_lengths = lengths(problem.has_query_lengths, problem.query_cumulative, kQueryLengths),
      .key_lengths = lengths(problem.has_key_lengths, problem.key_cumulative, kKeyLengths),
      .slopes = data(problem.has_slopes, kSlopes),
      .sink = data(problem.has_sink, kSink),
      .device_scale = data(problem.device_scale, kDeviceScale),
      .device_dropout_scale = data(problem.device_dropout_scale, kDeviceDropoutScale),
      .device_seed = indices(problem.device_seed, kDeviceSeed),
      .device_offset = indices(problem.device_offset, kDeviceOffset),
      .scale = scalars[Attention::kScale],
      .dropout_scale = scalars[Attention::kDropoutScale],
      .seed = std::bit_cast<int64_t>(scalars[Attention::kSeed]),
      .offset = std::bit_cast<int64_t>(scalars[Attention::kOffset]),
      .keep_threshold = keep_threshold(problem.keep)};
}

KernelSpec attention_kernel(std::string file, std::string function, const Attention& problem) {
  const auto type_of = [&](const Tensor& tensor) {
    return tensor.present() ? tensor.type() : problem.type();
  };
  return KernelSpec(std::move(file), std::move(function))
      .with("ELEMENT", problem.type())
      .with("HAS_BIAS", problem.bias.present())
      .with("BIAS", type_of(problem.bias))
      .with("BIAS_ROWS_ARE_DENSE", problem.bias.present() && problem.bias.stride(3) == 1)
      .with("ALIBI", problem.has_slopes)
      .with("DRAWS_MASK", problem.draws_mask())
      .with("READS_MASK", problem.mask.present())
      .with("MASK", type_of(problem.mask))
      .with("BLOCK_MASK", problem.block_mask.present())
      .with("PAGED_K", problem.k_pages.present())
      .with("PAGED_V", problem.v_pages.present());
}

KernelSpec attention_kernel(std::string file, std::string function, DataType type) {
  Attention plain;
  plain.q = Tensor::channels_first(type, {1});
  return attention_kernel(std::move(file), std::move(function), plain);
}

BiasGradientShape bias_gradient_shape(const Attention& problem, int rows, int columns) {
  const Dims all{problem.batch(), problem.heads(), ceil_div(problem.queries(), rows),
                 ceil_div(problem.keys, columns)};
  const auto kept = [&](int axis) {
    return static_cast<int>(problem.dbias.dim(axis) == 1 ? 1 : all[axis]);
  };
  const auto summed = [&](int axis) { return static_cast<int>(all[axis] / kept(axis)); };
  return {kept(0), kept(1), kept(2), kept(3), summed(0), summed(1), summed(2), summed(3)};
}

std::string why_unsupported_by_tensor_cores(const Attention& problem) {
  constexpr int kPiece = 8;
  constexpr int kLargestHead = 256;
  if (problem.only_above > 0) return "it does not go past the extent of the queries";
  if (!is_half(problem.type())) return "it takes fp16 and bf16 only";
  for (const int64_t size : {problem.qk_size(), problem.v_size()}) {
    if (size % kPiece == 0 && size <= kLargestHead) continue;
    return format("head size {} is no multiple of {} up to {}", size, kPiece, kLargestHead);
  }
  for (const Attention::Operand operand : {kQ, kK, kV, kO, kDo, kDq, kDk, kDv}) {
    const Tensor& tensor = problem.tensor(operand);
    if (!tensor.present()) continue;
    const int64_t sample_stride = problem.is_ragged(operand) ? 0 : tensor.stride(0);
    if (tensor.stride(3) == 1 && tensor.alignment() == kFullAlignment &&
        (sample_stride | tensor.stride(1) | tensor.stride(2)) % kPiece == 0) {
      continue;
    }
    return format("the rows of {} are not dense and aligned to 16 bytes", to_string(tensor));
  }
  return {};
}

}  // namespace glassdnn::cuda::attention
