// Matrix products.

#include "base/error.h"
#include "graph/model/rule.h"

namespace glassdnn::graph::model {
namespace {

// Each factor has two axes or more.
Array multiply(const Array& a, const Array& b, Builder& graph) {
  const int rank = std::max(a.rank(), b.rank()), rows = rank - 2;
  const Dims left = a.dims.padded_to(rank, 1), right = b.dims.padded_to(rank, 1);
  GLASSDNN_REQUIRE(left[rows + 1] == right[rows], "rows of {} meet columns of {}", left[rows + 1],
                   right[rows]);
  const Dims dims = joined(broadcast_dims(part_of(left, 0, rows), part_of(right, 0, rows)),
                           {left[rows], right[rows + 1]});
  if (checked_elements(dims) == 0 || right[rows] == 0) return graph.expand(scalar(0, a.type), dims);
  return graph.add(MatmulNode{.a = graph.value_of(graph.reshape(a, left)),
                              .b = graph.value_of(graph.reshape(b, right)),
                              .c = graph.temporary(Tensor::channels_first(a.type, dims)),
                              .precision = compute_type_of(a.type)},
                   dims);
}

// A vector is a row on the left and a column on the right, and the result lacks that axis.
Array product(const Array& a, const Array& b, Builder& graph) {
  GLASSDNN_REQUIRE(a.rank() > 0 && b.rank() > 0, "a factor has no axes");
  const Array c = multiply(graph.reshape(a, a.dims.padded_to(2, 1)),
                           b.rank() == 1 ? graph.reshape(b, {b.dims[0], 1}) : b, graph);
  Dims dims = part_of(c.dims, 0, c.rank() - 2);
  if (a.rank() > 1) dims.push_back(c.dims[c.rank() - 2]);
  if (b.rank() > 1) dims.push_back(c.dims[c.rank() - 1]);
  return graph.reshape(c, dims);
}

Arrays matmul(const Call& call, Builder& graph) { return {product(call[0], call[1], graph)}; }

Arrays gemm(const Call& call, Builder& graph) {
  GLASSDNN_REQUIRE(call[1].rank() == 2, "B must be a matrix");
  const bool is_known = call[0].is_known() && call[1].is_known();
  const auto factor = [&](int input, std::string_view flag) {
    const Array& x = call[input];
    if (call.integer(flag, 0) == 0 || x.rank() < 2) return x;
    Dims order = axes_up_to(x.rank());
    std::swap(order[x.rank() - 2], order[x.rank() - 1]);
    return graph.transpose(is_known ? x : graph.on_device(x), order);
  };
  const auto scaled = [&](const Array& x, std::string_view name) {
    const double by = call.real(name, 1);
    return by == 1 ? x : graph.apply(Operator::kMul, {x, scalar(by, compute_type_of(x.type))});
  };
  const Array a = factor(0, "transA"), b = factor(1, "transB");
  const Array y = scaled(product(a, b, graph), "alpha");
  if (!call.has(2) || call.real("beta", 1) == 0) return {y};
  GLASSDNN_REQUIRE(broadcast_dims(y.dims, call[2].dims) == y.dims, "C is larger than the product");
  return {graph.apply(Operator::kAdd, {y, scaled(call[2], "beta")})};
}

constexpr auto kRules = std::to_array<Rule>({
    {"Gemm", 7, "ff|f", "alpha beta transA transB", gemm},
    {"MatMul", 1, "ff", "", matmul},
});

}  // namespace

std::span<const Rule> matrix_rules() { return kRules; }

}  // namespace glassdnn::graph::model
