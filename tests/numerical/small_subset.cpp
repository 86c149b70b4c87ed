#include "base/format.h"
#include "tests/numerical/cases.h"

namespace glassdnn::tests {

Cases small_subset() {
  Cases cases;
  const auto add = [&](std::string_view kind, auto passes, std::string_view fields) {
    for (const std::string_view pass : passes) {
      cases.push_back({parse_problem(format("{} {} {}", kind, pass, fields))});
    }
  };
  for (const char* fields : {
           "x=fp32:2x6x7x5 w=fp32:10x3x3x2 stride=2x1 pad=1x1",
           "x=bf16:2x72x9x9:nhwc w=bf16:136x72x3x3:nhwc stride=2x2 pad=1x1",
           "x=bf16:3x128x7x7:nhwc w=bf16:256x128x1x1:nhwc",
           "x=bf16:2x24x9x21:nhwc w=bf16:16x24x1x1:nhwc",
           "x=bf16:4x64x17x19:nhwc w=bf16:64x64x3x3:nhwc pad=1x1",
           "x=bf16:2x3x21x23:nhwc w=bf16:64x3x7x7:nhwc stride=2x2 pad=3x3",
           "x=bf16:2x32x9x10:nhwc w=bf16:32x1x3x3:nhwc pad=1x1",
           "x=fp32:2x6x9x10 w=fp32:6x1x3x3 pad=1x1",
           "x=fp16:2x3x8x9 w=fp16:9x3x1x1",
           "x=fp16:2x16x8x9:nhwc w=fp16:3x16x1x1",
           "x=fp16:2x40x8x8 w=fp16:72x40x1x1",
           "x=fp32:2x32x8x8 w=fp32:64x32x3x3 pad=1x1 tf32=1",
           "x=fp32:2x64x8x8 w=fp32:64x64x3x3 pad=1x1",
           // Many shallow tiles, of which a block takes several with GLASSDNN_MULTIPROCESSORS=2.
           "x=bf16:4x64x24x24:nhwc w=bf16:64x64x1x1:nhwc",
           "x=fp16:8x40x16x16 w=fp16:72x40x1x1",
           "x=bf16:8x8x32x32:nhwc w=bf16:16x8x1x1:nhwc",
           "x=bf16:8x3x32x32:nhwc w=bf16:16x3x3x3:nhwc stride=2x2 pad=1x1",
           "x=bf16:16x32x14x14:nhwc w=bf16:32x4x3x3:nhwc pad=1x1",
       }) {
    add("conv", names_of(Convolution::Pass{}), fields);
  }
  for (const char* fields :
       {"x=bf16:5x72x7x9:nhwc", "x=fp32:5x6x8x10", "x=bf16:3x24x7x7", "x=bf16:8x256x14x14:nhwc",
        "x=fp32:8x40x14x14", "x=fp64:9x37x1x1 per_activation=1"}) {
    add("batch_norm", names_of(BatchNorm::Pass{}), fields);
  }
  constexpr std::pair<const char*, const char*> kBothWays[] = {
      {"activation", "x=fp32:3x5x7x9 act=relu"},
      {"pooling", "x=fp32:2x3x9x8 window=3x3 stride=2x2 pad=1x1"},
      {"pooling", "x=fp64:2x3x9x8 window=3x3 stride=2x2 pad=1x1"},
      {"pooling", "x=fp16:2x16x9x7:nhwc window=3x3 stride=2x2 pad=1x1"},
      {"pooling", "x=fp16:3x24x7x7:nhwc window=7x7 mode=average"},
      {"pooling", "x=fp32:3x5x7x7 window=7x7"},
      {"softmax", "x=fp32:3x37x2x3"},
      {"softmax", "x=fp16:2x21x5x7:nhwc"},
      {"softmax", "x=fp32:2x20001x1x1"},
      {"lrn", "x=fp32:2x11x5x7 strength=2"},
      {"lcn", "x=fp32:2x2x6x7 means=fp32:2x2x6x7 strength=2"},
      {"dropout", "x=fp16:3x5x7x41"},
      {"affine_grid", "grid=fp32:3x7x9x2"},
      {"sampler", "x=fp32:2x3x7x9"}};
  for (const auto& [kind, fields] : kBothWays) add_directions(cases, kind, fields);
  for (const char* line : {
           "conv wgrad x=fp32:8x128x16x16 w=fp32:128x128x3x3 pad=1x1",
           "pooling bwd x=fp16:2x16x9x7:nhwc window=3x3 stride=2x2 pad=1x1 affine=1",
           "add x=fp32:1x5x1x1 y=fp32:3x5x7x9 accumulates=1",
           "bias_gradient x=fp32:3x5x7x9",
           "arithmetic mul a=fp16:3x16x7x8 b=fp16:1x16x1x1",
           "reduction max x=fp32:2x20001x1x1 y=fp32:2x1x1x1 indices=1",
           "reduction add x=fp32:301x72x1x1 y=fp32:1x72x1x1",
           "transform x=fp16:2x72x9x8 y=fp16:2x72x9x8:nhwc",
           "transform x=fp32:2x3x5x7 y=fp32:2x8x8x9:nhwc pad=0x0x1x2",
           "im2col x=fp32:2x3x9x8 window=3x3 pad=1x1",
           "grouped_reduction add x=bf16:300x72 y=fp32:5x72",
           "grouped_reduction min x=fp32:70x5 y=fp32:9x5 offsets=int32:10",
           "indexed_copy unpack x=bf16:2x4x9x8 offsets=int32:3",
           "indexed_copy unpack x=bf16:2x4x9x8 offsets=int32:3 multiplier=8",
           "indexed_copy pages x=fp16:7x2x4x8 y=fp16:2x2x12x8 table=int32:2x1x3x1 lengths=int32:2",
           "resample fwd window=max,extent=2x2 x=fp16:2x8x6x6 y=fp16:2x8x3x3 indices=int8:2x8x3x3",
           "resample bwd window=max,extent=2x2 x=fp32:2x8x6x6 dy=fp32:2x8x3x3 dx=fp32:2x8x6x6",
           "ctc x=fp32:50x3x7 dx=fp32:50x3x7 labels=35 softmax=1",
       }) {
    add_line(cases, line);
  }
  return cases;
}

}  // namespace glassdnn::tests
