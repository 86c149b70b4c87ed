// The limits of the backend API. Other misuse is tested beside what it misuses, and by tests/fuzz.

#include "tests/api/backend_client.h"

namespace glassdnn::tests {
namespace {

constexpr int64_t kMostOperations = 2048;

Descriptor numbered(int64_t uid, bool is_virtual) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, uid)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {1, 1, 2})
      .set(CUDNN_ATTR_TENSOR_STRIDES, {2, 2, 1})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{4})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual);
}

class Limits : public testing::Test {
  void SetUp() override { OURS_ONLY("the limits are our own"); }
};

// The counts are far beyond the arrays, so reading before refusing would crash.
TEST_F(Limits, ListsAreRefusedBeforeTheyAreRead) {
  const auto set = [](cudnnBackendDescriptorType_t kind, cudnnBackendAttributeName_t name,
                      cudnnBackendAttributeType_t type, int64_t count) {
    const int64_t element = 0;
    return cudnnBackendSetAttribute(Descriptor(kind).raw(), name, type, count, &element);
  };
  EXPECT_FAILS(set(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, CUDNN_ATTR_OPERATIONGRAPH_OPS,
                   CUDNN_TYPE_BACKEND_DESCRIPTOR, kMostOperations + 1),
               BAD_PARAM_OUT_OF_BOUND, "at most 2048", "2049");
  EXPECT_FAILS(set(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS,
                   CUDNN_TYPE_INT64, INT64_MAX),
               BAD_PARAM_OUT_OF_BOUND, "at most 16384");
  EXPECT_FAILS(set(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                   CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, (16 << 20) + 1),
               BAD_PARAM_OUT_OF_BOUND, "at most 16777216");
  EXPECT_FAILS(
      set(CUDNN_BACKEND_TENSOR_DESCRIPTOR, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 9),
      BAD_PARAM, "1 to 8", "9");
}

TEST_F(Limits, AFractionsDenominatorIsPositiveAndFits32Bits) {
  for (const int64_t denominator : {INT64_MIN, int64_t{0}, INT64_MAX}) {
    const cudnnFraction_t stride{1, denominator};
    EXPECT_FAILS(
        cudnnBackendSetAttribute(Descriptor(CUDNN_BACKEND_RESAMPLE_DESCRIPTOR).raw(),
                                 CUDNN_ATTR_RESAMPLE_STRIDES, CUDNN_TYPE_FRACTION, 1, &stride),
        BAD_PARAM, "STRIDES has the element 1/");
  }
}

TEST_F(Limits, RaggedOffsetsDoNotNest) {
  const auto ragged = [](int64_t uid, const Descriptor& offsets) {
    return numbered(uid, false).refer(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC, {offsets});
  };
  const Descriptor once = ragged(1, numbered(0, false).finalized()).finalized();
  EXPECT_FAILS(ragged(2, once).finalize(), BAD_PARAM, "tensor 2", "ragged themselves");
}

TEST_F(Limits, TheLargestGraphRuns) {
  std::vector<Descriptor> operations;
  for (int64_t step = kMostOperations; step > 0; --step) {
    operations.push_back(
        pointwise(function(CUDNN_POINTWISE_ADD),
                  {numbered(step, step > 1), numbered('b' << 16, false),
                   numbered(step == kMostOperations ? 0 : step + 1, step < kMostOperations)}));
  }
  const Handle handle;
  const Descriptor plan = plan_of(configs_of(graph_of(operations, handle)).at(0)).finalized();
  const Buffer x({3, 4}), b({1, -2}), y({0, 0});
  const Buffer workspace = Buffer::of_bytes(plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
  EXPECT_OK(cudnnBackendExecute(
      handle, plan.raw(), pack_of({1, 'b' << 16, 0}, {x, b, y}, workspace).finalized().raw()));
  EXPECT_EQ(y.read(), (Values{3 + kMostOperations, 4 - 2 * kMostOperations}));
}

}  // namespace
}  // namespace glassdnn::tests
