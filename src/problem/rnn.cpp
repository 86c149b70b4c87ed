#include "problem/rnn.h"

#include <algorithm>
#include <bit>
#include <climits>

#include "base/error.h"
#include "base/math.h"
#include "problem/dropout.h"
#include "problem/rnn_layout.h"

namespace glassdnn {
namespace {

void require_extent(std::string_view name, int64_t value) {
  GLASSDNN_REQUIRE(value >= 1 && value <= INT_MAX, "the {} is {}, but must be between 1 and {}",
                   name, value, INT_MAX);
}

// Kernels number rows and columns in 32 bits, and all sizes in bytes must fit 63.
void require_addressable(const Rnn& problem) {
  const int64_t rows = problem.steps * problem.batch;
  const int64_t columns = std::max(problem.inputs, problem.saved_values() * problem.hidden);
  const double elements = static_cast<double>(problem.sweeps()) * static_cast<double>(columns) *
                          static_cast<double>(rows + columns);
  if (rows > INT_MAX || columns > INT_MAX / 2 || elements > 0x1p56) {
    fail(Status::kNotSupported,
         "{} steps of {} sequences through {} layers of {} units are too much to address",
         problem.steps, problem.batch, problem.layers, problem.hidden);
  }
}

int64_t matrix_bytes(const Rnn& problem, int64_t columns) {
  return round_up(problem.rows() * columns * size_of(problem.type), kFullAlignment);
}

bool has_input_bias(const Rnn& problem) {
  return problem.bias == Rnn::Bias::kInput || problem.bias == Rnn::Bias::kBoth;
}

bool has_recurrent_bias(const Rnn& problem) {
  return problem.bias == Rnn::Bias::kRecurrent || problem.bias == Rnn::Bias::kBoth;
}

}  // namespace

void Rnn::complete() {
  if (inputs == 0) inputs = hidden;
  if (order == Order::kPacked && !ragged && steps <= INT_MAX && batch <= INT_MAX) {
    packed_rows = steps * batch;
  }
}

void Rnn::validate() const {
  if (is_integer(type) || size_of(type) < 2) {
    fail(Status::kUnsupportedDataType, "an RNN cannot be of type {}", name_of(type));
  }
  require_extent("number of steps", steps);
  require_extent("batch size", batch);
  require_extent("input size", inputs);
  require_extent("hidden size", hidden);
  require_extent("number of layers", layers);
  require_addressable(*this);
  GLASSDNN_REQUIRE(projection >= 0 && projection < hidden,
                   "the projection size is {}, but must be below the hidden size, {}", projection,
                   hidden);
  if (cell != Cell::kLstm && (projection != 0 || clips)) {
    fail(Status::kNotSupported, "the cell is {}, but only an LSTM can {}", name_of(cell),
         clips ? "clip" : "have a projection");
  }
  GLASSDNN_REQUIRE(!skips_input || inputs == hidden,
                   "the input size is {}, but skipping the input needs the hidden size, {}", inputs,
                   hidden);
  const int64_t most_rows = order == Order::kPacked ? steps * batch : 0;
  GLASSDNN_REQUIRE(packed_rows <= most_rows && packed_rows >= (ragged ? 0 : most_rows),
                   "{} packed rows do not suit {} steps of {} {} sequences", packed_rows, steps,
                   batch, name_of(order));
  GLASSDNN_REQUIRE(dropout >= 0 && dropout <= 1, "dropout is {}, but must be between 0 and 1",
                   dropout);
  GLASSDNN_REQUIRE(lower_clip <= upper_clip, "the clip's bounds, {} and {}, are not in order",
                   lower_clip, upper_clip);
  GLASSDNN_REQUIRE(!accumulates || pass == Pass::kWeightGradient,
                   "the pass is {}, but only the weight gradient accumulates", name_of(pass));
  GLASSDNN_REQUIRE(alignment >= size_of(type) && alignment <= kFullAlignment &&
                       std::has_single_bit(static_cast<uint64_t>(alignment)),
                   "the alignment is {}, but must be a power of two from {} to {}", alignment,
                   size_of(type), kFullAlignment);
}

RnnWeights::RnnWeights(const Rnn& problem) : directions_(problem.directions()) {
  const int64_t units = problem.gates() * problem.hidden;
  first_input_ = problem.skips_input ? 0 : units * problem.inputs;
  input_ = units * problem.outputs();
  recurrent_ = units * problem.state_size();
  projection_ = problem.projection * problem.hidden;
  input_bias_ = has_input_bias(problem) ? units : 0;
  recurrent_bias_ = has_recurrent_bias(problem) ? units : 0;
  biases_start_ = matrices_before(problem.sweeps());
  elements_ = biases_start_ + problem.sweeps() * (input_bias_ + recurrent_bias_);
  bytes_ = elements_ * size_of(problem.type);
}

RnnWeights::Offsets RnnWeights::of(int64_t sweep) const {
  const auto part = [](int64_t start, int64_t count) {
    return count == 0 ? std::nullopt : std::optional(start);
  };
  const int64_t input = sweep < directions_ ? first_input_ : input_;
  const int64_t matrices = matrices_before(sweep);
  const int64_t biases = biases_start_ + sweep * (input_bias_ + recurrent_bias_);
  return {.input = part(matrices, input),
          .recurrent = matrices + input,
          .projection = part(matrices + input + recurrent_, projection_),
          .input_bias = part(biases, input_bias_),
          .recurrent_bias = part(biases + input_bias_, recurrent_bias_)};
}

int64_t RnnWeights::matrices_before(int64_t sweep) const {
  const int64_t in_first_layer = std::min(sweep, directions_);
  return in_first_layer * first_input_ + (sweep - in_first_layer) * input_ +
         sweep * (recurrent_ + projection_);
}

RnnReserve::RnnReserve(const Rnn& problem)
    : sweeps_(problem.sweeps()),
      layers_(problem.layers),
      keeps_outputs_(problem.cell != Rnn::Cell::kLstm || problem.projection != 0),
      gate_bytes_(matrix_bytes(problem, problem.saved_values() * problem.hidden)),
      state_bytes_(matrix_bytes(problem, problem.projection)),
      output_bytes_(keeps_outputs_ ? matrix_bytes(problem, problem.outputs()) : 0),
      key_bytes_(problem.drops() ? 2 * sizeof(uint64_t) : 0) {}

std::vector<int32_t> length_table(const Rnn& problem, std::span<const int32_t> lengths) {
  std::vector<int32_t> table(lengths.begin(), lengths.end());
  if (problem.order != Rnn::Order::kPacked) return table;
  int32_t row = 0;
  auto running = static_cast<int32_t>(lengths.size());
  for (int64_t step = 0; step < problem.steps; ++step) {
    while (running > 0 && lengths[running - 1] <= step) --running;
    table.push_back(row);
    row += running;
  }
  return table;
}

Uses Rnn::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  const auto dense = [&](const Dims& dims) {
    return dims.product() == 0 ? Tensor()
                               : Tensor::channels_first(type, dims).with_alignment(alignment);
  };
  const Tensor x = dense({rows(), inputs});
  const Tensor y = dense({rows(), outputs()});
  const Tensor h = dense({sweeps(), batch, state_size()});
  const Tensor c = cell == Cell::kLstm ? dense({sweeps(), batch, hidden}) : Tensor();
  const Tensor weights = dense({RnnWeights(*this).elements()});
  return {{kX, "x", x, kInput},
          {kY, "y", y, is_forward() ? kOutput : kInput},
          {kHx, "hx", h, kInput},
          {kHy, "hy", h, kOutput},
          {kCx, "cx", c, kInput},
          {kCy, "cy", c, kOutput},
          {kWeights, "weights", weights, kInput},
          {kDropoutState, "state", drops() ? DropoutState::words() : Tensor(), kBoth},
          {kDx, "dx", x, kOutput},
          {kDy, "dy", y, kInput},
          {kDhx, "dhx", h, kOutput},
          {kDhy, "dhy", h, kInput},
          {kDcx, "dcx", c, kOutput},
          {kDcy, "dcy", c, kInput},
          {kDweights, "dweights", weights, result_role(accumulates)}};
}

}  // namespace glassdnn
