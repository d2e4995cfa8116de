#include "training/score.h"

#include <numeric>

#include "training/loss_term.h"

namespace gradlet {

double Score::loss() const { return std::accumulate(values.begin(), values.end(), 0.0); }

void Score::add(const Score& other) {
  const Score before = *this;
  weights.resize(other.weights.size());
  values.resize(other.values.size());
  for (size_t term = 0; term < weights.size(); ++term) {
    weights[term] = other.weights[term] == kWeightOfSum ? kWeightOfSum : weights[term] + other.weights[term];
    if (term >= values.size()) continue;
    values[term] = 0;
    for (const Score* part : {&before, &other}) {
      // A graph's own mean over nothing may be NaN.
      if (term < part->values.size() && part->weights[term] != 0)
        values[term] += shareOf(*part, term) * part->values[term];
    }
  }
  correct += other.correct;
  counted += other.counted;
}

double Score::shareOf(const Score& part, size_t term) const {
  if (weights[term] == kWeightOfSum) return 1;
  return weights[term] == 0 ? 0 : part.weights[term] / weights[term];
}

}  // namespace gradlet
