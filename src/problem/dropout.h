#pragma once

#include "problem/mapping.h"

namespace glassdnn {

// What the caller's states buffer holds, on the device, aligned to 8 bytes.
struct DropoutState {
  uint64_t seed = 0;
  uint64_t calls = 0;  // Each forward pass uses this value, then adds 1.
  // For engines. It is zero between passes.
  std::array<uint32_t, 12> scratch{};

  static Tensor words() {
    return Tensor::channels_first(DataType::kInt32, {sizeof(DropoutState) / sizeof(int32_t)});
  }
};

// y = x * scale() where an element is kept, and exactly 0 elsewhere. Backward is the same with
// the gradients: x stands for dy and y for dx. y may be x itself.
//
// Elements are numbered row-major over x's extents, whatever the strides. Element e is kept if bit
// e % 8 of the mask's byte e / 8 is set. Backward reads the mask, and has no state. Forward writes
// all mask_bytes() of it, at any alignment, with the bits past the last element clear:
//   group = e / 8
//   words = Philox4x32-10(counter = {group low, group high, calls low, calls high},
//                         key = {seed low, seed high})
//   draw  = (words[e % 8 / 2] >> 16 * (e % 2)) & 0xffff
//   kept  = draw >= threshold()
// A Philox round, with the 64-bit products p = 0xD2511F53 * c[0] and q = 0xCD9E8D57 * c[2], is
//   c = {high(q) ^ c[1] ^ key[0], low(q), high(p) ^ c[3] ^ key[1], low(p)},
// after which the key grows by {0x9E3779B9, 0xBB67AE85}. A counter and key of zeros give
// 6627e8d5 e169c58d bc57ac4c 9b00dbd8.
struct Dropout {
  static constexpr std::string_view kName = "dropout";
  enum Operand { kX, kY, kMask, kState };

  Direction direction = Direction::kForward;
  Tensor x, y;
  double probability = 0.5;  // Of dropping.

  static constexpr auto fields() {
    return field_list(Field("", &Dropout::direction), Field("x", &Dropout::x),
                      Field("y", &Dropout::y), Field("p", &Dropout::probability));
  }
  // From 0 to 65536.
  uint32_t threshold() const;
  // The product is formed in the compute type, from this rounded to that type.
  double scale() const { return probability < 1 ? 1 / (1 - probability) : 0; }
  int64_t mask_bytes() const { return (x.elements() + 7) / 8; }
  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const Dropout&) const = default;
};

}  // namespace glassdnn
