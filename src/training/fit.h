// The loop of epochs: order, accumulation, validation, early stopping, when to save, and where to resume.
#pragma once

#include <chrono>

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
  const FitPosition& position() const { return position_; }

 private:
  using Clock = std::chrono::steady_clock;

  Task::Kind advance();
  bool hasLostPatience() const;
  bool hasStepsLeft() const;
  void openEpoch();
  void train(const Task& task, std::span<const Feeds> batches);
  void requireSchedule(const Task& task);
  void startValidation(ScoreMode mode);
  void endEpoch();
  void makeBestLive(bool isLive);
  void noteProgress(bool isSaveDue);

  TrainingSession& session_;
  FitOptions options_;
  FitPosition position_;
  std::optional<Evaluation> evaluation_;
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
