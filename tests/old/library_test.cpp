#include <array>

#include "api/old/status.h"
#include "tests/old/fixture.h"

namespace glassdnn::tests {
namespace {

using Library = Old;
using Convolution = Old;
using Algorithm = Old;

TEST_F(Library, HasTheVersionOfItsHeaders) {
  EXPECT_EQ(cudnnGetVersion(), size_t{CUDNN_VERSION});
  std::array<int, 3> parts{};
  for (const auto part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL})
    EXPECT_OK(cudnnGetProperty(part, &parts[part]));
  EXPECT_THAT(parts, testing::ElementsAre(CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL));
#if CUDNN_MAJOR == 8
  EXPECT_OK(cudnnAdvTrainVersionCheck());
#endif
}

TEST_F(Library, GivesOldStatusesInReturnsNamesAndCallbacks) {
  EXPECT_FAILS(cudnnSetStream(nullptr, nullptr), BAD_PARAM, "cudnnSetStream: handle is null");
  EXPECT_EQ(last_record.cudnnStatus, CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(last_record.cudnn_version, unsigned{CUDNN_VERSION});
  EXPECT_STREQ(cudnnGetErrorString(CUDNN_STATUS_BAD_PARAM), "CUDNN_STATUS_BAD_PARAM");
  EXPECT_STREQ(cudnnGetErrorString(static_cast<cudnnStatus_t>(14)),
               CUDNN_MAJOR == 8 ? "CUDNN_STATUS_VERSION_MISMATCH" : "CUDNN_UNKNOWN_STATUS");
  unsigned mask = 0;
  void* data = nullptr;
  cudnnCallback_t callback = nullptr;
  EXPECT_OK(cudnnGetCallback(&mask, &data, &callback));
  EXPECT_EQ(callback, note);
}

TEST(Status, KeepsItsCauseWhereAnOldOneNamesIt) {
  using api::old::old_status;
  EXPECT_EQ(old_status(4004), CUDNN_STATUS_ALLOC_FAILED);
  EXPECT_EQ(old_status(4001), CUDNN_STATUS_INTERNAL_ERROR);
  EXPECT_EQ(old_status(3007), CUDNN_STATUS_ARCH_MISMATCH);
  EXPECT_EQ(old_status(3008), CUDNN_STATUS_RUNTIME_PREREQUISITE_MISSING);
  EXPECT_EQ(old_status(3001), CUDNN_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(old_status(5001), CUDNN_STATUS_EXECUTION_FAILED);
}

#if CUDNN_MAJOR == 7
TEST_F(Convolution, RunsTheAlgorithmThatItChoseWithinTheLimit) {
  const auto x = tensor({1, 1, 2, 3}), y = tensor({1, 2, 1, 2});
  const auto w = filter({2, 1, 2, 2});
  const auto window = MAKE(Convolution);
  EXPECT_OK(cudnnSetConvolution2dDescriptor(window.get(), 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                            CUDNN_DATA_FLOAT));
  cudnnConvolutionFwdAlgo_t forward{};
  cudnnConvolutionBwdDataAlgo_t data{};
  cudnnConvolutionBwdFilterAlgo_t weights{};
  EXPECT_OK(cudnnGetConvolutionForwardAlgorithm(handle, x.get(), w.get(), window.get(), y.get(),
                                                CUDNN_CONVOLUTION_FWD_SPECIFY_WORKSPACE_LIMIT, 0,
                                                &forward));
  EXPECT_OK(
      cudnnGetConvolutionBackwardDataAlgorithm(handle, w.get(), y.get(), window.get(), x.get(),
                                               CUDNN_CONVOLUTION_BWD_DATA_NO_WORKSPACE, 0, &data));
  EXPECT_OK(cudnnGetConvolutionBackwardFilterAlgorithm(
      handle, x.get(), y.get(), window.get(), w.get(), CUDNN_CONVOLUTION_BWD_FILTER_NO_WORKSPACE, 0,
      &weights));

  const float one = 1, zero = 0;
  const Buffer input({1, 2, 3, 4, 5, 6}), taps({1, 0, 0, 1, 0, 1, -2, 0}), dy({1, 2, 3, 4});
  const Buffer output{Values(4)}, dx{Values(6)}, dw{Values(8)};
  EXPECT_OK(cudnnConvolutionForward(handle, &one, x.get(), input, w.get(), taps, window.get(),
                                    forward, nullptr, 0, &zero, y.get(), output));
  EXPECT_OK(cudnnConvolutionBackwardData(handle, &one, w.get(), taps, y.get(), dy, window.get(),
                                         data, nullptr, 0, &zero, x.get(), dx));
  EXPECT_OK(cudnnConvolutionBackwardFilter(handle, &one, x.get(), input, y.get(), dy, window.get(),
                                           weights, nullptr, 0, &zero, w.get(), dw));
  EXPECT_EQ(output.read(), Values({6, 8, -6, -7}));
  EXPECT_EQ(dx.read(), Values({1, 5, 4, -6, -7, 2}));
  EXPECT_EQ(dw.read(), Values({5, 8, 14, 17, 11, 18, 32, 39}));

  EXPECT_FAILS(
      cudnnGetConvolutionForwardAlgorithm(handle, y.get(), w.get(), window.get(), y.get(),
                                          CUDNN_CONVOLUTION_FWD_PREFER_FASTEST, 0, &forward),
      BAD_PARAM, "channels");
  EXPECT_FAILS(cudnnGetConvolutionForwardAlgorithm(handle, x.get(), w.get(), window.get(), y.get(),
                                                   static_cast<cudnnConvolutionFwdPreference_t>(3),
                                                   0, &forward),
               BAD_PARAM, "preference is 3");
}
#endif

TEST_F(Algorithm, IsSavedInVersion1AndRestored) {
  std::string stored("glassalg\1\0\0\0\6\0\0\0", 16);
  const auto first = MAKE(Algorithm), second = MAKE(Algorithm);
  EXPECT_OK(cudnnRestoreAlgorithm(handle, stored.data(), stored.size(), first.get()));
  EXPECT_OK(cudnnCopyAlgorithmDescriptor(first.get(), second.get()));
  cudnnAlgorithm_t algorithm{};
  EXPECT_OK(cudnnGetAlgorithmDescriptor(second.get(), &algorithm));
  EXPECT_EQ(algorithm.algo.convFwdAlgo, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD);

  size_t bytes = 0;
  EXPECT_OK(cudnnGetAlgorithmSpaceSize(handle, second.get(), &bytes));
  std::string saved(bytes, ' ');
  EXPECT_FAILS(cudnnSaveAlgorithm(handle, second.get(), saved.data(), bytes - 1), BAD_PARAM,
               "needs 16");
  EXPECT_OK(cudnnSaveAlgorithm(handle, second.get(), saved.data(), bytes));
  EXPECT_EQ(saved, stored);

  stored[8] = 2;
  EXPECT_FAILS(cudnnRestoreAlgorithm(handle, stored.data(), bytes, first.get()), NOT_SUPPORTED,
               "version 2");
  stored[0] = 'x';
  EXPECT_FAILS(cudnnRestoreAlgorithm(handle, stored.data(), bytes, first.get()), NOT_SUPPORTED,
               "holds no algorithm");
}

TEST_F(Algorithm, PerformanceKeepsWhatItWasGiven) {
  const auto descriptor = MAKE(Algorithm);
  std::array<cudnnAlgorithmPerformance_t, 2> entries{};
  EXPECT_OK(cudnnCreateAlgorithmPerformance(entries.data(), 2));
  EXPECT_OK(cudnnSetAlgorithmPerformance(entries[1], descriptor.get(), CUDNN_STATUS_ALLOC_FAILED,
                                         2.5, 7));
  cudnnAlgorithmDescriptor_t kept = nullptr;
  cudnnStatus_t status{};
  float time = 0;
  size_t memory = 0;
  EXPECT_OK(cudnnGetAlgorithmPerformance(entries[1], &kept, &status, &time, &memory));
  EXPECT_EQ(std::tuple(kept, status, time, memory),
            std::tuple(descriptor.get(), CUDNN_STATUS_ALLOC_FAILED, 2.5F, size_t{7}));
  EXPECT_OK(cudnnDestroyAlgorithmPerformance(entries.data(), 2));
}

}  // namespace
}  // namespace glassdnn::tests
