#pragma once

#include <cstdint>
#include <vector>

#include "plan/device.h"

namespace glassdnn {

constexpr size_t kAnyWorkspace = SIZE_MAX;

struct Candidate {
  const Engine* engine = nullptr;
  Variant variant;

  // What a client must supply: the variant's need, and room to align any pointer.
  size_t workspace_bytes() const {
    return variant.workspace_bytes == 0 ? 0 : variant.workspace_bytes + kWorkspaceAlignment;
  }
};

// The best few variants of each engine that accepts the problem, in order of preference. The list
// depends on nothing but its arguments and the settings. It ends with one that needs no workspace
// and no tensor cores. Throws if the problem is invalid.
std::vector<Candidate> rank_candidates(const Problem& problem, const Device& device);

// The candidate that a client names, or the engine's best if `variant` is negative. Throws
// NOT_SUPPORTED, with the engine's reason, if there is no such candidate.
Candidate find_candidate(const Problem& problem, const Device& device, int engine, int variant);

}  // namespace glassdnn
