#include "api/backend/stored.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "cuda/runtime/digest.h"

namespace glassdnn::api::backend {
namespace {

using Json = nlohmann::json;

struct Format {
  std::string_view what;
  int version;

  std::string name() const { return format("glassdnn {}", what); }
};

constexpr Format kPlanFormat{"plan", 1};
constexpr Format kDeviceFormat{"device", 1};
constexpr Format kKernelCacheFormat{"kernel cache", 1};

// Printing recurses, so deeper nesting than we ever write is refused while parsing.
constexpr int kMaxDepth = 32;

// Objects print with sorted keys, so the checksum survives a client's reformatting.
std::vector<char> seal(const Format& kind, Json document) {
  document["format"] = kind.name();
  document["version"] = kind.version;
  document["checksum"] = cuda::digest(document.dump());
  const std::string text = document.dump();
  return {text.begin(), text.end()};
}

Json unseal(const Format& kind, std::span<const char> text) {
  while (!text.empty() && text.back() == '\0') text = text.first(text.size() - 1);
  std::string stray_number;
  Json document =
      Json::parse(text.begin(), text.end(), [&](int depth, auto /*event*/, Json& value) {
        if (value.is_number_float()) stray_number = value.dump();
        GLASSDNN_REQUIRE(depth <= kMaxDepth, "the stored {} is damaged: it is nested over {} deep",
                         kind.what, kMaxDepth);
        return true;
      });
  if (!document.is_object() || document["format"] != kind.name()) {
    fail(Status::kNotSupported,
         "the JSON is not a {}: what another library stored must be built again with this one",
         kind.name());
  }
  if (document.at("version") != kind.version) {
    fail(Status::kNotSupported, "the stored {} has format version {}, but this glassdnn reads {}",
         kind.what, document["version"].dump(), kind.version);
  }
  GLASSDNN_REQUIRE(stray_number.empty(), "the stored {} is damaged: {} is no 64-bit integer",
                   kind.what, stray_number);
  const Json checksum = document.at("checksum");
  document.erase("checksum");
  GLASSDNN_REQUIRE(checksum == cuda::digest(document.dump()),
                   "the stored {} is damaged: its checksum does not match", kind.what);
  return document;
}

template <class Reader>
auto read(const Format& kind, std::span<const char> text, const Reader& reader) {
  try {
    return reader(unseal(kind, text));
  } catch (const Json::exception& error) {
    fail(Status::kBadParam, "the stored {} is damaged: {}", kind.what, error.what());
  }
}

Json json_of(const DeviceDescription& device) {
  Json json{{"kind", name_of(device.kind)},
            {"architecture", device.architecture},
            {"multiprocessors", device.multiprocessors},
            {"shared_bytes_per_block", device.shared_bytes_per_block},
            {"shared_bytes_per_multiprocessor", device.shared_bytes_per_multiprocessor},
            {"l2_bytes", device.l2_bytes}};
  // A whole GPU has neither, so its text is what every release has written.
  if (device.cluster_limit != DeviceDescription().cluster_limit)
    json["cluster_limit"] = device.cluster_limit;
  if (!device.launches_cooperatively) json["launches_cooperatively"] = false;
  return json;
}

DeviceDescription device_of(const Json& json) {
  if (json.at("kind") == name_of(DeviceKind::kCpu)) return {};
  const auto positive = [&](const char* key) {
    const int64_t value = json.at(key);
    GLASSDNN_REQUIRE(value > 0 && value <= INT32_MAX, "the stored device's {} is {}", key, value);
    return static_cast<int>(value);
  };
  return {.kind = DeviceKind::kCuda,
          .architecture = positive("architecture"),
          .multiprocessors = positive("multiprocessors"),
          .shared_bytes_per_block = positive("shared_bytes_per_block"),
          .shared_bytes_per_multiprocessor = positive("shared_bytes_per_multiprocessor"),
          .l2_bytes = positive("l2_bytes"),
          .cluster_limit = json.contains("cluster_limit") ? positive("cluster_limit")
                                                          : DeviceDescription().cluster_limit,
          .launches_cooperatively = json.value("launches_cooperatively", true)};
}

}  // namespace

std::vector<char> write_plan(const StoredPlan& plan) {
  Json document{{"device", json_of(plan.device)},
                {"engine", plan.engine},
                {"variant", plan.variant},
                {"workspace_bytes", plan.workspace_bytes},
                {"graph", plan.graph}};
  if (plan.multiprocessors != 0) document["sm_count_target"] = plan.multiprocessors;
  return seal(kPlanFormat, std::move(document));
}

StoredPlan read_plan(std::span<const char> json) {
  return read(kPlanFormat, json, [](const Json& document) {
    StoredPlan plan{.device = device_of(document.at("device"))};
    document.at("engine").get_to(plan.engine);
    document.at("variant").get_to(plan.variant);
    document.at("workspace_bytes").get_to(plan.workspace_bytes);
    document.at("graph").get_to(plan.graph);
    const auto target = document.value("sm_count_target", int64_t{0});
    GLASSDNN_REQUIRE(target >= 0 && target <= INT32_MAX, "the stored plan's SM count is {}",
                     target);
    plan.multiprocessors = static_cast<int32_t>(target);
    return plan;
  });
}

std::vector<char> write_device(const DeviceDescription& device) {
  return seal(kDeviceFormat, json_of(device));
}

DeviceDescription read_device(std::span<const char> json) {
  return read(kDeviceFormat, json, device_of);
}

std::vector<char> write_kernel_cache(const CacheEntries& entries) {
  return seal(kKernelCacheFormat, entries.empty() ? Json::object() : Json{{"entries", entries}});
}

CacheEntries read_kernel_cache(std::span<const char> json) {
  return read(kKernelCacheFormat, json,
              [](const Json& document) { return document.value("entries", CacheEntries()); });
}

}  // namespace glassdnn::api::backend
