#include <algorithm>

#include "base/error.h"
#include "runner/descriptors.h"
#include "runner/fusion.h"
#include "runner/guide.h"
#include "runner/routes.h"

namespace glassdnn::runner {
namespace {

std::vector<Choice> graph_choices(const Handle& handle, const Matmul& problem,
                                  const Scalars& scalars) {
  BackendGraph graph(handle);
  BackendDescriptor settings = graph.make(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
  settings.set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
               api_type(sum_type_of(problem.type())));
  if (problem.padding != 0)
    settings.set(CUDNN_ATTR_MATMUL_PADDING_VALUE, CUDNN_TYPE_DOUBLE, problem.padding);
  BackendDescriptor product = graph.make(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
  const auto link = [&](BackendDescriptor::Name name, int index, const Tensor& layout) {
    if (layout.present()) product.link(name, {graph.operand(index, layout).descriptor});
  };
  product.link(
      CUDNN_ATTR_OPERATION_MATMUL_ADESC,
      {add_prologue(graph, problem, scalars, graph.operand(Matmul::kA, problem.a)).descriptor});
  link(CUDNN_ATTR_OPERATION_MATMUL_BDESC, Matmul::kB, problem.b);
  link(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, Matmul::kRowLimits, problem.row_limits);
  link(CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, Matmul::kColumnLimits,
       problem.column_limits);
  link(CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, Matmul::kKLimits, problem.k_limits);

  const GraphTensor result = graph.operand(Matmul::kC, problem.c);
  const GraphTensor sum = problem.expression.empty()
                              ? result
                              : graph.virtual_tensor(sums_like(problem.c, problem.type()));
  graph.add(product.link(CUDNN_ATTR_OPERATION_MATMUL_DESC, {settings.finalize()})
                .link(CUDNN_ATTR_OPERATION_MATMUL_CDESC, {sum.descriptor}));
  add_fusion(graph, problem, scalars, sum, result);
  return graph.choices();
}

std::vector<Choice> choices(const Handle& handle, const Matmul& problem, const Scalars& scalars) {
  if (problem.accumulates || scalars[Matmul::kAlpha] != 1) {
    if (!handle.library().is_glassdnn()) {
      fail(Status::kNotSupported, "the backend API's matrix product has no alpha or beta");
    }
    return planned_choices(handle, problem, scalars);
  }
  std::vector<Choice> list = graph_choices(handle, problem, scalars);
  if (problem.type() == DataType::kFloat32 && !problem.allows_tf32) {
    std::erase_if(list, [](const Choice& choice) { return choice.uses_tensor_cores; });
  }
  return list;
}

Scalars usual_scalars(const Matmul& problem) {
  return with_fusion_scalars({1, problem.accumulates ? 1.0 : 0.0});
}

Matmul in_float64(const Matmul& problem) {
  Matmul plain = std::get<Matmul>(with_tensors(problem, [](const Tensor& tensor) {
    return Tensor::channels_first(DataType::kFloat64, tensor.dims());
  }));
  for (Tensor* limits : {&plain.row_limits, &plain.column_limits, &plain.k_limits}) {
    if (limits->present()) *limits = Tensor::channels_first(DataType::kInt32, limits->dims());
  }
  return plain;
}

// `form` has T for each factor that is transposed, and N for each that is row-major.
Problem product(std::string_view type, std::string_view form, int64_t batch, int64_t m, int64_t n,
                int64_t k, std::string_view more = "") {
  const auto matrices = [&](int64_t rows, int64_t columns, char layout) {
    const std::string dense = format("{}:{}x{}x{}", type, batch, rows, columns);
    return layout == 'N' ? dense : format("{}:{}x1x{}", dense, rows * columns, rows);
  };
  return parse_problem(format("matmul a={} b={} {} {}", matrices(m, k, form[0]),
                              matrices(k, n, form[1]), type == "fp32" ? "tf32=1" : "", more));
}

std::string biased(std::string_view function, std::string_view type, int64_t n) {
  return format("f={}(add(sum,x0)) in={}:1x1x{}", function, type, n);
}

std::vector<Suite> suites() {
  Suite suite{"matmul", false, {}};
  for (const Problem& problem : {
           product("bf16", "NT", 1, 4096, 4096, 4096, biased("gelu", "bf16", 4096)),
           product("bf16", "NN", 1, 4096, 4096, 4096, biased("gelu", "bf16", 4096)),
           product("bf16", "NT", 1, 4096, 4096, 4096),
           product("bf16", "TN", 1, 4096, 4096, 4096),
           // GPT-2's layers, and the gradient of one's weights.
           product("bf16", "NT", 1, 8192, 3072, 768, biased("gelu_tanh", "bf16", 3072)),
           product("bf16", "NT", 1, 8192, 768, 3072,
                   "f=add(add(sum,x0),x1) in=bf16:1x1x768;bf16:1x8192x768"),
           product("bf16", "TN", 1, 768, 768, 8192, "c=fp32:1x768x768"),
           // Decoding, attention's two products, and a small square.
           product("fp16", "NT", 1, 16, 4096, 4096),
           product("fp16", "NT", 96, 512, 512, 64),
           product("fp16", "NN", 96, 512, 64, 512),
           product("fp16", "NN", 1, 1024, 1024, 1024),
           product("fp32", "NT", 1, 4096, 4096, 2048),
           product("fp32", "NN", 1, 4096, 4096, 2048),
           product("fp32", "TN", 1, 2048, 1024, 8192),
       }) {
    suite.workloads.push_back({problem});
  }
  return {suite};
}

std::vector<Problem> common_problems() {
  std::vector<Problem> problems;
  for (const std::string_view type : {"fp16", "bf16", "fp32"}) {
    for (const std::string_view form : {"NT", "NN", "TN"}) {
      problems.push_back(product(type, form, 1, 4096, 4096, 1024));
      problems.push_back(product(type, form, 1, 256, 1024, 1024));
    }
  }
  return problems;
}

std::vector<Problem> rare_problems() {
  return {product("bf16", "NT", 1, 4096, 4096, 4096, biased("gelu", "bf16", 4096)),
          product("fp16", "TT", 4, 2048, 768, 768, "f=add(sum,x0) in=fp16:4x2048x768"),
          product("bf16", "NN", 1, 999, 1001, 1003, "c=fp32:1x999x1001"),
          product("bf16", "NT", 1, 65536, 256, 256,
                  "pre=max(mul(x0,x1),0) pre_in=fp32:1x1x256 f=sum;sum;sum "
                  "out=fp32:1x1x256;fp32:1x65536x1"),
          product("fp64", "NN", 2, 99, 99, 999, "m=int32:2x1x1"),
          product("int8", "NT", 2, 256, 256, 256)};
}

}  // namespace

Scalars with_fusion_scalars(Scalars scalars) {
  for (int k = 0; k < Expression::kMaxScalars; ++k)
    scalars.at(Fusion::kFirstScalar + k) = 0.5 - 0.75 * k;
  for (int k = 0; k < Fusion::kPrologueLimits.scalars; ++k)
    scalars.at(Fusion::kFirstPrologueScalar + k) = 2 - 3 * k;
  return scalars;
}

GraphTensor add_prologue(BackendGraph& graph, const Fusion& fusion, const Scalars& scalars,
                         const GraphTensor& factor) {
  if (fusion.prologue.empty()) return factor;
  std::vector<GraphTensor> inputs{factor};
  for (int index = Fusion::kFirstPrologueInput; const Tensor& input : fusion.prologue_inputs) {
    inputs.push_back(graph.operand(index++, input));
  }
  GraphTensor result = graph.virtual_tensor(factor.layout);
  graph.add_expression(fusion.prologue, inputs,
                       std::span(scalars).subspan(Fusion::kFirstPrologueScalar), {result});
  return result;
}

void add_fusion(BackendGraph& graph, const Fusion& fusion, const Scalars& scalars,
                const GraphTensor& sum, const GraphTensor& result) {
  if (fusion.expression.empty()) return;
  std::vector<GraphTensor> inputs;
  inputs.reserve(fusion.inputs.size());
  std::vector<GraphTensor> outputs{result};
  std::vector<std::pair<GraphTensor, GraphTensor>> totals;  // With their terms.
  for (int index = Fusion::kFirstInput; const Tensor& input : fusion.inputs) {
    inputs.push_back(graph.operand(index++, input));
  }
  for (int index = Fusion::kFirstSideOutput; const Tensor& layout : fusion.side_outputs) {
    GraphTensor& output = outputs.emplace_back(graph.operand(index++, layout));
    if (!is_total(layout, result.layout)) continue;
    const GraphTensor terms = graph.virtual_tensor(sums_like(result.layout, layout.type()));
    totals.emplace_back(std::exchange(output, terms), terms);
  }
  graph.add_expression(fusion.expression, inputs, std::span(scalars).subspan(Fusion::kFirstScalar),
                       outputs, sum);
  for (const auto& [total, terms] : totals) {
    const BackendDescriptor adding =
        graph.make(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
            .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE,
                 CUDNN_REDUCE_TENSOR_ADD)
            .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
                 api_type(terms.layout.type()))
            .finalize();
    graph.add(graph.make(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
                  .link(CUDNN_ATTR_OPERATION_REDUCTION_DESC, {adding})
                  .link(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, {terms.descriptor})
                  .link(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, {total.descriptor}));
  }
}

Tensor sums_like(const Tensor& result, DataType factor_type) {
  return {sum_type_of(factor_type), result.dims(), result.strides()};
}

Guide<Matmul> guide(const Matmul& /*problem*/) {
  return {.choices = choices,
          .usual_scalars = usual_scalars,
          .in_float64 = in_float64,
          .suites = suites,
          .common_problems = common_problems,
          .rare_problems = rare_problems};
}

}  // namespace glassdnn::runner
