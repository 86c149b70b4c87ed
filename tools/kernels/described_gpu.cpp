#include "kernels/described_gpu.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text.h"

namespace glassdnn::kernels {
namespace {

constexpr int kKiB = 1 << 10;
constexpr int kMiB = 1 << 20;

constexpr std::array<Card, 8> kCards{{
    {"GTX 1080", {DeviceKind::kCuda, 61, 20, 48 * kKiB, 96 * kKiB, 2 * kMiB}},
    {"T4", {DeviceKind::kCuda, 75, 40, 64 * kKiB, 64 * kKiB, 4 * kMiB}},
    {"A100", {DeviceKind::kCuda, 80, 108, 163 * kKiB, 164 * kKiB, 40 * kMiB}},
    {"RTX 3090", {DeviceKind::kCuda, 86, 82, 99 * kKiB, 100 * kKiB, 6 * kMiB}},
    {"RTX 4090", {DeviceKind::kCuda, 89, 128, 99 * kKiB, 100 * kKiB, 72 * kMiB}},
    {"H100", {DeviceKind::kCuda, 90, 132, 227 * kKiB, 228 * kKiB, 50 * kMiB}},
    {"B200", {DeviceKind::kCuda, 100, 148, 227 * kKiB, 228 * kKiB, 126 * kMiB}},
    {"RTX 5090", {DeviceKind::kCuda, 120, 170, 99 * kKiB, 100 * kKiB, 96 * kMiB}},
}};

// Each has the shared memory of the card above with its architecture.
struct Relative {
  std::string_view name;
  int architecture, multiprocessors, l2_kibibytes;
};

constexpr Relative kRelatives[] = {
    {"RTX 2080 Ti", 75, 68, 5632}, {"A30", 80, 56, 24576},   {"RTX 3060", 86, 28, 2304},
    {"A10", 86, 72, 6144},         {"A10G", 86, 80, 6144},   {"A40", 86, 84, 6144},
    {"RTX 4060", 89, 24, 24576},   {"L4", 89, 58, 49152},    {"L40S", 89, 142, 98304},
    {"H100 PCIe", 90, 114, 51200}, {"H200", 90, 132, 61440}, {"RTX 5070", 120, 48, 49152}};

const std::vector<Card>& known_cards() {
  static const std::vector<Card> kKnown = [] {
    std::vector<Card> cards = all_cards();
    for (const Relative& relative : kRelatives) {
      DeviceDescription description = card_of(relative.architecture).description;
      description.multiprocessors = relative.multiprocessors;
      description.l2_bytes = relative.l2_kibibytes * kKiB;
      cards.push_back({relative.name, description});
    }
    return cards;
  }();
  return kKnown;
}

// "RTX 4090" and "rtx-4090" are one name, and so are "sm_89" and "sm89".
std::string plain(std::string_view name) {
  std::string letters;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

}  // namespace

std::vector<Card> all_cards() { return {kCards.begin(), kCards.end()}; }

const Card& card_of(int64_t architecture) {
  std::string known;
  for (const Card& card : kCards) {
    if (card.description.architecture == architecture) return card;
    known += format(" {}", card.description.architecture);
  }
  fail(Status::kBadParam, "architecture {} is not one of{}", architecture, known);
}

const Card& card_named(std::string_view name) {
  const std::string wanted = plain(name);
  std::string names;
  for (const Card& card : known_cards()) {
    const std::string number = std::to_string(card.description.architecture);
    if (wanted == plain(card.name) || wanted == number || wanted == "sm" + number) return card;
    names += format("{}{} ({})", names.empty() ? "" : ", ", card.name, number);
  }
  fail(Status::kBadParam, "'{}' is none of these cards or architectures: {}", name, names);
}

std::vector<DeviceDescription> extremes_of(int architecture) {
  std::vector<DeviceDescription> all;
  for (const Card& card : known_cards()) {
    if (card.description.architecture == architecture) all.push_back(card.description);
  }
  const auto [small, large] = std::ranges::minmax(all, {}, &DeviceDescription::multiprocessors);
  return small == large ? std::vector{large} : std::vector{large, small};
}

std::vector<Card> parse_cards(std::string_view architectures) {
  std::vector<Card> chosen;
  for (const std::string_view word : split(architectures, ',')) {
    chosen.push_back(card_of(parse_integer(word)));
  }
  return chosen;
}

cuda::Kernel DescribedGpu::load(const cuda::KernelSpec& spec) {
  kernels_.push_back(spec);
  return cuda::Kernel(launches_[spec.compilation() + spec.function()]);
}

}  // namespace glassdnn::kernels
