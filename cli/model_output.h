// The exported model of `train` and `export`, with any external data beside it.
#pragma once

#include "commands.h"
#include "output_file.h"

namespace gradlet::cli {

class ModelOutput {
 public:
  /// Finds out now whether it can be written. It must be none of `otherFiles`, which the command also uses.
  ModelOutput(ExportFlags flags, std::vector<std::string> otherFiles);

  /// Fails if the session cannot be exported. It reads no weights.
  void check(const TrainingSession& session) const;
  void write(const TrainingSession& session) const;

 private:
  gradlet::Files open(const TrainingSession& session) const;

  ExportFlags flags_;
  std::vector<std::string> otherFiles_;
  OutputFile model_;
};

}  // namespace gradlet::cli
