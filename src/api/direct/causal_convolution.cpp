#include "api/data_types.h"
#include "api/legacy/call.h"

namespace glassdnn::api {
namespace {

using enum CausalConvolution::Operand;

struct Buffer {
  CausalConvolution::Operand operand;
  std::string_view name;
  const void* data;
};

using MakeTensor = Tensor (*)(DataType, const Dims&);

int64_t positive(std::string_view name, int value) {
  GLASSDNN_REQUIRE(value > 0, "{} is {}, but must be positive", name, value);
  return value;
}

DataType element_type(std::string_view name, cudnnDataType_t type) {
  return supported_type(name, checked_type(name, type));
}

CausalConvolution plain(MakeTensor layout, int batch, int dim, int seqLen, int kernelSize,
                        cudnnDataType_t dataType, cudnnCausalConv1dActivation_t activation) {
  const DataType type = element_type("dataType", dataType);
  checked_enum("activation", activation, CUDNN_CAUSAL_CONV1D_ACTIVATION_SILU);
  return {.x = layout(type,
                      {positive("batch", batch), positive("dim", dim), positive("seqLen", seqLen)}),
          .w = layout(type, {1, dim, positive("kernelSize", kernelSize)}),
          .silu = activation == CUDNN_CAUSAL_CONV1D_ACTIVATION_SILU};
}

CausalConvolution gated(int batch, int dim, int seqLen, int kernelSizeProj, int kernelSizeMixer,
                        cudnnDataType_t dataType) {
  constexpr int kCount = CausalConvolution::kProjections;
  const DataType type = element_type("dataType", dataType);
  return {.x = Tensor::channels_first(type, {positive("batch", batch), positive("dim", dim), kCount,
                                             positive("seqLen", seqLen)}),
          .w = Tensor::channels_first(type, {1, dim, positive("kernelSizeMixer", kernelSizeMixer)}),
          .projection = Tensor::channels_first(
              type, {1, dim, kCount, positive("kernelSizeProj", kernelSizeProj)})};
}

CausalConvolution backward(CausalConvolution problem, cudnnDataType_t dwDataType) {
  const bool is_double = problem.x.type() == DataType::kFloat64;
  const cudnnDataType_t needed = is_double ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
  if (checked_type("dwDataType", dwDataType) != needed) {
    fail(Status::kUnsupportedDataType, "dwDataType is {}, but must be {} for {} data",
         name_of_type(dwDataType), name_of_type(needed), name_of(problem.x.type()));
  }
  problem.direction = Direction::kBackward;
  return problem;
}

void run(const char* function, cudaStream_t stream, CausalConvolution problem,
         std::initializer_list<Buffer> inputs, std::initializer_list<Buffer> outputs) {
  Call call(function, stream);
  const DataType type = problem.x.type();
  for (const auto& buffers : {inputs, outputs}) {
    for (const auto& [operand, name, data] : buffers) {
      call.bind(operand, name, data, operand >= kDw ? compute_type_of(type) : type);
      if (operand < kW && problem.x.at(data).alignment() < problem.x.alignment()) {
        problem.x = problem.x.at(data);
      }
      for (const Buffer& output : outputs) {
        GLASSDNN_REQUIRE(output.data != data || output.operand == operand,
                         "{} and {} are at the same address, but this call does not work in place",
                         name, output.name);
      }
    }
  }
  call.run(problem);
}

cudnnStatus_t plain_forward(const char* function, MakeTensor layout, cudaStream_t stream,
                            const void* x, const void* weight, const void* bias, void* y, int batch,
                            int dim, int seqLen, int kernelSize, cudnnDataType_t dataType,
                            cudnnCausalConv1dActivation_t activation) noexcept {
  return guard(function, [&] {
    run(function, stream, plain(layout, batch, dim, seqLen, kernelSize, dataType, activation),
        {{kX, "x", x}, {kW, "weight", weight}, {kBias, "bias", bias}}, {{kY, "y", y}});
  });
}

cudnnStatus_t plain_backward(const char* function, MakeTensor layout, cudaStream_t stream,
                             const void* x, const void* weight, const void* bias, const void* dy,
                             void* dx, void* dweight, void* dbias, int batch, int dim, int seqLen,
                             int kernelSize, cudnnDataType_t dataType, cudnnDataType_t dwDataType,
                             cudnnCausalConv1dActivation_t activation) noexcept {
  return guard(function, [&] {
    run(function, stream,
        backward(plain(layout, batch, dim, seqLen, kernelSize, dataType, activation), dwDataType),
        {{kX, "x", x}, {kW, "weight", weight}, {kBias, "bias", bias}, {kDy, "dy", dy}},
        {{kDx, "dx", dx}, {kDw, "dweight", dweight}, {kDbias, "dbias", dbias}});
  });
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnCausalConv1dForward(cudaStream_t stream, const void* x, const void* weight,
                                       const void* bias, void* y, int batch, int dim, int seqLen,
                                       int kernelSize, cudnnDataType_t dataType,
                                       cudnnCausalConv1dActivation_t activation) {
  return plain_forward(__func__, Tensor::channels_first, stream, x, weight, bias, y, batch, dim,
                       seqLen, kernelSize, dataType, activation);
}

cudnnStatus_t cudnnCausalConv1dNwhForward(cudaStream_t stream, const void* x, const void* weight,
                                          const void* bias, void* y, int batch, int dim, int seqLen,
                                          int kernelSize, cudnnDataType_t dataType,
                                          cudnnCausalConv1dActivation_t activation) {
  return plain_forward(__func__, Tensor::channels_last, stream, x, weight, bias, y, batch, dim,
                       seqLen, kernelSize, dataType, activation);
}

cudnnStatus_t cudnnCausalConv1dBackward(cudaStream_t stream, const void* x, const void* weight,
                                        const void* bias, const void* dy, void* dx, void* dweight,
                                        void* dbias, int batch, int dim, int seqLen, int kernelSize,
                                        cudnnDataType_t dataType, cudnnDataType_t dwDataType,
                                        cudnnCausalConv1dActivation_t activation) {
  return plain_backward(__func__, Tensor::channels_first, stream, x, weight, bias, dy, dx, dweight,
                        dbias, batch, dim, seqLen, kernelSize, dataType, dwDataType, activation);
}

cudnnStatus_t cudnnCausalConv1dNwhBackward(cudaStream_t stream, const void* x, const void* weight,
                                           const void* bias, const void* dy, void* dx,
                                           void* dweight, void* dbias, int batch, int dim,
                                           int seqLen, int kernelSize, cudnnDataType_t dataType,
                                           cudnnDataType_t dwDataType,
                                           cudnnCausalConv1dActivation_t activation) {
  return plain_backward(__func__, Tensor::channels_last, stream, x, weight, bias, dy, dx, dweight,
                        dbias, batch, dim, seqLen, kernelSize, dataType, dwDataType, activation);
}

cudnnStatus_t cudnnB2BCausalConv1dForward(cudaStream_t stream, const void* x,
                                          const void* weightsProj, const void* weightsMixer,
                                          const void* skipBias, void* y, void* yGated, int batch,
                                          int dim, int seqLen, int kernelSizeProj,
                                          int kernelSizeMixer, cudnnDataType_t dataType) {
  return guard(__func__, [&, function = __func__] {
    run(function, stream, gated(batch, dim, seqLen, kernelSizeProj, kernelSizeMixer, dataType),
        {{kX, "x", x},
         {kProjection, "weightsProj", weightsProj},
         {kW, "weightsMixer", weightsMixer},
         {kBias, "skipBias", skipBias}},
        {{kY, "y", y}, {kGated, "yGated", yGated}});
  });
}

cudnnStatus_t cudnnB2BCausalConv1dBackward(cudaStream_t stream, const void* x,
                                           const void* weightsProj, const void* weightsMixer,
                                           const void* skipBias, const void* y, const void* dy,
                                           void* dx, void* dweightsProj, void* dweightsMixer,
                                           void* dskipBias, int batch, int dim, int seqLen,
                                           int kernelSizeProj, int kernelSizeMixer,
                                           cudnnDataType_t dataType, cudnnDataType_t dwDataType) {
  return guard(__func__, [&, function = __func__] {
    run(function, stream,
        backward(gated(batch, dim, seqLen, kernelSizeProj, kernelSizeMixer, dataType), dwDataType),
        {{kX, "x", x},
         {kProjection, "weightsProj", weightsProj},
         {kW, "weightsMixer", weightsMixer},
         {kBias, "skipBias", skipBias},
         {kY, "y", y},
         {kDy, "dy", dy}},
        {{kDx, "dx", dx},
         {kDprojection, "dweightsProj", dweightsProj},
         {kDw, "dweightsMixer", dweightsMixer},
         {kDbias, "dskipBias", dskipBias}});
  });
}

}  // extern "C"
}  // namespace glassdnn::api
