// How far training has come. As JSON it is a checkpoint's property "gradlet.fit", which the JavaScript package's
// `fit` writes and reads too (js/src/fit/position.ts).
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gradlet::cli {

constexpr const char* kPositionProperty = "gradlet.fit";

struct EpochResult {
  double loss = 0;
  std::optional<double> validationLoss;
  std::optional<double> validationAccuracy;
};

/// The part of an epoch that is done.
struct PartialEpoch {
  uint64_t batches = 0;
  uint64_t steps = 0;
  uint64_t examples = 0;
  double lossSum = 0;
  /// Repeats the epoch's order, if it was shuffled.
  std::optional<uint32_t> shuffleKey;
  /// How the data was cut. JavaScript leaves them out for a stream of batches.
  std::optional<uint64_t> rows;
  std::optional<uint64_t> batchSize;

  double meanLoss() const { return lossSum / static_cast<double>(examples); }
};

struct Position {
  std::vector<EpochResult> epochs;
  PartialEpoch current;
};

std::string writePosition(const Position& position);
/// Nothing, if it is damaged or comes from a newer gradlet.
std::optional<Position> readPosition(const std::string& json);

/// "loss 0.1234, validation loss 0.2345, accuracy 98.00%"
std::string describe(const EpochResult& result);

}  // namespace gradlet::cli
