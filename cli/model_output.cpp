#include "model_output.h"

#include "text.h"

namespace gradlet::cli {

ModelOutput::ModelOutput(ExportFlags flags, std::vector<std::string> otherFiles)
    : flags_(std::move(flags)), otherFiles_(std::move(otherFiles)), model_(flags_.path, otherFiles_) {}

gradlet::Files ModelOutput::open(const TrainingSession& session) const {
  return session.exportFiles(flags_.path,
                             {.outputs = flags_.outputNames, .keepsExternalData = flags_.keepsExternalData});
}

void ModelOutput::check(const TrainingSession& session) const {
  const std::vector<std::string> names = open(session).names();
  for (size_t i = 1; i < names.size(); ++i) const OutputFile trial(names[i], otherFiles_);
}

void ModelOutput::write(const TrainingSession& session) const {
  gradlet::Files files = open(session);
  const std::vector<std::string> names = files.names();
  std::vector<OutputFile> outputs{model_};
  for (size_t i = 1; i < names.size(); ++i) outputs.emplace_back(names[i], otherFiles_);
  OutputFile::writeAll(outputs, [&](size_t index) { return files.read(index); });
  for (const std::string& name : names) printLine(text("Wrote '", name, "'."));
}

}  // namespace gradlet::cli
