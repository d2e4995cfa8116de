#include "training/saving.h"

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace gradlet {
namespace {

constexpr std::string_view kScheduleType = "gradlet.schedule.type";
constexpr std::string_view kWarmupSteps = "gradlet.schedule.warmupSteps";
constexpr std::string_view kTotalSteps = "gradlet.schedule.totalSteps";
constexpr std::string_view kSeed = "gradlet.random.seed";
constexpr std::string_view kRandomPosition = "gradlet.random.position";
constexpr std::string_view kFitProgress = "gradlet.fit";

}  // namespace

Checkpoint checkpointOf(const TrainingState& state, SaveOptions options) {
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
    store(kLearningRateProperty, std::bit_cast<int64_t>(state.baseLearningRate));
    store(kScheduleType, static_cast<int64_t>(state.schedule.type));
    store(kWarmupSteps, state.schedule.warmupSteps);
    store(kTotalSteps, state.schedule.totalSteps);
    store(kSeed, state.random.seed());
    store(kRandomPosition, state.random.position());
  }
  if (!options.fitProgress.empty()) saved.properties[std::string(kFitProgress)] = std::string(options.fitProgress);
  state.identity.recordIn(saved);
  return saved;
}

void resumeProgress(TrainingState& state, const Checkpoint& saved) {
  const auto& properties = saved.properties;
  const auto take = [&](std::string_view name, int64_t current) {
    const auto found = properties.find(name);
    if (found == properties.end()) return current;
    const auto* value = std::get_if<int64_t>(&found->second);
    require(value != nullptr, "The checkpoint's property '", name, "' is not an integer.");
    return *value;
  };
  const auto rate = std::bit_cast<double>(take(kLearningRateProperty, std::bit_cast<int64_t>(state.baseLearningRate)));
  const int64_t type = take(kScheduleType, static_cast<int64_t>(state.schedule.type));
  const int64_t warmupSteps = take(kWarmupSteps, state.schedule.warmupSteps);
  const int64_t totalSteps = take(kTotalSteps, state.schedule.totalSteps);
  require(type >= 0 && type <= static_cast<int64_t>(Schedule::Type::Cosine) && warmupSteps >= 0 &&
              totalSteps >= warmupSteps,
          "The checkpoint's schedule is damaged, or comes from a newer gradlet.");
  const int64_t seed = take(kSeed, state.random.seed());
  const int64_t position = take(kRandomPosition, state.random.position());
  state.setBaseLearningRate(rate);
  state.schedule = {static_cast<Schedule::Type>(type), warmupSteps, totalSteps};
  state.random.moveTo(seed, position);
}

void dropOptimizerState(Checkpoint& checkpoint) {
  for (Parameter& parameter : checkpoint.parameters) {
    parameter.moments.clear();
    parameter.bestValue = {};
  }
  checkpoint.hasOptimizerState = false;
  checkpoint.completedSteps = 0;
  for (const std::string_view name :
       {kLearningRateProperty, kScheduleType, kWarmupSteps, kTotalSteps, kSeed, kRandomPosition})
    checkpoint.properties.erase(std::string(name));
}

}  // namespace gradlet
