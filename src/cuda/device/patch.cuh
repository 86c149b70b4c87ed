// The skeleton of the pooling and LRN kernels. A thread loads the patch that its few
// windows cover into registers, computes there, and stores its results. Nothing is shared,
// so there is no barrier.
// Macros: those of window_kernel() and PatchLayout in cuda/ops/pooling/patches.h.
#pragma once

#include "cuda/device/packed_vector.cuh"
#include "cuda/device/patch_parameters.h"
#include "cuda/device/strided_index.h"
#include "cuda/device/window_vector.cuh"

using namespace glassdnn::cuda;
using Element = ELEMENT;

// Which patch a thread has. Rows and columns count patches.
struct Spot {
  int plane, row, column, lane;

  __device__ Spot(const PatchGrid& grid, int thread) : lane(0), row(0) {
    if constexpr (DEEP) {
      lane = grid.depth_vectors.divmod(thread) * LANES;
      row = grid.band_rows.divmod(thread);
    }
    column = grid.columns.divmod(thread);
    row += grid.bands.divmod(thread) * (DEEP ? grid.band_rows.value : 1);
    plane = thread;
  }
};

// from + steps * pitch in one instruction. The compiler would chain 64-bit additions.
__device__ inline Element* advance(Element* from, int steps, int pitch) {
  if (steps == 0) return from;
  Element* to;
  asm("mad.wide.s32 %0, %1, %2, %3;"
      : "=l"(to)
      : "r"(pitch), "r"(steps * int(sizeof(Element))), "l"(from));
  return to;
}

// A view of a plane whose origin is the first element that a thread owns.
struct Corner {
  Element* first;
  PlaneShape shape;
  int row, column;

  __device__ Corner(void* tensor, PlaneShape plane, Spot spot, Span own_rows, Span own_columns)
      : shape{plane.rows, plane.columns, DEEP ? plane.depth : 1},
        row(spot.row * own_rows.size()),
        column(spot.column * own_columns.size()) {
    first = static_cast<Element*>(tensor) +
            i64(spot.plane) * (shape.rows * shape.columns * shape.depth) +
            ((row * shape.columns + column) * shape.depth + spot.lane);
  }

  __device__ bool holds(int r, int c) const {
    // Written so that most calls reduce to one comparison with a constant.
    const int end = u32(column + c) < u32(shape.columns) ? shape.rows - row : -0x7FFFFFFF;
    return (r < end) & (r >= 0 || row >= -r);
  }
  __device__ Element* address(int r, int c) const {
    Element* line = advance(first, r, shape.columns * shape.depth);
    return DEEP ? advance(line, c, shape.depth) : line + c;
  }
};

// Unrolls visit(r, c), so that it may index registers.
template <class Visit>
__device__ __forceinline__ void for_each_cell(Span rows, Span columns, Visit visit) {
#pragma unroll
  for (int r = rows.begin; r < rows.end; ++r) {
#pragma unroll
    for (int c = columns.begin; c < columns.end; ++c) visit(r, c);
  }
}

// Part of a plane, in registers and still packed. The first kOwned columns are loaded kVector at a
// time, and the halo around them one by one. kVector divides the plane's width, and is 1 if DEEP
// (channels-last), where a load takes LANES channels instead.
template <Span kRows, Span kColumns, int kOwned, int kVector>
class Patch {
 public:
  // What lies outside the plane reads as `fill`.
  __device__ __forceinline__ Patch(const Corner& corner, float fill) {
    for_each_cell(kRows, {0, kOwned / kVector}, [&](int r, int vector) {
      const int c = vector * kVector;
      if (c >= kColumns.end) return;
      vectors_[r - kRows.begin][vector] =
          load_or<kVector * LANES>(corner.holds(r, c), corner.address(r, c), fill);
    });
    for_each_cell(kRows, kColumns, [&](int r, int c) {
      if (Span{0, kOwned}.holds(c)) return;
      halo_[r - kRows.begin][c - kColumns.begin] =
          load_or<LANES>(corner.holds(r, c), corner.address(r, c), fill);
    });
  }

  __device__ __forceinline__ float operator()(int r, int c, int lane = 0) const {
    if (Span{0, kOwned}.holds(c)) return vectors_[r - kRows.begin][c / kVector][c % kVector + lane];
    return halo_[r - kRows.begin][c - kColumns.begin][lane];
  }

  // Lanes `lane` and `lane + 1` of a 16-bit type.
  __device__ __forceinline__ u32 pair(int r, int c, int lane) const {
    if (Span{0, kOwned}.holds(c)) return vectors_[r - kRows.begin][c].words[lane / 2];
    return halo_[r - kRows.begin][c - kColumns.begin].words[lane / 2];
  }

 private:
  PackedVector<Element, kVector * LANES> vectors_[kRows.size()][kOwned / kVector];
  PackedVector<Element, LANES> halo_[kRows.size()][kColumns.size()];
};

// Blends value(r, c, lane) into the elements that a thread owns, kVector columns at a time.
template <Span kRows, Span kColumns, int kVector, class Value>
__device__ __forceinline__ void store_patch(const Corner& corner, Blend blend, Value value) {
  for_each_cell(kRows, {0, kColumns.size() / kVector}, [&](int r, int vector) {
    const int c = vector * kVector;
    blend_if<kVector * LANES, ACCUMULATES>(
        corner.holds(r, c), corner.address(r, c), blend,
        [&](int i) { return DEEP ? value(r, c, i) : value(r, c + i, 0); });
  });
}

constexpr Slide kDown{WINDOW_H, STRIDE_H, PAD_H, COUNT_H};
constexpr Slide kAcross{WINDOW_W, STRIDE_W, PAD_W, COUNT_W};
// The windows that a thread evaluates.
constexpr Span kRows = FORWARD ? kDown.own_outputs() : kDown.near_outputs();
constexpr Span kColumns = FORWARD ? kAcross.own_outputs() : kAcross.near_outputs();

using Inputs = Patch<kDown.inputs_of(kRows), kAcross.inputs_of(kColumns),
                     kAcross.own_inputs().size(), INPUT_VECTOR>;
using Gradients = Patch<kRows, kColumns, kAcross.count, OUTPUT_VECTOR>;

// Combines value(i, j) over window (r, c), row by row, so that windows which overlap share work.
template <auto kCombine, class Value>
__device__ __forceinline__ auto fold_window(int r, int c, Value value) {
  const Span rows = kDown.inputs_of(r);
  const Span columns = kAcross.inputs_of(c);
  decltype(value(0, 0)) total = 0, line = 0;
  for_each_cell(rows, columns, [&](int i, int j) {
    line = j == columns.begin ? value(i, j) : kCombine(line, value(i, j));
    if (j == columns.end - 1) total = i == rows.begin ? line : kCombine(total, line);
  });
  return total;
}
