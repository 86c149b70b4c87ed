#include "base/text.h"

#include <charconv>

#include "base/error.h"

namespace glassdnn {
namespace {

template <class Number>
Number parse_number(std::string_view text, std::string_view kind) {
  Number value{};
  const auto [end, fault] = std::from_chars(text.begin(), text.end(), value);
  GLASSDNN_REQUIRE(fault == std::errc() && end == text.end(), "'{}' is not {}", text, kind);
  return value;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    pieces.push_back(text.substr(0, end));
  }
  return pieces;
}

int64_t parse_integer(std::string_view text) { return parse_number<int64_t>(text, "an integer"); }

int parse_count(std::string_view text) {
  const int64_t value = parse_integer(text);
  GLASSDNN_REQUIRE(value >= 1 && value <= INT32_MAX, "count {} is not from 1 to {}", value,
                   INT32_MAX);
  return static_cast<int>(value);
}

double parse_real(std::string_view text) { return parse_number<double>(text, "a number"); }

size_t parse_choice(std::string_view text, std::span<const std::string_view> choices) {
  std::string listed;
  for (size_t index = 0; index < choices.size(); ++index) {
    if (choices[index] == text) return index;
    listed += format("{}{}", index == 0 ? "" : ", ", choices[index]);
  }
  fail(Status::kBadParam, "'{}' is not one of {}", text, listed);
}

}  // namespace glassdnn
