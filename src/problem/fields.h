#pragma once

#include <string_view>

#include "base/tensor.h"
#include "problem/uses.h"

// Every problem type has the same parts, from which problem.cpp derives hashing and the text form:
//   kName       the first word of its line
//   fields()    its members; one with an empty key is written as a bare word
//   Operand     indices into Arguments::operands, and Scalar, into Arguments::scalars
//   uses()      the operands that it reads and writes
//   complete()  gives the members that a line left out their usual values
//   validate()  throws unless the problem is well formed; engines rely on it
//
// A field is a Tensor, Dims, bool, int64_t, double, an enum with names_of(), a type with fields(),
// a type with text(), parse() and hash(), or a std::vector of one of these.

namespace glassdnn {

template <class Owner, class Value>
struct Field {
  constexpr Field(std::string_view key, Value Owner::*member) : key(key), member(member) {}
  std::string_view key;
  Value Owner::*member;
};

// A function that hands the fields to its argument. A std::tuple of them would take longer to
// compile than most files that include a problem.
constexpr auto field_list(auto... fields) {
  return [=](auto use) { return use(fields...); };
}

constexpr auto joined(auto first, auto second) {
  return first([=](auto... early) {
    return second([=](auto... late) { return field_list(early..., late...); });
  });
}

template <class Value>
concept Record = requires {
  Value::fields();
};

template <Record Value, class Visit>
void for_each_field(Visit visit) {
  Value::fields()([&](auto... field) { (visit(field), ...); });
}

// Checks that problems share. `name` and `model_name` go into the message.
void require_aligned(std::string_view name, const Tensor& tensor);
void require_distinct_elements(std::string_view name, const Tensor& tensor);
// These two also demand a floating-point type.
void require_input(std::string_view name, const Tensor& tensor);
void require_output(std::string_view name, const Tensor& tensor);
void require_same_type(std::string_view name, const Tensor& tensor, std::string_view model_name,
                       const Tensor& model);
// An input of the model's type and extents.
void require_like(std::string_view name, const Tensor& tensor, std::string_view model_name,
                  const Tensor& model);
// Each extent is the model's or 1.
void require_broadcasts(std::string_view name, const Tensor& tensor, std::string_view model_name,
                        const Tensor& model);
// Kernels keep coordinates, though not offsets, in 32 bits.
void require_int_extents(std::string_view name, const Tensor& tensor);
// One value per spatial axis, each from `least` to INT_MAX.
void require_per_axis(std::string_view name, const Dims& values, int axes, int64_t least);
// An input whose extents fit an int.
void require_rank(std::string_view name, const Tensor& tensor, int least, int most);
void require_layout(std::string_view name, const Tensor& tensor, const Tensor& layout);
// Integers, with at least `entries` along axis 0.
void require_list(std::string_view name, const Tensor& tensor, int64_t entries);
// Two operands that one compute type serves.
void require_mixable(std::string_view name, const Tensor& tensor, std::string_view model_name,
                     const Tensor& model);

}  // namespace glassdnn
