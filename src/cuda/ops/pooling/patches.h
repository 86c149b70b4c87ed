// The host side of cuda/device/patch.cuh, and what else the dense window engines have in common.
#pragma once

#include <algorithm>
#include <span>

#include "cuda/device/patch_parameters.h"
#include "cuda/ops/pooling/affine_operands.h"
#include "cuda/runtime/kernel_spec.h"
#include "cuda/walk/mapping_operands.h"
#include "cuda/walk/strided_walk.h"
#include "problem/pooling.h"

namespace glassdnn::cuda::pooling {

// Kernels count in 32 bits below this, which leaves room for a halo or an unfilled block.
constexpr int64_t kLargestCount = int64_t{1} << 30;

// The tensors of a Mapping that window kernels touch: backward, y is not one.
class WindowTensors {
 public:
  explicit WindowTensors(const Mapping& problem)
      : forward_(problem.direction == Direction::kForward),
        x_(problem.x),
        dx_(forward_ ? problem.x : problem.dx),
        output_(forward_ ? problem.y : problem.dy) {}

  bool forward() const { return forward_; }
  bool channels_first() const { return all(&Tensor::is_channels_first); }
  bool dense_and_narrow() const {
    return x_.type() != DataType::kFloat64 && (channels_first() || all(&Tensor::is_channels_last));
  }

  // The most elements, in at most `bytes`, that divide `count` and suit the tensors' alignment.
  int widest_input_vector(int bytes, int64_t count) const {
    return widest_vector(std::min({bytes, x_.alignment(), dx_.alignment()}), count);
  }
  int widest_output_vector(int bytes, int64_t count) const {
    return widest_vector(std::min(bytes, output_.alignment()), count);
  }
  int widest_common_vector(int bytes, int64_t count) const {
    return std::min(widest_input_vector(bytes, count), widest_output_vector(bytes, count));
  }

 private:
  bool all(bool (Tensor::*test)() const) const {
    return (x_.*test)() && (dx_.*test)() && (output_.*test)();
  }
  int widest_vector(int bytes, int64_t count) const {
    int elements = std::max(bytes / size_of(x_.type()), 1);
    while (count % elements != 0) elements /= 2;
    return elements;
  }

  bool forward_;
  Tensor x_, dx_, output_;
};

inline MappingOperands window_operands(const Arguments& arguments, bool accumulates) {
  const auto& data = arguments.operands;
  return {data[Mapping::kX], data[Mapping::kY], data[Mapping::kDy], data[Mapping::kDx],
          blend_of<Mapping>(arguments, accumulates)};
}

inline AffineOperands affine_operands(const Arguments& arguments) {
  const auto& data = arguments.operands;
  return {data[Pooling::kDyFactor], data[Pooling::kXFactor], data[Pooling::kTerm]};
}

// A function of a kernel file that has macros for the type, the direction and beta.
inline KernelSpec window_kernel(const std::string& file, const std::string& function,
                                const Mapping& problem) {
  return KernelSpec(file, function)
      .with("ELEMENT", problem.x.type())
      .with("FORWARD", problem.direction == Direction::kForward)
      .with("ACCUMULATES", problem.accumulates);
}

// What a variant asks for: a patch's size, and its widest access.
struct PatchWish {
  int bytes, rows, columns;
};

// A thread's work: the compile-time parameters of a patch kernel.
struct PatchLayout {
  Slide down, across;
  int lanes = 1;
  int input_vector = 1, output_vector = 1;
  bool deep = false;

  bool operator==(const PatchLayout&) const = default;

  // The registers that a patch takes, if its first `owned` columns are loaded
  // `vector_size` at a time.
  int registers(Span rows, Span columns, int owned, int vector_size, DataType type) const {
    const auto words = [&](int elements) { return (elements * lanes * size_of(type) + 3) / 4; };
    const int halo = -columns.begin + std::max(columns.end - owned, 0);
    return rows.size() * (owned / vector_size * words(vector_size) + halo * words(1));
  }

  // The windows that a thread evaluates.
  Span rows(bool forward) const { return forward ? down.own_outputs() : down.near_outputs(); }
  Span columns(bool forward) const {
    return forward ? across.own_outputs() : across.near_outputs();
  }

  // The registers that a thread's loads take: of x if it `reads_x`, and backward of dy.
  int loaded_registers(bool forward, bool reads_x, DataType type) const {
    const int x = registers(down.inputs_of(rows(forward)), across.inputs_of(columns(forward)),
                            across.own_inputs().size(), input_vector, type);
    const int dy = registers(rows(forward), columns(forward), across.count, output_vector, type);
    return (reads_x ? x : 0) + (forward ? 0 : dy);
  }

  // The compiler uses all the registers that it is allowed, so BLOCKS limits it to
  // about those needed.
  KernelSpec define(KernelSpec spec, int registers) const {
    constexpr int kRegisterFile = 65536;
    constexpr int kSpareRegisters = 32;
    spec.with("BLOCKS", std::max(kRegisterFile / kPatchThreads / (registers + kSpareRegisters), 2));
    for (const auto& [axis, slide] : {std::pair("_H", down), std::pair("_W", across)}) {
      const std::string suffix = axis;
      spec.with("WINDOW" + suffix, slide.window)
          .with("STRIDE" + suffix, slide.stride)
          .with("PAD" + suffix, slide.pad)
          .with("COUNT" + suffix, slide.count);
    }
    return spec.with("DEEP", deep)
        .with("LANES", lanes)
        .with("INPUT_VECTOR", input_vector)
        .with("OUTPUT_VECTOR", output_vector);
  }

  // For `planes` results of this shape, of which a thread owns `rows` by `columns`.
  PatchGrid grid(int64_t planes, PlaneShape result, Span rows, Span columns) const {
    const int64_t patch_rows = ceil_div(result.rows, rows.size());
    const int64_t patch_columns = ceil_div(result.columns, columns.size());
    const int vectors = result.depth / lanes;
    int band = deep && down.window > down.stride ? 4 : 1;
    while (patch_rows % band != 0) --band;
    return {Divisor::of(vectors), Divisor::of(band), Divisor::of(patch_columns),
            Divisor::of(patch_rows / band),
            static_cast<int>(planes * patch_rows * patch_columns * vectors)};
  }
};

inline LaunchShape patch_shape(const PatchGrid& grid) {
  return {.grid = {ceil_div(grid.threads, kPatchThreads), 1, 1}, .threads = kPatchThreads};
}

// Offers the variants of `ranking` whose layouts fit and differ.
template <class LayoutOf, class Fits>
Offer offer_patches(std::span<const int> ranking, LayoutOf layout_of, Fits fits) {
  Offer offer;
  std::vector<PatchLayout> seen;
  for (const int variant : ranking) {
    const PatchLayout layout = layout_of(variant);
    if (std::ranges::find(seen, layout) != seen.end() || !fits(layout)) continue;
    seen.push_back(layout);
    offer.variants.push_back({variant});
  }
  if (seen.empty()) offer.declined = "no patch suits the window and the tensor's size";
  return offer;
}

}  // namespace glassdnn::cuda::pooling
