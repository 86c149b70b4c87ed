#include "cuda/engines.h"
#include "cuda/walk/map.h"
#include "problem/broadcast.h"

namespace glassdnn::cuda::pointwise {

const Engine& general_add() {
  static const GpuEngine<TensorAdd> kEngine({0, "general_add", Tier::kGeneral},
                                            offer_always<TensorAdd>, prepare_copy<TensorAdd>);
  return kEngine;
}

}  // namespace glassdnn::cuda::pointwise
