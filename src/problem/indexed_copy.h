#pragma once

#include "problem/fields.h"

namespace glassdnn {

// A copy whose addresses come from integers on the device. x and y have one type, and the arrays
// of integers any integer type and strides.
//
// Ragged: x and y have equal extents. Entry b of the ragged one starts at element offsets[b] *
//   multiplier, and its stride on axis 0 is ignored. The entry ends on sequence_axis() at the first
//   position that would start where the next entry does, or later. `unpack` reads a ragged x, and
//   gives y zeros past that end. `pack` writes a ragged y up to that end.
// Pages: y[b, h, s, d] = x[table[b, 0, s / x's extent, 0], h, s % x's extent, d]. It is 0 where s
//   is not below lengths[b], and where the table or x has no such entry.
struct IndexedCopy {
  static constexpr std::string_view kName = "indexed_copy";
  enum class Mode : uint8_t { kUnpack, kPack, kPages };
  enum Operand { kX, kY, kOffsets, kTable, kLengths };

  Mode mode = Mode::kUnpack;
  Tensor x, y;
  Tensor offsets;
  int64_t multiplier = 1;
  Tensor table, lengths;

  static constexpr auto fields() {
    using Self = IndexedCopy;
    return field_list(Field("", &Self::mode), Field("x", &Self::x), Field("y", &Self::y),
                      Field("offsets", &Self::offsets), Field("multiplier", &Self::multiplier),
                      Field("table", &Self::table), Field("lengths", &Self::lengths));
  }
  const Tensor& ragged() const { return mode == Mode::kPack ? y : x; }
  // Of the ragged tensor's last two axes, the one with the larger stride. Never axis 0.
  int sequence_axis() const;
  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const IndexedCopy&) const = default;
};

constexpr std::array<std::string_view, 3> names_of(IndexedCopy::Mode) {
  return {"unpack", "pack", "pages"};
}

}  // namespace glassdnn
