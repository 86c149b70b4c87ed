#include "api/data_types.h"
#include "api/legacy/convolution.h"
#include "api/legacy/math_type.h"

namespace glassdnn::api {
namespace {

void set_window(cudnnConvolutionStruct* descriptor, int axes, const int* pad, const int* stride,
                const int* dilation, cudnnConvolutionMode_t mode, cudnnDataType_t compute_type) {
  cudnnConvolutionStruct changed = deref("convDesc", descriptor);
  changed.pad = read_ints("the padding", pad, axes, 0);
  changed.stride = read_ints("the stride", stride, axes, 1);
  changed.dilation = read_ints("the dilation", dilation, axes, 1);
  changed.mode = checked_enum("mode", mode, CUDNN_CROSS_CORRELATION);
  changed.compute_type = checked_type("computeType", compute_type);
  *descriptor = changed;
}

Dims output_dims(const cudnnConvolutionStruct* descriptor, const Layout* input,
                 const Layout* filter, int rank) {
  const Tensor x = devectorized("inputTensorDesc", input).tensor;
  GLASSDNN_REQUIRE(rank == x.rank(), "{} dimensions were asked for, but the input is {}", rank,
                   to_string(x.dims()));
  return window_over(descriptor, x, devectorized("filterDesc", filter).tensor).output_dims();
}

Convolution quantized_problem(const ConvolutionDescriptors& descriptors) {
  const DataType result = scalars_of("yDesc", descriptors.y).type();
  if (scalars_of("wDesc", descriptors.w).type() != DataType::kInt8 ||
      (size_of(result) != 1 && result != DataType::kFloat32)) {
    fail(Status::kUnsupportedDataType,
         "xDesc is {}, so wDesc ({}) must be INT8, and yDesc ({}) 8-bit or FLOAT",
         name_of_type(descriptors.x->type), name_of_type(descriptors.w->type),
         name_of_type(descriptors.y->type));
  }
  Convolution problem =
      window_over(descriptors.convolution, devectorized("xDesc", descriptors.x).tensor,
                  devectorized("wDesc", descriptors.w).tensor);
  problem.y = devectorized("yDesc", descriptors.y).tensor;
  return problem;
}

}  // namespace

Layout devectorized(std::string_view name, const Layout* descriptor) {
  const bool is_signed = scalars_of(name, descriptor).type() == DataType::kInt8;
  if (descriptor->lanes == 1) return *descriptor;
  return Layout::dense(is_signed ? CUDNN_DATA_INT8 : CUDNN_DATA_UINT8, descriptor->dims,
                       CUDNN_TENSOR_NHWC);
}

bool ConvolutionDescriptors::is_quantized() const {
  return pass == Convolution::Pass::kForward && x != nullptr && size_of(x->tensor.type()) == 1;
}

Convolution window_over(const cudnnConvolutionStruct* descriptor, const Tensor& x,
                        const Tensor& w) {
  GLASSDNN_REQUIRE(!deref("convDesc", descriptor).pad.empty(), "convDesc has not been set");
  GLASSDNN_REQUIRE(x.rank() < 2 || w.rank() < 2 || x.dim(1) == w.dim(1) * descriptor->groups,
                   "x has {} channels, but w ({}) with a group count of {} takes {}", x.dim(1),
                   to_string(w.dims()), descriptor->groups, w.dim(1) * descriptor->groups);
  Convolution problem;
  problem.x = x;
  problem.w = w;
  problem.stride = descriptor->stride;
  problem.pad = problem.pad_end = descriptor->pad;
  problem.dilation = descriptor->dilation;
  problem.flips = descriptor->mode == CUDNN_CONVOLUTION;
  problem.allows_tf32 = x.type() == DataType::kFloat32 &&
                        allows_tf32(descriptor->math_type, descriptor->predates_tf32);
  return problem;
}

Convolution ConvolutionDescriptors::problem() const {
  using Pass = Convolution::Pass;
  if (is_quantized()) return quantized_problem(*this);
  const Tensor& input = tensor_of(pass == Pass::kDataGradient ? "dxDesc" : "xDesc", x);
  const Tensor& filter = tensor_of(pass == Pass::kFilterGradient ? "dwDesc" : "wDesc", w);
  Convolution problem = window_over(convolution, input, filter);
  problem.pass = pass;
  problem.y = tensor_of(pass == Pass::kForward ? "yDesc" : "dyDesc", y);
  require_compute_type("convDesc", convolution->compute_type, input.type());
  // Only graphs can give the result a type of its own.
  require_same_type("w", filter, "x", input);
  require_same_type("y", problem.y, "x", input);
  return problem;
}

extern "C" {

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* convDesc) {
  return create(__func__, convDesc);
}

cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t convDesc) {
  return destroy(convDesc);
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc,
                                          cudnnMathType_t mathType) {
  return guard(__func__, [&] {
    deref("convDesc", convDesc).math_type = checked_enum("mathType", mathType, CUDNN_FMA_MATH);
  });
}

cudnnStatus_t cudnnGetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc,
                                          cudnnMathType_t* mathType) {
  return guard(__func__,
               [&] { deref("mathType", mathType) = deref("convDesc", convDesc).math_type; });
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int groupCount) {
  return guard(__func__, [&] {
    GLASSDNN_REQUIRE(groupCount > 0, "groupCount is {}, but must be positive", groupCount);
    deref("convDesc", convDesc).groups = groupCount;
  });
}

cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc,
                                            int* groupCount) {
  return guard(__func__,
               [&] { deref("groupCount", groupCount) = deref("convDesc", convDesc).groups; });
}

// A reordered filter has the same layout as any other, so the value is only stored.
cudnnStatus_t cudnnSetConvolutionReorderType(cudnnConvolutionDescriptor_t convDesc,
                                             cudnnReorderType_t reorderType) {
  return guard(__func__, [&] {
    deref("convDesc", convDesc).reorder_type =
        checked_enum("reorderType", reorderType, CUDNN_NO_REORDER);
  });
}

cudnnStatus_t cudnnGetConvolutionReorderType(cudnnConvolutionDescriptor_t convDesc,
                                             cudnnReorderType_t* reorderType) {
  return guard(__func__, [&] {
    deref("reorderType", reorderType) = deref("convDesc", convDesc).reorder_type;
  });
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convDesc, int pad_h,
                                              int pad_w, int u, int v, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t computeType) {
  return guard(__func__, [&] {
    const std::array pad{pad_h, pad_w};
    const std::array stride{u, v};
    const std::array dilation{dilation_h, dilation_w};
    set_window(convDesc, 2, pad.data(), stride.data(), dilation.data(), mode, computeType);
  });
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convDesc,
                                              int arrayLength, const int padA[],
                                              const int filterStrideA[], const int dilationA[],
                                              cudnnConvolutionMode_t mode,
                                              cudnnDataType_t computeType) {
  return guard(__func__, [&] {
    set_window(convDesc, arrayLength, padA, filterStrideA, dilationA, mode, computeType);
  });
}

cudnnStatus_t cudnnGetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convDesc, int* pad_h,
                                              int* pad_w, int* u, int* v, int* dilation_h,
                                              int* dilation_w, cudnnConvolutionMode_t* mode,
                                              cudnnDataType_t* computeType) {
  return guard(__func__, [&] {
    const int axes = deref("convDesc", convDesc).pad.size();
    GLASSDNN_REQUIRE(axes == 2, "convDesc has {} spatial axes, not 2", axes);
    store_ints({pad_h, pad_w}, convDesc->pad);
    store_ints({u, v}, convDesc->stride);
    store_ints({dilation_h, dilation_w}, convDesc->dilation);
    store(mode, convDesc->mode);
    store(computeType, convDesc->compute_type);
  });
}

cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convDesc,
                                              int arrayLengthRequested, int* arrayLength,
                                              int padA[], int strideA[], int dilationA[],
                                              cudnnConvolutionMode_t* mode,
                                              cudnnDataType_t* computeType) {
  return guard(__func__, [&] {
    store_ints(padA, arrayLengthRequested, deref("convDesc", convDesc).pad);
    store_ints(strideA, arrayLengthRequested, convDesc->stride);
    store_ints(dilationA, arrayLengthRequested, convDesc->dilation);
    store(arrayLength, convDesc->pad.size());
    store(mode, convDesc->mode);
    store(computeType, convDesc->compute_type);
  });
}

cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t convDesc,
                                                    cudnnTensorDescriptor_t inputTensorDesc,
                                                    cudnnFilterDescriptor_t filterDesc, int* n,
                                                    int* c, int* h, int* w) {
  return guard(__func__, [&] {
    store_ints({n, c, h, w}, output_dims(convDesc, inputTensorDesc, filterDesc, 4));
  });
}

cudnnStatus_t cudnnGetConvolutionNdForwardOutputDim(cudnnConvolutionDescriptor_t convDesc,
                                                    cudnnTensorDescriptor_t inputTensorDesc,
                                                    cudnnFilterDescriptor_t filterDesc, int nbDims,
                                                    int tensorOuputDimA[]) {
  return guard(__func__, [&] {
    const Dims dims = output_dims(convDesc, inputTensorDesc, filterDesc, nbDims);
    store_ints(non_null("tensorOuputDimA", tensorOuputDimA), nbDims, dims);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
