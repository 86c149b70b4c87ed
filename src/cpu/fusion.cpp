#include "cpu/fusion.h"

namespace glassdnn::cpu {

FusedFactor::FusedFactor(const Fusion& fusion, const View& factor, const Arguments& arguments)
    : view_(factor) {
  if (fusion.prologue.empty()) return;
  const Tensor dense = Tensor::channels_first(factor.tensor().type(), factor.tensor().dims());
  memory_.resize(ceil_div(dense.span_bytes(), sizeof(double)));
  view_ = {dense, memory_.data()};
  std::vector<View> inputs =
      views_of(fusion.prologue_inputs, &arguments.operands[Fusion::kFirstPrologueInput]);
  inputs.insert(inputs.begin(), factor);
  const Evaluator evaluate(fusion.prologue, dense.dims(), inputs,
                           std::span(arguments.scalars).subspan(Fusion::kFirstPrologueScalar),
                           {view_});
  Box{dense.dims()}.for_each([&](const Index& at) { evaluate(at); });
}

FusedOutput::FusedOutput(const Fusion& fusion, const View& result, const Arguments& arguments)
    : result_(result) {
  if (fusion.expression.empty()) return;
  const Dims& box = result.tensor().dims();
  std::vector<View> outputs =
      views_of(fusion.side_outputs, &arguments.operands[Fusion::kFirstSideOutput]);
  for (View& output : outputs) {
    if (!is_total(output.tensor(), result.tensor())) continue;
    totals_.push_back({output, std::vector<double>(box.product())});
    output = {Tensor::channels_first(DataType::kFloat64, box), totals_.back().terms.data()};
  }
  outputs.insert(outputs.begin(), result);
  evaluator_.emplace(fusion.expression, box,
                     views_of(fusion.inputs, &arguments.operands[Fusion::kFirstInput]),
                     std::span(arguments.scalars).subspan(Fusion::kFirstScalar), outputs);
}

void FusedOutput::add_up_totals() {
  for (const Total& total : totals_) {
    const Dims& dims = total.output.tensor().dims();
    std::vector<double> sums(dims.product());
    const View dense(Tensor::channels_first(DataType::kFloat64, dims), sums.data());
    auto term = total.terms.begin();
    Box{result_.tensor().dims()}.for_each(
        [&](const Index& at) { sums[dense.offset(at)] += *term++; });
    Box{dims}.for_each([&](const Index& at) { total.output.store(at, dense[at]); });
  }
}

}  // namespace glassdnn::cpu
