// The layer driver: all of a pass but the loop over time, which an engine supplies.
#pragma once

#include <span>

#include "cuda/gpu.h"
#include "cuda/ops/rnn/sweep.h"
#include "problem/rnn.h"

namespace glassdnn::cuda::rnn {

// What the driver must know of a recurrence to lay out the workspace.
struct RecurrenceNeeds {
  size_t workspace_bytes = 0;
  // How many layers one call takes; the top group may have fewer. More than 1 needs a problem that
  // is unidirectional. Within a group the recurrence applies output_mask and input_weights itself:
  // only the lowest layer's gates come filled, or backward the highest layer's output_gradients.
  int layers = 1;
  bool copies_operands = true;  // See GemmTarget.
};

// Enqueues the time loops of `sweeps`, which are in the problem's order in both passes: both
// directions of one layer, or a group of layers. `workspace` is the recurrence's own, aligned to
// kWorkspaceAlignment, and the same for every call of a pass.
using Recurrence = std::function<void(std::span<const Sweep> sweeps, const Sequences& sequences,
                                      void* workspace, void* stream)>;

// These two serve the forward passes and the data gradient. The weight gradient has no recurrence.
Variant layers_variant(const Rnn& problem, const DeviceDescription& device, int number,
                       const RecurrenceNeeds& needs);
Launcher prepare_layers(const Rnn& problem, const RecurrenceNeeds& needs, Recurrence recurrence,
                        Gpu& gpu);

Clip clip_of(const Rnn& problem);
// Whether the GEMMs' operands have at most 11 significant bits, so that a Cell may use kQuick.
bool has_low_precision_operands(const Rnn& problem);

}  // namespace glassdnn::cuda::rnn
