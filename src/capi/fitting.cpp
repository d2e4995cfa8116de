// The ABI's parts of a loop over a data set, for hosts that write their own.
#include "capi/handles.h"
#include "training/fit.h"

using namespace gradlet;
using namespace gradlet::capi;

int GradletStepOnBatches(GradletTrainingSession* session, GradletTensor* const* inputs, size_t input_count,
                         size_t batch_count, double* loss) {
  return guarded([&] {
    TrainingSession& trained = checked(session).session;
    double& result = required(loss, "loss");
    std::vector<std::vector<TensorView>> feeds(batch_count);
    const std::span all = arrayOf(inputs, input_count * batch_count, "list of inputs");
    for (size_t i = 0; i < batch_count; ++i) {
      appendFeeds(trained.computation(TrainingSession::Graph::Train), all.subspan(i * input_count, input_count),
                  feeds[i]);
    }
    const std::vector<Feeds> batches(feeds.begin(), feeds.end());
    callOnBatches(trained, TrainingSession::Graph::Train, {batches},
                  [&] { trained.stepOnBatches(batches, [&result](double found) { result = found; }); });
  });
}

int GradletScore(GradletTrainingSession* session, GradletTensor* const* inputs, size_t input_count, double* loss,
                 double* correct, double* counted) {
  return guarded([&] {
    TrainingSession& trained = checked(session).session;
    std::vector<TensorView> feeds;
    appendFeeds(trained.computation(TrainingSession::Graph::Evaluate), arrayOf(inputs, input_count, "list of inputs"),
                feeds);
    const auto report = [=](const Score& score) {
      required(loss, "loss") = score.loss();
      required(correct, "count") = score.correct;
      required(counted, "count") = score.counted;
    };
    trained.runtime().call([&] { trained.score(feeds, ScoreMode::Whole, report); });
  });
}

int GradletGetFixedBatchSize(GradletTrainingSession* session, size_t* size) {
  return guarded([&] { required(size, "size") = static_cast<size_t>(checked(session).session.fixedBatchSize()); });
}

int GradletGetShuffleKey(GradletTrainingSession* session, uint32_t* key) {
  return guarded([&] { required(key, "key") = shuffleKeyOf(checked(session).session.state()); });
}

int GradletShuffle(uint32_t key, uint32_t* order, size_t count) {
  return guarded([&] { shuffleRows(key, arrayOf(order, count, "order")); });
}

GradletTensor* GradletSaveFitCheckpoint(GradletTrainingSession* session, bool trainable_only, const char* progress) {
  return guardedPointer([&] {
    return new GradletTensor(HostTensor::sharing(
        checked(session).session.save({.trainableOnly = trainable_only, .fitProgress = textOf(progress, "progress")})));
  });
}
