// Steps that run in order and pass temporaries to each other: a graph's problems, or those into
// which an engine divides its own.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/launcher.h"

namespace glassdnn {

// Where one of a step's operands is.
struct Binding {
  int operand = 0;
  // Which memory from outside: a graph's tensor by its UID, or an operand of the divided problem.
  // For a tensor that is passed by value, that is the host pointer.
  int64_t source = 0;
  int alignment = 1;  // As the client declared it, which the engines rely on.
  bool is_temporary = false;
  int64_t offset = 0;  // In bytes.

  Binding as(int other) const { return {other, source, alignment, is_temporary, offset}; }
  bool operator==(const Binding&) const = default;
};

// The workspace starts with the temporaries. The rest of it is each step's own, in turn.
class Sequence {
 public:
  Binding temporary(int64_t bytes);
  void add(std::vector<Binding> step) { steps_.push_back(std::move(step)); }
  // Lets one temporary take another's very room, if this step is the first to use the one and the
  // last to use the other. The step must be right in place.
  void allow_in_place(size_t step, const Binding& result, const Binding& source);
  // Call after the last add(). Temporaries that are never alive together share room.
  void lay_out();

  size_t temporary_bytes() const { return temporary_bytes_; }
  std::span<const Binding> bindings(size_t step) const { return steps_[step]; }

  // Turns `arguments`, which has the whole workspace, into a step's. `find(binding)` gives the
  // memory from outside.
  template <class Find>
  void bind(size_t step, const Find& find, Arguments& arguments) const {
    auto* const temporaries = static_cast<std::byte*>(arguments.workspace);
    for (const Binding& binding : steps_[step]) {
      auto* base = binding.is_temporary ? temporaries : static_cast<std::byte*>(find(binding));
      arguments.operands[binding.operand] = base + binding.offset;
    }
    arguments.workspace = temporaries + temporary_bytes_;
  }

  // For an engine: runs a launcher for each step. It gets the run's scalars, and the run's operands
  // where its bindings name no others.
  Launcher launcher(std::vector<Launcher> steps) const;

 private:
  struct InPlace {
    size_t step;
    int64_t result, source;
  };

  std::vector<std::vector<Binding>> steps_;
  std::vector<int64_t> sizes_;     // Until lay_out(), a temporary's source is its index here.
  std::vector<InPlace> in_place_;  // Likewise, in the order of the steps.
  size_t temporary_bytes_ = 0;
};

// For a step that is not to see the run's scalars: its alpha is 1, and the others are 0.
Launcher unscaled(Launcher step);

}  // namespace glassdnn
