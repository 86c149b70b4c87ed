// The legacy calls that run a convolution.

#include "api/legacy/convolution.h"

#include "api/legacy/activation.h"
#include "api/legacy/transform.h"

namespace glassdnn::api {
namespace {

using Pass = Convolution::Pass;

// Binds an input as the problem wants it. That takes a copy if it is vectorized, or of another
// type.
void bind_input(Call& call, Room& room, Convolution::Operand index, std::string_view name,
                Operand given, Tensor& wanted) {
  const Tensor& own = given.descriptor->tensor;
  if (given.descriptor->lanes == 1 && own.type() == wanted.type()) {
    return call.bind(index, name, given.data, wanted);
  }
  call.bind(index, name, given.data, own.type());
  const Layout layout{.dims = wanted.dims(), .strides = wanted.strides(), .tensor = wanted};
  const void* copy = call.scratch(wanted, room).data;
  convert(call, given, {&layout, copy});
  call.bind(index, name, copy, wanted);
}

// Runs a forward pass on 8-bit integers, whose addend and bias are optional.
void convolve_quantized(Call& call, Convolution problem, Operand x, Operand w, Operand z,
                        Operand bias, Operand y, void* workspace, size_t workspace_bytes) {
  problem.validate();
  non_null("y", y.data);
  Room room{workspace, workspace_bytes};
  bind_input(call, room, Convolution::kX, "x", x, problem.x);
  bind_input(call, room, Convolution::kW, "w", w, problem.w);
  if (problem.addend.present())
    bind_input(call, room, Convolution::kAddend, "z", z, problem.addend);
  if (problem.bias.present())
    bind_input(call, room, Convolution::kBias, "bias", bias, problem.bias);
  const bool is_vectorized = y.descriptor->lanes > 1;
  const Layout layout = devectorized("yDesc", y.descriptor);
  const void* result = is_vectorized ? call.scratch(layout.tensor, room).data : y.data;
  call.bind(Convolution::kY, "y", result, problem.y);
  call.run_within(problem, room.data, room.bytes);
  if (is_vectorized) convert(call, {&layout, result}, y);
}

// Integers are copied to fp32, if that is the type wanted.
Tensor as_type(DataType type, std::string_view name, const Layout* descriptor) {
  const Tensor own = devectorized(name, descriptor).tensor;
  const bool widens = type == DataType::kFloat32 && is_integer(own.type());
  return widens ? Tensor::channels_last(type, own.dims()) : own;
}

// result = alpha * sum + beta * result
void convolve(Call& call, const ConvolutionDescriptors& descriptors, const ConvolutionData& data,
              const void* alpha, const void* beta, int algorithm, void* workspace,
              size_t workspace_bytes) {
  Convolution problem = descriptors.problem();
  check_algorithm(problem.pass, algorithm);
  call.scale(Convolution::kAlpha, "alpha", alpha, problem.type());
  const bool accumulates = call.scale(Convolution::kBeta, "beta", beta, problem.type()) != 0;
  if (descriptors.is_quantized()) {
    if (accumulates) problem.addend = problem.y;
    const Operand y{descriptors.y, data.y};
    return convolve_quantized(call, problem, {descriptors.x, data.x}, {descriptors.w, data.w}, y,
                              {}, y, workspace, workspace_bytes);
  }
  bind_convolution(call, problem, data);
  if (accumulates) {
    const std::array operands{data.x, data.w, data.y};
    problem.addend = problem.result();
    call.bind(Convolution::kAddend, "the result", operands[problem.result_operand()],
              problem.addend);
  }
  call.run_within(problem, workspace, workspace_bytes);
}

}  // namespace

size_t ConvolutionDescriptors::copy_bytes() const {
  if (!is_quantized()) return 0;
  // The call may bring an addend like y, and a bias of integers.
  size_t bytes = kWorkspaceAlignment + y->dims[1] * sizeof(float);
  for (const Layout* layout : {x, w, y, y}) {
    if (layout->lanes > 1) bytes += kWorkspaceAlignment + layout->dims.product();
  }
  return bytes;
}

void bind_convolution(Call& call, Convolution& problem, const ConvolutionData& data) {
  const Pass pass = problem.pass;
  call.bind(Convolution::kX, pass == Pass::kDataGradient ? "dx" : "x", data.x, problem.x);
  call.bind(Convolution::kW, pass == Pass::kFilterGradient ? "dw" : "w", data.w, problem.w);
  call.bind(Convolution::kY, pass == Pass::kForward ? "y" : "dy", data.y, problem.y);
}

extern "C" {

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t xDesc, const void* x,
                                      cudnnFilterDescriptor_t wDesc, const void* w,
                                      cudnnConvolutionDescriptor_t convDesc,
                                      cudnnConvolutionFwdAlgo_t algo, void* workSpace,
                                      size_t workSpaceSizeInBytes, const void* beta,
                                      cudnnTensorDescriptor_t yDesc, void* y) {
  return guard_call(__func__, handle, [&](Call& call) {
    convolve(call, {Pass::kForward, convDesc, xDesc, wDesc, yDesc}, {x, w, y}, alpha, beta, algo,
             workSpace, workSpaceSizeInBytes);
  });
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           cudnnFilterDescriptor_t wDesc, const void* w,
                                           cudnnTensorDescriptor_t dyDesc, const void* dy,
                                           cudnnConvolutionDescriptor_t convDesc,
                                           cudnnConvolutionBwdDataAlgo_t algo, void* workSpace,
                                           size_t workSpaceSizeInBytes, const void* beta,
                                           cudnnTensorDescriptor_t dxDesc, void* dx) {
  return guard_call(__func__, handle, [&](Call& call) {
    convolve(call, {Pass::kDataGradient, convDesc, dxDesc, wDesc, dyDesc}, {dx, w, dy}, alpha, beta,
             algo, workSpace, workSpaceSizeInBytes);
  });
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha,
                                             cudnnTensorDescriptor_t xDesc, const void* x,
                                             cudnnTensorDescriptor_t dyDesc, const void* dy,
                                             cudnnConvolutionDescriptor_t convDesc,
                                             cudnnConvolutionBwdFilterAlgo_t algo, void* workSpace,
                                             size_t workSpaceSizeInBytes, const void* beta,
                                             cudnnFilterDescriptor_t dwDesc, void* dw) {
  return guard_call(__func__, handle, [&](Call& call) {
    convolve(call, {Pass::kFilterGradient, convDesc, xDesc, dwDesc, dyDesc}, {x, dw, dy}, alpha,
             beta, algo, workSpace, workSpaceSizeInBytes);
  });
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void* alpha1, cudnnTensorDescriptor_t xDesc, const void* x,
    cudnnFilterDescriptor_t wDesc, const void* w, cudnnConvolutionDescriptor_t convDesc,
    cudnnConvolutionFwdAlgo_t algo, void* workSpace, size_t workSpaceSizeInBytes,
    const void* alpha2, cudnnTensorDescriptor_t zDesc, const void* z,
    cudnnTensorDescriptor_t biasDesc, const void* bias, cudnnActivationDescriptor_t activationDesc,
    cudnnTensorDescriptor_t yDesc, void* y) {
  return guard_call(__func__, handle, [&](Call& call) {
    const ConvolutionDescriptors descriptors{Pass::kForward, convDesc, xDesc, wDesc, yDesc};
    Convolution problem = descriptors.problem();
    check_algorithm(problem.pass, algo);
    call.scale(Convolution::kAlpha, "alpha1", alpha1, problem.type());
    const bool adds = call.scale(Convolution::kBeta, "alpha2", alpha2, problem.type()) != 0;
    call.set_scalar(Convolution::kBiasScale, 1);
    problem.activation = deref("activationDesc", activationDesc).function();
    if (descriptors.is_quantized()) {
      if (adds) problem.addend = as_type(problem.y.type(), "zDesc", zDesc);
      problem.bias = as_type(DataType::kFloat32, "biasDesc", biasDesc);
      return convolve_quantized(call, problem, {xDesc, x}, {wDesc, w}, {zDesc, z}, {biasDesc, bias},
                                {yDesc, y}, workSpace, workSpaceSizeInBytes);
    }
    bind_convolution(call, problem, {x, w, y});
    if (adds) {
      problem.addend = tensor_of("zDesc", zDesc);
      call.bind(Convolution::kAddend, "z", z, problem.addend);
    }
    problem.bias = tensor_of("biasDesc", biasDesc);
    call.bind(Convolution::kBias, "bias", bias, problem.bias);
    call.run_within(problem, workSpace, workSpaceSizeInBytes);
  });
}

// No engine wants another order, so this copies.
cudnnStatus_t cudnnReorderFilterAndBias(cudnnHandle_t handle, cudnnFilterDescriptor_t filterDesc,
                                        cudnnReorderType_t reorderType, const void* filterData,
                                        void* reorderedFilterData, int reorderBias,
                                        const void* biasData, void* reorderedBiasData) {
  return guard_call(__func__, handle, [&](Call& call) {
    checked_enum("reorderType", reorderType, CUDNN_NO_REORDER);
    const Tensor filter = scalars_of("filterDesc", filterDesc);
    const Tensor bias = Tensor::channels_first(DataType::kFloat32, {filter.dim(0)});
    const auto placed = [&](std::string_view name, const void* data, const Tensor& tensor) {
      call.bind(Transform::kX, name, data, tensor.type());
      return Placed{tensor, const_cast<void*>(data)};
    };
    const Placed from = placed("filterData", filterData, filter);
    const Placed to = placed("reorderedFilterData", reorderedFilterData, filter);
    if (reorderBias != 0) {
      call.copy(placed("biasData", biasData, bias),
                placed("reorderedBiasData", reorderedBiasData, bias));
    }
    call.copy(from, to);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
