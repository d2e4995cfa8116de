// Opens the MODEL of a command line: a model's file, or a folder of ONNX Runtime's artifacts.
#pragma once

#include "descriptions.h"
#include "option_set.h"

namespace gradlet::cli {

bool isArtifactFolder(const std::string& model);
/// The files that opening it may read, apart from side files.
std::vector<std::string> filesOf(const std::string& model);

/// Their errors name the file.
Model readModel(const std::string& path);
Checkpoint readCheckpoint(const std::string& path, const std::string& allowedMismatches = "");

/// What the options can name exactly: weights and linear layers.
std::set<std::string> namesIn(const Model& model);

TrainingSession openModel(Model model, const OptionSet& options, const Checkpoint* start);

struct OpenedSession {
  TrainingSession session;
  /// Those in the checkpoint that it started from.
  uint64_t optimizerSteps = 0;
};

/// Either kind. `startPath` is a checkpoint, or empty. The schedule is left to the caller, who knows the data.
OpenedSession openSession(const std::string& model, const OptionSet& options, const std::string& startPath,
                          const std::string& allowedMismatches);

/// A rate among the options replaces the one that a checkpoint brought.
void applyLearningRate(TrainingSession& session, const OptionSet& options);

/// Puts the options that `export` needs to make the same model into the session's checkpoints.
void recordOptions(TrainingSession& session, const OptionSet& options);
OptionSet recordedOptions(const CheckpointSummary& checkpoint);

}  // namespace gradlet::cli
