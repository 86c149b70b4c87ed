#pragma once

#include <optional>

#include "cuda/gemm/common/split_k_reduction.h"

namespace glassdnn::cuda {

// A launcher for a kernel that treats split-K's splits as the outermost batch axis. With several
// splits, it stores raw accumulators, and a second kernel reduces them and applies the epilogue.
//   configure(epilogue)                           gives the kernel's KernelSpec
//   launch(kernel, arguments, bound epilogue)     enqueues it
template <class Configure, class Launch>
Launcher split_k_launcher(const Epilogue& epilogue, int64_t splits, Gpu& gpu, Configure configure,
                          const Launch& launch) {
  std::optional<SplitKReduction> reduction;
  if (splits > 1) reduction.emplace(epilogue, splits, gpu);
  const Epilogue first = reduction
                             ? Epilogue::of_partials(epilogue.element(), splits * epilogue.pixels(),
                                                     epilogue.channels())
                             : epilogue;
  return [=, kernel = gpu.load(configure(first))](const Arguments& arguments) {
    launch(kernel, arguments, first.bind(arguments));
    if (reduction) reduction->launch(arguments);
  };
}

}  // namespace glassdnn::cuda
