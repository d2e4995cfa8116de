// How far a fit has come. As JSON it is the property "gradlet.fit" of a checkpoint, so later releases must read it.
#pragma once

#include "base/json.h"
#include "base/option_tree.h"

namespace gradlet {

struct EpochResult {
  double loss = 0;
  std::optional<double> validationLoss;
  std::optional<double> validationAccuracy;
};

/// The part of an epoch that is done.
struct PartialEpoch {
  int64_t batches = 0;
  int64_t steps = 0;
  int64_t examples = 0;
  double lossSum = 0;
  /// Repeats the epoch's order, if it was shuffled.
  std::optional<uint32_t> shuffleKey;
  /// How a whole set was cut. Both are 0 for a stream.
  int64_t rows = 0;
  int64_t batchSize = 0;

  double meanLoss() const { return lossSum / static_cast<double>(examples); }
};

/// A step or an epoch whose callback has still to be made.
struct Report {
  bool isOfEpoch = false;
  int64_t step = 0;
  double loss = 0;
};

struct FitPosition {
  std::vector<EpochResult> epochs;
  PartialEpoch current;
  std::optional<Report> report;
  /// The epoch, from 1, whose weights early stopping keeps; 0 for none.
  int64_t bestEpoch = 0;
  /// Those weights are the live ones, and the latest are kept in their place.
  bool isBestLive = false;

  static FitPosition parse(std::string_view json);
  Json toJson() const;
  Json epochsAsJson() const;
};

}  // namespace gradlet
