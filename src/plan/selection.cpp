#include "plan/selection.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "plan/slabs.h"
#include "problem/problem.h"

namespace glassdnn {
namespace {

Offer ask(const Engine& engine, const Problem& problem, const DeviceDescription& description) {
  if (engine.tier() > settings().tier) {
    return Offer::decline("GLASSDNN_TIER is {}", name_of(settings().tier));
  }
  if (description.kind == DeviceKind::kCuda && description.architecture < 70 &&
      engine.tier() > Tier::kGeneral) {
    return Offer::decline("sm_{} runs only the general tier", description.architecture);
  }
  return within_limit(engine.offer(problem, description), engine, problem, description);
}

void sort_predicted_runs(std::vector<Candidate>& candidates) {
  const auto time = [](const Candidate& each) { return each.variant.predicted_microseconds; };
  const auto is_predicted = [&](const Candidate& each) { return time(each) > 0; };
  for (auto end = candidates.begin(); end != candidates.end();) {
    const auto begin = std::find_if(end, candidates.end(), is_predicted);
    end = std::find_if_not(begin, candidates.end(), is_predicted);
    std::ranges::stable_sort(begin, end, {}, time);
  }
}

}  // namespace

std::vector<Candidate> rank_candidates(const Problem& problem, const Device& device) {
  validate(problem);
  std::vector<Candidate> first, candidates;
  for (const Engine* engine : device.engines()) {
    if (!engine->handles(problem)) continue;
    const Offer offer = ask(*engine, problem, device.description());
    if (offer.variants.empty() && logging(LogLevel::kDeclines)) {
      log_line(format("  {} declines {}: {}", engine->name(), to_string(problem), offer.declined));
    }
    int room = settings().candidates;
    for (const Variant& variant : offer.variants) {
      // A general engine's last variant is the one that asks nothing of the client.
      const bool last_resort =
          engine->tier() == Tier::kGeneral && &variant == &offer.variants.back();
      if (room-- > 0 || last_resort)
        (offer.comes_first ? first : candidates).push_back({engine, variant});
    }
  }
  if (candidates.empty()) fail(Status::kNotSupported, "no engine accepts {}", to_string(problem));
  sort_predicted_runs(candidates);
  candidates.insert(candidates.begin(), first.begin(), first.end());
  return candidates;
}

std::vector<Candidate> leading_candidates(std::initializer_list<const Engine*> engines,
                                          const Problem& problem, const DeviceDescription& device) {
  std::vector<Candidate> candidates;
  for (const Engine* engine : engines) {
    const Offer offer = ask(*engine, problem, device);
    if (offer.variants.empty()) continue;
    const bool predicts = offer.variants[0].predicted_microseconds > 0;
    if (!predicts && !candidates.empty()) break;
    for (const Variant& variant : offer.variants) candidates.push_back({engine, variant});
    if (!predicts) break;
  }
  sort_predicted_runs(candidates);
  return candidates;
}

Candidate find_candidate(const Problem& problem, const Device& device, int engine, int variant) {
  validate(problem);
  const auto engines = device.engines();
  const auto found = std::ranges::find_if(engines, [&](const Engine* listed) {
    return listed->number() == engine && listed->handles(problem);
  });
  if (found == engines.end()) {
    fail(Status::kNotSupported, "the {} device has no engine {} for {}",
         name_of(device.description().kind), engine, to_string(problem));
  }
  const Offer offer = ask(**found, problem, device.description());
  for (const Variant& offered : offer.variants) {
    if (variant < 0 || offered.number == variant) return {*found, offered};
  }
  fail(Status::kNotSupported, "engine {} ({}) declines {}: {}", engine, (*found)->name(),
       to_string(problem),
       offer.variants.empty() ? offer.declined : format("variant {} does not apply", variant));
}

}  // namespace glassdnn
