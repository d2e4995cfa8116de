#include "descriptions.h"

#include <fstream>

#include "json.h"

namespace gradlet::cli {
namespace {

int feedTypeFor(const std::string& input, const std::string& declared) {
  if (declared == "undefined") return GRADLET_FLOAT32;
  for (const NumberType& type : numberTypes()) {
    if (type.name == declared) return type.type;
  }
  fail("The model's input '", input, "' has type ", declared, ", but training takes only numbers.");
}

Form formOf(const std::string& input, const Json& described) {
  Form form{feedTypeFor(input, described.at("type"))};
  if (!described.contains("dims")) return form;
  std::vector<Dimension>& dims = form.dims.emplace();
  for (const Json& size : described.at("dims"))
    dims.push_back(size.is_string() ? Dimension{std::nullopt, size} : Dimension{size.get<size_t>(), size.dump()});
  return form;
}

/// A loss that is not finite comes as a string.
std::string figureOf(const Json& number, double factor, int decimals) {
  return number.is_string() ? number.get<std::string>() : withDecimals(factor * number.get<double>(), decimals);
}

}  // namespace

std::vector<Input> inputsOf(const TrainingSession& session, Graph graph, const std::map<std::string, Shape>& shapes) {
  std::vector<Input> inputs;
  // Names need not be UTF-8, so JSON may not have them as they are.
  const std::vector<std::string> names = session.inputNames(graph);
  for (const Json& described : parseJson(session.describeFeeds(shapes, graph))) {
    if (inputs.size() == names.size()) break;
    const std::string& name = names[inputs.size()];
    Input& input = inputs.emplace_back(Input{name, described.contains("addedByLoss"), {formOf(name, described)}});
    for (const Json& other : described.value("alternatives", Json::array())) input.forms.push_back(formOf(name, other));
  }
  return inputs;
}

std::vector<std::string> describeEpochs(const std::string& json) {
  const Json described = parseJson(json);
  std::vector<std::string> lines;
  for (const Json& epoch : described.at("epochs")) {
    std::string& line = lines.emplace_back("loss " + figureOf(epoch.at("loss"), 1, 4));
    if (epoch.contains("validationLoss")) line += ", validation loss " + figureOf(epoch.at("validationLoss"), 1, 4);
    if (epoch.contains("validationAccuracy"))
      line += text(", accuracy ", figureOf(epoch.at("validationAccuracy"), 100, 2), "%");
  }
  return lines;
}

std::optional<uint64_t> bestEpochIn(const std::string& result) {
  const Json described = parseJson(result);
  return described.contains("bestEpoch") ? std::optional(described.at("bestEpoch").get<uint64_t>()) : std::nullopt;
}

std::vector<std::string> outputNamesOf(const Model& model) {
  const Json description = parseJson(model.inspect());
  std::vector<std::string> names;
  for (const Json& output : description.at("outputs")) names.push_back(output.at("name"));
  return names;
}

CheckpointSummary summarize(const Checkpoint& checkpoint) {
  const Json description = parseJson(checkpoint.inspect());
  CheckpointSummary summary;
  for (const Json& parameter : description.at("parameters"))
    summary.parameters.push_back({parameter.at("name"), parameter.at("trainable"), parameter.at("moments")});
  if (const Json& optimizer = description.at("optimizer"); !optimizer.is_null())
    summary.optimizerSteps = optimizer.at("steps");
  for (const auto& [name, value] : description.at("properties").items()) {
    if (value.is_string()) summary.textProperties[name] = value;
  }
  return summary;
}

bool isCheckpointFile(const std::filesystem::path& path) {
  std::error_code ignored;
  std::string start(8, '\0');
  // Looking into a pipe would use up its start.
  if (std::filesystem::is_regular_file(path, ignored)) std::ifstream(path, std::ios::binary).read(start.data(), 8);
  return start.ends_with("ODTC");
}

}  // namespace gradlet::cli
