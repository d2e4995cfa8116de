#include "session/saving.h"

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace gradlet {
namespace {

/// The rate is kept as the bits of a float64, because the format's floats have only 32.
constexpr std::string_view kLearningRate = "gradlet.learningRateBits";
constexpr std::string_view kScheduleType = "gradlet.schedule.type";
constexpr std::string_view kWarmupSteps = "gradlet.schedule.warmupSteps";
constexpr std::string_view kTotalSteps = "gradlet.schedule.totalSteps";
constexpr std::string_view kSeed = "gradlet.random.seed";
constexpr std::string_view kRandomPosition = "gradlet.random.position";

}  // namespace

Tensor saveCheckpoint(const TrainingState& state, SaveOptions options) {
  Checkpoint saved = state.checkpoint();
  if (options.trainableOnly) {
    std::erase_if(saved.parameters,
                  [](const Parameter& parameter) { return !parameter.trainable && !parameter.hasChanged; });
  }
  std::erase_if(saved.properties, [](const auto& property) { return property.first.starts_with(kOwnPropertyPrefix); });
  saved.hasOptimizerState = options.optimizerState;
  saved.initialLearningRate = static_cast<float>(state.baseLearningRate);
  if (options.optimizerState) {
    const auto store = [&](std::string_view name, int64_t value) { saved.properties[std::string(name)] = value; };
    store(kLearningRate, std::bit_cast<int64_t>(state.baseLearningRate));
    store(kScheduleType, static_cast<int64_t>(state.schedule.type));
    store(kWarmupSteps, state.schedule.warmupSteps);
    store(kTotalSteps, state.schedule.totalSteps);
    store(kSeed, state.random.seed());
    store(kRandomPosition, state.random.position());
  }
  return writeCheckpoint(saved);
}

void resumeProgress(TrainingState& state) {
  const auto& properties = state.checkpoint().properties;
  const auto take = [&](std::string_view name, int64_t current) {
    const auto found = properties.find(name);
    if (found == properties.end()) return current;
    const auto* value = std::get_if<int64_t>(&found->second);
    require(value != nullptr, "The checkpoint's property '", name, "' is not an integer.");
    return *value;
  };
  const auto rate = std::bit_cast<double>(take(kLearningRate, std::bit_cast<int64_t>(state.baseLearningRate)));
  const int64_t type = take(kScheduleType, static_cast<int64_t>(state.schedule.type));
  const int64_t warmupSteps = take(kWarmupSteps, state.schedule.warmupSteps);
  const int64_t totalSteps = take(kTotalSteps, state.schedule.totalSteps);
  require(type >= 0 && type <= static_cast<int64_t>(Schedule::Type::Cosine) && warmupSteps >= 0 &&
              totalSteps >= warmupSteps,
          "The checkpoint's schedule is damaged, or comes from a newer gradlet.");
  state.setBaseLearningRate(rate);
  state.schedule = {static_cast<Schedule::Type>(type), warmupSteps, totalSteps};
  state.random.moveTo(take(kSeed, state.random.seed()), take(kRandomPosition, state.random.position()));
}

Checkpoint resumeParameters(std::vector<Parameter> parameters, const Checkpoint& saved) {
  require(!saved.isNominal, "The checkpoint is nominal: it holds no values to resume from.");
  Checkpoint resumed = saved;
  resumed.parameters = std::move(parameters);
  std::unordered_map<std::string_view, Parameter*> byName;
  for (Parameter& parameter : resumed.parameters) byName[parameter.name] = &parameter;

  for (const Parameter& stored : saved.parameters) {
    require(byName.contains(stored.name),
            "The checkpoint was made for another model, or with other options: this session has no parameter '",
            stored.name, "'.");
    Parameter& parameter = *byName[stored.name];
    const Tensor& value = parameter.value;
    require(stored.value.type() == value.type() && stored.value.shape() == value.shape(),
            "The checkpoint was made for another model: its '", stored.name, "' is ", stored.value.type(),
            stored.value.shape(), ", but the model's is ", value.type(), value.shape(), ".");
    parameter.hasChanged = !std::equal(value.data(), value.data() + value.byteSize(), stored.value.data());
    if (!parameter.trainable) continue;
    for (const Tensor& moment : stored.moments) parameter.moments.push_back(moment.clone());
  }
  // Only now that nothing can be refused, since the values are the model's own memory.
  for (const Parameter& stored : saved.parameters) byName[stored.name]->value.copyFrom(stored.value.data());
  return resumed;
}

}  // namespace gradlet
