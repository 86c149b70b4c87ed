#include "graph/program_builder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "problem/bits.h"

namespace glassdnn::graph {
namespace {

// Far beyond any memory, and low enough that sums of temporaries cannot overflow.
constexpr int64_t kMostTemporaryBytes = int64_t{1} << 48;

Place client_place(const Value& value) {
  return {value.tensor, {.source = value.uid, .alignment = value.tensor.alignment()}};
}

// The bytes that hold a stored tensor of booleans.
Place bytes_of(const Value& value, const Dims& strides) {
  Dims dims = Dims::filled(strides.size(), 1);
  dims[0] = ceil_div(value.tensor.span(), kByteBits);
  Place place = client_place(value);
  place.tensor = Tensor(DataType::kUint8, dims, strides, value.tensor.alignment());
  return place;
}

Tensor dense_layout(const Value& value) {
  if (value.lanes > 1) return Tensor::channels_last(value.type(), value.dims());
  return dense_in_order(value.type(), value.dims(), axis_order(value.tensor));
}

bool has_layout(const Tensor& tensor, const Tensor& layout) {
  return tensor.with_alignment(1) == layout.with_alignment(1) &&
         tensor.alignment() >= layout.alignment();
}

// Views with the lanes as one more axis: of the vectorized tensor, and of a plain one like it.
std::pair<Place, Place> split_lanes(const Value& value, const Place& plain) {
  Dims dims = value.dims(), vector_strides, plain_strides = plain.tensor.strides();
  dims[1] /= value.lanes;
  dims.push_back(value.lanes);
  for (const int64_t stride : value.tensor.strides())
    vector_strides.push_back(stride * value.lanes);
  vector_strides.push_back(1);
  plain_strides.push_back(plain_strides[1]);
  plain_strides[1] *= value.lanes;
  return {client_place(value).view(dims, vector_strides), plain.view(dims, plain_strides)};
}

// A pointwise result may overwrite an input of its layout, unless the step reads that memory in
// another way too. That saves workspace, and the stores hit lines that are in L2.
void allow_in_place(const Draft& draft, size_t step, Sequence& sequence) {
  const auto* problem = std::get_if<Pointwise>(&draft.step.problem);
  if (problem == nullptr) return;
  for (const Binding& source : draft.bindings) {
    const auto is_same_memory = [&](const Binding& other) {
      return other.is_temporary && other.source == source.source;
    };
    if (source.operand >= Pointwise::kFirstOutput ||
        std::ranges::count_if(draft.bindings, is_same_memory) != 1)
      continue;
    for (const Binding& result : draft.bindings) {
      const int output = result.operand - Pointwise::kFirstOutput;
      if (output >= 0 && problem->outputs[output] == problem->inputs[source.operand])
        sequence.allow_in_place(step, result, source);
    }
  }
}

}  // namespace

bool is_plain(const Value& value) {
  return value.is_device() && !value.ragged_offsets && value.lanes == 1 && !value.is_bits;
}

bool has_whole_bytes(const Value& value) {
  return value.is_device() && value.is_bits && !value.ragged_offsets && value.lanes == 1 &&
         value.tensor.rank() > 1 && value.dims()[1] % kByteBits == 0 &&
         value.tensor.is_channels_last();
}

Place bits_of(const Value& value) { return {bits_for(value.dims()), {.source = value.uid}}; }

Place Place::view(const Dims& dims, const Dims& strides, int64_t first) const {
  const int64_t bytes = first * size_of(tensor.type());
  Place place{Tensor(tensor.type(), dims, strides, tensor.alignment() | bytes), binding};
  place.binding.offset += bytes;
  return place;
}

Place Place::with_rank(int rank) const {
  if (!present()) return *this;
  const int surplus = std::max(tensor.rank() - rank, 0);
  return view(tensor.dims().from(surplus).padded_to(rank, 1),
              tensor.strides().from(surplus).padded_to(rank, 0));
}

Tensor Draft::bind(int operand, const Place& place) {
  if (!place.present()) return {};
  bindings.push_back(place.binding.as(operand));
  elements += static_cast<double>(place.tensor.elements());
  return place.tensor;
}

void Draft::set_scalar(int scalar, const Value& value) {
  if (value.is_host()) {
    step.host_terms.push_back(
        {scalar, value.uid, value.type(), 1, value.type() == DataType::kInt64});
  } else {
    step.scalars[scalar] = value.number;
  }
}

Draft pointwise_draft(const Expression& expression, const std::vector<Place>& inputs,
                      const std::vector<Place>& outputs) {
  Draft draft;
  Pointwise problem{.expression = expression};
  for (int k = 0; k < std::ssize(inputs); ++k) {
    problem.inputs.push_back(draft.bind(Pointwise::kFirstInput + k, inputs[k]));
  }
  for (int k = 0; k < std::ssize(outputs); ++k) {
    problem.outputs.push_back(draft.bind(Pointwise::kFirstOutput + k, outputs[k]));
  }
  draft.step.problem = std::move(problem);
  return draft;
}

const Place* ProgramBuilder::place_of(const Value& value) const {
  const auto found = places_.find(value.uid);
  return value.is_virtual() && found != places_.end() ? &found->second : nullptr;
}

Place ProgramBuilder::read(const Value& value) {
  if (!value.present()) return {};
  if (is_plain(value)) return client_place(value);
  if (value.is_constant()) return unpack(value);
  if (value.is_virtual() || places_.contains(value.uid)) return places_.at(value.uid);
  return places_[value.uid] = unpack(value);
}

Place ProgramBuilder::write(const Value& value) {
  if (!value.present()) return {};
  if (is_plain(value)) return client_place(value);
  if (const Place* place = place_of(value)) return *place;
  // Bits are packed from whole groups of eight.
  const Tensor layout = dense_layout(value);
  const Place room = temporary(Tensor(value.type(), {round_up(layout.elements(), kByteBits)}, {1}));
  const Place place = room.view(layout.dims(), layout.strides());
  if (!value.is_virtual()) staged_.push_back({place, value});
  return places_[value.uid] = place;
}

Place ProgramBuilder::write_bits(const Value& value) {
  places_.erase(value.uid);  // An unpacked copy would be stale.
  return bits_of(value);
}

Place ProgramBuilder::read_as(const Value& value, const Tensor& layout) {
  const Place place = read(value);
  if (!place.present() || has_layout(place.tensor, layout)) return place;
  const Place converted = temporary(layout);
  copy(place, converted);
  return converted;
}

Place ProgramBuilder::write_as(const Value& value, const Tensor& layout) {
  if (!value.present()) return {};
  if (has_layout(is_plain(value) ? value.tensor : dense_layout(value), layout)) return write(value);
  staged_.push_back({temporary(layout), value});
  return staged_.back().place;
}

Place ProgramBuilder::temporary(const Tensor& layout) {
  if (layout.span_bytes() > kMostTemporaryBytes) {
    fail(Status::kNotSupported, "no workspace can hold the intermediate {}", to_string(layout));
  }
  return {layout.with_alignment(kFullAlignment), sequence_.temporary(layout.span_bytes())};
}

void ProgramBuilder::add(Draft draft) {
  glassdnn::validate(draft.step.problem);
  drafts_.push_back(std::move(draft));
}

void ProgramBuilder::copy(const std::vector<Place>& from, const std::vector<Place>& to) {
  ExpressionBuilder builder;
  std::vector<int> results(from.size());
  for (int k = 0; k < std::ssize(from); ++k) results[k] = builder.input(k, from[k].tensor.type());
  add(pointwise_draft(builder.finish(results), from, to));
}

void ProgramBuilder::commit() {
  while (!staged_.empty()) {
    const auto [place, value] = staged_.back();
    staged_.pop_back();
    if (is_plain(value) || value.is_virtual() || !has_layout(place.tensor, dense_layout(value))) {
      copy(place, write(value));
    } else {
      pack(place, value);
    }
  }
}

Place ProgramBuilder::unpack(const Value& value) {
  if (value.is_bits) return unpack_bits(value);
  const Place plain = temporary(dense_layout(value));
  if (value.ragged_offsets) {
    copy_ragged(IndexedCopy::Mode::kUnpack, client_place(value), plain, value);
  } else if (value.is_device()) {
    const auto [vectors, scalars] = split_lanes(value, plain);
    copy(vectors, scalars);
  } else {
    ExpressionBuilder builder;
    Draft draft = pointwise_draft(builder.finish({builder.scalar(0, value.type())}), {}, {plain});
    draft.set_scalar(0, value);
    add(std::move(draft));
  }
  return plain;
}

void ProgramBuilder::pack(const Place& from, const Value& value) {
  if (value.is_bits) {
    pack_bits(from, value);
  } else if (value.ragged_offsets) {
    copy_ragged(IndexedCopy::Mode::kPack, from, client_place(value), value);
  } else {
    const auto [vectors, scalars] = split_lanes(value, from);
    copy(scalars, vectors);
  }
}

void ProgramBuilder::copy_ragged(IndexedCopy::Mode mode, const Place& x, const Place& y,
                                 const Value& value) {
  Draft draft;
  draft.step.problem =
      IndexedCopy{.mode = mode,
                  .x = draft.bind(IndexedCopy::kX, x),
                  .y = draft.bind(IndexedCopy::kY, y),
                  .offsets = draft.bind(IndexedCopy::kOffsets, read(*value.ragged_offsets)),
                  .multiplier = value.ragged_multiplier};
  add(std::move(draft));
}

// Bit k of a byte is set if the remainder by 2^(k + 1) is at least 2^k.
Place ProgramBuilder::unpack_bits(const Value& value) {
  if (value.ragged_offsets || value.lanes > 1) {
    fail(Status::kUnsupportedLayout, "{} has booleans that are ragged or vectorized",
         to_string(value));
  }
  constexpr DataType kInt = DataType::kInt32;
  ExpressionBuilder builder;
  int weight = builder.constant(1, kInt);
  for (int bit = 1; bit < kByteBits; ++bit) {
    const int is_here =
        builder.apply(Operator::kEqual, kInt, {builder.index(1), builder.constant(bit, kInt)});
    weight =
        builder.apply(Operator::kSelect, kInt, {builder.constant(1 << bit, kInt), weight, is_here});
  }
  const int twice = builder.apply(Operator::kAdd, kInt, {weight, weight});
  const int rest = builder.apply(Operator::kMod, kInt, {builder.input(0, kInt), twice});
  const Place bytes = bytes_of(value, {1, 0});
  const Place bits =
      temporary(Tensor::channels_first(DataType::kBoolean, {bytes.tensor.dim(0), kByteBits}));
  add(pointwise_draft(
      builder.finish({builder.apply(Operator::kGreaterEqual, kInt, {rest, weight})}), {bytes},
      {bits}));
  return bits.view(value.dims(), value.tensor.strides());
}

// The bits past the last element become 0.
void ProgramBuilder::pack_bits(const Place& from, const Value& value) {
  if (value.ragged_offsets || value.lanes > 1 || !has_layout(from.tensor, value.tensor)) {
    fail(Status::kUnsupportedLayout, "{} is written as bits, so it must be dense",
         to_string(value));
  }
  constexpr DataType kInt = DataType::kInt32, kLong = DataType::kInt64;
  const Place bytes = bytes_of(value, {1});
  ExpressionBuilder builder;
  const int first =
      builder.apply(Operator::kMul, kLong, {builder.index(0, kLong), builder.constant(8, kLong)});
  const int left = builder.apply(Operator::kSub, kLong, {builder.scalar(0, kLong), first});
  const int zero = builder.constant(0, kInt);
  int byte = zero;
  std::vector<Place> inputs;
  for (int bit = 0; bit < kByteBits; ++bit) {
    inputs.push_back(from.view(bytes.tensor.dims(), {kByteBits}, bit));
    const int exists =
        builder.apply(Operator::kGreater, kInt, {left, builder.constant(bit, kLong)});
    const int is_set = builder.apply(Operator::kAnd, kInt, {exists, builder.input(bit, kInt)});
    const int term =
        builder.apply(Operator::kSelect, kInt, {builder.constant(1 << bit, kInt), zero, is_set});
    byte = builder.apply(Operator::kAdd, kInt, {byte, term});
  }
  Draft draft = pointwise_draft(builder.finish({byte}), inputs, {bytes});
  draft.step.scalars[0] = int64_scalar(value.tensor.elements());
  add(std::move(draft));
}

void ProgramBuilder::require_disjoint(const Value& first, const Value& second) {
  if (!is_plain(first) || !is_plain(second)) return;
  disjoint_.push_back(
      {{{first.uid, first.tensor.span_bytes()}, {second.uid, second.tensor.span_bytes()}}});
}

Program ProgramBuilder::finish() {
  Program program;
  program.disjoint = std::move(disjoint_);
  const auto work = [](const Draft& draft) { return std::pair(draft.flops, draft.elements); };
  program.main_step =
      static_cast<int>(std::ranges::max_element(drafts_, {}, work) - drafts_.begin());

  if (!assumptions_.empty()) {
    program.holds = [all = std::move(assumptions_)](const HostReader& read) {
      return std::ranges::all_of(all, [&](const auto& holds) { return holds(read); });
    };
  }

  program.steps.reserve(drafts_.size());
  for (Draft& draft : drafts_) {
    allow_in_place(draft, program.steps.size(), sequence_);
    program.steps.push_back(std::move(draft.step));
    sequence_.add(std::move(draft.bindings));
  }
  sequence_.lay_out();
  program.sequence = std::move(sequence_);
  return program;
}

}  // namespace glassdnn::graph
