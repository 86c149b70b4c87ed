#pragma once

#include <initializer_list>

#include "tests/support/case.h"
#include "tests/support/reference.h"

namespace glassdnn::tests {

// Sizes that the reference solves in a millisecond, in a tenth of a second, or never.
enum class Size : uint8_t { kSmall, kMedium, kHuge };

// The choices that make up one random case.
//
// Most cases are tidy: their tensors are dense, aligned and in one order, as tuned engines like
// them. In the others, any tensor may have its own order, gaps or a poor alignment.
//
// Draw in separate statements or inside braces: compilers order a call's arguments differently, and
// a seed must mean the same case everywhere.
class Dice {
 public:
  Dice(uint64_t seed, Size size);

  // From `least` to `most`.
  int64_t integer(int64_t least, int64_t most);
  bool chance(double probability);
  template <class Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[integer(0, std::ssize(values) - 1)];
  }
  template <class Enum>
  Enum any() {
    return static_cast<Enum>(integer(0, std::ssize(names_of(Enum{})) - 1));
  }

  // From 1 to about `most`, which larger sizes raise. Many lie on or beside a tile's edge.
  int64_t extent(int64_t most);
  // The same, but in tidy cases usually a multiple of 8.
  int64_t width(int64_t most);
  // A window's extent, stride or padding: `usual`, but now and then anything for huge sizes.
  int64_t stretched(int64_t usual);
  // Batch, channels and `axes` spatial extents.
  Dims image(int64_t axes);
  // Each extent stays, or becomes 1.
  Dims broadcast(const Dims& dims);

  DataType real_type();
  Tensor tensor(DataType type, const Dims& dims);
  // Its rows lie along the last axis, or if `transposed` along the one before it.
  Tensor matrices(DataType type, const Dims& dims, bool transposed = false);
  Tensor like(const Tensor& model) { return tensor(model.type(), model.dims()); }

 private:
  int64_t logarithmic(int64_t most);
  // `order` lists the axes from the outermost.
  Tensor laid_out(DataType type, const Dims& dims, Dims order);

  Random random_;
  Size size_;
  bool is_tidy_, is_channels_last_;
};

}  // namespace glassdnn::tests
