#pragma once

#include <map>

#include "graph/program.h"
#include "graph/value.h"

namespace glassdnn::graph {

// Whether a problem can take the client's memory as it is.
bool is_plain(const Value& value);
// Whether it is of bits, and an expression can take those as they are.
bool has_whole_bytes(const Value& value);

// Plain strided memory: part of a client's tensor, or of a temporary.
struct Place {
  Tensor tensor;
  Binding binding;

  bool present() const { return tensor.present(); }
  // Other elements of the same memory, from `first` elements further on.
  Place view(const Dims& dims, const Dims& strides, int64_t first = 0) const;
  // With leading axes of extent 1 added or dropped.
  Place with_rank(int rank) const;
  bool operator==(const Place&) const = default;
};

// The memory of a value that has_whole_bytes().
Place bits_of(const Value& value);

// A step that is being put together.
struct Draft {
  Step step;
  std::vector<Binding> bindings;
  // The main step is the one with the most arithmetic, or else with the most elements.
  double flops = 0, elements = 0;

  // Returns the place's layout, for the problem. An absent place is not bound.
  Tensor bind(int operand, const Place& place);
  // From a constant, or from a tensor that is passed by value. An absent one leaves 0.
  void set_scalar(int scalar, const Value& value);
};

// Its scalars are yet to be set.
Draft pointwise_draft(const Expression& expression, const std::vector<Place>& inputs,
                      const std::vector<Place>& outputs);

// Collects steps, and knows where each value lies between them.
//
// Problems take plain strided memory. A value that is anything else (ragged, vectorized, packed
// into bits, or passed by value) is copied to a temporary when it is first read, and from one after
// it is written.
class ProgramBuilder {
 public:
  // These four give an absent place for an absent value.
  Place read(const Value& value);
  // The client sees the result after the next commit().
  Place write(const Value& value);
  // In the type and strides of `layout`, through a copy if the value has others.
  Place read_as(const Value& value, const Tensor& layout);
  Place write_as(const Value& value, const Tensor& layout);
  // Gives bits_of() the value.
  Place write_bits(const Value& value);
  // Gives a virtual value memory that already holds it, or that its writer is to fill.
  void alias(const Value& value, const Place& place) { places_[value.uid] = place; }
  // Null unless the value is virtual and has memory.
  const Place* place_of(const Value& value) const;

  Place temporary(const Tensor& layout);
  void add(Draft draft);
  // Between places of equal extents and any types, in one step.
  void copy(const std::vector<Place>& from, const std::vector<Place>& to);
  void copy(const Place& from, const Place& to) { copy(std::vector{from}, std::vector{to}); }
  void commit();
  // Adds to Program::holds.
  void assume(const decltype(Program::holds)& holds) { assumptions_.push_back(holds); }
  // Adds to Program::disjoint, unless one of them goes through a temporary.
  void require_disjoint(const Value& first, const Value& second);

  // Lays the temporaries out in the workspace.
  Program finish();

 private:
  // A write that has yet to reach its value.
  struct Staged {
    Place place;
    Value value;
  };

  Place unpack(const Value& value);
  void pack(const Place& from, const Value& value);
  void copy_ragged(IndexedCopy::Mode mode, const Place& x, const Place& y, const Value& value);
  Place unpack_bits(const Value& value);
  void pack_bits(const Place& from, const Value& value);

  std::vector<Draft> drafts_;
  std::map<int64_t, Place> places_;
  std::vector<Staged> staged_;
  std::vector<decltype(Program::holds)> assumptions_;
  decltype(Program::disjoint) disjoint_;
  Sequence sequence_;
};

}  // namespace glassdnn::graph
