#include "machine.h"

#include <algorithm>
#include <chrono>
#include <cstring>

namespace glassdnn::bench {
namespace {

class Cpu final : public Machine {
 public:
  bool is_gpu() const override { return false; }
  std::string name() const override { return "the CPU"; }
  int64_t cache_bytes() const override { return 4 << 20; }
  double peak_rate(DataType /*type*/, bool /*tf32*/) const override { return 0; }
  void* stream() const override { return nullptr; }
  bool is_usable() const override { return true; }

  void copy(void* target, const void* source, size_t bytes) override {
    std::memcpy(target, source, bytes);
  }
  void poison(void* data, size_t bytes) override {
    std::fill_n(static_cast<unsigned char*>(data), bytes, 0xFF);
  }
  double microseconds(const Work& work) override { return host_microseconds(work); }
  Work record(const Work& work) override { return work; }

  OutputSummary summarize(DataType type, const void* data, const void* baseline,
                          int64_t count) override {
    return summarize_part(encoding_of(type), data, baseline, count, 0, 1);
  }
  std::vector<double> gather(DataType type, const void* data,
                             std::span<const int64_t> offsets) override {
    const Encoding encoding = encoding_of(type);
    std::vector<double> values(offsets.size());
    std::ranges::transform(offsets, values.begin(), [&](int64_t offset) {
      return decode(encoding, bits_at(encoding, data, offset));
    });
    return values;
  }
};

}  // namespace

double Machine::measure_copy_rate() {
  const size_t bytes = 8 * cache_bytes();
  const support::DeviceMemory source = allocate(bytes);
  const support::DeviceMemory target = allocate(bytes);
  poison(source.data(), bytes);
  std::vector<double> times(5);
  for (double& time : times) {
    time = microseconds([&] { copy(target.data(), source.data(), bytes); });
  }
  return 2 * static_cast<double>(bytes) / median(times);
}

std::unique_ptr<Machine> open_cpu() { return std::make_unique<Cpu>(); }

Encoding encoding_of(DataType type) {
  constexpr std::array kFractionBits{23, 52, 10, 7};
  const int fraction_bits = is_integer(type) ? 0 : kFractionBits[static_cast<size_t>(type)];
  return {size_of(type), fraction_bits, type != DataType::kUint8 && type != DataType::kBits};
}

double host_microseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const auto stop = std::chrono::steady_clock::now();
  return std::chrono::duration<double, std::micro>(stop - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace glassdnn::bench
