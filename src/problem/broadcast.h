#pragma once

#include "problem/fields.h"

namespace glassdnn {

// Two operations that are each other's gradient. Unless `accumulates`, beta is 0 and y is never
// read.
struct Broadcast {
  enum Operand { kX, kY };
  enum Scalar { kAlpha, kBeta };

  Tensor x, y;
  bool accumulates = false;

  static constexpr auto fields() {
    return field_list(Field("x", &Broadcast::x), Field("y", &Broadcast::y),
                      Field("accumulates", &Broadcast::accumulates));
  }
  Uses uses(ScalarValues scalars) const;
  bool operator==(const Broadcast&) const = default;
};

// y = alpha * x + beta * y, where x repeats along its axes of extent 1.
struct TensorAdd : Broadcast {
  static constexpr std::string_view kName = "add";

  void complete();
  void validate() const;
  bool operator==(const TensorAdd&) const = default;
};

// y[0, c, 0...] = alpha * (x summed over every axis but c) + beta * y. The types may differ.
struct BiasGradient : Broadcast {
  static constexpr std::string_view kName = "bias_gradient";

  void complete();
  void validate() const;
  bool operator==(const BiasGradient&) const = default;
};

// The extents 1 x C x 1... of one value for each of `tensor`'s channels.
Dims per_channel_dims(const Tensor& tensor);

}  // namespace glassdnn
