#pragma once

// In the order of Convolution::Pass.
enum Pass { kForward, kDataGradient, kFilterGradient };
