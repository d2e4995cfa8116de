#include "training/cursor.h"

#include <cmath>

#include "base/error.h"

namespace gradlet {

void requireBatchesOf(const Task& task, std::span<const Feeds> batches, const Batching& data) {
  const int64_t count = std::ssize(batches);
  require(count == task.batchCount || (data.isStream() && count < task.batchCount), "The task takes ", task.batchCount,
          " batches, but ", count, " were given.");
  require(count > 0 || task.firstBatch > 0, "There are no batches in ", data.name(), " for epoch ", task.epoch, ".",
          task.epoch > 1 ? " Its function must return a new iterator each time." : "");
}

Task Evaluation::task() {
  session_.runtime().wait();
  if (isDone()) return {};
  return {.kind = mode_ == ScoreMode::Whole ? Task::Kind::Validate : Task::Kind::CheckValidation,
          .epoch = epoch_,
          .firstBatch = finished_,
          .batchCount = 1,
          .batchSize = data_.batchSize(),
          .rows = data_.rowsOf(finished_, 1)};
}

void Evaluation::finish(std::span<const Feeds> batches) {
  const Task current = task();
  if (current.kind == Task::Kind::Done) return;
  requireBatchesOf(current, batches, data_);
  hasEnded_ = batches.empty();
  if (hasEnded_) return;
  const Batches given = Batches{batches, data_.name(), current.rows, finished_}.keptFor(session_.runtime());
  // A model may take numbers that are not finite, such as for missing values, and only its loss tells.
  const ScoreMode mode = mode_ == ScoreMode::Whole || !areFinite(batches[0]) ? ScoreMode::Whole : mode_;
  const auto add = [this, given](const Score& part) {
    if (!std::isfinite(part.loss())) blameNonFiniteFeed(session_.computation(TrainingSession::Graph::Evaluate), given);
    if (mode_ == ScoreMode::Whole) score_.add(part);
    ++finished_;
  };
  callOnBatches(session_, TrainingSession::Graph::Evaluate, given, [&] { session_.score(batches[0], mode, add); });
}

std::optional<double> Evaluation::accuracy() const {
  return score_.counted > 0 ? std::optional(score_.correct / score_.counted) : std::nullopt;
}

Json Evaluation::result() const {
  Json json = Json::object({{"loss", loss()}});
  if (const std::optional<double> share = accuracy()) json.add("accuracy", *share);
  return json;
}

}  // namespace gradlet
