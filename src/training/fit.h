// The loop of epochs: order, accumulation, validation, early stopping, when to save, and where to resume.
#pragma once

#include <chrono>
#include <exception>

#include "training/cursor.h"
#include "training/fit_options.h"
#include "training/fit_position.h"

namespace gradlet {

class Fit final : public Cursor {
 public:
  Fit(TrainingSession& session, const Option& options);

  /// Goes on from the position in the checkpoint that the session has just loaded, if that has one.
  void resume();
  /// Tells the length of this epoch's stream.
  void setBatchCount(int64_t count);

  Task task() override;
  void finish(std::span<const Feeds> batches) override;
  /// {epochs, bestEpoch?, stoppedEarly?}
  Json result() const override;
  /// [{epoch, step, examples, loss}] of the steps that have ended since the last call, if the options keep those.
  Json takeLosses();
  const FitPosition& position() const { return position_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct StepLoss {
    int64_t epoch;
    int64_t step;
    int64_t examples;
    double loss = 0;
  };

  Task::Kind advance();
  bool hasLostPatience() const;
  bool hasStepsLeft() const;
  void openEpoch();
  void train(const Task& task, std::span<const Feeds> batches);
  /// If the step fails, now or later, the position goes back to before it and `failure_` is set.
  void submitStep(const Task& task, std::span<const Feeds> batches, int64_t examples);
  void requireSchedule(const Task& task);
  void startValidation(ScoreMode mode);
  void endEpoch();
  void makeBestLive(bool isLive);
  void noteProgress(bool isSaveDue);

  TrainingSession& session_;
  FitOptions options_;
  FitPosition position_;
  std::optional<Evaluation> evaluation_;
  /// A GPU may report it during another call on the session, so it waits here for the next call on the fit.
  std::exception_ptr failure_;
  std::vector<StepLoss> losses_;
  bool isValidationChecked_ = false;
  bool isEpochOpen_ = false;
  bool hasStreamEnded_ = false;
  int64_t stepsPerEpoch_ = 0;    // 0 while it is not known
  int64_t examplesTrained_ = 0;  // by this object
  int64_t unsavedSteps_ = 0;
  bool isSaved_ = true;
  bool isSaveDue_ = false;
  Clock::time_point savedAt_ = Clock::now();
};

/// The key follows from the seed and the steps so far.
uint32_t shuffleKeyOf(const TrainingState& state);

}  // namespace gradlet
