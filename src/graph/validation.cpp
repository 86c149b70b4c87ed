// What each kind of node asks of its tensors. Types and layouts are free: lowering converts them.

#include "base/error.h"
#include "graph/graph.h"

namespace glassdnn::graph {
namespace {

using Values = std::initializer_list<const Value*>;

void require_present(std::string_view operation, std::string_view names, Values values) {
  for (const Value* value : values) {
    GLASSDNN_REQUIRE(value->present(), "{} needs {}", operation, names);
  }
}

// In the next three, absent values pass.
void require_dims(const Dims& dims, Values values) {
  for (const Value* value : values) {
    GLASSDNN_REQUIRE(!value->present() || value->dims() == dims, "{} needs the extents {}",
                     to_string(*value), to_string(dims));
  }
}

void require_broadcast(const Value& model, Values values) {
  for (const Value* value : values) {
    if (value->tensor.elements() == 1) continue;
    const int missing = model.tensor.rank() - value->tensor.rank();
    bool fits = missing >= 0;
    for (int axis = 0; fits && axis < value->tensor.rank(); ++axis) {
      fits = value->dims()[axis] == 1 || value->dims()[axis] == model.dims()[axis + missing];
    }
    GLASSDNN_REQUIRE(fits, "{} does not broadcast to {}", to_string(*value), to_string(model));
  }
}

void require_single(Values values) {
  for (const Value* value : values) {
    GLASSDNN_REQUIRE(value->tensor.elements() == 1, "{} needs one element", to_string(*value));
  }
}

void require_same_rank(const Value& model, Values values) {
  for (const Value* value : values) {
    GLASSDNN_REQUIRE(!value->present() || value->tensor.rank() == model.tensor.rank(),
                     "{} and {} differ in rank", to_string(*value), to_string(model));
  }
}

// On the first `axes` axes.
void require_divides(const Value& part, const Value& whole, int axes) {
  require_same_rank(whole, {&part});
  for (int axis = 0; axis < axes; ++axis) {
    GLASSDNN_REQUIRE(whole.dims()[axis] % part.dims()[axis] == 0,
                     "on axis {}, the extent of {} does not divide that of {}", axis,
                     to_string(part), to_string(whole));
  }
}

void require_integers(Values values) {
  for (const Value* value : values) {
    GLASSDNN_REQUIRE(!value->present() || is_integer(value->type()), "{} needs an integer type",
                     to_string(*value));
  }
}

void require_four_axes(const Value& value) {
  GLASSDNN_REQUIRE(value.tensor.rank() == 4, "{} needs four axes", to_string(value));
}

void require_running_statistics(const Value& momentum, const Value& old, const Value& updated) {
  if (!updated.present() || (momentum.is_constant() && momentum.number == 1)) return;
  require_present("updating a running statistic", "its old value and the averaging factor",
                  {&momentum, &old});
}

Tensor plain(const Value& value) {
  return value.present() ? Tensor::channels_first(DataType::kFloat32, value.dims()) : Tensor();
}

void check(const ConvolutionNode& node) {
  require_present("a convolution", "x, w and y", {&node.x, &node.w, &node.y});
  Convolution problem = node.problem();
  problem.x = plain(node.x);
  problem.w = plain(node.w);
  problem.y = plain(node.y);
  problem.validate();
}

void check(const MatmulNode& node) {
  require_present("a matrix product", "A, B and C", {&node.a, &node.b, &node.c});
  const int rows = node.c.tensor.rank() - 2, columns = rows + 1;
  GLASSDNN_REQUIRE(rows >= 0, "{} is not a matrix", to_string(node.c));
  require_divides(node.a, node.c, rows);
  require_divides(node.b, node.c, rows);
  const Dims &a = node.a.dims(), &b = node.b.dims(), &c = node.c.dims();
  GLASSDNN_REQUIRE(a[columns] == b[rows] && a[rows] == c[rows] && b[columns] == c[columns],
                   "{} times {} cannot give {}", to_string(node.a), to_string(node.b),
                   to_string(node.c));
  for (const Value* lengths : {&node.m_override, &node.n_override, &node.k_override}) {
    require_integers({lengths});
    require_broadcast(node.c, {lengths});
    if (lengths->tensor.elements() == 1) continue;
    const Dims dims = lengths->dims().padded_to(c.size(), 1);
    GLASSDNN_REQUIRE(dims[rows] == 1 && dims[columns] == 1,
                     "{} has more than one length for each product", to_string(*lengths));
  }
}

void check(const PointwiseNode& node) {
  require_present("a pointwise operation", "a result", {&node.y});
  if (node.operation == Operator::kIndex) {
    GLASSDNN_REQUIRE(node.axis >= 0 && node.axis < node.y.tensor.rank(), "{} has no axis {}",
                     to_string(node.y), node.axis);
    return;
  }
  GLASSDNN_REQUIRE(!is_leaf(node.operation) && std::ssize(node.inputs) == arity_of(node.operation),
                   "{} cannot take {} inputs", name_of(node.operation), node.inputs.size());
  for (const Value& input : node.inputs) {
    require_present(name_of(node.operation), "all its inputs", {&input});
    require_broadcast(node.y, {&input});
  }
  if (!is_random(node.operation)) return;
  require_single({&node.inputs.front(), &node.inputs[1]});
  require_integers({&node.inputs.front(), &node.inputs[1]});
}

void check(const ReductionNode& node) {
  require_present("a reduction", "x and y", {&node.x, &node.y});
  require_divides(node.y, node.x, node.x.tensor.rank());
}

void check(const GroupedReductionNode& node) {
  GLASSDNN_REQUIRE(node.x.tensor.rank() == 3 && node.x.dims()[0] == 1,
                   "a grouped reduction takes 1 x rows x columns, not {}", to_string(node.x));
  require_same_rank(node.x, {&node.y});
  const Dims &x = node.x.dims(), &y = node.y.dims();
  GLASSDNN_REQUIRE((y[1] == 1 || y[1] == x[1]) && (y[2] == 1 || y[2] == x[2]),
                   "{} does not reduce to {}", to_string(node.x), to_string(node.y));
  require_integers({&node.offsets});
  const int64_t entries = node.offsets.dims()[0];
  GLASSDNN_REQUIRE(
      entries == node.offsets.tensor.elements() && (entries == y[0] || entries == y[0] + 1),
      "{} needs an offset for each of {} groups, along axis 0", to_string(node.offsets), y[0]);
}

void check(const TransposeNode& node) {
  const Dims& order = node.permutation;
  Dims dims;
  for (const int64_t axis : order) {
    GLASSDNN_REQUIRE(order.size() == node.x.tensor.rank() && axis >= 0 && axis < order.size() &&
                         std::ranges::count(order, axis) == 1,
                     "{} is no permutation of the axes of {}", to_string(order), to_string(node.x));
    dims.push_back(node.x.dims()[static_cast<int>(axis)]);
  }
  require_dims(dims, {&node.y});
}

void check(const SliceNode& node) {
  const int rank = node.x.tensor.rank();
  bool fits = node.start.size() == rank && node.limit.size() == rank && node.step.size() == rank;
  for (int axis = 0; fits && axis < rank; ++axis) {
    fits = node.start[axis] >= 0 && node.start[axis] < node.limit[axis] &&
           node.limit[axis] <= node.x.dims()[axis] && node.step[axis] > 0;
  }
  GLASSDNN_REQUIRE(fits, "{} has no slice from {} to {} in steps of {}", to_string(node.x),
                   to_string(node.start), to_string(node.limit), to_string(node.step));
  require_dims(node.result_dims(), {&node.y});
}

void check(const RopeNode& node) {
  require_four_axes(node.x);
  require_dims(node.x.dims(), {&node.y});
  const Dims &x = node.x.dims(), &angles = node.angles.dims();
  GLASSDNN_REQUIRE(node.width > 0 && node.width <= x[3] && node.width % 2 == 0,
                   "RoPE cannot rotate {} elements of each row of {}: it needs an even number",
                   node.width, to_string(node.x));
  GLASSDNN_REQUIRE(angles.size() == 4 && angles[0] >= x[2] && angles[1] * angles[2] == 1 &&
                       angles[3] >= node.width / 2,
                   "the angles are {}, but RoPE needs at least {}x1x1x{}", to_string(node.angles),
                   x[2], node.width / 2);
}

void check(const SoftmaxNode& node) {
  require_dims(node.x.dims(), {&node.y});
  Value rows = node.x;
  rows.tensor = Tensor::channels_first(rows.type(), row_dims(node.x.dims()));
  require_broadcast(rows, {&node.sink});
  for (const Value* statistic : {&node.stats, &node.max, &node.sum}) {
    require_dims(rows.dims(), {statistic});
  }
  GLASSDNN_REQUIRE(node.stats.present() || !node.log2_stats,
                   "statistics in base 2 are asked for, but have no tensor");
}

void check(const Lengths& lengths, int64_t samples) {
  GLASSDNN_REQUIRE(!lengths.each.present() || !lengths.totals.present(),
                   "lengths are given both as {} and cumulatively", to_string(lengths.each));
  require_integers({&lengths.each, &lengths.totals});
  require_dims({samples + 1, 1, 1, 1}, {&lengths.totals});
}

void check(const BandMaskNode& node) {
  require_four_axes(node.x);
  require_dims(node.x.dims(), {&node.y});
  require_broadcast(node.x,
                    {&node.fill, &node.left, &node.right, &node.queries.each, &node.keys.each});
  for (const Lengths* lengths : {&node.queries, &node.keys}) check(*lengths, node.x.dims()[0]);
  GLASSDNN_REQUIRE(is_comparison(node.comparison), "a band mask cannot compare with {}",
                   name_of(node.comparison));
  GLASSDNN_REQUIRE(!node.left.present() || !node.right.present(),
                   "a band mask has one bound, but both are set: use two masks");
}

// Only lowering makes these.
void check(const LengthsNode& /*node*/) {}
void check(const AttentionNode& /*node*/) {}

void check(const ReshapeNode& node) {
  require_present("a reshape", "x and y", {&node.x, &node.y});
  GLASSDNN_REQUIRE(node.x.tensor.elements() == node.y.tensor.elements(),
                   "{} and {} differ in their numbers of elements", to_string(node.x),
                   to_string(node.y));
}

void check(const ConcatNode& node) {
  GLASSDNN_REQUIRE(node.axis >= 0 && node.axis < node.y.tensor.rank(), "{} has no axis {}",
                   to_string(node.y), node.axis);
  int64_t total = 0;
  for (const Value& input : node.inputs) {
    require_present("a concatenation", "all its inputs", {&input});
    require_same_rank(node.y, {&input});
    Dims dims = node.y.dims();
    dims[node.axis] = input.dims()[node.axis];
    require_dims(dims, {&input});
    total += dims[node.axis];
  }
  GLASSDNN_REQUIRE(total == node.y.dims()[node.axis],
                   "the inputs' extents on axis {} add up to {}, but the result is {}", node.axis,
                   total, to_string(node.y));
}

void check(const ResampleNode& node) {
  Resample{node.direction, node.window,    plain(node.x),      plain(node.y),
           plain(node.dy), plain(node.dx), node.indices.tensor}
      .validate();
}

void check(const NormNode& node) {
  const bool is_backward = node.pass == NormNode::Pass::kBackward;
  if (is_backward) {
    require_present("a norm's backward pass", "x, dy and dx", {&node.x, &node.dy, &node.dx});
  } else {
    require_present("a norm", "x and y", {&node.x, &node.y});
  }
  GLASSDNN_REQUIRE(node.x.tensor.rank() >= 2, "{} needs at least two axes", to_string(node.x));
  require_dims(node.x.dims(), {&node.y, &node.dy, &node.dx});
  const Values parameters{&node.scale, &node.bias, &node.scale_gradient, &node.bias_gradient};
  require_same_rank(node.x, parameters);
  require_broadcast(node.x, parameters);
  require_single({&node.epsilon, &node.momentum});

  const Dims groups = node.groups();
  require_dims(groups, {&node.mean, &node.running_mean, &node.running_variance,
                        &node.new_running_mean, &node.new_running_variance});
  bool fits = groups.size() == node.x.tensor.rank();
  for (int axis = 0; fits && axis < groups.size(); ++axis) {
    const int64_t extent = node.x.dims()[axis];
    fits = groups[axis] == 1 || groups[axis] == extent || (axis == 1 && extent % groups[1] == 0);
  }
  GLASSDNN_REQUIRE(fits, "statistics of {} do not fit {}", to_string(groups), to_string(node.x));

  const bool has_statistics = node.mean.present() || node.inverse_deviation.present();
  if (node.reads_statistics() && (has_statistics || !is_backward)) {
    require_present("this norm", "the inverse variance", {&node.inverse_deviation});
    if (node.mode != NormNode::Mode::kRms) require_present("this norm", "the mean", {&node.mean});
    GLASSDNN_REQUIRE(!node.new_running_mean.present() && !node.new_running_variance.present(),
                     "batch-norm inference updates no running statistics");
  } else {
    require_present("a norm that computes its statistics", "epsilon", {&node.epsilon});
  }
  require_running_statistics(node.momentum, node.running_mean, node.new_running_mean);
  require_running_statistics(node.momentum, node.running_variance, node.new_running_variance);
}

void check(const StatisticsNode& node) {
  require_present("generating statistics", "x and both sums",
                  {&node.x, &node.sum, &node.square_sum});
  require_same_rank(node.x, {&node.sum});
  require_broadcast(node.x, {&node.sum});
  require_dims(node.sum.dims(), {&node.square_sum});
}

void check(const NormFinalizeNode& node) {
  require_present("finalizing batch norm", "scale, bias and epsilon",
                  {&node.scale, &node.bias, &node.epsilon});
  if (node.is_training) {
    require_present("finalizing batch norm for training", "both sums and their count",
                    {&node.sum, &node.square_sum, &node.count});
    require_running_statistics(node.momentum, node.running_mean, node.new_running_mean);
    require_running_statistics(node.momentum, node.running_variance, node.new_running_variance);
  } else {
    require_present("finalizing batch norm for inference", "the running statistics",
                    {&node.running_mean, &node.running_variance});
  }
  require_single({&node.count, &node.epsilon, &node.momentum});
  require_dims(node.scale.dims(),
               {&node.sum, &node.square_sum, &node.bias, &node.running_mean, &node.running_variance,
                &node.equivalent_scale, &node.equivalent_bias, &node.mean, &node.inverse_deviation,
                &node.new_running_mean, &node.new_running_variance});
}

void check(const NormWeightGradientNode& node) {
  require_present("batch norm's weight gradient", "x, dy, scale and both statistics",
                  {&node.x, &node.dy, &node.scale, &node.mean, &node.inverse_deviation});
  require_dims(node.x.dims(), {&node.dy});
  require_same_rank(node.x, {&node.mean});
  require_broadcast(node.x, {&node.mean});
  require_dims(node.mean.dims(),
               {&node.inverse_deviation, &node.scale, &node.scale_gradient, &node.bias_gradient,
                &node.dy_factor, &node.x_factor, &node.term});
}

void check(const PagedLoadNode& node) {
  require_present("a paged load", "a container, a page table, lengths and a result",
                  {&node.container, &node.table, &node.lengths, &node.y});
  require_four_axes(node.y);
  require_same_rank(node.y, {&node.container, &node.table});
  require_integers({&node.table, &node.lengths});
  const Dims& y = node.y.dims();
  const Dims& pages = node.container.dims();
  require_dims({pages[0], y[1], pages[2], y[node.transposes ? 2 : 3]}, {&node.container});
  require_dims({y[0], 1, node.table.dims()[2], 1}, {&node.table});
  GLASSDNN_REQUIRE(node.lengths.dims()[0] == y[0] && node.lengths.tensor.elements() == y[0],
                   "{} needs a length for each of {} samples", to_string(node.lengths), y[0]);
}

// With a page table, axes 0 and 2 of k or v count pages and their positions.
void check_keys(const SdpaNode& node, const Value& keys, const Value& table, int64_t size) {
  const Dims &q = node.q.dims(), &dims = keys.dims();
  GLASSDNN_REQUIRE((table.present() || dims[0] == q[0]) && q[1] % dims[1] == 0 && dims[3] == size,
                   "{} does not fit the queries {} and the result {}", to_string(keys),
                   to_string(node.q), to_string(node.o));
}

void check_scores(const SdpaNode& node) {
  const Dims &q = node.q.dims(), dims = node.score_dims();
  const bool is_paged = node.k_pages.present() && node.v_pages.present();
  const int64_t keys =
      is_paged ? dims[dims.size() - 1] : (node.k_pages.present() ? node.v : node.k).dims()[2];
  require_dims({q[0], q[1], q[2], keys}, {&node.scores, &node.modified, &node.mask_dump});
  require_dims({q[0], q[1], q[2], 1}, {&node.max, &node.sum});
  require_dims({1, q[1], 1, 1}, {&node.sink, &node.dsink});
  GLASSDNN_REQUIRE(node.keep > 0 && node.keep <= 1,
                   "the probability of dropout is {}, but must be from 0 to below 1",
                   1 - node.keep);
  if (node.keep < 1) require_present("dropout", "a seed and an offset", {&node.seed, &node.offset});
  if (node.dsink.present()) require_present("the sink's gradient", "the sink", {&node.sink});
  GLASSDNN_REQUIRE(!node.dbias.present() || !node.modifiers.empty(),
                   "dBias needs a subgraph that adds a bias");
  for (const Node& modifier : node.modifiers) validate(modifier);
}

void check(const SdpaNode& node) {
  require_present("attention", "Q, K, V and O", {&node.q, &node.k, &node.v, &node.o});
  require_four_axes(node.q);
  require_same_rank(node.q, {&node.k, &node.v, &node.o, &node.d_o, &node.dq, &node.dk, &node.dv,
                             &node.k_pages, &node.v_pages});
  require_single({&node.scale, &node.seed, &node.offset});
  require_integers({&node.seed, &node.offset, &node.k_pages, &node.v_pages});
  const Dims& q = node.q.dims();
  check_keys(node, node.k, node.k_pages, q[3]);
  check_keys(node, node.v, node.v_pages, node.o.dims()[3]);
  GLASSDNN_REQUIRE(
      node.k_pages.present() || node.v_pages.present() || node.k.dims()[2] == node.v.dims()[2],
      "{} and {} differ in their positions", to_string(node.k), to_string(node.v));
  require_dims({q[0], q[1], q[2], node.v.dims()[3]}, {&node.o, &node.d_o});
  require_dims({q[0], 1, 1, 1}, {&node.queries.each, &node.keys.each});
  for (const Lengths* lengths : {&node.queries, &node.keys}) check(*lengths, q[0]);
  check_scores(node);
  require_dims(q, {&node.dq});
  require_dims(node.k.dims(), {&node.dk});
  require_dims(node.v.dims(), {&node.dv});
  if (!node.stats.is_virtual()) require_dims({q[0], q[1], q[2], 1}, {&node.stats});
  if (node.direction == Direction::kForward) return;
  require_present("attention's backward pass", "the statistics, dO, dQ, dK and dV",
                  {&node.stats, &node.d_o, &node.dq, &node.dk, &node.dv});
}

void check_offsets(const Value& value) {
  if (!value.ragged_offsets) return;
  const Value& offsets = *value.ragged_offsets;
  require_integers({&offsets});
  GLASSDNN_REQUIRE(
      offsets.dims()[0] == offsets.tensor.elements() && offsets.dims()[0] > value.dims()[0],
      "{} needs {} ragged offsets, but has {}", to_string(value), value.dims()[0] + 1,
      to_string(offsets));
}

}  // namespace

void validate(const Node& node) {
  std::visit([](const auto& typed) { check(typed); }, node);
  for (const Value* input : inputs_of(node)) check_offsets(*input);
  for (const Value* output : outputs_of(node)) {
    check_offsets(*output);
    GLASSDNN_REQUIRE(output->ragged_offsets || !output->tensor.repeats_elements(),
                     "{} is written, but has a stride of 0", to_string(*output));
  }
}

}  // namespace glassdnn::graph
