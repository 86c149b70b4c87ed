#include "cuda/runtime/kernel_store.h"

#include <gmock/gmock.h>
#ifndef _WIN32
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/platform.h"
#include "base/settings.h"
#include "cuda/gemm/epilogue/epilogue.h"
#include "cuda/runtime/kernel_pack.h"
#include "problem/problem.h"
#include "tests/support/environment.h"

namespace glassdnn::cuda {
namespace {

namespace fs = std::filesystem;
using Origin = StoredImage::Origin;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Target kAmpere{80};

KernelSpec small_kernel(int width) {
  const Problem problem = parse_problem("conv wgrad x=fp32:1x1x4 w=fp32:1x1x4");
  return Epilogue(std::get<Convolution>(problem))
      .kernel("gemm/common", "split_k_reduction")
      .with("VECTOR_IS_SPAN", 0)
      .with("THREADS", 64)
      .with("WIDTH", width);
}

class KernelStore : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder); }

  const fs::path folder = format("{}glassdnn-store-{}", testing::TempDir(), platform::process_id());
  const DiskCache cache{(folder / "nested").string()};
};

TEST_F(KernelStore, LooksInThePackThenOnDiskThenCompiles) {
  if (!compiler_is_present()) GTEST_SKIP() << "NVRTC is not installed";
  const KernelSpec spec = small_kernel(1);
  const StoredImage compiled = find_image(spec, kAmpere, {}, cache);
  EXPECT_EQ(compiled.origin, Origin::kCompiler);
  EXPECT_TRUE(compiled.bytes.starts_with("\177ELF"));

  const StoredImage cached = find_image(spec, kAmpere, {}, cache);
  EXPECT_EQ(cached.origin, Origin::kDisk);
  EXPECT_EQ(cached.bytes, compiled.bytes);

  std::string pack;
  append_to_pack(pack, compilation_key(small_kernel(4), kAmpere), "another");
  append_to_pack(pack, compilation_key(spec, kAmpere), "packed");
  EXPECT_EQ(find_image(spec, kAmpere, {pack}, cache).bytes, "packed");
  EXPECT_EQ(find_image(spec, Target{75}, {pack}, cache).origin, Origin::kCompiler);
}

TEST_F(KernelStore, GivesPtxToAGpuNewerThanTheCompiler) {
  if (!compiler_is_present()) GTEST_SKIP() << "NVRTC is not installed";
  EXPECT_THAT(find_image(small_kernel(1), Target{990}, {}, cache).bytes,
              HasSubstr(".entry split_k_reduction"));
}

TEST_F(KernelStore, ReportsTheCompilersMessage) {
  if (!compiler_is_present()) GTEST_SKIP() << "NVRTC is not installed";
  EXPECT_THAT([] { compile(small_kernel(3), kAmpere); },
              ThrowsMessage<Error>(testing::AllOf(HasSubstr("WIDTH=3"), HasSubstr("error"))));
}

TEST_F(KernelStore, TakesADamagedEntryAsAMiss) {
  const fs::path entry = folder / "nested" / "entry";
  for (const size_t kept_bytes : {0, 20, 35}) {
    ASSERT_TRUE(cache.write("entry", "contents"));
    ASSERT_EQ(cache.read("entry"), "contents");
    fs::resize_file(entry, kept_bytes);
    EXPECT_EQ(cache.read("entry"), std::nullopt);
  }
  ASSERT_TRUE(cache.write("other", "contents"));
  fs::rename(folder / "nested" / "other", entry);
  EXPECT_EQ(cache.read("entry"), std::nullopt);
}

TEST_F(KernelStore, DropsTheLeastRecentlyUsedKernelsAndNothingElse) {
  const DiskCache small(folder.string(), 4000);
  const std::string contents(1000, 'k');
  const auto name = [](int number) { return format("{:032x}-nvrtc12.8", number); };
  ASSERT_TRUE(small.write("the user's file", contents));
  for (int number = 0; number < 3; ++number) {
    ASSERT_TRUE(small.write(name(number), contents));
    fs::last_write_time(folder / name(number),
                        fs::file_time_type::clock::now() - std::chrono::hours(9 - number));
  }
  ASSERT_TRUE(small.read(name(0)));
  ASSERT_TRUE(small.write(name(3), contents));
  for (int number = 0; number < 4; ++number) {
    EXPECT_EQ(fs::exists(folder / name(number)), number != 1) << number;
  }
  EXPECT_TRUE(fs::exists(folder / "the user's file"));
}

TEST_F(KernelStore, WorksWithoutAWritableFolder) {
  if (!compiler_is_present()) GTEST_SKIP() << "NVRTC is not installed";
  fs::create_directories(folder);
  std::ofstream(folder / "nested") << "a file in the folder's place";
  EXPECT_FALSE(cache.write("entry", "contents"));
  EXPECT_EQ(find_image(small_kernel(1), kAmpere, {}, cache).origin, Origin::kCompiler);
}

#ifndef _WIN32

TEST_F(KernelStore, KeepsOutOfAFolderThatOthersCanWrite) {
  ASSERT_TRUE(cache.write("entry", "contents"));
  for (const fs::perms others : {fs::perms::group_write, fs::perms::others_write}) {
    fs::permissions(folder / "nested", fs::perms::owner_all | others);
    EXPECT_EQ(cache.read("entry"), std::nullopt);
    EXPECT_FALSE(cache.write("entry", "changed"));
  }
  fs::permissions(folder / "nested", fs::perms::owner_all);
  EXPECT_EQ(cache.read("entry"), "contents");
}

TEST_F(KernelStore, NeitherMakesNorReadsAnEntryThatOthersCanWrite) {
  const mode_t usual = umask(0);
  EXPECT_TRUE(cache.write("entry", "contents"));
  umask(usual);
  EXPECT_EQ(cache.read("entry"), "contents");
  fs::permissions(folder / "nested/entry", fs::perms::group_write, fs::perm_options::add);
  EXPECT_EQ(cache.read("entry"), std::nullopt);
}

TEST_F(KernelStore, ShowsWholeEntriesWhileProcessesRewriteThem) {
  const std::string contents(100'000, 'k');
  std::array<pid_t, 4> children{};
  for (pid_t& child : children) {
    child = fork();
    ASSERT_GE(child, 0);
    if (child != 0) continue;
    for (int round = 0; round < 25; ++round) {
      if (!cache.write("entry", contents) || cache.read("entry") != contents) _exit(1);
    }
    _exit(0);
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "nested"), {}), 1);
}

#endif

// Sets an environment variable until the end of the scope.
class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) {
    settings();  // Other tests see the real environment.
    if (const char* old = std::getenv(name)) old_ = old;
    tests::set_variable(name, value);
  }
  ~Variable() { tests::set_variable(name_, old_.c_str()); }

 private:
  const char* name_;
  std::string old_;
};

TEST(Settings, FindTheCacheFolder) {
  const Variable unset("GLASSDNN_CACHE_DIR", "");
#ifdef _WIN32
  const Variable local("LOCALAPPDATA", "C:/local");
  EXPECT_EQ(read_settings().cache_directory, "C:/local/glassdnn");
#else
  const Variable home("HOME", "/home/user");
  const Variable relative("XDG_CACHE_HOME", "relative");
  EXPECT_EQ(read_settings().cache_directory, "/home/user/.cache/glassdnn");
  const Variable absolute("XDG_CACHE_HOME", "/cache");
  EXPECT_EQ(read_settings().cache_directory, "/cache/glassdnn");
#endif
  const Variable own("GLASSDNN_CACHE_DIR", "kernels");
  EXPECT_EQ(read_settings().cache_directory, "kernels");
}

TEST(Settings, RefuseAnUnknownValue) {
  const Variable tier("GLASSDNN_TIER", "fast");
  EXPECT_THAT(
      read_settings,
      ThrowsMessage<Error>(HasSubstr("GLASSDNN_TIER: 'fast' is not one of general, mma, hopper")));
}

}  // namespace
}  // namespace glassdnn::cuda
