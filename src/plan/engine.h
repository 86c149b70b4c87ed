#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/format.h"
#include "base/settings.h"
#include "base/tensor.h"
#include "plan/device_description.h"
#include "plan/gemm_cost.h"
#include "plan/launcher.h"
#include "problem/kinds.h"

namespace glassdnn {

class Device;

// What Caffe and its kin allow a convolution. The general engine keeps a split-K variant within it,
// since a filter gradient with no workspace can take thirty times as long.
constexpr size_t kModestWorkspace = size_t{8} << 20;

// One of an engine's ways to solve a problem.
struct Variant {
  // Clients store this beside the engine's number, so a number never changes its meaning.
  int number = 0;
  size_t workspace_bytes = 0;
  bool uses_tensor_cores = false;
  // Neighbours in a device's list of engines that share a cost model give this, and their variants
  // are then ranked together.
  double predicted_microseconds = 0;
  // What the GEMM cost model was given, if the variant is that work alone. It is kept for fitting.
  GemmWork work{};
  // It sums a Fusion's totals in passes of their own, after storing their terms.
  bool separates_totals = false;
  // The problem runs as in plan/slabs.h. The number is that of the best variant for all of it.
  bool is_in_slabs = false;
};

// Every variant that can solve a problem, the fastest by prediction first, or why there is none.
struct Offer {
  std::vector<Variant> variants;
  std::string declined;
  // On this device it beats the engines that are listed before it.
  bool comes_first = false;

  // From an engine with a single variant.
  static Offer only(size_t workspace_bytes = 0) { return {{{0, workspace_bytes, false}}, {}}; }
  template <class... Args>
  static Offer decline(fmt::format_string<Args...> reason, Args&&... arguments) {
    return {{}, glassdnn::format(reason, std::forward<Args>(arguments)...)};
  }
};

// Stateless. Engines see validated problems only.
class Engine {
 public:
  struct Identity {
    // Permanent, and unique among one device's engines for one kind of problem.
    int number;
    std::string_view name;
    Tier tier;
  };

  explicit Engine(Identity identity) : identity_(identity) {}

  int number() const { return identity_.number; }
  std::string_view name() const { return identity_.name; }
  Tier tier() const { return identity_.tier; }

  // Whether the problem is of this engine's kind, which the other two functions require.
  virtual bool handles(const Problem& problem) const = 0;
  // Cheap: it compiles nothing and touches no device.
  virtual Offer offer(const Problem& problem, const DeviceDescription& device) const = 0;
  // `variant` is one that offer() gave. It names kernels and fixes launches, and leaves compiling
  // to Device::prepare(). The launcher must not keep `device`.
  virtual Launcher prepare(const Problem& problem, int variant, Device& device) const = 0;

 protected:
  // Trivial, so that static engines still work when a client calls us at exit.
  ~Engine() = default;

 private:
  Identity identity_;
};

constexpr size_t kAnyWorkspace = SIZE_MAX;

struct Candidate {
  const Engine* engine = nullptr;
  Variant variant;

  // What a client must supply: the variant's need, and room to align any pointer.
  size_t workspace_bytes() const {
    return variant.workspace_bytes == 0 ? 0 : variant.workspace_bytes + kWorkspaceAlignment;
  }
  Launcher prepare(const Problem& problem, Device& device) const;
};

// An engine made of two functions, for problems of one kind on one class of device.
template <class Kind, class DeviceClass>
class EngineOf final : public Engine {
 public:
  using OfferFunction = Offer(const Kind&, const DeviceDescription&);
  using PrepareFunction = Launcher(const Kind&, int variant, DeviceClass&);

  EngineOf(Identity identity, OfferFunction* offer, PrepareFunction* prepare)
      : Engine(identity), offer_(offer), prepare_(prepare) {}

  bool handles(const Problem& problem) const override { return kind_if<Kind>(problem) != nullptr; }
  Offer offer(const Problem& problem, const DeviceDescription& device) const override {
    return offer_(*kind_if<Kind>(problem), device);
  }
  Launcher prepare(const Problem& problem, int variant, Device& device) const override {
    return prepare_(*kind_if<Kind>(problem), variant, static_cast<DeviceClass&>(device));
  }

 private:
  OfferFunction* offer_;
  PrepareFunction* prepare_;
};

}  // namespace glassdnn
