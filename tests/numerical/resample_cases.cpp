// Resizing images.

#include "base/format.h"
#include "tests/numerical/cases.h"
#include "tests/numerical/devices.h"

namespace glassdnn::tests {
namespace {

struct Resizing {
  Dims from, to;
  Dims pad{0, 0};  // It moves y's first positions outside x.
};

// The pixels' centres align, as frameworks have it by default.
void add_resizing(Cases& cases, std::string_view mode, std::string_view type, int64_t channels,
                  std::string_view layout, const Resizing& sizes) {
  const auto images = [&](const Dims& size) {
    return format("{}:3x{}x{}{}", type, channels, to_string(size), layout);
  };
  const std::string window =
      format("window={0},padding=edge,extent={1},stride={1},denominator={2},pad={3}", mode,
             to_string(sizes.from), to_string(sizes.to), to_string(sizes.pad));
  add_line(cases,
           format("resample fwd {} x={} y={}", window, images(sizes.from), images(sizes.to)));
  add_line(cases,
           format("resample bwd {} dx={} dy={}", window, images(sizes.from), images(sizes.to)));
}

Cases small_resizings() {
  Cases cases;
  for (const std::string_view mode : {"nearest", "bilinear"}) {
    add_resizing(cases, mode, "bf16", 3, "", {{5, 12}, {10, 24}});
    add_resizing(cases, mode, "fp32", 12, ":nhwc", {{7, 5}, {9, 17}});
  }
  return cases;
}

Cases resizings() {
  Cases cases;
  for (const std::string_view mode : {"nearest", "bilinear"}) {
    for (const Resizing& sizes : std::to_array<Resizing>({{{4, 5}, {32, 40}},
                                                          {{23, 19}, {7, 6}},
                                                          {{1, 1}, {9, 8}},
                                                          {{2, 2}, {1, 31}},
                                                          {{6, 7}, {13, 11}, {30, 20}}})) {
      add_resizing(cases, mode, "fp32", 2, "", sizes);
      add_resizing(cases, mode, "fp16", 8, ":nhwc", sizes);
    }
    // Threads then have several rows each.
    add_resizing(cases, mode, "fp16", 37, ":nhwc", {{131, 97}, {200, 194}});
    add_resizing(cases, mode, "fp32", 5, "", {{9, 8}, {18, 16}});
    for (Case& test : std::span(cases).last(2)) test.data = Data::kNonFinite;
  }
  return cases;
}

GLASSDNN_RUN_CASES(SmallResizing, Cpu, small_resizings);
GLASSDNN_RUN_CASES(SmallResizing, Gpu, small_resizings);
GLASSDNN_RUN_CASES(Resizing, Gpu, resizings);

}  // namespace
}  // namespace glassdnn::tests
