// The filter gradient in TF32 on Hopper, where wgmma reads only K-major operands from shared
// memory. K is the pixels, so dy is channels-first and gives the columns, with one segment of K per
// image. The rows are pairs of a tap and a channel: x is channels-last, and passes through
// registers.
//
// An image's last step may reach into the next image of x. It meets zeros in dy there.

#include "cuda/gemm/sm90/hopper_gemm.cuh"
#include "cuda/ops/convolution/sm90/hopper_positions.cuh"

// Reads x through im2col, in panels of one line of channels of one tap. Panels past the filter's
// end repeat the last tap, and the epilogue drops their accumulators.
class WindowLoader {
 public:
  __device__ WindowLoader(const TensorMap& source, const HopperShape& shape, int image_pixels,
                          int row)
      : source_(source), shape_(shape), image_pixels_(image_pixels) {
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      int tap = row / kLine + panel;
      channels_[panel] = kLine * shape.source_blocks.divmod(tap);
      tap = min(tap, shape.taps - 1);
      offsets_of(shape, shape.flips ? shape.taps - 1 - tap : tap, offsets_[panel]);
    }
  }

  template <class Target>
  __device__ void load(Target& stages, int offset, int image, int first_pixel) const {
    const Pixel<AXES> origin = origin_of(shape_, image * image_pixels_ + first_pixel);
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      load_im2col(stages.at(offset + panel * kLine * kLineBytes), source_, channels_[panel], origin,
                  offsets_[panel]);
    }
  }

 private:
  static constexpr int kPanels = kConfig.rows / kLine;

  const TensorMap& source_;
  const HopperShape& shape_;
  int image_pixels_;
  int channels_[kPanels], offsets_[kPanels][AXES];
};

extern "C" __global__ __launch_bounds__(
    kConfig.block().threads(),
    1) void hopper_tf32_filter_gradient(const __grid_constant__ TensorMap source,
                                        const __grid_constant__ TensorMap gradient,
                                        const __grid_constant__ HopperMatmulParameters p,
                                        const __grid_constant__ HopperShape shape, int image_pixels,
                                        const __grid_constant__ EpilogueParameters epilogue,
                                        const __grid_constant__ SkeletonParameters skeleton) {
  run_gemm(source, gradient, p, epilogue, skeleton,
           [&](const Tile& tile) { return WindowLoader(source, shape, image_pixels, tile.row); });
}
