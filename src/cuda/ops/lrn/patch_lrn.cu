// LRN of dense tensors, on the skeleton of patch.cuh. The channels are a plane's rows, or its
// columns if they are last. Each window is summed afresh: a running sum would cancel after a large
// value. Macros: THREE_QUARTERS (the power is 0.75).
#include "cuda/device/launch_order.cuh"
#include "cuda/device/patch.cuh"
#include "cuda/device/quick_exp2.cuh"
#include "cuda/ops/lrn/local_norm.h"
#include "cuda/walk/mapping_operands.h"

using namespace glassdnn::cuda::lrn;

__device__ inline float add(float a, float b) { return a + b; }

// d^-power and 1 / d, from two or three special-function instructions. d is never subnormal.
struct Powers {
  float factor, inverse;

  __device__ Powers(float d, float power) {
    if constexpr (THREE_QUARTERS) {
      float root, fourth_root;
      asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(d));
      asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(fourth_root) : "f"(root));
      factor = root * fourth_root;
      inverse = root * root;
    } else {
      float logarithm;
      asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(logarithm) : "f"(d));
      factor = quick_exp2(-power * logarithm);
      asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(d));
    }
  }
};

extern "C" __global__ void __launch_bounds__(kPatchThreads, BLOCKS)
    patch_lrn(const MappingOperands op, const PatchGrid grid, const PlaneShapes shapes,
              const NormConstants<float> constants) {
  constexpr Span kOwnRows = kDown.own_inputs();
  constexpr Span kOwnColumns = kAcross.own_inputs();
  const int thread = blockIdx.x * kPatchThreads + threadIdx.x;
  const Spot spot(grid, thread);
  const auto corner = [&](void* tensor, PlaneShape shape) {
    return Corner(tensor, shape, spot, kOwnRows, kOwnColumns);
  };
  wait_for_prior_kernels();
  if (thread >= grid.threads) return;

  const Inputs x(corner(op.x, shapes.x), 0);
  const auto powers = [&](int r, int c) {
    const float energy = fold_window<add>(r, c, [&](int i, int j) { return x(i, j) * x(i, j); });
    return Powers(constants.bias + constants.scale * energy, constants.power);
  };
#if FORWARD
  store_patch<kOwnRows, kOwnColumns, INPUT_VECTOR>(
      corner(op.y, shapes.output), op.blend,
      [&](int r, int c, int /*lane*/) { return x(r, c) * powers(r, c).factor; });
#else
  const Gradients dy(corner(op.dy, shapes.output), 0);
  float direct[kOwnRows.size()][kOwnColumns.size()];
  float shares[kOwnRows.size()][kOwnColumns.size()] = {};
  for_each_cell(kRows, kColumns, [&](int r, int c) {
    const Powers of_window = powers(r, c);
    const float scaled = dy(r, c) * of_window.factor;
    if (kOwnRows.holds(r) && kOwnColumns.holds(c)) direct[r][c] = scaled;
    const float share = scaled * (x(r, c) * of_window.inverse);
    for_each_cell(kDown.inputs_of(r), kAcross.inputs_of(c), [&](int i, int j) {
      if (kOwnRows.holds(i) && kOwnColumns.holds(j)) shares[i][j] += share;
    });
  });
  const float slope = 2 * constants.scale * constants.power;
  store_patch<kOwnRows, kOwnColumns, INPUT_VECTOR>(
      corner(op.dx, shapes.dx), op.blend,
      [&](int r, int c, int /*lane*/) { return direct[r][c] - slope * x(r, c) * shares[r][c]; });
#endif
}
