// The part of TrainingSession that a loop over a data set uses.
#include <algorithm>
#include <utility>

#include "base/error.h"
#include "training/training_session.h"

namespace gradlet {
namespace {

/// An OutputAllocator for a caller that wants only numbers.
class Results {
 public:
  void* operator()(size_t /*index*/, DType type, const Shape& shape) const {
    return tensors_.emplace_back(Tensor::unfilled(type, shape)).data();
  }

  /// 0 if there is no such output.
  double meanOf(size_t index) const {
    if (index >= tensors_.size()) return 0;
    double sum = 0;
    for (int64_t i = 0; i < tensors_[index].size(); ++i) sum += tensors_[index].number(i);
    return sum / static_cast<double>(tensors_[index].size());
  }

 private:
  mutable std::vector<Tensor> tensors_;
};

double exampleCount(Feeds feeds) {
  const auto batched = std::ranges::find_if(feeds, [](const TensorView& feed) { return !feed.shape.empty(); });
  return batched == feeds.end() ? 1 : static_cast<double>(std::max<int64_t>(batched->shape[0], 1));
}

}  // namespace

void TrainingSession::scaleGradients(double factor) {
  if (factor == 1) return;
  gradientFactor_.setNumber(0, factor);
  scaleGradients_.run(runtime_, {}, {}, Results());
}

double TrainingSession::stepOnBatches(std::span<const Feeds> batches) {
  require(!batches.empty(), "A step needs at least one batch.");
  prepareOptimizer();
  const GradientMode modeBefore = std::exchange(gradientMode_, GradientMode::Overwrite);
  int64_t finished = 0;
  double examples = 0;
  double lossSum = 0;
  try {
    // A plan can only add its gradients, so the sum is kept in units of the latest batch's weight.
    double unit = exampleCount(batches[0]);
    for (const Feeds feeds : batches) {
      prepareTrainStep(feeds);
      if (finished == 0) state().backUpStatistics(runtime_);
      const double weight = exampleCount(feeds);
      scaleGradients(std::exchange(unit, weight) / weight);
      const Results results;
      runPreparedTrainStep(results);
      ++finished;
      examples += weight;
      lossSum += weight * results.meanOf(0);
    }
    scaleGradients(unit / examples);
    optimizerStep();
  } catch (...) {
    gradientMode_ = modeBefore;
    if (finished == 0) throw;
    state().restoreStatistics(runtime_);
    state().random.advance(-finished);
    discardGradients();
    throw;
  }
  resetGradientsLazily();
  return lossSum / examples;
}

Score TrainingSession::score(Feeds feeds) {
  requireBatch(Graph::Evaluate, feeds);
  const Results results;
  recipe_.score->run(runtime_, feeds, {}, results);
  state().evaluationRandom.advance();
  return {results.meanOf(0), results.meanOf(1), results.meanOf(2)};
}

}  // namespace gradlet
