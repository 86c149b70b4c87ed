// Prints and parses problem lines.

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "problem/problem.h"

namespace glassdnn {
namespace {

template <class Value>
concept List = std::is_same_v<Value, std::vector<typename Value::value_type>>;

template <class Value>
concept HasOwnText = requires(std::string_view text) {
  Value::parse(text);
};

template <Record Value>
std::string print_record(const Value& record, char separator);

template <class Value>
std::string print(const Value& value) {
  if constexpr (Record<Value>) {
    return print_record(value, ',');
  } else if constexpr (HasOwnText<Value>) {
    return value.text();
  } else if constexpr (List<Value>) {
    std::string text;
    for (const auto& entry : value) text += (text.empty() ? "" : ";") + print(entry);
    return text;
  } else if constexpr (std::is_enum_v<Value>) {
    return std::string(name_of(value));
  } else if constexpr (std::is_arithmetic_v<Value>) {
    return format("{}", +value);
  } else {
    return to_string(value);
  }
}

template <Record Value>
std::string print_record(const Value& record, char separator) {
  static const Value kBlank;
  std::string text;
  for_each_field<Value>([&](auto field) {
    if (!field.key.empty() && record.*field.member == kBlank.*field.member) return;
    if (!text.empty()) text += separator;
    text += format("{}{}{}", field.key, field.key.empty() ? "" : "=", print(record.*field.member));
  });
  return text;
}

// Blanks every field that complete() restores.
template <Record Value>
Value abbreviated(const Value& problem) {
  static const Value kBlank;
  Value shortest = problem;
  for_each_field<Value>([&](auto field) {
    if (field.key.empty()) return;
    Value shorter = shortest;
    shorter.*field.member = kBlank.*field.member;
    Value restored = shorter;
    try {
      restored.complete();
    } catch (const Error&) {
      return;  // The other fields are derived from this one.
    }
    if (restored == problem) shortest = shorter;
  });
  return shortest;
}

Dims parse_dims(std::string_view text) {
  Dims dims;
  for (const std::string_view piece : split(text, 'x')) dims.push_back(parse_integer(piece));
  return dims;
}

Tensor parse_tensor(std::string_view text) {
  const auto placed = split(text, '@');
  const auto parts = split(placed[0], ':');
  GLASSDNN_REQUIRE(placed.size() <= 2 && (parts.size() == 2 || parts.size() == 3),
                   "a tensor is written TYPE:DIMS[:nchw|nhwc|STRIDES][@ALIGNMENT]");
  const auto type = parse_enum<DataType>(parts[0]);
  const Dims dims = parse_dims(parts[1]);
  const std::string_view layout = parts.size() == 3 ? parts[2] : "nchw";
  const Tensor tensor = layout == "nchw"   ? Tensor::channels_first(type, dims)
                        : layout == "nhwc" ? Tensor::channels_last(type, dims)
                                           : Tensor(type, dims, parse_dims(layout));
  return placed.size() == 2 ? tensor.with_alignment(parse_integer(placed[1])) : tensor;
}

template <Record Value>
Value parse_record(std::span<const std::string_view> words);

template <class Value>
void parse_into(Value& value, std::string_view text) {
  if constexpr (Record<Value>) {
    value = parse_record<Value>(split(text, ','));
  } else if constexpr (HasOwnText<Value>) {
    value = Value::parse(text);
  } else if constexpr (List<Value>) {
    for (const std::string_view piece : split(text, ';')) parse_into(value.emplace_back(), piece);
  } else if constexpr (std::is_enum_v<Value>) {
    value = parse_enum<Value>(text);
  } else if constexpr (std::is_same_v<Value, bool>) {
    value = parse_choice(text, std::array<std::string_view, 2>{"0", "1"}) == 1;
  } else if constexpr (std::is_same_v<Value, double>) {
    value = parse_real(text);
  } else if constexpr (std::is_same_v<Value, int64_t>) {
    value = parse_integer(text);
  } else if constexpr (std::is_same_v<Value, Dims>) {
    value = parse_dims(text);
  } else {
    value = parse_tensor(text);
  }
}

template <Record Value>
Value parse_record(std::span<const std::string_view> words) {
  Value record;
  std::vector<std::string_view> seen;
  for (const std::string_view word : words) {
    const size_t equals = word.find('=');
    const std::string_view key = word.substr(0, equals == std::string_view::npos ? 0 : equals);
    try {
      GLASSDNN_REQUIRE(std::ranges::count(seen, key) == 0, "that field is given twice");
      seen.push_back(key);
      std::string keys;
      bool known = false;
      for_each_field<Value>([&](auto field) {
        if (!field.key.empty()) keys += format(" {}=", field.key);
        if (field.key != key) return;
        parse_into(record.*field.member, word.substr(equals + 1));
        known = true;
      });
      GLASSDNN_REQUIRE(known, "the fields are{}", keys);
    } catch (const Error& error) {
      fail(error.status(), "in '{}': {}", word, error.what());
    }
  }
  return record;
}

template <size_t... kIndex>
Problem parse_words(std::span<const std::string_view> words, std::index_sequence<kIndex...>) {
  const std::array names{std::variant_alternative_t<kIndex, ProblemKinds>::kName...};
  const std::array parsers{+[](std::span<const std::string_view> fields) {
    auto typed = parse_record<std::variant_alternative_t<kIndex, ProblemKinds>>(fields);
    typed.complete();
    return Problem(typed);
  }...};
  Problem problem = parsers[parse_choice(words[0], names)](words.subspan(1));
  validate(problem);
  return problem;
}

}  // namespace

std::string to_string(const Problem& problem) {
  const auto line = [](const auto& typed) {
    return format("{} {}", typed.kName, print_record(abbreviated(typed), ' '));
  };
  return std::visit(line, problem);
}

Problem parse_problem(std::string_view line) {
  // Not tolower(), which follows the client's locale.
  const auto plain = [](char letter) {
    if (letter == '\t' || letter == '\r' || letter == '\n') return ' ';
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  };
  std::string spaced(line);
  std::ranges::transform(spaced, spaced.begin(), plain);
  auto words = split(spaced, ' ');
  std::erase(words, "");
  GLASSDNN_REQUIRE(!words.empty(), "the problem line is empty");
  return parse_words(words, std::make_index_sequence<std::variant_size_v<ProblemKinds>>());
}

}  // namespace glassdnn
