#include "base/format.h"
#include "cpu/operations.h"
#include "problem/rnn_layout.h"
#include "runner/guide.h"
#include "runner/rnn_route.h"

namespace glassdnn::runner {
namespace {

Scalars usual_scalars(const Rnn& /*problem*/) { return {}; }

Rnn in_float64(const Rnn& problem) {
  Rnn plain = problem;
  plain.type = DataType::kFloat64;
  plain.alignment = sizeof(double);
  return plain;
}

void solve(const Rnn& problem, const Arguments& given) {
  std::vector<std::byte> reserve(
      problem.pass == Rnn::Pass::kInference ? 0 : RnnReserve(problem).bytes());
  std::vector<int32_t> table = length_table(problem, lengths_of(problem));
  Arguments arguments = given;
  arguments.operands[Rnn::kReserve] = reserve.data();
  arguments.operands[Rnn::kLengths] = table.data();
  for (const Rnn& pass : passes_of(problem)) cpu::run(pass, arguments);
}

// Each network in inference, and as a whole training step.
Suite suite_of(const char* name,
               std::initializer_list<std::pair<const char*, const char*>> networks) {
  Suite suite{name, false, {}};
  for (const auto& [cell, fields] : networks) {
    suite.workloads.push_back({parse_problem(format("rnn infer cell={} {}", cell, fields))});
    suite.workloads.push_back(
        {parse_problem(format("rnn wgrad cell={} {} accumulates=1", cell, fields))});
  }
  return suite;
}

std::vector<Suite> suites() {
  return {suite_of("rnn", {{"lstm", "tf32=1 steps=256 batch=1 hidden=256 layers=2"},
                           {"lstm", "tf32=1 steps=256 batch=32 hidden=256 layers=2"},
                           {"lstm", "type=fp16 steps=128 batch=64 hidden=512 layers=2"},
                           {"lstm", "type=fp16 steps=128 batch=64 hidden=1024 layers=2"},
                           {"lstm", "type=fp16 steps=70 batch=256 hidden=2048"},
                           {"gru", "tf32=1 steps=256 batch=32 hidden=512"}}),
          suite_of("rnn-long", {{"lstm", "type=fp16 steps=1024 batch=16 hidden=768"}}),
          suite_of("rnn-varied",
                   {{"lstm",
                     "type=bf16 steps=200 batch=24 inputs=80 hidden=320 layers=3 "
                     "bidirectional=1 order=packed ragged=1 rows=3000"},
                    {"lstm", "type=fp16 steps=100 batch=32 inputs=240 hidden=2048 projection=640"},
                    {"lstm", "tf32=1 steps=35 batch=20 hidden=650 layers=2"},
                    {"lstm", "steps=96 batch=512 inputs=7 hidden=64 layers=2 order=batch_major"},
                    {"gru", "type=bf16 steps=50 batch=512 hidden=1536"},
                    {"gru", "type=fp16 steps=500 batch=4 inputs=40 hidden=128 bidirectional=1"},
                    {"tanh", "type=fp16 steps=50 batch=64 hidden=1760"},
                    {"lstm", "type=fp64 steps=50 batch=16 hidden=200"}})};
}

std::vector<Problem> all_passes(std::initializer_list<const char*> cells,
                                std::initializer_list<const char*> networks) {
  std::vector<Problem> problems;
  for (const char* fields : networks) {
    for (const char* cell : cells) {
      for (const std::string_view pass : names_of(Rnn::Pass())) {
        problems.push_back(parse_problem(format("rnn {} cell={} {}{}", pass, cell, fields,
                                                pass == "wgrad" ? " accumulates=1" : "")));
      }
    }
  }
  return problems;
}

std::vector<Problem> common_problems() {
  return all_passes({"lstm", "gru"}, {"tf32=1 steps=64 batch=32 hidden=256",
                                      "type=fp16 steps=64 batch=256 hidden=2048"});
}

std::vector<Problem> rare_problems() {
  return all_passes(
      {"lstm"}, {"type=fp64 steps=5 batch=3 hidden=7 projection=3 layers=2 dropout=0.5 ragged=1",
                 "type=fp16 steps=100 batch=2 hidden=64 layers=2"});
}

}  // namespace

Guide<Rnn> guide(const Rnn& /*problem*/) {
  return {.choices = rnn_choices,
          .usual_scalars = usual_scalars,
          .in_float64 = in_float64,
          .suites = suites,
          .common_problems = common_problems,
          .rare_problems = rare_problems,
          .solve = solve};
}

}  // namespace glassdnn::runner
