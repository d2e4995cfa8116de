// The ABI's loop over a data set.
#include "capi/cursor.h"

#include "training/best_weights.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

Fit& fitOf(GradletCursor* cursor) {
  checked(cursor).live();
  require(cursor->fit != nullptr, "This call is for the cursor of a fit, not of an evaluation.");
  return *cursor->fit;
}

}  // namespace

GradletCursor* GradletCreateFit(GradletTrainingSession* session, GradletOptions* options) {
  return guardedPointer([&] {
    auto fit = std::make_unique<Fit>(checked(session).session, Option(checked(options).tree));
    Fit* asFit = fit.get();
    return new GradletCursor(session, std::move(fit), asFit);
  });
}

GradletCursor* GradletCreateEvaluation(GradletTrainingSession* session, GradletOptions* options) {
  return guardedPointer([&] {
    TrainingSession& scored = checked(session).session;
    const Option root(checked(options).tree);
    root.allowOnly({"data", "batchSize", "dropLast"});
    const Batching data(root["data"], "the data", root, scored.batchRules());
    data.requireBatches();
    return new GradletCursor(session, std::make_unique<Evaluation>(scored, data), nullptr);
  });
}

int GradletResumeFit(GradletCursor* cursor) {
  return guarded([&] { fitOf(cursor).resume(); });
}

int GradletSetBatchCount(GradletCursor* cursor, size_t count) {
  return guarded([&] { fitOf(cursor).setBatchCount(static_cast<int64_t>(count)); });
}

int GradletGetTask(GradletCursor* cursor, GradletTask* task) {
  return guarded([&] {
    GradletTask& result = required(task, "task");
    const Task next = checked(cursor).live().task();
    result = {.kind = static_cast<int64_t>(next.kind),
              .epoch = next.epoch,
              .epochs = next.epochs,
              .step = next.step,
              .steps = next.steps,
              .examples = next.examples,
              .first_batch = next.firstBatch,
              .batch_count = next.batchCount,
              .batch_size = next.batchSize,
              .row_count = std::ssize(next.rows),
              .is_saved = next.isSaved ? 1 : 0,
              .loss = next.loss,
              .mean_loss = next.meanLoss,
              .rows = next.rows.data()};
  });
}

int GradletFinishTask(GradletCursor* cursor, GradletTensor* const* inputs, size_t input_count, size_t batch_count) {
  return guarded([&] {
    Cursor& live = checked(cursor).live();
    const std::span all = arrayOf(inputs, input_count * batch_count, "list of inputs");
    std::vector<std::vector<TensorView>> feeds(batch_count);
    for (size_t i = 0; i < batch_count; ++i)
      appendFeeds(cursor->computationFor(live.task()), all.subspan(i * input_count, input_count), feeds[i]);
    live.finish(std::vector<Feeds>(feeds.begin(), feeds.end()));
  });
}

char* GradletGetCursorResult(GradletCursor* cursor) {
  return guardedPointer([&] { return copyForCaller(checked(cursor).live().result().text()); });
}

char* GradletTakeStepLosses(GradletCursor* cursor) {
  return guardedPointer([&] { return copyForCaller(fitOf(cursor).takeLosses().text()); });
}

char* GradletGetFitPosition(GradletCursor* cursor) {
  return guardedPointer([&] { return copyForCaller(fitOf(cursor).position().toJson().text()); });
}

void GradletReleaseCursor(GradletCursor* cursor) {
  const bool ownsBestWeights = Handle::isLive(cursor, &GradletCursor::kKind) && cursor->fit != nullptr &&
                               Handle::isLive(cursor->session, &GradletTrainingSession::kKind);
  if (ownsBestWeights) dropBestWeights(cursor->session->session);
  release(cursor);
}
