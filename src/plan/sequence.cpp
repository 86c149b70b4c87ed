#include "plan/sequence.h"

#include <algorithm>
#include <numeric>

namespace glassdnn {
namespace {

// The steps during which a temporary is alive, and its bytes in the workspace.
struct Span {
  size_t first_step = SIZE_MAX, last_step = 0;
  int64_t begin = 0, end = 0;
};

// Each temporary takes the lowest room that is free for all its life. The largest choose first.
int64_t assign_room(std::vector<Span>& spans) {
  std::vector<Span*> waiting, placed;
  for (Span& span : spans) waiting.push_back(&span);
  std::ranges::stable_sort(waiting, std::greater(), [](const Span* span) { return span->end; });
  int64_t total = 0;
  for (Span* span : waiting) {
    const int64_t bytes = span->end;
    for (const Span* other : placed) {
      const bool meet =
          other->first_step <= span->last_step && span->first_step <= other->last_step;
      if (meet && other->begin < span->begin + bytes) {
        span->begin = std::max(span->begin, other->end);
      }
    }
    span->end = span->begin + bytes;
    total = std::max(total, span->end);
    placed.insert(std::ranges::upper_bound(placed, span->begin, {}, &Span::begin), span);
  }
  return total;
}

}  // namespace

Binding Sequence::temporary(int64_t bytes) {
  sizes_.push_back(round_up(bytes, kWorkspaceAlignment));
  return {.source = std::ssize(sizes_) - 1, .is_temporary = true};
}

void Sequence::allow_in_place(size_t step, const Binding& result, const Binding& source) {
  if (result.is_temporary && source.is_temporary && result.offset == source.offset)
    in_place_.push_back({step, result.source, source.source});
}

void Sequence::lay_out() {
  const auto for_each_temporary = [&](auto visit) {
    for (size_t step = 0; step < steps_.size(); ++step) {
      for (Binding& binding : steps_[step]) {
        if (binding.is_temporary) visit(step, binding);
      }
    }
  };
  std::vector<Span> spans(sizes_.size());
  for_each_temporary([&](size_t step, const Binding& binding) {
    Span& span = spans[binding.source];
    span = {std::min(span.first_step, step), step, 0, sizes_[binding.source]};
  });
  // A result that moves in with its source prolongs the span of that room's first owner.
  std::vector<int64_t> owners(spans.size());
  std::iota(owners.begin(), owners.end(), 0);
  for (const auto& [step, result, source] : std::exchange(in_place_, {})) {
    Span &room = spans[owners[source]], &own = spans[result];
    if (&room == &own || own.first_step != step || room.last_step != step ||
        own.last_step == step || own.end > room.end)
      continue;
    room.last_step = std::exchange(own, {}).last_step;
    owners[result] = owners[source];
  }
  temporary_bytes_ = assign_room(spans);
  for_each_temporary([&](size_t, Binding& binding) {
    binding.offset += spans[owners[std::exchange(binding.source, 0)]].begin;
  });
  sizes_.clear();
}

Launcher Sequence::launcher(std::vector<Launcher> steps) const {
  return [sequence = *this, steps = std::move(steps)](const Arguments& run) {
    const auto find = [&](const Binding& binding) { return run.operands[binding.source]; };
    for (size_t step = 0; step < steps.size(); ++step) {
      Arguments own = run;
      sequence.bind(step, find, own);
      steps[step](own);
    }
  };
}

Launcher unscaled(Launcher step) {
  return [step = std::move(step)](Arguments arguments) {
    arguments.scalars = {1};
    step(arguments);
  };
}

}  // namespace glassdnn
