#pragma once

#include "graph/network/passes.h"
#include "graph/rewriter.h"

namespace glassdnn::graph::network {

// What both passes are built with.
//
// Lowering fuses neighbours, so the order of the nodes matters for speed: whatever is to share a
// convolution's kernel must be added before any node of other extents. A large intermediate has its
// tensor's type, in case it must be stored. Within a kernel it keeps fp32's bits.
class PassBuilder {
 public:
  // Throws unless the extents fit the layers.
  PassBuilder(const Network& network, const Setting& setting);

  // These give an absent value for an absent tensor.
  Value stored(TensorId id) const;
  Value temporary(TensorId id);
  // In the type in which the tensor is computed.
  Value wide_temporary(TensorId id);
  Value wide_like(const Value& model);

  Value stored_gradient(TensorId id) const;
  // Of a parameter, whether or not it is wanted.
  Value place_for_gradient(TensorId id);

  // These two return y.
  Value compute(const Value& y, Operator operation, const std::vector<Value>& inputs);
  Value activate(const Value& y, const ActivationLayer& layer, const Value& x);
  // (x - mean) * gain + the norm's bias, as a virtual value.
  Value normalize(const BatchNormLayer& layer, const Value& x, const Value& mean,
                  const Value& gain);
  // A virtual copy that a kernel can sum as it computes `x`. It is rounded as x will be, since a
  // norm cancels exactly only what its sums have seen.
  Value terms_of(const Value& x);

  // The same value, but stored as it is. Where two convolutions meet in an epilogue, the first
  // would otherwise store its bare sums.
  Value finished(const Value& x);

  // All three tensors are the stored ones.
  ConvolutionNode node_of(const ConvolutionLayer& layer, Convolution::Pass pass) const;
  // Whether the device would sum the result by channel in the convolution's own kernel.
  bool fuses_totals(const ConvolutionLayer& layer, Convolution::Pass pass) const;

  // With no tensors yet.
  static ResampleNode node_of(const MaxPoolingLayer& layer, Direction direction);
  // By channel: -1 where the norm's scale is negative, and otherwise 1.
  Value signs_of(const BatchNormLayer& layer);

  // With x apart, and the statistics absent.
  NormNode node_of(const BatchNormLayer& layer, NormNode::Pass pass, const Value& x) const;
  // With the equivalent scale and bias as its only results.
  NormFinalizeNode finalizer_of(const BatchNormLayer& layer);

  const Network& network() const { return *network_; }
  bool allows_tf32() const { return setting_.allows_tf32; }
  Rewriter& graph() { return graph_; }

 private:
  const Network* network_;
  Setting setting_;
  Rewriter graph_{{}};
};

// A constant that loses no bits in an fp64 network.
inline Value number(double value, const Value& beside) {
  return constant(value, compute_type_of(beside.type()));
}

}  // namespace glassdnn::graph::network
