#pragma once

#include "problem/fields.h"

namespace glassdnn {

enum class Direction : uint8_t { kForward, kBackward };
constexpr std::array<std::string_view, 2> names_of(Direction) { return {"fwd", "bwd"}; }

// What operations from one tensor to another have in common. The result, y or dx, becomes
// alpha * value + beta * result. Unless `accumulates`, beta is 0 and the result is never read.
struct Mapping {
  enum Operand { kX, kY, kDy, kDx };
  enum Scalar { kAlpha, kBeta };

  Direction direction = Direction::kForward;
  Tensor x, y;
  Tensor dy, dx;  // Backward only.
  bool accumulates = false;

  Uses uses(ScalarValues scalars) const;
  // For kinds whose backward call takes no y.
  Uses uses_without_y(const Uses& more) const;
  void complete();
  void validate() const;
  bool operator==(const Mapping&) const = default;

 protected:
  static constexpr auto mapping_fields() {
    return field_list(Field("", &Mapping::direction), Field("x", &Mapping::x),
                      Field("y", &Mapping::y), Field("dy", &Mapping::dy), Field("dx", &Mapping::dx),
                      Field("accumulates", &Mapping::accumulates));
  }
  // For an operation whose y may have other extents than x.
  void validate_gradients() const;
};

}  // namespace glassdnn
