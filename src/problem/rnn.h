#pragma once

#include "problem/fields.h"

namespace glassdnn {

// One pass of a stack of recurrent layers over a batch of sequences.
//
// A sweep is one layer in one direction, numbered layer * directions() + direction. Direction 1
// walks each sequence from its own last step to its first. With a = W x + b_w and r = R h + b_r,
// each cut into gates() parts:
//   ReLU, tanh  h' = f(a + r)
//   LSTM        i, f, g, o = sigmoid, sigmoid, tanh, sigmoid of a + r
//               c' = clip(f c + i g),  h' = o tanh(c'), times the projection if there is one
//   GRU         s, z = sigmoid of a + r;  n = tanh(a_n + s r_n);  h' = (1 - z) n + z h
// A layer's input is the output of the one below, direction 0 then 1 in each row. In training it
// goes through dropout, whose mask is that of a Dropout problem over [layers - 1][rows][width].
//
// x, y and their gradients are dense matrices with rows() rows. States are dense, as
// [sweep][batch][state_size() or hidden]; a null one is zero as an input and skipped as an output.
// A sequence of length 0 passes its states through. Rows past a sequence's end are never used; y
// gets kPadding there, and dx zero.
//
// Training         also fills the reserve space, which only the same device can read.
// DataGradient     gives dx, dhx and dcx, and turns the reserve space into the gates' gradients.
// WeightGradient   then gives the weights' gradient, or adds to it if `accumulates`.
//
// rnn_layout.h places the weights and the reserve space.
struct Rnn {
  static constexpr std::string_view kName = "rnn";
  enum class Pass : uint8_t { kInference, kTraining, kDataGradient, kWeightGradient };
  enum class Cell : uint8_t { kRelu, kTanh, kLstm, kGru };
  enum class Bias : uint8_t { kNone, kInput, kBoth, kRecurrent };
  // Sequence b's step t is in row t * batch + b, in row first_rows[t] + b, or in row b * steps + t.
  enum class Order : uint8_t { kStepMajor, kPacked, kBatchMajor };
  enum Operand {
    kX,
    kY,
    kHx,
    kHy,
    kCx,
    kCy,
    kWeights,
    kDx,
    kDy,
    kDhx,
    kDhy,
    kDcx,
    kDcy,
    kDweights,
    kDropoutState,
    kReserve,  // Aligned to kFullAlignment.
    // If `ragged`: `batch` lengths, then if packed `steps` first rows, as int32 on the device.
    kLengths,
  };
  enum Scalar { kPadding };

  Cell cell = Cell::kLstm;
  Pass pass = Pass::kInference;
  DataType type = DataType::kFloat32;
  int64_t steps = 0, batch = 0, inputs = 0, hidden = 0;
  int64_t projection = 0;  // LSTM only. 0 for none.
  int64_t layers = 1;
  bool bidirectional = false;
  Bias bias = Bias::kBoth;
  // The first layer has no W: x, of `hidden` columns, goes to every gate.
  bool skips_input = false;
  Order order = Order::kStepMajor;
  // Some sequence is shorter than `steps`. Packed ones are sorted, the longest first.
  bool ragged = false;
  int64_t packed_rows = 0;  // The sum of the lengths, if packed.
  double dropout = 0;
  // LSTM only. The gradient is zero where a bound took effect, and NaN stays NaN.
  bool clips = false;
  double lower_clip = 0, upper_clip = 0;
  bool allows_tf32 = false;
  bool accumulates = false;
  // What the pointers to sequences, states and weights are all multiples of, in bytes.
  int64_t alignment = kFullAlignment;

  static constexpr auto fields() {
    return field_list(Field("", &Rnn::pass), Field("cell", &Rnn::cell), Field("type", &Rnn::type),
                      Field("steps", &Rnn::steps), Field("batch", &Rnn::batch),
                      Field("inputs", &Rnn::inputs), Field("hidden", &Rnn::hidden),
                      Field("projection", &Rnn::projection), Field("layers", &Rnn::layers),
                      Field("bidirectional", &Rnn::bidirectional), Field("bias", &Rnn::bias),
                      Field("skips_input", &Rnn::skips_input), Field("order", &Rnn::order),
                      Field("ragged", &Rnn::ragged), Field("rows", &Rnn::packed_rows),
                      Field("dropout", &Rnn::dropout), Field("clips", &Rnn::clips),
                      Field("lower", &Rnn::lower_clip), Field("upper", &Rnn::upper_clip),
                      Field("tf32", &Rnn::allows_tf32), Field("accumulates", &Rnn::accumulates),
                      Field("alignment", &Rnn::alignment));
  }
  bool is_forward() const { return pass == Pass::kInference || pass == Pass::kTraining; }
  int gates() const { return cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1; }
  // The values that training keeps for each unit and step.
  int saved_values() const { return gates() == 1 ? 1 : gates() + 1; }
  int directions() const { return bidirectional ? 2 : 1; }
  int64_t sweeps() const { return layers * directions(); }
  int64_t rows() const { return order == Order::kPacked ? packed_rows : steps * batch; }
  int64_t state_size() const { return projection != 0 ? projection : hidden; }
  int64_t outputs() const { return directions() * state_size(); }
  int64_t inputs_of(int64_t layer) const { return layer == 0 ? inputs : outputs(); }
  bool has_padding() const { return ragged && order != Order::kPacked; }
  bool drops() const { return dropout > 0 && layers > 1 && pass != Pass::kInference; }
  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const Rnn&) const = default;
};

constexpr std::array<std::string_view, 4> names_of(Rnn::Pass) {
  return {"infer", "train", "dgrad", "wgrad"};
}
constexpr std::array<std::string_view, 4> names_of(Rnn::Cell) {
  return {"relu", "tanh", "lstm", "gru"};
}
constexpr std::array<std::string_view, 4> names_of(Rnn::Bias) {
  return {"none", "input", "both", "recurrent"};
}
constexpr std::array<std::string_view, 3> names_of(Rnn::Order) {
  return {"step_major", "packed", "batch_major"};
}

}  // namespace glassdnn
