// What the commands need to know from the engine's descriptions, which are JSON.
#pragma once

#include "array.h"
#include "gradlet/gradlet.hpp"

namespace gradlet::cli {

struct Dimension {
  std::optional<size_t> size;
  std::string label;  // the size, or its symbolic name
};

struct Input {
  std::string name;
  /// What it is fed as. It is 0 for an input that a loss adds, which declares nothing.
  int type = 0;
  std::optional<std::vector<Dimension>> dims;
};

/// Those that must be fed.
std::vector<Input> inputsOf(const TrainingSession& session, Graph graph);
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

/// Whether the file starts as a checkpoint does.
bool isCheckpointFile(const std::filesystem::path& path);

}  // namespace gradlet::cli
