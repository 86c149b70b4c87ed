// Depthwise layers and narrow groups, around the edges of their engines' tiles and slabs.

#include "base/format.h"
#include "tests/numerical/cases.h"
#include "tests/numerical/devices.h"

namespace glassdnn::tests {
namespace {

void add_passes(Cases& cases, std::string_view type, std::string_view x, std::string_view w,
                std::string_view window, std::string_view w_layout = "nhwc",
                std::string_view x_layout = "nhwc") {
  for (const char* pass : {"fwd", "dgrad", "wgrad"}) {
    add_line(cases, format("conv {0} x={1}:{2}:{3} w={1}:{4}:{5} {6}", pass, type, x, x_layout, w,
                           w_layout, window));
  }
}

Cases grouped_convolutions() {
  Cases cases;
  for (const auto& [x, w, window] : std::initializer_list<std::array<const char*, 3>>{
           {"3x40x15x17", "40x1x3x3", "pad=1x1"},
           {"70x72x29x33", "72x1x3x3", "pad=1x1 flips=1"},
           {"2x24x31x35", "24x1x3x3", "pad=1x1 stride=2x2"},
           {"2x32x20x37", "32x1x5x4", "pad=0x3 pad_end=2x0 stride=3x2 flips=1"},
           {"2x8x9x9", "8x1x1x2", "stride=2x4"},
           {"2x48x14x16", "48x1x7x7", "pad=3x3"},
           {"1x24x33x20", "24x1x31x31", "pad=15x15"},
           {"2x16x19x21", "16x1x3x3", "pad=2x3 dilation=2x3"},
           {"2x40x9x18", "40x2x3x3", "pad=1x1"},
           {"2x40x9x18", "40x4x3x3", "pad=1x1 stride=2x2"},
           {"2x40x9x18", "40x8x3x3", "pad=1x1"},
           {"2x48x9x18", "48x16x3x3", "pad=1x1"},
           {"2x48x9x18", "16x24x3x3", "pad=1x1 stride=2x2"},
           {"2x32x9x18", "112x16x1x3", "pad=0x1"},
           {"5x40x7x7", "40x1x3x3", "pad=1x1"},
           {"2x128x9x9", "64x64x3x3", "pad=1x1"},
           {"19x40x50", "40x1x31", "pad=15"},
           {"3x16x50", "16x4x4", "pad=1 stride=2"},
           {"2x16x5x9x18", "16x1x3x3x3", "pad=1x1x1"},
           {"2x16x9x9x9", "16x2x3x2x3", "pad=2x0x1 stride=2x2x1 dilation=3x1x1 flips=1"},
           {"1x32x4x30x17", "32x32x3x3x3", "pad=1x1x1"},
       }) {
    add_passes(cases, "bf16", x, w, window);
  }
  add_passes(cases, "fp16", "3x40x15x17", "40x4x3x3", "pad=1x1", "nchw");
  for (size_t pass = 0; pass < 3; ++pass) {
    cases.push_back(changed(cases[pass], [](const Tensor& tensor) {
      return tensor.dim(1) == 1 ? tensor : channel_slice(tensor);
    }));
  }
  const char* layer = "conv fwd x=fp16:3x40x15x17:nhwc w=fp16:40x1x3x3:nhwc pad=1x1";
  add_line(cases, format("{} bias=fp16:1x40x1x1 act=relu", layer));
  add_line(cases, format("{} bias=fp32:1x40x1x1 addend=fp16:3x40x15x17:nhwc act=relu", layer));
  // An infinity or a NaN stays in its own group and windows.
  for (const char* fusion : {"", "f=add(sum,x0);sum in=fp16:3x40x15x17:nhwc out=fp32:1x40x1x1",
                             "pre=add(x0,x1) pre_in=fp32:1x40x1x1"}) {
    add_line(cases, format("{} {}", layer, fusion));
    cases.back().data = Data::kNonFinite;
  }
  // A filter gradient's prologue, which must leave the padding at 0.
  for (const char* filter : {"96x1x3x3:nhwc pad=1x1", "96x1x5x5:nhwc stride=2x2 pad=2x2",
                             "96x4x3x3:nhwc pad=1x1", "96x32x3x3:nhwc pad=1x1"}) {
    add_line(cases,
             format("conv wgrad x=bf16:3x96x15x7:nhwc w=bf16:{0} pre=add(mul(sub(x0,x1),x2),x3) "
                    "pre_in={1};{1};{1}",
                    filter, "fp32:1x96x1x1"));
  }
  return cases;
}

// Those that tensor cores do not serve.
Cases depthwise_convolutions() {
  Cases cases;
  for (const auto& [type, layout, x, w, window] : std::initializer_list<std::array<const char*, 5>>{
           {"fp32", "nchw", "9x5x30x67", "5x1x3x3", "pad=1x1"},
           {"fp32", "nhwc", "9x37x15x17", "37x1x3x3", "pad=1x1 stride=2x2 flips=1"},
           {"fp16", "nchw", "2x6x20x37", "18x1x5x4", "pad=0x3 pad_end=2x0 stride=3x2"},
           {"bf16", "nhwc", "2x12x19x21", "8x3x3x3", "pad=2x3 dilation=2x3 stride=2x2"},
           {"fp32", "nchw", "2x3x33x20", "3x1x9x11", "pad=4x10 dilation=1x2 flips=1"},
           {"bf16", "nchw", "3x10x150", "10x1x31", "pad=15"},
           {"fp32", "nhwc", "2x4x9x9x9", "4x2x3x2x3", "pad=2x0x1 stride=2x2x1 dilation=3x1x1"},
       }) {
    add_passes(cases, type, x, w, window, layout, layout);
  }
  add_line(cases,
           "conv fwd x=fp32:3x5x15x17 w=fp32:5x1x3x3 pad=1x1 bias=fp32:1x5x1x1 "
           "addend=fp32:3x5x15x17:nhwc act=relu");
  return cases;
}

GLASSDNN_RUN_CASES(GroupedConvolution, Gpu, grouped_convolutions);
GLASSDNN_RUN_CASES(DepthwiseConvolution, Gpu, depthwise_convolutions);

}  // namespace
}  // namespace glassdnn::tests
