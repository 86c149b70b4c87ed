#pragma once

#include <map>

#include "graph/graph.h"

namespace glassdnn::graph {

// Who writes and who reads each tensor of a graph in data-flow order, which must outlive this.
class Links {
 public:
  explicit Links(const Graph& graph);
  // For a node that has taken over the results of others.
  void note_results(const Node& node);

  // Null for an input of the graph.
  const Node* writer(const Value& value) const;
  // A node is listed once for each time that it reads the value.
  std::span<const Node* const> readers(const Value& value) const;
  // Whether the node reads a stored tensor that a later one overwrites.
  bool reads_old_contents(const Node& node) const;

  // These give null unless that node is a pointwise one.
  const PointwiseNode* pointwise_writer(const Value& value) const {
    return std::get_if<PointwiseNode>(writer(value));
  }
  // The only use of a virtual value.
  const PointwiseNode* sole_pointwise_reader(const Value& value) const;

 private:
  std::map<int64_t, const Node*> writers_;
  std::map<int64_t, std::vector<const Node*>> readers_;
};

}  // namespace glassdnn::graph
