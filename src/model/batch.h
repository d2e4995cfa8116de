// Lets a model that was exported at one batch size take any.
#pragma once

#include "format/model.h"

namespace gradlet {

struct BatchSize {
  /// The size that the export fixed, or 0.
  int64_t exported = 0;
  bool isFreed = false;

  /// One row is independent of the next whatever the graph does, so such a model can always be run for each in turn.
  bool runsInTurn() const { return exported == 1 && !isFreed; }
};

/// Rewrites the model for batches of any size, if each row of `targets` then comes from the same row of the inputs and
/// from no other. Otherwise the model stays as it is.
BatchSize freeBatchSize(onnx::Model& model, std::span<const std::string> targets);

/// Declares the inputs of a model of one row so that `lowerOnFeeds` runs it for each.
void declareRowsInTurn(onnx::Model& model);

}  // namespace gradlet
