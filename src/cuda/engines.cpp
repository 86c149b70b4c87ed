#include "cuda/engines.h"

namespace glassdnn::cuda {

std::span<const Engine* const> Gpu::engines() const {
#define GLASSDNN_LIST(family, engine) &family::engine(),
  static const std::array kEngines{GLASSDNN_CUDA_ENGINES(GLASSDNN_LIST)};
#undef GLASSDNN_LIST
  return kEngines;
}

}  // namespace glassdnn::cuda
