// A batch of plausible numbers, for timing a model without data.
#pragma once

#include "dataset.h"

namespace gradlet::cli {

/// Each of `dimensions` is NAME=SIZE, for a symbolic size other than the batch's.
Tensors makeUpBatch(const TrainingSession& session, size_t batchSize, std::span<const std::string> dimensions,
                    BatchStorage& storage);

}  // namespace gradlet::cli
