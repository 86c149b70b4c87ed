#include "cuda/runtime/disk_cache.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <random>
#include <sstream>
#include <vector>

#include "base/format.h"
#include "base/log.h"
#include "base/platform.h"
#include "cuda/runtime/digest.h"

namespace glassdnn::cuda {
namespace {

namespace fs = std::filesystem;

std::string checksum(std::string_view name, std::string_view contents) {
  return digest(std::string(name).append(contents));
}

// The folder may be the user's own, so we delete only what has a kernel's name: KEY-nvrtc...
// python/glassdnn/cache.py has the same rule.
bool is_kernel(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == kDigestLength &&
         name.substr(kDigestLength).starts_with("-nvrtc");
}

}  // namespace

bool DiskCache::is_usable() const {
  if (directory_.empty()) return false;
  if (!platform::others_can_write(directory_)) return true;
  static std::once_flag told;
  std::call_once(told, [this] {
    log_line(
        format("the kernel cache is off, because other users can write {}. Run `chmod go-w` on it, "
               "or set GLASSDNN_CACHE_DIR to a folder of your own.",
               directory_));
  });
  return false;
}

std::optional<std::string> DiskCache::read(std::string_view name) const {
  if (!is_usable()) return std::nullopt;
  const std::string path = format("{}/{}", directory_, name);
  if (platform::others_can_write(path)) return std::nullopt;
  std::ostringstream whole;
  whole << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string entry = whole.str();
  if (entry.size() < kDigestLength) return std::nullopt;
  std::string contents = entry.substr(kDigestLength);
  if (!entry.starts_with(checksum(name, contents))) return std::nullopt;
  std::error_code fault;
  fs::last_write_time(path, fs::file_time_type::clock::now(), fault);
  return contents;
}

bool DiskCache::write(std::string_view name, std::string_view contents) const {
  std::error_code fault;
  if (!directory_.empty() && fs::create_directories(directory_, fault)) {
    fs::permissions(directory_, fs::perms::owner_all, fault);
  }
  if (!is_usable()) return false;

  // Renaming publishes a whole entry or none. The checksum stands in for an fsync. The temporary
  // name is random because process numbers repeat across the hosts that share a folder.
  std::random_device random;
  const std::string path = format("{}/{}", directory_, name);
  const std::string temporary = format("{}.{:08x}{:08x}.part", path, random(), random());
  std::ofstream file(temporary, std::ios::binary);
  file << checksum(name, contents) << contents;
  file.close();
  fs::permissions(temporary, fs::perms::group_write | fs::perms::others_write,
                  fs::perm_options::remove, fault);
  if (file) fs::rename(temporary, path, fault);
  if (!file || fault) {
    fs::remove(temporary, fault);
    return false;
  }
  // Listing a full folder takes as long as compiling, so writers do it at random, about once for
  // each 1/128 of the limit that they add. That needs no count that processes must share.
  std::uniform_int_distribution<int64_t> lot(0, limit_bytes_ / 128);
  if (lot(random) <= std::ssize(contents)) trim();
  return true;
}

void DiskCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code fault;
  for (fs::directory_iterator file(directory_, fault), end; file != end; file.increment(fault)) {
    if (!is_kernel(file->path().filename().string())) continue;
    const auto used = file->last_write_time(fault);
    const auto bytes = static_cast<int64_t>(file->file_size(fault));
    if (!fault) entries.push_back({used, bytes, file->path()});  // Or another process took it.
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  // An eighth stays free for what is written before the next listing.
  int64_t room = limit_bytes_ - limit_bytes_ / 8;
  for (const Entry& entry : entries) {
    room -= entry.bytes;
    if (room < 0) fs::remove(entry.path, fault);
  }
}

}  // namespace glassdnn::cuda
