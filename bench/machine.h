// The device that is measured, as the benchmark itself uses it.
#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/data_type.h"
#include "summary.h"
#include "support/device_memory.h"

namespace glassdnn::bench {

using Work = std::function<void()>;

// All work goes to one stream, in order. Functions that return a result wait for it.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual bool is_gpu() const = 0;
  virtual std::string name() const = 0;
  virtual int64_t cache_bytes() const = 0;
  // Operations per microsecond by the data sheet, or 0 if that is unknown.
  virtual double peak_rate(DataType type, bool tf32) const = 0;
  virtual void* stream() const = 0;
  // False after a fault that leaves the device unusable to this process.
  virtual bool is_usable() const = 0;

  // `source` is on the device or the host.
  virtual void copy(void* target, const void* source, size_t bytes) = 0;
  // Sets every bit, which is NaN in every type.
  virtual void poison(void* data, size_t bytes) = 0;
  virtual double microseconds(const Work& work) = 0;
  // The same work, without its host time where the device can replay it.
  virtual Work record(const Work& work) = 0;

  // `baseline` may be null.
  virtual OutputSummary summarize(DataType type, const void* data, const void* baseline,
                                  int64_t count) = 0;
  virtual std::vector<double> gather(DataType type, const void* data,
                                     std::span<const int64_t> offsets) = 0;

  support::DeviceMemory allocate(size_t bytes) const { return {is_gpu(), bytes}; }
  // Bytes read and written per microsecond in a large copy.
  double measure_copy_rate();
};

std::unique_ptr<Machine> open_cpu();

Encoding encoding_of(DataType type);
double host_microseconds(const Work& work);
double median(std::vector<double> values);

}  // namespace glassdnn::bench
