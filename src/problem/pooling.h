#pragma once

#include "problem/mapping.h"

namespace glassdnn {

// Pooling over 1 to 3 spatial axes. A maximum's gradient goes to the window's first largest value.
struct Pooling : Mapping {
  static constexpr std::string_view kName = "pooling";
  enum Factor { kDyFactor = kDx + 1, kXFactor, kTerm };
  enum class Mode : uint8_t { kMaximum, kAverageWithPadding, kAverageWithoutPadding };

  Mode mode = Mode::kMaximum;
  Dims window, stride, pad;
  bool propagates_nan = false;
  // The maximum's gradient also finishes that of a norm of x. It becomes
  // dy_factor * itself + x_factor * x + term, with three dense vectors over the channels.
  bool is_affine = false;

  static constexpr auto fields() {
    return joined(
        mapping_fields(),
        field_list(Field("mode", &Pooling::mode), Field("window", &Pooling::window),
                   Field("stride", &Pooling::stride), Field("pad", &Pooling::pad),
                   Field("nan", &Pooling::propagates_nan), Field("affine", &Pooling::is_affine)));
  }
  Tensor factor() const;
  Uses uses(ScalarValues scalars) const;
  // The extents that x and the window imply. y's spatial ones may be smaller or larger.
  Dims output_dims() const;
  // Whether a window ends past the padding, as when a client rounds y's extents up. No average
  // counts what lies there.
  bool overhangs() const;
  void complete();
  void validate() const;
  bool operator==(const Pooling&) const = default;
};

constexpr std::array<std::string_view, 3> names_of(Pooling::Mode) {
  return {"max", "average_padded", "average"};
}

}  // namespace glassdnn
