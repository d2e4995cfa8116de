#include "sessions.h"

#include <cmath>

#include "text.h"

namespace gradlet::cli {
namespace {

namespace fs = std::filesystem;

/// The engine keeps the names that start with "gradlet." for itself.
constexpr const char* kOptionsProperty = "gradlet-command.options";

template <class Read>
auto namingFile(const std::string& path, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    if (error.code() == GRADLET_NO_SUCH_FILE) throw;
    throwIfMisuse(error);
    fail(path, ": ", withFlags(error.what()));
  }
}

struct ArtifactPaths {
  std::string checkpoint;
  std::string train;
  std::string evaluate;
  std::string optimize;
};

/// generate_artifacts may put a prefix before each name. Only the training model is sure to exist.
ArtifactPaths findArtifacts(const std::string& folder) {
  for (const std::string extension : {".onnx", ".ort"}) {
    const std::string ending = "training_model" + extension;
    std::vector<std::string> found;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string name = entry.path().filename().string();
      if (name.ends_with(ending) && !name.starts_with('.')) found.push_back(name);
    }
    if (fs::exists(fs::path(folder) / ending)) found = {ending};
    if (found.size() > 1) fail("The folder '", folder, "' has several sets of artifacts: ", quotedList(found), ".");
    if (found.empty()) continue;
    const std::string prefix = (fs::path(folder) / found[0].substr(0, found[0].size() - ending.size())).string();
    return {prefix + "checkpoint", prefix + ending, text(prefix, "eval_model", extension),
            text(prefix, "optimizer_model", extension)};
  }
  fail("The folder '", folder, "' has no training_model.onnx or training_model.ort, as ONNX Runtime's artifacts do.");
}

std::optional<Model> readIfPresent(const std::string& path) {
  return fs::exists(path) ? std::optional(readModel(path)) : std::nullopt;
}

OpenedSession openArtifacts(const std::string& folder, const OptionSet& options, const std::string& startPath,
                            const std::string& allowedMismatches) {
  const std::string needless = options.without({"loss.type", "optimizer.learningRate", "schedule", "seed"}).nameOfAny();
  if (!needless.empty())
    throw Misuse(needless, " is for a plain model. Artifacts have their own loss, optimizer and trainable weights.");
  if (options.has("loss")) printProblem("warning", "--loss is ignored, since artifacts have their own.");

  const ArtifactPaths paths = findArtifacts(folder);
  // A checkpoint of only the trainable weights needs the folder's beneath it.
  const bool needsBase = startPath.empty() || fs::exists(paths.checkpoint);
  Checkpoint base = readCheckpoint(needsBase ? paths.checkpoint : startPath, allowedMismatches);
  const uint64_t steps = summarize(base).optimizerSteps;
  OpenedSession opened{TrainingSession(Artifacts{std::move(base), readModel(paths.train), readIfPresent(paths.evaluate),
                                                 readIfPresent(paths.optimize)}),
                       steps};
  if (const std::optional<double> seed = options.number("seed")) {
    if (*seed != std::floor(*seed) || std::abs(*seed) >= 0x1p53)
      throw Misuse("--seed must be a whole number below 2^53.");
    opened.session.setSeed(static_cast<int64_t>(*seed));
  }
  if (needsBase && !startPath.empty()) {
    const Checkpoint start = readCheckpoint(startPath, allowedMismatches);
    opened.session.loadCheckpoint(start);
    opened.optimizerSteps = summarize(start).optimizerSteps;
  }
  return opened;
}

}  // namespace

bool isArtifactFolder(const std::string& model) {
  std::error_code ignored;
  return fs::is_directory(model, ignored);
}

std::vector<std::string> filesOf(const std::string& model) {
  if (!isArtifactFolder(model)) return {model};
  const ArtifactPaths paths = findArtifacts(model);
  return {paths.checkpoint, paths.train, paths.evaluate, paths.optimize};
}

Model readModel(const std::string& path) {
  return namingFile(path, [&] { return Model(path); });
}

Checkpoint readCheckpoint(const std::string& path, const std::string& allowedMismatches) {
  return namingFile(path, [&] { return Checkpoint::open(path, allowedMismatches); });
}

std::set<std::string> namesIn(const Model& model) {
  const Tensor names(GradletGetPatternNames(model.get(), nullptr));
  return {names.strings().begin(), names.strings().end()};
}

TrainingSession openModel(Model model, const OptionSet& options, const Checkpoint* start) {
  const Options engineOptions = options.without({"schedule"}).forEngine(namesIn(model));
  return blamingFlags([&] { return TrainingSession(std::move(model), engineOptions, start); });
}

OpenedSession openSession(const std::string& model, const OptionSet& options, const std::string& startPath,
                          const std::string& allowedMismatches) {
  if (isArtifactFolder(model)) return openArtifacts(model, options, startPath, allowedMismatches);
  Model contents = readModel(model);
  if (!options.has("loss")) throw Misuse("A plain model needs --loss, such as crossEntropy or mse.");
  if (startPath.empty()) return {openModel(std::move(contents), options, nullptr)};
  const Checkpoint start = readCheckpoint(startPath, allowedMismatches);
  return {openModel(std::move(contents), options, &start), summarize(start).optimizerSteps};
}

void applyLearningRate(TrainingSession& session, const OptionSet& options) {
  const std::optional<double> rate = options.number("optimizer.learningRate");
  try {
    if (rate) session.setLearningRate(*rate);
  } catch (const Error& error) {
    throw Misuse(error.what());
  }
}

void recordOptions(TrainingSession& session, const OptionSet& options) {
  const std::string json = options.only({"loss", "head", "lora"}).toJson();
  session.setProperty(kOptionsProperty, Tensor::ofStrings({&json, 1}, {}));
}

OptionSet recordedOptions(const CheckpointSummary& checkpoint) {
  const auto found = checkpoint.textProperties.find(kOptionsProperty);
  if (found == checkpoint.textProperties.end()) return {};
  return OptionSet::fromJson(found->second, text("The checkpoint's property '", kOptionsProperty, "'"));
}

}  // namespace gradlet::cli
