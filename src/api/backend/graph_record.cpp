#include "api/backend/graph_record.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <unordered_map>

namespace glassdnn::api::backend {
namespace {

using Row = GraphRecord::Row;

// An element is stored as `words` integers of `bytes` each.
struct Encoding {
  size_t bytes, words;
};

// Null for the types that a graph's meaning never depends on.
std::optional<Encoding> encoding_of(int64_t type) {
  switch (type) {
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_CHAR:
      return std::nullopt;
    case CUDNN_TYPE_BOOLEAN:
      return Encoding{1, 1};
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
      return Encoding{8, 1};
    case CUDNN_TYPE_FRACTION:
      return Encoding{8, 2};
    default:
      return Encoding{4, 1};
  }
}

// Seven bits to a byte, the lowest first. The top bit says that more follow.
void put_integer(uint64_t value, std::string& bytes) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

void put_row(std::span<const int64_t> row, std::string& bytes) {
  put_integer(row.size(), bytes);
  for (const int64_t word : row) put_integer(word, bytes);
}

// Reads descriptors back through their attribute tables.
class Recorder {
 public:
  explicit Recorder(std::string& bytes) : bytes_(&bytes) {}

  // The index of the state's row, which comes after those that it refers to.
  int64_t record(const State& state) {
    if (const auto found = indices_.find(&state); found != indices_.end()) return found->second;
    auto usual = defaults_of(*state.kind).begin();
    const size_t row_start = words_.size();
    words_.push_back(state.kind->type);
    for (const Attribute& attribute : state.kind->attributes) {
      const size_t start = words_.size();
      append(attribute, state);
      if (!attribute.is_required && std::ranges::equal(words_from(start), *usual)) {
        words_.resize(start);
      }
      ++usual;
    }
    put_row(words_from(row_start), *bytes_);
    words_.resize(row_start);
    return indices_.emplace(&state, std::ssize(indices_)).first->second;
  }

 private:
  struct Appender final : Output::Sink {
    Appender(Recorder& recorder, int64_t name) : recorder(&recorder), name(name) {}

    void take(cudnnBackendAttributeType_t type, const void* elements, size_t count) override {
      const auto encoding = encoding_of(type);
      if (!encoding) return;
      put_header(type, count);
      for (size_t word = 0; word < count * encoding->words; ++word) {
        std::memcpy(&recorder->words_.emplace_back(),
                    static_cast<const char*>(elements) + word * encoding->bytes, encoding->bytes);
      }
    }
    void take(std::span<const Ref<State>> states) override {
      put_header(CUDNN_TYPE_BACKEND_DESCRIPTOR, states.size());
      for (const Ref<State>& state : states) recorder->words_.push_back(recorder->record(*state));
    }
    void put_header(int64_t type, size_t count) const {
      for (const int64_t word : {name, type, static_cast<int64_t>(count)}) {
        recorder->words_.push_back(word);
      }
    }

    Recorder* recorder;
    int64_t name;
  };

  std::span<const int64_t> words_from(size_t start) const {
    return std::span(words_).subspan(start);
  }

  void append(const Attribute& attribute, const State& state) {
    if (attribute.set == nullptr) return;
    Appender appender(*this, attribute.id);
    attribute.get(state, {.name = attribute.name, .type = CUDNN_TYPE_DOUBLE, .sink = &appender});
  }

  // For each attribute, its words in a new descriptor.
  const std::vector<Row>& defaults_of(const Kind& kind) {
    const auto [entry, is_new] = defaults_.try_emplace(&kind);
    std::vector<Row>& defaults = entry->second;
    if (is_new) {
      const Ref<State> blank = kind.create(kind);
      const size_t start = words_.size();
      for (const Attribute& attribute : kind.attributes) {
        append(attribute, *blank);
        const auto words = words_from(start);
        defaults.emplace_back(words.begin(), words.end());
        words_.resize(start);
      }
    }
    return defaults;
  }

  std::string* bytes_;
  // The unfinished rows, as a stack. Every plan is recorded, so this saves allocations.
  Row words_;
  std::unordered_map<const State*, int64_t> indices_;
  std::unordered_map<const Kind*, std::vector<Row>> defaults_;
};

// Sets the attribute at the front of `words` on the last descriptor, and returns the other words.
std::span<const int64_t> replay_attribute(std::span<const int64_t> words,
                                          std::deque<Descriptor>& descriptors) {
  GLASSDNN_REQUIRE(words.size() >= 3, "an attribute is cut short");
  const int64_t name = words[0], type = words[1], count = words[2];
  const auto encoding = encoding_of(type);
  words = words.subspan(3);
  GLASSDNN_REQUIRE(encoding && count >= 0 && count <= std::ssize(words) &&
                       count * encoding->words <= words.size(),
                   "attribute {} cannot have {} elements of type {}", name, count, type);
  const size_t used = count * encoding->words;
  Row elements(used);
  for (size_t index = 0; index < used; ++index) {
    int64_t word = words[index];
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      GLASSDNN_REQUIRE(word >= 0 && word < std::ssize(descriptors) - 1,
                       "attribute {} refers to descriptor {}, which does not precede it", name,
                       word);
      word = reinterpret_cast<intptr_t>(&descriptors[word]);
    }
    std::memcpy(reinterpret_cast<char*>(elements.data()) + index * encoding->bytes, &word,
                encoding->bytes);
  }
  descriptors.back().set(
      static_cast<cudnnBackendAttributeName_t>(name),
      {{}, static_cast<cudnnBackendAttributeType_t>(type), count, elements.data()});
  return words.subspan(used);
}

int64_t take_integer(std::string::const_iterator& next) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<uint8_t>(*next++);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return static_cast<int64_t>(value);
  }
}

}  // namespace

GraphRecord::GraphRecord(const GraphState& graph) {
  Recorder(bytes_).record(graph);
  bytes_.shrink_to_fit();
}

GraphRecord::GraphRecord(const std::vector<Row>& rows) {
  for (const Row& row : rows) put_row(row, bytes_);
  bytes_.shrink_to_fit();
}

std::vector<Row> GraphRecord::rows() const {
  std::vector<Row> rows;
  for (auto next = bytes_.begin(); next != bytes_.end();) {
    for (int64_t& word : rows.emplace_back(take_integer(next))) word = take_integer(next);
  }
  return rows;
}

Ref<GraphState> GraphRecord::replay() const {
  std::deque<Descriptor> descriptors;
  for (const Row& row : rows()) {
    const auto* const kind = std::ranges::find_if(
        kKinds, [&](const Kind* listed) { return !row.empty() && listed->type == row[0]; });
    GLASSDNN_REQUIRE(kind != kKinds.end(), "descriptor {} has no known type", descriptors.size());
    descriptors.emplace_back(**kind);
    for (auto words = std::span(row).subspan(1); !words.empty();) {
      words = replay_attribute(words, descriptors);
    }
    descriptors.back().finalize();
  }
  GLASSDNN_REQUIRE(!descriptors.empty(), "there are no descriptors");
  descriptors.back().require_kind("the last row", kOperationGraphKind);
  return std::static_pointer_cast<const GraphState>(descriptors.back().finalized("the last row"));
}

}  // namespace glassdnn::api::backend
