// Random attention and recurrent networks.

#include <algorithm>

#include "base/math.h"
#include "tests/random/cases.h"

namespace glassdnn::tests {
namespace {

using enum Attention::Operand;

void draw_window(Dice& dice, Attention& problem) {
  if (dice.chance(0.4)) return;
  problem.right = dice.chance(0.7) ? 0 : dice.integer(-3, problem.keys);
  if (dice.chance(0.3)) problem.left = dice.integer(1, problem.keys + 3);
  problem.bottom_right = dice.chance(0.4);
}

void draw_score_terms(Dice& dice, Attention& problem) {
  const DataType real = compute_type_of(problem.type());
  if (dice.chance(0.25)) {
    Dims dims = problem.score_dims();
    for (const int axis : {0, 1, 2}) {
      if (dice.chance(axis < 2 ? 0.5 : 0.2)) dims[axis] = 1;
    }
    problem.bias = dice.matrices(dice.chance(0.8) ? problem.type() : real, dims);
    if (problem.is_backward() && dice.chance(0.5)) problem.dbias = problem.bias;
  }
  problem.has_slopes = dice.chance(0.05);
  problem.has_sink = !problem.is_backward() && dice.chance(0.05);
  if (dice.chance(0.12)) problem.keep = 0.75;
}

void draw_pages(Dice& dice, Attention& problem) {
  const int64_t page = dice.pick({1, 4, 16, 16, 24, 64, 256});
  const int64_t entries = ceil_div(problem.keys, page), pages = dice.extent(20);
  problem.keys = entries * page;
  for (Tensor* tensor : {&problem.k, &problem.v}) {
    *tensor = dice.matrices(problem.type(), {pages, tensor->dim(1), page, tensor->dim(3)});
  }
  problem.k_pages = problem.v_pages =
      Tensor::channels_first(DataType::kInt32, {problem.batch(), 1, entries, 1});
}

// The heads of a position lie side by side, so that a sample's positions are one run of memory.
void make_ragged(Dice& dice, Attention& problem) {
  const IndexType offsets = dice.pick({IndexType::kInt32, IndexType::kInt64});
  for (const auto operand : {kQ, kK, kV, kO, kStats, kDo, kDq, kDk, kDv}) {
    Tensor& tensor = problem.tensor(operand);
    if (!tensor.present()) continue;
    const int64_t row = tensor.dim(1) * tensor.dim(3);
    tensor = {tensor.type(), tensor.dims(), {tensor.dim(2) * row, tensor.dim(3), row, 1}};
    problem.ragged[operand] = offsets;
  }
}

}  // namespace

Case draw(Dice& dice, Attention problem) {
  using enum DataType;
  const DataType type = dice.chance(0.8) ? dice.pick({kFloat16, kBFloat16}) : dice.real_type();
  const auto head_size = [&] {
    return dice.chance(0.5)   ? dice.pick({64, 128})
           : dice.chance(0.8) ? 8 * dice.integer(1, 32)
                              : dice.integer(1, 300);
  };
  const int64_t batch = dice.extent(3), key_heads = dice.extent(2);
  const int64_t heads = key_heads * dice.pick({1, 1, 1, 2, 3, 8});
  const int64_t queries = dice.chance(0.2) ? dice.integer(1, 4) : dice.extent(150);
  const int64_t size = head_size(), v_size = dice.chance(0.85) ? size : head_size();
  problem.pass = dice.any<Attention::Pass>();
  problem.keys = dice.chance(0.3) ? queries : dice.extent(300);
  problem.q = dice.matrices(type, {batch, heads, queries, size});
  problem.k = dice.matrices(type, {batch, key_heads, problem.keys, size});
  problem.v = dice.matrices(type, {batch, key_heads, problem.keys, v_size});
  problem.o = dice.matrices(type, {batch, heads, queries, v_size});
  if (problem.is_backward() || dice.chance(0.6)) {
    problem.stats = dice.matrices(compute_type_of(type), {batch, heads, queries, 1});
  }
  if (problem.is_backward()) {
    for (const auto& [gradient, of] : {std::pair(kDo, kO), {kDq, kQ}, {kDk, kK}, {kDv, kV}}) {
      problem.tensor(gradient) = dice.matrices(type, problem.tensor(of).dims());
    }
  }
  problem.has_query_lengths = problem.has_key_lengths = dice.chance(0.35);
  if (problem.has_key_lengths && !problem.is_backward() && dice.chance(0.3)) {
    draw_pages(dice, problem);
  } else if (problem.has_key_lengths && queries > 1 && problem.keys > 1 && dice.chance(0.4)) {
    make_ragged(dice, problem);
  }
  draw_window(dice, problem);
  draw_score_terms(dice, problem);
  problem.log2_stats = !problem.is_backward() && problem.stats.present() && dice.chance(0.1);
  if (problem.has_key_lengths && !problem.has_dropout() && dice.chance(0.4)) {
    problem.query_cumulative = dice.any<IndexType>();
    problem.key_cumulative = dice.any<IndexType>();
  }
  return {.problem = problem, .data = dice.chance(0.2) ? Data::kNonFinite : Data::kUsual};
}

Case draw(Dice& dice, Rnn problem) {
  problem.cell = dice.any<Rnn::Cell>();
  problem.pass = dice.pick({Rnn::Pass::kInference, Rnn::Pass::kWeightGradient});
  problem.accumulates = problem.pass == Rnn::Pass::kWeightGradient;
  problem.type = dice.real_type();
  problem.allows_tf32 = problem.type == DataType::kFloat32 && dice.chance(0.5);
  problem.steps = dice.extent(8);
  problem.batch = dice.extent(20);
  problem.hidden = dice.width(100);
  problem.skips_input = dice.chance(0.08);
  problem.inputs = problem.skips_input ? problem.hidden : dice.width(50);
  problem.layers = dice.pick({1, 1, 2, 3});
  problem.bidirectional = dice.chance(0.4);
  problem.order = dice.any<Rnn::Order>();
  problem.ragged = problem.batch > 1 && problem.steps > 1 && dice.chance(0.5);
  if (problem.order == Rnn::Order::kPacked) {
    const int64_t all = problem.steps * problem.batch;
    problem.packed_rows = problem.ragged ? (all + problem.steps) / 2 : all;
  }
  // A ReLU's gradient jumps, so rounding must not reach its kink: see shape_weights().
  if (problem.cell == Rnn::Cell::kRelu) {
    if (problem.skips_input) problem.cell = Rnn::Cell::kTanh;
  } else if (dice.chance(0.3)) {
    problem.bias = dice.any<Rnn::Bias>();
  }
  if (problem.cell == Rnn::Cell::kLstm && problem.hidden > 1 && dice.chance(0.25)) {
    problem.projection = dice.integer(1, problem.hidden - 1);
  }
  if (problem.layers > 1 && dice.chance(0.25)) problem.dropout = 0.25;
  if (dice.chance(0.1)) problem.alignment = size_of(problem.type);
  return {.problem = problem, .scaled = dice.chance(0.2), .reals_only = true};
}

Case draw(Dice& dice, CausalConvolution problem) {
  const DataType type = dice.real_type();
  const Dims dims{dice.extent(6), dice.width(48), dice.width(600)};
  const int64_t taps =
      dice.integer(1, dice.pick<int64_t>({4, 4, 8, 40, CausalConvolution::kMostTaps}));
  problem.direction = dice.any<Direction>();
  if (dice.chance(0.3)) {
    constexpr int kRows = CausalConvolution::kProjections;
    const int64_t projection_taps =
        dice.integer(1, dice.pick<int64_t>({4, 4, CausalConvolution::kMostProjectionTaps}));
    problem.x = Tensor::channels_first(type, {dims[0], dims[1], kRows, dims[2]});
    problem.w = Tensor::channels_first(type, {1, dims[1], taps});
    problem.projection = Tensor::channels_first(type, {1, dims[1], kRows, projection_taps});
  } else {
    const auto layout = dice.pick({Tensor::channels_first, Tensor::channels_last});
    problem.x = layout(type, dims);
    problem.w = layout(type, {1, dims[1], taps});
    problem.silu = dice.chance(0.5);
  }
  if (dice.chance(0.15)) problem.x = problem.x.with_alignment(size_of(type) * dice.pick({1, 2}));
  if (dice.chance(0.15)) problem.w = misaligned(problem.w);
  return {problem};
}

}  // namespace glassdnn::tests
