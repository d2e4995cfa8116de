// Describes a checkpoint.
#include <array>
#include <charconv>
#include <cmath>

#include "capi/handles.h"
#include "session/json.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

std::string toJson(int64_t number) { return text(number); }
std::string toJson(const std::string& string) { return jsonString(string); }

/// The shortest digits that give the same float. JSON has no numbers that are not finite, so those are strings.
std::string toJson(float number) {
  std::array<char, 32> buffer{};
  const std::string digits(buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), number).ptr);
  return std::isfinite(number) ? digits : jsonString(digits);
}

std::string describeCheckpoint(const Checkpoint& checkpoint) {
  JsonList parameters;
  for (const Parameter& parameter : checkpoint.parameters) {
    parameters.add(openTensor(parameter.name, parameter.value.type()),
                   checkpoint.isNominal ? "" : text(",\"dims\":", parameter.value.shape()),
                   ",\"trainable\":", parameter.trainable ? "true" : "false", ",\"moments\":", parameter.moments.size(),
                   "}");
  }
  std::string properties;
  for (const auto& [name, value] : checkpoint.properties) {
    properties += text(properties.empty() ? "" : ",", jsonString(name), ":",
                       std::visit([](const auto& held) { return toJson(held); }, value));
  }
  const std::string optimizer =
      text("{\"steps\":", checkpoint.completedSteps, ",\"learningRate\":", toJson(checkpoint.initialLearningRate), "}");
  return text("{\"nominal\":", checkpoint.isNominal ? "true" : "false", ",\"parameters\":", parameters.json(),
              ",\"optimizer\":", checkpoint.hasOptimizerState ? optimizer : "null", ",\"properties\":{", properties,
              "}}");
}

}  // namespace

char* GradletInspectCheckpoint(GradletCheckpoint* checkpoint) {
  return guardedPointer([&] { return copyForCaller(describeCheckpoint(*checked(checkpoint).checkpoint)); });
}
