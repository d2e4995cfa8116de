// The ABI's parts of a loop over a data set. The host keeps the loop, since the data and the callbacks are its own.
#include <numeric>

#include "base/random.h"
#include "capi/handles.h"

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
    trained.call([&] { result = trained.stepOnBatches(std::vector<Feeds>(feeds.begin(), feeds.end())); });
  });
}

int GradletScore(GradletTrainingSession* session, GradletTensor* const* inputs, size_t input_count, double* loss,
                 double* correct, double* counted) {
  return guarded([&] {
    TrainingSession& trained = checked(session).session;
    std::vector<TensorView> feeds;
    appendFeeds(trained.computation(TrainingSession::Graph::Evaluate), arrayOf(inputs, input_count, "list of inputs"),
                feeds);
    Score score;
    trained.call([&] { score = trained.score(feeds); });
    required(loss, "loss") = score.loss();
    required(correct, "count") = score.correct;
    required(counted, "count") = score.counted;
  });
}

int GradletGetFixedBatchSize(GradletTrainingSession* session, size_t* size) {
  return guarded([&] { required(size, "size") = static_cast<size_t>(checked(session).session.fixedBatchSize()); });
}

int GradletGetShuffleKey(GradletTrainingSession* session, uint32_t* key) {
  return guarded([&] {
    const RandomStream& random = checked(session).session.state().random;
    required(key, "key") = static_cast<uint32_t>(scrambleKey(scrambleKey(~random.seed()) - random.position()));
  });
}

int GradletShuffle(uint32_t key, uint32_t* order, size_t count) {
  return guarded([&] {
    const std::span rows = arrayOf(order, count, "order");
    std::iota(rows.begin(), rows.end(), 0U);
    // std::shuffle would give another order in each standard library, and a resumed epoch needs the same.
    for (size_t i = 1; i < count; ++i) std::swap(rows[i], rows[scrambleKey(scrambleKey(key) + i) % (i + 1)]);
  });
}

GradletTensor* GradletSaveFitCheckpoint(GradletTrainingSession* session, bool trainable_only, const char* progress) {
  return guardedPointer([&] {
    return new GradletTensor(HostTensor::sharing(
        checked(session).session.save({.trainableOnly = trainable_only, .fitProgress = textOf(progress, "progress")})));
  });
}
