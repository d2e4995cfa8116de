// gradlet train: checks all that it can, then trains, keeps checkpoints and writes the model.
#include <csignal>

#include "commands.h"
#include "gradlet/fit.hpp"
#include "interruption.h"
#include "model_output.h"
#include "progress.h"
#include "sessions.h"
#include "text.h"

namespace gradlet::cli {
namespace {

namespace fs = std::filesystem;

struct Outputs {
  std::optional<ModelOutput> model;
  OutputFile checkpoint;
};

Outputs prepareFiles(const TrainCommand& command) {
  if (command.output.path.empty() && command.checkpoint.empty())
    throw Misuse("Give --output for the trained model, or --checkpoint, or nothing would be kept.");
  std::vector<std::string> used = filesOf(command.setup.model);
  for (const std::string& path : command.setup.options.lossFiles()) used.push_back(path);
  used.insert(used.end(), {command.setup.data.path, command.validation.path, command.setup.startCheckpoint});
  std::optional<ModelOutput> model;
  if (!command.output.path.empty()) model.emplace(command.output, used);
  used.push_back(command.output.path);
  OutputFile checkpoint(command.checkpoint.empty() ? command.output.path + ".checkpoint" : command.checkpoint, used);
  // A slip in a name must not cost the user a model or their data.
  const std::string& path = checkpoint.path();
  if (fs::exists(path) && !fs::is_empty(path) && !isCheckpointFile(path))
    fail("Cannot use '", path, "' for the checkpoint: something that is not a checkpoint is there.");
  return {std::move(model), std::move(checkpoint)};
}

std::optional<Dataset> loadValidation(const TrainCommand& command, TrainingSession& session, size_t batchSize) {
  if (command.validation.path.empty()) return std::nullopt;
  DataSource source = command.validation;
  const std::vector<std::string>& shared = command.setup.data.mappings;
  source.mappings.insert(source.mappings.begin(), shared.begin(), shared.end());
  return loadDataset(source, session, Graph::Eval, batchSize);
}

Options fitOptionsFor(const TrainCommand& command, const Dataset& training, const std::optional<Dataset>& validation) {
  if (command.patience > 0 && !validation && command.validationShare == 0)
    throw Misuse("--patience needs --validation or --validation-share.");
  Options options = Options::fromJson(R"({"checkpoint": {}})");
  options.set("shuffle", command.keepsOrder ? 0 : 1).set("dropLast", command.dropsLast ? 1 : 0);
  const auto setIfGiven = [&](const std::string& key, uint64_t count) {
    if (count > 0) options.set(key, static_cast<double>(count));
  };
  setIfGiven("epochs", command.epochs);
  setIfGiven("batchSize", command.setup.batchSize);
  setIfGiven("accumulate", command.accumulate);
  setIfGiven("earlyStopping.patience", command.patience);
  setIfGiven("checkpoint.everySteps", command.checkpointSteps);
  setIfGiven("checkpoint.everySeconds", command.checkpointSeconds);
  options.set("data.rows", static_cast<double>(training.rows())).set("data.name", training.label());
  if (validation) {
    options.set("validation.rows", static_cast<double>(validation->rows())).set("validation.name", validation->label());
  } else {
    options.set("validation", command.validationShare);
  }
  return options;
}

void takeUpCheckpoint(const TrainCommand& command, const std::string& path, TrainingSession& session, Cursor& cursor) {
  const bool exists = isCheckpointFile(path);
  if (exists && !command.resumes)
    printProblem("warning", text("'", path, "' will be replaced. --resume goes on from it."));
  if (!exists || !command.resumes) return;
  session.loadCheckpoint(readCheckpoint(path, command.setup.allowedMismatches));
  cursor.resume();
}

void applySchedule(TrainingSession& session, const OptionSet& options, double totalSteps) {
  if (!options.has("schedule")) return;
  OptionSet schedule = options.only({"schedule"});
  if (!schedule.has("schedule.totalSteps")) schedule.set("schedule.totalSteps", totalSteps);
  blamingFlags([&] { session.setSchedule(schedule.forEngine()); });
}

/// A model's file has the frozen weights again. Artifacts have none.
SaveOptions saveOptionsFor(const TrainCommand& command) {
  return {.trainableOnly = !isArtifactFolder(command.setup.model)};
}

/// Does the cursor's tasks.
class Run {
 public:
  Run(const TrainCommand& command, TrainingSession& session, const OutputFile& checkpoint)
      : command_(command),
        session_(session),
        checkpoint_(checkpoint),
        batchSize_(chooseBatchSize(session, command.setup.batchSize)),
        training_(loadDataset(command.setup.data, session, Graph::Train, batchSize_)),
        validation_(loadValidation(command, session, batchSize_)),
        cursor_(Cursor::ofFit(session, fitOptionsFor(command, training_, validation_))) {}

  Cursor& cursor() { return cursor_; }

  void checkValidation() {
    while (cursor_.task().kind == GRADLET_TASK_CHECK_VALIDATION) feed(cursor_.task());
  }

  void announce() const {
    const GradletTask task = cursor_.task();
    size_t parameters = 0;
    for (const auto& [name, gradient] : session_.getGradients()) parameters += gradient.size();
    printLine(
        text("Training ", countOf(parameters, "parameter"), " on ", countOf(training_.rows(), "example"),
             command_.validationShare > 0 ? text(", of which ", 100 * command_.validationShare, "% are held out,") : "",
             " in batches of ", task.kind == GRADLET_TASK_TRAIN ? static_cast<size_t>(task.batch_size) : batchSize_,
             ", on ", countOf(GradletGetThreadCount(), "thread"), " with ", GradletGetInstructionSet(), "."));
    if (!command_.resumes) return;
    const size_t epochs = describeEpochs(cursor_.result()).size();
    const int64_t steps = task.kind == GRADLET_TASK_REPORT_EPOCH ? 0 : task.step;
    printLine(epochs == 0 && steps == 0
                  ? text("There is no progress in '", checkpoint_.path(), "' to resume, so this is the first epoch.")
                  : text("Resuming '", checkpoint_.path(), "' after ", countOf(epochs, "epoch"), " and ",
                         countOf(steps, "step"), "."));
  }

  /// However it ends, the good steps are saved.
  void train() {
    try {
      doTasks();
    } catch (const Interrupted&) {
      if (hasTrained_ || !isCheckpointFile(checkpoint_.path())) save();
      printLine(text("Stopped, and saved the checkpoint '", checkpoint_.path(), "'. Add --resume to go on from it."));
      throw;
    } catch (const Error&) {
      if (hasTrained_) save();
      throw;
    }
  }

 private:
  void doTasks() {
    Progress progress;
    for (GradletTask task = cursor_.task(); task.kind != GRADLET_TASK_DONE; task = cursor_.task()) {
      if (task.batch_count > 0) {
        throwIfInterrupted();
        feed(task);
        continue;
      }
      if (task.kind == GRADLET_TASK_REPORT_STEP) progress.afterStep(task);
      // A checkpoint that was not asked for is only there to survive a kill, and short epochs need none each.
      const bool isWanted = !command_.checkpoint.empty() || task.step > 0 || sinceSaved_.seconds() >= kLongEpoch;
      if (task.kind == GRADLET_TASK_SAVE && isWanted) save();
      cursor_.finish();
      if (task.kind != GRADLET_TASK_REPORT_EPOCH) continue;
      // Whoever reads of an epoch may rely on its checkpoint.
      if (!command_.checkpoint.empty() && cursor_.task().kind == GRADLET_TASK_SAVE) {
        save();
        cursor_.finish();
      }
      progress.afterEpoch(task, describeEpochs(cursor_.result()).back());
    }
  }

  void feed(const GradletTask& task) {
    const bool isTraining = task.kind == GRADLET_TASK_TRAIN;
    const Dataset& data = isTraining || !validation_ ? training_ : *validation_;
    BatchStorage storage;
    std::vector<Tensors> batches;
    for (int64_t start = 0; start < task.row_count; start += task.batch_size)
      batches.push_back(
          data.batch(std::span(task.rows + start, std::min(task.batch_size, task.row_count - start)), storage));
    try {
      cursor_.finish(batches);
    } catch (const Error& error) {
      const std::string place = isTraining ? text("Step ", task.step + 1, " of epoch ", task.epoch, " failed. ") : "";
      throw Error(error.code(), place + error.what(), error.details());
    }
    hasTrained_ = hasTrained_ || isTraining;
  }

  void save() {
    gradlet::Files file = session_.checkpointFile(saveOptionsFor(command_), cursor_.position());
    OutputFile::writeAll({&checkpoint_, 1}, [&](size_t index) { return file.read(index); });
    sinceSaved_ = {};
  }

  static constexpr double kLongEpoch = 1;

  const TrainCommand& command_;
  TrainingSession& session_;
  const OutputFile& checkpoint_;
  size_t batchSize_;
  Dataset training_;
  std::optional<Dataset> validation_;
  Cursor cursor_;
  bool hasTrained_ = false;
  Stopwatch sinceSaved_;
};

void trainAndWrite(const TrainCommand& command) {
  const Setup& setup = command.setup;
  const Outputs files = prepareFiles(command);
  const std::string& checkpoint = files.checkpoint.path();
  initialize(setup.threads);
  auto [session, earlierSteps] =
      openSession(setup.model, setup.options, setup.startCheckpoint, setup.allowedMismatches);
  Run run(command, session, files.checkpoint);
  // What cannot be exported now could not be after training either.
  if (files.model) files.model->check(session);
  files.checkpoint.requireRoom(session.checkpointFile(saveOptionsFor(command)).size(0));

  takeUpCheckpoint(command, checkpoint, session, run.cursor());
  run.checkValidation();
  const GradletTask first = run.cursor().task();
  applyLearningRate(session, setup.options);
  applySchedule(session, setup.options,
                static_cast<double>(earlierSteps) + static_cast<double>(first.epochs * first.steps));
  recordOptions(session, setup.options);

  // Nobody may be reading the progress any more, which is no reason to stop.
  std::signal(SIGPIPE, SIG_IGN);
  deferInterruptions();
  run.announce();
  run.train();
  if (const std::optional<uint64_t> best = bestEpochIn(run.cursor().result()))
    printLine(text("The weights are those of epoch ", *best, ", which had the lowest validation loss."));
  if (!command.checkpoint.empty()) printLine(text("The checkpoint is in '", checkpoint, "'."));
  if (!files.model) return;
  files.model->write(session);
  if (command.checkpoint.empty()) fs::remove(checkpoint);
}

}  // namespace

void run(const TrainCommand& command) {
  blamingFlags([&] { trainAndWrite(command); });
}

}  // namespace gradlet::cli
