#include "training/sampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/error.h"

namespace gradlet {

int64_t Sampling::choose(std::span<const float> logits, double draw) const {
  const int64_t best = std::ranges::max_element(logits) - logits.begin();
  if (!std::isfinite(logits[best]) || std::ranges::any_of(logits, [](float logit) { return std::isnan(logit); }))
    fail(ErrorCode::Fail, "The model's logits are not finite, so no token can be chosen. Training may have diverged.");
  if (temperature == 0) return best;

  const auto oddsOf = [&](int64_t id) { return std::exp((double{logits[id]} - logits[best]) / temperature); };
  std::vector<int64_t> ids(logits.size());
  std::iota(ids.begin(), ids.end(), 0);
  const auto totalOf = [&](auto first) {
    return std::accumulate(first, ids.end(), 0.0, [&](double sum, int64_t id) { return sum + oddsOf(id); });
  };
  // A heap gives up the likeliest ids one by one, and they gather at the end. The rest is never sorted.
  auto kept = ids.begin();
  if (topK < std::ssize(ids) || topP < 1) {
    const auto isLessLikely = [&](int64_t a, int64_t b) {
      return logits[a] != logits[b] ? logits[a] < logits[b] : a > b;
    };
    std::ranges::make_heap(ids, isLessLikely);
    auto ranked = ids.end();
    if (topK < std::ssize(ids)) {
      while (ids.end() - ranked < topK) std::pop_heap(ids.begin(), ranked--, isLessLikely);
      kept = ranked;
    }
    const auto last = kept;
    double wanted = topP * totalOf(last);
    kept = ids.end();
    do {
      if (kept == ranked) std::pop_heap(ids.begin(), ranked--, isLessLikely);
      wanted -= oddsOf(*--kept);
    } while (wanted > 0 && kept != last);
  }
  double rest = draw * totalOf(kept);
  for (; kept != ids.end(); ++kept) {
    rest -= oddsOf(*kept);
    if (rest < 0) return *kept;
  }
  return best;
}

}  // namespace gradlet
