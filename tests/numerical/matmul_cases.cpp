// Matrix products, and the epilogues that they share with convolutions.

#include "base/format.h"
#include "tests/numerical/cases.h"
#include "tests/numerical/devices.h"
#include "tests/support/sample.h"

namespace glassdnn::tests {
namespace {

struct Size {
  int64_t batch, m, n, k;
};

constexpr std::array<std::string_view, 4> kForms{"NT", "NN", "TN", "TT"};

// `form` has T for each of a, b and optionally c that is column-major, and N for row-major.
Matmul product(std::string_view type, std::string_view form, Size size,
               std::string_view result_type = {}) {
  const auto matrices = [&](std::string_view of, int64_t rows, int64_t columns, size_t place) {
    const std::string dense =
        format("{}:{}x{}x{}", of == "tf32" ? "fp32" : of, size.batch, rows, columns);
    return place < form.size() && form[place] == 'T'
               ? format("{}:{}x1x{}", dense, rows * columns, rows)
               : dense;
  };
  return std::get<Matmul>(parse_problem(format(
      "matmul a={} b={} c={} tf32={:d}", matrices(type, size.m, size.k, 0),
      matrices(type, size.k, size.n, 1),
      matrices(result_type.empty() ? type : result_type, size.m, size.n, 2), type == "tf32")));
}

Case accumulating(Matmul problem) {
  problem.accumulates = true;
  return {.problem = problem, .scaled = true};
}

void add_batches(Cases& cases, std::string_view type) {
  for (const std::string_view line : {
           "a={0}:3x72x40 b={0}:1x40x24",  // One product of more rows.
           "a={0}:1x72x40 b={0}:3x40x24",
           "a={0}:5x1x40 b={0}:1x40x24",
           "a={0}:2x6x24x32 b={0}:2x2x32x40",  // Grouped heads.
           "a={0}:2x1x3x24x32 b={0}:1x3x2x32x16 c={0}:2x3x6x24x16",
           // Heads that interleave in memory, as in a transformer's projections.
           ("a={0}:2x3x40x16:1920x16x48x1 b={0}:2x3x16x40:1920x16x1x48 "
            "c={0}:2x3x40x40:4800x40x120x1"),
       }) {
    add_line(cases, format("matmul {} tf32=1", format(fmt::runtime(line), type)));
  }
}

// `head` is a line up to its epilogue. The three extents are those of a full input, of one that
// varies by channel, and of one that varies by pixel.
void add_epilogues(Cases& cases, std::string_view head, std::string_view full,
                   std::string_view channels, std::string_view pixels) {
  for (const std::string_view epilogue : {
           "f=gelu(add(sum,x0)) in=bf16:{1}",
           "f=relu(add(add(mul(sum,x0),x1),x2),0,inf,0) in=fp32:{1};fp32:{1};bf16:{0}",
           "f=t0=add(mul(sum,s0),x0);tanh(t0);t0 in=fp32:{2} out=fp32:{0}",
           "f=select(sum,x0,greater_equal:bool(i1,i2)) in=fp16:{0}@2",
       }) {
    add_line(cases, format("{} {}", head, format(fmt::runtime(epilogue), full, channels, pixels)));
  }
}

Cases general_products() {
  Cases cases;
  constexpr std::array<Size, 8> kSizes{{{1, 1, 1, 1},
                                        {2, 5, 7, 3},
                                        {1, 65, 63, 17},
                                        {3, 1, 130, 257},
                                        {1, 129, 1, 40},
                                        {1, 9, 11, 3000},
                                        {2, 33, 20, 1},
                                        {66000, 1, 2, 2}}};
  for (size_t i = 0; i < kSizes.size(); ++i) {
    cases.push_back({product("fp32", kForms[i % 4], kSizes[i])});
    const Case other{
        product(kTypes[1 + i % 3], format("{}{}", kForms[(i + 1) % 4], "NT"[i % 2]), kSizes[i])};
    cases.push_back(i % 4 == 1   ? changed(other, with_gaps)
                    : i % 4 == 2 ? changed(other, misaligned)
                                 : other);
  }
  cases.push_back(accumulating(product("fp64", "NN", {2, 20, 30, 500})));
  cases.push_back(accumulating(product("fp16", "TN", {1, 24, 40, 72}, "fp32")));
  cases.push_back({product("int8", "NT", {2, 40, 24, 5000}, "int32")});
  cases.push_back({product("int8", "NN", {1, 70, 33, 20}, "fp32")});
  add_batches(cases, "bf16");
  for (const char* limits : {"m=int32:5x1x1x1 n=int32:5x2x1x1", "k=int32:5x1x1x1",
                             "m=int32:1x2x1x1 k=int32:5x2x1x1 padding=-3"}) {
    add_line(cases, format("matmul a=fp16:5x2x70x40 b=fp16:5x1x40x72 {}", limits));
  }
  add_line(cases, "matmul a=fp32:4x9x40 b=fp32:4x40x7 c=fp32:4x9x7:63x1x9 m=int32:4x1x1 padding=2");
  add_epilogues(cases, "matmul a=bf16:2x72x40 b=bf16:2x40x136", "2x72x136", "1x1x136", "2x72x1");
  return cases;
}

// Sizes below, on and above the edges of tiles and steps, then several waves and long sums.
Cases tuned_products() {
  Cases cases;
  constexpr std::array<Size, 10> kSizes{{{1, 8, 8, 8},
                                         {1, 64, 128, 64},
                                         {2, 136, 72, 200},
                                         {1, 264, 392, 72},
                                         {3, 200, 264, 328},
                                         {1, 520, 256, 520},
                                         {1, 128, 136, 9000},
                                         {1, 1160, 2440, 136},
                                         {150, 136, 136, 72},
                                         {1, 16, 1032, 1096}}};
  for (size_t i = 0; i < kSizes.size(); ++i) {
    for (size_t form = 0; form < kForms.size(); ++form) {
      if (i >= 6 && form != i % 4) continue;
      cases.push_back({product("bf16", kForms[form], kSizes[i])});
      if (i % 2 == 1 || i >= 6) cases.push_back({product("tf32", kForms[form], kSizes[i])});
    }
  }
  for (const std::string_view form : kForms) {
    cases.push_back({product("fp16", format("{}T", form), {2, 264, 136, 200}, "fp32")});
    cases.push_back({product("bf16", form, {2, 131, 203, 77})});
  }
  cases.push_back({product("bf16", "NT", {1, 131, 203, 80})});
  cases.push_back({product("tf32", "TN", {1, 2048, 1032, 1100})});
  cases.push_back({product("tf32", "TT", {1, 132, 203, 80})});
  cases.push_back(changed({product("fp16", "NN", {2, 136, 72, 200})}, with_gaps));
  cases.push_back(accumulating(product("bf16", "NN", {2, 264, 392, 136})));
  cases.push_back(accumulating(product("tf32", "TT", {1, 136, 72, 5000})));
  add_batches(cases, "fp32");
  add_epilogues(cases, "matmul a=bf16:2x520x72 b=bf16:2x72x392:28224x1x72", "2x520x392", "1x1x392",
                "2x520x1");
  add_line(cases, "matmul a=fp16:1x72x6000 b=fp16:1x6000x40 f=add(sum,x0) in=fp16:1x72x40");
  return cases;
}

Cases fused_convolutions() {
  Cases cases;
  add_epilogues(cases, "conv fwd x=bf16:2x64x19x18:nhwc w=bf16:136x64x3x3:nhwc pad=1x1",
                "2x136x19x18:nhwc", "1x136x1x1", "2x1x1x18");
  add_epilogues(cases, "conv fwd x=bf16:2x3x21x23:nhwc w=bf16:64x3x7x7:nhwc stride=2x2 pad=3x3",
                "2x64x11x12:nhwc", "1x64x1x1", "2x1x11x1");
  add_epilogues(cases, "conv dgrad x=bf16:2x72x9x11:nhwc w=bf16:64x72x3x3:nhwc stride=2x2 pad=1x1",
                "2x72x9x11", "1x72x1x1", "1x1x9x11");
  for (const std::string_view line : {
           "fwd x=fp16:2x64x37:nhwc w=fp16:72x64x3:nhwc f=add(sum,convert:fp32(i2))",
           "fwd x=fp16:2x64x9x9:nhwc w=fp16:72x32x3x3:nhwc f=add(sum,x0) in=fp16:2x72x7x7:nhwc",
           "fwd x=fp32:2x5x9x9 w=fp32:6x5x3x3 f=mul(sum,x0) in=fp32:2x6x1x1",
           "wgrad x=fp16:3x64x17x9:nhwc w=fp16:72x64x3x3:nhwc f=add(sum,x0) in=fp32:72x64x3x3",
           "wgrad x=fp32:3x4x17x9 w=fp32:6x2x3x3 f=mul(sum,x0) in=fp32:6x1x1x1",
           // Results of another type or layout.
           "fwd x=fp16:2x64x9x9:nhwc w=fp16:72x64x3x3:nhwc y=fp32:2x72x7x7:nhwc",
           "fwd x=fp16:2x64x9x9:nhwc w=fp16:70x64x1x1 y=fp16:2x70x9x9",
           "dgrad x=fp32:2x64x9x9:nhwc w=bf16:72x64x3x3:nhwc y=bf16:2x72x7x7:nhwc",
           "wgrad x=fp16:2x64x9x9:nhwc w=fp32:72x64x3x3:nhwc y=fp16:2x72x7x7:nhwc",
           "wgrad x=fp16:2x3x30x30:nhwc w=fp32:16x3x3x3 y=fp16:2x16x28x28:nhwc",
           "fwd x=int8:2x32x9x9:nhwc w=int8:20x32x3x3:nhwc y=int32:2x20x7x7:nhwc",
           "fwd x=int8:1x512x8x8:nhwc w=int8:16x256x3x3:nhwc y=int32:1x16x6x6:nhwc",
           "wgrad x=int8:2x8x9x9:nhwc w=int32:8x1x3x3:nhwc y=int8:2x8x7x7:nhwc",
       }) {
    add_line(cases, format("conv {}", line));
  }
  return cases;
}

// `head` is a line up to its Fusion. The extents are those of a vector over the first factor's
// channels, of the result, and of its channels' and its pixels' totals.
void add_prologues_and_totals(Cases& cases, std::string_view head, std::string_view factor,
                              std::string_view full, std::string_view channels,
                              std::string_view pixels) {
  for (const std::string_view fusion : {
           // It turns a zero of the padding into something else.
           "pre=relu(add(mul(x0,x1),x2),0,s0,0) pre_in=fp32:{0};bf16:{0}",
           "f=t0=add(sum,1);t0;t0;abs(t0) out=fp32:{2};fp32:{2}",
           "f=t0=add(sum,x0);t0;t0;neg(t0) in=bf16:{1} out=fp32:{3};fp32:{2}",
           "pre=add(x0,1) f=sum;sum out=fp32:{2}",
       }) {
    add_line(cases,
             format("{} {}", head, format(fmt::runtime(fusion), factor, full, channels, pixels)));
  }
}

Cases prologues_and_totals() {
  Cases cases;
  add_prologues_and_totals(cases, "matmul a=bf16:2x203x72 b=bf16:2x72x136", "1x1x72", "2x203x136",
                           "1x1x136", "2x203x1");
  add_prologues_and_totals(cases, "conv fwd x=bf16:2x72x19x18:nhwc w=bf16:136x72x3x3:nhwc pad=1x1",
                           "1x72x1x1", "2x136x19x18:nhwc", "1x136x1x1", "2x1x19x18");
  add_prologues_and_totals(cases, "conv fwd x=fp16:3x136x9x11:nhwc w=fp16:256x136x2x1:nhwc",
                           "1x136x1x1", "3x256x8x11:nhwc", "1x256x1x1", "3x1x8x11");
  add_prologues_and_totals(
      cases, "conv dgrad x=bf16:2x72x9x11:nhwc w=bf16:64x72x3x3:nhwc stride=2x2 pad=1x1",
      "1x64x1x1", "2x72x9x11:nhwc", "1x72x1x1", "2x1x9x11");
  // Narrow groups and few channels, with the extents of the factor and of the result.
  for (const auto& [head, factor, result] : std::to_array<std::tuple<const char*, int, Dims>>({
           {"fwd x=bf16:3x40x19x18:nhwc w=bf16:40x1x3x3:nhwc pad=1x1", 40, {3, 40, 19, 18}},
           {"fwd x=fp16:3x16x7x7:nhwc w=fp16:16x1x5x5:nhwc pad=2x2", 16, {3, 16, 7, 7}},
           {"fwd x=fp16:90x96x33x33:nhwc w=fp16:96x1x3x3:nhwc stride=2x2", 96, {90, 96, 16, 16}},
           {"fwd x=fp16:2x48x9x21:nhwc w=fp16:72x16x3x3:nhwc", 48, {2, 72, 7, 19}},
           {"dgrad x=bf16:3x24x19x18:nhwc w=bf16:24x1x3x3:nhwc stride=2x2", 24, {3, 24, 19, 18}},
           {"fwd x=fp16:2x144x9x11:nhwc w=fp16:144x48x3x3:nhwc", 144, {2, 144, 7, 9}},
           {"fwd x=fp16:3x3x41x45:nhwc w=fp16:64x3x7x7:nhwc stride=2x2 pad=3x3",
            3,
            {3, 64, 21, 23}},
           {"fwd x=bf16:3x24x19x18:nhwc w=bf16:144x24x1x1:nhwc", 24, {3, 144, 19, 18}},
           {"fwd x=bf16:70x16x56x56:nhwc w=bf16:24x16x1x1:nhwc", 16, {70, 24, 56, 56}},
           {"dgrad x=fp16:3x200x9x18:nhwc w=fp16:16x200x1x1:nhwc", 16, {3, 200, 9, 18}},
       })) {
    const std::string full = to_string(result) + ":nhwc", channels = format("1x{}x1x1", result[1]);
    add_prologues_and_totals(cases, format("conv {}", head), format("1x{}x1x1", factor), full,
                             channels, format("{}x1x{}x{}", result[0], result[2], result[3]));
    add_line(cases, format("conv {0} f=t0=select(0,sum,less_equal(x0,x1));t0;neg(t0);t0;abs(t0) "
                           "in=bf16:{1};fp32:{2} out=bf16:{1};fp32:{2};fp32:{2}",
                           head, full, channels));
  }
  for (const std::string_view line : {
           "conv fwd x=fp16:5x16x37:nhwc w=fp16:16x1x3:nhwc f=sum;sum out=fp32:1x16x1",
           "conv fwd x=fp16:5x3x37:nhwc w=fp16:16x3x3:nhwc f=sum;sum out=fp32:1x16x1",
           "conv dgrad x=fp16:2x8x5x6x7:nhwc w=fp16:8x1x1x3x3:nhwc stride=2x1x1 f=sum;sum "
           "out=fp32:1x8x1x1x1",
           "conv dgrad x=fp16:2x64x9x9:nhwc w=fp16:72x64x3x3:nhwc pre=add(x0,x1) "
           "pre_in=fp16:1x72x1x1",
           "conv fwd x=fp16:2x128x9x9:nhwc w=fp16:128x64x3x3:nhwc pre=add(x0,x1) "
           "pre_in=fp16:1x128x1x1 f=sum;sum out=fp32:1x128x1x1",
           "conv fwd x=fp16:2x64x37:nhwc w=fp16:72x64x1:nhwc y=fp32:2x72x37:nhwc pre=neg(x0) "
           "f=sum;sum;sum out=fp32:1x72x1;fp32:2x1x37",
           "conv fwd x=fp32:2x64x9x9:nhwc w=fp32:72x64x3x3:nhwc tf32=1 f=sum;sum out=fp32:1x72x1x1",
           "matmul a=fp16:1x72x3000 b=fp16:1x3000x40 pre=sub(x0,x1) pre_in=fp16:1x1x3000",
           // What no kernel does itself.
           "conv fwd x=fp32:2x5x9x9 w=fp32:6x5x3x3 pre=mul(x0,x1) pre_in=fp32:2x5x9x9 "
           "f=sum;sum;neg(sum) out=fp32:2x6x1x1;fp32:2x6x7x7",
           "conv wgrad x=fp16:3x64x17x9:nhwc w=fp16:72x64x3x3:nhwc pad=1x1 pre=add(x0,x1) "
           "pre_in=fp16:1x64x1x1 f=sum;sum out=fp32:1x1x1x1",
           "matmul a=fp64:2x20x30 b=fp64:2x30x9 pre=abs(x0:fp64) f=sum:fp64;sum:fp64 "
           "out=fp64:2x1x9",
       }) {
    add_line(cases, line);
  }
  return cases;
}

// What the torch.compile backend asks of a data gradient: ReLU's gradient and a norm's two sums,
// with the activation computed again or with a residual's gradient.
Cases gradients_of_norms() {
  Cases cases;
  for (const std::string_view type : {"bf16", "fp32"}) {
    for (const std::string_view window : {"1x1:nhwc", "3x3:nhwc pad=1x1", "3x3:nhwc stride=2x2"}) {
      for (const std::string_view fusion : {
               "f=t0=sub(x0,x1);t1=add(mul(t0,x2),x3);t2=select(0,sum,less_equal(t1,0));"
               "t2;relu_nan(t1,0,inf,0);mul(t2,t0);t2 in={0};{1};{1};{1} out={0};{1};{1}",
               "f=t0=select(0,add(x0,sum),less_equal(x1,0));t0;mul(t0,sub(x2,x3));t0 "
               "in={0};{0};{0};{1} out={1};{1}",
           }) {
        const std::string x = format("{}:5x136x19x18:nhwc", type);
        add_line(cases, format("conv dgrad x={} w={}:64x136x{} tf32={:d} {}", x, type, window,
                               type == "fp32", format(fmt::runtime(fusion), x, "fp32:1x136x1x1")));
      }
    }
  }
  return cases;
}

// Masks in bits, which threads store whole, in halves or bit by bit. They depend on an input alone,
// so that no rounding can turn one.
Cases masks() {
  Cases cases;
  for (const auto& [head, type, result] :
       std::to_array<std::tuple<const char*, const char*, Dims>>({
           {"fwd x=fp16:3x64x19x18:nhwc w=fp16:136x64x1x1:nhwc", "fp16", {3, 136, 19, 18}},
           {"fwd x=fp32:3x64x9x8:nhwc w=fp32:72x64x3x3:nhwc tf32=1", "fp32", {3, 72, 7, 6}},
           {"fwd x=fp32:2x64x9x8 w=fp32:8x64x1x1 tf32=1", "fp32", {2, 8, 9, 8}},
           {"fwd x=bf16:3x24x19x18:nhwc w=bf16:40x24x1x1:nhwc", "bf16", {3, 40, 19, 18}},
           {"fwd x=bf16:3x24x9x18:nhwc w=bf16:24x1x3x3:nhwc", "bf16", {3, 24, 7, 16}},
           {"fwd x=fp16:1x256x3x3:nhwc w=fp16:16x256x3x3:nhwc", "fp16", {1, 16, 1, 1}},
           {"dgrad x=bf16:2x72x9x11:nhwc w=bf16:64x72x3x3:nhwc stride=2x2", "bf16", {2, 72, 9, 11}},
       })) {
    const std::string full = format("{}:{}:nhwc", type, to_string(result));
    const std::string bits = format("bits:{}:nhwc", to_string(bits_for(result).dims()));
    add_line(cases,
             format("conv {} f=add(sum,x0);less_equal:bool(x0,0) in={} out={}", head, full, bits));
    add_line(cases, format("conv {} f=t0=select(0,add(sum,x0),x1:bool);t0;t0 in={};{} "
                           "out=fp32:1x{}x1x1",
                           head, full, bits, result[1]));
  }
  // As in channel dropout.
  for (const char* layer : {"fp16:4x64x16x16 w=fp16:16x64x1x1", "fp32:4x5x6x7 w=fp32:16x5x3x3",
                            "fp16:4x64x9x9:nhwc w=fp16:16x64x3x3:nhwc"}) {
    add_line(cases, format("conv fwd x={} f=select(0,sum,x0:bool) in=bits:4x2x1x1", layer));
  }
  for (const char* line : {
           ("f=t0=add(x0,x1);t0;less_equal:bool(x0,0) x=fp16:3x24x7x9:nhwc;fp32:1x24x1x1 "
            "y=fp16:3x24x7x9:nhwc;bits:3x3x7x9:nhwc"),
           "f=less:bool(x0,0) x=fp16:3x24x7x9:nhwc y=bits:3x3x7x9:nhwc",
           "f=less:bool(x0,0) x=fp32:3x8x7x9:nhwc y=bits:3x1x7x9",
           "f=less:bool(x0,0) x=fp64:3x24x7x9:nhwc y=bits:3x3x7x9:nhwc",
           "f=x0;less:bool(x0,0) x=fp16:3x24x7x9 y=fp16:3x24x7x9;bits:3x3x7x9:nhwc",
           "f=select(0,x0,x1:bool) x=bf16:3x24x7x9:nhwc;bits:3x3x7x9:nhwc",
           "f=select(0,x0,x1:bool) x=fp32:3x24x7x9:nhwc;bits:1x3x1x9:nhwc",
           "f=select(0,x0,x1:bool) x=fp32:3x24x7x9;bits:3x3x7x9:nhwc",
       }) {
    add_line(cases, format("pointwise {}", line));
  }
  return cases;
}

// More tiles than SMs, so that blocks claim them from the scheduler.
Cases many_tiles() {
  Cases cases;
  add_prologues_and_totals(cases, "conv fwd x=bf16:13x64x56x56:nhwc w=bf16:128x64x1x1:nhwc",
                           "1x64x1x1", "13x128x56x56:nhwc", "1x128x1x1", "13x1x56x56");
  add_line(cases,
           "conv fwd x=bf16:9x64x56x56:nhwc w=bf16:128x64x3x3:nhwc pad=1x1 pre=add(x0,1) f=sum;sum "
           "out=fp32:1x128x1x1");
  // So many that the totals' parts are added in two rounds.
  add_line(cases,
           "conv fwd x=bf16:43x32x56x56:nhwc w=bf16:40x32x1x1:nhwc f=t0=add(sum,x0);t0;t0;t0 "
           "in=bf16:43x40x56x56:nhwc out=fp32:1x40x1x1;fp32:43x1x56x56");
  add_line(cases,
           "matmul a=bf16:1x4100x72 b=bf16:1x72x1032 pre=add(x0,1) f=sum;sum;sum "
           "out=fp32:1x1x1032;fp32:1x4100x1");
  return cases;
}

Cases small_products() {
  return {{product("bf16", "NT", {2, 72, 136, 72})},
          {product("bf16", "NN", {12, 72, 72, 40})},
          {product("tf32", "NN", {1, 40, 72, 600})},
          {product("fp16", "TN", {1, 35, 21, 19})},
          {parse_problem("matmul a=bf16:6x72x72 b=bf16:6x72x136 pre=add(x0,x1) pre_in=fp32:1x1x72 "
                         "f=sum;sum;sum out=fp32:1x1x136;fp32:6x72x1")},
          {parse_problem("conv fwd x=fp16:3x64x17x17:nhwc w=fp16:72x64x3x3:nhwc pad=1x1 "
                         "pre=add(x0,1) f=sum;sum out=fp32:1x72x1x1")},
          {parse_problem("conv fwd x=fp16:9x24x17x17:nhwc w=fp16:24x1x3x3:nhwc pad=1x1 "
                         "f=add(sum,x0);sum in=fp16:9x24x17x17:nhwc out=fp32:1x24x1x1")},
          {parse_problem("conv fwd x=fp16:9x24x17x17:nhwc w=fp16:24x1x3x3:nhwc pad=1x1 "
                         "pre=add(x0,x1) pre_in=fp32:1x24x1x1")},
          {parse_problem("conv wgrad x=fp16:9x24x17x17:nhwc w=fp16:24x1x3x3:nhwc pad=1x1 "
                         "pre=add(x0,x1) pre_in=fp32:1x24x1x1")},
          {parse_problem("conv fwd x=fp16:9x16x32x32:nhwc w=fp16:40x16x1x1:nhwc "
                         "f=add(sum,x0);sum in=fp16:9x40x32x32:nhwc out=fp32:1x40x1x1")}};
}

GLASSDNN_RUN_CASES(Matmul, Cpu, general_products);
GLASSDNN_RUN_CASES(Matmul, Gpu, general_products);
GLASSDNN_RUN_CASES(TunedMatmul, Gpu, tuned_products);
GLASSDNN_RUN_CASES(SmallMatmul, Gpu, small_products);
GLASSDNN_RUN_CASES(PrologueAndTotals, Cpu, prologues_and_totals);
GLASSDNN_RUN_CASES(PrologueAndTotals, Gpu, prologues_and_totals);
GLASSDNN_RUN_CASES(GradientsOfNorms, Cpu, gradients_of_norms);
GLASSDNN_RUN_CASES(GradientsOfNorms, Gpu, gradients_of_norms);
GLASSDNN_RUN_CASES(SmallMasks, Cpu, masks);
GLASSDNN_RUN_CASES(SmallMasks, Gpu, masks);
GLASSDNN_RUN_CASES(ManyTiles, Gpu, many_tiles);
GLASSDNN_RUN_CASES(FusedConvolution, Cpu, fused_convolutions);
GLASSDNN_RUN_CASES(FusedConvolution, Gpu, fused_convolutions);

}  // namespace
}  // namespace glassdnn::tests
