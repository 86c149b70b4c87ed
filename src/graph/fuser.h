#pragma once

#include <set>

#include "graph/links.h"
#include "graph/program_builder.h"

namespace glassdnn::graph {

// A convolution or a matrix product.
bool is_product(const Node* node);

// Turns pointwise nodes, products and reductions into as few steps as it
// can. A group is pointwise nodes of equal extents, perhaps after one product whose epilogue they
// become. Its sums become the epilogue's totals, and the group that gives a product's first factor
// becomes its prologue. Only the values that something outside their group reads are stored.
//
// A node whose result only pointwise nodes of the same extents read waits until one of them needs
// it, so that it joins that one's group.
class Fuser {
 public:
  Fuser(const Links& links, ProgramBuilder& program, bool makes_prologues_and_totals)
      : links_(&links),
        program_(&program),
        makes_prologues_and_totals_(makes_prologues_and_totals) {}

  static bool takes(const Node& node);
  // Nodes come in data-flow order.
  void add(const Node& node);
  // Adds the steps of the open group to the program.
  void flush();

 private:
  bool can_wait(const Node& node) const;
  // Appends the waiting nodes that `node` needs, and then the node itself.
  void gather(const Node& node, std::vector<const Node*>& nodes);
  bool is_total(const Node& node) const;
  // Ends the open group, which may become the prologue of `product`.
  void flush_before(const Node& product);
  bool joins_group(std::span<const Node* const> nodes) const;

  const Links* links_;
  ProgramBuilder* program_;
  bool makes_prologues_and_totals_;
  std::set<const Node*> waiting_;
  // In data-flow order. Only the first may be a product.
  std::vector<const Node*> group_;
  std::vector<const Node*> prologue_;
};

}  // namespace glassdnn::graph
