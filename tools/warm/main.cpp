// glassdnn-warm: compiles kernels into the cache before a program needs them.

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/host_settings.h"
#include "base/log.h"
#include "base/text.h"
#include "cuda/runtime/digest.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/embedded.h"
#include "cuda/runtime/kernel_loader.h"
#include "cuda/runtime/nvrtc.h"
#include "kernels/kernel_set.h"
#include "runner/program.h"
#include "warm/filling.h"

namespace glassdnn::warm {
namespace {

constexpr const char* kUsage = R"(usage: glassdnn warm [OPTION]... ['PROBLEM LINE'|SUITE|FILE]...

Compiles the kernels that these problems choose first into the cache. Without problems, it takes
the set of kernels that ordinary networks use most. To get all of one program's kernels, give it
the file of `glassdnn profile --output FILE PROGRAM`.)";

struct Recipient {
  std::string name;
  DeviceDescription description;
  cuda::Target target;
};

Recipient named_card(const kernels::Card& card) {
  return {std::string(card.name), card.description, {card.description.architecture}};
}

Recipient present_gpu() {
  GLASSDNN_REQUIRE(settings().device != DeviceKind::kCpu,
                   "GLASSDNN_DEVICE is cpu, which needs no kernels: name a card with --card");
  GLASSDNN_REQUIRE(cuda::gpu_is_present(), "{}: name a card with --card", cuda::why_no_gpu());
  const DeviceDescription& description = cuda::gpu_at(0).description();
  return {format("GPU (sm_{})", description.architecture), description,
          cuda::target_on(0, description.architecture)};
}

// An entry of the cache, which says whether the set has been compiled from these sources.
class Record {
 public:
  explicit Record(const cuda::DiskCache& cache) : cache_(cache) {
    std::string sources;
    for (const cuda::SourceFile& file : cuda::embedded_sources()) sources += file.text;
    name_ = "warm." + cuda::digest(sources);
  }

  bool is_done() const { return cache_.read(name_) == "done"; }
  // Returns whether the cache can be written.
  bool touch() const { return cache_.write(name_, cache_.read(name_).value_or("begun")); }
  void set_done() const { cache_.write(name_, "done"); }

 private:
  const cuda::DiskCache& cache_;
  std::string name_;
};

cuda::DiskCache user_cache() {
  return cuda::DiskCache(settings().cache_directory, host_settings().cache_limit_bytes);
}

// What is amiss here, the library will say if the program uses it. The cheapest questions come
// first, since every `glassdnn run` asks them.
bool first_run_is_due() {
  try {
    // Unlike settings(), these print nothing.
    read_host_settings();
    if (read_settings().device == DeviceKind::kCpu || !cuda::embedded_pack().entries.empty()) {
      return false;
    }
    const cuda::DiskCache cache = user_cache();
    const Record record(cache);
    if (record.is_done() || !cuda::gpu_is_present()) return false;
    cuda::nvrtc(present_gpu().target.architecture);
    return record.touch();
  } catch (const Error&) {
    return false;
  }
}

// Those that neither the library's pack nor the cache has.
std::vector<Job> missing_from(const kernels::KernelSet& set, cuda::Target target,
                              const cuda::DiskCache& cache) {
  std::vector<Job> jobs;
  for (const kernels::Compilation& kernel : set.kernels) {
    const std::string key = cuda::compilation_key(kernel.spec, target);
    if (cuda::find_in_pack(cuda::embedded_pack().entries, key)) continue;
    cuda::CacheEntry entry = cuda::cache_entry(kernel.spec, target);
    if (!cache.read(entry.name)) jobs.push_back({kernel.spec, std::move(entry)});
  }
  return jobs;
}

int run(std::span<char*> arguments) {
  // Planning would log why engines decline each of many thousand problems.
  setenv("GLASSDNN_LOG", "0", 1);
  const kernels::Card* card = nullptr;
  std::optional<size_t> limit;
  bool is_first_run = false;
  const auto rest = runner::parse_options(
      arguments, kUsage,
      {{"card", "NAME", "for this card or architecture, such as H100 or 89, with no GPU needed",
        [&](const char* value) { card = &kernels::card_named(value); }},
       {"kernels", "N", "at most this many, the most used (the set has 1000)",
        [&](const char* value) { limit = parse_count(value); }},
       {"first-run", nullptr, "as `glassdnn run` does: only once, and only for a source install",
        [&](const char*) { is_first_run = true; }}});
  if (is_first_run) {
    if (!first_run_is_due()) return 0;
    tell_once("this first run compiles the common kernels. `glassdnn run --no-warm` skips that.");
  }

  const Recipient recipient = card != nullptr ? named_card(*card) : present_gpu();
  const kernels::KernelSet set =
      kernels::most_used(kernels::workloads_from(rest), {&recipient.description, 1},
                         limit.value_or(rest.empty() ? kernels::kSetSize : SIZE_MAX));
  const cuda::DiskCache cache = user_cache();
  const std::string& folder = settings().cache_directory;
  const std::vector<Job> jobs = missing_from(set, recipient.target, cache);
  const Record record(cache);
  GLASSDNN_REQUIRE(jobs.empty() || record.touch(),
                   "cannot write the kernel cache '{}': set GLASSDNN_CACHE_DIR to another folder",
                   folder);
  tell_once(format("{} of {} kernels for the {} are to be compiled into {}", jobs.size(),
                   set.kernels.size(), recipient.name, folder));

  const Tally tally = fill_cache(jobs, cache);
  // Even after a failure, which would otherwise delay every run. A named card may not be this one.
  if (rest.empty() && !limit && card == nullptr) record.set_done();
  if (tally.by_others > 0)
    tell_once(format("other processes compiled {} of them", tally.by_others));
  if (tally.failed > 0) {
    tell_once(format("{} of them failed", tally.failed));
    return 1;
  }
  if (const size_t lost = missing_from(set, recipient.target, cache).size(); lost > 0) {
    tell_once(format("the cache has dropped {} of them: raise GLASSDNN_CACHE_LIMIT_MIB", lost));
    return 1;
  }
  return 0;
}

}  // namespace
}  // namespace glassdnn::warm

int main(int argc, char** argv) {
  using namespace glassdnn;
  return runner::run_program("glassdnn warm", [&] { return warm::run({argv, argv + argc}); });
}
