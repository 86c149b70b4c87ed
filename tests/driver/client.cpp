#include "tests/driver/client.h"

#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "tests/support/environment.h"

namespace glassdnn::tests {
namespace {

// Before any setting is read.
[[maybe_unused]] const bool kIsSetUp = [] {
  set_variable("GLASSDNN_NVRTC", GLASSDNN_SIMULATED_CUDA);
  set_variable("GLASSDNN_CACHE_DIR", scratch_folder().c_str());
  set_variable("GLASSDNN_DEVICE", "");
  set_variable("GLASSDNN_CANDIDATES", "64");
  return true;
}();

class Capture {
 public:
  explicit Capture(bool is_on) : is_on_(is_on) {
    if (is_on_) simulated::machine().is_capturing = true;
  }
  ~Capture() {
    if (is_on_) simulated::machine().is_capturing = false;
  }

 private:
  bool is_on_;
};

}  // namespace

const runner::Library& library() {
  static const auto* const kLibrary = new runner::Library(GLASSDNN_LIBRARY_PATH);
  return *kLibrary;
}

runner::Handle handle_on(int card) {
  simulated::enter(card);
  return runner::Handle(library());
}

const std::filesystem::path& scratch_folder() {
  static const auto* const kFolder = [] {
    std::string name = std::filesystem::temp_directory_path() / "glassdnn-driver-XXXXXX";
    GLASSDNN_REQUIRE(mkdtemp(name.data()) != nullptr, "cannot make {}", name);
    static_cast<void>(std::atexit([] { std::filesystem::remove_all(scratch_folder()); }));
    return new std::filesystem::path(name);
  }();
  return *kFolder;
}

Client::Client(const Case& test, const runner::Handle& handle)
    : runner_(handle, test.problem, test.scalars(), test.route),
      allocates_to_prepare_(std::holds_alternative<Rnn>(test.problem)) {
  for (const Use& operand : test.operands()) {
    const Tensor& tensor = operand.tensor;
    buffers_.emplace_back(true, tensor.alignment() + tensor.span_bytes());
    arguments_.operands[operand.index] =
        static_cast<char*>(buffers_.back().data()) + tensor.alignment();
  }
  if (test.in_place) {
    arguments_.operands[test.in_place->output] = arguments_.operands[test.in_place->input];
  }
}

std::function<void()> Client::prepare(const runner::Choice& choice, bool captured,
                                      void* stream) const {
  const runner::Prepared prepared = [&] {
    const Capture capture(captured && !allocates_to_prepare_);
    return choice.prepare();
  }();
  return [this, prepared, captured, stream,
          workspace = support::DeviceMemory(true, prepared.workspace_bytes)] {
    Arguments arguments = arguments_;
    arguments.workspace = workspace.data();
    arguments.stream = stream;
    const Capture capture(captured);
    prepared.run(arguments);
  };
}

void run_line(std::string_view line, const runner::Handle& handle) {
  const Client client({parse_problem(line)}, handle);
  client.prepare(client.choices()[0])();
}

void expect_all_launch(const Case& test, const runner::Handle& handle, bool captured) {
  std::string stage = "planning";
  try {
    const Client client(test, handle);
    for (const runner::Choice& choice : client.choices()) {
      stage = "candidate " + choice.label();
      const int64_t before = simulated::machine().launches;
      client.prepare(choice, captured)();
      GLASSDNN_REQUIRE(simulated::machine().launches > before, "it launches no kernel");
    }
  } catch (const Error& error) {
    ADD_FAILURE() << describe(test) << "\n  " << stage << ": " << error.what();
  }
}

void FreshProcess::exit_after(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    static_cast<void>(std::fputs(error.what(), stderr));
    std::exit(1);
  }
  std::exit(0);
}

}  // namespace glassdnn::tests
