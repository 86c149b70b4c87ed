#include "cuda/runtime/uploader.h"

namespace glassdnn::cuda {

void Uploader::upload(Handle data, std::span<const int32_t> words, Handle stream) {
  if (is_capturing(stream)) {
    // A captured copy would read the host's memory at each replay; a fill holds its own value.
    for (size_t index = 0; index < words.size(); ++index) {
      GLASSDNN_CUDA(cuMemsetD32Async, static_cast<int32_t*>(data) + index, words[index], 1, stream);
    }
    return;
  }
  std::vector<int32_t> copy(words.begin(), words.end());
  GLASSDNN_CUDA(cuMemcpyHtoDAsync_v2, data, copy.data(), words.size_bytes(), stream);
  Event done(stream);

  const std::lock_guard lock(mutex_);
  while (!pending_.empty() && pending_.front().done.has_passed()) pending_.pop_front();
  pending_.push_back({std::move(copy), std::move(done)});
}

}  // namespace glassdnn::cuda
