#include "training/saving.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "store/computed.h"

namespace gradlet {
namespace {

/// The rate is kept as the bits of a float64, because the format's floats have only 32.
constexpr std::string_view kLearningRate = "gradlet.learningRateBits";
constexpr std::string_view kScheduleType = "gradlet.schedule.type";
constexpr std::string_view kWarmupSteps = "gradlet.schedule.warmupSteps";
constexpr std::string_view kTotalSteps = "gradlet.schedule.totalSteps";
constexpr std::string_view kSeed = "gradlet.random.seed";
constexpr std::string_view kRandomPosition = "gradlet.random.position";
constexpr std::string_view kFitProgress = "gradlet.fit";

bool isAlike(const Tensor& a, const Tensor& b) { return a.type() == b.type() && a.shape() == b.shape(); }

/// For each parameter of `saved`, the one of `parameters` that it fits.
std::vector<Parameter*> matchParameters(std::vector<Parameter>& parameters, const Checkpoint& saved) {
  require(!saved.isNominal, "The checkpoint is nominal: it holds no values to resume from.");
  std::unordered_map<std::string_view, Parameter*> byName;
  for (Parameter& parameter : parameters) byName[parameter.name] = &parameter;
  std::vector<Parameter*> targets;
  for (const Parameter& stored : saved.parameters) {
    require(byName.contains(stored.name),
            "The checkpoint was made for another model, or with other options: this session has no parameter '",
            stored.name, "'.");
    const Tensor value = targets.emplace_back(byName[stored.name])->shown();
    require(isAlike(stored.value, value), "The checkpoint was made for another model: its '", stored.name, "' is ",
            stored.value.type(), stored.value.shape(), ", but the model's is ", value.type(), value.shape(), ".");
  }
  std::vector<Tensor> values;
  values.reserve(targets.size());
  for (const Parameter* target : targets) values.push_back(target->value);
  store::load(values);
  for (size_t i = 0; i < targets.size(); ++i) targets[i]->prepareFor(saved.parameters[i].value.data());
  return targets;
}

void takeValue(Parameter& parameter, const Parameter& stored) {
  // It has been widened if it differs.
  if (parameter.isCompact) return;
  const Tensor& value = parameter.value;
  if (!std::equal(value.data(), value.data() + value.byteSize(), stored.value.data())) parameter.hasChanged = true;
  value.copyFrom(stored.value.data());
}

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
  if (!options.fitProgress.empty()) saved.properties[std::string(kFitProgress)] = std::string(options.fitProgress);
  return writeCheckpoint(saved);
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
  const auto rate = std::bit_cast<double>(take(kLearningRate, std::bit_cast<int64_t>(state.baseLearningRate)));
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

void loadCheckpoint(TrainingState& state, const Checkpoint& saved) {
  Checkpoint& live = state.checkpoint();
  const std::vector<Parameter*> targets = matchParameters(live.parameters, saved);
  for (size_t i = 0; i < targets.size(); ++i) {
    const std::vector<Tensor>& moments = saved.parameters[i].moments;
    require(moments.empty() || targets[i]->moments.empty() || std::ranges::equal(moments, targets[i]->moments, isAlike),
            "The checkpoint's optimizer state for '", targets[i]->name, "' does not fit this session's optimizer.");
  }
  // Nothing may fail after the first change.
  auto properties = saved.properties;
  resumeProgress(state, saved);
  for (const Parameter& parameter : live.parameters) {
    for (const Tensor& moment : parameter.moments) moment.setToZero();
  }
  for (size_t i = 0; i < targets.size(); ++i) {
    const Parameter& stored = saved.parameters[i];
    takeValue(*targets[i], stored);
    for (size_t j = 0; j < std::min(stored.moments.size(), targets[i]->moments.size()); ++j)
      targets[i]->moments[j].copyFrom(stored.moments[j].data());
  }
  live.completedSteps = saved.completedSteps;
  live.properties = std::move(properties);
}

Checkpoint resumeParameters(std::vector<Parameter> parameters, const Checkpoint& saved) {
  Checkpoint resumed = saved;
  resumed.parameters = std::move(parameters);
  const std::vector<Parameter*> targets = matchParameters(resumed.parameters, saved);
  for (size_t i = 0; i < targets.size(); ++i) {
    takeValue(*targets[i], saved.parameters[i]);
    if (!targets[i]->trainable) continue;
    for (const Tensor& moment : saved.parameters[i].moments) targets[i]->moments.push_back(moment.clone());
  }
  return resumed;
}

}  // namespace gradlet
