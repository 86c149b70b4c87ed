// Cuts a problem into two of its kind, which work in place on parts of its operands.
#pragma once

#include <map>

#include "problem/problem.h"

namespace glassdnn {

struct Slab {
  Problem problem;
  // Where the slab's part of an operand begins, in bytes. Others are used from their start.
  std::map<int, int64_t> offsets{};
};

// Two slabs, or none if the problem cannot be cut. Their offsets include the whole's.
//
// A convolution is cut between images, and else on its outermost spatial axis that is long beside
// the halo. Attention is cut between samples, and else between heads or queries. Each half stores
// its own part of the results, except that a filter gradient's halves each give a term of all of
// it.
std::vector<Slab> halves_of(const Slab& whole);

}  // namespace glassdnn
