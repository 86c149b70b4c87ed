#include "problem/problem.h"

#include <bit>

#include "base/error.h"
#include "base/math.h"

namespace glassdnn {
namespace {

template <class Value>
uint64_t hash_value(uint64_t hash, const Value& value) {
  if constexpr (Record<Value>) {
    for_each_field<Value>([&](auto field) { hash = hash_value(hash, value.*field.member); });
    return hash;
  } else if constexpr (requires { value.hash(); }) {
    return mix_hash(hash, value.hash());
  } else if constexpr (std::is_same_v<Value, Tensor>) {
    if (!value.present()) return hash;
    hash = hash_value(hash_value(hash, value.dims()), value.strides());
    return hash_value(hash_value(hash, value.type()), value.alignment());
  } else if constexpr (requires { value.begin(); }) {
    for (const auto& entry : value) hash = hash_value(hash, entry);
    return hash;
  } else if constexpr (std::is_same_v<Value, double>) {
    return mix_hash(hash, value == 0 ? 0 : std::bit_cast<uint64_t>(value));  // -0 equals 0.
  } else {
    return mix_hash(hash, static_cast<uint64_t>(value));
  }
}

// Strides that overlap can describe more elements than any memory holds. The limit leaves engines
// room to describe dense and padded copies.
void require_bounded_size(std::string_view name, const Tensor& tensor) {
  constexpr int kMostElementsLog2 = 50;
  if (tensor.elements() > int64_t{1} << kMostElementsLog2) {
    fail(Status::kNotSupported, "{} is {}, which is over 2^{} elements", name,
         to_string(tensor.dims()), kMostElementsLog2);
  }
}

// What holds for every kind. Only expressions have lists of tensors, and only those take bits.
template <class Value>
void check_tensors(std::string_view name, const Value& value) {
  if constexpr (Record<Value>) {
    for_each_field<Value>([&](auto field) { check_tensors(field.key, value.*field.member); });
  } else if constexpr (std::is_same_v<Value, std::vector<Tensor>>) {
    for (const Tensor& tensor : value) require_bounded_size(name, tensor);
  } else if constexpr (std::is_same_v<Value, Tensor>) {
    require_bounded_size(name, value);
    if (is_bits(value))
      fail(Status::kUnsupportedDataType, "{} is of bits, which only expressions take", name);
  }
}

}  // namespace

Problem::Problem() = default;
Problem::Problem(const Problem& other) = default;
Problem::Problem(Problem&& other) noexcept = default;
Problem& Problem::operator=(const Problem& other) = default;
Problem& Problem::operator=(Problem&& other) noexcept = default;
Problem::~Problem() = default;

bool Problem::operator==(const Problem& other) const {
  return static_cast<const ProblemKinds&>(*this) == static_cast<const ProblemKinds&>(other);
}

const void* kind_named(const Problem& problem, std::string_view name) {
  const auto address = [&](const auto& typed) -> const void* {
    return typed.kName == name ? &typed : nullptr;
  };
  return std::visit(address, problem);
}

void validate(const Problem& problem) {
  const auto check = [](const auto& typed) {
    typed.validate();
    check_tensors(typed.kName, typed);
  };
  std::visit(check, problem);
}

uint64_t hash_of(const Problem& problem) {
  return std::visit([&](const auto& typed) { return hash_value(problem.index(), typed); }, problem);
}

}  // namespace glassdnn
