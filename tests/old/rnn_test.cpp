#include <algorithm>
#include <array>
#include <numeric>

#include "tests/old/fixture.h"

namespace glassdnn::tests {
namespace {

constexpr int kInputs = 3, kHidden = 4, kLayers = 2, kSweeps = 4;

// A descriptor for each step.
class Steps {
 public:
  Steps(const std::vector<int>& batches, int width) {
    for (const int batch : batches) {
      owners_.push_back(tensor({batch, width, 1}));
      pointers_.push_back(owners_.back().get());
    }
  }
  operator const cudnnTensorDescriptor_t*() const { return pointers_.data(); }

 private:
  std::vector<std::shared_ptr<cudnnTensorStruct>> owners_;
  std::vector<cudnnTensorDescriptor_t> pointers_;
};

class Rnn : public Old {
 protected:
  cudnnStatus_t describe(cudnnRNNMode_t cell = CUDNN_LSTM, int hidden = kHidden,
                         cudnnRNNInputMode_t input = CUDNN_LINEAR_INPUT) {
    return cudnnSetRNNDescriptor_v6(handle, rnn, hidden, kLayers, nullptr, input,
                                    CUDNN_BIDIRECTIONAL, cell, CUDNN_RNN_ALGO_STANDARD,
                                    CUDNN_DATA_FLOAT);
  }

  int weight_count(int inputs = kInputs) {
    size_t bytes = 0;
    EXPECT_OK(
        cudnnGetRNNParamsSize(handle, rnn, tensor({5, inputs, 1}).get(), &bytes, CUDNN_DATA_FLOAT));
    return static_cast<int>(bytes / sizeof(float));
  }

  // The offset in bytes, the rows and the columns. What the network lacks has -1, 0 and 0.
  using Place = std::array<int64_t, 3>;
  Place place(decltype(cudnnGetRNNLinLayerBiasParams) query, int sweep, int id,
              int inputs = kInputs) {
    const Values weights(weight_count(inputs));
    const auto part = MAKE(Filter);
    void* address = nullptr;
    EXPECT_OK(query(handle, rnn, sweep, tensor({5, inputs, 1}).get(),
                    filter({weight_count(inputs), 1, 1}).get(), weights.data(), id, part.get(),
                    &address));
    std::array<int, 3> dims{};
    EXPECT_OK(cudnnGetFilterNdDescriptor(part.get(), 3, nullptr, nullptr, nullptr, dims.data()));
    const auto* start = reinterpret_cast<const char*>(weights.data());
    return {address == nullptr ? -1 : static_cast<char*>(address) - start, dims[1], dims[2]};
  }

  std::shared_ptr<cudnnRNNStruct> owner = MAKE(RNN);
  cudnnRNNDescriptor_t rnn = owner.get();
};

// The expected values are those that cuDNN 7.6.5 and 8.9.7 give.
TEST_F(Rnn, HasCudnnsWeightLayout) {
  const auto matrix = cudnnGetRNNLinLayerMatrixParams, bias = cudnnGetRNNLinLayerBiasParams;
  EXPECT_OK(describe());
  EXPECT_EQ(weight_count(), 736);
  EXPECT_EQ(place(matrix, 0, 4), (Place{192, 4, 4}));
  EXPECT_EQ(place(matrix, 1, 0), (Place{448, 4, 3}));
  EXPECT_EQ(place(matrix, 0, 8), (Place{-1, 0, 0}));
  EXPECT_EQ(place(bias, 3, 7), (Place{2928, 4, 1}));
  EXPECT_OK(cudnnSetRNNProjectionLayers(handle, rnn, 2, 0));
  EXPECT_EQ(place(matrix, 0, 8), (Place{320, 2, 4}));
  EXPECT_EQ(place(bias, 1, 0), (Place{1664, 4, 1}));
  EXPECT_OK(describe());
  EXPECT_OK(cudnnSetRNNBiasMode(rnn, CUDNN_RNN_SINGLE_INP_BIAS));
  EXPECT_EQ(place(bias, 0, 4), (Place{-1, 0, 0}));
  EXPECT_EQ(place(bias, 1, 0), (Place{2496, 4, 1}));
  EXPECT_OK(describe(CUDNN_LSTM, kHidden, CUDNN_SKIP_INPUT));
  EXPECT_EQ(place(matrix, 0, 0, kHidden), (Place{-1, 0, 0}));
  EXPECT_EQ(place(matrix, 3, 7, kHidden), (Place{1984, 4, 4}));
}

TEST_F(Rnn, KeepsItsOptionsUntilItIsSetAgain) {
  const auto options = [&] {
    cudnnRNNBiasMode_t bias{};
    cudnnMathType_t math{};
    cudnnRNNPaddingMode_t padding{};
    cudnnRNNClipMode_t clip{};
    int state = 0;
    EXPECT_OK(cudnnGetRNNBiasMode(rnn, &bias));
    EXPECT_OK(cudnnGetRNNMatrixMathType(rnn, &math));
    EXPECT_OK(cudnnGetRNNPaddingMode(rnn, &padding));
    EXPECT_OK(cudnnRNNGetClip(handle, rnn, &clip, nullptr, nullptr, nullptr));
    EXPECT_OK(cudnnGetRNNProjectionLayers(handle, rnn, &state, nullptr));
    return std::array<int, 5>{bias, math, static_cast<int>(padding), clip, state};
  };
  EXPECT_OK(describe());
  EXPECT_OK(cudnnSetRNNBiasMode(rnn, CUDNN_RNN_SINGLE_REC_BIAS));
  EXPECT_OK(cudnnSetRNNMatrixMathType(rnn, CUDNN_TENSOR_OP_MATH));
  EXPECT_OK(cudnnSetRNNPaddingMode(rnn, CUDNN_RNN_PADDED_IO_ENABLED));
  EXPECT_OK(cudnnRNNSetClip(handle, rnn, CUDNN_RNN_CLIP_MINMAX, CUDNN_PROPAGATE_NAN, -1, 1));
  EXPECT_OK(cudnnSetRNNProjectionLayers(handle, rnn, 2, 0));
  EXPECT_FAILS(describe(CUDNN_GRU, 0), BAD_PARAM, "hiddenSize is 0");
  EXPECT_THAT(options(), testing::ElementsAre(3, 1, 1, 1, 2));
  EXPECT_OK(describe());
  EXPECT_THAT(options(), testing::ElementsAre(2, 0, 0, 0, kHidden));

  int hidden = 0, layers = 0;
  cudnnRNNMode_t cell{};
#if CUDNN_MAJOR == 7
  EXPECT_OK(cudnnSetRNNDescriptor_v5(rnn, kHidden, kLayers, nullptr, CUDNN_LINEAR_INPUT,
                                     CUDNN_UNIDIRECTIONAL, CUDNN_GRU, CUDNN_DATA_FLOAT));
  const auto get = cudnnGetRNNDescriptor;
#else
  EXPECT_OK(describe(CUDNN_GRU));
  const auto get = cudnnGetRNNDescriptor_v6;
#endif
  EXPECT_OK(get(handle, rnn, &hidden, &layers, nullptr, nullptr, nullptr, &cell, nullptr, nullptr));
  EXPECT_EQ(std::tuple(hidden, layers, cell), std::tuple(kHidden, kLayers, CUDNN_GRU));
}

TEST_F(Rnn, RefusesBadDescriptionsAsCudnnDoes) {
  const auto x = tensor({5, kInputs, 1});
  size_t bytes = 0;
  void* address = nullptr;
  EXPECT_FAILS(cudnnGetRNNParamsSize(handle, rnn, x.get(), &bytes, CUDNN_DATA_FLOAT), BAD_PARAM,
               "rnnDesc has not been set");
  EXPECT_OK(describe(CUDNN_GRU));
  EXPECT_FAILS(cudnnSetRNNProjectionLayers(handle, rnn, 2, 0), NOT_SUPPORTED, "only an LSTM");
  EXPECT_OK(describe());
  EXPECT_FAILS(cudnnSetRNNProjectionLayers(handle, rnn, 0, 0), BAD_PARAM, "recProjSize is 0");
  EXPECT_FAILS(cudnnSetRNNProjectionLayers(handle, rnn, 5, 0), NOT_SUPPORTED, "recProjSize is 5");
  EXPECT_FAILS(cudnnSetRNNPaddingMode(rnn, 5), BAD_PARAM, "paddingMode is 5");
  EXPECT_FAILS(cudnnGetRNNParamsSize(handle, rnn, x.get(), &bytes, CUDNN_DATA_HALF), BAD_PARAM,
               "dataType is");
  EXPECT_FAILS(cudnnGetRNNLinLayerMatrixParams(handle, rnn, 0, x.get(), filter({1, 1, 1}).get(),
                                               nullptr, 0, nullptr, &address),
               INVALID_VALUE, "wDesc has 4 bytes");
  EXPECT_FAILS(cudnnGetRNNLinLayerBiasParams(handle, rnn, 0, x.get(), filter({999, 1, 1}).get(),
                                             nullptr, 8, nullptr, &address),
               BAD_PARAM, "has no bias");
  EXPECT_FAILS(cudnnGetRNNWorkspaceSize(handle, rnn, 3, Steps({2, 1, 2}, kInputs), &bytes),
               BAD_PARAM, "xDesc[2] is");
  EXPECT_FAILS(cudnnGetRNNWorkspaceSize(handle, rnn, 0, Steps({2}, kInputs), &bytes), BAD_PARAM,
               "seqLength is 0");
  EXPECT_EQ(bytes, 0U);
#if CUDNN_MAJOR == 8
  EXPECT_FAILS(cudnnGetRNNWeightSpaceSize(handle, rnn, &bytes), NOT_INITIALIZED,
               "cudnnSetRNNDescriptor_v8");
#endif
}

TEST_F(Rnn, TakesAPersistentPlan) {
  EXPECT_OK(describe());
  const auto choice = MAKE(Algorithm);
  cudnnAlgorithm_t algorithm{};
  algorithm.algo.RNNAlgo = CUDNN_RNN_ALGO_PERSIST_DYNAMIC;
  EXPECT_OK(cudnnSetAlgorithmDescriptor(choice.get(), algorithm));
  EXPECT_OK(cudnnSetRNNAlgorithmDescriptor(handle, rnn, choice.get()));
  cudnnPersistentRNNPlan_t plan = nullptr;
  EXPECT_FAILS(cudnnCreatePersistentRNNPlan(rnn, 0, CUDNN_DATA_FLOAT, &plan), BAD_PARAM,
               "minibatch is 0");
  EXPECT_OK(cudnnCreatePersistentRNNPlan(rnn, 4, CUDNN_DATA_FLOAT, &plan));
  EXPECT_OK(cudnnSetPersistentRNNPlan(rnn, plan));
  EXPECT_OK(cudnnDestroyPersistentRNNPlan(plan));
}

TEST_F(Rnn, ComputesAReluCellWorkedByHand) {
  EXPECT_OK(cudnnSetRNNDescriptor_v6(handle, rnn, 1, 1, nullptr, CUDNN_LINEAR_INPUT,
                                     CUDNN_UNIDIRECTIONAL, CUDNN_RNN_RELU, CUDNN_RNN_ALGO_STANDARD,
                                     CUDNN_DATA_FLOAT));
  // h = relu(2 x + 3 h + 1 - 2), for the sequences 1, 2, 3 and 4.
  const Steps steps({2, 1, 1}, 1);
  const auto state = tensor({1, 2, 1});
  const Buffer x({1, 4, 2, 3}), w({2, 3, 1, -2}), y{Values(4)}, hy{Values(2)};
  EXPECT_OK(cudnnRNNForwardInference(handle, rnn, 3, steps, x, nullptr, nullptr, nullptr, nullptr,
                                     filter({4, 1, 1}).get(), w, steps, y, state.get(), hy, nullptr,
                                     nullptr, nullptr, 0));
  EXPECT_EQ(y.read(), Values({1, 7, 6, 23}));
  EXPECT_EQ(hy.read(), Values({23, 7}));

  EXPECT_FAILS(cudnnRNNForwardInference(handle, rnn, 3, steps, x, nullptr, nullptr, nullptr,
                                        nullptr, filter({4, 1, 1}).get(), w, steps, y,
                                        tensor({1, 3, 1}).get(), hy, nullptr, nullptr, nullptr, 0),
               BAD_PARAM, "hyDesc is");
  EXPECT_FAILS(cudnnRNNForwardInference(handle, rnn, 3, steps, y, nullptr, nullptr, nullptr,
                                        nullptr, filter({3, 1, 1}).get(), w, steps, x, nullptr,
                                        nullptr, nullptr, nullptr, nullptr, 0),
               BAD_PARAM, "w has 12 bytes");
  EXPECT_EQ(x.read(), Values({1, 4, 2, 3}));
}

// A training step through each family of calls.
class TrainingStep : public Rnn, public testing::WithParamInterface<std::vector<int>> {
 protected:
  TrainingStep() {
    EXPECT_OK(describe());
    EXPECT_OK(cudnnGetRNNWorkspaceSize(handle, rnn, steps, xs, &work_bytes));
    EXPECT_OK(cudnnGetRNNTrainingReserveSize(handle, rnn, steps, xs, &reserve_bytes));
    w_owner = filter({weight_count(), 1, 1});
    w = Buffer::wave(weight_count(), 5);
  }

  std::shared_ptr<cudnnRNNDataStruct> sequences(int width) const {
    std::vector<int> lengths(batch);
    for (int i = 0; i < batch; ++i)
      lengths[i] = std::ranges::count_if(batches, [&](int size) { return size > i; });
    auto data = MAKE(RNNData);
    const auto layout = rows < steps * batch ? CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED
                                             : CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED;
    EXPECT_OK(cudnnSetRNNDataDescriptor(data.get(), CUDNN_DATA_FLOAT, layout, steps, batch, width,
                                        lengths.data(), nullptr));
    return data;
  }

  // `passes` starts from new outputs. dw is not zero, since the passes add to it.
  template <class Passes>
  std::vector<Values> results_of(const Passes& passes) {
    y = Values(rows * 2 * kHidden);
    dx = Values(rows * kInputs);
    for (Buffer* state : {&hy, &cy, &dhx, &dcx}) *state = Values(states);
    dw = Buffer::wave(weight_count(), 9);
    work = Values(work_bytes / sizeof(float) + 1);
    reserve = Values(reserve_bytes / sizeof(float) + 1);
    passes(state_owner.get(), w_owner.get());
    return {y.read(), hy.read(), cy.read(), dx.read(), dhx.read(), dcx.read(), dw.read()};
  }

  std::vector<Values> by_steps() {
    return results_of([&](auto* s, auto* f) {
      EXPECT_OK(cudnnRNNForwardTraining(handle, rnn, steps, xs, x, s, hx, s, cx, f, w, ys, y, s, hy,
                                        s, cy, work, work_bytes, reserve, reserve_bytes));
      EXPECT_OK(cudnnRNNBackwardData(handle, rnn, steps, ys, y, ys, dy, s, dhy, s, dcy, f, w, s, hx,
                                     s, cx, xs, dx, s, dhx, s, dcx, work, work_bytes, reserve,
                                     reserve_bytes));
      EXPECT_OK(cudnnRNNBackwardWeights(handle, rnn, steps, xs, x, s, hx, ys, y, work, work_bytes,
                                        f, dw, reserve, reserve_bytes));
    });
  }

  const std::vector<int>& batches = GetParam();
  const int steps = static_cast<int>(batches.size()), batch = batches[0];
  const int rows = std::accumulate(batches.begin(), batches.end(), 0);
  const int states = kSweeps * batch * kHidden;
  const Steps xs{batches, kInputs}, ys{batches, 2 * kHidden};
  const std::shared_ptr<cudnnRNNDataStruct> x_data = sequences(kInputs),
                                            y_data = sequences(2 * kHidden);
  const std::shared_ptr<cudnnTensorStruct> state_owner = tensor({kSweeps, batch, kHidden});
  std::shared_ptr<cudnnFilterStruct> w_owner;
  size_t work_bytes = 0, reserve_bytes = 0;
  const Buffer x = Buffer::wave(rows * kInputs, 0), dy = Buffer::wave(rows * 2 * kHidden, 6);
  const Buffer hx = Buffer::wave(states, 1), cx = Buffer::wave(states, 2);
  const Buffer dhy = Buffer::wave(states, 3), dcy = Buffer::wave(states, 4);
  Buffer w, y, hy, cy, dx, dhx, dcx, dw, work, reserve;
};

TEST_P(TrainingStep, HasTheSameBitsThroughTheExCalls) {
  auto *const in = x_data.get(), *const out = y_data.get();
  const auto results = results_of([&](auto* s, auto* f) {
    EXPECT_OK(cudnnRNNForwardTrainingEx(handle, rnn, in, x, s, hx, s, cx, f, w, out, y, s, hy, s,
                                        cy, {}, {}, {}, {}, {}, {}, {}, {}, work, work_bytes,
                                        reserve, reserve_bytes));
    EXPECT_OK(cudnnRNNBackwardDataEx(handle, rnn, out, y, out, dy, {}, {}, s, dhy, s, dcy, f, w, s,
                                     hx, s, cx, in, dx, s, dhx, s, dcx, {}, {}, work, work_bytes,
                                     reserve, reserve_bytes));
    EXPECT_OK(cudnnRNNBackwardWeightsEx(handle, rnn, in, x, s, hx, out, y, work, work_bytes, f, dw,
                                        reserve, reserve_bytes));
  });
  EXPECT_EQ(results, by_steps());
}

TEST_P(TrainingStep, HasTheSameBitsThroughTheSearches) {
  int count = 0;
  EXPECT_OK(cudnnGetRNNBackwardDataAlgorithmMaxCount(handle, rnn, &count));
  ASSERT_EQ(count, 1);
  cudnnAlgorithmPerformance_t found = nullptr;
  EXPECT_OK(cudnnCreateAlgorithmPerformance(&found, 1));
  const auto results = results_of([&](auto* s, auto* f) {
    EXPECT_OK(cudnnFindRNNForwardTrainingAlgorithmEx(handle, rnn, steps, xs, x, s, hx, s, cx, f, w,
                                                     ys, y, s, hy, s, cy, 1, 1, &count, &found,
                                                     work, work_bytes, reserve, reserve_bytes));
    EXPECT_OK(cudnnFindRNNBackwardDataAlgorithmEx(
        handle, rnn, steps, ys, y, ys, dy, s, dhy, s, dcy, f, w, s, hx, s, cx, xs, dx, s, dhx, s,
        dcx, 1, 1, &count, &found, work, work_bytes, reserve, reserve_bytes));
    EXPECT_OK(cudnnFindRNNBackwardWeightsAlgorithmEx(handle, rnn, steps, xs, x, s, hx, ys, y, 1, 1,
                                                     &count, &found, work, work_bytes, f, dw,
                                                     reserve, reserve_bytes));
  });
  EXPECT_EQ(results, by_steps());
  cudnnAlgorithmDescriptor_t choice = nullptr;
  float time = 0;
  EXPECT_OK(cudnnGetAlgorithmPerformance(found, &choice, nullptr, &time, nullptr));
  EXPECT_GT(time, 0);
  EXPECT_OK(cudnnSetRNNAlgorithmDescriptor(handle, rnn, choice));
  EXPECT_OK(cudnnDestroyAlgorithmPerformance(&found, 1));
}

TEST_P(TrainingStep, InfersAlikeThroughEachCall) {
  auto *const in = x_data.get(), *const out = y_data.get();
  const auto expected = results_of([&](auto* s, auto* f) {
    EXPECT_OK(cudnnRNNForwardInference(handle, rnn, steps, xs, x, s, hx, s, cx, f, w, ys, y, s, hy,
                                       s, cy, work, work_bytes));
  });
  EXPECT_THAT(expected[0], testing::Pointwise(testing::FloatNear(1e-3), by_steps()[0]));
  const auto extended = results_of([&](auto* s, auto* f) {
    EXPECT_OK(cudnnRNNForwardInferenceEx(handle, rnn, in, x, s, hx, s, cx, f, w, out, y, s, hy, s,
                                         cy, {}, {}, {}, {}, {}, {}, {}, {}, work, work_bytes));
  });
  EXPECT_EQ(extended, expected);
  int count = 0;
  cudnnAlgorithmPerformance_t found = nullptr;
  EXPECT_OK(cudnnCreateAlgorithmPerformance(&found, 1));
  const auto searched = results_of([&](auto* s, auto* f) {
    EXPECT_OK(cudnnFindRNNForwardInferenceAlgorithmEx(handle, rnn, steps, xs, x, s, hx, s, cx, f, w,
                                                      ys, y, s, hy, s, cy, 1, 1, &count, &found,
                                                      work, work_bytes));
  });
  EXPECT_EQ(searched, expected);
  EXPECT_OK(cudnnDestroyAlgorithmPerformance(&found, 1));
}

#if CUDNN_MAJOR == 8
TEST_P(TrainingStep, HasTheBitsOfTheCurrentCalls) {
  const auto expected = by_steps();
  EXPECT_OK(cudnnSetRNNDescriptor_v8(rnn, CUDNN_RNN_ALGO_STANDARD, CUDNN_LSTM,
                                     CUDNN_RNN_DOUBLE_BIAS, CUDNN_BIDIRECTIONAL, CUDNN_LINEAR_INPUT,
                                     CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT, CUDNN_DEFAULT_MATH,
                                     kInputs, kHidden, kHidden, kLayers, nullptr, 0));
  auto *const in = x_data.get(), *const out = y_data.get();
  const size_t bytes = weight_count() * sizeof(float);
  const auto results = results_of([&](auto* s, auto* /*filter*/) {
    EXPECT_OK(cudnnRNNForward(handle, rnn, CUDNN_FWD_MODE_TRAINING, nullptr, in, x, out, y, s, hx,
                              hy, s, cx, cy, bytes, w, work_bytes, work, reserve_bytes, reserve));
    EXPECT_OK(cudnnRNNBackwardData_v8(handle, rnn, nullptr, out, y, dy, in, dx, s, hx, dhy, dhx, s,
                                      cx, dcy, dcx, bytes, w, work_bytes, work, reserve_bytes,
                                      reserve));
    EXPECT_OK(cudnnRNNBackwardWeights_v8(handle, rnn, CUDNN_WGRAD_MODE_ADD, nullptr, in, x, s, hx,
                                         out, y, bytes, dw, work_bytes, work, reserve_bytes,
                                         reserve));
  });
  EXPECT_EQ(results, expected);
  // TensorFlow mixes the current setter with the old passes.
  EXPECT_EQ(by_steps(), expected);
}
#endif

INSTANTIATE_TEST_SUITE_P(Batches, TrainingStep,
                         testing::Values(std::vector{3, 3, 3, 3}, std::vector{5, 5, 3, 2, 2}));

}  // namespace
}  // namespace glassdnn::tests
