#include "cuda/runtime/kernel_store.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "cuda/runtime/kernel_pack.h"
#include "cuda/runtime/nvrtc.h"

namespace glassdnn::cuda {
namespace {

// Frameworks take a failure here for a lack of engines, and say only that.
const Nvrtc& compiler_for(Target target) {
  try {
    return nvrtc(target.architecture);
  } catch (const Error& error) {
    tell_once(error.what());
    throw;
  }
}

Target within_reach(const Nvrtc& compiler, Target target) {
  const int nearest = std::ranges::upper_bound(compiler.architectures, target.architecture)[-1];
  return nearest == target.architecture ? target : Target{nearest, true};
}

}  // namespace

StoredImage find_image(const KernelSpec& spec, Target target, std::string_view pack,
                       const DiskCache& cache) {
  if (const auto packed = find_in_pack(pack, compilation_key(spec, target))) {
    return {std::string(*packed), StoredImage::Origin::kPack};
  }
  target = within_reach(compiler_for(target), target);
  const std::string name =
      format("{}-nvrtc{}", compilation_key(spec, target), nvrtc(target.architecture).version);
  if (auto cached = cache.read(name)) return {std::move(*cached), StoredImage::Origin::kDisk};

  // We use the bytes in hand: a network file system may hide the entry just written.
  std::string image = compile(spec, target).image;
  const bool kept = cache.write(name, image);
  if (logging(LogLevel::kDeclines)) {
    log_line(format("  compiled {}{}", spec.compilation(), kept ? "" : ", but could not cache it"));
  }
  return {std::move(image), StoredImage::Origin::kCompiler};
}

}  // namespace glassdnn::cuda
