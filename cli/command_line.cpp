// The flags of each command, and their help.
#include <CLI/CLI.hpp>
#include <charconv>
#include <fstream>

#include "commands.h"
#include "text.h"

namespace gradlet::cli {
namespace {

constexpr const char* kModelHelp = "An .onnx or .ort file, or a folder of ONNX Runtime's training artifacts";

constexpr const char* kOverview = R"(Examples:
  gradlet inspect model.onnx
  gradlet train model.onnx --data train.npz --loss crossEntropy --epochs 4 --output trained.onnx
  gradlet export model.onnx run.checkpoint --output trained.onnx
  gradlet profile model.onnx --loss crossEntropy --batch-size 64

'gradlet COMMAND --help' has the flags of each. The exit code is 0 for success, 1 for a failure,
2 for a mistake on the command line, and 130 after Ctrl-C.)";

constexpr const char* kInspectExamples = R"(Examples:
  gradlet inspect model.onnx
  gradlet inspect run.checkpoint --json)";

constexpr const char* kTrainExamples =
    R"(The data has an array for each input of the model, and 'labels' or 'target' for the loss:
  numpy.savez('train.npz', input=images, labels=digits)

Examples:
  gradlet train model.onnx --data train.npz --validation test.npz --loss crossEntropy \
      --epochs 4 --batch-size 64 --learning-rate 0.002 --output trained.onnx
  gradlet train encoder.onnx --data texts.npz --map labels=y --loss crossEntropy \
      --head-from last_hidden_state --head-pool mean --head-outputs 6 \
      --lora-rank 8 --lora-targets 'query|value' --output tuned.onnx
  gradlet train artifacts/ --data train.npz --epochs 20 --checkpoint run.checkpoint --resume)";

constexpr const char* kExportExamples =
    R"(A checkpoint of 'gradlet train' needs no further flags. For one from JavaScript with a new head
or adapters, give the flags that match the options it was trained with.

Examples:
  gradlet export model.onnx run.checkpoint --output trained.onnx
  gradlet export model.onnx browser.checkpoint --lora-rank 8 --lora-alpha 16 --output tuned.onnx)";

constexpr const char* kProfileExamples = R"(Without --data it makes up a batch, and the loss defaults to mse.

Examples:
  gradlet profile model.onnx --loss crossEntropy --batch-size 64
  gradlet profile encoder.onnx --dim sequence_length=128 --lora-rank 8 --json)";

/// CLI11 by itself reads 010 as octal, and its ranges are long to read.
template <class Count>
CLI::Option* addCount(CLI::App& app, const std::string& name, Count& count, const std::string& help) {
  const auto read = [&count, name](const std::string& argument) {
    int32_t number = 0;
    const char* end = argument.data() + argument.size();
    if (std::from_chars(argument.data(), end, number).ptr != end || number < 1)
      throw Misuse(name, " takes a whole number from 1 to ", INT32_MAX, ", but it got '", argument, "'.");
    count = number;
  };
  return app.add_option_function<std::string>(name, read, help)->type_name("N");
}

CLI::Option* addPath(CLI::App& app, const std::string& name, std::string& path, const std::string& help) {
  const auto requireText = [](const std::string& argument) { return argument.empty() ? "The path is empty." : ""; };
  return app.add_option(name, path, help)->type_name(name.starts_with('-') ? "FILE" : "")->check(requireText);
}

/// It takes one value each time, so it never swallows the MODEL after it.
CLI::Option* repeatable(CLI::Option* option, std::string_view placeholder) {
  return option->type_name(std::string(placeholder))->expected(1)->allow_extra_args(false)->take_all();
}

/// The flags of one command that stand for options of fromModel.
class OptionFlags {
 public:
  OptionFlags(CLI::App& app, bool isForExport) {
    using enum OptionFlag::Kind;
    for (const OptionFlag& flag : kOptionFlags) {
      if (isForExport && flag.group != kAdaptationGroup && flag.name != "--loss" && flag.name != "--loss-output")
        continue;
      const std::string name(flag.name);
      const std::string help(flag.help);
      CLI::Option* option = flag.kind == Switch ? app.add_flag(name, help)->disable_flag_override()
                                                : app.add_option(name, help)->type_name(std::string(flag.placeholder));
      if (flag.kind == Patterns || flag.kind == Numbers) repeatable(option, flag.placeholder);
      if (flag.kind == Numbers) option->delimiter(',');
      options_.emplace_back(&flag, option->group(std::string(flag.group)));
    }
    const std::string help = "The options of fromModel in JavaScript, as JSON or a file of it. Flags replace them";
    json_ = app.add_option("--options", help)->type_name("JSON");
  }

  OptionSet read() const {
    OptionSet flags;
    for (const auto& [flag, option] : options_) {
      if (!option->empty()) flags.setFromFlag(*flag, option->results());
    }
    if (json_->empty()) return flags;
    std::string source = json_->results().back();
    if (source.find('{') == std::string::npos) {
      std::ifstream file(source);
      if (!file) fail("Cannot read the options in '", source, "'.");
      std::getline(file, source, '\0');
    }
    OptionSet all = OptionSet::fromJson(source, "--options");
    all.overlay(flags);
    return all;
  }

 private:
  std::vector<std::pair<const OptionFlag*, const CLI::Option*>> options_;
  const CLI::Option* json_;
};

void addAllowedMismatches(CLI::App& app, std::string& kinds) {
  app.add_option("--allow-mismatch", kinds,
                 "Take a checkpoint that differs in these: base, head, lora, optimizer, checksum or all")
      ->type_name("KIND,...");
}

/// Returns the flag --data.
CLI::Option* addSetup(CLI::App& app, Setup& setup) {
  addPath(app, "MODEL", setup.model, kModelHelp)->required();
  CLI::Option* data = addPath(app, "--data", setup.data.path, "An .npz file with a row for each example");
  repeatable(
      app.add_option("--map", setup.data.mappings, "Feed an input from an array of another name. Repeat it for more"),
      "INPUT=ARRAY")
      ->needs(data);
  addCount(app, "--batch-size", setup.batchSize, "Examples in a batch (32, or the model's own if it is fixed)");
  addCount(app, "--threads", setup.threads, "They do not change the result (one for each core)");
  addPath(app, "--from-checkpoint", setup.startCheckpoint, "Start with its weights and optimizer state");
  addAllowedMismatches(app, setup.allowedMismatches);
  return data;
}

CLI::Option* addOutput(CLI::App& app, ExportFlags& flags) {
  CLI::Option* output = addPath(app, "-o,--output", flags.path, "The inference model to write");
  repeatable(app.add_option("--output-name", flags.outputNames,
                            "A value to be its output (the model's own). Repeat it for more"),
             "NAME")
      ->needs(output);
  app.add_flag("--keep-external-data", flags.keepsExternalData,
               "Put the weights in a file beside it if the source did. Past 2 GiB they always go there")
      ->needs(output);
  return output;
}

void addInspect(CLI::App& app, InspectCommand& command) {
  addPath(app, "FILE", command.file, "A model or a checkpoint")->required();
  app.add_flag("--json", command.asJson, "Print JSON");
}

void addTrain(CLI::App& app, TrainCommand& command) {
  addSetup(app, command.setup)->required();
  addOutput(app, command.output);
  addCount(app, "--epochs", command.epochs, "Passes over the data (1)");
  addCount(app, "--accumulate", command.accumulate, "Batches in an optimizer step (1)");
  app.add_flag("--no-shuffle", command.keepsOrder, "Take the examples in the file's order");
  app.add_flag("--drop-last", command.dropsLast, "Leave out a last batch that is short");
  CLI::Option* validation =
      addPath(app, "--validation", command.validation.path, "An .npz file to score after each epoch");
  repeatable(app.add_option("--validation-map", command.validation.mappings, "Adds to --map for that file"),
             "INPUT=ARRAY")
      ->needs(validation);
  app.add_option("--validation-share", command.validationShare, "Or hold out this share of the data, such as 0.2")
      ->type_name("X")
      ->excludes(validation);
  addCount(app, "--patience", command.patience,
           "Stop after this many epochs with no lower validation loss, and end with the best weights");

  const std::string group = "Checkpoints";
  addPath(app, "--checkpoint", command.checkpoint,
          "Where to save as training goes, and on Ctrl-C (OUTPUT.checkpoint, which is removed at the end)")
      ->group(group);
  addCount(app, "--checkpoint-steps", command.checkpointSteps, "Save after this many steps")->group(group);
  addCount(app, "--checkpoint-seconds", command.checkpointSeconds, "Save after this long (30)")->group(group);
  app.add_flag("--resume", command.resumes, "Go on from the checkpoint, if it exists, at the very batch")->group(group);
}

void addExport(CLI::App& app, ExportCommand& command) {
  addPath(app, "MODEL", command.model, kModelHelp)->required();
  addPath(app, "CHECKPOINT,--checkpoint", command.checkpoint, "From this command, JavaScript or ONNX Runtime")
      ->required();
  addOutput(app, command.output)->required();
  addAllowedMismatches(app, command.allowedMismatches);
}

void addProfile(CLI::App& app, ProfileCommand& command) {
  CLI::Option* data = addSetup(app, command.setup);
  repeatable(app.add_option("--dim", command.dimensions, "A symbolic size of the made-up batch. Repeat it for more"),
             "NAME=SIZE")
      ->excludes(data);
  addCount(app, "--steps", command.steps, "How many to time (10)");
  addCount(app, "--top", command.top, "How many nodes to list (20)");
  app.add_flag("--json", command.asJson, "Print JSON, with every node");
}

/// Once the line is parsed, `chosen` holds the command that was named.
template <class Chosen>
void addCommand(CLI::App& app, std::optional<Command>& chosen, const char* name, const char* about,
                const char* examples, void (*addFlags)(CLI::App&, Chosen&)) {
  CLI::App& own = *app.add_subcommand(name, about)->footer(examples);
  const auto command = std::make_shared<Chosen>();
  addFlags(own, *command);
  if constexpr (std::is_same_v<Chosen, InspectCommand>) {
    own.callback([&chosen, command] { chosen = *command; });
  } else {
    constexpr bool kIsExport = std::is_same_v<Chosen, ExportCommand>;
    own.callback([&chosen, command, flags = OptionFlags(own, kIsExport)] {
      if constexpr (kIsExport) {
        command->options = flags.read();
      } else {
        command->setup.options = flags.read();
      }
      chosen = *command;
    });
  }
}

}  // namespace

std::optional<Command> parseCommandLine(int count, char** arguments) {
  CLI::App app("Trains ONNX models. Defaults are in parentheses.", "gradlet");
  app.get_formatter()->enable_footer_formatting(false);
  app.footer(kOverview)->require_subcommand(0, 1);
  app.set_version_flag("--version", text("gradlet ", GradletGetVersion()));
  std::optional<Command> chosen;
  addCommand(app, chosen, "inspect", "Describe a model or a checkpoint", kInspectExamples, addInspect);
  addCommand(app, chosen, "train", "Train a model on the arrays of an .npz file", kTrainExamples, addTrain);
  addCommand(app, chosen, "export", "Make an inference model from a model and a checkpoint", kExportExamples,
             addExport);
  addCommand(app, chosen, "profile", "Show where a training step's time and memory go", kProfileExamples, addProfile);
  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> named = app.get_subcommands();
    throw Misuse(error.what(), "\nSee 'gradlet ", named.empty() ? "" : named[0]->get_name() + " ", "--help'.");
  }
  if (!chosen) throw Misuse("Name a command: inspect, train, export or profile.\nSee 'gradlet --help'.");
  return chosen;
}

}  // namespace gradlet::cli
