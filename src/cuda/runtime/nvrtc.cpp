#include "cuda/runtime/nvrtc.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "base/error.h"
#include "base/host_settings.h"
#include "base/platform.h"
#include "base/settings.h"
#include "base/shared_library.h"
#include "base/text.h"
#include "cuda/runtime/driver.h"

namespace glassdnn::cuda {
namespace {

std::vector<std::string> places_to_try() {
  std::vector<std::string> folders;
  for (const auto folder : split(host_settings().nvrtc_path, platform::path_separator())) {
    if (!folder.empty()) folders.push_back(format("{}/", folder));
  }
  folders.emplace_back();  // What is loaded already, then the loader's path.
  std::ranges::copy(platform::toolkit_folders(), std::back_inserter(folders));
  std::vector<std::string> places;
  if (!settings().nvrtc.empty()) places.push_back(settings().nvrtc);
  // A driver cannot load the output of a later major version.
  const int driver_major = driver_version() / 1000;
  for (const int major : {13, 12}) {
    if (driver_major != 0 && major > driver_major) continue;
    for (const auto& folder : folders) places.push_back(folder + platform::nvrtc_name(major));
  }
  return places;
}

Nvrtc bind_all(const SharedLibrary& library) {
  Nvrtc compiler;
#define GLASSDNN_BIND(symbol, ...) library.bind(#symbol, compiler.symbol);
  GLASSDNN_NVRTC_FUNCTIONS(GLASSDNN_BIND)
#undef GLASSDNN_BIND
  int major = 0;
  int minor = 0;
  int count = 0;
  compiler.nvrtcVersion(&major, &minor);
  compiler.version = format("{}.{}", major, minor);
  // 12.0 crashes on Hopper's attention.
  if (std::pair(major, minor) < std::pair(12, 1)) {
    fail(Status::kMissingPrerequisite, "{} is NVRTC {}, and we need 12.1", library.name(),
         compiler.version);
  }
  compiler.uses_driver_cache = std::pair(major, minor) >= std::pair(12, 9);
  compiler.nvrtcGetNumSupportedArchs(&count);
  compiler.architectures.resize(count);
  compiler.nvrtcGetSupportedArchs(compiler.architectures.data());
  // NVRTC opens its companion by bare name, which fails when it is not on the loader's path.
  const SharedLibrary builtins(
      platform::folder_of_library(reinterpret_cast<void*>(compiler.nvrtcVersion)) +
      platform::nvrtc_builtins_name(major, minor));
  return compiler;
}

Nvrtc open_nvrtc(int architecture) {
  std::string failures;
  const auto note = [&](std::string_view why) {
    failures.append(failures.empty() ? "" : "; ").append(why);
  };
  std::optional<Nvrtc> older;
  for (const std::string& place : places_to_try()) {
    const SharedLibrary library(place);
    if (!library.is_open()) {
      note(library.failure());
      if (place == settings().nvrtc) break;  // Another compiler would hide the user's mistake.
      continue;
    }
    try {
      Nvrtc found = bind_all(library);
      const std::vector<int>& known = found.architectures;
      if (architecture == 0 || std::ranges::binary_search(known, architecture)) return found;
      note(format("{} is NVRTC {}, which lacks sm_{}", place, found.version, architecture));
      if (!older && !known.empty() && known.front() < architecture) older = std::move(found);
    } catch (const Error& error) {
      note(error.what());
    }
  }
  if (older) return *older;
  fail(Status::kMissingPrerequisite,
       "a kernel must be compiled, but NVRTC was not found{}. Install it (pip install -U "
       "nvidia-cuda-nvrtc-cu12), or set GLASSDNN_NVRTC to its library. Tried: {}",
       architecture == 0 ? "" : format(" for sm_{}", architecture), failures);
}

}  // namespace

const Nvrtc& nvrtc(int architecture) {
  static auto* const kChosen = new std::map<int, Nvrtc>();
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (const auto found = kChosen->find(architecture); found != kChosen->end()) return found->second;
  return kChosen->emplace(architecture, open_nvrtc(architecture)).first->second;
}

}  // namespace glassdnn::cuda
