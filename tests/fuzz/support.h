// What the fuzzers share. Their inputs are text, and most mutations replace one number in it.
#pragma once

#include <string>
#include <vector>

#include "cudnn.h"
#include "plan/engine.h"

namespace glassdnn::fuzz {

// Each fuzzer defines this.
void try_input(std::string_view text);

void require(bool condition, std::string_view complaint);
// Whether the call succeeded. A failure must blame the input, and leave a message.
bool succeeded(cudnnStatus_t status);

// The integers of each line, whatever stands between them.
std::vector<std::vector<int64_t>> numbers_by_line(std::string_view text);

cudnnHandle_t cpu_handle();
constexpr DeviceDescription kHopper{DeviceKind::kCuda, 90, 132, 227 << 10, 228 << 10, 50 << 20};

// The JSON object with the checksum that it should have. Other text stays as it is.
std::string resealed(std::string_view json);

}  // namespace glassdnn::fuzz
