#pragma once

#include <array>

#include "api/backend/descriptor.h"

namespace glassdnn::api::backend {

extern const Kind kTensorKind;
extern const Kind kConvolutionKind;
extern const Kind kConvolutionForwardKind;
extern const Kind kConvolutionBackwardDataKind;
extern const Kind kConvolutionBackwardFilterKind;
extern const Kind kPointwiseKind;
extern const Kind kPointwiseOperationKind;
extern const Kind kRngKind;
extern const Kind kRngOperationKind;
extern const Kind kMatmulKind;
extern const Kind kMatmulOperationKind;
extern const Kind kReductionKind;
extern const Kind kReductionOperationKind;
extern const Kind kReshapeKind;
extern const Kind kConcatKind;
extern const Kind kResampleKind;
extern const Kind kResampleForwardKind;
extern const Kind kResampleBackwardKind;
extern const Kind kPagedLoadKind;
extern const Kind kSdpaForwardKind;
extern const Kind kSdpaBackwardKind;
extern const Kind kSoftmaxKind;
extern const Kind kBandMaskKind;
extern const Kind kTransposeKind;
extern const Kind kSliceKind;
extern const Kind kRopeForwardKind;
extern const Kind kRopeBackwardKind;
extern const Kind kNormForwardKind;
extern const Kind kNormBackwardKind;
extern const Kind kStatisticsKind;
extern const Kind kNormFinalizeKind;
extern const Kind kNormWeightGradientKind;
extern const Kind kSignalKind;
extern const Kind kQuantizeKind;
extern const Kind kDequantizeKind;
extern const Kind kExpandBandKind;
extern const Kind kContractBandKind;
extern const Kind kExpertsKind;
extern const Kind kExpertsBackwardKind;
extern const Kind kOperationGraphKind;
extern const Kind kHeuristicsKind;
extern const Kind kEngineKind;
extern const Kind kEngineConfigKind;
extern const Kind kKnobChoiceKind;
extern const Kind kKnobInfoKind;
extern const Kind kLayoutInfoKind;
extern const Kind kIntermediateInfoKind;
extern const Kind kExecutionPlanKind;
extern const Kind kVariantPackKind;
extern const Kind kKernelCacheKind;
extern const Kind kDevicePropertiesKind;

// The descriptor types that clients can create, with the one made for every call first.
inline constexpr std::array kKinds{
    &kVariantPackKind,
    &kTensorKind,
    &kConvolutionKind,
    &kConvolutionForwardKind,
    &kConvolutionBackwardDataKind,
    &kConvolutionBackwardFilterKind,
    &kPointwiseKind,
    &kPointwiseOperationKind,
    &kRngKind,
    &kRngOperationKind,
    &kMatmulKind,
    &kMatmulOperationKind,
    &kReductionKind,
    &kReductionOperationKind,
    &kReshapeKind,
    &kConcatKind,
    &kResampleKind,
    &kResampleForwardKind,
    &kResampleBackwardKind,
    &kPagedLoadKind,
    &kSdpaForwardKind,
    &kSdpaBackwardKind,
    &kSoftmaxKind,
    &kBandMaskKind,
    &kTransposeKind,
    &kSliceKind,
    &kRopeForwardKind,
    &kRopeBackwardKind,
    &kNormForwardKind,
    &kNormBackwardKind,
    &kStatisticsKind,
    &kNormFinalizeKind,
    &kNormWeightGradientKind,
    &kSignalKind,
    &kQuantizeKind,
    &kDequantizeKind,
    &kExpandBandKind,
    &kContractBandKind,
    &kExpertsKind,
    &kExpertsBackwardKind,
    &kOperationGraphKind,
    &kHeuristicsKind,
    &kEngineKind,
    &kEngineConfigKind,
    &kKnobChoiceKind,
    &kKnobInfoKind,
    &kLayoutInfoKind,
    &kIntermediateInfoKind,
    &kExecutionPlanKind,
    &kKernelCacheKind,
    &kDevicePropertiesKind,
};

}  // namespace glassdnn::api::backend
