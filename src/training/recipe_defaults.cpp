// Keeps a run under the defaults that it began with. See model/defaults.h.
#include "training/recipe.h"

namespace gradlet {
namespace {

Recipe recipeUnder(Defaults defaults, const onnx::Model& source, const TrainingOptions& options,
                   const Checkpoint* saved, const SessionOptions& sessionOptions) {
  AdaptedModel adapted = adaptModel(source, options.adaptation, defaults);
  // Holding on to the source keeps the weights that a head has cut off, so it is done only where it may be needed.
  const bool keepsSource = adapted.differsFromFirstRelease || defaults == Defaults::FirstRelease;
  Recipe recipe = recipeFromModel(std::move(adapted), options, saved, sessionOptions);
  if (!keepsSource) return recipe;
  const Defaults other = defaults == Defaults::Current ? Defaults::FirstRelease : Defaults::Current;
  recipe.withOtherDefaults = [=] { return recipeUnder(other, source, options, nullptr, sessionOptions); };
  return recipe;
}

}  // namespace

Defaults defaultsOf(const Checkpoint& saved) {
  return isFromFirstRelease(saved) ? Defaults::FirstRelease : Defaults::Current;
}

Recipe recipeFromSource(const onnx::Model& source, const TrainingOptions& options, const Checkpoint* saved,
                        const SessionOptions& sessionOptions) {
  return recipeUnder(saved == nullptr ? Defaults::Current : defaultsOf(*saved), source, options, saved, sessionOptions);
}

}  // namespace gradlet
