// The forward pass and the data gradient on mma.sync. Rows are the positions of one stride phase,
// columns are the pixels' channels in one group, and K runs over taps and the source's channels.
#include "cuda/device/launch_order.cuh"
#include "cuda/gemm/sm80/mma_mainloop.cuh"
#include "cuda/gemm/sm80/mma_store.cuh"
#include "cuda/ops/convolution/sm80/mma_window.cuh"

constexpr Pass kPass = Pass(PASS);
// A data gradient with a stride.
constexpr bool kIsSpaced = IS_SPACED;
// The source's channels are a multiple of kTileK, so each step lies within one tap.
constexpr bool kStepsAreWhole = STEPS_ARE_WHOLE;

class WindowReader {
 public:
  using A = Operand<kLeft, true>;
  using B = Operand<kRight, kPass == kForward>;

  // What this thread's place along K adds to its rows and columns.
  struct Step {
    struct {
      u32 offset;
      bool exists;
    } source, filter[B::Tile::kPasses];
    u32 coordinates;
    int channel;  // Of the source, within the group.
  };

  __device__ WindowReader(const Window& window, int group, int first_row, int first_column)
      : window_(window), group_(group), size_k_(window.size_k()) {
    const MmaParameters& p = window.p;
    const auto position = [&](int line) {
      return window.position(existing(first_row + line, p.positions));
    };
    A::Tile::tabulate(
        rows_, [&](int line) { return position(line).source + group * p.source_strides.group; });
    if constexpr (kChecksBounds) {
      A::Tile::tabulate(coordinates_, [&](int line) { return position(line).coordinates; });
    }
#pragma unroll
    for (int index = 0; index < kColumnCount; ++index) {
      const int column =
          kPass == kForward ? B::Tile::line(index) : B::Tile::vector(index) * kVectorElements;
      const u32 loaded = existing(first_column + column, p.pixel_channels);
      columns_[index] =
          pinned(group * p.filter_strides.group +
                 (kPass == kForward ? loaded * p.filter_strides.outer : loaded / kVectorElements));
    }
  }

  __device__ int steps() const { return (size_k_ + kTileK - 1) / kTileK; }

  __device__ Step at(int index) const {
    Step step;
    const int within = A::Tile::vector(0) * kVectorElements;
    const Tap tap = tap_at(index, within);
    const u32 vector = u32(tap.channel) / kVectorElements;
    step.source = {tap.source + vector, exists(index, within)};
    step.coordinates = tap.coordinates;
    step.channel = tap.channel;
#pragma unroll
    for (int pass = 0; pass < B::Tile::kPasses; ++pass) {
      if constexpr (kPass == kForward) {
        step.filter[pass] = {tap.filter + vector, step.source.exists};
      } else {
        const Tap line = tap_at(index, B::Tile::line(pass));
        step.filter[pass] = {line.filter + line.channel * window_.p.filter_strides.outer,
                             exists(index, B::Tile::line(pass))};
      }
    }
    return step;
  }

  __device__ VectorSource a(const Step& step, int pass, int) const {
    const bool inside = window_.source_contains(coordinates_[pass] + step.coordinates);
    return {static_cast<const Vector128*>(window_.p.source) + (rows_[pass] + step.source.offset),
            step.source.exists && inside};
  }

  __device__ VectorSource b(const Step& step, int pass, int panel) const {
    const u32 offset = columns_[kPass == kForward ? pass : panel] + step.filter[pass].offset;
    return {static_cast<const Vector128*>(window_.p.filter) + offset, step.filter[pass].exists};
  }

  __device__ Prologue prologue(const Step& step) const {
    return {window_.p.prologue, group_ * int(window_.p.source_channels.value) + step.channel};
  }

 private:
  static_assert(A::Tile::kPanels == 1);
  static constexpr int kColumnCount = kPass == kForward ? B::Tile::kPasses : B::Tile::kPanels;

  __device__ bool exists(int step, int within) const {
    return kStepsAreWhole || step * kTileK + within < size_k_;
  }

  __device__ Tap tap_at(int step, int within) const {
    if constexpr (!kStepsAreWhole) return window_.tap(step * kTileK + within);
    Tap tap = window_.tap(step * kTileK);
    tap.channel += within;
    return tap;
  }

  const Window& window_;
  int group_;
  int size_k_;
  u32 rows_[A::Tile::kPasses];
  u32 coordinates_[A::Tile::kPasses] = {};
  u32 columns_[kColumnCount];
};

extern "C" __global__ void __launch_bounds__(kThreads, kConfig.resident_blocks)
    mma_convolution(const __grid_constant__ MmaParameters p) {
  int block = blockIdx.x;
  const int first_column = p.column_tiles.divmod(block) * kColumns;
  const int group = p.groups.divmod(block);
  const int part = block;
  Window window(p);
  if constexpr (kIsSpaced) {
    // The phase changes after each run of row tiles.
    const int in_run = p.row_tiles.divmod(block);
#pragma unroll
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      int rotated = p.axes[axis].phases.divmod(block) + p.phase_rotations[axis];
      window.phases[axis] = p.axes[axis].phase(p.axes[axis].phases.divmod(rotated));
    }
    block = block * p.row_tiles.value + in_run;
  }
  const int first_row = block * kRows;
  const WindowReader reader(window, group, first_row, first_column);

  Accumulators acc = {};
  wait_for_prior_kernels();
  if (!kIsSpaced || reader.steps() > 0) Mainloop(reader, acc).run(reader.steps());

  store_tile(
      acc, Epilogue(p.epilogue),
      [&](int row) {
        const Position position = window.position<kIsSpaced>(first_row + row);
        return first_row + row < p.positions && position.has_pixel ? int(position.pixel) : kNoPixel;
      },
      [&](int vector) {
        const int column = first_column + vector * kVectorElements;
        return VectorPlace{column < p.pixel_channels ? 0 : kNoPixel,
                           group * p.pixel_channels + column};
      },
      {part, group * p.pixel_channels + first_column,
       min(p.pixel_channels - first_column, kColumns)});
}
