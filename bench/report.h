// What the benchmark prints.
#pragma once

#include "benchmark.h"

namespace glassdnn::bench {

// A benchmark in microseconds, where 0 stands for no result.
struct Score {
  bool is_done;
  int faults;
  int64_t count;
  double first, best, peer, floor;
  double host, peer_host;
  size_t workspace_bytes;
};

Score score_of(const Benchmark& benchmark, double floor);

void print_heading(const runner::Suite& suite, const Options& options);
void print_benchmark(const Benchmark& benchmark, const Score& score, const Options& options);
void print_summary(const runner::Suite& suite, std::span<const Score> scores,
                   const Options& options);

}  // namespace glassdnn::bench
