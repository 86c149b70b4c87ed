// Copies operands that the tensor-core engines cannot read into a layout that they can.
#include <optional>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/gemm/relayout/packing.h"
#include "plan/selection.h"
#include "problem/problem.h"

namespace glassdnn::cuda::matmul {
namespace {

// A variant's number is that of the inner engine's variant, plus this for mma_matmul.
constexpr int kOnMma = 64;

struct Route {
  std::vector<Packing> packings;
  Matmul packed;
  std::vector<Candidate> candidates;
};

// A dense K-major operand, whose lines start at multiples of 16 bytes.
Tensor packed_like(const Tensor& operand, int k_axis, bool pads_k) {
  const int across_axis = 2 * operand.rank() - 3 - k_axis;
  Dims dims = operand.dims();
  Dims strides = dims;
  strides[k_axis] = 1;
  strides[across_axis] = round_up(dims[k_axis], kFullAlignment / size_of(operand.type()));
  if (pads_k) dims[k_axis] = strides[across_axis];
  int64_t stride = strides[across_axis] * dims[across_axis];
  for (int axis = operand.rank() - 3; axis >= 0; stride *= dims[axis--]) strides[axis] = stride;
  return {operand.type(), dims, strides};
}

// The least copying after which `engine` accepts the problem. That may be none.
std::optional<Route> route_to(const Engine& engine, const Matmul& problem,
                              const DeviceDescription& device) {
  struct Attempt {
    bool packs_a, packs_b, pads_k;
  };
  const bool a_is_smaller = problem.a.elements() <= problem.b.elements();
  for (const Attempt& attempt : {Attempt{},
                                 {a_is_smaller, !a_is_smaller},
                                 {!a_is_smaller, a_is_smaller},
                                 {true, true},
                                 {true, true, true}}) {
    Route route{.packed = problem};
    if (attempt.packs_a) {
      route.packed.a = packed_like(problem.a, problem.column_axis(), attempt.pads_k);
      route.packings.push_back({Matmul::kA, problem.a, route.packed.a});
    }
    if (attempt.packs_b) {
      route.packed.b = packed_like(problem.b, problem.row_axis(), attempt.pads_k);
      route.packings.push_back({Matmul::kB, problem.b, route.packed.b});
    }
    route.candidates = leading_candidates({&engine}, route.packed, device);
    if (!route.candidates.empty()) return route;
  }
  return std::nullopt;
}

// Whether wgmma's lead over mma.sync repays the copies.
bool repays(const Route& route) {
  constexpr double kLeastFlopsPerByte = 400;
  constexpr double kLaunchBytes = 4e6;
  return route.packed.flops() >
         kLeastFlopsPerByte * (static_cast<double>(packed_bytes(route.packings)) + kLaunchBytes);
}

Offer offer(const Matmul& problem, const DeviceDescription& device) {
  const std::optional<Route> to_hopper = route_to(hopper_matmul(), problem, device);
  const bool mma_accepts = !leading_candidates({&mma_matmul()}, problem, device).empty();
  const std::optional<Route> route =
      to_hopper ? to_hopper : route_to(mma_matmul(), problem, device);
  if (!route) return Offer::decline("no layout would suit the tensor cores");
  if (route->packings.empty() || (mma_accepts && !repays(*route))) {
    return Offer::decline("the operands can be read where they are");
  }
  Offer offer;
  for (const Candidate& inner : route->candidates) {
    offer.variants.push_back(with_packings(inner.variant, route->packings));
    offer.variants.back().number += to_hopper ? 0 : kOnMma;
  }
  return offer;
}

Launcher prepare(const Matmul& problem, int variant, Gpu& gpu) {
  const Engine& engine = variant < kOnMma ? hopper_matmul() : mma_matmul();
  const Route route = route_to(engine, problem, gpu.description()).value();
  return packing_launcher(route.packings, engine.prepare(route.packed, variant % kOnMma, gpu), gpu);
}

}  // namespace

const Engine& packed_matmul() {
  static const GpuEngine<Matmul> kEngine({4, "packed_matmul", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::matmul
