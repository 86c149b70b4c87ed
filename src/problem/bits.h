// Operands of DataType::kBits. Each byte stands for eight channels of an expression's box.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "base/tensor.h"

namespace glassdnn {

constexpr int kByteBits = 8;

inline bool is_bits(const Tensor& operand) { return operand.type() == DataType::kBits; }
inline bool has_bits(std::span<const Tensor> operands) {
  return std::ranges::any_of(operands, is_bits);
}

// The operand as an expression sees it. Of bits, that has eight times the channels, and its strides
// and its alignment count bits.
Tensor elements_of(const Tensor& operand);
// The operand for dense channels-last booleans, whose channels must fill whole bytes.
Tensor bits_for(const Dims& booleans);

// Throws if the operand is of bits, and its bytes do not lie side by side along the channels.
void require_adjacent_bits(std::string_view name, const Tensor& operand);

}  // namespace glassdnn
