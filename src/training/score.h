// Adds up the losses and the accuracy of batches, to those of one large batch.
#pragma once

#include <span>
#include <vector>

namespace gradlet {

/// One batch's.
struct Score {
  /// By term of the loss. See LossTerm.
  std::vector<double> weights;
  std::vector<double> values;
  /// Labels that were predicted, out of those not ignored. Both are 0 unless the loss has an accuracy.
  double correct = 0;
  double counted = 0;

  double loss() const;
  /// Makes this the score of both batches. It may have only weights, or nothing yet.
  void add(const Score& other);
  /// What one term of a batch that has been added counts for in the whole.
  double shareOf(const Score& part, size_t term) const;
};

}  // namespace gradlet
