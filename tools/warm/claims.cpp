#include "warm/claims.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>

namespace glassdnn::warm {
namespace {

// A name starts with a digest, whose first bits choose the byte. Two kernels may share one.
bool set_lock(int file, short type, std::string_view name) {
  const std::string_view digits = name.substr(0, 7);
  struct flock lock {};
  lock.l_type = type;
  lock.l_len = 1;
  std::from_chars(digits.data(), digits.data() + digits.size(), lock.l_start, 16);
  return fcntl(file, F_SETLK, &lock) == 0;
}

}  // namespace

Claims::Claims(const std::string& directory)
    : file_(open((directory + "/warm.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {}

Claims::~Claims() {
  if (file_ >= 0) close(file_);
}

bool Claims::take(std::string_view name) const {
  return set_lock(file_, F_WRLCK, name) || (errno != EAGAIN && errno != EACCES);
}

void Claims::release(std::string_view name) const { set_lock(file_, F_UNLCK, name); }

}  // namespace glassdnn::warm
