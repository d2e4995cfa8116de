// A loop over a data set, turned inside out. The host asks for the next task, does its part of it and reports back, so
// it keeps only its data, its waiting and its files.
#pragma once

#include "training/batching.h"
#include "training/data_errors.h"

namespace gradlet {

/// gradlet.h describes the members, under GradletTask.
struct Task {
  enum class Kind : uint8_t { Done, Train, Validate, CheckValidation, ReportStep, ReportEpoch, Save };

  Kind kind = Kind::Done;
  int64_t epoch = 1;
  int64_t epochs = 1;
  int64_t step = 0;
  int64_t steps = 0;
  int64_t examples = 0;
  int64_t firstBatch = 0;
  int64_t batchCount = 0;
  int64_t batchSize = 0;
  std::span<const uint32_t> rows;
  double loss = 0;
  double meanLoss = 0;
  bool isSaved = true;
};

class Cursor {
 public:
  Cursor() = default;
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  virtual ~Cursor() = default;

  /// It stays the same until it is finished.
  virtual Task task() = 0;
  /// Fewer batches than the task asked for end a stream. If this fails, the task is still to be done.
  virtual void finish(std::span<const Feeds> batches) = 0;
  virtual Json result() const = 0;
};

/// Goes once through a data set, and scores it as one large batch.
class Evaluation final : public Cursor {
 public:
  /// With ScoreMode::WeightsOnly it only looks for mistakes in the data.
  Evaluation(TrainingSession& session, const Batching& data, ScoreMode mode = ScoreMode::Whole, int64_t epoch = 1)
      : session_(session), data_(data), mode_(mode), epoch_(epoch) {}

  Task task() override;
  void finish(std::span<const Feeds> batches) override;
  /// {loss, accuracy?}
  Json result() const override;

  bool isDone() const { return hasEnded_ || (!data_.isStream() && finished_ == data_.batchCount()); }
  double loss() const { return score_.loss(); }
  std::optional<double> accuracy() const;

 private:
  TrainingSession& session_;
  Batching data_;
  ScoreMode mode_;
  int64_t epoch_;
  int64_t finished_ = 0;
  bool hasEnded_ = false;
  Score score_;
};

/// Fails unless the host has given what `task` asked for, or for a stream less.
void requireBatchesOf(const Task& task, std::span<const Feeds> batches, const Batching& data);

}  // namespace gradlet
