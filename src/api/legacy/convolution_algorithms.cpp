// Choosing among the legacy convolution algorithms. Each runs the best candidate that fits the
// workspace given, so they differ only in how much workspace they ask for.

#include <algorithm>

#include "api/legacy/convolution.h"

namespace glassdnn::api {
namespace {

using Pass = Convolution::Pass;

// Asks for the least workspace, for the sake of clients that filter the algorithms by memory. In
// every pass this is a number that programs rarely hard-code.
constexpr int kFrugalAlgorithm = 4;
// Of a filter gradient, the one that keeps within kModestWorkspace.
constexpr int kModestAlgorithm = 6;
// 1 is deterministic in cuDNN too, which some clients rely on instead of reading the results.
constexpr std::array kPreference{1, 0, 2, 3, 5, 6, 7};

size_t limit_of(Pass pass, int algorithm) {
  if (algorithm == kFrugalAlgorithm) return 0;
  return pass == Pass::kFilterGradient && algorithm == kModestAlgorithm ? kModestWorkspace
                                                                        : kAnyWorkspace;
}

struct Rating {
  size_t memory = 0;
  float milliseconds = -1;  // Negative unless measured.
};

// Where a query's answer goes.
template <class Performance>
struct Results {
  int requested;
  int* returned;
  Performance* entries;

  void check() const {
    GLASSDNN_REQUIRE(requested > 0, "requestedAlgoCount is {}, but must be positive", requested);
    non_null("returnedAlgoCount", returned);
    non_null("perfResults", entries);
  }

  // `rate` takes a limit on the workspace.
  template <class Rate>
  void fill(const ConvolutionDescriptors& descriptors, size_t limit, const Rate& rate) const {
    const int available = algorithm_count(descriptors.pass);
    const int count = std::min(requested, available);
    const Rating best = rate(limit);
    for (int index = 0; index < count; ++index) {
      const int algorithm = index == available - 1 ? kFrugalAlgorithm : kPreference[index];
      const size_t own_limit = limit_of(descriptors.pass, algorithm);
      const Rating rating = best.memory <= own_limit ? best : rate(own_limit);
      Performance& entry = entries[index] = {};
      entry.algo = static_cast<decltype(entry.algo)>(algorithm);
      entry.status = CUDNN_STATUS_SUCCESS;
      entry.time = rating.milliseconds;
      entry.memory = descriptors.copy_bytes() + rating.memory;
      entry.determinism = CUDNN_DETERMINISTIC;
      entry.mathType = descriptors.convolution->math_type;
    }
    std::ranges::stable_sort(entries, entries + count, {}, &Performance::time);
    *returned = count;
  }
};

template <class Performance>
Results(int, int*, Performance*) -> Results<Performance>;

// The shortest of a few runs. The first one is slowed by loading code, but the only one affordable
// for a long problem.
float time_call(Call& call, const Convolution& problem, void* workspace, size_t workspace_bytes) {
  constexpr int kRuns = 4;
  constexpr float kLongMilliseconds = 50;
  Device& device = *call.handle().device;
  call.handle().plans.plan(problem, workspace_bytes);  // Compiling is not to be timed.
  device.enter();
  const auto time_once = [&] {
    return device.milliseconds([&] { call.run_within(problem, workspace, workspace_bytes); },
                               call.handle().stream);
  };
  float shortest = time_once();
  for (int run = 1; run < kRuns && shortest < kLongMilliseconds; ++run) {
    shortest = std::min(shortest, time_once());
  }
  return shortest;
}

template <class Performance>
void predict(Call& call, const ConvolutionDescriptors& descriptors, Results<Performance> results) {
  const Problem problem = descriptors.problem();
  results.check();
  results.fill(descriptors, kAnyWorkspace, [&](size_t limit) {
    return Rating{call.handle().plans.candidate(problem, limit).workspace_bytes()};
  });
}

template <class Performance>
void measure_on(Call& call, const ConvolutionDescriptors& descriptors, const ConvolutionData& data,
                void* workspace, size_t workspace_bytes, Results<Performance> results) {
  Convolution problem = descriptors.problem();
  results.check();
  bind_convolution(call, problem, data);
  call.set_scalar(Convolution::kAlpha, 1);
  results.fill(descriptors, workspace == nullptr ? 0 : workspace_bytes, [&](size_t limit) {
    return Rating{call.handle().plans.candidate(problem, limit).workspace_bytes(),
                  time_call(call, problem, workspace, limit)};
  });
}

template <class Performance>
void measure_on_zeros(Call& call, const ConvolutionDescriptors& descriptors,
                      Results<Performance> results, size_t given = kAnyWorkspace) {
  const Convolution problem = descriptors.problem();
  results.check();
  cudnnContext& handle = call.handle();
  const size_t limit = given - std::min(given, descriptors.copy_bytes());
  const size_t workspace_bytes = handle.plans.candidate(problem, limit).workspace_bytes();
  handle.device->enter();
  const auto zeros = [&](size_t bytes) {
    if (bytes == 0) return Allocation();
    Allocation memory = handle.device->allocate(bytes, handle.stream);
    handle.device->fill_zero(memory.get(), bytes, handle.stream);
    return memory;
  };
  const Allocation x = zeros(problem.x.span_bytes());
  const Allocation w = zeros(problem.w.span_bytes());
  const Allocation y = zeros(problem.y.span_bytes());
  const Allocation workspace = zeros(workspace_bytes);
  measure_on(call, descriptors, {x.get(), w.get(), y.get()}, workspace.get(), workspace_bytes,
             results);
}

template <class Performance>
void measure(Call& call, const ConvolutionDescriptors& descriptors, const ConvolutionData& data,
             void* workspace, size_t workspace_bytes, Results<Performance> results) {
  // Vectorized buffers do not have the layout that is timed.
  if (descriptors.is_quantized()) {
    return measure_on_zeros(call, descriptors, results, workspace == nullptr ? 0 : workspace_bytes);
  }
  measure_on(call, descriptors, data, workspace, workspace_bytes, results);
}

// The answer is for aligned pointers. With others, a call takes the best candidate that it holds.
size_t algorithm_bytes(cudnnHandle_t handle, const ConvolutionDescriptors& descriptors,
                       int algorithm) {
  const size_t limit = limit_of(descriptors.pass, algorithm);
  const Candidate best = deref("handle", handle).plans.candidate(descriptors.problem(), limit);
  return best.workspace_bytes() + descriptors.copy_bytes();
}

cudnnStatus_t workspace_size(const char* function, cudnnHandle_t handle,
                             const ConvolutionDescriptors& descriptors, int algorithm,
                             size_t* bytes) {
  return guard(function, [&] {
    check_algorithm(descriptors.pass, algorithm);
    deref("sizeInBytes", bytes) = algorithm_bytes(handle, descriptors, algorithm);
  });
}

cudnnStatus_t max_count(const char* function, cudnnHandle_t handle, Pass pass, int* count) {
  return guard(function, [&] {
    non_null("handle", handle);
    deref("count", count) = algorithm_count(pass);
  });
}

}  // namespace

int algorithm_count(Pass pass) {
  if (pass == Pass::kForward) return CUDNN_CONVOLUTION_FWD_ALGO_COUNT;
  if (pass == Pass::kDataGradient) return CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT;
  return CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT;
}

void check_algorithm(Pass pass, int algorithm) {
  checked_enum("algo", algorithm, algorithm_count(pass) - 1);
}

int algorithm_within(cudnnHandle_t handle, const ConvolutionDescriptors& descriptors,
                     size_t limit) {
  for (const int algorithm : {kPreference[0], kModestAlgorithm}) {
    if (algorithm_bytes(handle, descriptors, algorithm) <= limit) return algorithm;
  }
  return kFrugalAlgorithm;
}

extern "C" {

cudnnStatus_t cudnnGetConvolutionForwardAlgorithmMaxCount(cudnnHandle_t handle, int* count) {
  return max_count(__func__, handle, Pass::kForward, count);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithmMaxCount(cudnnHandle_t handle, int* count) {
  return max_count(__func__, handle, Pass::kDataGradient, count);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(cudnnHandle_t handle, int* count) {
  return max_count(__func__, handle, Pass::kFilterGradient, count);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionFwdAlgo_t algo, size_t* sizeInBytes) {
  return workspace_size(__func__, handle, {Pass::kForward, convDesc, xDesc, wDesc, yDesc}, algo,
                        sizeInBytes);
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc, int requestedAlgoCount,
    int* returnedAlgoCount, cudnnConvolutionFwdAlgoPerf_t* perfResults) {
  return guard_call(__func__, handle, [&](Call& call) {
    predict(call, {Pass::kForward, convDesc, xDesc, wDesc, yDesc},
            Results{requestedAlgoCount, returnedAlgoCount, perfResults});
  });
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc, int requestedAlgoCount,
    int* returnedAlgoCount, cudnnConvolutionFwdAlgoPerf_t* perfResults) {
  return guard_call(__func__, handle, [&](Call& call) {
    measure_on_zeros(call, {Pass::kForward, convDesc, xDesc, wDesc, yDesc},
                     Results{requestedAlgoCount, returnedAlgoCount, perfResults});
  });
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, const void* x,
    cudnnFilterDescriptor_t wDesc, const void* w, cudnnConvolutionDescriptor_t convDesc,
    cudnnTensorDescriptor_t yDesc, void* y, int requestedAlgoCount, int* returnedAlgoCount,
    cudnnConvolutionFwdAlgoPerf_t* perfResults, void* workSpace, size_t workSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    measure(call, {Pass::kForward, convDesc, xDesc, wDesc, yDesc}, {x, w, y}, workSpace,
            workSpaceSizeInBytes, Results{requestedAlgoCount, returnedAlgoCount, perfResults});
  });
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc,
    cudnnConvolutionBwdDataAlgo_t algo, size_t* sizeInBytes) {
  return workspace_size(__func__, handle, {Pass::kDataGradient, convDesc, dxDesc, wDesc, dyDesc},
                        algo, sizeInBytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc, int requestedAlgoCount,
    int* returnedAlgoCount, cudnnConvolutionBwdDataAlgoPerf_t* perfResults) {
  return guard_call(__func__, handle, [&](Call& call) {
    predict(call, {Pass::kDataGradient, convDesc, dxDesc, wDesc, dyDesc},
            Results{requestedAlgoCount, returnedAlgoCount, perfResults});
  });
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc, int requestedAlgoCount,
    int* returnedAlgoCount, cudnnConvolutionBwdDataAlgoPerf_t* perfResults) {
  return guard_call(__func__, handle, [&](Call& call) {
    measure_on_zeros(call, {Pass::kDataGradient, convDesc, dxDesc, wDesc, dyDesc},
                     Results{requestedAlgoCount, returnedAlgoCount, perfResults});
  });
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithmEx(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, const void* w,
    cudnnTensorDescriptor_t dyDesc, const void* dy, cudnnConvolutionDescriptor_t convDesc,
    cudnnTensorDescriptor_t dxDesc, void* dx, int requestedAlgoCount, int* returnedAlgoCount,
    cudnnConvolutionBwdDataAlgoPerf_t* perfResults, void* workSpace, size_t workSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    measure(call, {Pass::kDataGradient, convDesc, dxDesc, wDesc, dyDesc}, {dx, w, dy}, workSpace,
            workSpaceSizeInBytes, Results{requestedAlgoCount, returnedAlgoCount, perfResults});
  });
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t dwDesc,
    cudnnConvolutionBwdFilterAlgo_t algo, size_t* sizeInBytes) {
  return workspace_size(__func__, handle, {Pass::kFilterGradient, convDesc, xDesc, dwDesc, dyDesc},
                        algo, sizeInBytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t dwDesc, int requestedAlgoCount,
    int* returnedAlgoCount, cudnnConvolutionBwdFilterAlgoPerf_t* perfResults) {
  return guard_call(__func__, handle, [&](Call& call) {
    predict(call, {Pass::kFilterGradient, convDesc, xDesc, dwDesc, dyDesc},
            Results{requestedAlgoCount, returnedAlgoCount, perfResults});
  });
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t dwDesc, int requestedAlgoCount,
    int* returnedAlgoCount, cudnnConvolutionBwdFilterAlgoPerf_t* perfResults) {
  return guard_call(__func__, handle, [&](Call& call) {
    measure_on_zeros(call, {Pass::kFilterGradient, convDesc, xDesc, dwDesc, dyDesc},
                     Results{requestedAlgoCount, returnedAlgoCount, perfResults});
  });
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, const void* x,
    cudnnTensorDescriptor_t dyDesc, const void* dy, cudnnConvolutionDescriptor_t convDesc,
    cudnnFilterDescriptor_t dwDesc, void* dw, int requestedAlgoCount, int* returnedAlgoCount,
    cudnnConvolutionBwdFilterAlgoPerf_t* perfResults, void* workSpace,
    size_t workSpaceSizeInBytes) {
  return guard_call(__func__, handle, [&](Call& call) {
    measure(call, {Pass::kFilterGradient, convDesc, xDesc, dwDesc, dyDesc}, {x, dw, dy}, workSpace,
            workSpaceSizeInBytes, Results{requestedAlgoCount, returnedAlgoCount, perfResults});
  });
}

}  // extern "C"
}  // namespace glassdnn::api
