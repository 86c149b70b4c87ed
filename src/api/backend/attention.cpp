// Attention as one operation, and the operations that go with it: softmax, band masks and RoPE.

#include <algorithm>

#include "api/backend/operation.h"
#include "api/backend/selection.h"

namespace glassdnn::api::backend {
namespace {

struct NormalizeRows final : Operation {
  static constexpr const Kind* kKind = &kSoftmaxKind;

  TensorRef x, y, stats, max, sum, sink;
  bool log2_stats = false;

  graph::Node node() const override {
    return graph::SoftmaxNode{x->value(),    value_of(sink), y->value(), value_of(stats),
                              value_of(max), value_of(sum),  log2_stats};
  }
};

constexpr std::array kSoftmaxAttributes{
    required<&NormalizeRows::x>(GLASSDNN_ATTR(OPERATION_SOFTMAX_XDESC)),
    required<&NormalizeRows::y>(GLASSDNN_ATTR(OPERATION_SOFTMAX_YDESC)),
    optional<&NormalizeRows::stats>(GLASSDNN_ATTR(OPERATION_SOFTMAX_STATS_DESC)),
    optional<&NormalizeRows::max>(GLASSDNN_ATTR(OPERATION_SOFTMAX_MAX_DESC)),
    optional<&NormalizeRows::sum>(GLASSDNN_ATTR(OPERATION_SOFTMAX_SUM_EXP_DESC)),
    optional<&NormalizeRows::sink>(GLASSDNN_ATTR(OPERATION_SOFTMAX_SINK_DESC)),
    optional<&NormalizeRows::log2_stats>(GLASSDNN_ATTR(OPERATION_SOFTMAX_STATS_LOG2)),
};

struct MaskBand final : Operation {
  TensorRef x, fill, left, right, y, query_lengths, key_lengths, query_totals, key_totals;
  cudnnPointwiseMode_t comparison = CUDNN_POINTWISE_CMP_GE;

  graph::Node node() const override {
    return graph::BandMaskNode{.x = x->value(),
                               .fill = value_of(fill),
                               .left = value_of(left),
                               .right = value_of(right),
                               .y = y->value(),
                               .queries = {value_of(query_lengths), value_of(query_totals)},
                               .keys = {value_of(key_lengths), value_of(key_totals)},
                               .comparison = operator_of(comparison)};
  }
};

constexpr std::array kBandMaskAttributes{
    required<&MaskBand::x>(GLASSDNN_ATTR(OPERATION_DIAGONAL_BAND_MASK_XDESC)),
    required<&MaskBand::y>(GLASSDNN_ATTR(OPERATION_DIAGONAL_BAND_MASK_YDESC)),
    required<&MaskBand::comparison>(GLASSDNN_ATTR(OPERATION_DIAGONAL_BAND_MASK_COMPARISON_MODE)),
    optional<&MaskBand::fill>(GLASSDNN_ATTR(OPERATION_DIAGONAL_BAND_MASK_BDESC)),
    optional<&MaskBand::left>(GLASSDNN_ATTR(OPERATION_DIAGONAL_BAND_MASK_LEFT_BOUND_DESC)),
    optional<&MaskBand::right>(GLASSDNN_ATTR(OPERATION_DIAGONAL_BAND_MASK_SHIFT_RIGHT_BOUND_DESC)),
    optional<&MaskBand::query_lengths>(GLASSDNN_ATTR(OPERATION_DIAGONAL_BAND_MASK_SEQ_LEN_QDESC)),
    optional<&MaskBand::key_lengths>(GLASSDNN_ATTR(OPERATION_DIAGONAL_BAND_MASK_SEQ_LEN_KVDESC)),
    optional<&MaskBand::query_totals>(GLASSDNN_ATTR(OPERATION_DIAGONAL_BAND_MASK_CU_SEQ_LEN_QDESC)),
    optional<&MaskBand::key_totals>(GLASSDNN_ATTR(OPERATION_DIAGONAL_BAND_MASK_CU_SEQ_LEN_KVDESC)),
};

struct Rotate final : Operation {
  TensorRef x, angles, y;
  double scale = 1;
  int64_t width = 0;  // 0 stands for whole rows.

  graph::Node node() const override {
    return graph::RopeNode{kind == &kRopeForwardKind ? Direction::kForward : Direction::kBackward,
                           x->value(),
                           angles->value(),
                           y->value(),
                           scale,
                           width == 0 ? x->dims[x->dims.size() - 1] : width};
  }
};

constexpr std::array kRopeForwardAttributes{
    required<&Rotate::x>(GLASSDNN_ATTR(OPERATION_ROPE_FWD_XDESC)),
    required<&Rotate::y>(GLASSDNN_ATTR(OPERATION_ROPE_FWD_YDESC)),
    required<&Rotate::angles>(GLASSDNN_ATTR(OPERATION_ROPE_FWD_FREQSDESC)),
    optional<&Rotate::scale>(GLASSDNN_ATTR(OPERATION_ROPE_FWD_OUTPUT_SCALE)),
    optional<&Rotate::width>(GLASSDNN_ATTR(OPERATION_ROPE_FWD_ROPE_DIM)),
};

constexpr std::array kRopeBackwardAttributes{
    required<&Rotate::x>(GLASSDNN_ATTR(OPERATION_ROPE_BWD_DYDESC)),
    required<&Rotate::y>(GLASSDNN_ATTR(OPERATION_ROPE_BWD_DXDESC)),
    required<&Rotate::angles>(GLASSDNN_ATTR(OPERATION_ROPE_BWD_FREQSDESC)),
    optional<&Rotate::scale>(GLASSDNN_ATTR(OPERATION_ROPE_BWD_OUTPUT_SCALE)),
    optional<&Rotate::width>(GLASSDNN_ATTR(OPERATION_ROPE_BWD_ROPE_DIM)),
};

struct Attend final : Operation {
  TensorRef q, k, v, o, stats, scale, query_lengths, key_lengths, query_totals, key_totals;
  Ref<GraphState> subgraph;
  int64_t scores_uid = 0, modified_uid = 0;
  double dropout = 0;
  TensorRef seed, offset;
  Ref<NormalizeRows> softmax;
  TensorRef block_mask, k_pages, v_pages, mask_dump;
  TensorRef d_o, dq, dk, dv, dbias, sink, dsink;
  // Hints. Sums are always in fp32 or wider, and no workspace depends on the totals.
  cudnnDataType_t precision = CUDNN_DATA_FLOAT;
  bool unfuses_fma = false;
  int64_t total_queries = 0, total_keys = 0;

  graph::Node node() const override {
    refuse_declined_attribute("FP8 types");
    graph::SdpaNode node{
        .direction = kind == &kSdpaForwardKind ? Direction::kForward : Direction::kBackward,
        .q = value_of(q),
        .k = value_of(k),
        .v = value_of(v),
        .o = value_of(o),
        .stats = value_of(stats),
        .scale = value_of(scale),
        .sink = value_of(sink),
        .queries = {value_of(query_lengths), value_of(query_totals)},
        .keys = {value_of(key_lengths), value_of(key_totals)},
        // In fp32, as the front end has it in a backward pass that it spells out.
        .keep = 1 - static_cast<float>(dropout),
        .seed = value_of(seed),
        .offset = value_of(offset),
        .block_mask = value_of(block_mask),
        .k_pages = value_of(k_pages),
        .v_pages = value_of(v_pages),
        .mask_dump = value_of(mask_dump),
        .d_o = value_of(d_o),
        .dq = value_of(dq),
        .dk = value_of(dk),
        .dv = value_of(dv),
        .dbias = value_of(dbias),
        .dsink = value_of(dsink)};
    if (softmax) take_softmax(node);
    if (subgraph) take_subgraph(node);
    return node;
  }

  // Its x and y only stand for the scores and the probabilities.
  void take_softmax(graph::SdpaNode& node) const {
    GLASSDNN_REQUIRE(!stats || !softmax->stats, "both attention and its softmax have statistics");
    if (!softmax->x->is_virtual || !softmax->y->is_virtual) {
      fail(Status::kNotSupported, "x and y of the softmax inside attention must be virtual");
    }
    if (softmax->stats) node.stats = softmax->stats->value();
    node.sink = value_of(softmax->sink);
    node.max = value_of(softmax->max);
    node.sum = value_of(softmax->sum);
    node.log2_stats = softmax->log2_stats;
  }

  void take_subgraph(graph::SdpaNode& node) const {
    for (const Ref<State>& operation : subgraph->operations) {
      GLASSDNN_REQUIRE(dynamic_cast<const Attend*>(operation.get()) == nullptr,
                       "the subgraph of attention holds attention itself");
    }
    node.modifiers = graph::subgraph_in_data_flow_order(subgraph->nodes());
    for (const graph::Node& modifier : node.modifiers) {
      for (const graph::Value* input : inputs_of(modifier)) {
        if (input->uid == scores_uid) node.scores = *input;
      }
      for (const graph::Value* output : outputs_of(modifier)) {
        GLASSDNN_REQUIRE(output->uid != scores_uid, "the subgraph writes its input, {}",
                         to_string(*output));
        if (output->uid == modified_uid) node.modified = *output;
      }
    }
    GLASSDNN_REQUIRE(node.scores.is_virtual(),
                     "the subgraph reads no virtual tensor {}, which is its input UID", scores_uid);
    GLASSDNN_REQUIRE(node.modified.present(),
                     "the subgraph writes no tensor {}, which is its output UID", modified_uid);
  }
};

constexpr std::array kSdpaForwardAttributes{
    required<&Attend::q>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_QDESC)),
    required<&Attend::k>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_KDESC)),
    required<&Attend::v>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_VDESC)),
    required<&Attend::o>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_ODESC)),
    optional<&Attend::scale>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_SCALEDESC)),
    optional<&Attend::query_lengths>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_SEQ_LEN_QDESC)),
    optional<&Attend::key_lengths>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_SEQ_LEN_KVDESC)),
    optional<&Attend::query_totals>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_CU_SEQ_LEN_QDESC)),
    optional<&Attend::key_totals>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_CU_SEQ_LEN_KVDESC)),
    optional<&Attend::subgraph>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_SUBGRAPH)),
    optional<&Attend::scores_uid>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_SUBGRAPH_INPUT_UID)),
    optional<&Attend::modified_uid>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_SUBGRAPH_OUTPUT_UID)),
    optional<&Attend::dropout>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_DROPOUT_PROBABILITY)),
    optional<&Attend::seed>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_DROPOUT_SEED_DESC)),
    optional<&Attend::offset>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_DROPOUT_OFFSET_DESC)),
    optional<&Attend::mask_dump>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_DROPOUT_RNG_DUMP_DESC)),
    optional<&Attend::stats>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_STATSDESC)),
    optional<&Attend::softmax>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_SOFTMAX_DESC)),
    optional<&Attend::block_mask>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_BLOCK_MASK_DESC)),
    optional<&Attend::k_pages>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_PAGE_TABLE_KDESC)),
    optional<&Attend::v_pages>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_PAGE_TABLE_VDESC)),
    optional<&Attend::precision>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_COMP_TYPE)),
    optional<&Attend::unfuses_fma>(GLASSDNN_ATTR(OPERATION_SDPA_FWD_UNFUSE_FMA)),
    declined(GLASSDNN_ATTR(OPERATION_SDPA_FWD_DESCALE_QDESC)),
    declined(GLASSDNN_ATTR(OPERATION_SDPA_FWD_DESCALE_KDESC)),
    declined(GLASSDNN_ATTR(OPERATION_SDPA_FWD_DESCALE_VDESC)),
    declined(GLASSDNN_ATTR(OPERATION_SDPA_FWD_DESCALE_SDESC)),
    declined(GLASSDNN_ATTR(OPERATION_SDPA_FWD_SCALE_SDESC)),
    declined(GLASSDNN_ATTR(OPERATION_SDPA_FWD_SCALE_ODESC)),
    declined(GLASSDNN_ATTR(OPERATION_SDPA_FWD_AMAX_SDESC)),
    declined(GLASSDNN_ATTR(OPERATION_SDPA_FWD_AMAX_ODESC)),
};

constexpr std::array kSdpaBackwardAttributes{
    required<&Attend::q>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_QDESC)),
    required<&Attend::k>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_KDESC)),
    required<&Attend::v>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_VDESC)),
    required<&Attend::o>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_ODESC)),
    optional<&Attend::scale>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_SCALEDESC)),
    optional<&Attend::query_lengths>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_SEQ_LEN_QDESC)),
    optional<&Attend::key_lengths>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_SEQ_LEN_KVDESC)),
    optional<&Attend::query_totals>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_CU_SEQ_LEN_QDESC)),
    optional<&Attend::key_totals>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_CU_SEQ_LEN_KVDESC)),
    optional<&Attend::subgraph>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_SUBGRAPH)),
    optional<&Attend::scores_uid>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_SUBGRAPH_INPUT_UID)),
    optional<&Attend::modified_uid>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_SUBGRAPH_OUTPUT_UID)),
    optional<&Attend::dropout>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_DROPOUT_PROBABILITY)),
    optional<&Attend::seed>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_DROPOUT_SEED_DESC)),
    optional<&Attend::offset>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_DROPOUT_OFFSET_DESC)),
    required<&Attend::stats>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_STATSDESC)),
    required<&Attend::d_o>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_DODDESC)),
    required<&Attend::dq>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_DQDESC)),
    required<&Attend::dk>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_DKDESC)),
    required<&Attend::dv>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_DVDESC)),
    optional<&Attend::dbias>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_DBIAS_DESC)),
    optional<&Attend::sink>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_SINK_DESC)),
    optional<&Attend::dsink>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_DSINK_DESC)),
    optional<&Attend::total_queries>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_MAX_TOTAL_SEQ_LEN_Q)),
    optional<&Attend::total_keys>(GLASSDNN_ATTR(OPERATION_SDPA_BWD_MAX_TOTAL_SEQ_LEN_KV)),
};

}  // namespace

constexpr Kind kSoftmaxKind =
    kind_of<NormalizeRows>(GLASSDNN_KIND(OPERATION_SOFTMAX), kSoftmaxAttributes);
constexpr Kind kBandMaskKind =
    kind_of<MaskBand>(GLASSDNN_KIND(OPERATION_DIAGONAL_BAND_MASK), kBandMaskAttributes);
constexpr Kind kRopeForwardKind =
    kind_of<Rotate>(GLASSDNN_KIND(OPERATION_ROPE_FWD), kRopeForwardAttributes);
constexpr Kind kRopeBackwardKind =
    kind_of<Rotate>(GLASSDNN_KIND(OPERATION_ROPE_BWD), kRopeBackwardAttributes);
constexpr Kind kSdpaForwardKind =
    kind_of<Attend>(GLASSDNN_KIND(OPERATION_SDPA_FWD), kSdpaForwardAttributes);
constexpr Kind kSdpaBackwardKind =
    kind_of<Attend>(GLASSDNN_KIND(OPERATION_SDPA_BWD), kSdpaBackwardAttributes);

}  // namespace glassdnn::api::backend
