// Traces a failed step back to the user's data: which input, and which row.
#pragma once

#include "training/training_session.h"

namespace gradlet {

/// The batches of one call, and where the user has them.
struct Batches {
  std::span<const Feeds> feeds;
  /// Such as "the validation data". It is empty for batches that were given to a step directly.
  std::string_view name;
  /// For a whole set, the index in it of each row of the batches, one batch after another. Otherwise it is empty.
  std::span<const uint32_t> rows;
  /// The index of the first batch in its stream.
  int64_t firstBatch = 0;

  struct Lists {
    std::vector<std::vector<TensorView>> views;
    std::vector<Feeds> feeds;
    std::vector<uint32_t> rows;
  };
  /// What the spans above point into, if this owns that.
  std::shared_ptr<const Lists> lists;

  /// The same, good until a GPU has answered. The host keeps the feeds' own memory that long.
  Batches keptFor(const Runtime& runtime) const;
};

/// Makes `work` a call of the session, and adds the likely cause to the error of a check that fails in it.
void callOnBatches(TrainingSession& session, TrainingSession::Graph graph, const Batches& batches,
                   FunctionRef<void()> work);

bool areFinite(Feeds feeds);
/// For batches whose loss is not finite. It fails if one of their numbers is not.
void blameNonFiniteFeed(const Computation& computation, const Batches& batches);

}  // namespace gradlet
