#include "base/format.h"
#include "tests/numerical/cases.h"
#include "tests/numerical/devices.h"

namespace glassdnn::tests {
namespace {

struct Shape {
  int batch, channels, length, taps;
  int projection_taps = 0;
};

// `options` follow x, as in "@2 silu=1".
void add(Cases& cases, std::string_view type, Shape shape, std::string_view layout = "nchw",
         std::string_view options = "") {
  const auto [batch, channels, length, taps, projection_taps] = shape;
  std::string fields =
      format("w={0}:1x{1}x{2}:{3} x={0}:{4}x{1}x{5}{6}:{3}{7}", type, channels, taps, layout, batch,
             projection_taps > 0 ? "3x" : "", length, options);
  if (projection_taps > 0)
    fields += format(" projection={}:1x{}x3x{}", type, channels, projection_taps);
  add_directions(cases, "causal_conv", fields);
}

void add_misaligned(Cases& cases, std::string_view type, Shape shape, std::string_view layout) {
  Cases aligned;
  add(aligned, type, shape, layout);
  for (const Case& test : aligned) cases.push_back(changed(test, misaligned));
}

void add_non_finite(Cases& cases, std::string_view type, Shape shape,
                    std::string_view layout = "nchw", std::string_view options = "") {
  const size_t first = cases.size();
  add(cases, type, shape, layout, options);
  for (size_t i = first; i < cases.size(); ++i) cases[i].data = Data::kNonFinite;
}

Cases causal_convolutions() {
  Cases cases;
  for (const std::string_view layout : {"nchw", "nhwc"}) {
    for (const std::string_view type : kTypes) add(cases, type, {3, 24, 520, 4}, layout, " silu=1");
    // Shorter than the filter, many sequences to a tile, and around the edges of vectors and tiles.
    for (const Shape shape : {Shape{1, 8, 1, 4},
                              {70, 8, 2, 4},
                              {37, 16, 8, 4},
                              {1, 1, 240, 4},
                              {2, 8, 241, 4},
                              {5, 7, 239, 4},
                              {2, 136, 1003, 4},
                              {3, 6, 100, 4}}) {
      add(cases, "bf16", shape, layout, " silu=1");
    }
    for (const int taps : {1, 2, 3, 7, 9, 16, 32, 33, 128})
      add(cases, "fp16", {2, 8, 1048, taps}, layout);
    for (const std::string_view type : {"fp32", "fp64"}) {
      add(cases, type, {2, 3, 2101, 256}, layout, " silu=1");
      add(cases, type, {3, 5, 301, 6}, layout);
    }
    add(cases, "bf16", {2, 16, 264, 4}, layout, "@4 silu=1");
    for (const std::string_view type : {"fp16", "fp32"})
      add_misaligned(cases, type, {2, 16, 264, 3}, layout);
    for (const std::string_view type : kTypes)
      add_non_finite(cases, type, {3, 12, 520, 4}, layout, " silu=1");
    add_non_finite(cases, "bf16", {3, 12, 1003, 4}, layout, " silu=1");
    add_non_finite(cases, "fp16", {3, 12, 5, 9}, layout);
    add_non_finite(cases, "fp16", {2, 11, 1048, 128}, layout);
  }
  for (const std::string_view type : kTypes) add(cases, type, {2, 5, 520, 7, 3});
  for (const Shape shape : {Shape{9, 3, 1, 7, 3},
                            {3, 4, 251, 7, 3},
                            {2, 3, 264, 2, 2},
                            {2, 3, 264, 1, 1},
                            {2, 3, 264, 4, 9},
                            {2, 2, 2104, 128, 3}}) {
    add(cases, "bf16", shape);
  }
  for (const std::string_view type : {"fp32", "fp64"}) add(cases, type, {2, 2, 1999, 256, 32});
  add_misaligned(cases, "bf16", {2, 3, 264, 7, 3}, "nchw");
  add_non_finite(cases, "bf16", {2, 33, 251, 7, 3});
  add_non_finite(cases, "bf16", {2, 33, 1048, 128, 3});
  return cases;
}

// For the tensor cores: around the edges of their blocks of 16 taps, and with computed operands.
Cases long_causal_convolutions() {
  Cases cases;
  for (const std::string_view layout : {"nchw", "nhwc"}) {
    for (const int taps : {17, 18, 41, 129, 256}) add(cases, "bf16", {2, 24, 1304, taps}, layout);
    for (const std::string_view type : {"fp16", "bf16"}) {
      add(cases, type, {3, 8, 1001, 128}, layout, " silu=1");
      add_non_finite(cases, type, {2, 16, 1001, 128}, layout, " silu=1");
    }
    add(cases, "bf16", {2, 8, 2104, 256}, layout, " silu=1");
    add(cases, "fp16", {41, 8, 24, 128}, layout);
    add_non_finite(cases, "fp16", {2, 16, 1048, 33}, layout);
  }
  add_misaligned(cases, "bf16", {2, 3, 1304, 40}, "nchw");
  for (const Shape shape : {Shape{2, 3, 1001, 128, 3}, {2, 3, 1304, 256, 4}, {5, 3, 264, 40, 1}}) {
    add(cases, "fp16", shape);
  }
  return cases;
}

// Each warp or block takes several tiles, and few channels are cut into many parts.
Cases large_causal_convolutions() {
  Cases cases;
  for (const std::string_view layout : {"nchw", "nhwc"}) {
    add(cases, "bf16", {2, 1032, 2056, 4}, layout, " silu=1");
    add(cases, "bf16", {3, 8, 100001, 4}, layout, " silu=1");
    add(cases, "bf16", {2, 264, 4104, 33}, layout);
    add(cases, "bf16", {3, 8, 100001, 33}, layout, " silu=1");
  }
  add(cases, "bf16", {2, 520, 2056, 7, 3});
  add(cases, "bf16", {2, 264, 2056, 33, 3});
  for (Case& test : cases) test.reals_only = true;
  return cases;
}

Cases small_causal_convolutions() {
  Cases cases;
  add(cases, "bf16", {3, 5, 251, 4}, "nchw", " silu=1");
  add(cases, "bf16", {3, 24, 41, 4}, "nhwc", " silu=1");
  add(cases, "fp32", {2, 3, 90, 70}, "nhwc");
  add(cases, "bf16", {2, 3, 264, 7, 3});
  add(cases, "bf16", {2, 2, 600, 40, 3});
  add(cases, "fp16", {2, 8, 301, 40}, "nhwc", " silu=1");
  add_non_finite(cases, "bf16", {2, 7, 40, 7, 3});
  return cases;
}

GLASSDNN_RUN_CASES(Causal, Cpu, causal_convolutions);
GLASSDNN_RUN_CASES(Causal, Gpu, causal_convolutions);
GLASSDNN_RUN_CASES(LongCausal, Gpu, long_causal_convolutions);
GLASSDNN_RUN_CASES(LargeCausal, Gpu, large_causal_convolutions);
GLASSDNN_RUN_CASES(SmallCausal, Gpu, small_causal_convolutions);

}  // namespace
}  // namespace glassdnn::tests
