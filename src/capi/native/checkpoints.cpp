// Describes a checkpoint.
#include <cmath>

#include "base/json.h"
#include "capi/checkpoint_handle.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

Json describeProperty(const Property& property) {
  // Programs know these by C's names for them, such as "inf".
  const auto* real = std::get_if<float>(&property);
  if (real != nullptr && !std::isfinite(*real)) return text(*real);
  return std::visit([](const auto& held) { return Json(held); }, property);
}

Json describeCheckpoint(const Checkpoint& checkpoint) {
  Json parameters = Json::array();
  for (const Parameter& parameter : checkpoint.parameters) {
    Json description = Json::object({{"name", parameter.name}, {"type", parameter.value.type()}});
    if (!checkpoint.isNominal) description.add("dims", Json::array(parameter.value.shape()));
    parameters.add(description.add("trainable", parameter.trainable).add("moments", parameter.moments.size()));
  }
  Json properties = Json::object();
  for (const auto& [name, value] : checkpoint.properties) properties.add(name, describeProperty(value));
  const Json optimizer =
      Json::object({{"steps", checkpoint.completedSteps}, {"learningRate", checkpoint.initialLearningRate}});
  return Json::object({{"nominal", checkpoint.isNominal},
                       {"parameters", parameters},
                       {"optimizer", checkpoint.hasOptimizerState ? optimizer : Json()},
                       {"properties", properties}});
}

}  // namespace

char* GradletInspectCheckpoint(GradletCheckpoint* checkpoint) {
  return guardedPointer([&] { return copyForCaller(describeCheckpoint(checked(checkpoint).described()).text()); });
}
