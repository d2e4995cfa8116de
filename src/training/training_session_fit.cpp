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

  /// Empty if there is no such output.
  std::vector<double> numbersOf(size_t index) const {
    std::vector<double> numbers(index < tensors_.size() ? tensors_[index].size() : 0);
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = tensors_[index].number(i);
    return numbers;
  }

  double meanOf(size_t index) const {
    double sum = 0;
    const int64_t count = index < tensors_.size() ? tensors_[index].size() : 0;
    for (int64_t i = 0; i < count; ++i) sum += tensors_[index].number(i);
    return count == 0 ? 0 : sum / static_cast<double>(count);
  }

  Score score() const { return {numbersOf(0), numbersOf(1), meanOf(2), meanOf(3)}; }

 private:
  mutable std::vector<Tensor> tensors_;
};

}  // namespace

/// A step on several batches.
struct TrainingSession::Accumulation {
  /// The weights of each batch. There are none if it is the only one.
  std::vector<Score> parts;
  Score whole;
  GradientMode modeBefore;
  int64_t finished = 0;
  /// The plan of artifacts can only add its gradients, so the sum is kept in units of the latest batch's share.
  double unit = 1;
  /// By batch: its outputs, and what its loss counts for.
  std::vector<Results> results;
  std::vector<double> shares;
};

void TrainingSession::scaleGradients(double factor) {
  if (factor == 1) return;
  gradientFactor_.setNumber(0, factor);
  scaleGradients_.run(runtime_, {}, {}, Results());
}

std::shared_ptr<TrainingSession::Accumulation> TrainingSession::weighBatches(std::span<const Feeds> batches) {
  auto step = std::make_shared<Accumulation>(Accumulation{.modeBefore = gradientMode_});
  step->results.resize(batches.size());
  step->shares.resize(batches.size());
  for (const Feeds feeds : batches.first(batches.size() > 1 ? batches.size() : 0)) {
    requireBatch(Graph::Train, feeds);
    const Results results;
    (recipe_.weigh ? recipe_.weigh : recipe_.score)
        ->observe(runtime_, feeds, std::array{static_cast<int64_t>(ScoreMode::WeightsOnly)}, results);
    step->whole.add(step->parts.emplace_back(results.score()));
  }
  return step;
}

void TrainingSession::guardAccumulation(const Accumulation& step, FunctionRef<void()> work) {
  runtime_.guard(work, [this, finished = step.finished, modeBefore = step.modeBefore] {
    unfinished_.reset();
    gradientMode_ = modeBefore;
    if (finished == 0) throw;
    restoreStatistics();
    state().random.advance(-finished);
    discardGradients();
    throw;
  });
}

void TrainingSession::addBatch(Accumulation& step, Feeds feeds) {
  const bool hasParts = !step.parts.empty();
  const Tensor& termShares = recipe_.termShares;
  const int64_t index = step.finished;
  const GradientMode mode = index == 0 ? GradientMode::Overwrite : GradientMode::Accumulate;
  prepareTrainStep(feeds, mode, hasParts && termShares);
  if (index == 0) backUpStatistics();
  if (hasParts && termShares) {
    for (size_t term = 0; term < std::min<size_t>(step.whole.weights.size(), termShares.size()); ++term)
      termShares.setNumber(term, step.whole.shareOf(step.parts[index], term));
    if (runtime_.device() != nullptr) runtime_.device()->noteChanged(termShares);
  }
  const double share = step.shares[index] = hasParts && !termShares ? step.whole.shareOf(step.parts[index], 0) : 1;
  // With no labels the gradients are 0, in any unit.
  if (share != 0) {
    if (index > 0) scaleGradients(step.unit / share);
    step.unit = share;
  }
  runPreparedTrainStep(step.results[index]);
  ++step.finished;
}

void TrainingSession::stepOnBatches(std::span<const Feeds> batches, std::function<void(double)> takeLoss) {
  require(!batches.empty(), "A step needs at least one batch.");
  prepareOptimizer();
  const std::shared_ptr<Accumulation> step = unfinished_ ? unfinished_ : weighBatches(batches);
  while (step->finished < std::ssize(batches)) {
    guardAccumulation(*step, [&] {
      addBatch(*step, batches[step->finished]);
      // This keeps the memory of the outputs until they have come.
      runtime_.then([step] {});
    });
    unfinished_ = step;
  }
  unfinished_.reset();
  guardAccumulation(*step, [&] {
    scaleGradients(step->unit);
    optimizerStep();
  });
  resetGradientsLazily();
  runtime_.then([step, takeLoss = std::move(takeLoss)] {
    double loss = 0;
    for (size_t i = 0; i < step->results.size(); ++i) loss += step->shares[i] * step->results[i].meanOf(0);
    takeLoss(loss);
  });
}

void TrainingSession::score(Feeds feeds, ScoreMode mode, std::function<void(const Score&)> takeScore) {
  requireBatch(Graph::Evaluate, feeds);
  const auto results = std::make_shared<Results>();
  recipe_.score->run(runtime_, feeds, std::array{static_cast<int64_t>(mode)}, *results);
  runtime_.then([this, results, takeScore = std::move(takeScore)] {
    const Score found = results->score();
    state().evaluationRandom.advance();
    takeScore(found);
  });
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
