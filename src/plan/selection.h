#pragma once

#include <vector>

#include "plan/device.h"

namespace glassdnn {

// The best few variants of each engine that accepts the problem, in order of preference. The list
// depends on nothing but its arguments and the settings. It ends with one that needs no tensor
// cores, and no workspace if any does without. Throws if the problem is invalid.
std::vector<Candidate> rank_candidates(const Problem& problem, const Device& device);

// For an engine that builds on others: every variant of the first of `engines` that accepts the
// problem, and of the next ones that share its cost model, the best first. It may be empty.
std::vector<Candidate> leading_candidates(std::initializer_list<const Engine*> engines,
                                          const Problem& problem, const DeviceDescription& device);

// The candidate that a client names, or the engine's best if `variant` is negative. Throws
// NOT_SUPPORTED, with the engine's reason, if there is no such candidate.
Candidate find_candidate(const Problem& problem, const Device& device, int engine, int variant);

}  // namespace glassdnn
