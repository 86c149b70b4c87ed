// Each line sets one legacy descriptor: its number in the switch, then the call's integers. Every
// query that takes no data then runs on whatever has been set.

#include <memory>

#include "tests/fuzz/support.h"

namespace glassdnn::fuzz {
namespace {

template <class Object>
class Owned {
 public:
  Owned(cudnnStatus_t (*create)(Object**), cudnnStatus_t (*destroy)(Object*)) : destroy_(destroy) {
    create(&object_);
  }
  Owned(const Owned&) = delete;
  ~Owned() { destroy_(object_); }
  operator Object*() const { return object_; }

 private:
  Object* object_ = nullptr;
  cudnnStatus_t (*destroy_)(Object*);
};

// Stands for an int and for any enumeration.
struct Word {
  int value;
  template <class Type>
  operator Type() const {
    return static_cast<Type>(value);
  }
};

#define GLASSDNN_OWNED(Kind) \
  { cudnnCreate##Kind##Descriptor, cudnnDestroy##Kind##Descriptor }

struct Descriptors {
  Owned<cudnnTensorStruct> x GLASSDNN_OWNED(Tensor), y GLASSDNN_OWNED(Tensor);
  Owned<cudnnTensorStruct> derived GLASSDNN_OWNED(Tensor);
  Owned<cudnnFilterStruct> w GLASSDNN_OWNED(Filter);
  Owned<cudnnConvolutionStruct> convolution GLASSDNN_OWNED(Convolution);
  Owned<cudnnPoolingStruct> pooling GLASSDNN_OWNED(Pooling);
  Owned<cudnnReduceTensorStruct> reduction GLASSDNN_OWNED(ReduceTensor);
  Owned<cudnnTensorTransformStruct> transform GLASSDNN_OWNED(TensorTransform);
  Owned<cudnnRNNStruct> rnn GLASSDNN_OWNED(RNN);
  Owned<cudnnRNNDataStruct> sequences GLASSDNN_OWNED(RNNData);
  Owned<cudnnAttnStruct> attention GLASSDNN_OWNED(Attn);
  Owned<cudnnCTCLossStruct> ctc GLASSDNN_OWNED(CTCLoss);

  cudnnStatus_t set(const std::vector<int64_t>& line) const;
  void query() const;
};

cudnnStatus_t Descriptors::set(const std::vector<int64_t>& line) const {
  constexpr int kRoom = 64;
  std::vector<int> n(line.begin() + 1, line.end());
  n.resize(kRoom, 1);
  const auto at = [&](int index) { return Word{n[index]}; };
  // The array that follows `skipped` others of n[0] entries, which start at n[first].
  const auto list = [&](int first, int skipped) { return &n[first + skipped * (n[0] & 15)]; };
  switch (line[0]) {
    case 0:
    case 1:
      return cudnnSetTensorNdDescriptor(line[0] == 0 ? x : y, at(1), n[0], list(2, 0), list(2, 1));
    case 2:
    case 3:
      return cudnnSetTensorNdDescriptorEx(line[0] == 2 ? x : y, at(2), at(1), n[0], list(3, 0));
    case 4:
      return cudnnSetFilterNdDescriptor(w, at(1), at(2), n[0], list(3, 0));
    case 5:
      return cudnnSetConvolutionNdDescriptor(convolution, n[0], list(3, 0), list(3, 1), list(3, 2),
                                             at(2), at(1));
    case 6:
      return cudnnSetConvolutionGroupCount(convolution, n[0]);
    case 7:
      return cudnnSetPoolingNdDescriptor(pooling, at(1), at(2), n[0], list(3, 0), list(3, 1),
                                         list(3, 2));
    case 8:
      return cudnnSetReduceTensorDescriptor(reduction, at(0), at(1), at(2), at(3), at(4));
    case 9:
      return cudnnSetTensorTransformDescriptor(transform, n[0], at(1), list(3, 0), list(3, 1),
                                               reinterpret_cast<const uint32_t*>(list(3, 2)),
                                               at(2));
    case 10:
      return cudnnSetRNNDescriptor_v8(rnn, at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7),
                                      n[8], n[9], n[10], n[11], nullptr, n[12]);
    case 11:
      return cudnnSetRNNDataDescriptor(sequences, at(0), at(1), n[2], std::min(n[3], kRoom - 5),
                                       n[4], &n[5], nullptr);
    case 12:
      return cudnnSetAttnDescriptor(attention, n[0], n[1], 1, at(2), at(3), at(4), nullptr, nullptr,
                                    n[5], n[6], n[7], n[8], n[9], n[10], n[11], n[12], n[13], n[14],
                                    n[15]);
    default:
      return cudnnSetCTCLossDescriptor_v9(ctc, at(0), at(1), at(2), n[3]);
  }
}

void Descriptors::query() const {
  cudnnHandle_t handle = cpu_handle();
  std::array<int, CUDNN_DIM_MAX> dims{};
  size_t bytes = 0, more = 0, most = 0;
  succeeded(cudnnGetTensorSizeInBytes(x, &bytes));
  succeeded(cudnnGetFilterSizeInBytes(w, &bytes));
  for (const int rank : {4, 5}) {
    succeeded(cudnnGetConvolutionNdForwardOutputDim(convolution, x, w, rank, dims.data()));
    succeeded(cudnnGetPoolingNdForwardOutputDim(pooling, x, rank, dims.data()));
  }
  succeeded(cudnnGetConvolutionForwardWorkspaceSize(handle, x, w, convolution, y, {}, &bytes));
  succeeded(cudnnGetConvolutionBackwardDataWorkspaceSize(handle, w, y, convolution, x, {}, &bytes));
  succeeded(
      cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, x, y, convolution, w, {}, &bytes));
  succeeded(cudnnDeriveBNTensorDescriptor(derived, x, CUDNN_BATCHNORM_PER_ACTIVATION));
  succeeded(cudnnInitTransformDest(transform, x, derived, &bytes));
  succeeded(cudnnGetReductionWorkspaceSize(handle, reduction, x, y, &bytes));
  succeeded(cudnnGetReductionIndicesSize(handle, reduction, x, y, &bytes));
  succeeded(cudnnDropoutGetReserveSpaceSize(x, &bytes));
  succeeded(cudnnGetRNNWeightSpaceSize(handle, rnn, &bytes));
  succeeded(
      cudnnGetRNNTempSpaceSizes(handle, rnn, CUDNN_FWD_MODE_TRAINING, sequences, &bytes, &more));
  succeeded(cudnnGetMultiHeadAttnBuffers(handle, attention, &bytes, &more, &most));
  succeeded(cudnnGetCTCLossWorkspaceSize_v8(handle, {}, ctc, x, x, &bytes));
}

}  // namespace

void try_input(std::string_view text) {
  const Descriptors descriptors;
  for (const std::vector<int64_t>& line : numbers_by_line(text)) succeeded(descriptors.set(line));
  descriptors.query();
}

}  // namespace glassdnn::fuzz
