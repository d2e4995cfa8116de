#include "fitting.h"

#include "interruption.h"
#include "text.h"

namespace gradlet::cli {
namespace {

/// The order of the epoch's rows. A resumed epoch keeps the one that it began with.
std::vector<uint32_t> arrange(Fitting& fitting) {
  PartialEpoch& current = fitting.position.current;
  const size_t rows = fitting.training.data.rows();
  const size_t batchSize = fitting.training.batching.size;
  if (current.batches == 0) {
    current = {.shuffleKey = fitting.shuffles ? std::optional(fitting.session.shuffleKey()) : std::nullopt,
               .rows = rows,
               .batchSize = batchSize};
  } else if (current.rows != rows || current.batchSize != batchSize) {
    fail("The checkpoint was saved within an epoch of ",
         current.rows ? text(*current.rows, " examples in batches of ", current.batchSize.value_or(0))
                      : "a stream of batches",
         ", so it cannot resume with ", rows, " examples in batches of ", batchSize,
         ". To train on from its weights, give it as --from-checkpoint.");
  }
  return current.shuffleKey ? shuffledOrder(*current.shuffleKey, rows) : orderAsStored(rows);
}

void validate(TrainingSession& session, const BatchedData& validation, EpochResult& result) {
  const auto& [data, batching] = validation;
  const std::vector<uint32_t> order = orderAsStored(data.rows());
  Score sum;
  double examples = 0;
  for (size_t batch = 0; batch < batching.count; ++batch) {
    throwIfInterrupted();
    const std::span rows = batching.rowsOf(batch, order);
    try {
      BatchStorage storage;
      const Score score = session.score(data.batch(rows, storage));
      sum.loss += static_cast<double>(rows.size()) * score.loss;
      sum.correct += score.correct;
      sum.counted += score.counted;
      examples += static_cast<double>(rows.size());
    } catch (const Error& error) {
      fail("Cannot score the batch from row ", rows[0], " of ", data.label(), ". ", error.what());
    }
  }
  result.validationLoss = sum.loss / examples;
  if (sum.counted > 0) result.validationAccuracy = sum.correct / sum.counted;
}

}  // namespace

void Fitting::trainEpoch(const std::function<void()>& afterStep) {
  const auto& [data, batching] = training;
  const std::vector<uint32_t> order = arrange(*this);
  PartialEpoch& current = position.current;
  while (current.batches < batching.count) {
    throwIfInterrupted();
    BatchStorage storage;
    std::vector<Tensors> group;
    size_t examples = 0;
    for (size_t batch = current.batches; batch < batching.count && group.size() < accumulate; ++batch) {
      const std::span rows = batching.rowsOf(batch, order);
      group.push_back(data.batch(rows, storage));
      examples += rows.size();
    }
    try {
      current.lossSum += static_cast<double>(examples) * session.stepOnBatches(group);
    } catch (const Error& error) {
      fail("Step ", current.steps + 1, " of epoch ", position.epochs.size() + 1, " failed. ", error.what(),
           data.describeNonFinite(std::span(order).subspan(current.batches * batching.size, examples)));
    }
    current.batches += group.size();
    ++current.steps;
    current.examples += examples;
    afterStep();
  }
}

void Fitting::endEpoch() {
  EpochResult result{.loss = position.current.meanLoss()};
  if (validation) validate(session, *validation, result);
  position.epochs.push_back(result);
  position.current = {};
}

}  // namespace gradlet::cli
