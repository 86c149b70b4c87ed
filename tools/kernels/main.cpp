// glassdnn-kernels: compiles and examines the GPU kernels without a GPU.

#include "base/error.h"
#include "base/text.h"
#include "kernels/commands.h"
#include "runner/program.h"

namespace glassdnn::kernels {
namespace {

constexpr const char* kUsage = R"(usage: glassdnn-kernels COMMAND [--help] [ARGUMENT]...

  compile  rank the variants of given problems, and show their kernels' registers and spills
  check    compile the kernels of a spread of problems for each architecture, and find faults
  census   count the kernels that problems need, and the share that the set serves
  fit      fit the GEMM cost model's constants to measured times
  pack     compile the set of kernels into a pack for a release)";

int dispatch(std::span<char*> arguments) {
  constexpr std::array<std::string_view, 5> kNames{"compile", "check", "census", "fit", "pack"};
  constexpr std::array kCommands{compile_command, check_command, census_command, fit_command,
                                 pack_command};
  GLASSDNN_REQUIRE(arguments.size() > 1, "a command is missing\n{}", kUsage);
  if (std::string_view(arguments[1]) == "--help") {
    runner::print_line(kUsage);
    return 0;
  }
  return kCommands[parse_choice(arguments[1], kNames)](arguments.subspan(1));
}

}  // namespace
}  // namespace glassdnn::kernels

int main(int argc, char** argv) {
  return glassdnn::runner::run_program("glassdnn-kernels", [&] {
    return glassdnn::kernels::dispatch({argv, argv + argc});
  });
}
