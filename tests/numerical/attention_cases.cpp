// Attention's cases. Lengths, windows and layouts make no new kernel, so they are spread widely
// over a few head sizes. Most cases are in fp16, whose tolerance is eight times tighter than
// bf16's.

#include <span>

#include "base/format.h"
#include "tests/numerical/cases.h"
#include "tests/numerical/devices.h"
#include "tests/numerical/divided.h"
#include "tests/support/sample.h"

namespace glassdnn::tests {
namespace {

// Builds cases from the fields of problem lines.
class Table {
 public:
  Table& forward(const std::string& fields, Data data = Data::kUsual) {
    auto problem = std::get<Attention>(parse_problem("attention fwd " + fields));
    if (!problem.stats.present() && !problem.max.present()) {
      problem.stats =
          Tensor::channels_first(compute_type_of(problem.type()),
                                 {problem.batch(), problem.heads(), problem.queries(), 1});
    }
    return add(problem, data);
  }
  Table& backward(const std::string& fields, Data data = Data::kUsual) {
    return add(parse_problem("attention bwd " + fields), data);
  }
  Table& both(const std::string& fields, Data data = Data::kUsual) {
    return forward(fields, data).backward(fields, data);
  }
  // Later tiles then outgrow the maximum of the first, up to the overflow of their exponentials.
  Table& steep(const std::string& fields) {
    both(fields);
    for (Case& test : std::span(cases).last(2)) test.scaled = true;
    return *this;
  }
  Table& add(const Problem& problem, Data data = Data::kUsual) {
    cases.push_back({.problem = problem, .data = data});
    return *this;
  }

  Cases cases;
};

constexpr const char* kPadded = " q_lengths=1 k_lengths=1";

// Of `queries` and `keys` positions in two heads, with whatever follows.
std::string sized(std::string_view type, int queries, int keys, int size, int batch = 1) {
  return format("q={0}:{4}x2x{1}x{3} k={0}:{4}x2x{2}x{3}", type, queries, keys, size, batch);
}

// With the heads of a position side by side.
std::string interleaved(std::string_view name, std::string_view type, int batch, int heads,
                        int length, int size) {
  return format(" {}={}:{}x{}x{}x{}:{}x{}x{}x1", name, type, batch, heads, length, size,
                length * heads * size, size, heads * size);
}

void add_ragged(Table& table, std::string_view type, int queries, int keys, int size,
                std::string_view more) {
  const std::string tensors = interleaved("q", type, 5, 4, queries, size) +
                              interleaved("k", type, 5, 2, keys, size) +
                              interleaved("stats", "fp32", 5, 4, queries, 1) + kPadded;
  const auto offsets = [](std::string_view index, std::initializer_list<std::string_view> names) {
    std::string text;
    for (const std::string_view name : names) text += format(",{}={}", name, index);
    return " ragged=" + text.substr(1);
  };
  const std::string fields = format("{} {}", tensors, more);
  table.forward(fields + offsets("int64", {"q", "k", "v", "o", "stats"}));
  table.backward(fields + offsets("int32", {"q", "k", "v", "o", "stats", "do", "dq", "dk", "dv"}));
  table.forward(fields + offsets("int32", {"q", "o"}));
  // As PyTorch's varlen_attn: lengths and offsets both count tokens.
  const std::string tokens =
      format("{0} q_cumulative=int32 k_cumulative=int64 multiplier=q={1},k={2},v={2},o={1},stats=4",
             fields, 4 * size, 2 * size);
  table.forward(tokens + offsets("int32", {"q", "k", "v", "o", "stats"}));
  table.backward(format("{0},dq={1},dk={2}", tokens, 4 * size, size) +
                 offsets("int64", {"q", "k", "v", "o", "stats", "do", "dq", "dk", "dv"}));
}

// `q` and `k` are the extents of one sample's queries and of one page.
std::string paged(std::string_view type, std::string_view q, std::string_view k, int entries) {
  return format("q={0}:5x{1} k={0}:23x{2} k_pages=int32:5x1x{3}x1 v_pages=int32:5x1x{3}x1{4}", type,
                q, k, entries, kPadded);
}

// Every option once, around `queries` x `keys` scores.
void add_options(Table& table, std::string_view type, int queries, int keys, int size) {
  const std::string two = sized(type, queries, keys, size, 2);
  const std::string five = sized(type, queries, keys, size, 5) + kPadded;
  const auto scores = [&](std::string_view name, std::string_view its_type,
                          std::string_view heads) {
    return format(" {}={}:{}x{}x{}", name, its_type, heads, queries, keys);
  };
  for (const char* window :
       {" right=0", " right=0 bottom_right=1", " left=20 right=0", " left=9 right=70",
        " left=33 right=3 bottom_right=1", " left=5", " left=-3 right=9", " left=2 right=-2"}) {
    table.both(two + window);
  }
  table.both(five).both(five, Data::kNonFinite).both(five + " left=30 right=0 bottom_right=1");
  for (const char* band :
       {"", " right=0", " left=30 right=3 bottom_right=1", " right=0 keep=0.5"}) {
    table.both(five + band, Data::kFewInfinities);
  }
  table.backward(five + scores("bias", type, "5x2") + scores("dbias", type, "5x2") + " right=5",
                 Data::kFewInfinities);
  table.both(two + " device_scale=1 right=0");
  table.both(format("q={0}:2x6x{1}x{3} k={0}:2x2x{2}x{3} right=0", type, queries, keys, size));
  table.both(
      format("q={0}:1x6x{1}x{3} k={0}:1x3x{2}x{3} v={0}:1x2x{2}x{3}", type, queries, keys, size));
  table.both(interleaved("q", type, 2, 3, queries, size) +
             interleaved("k", type, 2, 1, keys, size));
  table.backward(two + interleaved("do", type, 2, 2, queries, size));
  for (const char* strides : {"0x0x0x1", "0x0x0x0"}) {
    table.backward(format("{} do={}:2x2x{}x{}:{}", two, type, queries, size, strides));
  }
  add_ragged(table, type, queries, keys, size, "");
  add_ragged(table, type, queries, keys, size, "right=0 bottom_right=1");
  table.forward(five + " sink=1 right=0 bottom_right=1");
  table.forward(five + " log2_stats=1 k_cumulative=int32 left=30 right=0 bottom_right=1");
  table.forward(two + " log2_stats=1 sink=1");
  table.forward(format("{0} max=fp32:2x2x{1}x1 sum=fp32:2x2x{1}x1 sink=1", two, queries));
  table.add(parse_problem("attention fwd " + two));

  table.both(two + scores("bias", type, "2x1"), Data::kMasked);
  table.both(five + scores("bias", type, "5x2"), Data::kNonFinite);
  table.both(format("{} bias={}:2x1x1x{} right=0", two, type, keys));
  for (const char* heads : {"2x2", "1x2", "2x1"}) {
    table.backward(two + scores("bias", type, heads) + scores("dbias", type, heads) + " right=5");
  }
  table.backward(five + scores("bias", type, "1x1") + scores("dbias", type, "1x1"));
  table.backward(format("{0} bias={1}:2x1x1x{2} dbias={1}:2x1x1x{2}", two, type, keys));
  table.both(five + " keep=0.75 device_seed=int64 device_offset=int32 right=0");
  table.both(two + " keep=0.9");
}

// Each of these needs kernels of its own.
void add_rare_options(Table& table, std::string_view type, int queries, int keys, int size) {
  const std::string two = sized(type, queries, keys, size, 2);
  table.both(two + " alibi=1 right=0");
  table.both(format("{} bias=fp32:2x1x{}x{}@4", two, queries, keys));
  table.both(format("{} mask=fp32:1x2x{}x{}", two, queries, keys));
  table.forward(format("{} mask=int8:2x1x1x{} device_dropout_scale=1", two, keys));
  table.backward(
      format("{0} bias=fp32:1x2x{1}x{2}:0x{3}x1x{1} dbias=fp32:1x2x{1}x{2} alibi=1 keep=0.5", two,
             queries, keys, queries * keys));
  table.forward(paged(type, format("4x{}x{}", queries, size), format("2x16x{}", size), keys / 16));
  table.forward(paged(type, format("2x{}x{}", queries, size), format("2x1x{}", size), keys) +
                " right=0 bottom_right=1 ragged=k_pages=int32,v_pages=int32");
  table.forward(
      format("q={0}:5x2x{1}x{3} k={0}:5x1x{2}x{3} v={0}:9x2x64x{3} v_pages=int32:5x1x9x1{4}", type,
             queries, keys, size, kPadded));
}

// The inputs on which NVIDIA's library has given NaN, and their relatives.
void add_hard_cases(Table& table) {
  table.backward("q=bf16:1x1x704x64 bias=bf16:1x1x704x704", Data::kLargeMean);
  table.both(sized("bf16", 1, 128, 64), Data::kLargeMean);
  table.both(sized("bf16", 70, 131, 64), Data::kLargeMean);
  table.both(sized("bf16", 70, 131, 64) + " bias=bf16:1x1x70x131", Data::kMasked);
  table.both(sized("bf16", 70, 131, 64) + " bias=bf16:1x1x70x131", Data::kConstant);
}

Cases general_cases() {
  Table table;
  add_options(table, "fp32", 37, 45, 12);
  add_rare_options(table, "fp32", 19, 48, 12);
  table.both(sized("fp64", 33, 65, 5) + " right=0").both(sized("fp16", 5, 3, 1));
  table.both("q=fp32:1x1x3x130 v=fp32:1x1x3x257").both(sized("bf16", 1, 1, 264));
  table.backward(sized("fp32", 9, 40, 12) + " bias=fp32:1x1x9x1 dbias=fp32:1x2x9x1");
  table.forward("q=bf16:1x2x260x8 k=bf16:1x2x1100x8 block_mask=uint8:1x2x3x2");
  for (const char* pass : {"fwd", "bwd"}) {
    const Case test{parse_problem(format("attention {} {}", pass, sized("fp16", 20, 35, 16, 2)))};
    table.add(changed(test, with_gaps).problem).add(changed(test, misaligned).problem);
  }
  add_hard_cases(table);
  return table.cases;
}

// Below, on and above the edges of tiles of 64, 128 and 192, and enough tiles to wrap every ring.
Cases edge_cases() {
  Table table;
  for (const int size : {64, 128}) {
    for (const auto& [queries, keys] : std::vector<std::array<int, 2>>{{1, 1},
                                                                       {33, 2},
                                                                       {63, 65},
                                                                       {64, 64},
                                                                       {65, 127},
                                                                       {128, 128},
                                                                       {129, 63},
                                                                       {127, 129},
                                                                       {193, 191},
                                                                       {192, 257},
                                                                       {256, 31},
                                                                       {40, 900},
                                                                       {770, 177},
                                                                       {520, 520}}) {
      const std::string fields = sized("fp16", queries, keys, size);
      table.both(fields).both(fields + " right=0");
    }
    table.both(sized("fp16", 300, 700, size) + " left=200 right=0 bottom_right=1");
    table.both(sized("fp16", 600, 300, size) + " right=0 bottom_right=1");
    table.both(format("q=bf16:9x16x130x{} right=0", size));
    table.steep(sized("fp16", 200, 330, size)).steep(sized("bf16", 260, 260, size) + " right=0");
  }
  return table.cases;
}

Cases head_size_cases() {
  Table table;
  for (const int size : {8, 24, 40, 56, 80, 96, 120, 160, 192, 216, 256}) {
    table.both(sized(size % 16 == 0 ? "fp16" : "bf16", 150, 201, size) + " right=60");
  }
  table.steep(sized("fp16", 257, 130, 256));
  table.both(sized("bf16", 140, 140, 192) + " v=bf16:1x2x140x128 right=0");
  table.both(sized("fp16", 70, 100, 32) + " v=fp16:1x2x100x104");
  return table.cases;
}

Cases option_cases() {
  Table table;
  add_options(table, "fp16", 150, 203, 64);
  add_ragged(table, "fp16", 200, 300, 128, "right=0");
  table.both("q=fp16:5x4x140x128 k=fp16:5x1x270x128 bias=fp16:5x1x140x270 keep=0.9" +
             std::string(kPadded));
  return table.cases;
}

Cases rare_option_cases() {
  Table table;
  add_rare_options(table, "fp16", 150, 208, 64);
  table.backward(sized("fp16", 70, 90, 64) + " bias=fp16:1x2x70x1 dbias=fp16:1x2x70x1");
  table.forward("q=fp16:2x2x300x64 k=fp16:2x2x1100x64 block_mask=uint8:2x2x3x2");
  return table.cases;
}

Cases decoding_cases() {
  Table table;
  for (const int keys : {1, 31, 64, 65, 1000, 5000}) {
    table.forward(format("q=fp16:1x8x1x128 k=fp16:1x2x{}x128", keys));
  }
  for (const char* q : {"16x1", "6x3", "34x1", "16x9", "2x32"}) {
    table.forward(format("q=fp16:5x{}x64 k=fp16:5x2x700x64 right=0 bottom_right=1{}", q, kPadded),
                  Data::kNonFinite);
  }
  table.forward(
      "q=fp16:2x12x2x64 k=fp16:2x2x900x64 v=fp16:2x3x900x64 left=300 bottom_right=1 sink=1");
  table.forward("q=fp16:2x8x3x64 k=fp16:2x2x500x64 bias=fp16:1x8x3x500 alibi=1", Data::kMasked);
  for (const char* q : {"16x1", "16x9"}) {
    table.forward(
        format("q=fp16:5x{}x64 k=fp16:5x8x150x64 left=20 right=0 bottom_right=1{}", q, kPadded),
        Data::kFewInfinities);
  }
  table.forward("q=bf16:40x16x1x256 k=bf16:40x16x70x256")
      .forward("q=bf16:1x4x1x40 k=bf16:1x1x600x40");
  table.forward(paged("bf16", "8x1x128", "2x16x128", 40))
      .forward(paged("bf16", "8x2x128", "2x256x128", 3));
  add_ragged(table, "fp16", 4, 400, 64, "right=0 bottom_right=1");
  return table.cases;
}

// No flash kernel takes these.
Cases staged_cases() {
  Table table;
  table.forward(sized("bf16", 130, 201, 512))
      .forward(sized("fp16", 130, 201, 36) + " log2_stats=1");
  table.add(parse_problem("attention fwd " + sized("fp16", 64, 256, 512, 2)));
  table.forward("q=fp16:2x6x70x264 k=fp16:2x3x90x264 v=fp16:2x2x90x40 device_scale=1");
  table.forward(sized("fp32", 150, 140, 64) + " max=fp32:1x2x150x1 sum=fp32:1x2x150x1");
  for (const Data data : {Data::kMasked, Data::kConstant, Data::kLargeMean})
    table.forward(sized("bf16", 80, 100, 320) + " bias=bf16:1x1x80x100", data);
  for (const Data data : {Data::kOutliers, Data::kFewInfinities})
    table.forward(sized("fp16", 80, 100, 320), data);
  return table.cases;
}

Cases small_cases() {
  Table table;
  table.both(sized("fp16", 70, 131, 64, 2) + " right=0" + kPadded);
  table.both(sized("fp16", 70, 131, 64, 2) + " right=0", Data::kFewInfinities);
  table.backward(sized("fp16", 40, 70, 40) + " bias=fp16:1x1x40x70 dbias=fp16:1x1x40x70");
  table.forward(paged("fp16", "4x1x64", "2x16x64", 20));
  // Hopper's backward pass in one, two and three sweeps. Each has eight works, so that a block
  // reuses every stage with GLASSDNN_MULTIPROCESSORS=2.
  table.both(sized("fp16", 20, 70, 128, 4));
  table.both(sized("fp16", 70, 70, 64, 4) + " bias=fp16:1x1x70x70");
  table.both(sized("fp16", 20, 20, 256, 4));
  table.forward(sized("fp16", 40, 70, 512));
  return table.cases;
}

class StagesOnCpu : public testing::TestWithParam<Case> {};

TEST_P(StagesOnCpu, AreRight) { expect_stages_right(GetParam()); }

GLASSDNN_RUN_CASES(Attention, Cpu, general_cases);
GLASSDNN_RUN_CASES(Attention, Gpu, general_cases);
GLASSDNN_RUN_CASES(AttentionEdges, Gpu, edge_cases);
GLASSDNN_RUN_CASES(AttentionHeadSizes, Gpu, head_size_cases);
GLASSDNN_RUN_CASES(AttentionOptions, Gpu, option_cases);
GLASSDNN_RUN_CASES(AttentionRareOptions, Gpu, rare_option_cases);
GLASSDNN_RUN_CASES(AttentionDecoding, Gpu, decoding_cases);
GLASSDNN_RUN_CASES(AttentionStaged, Gpu, staged_cases);
GLASSDNN_RUN_CASES(AttentionStaged, StagesOnCpu, staged_cases);
GLASSDNN_RUN_CASES(SmallAttention, Gpu, small_cases);

}  // namespace
}  // namespace glassdnn::tests
