#include <algorithm>
#include <optional>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/softmax/softmax.h"
#include "cuda/walk/teams.h"

namespace glassdnn::cuda::softmax {
namespace {

// What a block aims to hold. From 16 to 64 KB, an H100 is about equally fast.
constexpr int kTileBytes = 32 << 10;
constexpr int kThreads = 256;
constexpr int kWarp = 32;

// A problem whose tensors are all the same dense [outer][length][inner].
struct View {
  int64_t outer, length, inner;
  int element_bytes, inputs;
  int vector_size;  // Elements per access.

  int slot_bytes() const { return vector_size * element_bytes * inputs; }
  // The members of a short row that one thread has registers for.
  int64_t most_short_values() const { return element_bytes == 8 ? 16 : 32; }
  bool is_short() const {
    return inner == 1 && vector_size > 1 && (length % vector_size != 0 || length == vector_size) &&
           length <= kWarp * most_short_values();
  }
};

std::optional<View> view_of(const Softmax& problem) {
  const bool backward = problem.direction == Direction::kBackward;
  const Tensor& y = problem.y;
  int alignment = y.alignment();
  for (const Tensor* other :
       {backward ? &problem.dy : &problem.x, backward ? &problem.dx : &problem.x}) {
    if (other->strides() != y.strides()) return {};
    alignment = std::min(alignment, other->alignment());
  }

  const Dims groups = softmax_groups(problem);
  const int64_t length = y.elements() / groups.product();
  int64_t end = 1;
  int64_t inner = length > 1 ? y.elements() : 1;
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (groups[axis] == y.dim(axis)) continue;
    inner = std::min(inner, y.stride(axis));
    end = std::max(end, y.stride(axis) * y.dim(axis));
  }
  if (y.span() != y.elements() || end != inner * length) return {};

  const int bytes = size_of(y.type());
  const int vector_size = kFullAlignment / bytes;
  const bool has_vectors = alignment == kFullAlignment && (inner == 1 || inner % vector_size == 0);
  return View{y.elements() / end,           length, inner, bytes, backward ? 2 : 1,
              has_vectors ? vector_size : 1};
}

// How held_lines.cu is launched.
struct Schedule {
  SoftmaxLines lines;
  int threads;
  bool splits;  // Two passes, with a table of Partials in between.

  int64_t table_rows(const View& view) const { return splits ? view.outer * view.inner : 0; }
  int64_t shared_bytes(const View& view) const {
    return ceil_div(lines.piece_vectors, lines.team.size) * threads * view.slot_bytes();
  }
};

// With two blocks on an SM, one loads while the other stores.
int64_t most_held_bytes(const DeviceDescription& device) {
  constexpr int kStaticBytes = 10 << 10;
  return device.shared_bytes_per_multiprocessor / 2 - kStaticBytes;
}

Schedule schedule_rows(const View& view, int tile_bytes, const DeviceDescription& device) {
  constexpr int kLineBytes = 128;
  const int64_t vectors = std::max<int64_t>(view.length / view.vector_size, 1);
  const int64_t bytes = vectors * view.slot_bytes();
  const int64_t wanted_pieces = ceil_div(bytes, tile_bytes);
  const int64_t cluster = std::min(kMostClusterBlocks, device.largest_cluster());
  const bool splits = bytes > cluster * most_held_bytes(device);
  const int64_t pieces = splits ? wanted_pieces : std::min(wanted_pieces, cluster);

  // A warp's lanes peel the ends of a row that is not whole vectors.
  const int least = view.length % view.vector_size != 0 ? kWarp : vectors < 8 ? 2 : 4;
  const bool crowded = bytes / pieces > device.shared_bytes_per_multiprocessor / 4;
  const int size = crowded ? kMostSoftmaxThreads
                           : power_of_two_for(ceil_div(bytes / view.inputs * kThreads, tile_bytes),
                                              least, kThreads);
  const int64_t piece_vectors = pieces == 1 ? vectors : round_up(ceil_div(vectors, pieces), kWarp);
  const int alignment = size < kWarp || view.vector_size == 1
                            ? view.vector_size
                            : std::min(size / 2, kLineBytes / view.element_bytes);
  return {{view.outer,
           view.length,
           1,
           {1, size},
           static_cast<int>(pieces),
           static_cast<int>(piece_vectors),
           alignment},
          std::max(size, kThreads / 2),
          splits};
}

Schedule schedule_columns(const View& view, int tile_bytes, const DeviceDescription& device) {
  constexpr int kLeastSegmentBytes = 64;
  constexpr int kFillingThreads = 512;
  const int64_t lines = view.outer * view.inner / view.vector_size;
  const int64_t line_bytes = view.length * view.slot_bytes();
  const int least_spacing =
      power_of_two_for(view.inner / view.vector_size, 1,
                       kLeastSegmentBytes / (view.vector_size * view.element_bytes));
  const bool splits = line_bytes * least_spacing > most_held_bytes(device);

  // Teams are as small as the tile allows, since each column of a vector is merged separately.
  const int threads = line_bytes * least_spacing > tile_bytes ? kThreads : kThreads / 2;
  const int64_t to_fit = ceil_div(line_bytes * threads, tile_bytes * 3 / 2);
  const int64_t to_fill =
      std::min(view.length / 4, int64_t{kFillingThreads} * device.multiprocessors / lines);
  const int size = power_of_two_for(std::max(to_fit, to_fill), 1, threads / least_spacing);
  const int64_t piece_vectors =
      splits ? tile_bytes / least_spacing / view.slot_bytes() : view.length;
  return {{lines,
           view.length,
           view.inner,
           {threads / size, size},
           static_cast<int>(ceil_div(view.length, piece_vectors)),
           static_cast<int>(piece_vectors),
           1},
          threads,
          splits};
}

Schedule schedule_of(const View& view, const DeviceDescription& device) {
  const auto tile_bytes = static_cast<int>(std::min<int64_t>(kTileBytes, most_held_bytes(device)));
  return (view.inner == 1 ? schedule_rows : schedule_columns)(view, tile_bytes, device);
}

Offer offer(const Softmax& problem, const DeviceDescription& device) {
  const std::optional<View> view = view_of(problem);
  if (!view)
    return Offer::decline(
        "the tensors are not dense in one order, with the normalized axes adjacent");
  const Schedule schedule = schedule_of(*view, device);
  const int64_t partial_bytes = int64_t{2} * size_of(compute_type_of(problem.x.type()));
  return Offer::only(schedule.table_rows(*view) * schedule.lines.pieces * partial_bytes);
}

Launcher prepare_short_rows(const Softmax& problem, const View& view, Gpu& gpu) {
  constexpr int kFillingBlocks = 4;
  const int lanes = power_of_two_for(ceil_div(view.length, view.most_short_values()), 1, kWarp);
  const int64_t values = ceil_div(view.length, lanes);
  const Kernel kernel =
      gpu.load(softmax_kernel("short_rows.cu", "softmax_short_rows", problem)
                   .with("ACCUMULATES", problem.accumulates)
                   .with("LANES", lanes)
                   .with("VALUES", values <= 4 ? round_up(values, 2) : round_up(values, 8)));

  // These blocks have half the threads of the others, and hold half as much.
  const int64_t row_bytes = view.length * view.element_bytes * view.inputs;
  const int64_t unit = std::max(kShortRowThreads / lanes, view.vector_size);
  const int64_t rows = std::min(kTileBytes / 2 / row_bytes,
                                view.outer / kFillingBlocks / gpu.description().multiprocessors);
  const ShortRows shape{view.outer, static_cast<int>(view.length),
                        static_cast<int>(std::max(rows / unit * unit, unit))};
  const LaunchShape launch{.grid = {ceil_div(view.outer, shape.tile_rows), 1, 1},
                           .threads = kShortRowThreads,
                           .shared_bytes = static_cast<int>(shape.tile_rows * row_bytes)};
  return [=](const Arguments& arguments) {
    kernel.launch(launch, arguments.stream, softmax_operands(problem, arguments), shape);
  };
}

Launcher prepare_held_lines(const Softmax& problem, const View& view, Gpu& gpu) {
  const Schedule schedule = schedule_of(view, gpu.description());
  const SoftmaxLines& lines = schedule.lines;
  const KernelSpec spec = softmax_kernel("held_lines.cu", "softmax_held_lines", problem)
                              .with("ACCUMULATES", problem.accumulates)
                              .with("VECTOR", view.vector_size)
                              .with("COLUMNS", view.inner > 1);
  const Kernel kernel = gpu.load(spec);
  const LaunchShape launch{
      .grid = {ceil_div(lines.lines, schedule.threads / lines.team.size) * lines.pieces, 1, 1},
      .threads = schedule.threads,
      .shared_bytes = static_cast<int>(schedule.shared_bytes(view)),
      .cluster = schedule.splits ? 1 : lines.pieces};
  const auto run = [=](SoftmaxStage stage, const Arguments& arguments) {
    kernel.launch(launch, arguments.stream, softmax_operands(problem, arguments), lines, stage,
                  arguments.workspace);
  };
  if (!schedule.splits)
    return [=](const Arguments& arguments) { run(SoftmaxStage::kWhole, arguments); };

  const Kernel merge = gpu.load(spec.sibling("softmax_merge_pieces"));
  const PieceTable table = piece_table(schedule.table_rows(view), lines.pieces);
  return [=](const Arguments& arguments) {
    run(SoftmaxStage::kMeasure, arguments);
    merge.launch(merging_shape(table), arguments.stream, arguments.workspace, table);
    run(SoftmaxStage::kFinish, arguments);
  };
}

Launcher prepare(const Softmax& problem, int /*variant*/, Gpu& gpu) {
  const View view = view_of(problem).value_or(View{});
  return (view.is_short() ? prepare_short_rows : prepare_held_lines)(problem, view, gpu);
}

}  // namespace

const Engine& dense_softmax() {
  static const GpuEngine<Softmax> kEngine({2, "dense_softmax", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::softmax
