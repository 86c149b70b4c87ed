// Where things lie in an RNN's weight space and reserve space. Neither depends on the engine.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "problem/rnn.h"

namespace glassdnn {

// A stored format, version 1: clients keep it in checkpoints, and JAX computes it for itself.
// First come the matrices of every sweep, W then R then the projection, and then the biases of
// every sweep, b_w then b_r. Each is row-major with its gates in order, and nothing is padded.
class RnnWeights {
 public:
  // In elements. Empty for what the network lacks.
  struct Offsets {
    std::optional<int64_t> input;
    int64_t recurrent = 0;
    std::optional<int64_t> projection, input_bias, recurrent_bias;
  };

  RnnWeights() = default;
  explicit RnnWeights(const Rnn& problem);

  Offsets of(int64_t sweep) const;
  int64_t elements() const { return elements_; }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t matrices_before(int64_t sweep) const;

  int64_t directions_ = 0;
  // The elements of a sweep's parts.
  int64_t first_input_ = 0, input_ = 0, recurrent_ = 0, projection_ = 0;
  int64_t input_bias_ = 0, recurrent_bias_ = 0;
  int64_t biases_start_ = 0, elements_ = 0, bytes_ = 0;
};

// Offsets in bytes, each a multiple of kFullAlignment. All matrices have the problem's rows.
class RnnReserve {
 public:
  explicit RnnReserve(const Rnn& problem);

  // saved_values() * hidden columns: those of the cell, and after the data gradient the gates'
  // gradients. See cuda/ops/rnn/cell.cuh.
  int64_t gates(int64_t sweep) const { return sweep * gate_bytes_; }
  // With a projection, the data gradient leaves dh here.
  int64_t state_gradients(int64_t sweep) const { return gates(sweeps_) + sweep * state_bytes_; }
  // Whether the outputs of the layers below the top are kept, before dropout. A plain LSTM needs no
  // room for them: its data gradient computes them anyway, and puts them in the place of c.
  bool keeps_outputs() const { return keeps_outputs_; }
  int64_t outputs(int64_t layer) const { return state_gradients(sweeps_) + layer * output_bytes_; }
  // The seed and the count of calls, from which the gradients draw dropout's mask again.
  int64_t dropout_key() const { return outputs(layers_ - 1); }
  int64_t bytes() const { return dropout_key() + key_bytes_; }

 private:
  int64_t sweeps_, layers_;
  bool keeps_outputs_;
  int64_t gate_bytes_, state_bytes_, output_bytes_, key_bytes_;
};

// What Rnn::kLengths points to, from the length of each sequence.
std::vector<int32_t> length_table(const Rnn& problem, std::span<const int32_t> lengths);

}  // namespace glassdnn
