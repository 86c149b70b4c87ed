// The program's commands. Each takes its own name and arguments, and returns the exit status.
#pragma once

#include <span>

namespace glassdnn::kernels {

int compile_command(std::span<char*> arguments);
int census_command(std::span<char*> arguments);
int check_command(std::span<char*> arguments);
int fit_command(std::span<char*> arguments);
int pack_command(std::span<char*> arguments);

}  // namespace glassdnn::kernels
