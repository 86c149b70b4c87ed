#include "runner/attention_graph.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "runner/attention_operations.h"

namespace glassdnn::runner {
namespace {

using enum Attention::Operand;

// From this release on, NVIDIA's front end has softmax, band masks and dropout in the SDPA node.
constexpr size_t kNewSpelling = 92800;

// Axes of extent 1 get the strides that a transposed dense tensor has.
Spelling transposed_spelling(const Tensor& tensor) {
  Spelling spelling{.strides = spelled_strides(tensor, 4, false)};
  std::swap(spelling.strides[2], spelling.strides[3]);
  return spelling;
}

class AttentionGraph : public Operations {
 public:
  AttentionGraph(const Handle& handle, const Attention& problem, const Scalars& scalars)
      : Operations(handle, compute_type_of(problem.type())),
        problem_(problem),
        scalars_(scalars),
        is_new_(handle.library().cudnnGetVersion() >= kNewSpelling),
        query_lengths_(array(kQueryLengths)),
        key_lengths_(array(kKeyLengths)),
        scale_(scalar(kDeviceScale, Attention::kScale, compute_type_of(problem.type()))) {
    const bool needs_operation = problem.query_cumulative != IndexType::kNone ||
                                 problem.key_cumulative != IndexType::kNone ||
                                 problem.block_mask.present();
    if (!is_new_ && (problem.log2_stats || problem.multiplier != decltype(problem.multiplier){} ||
                     (needs_operation && !problem.block_mask.present()))) {
      fail(Status::kNotSupported, "this attention needs the API of cuDNN 9.28");
    }
    const bool is_usual = !problem.is_backward() && size_of(problem.type()) == 2;
    if (fits_one_operation() && (is_usual || needs_operation)) {
      add_single_operation();
    } else if (needs_operation) {
      fail(Status::kNotSupported,
           "only the SDPA node takes a block mask or cumulative lengths, and it lacks another of "
           "the options");
    } else if (problem.is_backward()) {
      add_backward();
    } else {
      add_forward();
    }
  }

 private:
  using Operand = Attention::Operand;

  Optional array(int operand) {
    const Tensor layout = problem_.array(operand);
    if (!layout.present()) return {};
    return arrays_.try_emplace(operand, graph().operand(operand, layout)).first->second;
  }
  GraphTensor scalar(Operand on_device, Attention::Scalar by_value, DataType type) {
    const Optional stored = array(on_device);
    return stored ? *stored : graph().by_value(scalars_[by_value], type, 4);
  }
  Spelling spelling_of(Operand operand, bool transposes = false) {
    Spelling spelling = transposes ? transposed_spelling(problem_.tensor(operand)) : Spelling{};
    if (operand < Attention::kRaggedOperands) {
      spelling.ragged_offsets = array(Attention::offsets_of(operand));
      spelling.ragged_multiplier = problem_.multiplier[operand];
    }
    return spelling;
  }
  GraphTensor tensor(Operand operand, bool transposes = false) {
    const Tensor& layout = problem_.tensor(operand);
    return graph().operand(operand, transposes ? layout.transposed(2, 3) : layout,
                           spelling_of(operand, transposes));
  }
  Optional optional(Operand operand) {
    return problem_.tensor(operand).present() ? Optional(tensor(operand)) : std::nullopt;
  }
  GraphTensor fresh_transposed(const Dims& dims) {
    const Tensor dense = Tensor::channels_first(problem_.type(), dims);
    return graph().virtual_tensor(dense.transposed(2, 3), transposed_spelling(dense));
  }
  Dims per_query(int64_t size) const {
    return {problem_.batch(), problem_.heads(), problem_.queries(), size};
  }
  GraphTensor statistic(Operand operand) {
    const Optional stored = optional(operand);
    return stored ? *stored : fresh(per_query(1));
  }

  // The node derives the dropout scale from the probability.
  bool fits_one_operation() const {
    const Attention& p = problem_;
    if (!is_new_) {
      return !p.is_backward() && !p.bias.present() && !p.has_slopes && !p.has_sink &&
             !p.has_dropout() && !p.max.present() && !p.sum.present() && !p.has_band();
    }
    const bool scales_as_usual = std::abs(p.keep * scalars_[Attention::kDropoutScale] - 1) < 1e-7;
    return !p.mask.present() && (!p.draws_mask() || (scales_as_usual && !p.device_dropout_scale));
  }

  // Each side's lengths, if they have the form that is asked for.
  Optional lengths(Operand operand, bool cumulative) {
    const IndexType type =
        operand == kQueryLengths ? problem_.query_cumulative : problem_.key_cumulative;
    return (type != IndexType::kNone) == cumulative ? array(operand) : std::nullopt;
  }

  BackendDescriptor softmax(const GraphTensor& x, const GraphTensor& y) {
    BackendDescriptor made =
        operation(CUDNN_BACKEND_OPERATION_SOFTMAX_DESCRIPTOR,
                  {{CUDNN_ATTR_OPERATION_SOFTMAX_XDESC, x},
                   {CUDNN_ATTR_OPERATION_SOFTMAX_YDESC, y},
                   {CUDNN_ATTR_OPERATION_SOFTMAX_SINK_DESC, array(kSink)},
                   {CUDNN_ATTR_OPERATION_SOFTMAX_STATS_DESC, optional(kStats)},
                   {CUDNN_ATTR_OPERATION_SOFTMAX_MAX_DESC, optional(kMax)},
                   {CUDNN_ATTR_OPERATION_SOFTMAX_SUM_EXP_DESC, optional(kSum)}});
    return made.set(CUDNN_ATTR_OPERATION_SOFTMAX_STATS_LOG2, CUDNN_TYPE_BOOLEAN,
                    problem_.log2_stats && problem_.stats.present());
  }

// The attribute that both SDPA nodes have under this name.
#define GLASSDNN_SDPA(name)                                      \
  (problem_.is_backward() ? CUDNN_ATTR_OPERATION_SDPA_BWD_##name \
                          : CUDNN_ATTR_OPERATION_SDPA_FWD_##name)

  void add_single_operation() {
    const bool has_softmax = is_new_ && !problem_.is_backward();
    BackendDescriptor node =
        operation(problem_.is_backward() ? CUDNN_BACKEND_OPERATION_SDPA_BWD_DESCRIPTOR
                                         : CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR,
                  {{GLASSDNN_SDPA(QDESC), tensor(kQ)},
                   {GLASSDNN_SDPA(KDESC), tensor(kK)},
                   {GLASSDNN_SDPA(VDESC), tensor(kV)},
                   {GLASSDNN_SDPA(ODESC), tensor(kO)},
                   {GLASSDNN_SDPA(STATSDESC), has_softmax ? std::nullopt : optional(kStats)},
                   {GLASSDNN_SDPA(SCALEDESC), scale_},
                   {GLASSDNN_SDPA(SEQ_LEN_QDESC), lengths(kQueryLengths, false)},
                   {GLASSDNN_SDPA(SEQ_LEN_KVDESC), lengths(kKeyLengths, false)},
                   {GLASSDNN_SDPA(CU_SEQ_LEN_QDESC), lengths(kQueryLengths, true)},
                   {GLASSDNN_SDPA(CU_SEQ_LEN_KVDESC), lengths(kKeyLengths, true)},
                   {CUDNN_ATTR_OPERATION_SDPA_FWD_BLOCK_MASK_DESC, optional(kBlockMask)},
                   {CUDNN_ATTR_OPERATION_SDPA_FWD_PAGE_TABLE_KDESC, optional(kKPages)},
                   {CUDNN_ATTR_OPERATION_SDPA_FWD_PAGE_TABLE_VDESC, optional(kVPages)},
                   {CUDNN_ATTR_OPERATION_SDPA_BWD_DODDESC, optional(kDo)},
                   {CUDNN_ATTR_OPERATION_SDPA_BWD_DQDESC, optional(kDq)},
                   {CUDNN_ATTR_OPERATION_SDPA_BWD_DKDESC, optional(kDk)},
                   {CUDNN_ATTR_OPERATION_SDPA_BWD_DVDESC, optional(kDv)},
                   {CUDNN_ATTR_OPERATION_SDPA_BWD_DBIAS_DESC, optional(kDbias)}});
    const GraphTensor given = fresh(problem_.score_dims());
    GraphTensor modified = given;
    if (const auto subgraph = graph().subgraph([&] { modified = windowed(biased(given)); })) {
      node.link(GLASSDNN_SDPA(SUBGRAPH), {*subgraph})
          .set(GLASSDNN_SDPA(SUBGRAPH_INPUT_UID), CUDNN_TYPE_INT64, given.uid)
          .set(GLASSDNN_SDPA(SUBGRAPH_OUTPUT_UID), CUDNN_TYPE_INT64, modified.uid);
    }
    if (has_softmax) {
      node.link(CUDNN_ATTR_OPERATION_SDPA_FWD_SOFTMAX_DESC,
                {softmax(fresh(problem_.score_dims()), fresh(problem_.score_dims())).finalize()});
    }
    if (problem_.draws_mask()) {
      node.set(GLASSDNN_SDPA(DROPOUT_PROBABILITY), CUDNN_TYPE_FLOAT,
               static_cast<float>(1 - problem_.keep))
          .link(GLASSDNN_SDPA(DROPOUT_SEED_DESC),
                {scalar(kDeviceSeed, Attention::kSeed, DataType::kInt64).descriptor})
          .link(GLASSDNN_SDPA(DROPOUT_OFFSET_DESC),
                {scalar(kDeviceOffset, Attention::kOffset, DataType::kInt64).descriptor});
    }
    graph().add(node);
  }

#undef GLASSDNN_SDPA

  // k comes transposed.
  GraphTensor keys_or_values(Operand operand, Operand table) {
    const Tensor& pages = problem_.tensor(operand);
    if (!problem_.tensor(table).present()) return tensor(operand, operand == kK);
    const Dims dims{problem_.batch(), pages.dim(1), problem_.keys, pages.dim(3)};
    GraphTensor loaded = operand == kK ? fresh_transposed(dims) : fresh(dims, problem_.type());
    graph().add(operation(CUDNN_BACKEND_OPERATION_PAGED_CACHE_LOAD_DESCRIPTOR,
                          {{CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_CONTAINER_DESC, tensor(operand)},
                           {CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_PAGE_TABLE_DESC, tensor(table)},
                           {CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_SEQUENCE_DESC, key_lengths_},
                           {CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_YDESC, loaded}}));
    return loaded;
  }

  GraphTensor biased(GraphTensor s) {
    if (problem_.bias.present()) s = map(CUDNN_POINTWISE_ADD, {s, tensor(kBias)});
    if (const Optional slopes = array(kSlopes)) {
      const GraphTensor row = index(s, 2);
      const GraphTensor distance = map_as(DataType::kInt32, CUDNN_POINTWISE_SUB, index(s, 3), row);
      s = map(CUDNN_POINTWISE_ADD, {s, map(CUDNN_POINTWISE_MUL, {distance, *slopes})});
    }
    return s;
  }

  // Without the window, which the backward pass applies later.
  GraphTensor scores(const GraphTensor& q, const GraphTensor& k) {
    GraphTensor s =
        multiply(q, k, fresh(problem_.score_dims()), {query_lengths_, key_lengths_, {}});
    s = biased(map(CUDNN_POINTWISE_MUL, {s, scale_}));
    if (!query_lengths_ && !key_lengths_) return s;
    if (!query_lengths_ || !key_lengths_) {
      fail(Status::kNotSupported, "a padding mask takes the lengths of both queries and keys");
    }
    const GraphTensor row = index(s, 2);
    const GraphTensor column = index(s, 3);
    const GraphTensor has_row = compare(CUDNN_POINTWISE_CMP_LT, row, *query_lengths_);
    const GraphTensor has_column = compare(CUDNN_POINTWISE_CMP_LT, column, *key_lengths_);
    return hide_unless(s, compare(CUDNN_POINTWISE_LOGICAL_AND, has_row, has_column));
  }

  GraphTensor compare(cudnnPointwiseMode_t mode, const GraphTensor& a, const GraphTensor& b) {
    return map_as(DataType::kBoolean, mode, a, b);
  }
  GraphTensor shifted(cudnnPointwiseMode_t mode, const GraphTensor& position,
                      const Optional& lengths, int64_t otherwise) {
    return map_as(DataType::kInt32, mode, position, lengths ? *lengths : integer(otherwise));
  }

  GraphTensor band_mask(const GraphTensor& s, bool is_left, int64_t bound) {
    const auto diagonal = [&](Operand operand, bool cumulative, int64_t extent) -> Optional {
      if (!problem_.bottom_right) return {};
      return array(operand) || cumulative ? lengths(operand, cumulative) : integer(extent);
    };
    GraphTensor masked = fresh(s.layout.dims());
    graph().add(
        operation(CUDNN_BACKEND_OPERATION_DIAGONAL_BAND_MASK_DESCRIPTOR,
                  {{CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_XDESC, s},
                   {CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_BDESC, real(-HUGE_VAL)},
                   {CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_YDESC, masked},
                   {is_left ? CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_LEFT_BOUND_DESC
                            : CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_SHIFT_RIGHT_BOUND_DESC,
                    is_left || bound != 0 ? Optional(integer(bound)) : std::nullopt},
                   {CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_SEQ_LEN_QDESC,
                    diagonal(kQueryLengths, false, problem_.queries())},
                   {CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_SEQ_LEN_KVDESC,
                    diagonal(kKeyLengths, false, problem_.keys)},
                   {CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_CU_SEQ_LEN_QDESC,
                    diagonal(kQueryLengths, true, 0)},
                   {CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_CU_SEQ_LEN_KVDESC,
                    diagonal(kKeyLengths, true, 0)}})
            .set(CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_COMPARISON_MODE, CUDNN_TYPE_POINTWISE_MODE,
                 is_left ? CUDNN_POINTWISE_CMP_GT : CUDNN_POINTWISE_CMP_GE));
    return masked;
  }

  GraphTensor windowed(GraphTensor s) {
    constexpr auto kAdd = CUDNN_POINTWISE_ADD;
    constexpr auto kSubtract = CUDNN_POINTWISE_SUB;
    const auto [left, right] =
        problem_.bounds(scalars_[Attention::kLeft], scalars_[Attention::kRight]);
    if (is_new_) {
      if (right != Attention::kUnbounded) s = band_mask(s, false, right);
      return left == Attention::kUnbounded ? s : band_mask(s, true, left);
    }
    if (right != Attention::kUnbounded) {
      GraphTensor row = index(s, 2);
      const GraphTensor column = index(s, 3);
      if (problem_.bottom_right) {
        row = shifted(kAdd, row, key_lengths_, problem_.keys);
        row = shifted(kSubtract, row, query_lengths_, problem_.queries());
      }
      if (right != 0) row = shifted(kAdd, row, {}, right);
      s = hide_unless(s, compare(CUDNN_POINTWISE_CMP_GE, row, column));
    }
    if (left == Attention::kUnbounded) return s;
    const bool follows_lengths = problem_.bottom_right && key_lengths_;
    const DataType type = follows_lengths ? DataType::kInt32 : DataType::kFloat32;
    const GraphTensor row = index(s, 2, type);
    GraphTensor column = index(s, 3, type);
    if (follows_lengths) {
      column = shifted(kAdd, column, {}, left);
      column = shifted(kAdd, shifted(kSubtract, column, key_lengths_, 0), query_lengths_, 0);
    } else {
      const int64_t shift = problem_.bottom_right ? problem_.keys - problem_.queries() : 0;
      column = map(kAdd, {column, real(static_cast<double>(left - shift))});
    }
    return hide_unless(s, compare(CUDNN_POINTWISE_CMP_GT, column, row));
  }

  // The mask and its scale.
  std::optional<std::array<GraphTensor, 2>> dropout() {
    if (!problem_.has_dropout()) return {};
    const GraphTensor mask =
        problem_.mask.present()
            ? tensor(kMask)
            : bernoulli(problem_.score_dims(), problem_.keep,
                        scalar(kDeviceSeed, Attention::kSeed, DataType::kInt64),
                        scalar(kDeviceOffset, Attention::kOffset, DataType::kInt64));
    return {{mask, scalar(kDeviceDropoutScale, Attention::kDropoutScale, scale_.layout.type())}};
  }

  void add_softmax(const GraphTensor& s, const GraphTensor& p) {
    if (is_new_) return graph().add(softmax(s, p));
    const Optional sink = array(kSink);
    GraphTensor max =
        reduce(CUDNN_REDUCE_TENSOR_MAX, s, sink ? fresh(per_query(1)) : statistic(kMax));
    if (sink) max = map(CUDNN_POINTWISE_MAX, {max, *sink}, statistic(kMax));
    const GraphTensor e = map(CUDNN_POINTWISE_EXP, {map(CUDNN_POINTWISE_SUB, {s, max})});
    GraphTensor sum =
        reduce(CUDNN_REDUCE_TENSOR_ADD, e, sink ? fresh(per_query(1)) : statistic(kSum));
    if (sink) {
      const GraphTensor below = map(CUDNN_POINTWISE_SUB, {*sink, max}, fresh(per_query(1)));
      sum = map(CUDNN_POINTWISE_ADD, {sum, map(CUDNN_POINTWISE_EXP, {below})}, statistic(kSum));
    }
    if (problem_.stats.present() || !(problem_.max.present() || problem_.sum.present())) {
      map(CUDNN_POINTWISE_ADD, {max, map(CUDNN_POINTWISE_LOG, {sum})}, statistic(kStats));
    }
    map(CUDNN_POINTWISE_DIV, {e, sum}, p);
  }

  void add_forward() {
    const GraphTensor s = windowed(scores(tensor(kQ), keys_or_values(kK, kKPages)));
    const GraphTensor p = fresh(problem_.score_dims(), problem_.type());
    if (auto factors = dropout()) {
      const GraphTensor whole = fresh(problem_.score_dims());
      add_softmax(s, whole);
      if (problem_.mask.present()) std::swap((*factors)[0], (*factors)[1]);
      map(CUDNN_POINTWISE_MUL, {map(CUDNN_POINTWISE_MUL, {whole, (*factors)[0]}), (*factors)[1]},
          p);
    } else {
      add_softmax(s, p);
    }
    multiply(p, keys_or_values(kV, kVPages), tensor(kO), {query_lengths_, {}, key_lengths_});
  }

  // dk or dv = transpose(weights) * rows, summed over the heads that share it.
  void add_key_gradient(Operand result, const GraphTensor& weights, const GraphTensor& rows) {
    const Tensor& layout = problem_.tensor(result);
    const bool is_grouped = layout.dim(1) != problem_.heads();
    const Dims every_head{problem_.batch(), problem_.heads(), problem_.keys, layout.dim(3)};
    const GraphTensor product =
        multiply(reshape(weights, fresh_transposed(problem_.score_dims())), rows,
                 is_grouped ? fresh(every_head, problem_.type()) : tensor(result),
                 {key_lengths_, {}, query_lengths_});
    if (is_grouped) reduce(CUDNN_REDUCE_TENSOR_ADD, product, tensor(result));
  }

  void add_backward() {
    constexpr auto kMultiply = CUDNN_POINTWISE_MUL;
    if (problem_.device_dropout_scale) {
      fail(Status::kNotSupported, "the backward graph would need the dropout scale's inverse too");
    }
    const DataType real_type = scale_.layout.type();
    const GraphTensor q = tensor(kQ);
    const GraphTensor k = tensor(kK, true);
    const GraphTensor d_o = tensor(kDo);
    const auto factors = dropout();
    const auto times = [&](const GraphTensor& x, int factor) {
      return factors ? map(kMultiply, {x, (*factors)[factor]}) : x;
    };
    const GraphTensor delta = map(
        kMultiply,
        {reduce(CUDNN_REDUCE_TENSOR_ADD, map(kMultiply, {d_o, tensor(kO)}), fresh(per_query(1))),
         real(factors ? 1 / scalars_[Attention::kDropoutScale] : 1)},
        graph().scratch(Tensor::channels_first(real_type, per_query(1))));
    const GraphTensor p = map(CUDNN_POINTWISE_EXP,
                              {windowed(map(CUDNN_POINTWISE_SUB, {scores(q, k), tensor(kStats)}))});
    add_key_gradient(kDv, times(times(p, 0), 1), d_o);

    const GraphTensor dp = multiply(d_o, tensor(kV, true), fresh(problem_.score_dims()),
                                    {query_lengths_, key_lengths_, {}});
    GraphTensor ds = times(map(kMultiply, {map(CUDNN_POINTWISE_SUB, {times(dp, 0), delta}), p}), 1);
    if (problem_.dbias.present()) reduce(CUDNN_REDUCE_TENSOR_ADD, ds, tensor(kDbias));
    ds = map(kMultiply, {ds, scale_});
    add_key_gradient(kDk, ds, q);

    const GraphTensor k_rows = reshape(k, graph().virtual_tensor(problem_.k, spelling_of(kK)));
    const bool is_direct = problem_.dbias.present();
    const GraphTensor dq =
        multiply(ds, k_rows,
                 is_direct ? tensor(kDq)
                           : graph().scratch(Tensor::channels_first(real_type, problem_.q.dims())),
                 {query_lengths_, {}, key_lengths_});
    if (!is_direct) map(CUDNN_POINTWISE_IDENTITY, {dq}, tensor(kDq));
  }

  const Attention& problem_;
  const Scalars& scalars_;
  bool is_new_;
  std::map<int, GraphTensor> arrays_;
  Optional query_lengths_, key_lengths_;
  GraphTensor scale_;
};

}  // namespace

std::vector<double> index_values(const Attention& problem, int operand,
                                 const std::function<int64_t(bool, int64_t)>& length) {
  const bool is_offsets = operand >= kFirstOffsets;
  const auto subject =
      static_cast<Attention::Operand>(is_offsets ? operand - kFirstOffsets : operand);
  const bool of_keys = std::ranges::count(std::array{kK, kV, kDk, kDv, kKeyLengths}, subject) > 0;
  std::vector<double> values(problem.array(operand).elements());
  int64_t rows = 0;
  for (int64_t sample = 0; sample < std::ssize(values); rows += length(of_keys, sample++)) {
    int64_t value = std::ssize(values) > problem.batch() ? rows : length(of_keys, sample);
    if (is_offsets) {
      const Tensor& tensor = problem.tensor(subject);
      const int64_t later_samples = std::max<int64_t>(problem.batch() - 1 - sample, 0);
      value = (subject >= kKPages ? later_samples * tensor.stride(0) : rows * tensor.stride(2)) /
              problem.multiplier[subject];
    }
    values[sample] = static_cast<double>(value);
  }
  return values;
}

std::vector<Choice> attention_choices(const Handle& handle, const Attention& problem,
                                      const Scalars& scalars) {
  return AttentionGraph(handle, problem, scalars).graph().choices({CUDNN_HEUR_MODE_A});
}

}  // namespace glassdnn::runner
