#include "descriptions.h"

#include <fstream>

#include "json.h"

namespace gradlet::cli {
namespace {

int feedTypeFor(const std::string& input, const std::string& declared) {
  if (declared == "undefined") return 0;
  // Training computes these in float32, and takes that in their place.
  if (declared == "float16" || declared == "bfloat16") return GRADLET_FLOAT32;
  for (const NumberType& type : numberTypes()) {
    if (type.name == declared) return type.type;
  }
  fail("The model's input '", input, "' has type ", declared, ", but training takes only numbers.");
}

}  // namespace

std::vector<Input> inputsOf(const TrainingSession& session, Graph graph) {
  std::vector<Input> inputs;
  const std::vector<std::string> names = session.inputNames(graph);
  for (const Json& described : parseJson(session.inspectInputs(graph))) {
    const std::string& name = names[inputs.size()];
    Input& input = inputs.emplace_back(Input{name, feedTypeFor(name, described.at("type"))});
    if (!described.contains("dims")) continue;
    std::vector<Dimension>& dims = input.dims.emplace();
    for (const Json& size : described.at("dims"))
      dims.push_back(size.is_string() ? Dimension{std::nullopt, size} : Dimension{size.get<size_t>(), size.dump()});
  }
  return inputs;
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
