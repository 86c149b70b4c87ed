#include "problem/problem_list.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/platform.h"
#include "base/text.h"

namespace glassdnn {
namespace {

constexpr std::string_view kBlanks = " \t\r";

// What is left of a line without its comment, in any of these forms:
//   [COUNT] PROBLEM
//   glassdnn: FUNCTION | PROBLEM | ENGINE    from the log
//   COUNT FIGURES... | PROBLEM               from `glassdnn profile`
std::string content_of(std::string_view line) {
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(kBlanks)));
  const auto parts = split(line.substr(0, line.find('#')), '|');
  if (line.starts_with("glassdnn:")) return std::string(parts.size() == 3 ? parts[1] : "");
  if (parts.size() == 2 && line.find_first_of("0123456789") == 0) {
    return format("{} {}", line.substr(0, line.find_first_of(kBlanks)), parts[1]);
  }
  return std::string(line.substr(0, line.find('#')));
}

void add_line(std::vector<Workload>& list, std::string_view line) {
  int64_t count = 1;
  if (line.find_first_of("-0123456789") == 0) {
    const std::string_view word = line.substr(0, line.find_first_of(kBlanks));
    count = parse_count(word);
    line.remove_prefix(word.size());
  }
  const Problem problem = parse_problem(line);
  const auto found = std::ranges::find(list, problem, &Workload::problem);
  if (found == list.end()) {
    list.push_back({problem, count});
  } else {
    found->count += count;
  }
}

std::string read_all(std::FILE* file, const std::string& name) {
  std::string text;
  std::array<char, 4096> piece;
  while (std::feof(file) == 0) {
    text.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file));
    GLASSDNN_REQUIRE(std::ferror(file) == 0, "cannot read {}: {}", name, std::strerror(errno));
  }
  return text;
}

}  // namespace

void add_problem_line(std::vector<Workload>& list, std::string_view line) {
  if (const std::string content = content_of(line); !content.empty()) add_line(list, content);
}

std::vector<Workload> parse_problem_list(const std::string& name, std::string_view text) {
  GLASSDNN_REQUIRE(text.find('\0') == std::string_view::npos,
                   "{} holds zero bytes: save it as UTF-8 text", name);
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<Workload> list;
  int number = 0;
  for (const std::string_view line : split(text, text.find('\n') == text.npos ? '\r' : '\n')) {
    ++number;
    try {
      add_problem_line(list, line);
    } catch (const Error& error) {
      fail(error.status(), "{}:{}: {}", name, number, error.what());
    }
  }
  GLASSDNN_REQUIRE(!list.empty(), "{} has no problem lines", name);
  return list;
}

std::vector<Workload> read_problem_list(const std::string& name, std::FILE* file) {
  return parse_problem_list(name, read_all(file, name));
}

std::vector<Workload> read_problem_list(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(platform::open_file(path, "r"),
                                                             std::fclose);
  GLASSDNN_REQUIRE(file != nullptr, "cannot open {}: {}", path, std::strerror(errno));
  return read_problem_list(path, file.get());
}

}  // namespace glassdnn
