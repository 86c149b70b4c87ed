// Shared by host and device code.
#pragma once

namespace glassdnn::cuda::ctc {

constexpr int kCtcThreads = 256;
constexpr int kMostPathThreads = 1024;

struct CtcSample {
  enum State : int { kValid, kZeroGradient, kUntouchedGradient };

  long long first_label;
  int frames;  // 0 unless the sample is valid.
  int labels;
  State state;
};

// A sample's labels, sorted by class and then by position.
struct SortedLabel {
  int position;
  int label;
  int repeats;  // At the first label of a class, how many have that class. Otherwise 0.
};

struct CtcStrides {
  long long frame, sample, label;
};

struct CtcParameters {
  const void* x;
  void* dx;  // Null if no gradient is wanted.
  void* costs;
  const int* labels;
  const int* label_lengths;
  const int* input_lengths;

  CtcStrides x_strides, dx_strides;
  long long frames, batch, classes;
  int max_labels;
  int width;       // One more than the most labels that a valid sample can have.
  int frame_team;  // The threads that share a frame.
  bool skips_infeasible;

  // The workspace.
  CtcSample* samples;   // [batch]
  SortedLabel* sorted;  // [batch][width]
  void* totals;         // [batch] Probability of all paths.
  void* normalizers;    // [batch][frames] Partial of the softmax.
  void* emissions;      // [batch][frames][width] log2 p of the blank, then of each label.
  // [2][batch][frames][width] Probability of reaching a label from each end. Without the softmax,
  // those of the blanks follow.
  void* paths;
};

}  // namespace glassdnn::cuda::ctc
