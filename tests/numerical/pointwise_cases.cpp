#include <algorithm>

#include "base/format.h"
#include "base/text.h"
#include "tests/numerical/cases.h"
#include "tests/numerical/devices.h"
#include "tests/support/sample.h"

namespace glassdnn::tests {
namespace {

using enum Operator;

Case chain(std::string_view expression, std::string_view inputs, std::string_view outputs = "") {
  return {parse_problem(format("pointwise f={}{}{}{}{}", expression, inputs.empty() ? "" : " x=",
                               inputs, outputs.empty() ? "" : " y=", outputs))};
}

// The operator on as many inputs as it takes, and then on numbers.
std::string call(Operator operation, std::string_view type) {
  const bool is_gradient = operation >= kReluGradient;
  const int tensors = operation < kRelu ? arity_of(operation) : is_gradient ? 2 : 1;
  constexpr std::array kNumbers{"-0.5", "1.5", "0.125"};
  std::string text(name_of(operation));
  for (int k = 0; k < arity_of(operation); ++k) {
    const bool has_one_number = arity_of(operation) == tensors + 1;
    text += format("{}{}:{}", k == 0 ? '(' : ',',
                   k < tensors      ? format("x{}", k)
                   : has_one_number ? "1.25"
                                    : kNumbers.at(k - tensors),
                   type);
  }
  return text + ')';
}

Case of_type(std::string_view type, const std::string& expression) {
  std::string inputs;
  for (int k = Expression::parse(expression).count_of(kInput); k > 0; --k) {
    inputs += format("{}:2x24x36{}", type, k > 1 ? ";" : "");
  }
  return chain(expression, inputs);
}

// Each alone in fp32, which another library can run too, and four to a kernel in other types.
void add_operators(Cases& cases) {
  std::vector<Operator> all;
  for (auto k = static_cast<int>(kConvert); !is_random(Operator(k)); ++k)
    all.push_back(Operator(k));
  for (const Operator operation : all) cases.push_back(of_type("fp32", call(operation, "fp32")));

  const auto add_in_fours = [&](const std::vector<Operator>& operations, std::string_view type) {
    for (size_t first = 0; first < operations.size(); first += Expression::kMaxResults) {
      std::string expression = call(operations[first], type);
      for (size_t k = first + 1; k < std::min(first + Expression::kMaxResults, operations.size());
           ++k) {
        expression += ";" + call(operations[k], type);
      }
      cases.push_back(of_type(type, expression));
    }
  };
  add_in_fours(all, "fp64");
  for (const char* type : {"int32", "int64"}) {
    add_in_fours({kAbs, kNeg, kAdd, kSub, kMul, kDiv, kMod, kFloorMod, kAddSquare, kMin, kMax,
                  kLess, kSelect},
                 type);
  }
  const size_t finite = cases.size();
  add_in_fours({kMin, kMax, kMinNan, kMaxNan, kRelu, kReluNan, kSigmoid, kGelu, kEqual, kNotEqual,
                kNot, kSoftplus},
               "fp32");
  cases.push_back(
      of_type("fp32", "relu(x0,0,inf,0);relu(x0,0,6,0);convert:int32(x0);convert:uint8(x0)"));
  for (size_t k = finite; k < cases.size(); ++k) cases[k].data = Data::kNonFinite;
}

void add_types(Cases& cases) {
  for (const char* type : {"fp32", "fp64", "fp16", "bf16", "int8", "uint8", "int32", "int64"}) {
    const std::string_view held = name_of(held_type_of(parse_enum<DataType>(type)));
    cases.push_back(chain(format("t0=mul(x0:{0},20:{0});t0;t0;t0;t0", held),
                          format("{}:1x3x1001", type),
                          "int8:1x3x1001;uint8:1x3x1001;bf16:1x3x1001;int64:1x3x1001"));
    cases.push_back(chain("x0", "fp16:1x3x1001", format("{}:1x3x1001", type)));
  }
  cases.push_back(chain("add(x0:int32,x1:int32)", "int8:1x5x208;uint8:1x5x208"));
  cases.push_back(chain(
      "select(x0,neg(x0),and:bool(greater:bool(x0,0.5),not:bool(less:bool(x1:int32,7:int32))))",
      "bf16:2x9x40;int32:2x1x40"));
  // The low bits of integers that no double holds.
  cases.push_back(chain("mod(add(s0:int64,x0:int64),1000:int64)", "int64:1x3x70"));
  cases.push_back(chain("mul(x0:int32,1e9:int32)", "int32:1x3x70"));
}

void add_layouts(Cases& cases) {
  constexpr std::string_view kChain = "gelu(add(mul(x0,s0),x1))";
  // Around a run, a warp's runs and a block's.
  for (const int count : {1, 7, 8, 9, 255, 2047, 2048, 2049, 8195}) {
    cases.push_back(chain(kChain, format("bf16:1x1x{0};bf16:1x1x{0}", count)));
  }
  for (const char* inputs : {
           "bf16:3x37x72;fp32:1x1x72",
           "bf16:3x37x72;bf16:3x37x1",
           "fp16:3x24x7x7;fp16:1x24x1x1",
           "fp16:3x24x7x7:nhwc;fp16:1x24x1x1",
           "fp32:3x20x6x6:nhwc;fp32:3x20x6x6",
           "fp32:2x3x2x3x2x3x2x4;fp32:2x1x2x1x2x1x2x1",
           "bf16:1x9x64:0x80x1;bf16:1x1x1",
       }) {
    cases.push_back(chain(kChain, inputs));
  }
  const Case plain = chain(kChain, "bf16:3x37x72;bf16:3x37x72");
  cases.push_back(changed(plain, with_gaps));
  cases.push_back(changed(plain, misaligned));
  cases.push_back(
      {.problem = plain.problem, .in_place = {{Pointwise::kFirstOutput, Pointwise::kFirstInput}}});
  cases.push_back(chain("t0=add(x0,x1);t0;tanh(t0)", "fp16:4x1x48;fp16:1x33x48",
                        "fp16:4x33x48;fp32:4x33x48:nhwc"));
  // More layouts than the small walk has.
  cases.push_back(chain("add(add(add(x0,x1),add(x2,x3)),add(x4,x5))",
                        "fp32:4x5x8;fp32:1x5x8;fp32:4x1x8;fp32:4x5x1;fp32:1x1x8;fp32:4x1x1"));
}

void add_coordinates(Cases& cases) {
  for (const char* x : {"fp32:2x3x19x24", "fp32:2x8x19x5:nhwc", "fp32:1x1x1x70", "fp32:70x1x1x1"}) {
    cases.push_back(
        chain("select(x0,-inf,greater_equal:bool(i2:int32,i3:int32));add(i0,mul(i1,100))", x));
    cases.push_back(chain("mul(x0,bernoulli(s0:int64,s1:int64,0.7))", x));
  }
  cases.push_back(
      chain("bernoulli(x0:int64,x1:int32,0.25)", "int64:1x1x1;int32:1x1x1", "bf16:3x33x40"));
  cases.push_back(chain("uniform(s0:int64,s1:int64,-2,3)", "", "fp32:3x33x40"));
  cases.push_back(chain("normal(s0:int64,s1:int64,1,0.5)", "", "fp32:3x33x40"));
}

Cases chains() {
  Cases cases;
  add_operators(cases);
  add_types(cases);
  add_layouts(cases);
  add_coordinates(cases);
  return cases;
}

Cases small_chains() {
  return {chain("gelu(add(x0,x1))", "bf16:3x37x72;fp32:1x1x72"),
          chain("mul(x0,bernoulli(s0:int64,s1:int64,0.7))", "fp16:1x1x1003")};
}

GLASSDNN_RUN_CASES(Pointwise, Cpu, chains);
GLASSDNN_RUN_CASES(Pointwise, Gpu, chains);
GLASSDNN_RUN_CASES(SmallPointwise, Gpu, small_chains);

}  // namespace
}  // namespace glassdnn::tests
