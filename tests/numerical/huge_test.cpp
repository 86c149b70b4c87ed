// Tensors of more than 2^31 elements, on the GPU. Their images repeat with a short period, so the
// reference computes one period. Its length is odd, so an offset that wraps finds other values.

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/math.h"
#include "tests/support/comparison.h"
#include "tests/support/libraries.h"
#include "tests/support/sample.h"

namespace glassdnn::tests {
namespace {

constexpr int64_t kPeriod = 3;

// The batch, or the depth of a single channels-last volume.
int outermost_axis(const Tensor& tensor) {
  return static_cast<int>(std::ranges::max_element(tensor.strides()) - tensor.strides().begin());
}

// Filters and parameters have other outermost extents than kPeriod here.
bool is_batched(const Tensor& tensor) { return tensor.dim(outermost_axis(tensor)) == kPeriod; }

Problem repeated(const Problem& period, int64_t periods) {
  const auto grow = [&](const Tensor& tensor) {
    Dims dims = tensor.dims();
    if (is_batched(tensor)) dims[outermost_axis(tensor)] *= periods;
    return Tensor(tensor.type(), dims, tensor.strides(), tensor.alignment());
  };
  return runner::with_tensors(period, grow);
}

class HugeTrial {
 public:
  explicit HugeTrial(const Case& period) : period_(period), sample_(period, Numbers::kIntegers) {
    int64_t largest = 0;
    for (const Use& operand : operands_) largest = std::max(largest, operand.tensor.elements());
    periods_ = ceil_div(int64_t{1} << 31, largest) + 1;
    for (const Use& operand : operands_) {
      memory_.emplace_back(true, operand.tensor.span_bytes() * copies_of(operand));
      arguments_.operands[operand.index] = memory_.back().data();
      if (operand.is_read()) {
        fill(memory_.back(), operand, laid_out(operand.tensor, sample_.inputs.at(operand.index)));
      } else if (is_total(operand)) {
        for (double& value : sample_.expected.at(operand.index)) value *= periods_;
      }
    }
  }

  Problem problem() const { return repeated(period_.problem, periods_); }

  void expect_right(const runner::Prepared& prepared, bool is_glassdnn) {
    const GuardedMemory workspace(true, prepared.workspace_bytes);
    arguments_.workspace = workspace.data();
    prepared.run(arguments_);
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Use& operand = operands_[i];
      if (!operand.is_written()) continue;
      const Values& expected = sample_.expected.at(operand.index);
      const double allowed =
          tolerance({problem()}, Numbers::kIntegers, operand, expected, is_glassdnn);
      // The start, the middle, and the end, which lies beyond element 2^31.
      const int64_t copies = copies_of(operand);
      const size_t bytes = operand.tensor.span_bytes();
      for (const int64_t copy : std::set<int64_t>{0, copies / 2, copies - 1}) {
        EXPECT_EQ(compare(operand.tensor, memory_[i].read(bytes, copy * bytes), expected, allowed),
                  "")
            << operand.name << " from image " << copy * kPeriod;
        memory_[i].write(Bytes(bytes, kPoison), copy * bytes);
      }
      EXPECT_EQ(memory_[i].damage(), "") << operand.name;
    }
    EXPECT_EQ(workspace.damage(), "");
  }

 private:
  int64_t copies_of(const Use& operand) const { return is_batched(operand.tensor) ? periods_ : 1; }

  // A sum over the batch, unlike batch norm's statistics, grows with it.
  static bool is_total(const Use& operand) {
    return !is_batched(operand.tensor) && !operand.name.starts_with("saved");
  }

  void fill(const GuardedMemory& memory, const Use& operand, const Bytes& contents) const {
    for (int64_t copy = 0; copy < copies_of(operand); ++copy) {
      memory.write(contents, copy * contents.size());
    }
  }

  Case period_;
  Uses operands_ = period_.operands();
  Sample sample_;
  int64_t periods_ = 0;
  std::vector<GuardedMemory> memory_;
  Arguments arguments_;
};

void expect_all_right(std::initializer_list<const char*> lines) {
  if (gpu_handle() == nullptr) GTEST_SKIP() << "No GPU.";
  const bool is_glassdnn = gpu_handle()->library().is_glassdnn();
  for (const char* line : lines) {
    Case period{parse_problem(line)};
    // The unbiased running variance depends on the batch size.
    if (std::holds_alternative<BatchNorm>(period.problem)) {
      period.null_operands = {BatchNorm::kRunningMean, BatchNorm::kRunningVariance};
    }
    try {
      HugeTrial trial(period);
      SCOPED_TRACE(to_string(trial.problem()));
      const runner::Runner runner(*gpu_handle(), trial.problem(), period.scalars());
      std::set<int64_t> engines;
      for (const runner::Choice& choice : runner.choices()) {
        if (!engines.insert(choice.engine).second) continue;
        SCOPED_TRACE("candidate " + choice.label());
        trial.expect_right(choice.prepare(), is_glassdnn);
        if (!is_glassdnn) break;
      }
    } catch (const Error& error) {
      if (error.status() == Status::kDeviceAllocationFailed) GTEST_SKIP() << error.what();
      EXPECT_FALSE(is_glassdnn) << line << ": " << error.what();
    }
  }
}

// Many cases are one test, so that shards do not hold their memory at the same time.
TEST(HugeGpu, TensorsOfMoreThanTwoBillionElements) {
  expect_all_right({
      "conv fwd x=bf16:3x16x1x128x144:nhwc w=bf16:16x16x1x3x3:nhwc pad=0x1x1",
      "conv fwd x=bf16:1x16x3x128x144:nhwc w=bf16:16x16x1x3x3:nhwc pad=0x1x1",
      "conv dgrad x=bf16:3x64x72x72:nhwc w=bf16:8x64x3x3:nhwc stride=2x2 pad=1x1",
      "conv wgrad x=bf16:3x64x72x72:nhwc w=bf16:8x64x1x1:nhwc stride=2x2",
      "batch_norm train x=fp16:3x32x100x100",
      "batch_norm bwd x=bf16:3x32x100x100:nhwc",
  });
}

// Their channels-last copies would take 4 GB.
TEST(HugeGpu, ConvolutionsInSlabs) {
  expect_all_right({
      "conv fwd x=bf16:3x64x72x72 w=bf16:8x64x3x3 stride=2x2 pad=1x1",
      "conv wgrad x=bf16:3x64x72x72 w=bf16:8x64x3x3 stride=2x2 pad=1x1",
  });
}

// Only one side is huge at a time, to save memory.
TEST(HugeGpu, Attention) {
  expect_all_right({
      "attention fwd q=fp16:3x16x250x64 k=fp16:3x2x9x64 stats=fp32:3x16x250x1",
      "attention bwd q=fp16:3x16x250x64 k=fp16:3x2x9x64",
      "attention fwd q=fp16:3x16x2x64 k=fp16:3x16x250x64",
      "attention bwd q=fp16:3x16x2x64 k=fp16:3x16x250x64",
  });
}

TEST(HugeGpu, CausalConvolution) {
  expect_all_right({
      "causal_conv fwd x=bf16:3x64x4001 w=bf16:1x64x4",
      "causal_conv fwd x=bf16:3x64x4001:nhwc w=bf16:1x64x4:nhwc",
      "causal_conv fwd x=bf16:3x32x3x4000 w=bf16:1x32x7 projection=bf16:1x32x3x3",
  });
}

TEST(ClassicHugeGpu, MapsAndReductions) {
  expect_all_right({
      "activation fwd x=fp16:3x32x100x100 act=relu",
      "transform x=int8:3x32x100x100 y=int8:3x32x100x100:nhwc",
      "reduction max x=fp16:3x32x100x100 y=fp16:3x32x1x1 indices=1",
      "softmax fwd x=bf16:3x21x128x128",
  });
}

TEST(ClassicHugeGpu, Windows) {
  expect_all_right({
      "pooling fwd x=fp16:3x32x100x100 window=3x3 stride=2x2 pad=1x1",
      "pooling bwd x=fp16:3x32x100x100:nhwc window=3x3 stride=2x2 pad=1x1",
      "pooling fwd x=fp16:3x1x32x512 window=2x2 mode=average",
      "pooling bwd x=fp16:3x1x32x512 window=2x2 mode=average",
      "lrn fwd x=fp16:3x32x100x100 strength=2",
  });
}

}  // namespace
}  // namespace glassdnn::tests
