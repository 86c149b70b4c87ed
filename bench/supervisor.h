// A kernel that faults or hangs ruins its process's CUDA context. The benchmark therefore runs in a
// child process, which is started again, without the culprit, after each such death.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace glassdnn::bench {

// Zeroed memory that child processes share, for the life of the process.
void* allocate_shared(size_t bytes);

template <class Value>
std::span<Value> shared_array(size_t count) {
  static_assert(std::is_trivially_copyable_v<Value>);
  return {static_cast<Value*>(allocate_shared(count * sizeof(Value))), count};
}

class Supervisor {
 public:
  struct Suspect {
    std::string engine;  // Names the library and the kind of problem too.
    std::string variant;
  };

  Supervisor() : note_(shared_array<Note>(1)[0]) {}

  // Returns the result of the last child. The caller has not used CUDA.
  int run(const std::function<int()>& body);

  // In the child: blames `suspect` if the process dies, or stays for `seconds`, in `work`. There is
  // no limit if that is 0.
  void watch(const Suspect& suspect, unsigned seconds, const std::function<void()>& work);
  // In `work`: ends the process.
  [[noreturn]] void abandon(const std::string& cause);
  // Why `suspect` must not run, or nothing. A second death bars all of an engine's variants.
  std::string why_barred(const Suspect& suspect) const;

 private:
  using Text = std::array<char, 256>;
  struct Note {
    Text engine, variant, cause;
  };
  struct Death {
    Suspect suspect;
    std::string cause;
  };

  Note& note_;
  std::vector<Death> deaths_;
};

}  // namespace glassdnn::bench
