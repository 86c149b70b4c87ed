// Random valid cases of every kind of problem.
#pragma once

#include "tests/random/dice.h"

namespace glassdnn::tests {

// The same case for the same arguments, until the generator changes.
Case random_case(uint64_t seed, Size size);

// One for each kind; the second argument is blank. They may give or throw on a problem that is too
// large, which random_case() draws again.
Case draw(Dice& dice, Convolution problem);
Case draw(Dice& dice, Matmul problem);
Case draw(Dice& dice, Attention problem);
Case draw(Dice& dice, Rnn problem);
Case draw(Dice& dice, BatchNorm problem);
Case draw(Dice& dice, Norm problem);
Case draw(Dice& dice, Activation problem);
Case draw(Dice& dice, Pooling problem);
Case draw(Dice& dice, Softmax problem);
Case draw(Dice& dice, Lrn problem);
Case draw(Dice& dice, Lcn problem);
Case draw(Dice& dice, Sampler problem);
Case draw(Dice& dice, AffineGrid problem);
Case draw(Dice& dice, Ctc problem);
Case draw(Dice& dice, Resample problem);
Case draw(Dice& dice, TensorAdd problem);
Case draw(Dice& dice, BiasGradient problem);
Case draw(Dice& dice, Arithmetic problem);
Case draw(Dice& dice, Reduction problem);
Case draw(Dice& dice, Transform problem);
Case draw(Dice& dice, Im2Col problem);
Case draw(Dice& dice, Dropout problem);
Case draw(Dice& dice, Pointwise problem);
Case draw(Dice& dice, GroupedReduction problem);
Case draw(Dice& dice, IndexedCopy problem);
Case draw(Dice& dice, CausalConvolution problem);

// With outliers, huge scores, finite masks, infinities, or pointers less aligned than declared.
Case sometimes_hard(Dice& dice, Case test);

}  // namespace glassdnn::tests
