// Keeps a run under the defaults that it began with. See model/defaults.h.
#include "training/recipe.h"

namespace gradlet {
namespace {

Recipe recipeUnder(Defaults defaults, const onnx::Model& source, const TrainingOptions& options,
                   const SessionOptions& sessionOptions) {
  AdaptedModel adapted = adaptModel(source, options.adaptation, defaults);
  // Holding on to the source keeps the weights that a head has cut off, so it is done only where it may be needed.
  const bool keepsSource = adapted.differsFromFirstRelease || defaults == Defaults::FirstRelease;
  Recipe recipe = recipeFromModel(std::move(adapted), options, sessionOptions);
  if (!keepsSource) return recipe;
  const Defaults other = defaults == Defaults::Current ? Defaults::FirstRelease : Defaults::Current;
  recipe.withOtherDefaults = [=] { return recipeUnder(other, source, options, sessionOptions); };
  return recipe;
}

}  // namespace

Defaults defaultsOf(const Checkpoint& saved) {
  return isFromFirstRelease(saved) ? Defaults::FirstRelease : Defaults::Current;
}

Recipe switchDefaults(const Recipe& recipe) {
  Recipe other = recipe.withOtherDefaults();
  const TrainingState& old = *recipe.state;
  TrainingState& state = *other.state;
  state.identity.base = old.identity.base;
  state.baseLearningRate = old.baseLearningRate;
  state.schedule = old.schedule;
  state.random.moveTo(old.random.seed(), old.random.position());
  for (Parameter& parameter : state.checkpoint().parameters) {
    const TrainingState::Entry* entry = old.find(parameter.name);
    if (entry == nullptr) continue;
    const Parameter& earlier = *entry->parameter;
    if (earlier.isCompact || earlier.value.shape() != parameter.value.shape()) continue;
    parameter.value = earlier.value;
    parameter.isCompact = false;
    parameter.hasChanged = parameter.hasChanged || earlier.hasChanged || earlier.trainable;
  }
  return other;
}

Recipe recipeFromSource(const onnx::Model& source, const TrainingOptions& options, const Checkpoint* saved,
                        const SessionOptions& sessionOptions) {
  return recipeUnder(saved == nullptr ? Defaults::Current : defaultsOf(*saved), source, options, sessionOptions);
}

}  // namespace gradlet
