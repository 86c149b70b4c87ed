#include "measures.h"

namespace glassdnn::bench {

// These kinds are steps of graphs alone, and have no benchmark.
Measures<GroupedReduction> measures(const GroupedReduction& /*problem*/) { return {}; }
Measures<IndexedCopy> measures(const IndexedCopy& /*problem*/) { return {}; }
Measures<Resample> measures(const Resample& /*problem*/) { return {}; }

}  // namespace glassdnn::bench
