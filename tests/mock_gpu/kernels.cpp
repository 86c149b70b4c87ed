// The clients' own kernels. A kernel's handle is the address of its host stub, or a new one.

#include <map>
#include <mutex>
#include <string>

#include "tests/mock_gpu/emulation.h"
#include "tests/mock_gpu/mock_gpu.h"

namespace glassdnn::mock {
namespace {

class Names {
 public:
  void add(Handle kernel, const char* name) {
    const std::lock_guard lock(mutex_);
    names_[kernel] = name;
  }

  std::string of(Handle kernel) {
    const std::lock_guard lock(mutex_);
    const auto found = names_.find(kernel);
    return found == names_.end() ? "a kernel" : found->second;
  }

 private:
  std::mutex mutex_;
  std::map<Handle, std::string> names_;
};

// Never destroyed, since clients' threads may outlive `main`.
Names& names() {
  static auto* const kNames = new Names;
  return *kNames;
}

// The leading fields of cudaFuncAttributes.
struct FunctionAttributes {
  size_t shared_bytes = 0, constant_bytes = 0, local_bytes = 0;
  int most_threads = 1024, registers = 32, ptx_version = 90, binary_version = 90;
};

struct Extents {
  unsigned x, y, z;
};

}  // namespace

extern "C" {

int cudaLaunchKernel(Handle kernel, Extents /*grid*/, Extents /*block*/, void** arguments) {
  const std::string name = names().of(kernel);
  return emulate(name, arguments) ? 0 : skip(name);
}

int cuLaunchKernel(Handle kernel) { return skip(names().of(kernel)); }
int cuLaunchKernelEx(Handle /*configuration*/, Handle kernel) { return cuLaunchKernel(kernel); }
MOCK_ALIAS(cudaLaunchKernelExC, cuLaunchKernelEx);

MOCK_CREATES(cuModuleLoadData);
MOCK_CREATES(cuModuleLoadDataEx);
MOCK_CREATES(cuModuleLoadFatBinary);
MOCK_SUCCEEDS(cuModuleUnload);

int cuModuleGetFunction(Handle* kernel, Handle /*module*/, const char* name) {
  *kernel = new_handle();
  names().add(*kernel, name);
  return 0;
}

int cudaGetFuncBySymbol(Handle* kernel, Handle stub) { return give(kernel, stub); }

MOCK_GIVES(cudaFuncGetAttributes, FunctionAttributes());
MOCK_GIVES(cuFuncGetAttribute, 0);
MOCK_SUCCEEDS(cuFuncSetAttribute);
MOCK_SUCCEEDS(cuFuncSetCacheConfig);
MOCK_SUCCEEDS(cudaFuncSetAttribute);
MOCK_SUCCEEDS(cuTensorMapEncodeTiled);
MOCK_GIVES(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 2);
MOCK_GIVES(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 2);

int cuOccupancyMaxPotentialBlockSize(int* blocks, int* threads) {
  return give(blocks, 1) | give(threads, FunctionAttributes().most_threads);
}

// What nvcc makes of kernels and of <<<...>>>, as the toolkit's crt/ headers declare it.
// NOLINTBEGIN(bugprone-reserved-identifier)
void __cudaRegisterFunction(Handle /*binary*/, Handle stub, const char* name) {
  names().add(stub, name);
}
MOCK_ALIAS(__cudaGetKernel, cudaGetFuncBySymbol);
MOCK_ALIAS(__cudaLaunchKernel, cudaLaunchKernel);
MOCK_SUCCEEDS(__cudaPushCallConfiguration);
MOCK_SUCCEEDS(__cudaPopCallConfiguration);
MOCK_SUCCEEDS(__cudaRegisterFatBinary);
MOCK_SUCCEEDS(__cudaRegisterFatBinaryEnd);
MOCK_SUCCEEDS(__cudaRegisterVar);
MOCK_SUCCEEDS(__cudaUnregisterFatBinary);
// NOLINTEND(bugprone-reserved-identifier)

}  // extern "C"
}  // namespace glassdnn::mock
