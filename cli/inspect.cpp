// gradlet inspect: the engine's description of a model or a checkpoint, as JSON or laid out for reading.
#include "commands.h"
#include "json.h"
#include "sessions.h"

namespace gradlet::cli {
namespace {

std::string plain(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

std::vector<std::string> plainItems(const Json& list) {
  std::vector<std::string> items;
  for (const Json& item : list) items.push_back(plain(item));
  return items;
}

/// Its name, its type and its shape.
std::vector<std::string> tensorRow(const Json& tensor) {
  return {tensor.at("name"), tensor.at("type"),
          tensor.contains("dims") ? text("[", join(plainItems(tensor.at("dims"))), "]") : "of unknown shape"};
}

void printSection(const std::string& title, const Table& rows) {
  printLine();
  printLine(rows.empty() ? title + ": none" : title);
  printTable(rows);
}

void printValues(const std::string& title, const Json& values) {
  Table rows;
  for (const Json& value : values)
    rows.emplace_back(tensorRow(value)).emplace_back(value.contains("optional") ? "optional" : "");
  printSection(title, rows);
}

void printParameters(const Json& parameters) {
  Table rows;
  size_t total = 0;
  size_t trainable = 0;
  for (const Json& parameter : parameters) {
    const bool isTrainable = parameter.at("trainable");
    const size_t count = elementCount(parameter.value("dims", Shape{0}));
    total += count;
    trainable += isTrainable ? count : 0;
    rows.emplace_back(tensorRow(parameter)).emplace_back(isTrainable ? "trainable" : "frozen");
  }
  printSection(total == 0 ? "Parameters" : text("Parameters (", total, ", of which ", trainable, " are trainable)"),
               rows);
}

void printProblems(const std::string& title, const Json& problems) {
  Table rows;
  for (const Json& problem : problems)
    rows.push_back({problem.at("node"), problem.at("operator"), problem.at("reason")});
  printSection(title, rows);
}

void printModel(const std::string& path, const Json& model) {
  printLine(text(path, ": a model of opset ", model.at("opset")));
  printValues("Inputs", model.at("inputs"));
  printValues("Outputs", model.at("outputs"));
  printParameters(model.at("parameters"));
  Table layers;
  for (const Json& layer : model.at("linearLayers")) {
    layers.push_back({layer.at("name"), text(layer.at("inputSize"), " to ", layer.at("outputSize")),
                      "reads " + plain(layer.at("input"))});
  }
  printSection("Linear layers", layers);
  printSection("Operators", {{join(plainItems(model.at("operators")))}});
  printProblems("Nodes that cannot run", model.at("unsupported"));
  printProblems("Nodes that pass no gradient", model.at("notDifferentiable"));
}

/// Empty if the position is damaged, or comes from a newer gradlet.
Table epochsIn(const std::string& position) {
  Table epochs;
  try {
    for (const std::string& line : describeEpochs(position)) epochs.push_back({text(epochs.size() + 1), line});
    const uint64_t steps = parseJson(position).at("current").at("steps");
    if (steps > 0) epochs.push_back({text(epochs.size() + 1), "stopped after " + countOf(steps, "step")});
  } catch (const std::exception&) {
    return {};
  }
  return epochs;
}

void printCheckpoint(const std::string& path, const Json& checkpoint) {
  const Json& optimizer = checkpoint.at("optimizer");
  const std::string state = optimizer.is_null()
                                ? "without optimizer state"
                                : text("after ", countOf(optimizer.at("steps"), "optimizer step"),
                                       ", with a learning rate of ", plain(optimizer.at("learningRate")));
  printLine(text(
      path, checkpoint.at("nominal") ? ": a nominal checkpoint, which holds no values" : ": a checkpoint " + state));
  printParameters(checkpoint.at("parameters"));
  Table properties;
  Table epochs;
  for (const auto& [name, value] : checkpoint.at("properties").items()) {
    if (name == "gradlet.fit") epochs = epochsIn(plain(value));
    if (name != "gradlet.fit" || epochs.empty()) properties.push_back({name, plain(value)});
  }
  printSection("Properties", properties);
  if (!epochs.empty()) printSection("Epochs", epochs);
}

}  // namespace

void run(const InspectCommand& command) {
  const std::string& path = command.file;
  if (isArtifactFolder(path)) throw Misuse("'", path, "' is a folder. Name a model or a checkpoint in it.");
  const bool isCheckpoint = isCheckpointFile(path);
  const Json description = parseJson(isCheckpoint ? readCheckpoint(path).inspect() : readModel(path).inspect());
  if (command.asJson) return printJson(description);
  (isCheckpoint ? printCheckpoint : printModel)(path, description);
}

}  // namespace gradlet::cli
