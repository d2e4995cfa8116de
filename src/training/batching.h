// How a data set is cut into batches, shuffled and split. The data itself stays with the host.
#pragma once

#include <span>

#include "base/option_tree.h"

namespace gradlet {

/// A key gives the same order on every host and in every release.
void shuffleRows(uint32_t key, std::span<uint32_t> order);

/// What a session demands of its batches.
struct BatchRules {
  /// 0 if the model takes any size.
  int64_t fixedSize = 0;
  /// Rows that belong together, such as a pair, are shuffled and held out as one.
  int64_t rowsPerExample = 1;
  /// The size that the model was exported at, which stays the default even where it has been freed, unless it is 1.
  int64_t exportedSize = 0;
};

/// A whole set of rows, or else a stream of batches that the host has made.
class Batching {
 public:
  /// `data` is {rows?, name?}. `settings` has 'batchSize' and 'dropLast'.
  Batching(const Option& data, std::string_view defaultName, const Option& settings, BatchRules rules);

  /// Takes a share of the rows away, and returns them: the last ones, or else a choice that is the same in every run.
  Batching holdOut(double share, bool choosesLast);
  /// For a run that was written or saved when a model of one row took no more. It changes only that model's default.
  void keepBatchOfOne() { batchSize_ = mayKeepBatchOfOne_ ? 1 : batchSize_; }
  /// Fails unless the rows make whole batches where that is needed, and at least one.
  void requireBatches() const;

  const std::string& name() const { return name_; }
  bool isStream() const { return rows_.empty(); }
  int64_t rowCount() const { return std::ssize(rows_); }
  int64_t batchSize() const { return batchSize_; }
  int64_t batchCount() const { return (rowCount() + (dropsLast_ ? 0 : batchSize_ - 1)) / batchSize_; }

  /// Puts the rows in the order of that key, or with none as they are stored.
  void arrange(std::optional<uint32_t> shuffleKey);
  /// The rows of those batches. It is empty for a stream.
  std::span<const uint32_t> rowsOf(int64_t firstBatch, int64_t count) const;

 private:
  std::string name_;
  std::vector<uint32_t> rows_;
  std::vector<uint32_t> order_;
  int64_t batchSize_;
  int64_t rowsPerExample_;
  bool isSizeFixed_;
  bool dropsLast_;
  bool mayKeepBatchOfOne_;
};

/// The option 'batchSize', or its default.
int64_t chooseBatchSize(const Option& batchSize, BatchRules rules);

}  // namespace gradlet
