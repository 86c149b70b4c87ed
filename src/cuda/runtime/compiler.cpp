#include "cuda/runtime/compiler.h"

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "cuda/runtime/digest.h"
#include "cuda/runtime/embedded.h"
#include "cuda/runtime/nvrtc.h"

namespace glassdnn::cuda {
namespace {

// Appends `path` and all that it includes, each once.
void collect_sources(std::string_view path, std::vector<SourceFile>& files) {
  const auto is_named = [path](const SourceFile& file) { return file.path == path; };
  if (std::ranges::any_of(files, is_named)) return;
  const auto all = embedded_sources();
  const auto found = std::ranges::find_if(all, is_named);
  if (found == all.end()) fail(Status::kInternalError, "there is no kernel source {}", path);
  files.push_back(*found);
  for (const std::string_view line : split(found->text, '\n')) {
    if (line.starts_with("#include \"")) collect_sources(split(line, '"')[1], files);
  }
}

std::vector<SourceFile> sources_of(const KernelSpec& spec) {
  std::vector<SourceFile> files;
  collect_sources(spec.file(), files);
  return files;
}

std::vector<std::string> options_of(const KernelSpec& spec, Target target) {
  std::vector<std::string> options{
      format("-arch={}_{}{}", target.ptx ? "compute" : "sm", target.architecture,
             target.architecture == 90 && !target.ptx ? "a" : ""),
      "-std=c++20", "-default-device", "-Xptxas=-v"};
  for (const std::string& definition : spec.definitions()) options.push_back("-D" + definition);
  return options;
}

void check_nvrtc(int result) {
  if (result != 0) fail(Status::kCompilationFailed, "NVRTC gave error {}", result);
}

std::string fetch(void* program, int (*get_size)(void*, size_t*), int (*get)(void*, char*)) {
  size_t size = 0;
  check_nvrtc(get_size(program, &size));
  std::string bytes(size, '\0');
  check_nvrtc(get(program, bytes.data()));
  return bytes;
}

}  // namespace

bool compiler_is_present() {
  try {
    nvrtc();
    return true;
  } catch (const Error&) {
    return false;
  }
}

Compiled compile(const KernelSpec& spec, Target target) {
  const Nvrtc& api = nvrtc(target.architecture);
  std::vector<const char*> paths;
  std::vector<const char*> texts;
  for (const SourceFile& file : sources_of(spec)) {
    paths.push_back(file.path);
    texts.push_back(file.text);
  }
  // Pascal lacks this annotation, and copies a parameter whose address is taken instead.
  const std::string source = format(
      "{}{}",
      target.architecture < 70 ? "#undef __grid_constant__\n#define __grid_constant__\n#line 1\n"
                               : "",
      texts[0]);
  void* program = nullptr;
  check_nvrtc(api.nvrtcCreateProgram(&program, source.c_str(), paths[0],
                                     static_cast<int>(paths.size()) - 1, texts.data() + 1,
                                     paths.data() + 1));
  const std::unique_ptr<void*, int (*)(void**)> owner(&program, api.nvrtcDestroyProgram);

  std::vector<std::string> options = options_of(spec, target);
  // That cache repeats ours, hides ptxas's report, and starts the driver in each process.
  if (api.uses_driver_cache) options.emplace_back("--no-cache");
  std::vector<const char*> pointers(options.size());
  std::ranges::transform(options, pointers.begin(), &std::string::c_str);
  const int result =
      api.nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data());
  std::string log = fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
  std::erase(log, '\0');
  if (result != 0) {
    fail(Status::kCompilationFailed, "NVRTC {} could not compile {} with {}:\n{}", api.version,
         spec.compilation(), options[0], log);
  }
  return {target.ptx ? fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX)
                     : fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN),
          log};
}

std::string compilation_key(const KernelSpec& spec, Target target) {
  std::string inputs;
  for (const std::string& option : options_of(spec, target)) inputs += option + '\0';
  for (const SourceFile& file : sources_of(spec)) inputs.append(file.text) += '\0';
  return digest(inputs);
}

}  // namespace glassdnn::cuda
