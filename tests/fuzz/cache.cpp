// The input is a file in the kernel cache, and then a pack of kernels.

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "cuda/runtime/digest.h"
#include "cuda/runtime/disk_cache.h"
#include "cuda/runtime/kernel_pack.h"
#include "tests/fuzz/support.h"

namespace glassdnn::fuzz {

void try_input(std::string_view text) {
  const auto folder = std::filesystem::temp_directory_path() / format("glassdnn-fuzz-{}", getpid());
  const cuda::DiskCache cache(folder);
  require(cache.write("entry", text) && cache.read("entry") == text, "an entry does not read back");
  std::ofstream(folder / "entry", std::ios::binary) << text;
  if (const auto contents = cache.read("entry")) {
    require(cuda::digest("entry" + *contents) + *contents == text, "a damaged entry was read");
  }
  std::filesystem::remove_all(folder);

  try {
    const auto image = cuda::find_in_pack(text, std::string(cuda::kDigestLength, 'f'));
    require(!image || image->end() <= text.end(), "an image ends past its pack");
  } catch (const Error&) {
    // The pack is damaged, and was found to be.
  }
}

}  // namespace glassdnn::fuzz
