// Shared by host and device code.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda::convolution {

// What the few-channel kernels learn at run time.
struct FewChannelsParameters {
  const void* x;
  unsigned x_elements;
  int height, width;
  int pad_top, pad_left;
  int output_height, output_width;
  int filters;
  int tiles;
  Divisor tiles_across, tiles_down;
};

// What they are compiled for, and the layout of shared memory that follows from it.
//
// A block works on one tile of output pixels at a time. The tile's patch is the part of x that its
// windows cover. One row of a window is a run of consecutive elements of a patch row. A word is two
// elements, and a vector is eight.
struct FewChannelsLayout {
  // A strip is the pixels of one tile row that a warp multiplies at once.
  static constexpr int kStripPixels = 16;
  // How many halves of strips early the forward pass loads its epilogue's terms.
  static constexpr int kStepsAhead = 3;
  // A block writes its filter gradient in slices of this many filters.
  static constexpr int kSliceFilters = 16;

  int channels, filter_height, filter_width, row_stride, column_stride;
  int tile_height, tile_width;
  int stages;  // Tiles that a block can have on their way from global memory, or in use.
  int block_filters;
  // Teams take a tile's strips in turn. A team's warps share out the filters in the forward pass,
  // and the window's words in the filter gradient.
  int teams, team_warps;

  GLASSDNN_SHARED static constexpr int pieces(int whole, int piece) {
    return (whole + piece - 1) / piece;
  }

  GLASSDNN_SHARED constexpr int warps() const { return teams * team_warps; }
  GLASSDNN_SHARED constexpr int tile_pixels() const { return tile_height * tile_width; }
  GLASSDNN_SHARED constexpr int run() const { return filter_width * channels; }
  GLASSDNN_SHARED constexpr int run_words() const { return pieces(run(), 2); }
  GLASSDNN_SHARED constexpr int run_vectors() const { return pieces(run(), 8); }
  GLASSDNN_SHARED constexpr int window_elements() const { return filter_height * run(); }
  GLASSDNN_SHARED constexpr int window_words() const { return filter_height * run_words(); }
  // Elements from one pixel's run to the next pixel's.
  GLASSDNN_SHARED constexpr int step() const { return column_stride * channels; }

  GLASSDNN_SHARED constexpr int patch_rows() const {
    return (tile_height - 1) * row_stride + filter_height;
  }
  GLASSDNN_SHARED constexpr int row_words() const {
    return pieces((tile_width - 1) * step() + run(), 2);
  }
  // With an odd step, every other run would start inside a word. Those read a second copy of the
  // patch, which starts one element later.
  GLASSDNN_SHARED constexpr int copies() const { return 1 + step() % 2; }
  // In words. There is room to read the last run's last vector whole, and where eight consecutive
  // words of four pixels' windows straddle two rows, the two parts fall in different banks.
  GLASSDNN_SHARED constexpr int row_pitch() const {
    const int least = pieces((tile_width - 1) * step(), 2) + 4 * run_vectors();
    const int spread = 3 * step() / 2;
    for (int pitch = least; pitch < least + 32; ++pitch) {
      const int gap = (pitch - run_words()) % 32;
      if (gap >= spread && gap <= 24 - spread) return pitch;
    }
    return least;
  }
  // In words. The copies lie half of the banks apart.
  GLASSDNN_SHARED constexpr int copy_pitch() const {
    return pieces(patch_rows() * row_pitch(), 32) * 32 + 16;
  }
  GLASSDNN_SHARED constexpr int patch_bytes() const {
    return pieces(copies() * copy_pitch() * 4, 128) * 128;
  }

  // Pixels of whole vectors arrive in place, so a raw patch is used as it is.
  GLASSDNN_SHARED constexpr bool unpacks() const { return channels % 8 != 0; }
  // A raw row is the aligned vectors of x around a patch row, which may start at any of 8 elements.
  GLASSDNN_SHARED constexpr int raw_row_vectors() const {
    if (!unpacks()) return row_pitch() / 4;
    return pieces(7 + 2 * row_words() + copies() - 1, 8);
  }
  GLASSDNN_SHARED constexpr int raw_bytes() const {
    return pieces(patch_rows() * raw_row_vectors() * 16, 128) * 128;
  }

  // `stages` raw patches, and two patches to unpack them into.
  GLASSDNN_SHARED constexpr int input_bytes() const {
    return stages * raw_bytes() + (unpacks() ? 2 * patch_bytes() : 0);
  }
  // At the start, the filters follow the raw patches. At the end, the lanes' totals meet.
  GLASSDNN_SHARED constexpr int forward_bytes() const {
    const int at_start = stages * raw_bytes() + block_filters * window_elements() * 2;
    const int at_end = 4 * teams * block_filters * 4;
    const int outside = at_start > at_end ? at_start : at_end;
    return outside > input_bytes() ? outside : input_bytes();
  }

  // Groups of eight words that each warp of the filter gradient sums.
  GLASSDNN_SHARED constexpr int warp_octets() const {
    return pieces(window_words(), 8 * team_warps);
  }
  GLASSDNN_SHARED constexpr int dy_bytes() const { return tile_pixels() * block_filters * 2; }
  // `stages` tiles of dy follow the input. At the end, slices take the place of everything.
  GLASSDNN_SHARED constexpr int filter_gradient_bytes() const {
    const int in_loop = input_bytes() + stages * dy_bytes();
    const int at_end = teams * kSliceFilters * window_elements() * 4;
    return at_end > in_loop ? at_end : in_loop;
  }
};

}  // namespace glassdnn::cuda::convolution
