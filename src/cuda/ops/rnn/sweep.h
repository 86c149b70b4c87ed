// What the layer driver hands to a recurrence. Shared by host and device code.
#pragma once

namespace glassdnn::cuda::rnn {

// Where each step of each sequence lies. All matrices of a pass have their rows in this order.
struct Sequences {
  const int* lengths;     // Null if all have `steps` steps.
  const int* first_rows;  // Of each step. Null unless packed.
  int steps, batch;
  int step_rows, sequence_rows;  // Strides, in rows. There are fewer than 2^31 rows.

#ifdef __CUDACC__
  __device__ int length(int sequence) const { return lengths ? lengths[sequence] : steps; }
  // Packed sequences have no rows past their ends.
  __device__ long long row(int step, int sequence) const {
    return (first_rows ? first_rows[step] : step * step_rows) + sequence * sequence_rows;
  }
#endif
};

// Dropout on a layer's outputs, or on their gradients.
struct Mask {
  const unsigned long long* key = nullptr;  // The seed and the count of calls. Null for no dropout.
  long long start = 0, stride = 0;          // Of the rows, among the mask's elements.
  unsigned threshold = 0;
  double scale = 1;
};

// One layer in one direction. All arrays hold the problem's type, and strides are in elements.
// A recurrence neither reads nor writes rows past a sequence's end; the state stands still there.
// With G gates, H hidden units and a state of S values (H without a projection):
struct Sweep {
  // [rows][gate_stride], value v of unit u in column v * H + u. Aligned to 16 bytes.
  //   forward   comes with W x, without a bias, in the first G values; training replaces a row by
  //             the cell's saved values
  //   backward  replaces those by what Cell::backward() makes of them
  void* gates;
  long long gate_stride;
  // [rows][output_stride], from this direction's first column. Forward writes h. Backward may read
  // it, but only a GRU's is there.
  void* outputs;
  void* output_gradients;  // Backward: dy, laid out as `outputs`.
  long long output_stride;
  Mask output_mask;  // For layers that overlap.

  const void* input_weights;      // [G * H][the layer's inputs], for layers that overlap.
  const void* recurrent_weights;  // [G * H][S]
  const void* input_bias;         // [G * H], or null.
  const void* recurrent_bias;     // [G * H], or null.
  const void* projection;         // [S][H], or null.
  void* state_gradients;          // Backward, with a projection: writes all of dh, as [rows][S].

  // [batch][S] and [batch][H], each maybe null. Forward they are hx, cx, hy and cy; backward, dhy,
  // dcy, dhx and dcx. A last state may be at the address of its first.
  const void* first_state;
  const void* first_cell;
  void* last_state;
  void* last_cell;

  // Direction 1. Forward it runs from step `steps` - 1 down to 0, and backward from 0 up.
  bool reversed;
};

// Bounds on an LSTM's cell state, infinite if there are none.
struct Clip {
  double lower, upper;
};

}  // namespace glassdnn::cuda::rnn
