#include "api/model/file.h"

#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "cuda/runtime/digest.h"
#include "glassdnn.h"
#include "graph/model/compile.h"

namespace glassdnn::api {
namespace {

using namespace graph::model;
using Json = nlohmann::json;

constexpr std::string_view kMagic = "\x89GDNN\r\n\x1A";
constexpr uint64_t kVersion = 1;
constexpr uint64_t kMaxFileBytes = uint64_t{64} << 30, kMaxDescriptionBytes = uint64_t{64} << 20;

struct Header {
  std::array<char, kMagic.size()> magic;
  std::array<char, cuda::kDigestLength> digest;
  uint64_t version, description_bytes, file_bytes;
};
static_assert(sizeof(Header) == GLASSDNN_MODEL_HEADER_SIZE &&
              std::endian::native == std::endian::little);

void require_sizes(uint64_t file, uint64_t description) {
  GLASSDNN_REQUIRE(file >= sizeof(Header) && description <= file - sizeof(Header),
                   "a file of {} bytes cannot hold a description of {}", file, description);
  if (file > kMaxFileBytes || description > kMaxDescriptionBytes)
    fail(Status::kNotSupported, "a model has at most 64 GiB, of which 64 MiB describe its layers");
}

std::string digest_of(std::string_view file) {
  return cuda::digest(file.substr(offsetof(Header, version)));
}

Header checked_header(std::string_view file) {
  GLASSDNN_REQUIRE(file.starts_with(kMagic), "this is not a file from `glassdnn build`");
  GLASSDNN_REQUIRE(file.size() >= sizeof(Header), "the file is truncated, inside its header");
  Header header{};
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.version != kVersion) {
    fail(Status::kNotSupported, "the file has version {}, but this release reads version {}",
         header.version, kVersion);
  }
  GLASSDNN_REQUIRE(header.file_bytes == file.size(), "the file is {}: it has {} bytes, not {}",
                   file.size() < header.file_bytes ? "truncated" : "damaged", file.size(),
                   header.file_bytes);
  GLASSDNN_REQUIRE(std::ranges::equal(header.digest, digest_of(file)),
                   "the file is damaged: its checksum is wrong");
  require_sizes(header.file_bytes, header.description_bytes);
  return header;
}

const std::string& text_of(const Json& json) { return json.get_ref<const std::string&>(); }
const Json::array_t& list_of(const Json& json) { return json.get_ref<const Json::array_t&>(); }
const Json::object_t& members_of(const Json& json) { return json.get_ref<const Json::object_t&>(); }

int64_t integer_of(const Json& json, int64_t least = INT64_MIN, int64_t most = INT64_MAX) {
  const bool is_int64 =
      json.is_number_unsigned() ? json.get<uint64_t>() <= INT64_MAX : json.is_number_integer();
  GLASSDNN_REQUIRE(is_int64 && json.get<int64_t>() >= least && json.get<int64_t>() <= most,
                   "the description needs an integer from {} to {}", least, most);
  return json.get<int64_t>();
}

Dims dims_of(const Json& json, int64_t least) {
  Dims dims;
  for (const Json& extent : list_of(json.at("dims")))
    dims.push_back(integer_of(extent, least, kMaxExtent));
  return dims;
}

class Reader {
 public:
  Model read(const Json& json, std::string_view elements) {
    model_.opset = static_cast<int>(integer_of(json.at("opset"), 1, INT32_MAX));
    for (const Json& array : list_of(json.at("arrays"))) read_array(array, elements);
    GLASSDNN_REQUIRE(elements.empty(), "{} bytes belong to no array", elements.size());
    for (const auto& [name, place] : members_of(json.at("weights")))
      model_.weights[define(name)] = array_at(place);
    for (const Json& input : operands_of(json.at("inputs"))) {
      const std::string& name = text_of(input.at("name"));
      model_.inputs.push_back(
          {name, define(name), type_of(input).value_or(DataType()), dims_of(input, kAnyExtent)});
    }
    const auto& layers = list_of(json.at("layers"));
    if (layers.size() > Model::kMaxLayers)
      fail(Status::kNotSupported, "the model has {} nodes, above the limit of {}", layers.size(),
           Model::kMaxLayers);
    for (const Json& layer : layers) read_layer(layer);
    for (const Json& output : operands_of(json.at("outputs"))) {
      const std::string& name = text_of(output.at("name"));
      model_.outputs.push_back({name, find(name), type_of(output).value_or(DataType())});
    }
    if (json.contains("fp16")) {
      Narrowing& narrowing = model_.narrowing.emplace();
      for (const Json& name : list_of(json.at("fp16").at("misfits")))
        narrowing.misfits.insert(find(text_of(name)));
    }
    require_supported(model_, complaints_);
    return std::move(model_);
  }

 private:
  const Json::array_t& operands_of(const Json& json) {
    operands_ += std::ssize(list_of(json));
    if (operands_ > Model::kMaxOperands) {
      fail(Status::kNotSupported, "the model and its nodes have more than {} inputs and outputs",
           Model::kMaxOperands);
    }
    return list_of(json);
  }

  TensorId define(const std::string& name) {
    GLASSDNN_REQUIRE(ids_.emplace(name, model_.tensor_count).second, "two tensors are named \"{}\"",
                     name);
    return model_.tensor_count++;
  }

  TensorId find(const std::string& name) const {
    const auto found = ids_.find(name);
    GLASSDNN_REQUIRE(found != ids_.end(), "the tensor \"{}\" is read before anything gives it",
                     name);
    return found->second;
  }

  // An unknown type is reported along with the unknown operators.
  std::optional<DataType> type_of(const Json& json) {
    const std::string& name = text_of(json.at("type"));
    const auto found = std::ranges::find(kDataTypes, name, &DataTypeTraits::name);
    const auto type = static_cast<DataType>(found - kDataTypes.begin());
    if (found != kDataTypes.end() && type != DataType::kBits) return type;
    complaints_.push_back("the type " + name);
    return std::nullopt;
  }

  void read_array(const Json& json, std::string_view& elements) {
    const auto own = std::as_bytes(
        std::span(elements).first(integer_of(json.at("bytes"), 0, std::ssize(elements))));
    elements.remove_prefix(own.size());
    const std::optional<DataType> type = type_of(json);
    GLASSDNN_REQUIRE(
        type != DataType::kBoolean ||
            std::ranges::all_of(own, [](std::byte each) { return each <= std::byte{1}; }),
        "a boolean is neither 0 nor 1");
    arrays_.push_back(
        type ? known_array(*type, dims_of(json, 0), std::make_shared<Bytes>(own.begin(), own.end()))
             : empty_array(DataType(), {0}));
  }

  const Array& array_at(const Json& place) const {
    return arrays_[integer_of(place, 0, std::ssize(arrays_) - 1)];
  }

  Attribute attribute_of(const Json& json) const {
    if (json.is_string()) return text_of(json);
    if (!json.is_array()) return array_at(json);
    std::vector<int64_t> integers;
    for (const Json& each : json) integers.push_back(integer_of(each));
    return integer_array(integers, {std::ssize(integers)});
  }

  void read_layer(const Json& json) {
    Layer layer{text_of(json.at("kind")), text_of(json.at("name"))};
    for (const Json& name : operands_of(json.at("inputs")))
      layer.inputs.push_back(text_of(name).empty() ? kAbsent : find(text_of(name)));
    for (const Json& name : operands_of(json.at("outputs")))
      layer.outputs.push_back(text_of(name).empty() ? kAbsent : define(text_of(name)));
    // Split counts its outputs, even those that are left out.
    while (layer.kind != "Split" && !layer.outputs.empty() && layer.outputs.back() == kAbsent)
      layer.outputs.pop_back();
    for (const auto& [name, value] : members_of(json.at("attributes")))
      layer.attributes[name] = attribute_of(value);
    model_.layers.push_back(std::move(layer));
  }

  Model model_;
  int64_t operands_ = 0;
  std::vector<Array> arrays_;
  std::map<std::string, TensorId> ids_;
  std::vector<std::string> complaints_;
};

}  // namespace

void seal_model_file(std::span<char> file, size_t description_bytes) {
  require_sizes(file.size(), description_bytes);
  Header header{
      .version = kVersion, .description_bytes = description_bytes, .file_bytes = file.size()};
  std::ranges::copy(kMagic, header.magic.begin());
  std::memcpy(file.data(), &header, sizeof(header));
  std::ranges::copy(digest_of({file.data(), file.size()}), &file[offsetof(Header, digest)]);
}

Model read_model_file(std::string_view file) {
  const size_t length = checked_header(file).description_bytes;
  file.remove_prefix(sizeof(Header));
  try {
    return Reader().read(Json::parse(file.substr(0, length)), file.substr(length));
  } catch (const Json::exception& error) {
    fail(Status::kBadParam, "the model's description is malformed: {}", error.what());
  }
}

}  // namespace glassdnn::api
