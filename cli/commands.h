// The commands, and what the command line gives each. A path that was not given is empty.
#pragma once

#include "dataset.h"
#include "option_set.h"

namespace gradlet::cli {

struct InspectCommand {
  std::string file;
  bool asJson = false;
};

/// What training and profiling both start from.
struct Setup {
  std::string model;
  OptionSet options;
  std::string startCheckpoint;
  std::string allowedMismatches;
  DataSource data{.mappingFlag = "--map"};
  size_t batchSize = 0;  // 0 for the default
  int threads = 0;       // 0 for one to a core
};

struct ExportFlags {
  std::string path;
  std::vector<std::string> outputNames;
  bool keepsExternalData = false;
};

struct TrainCommand {
  Setup setup;
  DataSource validation{.mappingFlag = "--validation-map"};
  double validationShare = 0;
  // Counts that are 0 were not given, and have the engine's defaults.
  uint64_t epochs = 0;
  uint64_t accumulate = 0;
  uint64_t patience = 0;
  bool keepsOrder = false;
  bool dropsLast = false;
  ExportFlags output;
  std::string checkpoint;
  uint64_t checkpointSteps = 0;
  uint64_t checkpointSeconds = 0;
  bool resumes = false;
};

struct ExportCommand {
  std::string model;
  std::string checkpoint;
  std::string allowedMismatches;
  OptionSet options;
  ExportFlags output;
};

struct ProfileCommand {
  Setup setup;
  /// Each is NAME=SIZE.
  std::vector<std::string> dimensions;
  size_t steps = 10;
  size_t top = 20;
  bool asJson = false;
};

using Command = std::variant<InspectCommand, TrainCommand, ExportCommand, ProfileCommand>;

/// Nothing, if it has printed the help or the version.
std::optional<Command> parseCommandLine(int count, char** arguments);

void run(const InspectCommand& command);
void run(const TrainCommand& command);
void run(const ExportCommand& command);
void run(const ProfileCommand& command);

}  // namespace gradlet::cli
