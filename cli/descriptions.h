// What the commands need to know from the engine's descriptions, which are JSON.
#pragma once

#include "array.h"
#include "gradlet/gradlet.hpp"

namespace gradlet::cli {

struct Dimension {
  std::optional<size_t> size;
  std::string label;  // the size, or its symbolic name
};

struct Form {
  int type = 0;
  std::optional<std::vector<Dimension>> dims;
};

struct Input {
  std::string name;
  /// Its dims then follow from the shapes of the model's own inputs.
  bool isAddedByLoss = false;
  /// What it may be fed as, the usual form first.
  std::vector<Form> forms;
};

/// Those that must be fed. `shapes` are those of any of the model's own.
std::vector<Input> inputsOf(const TrainingSession& session, Graph graph,
                            const std::map<std::string, Shape>& shapes = {});
std::vector<std::string> outputNamesOf(const Model& model);

struct StoredParameter {
  std::string name;
  bool isTrainable = false;
  size_t momentCount = 0;
};

struct CheckpointSummary {
  std::vector<StoredParameter> parameters;
  uint64_t optimizerSteps = 0;
  std::map<std::string, std::string> textProperties;
};

CheckpointSummary summarize(const Checkpoint& checkpoint);

/// For each finished epoch in the result or the position of a fit: "loss 0.1234, validation loss 0.2345,
/// accuracy 98.00%".
std::vector<std::string> describeEpochs(const std::string& json);
/// In a result with early stopping.
std::optional<uint64_t> bestEpochIn(const std::string& result);

/// Whether the file starts as a checkpoint does.
bool isCheckpointFile(const std::filesystem::path& path);

}  // namespace gradlet::cli
