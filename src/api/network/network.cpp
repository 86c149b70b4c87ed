#include <map>
#include <mutex>
#include <numeric>

#include "api/guard.h"
#include "api/handle.h"
#include "api/network/description.h"
#include "glassdnn.h"
#include "graph/lowering.h"
#include "graph/network/passes.h"
#include "graph/program_plan.h"

// What a glassdnnNetwork_t points to.
struct glassdnnNetwork {
  using Plan = std::shared_ptr<const glassdnn::graph::ProgramPlan>;
  // The device's share, whether the pass is backward, whether TF32 is allowed, and the extents.
  using Key = std::tuple<const glassdnn::Device*, bool, bool, std::vector<int64_t>>;

  const glassdnn::graph::network::Network network;
  std::string roles = glassdnn::api::write_roles(network);
  std::vector<int64_t> uids;
  std::mutex mutex;
  std::map<Key, Plan> plans;
};

namespace glassdnn::api {
namespace {

using namespace graph::network;

glassdnnNetwork::Plan new_plan(const Network& network, const glassdnnNetworkPass_t& pass,
                               Device& device) {
  std::vector<Dims> dims;
  for (const int64_t* first = pass.extents; std::ssize(dims) < pass.tensorCount; first += pass.rank)
    dims.emplace_back(first, first + pass.rank);
  const Setting setting{dims, pass.allowsTf32 != 0, &device};
  const graph::Program program =
      graph::lower((pass.isBackward != 0 ? backward_pass : forward_pass)(network, setting));
  return std::make_shared<graph::ProgramPlan>(program, graph::best_candidates(program, device),
                                              device);
}

glassdnnNetwork::Plan plan_of(cudnnContext& handle, glassdnnNetwork& kept,
                              const glassdnnNetworkPass_t& pass) {
  constexpr size_t kMostPlans = 128;
  GLASSDNN_REQUIRE(pass.tensorCount == kept.network.tensor_count(),
                   "tensorCount is {}, but the network has {}", pass.tensorCount,
                   kept.network.tensor_count());
  GLASSDNN_REQUIRE(pass.rank >= 3 && pass.rank <= 5, "rank is {}, but must be from 3 to 5",
                   pass.rank);
  const std::span extents(non_null("extents", pass.extents),
                          static_cast<size_t>(pass.tensorCount) * pass.rank);
  Device& device = handle.device->share_for(handle.stream);
  const glassdnnNetwork::Key key{
      &device, pass.isBackward != 0, pass.allowsTf32 != 0, {extents.begin(), extents.end()}};
  std::unique_lock lock(kept.mutex);
  if (const auto found = kept.plans.find(key); found != kept.plans.end()) return found->second;
  lock.unlock();  // Other threads' runs need not wait for this one's kernels.
  const glassdnnNetwork::Plan plan = new_plan(kept.network, pass, device);
  lock.lock();
  if (kept.plans.size() >= kMostPlans) kept.plans.clear();
  return kept.plans[key] = plan;
}

}  // namespace

extern "C" {

cudnnStatus_t glassdnnCreateNetwork(glassdnnNetwork_t* network, const char* description) {
  return guard(__func__, [&] {
    non_null("network", network);
    std::unique_ptr<glassdnnNetwork> made(
        new glassdnnNetwork{read_network(non_null("description", description))});
    made->uids.resize(gradient_uid(made->network, made->network.tensor_count()));
    std::iota(made->uids.begin(), made->uids.end(), 0);
    *network = made.release();
  });
}

cudnnStatus_t glassdnnDestroyNetwork(glassdnnNetwork_t network) { return destroy(network); }

cudnnStatus_t glassdnnGetNetworkRoles(glassdnnNetwork_t network, const char** roles) {
  return guard(__func__, [&] { deref("roles", roles) = deref("network", network).roles.c_str(); });
}

cudnnStatus_t glassdnnGetNetworkWorkspaceSize(cudnnHandle_t handle, glassdnnNetwork_t network,
                                              const glassdnnNetworkPass_t* pass,
                                              size_t* workspaceSize) {
  return guard(__func__, [&] {
    non_null("workspaceSize", workspaceSize);
    *workspaceSize =
        plan_of(deref("handle", handle), deref("network", network), deref("pass", pass))
            ->workspace_bytes();
  });
}

cudnnStatus_t glassdnnRunNetwork(cudnnHandle_t handle, glassdnnNetwork_t network,
                                 const glassdnnNetworkPass_t* pass, void* const* data,
                                 void* workspace, size_t workspaceSize) {
  const char* function = __func__;
  return guard(function, [&] {
    non_null("data", data);
    const auto plan =
        plan_of(deref("handle", handle), deref("network", network), deref("pass", pass));
    if (workspaceSize < plan->workspace_bytes()) {
      fail(Status::kSizeInsufficient, "workspaceSize is {}, but the pass needs {} bytes",
           workspaceSize, plan->workspace_bytes());
    }
    plan->run(function, {network->uids, {data, network->uids.size()}}, workspace, handle->stream);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
