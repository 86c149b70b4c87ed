#include "problem/bits.h"

#include "base/error.h"

namespace glassdnn {

Tensor elements_of(const Tensor& operand) {
  if (!is_bits(operand)) return operand;
  Dims dims = operand.dims(), strides;
  for (const int64_t stride : operand.strides()) strides.push_back(stride * kByteBits);
  dims[1] *= kByteBits;
  strides[1] = 1;
  return {DataType::kBits, dims, strides, kByteBits};
}

Tensor bits_for(const Dims& booleans) {
  Dims dims = booleans;
  dims[1] /= kByteBits;
  return Tensor::channels_last(DataType::kBits, dims).with_alignment(1);
}

void require_adjacent_bits(std::string_view name, const Tensor& operand) {
  if (!is_bits(operand) || (operand.rank() > 1 && (operand.dim(1) == 1 || operand.stride(1) == 1)))
    return;
  fail(Status::kUnsupportedLayout, "{} is {}, but bits must have their channels innermost", name,
       to_string(operand));
}

}  // namespace glassdnn
