#include "graph/attention_scores.h"

#include <algorithm>
#include <cmath>

namespace glassdnn::graph::attention {
namespace {

using enum Attention::Operand;

// Up to this extent, fp32 holds an index exactly, and its sum with any bound that matters.
constexpr int64_t kExactInFp32 = 1 << 22;

}  // namespace

// row * i + column * j + constant + the sum of coefficient * input, for query i and key j.
struct Scores::Linear {
  struct Term {
    const Value* input;
    int coefficient;
  };

  int row = 0, column = 0;
  int64_t constant = 0;
  std::vector<Term> by_value, in_memory;
};

Scores::Scores(Builder& builder, const Dims& dims)
    : builder_(&builder), flow_(&builder.flow()), dims_(dims) {
  expect(dims.size() == 4, "the scores have not four axes");
  builder.problem().keys = dims[3];
}

const Value& Scores::match_modifiers(const Value& top) {
  const Value* value = &top;
  for (const Value* next = value; next != nullptr;) {
    value = next;
    next = masked(*value);
    if (next == nullptr) next = shifted(*value);
  }
  if (band_lengths_[0] != nullptr) {
    expect(builder_->is(kKeyLengths, *band_lengths_[0]) &&
               builder_->is(kQueryLengths, *band_lengths_[1]),
           "the diagonal follows other lengths than the padding mask");
  }
  return *value;
}

Values Scores::match(const Value& top) {
  const Factors factors = flow_->factors(match_modifiers(top));
  expect(factors.tensors.size() == 1, "the scores are multiplied by a tensor");
  const MatmulNode& qk = product(*factors.tensors[0], kRows, kColumns, kNeither);
  operand(kQ, qk.a, false);
  operand(kK, qk.b, true);
  expect(qk.c.dims() == dims_ && builder_->problem().score_dims() == dims_,
         "the scores or the queries are broadcast");
  builder_->factor(Attention::kScale, factors.scalars);
  return factors.scalars;
}

const MatmulNode& Scores::product(const Value& value, Axis m, Axis n, Axis k) const {
  const auto* node = flow_->node<MatmulNode>(value);
  expect(node != nullptr, "an operation is neither a scale, a bias, ALiBi, a mask nor dropout");
  expect(!is_integer(node->precision) && !is_integer(node->c.type()) && node->padding == 0,
         "a product is in integers, or is padded with other than zeros");
  expect(
      node->c.tensor.rank() == 4 && node->c.dims()[0] == dims_[0] && node->c.dims()[1] == dims_[1],
      "a product has other samples or heads than the scores");
  const auto check = [&](const Value& lengths, Axis axis) {
    const auto operand = axis == kRows ? kQueryLengths : kKeyLengths;
    expect(!lengths.present() || (axis != kNeither && builder_->is(operand, lengths)),
           "a product is shortened by lengths that no mask applies");
  };
  check(node->m_override, m);
  check(node->n_override, n);
  check(node->k_override, k);
  return *node;
}

void Scores::operand(Attention::Operand operand, const Value& value, bool transposes) const {
  const auto [given, is_transposed] = flow_->oriented(value);
  const auto* load = flow_->node<PagedLoadNode>(*given);
  if (load == nullptr) return builder_->input(operand, *given, transposes != is_transposed);
  expect((operand == kK || operand == kV) && load->transposes == (transposes != is_transposed) &&
             !is_integer(load->y.type()),
         "pages are loaded for other than keys or values");
  expect(!load->lengths.present() || builder_->is(kKeyLengths, load->lengths),
         "pages are loaded up to lengths that no mask applies");
  builder_->input(operand, load->container);
  builder_->input(operand == kK ? kKPages : kVPages, load->table);
}

const Value* Scores::masked(const Value& value) {
  const PointwiseNode* select = flow_->real(value, Operator::kSelect);
  if (select == nullptr) return nullptr;
  const bool keeps_where_true = !flow_->is_input(select->inputs[0]);
  builder_->assume_minus_infinity(flow_->source(select->inputs[keeps_where_true ? 1 : 0]));
  take_condition(select->inputs[2], keeps_where_true);
  return &select->inputs[keeps_where_true ? 0 : 1];
}

const Value* Scores::shifted(const Value& value) const {
  if (const PointwiseNode* difference = flow_->real(value, Operator::kSub)) {
    expect(builder_->problem().is_backward() && !builder_->has(kStats),
           "something is subtracted from the scores");
    builder_->input(kStats, difference->inputs[1]);
    return difference->inputs.data();
  }
  return Flow::beside(flow_->real(value, Operator::kAdd), [&](const Value& term) {
    if (!flow_->is_input(flow_->source(term))) return take_alibi(term);
    expect(!builder_->has(kBias), "there are two biases");
    builder_->input(kBias, term);
    return true;
  });
}

bool Scores::take_alibi(const Value& value) const {
  const Value* slopes = Flow::beside(flow_->real(value, Operator::kMul), [&](const Value& factor) {
    Linear distance;
    return add_terms(factor, 1, distance) && distance.row == -1 && distance.column == 1 &&
           distance.constant == 0 && distance.by_value.empty() && distance.in_memory.empty();
  });
  if (slopes == nullptr) return false;
  expect(!builder_->has(kSlopes), "ALiBi is applied twice");
  builder_->array(kSlopes, *slopes);
  return true;
}

void Scores::take_condition(const Value& condition, bool wanted) {
  const PointwiseNode* node = flow_->pointwise(condition);
  expect(node != nullptr, "a mask is not computed from indices");
  const Operator operation = node->operation;
  if (operation == Operator::kNot) return take_condition(node->inputs[0], !wanted);
  if (operation == (wanted ? Operator::kAnd : Operator::kOr)) {
    for (const Value& part : node->inputs) take_condition(part, wanted);
    return;
  }
  const bool is_greater = operation == Operator::kGreater || operation == Operator::kGreaterEqual;
  const bool is_strict = operation == Operator::kGreater || operation == Operator::kLess;
  expect(is_greater || is_strict || operation == Operator::kLessEqual,
         "a mask is not a conjunction of inequalities");
  // Among integers, a >= b is a - b + 1 > 0.
  const int sign = is_greater == wanted ? 1 : -1;
  Linear positive{.constant = is_strict == wanted ? 0 : 1};
  expect(add_terms(node->inputs[0], sign, positive) && add_terms(node->inputs[1], -sign, positive),
         "a mask compares other than exact sums of indices and lengths");
  take_inequality(positive);
}

void Scores::take_inequality(const Linear& positive) {
  if (positive.row == -positive.column && std::abs(positive.row) == 1) return take_bound(positive);
  // length - index > 0
  expect(positive.row * positive.column == 0 && positive.row + positive.column == -1 &&
             positive.constant == 0 && positive.by_value.empty() &&
             positive.in_memory.size() == 1 && positive.in_memory[0].coefficient == 1,
         "a mask is neither a band nor padding");
  builder_->array(positive.row != 0 ? kQueryLengths : kKeyLengths, *positive.in_memory[0].input);
}

// With d = key length - query length, or 0:
//   i - j + d + c > 0  is  j <= i + d + right,  for right = c - 1
//   j - i - d + c > 0  is  j > i + d - left,    for left = c
void Scores::take_bound(const Linear& positive) {
  Attention& problem = builder_->problem();
  const bool is_right = positive.row == 1;
  int64_t& bound = is_right ? problem.right : problem.left;
  const bool is_first = (is_right ? problem.left : problem.right) == Attention::kUnbounded;
  expect(bound == Attention::kUnbounded, "the band has two bounds on one side");

  std::array<const Value*, 2> lengths{};
  for (const auto& [input, coefficient] : positive.in_memory) {
    lengths[coefficient == positive.row ? 0 : 1] = input;
  }
  problem.bottom_right = lengths[0] != nullptr && lengths[1] != nullptr;
  expect(positive.in_memory.size() == (problem.bottom_right ? 2 : 0),
         "a bound of the band is in device memory");
  const auto same = [](const Value* a, const Value* b) {
    return a == b || (a != nullptr && b != nullptr && a->uid == b->uid);
  };
  expect(is_first || std::ranges::equal(lengths, band_lengths_, same),
         "the bounds of the band follow different diagonals");
  band_lengths_ = lengths;

  const auto scalar = is_right ? Attention::kRight : Attention::kLeft;
  bound = positive.constant - (is_right ? 1 : 0);
  builder_->add_to_bound(scalar, static_cast<double>(bound));
  for (const auto& [input, coefficient] : positive.by_value) {
    builder_->add_to_bound(scalar, *input, coefficient);
  }
  // The problem then takes estimates. Two terms on the right are usually the two extents.
  if (!is_right && !positive.by_value.empty()) bound = dims_[3];
  if (is_right && positive.by_value.size() >= 2) bound = dims_[3] - dims_[2];
}

bool Scores::add_terms(const Value& value, int sign, Linear& sum) const {
  const auto is_exact = [&](DataType type) {
    return type == DataType::kInt32 || type == DataType::kInt64 || type == DataType::kFloat64 ||
           (type == DataType::kFloat32 && std::max(dims_[2], dims_[3]) <= kExactInFp32);
  };
  if (value.is_constant()) {
    const double number = number_of(value);
    if (number != std::floor(number) || std::abs(number) > Attention::kExtentLimit) return false;
    sum.constant += sign * static_cast<int64_t>(number);
    return true;
  }
  if (flow_->is_input(value)) {
    (value.is_host() ? sum.by_value : sum.in_memory).push_back({&value, sign});
    return true;
  }
  // Not through Flow's lookups, which pass over conversions that may round an index.
  const auto* node = std::get_if<PointwiseNode>(flow_->writer(value));
  if (node == nullptr || !is_exact(value.type()) || !is_exact(node->precision)) return false;
  if (node->operation == Operator::kIndex) {
    if (value.tensor.rank() != 4 || node->axis < kRows) return false;
    (node->axis == kRows ? sum.row : sum.column) += sign;
    return value.dims()[node->axis] == dims_[node->axis];
  }
  const bool subtracts = node->operation == Operator::kSub;
  if (!subtracts && node->operation != Operator::kAdd && node->operation != Operator::kConvert) {
    return false;
  }
  for (size_t index = 0; index < node->inputs.size(); ++index) {
    const int own_sign = subtracts && index == 1 ? -sign : sign;
    if (node->scale_of(index) != 1 || !add_terms(node->inputs[index], own_sign, sum)) return false;
  }
  return true;
}

void Scores::take_dropout_mask(Factors& factors) {
  const auto draw_of = [&](const Value& value) {
    const PointwiseNode* node = flow_->pointwise(value);
    return node != nullptr && node->operation == Operator::kBernoulli ? node : nullptr;
  };
  const auto found = std::ranges::find_if(factors.tensors, [&](const Value* factor) {
    return flow_->is_input(*factor) || draw_of(*factor) != nullptr;
  });
  const Value* mask = found == factors.tensors.end() ? nullptr : *found;
  if (mask != nullptr) factors.tensors.erase(found);
  if (dropout_mask_) {
    const Value* first = *dropout_mask_;
    return expect(first == mask || (first != nullptr && mask != nullptr && first->uid == mask->uid),
                  "the gradients have different dropout masks");
  }
  dropout_mask_ = mask;
  if (mask == nullptr) return;
  const PointwiseNode* draw = draw_of(*mask);
  if (draw == nullptr) return builder_->input(kMask, *mask);
  expect(mask->dims() == dims_ && draw->inputs[2].is_constant(), "the dropout mask is broadcast");
  builder_->problem().keep = draw->inputs[2].number;
  if (!builder_->problem().draws_mask()) return;
  builder_->integer(Attention::kSeed, draw->inputs[0]);
  builder_->integer(Attention::kOffset, draw->inputs[1]);
}

void Scores::dropout_scale(const Values& scalars) const {
  if (builder_->problem().has_dropout()) {
    builder_->factor(Attention::kDropoutScale, scalars);
  } else {
    builder_->assume_equal_products(scalars, {});
  }
}

}  // namespace glassdnn::graph::attention
