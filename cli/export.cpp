// gradlet export: makes the model that a checkpoint was trained on again, and writes it with the checkpoint's weights.
#include <algorithm>

#include "commands.h"
#include "model_output.h"
#include "sessions.h"
#include "text.h"

namespace gradlet::cli {
namespace {

/// The weights do not tell where a head reads from or how adapters are scaled, and a guess could be wrong unnoticed.
void requireAdaptations(const CheckpointSummary& saved, const std::set<std::string>& names, const OptionSet& options) {
  for (const StoredParameter& parameter : saved.parameters) {
    if (names.contains(parameter.name)) continue;
    if (parameter.name.find(".lora_") != std::string::npos && !options.has("lora")) {
      throw Misuse("The checkpoint has adapters, such as '", parameter.name,
                   "'. Give the --lora-rank that it was trained with, and any --lora-alpha and --lora-targets.");
    }
    if (parameter.name.starts_with("head.") && !options.has("head")) {
      throw Misuse("The checkpoint has a new head, '", parameter.name,
                   "'. Give the --head-outputs that it was trained with, and any --head-from and --head-pool.");
    }
  }
}

/// Nothing is trained, so they only have to make a session with the checkpoint's parameters in it.
OptionSet optionsFor(const ExportCommand& command, const Model& model, const CheckpointSummary& saved) {
  OptionSet options = recordedOptions(saved);
  if (command.options.has("loss")) options = options.without({"loss"});
  options.overlay(command.options.only({"loss", "head", "lora"}));
  const std::set<std::string> names = namesIn(model);
  requireAdaptations(saved, names, options);

  if (!options.has("loss")) {
    // A weight can be a parameter only if it affects a loss.
    const std::vector<std::string> outputs = options.has("head") ? std::vector<std::string>{""} : outputNamesOf(model);
    options.set("loss.length", static_cast<double>(outputs.size()));
    for (size_t i = 0; i < outputs.size(); ++i) {
      options.set(text("loss.", i, ".type"), "mse");
      options.set(text("loss.", i, ".output"), outputs[i]);
    }
  }
  std::vector<OptionSet::Value> trained;
  for (const StoredParameter& parameter : saved.parameters) {
    if (parameter.isTrainable && names.contains(parameter.name)) trained.emplace_back(parameter.name);
  }
  if (!trained.empty()) options.setList("trainable", trained);
  // This optimizer takes no memory.
  options.set("optimizer.type", "sgd");
  return options;
}

TrainingSession restoreModel(const ExportCommand& command, const std::string& allowedMismatches) {
  Model model = readModel(command.model);
  const Checkpoint checkpoint = readCheckpoint(command.checkpoint, allowedMismatches);
  const CheckpointSummary saved = summarize(checkpoint);
  const OptionSet options = optionsFor(command, model, saved);
  std::set<std::string> known = namesIn(model);
  TrainingSession session = openModel(std::move(model), options, nullptr);
  session.loadCheckpoint(checkpoint);
  for (const StoredParameter& parameter : saved.parameters) known.insert(parameter.name);
  for (const auto& [name, value] : session.getParameters()) {
    // A loss's own weights are in no export, so the checkpoint need not have them.
    if (!known.contains(name) && (name.starts_with("head.") || name.find(".lora_") != std::string::npos))
      throw Misuse("The flags add the weight '", name, "', but the checkpoint does not have it.");
  }
  return session;
}

}  // namespace

void run(const ExportCommand& command) {
  std::vector<std::string> used = filesOf(command.model);
  used.push_back(command.checkpoint);
  const ModelOutput output(command.output, used);
  initialize();
  // Only the weights are exported.
  const std::string allowed = "optimizer," + command.allowedMismatches;
  const TrainingSession session = isArtifactFolder(command.model)
                                      ? openSession(command.model, command.options, command.checkpoint, allowed).session
                                      : restoreModel(command, allowed);
  output.write(session);
}

}  // namespace gradlet::cli
