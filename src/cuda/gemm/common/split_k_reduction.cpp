#include "cuda/gemm/common/split_k_reduction.h"

#include <algorithm>

#include "base/math.h"

namespace glassdnn::cuda {
namespace {

constexpr int kThreads = 256;

}  // namespace

size_t SplitKReduction::workspace_bytes(DataType type, const Tensor& result, int64_t splits) {
  return splits * result.elements() * size_of(sum_type_of(type));
}

int64_t SplitKReduction::most_splits(DataType type, const Tensor& result) {
  return std::max<int64_t>(1, kMaxWorkspaceBytes / workspace_bytes(type, result, /*splits=*/1));
}

SplitKReduction::SplitKReduction(const Epilogue& epilogue, int64_t splits, Gpu& gpu, int64_t pitch)
    : epilogue_(epilogue),
      pitch_(Divisor::of(std::max(pitch, epilogue.channels()))),
      splits_(static_cast<int>(splits)) {
  const int64_t sums = epilogue.pixels() * pitch_.value;
  const int width = sums % 4 == 0 ? 4 : 1;
  vectors_ = static_cast<int>(sums / width);
  kernel_ = gpu.load(epilogue.kernel("gemm/common", "split_k_reduction")
                         .with("THREADS", kThreads)
                         .with("WIDTH", width)
                         .with("VECTOR_IS_SPAN", pitch_.value % width == 0));
  // A small result has few vectors and many splits. Teams of threads divide the splits among them,
  // until there are enough threads to fill the GPU.
  const int64_t enough_threads = int64_t{4} * kThreads * gpu.description().multiprocessors;
  while (teams_ < 32 && 4 * teams_ < splits_ && int64_t{vectors_} * teams_ < enough_threads)
    teams_ *= 2;
  shape_ = {.grid = {ceil_div(vectors_, kThreads / teams_), 1, 1}, .threads = kThreads};
}

void SplitKReduction::launch(const Arguments& arguments) const {
  kernel_.launch(shape_, arguments.stream, arguments.workspace, vectors_, splits_, teams_, pitch_,
                 epilogue_.bind(arguments));
}

}  // namespace glassdnn::cuda
