// gradlet train: checks all that it can, then trains, keeps checkpoints and writes the model.
#include <csignal>

#include "commands.h"
#include "fitting.h"
#include "interruption.h"
#include "output_file.h"
#include "progress.h"
#include "sessions.h"
#include "text.h"

namespace gradlet::cli {
namespace {

namespace fs = std::filesystem;

struct Files {
  std::optional<OutputFile> model;
  OutputFile checkpoint;
};

Files prepareFiles(const TrainCommand& command) {
  if (command.output.empty() && command.checkpoint.empty())
    throw Misuse("Give --output for the trained model, or --checkpoint, or nothing would be kept.");
  std::vector<std::string> used = filesOf(command.setup.model);
  used.insert(used.end(), {command.setup.data.path, command.validation.path, command.setup.startCheckpoint});
  std::optional<OutputFile> model;
  if (!command.output.empty()) model.emplace(command.output, used);
  used.push_back(command.output);
  OutputFile checkpoint(command.checkpoint.empty() ? command.output + ".checkpoint" : command.checkpoint, used);
  // A slip in a name must not cost the user a model or their data.
  const std::string& path = checkpoint.path();
  if (fs::exists(path) && !fs::is_empty(path) && !isCheckpointFile(path))
    fail("Cannot use '", path, "' for the checkpoint: something that is not a checkpoint is there.");
  return {std::move(model), std::move(checkpoint)};
}

BatchedData loadData(const TrainCommand& command, const DataSource& source, TrainingSession& session, Graph graph) {
  const size_t batchSize = chooseBatchSize(session, command.setup.batchSize);
  Dataset data = loadDataset(source, session, graph, command.setup.options, batchSize);
  const Batching batching = cutIntoBatches(data, session, batchSize, command.dropsLast);
  return {std::move(data), batching};
}

std::optional<BatchedData> loadValidation(const TrainCommand& command, TrainingSession& session) {
  if (command.validation.path.empty()) return std::nullopt;
  DataSource source = command.validation;
  const std::vector<std::string>& shared = command.setup.data.mappings;
  source.mappings.insert(source.mappings.begin(), shared.begin(), shared.end());
  return loadData(command, source, session, Graph::Eval);
}

Position takeUpCheckpoint(const TrainCommand& command, const std::string& path, TrainingSession& session) {
  const bool exists = isCheckpointFile(path);
  if (exists && !command.resumes)
    printProblem("warning", text("'", path, "' will be replaced. --resume goes on from it."));
  if (!exists || !command.resumes) return {};
  session.loadCheckpoint(readCheckpoint(path));
  const std::optional<Tensor> stored = session.getProperty(kPositionProperty);
  if (!stored) return {};
  std::optional<Position> position = readPosition(join(stored->strings()));
  if (!position) fail("The progress in the checkpoint '", path, "' is damaged, or comes from a newer gradlet.");
  return *position;
}

void applySchedule(TrainingSession& session, const OptionSet& options, double totalSteps) {
  if (!options.has("schedule")) return;
  OptionSet schedule = options.only({"schedule"});
  if (!schedule.has("schedule.totalSteps")) schedule.set("schedule.totalSteps", totalSteps);
  blamingFlags([&] { session.setSchedule(schedule.forEngine()); });
}

void announce(const Fitting& fitting, const TrainCommand& command, const std::string& checkpoint) {
  size_t parameters = 0;
  for (const auto& [name, gradient] : fitting.session.getGradients()) parameters += gradient.size();
  printLine(text("Training ", countOf(parameters, "parameter"), " on ",
                 countOf(fitting.training.data.rows(), "example"), " in batches of ", fitting.training.batching.size,
                 ", on ", countOf(GradletGetThreadCount(), "thread"), " with ", GradletGetInstructionSet(), "."));
  const auto& [epochs, current] = fitting.position;
  if (!command.resumes) return;
  printLine(epochs.empty() && current.steps == 0
                ? text("There is no progress in '", checkpoint, "' to resume, so this is the first epoch.")
                : text("Resuming '", checkpoint, "' after ", countOf(epochs.size(), "epoch"), " and ",
                       countOf(current.steps, "step"), "."));
}

/// Saves the checkpoint when it is due.
class Keeper {
 public:
  Keeper(const TrainCommand& command, const OutputFile& file, const Fitting& fitting)
      : command_(command), file_(file), fitting_(fitting) {}

  void afterStep() {
    if (++unsavedSteps_ >= command_.checkpointSteps || sinceSaved_.seconds() >= command_.checkpointSeconds) save();
  }

  void save() {
    // A model's file has the frozen weights again. Artifacts have none.
    const bool trainableOnly = !isArtifactFolder(command_.setup.model);
    const std::string progress = writePosition(fitting_.position);
    file_.write(Tensor(GradletSaveFitCheckpoint(fitting_.session.get(), trainableOnly, progress.c_str())).bytes());
    unsavedSteps_ = 0;
    sinceSaved_ = {};
  }

 private:
  const TrainCommand& command_;
  const OutputFile& file_;
  const Fitting& fitting_;
  uint64_t unsavedSteps_ = 0;
  Stopwatch sinceSaved_;
};

void trainAllEpochs(const TrainCommand& command, Fitting& fitting, Keeper& keeper) {
  Progress progress(command.epochs, fitting.stepsPerEpoch());
  while (fitting.position.epochs.size() < command.epochs) {
    fitting.trainEpoch([&] {
      keeper.afterStep();
      progress.afterStep(fitting.position);
    });
    try {
      fitting.endEpoch();
    } catch (const std::runtime_error&) {
      // Bad validation data is no reason to lose the epoch.
      keeper.save();
      throw;
    }
    if (!command.checkpoint.empty()) keeper.save();
    progress.afterEpoch(fitting.position);
  }
}

}  // namespace

void run(const TrainCommand& command) {
  const Setup& setup = command.setup;
  const Files files = prepareFiles(command);
  const std::string& checkpoint = files.checkpoint.path();
  initialize(setup.threads);
  auto [session, earlierSteps] = openSession(setup.model, setup.options, setup.startCheckpoint);
  const BatchedData training = loadData(command, setup.data, session, Graph::Train);
  const std::optional<BatchedData> validation = loadValidation(command, session);
  // What cannot be exported now could not be after training either.
  if (files.model) session.exportModel(command.outputNames);

  Fitting fitting{session,
                  training,
                  validation,
                  command.accumulate,
                  !command.keepsOrder,
                  takeUpCheckpoint(command, checkpoint, session)};
  applyLearningRate(session, setup.options);
  applySchedule(session, setup.options, static_cast<double>(earlierSteps + command.epochs * fitting.stepsPerEpoch()));
  recordOptions(session, setup.options);

  // Nobody may be reading the progress any more, which is no reason to stop.
  std::signal(SIGPIPE, SIG_IGN);
  deferInterruptions();
  announce(fitting, command, checkpoint);
  Keeper keeper(command, files.checkpoint, fitting);
  try {
    trainAllEpochs(command, fitting, keeper);
  } catch (const Interrupted&) {
    keeper.save();
    printLine(text("Stopped, and saved the checkpoint '", checkpoint, "'. Add --resume to go on from it."));
    throw;
  }
  if (!command.checkpoint.empty()) printLine(text("The checkpoint is in '", checkpoint, "'."));
  if (!files.model) return;
  files.model->write(session.exportModel(command.outputNames).bytes());
  printLine(text("Wrote '", command.output, "'."));
  if (command.checkpoint.empty()) fs::remove(checkpoint);
}

}  // namespace gradlet::cli
