#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/data_type.h"

namespace glassdnn {

// The pieces of `text` between separators. Empty pieces are kept.
std::vector<std::string_view> split(std::string_view text, char separator);

// These throw unless the whole of `text` is understood.
int64_t parse_integer(std::string_view text);
int parse_count(std::string_view text);  // From 1 up.
double parse_real(std::string_view text);
size_t parse_choice(std::string_view text, std::span<const std::string_view> choices);

template <class Enum>
Enum parse_enum(std::string_view text) {
  return static_cast<Enum>(parse_choice(text, names_of(Enum{})));
}

}  // namespace glassdnn
