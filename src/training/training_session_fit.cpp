// The part of TrainingSession that a loop over a data set uses.
#include <algorithm>
#include <numeric>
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

  /// Empty if there is no such output.
  std::vector<double> numbersOf(size_t index) const {
    std::vector<double> numbers(index < tensors_.size() ? tensors_[index].size() : 0);
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = tensors_[index].number(i);
    return numbers;
  }

  double meanOf(size_t index) const {
    const std::vector<double> numbers = numbersOf(index);
    return numbers.empty() ? 0 : std::accumulate(numbers.begin(), numbers.end(), 0.0) / numbers.size();
  }

 private:
  mutable std::vector<Tensor> tensors_;
};

}  // namespace

void TrainingSession::scaleGradients(double factor) {
  if (factor == 1) return;
  gradientFactor_.setNumber(0, factor);
  scaleGradients_.run(runtime_, {}, {}, Results());
}

double TrainingSession::stepOnBatches(std::span<const Feeds> batches) {
  require(!batches.empty(), "A step needs at least one batch.");
  prepareOptimizer();
  const bool hasParts = batches.size() > 1;
  std::vector<Score> parts;
  Score whole;
  for (const Feeds feeds : batches.first(hasParts ? batches.size() : 0)) {
    requireBatch(Graph::Train, feeds);
    whole.add(
        parts.emplace_back(runScore(recipe_.weigh ? *recipe_.weigh : *recipe_.score, feeds, ScoreMode::WeightsOnly)));
  }
  // The shares are known only once a GPU has answered.
  if (hasParts && runtime_.device() != nullptr) runtime_.device()->wait();

  const GradientMode modeBefore = std::exchange(gradientMode_, GradientMode::Overwrite);
  const Tensor& shares = recipe_.termShares;
  int64_t finished = 0;
  double loss = 0;
  try {
    // The plan of artifacts can only add its gradients, so the sum is kept in units of the latest batch's share.
    double unit = 1;
    for (const Feeds feeds : batches) {
      prepareTrainStep(feeds, hasParts && shares);
      if (finished == 0) state().backUpStatistics(runtime_);
      for (size_t term = 0; shares && term < std::min<size_t>(whole.weights.size(), shares.size()); ++term)
        shares.setNumber(term, whole.shareOf(parts[finished], term));
      if (hasParts && shares && runtime_.device() != nullptr) runtime_.device()->noteChanged(shares);
      const double share = hasParts && !shares ? whole.shareOf(parts[finished], 0) : 1;
      // With no labels the gradients are 0, in any unit.
      if (share != 0) {
        if (finished > 0) scaleGradients(unit / share);
        unit = share;
      }
      const Results results;
      runPreparedTrainStep(results);
      ++finished;
      loss += share * results.meanOf(0);
    }
    scaleGradients(unit);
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
  return loss;
}

Score TrainingSession::runScore(Computation& computation, Feeds feeds, ScoreMode mode) {
  const Results results;
  computation.run(runtime_, feeds, std::array{static_cast<int64_t>(mode)}, results);
  return {results.numbersOf(0), results.numbersOf(1), results.meanOf(2), results.meanOf(3)};
}

Score TrainingSession::score(Feeds feeds, ScoreMode mode) {
  requireBatch(Graph::Evaluate, feeds);
  Score result = runScore(*recipe_.score, feeds, mode);
  state().evaluationRandom.advance();
  return result;
}

std::vector<onnx::ValueInfo> TrainingSession::describeFeeds(Graph graph,
                                                            std::span<const std::optional<Shape>> knownShapes) const {
  const Computation& described = computation(graph);
  std::vector<onnx::ValueInfo> added;
  if (graph != Graph::Predict && recipe_.describeLossFeeds) added = recipe_.describeLossFeeds(knownShapes);
  std::vector<onnx::ValueInfo> feeds;
  for (const onnx::ValueInfo& input : std::span(described.inputs()).first(described.requiredInputCount())) {
    const size_t before = feeds.size();
    for (const onnx::ValueInfo& form : added) {
      if (form.name == input.name && input.type == DType::Undefined) feeds.push_back(form);
    }
    if (feeds.size() == before) feeds.emplace_back(input).type = described.feedTypeFor(input.type);
  }
  return feeds;
}

int64_t TrainingSession::fixedBatchSize() const {
  for (const onnx::ValueInfo& input : recipe_.train->inputs()) {
    if (input.shape && !input.shape->empty()) return std::max<int64_t>(input.shape->front().size, 0);
  }
  return 0;
}

void TrainingSession::extendScheduleFor(double steps) {
  Schedule& schedule = state().schedule;
  const bool isOutlasted = schedule.hasEndedAfter(static_cast<double>(state().checkpoint().completedSteps) + steps - 1);
  if (isOutlasted && askedSchedule_.totalSteps > schedule.totalSteps) schedule = askedSchedule_;
}

}  // namespace gradlet
