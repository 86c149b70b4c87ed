#include "kernels/described_gpu.h"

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
