#pragma once

#include "plan/engine.h"

namespace glassdnn::cuda {

class Gpu;

// An engine for convolutions or matrix products. Every one serves a Fusion's prologue and totals:
// what its kernels cannot do, or would do more slowly, runs as separate steps around them.
template <class Kind>
class GemmEngine final : public Engine {
 public:
  using OfferFunction = Offer(const Kind&, const DeviceDescription&);
  using PrepareFunction = Launcher(const Kind&, int variant, Gpu&);
  // A kernel does not finish a total. It stores this many partial sums of it in the total's place,
  // as dense fp32 arrays.
  using PartsFunction = int64_t(const Kind&, int variant, const Tensor& total,
                                const DeviceDescription&);

  // Without `parts`, the functions never see a prologue or a total. With it, they decline those
  // that their kernels cannot do.
  GemmEngine(Identity identity, OfferFunction* offer, PrepareFunction* prepare,
             PartsFunction* parts = nullptr)
      : Engine(identity), offer_(offer), prepare_(prepare), parts_(parts) {}

  bool handles(const Problem& problem) const override;
  Offer offer(const Problem& problem, const DeviceDescription& device) const override;
  Launcher prepare(const Problem& problem, int variant, Device& device) const override;

 private:
  class Division;

  // The fastest for each variant, in order of preference. Where there is none, `kernels` says why.
  std::vector<Division> divisions_of(const Kind& problem, const DeviceDescription& device,
                                     Offer& kernels) const;

  OfferFunction* offer_;
  PrepareFunction* prepare_;
  PartsFunction* parts_;
};

}  // namespace glassdnn::cuda
