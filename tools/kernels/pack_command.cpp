// Builds the pack of compiled kernels that a release embeds.

#include "base/error.h"
#include "base/text.h"
#include "cuda/runtime/kernel_pack.h"
#include "cuda/runtime/nvrtc.h"
#include "kernels/commands.h"
#include "kernels/kernel_set.h"
#include "kernels/pack_compression.h"
#include "runner/program.h"

namespace glassdnn::kernels {

int pack_command(std::span<char*> arguments) {
  std::vector<Card> cards = all_cards();
  std::string output;
  int limit = kSetSize;
  bool allows_any_compiler = false;
  const auto rest = runner::parse_options(
      arguments,
      "usage: glassdnn-kernels pack --output FILE [OPTION]... ['PROBLEM LINE'|SUITE|FILE]...\n\n"
      "Without problems, it takes the set of kernels that ordinary networks use most.",
      {{"output", "FILE", "where to write the pack, and its keys as FILE.keys",
        [&](const char* value) { output = value; }},
       {"arch", "N,N...", "only these architectures",
        [&](const char* value) { cards = parse_cards(value); }},
       {"kernels", "N", "at most this many for each architecture, the most used (default 1000)",
        [&](const char* value) { limit = parse_count(value); }},
       {"any-nvrtc", nullptr, "accept an NVRTC whose output CUDA 12 drivers cannot load",
        [&](const char*) { allows_any_compiler = true; }}});
  GLASSDNN_REQUIRE(!output.empty(), "--output is missing");
  for (const Card& card : cards) {
    const std::string& version = cuda::nvrtc(card.description.architecture).version;
    GLASSDNN_REQUIRE(allows_any_compiler || version.starts_with("12."),
                     "CUDA 12 drivers cannot load the output of NVRTC {}: point GLASSDNN_NVRTC at "
                     "libnvrtc.so.12, or pass --any-nvrtc",
                     version);
  }

  const std::vector<Workload> workloads = workloads_from(rest);
  std::string pack, keys;
  for (const Card& card : cards) {
    const int architecture = card.description.architecture;
    KernelSet set = most_used(workloads, extremes_of(architecture), limit);
    compile_all(set.kernels);
    // A slow kernel would be as slow when compiled on first use, so it is packed all the same.
    for (Compilation& kernel : set.kernels) kernel.must_be_fast = false;
    if (print_faults(set.kernels) > 0) return 1;

    std::vector<KeyedImage> images;
    size_t plain_bytes = 0;
    for (const Compilation& kernel : set.kernels) {
      images.push_back({cuda::compilation_key(kernel.spec, kernel.target), kernel.compiled.image});
      cuda::append_to_pack(keys, images.back().key, "");
      plain_bytes += kernel.compiled.image.size();
    }
    const std::string entries = compressed_entries(images);
    pack += entries;
    runner::print_line(
        format("sm_{}: {} of {} kernels serve {} of {} problems, in {} bytes from {}", architecture,
               images.size(), set.wanted, set.served, set.problems, entries.size(), plain_bytes));
  }
  runner::write_file(output, pack);
  runner::write_file(output + ".keys", keys);
  runner::print_line(format("wrote {} bytes to {}", pack.size(), output));
  return 0;
}

}  // namespace glassdnn::kernels
