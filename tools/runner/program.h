// What the command-line tools have in common.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/format.h"

namespace glassdnn::runner {

struct Option {
  const char* name;   // Without the dashes.
  const char* value;  // What the help calls its value, or null if it takes none.
  const char* help;
  std::function<void(const char*)> set;
};

// Applies the options among `arguments`, of which the first is the command, and returns the rest.
// It answers --help itself, and then exits.
std::span<char* const> parse_options(std::span<char*> arguments, const char* usage,
                                     const std::vector<Option>& options);

// The result of `body`, or 2 after printing what it threw.
int run_program(const char* name, const std::function<int()>& body);

// Prints and flushes, so that a crash loses no line.
void print_line(const std::string& line);

void write_file(const std::string& path, std::string_view bytes);

// Calls body(item, worker) for each item, on a thread for each core, which `worker` numbers.
// The first exception reaches the caller.
void for_each_in_parallel(size_t items, const std::function<void(size_t, int)>& body);

}  // namespace glassdnn::runner
