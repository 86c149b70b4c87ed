#include "plan/engine.h"

#include "plan/slabs.h"

namespace glassdnn {

Launcher Candidate::prepare(const Problem& problem, Device& device) const {
  return variant.is_in_slabs ? prepare_in_slabs(*engine, problem, device, workspace_limit(problem))
                             : engine->prepare(problem, variant.number, device);
}

}  // namespace glassdnn
