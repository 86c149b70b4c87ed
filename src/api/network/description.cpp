#include "api/network/description.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace glassdnn::api {
namespace {

using namespace graph::network;
using Json = nlohmann::json;

constexpr size_t kMaxBytes = size_t{1} << 20;

template <class Enum>
Enum enum_at(const Json& object, const char* key) {
  const auto& name = object.at(key).get_ref<const std::string&>();
  const auto names = names_of(Enum());
  const auto found = std::ranges::find(names, name);
  GLASSDNN_REQUIRE(found != names.end(), "the network has the unknown {} \"{}\"", key, name);
  return static_cast<Enum>(found - names.begin());
}

int count_in(const Json& number, const char* key) {
  GLASSDNN_REQUIRE(number.is_number_unsigned() && number.get<uint64_t>() <= INT32_MAX,
                   "the network's \"{}\" needs whole numbers from 0 to 2^31 - 1", key);
  return number.get<int>();
}

Dims dims_at(const Json& object, const char* key) {
  Dims dims;
  for (const Json& number : object.at(key)) dims.push_back(count_in(number, key));
  return dims;
}

Layer layer_of(const Json& json) {
  const auto id = [&](const char* key) { return count_in(json.at(key), key); };
  const auto optional = [&](const char* key) { return json.contains(key) ? id(key) : kAbsent; };
  const auto& kind = json.at("kind").get_ref<const std::string&>();
  if (kind == "convolution") {
    return ConvolutionLayer{.x = id("x"),
                            .w = id("w"),
                            .bias = optional("bias"),
                            .y = id("y"),
                            .stride = dims_at(json, "stride"),
                            .pad = dims_at(json, "pad"),
                            .dilation = dims_at(json, "dilation"),
                            .groups = id("groups"),
                            .filter = dims_at(json, "filter"),
                            .expected_pixels = json.value("expected_pixels", int64_t{0}),
                            .expects_tf32 = json.value("expects_tf32", false)};
  }
  if (kind == "batch_norm") {
    return BatchNormLayer{.is_training = json.at("is_training"),
                          .x = id("x"),
                          .scale = id("scale"),
                          .bias = id("bias"),
                          .y = id("y"),
                          .running_mean = optional("running_mean"),
                          .running_variance = optional("running_variance"),
                          .mean = optional("mean"),
                          .inverse_deviation = optional("inverse_deviation"),
                          .batch_mean = optional("batch_mean"),
                          .batch_variance = optional("batch_variance"),
                          .epsilon = json.at("epsilon")};
  }
  if (kind == "activation") {
    return ActivationLayer{.function = enum_at<ActivationLayer::Function>(json, "function"),
                           .x = id("x"),
                           .y = id("y"),
                           .slope = json.value("slope", 0.0)};
  }
  if (kind == "max_pooling") {
    return MaxPoolingLayer{.x = id("x"),
                           .y = id("y"),
                           .window = dims_at(json, "window"),
                           .stride = dims_at(json, "stride"),
                           .pad = dims_at(json, "pad")};
  }
  GLASSDNN_REQUIRE(kind == "add", "the network has a layer of the unknown kind \"{}\"", kind);
  return AddLayer{.a = id("a"), .b = id("b"), .y = id("y")};
}

}  // namespace

Network read_network(std::string_view json) {
  if (json.size() > kMaxBytes) {
    fail(Status::kNotSupported, "a network's description has at most {} bytes", kMaxBytes);
  }
  std::vector<Declaration> tensors;
  std::vector<Layer> layers;
  try {
    const Json document = Json::parse(json);
    for (const Json& tensor : document.at("tensors")) {
      tensors.push_back({enum_at<DataType>(tensor, "type"), tensor.value("is_output", false),
                         tensor.value("has_gradient", false)});
    }
    for (const Json& layer : document.at("layers")) layers.push_back(layer_of(layer));
  } catch (const Json::exception& error) {
    fail(Status::kBadParam, "the network's description is malformed: {}", error.what());
  }
  return {tensors, std::move(layers)};
}

std::string write_roles(const Network& network) {
  Json roles{{"added", Json::array()}, {"saved", Json::array()}, {"differentiable", Json::array()}};
  for (TensorId id = 0; id < network.tensor_count(); ++id) {
    if (network.is_saved(id)) roles["saved"].push_back(id);
    if (network.has_gradient(id)) roles["differentiable"].push_back(id);
  }
  for (const auto& [id, model, form] : network.additions()) {
    roles["added"].push_back(
        {{"type", name_of(network.declared(id).type)}, {"model", model}, {"form", name_of(form)}});
  }
  return roles.dump();
}

}  // namespace glassdnn::api
