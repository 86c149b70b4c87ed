#pragma once

#include <vector>

#include "problem/convolution.h"

namespace glassdnn::cuda::convolution {

// Along one axis, the elements of dx whose positions are equal modulo the stride use the same
// taps, and depend on dy as in a convolution of stride 1:
//   dx[first_pixel + i * stride] = sum over j < taps of
//       dy[i + first_source + j * source_step] * w[first_tap + j * tap_step]
// where dy counts as 0 outside its extent. This is window_axis.h's StridePhase with the taps
// reversed, since TMA's im2col offsets cannot be negative.
struct Im2colPhase {
  int first_pixel = 0;
  int count = 0;  // Of positions i.
  int taps = 0;   // With none, the phase is all zeros.
  int first_source = 0;
  int source_step = 1;  // Positive.
  int first_tap = 0;    // An index into w as stored, whether or not the problem flips.
  int tap_step = 0;
};

// The non-empty phases of one spatial axis of a data gradient, in order of first_pixel.
std::vector<Im2colPhase> im2col_phases(const Convolution& problem, int axis);

}  // namespace glassdnn::cuda::convolution
