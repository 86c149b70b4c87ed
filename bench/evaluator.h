#pragma once

#include "benchmark.h"
#include "buffers.h"

namespace glassdnn::bench {

// Verifies and times the candidates of one benchmark after another.
class Evaluator {
 public:
  Evaluator(Machine& machine, Supervisor& supervisor, const Options& options)
      : machine_(machine), supervisor_(supervisor), options_(options), arena_(machine) {}

  void evaluate(Benchmark& benchmark);

 private:
  // Runs `step` unless the candidate has a fault, and records a failure as its fault.
  void attempt(CandidatePlan& candidate, const Work& step);
  void check(const Benchmark& benchmark, CandidatePlan& candidate, Buffers& buffers);
  double time_and_rest(const Work& work);
  void replay(const Benchmark& benchmark, const std::vector<CandidatePlan*>& finalists,
              Buffers& buffers);
  void time_host(CandidatePlan& candidate, const Buffers& buffers);

  Machine& machine_;
  Supervisor& supervisor_;
  const Options& options_;
  Arena arena_;
};

}  // namespace glassdnn::bench
