#include "runner/program.h"

#include <getopt.h>

#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <future>

#include "base/error.h"
#include "base/platform.h"
#include "base/text.h"

namespace glassdnn::runner {
namespace {

[[noreturn]] void exit_with_help(const char* usage, const std::vector<Option>& options) {
  print_line(format("{}\n\noptions:", usage));
  for (const Option& option : options) {
    const char* value = option.value == nullptr ? "" : option.value;
    print_line(format("  --{:20} {}", format("{} {}", option.name, value), option.help));
  }
  std::exit(0);
}

}  // namespace

std::span<char* const> parse_options(std::span<char*> arguments, const char* usage,
                                     const std::vector<Option>& options) {
  std::vector<option> table;
  table.reserve(options.size() + 2);
  for (const Option& entry : options) {
    table.push_back({entry.name, entry.value == nullptr ? no_argument : required_argument});
  }
  table.push_back({"help", no_argument, nullptr, 'h'});
  table.push_back({});
  while (true) {
    int index = 0;
    const int found = getopt_long(static_cast<int>(arguments.size()), arguments.data(), "h",
                                  table.data(), &index);
    if (found == -1) return arguments.subspan(optind);
    if (found == 'h') exit_with_help(usage, options);
    GLASSDNN_REQUIRE(found == 0, "see --help");  // getopt_long has named the fault.
    try {
      options[index].set(optarg);
    } catch (const Error& error) {
      fail(error.status(), "--{}: {}", options[index].name, error.what());
    }
  }
}

int run_program(const char* name, const std::function<int()>& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", name, error.what());
    return 2;
  }
}

void print_line(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

void write_file(const std::string& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  GLASSDNN_REQUIRE(!file.fail(), "cannot write {}", path);
}

void for_each_in_parallel(size_t items, const std::function<void(size_t, int)>& body) {
  std::atomic<size_t> next = 0;
  const auto work = [&](int worker) {
    for (size_t item = next++; item < items; item = next++) body(item, worker);
  };
  std::vector<std::future<void>> workers(std::min<size_t>(items, platform::usable_cores()));
  for (int worker = 0; worker < std::ssize(workers); ++worker) {
    workers[worker] = std::async(std::launch::async, work, worker);
  }
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace glassdnn::runner
