#include "cuda/ops/attention/staged/stages.h"

#include <cmath>
#include <numbers>

#include "base/math.h"

namespace glassdnn::cuda::attention {
namespace {

using enum Operator;

// Rows are padded to 16 bytes, so that the tensor cores can read them in place.
Tensor scores_in(DataType type, const Attention& problem) {
  Dims padded = problem.score_dims();
  padded[3] = round_up(padded[3], kFullAlignment / size_of(problem.type()));
  return {type, problem.score_dims(), Tensor::channels_first(type, padded).strides()};
}

bool has_statistics(const Attention& problem) {
  return problem.stats.present() || problem.max.present() || problem.sum.present();
}

}  // namespace

std::string Stages::why_unsupported(const Attention& problem) {
  if (problem.is_backward()) return "it has no backward pass";
  // A GEMM would spread a hidden infinity or NaN, as 0 times it.
  if (problem.has_band() || problem.has_query_lengths || problem.has_key_lengths ||
      problem.block_mask.present()) {
    return "it has no masks but a bias";
  }
  if (problem.is_paged() || problem.has_dropout() || problem.has_slopes || problem.has_sink)
    return "it has no paging, dropout, ALiBi or sink";
  return {};
}

Stages::Stages(const Attention& problem) : scales_on_device_(problem.device_scale) {
  const DataType real = compute_type_of(problem.type());
  const Placed scores = temporary(scores_in(real, problem));
  add_scores(problem, scores);
  const Placed largest = add_reduction(Reduction::Operation::kMax, scores);

  const bool rounds = problem.type() != real;
  std::vector powers{rounds ? temporary(scores_in(problem.type(), problem)) : scores};
  // The output is normalized well by the sum of the rounded weights, but stats need the true one.
  if (rounds && has_statistics(problem)) powers.push_back(scores);
  add_powers(scores, largest, powers);
  const Placed sum = add_reduction(Reduction::Operation::kAdd, powers.back());

  add_output(problem, powers.front(), sum);
  if (has_statistics(problem)) add_statistics(problem, largest, sum);
  sequence_.lay_out();
}

Launcher Stages::launcher(std::vector<Launcher> steps) const {
  static_assert(int{Attention::kScale} == int{Matmul::kAlpha});
  for (size_t step = scales_on_device_ ? 0 : 1; step < steps.size(); ++step)
    steps[step] = unscaled(std::move(steps[step]));
  return sequence_.launcher(std::move(steps));
}

Stages::Placed Stages::temporary(const Tensor& tensor) {
  return {tensor, sequence_.temporary(tensor.span_bytes())};
}

void Stages::add(Problem problem, std::vector<Binding> bindings) {
  problems_.push_back(std::move(problem));
  sequence_.add(std::move(bindings));
}

void Stages::add_scores(const Attention& problem, const Placed& scores) {
  const DataType real = scores.tensor.type();
  Matmul product{.a = problem.q, .b = problem.k.transposed(2, 3), .c = scores.tensor};
  std::vector<Binding> bindings{
      {Matmul::kA, Attention::kQ}, {Matmul::kB, Attention::kK}, scores.place.as(Matmul::kC)};
  ExpressionBuilder builder;
  int score = builder.sum(real);
  const auto apply = [&](Operator operation, Attention::Operand operand, const Tensor& tensor) {
    if (!tensor.present()) return;
    const auto index = static_cast<int>(product.inputs.size());
    product.inputs.push_back(tensor);
    bindings.push_back({Fusion::kFirstInput + index, operand});
    score = builder.apply(operation, real, {score, builder.input(index, tensor.type())});
  };
  const Tensor scale = problem.array(Attention::kDeviceScale);
  apply(kMul, Attention::kDeviceScale,
        scale.present() ? scale.with_alignment(size_of(real)) : scale);
  apply(kAdd, Attention::kBias, problem.bias);
  if (!product.inputs.empty()) product.expression = builder.finish({score});
  add(product, std::move(bindings));
}

Stages::Placed Stages::add_reduction(Reduction::Operation operation, const Placed& terms) {
  Dims dims = terms.tensor.dims();
  dims[3] = 1;
  Placed rows = temporary(Tensor::channels_first(compute_type_of(terms.tensor.type()), dims));
  add(Reduction{.operation = operation, .x = terms.tensor, .y = rows.tensor},
      {terms.place.as(Reduction::kX), rows.place.as(Reduction::kY)});
  return rows;
}

void Stages::add_powers(const Placed& scores, const Placed& largest,
                        const std::vector<Placed>& powers) {
  const DataType real = scores.tensor.type();
  ExpressionBuilder builder;
  const int peak = builder.input(1, real);
  // A row whose bias is all minus infinity gets weights of 0.
  const int is_hidden =
      builder.apply(kEqual, DataType::kBoolean, {peak, builder.constant(-HUGE_VAL, real)});
  const int origin = builder.apply(kSelect, real, {builder.constant(0, real), peak, is_hidden});
  const int power =
      builder.apply(kExp, real, {builder.apply(kSub, real, {builder.input(0, real), origin})});

  Pointwise step{.expression = builder.finish(std::vector(powers.size(), power)),
                 .inputs = {scores.tensor, largest.tensor}};
  std::vector bindings{scores.place.as(Pointwise::kFirstInput),
                       largest.place.as(Pointwise::kFirstInput + 1)};
  for (int operand = Pointwise::kFirstOutput; const auto& [tensor, place] : powers) {
    step.outputs.push_back(tensor);
    bindings.push_back(place.as(operand++));
  }
  add(step, std::move(bindings));
}

void Stages::add_output(const Attention& problem, const Placed& weights, const Placed& sum) {
  const DataType real = sum.tensor.type();
  ExpressionBuilder builder;
  const int divisor = builder.input(0, real);
  const int quotient = builder.apply(kDiv, real, {builder.sum(real), divisor});
  Matmul product{.a = weights.tensor, .b = problem.v, .c = problem.o};
  product.expression = builder.finish(
      {builder.apply(kSelect, real, {quotient, builder.constant(0, real), divisor})});
  product.inputs = {sum.tensor};
  add(product, {weights.place.as(Matmul::kA),
                {Matmul::kB, Attention::kV},
                {Matmul::kC, Attention::kO},
                sum.place.as(Fusion::kFirstInput)});
}

void Stages::add_statistics(const Attention& problem, const Placed& largest, const Placed& sum) {
  const DataType real = sum.tensor.type();
  ExpressionBuilder builder;
  const int peak = builder.input(0, real), total = builder.input(1, real);
  int stats = builder.apply(kAdd, real, {peak, builder.apply(kLog, real, {total})});
  if (problem.log2_stats)
    stats = builder.apply(kMul, real, {stats, builder.constant(std::numbers::log2e, real)});

  Pointwise step{.inputs = {largest.tensor, sum.tensor}};
  std::vector bindings{largest.place.as(Pointwise::kFirstInput),
                       sum.place.as(Pointwise::kFirstInput + 1)};
  std::vector<int> results;
  for (const auto& [operand, result] :
       {std::pair(Attention::kStats, stats), {Attention::kMax, peak}, {Attention::kSum, total}}) {
    if (!problem.tensor(operand).present()) continue;
    bindings.push_back({Pointwise::kFirstOutput + static_cast<int>(results.size()), operand});
    step.outputs.push_back(problem.tensor(operand));
    results.push_back(result);
  }
  step.expression = builder.finish(results);
  add(step, std::move(bindings));
}

}  // namespace glassdnn::cuda::attention
