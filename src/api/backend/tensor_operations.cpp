// Matrix products, reductions, and the operations that only move elements.

#include "api/backend/operation.h"
#include "api/data_types.h"

namespace glassdnn::api::backend {
namespace {

struct Product final : State {
  static constexpr const Kind* kKind = &kMatmulKind;

  cudnnDataType_t precision = CUDNN_DATA_FLOAT;
  double padding = 0;
};

constexpr std::array kProductAttributes{
    required<&Product::precision>(GLASSDNN_ATTR(MATMUL_COMP_TYPE)),
    optional<&Product::padding>(GLASSDNN_ATTR(MATMUL_PADDING_VALUE)),
};

struct Multiply final : Operation {
  Ref<Product> product;
  TensorRef a, b, c, m_override, n_override, k_override;
  int64_t irregular_batches = 0;

  graph::Node node() const override {
    if (irregular_batches != 0) {
      fail(Status::kNotSupported, "a product of {} irregularly strided batches is not supported",
           irregular_batches);
    }
    return graph::MatmulNode{.a = value_of(a),
                             .b = value_of(b),
                             .c = value_of(c),
                             .m_override = value_of(m_override),
                             .n_override = value_of(n_override),
                             .k_override = value_of(k_override),
                             .padding = product->padding,
                             .precision = graph_type("the matrix product", product->precision)};
  }
};

constexpr std::array kMultiplyAttributes{
    required<&Multiply::product>(GLASSDNN_ATTR(OPERATION_MATMUL_DESC)),
    required<&Multiply::a>(GLASSDNN_ATTR(OPERATION_MATMUL_ADESC)),
    required<&Multiply::b>(GLASSDNN_ATTR(OPERATION_MATMUL_BDESC)),
    required<&Multiply::c>(GLASSDNN_ATTR(OPERATION_MATMUL_CDESC)),
    optional<&Multiply::m_override>(GLASSDNN_ATTR(OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC)),
    optional<&Multiply::n_override>(GLASSDNN_ATTR(OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC)),
    optional<&Multiply::k_override>(GLASSDNN_ATTR(OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC)),
    optional<&Multiply::irregular_batches>(
        GLASSDNN_ATTR(OPERATION_MATMUL_IRREGULARLY_STRIDED_BATCH_COUNT)),
};

struct Combination final : State {
  static constexpr const Kind* kKind = &kReductionKind;

  cudnnReduceTensorOp_t operation = CUDNN_REDUCE_TENSOR_ADD;
  cudnnDataType_t precision = CUDNN_DATA_FLOAT;
  bool is_deterministic = false;  // Ours all are.
};

constexpr std::array kCombinationAttributes{
    required<&Combination::operation>(GLASSDNN_ATTR(REDUCTION_OPERATOR)),
    required<&Combination::precision>(GLASSDNN_ATTR(REDUCTION_COMP_TYPE)),
    optional<&Combination::is_deterministic>(GLASSDNN_ATTR(REDUCTION_IS_DETERMINISTIC)),
};

struct Reduce final : Operation {
  Ref<Combination> combination;
  std::vector<TensorRef> x, y;  // Several are for a reducer subgraph.
  TensorRef group_offsets;

  graph::Node node() const override {
    refuse_declined_attribute("reducer subgraphs");
    GLASSDNN_REQUIRE(x.size() == 1 && y.size() == 1,
                     "a reduction takes one x and one y, not {} and {}", x.size(), y.size());
    GLASSDNN_REQUIRE(combination, "CUDNN_ATTR_OPERATION_REDUCTION_DESC is not set");
    const auto operation = static_cast<Reduction::Operation>(combination->operation);
    const DataType precision = graph_type("the reduction", combination->precision);
    if (!group_offsets)
      return graph::ReductionNode{operation, x[0]->value(), y[0]->value(), precision};
    return graph::GroupedReductionNode{operation, x[0]->value(), group_offsets->value(),
                                       y[0]->value(), precision};
  }
};

constexpr std::array kReduceAttributes{
    optional<&Reduce::combination>(GLASSDNN_ATTR(OPERATION_REDUCTION_DESC)),
    required<&Reduce::x>(GLASSDNN_ATTR(OPERATION_REDUCTION_XDESC)),
    required<&Reduce::y>(GLASSDNN_ATTR(OPERATION_REDUCTION_YDESC)),
    optional<&Reduce::group_offsets>(GLASSDNN_ATTR(OPERATION_REDUCTION_GROUP_OFFSET_DESC)),
    declined(GLASSDNN_ATTR(OPERATION_REDUCTION_DIMS)),
    declined(GLASSDNN_ATTR(OPERATION_REDUCTION_IDENTITY_VALUES)),
    declined(GLASSDNN_ATTR(OPERATION_REDUCTION_IDENTITY_VALUE_TYPES)),
    declined(GLASSDNN_ATTR(OPERATION_REDUCTION_SUBGRAPH)),
    declined(GLASSDNN_ATTR(OPERATION_REDUCTION_SUBGRAPH_LHS_UIDS)),
    declined(GLASSDNN_ATTR(OPERATION_REDUCTION_SUBGRAPH_RHS_UIDS)),
    declined(GLASSDNN_ATTR(OPERATION_REDUCTION_SUBGRAPH_OUTPUT_UIDS)),
    declined(GLASSDNN_ATTR(OPERATION_REDUCTION_SUBGRAPH_COMPUTE_TYPES)),
};

struct Reshape final : Operation {
  TensorRef x, y;
  cudnnBackendReshapeMode_t mode = CUDNN_RESHAPE_VIEW_ONLY;

  graph::Node node() const override {
    return graph::ReshapeNode{x->value(), y->value(), mode == CUDNN_RESHAPE_LOGICAL};
  }
};

constexpr std::array kReshapeAttributes{
    required<&Reshape::x>(GLASSDNN_ATTR(OPERATION_RESHAPE_XDESC)),
    required<&Reshape::y>(GLASSDNN_ATTR(OPERATION_RESHAPE_YDESC)),
    optional<&Reshape::mode>(GLASSDNN_ATTR(OPERATION_RESHAPE_MODE)),
};

struct Transpose final : Operation {
  TensorRef x, y;
  Dims permutation;

  graph::Node node() const override {
    return graph::TransposeNode{x->value(), y->value(), permutation};
  }
};

constexpr std::array kTransposeAttributes{
    required<&Transpose::x>(GLASSDNN_ATTR(OPERATION_TRANSPOSE_XDESC)),
    required<&Transpose::y>(GLASSDNN_ATTR(OPERATION_TRANSPOSE_YDESC)),
    required<&Transpose::permutation>(GLASSDNN_ATTR(OPERATION_TRANSPOSE_PERMUTATION)),
};

struct Slice final : Operation {
  TensorRef x, y;
  Dims start, limit, step;

  graph::Node node() const override {
    return graph::SliceNode{x->value(), y->value(), start, limit,
                            step.empty() ? Dims::filled(start.size(), 1) : step};
  }
};

constexpr std::array kSliceAttributes{
    required<&Slice::x>(GLASSDNN_ATTR(OPERATION_SLICE_XDESC)),
    required<&Slice::y>(GLASSDNN_ATTR(OPERATION_SLICE_YDESC)),
    required<&Slice::start>(GLASSDNN_ATTR(OPERATION_SLICE_START_INDICES)),
    required<&Slice::limit>(GLASSDNN_ATTR(OPERATION_SLICE_LIMIT_INDICES)),
    optional<&Slice::step>(GLASSDNN_ATTR(OPERATION_SLICE_STRIDES)),
};

struct Concat final : Operation {
  std::vector<TensorRef> inputs;
  TensorRef y;
  int64_t axis = 0;
  int64_t in_place = -1;  // An input that is already in its place is copied onto itself.

  graph::Node node() const override {
    GLASSDNN_REQUIRE(axis >= 0 && axis < kMaxRank, "the concatenation's axis is {}", axis);
    graph::ConcatNode node{.y = y->value(), .axis = static_cast<int>(axis)};
    for (const TensorRef& input : inputs) node.inputs.push_back(input->value());
    return node;
  }
};

constexpr std::array kConcatAttributes{
    required<&Concat::inputs>(GLASSDNN_ATTR(OPERATION_CONCAT_INPUT_DESCS)),
    required<&Concat::y>(GLASSDNN_ATTR(OPERATION_CONCAT_OUTPUT_DESC)),
    required<&Concat::axis>(GLASSDNN_ATTR(OPERATION_CONCAT_AXIS)),
    optional<&Concat::in_place>(GLASSDNN_ATTR(OPERATION_CONCAT_INPLACE_INDEX)),
};

struct LoadPages final : Operation {
  TensorRef container, table, lengths, y;

  // The result's strides say which of its last two axes runs along a key.
  bool transposes() const {
    return y->dims.size() == 4 && container->dims.size() == 4 && y->strides[2] == 1 &&
           y->dims[2] == container->dims[3];
  }
  graph::Node node() const override {
    return graph::PagedLoadNode{container->value(), table->value(), lengths->value(), y->value(),
                                transposes()};
  }
};

constexpr std::array kLoadAttributes{
    required<&LoadPages::container>(GLASSDNN_ATTR(OPERATION_PAGED_CACHE_LOAD_CONTAINER_DESC)),
    required<&LoadPages::table>(GLASSDNN_ATTR(OPERATION_PAGED_CACHE_LOAD_PAGE_TABLE_DESC)),
    required<&LoadPages::lengths>(GLASSDNN_ATTR(OPERATION_PAGED_CACHE_LOAD_SEQUENCE_DESC)),
    required<&LoadPages::y>(GLASSDNN_ATTR(OPERATION_PAGED_CACHE_LOAD_YDESC)),
};

}  // namespace

constexpr Kind kMatmulKind = kind_of<Product>(GLASSDNN_KIND(MATMUL), kProductAttributes);
constexpr Kind kMatmulOperationKind =
    kind_of<Multiply>(GLASSDNN_KIND(OPERATION_MATMUL), kMultiplyAttributes);
constexpr Kind kReductionKind =
    kind_of<Combination>(GLASSDNN_KIND(REDUCTION), kCombinationAttributes);
constexpr Kind kReductionOperationKind =
    kind_of<Reduce>(GLASSDNN_KIND(OPERATION_REDUCTION), kReduceAttributes);
constexpr Kind kReshapeKind =
    kind_of<Reshape>(GLASSDNN_KIND(OPERATION_RESHAPE), kReshapeAttributes);
constexpr Kind kConcatKind = kind_of<Concat>(GLASSDNN_KIND(OPERATION_CONCAT), kConcatAttributes);
constexpr Kind kPagedLoadKind =
    kind_of<LoadPages>(GLASSDNN_KIND(OPERATION_PAGED_CACHE_LOAD), kLoadAttributes);
constexpr Kind kTransposeKind =
    kind_of<Transpose>(GLASSDNN_KIND(OPERATION_TRANSPOSE), kTransposeAttributes);
constexpr Kind kSliceKind = kind_of<Slice>(GLASSDNN_KIND(OPERATION_SLICE), kSliceAttributes);

}  // namespace glassdnn::api::backend
