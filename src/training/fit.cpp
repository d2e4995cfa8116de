#include "training/fit.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/random.h"
#include "training/best_weights.h"

namespace gradlet {
namespace {

using Kind = Task::Kind;

int64_t exampleCount(Feeds feeds) {
  const auto batched = std::ranges::find_if(feeds, [](const TensorView& feed) { return !feed.shape.empty(); });
  return batched == feeds.end() ? 1 : batched->shape[0];
}

std::string describeCut(int64_t rows, int64_t batchSize) {
  return rows == 0 ? "a stream of batches" : text(rows, " examples in batches of ", batchSize);
}

}  // namespace

uint32_t shuffleKeyOf(const TrainingState& state) {
  return static_cast<uint32_t>(scrambleKey(scrambleKey(~state.random.seed()) - state.random.position()));
}

Fit::Fit(TrainingSession& session, const Option& options) : session_(session), options_(options, session) {
  if (options_.validation) session.computation(TrainingSession::Graph::Evaluate);
  if (!options_.data.isStream()) setBatchCount(options_.data.batchCount());
  // What an earlier fit kept is no part of this one.
  dropBestWeights(session);
}

void Fit::resume() {
  const auto& properties = session_.state().checkpoint().properties;
  const auto found = properties.find("gradlet.fit");
  if (found == properties.end()) return;
  const auto* json = std::get_if<std::string>(&found->second);
  FitPosition resumed = FitPosition::parse(json != nullptr ? *json : "");
  if (resumed.current.batchSize == 1) options_.data.keepBatchOfOne();
  const std::string before = describeCut(resumed.current.rows, resumed.current.batchSize);
  const std::string now = describeCut(options_.data.rowCount(), options_.data.batchSize());
  require(resumed.current.batches == 0 || before == now, "The checkpoint was saved within an epoch of ", before,
          ", so it cannot resume with ", now,
          ". To train on from its weights, give it as 'checkpointState', and leave out 'resume'.");
  position_ = std::move(resumed);
  isEpochOpen_ = false;
  if (!options_.data.isStream()) setBatchCount(options_.data.batchCount());
}

void Fit::setBatchCount(int64_t count) {
  const int64_t left = std::max<int64_t>(count - position_.current.batches, 0);
  stepsPerEpoch_ = position_.current.steps + (left + options_.accumulate - 1) / options_.accumulate;
}

Task Fit::task() {
  const Kind kind = advance();
  const PartialEpoch& current = position_.current;
  Task task = evaluation_ && kind != Kind::Save ? evaluation_->task() : Task{};
  task.kind = kind;
  task.epoch = std::ssize(position_.epochs) + (kind == Kind::ReportEpoch ? 0 : 1);
  task.epochs = options_.epochs;
  task.step = position_.report ? position_.report->step : current.steps;
  // A stream's epoch may be longer than its last.
  task.steps = stepsPerEpoch_ > 0 || kind == Kind::ReportEpoch ? std::max(stepsPerEpoch_, task.step) : 0;
  task.examples = examplesTrained_;
  task.loss = position_.report ? position_.report->loss : 0;
  task.meanLoss = current.examples > 0 ? current.meanLoss() : task.loss;
  task.isSaved = isSaved_;
  if (kind != Kind::Train) return task;
  const Batching& data = options_.data;
  task.firstBatch = current.batches;
  task.batchCount = std::min(options_.accumulate, data.isStream() ? INT32_MAX : data.batchCount() - current.batches);
  task.batchSize = data.batchSize();
  task.rows = data.rowsOf(task.firstBatch, task.batchCount);
  return task;
}

/// Does all that needs nothing of the host, and returns what comes then.
Kind Fit::advance() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  // Only another step can begin without knowing how those in flight have gone.
  if (isEpochOpen_ && hasStepsLeft() && !options_.reportsSteps && !isSaveDue_ && session_.runtime().isBusy())
    return Kind::Train;
  session_.runtime().wait();
  while (true) {
    // A callback may change the session, so it comes before the save.
    if (position_.report) return position_.report->isOfEpoch ? Kind::ReportEpoch : Kind::ReportStep;
    if (isSaveDue_) return Kind::Save;
    if (evaluation_ && !evaluation_->isDone()) return evaluation_->task().kind;
    const bool isOver = std::ssize(position_.epochs) >= options_.epochs || hasLostPatience();
    if (isOver && (!options_.earlyStopping || position_.bestEpoch == 0 || position_.isBestLive)) return Kind::Done;

    if (isOver || position_.isBestLive) {
      makeBestLive(isOver);
    } else if (options_.validation && !isValidationChecked_) {
      if (!evaluation_) {
        startValidation(ScoreMode::WeightsOnly);
        continue;
      }
      evaluation_.reset();
      isValidationChecked_ = true;
    } else if (!isEpochOpen_) {
      openEpoch();
    } else if (hasStepsLeft()) {
      return Kind::Train;
    } else if (options_.validation && !evaluation_) {
      startValidation(ScoreMode::Whole);
    } else {
      endEpoch();
    }
  }
}

void Fit::finish(std::span<const Feeds> batches) {
  const Task current = task();
  if (current.kind == Kind::Train) {
    train(current, batches);
  } else if (position_.report) {
    position_.report.reset();
    noteProgress(current.kind == Kind::ReportEpoch);
  } else if (current.kind == Kind::Save) {
    isSaveDue_ = false;
    isSaved_ = true;
    unsavedSteps_ = 0;
    savedAt_ = Clock::now();
  } else if (evaluation_) {
    // Checkpoints do not hold this stream, so it follows the one that they do.
    TrainingState& state = session_.state();
    state.evaluationRandom.moveTo(~state.random.seed() ^ shuffleKeyOf(state), current.firstBatch);
    evaluation_->finish(batches);
  }
}

Json Fit::result() const {
  Json json = Json::object({{"epochs", position_.epochsAsJson()}});
  if (!options_.earlyStopping) return json;
  if (position_.bestEpoch > 0) json.add("bestEpoch", position_.bestEpoch);
  return json.add("stoppedEarly", std::ssize(position_.epochs) < options_.epochs && hasLostPatience());
}

bool Fit::hasLostPatience() const {
  return options_.earlyStopping && position_.bestEpoch > 0 &&
         std::ssize(position_.epochs) - position_.bestEpoch >= std::max<int64_t>(options_.earlyStopping->patience, 1);
}

bool Fit::hasStepsLeft() const {
  return options_.data.isStream() ? !hasStreamEnded_ : position_.current.batches < options_.data.batchCount();
}

void Fit::openEpoch() {
  Batching& data = options_.data;
  PartialEpoch& current = position_.current;
  // A resumed epoch keeps the order that it began with.
  if (current.batches == 0) {
    current = {.rows = data.rowCount(), .batchSize = data.isStream() ? 0 : data.batchSize()};
    if (options_.shuffles && !data.isStream()) current.shuffleKey = shuffleKeyOf(session_.state());
  }
  data.arrange(current.shuffleKey);
  if (!data.isStream()) setBatchCount(data.batchCount());
  isEpochOpen_ = true;
  hasStreamEnded_ = false;
}

void Fit::requireSchedule(const Task& task) {
  const double epochsLeft = static_cast<double>(task.epochs - task.epoch + 1);
  session_.extendScheduleFor(
      std::max(epochsLeft * static_cast<double>(task.steps) - static_cast<double>(task.step), 1.0));
  const TrainingState& state = session_.state();
  require(examplesTrained_ > 0 || !state.schedule.hasEndedAfter(static_cast<double>(state.checkpoint().completedSteps)),
          "The schedule ended after ", state.schedule.totalSteps, " steps and ", state.checkpoint().completedSteps,
          " have been made, so every further step would have a learning rate of 0. Give a schedule with a higher "
          "'schedule.totalSteps'.");
}

void Fit::train(const Task& task, std::span<const Feeds> batches) {
  requireBatchesOf(task, batches, options_.data);
  if (!batches.empty()) {
    requireSchedule(task);
    int64_t examples = 0;
    for (const Feeds feeds : batches) examples += exampleCount(feeds);
    submitStep(task, batches, examples);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    PartialEpoch& current = position_.current;
    current.batches += std::ssize(batches);
    ++current.steps;
    current.examples += examples;
    examplesTrained_ += examples;
    ++unsavedSteps_;
    noteProgress(false);
  }
  hasStreamEnded_ = std::ssize(batches) < task.batchCount;
}

void Fit::submitStep(const Task& task, std::span<const Feeds> batches, int64_t examples) {
  // Noting a step that has been made must not fail.
  if (options_.keepsLosses && losses_.size() == losses_.capacity()) losses_.reserve(2 * losses_.size() + 1);
  const auto note = [this, examples,
                     made = StepLoss{task.epoch, task.step + 1, examplesTrained_ + examples}](double loss) {
    position_.current.lossSum += static_cast<double>(examples) * loss;
    if (options_.reportsSteps) position_.report = {false, made.step, loss};
    if (options_.keepsLosses) losses_.emplace_back(made).loss = loss;
  };
  const auto submit = [&] {
    callOnBatches(session_, TrainingSession::Graph::Train, {batches, options_.data.name(), task.rows, task.firstBatch},
                  [&] { session_.stepOnBatches(batches, note); });
  };
  session_.runtime().guard(submit, [this, before = position_.current, trained = examplesTrained_,
                                    unsaved = unsavedSteps_, wasSaved = isSaved_] {
    const double lossSum = position_.current.lossSum;
    position_.current = before;
    position_.current.lossSum = lossSum;
    examplesTrained_ = trained;
    unsavedSteps_ = unsaved;
    isSaved_ = wasSaved;
    isSaveDue_ = hasStreamEnded_ = false;
    failure_ = std::current_exception();
  });
}

Json Fit::takeLosses() {
  Json list = Json::array();
  for (const StepLoss& made : losses_)
    list.add(
        Json::object({{"epoch", made.epoch}, {"step", made.step}, {"examples", made.examples}, {"loss", made.loss}}));
  losses_.clear();
  return list;
}

void Fit::startValidation(ScoreMode mode) {
  if (options_.validation) evaluation_.emplace(session_, *options_.validation, mode, position_.epochs.size() + 1);
}

void Fit::endEpoch() {
  EpochResult result{.loss = position_.current.meanLoss()};
  if (evaluation_) result = {result.loss, evaluation_->loss(), evaluation_->accuracy()};
  if (options_.earlyStopping) {
    const double best = position_.bestEpoch > 0
                            ? position_.epochs[position_.bestEpoch - 1].validationLoss.value_or(INFINITY)
                            : INFINITY;
    // The first epoch counts even if its loss is NaN, so that patience runs out then too.
    if (position_.bestEpoch == 0 ||
        result.validationLoss < (std::isnan(best) ? INFINITY : best - options_.earlyStopping->minDelta)) {
      keepBestWeights(session_);
      position_.bestEpoch = std::ssize(position_.epochs) + 1;
    }
  } else if (std::exchange(position_.bestEpoch, 0) > 0) {
    dropBestWeights(session_);
  }
  position_.epochs.push_back(result);
  position_.report = {true, position_.current.steps, result.loss};
  stepsPerEpoch_ = position_.current.steps;
  position_.current = {};
  evaluation_.reset();
  isEpochOpen_ = false;
  isSaved_ = false;
}

/// The latest weights are kept, so that a run which is made longer goes on as if it had never ended.
void Fit::makeBestLive(bool isLive) {
  swapBestWeights(session_);
  position_.isBestLive = isLive;
  if (isLive) noteProgress(true);
}

void Fit::noteProgress(bool isSaveDue) {
  isSaved_ = false;
  if (!options_.saving) return;
  const std::chrono::duration<double> sinceSaved = Clock::now() - savedAt_;
  isSaveDue_ = isSaveDue_ || isSaveDue || unsavedSteps_ >= options_.saving->everySteps ||
               sinceSaved.count() >= options_.saving->everySeconds;
}

}  // namespace gradlet
