#include "gpu_machine.h"

#include <algorithm>

#include "base/error.h"
#include "base/math.h"
#include "base/shared_library.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/kernel.h"
#include "cuda/runtime/nvrtc.h"

namespace glassdnn::bench {
namespace {

using cuda::Handle;

// What the library's own table of the driver lacks. X(symbol, parameters...)
#define GLASSDNN_BENCH_FUNCTIONS(X)                                   \
  X(cuDeviceGetName, char*, int, int)                                 \
  X(cuStreamCreate, Handle*, unsigned)                                \
  X(cuStreamSynchronize, Handle)                                      \
  X(cuMemcpyAsync, void*, const void*, size_t, Handle)                \
  X(cuStreamBeginCapture_v2, Handle, int)                             \
  X(cuStreamEndCapture, Handle, Handle*)                              \
  X(cuGraphDestroy, Handle)                                           \
  X(cuGraphInstantiateWithFlags, Handle*, Handle, unsigned long long) \
  X(cuGraphLaunch, Handle, Handle)                                    \
  X(cuGraphExecDestroy, Handle)

struct MoreDriver {
  MoreDriver() {
    const SharedLibrary library("libcuda.so.1");
#define GLASSDNN_BIND(symbol, ...) library.bind(#symbol, symbol);
    GLASSDNN_BENCH_FUNCTIONS(GLASSDNN_BIND)
#undef GLASSDNN_BIND
  }
#define GLASSDNN_DECLARE(symbol, ...) cuda::Result (*symbol)(__VA_ARGS__) = nullptr;
  GLASSDNN_BENCH_FUNCTIONS(GLASSDNN_DECLARE)
#undef GLASSDNN_DECLARE
};

#define GLASSDNN_MORE(symbol, ...) cuda::check(more_.symbol(__VA_ARGS__), #symbol)

// Values of CUdevice_attribute.
enum Attribute : uint8_t {
  kKilohertz = 13,
  kMultiprocessors = 16,
  kL2Bytes = 38,
  kMajor = 75,
  kMinor = 76
};

int attribute(Attribute which) {
  int value = 0;
  GLASSDNN_CUDA(cuDeviceGetAttribute, &value, which, 0);
  return value;
}

int architecture() { return 10 * attribute(kMajor) + attribute(kMinor); }

// Operations per SM and clock. GeForce cards may have half of these tensor-core rates.
struct Throughput {
  int architecture, half, tf32, fp32, fp64;
};
constexpr std::array<Throughput, 7> kThroughputs{{{75, 1024, 128, 128, 4},
                                                  {80, 2048, 1024, 128, 128},
                                                  {86, 1024, 512, 256, 4},
                                                  {89, 1024, 512, 256, 4},
                                                  {90, 4096, 2048, 256, 256},
                                                  {100, 8192, 4096, 256, 128},
                                                  {120, 1024, 512, 256, 4}}};

// Machine code, or PTX for a GPU that is newer than the compiler.
std::string compile_summary(int architecture) {
  const cuda::Nvrtc& api = cuda::nvrtc(architecture);
  const bool ptx = architecture > api.architectures.back();
  const std::string target = ptx ? format("-arch=compute_{}", api.architectures.back())
                                 : format("-arch=sm_{}", architecture);
  const std::array options{target.c_str(), "-std=c++20", "-default-device"};
  const auto check = [](int result) {
    if (result != 0) fail(Status::kCompilationFailed, "NVRTC gave error {} on summary.cu", result);
  };
  const char* header_name = "summary.h";
  void* program = nullptr;
  check(api.nvrtcCreateProgram(&program, kSummarySource, "summary.cu", 1, &kSummaryHeader,
                               &header_name));
  const std::unique_ptr<void*, int (*)(void**)> owner(&program, api.nvrtcDestroyProgram);
  check(api.nvrtcCompileProgram(program, options.size(), options.data()));
  size_t bytes = 0;
  check((ptx ? api.nvrtcGetPTXSize : api.nvrtcGetCUBINSize)(program, &bytes));
  std::string image(bytes, '\0');
  check((ptx ? api.nvrtcGetPTX : api.nvrtcGetCUBIN)(program, image.data()));
  return image;
}

// It lasts as long as the process, and so releases nothing.
class Gpu final : public Machine {
 public:
  Gpu() : image_(compile_summary(architecture())) {
    constexpr unsigned kNonBlocking = 1;
    GLASSDNN_MORE(cuStreamCreate, &stream_, kNonBlocking);
    GLASSDNN_CUDA(cuEventCreate, &start_, 0);
    GLASSDNN_CUDA(cuEventCreate, &stop_, 0);
    Handle library = nullptr;
    GLASSDNN_CUDA(cuLibraryLoadData, &library, image_.data(), nullptr, nullptr, 0, nullptr, nullptr,
                  0);
    const auto kernel = [&](const char* function) {
      Handle handle = nullptr;
      GLASSDNN_CUDA(cuLibraryGetKernel, &handle, library, function);
      return cuda::Kernel(handle, false);
    };
    summarize_ = kernel("summarize");
    gather_ = kernel("gather");
  }

  bool is_gpu() const override { return true; }
  std::string name() const override {
    std::array<char, 256> text{};
    GLASSDNN_MORE(cuDeviceGetName, text.data(), text.size(), 0);
    return text.data();
  }
  int64_t cache_bytes() const override { return attribute(kL2Bytes); }
  double peak_rate(DataType type, bool tf32) const override {
    const auto found = std::ranges::find(kThroughputs, architecture(), &Throughput::architecture);
    if (found == kThroughputs.end()) return 0;
    const int per_clock = is_integer(type)     ? 2 * found->half
                          : is_half(type)      ? found->half
                          : size_of(type) == 8 ? found->fp64
                          : tf32               ? found->tf32
                                               : found->fp32;
    return 1e-3 * attribute(kKilohertz) * attribute(kMultiprocessors) * per_clock;
  }
  void* stream() const override { return stream_; }
  bool is_usable() const override { return more_.cuStreamSynchronize(stream_) == 0; }

  void copy(void* target, const void* source, size_t bytes) override {
    GLASSDNN_MORE(cuMemcpyAsync, target, source, bytes, stream_);
  }
  void poison(void* data, size_t bytes) override {
    if (bytes > 0) GLASSDNN_CUDA(cuMemsetD8Async, data, 0xFF, bytes, stream_);
  }

  double microseconds(const Work& work) override {
    GLASSDNN_CUDA(cuEventRecord, start_, stream_);
    work();
    GLASSDNN_CUDA(cuEventRecord, stop_, stream_);
    GLASSDNN_CUDA(cuEventSynchronize, stop_);
    float milliseconds = 0;
    GLASSDNN_CUDA(cuEventElapsedTime, &milliseconds, start_, stop_);
    return 1e3 * milliseconds;
  }

  Work record(const Work& work) override {
    constexpr int kGlobalMode = 0;  // The strictest, which PyTorch uses.
    Handle graph = nullptr;
    GLASSDNN_MORE(cuStreamBeginCapture_v2, stream_, kGlobalMode);
    try {
      work();
    } catch (...) {
      if (more_.cuStreamEndCapture(stream_, &graph) == 0) more_.cuGraphDestroy(graph);
      throw;
    }
    GLASSDNN_MORE(cuStreamEndCapture, stream_, &graph);
    const std::shared_ptr<void> graph_owner(graph, more_.cuGraphDestroy);
    Handle executable = nullptr;
    GLASSDNN_MORE(cuGraphInstantiateWithFlags, &executable, graph, 0);
    return [this, owner = std::shared_ptr<void>(executable, more_.cuGraphExecDestroy)] {
      GLASSDNN_MORE(cuGraphLaunch, owner.get(), stream_);
    };
  }

  OutputSummary summarize(DataType type, const void* data, const void* baseline,
                          int64_t count) override {
    OutputSummary total;
    void* place = scratch(sizeof total);
    GLASSDNN_CUDA(cuMemsetD8Async, place, 0, sizeof total, stream_);
    const int64_t blocks = std::min<int64_t>(ceil_div(count, kThreads), 2048);
    summarize_.launch({{blocks, 1, 1}, kThreads}, stream_, encoding_of(type), data, baseline, count,
                      place);
    download(&total, place, sizeof total);
    return total;
  }

  std::vector<double> gather(DataType type, const void* data,
                             std::span<const int64_t> offsets) override {
    const int64_t count = std::ssize(offsets);
    if (count == 0) return {};
    auto* places = static_cast<int64_t*>(scratch(2 * offsets.size_bytes()));
    copy(places, offsets.data(), offsets.size_bytes());
    gather_.launch({{ceil_div(count, kThreads), 1, 1}, kThreads}, stream_, encoding_of(type), data,
                   places, count, places + count);
    std::vector<double> values(count);
    download(values.data(), places + count, offsets.size_bytes());
    return values;
  }

 private:
  static constexpr int kThreads = 256;

  void* scratch(size_t bytes) {
    if (scratch_.bytes() < bytes) scratch_ = allocate(bytes);
    return scratch_.data();
  }
  void download(void* target, const void* source, size_t bytes) {
    copy(target, source, bytes);
    GLASSDNN_MORE(cuStreamSynchronize, stream_);
  }

  MoreDriver more_;
  std::string image_;
  Handle stream_ = nullptr;
  Handle start_ = nullptr;
  Handle stop_ = nullptr;
  cuda::Kernel summarize_, gather_;
  support::DeviceMemory scratch_;
};

}  // namespace

std::unique_ptr<Machine> open_gpu() {
  support::enter_gpu();
  return std::make_unique<Gpu>();
}

}  // namespace glassdnn::bench
