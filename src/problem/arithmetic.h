#pragma once

#include "problem/fields.h"

namespace glassdnn {

// y = value + beta * y, rounded once. With A = alpha * a and B = second_alpha * b, the value is
//   add A + B, mul A * B, min and max of A and B, sqrt(A), not 1 - A, scale A, and fill alpha.
// min and max give the other operand where one is NaN, unless `propagates_nan`.
//
// a and b repeat along their axes of extent 1, and either may be y itself. An operand that the
// operation does not use is absent. Types may differ, integers included, as long as all or none are
// fp64; only fill takes int32, and its alpha is then an exact integer. Integer results are stored
// as store_element() does. Unless `accumulates`, beta is 0 and y is never read.
struct Arithmetic {
  static constexpr std::string_view kName = "arithmetic";
  enum class Operation : uint8_t { kAdd, kMul, kMin, kMax, kSqrt, kNot, kScale, kFill };
  enum Operand { kA, kB, kY };
  enum Scalar { kAlpha, kBeta, kSecondAlpha };

  Operation operation = Operation::kAdd;
  Tensor a, b, y;
  bool propagates_nan = false;
  bool accumulates = false;

  static constexpr auto fields() {
    using Self = Arithmetic;
    return field_list(Field("", &Self::operation), Field("a", &Self::a), Field("b", &Self::b),
                      Field("y", &Self::y), Field("nan", &Self::propagates_nan),
                      Field("accumulates", &Self::accumulates));
  }
  bool uses_a() const { return operation != Operation::kFill; }
  bool uses_b() const { return operation <= Operation::kMax; }
  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const Arithmetic&) const = default;
};

constexpr std::array<std::string_view, 8> names_of(Arithmetic::Operation) {
  return {"add", "mul", "min", "max", "sqrt", "not", "scale", "fill"};
}

// y = alpha * value + beta * y, where the value combines x over every axis on which y's extent is
// 1. amax is the largest magnitude, and mul_no_zeros the product of the terms that are not 0 (1 if
// there is none). Types may differ as in Arithmetic. Unless `accumulates`, y is never read.
//
// min, max and amax choose the first extreme term. If `propagates_nan` they choose the first NaN;
// otherwise they pass over NaN, and choose term 0 if there is nothing else. With `indices` they
// also write the chosen term's number, counted row-major over the reduced axes alone, into a dense
// array of uint32 in y's channels-first order, whatever y's strides are.
struct Reduction {
  static constexpr std::string_view kName = "reduction";
  // In the order of cudnnReduceTensorOp_t.
  enum class Operation : uint8_t {
    kAdd,
    kMul,
    kMin,
    kMax,
    kAmax,
    kAverage,
    kNorm1,
    kNorm2,
    kMulNoZeros,
  };
  enum Operand { kX, kY, kIndices };
  enum Scalar { kAlpha, kBeta };

  Operation operation = Operation::kAdd;
  Tensor x, y;
  bool indices = false;
  bool propagates_nan = false;
  bool accumulates = false;

  static constexpr auto fields() {
    using Self = Reduction;
    return field_list(Field("", &Self::operation), Field("x", &Self::x), Field("y", &Self::y),
                      Field("indices", &Self::indices), Field("nan", &Self::propagates_nan),
                      Field("accumulates", &Self::accumulates));
  }
  bool chooses() const { return operation >= Operation::kMin && operation <= Operation::kAmax; }
  int64_t terms() const { return x.elements() / y.elements(); }
  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const Reduction&) const = default;
};

constexpr std::array<std::string_view, 9> names_of(Reduction::Operation) {
  return {"add", "mul", "min", "max", "amax", "average", "norm1", "norm2", "mul_no_zeros"};
}

// y[g, :] combines the rows of x in group g, as Reduction does with `propagates_nan`. Both are
// matrices of floating-point types. The group goes from row offsets[g] up to offsets[g + 1], or to
// the end if the list has no such entry. Offsets are clamped to the rows that exist.
struct GroupedReduction {
  static constexpr std::string_view kName = "grouped_reduction";
  enum Operand { kX, kY, kOffsets };

  Reduction::Operation operation = Reduction::Operation::kAdd;
  Tensor x, y;
  Tensor offsets;  // One axis of int32.

  static constexpr auto fields() {
    using Self = GroupedReduction;
    return field_list(Field("", &Self::operation), Field("x", &Self::x), Field("y", &Self::y),
                      Field("offsets", &Self::offsets));
  }
  // What a group without rows gives: the operation's identity, and 0 for an average.
  double of_nothing() const;
  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const GroupedReduction&) const = default;
};

}  // namespace glassdnn
