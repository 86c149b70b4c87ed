// A `wgrad` line runs a whole training step, and checks the outputs of all three passes.

#include <algorithm>
#include <numeric>

#include "base/format.h"
#include "tests/numerical/cases.h"
#include "tests/numerical/devices.h"
#include "tests/support/sample.h"

namespace glassdnn::tests {
namespace {

Case network(std::string_view cell, std::string_view pass, std::string_view fields) {
  return {.problem = parse_problem(format("rnn {} cell={} {}", pass, cell, fields)),
          .reals_only = true};
}

Case training_step(std::string_view cell, std::string_view fields) {
  return network(cell, "wgrad", format("{} accumulates=1", fields));
}

void add_network(Cases& cases, std::string_view cell, std::string_view fields) {
  cases.push_back(network(cell, "infer", fields));
  cases.push_back(training_step(cell, fields));
}

void add_options(Cases& cases, std::string_view cell, std::string_view sizes) {
  const auto with = [&](std::string_view fields) { return format("{} {}", sizes, fields); };
  for (const char* fields :
       {"", "layers=3", "layers=2 bidirectional=1", "layers=2 bidirectional=1 ragged=1",
        "layers=2 order=batch_major", "layers=2 bidirectional=1 order=packed ragged=1 rows=17"}) {
    add_network(cases, cell, with(fields));
  }
  Case padded = training_step(cell, with("layers=2 bidirectional=1 order=batch_major ragged=1"));
  padded.scaled = true;
  cases.push_back(padded);
  padded.data = Data::kMasked;
  cases.push_back(padded);
  cases.push_back(training_step(cell, with("layers=3 bidirectional=1 ragged=1 dropout=0.25")));
  Case stateless = training_step(cell, with("layers=2 bidirectional=1 ragged=1"));
  stateless.null_operands = {Rnn::kHx, Rnn::kCx, Rnn::kDhy, Rnn::kDcy};
  cases.push_back(stateless);
  stateless.null_operands = {Rnn::kHy, Rnn::kCy, Rnn::kDhx, Rnn::kDcx};
  cases.push_back(stateless);
}

Cases networks() {
  Cases cases;
  const std::string_view odd = "steps=6 batch=5 inputs=3 hidden=7";
  const std::string_view even = "steps=6 batch=5 inputs=16 hidden=24";
  for (const char* cell : {"lstm", "gru"}) {
    add_options(cases, cell, odd);
    add_options(cases, cell, format("type=fp16 {}", even));
    for (const char* bias : {"none", "input", "recurrent"}) {
      add_network(cases, cell, format("{} layers=2 bias={}", odd, bias));
    }
    add_network(cases, cell,
                "steps=6 batch=5 hidden=7 layers=2 bidirectional=1 ragged=1 skips_input=1");
    add_network(cases, cell, "type=fp16 steps=6 batch=5 hidden=24 skips_input=1");
  }
  add_options(cases, "lstm", format("{} projection=5", odd));
  for (const std::string_view cell : names_of(Rnn::Cell())) {
    for (const char* type : {"type=fp64", "type=bf16", "tf32=1"}) {
      add_network(cases, cell, format("{} {} layers=2 bidirectional=1 ragged=1", type, even));
    }
  }
  for (const char* cell : {"relu", "tanh"}) add_network(cases, cell, format("{} layers=2", odd));
  for (const char* fields :
       {"steps=1 batch=1 inputs=1 hidden=1", "steps=40 batch=2 inputs=9 hidden=33",
        "steps=6 batch=5 hidden=7 layers=2 clips=1 lower=-0.25 upper=0.5",
        "type=fp16 steps=6 batch=5 hidden=24 projection=8 layers=2 bidirectional=1 ragged=1",
        "type=fp16 steps=6 batch=5 hidden=24 layers=2 ragged=1 alignment=2",
        "steps=6 batch=5 hidden=7 layers=2 order=packed",
        "steps=6 batch=5 hidden=7 layers=2 order=packed ragged=1 rows=8",
        "steps=6 batch=5 hidden=7 layers=2 order=packed ragged=1 rows=0",
        "steps=6 batch=5 hidden=7 layers=2 dropout=1"}) {
    add_network(cases, "lstm", fields);
  }
  cases.push_back(
      network("lstm", "train", format("type=fp16 {} clips=1 lower=-0.25 upper=0.5", even)));
  cases.push_back(network("lstm", "infer", "steps=65536 batch=2 inputs=4 hidden=2"));
  cases.push_back(network("gru", "wgrad", format("{} layers=2 bidirectional=1", odd)));
  cases.push_back(network("lstm", "wgrad", format("{} order=packed ragged=1 rows=0", odd)));
  return cases;
}

// Sizes that reach the tiles, splits and groups of blocks of the tuned engines.
Cases large_networks() {
  Cases cases;
  for (const auto& [cell, fields] : std::initializer_list<std::pair<const char*, const char*>>{
           {"lstm", "tf32=1 steps=20 batch=1 hidden=256 layers=2"},
           {"lstm", "tf32=1 steps=9 batch=32 hidden=256 layers=3"},
           {"lstm", "steps=9 batch=19 inputs=50 hidden=100 layers=2 ragged=1"},
           {"lstm", "type=fp16 steps=6 batch=64 inputs=64 hidden=512 layers=2"},
           {"lstm", "type=fp16 steps=3 batch=64 inputs=64 hidden=1024"},
           {"lstm", "type=fp16 steps=12 batch=16 inputs=64 hidden=768"},
           {"lstm", "type=fp16 steps=3 batch=130 inputs=32 hidden=648 ragged=1 bidirectional=1"},
           {"lstm",
            "type=bf16 steps=11 batch=24 inputs=80 hidden=320 layers=2 bidirectional=1 "
            "order=packed ragged=1 rows=150"},
           {"lstm", "type=fp16 steps=4 batch=9 inputs=40 hidden=512 projection=128"},
           {"lstm", "type=fp16 steps=300 batch=3 inputs=8 hidden=64 layers=2 order=batch_major"},
           {"lstm", "type=fp16 steps=70 batch=5 hidden=96 layers=7 dropout=0.25 ragged=1"},
           {"gru", "tf32=1 steps=40 batch=7 hidden=72 layers=3 order=packed ragged=1 rows=170"},
           {"gru", "tf32=1 steps=2 batch=200 inputs=8 hidden=520"},
           {"gru", "tf32=1 steps=7 batch=32 inputs=64 hidden=512"},
           {"gru", "type=bf16 steps=3 batch=260 inputs=16 hidden=384 order=batch_major ragged=1"},
           {"gru", "type=fp16 steps=15 batch=33 inputs=40 hidden=136 layers=3 dropout=0.5"},
           {"tanh", "type=fp16 steps=5 batch=70 inputs=24 hidden=600 bidirectional=1"},
           {"relu", "type=fp16 steps=8 batch=300 inputs=24 hidden=96 layers=2"}}) {
    add_network(cases, cell, fields);
  }
  return cases;
}

Cases tiny_networks() {
  return {training_step("lstm",
                        "steps=3 batch=3 inputs=3 hidden=7 projection=5 layers=2 "
                        "bidirectional=1 ragged=1 dropout=0.5"),
          training_step("gru", "type=fp16 steps=3 batch=3 hidden=64 layers=2"),
          network("gru", "infer", "type=fp16 steps=3 batch=3 hidden=64 layers=2")};
}

double dot(const Values& left, const Values& right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

// The sum of each result times its gradient, after `input` has moved by `step` along `direction`.
double moved_loss(const Rnn& forward, const Sample& sample, int input, const Values& direction,
                  double step) {
  OperandValues values = sample.inputs;
  values.insert(sample.expected.begin(), sample.expected.end());
  for (size_t i = 0; i < direction.size(); ++i) values[input][i] += step * direction[i];
  run_reference(forward, {}, values);
  return dot(values[Rnn::kY], values[Rnn::kDy]) + dot(values[Rnn::kHy], values[Rnn::kDhy]) +
         dot(values[Rnn::kCy], values[Rnn::kDcy]);
}

TEST(Reference, RnnGradientsMatchFiniteDifferences) {
  constexpr double kStep = 1e-7;
  int checked = 0;
  for (const Case& test : networks()) {
    Rnn problem = std::get<Rnn>(test.problem);
    if (problem.is_forward() || size_of(problem.type) == 2 || test.data != Data::kUsual) continue;
    problem.accumulates = false;
    const Sample sample({problem}, Numbers::kReals);
    problem.pass = Rnn::Pass::kTraining;
    Random random(hash_of(test.problem));
    for (const auto& [input, gradient] : {std::pair{Rnn::kX, Rnn::kDx},
                                          {Rnn::kHx, Rnn::kDhx},
                                          {Rnn::kCx, Rnn::kDcx},
                                          {Rnn::kWeights, Rnn::kDweights}}) {
      if (!sample.inputs.contains(input)) continue;
      const Values direction = random.reals(std::ssize(sample.inputs.at(input)));
      const double change = moved_loss(problem, sample, input, direction, kStep) -
                            moved_loss(problem, sample, input, direction, -kStep);
      EXPECT_NEAR(change / (2 * kStep), dot(sample.expected.at(gradient), direction), 1e-5)
          << describe(test) << ", operand " << input;
      ++checked;
    }
  }
  EXPECT_GT(checked, 0);
}

GLASSDNN_RUN_CASES(Rnn, Cpu, networks);
GLASSDNN_RUN_CASES(Rnn, Gpu, networks);
GLASSDNN_RUN_CASES(LargeRnn, Gpu, large_networks);
GLASSDNN_RUN_CASES(SmallRnn, Gpu, tiny_networks);

}  // namespace
}  // namespace glassdnn::tests
