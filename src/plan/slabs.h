// Keeps an engine within the workspace limit, by giving it a large problem one slab at a time.
#pragma once

#include <optional>

#include "plan/device.h"
#include "plan/sequence.h"

namespace glassdnn {

struct Slab;

constexpr size_t kLeastWorkspaceLimit = 64 << 20, kMostWorkspaceLimit = 1 << 30;
// It bounds the time that planning takes.
constexpr int kMostSlabs = 1 << 12;

// The size of the problem's own tensors, within the two bounds above.
size_t workspace_limit(const Problem& problem);

// For a step that runs the slab on the operands of the whole.
std::vector<Binding> bindings_of(const Slab& slab);

// Halves the problem until the engine's best variant for each slab needs at most `limit` bytes, and
// gives the variant that runs them all. There is none if some slab cannot be brought so far.
std::optional<Variant> variant_in_slabs(const Engine& engine, const Problem& problem,
                                        const DeviceDescription& device, size_t limit);
// For a problem that has such a variant.
Launcher prepare_in_slabs(const Engine& engine, const Problem& problem, Device& device,
                          size_t limit);

// The offer without the variants that pass the problem's limit, of which the best comes back in
// slabs. Where that one cannot, the offer stays as it is.
Offer within_limit(Offer offer, const Engine& engine, const Problem& problem,
                   const DeviceDescription& device);

}  // namespace glassdnn
