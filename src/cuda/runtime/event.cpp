#include "cuda/runtime/event.h"

namespace glassdnn::cuda {
namespace {

constexpr Result kNotReady = 600;

}  // namespace

Event::Event(Handle stream, Flags flags) : handle_(nullptr, driver().cuEventDestroy_v2) {
  Handle created = nullptr;
  GLASSDNN_CUDA(cuEventCreate, &created, flags);
  handle_.reset(created);
  GLASSDNN_CUDA(cuEventRecord, created, stream);
}

Result Event::query() const {
  const RelaxedCapture relaxed;
  return driver().cuEventQuery(handle_.get());
}

bool Event::has_passed() const { return query() != kNotReady; }

bool Event::is_lost() const {
  const Result result = query();
  return result != 0 && result != kNotReady;
}

void Event::hold_back(Handle stream) const {
  GLASSDNN_CUDA(cuStreamWaitEvent, stream, handle_.get(), 0);
}

float Event::milliseconds_since(const Event& start) const {
  float elapsed = 0;
  GLASSDNN_CUDA(cuEventSynchronize, handle_.get());
  GLASSDNN_CUDA(cuEventElapsedTime, &elapsed, start.handle_.get(), handle_.get());
  return elapsed;
}

}  // namespace glassdnn::cuda
