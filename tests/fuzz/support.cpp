#include "tests/fuzz/support.h"

#include <charconv>
#include <climits>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <random>
#include <ranges>

#include "base/text.h"
#include "cuda/runtime/digest.h"
#include "glassdnn.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

namespace glassdnn::fuzz {
namespace {

struct Number {
  size_t start, length;
  int64_t value;
};

std::vector<Number> numbers_in(std::string_view text) {
  std::vector<Number> numbers;
  for (const char* next = text.begin(); next != text.end();) {
    int64_t value = 0;
    const char* end = std::from_chars(next, text.end(), value).ptr;
    if (end != next) numbers.push_back({size_t(next - text.begin()), size_t(end - next), value});
    next = std::max(end, next + 1);
  }
  return numbers;
}

// Equal numbers often must stay equal, so half the time all of them change.
std::string with_other_number(std::string text, const std::vector<Number>& numbers,
                              std::minstd_rand& random) {
  const Number chosen = numbers[random() % numbers.size()];
  const auto near = static_cast<int64_t>(random() % 3) - 1;
  const std::array<int64_t, 8> values{near,
                                      static_cast<int64_t>(random() % 40),
                                      chosen.value / 2 + near,
                                      numbers[random() % numbers.size()].value,
                                      (int64_t{1} << random() % 32) + near,
                                      (int64_t{1} << random() % 63) + near,
                                      INT_MAX,
                                      near < 0 ? INT64_MIN : INT64_MAX};
  const std::string replacement = std::to_string(values[random() % values.size()]);
  const bool changes_all = random() % 2 == 0;
  for (const auto& number : numbers | std::views::reverse) {
    if (changes_all ? number.value != chosen.value : number.start != chosen.start) continue;
    text.replace(number.start, number.length, replacement);
  }
  return text;
}

}  // namespace

void require(bool condition, std::string_view complaint) {
  if (condition) return;
  static_cast<void>(std::fputs(format("FAULT: {}\n", complaint).c_str(), stderr));
  std::abort();
}

bool succeeded(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return true;
  std::array<char, 2048> message{};
  cudnnGetLastErrorString(message.data(), message.size());
  require(message[0] != '\0', "a failure has no message");
  require(status < CUDNN_STATUS_INTERNAL_ERROR, message.data());
  return false;
}

std::vector<std::vector<int64_t>> numbers_by_line(std::string_view text) {
  std::vector<std::vector<int64_t>> lines;
  for (const std::string_view line : split(text, '\n')) {
    lines.emplace_back();
    for (const Number& number : numbers_in(line)) lines.back().push_back(number.value);
    if (lines.back().empty()) lines.pop_back();
  }
  return lines;
}

cudnnHandle_t cpu_handle() {
  static cudnnHandle_t handle = nullptr;
  if (handle == nullptr) glassdnnCreateOnDevice(&handle, GLASSDNN_DEVICE_CPU);
  return handle;
}

std::string resealed(std::string_view json) {
  auto document = nlohmann::json::parse(json, nullptr, false);
  if (!document.is_object()) return std::string(json);
  document.erase("checksum");
  document["checksum"] = cuda::digest(document.dump());
  return document.dump();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  const std::string text(data, data + size);
  const std::vector<Number> numbers = numbers_in(text);
  if (numbers.empty() || random() % 4 == 0) return LLVMFuzzerMutate(data, size, room);
  return with_other_number(text, numbers, random).copy(reinterpret_cast<char*>(data), room);
}

}  // namespace glassdnn::fuzz
